//! The quick way from the inputs to quadrature, for a small box that needs no special care.

use super::Boxes;
use crate::numeric::interval::Interval;
use crate::numeric::semidefinite::is_symmetric;
use crate::quadrature::{MAX_DIM, SmallBox};

/// A variable with a smaller share of its variance left may be singular but for single precision.
const MIN_PIVOT: f64 = 1e-6;

impl<T: AsRef<[f64]>> Boxes<T> {
    /// Standardises a Gaussian box in place, and says whether its covariance is plainly definite.
    pub fn fill_small(&self, cov: &[f64], index: usize, small: &mut SmallBox) -> bool {
        // With a constant dimension the loops unroll, which shows in the cheapest boxes.
        match self.lower.length {
            2 => self.fill_small_in(2, cov, index, small),
            3 => self.fill_small_in(3, cov, index, small),
            dim => self.fill_small_in(dim, cov, index, small),
        }
    }

    #[inline(always)]
    fn fill_small_in(&self, dim: usize, cov: &[f64], index: usize, small: &mut SmallBox) -> bool {
        let lower = self.lower.get(index);
        let upper = self.upper.get(index);
        let mut scales = [0.0; MAX_DIM];
        let mut factor = [[0.0; MAX_DIM]; MAX_DIM];
        let mut is_plain = self.df.get(index)[0].is_infinite();
        for i in 0..dim {
            scales[i] = 1.0 / cov[i * dim + i].sqrt();
            let mean = self.mean.as_ref().map_or(0.0, |mean| mean.get(index)[i]);
            let given = Interval { lower: lower[i], upper: upper[i], width: upper[i] - lower[i] };
            small.limits[i] = given.minus(mean).times(scales[i]);
            // An LDL' factorisation, with the inverse of D on the diagonal.
            let mut pivot = 1.0;
            for j in 0..i {
                let (below, above) = (
                    cov[i * dim + j] * scales[i] * scales[j],
                    cov[j * dim + i] * scales[i] * scales[j],
                );
                is_plain &= is_symmetric(below, above, 1.0);
                small.correlation[i][j] = (below + above) / 2.0;
                factor[i][j] = small.correlation[i][j]
                    - (0..j).map(|k| factor[i][k] * factor[j][k] * factor[k][k]).sum::<f64>();
                pivot -= factor[i][j] * factor[i][j] * factor[j][j];
            }
            factor[i][i] = 1.0 / pivot;
            is_plain &= pivot > MIN_PIVOT && scales[i].is_finite() && small.limits[i].width > 0.0;
        }
        is_plain
    }
}
