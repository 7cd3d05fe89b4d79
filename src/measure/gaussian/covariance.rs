//! The covariance of the rows of a box, and the standard form that it gives their limits.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Problem;
use super::dependence::{Dependence, submatrix};
use super::multiples::{self, Multiple};
use crate::body::{Interval, TOLERANCE};
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::linalg::{Triangle, View, compress_rows, product, view};
use crate::orthant::low::MAX_ROWS;
use crate::orthant::precise::{self, GramSchmidt, PreciseMatrix, binary_unit};
use crate::orthant::semidefinite::{Root, check_entries, correlations};
use crate::{Matrix, Result, Run};

/// The error that rounding leaves in a correlation, with a margin.
const ROUNDING: f64 = 1e-14;
/// A Gaussian limit further away is infinite, since not even the log of its tail is a double.
const FARTHEST: f64 = 1e150;

/// The mean of a row, as its terms.
#[derive(Clone, Copy)]
pub(super) enum RowMean<'a> {
    Coordinate(f64),
    /// The row `a`, and the mean of the vector that it multiplies.
    Product(&'a [f64], &'a [f64]),
}

impl RowMean<'_> {
    fn value(self) -> DoubleDouble {
        match self {
            Self::Coordinate(mean) => mean.into(),
            Self::Product(row, mean) => DoubleDouble::dot(row, mean),
        }
    }

    /// Whether a row that always has this value keeps to its limits, within the tolerance for equalities.
    /// Its terms are of the size of their means, and `spread` more at a usual draw.
    fn is_within(self, lower: f64, upper: f64, spread: f64) -> bool {
        let magnitude = spread
            + match self {
                Self::Coordinate(mean) => mean.abs(),
                Self::Product(row, mean) => row.iter().zip(mean).map(|(a, x)| (a * x).abs()).sum(),
            };
        let holds = |excess: f64, limit: f64| {
            excess < f64::INFINITY && excess <= TOLERANCE * limit.abs() + TOLERANCE * magnitude
        };
        let value = self.value().rounded();
        holds(lower - value, lower) && holds(value - upper, upper)
    }
}

