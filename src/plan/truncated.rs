//! The draws and the moments of a batch of truncated distributions, on threads and executors.
//!
//! The units of work depend on the inputs alone, so no bit depends on the workers. A member that every
//! method here declines is reported, and left to the walks.

use serde::{Deserialize, Serialize};

use crate::boxes::{Boxes, named};
use crate::estimate::driver::{Atol, Goal};
use crate::numeric::random::Seed;
use crate::numeric::simd::{LANES, vectorized};
use crate::run::Work;
use crate::truncated::gibbs::{self, Chain};
use crate::truncated::moments::{BoxMoments, by_gradient, by_weights};
use crate::truncated::{Frames, Member, batched, fill_with_draws};
use crate::{Result, Run, cost};

/// A unit that factors a shared covariance does at least this multiple of that work besides.
const AMORTIZED: f64 = 8.0;
/// The draws of one member make at most this many units, since each finds the tilt anew.
const MAX_PIECES: usize = 16;
/// The numbers that the units which are in work together may return: 64 MB.
const WAVE_NUMBERS: usize = 1 << 23;

/// The members in a unit, if each costs that much.
fn members_at_once(boxes: &Boxes<&[f64]>, each: f64) -> usize {
    let shared = cost::checking_a_covariance(Member::of(boxes, 0).dim() as f64);
    let least = if boxes.shares_matrices() { AMORTIZED * shared } else { 0.0 };
    (cost::UNIT.max(least) / each).ceil() as usize
}

/// What the members of a batch of draws share.
#[derive(Serialize, Deserialize)]
pub struct Draws {
    /// Of the batch, to name a bad member by.
    pub shape: Vec<usize>,
    pub seed: Seed,
}

#[derive(Serialize, Deserialize)]
pub struct DrawJob {
    boxes: Boxes<Vec<f64>>,
    /// Its draws of each member.
    draws: std::ops::Range<usize>,
    /// Their share of all the draws of a member.
    share: f64,
    /// A point of each member, to take one step from.
    starts: Option<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
pub struct Drawn {
    /// By member and then by draw.
    points: Vec<f64>,
    declined: Vec<usize>,
}

impl Draws {
    /// Fills `out` by draw and then by member, and returns the members that are declined. With `starts`
    /// each member has one draw.
    pub fn fill(
        &self,
        boxes: &Boxes<&[f64]>,
        starts: Option<&[f64]>,
        out: &mut [f64],
        run: &Run,
    ) -> Result<Vec<usize>> {
        let dim = Member::of(boxes, 0).dim();
        let size = out.len() / (boxes.count * dim);
        let each = match starts {
            None if dim * size > 1 && batched::suits(boxes, size) => cost::batched_draws(dim, size),
            None if dim * size > 1 => cost::tilted_draws(dim, size),
            _ => cost::gibbs_sweep(dim),
        };
        let members = members_at_once(boxes, each);
        let pieces = ((each / cost::UNIT) as usize).min(MAX_PIECES / boxes.count).max(1);
        let draws = size.div_ceil(pieces);
        let places: Vec<(usize, usize)> =
            itertools::iproduct!((0..boxes.count).step_by(members), (0..size).step_by(draws))
                .collect();
        let job = |&(first, first_draw): &(usize, usize)| {
            let count = members.min(boxes.count - first);
            DrawJob {
                boxes: boxes.part(first, count, <[f64]>::to_vec),
                draws: first_draw..size.min(first_draw + draws),
                share: draws as f64 / size as f64,
                starts: starts.map(|starts| starts[first * dim..][..count * dim].to_vec()),
            }
        };
        let unit_cost = members.min(boxes.count) as f64 * each / pieces as f64;
        let unit_numbers = members * (draws + 2) * dim + dim * dim;
        let mut declined = Vec::new();
        for wave in places.chunks((WAVE_NUMBERS / unit_numbers).max(MAX_PIECES)) {
            let found = run.spread(
                self,
                &(),
                wave.iter().map(job).collect(),
                wave.len() as f64 * unit_cost,
            )?;
            for (&(first, first_draw), found) in wave.iter().zip(found) {
                let length = draws.min(size - first_draw) * dim;
                for (member, points) in (first..).zip(found.points.chunks_exact(length)) {
                    for (draw, point) in (first_draw..).zip(points.chunks_exact(dim)) {
                        out[(draw * boxes.count + member) * dim..][..dim].copy_from_slice(point);
                    }
                }
                declined.extend(found.declined);
            }
        }
        declined.sort_unstable();
        declined.dedup();
        Ok(declined)
    }

