//! A part of the simplex, in the coordinates of [`LogShares`]. It need not be convex there.

use super::{Body, Costs, Oracle, ask_survivors};
use crate::numeric::linalg::column;
use crate::numeric::log_shares::{LogShares, Shares};
use crate::numeric::simd::dot;
use crate::{Matrix, Result};

/// A sum of shares below this may have lost terms to underflow.
const TINY: f64 = 1e-280;

/// The points whose shares have `normal · x <= 0` for every normal, and lie in `curved`.
pub struct ByLogShares {
    pub chart: LogShares,
    /// One normal a column.
    pub normals: Matrix,
    pub curved: Option<Body>,
}

/// Whether `normal · x <= 0`, even if all the shares that it reads underflow.
fn holds(normal: &[f64], shares: &Shares) -> bool {
    let value = dot(normal, shares.values.as_slice());
    if value.abs() > TINY {
        return value < 0.0;
    }
    let terms = || normal.iter().zip(&shares.logs).filter(|(entry, _)| **entry != 0.0);
    let top = terms().fold(f64::NEG_INFINITY, |top, (_, log)| top.max(*log));
    terms().map(|(entry, log)| entry * (log - top).exp()).sum::<f64>() <= 0.0
}

impl Oracle for ByLogShares {
    fn dim(&self) -> usize {
        self.chart.dim()
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        crate::body::contains_one(self, point)
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        let mut shares = self.chart.scratch();
        let mut survivors = Vec::new();
        for (point, inside) in points.chunks_exact(self.dim()).zip(&mut *inside) {
            self.chart.place(point, &mut shares)?;
            *inside = (0..self.normals.ncols()).all(|i| holds(column(&self.normals, i), &shares));
            if *inside && self.curved.is_some() {
                survivors.extend(&shares.values);
            }
        }
        match &self.curved {
            Some(curved) => ask_survivors(curved.as_ref(), &survivors, inside),
            None => Ok(()),
        }
    }

    fn costs(&self) -> Costs {
        let rest = self.curved.as_ref().map(|curved| curved.costs());
        let rest = rest.unwrap_or(Costs::of_polytope(self.normals.shape()));
        rest.by_log_shares(self.chart.equalities.shape())
    }
}
