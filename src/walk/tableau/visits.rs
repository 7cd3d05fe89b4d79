//! How often a sweep visits each column.
//!
//! A long column has short chords, so its variable diffuses slowly. The moves between two visits renew
//! the basic variables that stood in its way, so that each visit counts.

use rand::RngExt;

use crate::numeric::random::Stream;

/// A variable that is renewed within this many visits is fast enough.
const FAST: f64 = 3.0;
/// The repeated visits make a sweep cost at most this many times as much.
const MAX_GROWTH: f64 = 4.0;
const MAX_VISITS: f64 = 64.0;

pub struct Pace {
    /// The visits in which the variable crosses its range.
    pub time: f64,
    pub cost: f64,
}

/// The columns of one sweep, each as often as it is visited.
pub fn schedule(paces: &[Pace]) -> Vec<u32> {
    let visits = |pace: &Pace, level: f64| (pace.time / level).round().clamp(1.0, MAX_VISITS);
    let cost = |level: f64| paces.iter().map(|pace| visits(pace, level) * pace.cost).sum::<f64>();
    let allowed = MAX_GROWTH * paces.iter().map(|pace| pace.cost).sum::<f64>();
    let mut level = FAST;
    while cost(level) > allowed {
        level *= 1.2;
    }
    let repeated = |(column, pace)| std::iter::repeat_n(column, visits(pace, level) as usize);
    (0..).zip(paces).flat_map(repeated).collect()
}

/// The numbers below `count`, from a random start and in random strides.
///
/// In a fixed order each move hands mass to the next, so it would only diffuse along that order. A stride
/// also spreads the visits of one column evenly.
pub fn random_order(count: usize, stream: &mut Stream) -> impl Iterator<Item = usize> + use<> {
    let is_coprime = |stride: usize| {
        let (mut a, mut b) = (stride, count);
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a == 1
    };
    let mut draw = || stream.random_range(1..=count.max(1));
    let mut place = draw();
    let stride =
        std::iter::repeat_with(draw).find(|&stride| is_coprime(stride)).expect("1 is coprime");
    (0..count).map(move |_| {
        place = if place + stride > count { place + stride - count } else { place + stride };
        place - 1
    })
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
        assert_eq!(of(&[1.0, 2.0, 4.0]), [0, 1, 2]);
        assert_eq!(of(&[1.0, 1.0, 9.0, 1.0, 1.0]), [0, 1, 2, 2, 2, 3, 4]);
        assert!((14..=16).contains(&of(&[1.0, 1.0, 1e9, 1.0]).len()));
    }
}
