//! Chooses and tunes the walk that samples a body.

use std::sync::Arc;

use crate::body::{Body, Oracle, Polytope, Slabs, run_for};
use crate::density::Density;
use crate::estimate::tuning::Tuned;
use crate::numeric::affine::Affine;
use crate::numeric::normal::log_mass;
use crate::rounding::extent::inner_radius;
use crate::rounding::propagation::RoundPolytope;
use crate::rounding::weighted::round_at_usual_scale;
use crate::sequential::guide::Guide;
use crate::sequential::independence::Independence;
use crate::sequential::ordering::{Pivots, Staircase};
use crate::walk::Walk;
use crate::walk::chains::{Chains, Position, Report, Request};
use crate::walk::chords::{Chords, tracer};
use crate::walk::elliptical::Elliptical;
use crate::walk::flights::Flights;
use crate::walk::grid::GridWalk;
use crate::walk::metropolis::Metropolis;
use crate::{Error, Matrix, Result, Run, Vector};

/// The chains that tune a walk which moves one chain at a time.
const PILOT_CHAINS: usize = 4;
/// The sequential proposal's bound is a guess if its pilot has a smaller effective size than this.
const LEAST_EFFECTIVE_SIZE: f64 = 100.0;
/// The grid walk gives up all but one in this many points at most.
const MAX_ENLARGEMENT: f64 = 1e4;
/// A draw by [`of_rounded_elliptical`] costs about this many of the plain billiard's in a round body.
const ROUNDED_COST: f64 = 3.0;
/// Coordinates in which points are this many times larger than their finest detail keep five digits of it.
const MAX_RANGE: f64 = 1e11;

/// A kind of walk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// [`GridWalk`].
    Grid,
    /// [`Chords::HitAndRun`] or [`Metropolis`].
    HitAndRun,
    /// [`Flights`] or [`Chords::Billiard`].
    Billiard,
    /// [`Independence`].
    Sequential,
}

/// A tuned walk with warm chains, ready for any number of calls.
pub trait Sampler: Send + Sync {
    /// The walk's kind.
    fn kind(&self) -> Kind;
    /// The number of chains that suits that many points.
    fn chains_for(&self, points: usize) -> usize;
    /// Fills `out` with points, by chain and then by draw.
    fn sample(&self, request: Request, out: &mut [f64], run: &Run) -> Result<Report>;
}

struct Warm<W: Walk> {
    kind: Kind,
    chains: Chains<W>,
    context: Arc<W::Context>,
    start: Position,
    /// The verdict of the pilot, if there was one.
    mixes: Option<bool>,
    /// The body wants all chains in one call, on the calling thread.
    batched: bool,
}

impl<W: Walk<Context: Send> + 'static> Warm<W> {
    fn new(
        kind: Kind,
        walk: W,
        context: Arc<W::Context>,
        states: Matrix,
        thin: usize,
        frame: Affine,
    ) -> Self {
        let (chains, start) = (
            Chains { walk, frame, is_projective: false, width: 1 },
            Position { states, thin: thin.max(1), evaluations: 0.0 },
        );
        Self { kind, chains, context, start, mixes: None, batched: false }
    }

    /// Moves the chains in groups of that width, or all together if the body wants that.
    fn in_groups(mut self, width: usize, body: &dyn Oracle) -> Self {
        self.batched = body.costs().single_threaded;
        self.chains.width = if self.batched { 1024 } else { width };
        self
    }

    fn tune(&mut self, run: &Run) -> Result<()> {
        // The shift could round away a far body's whole spread, and with it any sign of drift.
        let shift = self.chains.frame.shift.clone();
        if !self.chains.is_projective {
            self.chains.frame.shift.fill(0.0);
        }
        self.mixes = Some(self.chains.tune(&self.context, &mut self.start, run)?);
        self.chains.frame.shift = shift;
        Ok(())
    }

    fn tuned(mut self, run: &Run) -> Result<Box<dyn Sampler>> {
        self.tune(run)?;
        Ok(Box::new(self))
    }

    /// The rough cost of a draw, in nanoseconds.
    fn cost(&self) -> f64 {
        self.start.thin as f64 * self.chains.walk.cost(&self.context)
    }
}

