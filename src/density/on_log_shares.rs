//! A Dirichlet density in the coordinates of [`LogShares`], where it has no poles.

use super::{Density, Weight};
use crate::numeric::log_shares::LogShares;
use crate::numeric::simd::dot;
use crate::{Result, Vector, cost};

/// `Π xᵢ^(αᵢ - 1)`, times the chart's Jacobian and another density of the shares.
pub struct OnLogShares {
    pub chart: LogShares,
    /// `α - 1`.
    pub powers: Vector,
    pub other: Option<Weight>,
}

impl OnLogShares {
    /// The shares as the other density sees them. None is 0, and however they are added up, any of them
    /// leave a positive rest.
    fn interior_shares(&self, points: &[f64]) -> Result<Vec<f64>> {
        let shrinking = 1.0 - 2.0 * self.chart.dim() as f64 * f64::EPSILON;
        let mut shares = self.chart.values(points)?;
        shares.iter_mut().for_each(|share| *share = (*share * shrinking).max(f64::MIN_POSITIVE));
        Ok(shares)
    }
}

impl Density for OnLogShares {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        super::log_of_one(self, point)
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        match &self.other {
            Some(other) => other.log_each(&self.interior_shares(points)?, out)?,
            None => out.fill(0.0),
        }
        let mut shares = self.chart.scratch();
        for (point, out) in points.chunks_exact(self.chart.dim()).zip(out) {
            self.chart.place(point, &mut shares)?;
            *out += dot(self.powers.as_slice(), shares.logs.as_slice());
            *out += self.chart.log_jacobian(&shares)?;
        }
        Ok(())
    }

    fn gradient_each(&self, points: &[f64], count: usize, out: &mut [f64]) -> Result<bool> {
        match &self.other {
            Some(other) if !other.gradient_each(&self.interior_shares(points)?, count, out)? => {
                return Ok(false);
            }
            Some(_) => {}
            None => out.fill(0.0),
        }
        let dim = self.chart.dim();
        let mut shares = self.chart.scratch();
        for (point, gradient) in points.chunks_exact(dim).zip(out.chunks_exact_mut(dim)) {
            self.chart.place(point, &mut shares)?;
            for (slope, (share, power)) in
                gradient.iter_mut().zip(shares.values.iter().zip(&self.powers))
            {
                *slope = *slope * share + power;
            }
            self.chart.pull_back(&shares, gradient)?;
        }
        Ok(true)
    }

    fn cost(&self, dim: usize) -> f64 {
        let other = self.other.as_ref().map_or(0.0, |other| other.cost(dim));
        other + cost::log_shares(self.chart.equalities.shape())
    }

    fn is_single_threaded(&self) -> bool {
        self.other.as_ref().is_some_and(Weight::is_single_threaded)
    }
}
