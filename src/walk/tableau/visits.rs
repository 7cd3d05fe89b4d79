//! How often a sweep visits each column, and in what order.
//!
//! A long column has short chords, so its variable diffuses slowly. The moves between two visits renew
//! the basic variables that stood in its way, so that each visit counts.

use rand::RngExt;

use crate::numeric::random::Stream;

/// A variable that is renewed within this many visits is fast enough.
const FAST: f64 = 3.5;
/// The repeated visits make a sweep cost at most this many times as much.
const MAX_GROWTH: f64 = 4.0;
const MAX_VISITS: f64 = 64.0;
/// The processor reads ahead along this many stretches of the columns at once.
const STRANDS: usize = 4;

pub struct Pace {
    /// The visits in which the variable crosses its range.
    pub time: f64,
    pub cost: f64,
}

/// The columns of one sweep, in rounds. A column is in as many as it has visits.
pub fn schedule(paces: &[Pace]) -> Vec<u32> {
    let visits = |pace: &Pace, level: f64| (pace.time / level).ceil().clamp(1.0, MAX_VISITS);
    let cost = |level: f64| paces.iter().map(|pace| visits(pace, level) * pace.cost).sum::<f64>();
    let allowed = MAX_GROWTH * paces.iter().map(|pace| pace.cost).sum::<f64>();
    let mut level = FAST;
    while cost(level) > allowed {
        level *= 1.2;
    }
    let mut due: Vec<u32> = (0..paces.len() as u32).collect();
    let mut all = Vec::new();
    for round in 1..=MAX_VISITS as u32 {
        all.extend(&due);
        due.retain(|&column| visits(&paces[column as usize], level) > f64::from(round));
    }
    all
}

/// The numbers below `count`, by turns from a few stretches that each begin at a random place.
///
/// In a fixed order each move hands mass to the next, so it would only diffuse along that order. In a
/// wholly random one, a large tableau would spend its time waiting for memory.
#[inline(always)]
pub fn random_order(count: usize, stream: &mut Stream) -> impl Iterator<Item = usize> + use<> {
    let length = count.div_ceil(STRANDS);
    let starts: [usize; STRANDS] = std::array::from_fn(|_| stream.random_range(0..length.max(1)));
    let number = move |turn: usize| {
        let strand = turn % STRANDS;
        let place = starts[strand] + turn / STRANDS;
        strand * length + if place < length { place } else { place - length }
    };
    (0..STRANDS * length).map(number).filter(move |&number| number < count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_has_each_number_once() {
        let stream = &mut crate::numeric::random::Seed(1).stream();
        for count in 0..100 {
            let mut order: Vec<usize> = random_order(count, stream).collect();
            order.sort_unstable();
            assert!(order.into_iter().eq(0..count));
        }
    }

    #[test]
    fn slow_columns_are_visited_more_often_within_the_allowed_cost() {
        let of = |times: &[f64]| {
            schedule(&times.iter().map(|&time| Pace { time, cost: 1.0 }).collect::<Vec<_>>())
        };
        assert_eq!(of(&[1.0, 2.0, 3.0]), [0, 1, 2]);
        assert_eq!(of(&[1.0, 1.0, 9.0, 1.0, 1.0]), [0, 1, 2, 3, 4, 2, 2]);
        assert!((14..=16).contains(&of(&[1.0, 1.0, 1e9, 1.0]).len()));
    }
}
