//! Gives a box the points that it needs, without a jump where their number changes.
//!
//! A pilot measures the relative variance `V` of a weight. A lattice's squared error is about
//! `V / points²`, so points in proportion to `∛V` give a sum over boxes its least error for the work.
//! With fewer, a fit can gain by moving to where the noise is large.
//!
//! Between two lattices the estimate passes smoothly from one to the other. The pilot's points are no
//! part of it, so the choice biases nothing.

use std::f64::consts::LN_10;

use super::average::{Average, Smooth};
use super::pass::{Moment, Points};
use super::proposal::{Proposal, ProposalSlopes};
use crate::numeric::lattice::Lattice;
use crate::numeric::random::Seed;
use crate::numeric::smooth_step::SmoothStep;
use crate::quadrature::MAX_DIM;
use crate::sequential::layers::Layers;
use crate::sequential::points::suits_quintic;
use crate::{Result, Run};

/// More shifts give a steadier error bar, and fewer a smaller error.
const SHIFTS: usize = 8;
const PILOT_POINTS: f64 = 256.0;
/// The points at `V = 1`. They are rounded up to [`MIN_POINTS`] times a power of [`GROWTH`].
const USUAL_POINTS: f64 = 12_000.0;
/// Limits that are steps or kinks cost a lattice most of its gain, and so get [`GROWTH`] times the points.
/// That factor fades in over the tenfold range of their mean steepness from here.
const MIN_STEEPNESS: f64 = 20.0;
const MIN_POINTS: f64 = 1536.0;
const GROWTH: f64 = 4.0;
/// The part of each step in points, in log scale, over which two lattices are blended.
const BLENDED: f64 = 0.15;
/// With as few stages as quadrature takes, a smooth fold and this factor for each coordinate give
/// errors of 1e-6 to 1e-10 unless the box is nearly singular.
const PER_COORDINATE: f64 = 2.5;
const WITHOUT_COORDINATES: f64 = 1024.0;

/// The estimate from the largest rule within that many points, or from as many as the weights call for.
pub fn average(
    proposal: &Proposal,
    layers: &Layers,
    points: Option<f64>,
    seed: Seed,
    gradient: bool,
    run: &Run,
) -> Result<Average> {
    let coordinates = proposal.coordinates();
    let with_at_most = |count: f64| {
        let lattice = Lattice::at_most(count / SHIFTS as f64);
        let points = Points {
            lattice,
            shifts: SHIFTS,
            is_quintic: suits_quintic(lattice, coordinates),
            seed: seed.child(lattice.size as usize),
        };
        Average::new(proposal, layers, points, gradient, run)
    };
    if let Some(points) = points {
        return with_at_most(points);
    }
    if proposal.stages.len() <= MAX_DIM {
        return with_at_most(WITHOUT_COORDINATES * PER_COORDINATE.powi(coordinates as i32));
    }
    let pilot = Pilot::new(proposal, seed, run)?;
    let roughness = roughness(proposal, gradient);
    let wanted = USUAL_POINTS * pilot.variance.cbrt() * GROWTH.powf(roughness.value);
    let wanted = wanted.max(MIN_POINTS);
    let level = (wanted / MIN_POINTS).log(GROWTH);
    let fewer = MIN_POINTS * GROWTH.powf(level.floor());
    let SmoothStep { value: weight, slope } = SmoothStep::at(level.fract() / BLENDED);
    if weight == 0.0 || weight == 1.0 {
        return with_at_most(fewer * GROWTH.powf(weight));
    }
    // The level is `ln V / (3 ln GROWTH)` plus the roughness and a constant.
    let by_log_variance = slope / (BLENDED * 3.0 * GROWTH.ln());
    let mut slopes =
        gradient.then(|| pilot.log_variance_slopes(by_log_variance, run)).transpose()?;
    if let (Some(slopes), Some(by_roughness)) = (&mut slopes, &roughness.slopes) {
        slopes.add_scaled(slope / BLENDED, by_roughness);
    }
    Ok(with_at_most(fewer)?.blend(with_at_most(GROWTH * fewer)?, Smooth { value: weight, slopes }))
}

/// From 0 for a smooth weight to 1 for one with kinks or steep steps.
///
/// A limit's steepness is the sum of its squared slopes in the earlier draws, in its own stage's units.
fn roughness(proposal: &Proposal, gradient: bool) -> Smooth {
    if proposal.has_shared_stage() {
        return Smooth { value: 1.0, slopes: None };
    }
    let rank = proposal.stages.len();
    let limits = || proposal.stages.iter().map(|stage| stage.predictor + 1);
    let on_draws = |limit: usize| proposal.predictors.view((0, limit), (rank, 1));
    let total: f64 = limits().map(|limit| on_draws(limit).norm_squared()).sum();
    let SmoothStep { value, slope } = SmoothStep::at((total / rank as f64 / MIN_STEEPNESS).log10());
    let slopes = (gradient && slope > 0.0).then(|| {
        let mut slopes = ProposalSlopes::zeros(proposal);
        for limit in limits() {
            let by_entries = on_draws(limit) * (2.0 * slope / (total * LN_10));
            slopes.predictors.view_mut((0, limit), (rank, 1)).copy_from(&by_entries);
        }
        slopes
    });
    Smooth { value, slopes }
}

struct Pilot<'a> {
    proposal: &'a Proposal,
    points: Points,
    /// Of one weight, relative to the squared mean.
    variance: f64,
}

impl<'a> Pilot<'a> {
    fn new(proposal: &'a Proposal, seed: Seed, run: &Run) -> Result<Self> {
        let points =
            Points { lattice: Lattice::at_most(PILOT_POINTS), shifts: 1, is_quintic: false, seed };
        let pass = &proposal.passes(points, None, run)?[0];
        // With no weight at all, take the limit of one weight that fades.
        let second_moment = (pass.mean_square / pass.mean.powi(2)).min(points.count());
        Ok(Self { proposal, points, variance: (second_moment - 1.0).max(0.0) })
    }

    /// The gradient of the log of the variance, times that factor.
    fn log_variance_slopes(&self, factor: f64, run: &Run) -> Result<ProposalSlopes> {
        let factor = 2.0 * factor * (1.0 + self.variance) / self.variance;
        let mut total = ProposalSlopes::zeros(self.proposal);
        for moment in [Moment::First, Moment::Second] {
            let pass = &self.proposal.passes(self.points, Some(moment), run)?[0];
            let divisor = if moment == Moment::First { -pass.mean } else { pass.mean_square };
            if let Some(slopes) = pass.slopes.as_ref().filter(|_| divisor != 0.0) {
                total.add_scaled(factor / divisor, slopes);
            }
        }
        Ok(total)
    }
}
