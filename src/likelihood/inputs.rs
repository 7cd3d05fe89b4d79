//! The inputs of a likelihood, and which piece of each belongs to a row.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::slopes::PARTS;
use crate::boxes::Broadcast;

/// The rows `lower <= A X <= upper`.
#[derive(Serialize, Deserialize)]
pub struct Inputs<T> {
    /// The lower limits, and the values of observed coordinates.
    pub lower: T,
    /// The upper limits.
    pub upper: T,
    /// The mean of `X`.
    pub mean: T,
    /// Its covariance or scale matrix.
    pub cov: T,
    /// `A`, row after row; by default the identity.
    pub rows: Option<T>,
    /// The degrees of freedom: infinite for the Gaussian, and NaN to mark a row as invalid.
    pub df: T,
    /// 1 for each coordinate that is known exactly, and 0 for the others.
    pub observed: Option<T>,
    /// The positions of the coordinates, in the order of integration.
    pub order: Option<T>,
    /// The row's factor in the gradient.
    pub weights: T,
}

impl<T> Inputs<T> {
    pub(super) fn map<'a, U>(&'a self, change: impl Fn(&'a T) -> U) -> Inputs<U> {
        Inputs {
            lower: change(&self.lower),
            upper: change(&self.upper),
            mean: change(&self.mean),
            cov: change(&self.cov),
            rows: self.rows.as_ref().map(&change),
            df: change(&self.df),
            observed: self.observed.as_ref().map(&change),
            order: self.order.as_ref().map(&change),
            weights: change(&self.weights),
        }
    }

    /// Those that have a gradient, in the order of [`super::slopes::Part`].
    pub(super) fn parts(&self) -> [Option<&T>; PARTS] {
        let Self { lower, upper, mean, cov, rows, df, .. } = self;
        [Some(lower), Some(upper), Some(mean), Some(cov), rows.as_ref(), Some(df)]
    }
}

/// The inputs of consecutive rows.
pub type Rows<'a> = Inputs<Broadcast<&'a [f64]>>;

/// How a coordinate enters a row's likelihood.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Observed,
    Limited,
    Free,
}

impl Rows<'_> {
    /// Whether one `cov` and one `A` serve all rows.
    pub(super) fn share_matrices(&self) -> bool {
        self.cov.is_shared() && self.rows.as_ref().is_none_or(Broadcast::is_shared)
    }

    /// The role of each coordinate of a row, as a function of its index.
    #[inline(always)]
    pub(super) fn roles(&self, row: usize) -> impl Fn(usize) -> Role {
        let (lower, upper) = (self.lower.get(row), self.upper.get(row));
        let observed = self.observed.as_ref().map(|observed| observed.get(row));
        move |i| {
            if observed.is_some_and(|observed| observed[i] != 0.0) {
                Role::Observed
            } else if lower[i] == f64::NEG_INFINITY && upper[i] == f64::INFINITY {
                Role::Free
            } else {
                Role::Limited
            }
        }
    }

    /// The numbers of a row's observed and of its limited coordinates.
    pub(super) fn counts(&self, row: usize) -> [usize; 2] {
        let role = self.roles(row);
        [Role::Observed, Role::Limited]
            .map(|wanted| (0..self.lower.length).filter(|&i| role(i) == wanted).count())
    }
}

/// One input of the whole batch, which broadcasts as in NumPy.
pub struct Source<'a> {
    pub(super) pieces: Broadcast<&'a [f64]>,
    /// The axes along which the input varies. None if each row has a piece of its own.
    axes: Option<Vec<Axis>>,
}

struct Axis {
    length: usize,
    /// The rows, and the pieces, from one index along the axis to the next.
    row_stride: usize,
    piece_stride: usize,
}

impl<'a> Source<'a> {
    /// An array of that `shape` whose last `core` axes make a piece, in a batch of shape `batch`.
    pub fn new(data: &'a [f64], shape: &[usize], core: usize, batch: &[usize]) -> Self {
        let (leading, piece) = shape.split_at(shape.len() - core);
        let pieces = Broadcast { data, length: piece.iter().product() };
        if leading.iter().product::<usize>() == batch.iter().product::<usize>() {
            return Self { pieces, axes: None };
        }
        let (mut axes, mut row_stride, mut piece_stride) = (Vec::new(), 1, 1);
        for (&own, &length) in leading.iter().rev().zip(batch.iter().rev()) {
            if own > 1 {
                axes.push(Axis { length, row_stride, piece_stride });
            }
            row_stride *= length;
            piece_stride *= own;
        }
        Self { pieces, axes: Some(axes) }
    }

    /// The index of a row's piece.
    #[inline(always)]
    pub(super) fn place(&self, row: usize) -> usize {
        let along = |axis: &Axis| row / axis.row_stride % axis.length * axis.piece_stride;
        self.axes.as_ref().map_or(row, |axes| axes.iter().map(along).sum())
    }

    #[inline(always)]
    pub(super) fn get(&self, row: usize) -> &'a [f64] {
        &self.pieces.data[self.place(row) * self.pieces.length..][..self.pieces.length]
    }

    /// What `count` rows from `first` need: one piece for all, or one for each.
    pub(super) fn part(&self, first: usize, count: usize) -> Broadcast<Cow<'a, [f64]>> {
        let Broadcast { data, length } = self.pieces;
        let last = first + count - 1;
        let is_fixed = |axis: &Axis| first / axis.row_stride == last / axis.row_stride;
        let data = match &self.axes {
            None => Cow::Borrowed(&data[first * length..][..count * length]),
            Some(axes) if axes.iter().all(is_fixed) => Cow::Borrowed(self.get(first)),
            Some(_) => (first..=last).flat_map(|row| self.get(row)).copied().collect(),
        };
        Broadcast { data, length }
    }
}
