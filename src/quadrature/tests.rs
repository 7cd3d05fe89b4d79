use std::f64::consts::{PI, TAU};

use super::*;
use crate::numeric::normal::log_mass;
use crate::numeric::random::{Seed, Stream, fill_normal, uniform};
use crate::numeric::simd::at_every_level;
use crate::{Matrix, Run};

const INF: f64 = f64::INFINITY;

/// The correlations of `dim` random unit vectors in `dim + spare` dimensions.
pub fn random_correlation(dim: usize, spare: usize, stream: &mut Stream) -> Matrix {
    let mut vectors = Matrix::zeros(dim + spare, dim);
    fill_normal(stream, vectors.as_mut_slice());
    vectors.column_iter_mut().for_each(|mut column| column /= column.norm());
    vectors.tr_mul(&vectors)
}

pub fn equicorrelated(dim: usize, correlation: f64) -> Matrix {
    Matrix::from_fn(dim, dim, |i, j| if i == j { 1.0 } else { correlation })
}

fn small_box(correlation: &Matrix, lower: &[f64], upper: &[f64]) -> SmallBox {
    let mut small = SmallBox::default();
    for i in 0..lower.len() {
        small.limits[i] = Interval::new(lower[i], upper[i]);
        (0..=i).for_each(|j| small.correlation[i][j] = correlation[(i, j)]);
    }
    small
}

/// Boxes with every kind of interval, from the middle to the tails.
fn random_boxes(dim: usize, count: usize) -> Vec<SmallBox> {
    let stream = &mut Seed(dim as u64).stream();
    let one = |index: usize| {
        let correlation = random_correlation(dim, index % 4, stream);
        let mut centres = vec![0.0; dim];
        fill_normal(stream, &mut centres);
        let interval = |centre: &f64| match (centre * [1.0, 1.0, 3.0][index % 3], uniform(stream)) {
            (at, 0.0..0.35) => (-INF, at),
            (at, 0.35..0.7) => (at, INF),
            (at, 0.7..0.97) => (at, at + 3.0 * uniform(stream)),
            _ => (-INF, INF),
        };
        let (lower, upper): (Vec<_>, Vec<_>) = centres.iter().map(interval).unzip();
        small_box(&correlation, &lower, &upper)
    };
    (0..count).map(one).collect()
}

fn fast(dim: usize, small: &[SmallBox], tolerance: f64) -> Vec<Option<Quadrature>> {
    let mut out = vec![None; small.len()];
    boxes(dim, small, tolerance, &mut out);
    out
}

fn slabs(rows: &Matrix, lower: &[f64], upper: &[f64]) -> Quadrature {
    let intervals: Vec<_> = lower.iter().zip(upper).map(|(&a, &b)| Interval::new(a, b)).collect();
    polyhedron(rows, &intervals, &Run::new(1)).unwrap()
}

fn careful(dim: usize, small: &SmallBox) -> Quadrature {
    let correlation = Matrix::from_fn(dim, dim, |i, j| small.correlation[i.max(j)][i.min(j)]);
    let rows = correlation.cholesky().unwrap().l().transpose();
    polyhedron(&rows, &small.limits[..dim], &Run::new(1)).unwrap()
}

#[track_caller]
fn assert_bounded(found: Quadrature, exact: f64, max_error: f64) {
    let gap = (found.log_value - exact).abs();
    assert!(gap <= found.error && found.error <= max_error, "{found:?} against {exact}: {gap:e}");
}

#[test]
fn orthants_are_exact_at_every_level() {
    at_every_level!(simd => for dim in 2..=MAX_DIM {
        let small = small_box(&equicorrelated(dim, 0.5), &vec![0.0; dim], &vec![INF; dim]);
        let mut out = [Attempt::EMPTY];
        ladder::climb_in(simd, dim, &[small], 1e-12, &mut out);
        assert_bounded(out[0].proven.unwrap(), -(dim as f64 + 1.0).ln(), 1e-12);
    });
}

