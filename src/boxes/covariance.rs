//! The covariance of the rows of a box, and the standard form that it gives their limits.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Event;
use super::dependence::{Dependence, submatrix};
use super::limits::{Cancellation, Centered, RowMean};
use super::multiples::{self, Multiple};
use crate::body::TOLERANCE;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{Triangle, View, column, compress_rows, product, view};
use crate::numeric::precise::{self, GramSchmidt, PreciseMatrix, binary_unit};
use crate::numeric::semidefinite::{
    self, Root, check_entries, checked_deviation, correlations, eigenvalue_rounding,
};
use crate::quadrature::MAX_ROWS;
use crate::{Matrix, Result, Run, Vector};

/// The error that rounding leaves in a correlation, with a margin.
const ROUNDING: f64 = 16.0 * f64::EPSILON;
/// A Gaussian limit further away is infinite, since not even the log of its tail is a double.
const FARTHEST: f64 = 1e150;

/// The limits of all rows about their means. Constant rows and multiples are left with none.
struct Limits {
    rows: Vec<Centered>,
    /// The equalities that the density lies on, each with its limit less its mean.
    equalities: Vec<(usize, f64)>,
    /// Some constant row breaks its limits.
    is_broken: bool,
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

    /// Of the products of the `normals`, one a column, with a vector of independent coordinates.
    pub fn of_independent_rows(normals: View, variances: &[f64], run: &Run) -> Result<Self> {
        let deviations = Self::diagonal(variances)?.deviations;
        let scaled = |axis: usize, row: usize| normals[(axis, row)] * deviations[axis];
        let images = Matrix::from_fn(normals.nrows(), normals.ncols(), scaled);
        let rows = Self::of_rows(view(&images), None, run)?;
        // Scaling rounds, after which multiples are no longer exact.
        Ok(Self { multiples: multiples::among_normals(normals, &rows.deviations), ..rows })
    }

    /// Of the products of the `normals`, one a column, with a vector of covariance `inner`, or the
    /// identity. Their Gram matrix is never formed, since that would square the condition number.
    pub fn of_rows(normals: View, inner: Option<Matrix>, run: &Run) -> Result<Self> {
        let (dim, count) = (normals.nrows(), normals.ncols());
        let inner = inner.map(|cov| Factored::new(cov, run)).transpose()?;
        let images = inner.as_ref().map(|inner| product(view(&inner.root()), normals, run));
        let images = images.transpose()?;
        let images = images.as_ref().map_or(normals, view);
        // Coordinates are kept where that is cheap, since their zeros show independent blocks.
        let is_long = images.nrows() > 2 * count;
        let mut images = if is_long {
            compress_rows(images, run)?
        } else {
            Matrix::from_fn(images.nrows(), count, |axis, row| images[(axis, row)])
        };
        let mut lengths = Vec::with_capacity(count);
        for mut image in images.column_iter_mut() {
            let unit = binary_unit(image.iter().fold(0.0, |most, entry| entry.abs().max(most)));
            image /= unit;
            lengths.push(unit * image.norm());
        }
        let is_rounded = is_long || inner.is_some();
        let is_delicate = count <= MAX_ROWS && (dim <= MAX_ROWS || is_nearly_singular(&images));
        let dependence = if is_rounded && is_delicate {
            let mut images = precise_images(normals, inner.as_ref());
            lengths = precise::normalize(&mut images);
            if is_long {
                images = GramSchmidt::new(images).compressed();
            }
            Dependence::PreciseNormals(images)
        } else {
            Dependence::Normals(images)
        };
        let mut cancellations = Vec::new();
        let multiples = if let Some(inner) = &inner {
            cancellations
                .extend((0..count).map(|row| inner.cancellation(normals, row, lengths[row])));
            let spreads: Vec<f64> = cancellations.iter().map(|row| row.spread).collect();
            let least_deviations = inner.root.least_deviations();
            for (row, (length, spread)) in lengths.iter_mut().zip(&spreads).enumerate() {
                let involved = (0..dim).filter(|&axis| normals[(axis, row)] != 0.0);
                let least = involved.map(|axis| least_deviations[axis]).fold(1.0, f64::min);
                if *length <= Self::negligible_share(least) * spread {
                    *length = 0.0;
                }
            }
            // Two constant rows can make up an equality too.
            multiples::among_normals(normals, &spreads)
        } else {
            multiples::among_normals(normals, &lengths)
        };
        Ok(Self {
            deviations: lengths,
            cancellations,
            dependence,
            multiples,
            checked: OnceLock::new(),
        })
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
        let limits = self.limits(lower, upper, row_mean)?;
        Ok((!limits.is_broken).then_some(limits.equalities))
    }

