//! Rank-1 lattice rules: the points `frac(i · generator / size)` for `i` below a prime `size`.

use std::collections::HashSet;
use std::sync::LazyLock;

use rand::RngExt;

use super::random::Seed;

/// The rules by size, from `scripts/search_lattices.py`.
static RULES: LazyLock<Vec<Lattice>> = LazyLock::new(|| {
    let lines = include_str!("lattices.txt").lines().filter_map(|line| line.split_once(' '));
    lines.map(|(size, generator)| Lattice { size: parse(size), searched: generator }).collect()
});

fn parse(number: &str) -> u32 {
    number.parse().expect("the table holds integers")
}

/// One rule of the table.
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    /// The number of points.
    pub size: u32,
    /// The first components of the generator, as text.
    searched: &'static str,
}

impl Lattice {
    /// The largest rule with at most that many points, or else the smallest.
    pub fn at_most(points: f64) -> Self {
        let fitting = RULES.partition_point(|rule| f64::from(rule.size) <= points);
        RULES[fitting.saturating_sub(1)]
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
    fn components_stay_distinct_in_high_dimension() {
        let generator = Lattice::at_most(4096.0).generator(1000);
        assert_eq!(generator.iter().collect::<HashSet<_>>().len(), 1000);
    }
}