impl<W: Walk<Context: Send>> Sampler for Warm<W> {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn chains_for(&self, points: usize) -> usize {
        let chains = if self.batched {
            (points / 16).clamp(16, 256)
        } else {
            (points / 1000).clamp(4, 16).max(2 * self.chains.width)
        };
        // A power of two divides evenly among most numbers of cores.
        (1 << chains.ilog2()).min(points)
    }

    fn sample(&self, request: Request, out: &mut [f64], run: &Run) -> Result<Report> {
        let run = if self.batched { run.single_threaded() } else { run.clone() };
        let is_tuned = self.mixes.is_some();
        let report =
            self.chains.sample(&self.context, &self.start, is_tuned, request, out, &run)?;
        Ok(Report { mixed: report.mixed && self.mixes != Some(false), ..report })
    }
}

/// The sequential sampler, unless its weights are too uneven.
fn independence(guide: Guide, output: &Affine, run: &Run) -> Result<Option<Warm<Independence>>> {
    let Tuned { guide, tempering, variance, .. } = Tuned::for_sampler(guide, run)?;
    if variance.is_infinite() {
        return Ok(None);
    }
    let axes = guide.staircase.axes.as_ref().expect("a sampler asks for the axes");
    let fit = guide.tempered(tempering, run)?;
    let proposal = guide.proposal(Some(&fit));
    let walk = Independence::new(proposal, axes.nrows() - guide.staircase.rank(), run)?;
    if walk.effective_size < LEAST_EFFECTIVE_SIZE {
        return Ok(None);
    }
    let (frame, states) =
        (output.after(&walk.frame(&guide, &fit, axes, run)?, run)?, walk.start(PILOT_CHAINS));
    Ok(Some(Warm::new(Kind::Sequential, walk, Arc::new(()), states, 1, frame)))
}

/// The tuned sequential sampler, if it was asked for or its draws cost less than `rival_cost`.
fn sequential(
    guide: Guide,
    is_demanded: bool,
    rival_cost: f64,
    output: &Affine,
    run: &Run,
) -> Result<Option<Box<dyn Sampler>>> {
    match independence(guide, output, run)? {
        Some(sampler) if is_demanded => sampler.tuned(run).map(Some),
        Some(mut sampler) if sampler.cost() < rival_cost => {
            // Weights far above the bound show only now, as a need for thinning.
            sampler.tune(run)?;
            let is_best = sampler.mixes == Some(true) && sampler.cost() < rival_cost;
            Ok(is_best.then(|| Box::new(sampler) as _))
        }
        None if is_demanded => Err(Error::Invalid(
            "the sequential proposal fits this body too poorly to sample it; use walk=\"auto\""
                .into(),
        )),
        _ => Ok(None),
    }
}

fn flights(walk: Flights, thin: usize, frame: Affine, run: &Run) -> Result<Box<dyn Sampler>> {
    let states = Matrix::zeros(frame.matrix.ncols(), PILOT_CHAINS);
    Warm::new(Kind::Billiard, walk, Arc::new(()), states, thin, frame).tuned(run)
}

/// Samples a round polytope under its own exponential or uniform density, by the billiard or the
/// sequential proposal. `output` leads from the round coordinates.
pub fn of_round_polytope(
    round: &RoundPolytope,
    kind: Option<Kind>,
    output: Affine,
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    let polytope = round.slabs.to_polytope();
    if kind != Some(Kind::Billiard) {
        let guide = Guide::flat(round, true, run)?;
        let flight_cost = Flights::cost_of_a_draw(&polytope);
        if let Some(sampler) = sequential(guide, kind.is_some(), flight_cost, &output, run)? {
            return Ok(sampler);
        }
    }
    flights(Flights::new(&polytope, 0.0, &round.slope, 1.0, run)?, 1, output, run)
}