#[test]
fn published_problems() {
    let entries = [1.0, 0.6, 1.0 / 3.0, 0.6, 1.0, 11.0 / 15.0, 1.0 / 3.0, 11.0 / 15.0, 1.0];
    let genz = small_box(&Matrix::from_row_slice(3, 3, &entries), &[-INF; 3], &[1.0, 4.0, 2.0]);
    for found in [fast(3, &[genz], 1e-12)[0].unwrap(), careful(3, &genz)] {
        assert!((found.log_value.exp() - 0.827_984_897_456_83).abs() < 2e-14);
    }
    let sd = |i: usize| (i as f64 + 1.0).sqrt();
    let walk = Matrix::from_fn(5, 5, |i, j| sd(i.min(j)) / sd(i.max(j)));
    let limits = |first: f64, step| [0, 1, 2, 3, 4].map(|i| (first + step * i as f64) / sd(i));
    let found = fast(5, &[small_box(&walk, &limits(-5.0, 1.0), &limits(6.0, -1.0))], 1e-11);
    assert!((found[0].unwrap().log_value.exp() - 0.474_128_390_957_6).abs() < 1e-12);
}

#[test]
fn the_two_methods_agree_within_their_errors() {
    for (dim, count) in [(1, 200), (2, 5000), (3, 500)] {
        let small = random_boxes(dim, count);
        let exact: Vec<_> = small.iter().map(|small| careful(dim, small)).collect();
        for tolerance in [1e-3, 1e-5, 1e-12] {
            let found = fast(dim, &small, tolerance);
            assert!(found.iter().flatten().count() > count / 2);
            for ((found, exact), small) in found.iter().zip(&exact).zip(&small) {
                assert!(exact.error < 1e-10 * (1.0 - exact.log_value), "{exact:?} {small:?}");
                let Some(found) = found else { continue };
                let gap = (found.log_value - exact.log_value).abs();
                assert!(found.error <= tolerance);
                assert!(gap <= found.error + exact.error, "{found:?} {exact:?} {small:?}");
            }
        }
    }
}

#[test]
fn coarse_errors_cover_in_four_and_five_dimensions() {
    for dim in [4, 5] {
        let small = random_boxes(dim, 300);
        let pairs = fast(dim, &small, 1e-5).into_iter().zip(fast(dim, &small, 1e-10));
        let pairs: Vec<_> = pairs.filter_map(|(coarse, fine)| coarse.zip(fine)).collect();
        assert!(pairs.len() > small.len() / 4);
        for (coarse, fine) in pairs {
            assert!((coarse.log_value - fine.log_value).abs() <= coarse.error + fine.error);
        }
    }
}

#[test]
fn one_factor_boxes_match_an_integral_over_the_factor() {
    const STEP: f64 = 0.05;
    let stream = &mut Seed(11).stream();
    for dim in [4, 5] {
        for mut small in random_boxes(dim, 60).into_iter().step_by(3) {
            let loadings = [(); MAX_DIM].map(|()| 1.8 * uniform(stream) - 0.9);
            small.correlation = loadings.map(|a| loadings.map(|b| a * b));
            let log_term = |factor: f64| {
                let given = |i: usize| {
                    let scaled =
                        |x: f64| (x - loadings[i] * factor) / (1.0 - loadings[i].powi(2)).sqrt();
                    log_mass(scaled(small.limits[i].lower), scaled(small.limits[i].upper))
                };
                (0..dim).map(given).sum::<f64>() - 0.5 * factor * factor
            };
            let sum: f64 = (-200..=200).map(|node| log_term(f64::from(node) * STEP).exp()).sum();
            let found = fast(dim, &[small], 1e-6)[0].unwrap();
            assert_bounded(found, (sum * STEP / TAU.sqrt()).ln(), 1e-6);
        }
    }
}

#[test]
fn a_box_does_not_depend_on_its_neighbours() {
    for dim in 1..=MAX_DIM {
        let small = random_boxes(dim, 40);
        let alone: Vec<_> = small.iter().map(|&small| fast(dim, &[small], 1e-7)[0]).collect();
        assert_eq!(fast(dim, &small, 1e-7), alone);
    }
}

