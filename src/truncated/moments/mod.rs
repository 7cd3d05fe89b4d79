//! The mean and the covariance of a truncated distribution.

mod by_gradient;
mod controls;
mod sums;
mod weighted;

pub use by_gradient::by_gradient;
use serde::{Deserialize, Serialize};
pub use weighted::{Weighted, by_weights};

use super::Member;
use crate::estimate::Estimate;
use crate::{Matrix, Vector};

#[derive(Serialize, Deserialize)]
pub struct BoxMoments {
    pub mean: Vector,
    pub cov: Matrix,
    /// From quadrature these are bounds.
    pub mean_stderr: Vector,
    pub cov_stderr: Matrix,
    /// Of the weights: only its degrees of freedom and its shortfall hold for the moments.
    pub estimate: Estimate,
}

impl BoxMoments {
    /// Takes the rounding out of the coordinates that are held at one value.
    fn with_pins(mut self, member: Member) -> Self {
        member.clip(self.mean.as_mut_slice());
        for axis in (0..member.dim()).filter(|&axis| member.pins(axis)) {
            self.mean_stderr[axis] = 0.0;
            for matrix in [&mut self.cov, &mut self.cov_stderr] {
                matrix.fill_row(axis, 0.0);
                matrix.fill_column(axis, 0.0);
            }
        }
        self
    }
}
