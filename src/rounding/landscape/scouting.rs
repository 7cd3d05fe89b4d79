//! Scouts for the modes that the first chains missed. A narrow mode beside a wide one has a tiny basin.

use super::cloud::{Cloud, cycled};
use super::schedule::next_power;
use super::search::Search;
use super::seeds::{PARTY, scouts};
use super::valleys::{DEEP, least_depths, off_slopes};
use crate::density::{Density, Target};
use crate::numeric::statistics::median;
use crate::walk::hamiltonian::{Location, Pace};
use crate::{Matrix, Result, Run};

/// How long the scouting goes on.
#[derive(Clone, Copy)]
struct Patience {
    /// The most scouts, and the most nanoseconds that their values may take.
    scouts: f64,
    cost: f64,
    /// The clouds that may end on a known mode. A curved ridge has strays without end.
    false_alarms: usize,
}

const USUAL: Patience = Patience { scouts: 25e3, cost: 1e7, false_alarms: 1 };
/// Most densities have one mode, but one that has shown two may well have three.
const AFTER_TWO_MODES: Patience = Patience { scouts: 1e6, cost: 5e8, false_alarms: 3 };
/// In few dimensions, no more are sent than would make a grid with this many along each axis.
const RESOLUTION: f64 = 200.0;
/// Of a stray's trajectories. It starts at the foot of its mode, from where a long one would leap to a known summit.
const FIRST_TIME: f64 = 0.02;

/// Sends parties of scouts about the spread chains, and follows those that stray to their modes.
pub fn scout(search: &mut Search, target: &Target, spread: &Cloud, run: &Run) -> Result<()> {
    let view = spread.view(target, run)?;
    let enough = RESOLUTION.powi(view.dim() as i32).max(PARTY as f64);
    let (mut sent, mut false_alarms) = (0, 0);
    loop {
        let known = search.locations();
        let patience = if known.len() > 1 { AFTER_TWO_MODES } else { USUAL };
        let most = patience.scouts.min(patience.cost / view.density.cost(view.dim())).min(enough);
        let count = PARTY.min((most.ceil() as usize).saturating_sub(sent));
        if count == 0 || false_alarms >= patience.false_alarms || !search.is_complete() {
            return Ok(());
        }
        run.check()?;
        sent += count;
        let party = scouts(&view, &spread.points, count, search.seed(), run)?;
        search.evaluations += 2 * party.1.len();
        if let Some(strays) = beyond_valleys(&view, spread, party, &known, run)? {
            search.follow(strays)?;
            false_alarms += usize::from(search.settled.len() == known.len());
        }
    }
}

/// A cloud of the scouts that a valley parts from every known mode, if there are any.
fn beyond_valleys(
    view: &Target,
    spread: &Cloud,
    (points, logs): (Matrix, Vec<f64>),
    known: &[Location],
    run: &Run,
) -> Result<Option<Cloud>> {
    let suspects = off_slopes(view, &spread.frame, (&points, &logs), known, run)?;
    let depths = least_depths(view, &spread.frame, &points.select_columns(&suspects), known, run)?;
    let mut strays: Vec<_> =
        suspects.into_iter().zip(depths).filter(|(_, depth)| *depth > DEEP).collect();
    if strays.is_empty() {
        return Ok(None);
    }
    strays.sort_by(|a, b| logs[b.0].total_cmp(&logs[a.0]));
    let (strays, depths): (Vec<_>, Vec<_>) = strays.into_iter().take(spread.points.ncols()).unzip();
    let stray_logs: Vec<f64> = strays.iter().map(|&scout| logs[scout]).collect();
    // The valleys must hold the chains at the first power, though there is far more room beyond them.
    let power = next_power((DEEP + view.dim() as f64) / median(&depths), &stray_logs);
    let points = cycled(&points, &strays, spread.points.ncols());
    let cautious = |pace: Pace| Pace { step: FIRST_TIME, time: FIRST_TIME, ..pace };
    let (pace, rival) = (cautious(spread.pace), spread.rival.map(cautious));
    Ok(Some(Cloud { points, power, pace, rival, ..spread.clone() }))
}
