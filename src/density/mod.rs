//! The densities that can weight a body.
//!
//! A new kind is one file here that implements [`Density`], listed below as a module and in `KINDS`.

pub mod elliptical;
pub mod exponential;
pub mod student_cone;
mod target;
mod weight;

use std::collections::HashMap;
use std::sync::Arc;

pub use target::Target;
pub use weight::Weight;

use crate::numeric::map::Map;
use crate::{Error, Result, Vector};

/// The kinds that can be made by name, as the Python package makes them.
pub const KINDS: &[(&str, Constructor)] =
    &[("elliptical", elliptical::from_parameters), ("exponential", exponential::from_parameters)];

/// Makes a density on that many coordinates.
type Constructor = fn(usize, &Parameters) -> Result<Arc<dyn Density>>;

/// A weight on points, which need not be normalised. Only its log is required.
///
/// ```
/// use convexmeasure::{Density, Polytope, Result, Run, Walk, sample};
///
/// struct Laplace;
///
/// impl Density for Laplace {
///     fn log_at(&self, point: &[f64]) -> Result<f64> {
///         Ok(-10.0 * point[0].abs())
///     }
/// }
///
/// let drawn = sample(Polytope::cube(2), Laplace, 4000, Walk::Auto, 1, &Run::default())?;
/// assert!((drawn.points.row(0).abs().mean() - 0.1).abs() < 0.01);
/// # Ok::<(), convexmeasure::Error>(())
/// ```
pub trait Density: Send + Sync {
    /// The log of the density; minus infinity where that is zero.
    fn log_at(&self, point: &[f64]) -> Result<f64>;

    /// The same for consecutive points, one for each element of `out`.
    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        for (point, out) in points.chunks_exact(point_length(points, out)).zip(out) {
            *out = self.log_at(point)?;
        }
        Ok(())
    }

    /// The gradient of the log, if it is known.
    fn gradient(&self, _point: &[f64]) -> Result<Option<Vector>> {
        Ok(None)
    }

    /// The density's own terms if it is one of those that have exact flights and proposals.
    #[doc(hidden)]
    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        None
    }

    /// Whether the mass is finite on every body, bounded or not.
    fn has_finite_mass(&self) -> bool {
        false
    }

    /// A bound on the standard deviation of the log density of a random point of any convex body.
    /// The default holds for every log-concave density (Fradelizi, Madiman and Wang 2016).
    fn log_deviation_bound(&self, dim: usize) -> f64 {
        (dim as f64).sqrt()
    }
}

/// A density that is a function of a polynomial of degree 2 at most.
#[derive(Clone, Copy)]
pub enum Quadratic<'a> {
    Constant,
    /// `exp(slope · x)`.
    Linear {
        slope: &'a Vector,
    },
    /// The standard Student t density of `whiten(x)`, which is normal if `df` is infinite.
    Elliptical {
        whiten: &'a Map,
        df: f64,
    },
}

/// The density that is 1 everywhere.
#[derive(Clone, Copy, Debug)]
pub struct Uniform;

impl Density for Uniform {
    fn log_at(&self, _: &[f64]) -> Result<f64> {
        Ok(0.0)
    }

    fn gradient(&self, point: &[f64]) -> Result<Option<Vector>> {
        Ok(Some(Vector::zeros(point.len())))
    }

    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        Some(Quadratic::Constant)
    }
}

/// The numbers that describe a density, by name. An array is flat, and a scalar has one entry.
pub struct Parameters(pub HashMap<String, Vec<f64>>);

impl Parameters {
    fn get(&self, name: &str, length: usize) -> Result<&[f64]> {
        let found = self.0.get(name).filter(|numbers| numbers.len() == length);
        let missing =
            || Error::Invalid(format!("the density needs {length} numbers as its {name}"));
        found.map(Vec::as_slice).ok_or_else(missing)
    }
}

/// The density of that kind, on `dim` coordinates.
pub fn by_name(kind: &str, dim: usize, parameters: &Parameters) -> Result<Arc<dyn Density>> {
    let known = KINDS.iter().find(|(name, _)| *name == kind);
    let (_, construct) = known.ok_or_else(|| Error::Invalid(format!("unknown density {kind}")))?;
    construct(dim, parameters)
}

/// The coordinates of each of the points that `logs` are for; at least 1.
fn point_length(points: &[f64], logs: &[f64]) -> usize {
    (points.len() / logs.len().max(1)).max(1)
}
