//! The covariance of `A X`, kept as the images of the rows under a root of the covariance of `X`.

use std::sync::OnceLock;

use super::{Covariance, Factored};
use crate::boxes::dependence::Dependence;
use crate::boxes::multiples;
use crate::numeric::linalg::{View, compress_rows, product, view};
use crate::numeric::precise::{self, GramSchmidt, PreciseMatrix, binary_unit};
use crate::quadrature::MAX_ROWS;
use crate::{Matrix, Result, Run};

impl Covariance {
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
        let dim = normals.nrows();
        let count = normals.ncols();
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
        let needs_digits = count <= MAX_ROWS && (dim <= MAX_ROWS || is_nearly_singular(&images));
        let dependence = if is_rounded && needs_digits {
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
}

/// The products of the root, if there is one, with the normals.
fn precise_images(normals: View, inner: Option<&Factored>) -> PreciseMatrix {
    let dim = normals.nrows();
    let count = normals.ncols();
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
    // Two digits of a length are four of its square.
    gram.set_diagonal(&(gram.diagonal() * (1.0 - 1e-4)));
    gram.cholesky().is_none()
}
