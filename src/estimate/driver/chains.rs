//! The stopping rule for a fixed set of Markov chains, which the caller advances a round at a time.
//!
//! Each chain is a replica of weight 1 that carries a vector, and its effort is its length. Where the
//! rule asks for more replicas, the chains grow longer by the same factor instead.

use super::stopping::{Budget, Decision, Rule, Seen};
use super::{Atol, Goal, Profile};
use crate::estimate::component::Component;
use crate::estimate::replicas::Replica;
use crate::estimate::{Method, Shortfall};

/// The pilot has as many chains as the final run, so it errs less than the usual one.
const MARGIN: f64 = 1.3;

/// How far the chains have come, in rounds.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Those that the values average over. If 0, the values are from a pilot of one round.
    pub done: usize,
    /// Those that the limit on work still allows.
    pub left: usize,
}

/// What the rule makes of the chains.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The standard error of each function's mean.
    pub stderrs: Vec<f64>,
    /// The rounds to add; 0 when it is time to stop.
    pub more_rounds: usize,
    /// Whether the run stops with its tolerance met.
    pub converged: bool,
}

/// Judges what each chain shows of some functions, for 95% intervals of half-width `atol`.
pub fn judge(vectors: Vec<Vec<Component>>, atol: Atol, progress: Progress) -> Verdict {
    let chains = vectors.len() as f64;
    let replica = |vector| Replica::of_one_weight(0.0, 0.0).carrying(vector);
    let replicas: Vec<Replica> = vectors.into_iter().map(replica).collect();
    let is_final = progress.done > 0;
    let seen = Seen::of(&replicas, progress.done.max(1) as f64, is_final);

    // The weights are exact, and so is their mean.
    let plain = Profile::new(Method::Exact, 1.0, 0.0);
    let profile = Profile { replicas: replicas.len(), margin: MARGIN, ..plain };
    let goal = Goal { atol: Some(atol), ..Goal::new(f64::INFINITY, 0) };
    let rule = Rule::new(profile, goal, &|_, _, _| 0.0);
    let budget = Budget { effort: chains * progress.left as f64, limit: Shortfall::Work };
    let decision = rule.decide(&seen, budget);
    let more_rounds = match decision {
        // A further pilot is kept, as the start of the final run.
        Decision::Pilot(rounds) | Decision::Final(rounds) => rounds.ceil() as usize,
        Decision::Grow(count) => (seen.effort * count as f64 / chains).ceil() as usize,
        // The first pilot holds the start's transient, so even one fresh round is better.
        Decision::Stop(_) => usize::from(!is_final),
    };
    Verdict {
        stderrs: rule.ratios(&seen, None).iter().map(|ratio| ratio.stderr).collect(),
        more_rounds: more_rounds.min(progress.left),
        converged: decision == Decision::Stop(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chains_grow_as_the_table_says() {
        // Their mean has the standard error 1 / √99, and so the half-width 0.1994.
        let values = [-1.0, 1.0].repeat(50);
        let vectors = || values.iter().map(|&value| vec![Component::at(value)]).collect();
        let cases = [
            ("a pilot is never the result", 1.0, 0, 100, 1, false),
            ("a pilot sizes the run, with a margin", 0.1, 0, 100, 6, false),
            ("a far goal is approached in steps", 0.02, 0, 1000, 22, false),
            ("the last round is used", 0.02, 0, 1, 1, false),
            ("no round is left for a final run", 1.0, 0, 0, 0, false),
            ("on target", 0.2, 10, 100, 0, true),
            ("a miss lengthens the chains", 0.16, 10, 100, 9, false),
            ("up to the limit", 0.1, 10, 5, 5, false),
            ("a miss at the limit", 0.1, 10, 0, 0, false),
            ("NaN never converges", f64::NAN, 8, 100, 2, false),
        ];
        for (name, atol, done, left, more_rounds, converged) in cases {
            let verdict = judge(vectors(), Atol::Absolute(atol), Progress { done, left });
            assert_eq!(
                (verdict.more_rounds, verdict.converged),
                (more_rounds, converged),
                "{name}"
            );
            assert!((verdict.stderrs[0] * 99f64.sqrt() - 1.0).abs() < 1e-12, "{name}");
        }
    }
}
