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
mod schedule;
mod seeds;
mod tails;
mod valleys;

use self::cloud::{Cloud, Trail};
use self::gradient_check::check_gradient;
use self::peaks::{has_foreign_peak, has_mild_poles};
use self::schedule::{Effort, RETREAT, Settling, is_sliding, next_power};
use self::tails::{has_light_tails, infinite_mass};
use super::covariance::require_precision;
use crate::density::Target;
use crate::numeric::affine::Affine;
use crate::numeric::map::Map;
use crate::numeric::random::Seed;
use crate::numeric::statistics::{mean_and_variance, median};
use crate::run::Phase;
use crate::walk::hamiltonian::{Location, Mode, Modes, part_of, table_of};
use crate::{Error, Matrix, Result, Run, Vector};

/// No more groups of chains than this are followed to their modes.
const MAX_CLOUDS: usize = 40;
const MAX_STAGES: usize = 300;
/// A cloud that has grown by this factor since its start has no finite mass to find.
const MAX_GROWTH: f64 = 1e11;
/// A mode is dropped if its rough log mass is this far below the greatest, plus half the dimension,
/// by which a rough one can be off.
const NEGLIGIBLE: f64 = 20.0;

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

/// A cloud that has settled on a mode.
struct Settled {
    cloud: Cloud,
    location: Location,
    relaxation: f64,
}

impl Settled {
    /// Whether a walk can reach all the mass of its part, which `view` is. Refuses infinite mass.
    fn is_covered(&self, view: &Target, run: &Run) -> Result<bool> {
        let Location { whiten, log_height, .. } = &self.location;
        let points = &self.cloud.points;
        let has_light_tails = has_light_tails(view, points, &whiten.dense().matrix, run)?;
        let has_mild_poles = has_mild_poles(view, points, *log_height, run)?;
        Ok(has_light_tails && has_mild_poles && !has_foreign_peak(view, points, *log_height, run)?)
    }

    /// Whether the other's points would pass for its own.
    fn covers(&self, other: &Self) -> bool {
        let points = other.location.frame.map_columns(&other.cloud.points);
        let squares = self.location.squared_distances(points.as_slice());
        mean_and_variance(squares.into_iter()).0 < 2.0 * points.nrows() as f64 + 1.0
    }
}

struct Search<'a> {
    target: &'a Target,
    run: &'a Run,
    is_bounded: bool,
    /// The width of the first cloud along each axis.
    first_widths: Vec<f64>,
    pending: Vec<Cloud>,
    settled: Vec<Settled>,
    followed: usize,
    stages: usize,
    evaluations: usize,
}

impl Landscape {
    pub fn new(target: &Target, start: Start, run: &Run) -> Result<Self> {
        let run = &target.run(run);
        let is_bounded = matches!(start, Start::Round { .. });
        let spread = seeds::spread(target, start, run)?;
        let mut search = Search {
            target,
            run,
            is_bounded,
            first_widths: widths(&spread.frame),
            pending: Vec::new(),
            settled: Vec::new(),
            followed: 0,
            stages: 0,
            evaluations: 0,
        };
        let first = seeds::first(target, &spread, run)?;
        check_gradient(&first.view(target, run)?, &first.points, &mut search.seed().stream(), run)?;
        search.follow(first)?;
        let locations: Vec<&Location> = search.settled.iter().map(|mode| &mode.location).collect();
        if let Some(strays) = seeds::beyond_valleys(target, &spread, &locations, run)? {
            search.follow(strays)?;
        }
        search.finish()
    }
}

fn widths(frame: &Affine) -> Vec<f64> {
    frame.matrix.row_iter().map(|row| row.norm()).collect()
}