#[test]
fn the_fast_rule_declines_what_it_cannot_do() {
    let hard = [
        small_box(&equicorrelated(2, -0.9), &[4.0; 2], &[INF; 2]),
        small_box(&equicorrelated(2, 0.5), &[0.0; 2], &[1e-18, INF]),
        small_box(&equicorrelated(2, 1.0), &[0.0; 2], &[INF; 2]),
        small_box(&equicorrelated(2, 1.5), &[0.0; 2], &[INF; 2]),
    ];
    assert_eq!(fast(2, &hard, 1e-12), [None; 4]);
    let reversed = small_box(&equicorrelated(2, 0.5), &[1.0; 2], &[0.0, INF]);
    assert_eq!(fast(2, &[reversed], 1e-12), [Some(Quadrature::ZERO)]);
}

#[test]
fn both_far_tails() {
    // By 30-digit quadrature over the common factor.
    let cases = [
        (2, 9.0, -59.329_137_361_148_36),
        (3, 9.0, -67.802_465_453_535_29),
        (3, 35.0, -929.756_538_928_178_4),
    ];
    for (dim, limit, exact) in cases {
        for (lower, upper) in [(limit, INF), (-INF, -limit)] {
            let small = small_box(&equicorrelated(dim, 0.5), &vec![lower; dim], &vec![upper; dim]);
            assert_bounded(careful(dim, &small), exact, 3e-12);
        }
    }
    for limit in [1e3, 1e10, 1e100] {
        let found = careful(2, &small_box(&equicorrelated(2, 0.5), &[limit; 2], &[INF; 2]));
        assert!((found.log_value / (limit * limit / -1.5) - 1.0).abs() < 1e-4, "{found:?}");
    }
}

#[test]
fn nearly_singular_orthants() {
    for gap in [1e-3, 1e-6, 1e-14] {
        for r in [gap - 1.0, 1.0 - gap] {
            let across = f64::sqrt((1.0 - r) * (1.0 + r));
            let wedge = (across.atan2(-r) / TAU).ln();
            let rows = Matrix::from_column_slice(2, 2, &[1.0, 0.0, r, across]);
            assert_bounded(slabs(&rows, &[0.0; 2], &[INF; 2]), wedge, 1e-12);
            let rows =
                Matrix::from_column_slice(3, 3, &[1.0, 0.0, 0.0, r, across, 0.0, 0.0, 0.6, 0.8]);
            let angles = across.atan2(-r) + (0.6 * across).asin();
            assert_bounded(slabs(&rows, &[0.0; 3], &[INF; 3]), (angles / (2.0 * TAU)).ln(), 1e-12);
        }
    }
}

#[test]
fn narrow_intervals_keep_their_width() {
    let half_line = slabs(&Matrix::identity(2, 2), &[0.0; 2], &[1e-18, INF]);
    assert_bounded(half_line, (0.5e-18 / TAU.sqrt()).ln(), 1e-12);
    let factor = equicorrelated(3, 0.5).cholesky().unwrap().l().transpose();
    let narrow = Interval { lower: 1.0, upper: 1.0, width: 1e-18 };
    let point = polyhedron(&factor, &[narrow; 3], &Run::new(1)).unwrap();
    assert_bounded(point, (1e-54 / (0.5 * TAU.powi(3)).sqrt()).ln() - 0.75, 1e-12);
}

