//! The driver on estimators whose replicas carry a vector with known means.

use super::*;
use crate::estimate::component::Component;

/// The law of a point `x` and of its weight, whose mean is 1. The functions are `x` and `x²`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Tilt {
    /// A standard normal, weighted to have this mean. That is also the deviation of the log weight.
    Lognormal(f64),
    /// A standard exponential, with Pareto weights of this tail index. They make its rate `1 - index`.
    Pareto(f64),
}

impl Tilt {
    fn means(self) -> [f64; 2] {
        match self {
            Self::Lognormal(mean) => [mean, 1.0 + mean * mean],
            Self::Pareto(index) => [1.0 / (1.0 - index), 2.0 / (1.0 - index).powi(2)],
        }
    }

    fn point(self, stream: &mut Stream) -> Replica {
        let (x, log_weight) = match self {
            Self::Lognormal(mean) => {
                let mut x = [0.0];
                fill_normal(stream, &mut x);
                (x[0], mean * (x[0] - mean / 2.0))
            }
            Self::Pareto(index) => {
                let x = -uniform(stream).ln();
                (x, (1.0 - index).ln() + index * x)
            }
        };
        Replica::of_one_weight(log_weight, 1.0).carrying([x, x * x].map(Component::at).into())
    }
}

impl Estimator for Tilt {
    type Context = ();

    fn profile(&self) -> Profile {
        Profile::new(Method::Sequential, 8.0, 1.0)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, _: &Run) -> Result<Vec<Replica>> {
        let stream = &mut seed.stream();
        let points: Vec<Replica> = (0..effort as usize).map(|_| self.point(stream)).collect();
        Ok(vec![Replica::mean_of(&points)])
    }
}

fn run(tilt: Tilt, atol: Atol, max_evaluations: f64, seed: u64) -> VectorEstimate {
    let goal = Goal {
        atol: Some(atol),
        max_evaluations: Some(max_evaluations),
        ..Goal::new(f64::INFINITY, seed)
    };
    estimate_vector(&tilt, &(), goal, 0.0, &Run::new(1)).unwrap()
}

fn half_width(ratio: Ratio, run: &VectorEstimate) -> f64 {
    Estimate { log_stderr: ratio.stderr, ..run.integral }.half_width()
}

#[test]
fn intervals_of_ratios_cover_under_skewed_weights() {
    const SEEDS: u64 = 2000;
    let cases = [
        (Tilt::Lognormal(0.0), Atol::Absolute(0.1)),
        (Tilt::Lognormal(0.5), Atol::Deviations(0.1)),
        (Tilt::Lognormal(1.0), Atol::Deviations(0.2)),
        (Tilt::Pareto(0.0), Atol::Deviations(0.2)),
        (Tilt::Pareto(0.3), Atol::Deviations(0.2)),
    ];
    for (tilt, atol) in cases {
        let all = (0..SEEDS).map(|seed| run(tilt, atol, 1e6, seed));
        let runs: Vec<_> = all.filter(|run| run.integral.shortfall.is_none()).collect();
        assert!(runs.len() as f64 > 0.98 * SEEDS as f64, "{tilt:?}: {} converged", runs.len());
        for (index, exact) in tilt.means().into_iter().enumerate() {
            let (mut covered, mut far_off) = (0, 0);
            for run in &runs {
                let ratio = run.ratios[index];
                let half_width = half_width(ratio, run);
                assert!(half_width <= atol.at(ratio.deviation));
                covered += usize::from((ratio.value - exact).abs() <= half_width);
                far_off += usize::from((ratio.value - exact).abs() > 6.0 * ratio.stderr);
            }
            let coverage = covered as f64 / runs.len() as f64;
            let is_honest = (0.935..0.995).contains(&coverage) && far_off <= 1;
            assert!(is_honest, "{tilt:?}, component {index}: {coverage}, {far_off} far off");
        }
    }
}

/// Many of these runs end at their limit, and their intervals must hold all the same.
#[test]
fn intervals_of_ratios_cover_under_heavy_weights() {
    const SEEDS: u64 = 1000;
    for tilt in [Tilt::Lognormal(1.5), Tilt::Pareto(0.5)] {
        let covers = |seed: &u64| {
            let run = run(tilt, Atol::Deviations(0.4), 2e4, *seed);
            let ratio = run.ratios[1];
            (ratio.value - tilt.means()[1]).abs() <= half_width(ratio, &run)
        };
        let coverage = (0..SEEDS).filter(covers).count() as f64 / SEEDS as f64;
        assert!(coverage > 0.925, "{tilt:?}: {coverage}");
    }
}

