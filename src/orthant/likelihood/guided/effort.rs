//! Gives a box the points that it needs, without a jump where their number changes.
//!
//! A pilot measures the relative variance `V` of a weight. Points in proportion to `√V` give a sum
//! over boxes its least variance for the work. Between two lattices the estimate passes smoothly from
//! one to the other. The pilot's points are no part of it, so the choice biases nothing.

use super::average::{Average, Smooth};
use super::knob;
use super::pass::{Moment, Points};
use super::proposal::Proposal;
use crate::numeric::lattice::Lattice;
use crate::numeric::random::Seed;
use crate::numeric::tape::smooth_step;
use crate::orthant::layers::Layers;
use crate::orthant::points::suits_quintic;
use crate::{Result, Run};

/// More shifts give a steadier error bar, and fewer a smaller error.
const SHIFTS: usize = 8;
const PILOT_POINTS: f64 = 256.0;
/// The points at `V = 1`.
const POINTS_PER_DEVIATION: f64 = 8192.0;
const LEAST_POINTS: f64 = 1024.0;
const MOST_POINTS: f64 = 131_072.0;
/// The share of each doubling over which two lattices are blended.
const BLENDED: f64 = 0.3;
/// Up to this many coordinates a smooth fold comes near to quadrature.
const FEW_COORDINATES: usize = 4;

/// The estimate from at most that many points, or else from as many as the weights call for.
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
        let shifts = knob("SHIFTS", SHIFTS as f64) as usize;
        let lattice = Lattice::at_most(count / shifts as f64);
        let quintic = if suits_quintic(lattice, coordinates) { coordinates } else { 0 };
        let points = Points { lattice, shifts, quintic, seed: seed.child(lattice.size as usize) };
        Average::new(proposal, layers, points, gradient, run)
    };
    if let Some(points) = points {
        return with_at_most(points);
    }
    if coordinates <= FEW_COORDINATES {
        return with_at_most(LEAST_POINTS * 2.5f64.powi(coordinates as i32));
    }
    let pilot = Points { lattice: Lattice::at_most(PILOT_POINTS), shifts: 1, quintic: 0, seed };
    let moments = |moment| Ok::<_, crate::Error>(proposal.passes(pilot, moment, run)?.remove(0));
    let seen = moments(None)?;
    // With no weight at all, take the limit of one weight that fades.
    let second_moment = (seen.mean_square / (seen.mean * seen.mean)).min(pilot.count());
    let variance = (second_moment - 1.0).max(0.0);
    let wanted = (POINTS_PER_DEVIATION * variance.sqrt()).clamp(LEAST_POINTS, MOST_POINTS);
    let doublings = (wanted / LEAST_POINTS).log2();
    let fewer = LEAST_POINTS * doublings.floor().exp2();
    let (share, steepness) = smooth_step(doublings.fract() / BLENDED);
    if share == 0.0 || share == 1.0 {
        return with_at_most(fewer * (1.0 + share));
    }
    let mut share = Smooth { value: share, slopes: None };
    if gradient && seen.mean > 0.0 {
        let by_log_moment =
            steepness / BLENDED * second_moment / (2.0 * std::f64::consts::LN_2 * variance);
        share.slopes = moments(Some(Moment::Second))?.slopes;
        if let (Some(slopes), Some(by_mean)) =
            (&mut share.slopes, moments(Some(Moment::First))?.slopes)
        {
            slopes.scale(2.0 * by_log_moment / seen.mean_square);
            slopes.add_scaled(-2.0 * by_log_moment / seen.mean, &by_mean);
        }
    }
    Ok(with_at_most(fewer)?.blend(with_at_most(2.0 * fewer)?, share))
}
