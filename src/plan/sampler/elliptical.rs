//! Samples a Gaussian or Student t on a polytope.

use super::Sampler;
use super::polytope::{flights, sequential};
use crate::body::{Oracle, Slabs};
use crate::density::{Density, Quadratic};
use crate::numeric::affine::Affine;
use crate::numeric::map::Map;
use crate::numeric::normal::log_mass;
use crate::plan::choice::walk::{Among, is_crowded, is_resolved, rival};
use crate::plan::problem::Problem;
use crate::plan::proposal::{guide_with_axes, with_a_row};
use crate::rounding::weighted::{Weighted, round_at_usual_scale};
use crate::walk::elliptical::Elliptical;
use crate::walk::flights::Flights;
use crate::{Error, Result, Run, Vector};

/// A slab is often broken if it holds less than this share of the density.
const USUALLY: f64 = 0.7;
/// The billiard's flights are timed for this share of the fit's greatest deviation.
const FLIGHT_DEVIATION: f64 = 0.7;

/// The map to the density's standard coordinates, and its degrees of freedom. The map is square unless
/// the density is [`Quadratic::Squares`], which only [`rounded_billiard`] takes.
fn terms(problem: &Problem) -> Option<(&Map, f64)> {
    match problem.target.density.as_quadratic()? {
        Quadratic::Elliptical { whiten, df } => Some((whiten, df)),
        Quadratic::Squares { residuals } => Some((residuals, f64::INFINITY)),
        _ => None,
    }
}

/// The same problem where its density is standard; `None` unless that is elliptical.
pub fn in_standard_coordinates(problem: &Problem, run: &Run) -> Result<Option<Problem>> {
    let Some((whiten, _)) = terms(problem) else { return Ok(None) };
    let mut standard = problem.seen_through(&whiten.inverse()?, run)?;
    standard.start = Vector::from_vec(whiten.images(problem.start.as_slice(), 1));
    Ok(Some(standard))
}

/// By the sequential proposal or the billiard, where the density is standard. `None` if neither suits.
pub fn standard(
    problem: &Problem,
    among: Among,
    has_billiard_behind: bool,
    run: &Run,
) -> Result<Option<Box<dyn Sampler>>> {
    match try_standard(problem, among, has_billiard_behind, run) {
        // A thin body can defeat the fit here, though not in its own coordinates.
        Err(Error::Invalid(_)) if among != Among::Sequential => Ok(None),
        found => found,
    }
}

fn try_standard(
    problem: &Problem,
    among: Among,
    has_billiard_behind: bool,
    run: &Run,
) -> Result<Option<Box<dyn Sampler>>> {
    let (whiten, df) = terms(problem).expect("the plan is for an elliptical density");
    let frame = whiten.inverse()?;
    let polytope = with_a_row(&problem.polytope().seen_through(&frame, run)?);
    let dim = polytope.dim();
    let slabs = Slabs::from(&polytope);
    let masses = slabs.intervals.iter().map(|slab| log_mass(slab.lower, slab.upper));
    if has_billiard_behind && is_crowded(dim, masses.filter(|&log| log < USUALLY.ln()).count()) {
        return Ok(None);
    }

    let guide = guide_with_axes(slabs, df, run)?;
    let rank = guide.staircase.rank();
    let deviation = guide.fit.greatest_deviation();
    // Directions that no row limits keep the density's own deviation.
    let widest = if rank < dim { 1.0 } else { deviation };
    let thinnest = deviation / guide.slenderness();
    if has_billiard_behind && !is_resolved(guide.fit.mean.norm() + widest, thinnest) {
        return Ok(None);
    }

    let can_fly = df.is_infinite() && guide.holds_mean();
    let rival = rival(if can_fly { widest / thinnest } else { f64::INFINITY }, has_billiard_behind);
    let axes = guide.staircase.axes.as_ref().expect("the staircase was given axes");
    let center = axes.rows(0, rank).tr_mul(&guide.fit.mean);
    let output = problem.output.after(&frame, run)?;
    if among != Among::Billiard {
        let rival_cost = rival.cost * Flights::cost_of_a_draw(&polytope);
        if let Some(sampler) = sequential(guide, among, rival_cost, &output, run)? {
            return Ok(Some(sampler));
        }
    }
    if !rival.is_standard {
        return Ok(None);
    }
    let force = -&center;
    let centering = Map::translation(center);
    let around = polytope.seen_through(&centering, run)?;
    let walk = Flights::new(&around.into(), 1.0, &force, FLIGHT_DEVIATION * widest, run)?;
    flights(walk, 1, output.after(&centering, run)?, run).map(Some)
}

/// By the billiard, where the polytope and the density together are round. The polytope may be thin,
/// and far from the density's centre.
pub fn rounded_billiard(problem: &Problem, run: &Run) -> Result<Box<dyn Sampler>> {
    let (whiten, df) = terms(problem).expect("the plan is for an elliptical density");
    let polytope = with_a_row(problem.polytope());
    let (round, squared_scale) = round_at_usual_scale(&polytope, &whiten.dense(), df, run)?;
    weighted_billiard(problem, &round, (df, squared_scale), 0.0, run)
}

/// By the billiard, given the problem in coordinates where it is round at that squared scale.
/// `round_share` is that of [`Flights::among_round_walls`].
pub fn weighted_billiard(
    problem: &Problem,
    round: &Weighted,
    (df, squared_scale): (f64, f64),
    round_share: f64,
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    let (density, axes) = Elliptical::new(&round.whiten, df, squared_scale, run)?;
    let thin = density.relaxation().round() as usize;
    let turn = Affine { matrix: axes, shift: Vector::zeros(problem.dim()) };
    let walk =
        Flights::elliptical(&round.body.seen_through(&turn.clone().into(), run)?, density, run)?;
    let output = problem.output.after(&round.frame.after(&turn, run)?.into(), run)?;
    flights(walk.among_round_walls(round_share), thin, output, run)
}