    /// Moves each member's point by one sweep, and returns its number of draws: 0 if no sweep can move it.
    fn step(
        &self,
        boxes: &Boxes<Vec<f64>>,
        points: &mut [f64],
        seed: Seed,
        run: &Run,
    ) -> Result<Vec<usize>> {
        let dim = points.len() / boxes.count;
        let name = |index: usize| move |error| named(error, boxes.first + index, &self.shape);
        let precision =
            |index: usize| gibbs::precision(Member::of(boxes, index), run).map_err(name(index));
        let distinct = if boxes.shares_matrices() { 1 } else { boxes.count };
        let precisions = (0..distinct).map(precision).collect::<Result<Vec<_>>>()?;
        let mut chains = Vec::with_capacity(boxes.count);
        let mut done = vec![1; boxes.count];
        for (index, point) in points.chunks_exact_mut(dim).enumerate() {
            let member = Member::of(boxes, index);
            match &precisions[index.min(distinct - 1)] {
                Some(precision) => {
                    gibbs::check_start(member, point).map_err(name(index))?;
                    chains.push(Chain { member, precision, point });
                }
                None => done[index] = 0,
            }
        }
        let stream = &mut seed.stream();
        let mut offsets = Vec::new();
        let mut pacer = run.pacer(LANES as f64 * cost::gibbs_sweep(dim));
        for chains in chains.chunks_mut(LANES) {
            pacer.tick()?;
            vectorized!(simd => gibbs::sweep(simd, chains, &mut offsets, stream));
        }
        Ok(done)
    }
}

/// In one dimension a Gaussian's sweep is an independent draw, from whatever point.
fn any_starts(boxes: &Boxes<Vec<f64>>) -> Option<Vec<f64>> {
    let start = |index: usize| {
        let member = Member::of(boxes, index);
        let mut point = [member.mean[0]];
        member.clip(&mut point);
        member.df.is_infinite().then_some(point[0])
    };
    (0..boxes.count).map(start).collect()
}

impl Work for Draws {
    type Context = ();
    type Unit = DrawJob;
    type Output = Drawn;

    fn perform(
        &self,
        _: &(),
        DrawJob { boxes, draws, share, starts }: DrawJob,
        run: &Run,
    ) -> Result<Drawn> {
        let dim = Member::of(&boxes, 0).dim();
        let length = draws.len() * dim;
        let seed = self.seed.child(boxes.first).child(draws.start);
        let name = |index: usize| move |error| named(error, boxes.first + index, &self.shape);
        let starts = starts.or_else(|| (length == 1).then(|| any_starts(&boxes))?);
        let is_stepped = starts.is_some();
        let mut points = starts.unwrap_or_else(|| vec![0.0; boxes.count * length]);
        let mut done = match is_stepped {
            true => self.step(&boxes, &mut points, seed.child(0), run)?,
            false => vec![0; boxes.count],
        };
        // An independent draw leaves the distribution invariant too.
        let stream = &mut seed.stream();
        let mut frames = Frames::new(&boxes);
        if !done.contains(&1) && batched::suits(&boxes, draws.len()) {
            done = batched::fill(&mut frames, &mut points, stream, run).map_err(name(0))?;
        }
        let mut declined = Vec::new();
        for (index, done) in done.into_iter().enumerate().filter(|&(_, done)| done < draws.len()) {
            let out = &mut points[index * length..][done * dim..length];
            let is_done = match frames.stages(index, run).map_err(name(index))? {
                Some(stages) => {
                    fill_with_draws(Member::of(&boxes, index), &stages, out, share, stream, run)?
                }
                None => false,
            };
            if !is_done {
                declined.push(boxes.first + index);
            }
        }
        Ok(Drawn { points, declined })
    }
}

/// What the members of a batch of moments share.
#[derive(Serialize, Deserialize)]
pub struct Moments {
    shape: Vec<usize>,
    goal: Goal,
    /// The threads that share the time.
    threads: usize,
}

impl Moments {
    /// Member `i` uses the `i`th child of the goal's seed. `atol` is in the truncated deviations.
    pub fn new(shape: Vec<usize>, goal: Goal, atol: f64, run: &Run) -> Self {
        let goal = Goal { rtol: f64::INFINITY, atol: Some(Atol::Deviations(atol)), ..goal };
        Self { shape, goal, threads: run.threads_sharing_time() }
    }

    /// Hands over each member's moments in order, or `None` if it is declined.
    pub fn solve(
        &self,
        boxes: &Boxes<&[f64]>,
        mut take: impl FnMut(Option<BoxMoments>),
        run: &Run,
    ) -> Result<()> {
        let dim = Member::of(boxes, 0).dim();
        let each = cost::box_moments(boxes.lower.length, dim);
        let members = members_at_once(boxes, each);
        let part =
            |&first: &usize| boxes.part(first, members.min(boxes.count - first), <[f64]>::to_vec);
        // One box by itself gets all the threads.
        if boxes.count == 1 {
            return self.perform(&(), part(&0), run).map(|found| found.into_iter().for_each(take));
        }
        let firsts: Vec<usize> = (0..boxes.count).step_by(members).collect();
        for wave in firsts.chunks((WAVE_NUMBERS / (members * 3 * dim * dim)).max(MAX_PIECES)) {
            let cost = (wave.len() * members).min(boxes.count) as f64 * each;
            run.spread(self, &(), wave.iter().map(part).collect(), cost)?
                .into_iter()
                .flatten()
                .for_each(&mut take);
        }
        Ok(())
    }
}

impl Work for Moments {
    type Context = ();
    type Unit = Boxes<Vec<f64>>;
    type Output = Vec<Option<BoxMoments>>;

    fn perform(&self, _: &(), boxes: Self::Unit, run: &Run) -> Result<Self::Output> {
        let later = self.shape.iter().product::<usize>() - boxes.first - boxes.count;
        let mut found = by_gradient(&boxes, self.goal, run)?;
        let mut frames = Frames::new(&boxes);
        for (index, slot) in found.iter_mut().enumerate().filter(|(_, slot)| slot.is_none()) {
            let goal = Goal { seed: self.goal.seed.child(boxes.first + index), ..self.goal };
            let run = &run.shared_by(boxes.count - index + later.div_ceil(self.threads));
            let name = |error| named(error, boxes.first + index, &self.shape);
            if let Some(stages) = frames.stages(index, run).map_err(name)? {
                *slot = by_weights(Member::of(&boxes, index), stages, goal, run).map_err(name)?;
            }
        }
        Ok(found)
    }
}
