//! The clouds that a search for modes starts from.

use super::Start;
use super::cloud::{Cloud, GROUP, cycled};
use super::schedule::{Effort, next_power};
use crate::body::ask;
use crate::density::Target;
use crate::numeric::affine::Affine;
use crate::numeric::random::{Seed, Stream, fill_normal, uniform};
use crate::rounding::extent::Extents;
use crate::walk::hamiltonian::{Pace, Surrogate};
use crate::{Error, Matrix, Result, Run, Vector};

const SEED: Seed = Seed::PREPARATION;
const MIN_CHAINS: usize = 128;
/// In more dimensions, kicks by differences cost too much even to try.
const MAX_DIFFERENCED_DIM: usize = 12;
/// The scouts that go out together.
pub const PARTY: usize = 8192;
/// A scout lies this many of the body's deviations from a chain, along each axis.
const SCOUT_STEP: f64 = 0.5;
/// In an unbounded body, chains start up to this many times farther out than its own scale.
const REACH: f64 = 8.0;
/// If the density is zero at all scouts, they go that much farther again, this many times.
const MAX_WIDENINGS: usize = 12;

/// Standard normal points, as many as these.
pub fn normal_like(points: &Matrix, stream: &mut Stream) -> Matrix {
    let mut normal = points.clone();
    fill_normal(stream, normal.as_mut_slice());
    normal
}

/// Chains all over the body, or over its near part, with no regard to the density.
pub fn spread(target: &Target, start: Start, run: &Run) -> Result<Cloud> {
    let dim = target.dim();
    let count = (2 * dim).max(MIN_CHAINS).next_multiple_of(2 * GROUP);
    let has_gradient = target.density.has_gradient() || dim <= MAX_DIFFERENCED_DIM;
    let cloud = |frame, points| Cloud {
        frame,
        points,
        surrogate: Surrogate::flat(dim),
        pace: Pace::FIRST,
        rival: has_gradient.then_some(Pace { uses_gradient: true, ..Pace::FIRST }),
        power: 0.0,
    };
    let body = Target::uniform(target.body.clone());
    match start {
        Start::Round { frame, points } => {
            let all: Vec<usize> = (0..points.ncols()).collect();
            let mut cloud = cloud(frame, cycled(points, &all, count));
            cloud.explore(
                &cloud.view(&body, run)?,
                Effort { looks: 2, ..Effort::thorough(dim) },
                SEED,
                run,
            )?;
            Ok(cloud)
        }
        Start::Near(center) => {
            let reaches =
                Extents::new(body.body.as_ref(), center.as_slice(), 2.0, 1.0, run)?.reaches;
            let scales =
                Vector::from_fn(dim, |axis, _| reaches[2 * axis].max(reaches[2 * axis + 1]));
            let frame = Affine { matrix: Matrix::from_diagonal(&scales), shift: center.clone() };
            let mut cloud = cloud(frame, Matrix::zeros(dim, count));
            cloud.points = scattered(&cloud.view(&body, run)?, &cloud.points, run)?;
            Ok(cloud)
        }
    }
}

/// Random points about the origin, each drawn in until it is inside.
fn scattered(view: &Target, like: &Matrix, run: &Run) -> Result<Matrix> {
    let stream = &mut SEED.stream();
    let mut points = normal_like(like, stream);
    points.column_iter_mut().for_each(|mut point| point *= REACH.powf(uniform(stream)));
    let mut inside = vec![false; points.ncols()];
    while inside.contains(&false) {
        ask(view.body.as_ref(), points.as_slice(), &mut inside, run)?;
        let outside = points.column_iter_mut().zip(&inside).filter(|(_, inside)| !**inside);
        outside.for_each(|(mut point, _)| point /= 2.0);
    }
    Ok(points)
}

/// More points like the chains' where the density is not zero, with their log densities.
/// In many dimensions few stay in the body, but there they would find nothing either.
pub fn scouts(
    view: &Target,
    chains: &Matrix,
    wanted: usize,
    seed: Seed,
    run: &Run,
) -> Result<(Matrix, Vec<f64>)> {
    let all: Vec<usize> = (0..chains.ncols()).collect();
    let mut points = cycled(chains, &all, wanted.max(chains.ncols()));
    let steps = normal_like(&points, &mut seed.stream());
    points += steps * SCOUT_STEP;
    in_support(view, &points, run)
}

/// Those of the points where the density is not zero, with their log densities.
fn in_support(view: &Target, points: &Matrix, run: &Run) -> Result<(Matrix, Vec<f64>)> {
    let logs = view.logs(points.as_slice(), run)?;
    let kept: Vec<usize> = (0..logs.len()).filter(|&scout| logs[scout].is_finite()).collect();
    Ok((points.select_columns(&kept), kept.iter().map(|&scout| logs[scout]).collect()))
}

/// The same of a cloud's chains, or if there are none, of its scouts.
fn positive(target: &Target, spread: &Cloud, run: &Run) -> Result<(Matrix, Vec<f64>)> {
    let view = spread.view(target, run)?;
    match in_support(&view, &spread.points, run)? {
        (_, logs) if logs.is_empty() => scouts(&view, &spread.points, PARTY, SEED.child(0), run),
        found => Ok(found),
    }
}

/// For an unbounded body: the cloud itself, unless it misses the density and wider copies of it do not.
pub fn reaching(target: &Target, spread: Cloud, run: &Run) -> Result<Vec<Cloud>> {
    let meets = |cloud: &Cloud| Ok::<_, Error>(!positive(target, cloud, run)?.1.is_empty());
    let mut copies = Vec::new();
    if !meets(&spread)? {
        let mut wider = spread.clone();
        for _ in 0..MAX_WIDENINGS {
            wider.frame.matrix *= REACH;
            if meets(&wider)? {
                copies.push(wider.clone());
            }
        }
    }
    Ok(if copies.is_empty() { vec![spread] } else { copies })
}

/// The spread chains where the density is not zero, at the first power.
pub fn first(target: &Target, spread: &Cloud, run: &Run) -> Result<Cloud> {
    let (points, logs) = positive(target, spread, run)?;
    if logs.is_empty() {
        return Err(Error::Invalid(
            "the density is zero at every point of the body that was tried; compute its log without \
             underflow, or cut the body down to where it is positive"
                .into(),
        ));
    }
    let points = cycled(&points, &Vec::from_iter(0..logs.len()), spread.points.ncols());
    Ok(Cloud { points, power: next_power(0.0, &logs), ..spread.clone() })
}