#[test]
fn more_rows_than_dimensions() {
    let diagonal = 0.5f64.sqrt();
    let rows = Matrix::from_column_slice(2, 3, &[1.0, 0.0, 0.0, 1.0, diagonal, -diagonal]);
    assert_bounded(slabs(&rows, &[-INF; 3], &[0.0; 3]), 0.125f64.ln(), 1e-12);
    assert_eq!(slabs(&rows, &[0.0, -INF, -INF], &[INF, 0.0, 0.0]), Quadrature::ZERO);
    assert_eq!(slabs(&rows, &[1.0, -INF, -INF], &[INF, 0.0, 0.0]), Quadrature::ZERO);

    // The six differences of four variables, in a basis of the contrasts.
    let corners = [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];
    let pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)];
    let rows = Matrix::from_fn(3, 6, |axis, row| {
        (corners[pairs[row].0][axis] - corners[pairs[row].1][axis]) / 8f64.sqrt()
    });
    assert_bounded(slabs(&rows, &[0.0; 6], &[INF; 6]), -(24f64.ln()), 1e-12);
    let tukey = slabs(&rows, &[-2.569_031_773; 6], &[2.569_031_773; 6]);
    assert!((tukey.log_value.exp() - 0.95).abs() < 1e-10 && tukey.error < 1e-12);
    let cycle = slabs(&rows, &[0.0, -INF, -INF, 0.0, -INF, -INF], &[INF, 0.0, INF, INF, INF, INF]);
    assert_eq!(cycle, Quadrature::ZERO);
}

#[test]
fn cutting_a_polyhedron_splits_its_mass() {
    let stream = &mut Seed(7).stream();
    for case in 0..40 {
        let rank = 2 + case % 2;
        let count = 4 + case % 3;
        let mut rows = Matrix::zeros(rank, count);
        fill_normal(stream, rows.as_mut_slice());
        rows.column_iter_mut().for_each(|mut column| column /= column.norm());
        // A small set around a point that may be far out.
        let heights = rows.row(0) * (case as f64);
        let mut lower: Vec<f64> = heights.iter().map(|height| height - uniform(stream)).collect();
        let mut upper = vec![INF; count];
        let whole = slabs(&rows, &lower, &upper);
        let cut = lower[0] + 0.1;
        upper[0] = cut;
        let below = slabs(&rows, &lower, &upper);
        lower[0] = cut;
        upper[0] = INF;
        let above = slabs(&rows, &lower, &upper);
        let sum: f64 =
            [below, above].iter().map(|part| (part.log_value - whole.log_value).exp()).sum();
        let error = whole.error + below.error.max(above.error);
        assert!(
            (sum - 1.0).abs() <= error && error < 1e-10 * (1.0 - whole.log_value),
            "case {case}: {sum}, {error:e}"
        );
    }
}

fn student_tail(df: f64, limit: f64) -> Quadrature {
    student_tail_within(df, limit, 0.0)
}

fn student_tail_within(df: f64, limit: f64, slack: f64) -> Quadrature {
    let tails = |scales: &[f64], out: &mut [Quadrature]| {
        for (out, scale) in out.iter_mut().zip(scales) {
            *out = Quadrature { log_value: log_mass(limit * scale, INF), error: 0.0 };
        }
        Ok(())
    };
    student_within(df, slack, tails).unwrap().0
}

#[test]
fn student_tails() {
    // From the incomplete beta function at 30 digits.
    let cases = [
        (0.01, 3.0, -0.734_052_591_428_649_9),
        (0.01, 1e100, -3.025_648_771_103_783),
        (0.5, 2.0, -1.501_671_789_658_613_4),
        (1.0, 1e200, -(PI * 1e200).ln()),
        (3.0, 1e6, -41.348_808_234_851_82),
        (12.0, 0.5, -1.161_364_444_346_442_7),
        (40.0, 30.0, -65.888_949_043_434_16),
        (1e4, 50.0, -1_120.437_570_855_082_4),
    ];
    for (df, limit, exact) in cases {
        assert_bounded(student_tail(df, limit), exact, 1e-11);
        for slack in [1e-6, 1e-3] {
            assert_bounded(student_tail_within(df, limit, slack), exact, 2.0 * slack);
        }
    }
    for df in [0.01, 0.3, 2.0, 29.0, 31.0, 1e5, 1e12, 1e300] {
        assert_bounded(student_tail(df, 0.0), 0.5f64.ln(), 1e-11);
    }
    assert_eq!(student_tail(3.0, INF), Quadrature::ZERO);
    assert!(student(0.0, |_, _| Ok(())).is_err());
}
