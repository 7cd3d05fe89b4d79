//! Holds finished points to the caller's own bounds and equalities.

use crate::{Result, Run};

/// Points that are checked side by side, so that a sparse row vectorises across them.
const ACROSS: usize = 8;
/// The numbers in one unit of work.
const UNIT_NUMBERS: usize = 1 << 16;

/// Sparse rows, each with the value that it must have.
pub struct Equalities(Vec<Equality>);

struct Equality {
    /// The axis and the coefficient of each term.
    terms: Vec<(usize, f64)>,
    value: f64,
}

impl Equalities {
    /// Takes the axis and the coefficient of each row's terms.
    pub fn new(rows: Vec<Vec<(usize, f64)>>, values: &[f64]) -> Self {
        Self(
            rows.into_iter().zip(values).map(|(terms, &value)| Equality { terms, value }).collect(),
        )
    }

    /// Clips consecutive points to their bounds, and returns those that then miss some row by more
    /// than `tolerance` of the sum of its terms' sizes.
    pub fn clip_and_check(
        &self,
        points: &mut [f64],
        [lower, upper]: [&[f64]; 2],
        tolerance: f64,
        run: &Run,
    ) -> Result<Vec<usize>> {
        let dim = lower.len();
        let at_once = (UNIT_NUMBERS / dim).next_multiple_of(ACROSS).max(ACROSS);
        let terms = self.0.iter().map(|row| row.terms.len()).sum::<usize>();
        let cost = (points.len() / dim) as f64 * crate::cost::feasibility(dim, terms);
        let units = (0..).step_by(at_once).zip(points.chunks_mut(at_once * dim)).collect();
        let missed = run.map(units, cost, |(first, points): (usize, &mut [f64]), _| {
            for point in points.chunks_exact_mut(dim) {
                for ((x, &lower), &upper) in point.iter_mut().zip(lower).zip(upper) {
                    *x = if *x < lower {
                        lower
                    } else if *x > upper {
                        upper
                    } else {
                        *x
                    };
                }
            }
            Ok(if self.0.is_empty() {
                Vec::new()
            } else {
                self.missed(points, dim, first, tolerance)
            })
        })?;
        Ok(missed.concat())
    }

    fn missed(&self, points: &[f64], dim: usize, first: usize, tolerance: f64) -> Vec<usize> {
        let mut by_axis = vec![[0.0; ACROSS]; dim];
        let mut missed = Vec::new();
        for (first, group) in (first..).step_by(ACROSS).zip(points.chunks(ACROSS * dim)) {
            for (lane, point) in group.chunks_exact(dim).enumerate() {
                by_axis.iter_mut().zip(point).for_each(|(across, &x)| across[lane] = x);
            }
            let mut misses = [false; ACROSS];
            for Equality { terms, value } in &self.0 {
                let mut sums = [-value; ACROSS];
                let mut sizes = [value.abs(); ACROSS];
                for &(axis, coefficient) in terms {
                    for (lane, x) in by_axis[axis].iter().enumerate() {
                        sums[lane] += coefficient * x;
                        sizes[lane] += (coefficient * x).abs();
                    }
                }
                (0..ACROSS)
                    .for_each(|lane| misses[lane] |= sums[lane].abs() > tolerance * sizes[lane]);
            }
            missed.extend(
                (0..group.len() / dim).filter(|&lane| misses[lane]).map(|lane| first + lane),
            );
        }
        missed
    }
}
