//! Affine maps that keep a diagonal as a vector.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::affine::Affine;
use super::linalg::{
    Matrix, Vector, column, columns, inverse, product, set_product, transposed, view,
};
use super::simd::add_scaled;
use crate::{Error, Result, Run};

/// An affine map.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Map {
    /// Multiplies each coordinate by its scale, and adds the shift.
    Diagonal {
        scales: Vector,
        shift: Vector,
    },
    Dense(Affine),
}

impl From<Affine> for Map {
    fn from(affine: Affine) -> Self {
        let matrix = &affine.matrix;
        let is_off_diagonal = |(index, entry): (usize, &f64)| {
            *entry != 0.0 && !index.is_multiple_of(matrix.nrows() + 1)
        };
        if !matrix.is_square() || matrix.iter().enumerate().any(is_off_diagonal) {
            return Self::Dense(affine);
        }
        Self::Diagonal { scales: matrix.diagonal(), shift: affine.shift }
    }
}

impl Map {
    pub fn scaling(dim: usize, factor: f64) -> Self {
        Self::Diagonal { scales: Vector::repeat(dim, factor), shift: Vector::zeros(dim) }
    }

    pub fn identity(dim: usize) -> Self {
        Self::scaling(dim, 1.0)
    }

    pub fn translation(shift: Vector) -> Self {
        Self::Diagonal { scales: Vector::repeat(shift.len(), 1.0), shift }
    }

    /// The number of coordinates of a point that the map takes.
    pub fn input_dim(&self) -> usize {
        match self {
            Self::Diagonal { scales, .. } => scales.len(),
            Self::Dense(map) => map.matrix.ncols(),
        }
    }

    pub fn output_dim(&self) -> usize {
        self.shift().len()
    }

    pub fn is_square(&self) -> bool {
        self.input_dim() == self.output_dim()
    }

    /// The multiplications for one point.
    pub fn entries(&self) -> usize {
        match self {
            Self::Diagonal { scales, .. } => scales.len(),
            Self::Dense(map) => map.matrix.len(),
        }
    }

    /// The image of the origin.
    pub fn shift(&self) -> &Vector {
        let (Self::Diagonal { shift, .. } | Self::Dense(Affine { shift, .. })) = self;
        shift
    }

    pub fn shift_mut(&mut self) -> &mut Vector {
        let (Self::Diagonal { shift, .. } | Self::Dense(Affine { shift, .. })) = self;
        shift
    }

