//! Rank-1 lattice rules: the points `frac(i · generator / size)` for `i` below a prime `size`.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use rand::RngExt;

use super::random::Seed;

/// The rules by size, from `scripts/search_lattices.py`.
static RULES: LazyLock<Vec<Lattice>> = LazyLock::new(|| {
    let lines = include_str!("lattices.txt").lines();
    let fields = lines.filter_map(|line| line.splitn(3, ' ').collect_array());
    let rule = |[size, multiplier, searched]: [&'static str; 3]| Lattice {
        size: parse(size),
        multiplier: parse(multiplier),
        searched,
    };
    fields.map(rule).collect()
});

fn parse(number: &str) -> u32 {
    number.parse().expect("the table holds integers")
}

/// One rule of the table.
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    /// The number of points.
    pub size: u32,
    /// See [`Self::stationary_steps`].
    multiplier: u32,
    /// The first components of the generator, as text.
    searched: &'static str,
}

impl Lattice {
    /// The largest rule with at most that many points, or else the smallest.
    pub fn at_most(points: f64) -> Self {
        let fitting = RULES.partition_point(|rule| f64::from(rule.size) <= points);
        RULES[fitting.saturating_sub(1)]
    }

    /// The smallest rule with at least that many points, or else the largest.
    pub fn at_least(points: f64) -> Self {
        let short = RULES.partition_point(|rule| f64::from(rule.size) < points);
        RULES[short.min(RULES.len() - 1)]
    }

    /// From one point to the next, for endless coordinates of which only near ones interact. They are the
    /// powers of one number (Korobov 1959), so every run of successive ones is the same good lattice.
    pub fn stationary_steps(self) -> impl Iterator<Item = f64> {
        let (size, multiplier) = (u64::from(self.size), u64::from(self.multiplier));
        let powers = std::iter::successors(Some(1), move |power| Some(power * multiplier % size));
        powers.map(move |power| power as f64 / size as f64)
    }

    /// The points of as many whole copies of the rule as fit in that many, and of at least one.
    pub fn repeated_within(&self, points: f64) -> f64 {
        let size = f64::from(self.size);
        size * (points / size).floor().max(1.0)
    }

    /// The first `dim` components of the generator.
    ///
    /// Past the searched ones they are random, but distinct while the size allows: two coordinates
    /// with one component would move together.
    pub fn generator(&self, dim: usize) -> Vec<u32> {
        let mut generator: Vec<u32> = self.searched.split(' ').take(dim).map(parse).collect();
        if generator.len() < dim {
            let mut used: HashSet<u32> = generator.iter().copied().collect();
            let mut stream = Seed::PREPARATION.stream();
            while generator.len() < dim {
                // Of the `size / 2` components that differ, three quarters are used before any repeats.
                if used.len() as u32 >= self.size * 3 / 8 {
                    used.clear();
                }
                let component = stream.random_range(1..=self.size / 2);
                if used.insert(component) {
                    generator.push(component);
                }
            }
        }
        generator
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_stationary_steps_neither_repeat_nor_mirror_each_other() {
        for rule in RULES.iter() {
            let folded = |step: f64| (step.min(1.0 - step) * f64::from(rule.size)).round() as u32;
            assert!(
                rule.stationary_steps().skip(1000).take(15).map(folded).all_unique(),
                "{rule:?}"
            );
        }
    }

    #[test]
    fn components_stay_distinct_in_high_dimension() {
        let generator = Lattice::at_most(4096.0).generator(1000);
        assert_eq!(generator.iter().collect::<HashSet<_>>().len(), 1000);
    }
}
