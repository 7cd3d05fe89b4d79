//! Likelihoods in up to three dimensions, by quadrature.
//!
//! The derivative in a limit is the density there times the conditional probability of the rest,
//! and that in a correlation is the same for a pair of limits (Plackett 1954, Biometrika 41).

use super::{Batch, Likelihoods, Slopes};
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::linalg::column;
use crate::numeric::normal::{LN_SQRT_2PI, log_masses};
use crate::orthant::low::{Quadrature, SmallBox, boxes, intervals, nearest_parallel, polyhedron};
use crate::orthant::precise;
use crate::{Matrix, Result, Run};

/// The relative error asked of the fast rule.
const TOLERANCE: f64 = 1e-12;
/// Rows in work at once.
const BLOCK: usize = 128;
/// On a narrower interval the terms of the two limits cancel, so the gradient is taken on one this
/// wide, in units over which the density changes. Either effect costs about the seventh digit.
const LEAST_WIDTH: f64 = 1e-3;

/// A standardised box, in as many leading entries as it has variables.
#[derive(Clone, Copy)]
struct Standard<const N: usize> {
    /// The lower limit, upper limit and width of each variable.
    limits: [[f64; 3]; N],
    correlation: [[f64; N]; N],
}

/// One minus the square, without cancellation.
fn unexplained(correlation: f64) -> f64 {
    (1.0 - correlation) * (1.0 + correlation)
}

impl<const N: usize> Standard<N> {
    /// The Cholesky factor of the leading correlations; not definite if a diagonal entry is not positive.
    fn factor(&self, dim: usize) -> [[f64; 3]; 3] {
        let r = |i: usize, j: usize| if i < dim { self.correlation[i][j] } else { 0.0 };
        let second = unexplained(r(1, 0)).sqrt();
        let across = if dim > 2 { (-r(2, 0)).mul_add(r(1, 0), r(2, 1)) / second } else { 0.0 };
        let third = (unexplained(r(2, 0)) - across * across).sqrt();
        [[1.0, 0.0, 0.0], [r(1, 0), second, 0.0], [r(2, 0), across, third]]
    }

    /// Unit vectors, one a column, with the leading correlations.
    fn normals(&self, dim: usize) -> Matrix {
        let factor = self.factor(dim);
        Matrix::from_fn(dim, dim, |axis, row| factor[row][axis])
    }

    /// The same from the covariance as it was given, with the digits that correlations lose near ±1.
    fn precise_normals(&self, cov: &[f64]) -> Matrix {
        let entry = |i: usize, j: usize| cov[i * N + j] + 0.5 * (cov[j * N + i] - cov[i * N + j]);
        let cov = Matrix::from_fn(N, N, |i, j| entry(i.max(j), i.min(j)));
        let rough = self.normals(N);
        let mut pivots: [usize; N] = std::array::from_fn(|i| i);
        if let Some((pair, _)) = nearest_parallel(N, |i| column(&rough, i)) {
            pivots.swap(0, pair[0]);
        }
        precise::cholesky(&cov, &pivots).map_or(rough, |root| root.map(DoubleDouble::rounded))
    }

    /// The square root of the determinant, or NaN.
    fn volume(&self) -> f64 {
        let factor = self.factor(N);
        factor[1][1] * factor[2][2]
    }

    /// The box of the other variables, in their order, given that this one of `dim` is at `value`.
    #[inline(always)]
    fn given(&self, dim: usize, variable: usize, value: f64) -> Self {
        let (mut rest, along) = (*self, &self.correlation[variable]);
        let mut scale = [0.0; N];
        for i in 0..dim - 1 {
            let own = i + usize::from(i >= variable);
            scale[i] = 1.0 / unexplained(along[own]).sqrt();
            let ([lower, upper, width], mean) = (self.limits[own], along[own] * value);
            rest.limits[i] = [lower - mean, upper - mean, width].map(|x| x * scale[i]);
            for j in 0..i {
                let other = j + usize::from(j >= variable);
                let covariance = self.correlation[own][other] - along[own] * along[other];
                let most = 1.0 - f64::EPSILON;
                let correlation = (covariance * scale[i] * scale[j]).clamp(-most, most);
                (rest.correlation[i][j], rest.correlation[j][i]) = (correlation, correlation);
            }
        }
        rest
    }

    /// The finite limits of a variable: 0 for the lower or 1 for the upper, and the value.
    fn ends(&self, variable: usize) -> impl Iterator<Item = (usize, f64)> + use<N> {
        let [lower, upper, _] = self.limits[variable];
        [(0, lower), (1, upper)].into_iter().filter(|end| end.1.is_finite())
    }