    /// The one place that decides which rows are constant, and whether those keep to their limits.
    fn limits<'a>(
        &self,
        lower: &[f64],
        upper: &[f64],
        mean: impl Fn(usize) -> RowMean<'a>,
    ) -> Result<Limits> {
        let centered = |row: usize| Centered::new(lower[row], upper[row], mean(row).value());
        let mut rows: Vec<Centered> = (0..self.deviations.len()).map(centered).collect();
        for &Multiple { row, original, factor } in &self.multiples {
            let implied = std::mem::replace(&mut rows[row], Centered::line()).over(factor);
            rows[original] = rows[original].intersect(implied);
        }
        let (mut equalities, mut is_broken, mut undecided) = (Vec::new(), false, None);
        for (row, (limits, &deviation)) in rows.iter_mut().zip(&self.deviations).enumerate() {
            let scales = self.cancellations.get(row).copied().unwrap_or_default();
            // Only an equality turns on whether so small a variance is real. Other rows keep theirs.
            if deviation < scales.noise && scales.is_equality(*limits, mean(row)) {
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
            _ => Ok(Limits { rows, equalities, is_broken }),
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
        self.event_about(lower, upper, |row| RowMean::Coordinate(mean[row]), df, run)
    }

    /// The same, for means that may be sums.
    pub fn event_about<'a>(
        &self,
        lower: &[f64],
        upper: &[f64],
        mean: impl Fn(usize) -> RowMean<'a>,
        df: f64,
        run: &Run,
    ) -> Result<Event> {
        let count = self.deviations.len();
        let Limits { rows: limits, is_broken: mut is_empty, .. } =
            self.limits(lower, upper, mean)?;
        let (mut kept, mut intervals) = (Vec::new(), Vec::new());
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
        Ok(Event { dependence: self.dependence.select(&kept), intervals, df, is_empty })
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

/// A checked covariance of coordinates, with the root of its correlations.
struct Factored {
    cov: Matrix,
    deviations: Vec<f64>,
    root: Root,
    eigenvalue_rounding: f64,
}

impl Factored {
    fn new(mut cov: Matrix, run: &Run) -> Result<Self> {
        let mut deviations = vec![0.0; cov.nrows()];
        check_entries(cov.as_mut_slice(), &mut deviations)?;
        let correlation = correlations(&cov);
        let root = Root::new(&correlation, run)?;
        Ok(Self { cov, deviations, root, eigenvalue_rounding: eigenvalue_rounding(&correlation) })
    }

    fn root(&self) -> Matrix {
        self.root.vectors.map_with_location(|_, index, entry| entry * self.deviations[index])
    }

    /// The root to more digits, for as many coordinates as that is cheap.
    fn precise_root(&self) -> PreciseMatrix {
        let is_small = self.deviations.len() <= MAX_ROWS;
        match is_small.then(|| precise::cholesky(&self.cov, &self.root.pivots)).flatten() {
            Some(mut root) => {
                for (index, mut unit) in root.column_iter_mut().enumerate() {
                    let deviation = DoubleDouble::from(self.cov[(index, index)]).sqrt();
                    unit.apply(|entry| *entry = *entry * deviation);
                }
                root
            }
            None => self.root().map(DoubleDouble::from),
        }
    }

    /// Of the product with that normal, which has that `deviation`.
    fn cancellation(&self, normals: View, row: usize, deviation: f64) -> Cancellation {
        let term = |axis: usize, _| normals[(axis, row)].abs() * self.deviations[axis];
        let terms = Vector::from_fn(self.deviations.len(), term);
        let (spread, unit) = (terms.sum(), binary_unit(terms.amax()));
        let length = unit * (terms / unit).norm();
        let noise = self.eigenvalue_rounding.sqrt() * length;
        // A constant's covariance with every coordinate is rounding too. That shows a real variation
        // at its first power, where the variance shows it only at its second.
        let is_unrelated = |other: usize| {
            let terms = normals.col(row).iter().zip(column(&self.cov, other));
            let covariance: f64 = terms.map(|(entry, cov)| entry / unit * cov).sum();
            covariance.abs() <= semidefinite::ROUNDING * self.deviations[other] * (spread / unit)
        };
        let may_be_constant = deviation < noise && (0..self.deviations.len()).all(is_unrelated);
        Cancellation { spread, noise: if may_be_constant { noise } else { 0.0 } }
    }
}

/// The products of the root, if there is one, with the normals.
fn precise_images(normals: View, inner: Option<&Factored>) -> PreciseMatrix {
    let (dim, count) = (normals.nrows(), normals.ncols());
    let normals = PreciseMatrix::from_fn(dim, count, |axis, row| normals[(axis, row)].into());
    let Some(inner) = inner else { return normals };
    let axes = inner.precise_root().transpose();
    PreciseMatrix::from_fn(axes.ncols(), count, |axis, row| {
        precise::inner(&axes, axis, &normals, row)
    })
}

/// Whether some combination of the columns, whose entries are of order 1, loses two digits.
fn is_nearly_singular(vectors: &Matrix) -> bool {
    let mut gram = vectors.tr_mul(vectors);
    gram.set_diagonal(&(gram.diagonal() * (1.0 - 1e-4)));
    gram.cholesky().is_none()
}
