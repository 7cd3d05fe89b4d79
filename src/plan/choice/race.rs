//! Between the sequential integrator and annealing, once a pilot has run.

use crate::estimate::driver::WORK_LIMIT;
use crate::estimate::{Estimate, Shortfall};

/// A pilot can miss the rare weights of a large population by far. So the sequential method gives way
/// to annealing after this multiple of annealing's predicted work, or this many nanoseconds if more.
const PATIENCE: f64 = 2.0;
const MIN_PATIENCE: f64 = 10e9;
/// A billiard would cross a set that is this much longer than wide too often for one length.
const MAX_SLENDERNESS: f64 = 10.0;

/// Whether the billiard anneals a box in the Gaussian's own coordinates, and not in rounded ones.
pub fn flies_in_standard_coordinates(slenderness: f64) -> bool {
    slenderness < MAX_SLENDERNESS
}

/// What the integrator's pilot showed.
#[derive(Clone, Copy, Debug)]
pub struct Pilot {
    /// A Gaussian box with no more rows than rank always suits the integrator.
    pub may_lose: bool,
    /// The billiard can anneal this problem, and might be fast enough to be worth a pilot.
    pub billiard_may_win: bool,
    /// The weights collapsed, and there is no billiard for a Student t.
    pub student_collapsed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// Run the integrator, and anneal only if its weights prove too uneven.
    Integrate,
    /// Run the billiard's pilot too, and take the faster.
    Compare,
    Anneal,
}

pub fn after_pilot(pilot: Pilot) -> Next {
    match pilot {
        Pilot { may_lose: true, billiard_may_win: true, .. } => Next::Compare,
        Pilot { may_lose: true, student_collapsed: true, .. } => Next::Anneal,
        _ => Next::Integrate,
    }
}

/// The nanoseconds after which an integrator that resamples gives way to annealing, which is predicted
/// to take `annealing_work`. `None` if the limit on work comes first.
pub fn patience(annealing_work: f64) -> Option<f64> {
    Some((PATIENCE * annealing_work).max(MIN_PATIENCE)).filter(|&work| work < WORK_LIMIT)
}

/// Whether annealing should follow the integrator's estimate, which may have been cut off by [`patience`].
pub fn gives_way(shortfall: Option<Shortfall>, had_patience: bool) -> bool {
    match shortfall {
        Some(Shortfall::UnevenWeights) => true,
        Some(Shortfall::Work) => had_patience,
        _ => false,
    }
}

/// Annealing's estimate, unless it is unconverged too and even less certain.
pub fn better(integrated: Estimate, annealed: Estimate) -> Estimate {
    match annealed.shortfall.is_some() && annealed.log_stderr > integrated.log_stderr {
        true => Estimate { evaluations: annealed.evaluations, ..integrated },
        false => annealed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_a_pilot() {
        for (may_lose, billiard_may_win, student_collapsed, expected) in [
            (false, true, true, Next::Integrate),
            (true, false, false, Next::Integrate),
            (true, true, false, Next::Compare),
            (true, false, true, Next::Anneal),
        ] {
            let pilot = Pilot { may_lose, billiard_may_win, student_collapsed };
            assert_eq!(after_pilot(pilot), expected, "{pilot:?}");
        }
    }

    #[test]
    fn when_the_integrator_gives_way() {
        assert_eq!([1e9, 20e9, 200e9].map(patience), [Some(10e9), Some(40e9), None]);
        for (shortfall, had_patience, expected) in [
            (None, true, false),
            (Some(Shortfall::Time), true, false),
            (Some(Shortfall::Work), false, false),
            (Some(Shortfall::Work), true, true),
            (Some(Shortfall::UnevenWeights), false, true),
        ] {
            assert_eq!(gives_way(shortfall, had_patience), expected, "{shortfall:?}");
        }
    }

    #[test]
    fn the_more_certain_of_two_unconverged_estimates_is_kept() {
        let estimate = |log_value, log_stderr, shortfall| Estimate {
            log_stderr,
            shortfall,
            ..Estimate::exact(log_value)
        };
        let uneven = Some(Shortfall::UnevenWeights);
        let work = Some(Shortfall::Work);
        for (log_stderr, shortfall, expected) in
            [(0.3, None, 2.0), (0.1, work, 2.0), (0.3, work, 1.0)]
        {
            let kept = better(estimate(1.0, 0.2, uneven), estimate(2.0, log_stderr, shortfall));
            assert_eq!(kept.log_value, expected);
        }
    }
}
