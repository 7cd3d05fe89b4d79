//! A climb to the highest point near a cloud, by the density's values alone.

use super::cloud::cycled;
use super::seeds::normal_like;
use crate::density::{Density, Target};
use crate::numeric::random::Seed;
use crate::{Matrix, Result, Run, Vector};

/// The scouts of the heaviest mode, unless they take more than this many nanoseconds of the density's time.
const SCOUTS: f64 = 32_768.0;
const SCOUTING_COST: f64 = 3e7;
/// The scouts in one call of the density.
const BATCH: usize = 1024;
/// A scout is this multiple of a chain's point, plus that multiple of a normal one.
const SCOUT_MIX: [f64; 2] = [0.6, 1.1];
/// A climb keeps hold of a summit that it has met while its points shrink by this factor at each step.
pub const SHRINKING: f64 = 0.6;
/// A climb is led by the highest one in this many of them.
const SELECTION: usize = 4;

/// How the points of a climb shrink.
#[derive(Clone, Copy)]
pub struct Climb {
    /// The factor of one step.
    pub shrinking: f64,
    /// The factor of all steps.
    pub precision: f64,
}

impl Climb {
    fn scales(self) -> impl Iterator<Item = f64> {
        (1..)
            .map(move |step| self.shrinking.powi(step))
            .take_while(move |&scale| scale > self.precision)
    }
}

/// From the highest scout about the points, whose mode has `share` times the heaviest one's mass.
pub fn summit(
    view: &Target,
    points: &Matrix,
    share: f64,
    climb: Climb,
    run: &Run,
) -> Result<Vector> {
    Summit::of_scouts(view, points, share, run)?.climbed(view, points, climb, run)
}

/// That multiple of each point, plus the centre.
pub fn placed(points: &Matrix, scale: f64, center: &Vector) -> Matrix {
    points.map_with_location(|axis, _, x| scale * x + center[axis])
}

/// The highest point so far.
struct Summit {
    point: Vector,
    log: f64,
}

impl Summit {
    /// A walk that could stumble on a peak now and then must not be the first to find it.
    fn of_scouts(view: &Target, points: &Matrix, share: f64, run: &Run) -> Result<Self> {
        let mut summit = Self { point: Vector::zeros(view.dim()), log: f64::NEG_INFINITY };
        let scouts = share * SCOUTS.min(SCOUTING_COST / view.density.cost(view.dim()));
        let all: Vec<usize> = (0..points.ncols()).collect();
        let bases = cycled(points, &all, BATCH) * SCOUT_MIX[0];
        let stream = &mut Seed::PREPARATION.stream();
        for _ in 0..=scouts as usize / BATCH {
            summit.visit(view, &(normal_like(&bases, stream) * SCOUT_MIX[1] + &bases), run)?;
        }
        Ok(summit)
    }

    /// Tries ever smaller copies of the points: first each in the place of the last one's leaders, which
    /// leads into a corner; and then about the highest point so far, which keeps hold of a needle.
    fn climbed(
        mut self,
        view: &Target,
        points: &Matrix,
        climb: Climb,
        run: &Run,
    ) -> Result<Vector> {
        let mut near = points.clone();
        for scale in climb.scales() {
            let Some(leaders) = self.leaders(view, &near, run)? else { break };
            near = placed(points, scale, &leaders.column_mean());
        }
        for scale in (Climb { shrinking: SHRINKING, ..climb }).scales() {
            self.leaders(view, &placed(points, scale, &self.point), run)?;
        }
        Ok(self.point)
    }

    /// The highest of the points, if enough are in the body. Climbs to those, and to their mean.
    fn leaders(&mut self, view: &Target, points: &Matrix, run: &Run) -> Result<Option<Matrix>> {
        let logs = self.visit(view, points, run)?;
        let mut highest: Vec<usize> =
            (0..logs.len()).filter(|&point| logs[point].is_finite()).collect();
        highest.sort_by(|&a, &b| logs[b].total_cmp(&logs[a]));
        highest.truncate(highest.len() / SELECTION);
        if highest.is_empty() {
            return Ok(None);
        }
        let leaders = points.select_columns(&highest);
        self.visit(view, &Matrix::from_columns(&[leaders.column_mean()]), run)?;
        Ok(Some(leaders))
    }

    /// Moves to any higher one of the points, and returns their log densities.
    fn visit(&mut self, view: &Target, points: &Matrix, run: &Run) -> Result<Vec<f64>> {
        let logs = view.logs(points.as_slice(), run)?;
        for (point, &log) in points.column_iter().zip(&logs) {
            if log > self.log {
                *self = Self { point: point.into_owned(), log };
            }
        }
        Ok(logs)
    }
}
