use std::f64::consts::TAU;

use super::*;
use crate::Matrix;
use crate::numeric::normal::log_mass;
use crate::numeric::random::uniform;
use crate::quadrature::tests::{equicorrelated, random_correlation};

const INF: f64 = f64::INFINITY;

fn evaluate(
    dim: usize,
    lower: &[f64],
    upper: &[f64],
    cov: &[f64],
    first: usize,
) -> Result<Likelihoods> {
    let mean = &vec![0.0; dim];
    let seed = &|member| Seed(1).child(first + member);
    let df = &[INF];
    let points = Some(2048.0);
    let boxes = PlainBoxes {
        dim,
        lower,
        upper,
        mean,
        cov,
        df,
        max_rank: dim,
        seed,
        points,
        gradient: true,
    };
    log_probabilities(&boxes, &Run::new(1))
}

fn one(lower: &[f64], upper: &[f64], cov: &Matrix) -> Likelihoods {
    evaluate(lower.len(), lower, upper, cov.as_slice(), 0).unwrap()
}

#[test]
fn orthants_are_right() {
    for dim in [1, 2, 3, 4, 7, 20] {
        for (lower, upper) in [(0.0, INF), (-INF, 0.0)] {
            let found = one(&vec![lower; dim], &vec![upper; dim], &equicorrelated(dim, 0.5));
            let gap = (found.log_value[0] + (dim as f64 + 1.0).ln()).abs();
            assert!(gap <= 4.5 * found.log_stderr[0] + 1e-13, "{dim}: {found:?}");
            assert!(found.log_stderr[0] <= if dim <= MAX_DIM { 1e-7 } else { 2e-4 * dim as f64 });
        }
    }
    let found = one(&[-INF; 2], &[0.0; 2], &equicorrelated(2, 0.5));
    assert!((found.upper[0] - 0.598_413).abs() < 1e-6 && (found.cov[1] - 0.275_664).abs() < 1e-6);
    assert_eq!(found.lower, [0.0; 2]);
}

#[test]
fn equal_weights_leave_only_the_error_of_the_normal_functions() {
    let lower = [-INF, 0.3, -1.0, 2.0, -INF, 7.0, -0.1, -3.0];
    let upper = [-2.5, INF, 0.2, 2.3, 4.0, INF, 0.0, INF];
    let found = one(&lower, &upper, &Matrix::identity(8, 8));
    let exact: f64 = lower.iter().zip(upper).map(|(&lower, upper)| log_mass(lower, upper)).sum();
    assert!((found.log_value[0] - exact).abs() <= found.log_stderr[0], "{found:?}");
    assert!(found.log_stderr[0] < 2e-8);
}

/// Compares each gradient with a central difference along a random direction.
fn check_gradients(lower: &[f64], upper: &[f64], cov: &Matrix) {
    const STEP: f64 = 1e-5;
    let dim = lower.len();
    let found = one(lower, upper, cov);
    let stream = &mut Seed(3).stream();
    let direction = Matrix::from_fn(dim, dim, |_, _| uniform(stream) - 0.5);
    let along = &direction.as_slice()[..dim];
    let symmetric = &direction + direction.transpose();
    let parts = [
        ([1.0, 0.0, 0.0], &found.lower, along),
        ([0.0, 1.0, 0.0], &found.upper, along),
        ([-1.0, -1.0, 0.0], &found.mean, along),
        ([0.0, 0.0, 1.0], &found.cov, symmetric.as_slice()),
    ];
    for (moves, gradient, direction) in parts {
        let value = |step: f64| {
            let moved = |limits: &[f64], by: f64| -> Vec<f64> {
                limits.iter().zip(along).map(|(limit, along)| limit + step * by * along).collect()
            };
            let cov = cov + &symmetric * (step * moves[2]);
            one(&moved(lower, moves[0]), &moved(upper, moves[1]), &cov).log_value[0]
        };
        let difference = (value(STEP) - value(-STEP)) / (2.0 * STEP);
        let slope: f64 = gradient.iter().zip(direction).map(|(a, b)| a * b).sum();
        let size: f64 = gradient.iter().map(|entry| entry.abs()).sum();
        let rounding = 1e-14 * (10.0 - found.log_value[0]) / STEP;
        let close = (slope - difference).abs() <= 1e-6 * size + rounding;
        assert!(close, "{moves:?} of {lower:?} to {upper:?}: {slope} against {difference}");
    }
    let by_cov = Matrix::from_column_slice(dim, dim, &found.cov);
    assert_eq!(by_cov, by_cov.transpose());
}

