//! A density seen in other coordinates.

use std::sync::Arc;

use super::elliptical::Elliptical;
use super::exponential::Exponential;
use super::measurements::Measurements;
use super::{Density, Quadratic};
use crate::numeric::linalg::chosen_columns;
use crate::numeric::map::Map;
use crate::{Result, Run, Vector, cost};

/// The density at a point's image, with no Jacobian. However often it is moved, it has one map.
#[derive(Clone)]
pub struct Weight {
    density: Arc<dyn Density>,
    /// A quadratic density takes maps into its own terms, unless it was made by [`Self::through`].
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

    /// The density at the image under the map, with its constant factor and with no exact methods.
    pub fn through(density: Arc<dyn Density>, map: Map) -> Self {
        Self { density, map: Some(map) }
    }

    /// Writes the logs at the chosen points, and minus infinity for the others.
    pub fn logs_where(&self, points: &[f64], chosen: &[bool], out: &mut [f64]) -> Result<()> {
        let log_each = |points: &[f64], _, out: &mut [f64]| self.log_each(points, out);
        on_chosen(points, chosen, f64::NEG_INFINITY, out, log_each)
    }

    /// Writes the gradients at the chosen points, and NaN for the others. Says whether they are known.
    pub fn gradients_where(
        &self,
        points: &[f64],
        chosen: &[bool],
        out: &mut [f64],
    ) -> Result<bool> {
        on_chosen(points, chosen, f64::NAN, out, |points, count, out| {
            self.gradient_each(points, count, out)
        })
    }

    pub fn has_gradient(&self) -> bool {
        self.gradient_each(&[], 0, &mut []).unwrap_or(false)
    }

    pub fn is_uniform(&self) -> bool {
        matches!(self.as_quadratic(), Some(Quadratic::Constant))
    }

    /// The number of coordinates, if the density's own terms show it.
    pub fn dim(&self) -> Option<usize> {
        match self.as_quadratic()? {
            Quadratic::Constant => None,
            Quadratic::Linear { slope } => Some(slope.len()),
            Quadratic::Elliptical { whiten: map, .. } | Quadratic::Squares { residuals: map } => {
                Some(map.input_dim())
            }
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
            Some(Quadratic::Squares { residuals }) => {
                Self::new(Measurements { residuals: residuals.after(map, run)? })
            }
            None => {
                let map = self.map.as_ref().map_or(Ok(map.clone()), |own| own.after(map, run))?;
                Self { density: self.density.clone(), map: Some(map) }
            }
        })
    }
}

/// Runs a task that writes equally many numbers for each point on the chosen points alone.
fn on_chosen<T>(
    points: &[f64],
    chosen: &[bool],
    otherwise: f64,
    out: &mut [f64],
    task: impl FnOnce(&[f64], usize, &mut [f64]) -> Result<T>,
) -> Result<T> {
    let count = chosen.iter().filter(|is_chosen| **is_chosen).count();
    if count == chosen.len() {
        return task(points, count, out);
    }
    let dim = points.len() / chosen.len();
    let each = out.len() / chosen.len();
    let gathered = chosen_columns(points, dim, chosen);
    let mut written = vec![0.0; count * each];
    let result = task(&gathered, count, &mut written)?;
    out.fill(otherwise);
    let slots = out.chunks_exact_mut(each).zip(chosen).filter(|(_, is_chosen)| **is_chosen);
    slots.zip(written.chunks_exact(each)).for_each(|((slot, _), own)| slot.copy_from_slice(own));
    Ok(result)
}

impl Density for Weight {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        super::log_of_one(self, point)
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        match &self.map {
            Some(map) => self.density.log_each(&map.images(points, out.len()), out),
            None => self.density.log_each(points, out),
        }
    }

    fn gradient_each(&self, points: &[f64], count: usize, out: &mut [f64]) -> Result<bool> {
        let Some(map) = &self.map else { return self.density.gradient_each(points, count, out) };
        let images = map.images(points, count);
        let mut at_images = vec![0.0; images.len()];
        let is_known = self.density.gradient_each(&images, count, &mut at_images)?;
        map.pull_each(&at_images, count, out);
        Ok(is_known)
    }

    fn cost(&self, dim: usize) -> f64 {
        match &self.map {
            Some(map) => self.density.cost(map.output_dim()) + cost::mapping(map.entries()),
            None => self.density.cost(dim),
        }
    }

    fn is_single_threaded(&self) -> bool {
        self.density.is_single_threaded()
    }

    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        self.density.as_quadratic().filter(|_| self.map.is_none())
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
    use super::super::{Product, Uniform};
    use super::*;
    use crate::Matrix;
    use crate::numeric::affine::Affine;

    /// The log is `-x⁴ - y⁴`.
    struct Quartic;

    impl Density for Quartic {
        fn log_at(&self, point: &[f64]) -> Result<f64> {
            Ok(-point.iter().map(|x| x.powi(4)).sum::<f64>())
        }

        fn gradient_each(&self, points: &[f64], _: usize, out: &mut [f64]) -> Result<bool> {
            out.iter_mut().zip(points).for_each(|(out, x)| *out = -4.0 * x.powi(3));
            Ok(true)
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
            Weight::new(Measurements { residuals: map.clone() }),
            Weight::new(Product(vec![Weight::new(Quartic), Weight::new(Quartic)])),
        ] {
            let moved = given.pull_back(&map, run).unwrap().pull_back(&map, run).unwrap();
            let at_image = |point: &[f64]| given.log_at(&map.images(&map.images(point, 1), 1));
            let before = [0.5 - 1e-5, 1.0];
            let after = [0.5 + 1e-5, 1.0];
            let change = moved.log_at(&after).unwrap() - moved.log_at(&before).unwrap();
            assert!(
                (change - at_image(&after).unwrap() + at_image(&before).unwrap()).abs() < 1e-13
            );
            let mut gradient = [0.0; 2];
            assert!(moved.gradient_each(&[0.5, 1.0], 1, &mut gradient).unwrap());
            let slope = gradient[0];
            assert!((slope - change / 2e-5).abs() < 1e-8);
            assert_eq!(slope == 0.0, given.is_uniform());
        }
    }
}
