//! The rule on a table of cases, and the driver on estimators whose weights are known.

mod vectors;

use std::sync::Mutex;

use super::stopping::Budget;
use super::*;
use crate::estimate::Method;
use crate::estimate::replicas::Summary;
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::numeric::weights::Tally;

/// Weights of mean 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Fake {
    /// The mean of lognormal weights of that log deviation.
    Lognormal(f64),
    /// The mean of Pareto weights of that tail index.
    Pareto(f64),
    /// One lognormal weight whose log variance is this over the effort, as in annealing.
    Annealed(f64),
    /// The same, which the driver is told is lognormal.
    Relaxed(f64),
    /// The mean of weights that are 0 in a layer of that measure, and else equal.
    Layer(f64),
}

/// Every replica that was made, with its effort.
type Made = Mutex<Vec<(f64, f64)>>;

impl Context for Made {}

impl Estimator for Fake {
    type Context = Made;

    fn profile(&self) -> Profile {
        let profile = Profile::new(Method::Sequential, 8.0, 1.0);
        if matches!(self, Self::Relaxed(_)) { profile.lognormal() } else { profile }
    }

    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        if matches!(self, Self::Layer(_)) {
            crate::sequential::layers::UNSEEN_POINTS / (count * effort)
        } else {
            0.0
        }
    }

    fn replicas(&self, made: &Made, Job { seed, effort }: Job, _: &Run) -> Result<Vec<Replica>> {
        let stream = &mut seed.stream();
        let count = if matches!(self, Self::Annealed(_) | Self::Relaxed(_)) { 1.0 } else { effort };
        let mut weights = Tally::default();
        for _ in 0..count as usize {
            let mut lognormal = |deviation: f64| {
                let mut normal = [0.0];
                fill_normal(stream, &mut normal);
                deviation * (normal[0] - deviation / 2.0)
            };
            let log_weight = match *self {
                Self::Lognormal(deviation) => lognormal(deviation),
                Self::Annealed(variance) | Self::Relaxed(variance) => {
                    lognormal((variance / effort).sqrt())
                }
                Self::Pareto(index) => (1.0 - index).ln() - index * uniform(stream).ln(),
                Self::Layer(measure) => {
                    (f64::from(uniform(stream) > measure) / (1.0 - measure)).ln()
                }
            };
            weights.merge(Tally::of(log_weight - count.ln()));
        }
        made.lock().unwrap().push((effort, weights.log_sum()));
        let (log_value, log_largest) = (weights.log_sum(), weights.log_largest);
        Ok(vec![Replica::new(log_value, log_largest, effort)])
    }
}

/// Of the runs that say that they converged.
#[derive(Debug)]
struct Study {
    converged: f64,
    covered: f64,
    far_off: usize,
    /// The mean error of the value, in mean standard errors.
    bias: f64,
}

fn study(fake: Fake, rtol: f64, seeds: u64) -> Study {
    let one = |seed| {
        let goal = Goal { max_evaluations: Some(1e6), ..Goal::new(rtol, seed) };
        estimate(&fake, &Made::default(), goal, 0.0, &Run::new(1)).unwrap()
    };
    let runs: Vec<Estimate> = (0..seeds).map(one).filter(|run| run.shortfall.is_none()).collect();
    let count = |is: fn(&Estimate) -> bool| runs.iter().filter(|run| is(run)).count();
    let sum = |of: fn(&Estimate) -> f64| runs.iter().map(of).sum::<f64>();
    Study {
        converged: runs.len() as f64 / seeds as f64,
        covered: count(|run| run.log_value.abs() <= run.half_width()) as f64 / runs.len() as f64,
        far_off: count(|run| run.log_value.abs() > 6.0 * run.log_stderr),
        bias: sum(|run| run.log_value.exp_m1()) / sum(|run| run.log_stderr),
    }
}

#[test]
fn intervals_cover_under_skewed_weights() {
    let cases = [
        (Fake::Lognormal(0.5), 0.05),
        (Fake::Lognormal(1.5), 0.2),
        (Fake::Lognormal(2.0), 0.3),
        (Fake::Pareto(0.3), 0.05),
        (Fake::Pareto(0.5), 0.1),
        (Fake::Annealed(100.0), 0.05),
        (Fake::Annealed(100.0), 1.0),
        (Fake::Relaxed(16.0), 0.05),
        (Fake::Relaxed(16.0), 0.3),
        (Fake::Relaxed(16.0), 1.0),
    ];
    for (fake, rtol) in cases {
        let found = study(fake, rtol, 3000);
        let is_honest = (0.925..0.985).contains(&found.covered) && found.far_off <= 1;
        assert!(
            is_honest && found.converged > 0.98 && found.bias.abs() < 0.45,
            "{fake:?}: {found:?}"
        );
    }
}

#[test]
fn lognormal_replicas_need_less_work_under_a_loose_goal() {
    let works = |fake: Fake| {
        let run = |seed| estimate(&fake, &Made::default(), Goal::new(1.0, seed), 0.0, &Run::new(1));
        let mut works: Vec<f64> = (0..1000).map(|seed| run(seed).unwrap().evaluations).collect();
        works.sort_by(f64::total_cmp);
        works
    };
    // Even the unlucky runs, whose pilot met a large weight.
    assert!(works(Fake::Relaxed(16.0))[980] < works(Fake::Annealed(16.0))[500]);
}

#[test]
fn a_layer_of_any_thickness_is_met_or_allowed_for() {
    for measure in [1e-4, 1e-3, 3e-3, 6e-3, 1e-2, 2e-2, 5e-2] {
        let found = study(Fake::Layer(measure), 0.02, 1000);
        assert!(found.covered > 0.92 && found.converged == 1.0, "{measure}: {found:?}");
    }
}