#[test]
fn gradients_match_finite_differences() {
    for dim in [1, 2, 3, 4, 5, 9, 20, 70] {
        let stream = &mut Seed(dim as u64).stream();
        for (kind, centre) in [0.0, 0.5, -1.0, 1.0, 9.0, -30.0].into_iter().enumerate() {
            let sd: Vec<f64> = (0..dim).map(|_| 0.7 + uniform(stream)).collect();
            let correlation = random_correlation(dim, dim + 3, stream);
            let cov = correlation.map_with_location(|i, j, r| r * sd[i] * sd[j]);
            let interval = |i: usize| match ((i + kind) % 5, centre + uniform(stream)) {
                (0, at) => (-INF, at),
                (1, at) => (at, INF),
                (4, _) => (-INF, INF),
                (_, at) => (at - 1.2, at),
            };
            let (lower, upper): (Vec<_>, Vec<_>) = (0..dim).map(interval).unzip();
            check_gradients(&lower, &upper, &cov);
        }
    }
}

#[test]
fn a_tiny_box_has_the_gradients_of_the_density() {
    for (dim, width) in [1, 2, 3, 4, 6].into_iter().flat_map(|dim| [(dim, 1e-7), (dim, 1e-14)]) {
        let cov = equicorrelated(dim, 0.4) * 2.0;
        let upper = vec![1.0 + width; dim];
        let found = one(&vec![1.0; dim], &upper, &cov);
        let width = upper[0] - 1.0;
        let precision = cov.clone().try_inverse().unwrap();
        let pull = precision.column_sum();
        let log_density = -0.5 * (pull.sum() + (cov * TAU).determinant().ln());
        assert!((found.log_value[0] - dim as f64 * width.ln() - log_density).abs() < 1e-6);
        let by_cov = (&pull * pull.transpose() - precision) * 0.5;
        let gap = (Matrix::from_column_slice(dim, dim, &found.cov) - by_cov).amax();
        assert!(gap < 1e-5, "{dim}, {width}: {gap}");
        for i in 0..dim {
            assert!((found.mean[i] - pull[i]).abs() < 1e-5);
            assert!((found.upper[i] * width - 1.0).abs() < 1e-5);
            assert!((found.lower[i] * width + 1.0).abs() < 1e-5);
        }
    }
}

#[test]
fn huge_limits_act_as_infinite_ones() {
    for dim in [1, 2, 3, 5, 6] {
        let cov = equicorrelated(dim, -0.15);
        let upper = vec![-3.0; dim];
        let exact = one(&vec![-INF; dim], &upper, &cov);
        for huge in [1e10, 1e300] {
            let found = one(&vec![-huge; dim], &upper, &cov);
            assert!((found.log_value[0] - exact.log_value[0]).abs() < 1e-10);
            assert!(found.cov.iter().zip(&exact.cov).all(|(a, b)| (a - b).abs() < 1e-9));
        }
    }
}

#[test]
fn members_stand_alone_and_empty_ones_have_no_gradient() {
    for dim in [2, 5, 7] {
        let cov = equicorrelated(dim, 0.3);
        let (lower, mut upper) = (vec![-1.0; 3 * dim], vec![0.5; 3 * dim]);
        upper[0] = -2.0;
        let shared = evaluate(dim, &lower, &upper, cov.as_slice(), 0).unwrap();
        assert_eq!((shared.log_value[0], shared.log_stderr[0]), (-INF, 0.0));
        assert!(shared.cov[..dim * dim].iter().chain(&shared.upper[..dim]).all(|&x| x == 0.0));
        let own =
            evaluate(dim, &lower[dim..], &upper[dim..], &cov.as_slice().repeat(2), 1).unwrap();
        assert_eq!(own.log_value, shared.log_value[1..]);
        assert_eq!(own.cov, shared.cov[dim * dim..]);
        assert_eq!(own.log_value[0] == own.log_value[1], dim <= MAX_DIM);
    }
}

#[test]
fn a_bad_covariance_spoils_only_its_member() {
    for dim in [2, 3, 4, 7] {
        let mut lopsided = Matrix::identity(dim, dim);
        lopsided[(0, 1)] = 0.9;
        let cases =
            [(lopsided, "not symmetric"), (equicorrelated(dim, -1.1), "not positive semidefinite")];
        for (bad, quality) in cases {
            let cov = [Matrix::identity(dim, dim).as_slice(), bad.as_slice()].concat();
            let found = evaluate(dim, &vec![0.0; 2 * dim], &vec![INF; 2 * dim], &cov, 40).unwrap();
            assert!((found.log_value[0] - dim as f64 * 0.5f64.ln()).abs() < 1e-9);
            let [(1, cause)] = &found.invalid[..] else { panic!("{found:?}") };
            assert!(cause.starts_with(&format!("cov is {quality}")));
        }
    }
}

#[test]
fn copies_of_one_variable_have_its_probability() {
    for dim in [2, 4, 7] {
        let mut lower = vec![0.0; dim];
        let cov = equicorrelated(dim, 1.0);
        lower[1] = 1.0;
        let found = one(&lower, &vec![2.0; dim], &cov);
        assert!((found.log_value[0] - log_mass(1.0, 2.0)).abs() < 1e-12);
        lower[1] = 3.0;
        let upper: Vec<f64> = lower.iter().map(|lower| lower + 2.0).collect();
        let empty = one(&lower, &upper, &cov);
        assert!(empty.log_value[0] == -INF && empty.unconverged.is_empty());
    }
}
