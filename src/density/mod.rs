//! The densities that can weight a body.
//!
//! A new kind is one file here that implements [`Density`], listed below as a module and in `KINDS`.

mod differences;
mod dirichlet;
pub mod elliptical;
pub mod exponential;
mod measurements;
mod on_log_shares;
mod product;
pub mod student_cone;
mod target;
mod weight;

use std::collections::HashMap;
use std::sync::Arc;

pub use on_log_shares::OnLogShares;
pub use product::Product;
pub use target::Target;
pub use weight::Weight;

use crate::numeric::map::Map;
use crate::{Error, Result, Vector};

/// The kinds that can be made by name, as the Python package makes them.
pub const KINDS: &[(&str, Constructor)] = &[
    ("dirichlet", dirichlet::from_parameters),
    ("elliptical", elliptical::from_parameters),
    ("exponential", exponential::from_parameters),
    ("measurements", measurements::from_parameters),
];

/// Makes a density on that many coordinates.
type Constructor = fn(usize, &Parameters) -> Result<Arc<dyn Density>>;

/// A weight on points, which need not be normalised or log-concave. Only its log is required, and that
/// is asked only at points of the body.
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

    /// Writes the gradients of the log at `count` consecutive points, and says whether they are known.
    fn gradient_each(&self, _points: &[f64], _count: usize, _out: &mut [f64]) -> Result<bool> {
        Ok(false)
    }

    /// The rough nanoseconds for one point of that many coordinates.
    fn cost(&self, dim: usize) -> f64 {
        crate::cost::density(dim)
    }

    /// Whether it is best asked from the calling thread alone, about many points at once.
    fn is_single_threaded(&self) -> bool {
        false
    }

    /// The density's own terms if it is one of those that have exact flights and proposals.
    #[doc(hidden)]
    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        None
    }

    /// Whether the mass is finite on every body, bounded or not. It may then be asked about any point.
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
    /// `exp(-|residuals(x)|² / 2)`, for a map of any rank.
    Squares {
        residuals: &'a Map,
    },
}

/// The density that is 1 everywhere.
#[derive(Clone, Copy, Debug)]
pub struct Uniform;

impl Density for Uniform {
    fn log_at(&self, _: &[f64]) -> Result<f64> {
        Ok(0.0)
    }

    fn gradient_each(&self, _: &[f64], _: usize, out: &mut [f64]) -> Result<bool> {
        out.fill(0.0);
        Ok(true)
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

/// [`Density::log_at`] for a density that is written for many points.
pub fn log_of_one(density: &impl Density, point: &[f64]) -> Result<f64> {
    let mut log = [0.0];
    density.log_each(point, &mut log).map(|()| log[0])
}

/// The coordinates of each of the points that `logs` are for; at least 1.
fn point_length(points: &[f64], logs: &[f64]) -> usize {
    (points.len() / logs.len().max(1)).max(1)
}