#[test]
fn weights_with_barely_a_mean_do_not_converge() {
    let found = study(Fake::Pareto(0.95), 0.1, 200);
    assert!(found.converged < 0.05, "{found:?}");
}

#[test]
fn the_tail_guard_covers_replicas_that_are_single_weights() {
    let stream = &mut Seed(1).stream();
    let chain = |_| Replica::of_one_weight(-0.9 * uniform(stream).ln(), 1.0);
    let summary = Summary::of(&(0..4000).map(chain).collect::<Vec<_>>());
    assert!((summary.tail_index - 0.9).abs() < 0.25);
    assert!(summary.variance_of_mean() > 4.0 * summary.variance / 4000.0);
}

#[test]
fn a_final_run_keeps_every_replica_however_heavy() {
    let mut grown = 0;
    for seed in 0..300 {
        let (made, goal) = (Made::default(), Goal::new(0.2, seed));
        let found = estimate(&Fake::Pareto(0.6), &made, goal, 0.0, &Run::new(1)).unwrap();
        let made = made.into_inner().unwrap();
        let (pilots, kept) = made.split_at(made.len() - found.dof as usize - 1);
        let mean = kept.iter().map(|(_, log)| log.exp()).sum::<f64>() / kept.len() as f64;
        assert!((mean.ln() - found.log_value).abs() < 1e-12);
        // All else is pilots: half a run's worth of replicas at each effort.
        assert!(pilots.chunk_by(|a, b| a.0 == b.0).all(|pilot| pilot.len() == REPLICAS / 2));
        grown += usize::from(kept.len() > 2 * REPLICAS);
    }
    assert!(grown > 30);
}

#[test]
fn the_rule_decides_as_the_table_says() {
    use Decision::*;
    use Shortfall::*;
    let profile = Profile::new(Method::Annealing, 10.0, 1.0);
    let goal = Goal::new(0.1, 0);
    let rule = Rule::new(profile, goal, &|_, _, _| 0.0);
    // The variance of a replica at which 32 of them just meet the goal.
    let enough = 32.0 * goal.variance();
    let even = |count, variance| Summary {
        count,
        log_mean: 0.0,
        variance,
        planning_variance: variance,
        log_variance: variance,
        squared_skewness: 0.0,
        tail_index: 0.1,
        unseen_tail: 0.0,
    };
    let skewed = |count| Summary { squared_skewness: 0.04, ..even(count, enough / 9.0) };
    let heavy = |count| Summary { tail_index: 0.85, unseen_tail: 0.2, ..even(count, enough / 9.0) };
    let (pilot, last, ample) = (false, true, 1e9);
    let cases = [
        ("a pilot is never the result", pilot, even(16, enough / 9.0), ample, Final(10.0)),
        ("a final run has a margin", pilot, even(16, 2.0 * enough), ample, Final(30.0)),
        ("a pilot's reach is short", pilot, even(16, 16.0 * enough), ample, Pilot(40.0)),
        ("a limit caps the run", pilot, even(16, 2.0 * enough), 640.0, Final(20.0)),
        ("a spent budget ends it", pilot, even(16, 2.0 * enough), 100.0, Stop(Some(Work))),
        ("on target", last, even(32, 0.9 * enough), ample, Stop(None)),
        ("a miss adds replicas", last, even(32, 1.5 * enough), ample, Grow(26)),
        ("at most doubling them", last, even(32, 100.0 * enough), ample, Grow(32)),
        ("a miss at the limit", last, even(32, 2.0 * enough), 50.0, Stop(Some(Work))),
        ("skew adds replicas", last, skewed(32), ample, Grow(32)),
        ("but not without end", last, skewed(256), ample, Stop(None)),
        ("a heavy tail adds replicas", last, heavy(32), ample, Grow(32)),
        ("and then is reported", last, heavy(1024), ample, Stop(Some(UnevenWeights))),
        ("as it is at the limit", last, heavy(32), 0.0, Stop(Some(UnevenWeights))),
        ("NaN never converges", last, even(32, f64::NAN), 0.0, Stop(Some(Work))),
    ];
    for (name, is_final, summary, effort, expected) in cases {
        let seen = Seen { summary, ratios: Vec::new(), effort: 10.0, is_final };
        let decision = match rule.decide(&seen, Budget { effort, limit: Work }) {
            Pilot(effort) => Pilot(effort.round()),
            Final(effort) => Final(effort.round()),
            other => other,
        };
        assert_eq!(decision, expected, "{name}");
    }
}

#[test]
fn a_method_with_a_fallback_gives_way_before_a_final_run_that_cannot_fit() {
    let profile = Profile { has_fallback: true, ..Profile::new(Method::Sequential, 10.0, 1.0) };
    let rule = Rule::new(profile, Goal::new(0.01, 0), &|_, _, _| 0.0);
    let summary = Summary::of(&[-0.1, 0.0, 0.1].map(|log| Replica::of_one_weight(log, 1.0)));
    let seen = Seen { summary, ratios: Vec::new(), effort: 10.0, is_final: false };
    let decide = |limit| rule.decide(&seen, Budget { effort: 1000.0, limit });
    assert_eq!(decide(Shortfall::Work), Decision::Stop(Some(Shortfall::Work)));
    assert!(matches!(decide(Shortfall::Time), Decision::Final(_)));
}

#[test]
fn a_run_that_stops_with_collapsed_weights_claims_no_interval() {
    let goal = Goal { max_evaluations: Some(100.0), ..Goal::new(0.1, 1) };
    let found =
        estimate(&Fake::Annealed(400.0), &Made::default(), goal, 0.0, &Run::new(1)).unwrap();
    assert_eq!((found.shortfall, found.log_stderr), (Some(Shortfall::Work), f64::INFINITY));
}
