//! The Gaussian and Student t densities.

use std::sync::Arc;

use super::{Density, Parameters, Quadratic};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::Triangle;
use crate::numeric::map::Map;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::semidefinite::check_entries;
use crate::numeric::simd::dot;
use crate::{Error, Matrix, Result, Run, Vector};

/// A Gaussian or Student t with a definite covariance.
#[derive(Clone, Debug)]
pub struct Elliptical {
    /// The density is the standard one at a point's image under this map, with no Jacobian.
    pub(crate) whiten: Map,
    /// Infinite for a Gaussian.
    pub(crate) df: f64,
}

/// The standard density, since the caller knows best how to whiten a singular covariance.
pub fn from_parameters(dim: usize, given: &Parameters) -> Result<Arc<dyn Density>> {
    Ok(Arc::new(Elliptical { whiten: Map::identity(dim), df: given.get("df", 1)?[0] }))
}

impl Elliptical {
    /// The normal density.
    pub fn gaussian(mean: Vector, cov: Matrix) -> Result<Self> {
        Self::student(f64::INFINITY, mean, cov)
    }

    /// The density of `location + Z / √(χ² / df)`, where `Z` has the covariance `shape`.
    pub fn student(df: f64, location: Vector, mut shape: Matrix) -> Result<Self> {
        let dim = location.len();
        if df.is_nan() || df <= 0.0 {
            return Err(Error::Invalid(format!("df must be positive, not {df}")));
        }
        if shape.shape() != (dim, dim) || !location.iter().chain(&shape).all(|x| x.is_finite()) {
            let cause = format!("the mean must be finite, and cov a finite {dim} by {dim} matrix");
            return Err(Error::Invalid(cause));
        }
        check_entries(shape.as_mut_slice(), &mut vec![0.0; dim])?;
        let singular = || Error::Invalid("cov must be positive definite".into());
        let root = Triangle::cholesky(shape, &Run::new(1))?.ok_or_else(singular)?;
        Ok(Self { whiten: Map::from(Affine { matrix: root.0, shift: location }).inverse()?, df })
    }

    /// As a function of the squared length of the image. A Student t lacks its constant factor,
    /// since its mass is measured on a cone.
    fn log_of_square(&self, square: f64) -> f64 {
        let dim = self.whiten.output_dim() as f64;
        match self.df {
            f64::INFINITY => -dim * LN_SQRT_2PI - square / 2.0,
            df => -(df + dim) / 2.0 * (square / df).ln_1p(),
        }
    }
}

impl Density for Elliptical {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        let image = self.whiten.images(point, 1);
        Ok(self.log_of_square(dot(&image, &image)))
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        let images = self.whiten.images(points, out.len());
        for (image, out) in images.chunks_exact(self.whiten.output_dim()).zip(out) {
            *out = self.log_of_square(dot(image, image));
        }
        Ok(())
    }

    fn gradient_each(&self, points: &[f64], count: usize, out: &mut [f64]) -> Result<bool> {
        let mut images = self.whiten.images(points, count);
        for image in images.chunks_exact_mut(self.whiten.output_dim()) {
            let precision = match self.df {
                f64::INFINITY => 1.0,
                df => (df + image.len() as f64) / (df + dot(image, image)),
            };
            image.iter_mut().for_each(|entry| *entry *= -precision);
        }
        self.whiten.pull_each(&images, count, out);
        Ok(true)
    }

    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        Some(Quadratic::Elliptical { whiten: &self.whiten, df: self.df })
    }

    fn has_finite_mass(&self) -> bool {
        true
    }
}
