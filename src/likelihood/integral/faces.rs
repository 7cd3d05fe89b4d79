//! The gradient of a small box's log probability, from its faces and edges.
//!
//! The derivative in a limit is the density there times the conditional probability of the rest,
//! and that in a correlation is the same for a pair of limits (Plackett 1954, Biometrika 41).

use super::standard::{Standard, log_values, unexplained};
use super::{Likelihoods, LimitSlopes};
use crate::numeric::normal::LN_SQRT_2PI;
use crate::quadrature::MAX_RANK;
use crate::{Result, Run};

/// The term of one limit in a derivative, but for the conditional probability that multiplies it.
struct Face {
    /// Of its box.
    index: usize,
    variable: usize,
    /// -1 at a lower limit and 1 at an upper one.
    sign: f64,
    /// The log of the density over the box's probability.
    log_ratio: f64,
}

impl Face {
    /// The whole term, given the log of the conditional probability.
    fn term(&self, log_given: f64) -> f64 {
        // A limit so remote that its density vanishes can leave the conditional probability undefined.
        self.sign * (self.log_ratio + log_given).exp().max(0.0)
    }
}

/// The same for a limit of a face's variable together with one of an earlier variable.
struct Edge {
    /// With the sign and the density of both limits.
    face: Face,
    earlier: usize,
}

/// Writes the gradients of these members, which have their log values and were standardised by
/// `scales`.
pub fn differentiate<const N: usize>(
    members: &[usize],
    cases: &[Standard<N>],
    scales: &[[f64; N]],
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let mut wide = cases.to_vec();
    let mut logs = members.iter().map(|&member| out.log_value[member]).collect::<Vec<_>>();
    let live: Vec<usize> = (0..cases.len()).filter(|&index| logs[index].is_finite()).collect();
    // Only the careful rule reaches intervals so narrow that their two faces cancel.
    if N <= MAX_RANK {
        let (narrow, widened): (Vec<usize>, Vec<_>) =
            live.iter().filter_map(|&index| Some((index, cases[index].widened()?))).unzip();
        for ((index, log), case) in
            narrow.into_iter().zip(log_values(N, &widened, run)?).zip(widened)
        {
            wide[index] = case;
            logs[index] = log;
        }
    }

    let room = N * cases.len();
    let mut faces = Vec::with_capacity(room);
    let mut on_faces = Vec::with_capacity(room);
    let mut edges = Vec::with_capacity(room);
    let mut on_edges = Vec::with_capacity(room);
    for &index in &live {
        let case = &wide[index];
        for i in 0..N {
            for (sign, value) in case.ends(i) {
                let rest = case.given(N, i, value);
                let log_ratio = -0.5 * value * value - LN_SQRT_2PI - logs[index];
                faces.push(Face { index, variable: i, sign, log_ratio });
                on_faces.push(rest);
                for j in 0..i {
                    for (other_sign, value) in rest.ends(j) {
                        let sign = sign * other_sign;
                        let log_ratio = log_ratio - 0.5 * value * value - LN_SQRT_2PI;
                        edges.push(Edge {
                            face: Face { index, variable: i, sign, log_ratio },
                            earlier: j,
                        });
                        on_edges.push(rest.given(N - 1, j, value));
                    }
                }
            }
        }
    }
    let mut by_lower = vec![[0.0; N]; cases.len()];
    let mut by_upper = by_lower.clone();
    let mut by_correlation = vec![[[0.0; N]; N]; cases.len()];
    for (face, log) in faces.iter().zip(log_values(N - 1, &on_faces, run)?) {
        let by_limit = if face.sign < 0.0 { &mut by_lower } else { &mut by_upper };
        by_limit[face.index][face.variable] = face.term(log);
    }
    for (Edge { face, earlier }, log) in
        edges.iter().zip(log_values(N.saturating_sub(2), &on_edges, run)?)
    {
        let (i, j) = (face.variable, *earlier);
        let slope = face.term(log) / unexplained(wide[face.index].correlation[i][j]).sqrt();
        by_correlation[face.index][i][j] += slope;
        by_correlation[face.index][j][i] += slope;
    }

    for index in live {
        let case = &wide[index];
        let scale = &scales[index];
        let first = members[index] * N;
        for i in 0..N {
            let (lower, upper) = (by_lower[index][i], by_upper[index][i]);
            let mut slopes = LimitSlopes { lower, upper, slide: lower + upper };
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
