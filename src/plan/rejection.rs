//! Whether a plain distribution is drawn from directly, and its share of a body if so.

use super::problem::{Problem, kept};
use crate::density::Target;
use crate::estimate::Estimate;
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::hits::Hits;
use crate::numeric::random::Seed;
use crate::walk::rejection::{Plain, Rejection};
use crate::{Result, Run};

/// Rejection beats a walk while the body holds this share of the draws. A pilot of this many batches
/// then has about 8 hits.
const MIN_SHARE: f64 = 0.004;
const PILOT_BATCHES: usize = 16;

/// Rejection from the plain distribution, if a pilot finds enough of it in the target's body.
pub fn rejection(plain: &Plain, target: &Target, run: &Run) -> Result<Option<Rejection>> {
    let plain = plain.aimed(run)?;
    let share =
        plain.share(target.body.as_ref(), PILOT_BATCHES, &mut Seed::PREPARATION.stream(), run)?;
    Ok((share >= MIN_SHARE).then_some(Rejection { plain, share }))
}

impl Problem {
    /// As [`rejection`], if the density is a plain one.
    pub fn rejection(&self, run: &Run) -> Result<Option<Rejection>> {
        let Some(plain) = &self.plain else { return Ok(None) };
        kept(&self.kept.rejection, || rejection(plain, &self.target, run)).cloned()
    }
}

/// The share of a plain distribution that lies in the target's body.
pub(super) fn counted(
    rejection: Rejection,
    target: &Target,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    if target.body.as_polytope().is_some_and(|polytope| polytope.limits().is_empty()) {
        return Ok(Estimate::exact(0.0));
    }
    let log_bound = rejection.plain.log_bound();
    Ok(estimate(&Hits::new(rejection, target), target, goal, 0.0, &target.run(run))?
        .scaled(log_bound))
}