#[test]
fn the_variance_is_the_jackknifes() {
    let stream = &mut Seed(0).stream();
    let points: Vec<Replica> = (0..9).map(|_| Tilt::Lognormal(1.0).point(stream)).collect();
    let ratio_without = |left_out: usize| {
        let kept = || points.iter().enumerate().filter(|(index, _)| *index != left_out);
        let total: f64 = kept().map(|(_, point)| point.log_value.exp()).sum();
        kept().map(|(_, point)| point.log_value.exp() * point.vector[0].mean).sum::<f64>() / total
    };
    let mean = (0..9).map(ratio_without).sum::<f64>() / 9.0;
    let squares: f64 = (0..9).map(|index| (ratio_without(index) - mean).powi(2)).sum();
    let found = Seen::of(&points, 1.0, true).ratios[0];
    assert!((found.value - ratio_without(usize::MAX)).abs() < 1e-14);
    assert!((found.variance / (squares * 8.0 / 9.0) - 1.0).abs() < 1e-12);
}

#[test]
fn a_deviation_counts_the_spread_within_replicas_and_between_them() {
    let ratios = run(Tilt::Lognormal(0.5), Atol::Deviations(0.01), 1e7, 0).ratios;
    // Under N(m, 1) the variance of x² is 2 + 4 m².
    assert!((ratios[0].deviation - 1.0).abs() < 0.02, "{ratios:?}");
    assert!((ratios[1].deviation - 3f64.sqrt()).abs() < 0.06, "{ratios:?}");
}

#[test]
fn a_constant_is_exact_and_a_point_of_no_weight_is_not_read() {
    let point = |log, value| Replica::of_one_weight(log, 1.0).carrying(vec![Component::at(value)]);
    let mut points: Vec<Replica> = (0..63).map(|index| point(0.01 * index as f64, 0.1)).collect();
    points.insert(0, point(f64::NEG_INFINITY, f64::NAN));
    let goal = Goal { atol: Some(Atol::Deviations(0.01)), ..Goal::new(f64::INFINITY, 0) };
    let rule = Rule::new(Profile::new(Method::Annealing, 1.0, 1.0), goal, &|_, _, _| 0.0);
    let seen = Seen::of(&points, 1.0, true);
    assert_eq!(rule.ratios(&seen, None), [Ratio { value: 0.1, stderr: 0.0, deviation: 0.0 }]);
    assert_eq!(rule.shortfall(&seen, Shortfall::Work), None);

    for (name, spoilt) in [("NaN", point(0.0, f64::NAN)), ("infinite", point(0.0, f64::INFINITY))] {
        points[1] = spoilt;
        let seen = Seen::of(&points, 1.0, true);
        assert_eq!(rule.shortfall(&seen, Shortfall::Work), Some(Shortfall::Work), "{name}");
        assert_eq!(rule.ratios(&seen, None)[0].stderr, f64::INFINITY, "{name}");
    }
}

#[test]
fn a_final_run_is_sized_for_the_layers_that_it_could_miss() {
    let constant = Replica::of_one_weight(0.0, 1.0)
        .carrying(vec![Component { variance: 4.0, ..Component::at(1.0) }]);
    let pilot = Seen::of(&vec![constant; 16], 100.0, false);
    let goal = Goal { atol: Some(Atol::Deviations(1e-4)), ..Goal::new(f64::INFINITY, 0) };
    let unseen = |count: f64, effort: f64, _| 1.0 / (count * effort);
    let rule = Rule::new(Profile::new(Method::Sequential, 1.0, 1.0), goal, &unseen);
    // 32 replicas meet the tolerance from an effort of 2.04 / (32 · 1e-4).
    let decision = rule.decide(&pilot, Budget { effort: 1e9, limit: Shortfall::Work });
    assert!(matches!(decision, Decision::Final(637.0..800.0)), "{decision:?}");
}

#[test]
fn a_missed_atol_is_reported() {
    let found = run(Tilt::Lognormal(0.5), Atol::Absolute(1e-3), 1e4, 0);
    assert_eq!(found.integral.shortfall, Some(Shortfall::Work));
    assert!(found.integral.evaluations <= 1e4);
    assert!((0.005..0.03).contains(&found.ratios[0].stderr), "{found:?}");
}
