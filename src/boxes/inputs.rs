//! The inputs of a batch of boxes, and the standard form of each.

use serde::{Deserialize, Serialize};

use super::limits::RowMean;
use super::{Covariance, Event, MAX_DF};

use crate::numeric::linalg::columns;

use crate::{Matrix, Result, Run};

/// One input of a batch: a piece for each box, or one piece for all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Broadcast<T> {
    /// The pieces, one after another.
    pub data: T,
    /// The numbers in a piece.
    pub length: usize,
}

impl<T: AsRef<[f64]>> Broadcast<T> {
    /// Whether one piece serves all boxes.
    pub fn is_shared(&self) -> bool {
        self.data.as_ref().len() == self.length
    }

    /// The piece of one box.
    pub fn get(&self, index: usize) -> &[f64] {
        &self.data.as_ref()[if self.is_shared() { 0 } else { index * self.length }..][..self.length]
    }

    /// What `count` boxes from `first` need.
    pub fn part(&self, first: usize, count: usize) -> Broadcast<&[f64]> {
        let data = self.data.as_ref();
        let data = if self.is_shared() {
            data
        } else {
            &data[first * self.length..][..count * self.length]
        };
        Broadcast { data, length: self.length }
    }
}

/// The events `lower <= A X <= upper`. A missing covariance or `A` is the identity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Boxes<T> {
    /// The index of the first box in the whole batch.
    pub first: usize,
    /// The number of boxes.
    pub count: usize,
    /// The lower limits.
    pub lower: Broadcast<T>,
    /// The upper limits.
    pub upper: Broadcast<T>,
    /// The mean of `X`, if it is not zero.
    pub mean: Option<Broadcast<T>>,
    /// What is added to the numerator of a Student t, if anything is.
    pub noncentrality: Option<Broadcast<T>>,
    /// The covariance or scale matrix of `X`.
    pub cov: Option<Broadcast<T>>,
    /// In place of `cov`, the diagonal of one that all boxes share.
    pub variances: Option<T>,
    /// `A`, row after row.
    pub rows: Option<Broadcast<T>>,
    /// The degrees of freedom; infinite for the Gaussian.
    pub df: Broadcast<T>,
}

impl<T: AsRef<[f64]>> Boxes<T> {
    /// `count` of the boxes from `first`, with each input held as `hold` makes it.
    pub fn part<'a, U>(
        &'a self,
        first: usize,
        count: usize,
        hold: impl Fn(&'a [f64]) -> U,
    ) -> Boxes<U> {
        let part = |input: &'a Broadcast<T>| hold(input.part(first, count).data);
        let variances = self.variances.as_ref().map(|variances| hold(variances.as_ref()));
        Boxes { first: self.first + first, count, variances, ..self.map(part) }
    }

    /// Copies of those boxes, which have no `variances`.
    pub fn select(&self, indices: &[usize]) -> Boxes<Vec<f64>> {
        let chosen = |input: &Broadcast<T>| match input.is_shared() {
            true => input.get(0).to_vec(),
            false => indices.iter().flat_map(|&index| input.get(index)).copied().collect(),
        };
        Boxes { count: indices.len(), ..self.map(chosen) }
    }

    /// With other data for each input, and no `variances`.
    fn map<'a, U>(&'a self, data_of: impl Fn(&'a Broadcast<T>) -> U) -> Boxes<U> {
        let mapped =
            |input: &'a Broadcast<T>| Broadcast { data: data_of(input), length: input.length };
        let [mean, noncentrality, cov, rows] =
            [&self.mean, &self.noncentrality, &self.cov, &self.rows]
                .map(|input| input.as_ref().map(mapped));
        let [lower, upper, df] = [&self.lower, &self.upper, &self.df].map(mapped);
        Boxes {
            first: self.first,
            count: self.count,
            lower,
            upper,
            mean,
            noncentrality,
            cov,
            variances: None,
            rows,
            df,
        }
    }

    /// Whether one covariance and one `A` serve all boxes.
    pub fn shares_matrices(&self) -> bool {
        [&self.cov, &self.rows].into_iter().flatten().all(Broadcast::is_shared)
    }

    fn dim(&self) -> usize {
        self.rows.as_ref().map_or(self.lower.length, |rows| rows.length / self.lower.length)
    }

    pub fn covariance(&self, index: usize, run: &Run) -> Result<Covariance> {
        let dim = self.dim();
        let count = self.lower.length;
        let cov = self.cov.as_ref().map(|cov| Matrix::from_column_slice(dim, dim, cov.get(index)));
        let normals = self.rows.as_ref().map(|rows| columns(rows.get(index), dim, count));
        match (normals, cov, self.variances.as_ref().map(T::as_ref)) {
            (Some(normals), None, Some(variances)) => {
                Covariance::of_independent_rows(normals, variances, run)
            }
            (Some(normals), cov, _) => Covariance::of_rows(normals, cov, run),
            (None, Some(cov), _) => Covariance::new(cov),
            (None, None, Some(variances)) => Covariance::diagonal(variances),
            (None, None, None) => Ok(Covariance::identity(dim)),
        }
    }

    /// One box in standard form, given the covariance of its rows.
    pub fn event(&self, index: usize, covariance: &Covariance, run: &Run) -> Result<Event> {
        let (lower, upper) = (self.lower.get(index), self.upper.get(index));
        let df = self.df.get(index)[0];
        let mean = self.mean.as_ref().map(|mean| mean.get(index));
        let mut shifts = Vec::new();
        if let Some(noncentrality) = self.noncentrality.as_ref().map(|all| all.get(index)) {
            if df > MAX_DF {
                let moved =
                    |(axis, shift): (usize, &f64)| shift + mean.map_or(0.0, |mean| mean[axis]);
                let sum: Vec<f64> = noncentrality.iter().enumerate().map(moved).collect();
                let mean = |row| self.along_row(index, row, Some(&sum));
                return covariance.event_about(lower, upper, mean, &[], df, run);
            }
            shifts.extend(
                (0..lower.len()).map(|row| self.along_row(index, row, Some(noncentrality))),
            );
        }
        covariance.event_about(lower, upper, |row| self.row_mean(index, row), &shifts, df, run)
    }

    /// The mean of one row of a box.
    pub fn row_mean(&self, index: usize, row: usize) -> RowMean<'_> {
        self.along_row(index, row, self.mean.as_ref().map(|mean| mean.get(index)))
    }

    /// The same for any vector over the coordinates.
    fn along_row<'a>(&'a self, index: usize, row: usize, mean: Option<&'a [f64]>) -> RowMean<'a> {
        match (mean, &self.rows) {
            (None, _) => RowMean::Coordinate(0.0),
            (Some(mean), None) => RowMean::Coordinate(mean[row]),
            (Some(mean), Some(rows)) => {
                RowMean::Product(&rows.get(index)[row * mean.len()..][..mean.len()], mean)
            }
        }
    }
}
