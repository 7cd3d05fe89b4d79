//! Finds the modes of any density on a body, and coordinates in which each is round.
//!
//! Chains start all over the body and follow a rising power of the density, so a sharp mode is
//! reached in a number of stages that grows with the log of its sharpness. Where valleys open between
//! the chains, each group goes on by itself. A landscape only guides: results rely on it for nothing
//! but having found every mode.

mod cloud;
mod exploration;
mod fit;
mod gradient_check;
mod peaks;
mod poles;
mod schedule;
mod scouting;
mod search;
mod seeds;
mod summit;
mod tails;
mod valleys;

use self::gradient_check::check_gradient;
use self::peaks::Peak;
use self::poles::{has_mild_poles, infinite_summit};
use self::scouting::scout;
use self::search::{Search, Settled};
use self::tails::has_light_tails;
use crate::density::Target;
use crate::numeric::affine::Affine;
use crate::numeric::map::Map;
use crate::walk::hamiltonian::{Location, Mode, Modes, table_of};
use crate::{Error, Matrix, Result, Run, Vector};

/// Fewer peaks than this can be made modes of their own.
const MAX_PEAKS: usize = 8;

/// Where the search starts.
pub enum Start<'a> {
    /// The body is bounded, and round in the coordinates that the frame leads from. The points are
    /// in those, and inside.
    Round { frame: Affine, points: &'a Matrix },
    /// The body is unbounded, and this point is interior.
    Near(&'a Vector),
}

/// The modes of a target.
pub struct Landscape {
    /// To the target's coordinates, from the round ones of its heaviest mode.
    pub frame: Map,
    /// In those coordinates, the heaviest first.
    pub modes: Modes,
    /// Points of each mode, in its own round coordinates.
    pub points: Vec<Matrix>,
    /// About the trajectories in which a chain forgets its start.
    pub relaxation: f64,
    /// False if there were too many modes to follow, or one has mass in a tail or a peak that a walk misses.
    pub is_covered: bool,
    /// The values and gradients of the density that the search took, roughly.
    pub evaluations: f64,
}

impl Landscape {
    pub fn new(target: &Target, start: Start, run: &Run) -> Result<Self> {
        let run = &target.run(run);
        let is_bounded = matches!(start, Start::Round { .. });
        let spread = seeds::spread(target, start, run)?;
        let spreads = if is_bounded { vec![spread] } else { seeds::reaching(target, spread, run)? };
        let spread = &spreads[0];
        let mut search = Search::new(target, spread, is_bounded, run);
        let first = seeds::first(target, spread, run)?;
        check_gradient(&first.view(target, run)?, &first.points, &mut search.seed().stream(), run)?;
        let is_covered = search.follow(first).and_then(|()| {
            for spread in &spreads {
                scout(&mut search, target, spread, run)?;
            }
            cover(&mut search, run)
        });
        // A pole of infinite mass draws the chains in without end, which fails in many ways.
        if matches!(is_covered, Ok(false) | Err(Error::Invalid(_)))
            && let Some(refusal) = infinite_summit(&spread.view(target, run)?, &spread.points, run)?
        {
            return Err(refusal);
        }
        Self::of(search, target, is_covered?, run)
    }

    fn of(mut search: Search, target: &Target, is_covered: bool, run: &Run) -> Result<Self> {
        search.rank();
        let heaviest = search.settled[0].location.clone();
        let relaxation = search.settled.iter().map(|mode| mode.relaxation).fold(1.0, f64::max);
        let mut modes = Vec::new();
        let mut points = Vec::new();
        for Settled { cloud, location, .. } in search.settled {
            let table = table_of(cloud.view(target, run)?.body.as_ref(), run)?;
            let frame = match modes.is_empty() {
                true => Map::identity(target.dim()),
                false => heaviest.whiten.after(&location.frame, run)?,
            };
            let location = Location::new(frame, location.log_height)?;
            modes.push(Mode { location, surrogate: cloud.surrogate, table, pace: cloud.pace });
            points.push(cloud.points);
        }
        Ok(Self {
            frame: heaviest.frame,
            modes: Modes(modes),
            points,
            relaxation,
            is_covered,
            evaluations: search.evaluations as f64,
        })
    }
}

/// Gives peaks their own modes, and says whether walks can then reach all mass. Refuses infinite mass.
fn cover(search: &mut Search, run: &Run) -> Result<bool> {
    for _ in 0..MAX_PEAKS {
        search.rank();
        if !has_mild_edges(search, run)? || !search.is_complete() {
            return Ok(false);
        }
        let Some((own, peak)) = first_peak(search, run)? else { return Ok(true) };
        match search.detach(&peak, own) {
            // The peak may be a pole, which has no scale to settle on.
            Err(Error::Invalid(_) | Error::Unbounded(_)) => return Ok(false),
            outcome => outcome?,
        }
    }
    Ok(false)
}

/// Whether every part has light tails and mild poles.
fn has_mild_edges(search: &Search, run: &Run) -> Result<bool> {
    let mut is_mild = true;
    for (own, Settled { cloud, location, .. }) in search.settled.iter().enumerate() {
        let view = cloud.view(&search.part(own), run)?;
        is_mild &= has_light_tails(&view, &cloud.points, &location.whiten.dense().matrix, run)?;
        is_mild &= has_mild_poles(&view, &cloud.points, location.log_height, run)?;
    }
    Ok(is_mild)
}

/// With the mode in whose part it lies.
fn first_peak(search: &Search, run: &Run) -> Result<Option<(usize, Peak)>> {
    for (own, Settled { cloud, location, .. }) in search.settled.iter().enumerate() {
        let view = cloud.view(&search.part(own), run)?;
        let log_share = location.log_mass() - search.settled[0].location.log_mass();
        if let Some(peak) = Peak::find(&view, &cloud.points, log_share, run)? {
            return Ok(Some((own, peak)));
        }
    }
    Ok(None)
}
