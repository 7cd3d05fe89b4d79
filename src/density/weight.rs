//! A density seen in other coordinates.

use std::sync::Arc;

use super::elliptical::Elliptical;
use super::exponential::Exponential;
use super::{Density, Quadratic};
use crate::numeric::map::Map;
use crate::{Result, Run, Vector};

/// The density at a point's image, with no Jacobian. However often it is moved, it has one map.
#[derive(Clone)]
pub struct Weight {
    density: Arc<dyn Density>,
    /// A quadratic density takes maps into its own terms, and has none here.
    map: Option<Map>,
}

impl From<Arc<dyn Density>> for Weight {
    fn from(density: Arc<dyn Density>) -> Self {
        Self { density, map: None }
    }
}

impl Weight {
    pub fn new(density: impl Density + 'static) -> Self {
        Self { density: Arc::new(density), map: None }
    }

    pub fn is_uniform(&self) -> bool {
        matches!(self.as_quadratic(), Some(Quadratic::Constant))
    }

    /// The number of coordinates, if the density's own terms show it.
    pub fn dim(&self) -> Option<usize> {
        match self.as_quadratic()? {
            Quadratic::Constant => None,
            Quadratic::Linear { slope } => Some(slope.len()),
            Quadratic::Elliptical { whiten, .. } => Some(whiten.input_dim()),
        }
    }

    /// The weight at the image of a point under the map. An exponential loses its constant factor,
    /// which could round away all differences.
    pub fn pull_back(&self, map: &Map, run: &Run) -> Result<Self> {
        Ok(match self.as_quadratic() {
            Some(Quadratic::Constant) => self.clone(),
            Some(Quadratic::Linear { slope }) => {
                let mut pulled = Vector::zeros(map.input_dim());
                map.pull_normal(slope.as_slice(), pulled.as_mut_slice());
                Self::new(Exponential { slope: pulled })
            }
            Some(Quadratic::Elliptical { whiten, df }) => {
                Self::new(Elliptical { whiten: whiten.after(map, run)?, df })
            }
            None => {
                let map = self.map.as_ref().map_or(Ok(map.clone()), |own| own.after(map, run))?;
                Self { density: self.density.clone(), map: Some(map) }
            }
        })
    }
}

impl Density for Weight {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        let mut log = [0.0];
        self.log_each(point, &mut log).map(|()| log[0])
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        match &self.map {
            Some(map) => self.density.log_each(&map.images(points, out.len()), out),
            None => self.density.log_each(points, out),
        }
    }

    fn gradient(&self, point: &[f64]) -> Result<Option<Vector>> {
        let Some(map) = &self.map else { return self.density.gradient(point) };
        Ok(self.density.gradient(&map.images(point, 1))?.map(|at_image| {
            let mut gradient = Vector::zeros(point.len());
            map.pull_normal(at_image.as_slice(), gradient.as_mut_slice());
            gradient
        }))
    }

    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        self.density.as_quadratic()
    }

    fn has_finite_mass(&self) -> bool {
        self.density.has_finite_mass()
    }

    fn log_deviation_bound(&self, dim: usize) -> f64 {
        self.density.log_deviation_bound(dim)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Uniform;
    use super::*;
    use crate::Matrix;
    use crate::numeric::affine::Affine;

    /// The log is `-x⁴ - y⁴`.
    struct Quartic;

    impl Density for Quartic {
        fn log_at(&self, point: &[f64]) -> Result<f64> {
            Ok(-point.iter().map(|x| x.powi(4)).sum::<f64>())
        }

        fn gradient(&self, point: &[f64]) -> Result<Option<Vector>> {
            Ok(Some(Vector::from_column_slice(point).map(|x| -4.0 * x.powi(3))))
        }
    }

    #[test]
    fn moved_twice_every_kind_keeps_its_differences_and_its_gradient() {
        let run = &Run::new(1);
        let vector = |x, y| Vector::from_vec(vec![x, y]);
        let cov = Matrix::from_row_slice(2, 2, &[2.0, 0.5, 0.5, 1.0]);
        let matrix = Matrix::from_row_slice(2, 2, &[0.5, 0.2, -0.1, 0.7]);
        let map = Map::from(Affine { matrix, shift: vector(0.3, -0.4) });
        for given in [
            Weight::new(Uniform),
            Weight::new(Exponential { slope: vector(1.0, -2.0) }),
            Weight::new(Elliptical::gaussian(vector(1.0, 0.0), cov.clone()).unwrap()),
            Weight::new(Elliptical::student(3.0, vector(1.0, 0.0), cov).unwrap()),
            Weight::new(Quartic),
        ] {
            let moved = given.pull_back(&map, run).unwrap().pull_back(&map, run).unwrap();
            let at_image = |point: &[f64]| given.log_at(&map.images(&map.images(point, 1), 1));
            let before = [0.5 - 1e-5, 1.0];
            let after = [0.5 + 1e-5, 1.0];
            let change = moved.log_at(&after).unwrap() - moved.log_at(&before).unwrap();
            assert!(
                (change - at_image(&after).unwrap() + at_image(&before).unwrap()).abs() < 1e-13
            );
            let slope = moved.gradient(&[0.5, 1.0]).unwrap().unwrap()[0];
            assert!((slope - change / 2e-5).abs() < 1e-8);
            assert_eq!(slope == 0.0, given.is_uniform());
        }
    }
}