    /// The box with no interval below [`LEAST_WIDTH`], if it had one.
    fn widened(&self) -> Option<Self> {
        let (mut wide, mut changed) = (*self, false);
        for limits in wide.limits.iter_mut().filter(|limits| limits[2] < LEAST_WIDTH) {
            let middle = limits[0] + 0.5 * limits[2];
            let least = LEAST_WIDTH * self.volume() / middle.abs().max(1.0);
            let (lower, upper) = (middle - 0.5 * least, middle + 0.5 * least);
            if limits[2] < upper - lower {
                (*limits, changed) = ([lower, upper, upper - lower], true);
            }
        }
        changed.then_some(wide)
    }
}

/// The probabilities of boxes in their leading `dim` variables. Where the fast rule declines,
/// `normals` gives unit vectors with the correlations of the case of that index.
fn probabilities<const N: usize>(
    dim: usize,
    cases: &[Standard<N>],
    normals: impl Fn(usize) -> Matrix,
    run: &Run,
) -> Result<Vec<Quadrature>> {
    if dim == 1 {
        return Ok(intervals(cases.iter().map(|case| case.limits[0])));
    }
    let mut small = vec![SmallBox::default(); cases.len()];
    for (small, case) in small.iter_mut().zip(cases) {
        for i in 0..N {
            [small.lower[i], small.upper[i], small.width[i]] = case.limits[i];
            small.correlation[i][..N].copy_from_slice(&case.correlation[i]);
        }
    }
    let mut fast = vec![None; cases.len()];
    boxes(dim, &small, TOLERANCE, &mut fast);
    let careful = |index: usize| {
        run.check()?;
        let SmallBox { lower, upper, width, .. } = &small[index];
        polyhedron(&normals(index), &lower[..dim], &upper[..dim], &width[..dim], run)
    };
    fast.into_iter()
        .enumerate()
        .map(|(index, fast)| fast.map_or_else(|| careful(index), Ok))
        .collect()
}

/// The log probabilities of the boxes that make up a gradient, which needs no error bound.
fn log_values<const N: usize>(dim: usize, cases: &[Standard<N>], run: &Run) -> Result<Vec<f64>> {
    let mut logs = vec![0.0; cases.len()];
    if dim == 1 {
        log_masses(&cases.iter().map(|case| case.limits[0]).collect::<Vec<_>>(), &mut logs);
    }
    if dim <= 1 {
        return Ok(logs);
    }
    let found = probabilities(dim, cases, |index| cases[index].normals(dim), run)?;
    Ok(found.iter().map(|found| found.log_value).collect())
}

/// Fills in the results of a batch of `N` dimensions.
pub fn fill<const N: usize>(batch: &Batch, out: &mut Likelihoods, run: &Run) -> Result<()> {
    let count = out.log_value.len();
    let mut case = Standard { limits: [[0.0; 3]; N], correlation: [[1.0; N]; N] };
    let (mut cov, mut deviations, mut scale) = ([[0.0; N]; N], [0.0; N], [0.0; N]);
    let (mut cases, mut scales) = (Vec::new(), Vec::new());
    for start in (0..count).step_by(BLOCK) {
        run.check()?;
        cases.clear();
        scales.clear();
        for row in start..count.min(start + BLOCK) {
            if batch.has_new_cov(row) {
                let read = batch.read_cov(row, cov.as_flattened_mut(), &mut deviations);
                scale = deviations.map(f64::recip);
                for i in 0..N {
                    for j in 0..i {
                        let r = cov[i][j] * scale[i] * scale[j];
                        (case.correlation[i][j], case.correlation[j][i]) = (r, r);
                    }
                }
                let volume = case.volume();
                if read.is_err() || volume.is_nan() || volume <= 0.0 || deviations.contains(&0.0) {
                    let error =
                        read.err().unwrap_or_else(|| batch.not_definite(cov.as_flattened(), run));
                    let last = if batch.has_new_cov(1) { row + 1 } else { count };
                    out.invalid.extend((row..last).map(|row| (row, error.to_string())));
                    (scale, case.correlation) = (
                        [1.0; N],
                        std::array::from_fn(|i| std::array::from_fn(|j| f64::from(i == j))),
                    );
                }
            }
            case.limits = std::array::from_fn(|i| batch.limits(row, i).map(|x| x * scale[i]));
            cases.push(case);
            scales.push(scale);
        }
        let precise = |index: usize| cases[index].precise_normals(batch.cov(start + index));
        for (row, found) in (start..).zip(probabilities(N, &cases, precise, run)?) {
            (out.log_value[row], out.log_stderr[row]) = (found.log_value, found.error);
        }
        if batch.gradient {
            differentiate(start, &cases, &scales, out, run)?;
        }
    }
    Ok(())
}

