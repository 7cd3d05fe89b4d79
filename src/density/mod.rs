//! The densities that can weight a body.

use serde::{Deserialize, Serialize};

use crate::numeric::affine::Affine;
use crate::numeric::chi;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::simd::dot;
use crate::{Result, Run, Vector};

/// A density, in the coordinates of the body that it weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Density {
    /// 1 everywhere.
    Uniform,
    /// `exp(slope · x)`.
    Exponential(Vector),
    /// The standard normal density of the point's image, with no Jacobian. If `df` is finite, the
    /// image's last coordinate has the χ density instead; on a [`Cone`](crate::body::Cone) that
    /// makes a Student t.
    Elliptical {
        /// The map to the standard coordinates.
        whiten: Affine,
        /// The degrees of freedom; infinite for the Gaussian.
        df: f64,
    },
}

impl Density {
    /// The standard Student t on the cone over a body of `dim` dimensions, times `1 / √df`.
    pub fn student(dim: usize, df: f64) -> Self {
        let mut whiten = Affine::scaling(dim + 1, 1.0);
        whiten.matrix[(dim, dim)] = df.sqrt();
        Self::Elliptical { whiten, df }
    }

    /// The density at the image of a point under `map`; an exponential loses its constant factor.
    pub fn pull_back(&self, map: &Affine, run: &Run) -> Result<Self> {
        Ok(match self {
            Self::Uniform => Self::Uniform,
            Self::Exponential(slope) => Self::Exponential(map.matrix.tr_mul(slope)),
            Self::Elliptical { whiten, df } => {
                Self::Elliptical { whiten: whiten.after(map, run)?, df: *df }
            }
        })
    }

    /// A bound on the standard deviation of the log density of a point of any convex body.
    ///
    /// It is `√dim` for a log-concave density. Below one degree of freedom, the χ density's pole adds to it.
    pub fn log_deviation_bound(&self, dim: usize) -> f64 {
        let of_pole = match self {
            Self::Elliptical { df, .. } if *df < 1.0 => 1.0 / df - 1.0,
            _ => 0.0,
        };
        (dim as f64).sqrt() + of_pole
    }

    /// Writes the log density of consecutive points, one for each element of `out`.
    pub fn log_each(&self, points: &[f64], out: &mut [f64]) {
        match self {
            Self::Uniform => out.fill(0.0),
            Self::Exponential(slope) => {
                for (point, out) in points.chunks_exact(slope.len()).zip(out) {
                    *out = dot(point, slope.as_slice());
                }
            }
            Self::Elliptical { whiten, df } => {
                let dim = whiten.shift.len();
                let mut images = vec![0.0; dim * out.len()];
                whiten.apply(points, out.len(), &mut images);
                let normals = if df.is_finite() { dim - 1 } else { dim };
                let log_peak = if df.is_finite() { chi::log_peak(*df) } else { 0.0 };
                for (image, out) in images.chunks_exact(dim).zip(out) {
                    let (normal, chi) = image.split_at(normals);
                    *out = log_peak - normals as f64 * LN_SQRT_2PI - dot(normal, normal) / 2.0;
                    if let [chi] = *chi {
                        let x = (chi * chi / df).ln();
                        *out -= if chi > 0.0 {
                            chi.ln() + df / 2.0 * (x.exp_m1() - x)
                        } else {
                            f64::INFINITY
                        };
                    }
                }
            }
        }
    }
}
