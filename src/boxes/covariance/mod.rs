//! The covariance of the rows of a box, and the standard form that it gives their limits.

mod factored;
mod rows;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use self::factored::Factored;
use super::Event;
use super::dependence::{Dependence, submatrix};
use super::limits::{Cancellation, Centered, RowMean};
use super::multiples::{self, Multiple};
use crate::body::TOLERANCE;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::Triangle;
use crate::numeric::noncentrality::{ALL_SCALES, Noncentrality, scales_within};
use crate::numeric::semidefinite::{Root, check_entries, checked_deviation, correlations};
use crate::{Error, Matrix, Result, Run};

/// The error that rounding leaves in a correlation, with a margin.
const ROUNDING: f64 = 16.0 * f64::EPSILON;
/// A Gaussian limit further away is infinite, since not even the log of its tail is a double.
const FARTHEST: f64 = 1e150;
/// Beside a greater noncentrality, a limit would keep less than half of its digits.
const MAX_SHIFT: f64 = 1e8;

/// The limits of all rows about their means. Constant rows and multiples are left with none.
struct CenteredRows {
    rows: Vec<Centered>,
    /// The equalities that the density lies on, each with its limit less its mean.
    equalities: Vec<(usize, f64)>,
    /// Some constant row breaks its limits.
    is_broken: bool,
    /// The scales of a noncentral t at which the rows of no variance keep to their limits.
    scales: Interval,
}

/// The covariance of the rows of a box, ready for many sets of limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Covariance {
    /// Exactly 0 for a constant row.
    deviations: Vec<f64>,
    /// One for each row, or none if no terms can cancel.
    cancellations: Vec<Cancellation>,
    dependence: Dependence,
    multiples: Vec<Multiple>,
    /// Set once the whole matrix has proved semidefinite.
    #[serde(skip)]
    checked: OnceLock<()>,
}

impl Covariance {
    /// Of the coordinates themselves. `matrix` may be singular.
    pub fn new(mut matrix: Matrix) -> Result<Self> {
        let mut deviations = vec![0.0; matrix.nrows()];
        check_entries(matrix.as_mut_slice(), &mut deviations)?;
        let multiples = multiples::among_coordinates(&matrix, &deviations);
        Ok(Self::of_coordinates(deviations, Dependence::Covariance(matrix), multiples))
    }

    /// Of independent coordinates with unit variance.
    pub fn identity(dim: usize) -> Self {
        Self::of_coordinates(vec![1.0; dim], Dependence::Independent, Vec::new())
    }

    /// Of independent coordinates.
    pub fn diagonal(variances: &[f64]) -> Result<Self> {
        let checked = |(index, &variance): (usize, &f64)| checked_deviation(variance, index);
        let deviations = variances.iter().enumerate().map(checked).collect::<Result<_>>()?;
        Ok(Self::of_coordinates(deviations, Dependence::Independent, Vec::new()))
    }

    fn of_coordinates(
        deviations: Vec<f64>,
        dependence: Dependence,
        multiples: Vec<Multiple>,
    ) -> Self {
        Self {
            deviations,
            cancellations: Vec::new(),
            dependence,
            multiples,
            checked: OnceLock::new(),
        }
    }

    /// The share of its spread up to which any row's deviation counts as 0: within the tolerance
    /// for equalities, or no more than rounding in double precision can give it.
    ///
    /// An error `e` in the correlations moves their root by `e / least_deviation`. That also holds
    /// if the error itself became the last pivot, whose deviation is then `√e`.
    pub fn negligible_share(least_deviation: f64) -> f64 {
        TOLERANCE.max(ROUNDING / least_deviation)
    }

    /// The equalities among the rows that the density lies on, each with its limit less its mean.
    /// `None` if a row that does not vary breaks its limits. `rows` holds one after another.
    pub fn equalities(
        &self,
        lower: &[f64],
        upper: &[f64],
        rows: &[f64],
        mean: &[f64],
    ) -> Result<Option<Vec<(usize, f64)>>> {
        let row_mean = |row: usize| RowMean::Product(&rows[row * mean.len()..][..mean.len()], mean);
        let limits = self.limits(lower, upper, row_mean, &[])?;
        Ok((!limits.is_broken).then_some(limits.equalities))
    }

