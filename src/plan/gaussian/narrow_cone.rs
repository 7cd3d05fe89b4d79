//! A narrow cone's share of the sphere, from the volume of a plane section.

use std::sync::Arc;

use crate::body::{Polytope, UnitBall};
use crate::density::Target;
use crate::estimate::Estimate;
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::foreshortening::Foreshortening;
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{gram, product, transposed, view};
use crate::plan::choice::boxes::is_narrow;
use crate::plan::choice::measure::Estimator;
use crate::plan::problem::Problem;
use crate::sequential::guide::Guide;
use crate::walk::flights::Flights;
use crate::{Matrix, Result, Run, Vector};

/// The foreshortening is so cheap that it takes only this share of its tolerance.
const FORESHORTENING_SHARE: f64 = 0.4;

/// `None` unless the Gaussian's fit to the cone shows that it is narrow.
pub fn by_section(
    cone: &Polytope,
    guide: &Guide,
    goal: Goal,
    run: &Run,
) -> Result<Option<Estimate>> {
    let plane = tangent_plane(guide.fit.mean.normalize());
    let across = product(transposed(&plane.matrix), view(&guide.frame(run)?.matrix), run)?;
    // A point of the cone is about `√n` long, so `n |y|² / 2` is half the square of its part across.
    let deviation = gram(view(&across), run)?.norm() / 2f64.sqrt();
    if !guide.holds_mean() || !is_narrow(deviation, goal.variance()) {
        return Ok(None);
    }
    let dim = plane.shift.len();
    let section = Arc::new(cone.seen_through(&plane.into(), run)?);
    let section = Problem::new(Target::uniform(section), Vector::zeros(dim - 1));
    let fit = section.fit(run)?;
    let walk = Flights::uniform(fit.slabs.to_polytope(), run)?;

    let first = goal.of_factor(0, 2);
    let first = Goal { rtol: FORESHORTENING_SHARE * first.rtol, ..first };
    let foreshortening = Foreshortening { walk, frame: fit.frame.clone() };
    let factor = estimate(&foreshortening, &(), first, 0.0, &run.shared_by(4))?;
    let volume = section.polytope_volume(Estimator::Race, goal.left_by(&factor), run)?;
    let log_sphere = UnitBall::euclidean(dim).log_volume() + (dim as f64).ln();
    Ok(Some(Estimate { method: volume.method, ..volume.times(factor) }.scaled(-log_sphere)))
}

/// Orthonormal coordinates of the plane that touches the unit sphere at that point.
fn tangent_plane(point: Vector) -> Affine {
    // All but the first column of Householder's reflection.
    let mut normal = point.clone();
    normal[0] += point[0].signum();
    let mut reflection = Matrix::identity(point.len(), point.len());
    reflection.ger(-2.0 / normal.norm_squared(), &normal, &normal, 1.0);
    Affine { matrix: reflection.remove_column(0), shift: point }
}
