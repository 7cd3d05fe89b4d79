//! Rates that bring independent gamma variates `G` to the cone `rows' G <= 0`.
//!
//! With rates `1 + rows · λ` for `λ >= 0`, the variates' likelihood ratio is bounded on the cone by
//! `Π rate^-shape`. That is Chernoff's bound, and it is convex in `λ`.

use super::linalg::{Matrix, Vector, column};
use super::simd::add_scaled;
use crate::{Result, Run};

/// Any multipliers are valid, so a rough search is enough.
const SWEEPS: usize = 20;
const BISECTIONS: usize = 60;

/// The rates of about the least bound, by descent along one multiplier at a time. One row a column.
pub fn rates(shapes: &Vector, rows: &Matrix, run: &Run) -> Result<Vector> {
    let mut rates = Vector::repeat(shapes.len(), 1.0);
    let mut multipliers = vec![0.0; rows.ncols()];
    for _ in 0..SWEEPS {
        for (index, multiplier) in multipliers.iter_mut().enumerate() {
            run.check()?;
            let row = column(rows, index);
            let terms = || row.iter().zip(&rates).zip(shapes);
            let mean_after = |step: f64| {
                terms()
                    .map(|((entry, rate), shape)| shape * entry / (rate + step * entry))
                    .sum::<f64>()
            };
            // The steps between which all rates stay positive.
            let ends = || terms().map(|((entry, rate), _)| -rate / entry);
            let mut low = ends().filter(|end| *end < 0.0).fold(-*multiplier, f64::max);
            let mut high = ends().filter(|end| *end > 0.0).fold(f64::INFINITY, f64::min);
            if high.is_infinite() || (*multiplier == 0.0 && mean_after(0.0) <= 0.0) {
                continue;
            }
            for _ in 0..BISECTIONS {
                let middle = (low + high) / 2.0;
                *if mean_after(middle) > 0.0 { &mut low } else { &mut high } = middle;
            }
            if terms().all(|((entry, rate), _)| rate + low * entry > 0.0) {
                *multiplier += low;
                add_scaled(rates.as_mut_slice(), low, row);
            }
        }
    }
    Ok(rates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_row_holds_on_average_and_an_idle_one_changes_nothing() {
        let rows = Matrix::from_column_slice(3, 2, &[1.0, -1e-9, -1e-9, 0.0, 1.0, -5.0]);
        let found = rates(&Vector::repeat(3, 2.0), &rows, &Run::new(1)).unwrap();
        assert!((found[0] / found[1] / 5e8 - 1.0).abs() < 1e-9 && found[1] == found[2]);
    }
}