/// One term of a derivative, but for the conditional probability that multiplies it.
struct Face {
    index: usize,
    /// A variable, and its side or a second variable.
    place: (usize, usize),
    sign: f64,
    /// The log of the density over the box's probability.
    log_ratio: f64,
}

/// Writes the gradients of the rows from `start` on.
fn differentiate<const N: usize>(
    start: usize,
    cases: &[Standard<N>],
    scales: &[[f64; N]],
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let mut wide = cases.to_vec();
    let mut logs = out.log_value[start..][..cases.len()].to_vec();
    let live: Vec<usize> = (0..cases.len()).filter(|&index| logs[index].is_finite()).collect();
    let (narrow, widened): (Vec<usize>, Vec<_>) =
        live.iter().filter_map(|&index| Some((index, cases[index].widened()?))).unzip();
    for ((index, log), case) in narrow.into_iter().zip(log_values(N, &widened, run)?).zip(widened) {
        (wide[index], logs[index]) = (case, log);
    }

    let room = N * cases.len();
    let (mut faces, mut on_faces) = (Vec::with_capacity(room), Vec::with_capacity(room));
    let (mut edges, mut on_edges) = (Vec::with_capacity(room), Vec::with_capacity(room));
    for &index in &live {
        let case = &wide[index];
        for i in 0..N {
            for (side, value) in case.ends(i) {
                let (rest, sign) = (case.given(N, i, value), [-1.0, 1.0][side]);
                let log_ratio = -0.5 * value * value - LN_SQRT_2PI - logs[index];
                faces.push(Face { index, place: (i, side), sign, log_ratio });
                on_faces.push(rest);
                for j in 0..i {
                    for (side, value) in rest.ends(j) {
                        let sign = sign * [-1.0, 1.0][side];
                        let log_ratio = log_ratio - 0.5 * value * value - LN_SQRT_2PI;
                        edges.push(Face { index, place: (i, j), sign, log_ratio });
                        on_edges.push(rest.given(N - 1, j, value));
                    }
                }
            }
        }
    }
    let mut by_limit = vec![[[0.0; N]; 2]; cases.len()];
    let mut by_correlation = vec![[[0.0; N]; N]; cases.len()];
    // A limit so remote that its density vanishes can leave the conditional probability undefined.
    let term = |face: &Face, log: f64| face.sign * (face.log_ratio + log).exp().max(0.0);
    for (face, log) in faces.iter().zip(log_values(N - 1, &on_faces, run)?) {
        by_limit[face.index][face.place.1][face.place.0] = term(face, log);
    }
    for (edge, log) in edges.iter().zip(log_values(N.saturating_sub(2), &on_edges, run)?) {
        let (i, j) = edge.place;
        let slope = term(edge, log) / unexplained(wide[edge.index].correlation[i][j]).sqrt();
        by_correlation[edge.index][i][j] += slope;
        by_correlation[edge.index][j][i] += slope;
    }

    for index in live {
        let (case, scale, first) = (&wide[index], &scales[index], (start + index) * N);
        for i in 0..N {
            let (lower, upper) = (by_limit[index][0][i], by_limit[index][1][i]);
            let mut slopes = Slopes { lower, upper, slide: lower + upper };
            let [low, high, width] = case.limits[i];
            let mut stretch = slopes.stretch(low, high, width);
            let cov = &mut out.cov[(first + i) * N..][..N];
            for (j, slope) in by_correlation[index][i].iter().enumerate() {
                cov[j] = 0.5 * slope * (scale[i] * scale[j]);
                stretch += slope * case.correlation[i][j];
            }
            cov[i] = -0.5 * stretch * scale[i] * scale[i];
            let true_width = cases[index].limits[i][2];
            if true_width < width {
                // A narrow interval's probability is proportional to its width.
                let opening = 0.5 * (upper - lower) * width / true_width;
                slopes.lower = 0.5 * slopes.slide - opening;
                slopes.upper = 0.5 * slopes.slide + opening;
            }
            slopes.write(first + i, scale[i], out);
        }
    }
    Ok(())
}