/// Samples the standard normal or Student t in a polyhedron, in these same coordinates, by the
/// billiard or the sequential proposal. `None` if neither suits, or if [`of_rounded_elliptical`] is
/// allowed (`may_round`) and is better.
pub fn of_elliptical(
    polytope: &Polytope,
    df: f64,
    kind: Option<Kind>,
    may_round: bool,
    output: &Affine,
    run: &Run,
) -> Result<Option<Box<dyn Sampler>>> {
    match in_standard_coordinates(polytope, df, kind, may_round, output, run) {
        // A thin body can defeat the fit here, though not in its own coordinates.
        Err(Error::Invalid(_)) if kind != Some(Kind::Sequential) => Ok(None),
        found => found,
    }
}

/// Whether the standard normal often breaks far more slabs than a large body has dimensions. The
/// sequential proposal's weights then collapse, and a fit would take long to show it.
fn is_crowded(slabs: &Slabs) -> bool {
    const LARGE: usize = 200;
    const USUALLY: f64 = 0.7;
    let dim = slabs.normals.nrows();
    let often_broken =
        slabs.intervals.iter().filter(|slab| log_mass(slab.lower, slab.upper) < USUALLY.ln());
    dim >= LARGE && often_broken.count() > dim + dim / 4
}

fn in_standard_coordinates(
    polytope: &Polytope,
    df: f64,
    kind: Option<Kind>,
    may_round: bool,
    output: &Affine,
    run: &Run,
) -> Result<Option<Box<dyn Sampler>>> {
    let dim = polytope.dim();
    let slabs = Slabs::from(polytope);
    if may_round && kind != Some(Kind::Sequential) && is_crowded(&slabs) {
        return Ok(None);
    }
    let staircase =
        Staircase::from_slabs(slabs, Pivots::LeastLikely, Some(Matrix::identity(dim, dim)), run)?;
    let guide = Guide::elliptical(staircase, df, run)?;
    let rank = guide.staircase.rank();
    let own = guide.fit.greatest_deviation();
    let widest = if rank < dim { 1.0 } else { own };
    let thinnest = own / guide.slenderness();
    let is_resolved = guide.fit.mean.norm() + widest < MAX_RANGE * thinnest;
    if !is_resolved && may_round && kind != Some(Kind::Sequential) {
        return Ok(None);
    }
    // Here the billiard crosses the thinnest slab many times while it crosses the body once.
    let crossings =
        if df.is_infinite() && guide.holds_mean() { widest / thinnest } else { f64::INFINITY };
    let rounded = if may_round { ROUNDED_COST } else { f64::INFINITY };
    let flight_cost = Flights::cost_of_a_draw(polytope) * crossings.min(rounded);
    let axes = guide.staircase.axes.as_ref().expect("the staircase was given axes");
    let center = Affine::translation(axes.rows(0, rank).tr_mul(&guide.fit.mean));
    if kind != Some(Kind::Billiard)
        && let Some(sampler) = sequential(guide, kind.is_some(), flight_cost, output, run)?
    {
        return Ok(Some(sampler));
    }
    if crossings >= rounded {
        return Ok(None);
    }
    let walk =
        Flights::new(&polytope.pull_back(&center, run)?, 1.0, &-&center.shift, 0.7 * widest, run)?;
    flights(walk, 1, output.after(&center, run)?, run).map(Some)
}

/// Samples the standard normal or Student t density of `whiten(x)` on a polyhedron around the origin,
/// by the billiard in coordinates where the two together are round. The polyhedron may be thin, and
/// far from the density's centre.
pub fn of_rounded_elliptical(
    polytope: &Polytope,
    whiten: &Affine,
    df: f64,
    output: &Affine,
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    let (round, squared_scale) = round_at_usual_scale(polytope, whiten, df, run)?;
    let (density, axes) = Elliptical::new(&round.whiten, df, squared_scale, run)?;
    let thin = density.relaxation().round() as usize;
    let turn = Affine { matrix: axes, shift: Vector::zeros(polytope.dim()) };
    let walk = Flights::elliptical(&round.polytope.pull_back(&turn, run)?, density, run)?;
    flights(walk, thin, output.after(&round.frame.after(&turn, run)?, run)?, run)
}

