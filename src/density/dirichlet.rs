//! The Dirichlet density, where it is bounded.

use std::sync::Arc;

use super::{Density, Parameters};
use crate::Result;
use crate::body::TOLERANCE;
use crate::numeric::simd::*;

/// `Π xᵢ^(αᵢ - 1)`, for shares `x` and no `α` below 1. [`super::on_log_shares`] takes the others.
struct Dirichlet {
    powers: Vec<f64>,
}

pub fn from_parameters(dim: usize, given: &Parameters) -> Result<Arc<dyn Density>> {
    let powers = given.get("alpha", dim)?.iter().map(|alpha| alpha - 1.0).collect();
    Ok(Arc::new(Dirichlet { powers }))
}

/// Rounding can leave a share at a face just below zero.
#[inline(always)]
fn positive(share: f64) -> f64 {
    share.max(f64::MIN_POSITIVE)
}

impl Density for Dirichlet {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        super::log_of_one(self, point)
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        let mut logs: Vec<f64> = points.iter().copied().map(positive).collect();
        logs.resize(points.len().next_multiple_of(LANES), 1.0);
        vectorized!(simd => take_logs(simd, &mut logs));
        let dim = self.powers.len();
        for ((logs, shares), out) in logs.chunks_exact(dim).zip(points.chunks_exact(dim)).zip(out) {
            // Only a membership test can hide that its body leaves the simplex.
            let is_outside = shares.iter().fold(false, |any, share| any | (*share < -TOLERANCE));
            *out = if is_outside { f64::NEG_INFINITY } else { dot(logs, &self.powers) };
        }
        Ok(())
    }

    fn gradient_each(&self, points: &[f64], _: usize, out: &mut [f64]) -> Result<bool> {
        let dim = self.powers.len();
        for (shares, out) in points.chunks_exact(dim).zip(out.chunks_exact_mut(dim)) {
            for ((out, share), power) in out.iter_mut().zip(shares).zip(&self.powers) {
                *out = power / positive(*share);
            }
        }
        Ok(true)
    }
}

#[simd]
fn take_logs<S: Simd>(simd: S, values: &mut [f64]) {
    for chunk in values.as_chunks_mut::<LANES>().0 {
        ln(Lanes::from_slice(simd, chunk)).store_slice(chunk);
    }
}