    pub fn dense(&self) -> Cow<'_, Affine> {
        match self {
            Self::Diagonal { scales, shift } => {
                Cow::Owned(Affine { matrix: Matrix::from_diagonal(scales), shift: shift.clone() })
            }
            Self::Dense(map) => Cow::Borrowed(map),
        }
    }

    /// Writes the images of `count` consecutive points to `out`.
    pub fn apply(&self, points: &[f64], count: usize, out: &mut [f64]) {
        match self {
            Self::Diagonal { scales, shift } => {
                let dim = scales.len().max(1);
                for (point, image) in points.chunks_exact(dim).zip(out.chunks_exact_mut(dim)) {
                    let terms = point.iter().zip(scales.as_slice()).zip(shift.as_slice());
                    for (image, ((x, scale), shift)) in image.iter_mut().zip(terms) {
                        *image = scale * x + shift;
                    }
                }
            }
            Self::Dense(map) => map.apply(points, count, out),
        }
    }

    /// The images of `count` consecutive points.
    pub fn images(&self, points: &[f64], count: usize) -> Vec<f64> {
        let mut images = vec![0.0; count * self.output_dim()];
        self.apply(points, count, &mut images);
        images
    }

    /// The image of each column.
    pub fn map_columns(&self, points: &Matrix) -> Matrix {
        let count = points.ncols();
        Matrix::from_vec(self.output_dim(), count, self.images(points.as_slice(), count))
    }

    /// Writes the image of a direction, which the shift does not move.
    pub fn push_direction(&self, direction: &[f64], out: &mut [f64]) {
        match self {
            Self::Diagonal { scales, .. } => scale_each(scales, direction, out),
            Self::Dense(map) => {
                set_product(out, view(&map.matrix), columns(direction, direction.len(), 1))
            }
        }
    }

    /// Writes the normal or gradient before the map, given that after it.
    pub fn pull_normal(&self, normal: &[f64], out: &mut [f64]) {
        self.pull_each(normal, 1, out);
    }

    /// The same for `count` consecutive ones.
    pub fn pull_each(&self, normals: &[f64], count: usize, out: &mut [f64]) {
        let dim = self.output_dim();
        match self {
            Self::Diagonal { scales, .. } => {
                let pairs = normals.chunks(dim.max(1)).zip(out.chunks_mut(dim.max(1)));
                pairs.for_each(|(normal, out)| scale_each(scales, normal, out));
            }
            Self::Dense(map) => {
                set_product(out, transposed(&map.matrix), columns(normals, dim, count))
            }
        }
    }

    /// The same for each column.
    pub fn pull_normals(&self, normals: &Matrix, run: &Run) -> Result<Matrix> {
        match self {
            Self::Diagonal { scales, .. } => Ok(scale_rows(scales, normals)),
            Self::Dense(map) => product(transposed(&map.matrix), view(normals), run),
        }
    }

    /// Moves an image as a step along that axis moves it.
    pub fn add_step(&self, axis: usize, step: f64, image: &mut [f64]) {
        match self {
            Self::Diagonal { scales, .. } => image[axis] += step * scales[axis],
            Self::Dense(map) => add_scaled(image, step, column(&map.matrix, axis)),
        }
    }

    /// The map that applies `first`, then this one.
    pub fn after(&self, first: &Self, run: &Run) -> Result<Self> {
        let shift = Vector::from_vec(self.images(first.shift().as_slice(), 1));
        let matrix = match (self, first) {
            (Self::Diagonal { scales, .. }, Self::Diagonal { scales: inner, .. }) => {
                return Ok(Self::Diagonal { scales: scales.component_mul(inner), shift });
            }
            (Self::Diagonal { scales, .. }, Self::Dense(inner)) => {
                scale_rows(scales, &inner.matrix)
            }
            (Self::Dense(outer), Self::Diagonal { scales, .. }) => {
                outer.matrix.map_with_location(|_, axis, entry| entry * scales[axis])
            }
            (Self::Dense(outer), Self::Dense(inner)) => {
                return outer.after(inner, run).map(Self::Dense);
            }
        };
        Ok(Self::Dense(Affine { matrix, shift }))
    }

    /// Of a square map.
    pub fn inverse(&self) -> Result<Self> {
        let dim = self.output_dim();
        let mut inverse = match self {
            Self::Diagonal { scales, .. } => {
                Self::Diagonal { scales: scales.map(f64::recip), shift: Vector::zeros(dim) }
            }
            Self::Dense(map) => {
                Self::Dense(Affine { matrix: inverse(&map.matrix), shift: Vector::zeros(dim) })
            }
        };
        let shift = -Vector::from_vec(inverse.images(self.shift().as_slice(), 1));
        // Any entry that is not finite has spread to the shift.
        if !shift.iter().all(|entry| entry.is_finite()) {
            return Err(Error::ill_conditioned());
        }
        *inverse.shift_mut() = shift;
        Ok(inverse)
    }

    /// The log of the factor by which a square map multiplies volumes.
    pub fn log_determinant(&self) -> f64 {
        match self {
            Self::Diagonal { scales, .. } => scales.iter().map(|scale| scale.abs().ln()).sum(),
            Self::Dense(map) => map.log_determinant(),
        }
    }

    /// The linear map from `(s · point, s)` to `(s · image, s · last)`.
    pub fn homogeneous(&self, last: f64) -> Self {
        let (rows, axes) = (self.output_dim(), self.input_dim());
        let mut matrix = self.dense().into_owned().matrix.resize(rows + 1, axes + 1, 0.0);
        matrix.set_column(axes, &self.shift().push(last));
        Affine { matrix, shift: Vector::zeros(rows + 1) }.into()
    }
}

fn scale_each(scales: &Vector, vector: &[f64], out: &mut [f64]) {
    for ((out, entry), scale) in out.iter_mut().zip(vector).zip(scales.as_slice()) {
        *out = scale * entry;
    }
}

fn scale_rows(scales: &Vector, matrix: &Matrix) -> Matrix {
    matrix.map_with_location(|row, _, entry| scales[row] * entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_same(found: &Map, expected: &Affine) {
        let found = found.dense();
        assert!((&found.matrix - &expected.matrix).amax() < 1e-12);
        assert!((&found.shift - &expected.shift).amax() < 1e-12);
    }

    #[test]
    fn a_diagonal_map_acts_as_its_matrix_does() {
        let run = &Run::new(1);
        let shift = Vector::from_vec(vec![1.0, -2.0]);
        let of = |entries: [f64; 4]| {
            Map::from(Affine {
                matrix: Matrix::from_row_slice(2, 2, &entries),
                shift: shift.clone(),
            })
        };
        let (diagonal, dense) = (of([2.0, 0.0, 0.0, -3.0]), of([1.0, 2.0, 0.0, 4.0]));
        assert_eq!((diagonal.entries(), dense.entries()), (2, 4));
        for outer in [&diagonal, &dense] {
            for inner in [&diagonal, &dense] {
                let expected = outer.dense().after(&inner.dense(), run).unwrap();
                assert_same(&outer.after(inner, run).unwrap(), &expected);
            }
            let undone = outer.inverse().unwrap().after(outer, run).unwrap();
            assert_same(&undone, &Affine::scaling(2, 1.0));
        }
        assert!((diagonal.log_determinant() - 6f64.ln()).abs() < 1e-12);
        assert_eq!(dense.homogeneous(5.0).images(&[2.0, 2.0, 2.0], 1), [8.0, 4.0, 10.0]);
        assert!(of([1.0, 2.0, 2.0, 4.0]).inverse().is_err());
    }
}