/// Samples a density on any body, where the two together are round. `points` are good places to
/// start, and `step_size` suits [`Metropolis`]. For a Student t the body is a cone, and `output` is projective.
pub fn of_body(
    body: Body,
    density: Density,
    kind: Option<Kind>,
    (points, step_size): (Matrix, f64),
    output: Affine,
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    let (dim, run) = (body.dim(), &run_for(body.as_ref(), run));
    let (is_uniform, has_chords) = (matches!(density, Density::Uniform), body.tracer().is_some());
    let few =
        || Matrix::from_fn(dim, PILOT_CHAINS, |axis, chain| points[(axis, chain % points.ncols())]);
    match kind.unwrap_or(if is_uniform && has_chords { Kind::Billiard } else { Kind::HitAndRun }) {
        Kind::Sequential => Err(Error::Invalid("the sequential walk needs a polytope".into())),
        Kind::HitAndRun if !(is_uniform && has_chords) => {
            /// With fewer steps, a chain in a corner would barely move between draws.
            const LEAST_THIN: usize = 32;
            let is_student = matches!(density, Density::Elliptical { df, .. } if df.is_finite());
            let walk = Metropolis { density, size: step_size };
            let thin = LEAST_THIN.max(walk.relaxation(1.0) as usize / 2);
            let mut sampler = Warm::new(Kind::HitAndRun, walk, body.clone(), points, thin, output);
            sampler.chains.is_projective = is_student;
            sampler.in_groups(8, body.as_ref()).tuned(run)
        }
        _ if !is_uniform => Err(Error::Invalid(
            "this walk cannot follow this density on this body; use walk=\"auto\"".into(),
        )),
        Kind::HitAndRun => {
            Warm::new(Kind::HitAndRun, Chords::HitAndRun, body, few(), dim * dim / 2, output)
                .tuned(run)
        }
        Kind::Billiard => {
            tracer(body.as_ref(), "the billiard")?;
            Warm::new(Kind::Billiard, Chords::Billiard, body, few(), 1, output).tuned(run)
        }
        Kind::Grid => {
            let walk = GridWalk::fastest(dim, inner_radius(body.as_ref(), run)?.0);
            let states = if body.costs().single_threaded { points.clone() } else { few() };
            let thin = walk.relaxation(dim, 1.0) as usize / 4;
            Warm::new(Kind::Grid, walk, body.clone(), states, thin, output)
                .in_groups(1, body.as_ref())
                .tuned(run)
        }
    }
}

/// Samples a body around the origin on a grid of that step, with no rounding. A given `thin` is taken on trust.
pub fn on_grid(
    body: Body,
    step: f64,
    thin: Option<usize>,
    output: Affine,
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    let (dim, run) = (body.dim(), &run_for(body.as_ref(), run));
    let radius = inner_radius(body.as_ref(), run)?.0;
    let walk = GridWalk::new(dim, step, radius);
    if walk.growth.powi(dim as i32) > MAX_ENLARGEMENT {
        let most = (MAX_ENLARGEMENT.powf(1.0 / dim as f64) - 1.0) * radius / (dim as f64).sqrt();
        let best = GridWalk::fastest(dim, radius).step;
        return Err(Error::Invalid(format!(
            "a step of {step} is too large for the width of this body: at most {most:.2e} works, and about {best:.2e} is fastest"
        )));
    }
    let first = thin.unwrap_or((walk.relaxation(dim, radius) as usize / 8).max(8 * dim));
    let states = Matrix::zeros(dim, if body.costs().single_threaded { 64 } else { PILOT_CHAINS });
    let sampler = Warm::new(Kind::Grid, walk, body.clone(), states, first, output)
        .in_groups(1, body.as_ref());
    if thin.is_some() { Ok(Box::new(sampler)) } else { sampler.tuned(run) }
}
