//! The gradient of a small box's log probability, from its faces and edges.
//!
//! The derivative in a limit is the density there times the conditional probability of the rest,
//! and that in a correlation is the same for a pair of limits (Plackett 1954, Biometrika 41).

use super::standard::{Standard, log_values, unexplained};
use super::{Likelihoods, Slopes};
use crate::numeric::normal::LN_SQRT_2PI;
use crate::quadrature::MAX_RANK;
use crate::{Result, Run};

/// One term of a derivative, but for the conditional probability that multiplies it.
struct Face {
    index: usize,
    /// A variable, and its side or a second variable.
    place: (usize, usize),
    sign: f64,
    /// The log of the density over the box's probability.
    log_ratio: f64,
}

/// Writes the gradients of these rows, which have their log values and were standardised by `scales`.
pub fn differentiate<const N: usize>(
    rows: &[usize],
    cases: &[Standard<N>],
    scales: &[[f64; N]],
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let mut wide = cases.to_vec();
    let mut logs = rows.iter().map(|&row| out.log_value[row]).collect::<Vec<_>>();
    let live: Vec<usize> = (0..cases.len()).filter(|&index| logs[index].is_finite()).collect();
    // Only the careful rule reaches intervals so narrow that their two faces cancel.
    if N <= MAX_RANK {
        let (narrow, widened): (Vec<usize>, Vec<_>) =
            live.iter().filter_map(|&index| Some((index, cases[index].widened()?))).unzip();
        for ((index, log), case) in
            narrow.into_iter().zip(log_values(N, &widened, run)?).zip(widened)
        {
            (wide[index], logs[index]) = (case, log);
        }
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
        let (case, scale, first) = (&wide[index], &scales[index], rows[index] * N);
        for i in 0..N {
            let (lower, upper) = (by_limit[index][0][i], by_limit[index][1][i]);
            let mut slopes = Slopes { lower, upper, slide: lower + upper };
            let mut stretch = slopes.stretch(case.limits[i]);
            let cov = &mut out.cov[(first + i) * N..][..N];
            for (j, slope) in by_correlation[index][i].iter().enumerate() {
                cov[j] = 0.5 * slope * (scale[i] * scale[j]);
                stretch += slope * case.correlation[i][j];
            }
            cov[i] = -0.5 * stretch * scale[i] * scale[i];
            let width = case.limits[i].width;
            let true_width = cases[index].limits[i].width;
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
