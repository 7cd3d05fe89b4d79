//! Many boxes in one call, across SIMD lanes, threads and executors.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Request, probability};
use crate::boxes::{Boxes, Covariance, named};
use crate::cost;
use crate::estimate::deterministic;
use crate::estimate::driver::Goal;
use crate::estimate::{Estimate, Shortfall};
use crate::presolve::Presolve;
use crate::quadrature::{self, AT_ONCE, MAX_DIM, SmallBox};
use crate::run::Work;
use crate::{Error, Result, Run};

/// So few boxes are done in turn, each on all threads.
const FEW: usize = 3;

/// What the boxes of a batch share.
#[derive(Serialize, Deserialize)]
pub struct Batch {
    request: Request,
    goal: Goal,
    /// The shape of the batch, to name a bad box by.
    shape: Vec<usize>,
    covariance: Option<Covariance>,
    /// On an executor, each unit's share of the time.
    time_each: Option<Duration>,
}

impl Batch {
    /// A batch of that shape. Box `i` uses the `i`th child of the goal's seed.
    pub fn new(shape: Vec<usize>, request: Request, goal: Goal) -> Self {
        Self { request, goal, shape, covariance: None, time_each: None }
    }

    /// Writes the probability of each box to its element of `out`.
    pub fn fill<E: From<Estimate> + Send>(
        mut self,
        boxes: &Boxes<&[f64]>,
        out: &mut [E],
        presolve: &(dyn Presolve + 'static),
        run: &Run,
    ) -> Result<()> {
        if boxes.count == 0 || boxes.lower.length == 0 {
            let certain = Estimate::exact(0.0);
            let found = if self.request.complement { certain.complement() } else { certain };
            out.fill_with(|| found.into());
            return Ok(());
        }
        if boxes.count <= FEW {
            return self.solve(boxes, out, 0, presolve, run);
        }
        self.request.is_one_of_many = true;
        if boxes.shares_matrices() {
            self.covariance = Some(boxes.covariance(0, run)?);
        }
        let size = boxes.lower.length;
        let each =
            if self.is_small(boxes) { cost::quadrature(size) } else { cost::sampled_box(size) };
        let at_once = (cost::UNIT / each).max(1.0) as usize;
        let cost = boxes.count as f64 * each;
        if !run.has_executor() {
            let pieces = (0..).step_by(at_once).zip(out.chunks_mut(at_once));
            let threads = run.threads_sharing_time();
            let solve = |(first, out): (usize, &mut [E]), run: &Run| {
                let later = (boxes.count - first - out.len()).div_ceil(threads);
                self.solve(&boxes.part(first, out.len(), |data| data), out, later, presolve, run)
            };
            return run.map(pieces.collect(), cost, solve).map(drop);
        }
        // A shared covariance travels once, with the batch.
        let cov = boxes.cov.clone().filter(|_| self.covariance.is_none() || self.is_small(boxes));
        let sent = Boxes { cov, ..boxes.clone() };
        let part =
            |first: usize| sent.part(first, at_once.min(boxes.count - first), <[f64]>::to_vec);
        let mut firsts: Vec<usize> = (0..boxes.count).step_by(at_once).collect();
        // Nothing tells how many units an executor runs at once. So the first round gives each the time
        // that would do for one worker, and those that need more get what that round's length allows.
        let time_left = || run.within_share().time_left();
        self.time_each = time_left().map(|left| left.div_f64(2.0 * firsts.len() as f64));
        for round in 0.. {
            let started = Instant::now();
            let units = firsts.iter().copied().map(part).collect();
            let found = match run.spread(&self, presolve, units, cost) {
                Err(Error::Timeout) if round > 0 => break,
                found => found?,
            };
            let mut hurried = Vec::new();
            for (&first, found) in firsts.iter().zip(found) {
                if found.iter().any(|estimate| estimate.shortfall == Some(Shortfall::Time)) {
                    hurried.push(first);
                }
                out[first..].iter_mut().zip(found).for_each(|(out, found)| *out = found.into());
            }
            let (Some(each), Some(left), false) = (self.time_each, time_left(), hurried.is_empty())
            else {
                break;
            };
            // A unit that is short of time uses at least about half of its share.
            let waves =
                (2.0 * started.elapsed().div_duration_f64(each)).clamp(1.0, hurried.len() as f64);
            let longer = left.div_f64(1.25 * waves);
            if longer < each.mul_f64(1.25) {
                break;
            }
            (self.time_each, firsts) = (Some(longer), hurried);
        }
        Ok(())
    }

    fn is_small<T: AsRef<[f64]>>(&self, boxes: &Boxes<T>) -> bool {
        let is_plain = self.request.options.method.is_none() && !self.request.complement;
        let is_plain = is_plain && boxes.noncentrality.is_none();
        is_plain && boxes.lower.length <= MAX_DIM && boxes.rows.is_none() && boxes.cov.is_some()
    }

    /// The boxes share the time left with about `later` more that this thread will solve.
    fn solve<T: AsRef<[f64]>, E: From<Estimate>>(
        &self,
        boxes: &Boxes<T>,
        out: &mut [E],
        later: usize,
        presolve: &(dyn Presolve + 'static),
        run: &Run,
    ) -> Result<()> {
        let general = |index: usize| {
            let run = &run.shared_by(boxes.count - index + later);
            let own;
            let covariance = match &self.covariance {
                Some(shared) => shared,
                None => {
                    own = boxes.covariance(index, run)?;
                    &own
                }
            };
            let event = boxes.event(index, covariance, run)?;
            probability(
                event,
                self.request,
                Goal { seed: self.goal.seed.child(boxes.first + index), ..self.goal },
                presolve,
                run,
            )
        };
        let general =
            |index| general(index).map_err(|error| named(error, boxes.first + index, &self.shape));
        let Some(cov) = boxes.cov.as_ref().filter(|_| self.is_small(boxes)) else {
            return out
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, out)| general(index).map(|found| *out = found.into()));
        };
        let dim = boxes.lower.length;
        let mut answers = [None; AT_ONCE];
        let mut smalls = vec![SmallBox::default(); AT_ONCE.min(boxes.count)];
        for (first, out) in (0..).step_by(AT_ONCE).zip(out.chunks_mut(AT_ONCE)) {
            let mut is_plain = [false; AT_ONCE];
            let mut filled = 0;
            for (index, is_plain) in (first..first + out.len()).zip(&mut is_plain) {
                *is_plain = boxes.fill_small(cov.get(index), index, &mut smalls[filled]);
                filled += usize::from(*is_plain);
            }
            quadrature::boxes(
                dim,
                &smalls[..filled],
                deterministic::tolerance(dim, self.goal.rtol).max(self.goal.slack),
                &mut answers[..filled],
            );
            let mut answers = answers.iter();
            for ((index, out), is_plain) in (first..).zip(out).zip(is_plain) {
                *out = match is_plain.then(|| answers.next()).flatten() {
                    Some(&Some(found)) => Estimate::from(found).into(),
                    _ => general(index)?.into(),
                };
            }
        }
        Ok(())
    }
}

impl Work for Batch {
    type Context = dyn Presolve;
    type Unit = Boxes<Vec<f64>>;
    type Output = Vec<Estimate>;

    fn perform(
        &self,
        presolve: &(dyn Presolve + 'static),
        boxes: Self::Unit,
        run: &Run,
    ) -> Result<Vec<Estimate>> {
        let mut found = vec![Estimate::exact(0.0); boxes.count];
        self.solve(&boxes, &mut found, 0, presolve, &run.with_share(self.time_each)).map(|()| found)
    }
}
