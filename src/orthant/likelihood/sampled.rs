//! Likelihoods in four or more dimensions: from covariances to the integrator's terms and back.

use super::genz::{Problem, Variable, integrate};
use super::{Batch, Likelihoods};
use crate::numeric::linalg::{Triangle, product, transposed, view};
use crate::numeric::simd::{dot, vectorized};
use crate::{Matrix, Result, Run};

/// Fills in the results of a batch.
pub fn fill(batch: &Batch, out: &mut Likelihoods, run: &Run) -> Result<()> {
    let (dim, run) = (batch.dim, &run.single_threaded());
    let lattice = crate::numeric::lattice::Lattice::at_most(batch.points.unwrap_or(1024.0) / 8.0);
    let (size, generator) = (lattice.size, &lattice.generator(dim)[..]);
    let (mut cov, mut deviations) = (Matrix::zeros(dim, dim), vec![0.0; dim]);
    let mut factor;
    let mut problem = Problem { variables: Vec::new(), loadings: Vec::new(), size, generator };
    for row in 0..out.log_value.len() {
        run.check()?;
        {
            let read = batch.read_cov(row, cov.as_mut_slice(), &mut deviations);
            let (Ok(()), Some(found)) = (&read, Triangle::cholesky(cov.clone(), run)?) else {
                let error = read.err().unwrap_or_else(|| batch.not_definite(cov.as_slice(), run));
                out.invalid.push((row, error.to_string()));
                continue;
            };
            factor = found;
            let l = &factor.0;
            problem.loadings.clear();
            problem
                .loadings
                .extend((0..dim).flat_map(|i| (0..i).map(move |j| l[(i, j)] / l[(i, i)])));
        }
        if (0..dim).any(|i| batch.limits(row, i)[2] == 0.0) {
            continue;
        }
        problem.variables.clear();
        problem.variables.extend((0..dim).map(|i| {
            let [lower, upper, width] = batch.limits(row, i).map(|x| x / factor.0[(i, i)]);
            Variable { lower, upper, width }
        }));
        let seed = (batch.seed)(row);
        let found = vectorized!(simd => integrate(simd, &problem, seed, batch.gradient, run))?;
        (out.log_value[row], out.log_stderr[row]) = (found.log_value, found.log_stderr);
        if found.slopes.is_empty() {
            continue;
        }
        let mut by_factor = Matrix::zeros(dim, dim);
        for (i, (slopes, variable)) in found.slopes.iter().zip(&problem.variables).enumerate() {
            let scale = 1.0 / factor.0[(i, i)];
            slopes.write(row * dim + i, scale, out);
            let by_loading = &found.by_loading[Problem::loadings_of(i)];
            for (j, slope) in by_loading.iter().enumerate() {
                by_factor[(i, j)] = slope * scale;
            }
            // The diagonal entry divides the limits and the loadings alike.
            let stretch = slopes.stretch(variable.lower, variable.upper, variable.width)
                + dot(by_loading, &problem.loadings[Problem::loadings_of(i)]);
            by_factor[(i, i)] = -stretch * scale;
        }
        let by_cov = through_cholesky(&factor, &by_factor, run)?;
        out.cov[row * dim * dim..][..dim * dim].copy_from_slice(by_cov.as_slice());
    }
    Ok(())
}

/// The symmetric gradient in `L L'` from the gradient `G` in `L`.
///
/// It is `L'⁻¹ S L⁻¹ / 2`, where `S` is the symmetric matrix with the lower triangle of `L' G`.
fn through_cholesky(factor: &Triangle, by_factor: &Matrix, run: &Run) -> Result<Matrix> {
    let mut gradient = product(transposed(&factor.0), view(by_factor), run)?;
    gradient.fill_upper_triangle_with_lower_triangle();
    gradient *= 0.5;
    factor.solve_transposed(&mut gradient, run)?;
    gradient.transpose_mut();
    factor.solve_transposed(&mut gradient, run)?;
    gradient.fill_upper_triangle_with_lower_triangle();
    Ok(gradient)
}
