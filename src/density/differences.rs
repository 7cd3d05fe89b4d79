//! Gradients by differences, for a density that has none.

use super::{Density, Target};
use crate::numeric::linalg::column_mut;
use crate::{Matrix, Result, Run};

/// The points of one call of the density.
const BATCH: usize = 512;

impl Target {
    /// Writes the density's gradients at the chosen points, and NaN for the others.
    ///
    /// A density that has none is differenced along each axis, forward by `step`, or backward where that
    /// leaves the body. Returns the number of evaluations.
    pub fn gradients(
        &self,
        points: &[f64],
        chosen: &[bool],
        step: f64,
        out: &mut [f64],
        run: &Run,
    ) -> Result<usize> {
        let mut evaluations = chosen.iter().filter(|is_chosen| **is_chosen).count();
        if self.density.gradients_where(points, chosen, out)? {
            return Ok(evaluations);
        }
        let dim = self.dim();
        let mut logs = vec![0.0; chosen.len()];
        self.density.logs_where(points, chosen, &mut logs)?;
        out.fill(f64::NAN);
        for step in [step, -step] {
            let is_open = |&entry: &usize| logs[entry / dim].is_finite() && !out[entry].is_finite();
            let open: Vec<usize> = (0..out.len()).filter(is_open).collect();
            let cost = open.len() as f64 * (self.density.cost(dim) + self.body.costs().membership);
            let stepped = run.map(open.chunks(BATCH).collect(), cost, |entries, run| {
                let mut moved = Matrix::zeros(dim, entries.len());
                for (slot, entry) in entries.iter().enumerate() {
                    column_mut(&mut moved, slot)
                        .copy_from_slice(&points[entry / dim * dim..][..dim]);
                    moved[(entry % dim, slot)] += step;
                }
                self.logs(moved.as_slice(), run)
            })?;
            for (&entry, log) in open.iter().zip(stepped.into_iter().flatten()) {
                out[entry] = (log - logs[entry / dim]) / step;
            }
            evaluations += open.len();
        }
        Ok(evaluations)
    }
}
