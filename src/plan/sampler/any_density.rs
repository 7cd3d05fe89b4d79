//! The samplers that need only a density's log.

use super::Sampler;
use super::warm::Warm;
use crate::density::Target;
use crate::numeric::map::Map;
use crate::plan::problem::Problem;
use crate::plan::round::Guided;
use crate::walk::Walk;
use crate::walk::hamiltonian::{Hamiltonian, Location, Mode, Modes};
use crate::walk::metropolis::Metropolis;
use crate::{Matrix, Result, Run};

/// The chains of a pilot, and those that move together.
const PILOT_CHAINS: usize = 64;
const WIDTH: usize = 16;
/// The chains of a check that only wants a verdict.
const CHECKED_CHAINS: usize = 32;
/// Chains that need this many times the thinning that their jumps suggest are stuck somewhere.
const MAX_SLOWDOWN: f64 = 60.0;

/// Equally many points of each mode, so that modes that do not mix show, however light they are.
fn starts(guided: &Guided) -> Matrix {
    let landscape = &guided.landscape;
    let count = landscape.points.len();
    let point = |chain: usize| {
        let own = &landscape.points[chain % count];
        let round = own.column(chain * own.ncols() / PILOT_CHAINS).into_owned();
        landscape.modes.0[chain % count].location.frame.images(round.as_slice(), 1)
    };
    Matrix::from_iterator(guided.problem.dim(), PILOT_CHAINS, (0..PILOT_CHAINS).flat_map(point))
}

fn tuned<W: Walk<Context = Target> + 'static>(
    warm: Warm<W>,
    slowdown: f64,
    run: &Run,
) -> Result<Warm<W>> {
    let mut warm = warm.in_groups(WIDTH);
    warm.tune_below(slowdown * warm.cost(), run)?;
    Ok(warm)
}

fn sampler<W: Walk<Context = Target> + 'static>(
    name: &'static str,
    walk: W,
    thin: f64,
    guided: &Guided,
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    let Guided { problem, landscape, .. } = guided;
    let output = problem.output.clone();
    let warm = Warm::new(name, walk, problem.target.clone(), starts(guided), thin as usize, output);
    let mut warm = tuned(warm, MAX_SLOWDOWN * landscape.points.len() as f64, run)?;
    warm.mixes = warm.mixes.map(|mixes| mixes && landscape.is_covered);
    Ok(Box::new(warm))
}

pub fn hamiltonian(guided: &Guided, run: &Run) -> Result<Box<dyn Sampler>> {
    let landscape = &guided.landscape;
    sampler("hamiltonian", Hamiltonian(landscape.modes.clone()), landscape.relaxation, guided, run)
}

pub fn metropolis(guided: &Guided, run: &Run) -> Result<Box<dyn Sampler>> {
    let walk = Metropolis { size: 1.0 / guided.problem.dim() as f64 };
    sampler("hit-and-run", walk, walk.relaxation(1.0) / 4.0, guided, run)
}

/// `None` unless the problem's density is a plain one, and enough of it lies in the body.
pub fn by_rejection(problem: &Problem, run: &Run) -> Result<Option<Box<dyn Sampler>>> {
    let Problem { target, output, .. } = problem;
    let Some(walk) = problem.rejection(run)? else { return Ok(None) };
    let states = Matrix::zeros(problem.dim(), 1);
    let mut warm = Warm::new("direct", walk, target.clone(), states, 1, output.clone());
    // The draws are independent.
    warm.mixes = Some(true);
    Ok(Some(Box::new(warm.in_groups(WIDTH))))
}

/// Whether the Hamiltonian walk mixes within one mode's part of the target.
pub fn mixes_within(guided: &Guided, part: usize, run: &Run) -> Result<bool> {
    let Guided { problem, landscape, .. } = guided;
    let own = Map::identity(problem.dim());
    let location = Location::new(own.clone(), 0.0)?;
    let walk = Hamiltonian(Modes(vec![Mode { location, ..landscape.modes.0[part].clone() }]));
    let view = landscape.modes.part(part, &problem.target, run)?;
    let all = &landscape.points[part];
    let points =
        all.columns_with_step(0, CHECKED_CHAINS, all.ncols() / CHECKED_CHAINS - 1).into_owned();
    // Only the verdict is wanted, so the first thinning is one that mostly passes.
    let thin = (2.0 * landscape.relaxation) as usize;
    let warm = Warm::new("hamiltonian", walk, view, points, thin, own);
    Ok(tuned(warm, MAX_SLOWDOWN, run)?.mixes == Some(true))
}