    /// The one place that decides which rows are constant, and whether those keep to their limits.
    fn limits<'a>(
        &self,
        lower: &[f64],
        upper: &[f64],
        mean: impl Fn(usize) -> RowMean<'a>,
        shifts: &[RowMean],
    ) -> Result<CenteredRows> {
        let centered = |row: usize| Centered::new(lower[row], upper[row], mean(row).value());
        let mut rows: Vec<Centered> = (0..self.deviations.len()).map(centered).collect();
        for &Multiple { row, original, factor } in &self.multiples {
            if !shifts.is_empty() && !shifts[row].is_multiple_of(shifts[original], factor) {
                continue;
            }
            let implied = std::mem::replace(&mut rows[row], Centered::line()).over(factor);
            rows[original] = rows[original].intersect(implied);
        }
        let mut equalities = Vec::new();
        let mut is_broken = false;
        let mut undecided = None;
        let mut allowed = ALL_SCALES;
        for (row, (limits, &deviation)) in rows.iter_mut().zip(&self.deviations).enumerate() {
            let scales = self.cancellations.get(row).copied().unwrap_or_default();
            if let Some(shift) = shifts.get(row).filter(|shift| !shift.is_zero()) {
                if deviation > 0.0 {
                    continue;
                }
                let own = scales_within(limits.standardized(1.0), shift.value().rounded());
                allowed = allowed.intersect(own);
                is_broken |= allowed.width == 0.0;
            } else if deviation < scales.noise && scales.is_equality(*limits, mean(row)) {
                // Only an equality turns on whether so small a variance is real. Other rows keep theirs.
                match scales.lies_on(*limits, mean(row)) {
                    Ok(true) => equalities.push((row, limits.lower.rounded())),
                    Ok(false) => is_broken = true,
                    Err(error) => undecided = Some(error),
                }
            } else if deviation == 0.0 {
                is_broken |= !scales.is_within(*limits, mean(row));
            } else {
                continue;
            }
            *limits = Centered::line();
        }
        match undecided {
            Some(error) if !is_broken => Err(error),
            _ => Ok(CenteredRows { rows, equalities, is_broken, scales: allowed }),
        }
    }

    /// Vectors, one a column and as short as the rank allows, whose inner products are `matrix`.
    pub fn root(matrix: Matrix, run: &Run) -> Result<Matrix> {
        Ok(Factored::new(matrix, run)?.root())
    }

    /// The box between those limits, for rows with those means.
    pub fn event(
        &self,
        lower: &[f64],
        upper: &[f64],
        mean: &[f64],
        df: f64,
        run: &Run,
    ) -> Result<Event> {
        self.event_about(lower, upper, |row| RowMean::Coordinate(mean[row]), &[], df, run)
    }

    /// The same, for means that may be sums. A noncentral t has one of the `shifts` for each row.
    pub fn event_about<'a>(
        &self,
        lower: &[f64],
        upper: &[f64],
        mean: impl Fn(usize) -> RowMean<'a>,
        shifts: &[RowMean],
        df: f64,
        run: &Run,
    ) -> Result<Event> {
        let count = self.deviations.len();
        let CenteredRows { rows: limits, is_broken: mut is_empty, scales, .. } =
            self.limits(lower, upper, mean, shifts)?;
        let mut kept = Vec::new();
        let mut intervals = Vec::new();
        for (row, limits) in limits.into_iter().enumerate() {
            let mut standard = limits.standardized(self.deviations[row]);
            if df.is_infinite() && standard.lower.abs().max(standard.upper.abs()) > FARTHEST {
                let rounded =
                    |end: f64| if end.abs() > FARTHEST { end * f64::INFINITY } else { end };
                standard = Interval::new(rounded(standard.lower), rounded(standard.upper));
            }
            is_empty |= limits.width == 0.0
                || standard.lower == f64::INFINITY
                || standard.upper == f64::NEG_INFINITY;
            if !standard.is_line() {
                kept.push(row);
                intervals.push(standard);
            }
        }
        // The rows that are kept are checked when they are factored.
        if is_empty || kept.len() < count {
            self.check_semidefinite(run)?;
        }
        let noncentrality = self.noncentrality(shifts, &kept, scales)?;
        let dependence = self.dependence.select(&kept);
        Ok(Event { dependence, intervals, df, noncentrality, is_empty })
    }

    /// That of the rows that are kept, unless they are central.
    fn noncentrality(
        &self,
        shifts: &[RowMean],
        kept: &[usize],
        scales: Interval,
    ) -> Result<Option<Noncentrality>> {
        if shifts.is_empty() {
            return Ok(None);
        }
        let standard = |&row: &usize| shifts[row].value().rounded() / self.deviations[row];
        let found = Noncentrality { shifts: kept.iter().map(standard).collect(), scales };
        if let Some(place) = found.shifts.iter().position(|x| x.is_nan() || x.abs() > MAX_SHIFT) {
            return Err(Error::Invalid(format!(
                "the noncentrality of limit {} is more than {MAX_SHIFT:e} standard deviations",
                kept[place]
            )));
        }
        let is_central =
            found.scale_limits().is_none() && found.shifts.iter().all(|&shift| shift == 0.0);
        Ok((!is_central).then_some(found))
    }

    fn check_semidefinite(&self, run: &Run) -> Result<()> {
        let (Dependence::Covariance(cov), None) = (&self.dependence, self.checked.get()) else {
            return Ok(());
        };
        // Pairs were checked with the entries.
        for block in self.dependence.blocks(cov.nrows()).iter().filter(|block| block.len() > 2) {
            if Triangle::cholesky(submatrix(cov, block), run)?.is_none() {
                Root::new(&correlations(&submatrix(cov, block)), run)?;
            }
        }
        self.checked.get_or_init(|| ());
        Ok(())
    }
}