/// The covariance of the rows of a box, ready for many sets of limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Covariance {
    /// Exactly 0 for a constant row.
    deviations: Vec<f64>,
    /// For each row, the sum of its terms' deviations, which may cancel.
    spreads: Vec<f64>,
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
        let dependence = Dependence::Covariance(matrix);
        Ok(Self {
            spreads: deviations.clone(),
            deviations,
            dependence,
            multiples,
            checked: OnceLock::new(),
        })
    }

    /// Of independent coordinates with unit variance.
    pub fn identity(dim: usize) -> Self {
        let (deviations, dependence) = (vec![1.0; dim], Dependence::Independent);
        Self {
            spreads: deviations.clone(),
            deviations,
            dependence,
            multiples: Vec::new(),
            checked: OnceLock::new(),
        }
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
        let spread = |row| inner.as_ref().map_or(0.0, |inner| inner.spread(normals, row));
        let spreads: Vec<f64> = (0..count).map(spread).collect();
        let negligible = inner.as_ref().map_or(0.0, Factored::negligible_share);
        let deviation =
            |row: usize| if lengths[row] > negligible * spreads[row] { lengths[row] } else { 0.0 };
        let deviations: Vec<f64> = (0..count).map(deviation).collect();
        let multiples = multiples::among_normals(normals, &deviations);
        Ok(Self { deviations, spreads, dependence, multiples, checked: OnceLock::new() })
    }

    /// Vectors, one a column and as short as the rank allows, whose inner products are `matrix`.
    pub fn root(matrix: Matrix, run: &Run) -> Result<Matrix> {
        Ok(Factored::new(matrix, run)?.root())
    }

    /// The box between those limits, for rows with those means.
    pub fn problem(
        &self,
        lower: &[f64],
        upper: &[f64],
        mean: &[f64],
        df: f64,
        run: &Run,
    ) -> Result<Problem> {
        self.problem_about(lower, upper, |row| RowMean::Coordinate(mean[row]), df, run)
    }

    /// The same, for means that may be sums.
    pub(super) fn problem_about<'a>(
        &self,
        lower: &[f64],
        upper: &[f64],
        mean: impl Fn(usize) -> RowMean<'a>,
        df: f64,
        run: &Run,
    ) -> Result<Problem> {
        let (count, mut is_empty) = (self.deviations.len(), false);
        let mut limits = Vec::with_capacity(count);
        for row in 0..count {
            limits.push(if self.deviations[row] == 0.0 {
                is_empty |= !mean(row).is_within(lower[row], upper[row], self.spreads[row]);
                Centered::line()
            } else {
                Centered::new(lower[row], upper[row], mean(row).value())
            });
        }
        for &Multiple { row, original, factor } in &self.multiples {
            let implied = std::mem::replace(&mut limits[row], Centered::line()).over(factor);
            limits[original] = limits[original].intersect(implied);
        }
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
        Ok(Problem { dependence: self.dependence.select(&kept), intervals, df, is_empty })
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

/// The limits of a row less its mean, with the digits that the subtraction would round away.
#[derive(Clone, Copy)]
struct Centered {
    lower: DoubleDouble,
    upper: DoubleDouble,
    width: f64,
}

impl Centered {
    fn new(lower: f64, upper: f64, mean: DoubleDouble) -> Self {
        let width = Interval::new(lower, upper).width;
        Self {
            lower: DoubleDouble::from(lower) - mean,
            upper: DoubleDouble::from(upper) - mean,
            width,
        }
    }

    fn line() -> Self {
        Self::new(f64::NEG_INFINITY, f64::INFINITY, DoubleDouble::default())
    }

    fn over(self, factor: DoubleDouble) -> Self {
        let (a, b) = (self.lower / factor, self.upper / factor);
        let (lower, upper) = if factor.rounded() > 0.0 { (a, b) } else { (b, a) };
        Self { lower, upper, width: self.width / factor.rounded().abs() }
    }

    fn intersect(self, other: Self) -> Self {
        let lower = if self.lower > other.lower { self.lower } else { other.lower };
        let upper = if self.upper < other.upper { self.upper } else { other.upper };
        let gap = if lower < upper { (upper - lower).rounded() } else { 0.0 };
        Self { lower, upper, width: gap.min(self.width).min(other.width) }
    }

    fn standardized(self, deviation: f64) -> Interval {
        let [lower, upper, width] =
            [self.lower.rounded(), self.upper.rounded(), self.width].map(|x| x / deviation);
        Interval { lower, upper, width }
    }
}

/// A checked covariance of coordinates, with the root of its correlations.
struct Factored {
    cov: Matrix,
    deviations: Vec<f64>,
    root: Root,
}

impl Factored {
    fn new(mut cov: Matrix, run: &Run) -> Result<Self> {
        let mut deviations = vec![0.0; cov.nrows()];
        check_entries(cov.as_mut_slice(), &mut deviations)?;
        let root = Root::new(&correlations(&cov), run)?;
        Ok(Self { cov, deviations, root })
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

    /// The share of its spread up to which a row's deviation counts as 0: within the tolerance
    /// for equalities, or no more than rounding can give it.
    ///
    /// An error `e` in the correlations moves the root by `e / least_deviation`. That also holds
    /// if the error itself became the last pivot, whose deviation is then `√e`.
    fn negligible_share(&self) -> f64 {
        TOLERANCE.max(ROUNDING / self.root.least_deviation())
    }

    /// The sum of the deviations of a row's terms.
    fn spread(&self, normals: View, row: usize) -> f64 {
        let terms = normals.col(row).iter().zip(&self.deviations);
        terms.map(|(entry, deviation)| entry.abs() * deviation).sum()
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