impl Search<'_> {
    fn seed(&mut self) -> Seed {
        self.stages += 1;
        Seed::PREPARATION.child(self.stages)
    }

    /// Follows the cloud, and all that split from it, to their modes.
    fn follow(&mut self, mut cloud: Cloud) -> Result<()> {
        let trail = Trail { looks: vec![cloud.points.clone()], trajectories: 0.0, evaluations: 0 };
        let view = cloud.view(self.target, self.run)?;
        self.evaluations += cloud.fit(&view, &trail, Effort::passing(view.dim()), self.run)?;
        self.pending.push(cloud);
        while self.followed < MAX_CLOUDS
            && let Some(cloud) = self.pending.pop()
        {
            self.followed += 1;
            let found = self.settle(cloud)?;
            if !self.settled.iter().any(|known| known.covers(&found) && found.covers(known)) {
                self.settled.push(found);
            }
        }
        Ok(())
    }

    /// Raises the cloud's power to 1, and then goes on until it is round.
    fn settle(&mut self, mut cloud: Cloud) -> Result<Settled> {
        let (target, run) = (self.target, self.run);
        let dim = target.dim();
        let mut settling = Settling::default();
        let mut view = cloud.view(target, run)?;
        let mut has_arrived = false;
        let mut height = median(&view.logs(cloud.points.as_slice(), run)?);
        for _ in 0..MAX_STAGES {
            run.report(Phase::new("rounding", self.stages, "rounds"));
            let is_final = has_arrived && cloud.power == 1.0;
            let effort = if is_final { Effort::thorough(dim) } else { Effort::passing(dim) };
            self.evaluations += cloud.choose_force(&view, self.seed(), run)?;
            let mut trail = cloud.explore(&view, effort, self.seed(), run)?;
            self.evaluations += trail.evaluations;
            let mut own = self.split(&cloud, &view)?;
            has_arrived = cloud.power == 1.0;
            if effort.has_stalled(trail.trajectories)
                && let Some(rescued) = cloud.rescue(&view, effort, self.seed(), run)?
            {
                trail = rescued;
                own = (0..cloud.points.ncols()).collect();
                has_arrived = false;
            }
            let leaders = cloud.leaders(&view, &own, run)?;
            let (change, is_round) = cloud.whiten(&view, &leaders, &mut trail, run)?;
            let is_too_wide = |(width, first): (&f64, &f64)| *width > MAX_GROWTH * first;
            if widths(&cloud.frame).iter().zip(&self.first_widths).any(is_too_wide) {
                return Err(infinite_mass());
            }
            view = cloud.view(target, run)?;
            self.evaluations += cloud.fit(&view, &trail, effort, run)?;
            let logs = view.logs(cloud.points.as_slice(), run)?;
            let kept = leaders.len() as f64 / logs.len() as f64;
            if is_final && has_arrived && settling.is_done(&change, is_round, kept) {
                return self.checked(cloud, &view, &logs, trail.trajectories);
            }
            let gain = median(&logs) - height;
            height += gain;
            cloud.power = match !self.is_bounded && is_sliding(cloud.power * gain, dim) {
                true => cloud.power / RETREAT,
                false => next_power(cloud.power, &logs),
            };
        }
        require_precision(target, &cloud.frame, &cloud.points, run)?;
        Err(match self.is_bounded {
            true => Error::Invalid(
                "the density's shape never settles: it may have a pole of infinite mass".into(),
            ),
            false => infinite_mass(),
        })
    }

    /// Returns the largest group of chains, and sets the others aside as clouds of their own.
    fn split(&mut self, cloud: &Cloud, view: &Target) -> Result<Vec<usize>> {
        let mut groups = cloud.basins(view, self.run)?;
        groups.sort_by_key(Vec::len);
        let largest = groups.pop().expect("a cloud has chains");
        for group in groups {
            // Chains that have crossed to a known mode would only find it again.
            let points =
                Map::from(cloud.frame.clone()).map_columns(&cloud.points.select_columns(&group));
            let holds = |mode: &Settled| {
                let squares = mode.location.squared_distances(points.as_slice());
                squares.iter().any(|&square| square < 2.0 * (view.dim() + 4) as f64)
            };
            // Beyond the limit, one that is left waiting shows that the search is not complete.
            if !self.settled.iter().any(holds) && self.pending.len() <= MAX_CLOUDS {
                self.pending.push(cloud.of_chains(&group));
            }
        }
        Ok(largest)
    }

    fn checked(
        &mut self,
        cloud: Cloud,
        view: &Target,
        logs: &[f64],
        trajectories: f64,
    ) -> Result<Settled> {
        let run = self.run;
        require_precision(self.target, &cloud.frame, &cloud.points, run)?;
        check_gradient(view, &cloud.points, &mut self.seed().stream(), run)?;
        let height = mean_and_variance(logs.iter().copied().filter(|log| log.is_finite())).0;
        let location = Location::new(cloud.frame.clone().into(), height)?;
        Ok(Settled { cloud, location, relaxation: 2.0 * trajectories })
    }

    fn finish(self) -> Result<Landscape> {
        let Self { target, run, mut settled, .. } = self;
        let dim = target.dim();
        settled.sort_by(|a, b| b.location.log_mass().total_cmp(&a.location.log_mass()));
        let heaviest = settled[0].location.clone();
        let least = heaviest.log_mass() - NEGLIGIBLE - dim as f64 / 2.0;
        settled.retain(|mode| mode.location.log_mass() >= least);
        let relaxation = settled.iter().map(|mode| mode.relaxation).fold(1.0, f64::max);
        let mut is_covered = self.pending.is_empty();
        let locations: Vec<Location> = settled.iter().map(|mode| mode.location.clone()).collect();
        for (own, mode) in settled.iter().enumerate() {
            is_covered &= mode.is_covered(&part_of(target, &locations, own, run)?, run)?;
        }
        let mut modes = Vec::new();
        let mut points = Vec::new();
        for Settled { cloud, location, .. } in settled {
            let table = table_of(cloud.view(target, run)?.body.as_ref(), run)?;
            let frame = match modes.is_empty() {
                true => Map::identity(dim),
                false => heaviest.whiten.after(&location.frame, run)?,
            };
            let location = Location::new(frame, location.log_height)?;
            modes.push(Mode { location, surrogate: cloud.surrogate, table, pace: cloud.pace });
            points.push(cloud.points);
        }
        Ok(Landscape {
            frame: heaviest.frame,
            modes: Modes(modes),
            points,
            relaxation,
            is_covered,
            evaluations: self.evaluations as f64,
        })
    }
}
