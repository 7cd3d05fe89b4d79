//! A polytope laid out in single precision for flights.

use serde::{Deserialize, Serialize};

use crate::body::{Oracle, Polytope};
use crate::numeric::linalg::{column, set_product, single_columns};
use crate::numeric::simd::dot;
use crate::numeric::singles::{Singles, WIDTH};
use crate::{Result, Run, Vector, cost};

/// Beyond this many entries the table of inner products is slower than computing its rows.
const MAX_KICKS: usize = 50_000_000;

/// Farther facets are moved in to here, so that their squares are still singles.
const FARTHEST: f64 = 1e15;

/// A polytope around the origin, laid out for flights.
///
/// A *state* holds the product of a vector with every unit normal, then the vector itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub(super) dim: usize,
    /// The number of facets, padded: where a state's own coordinates begin.
    pub(super) facets: usize,
    pub(super) limits: Singles,
    /// The state of each axis.
    pub(super) axes: Singles,
    /// The state of each unit normal, unless that table would be too large.
    pub(super) kicks: Option<Singles>,
    /// The state of the force, unless it is zero.
    pub(super) force: Option<Singles>,
}

impl Table {
    /// Lays out the polytope, whose limits must be positive.
    pub fn new(polytope: &Polytope, force: &Vector, run: &Run) -> Result<Self> {
        let dim = polytope.dim();
        let count = polytope.limits().len();
        let facets = count.next_multiple_of(WIDTH);
        let length = facets + dim.next_multiple_of(WIDTH);
        let mut limits = Singles::zeros(facets);
        let mut axes = Singles::zeros(length * dim);
        let mut units = vec![0.0; dim * count];
        // Padding facets have a zero normal, so they are never hit.
        limits.fill(1.0);
        for (facet, unit) in units.chunks_exact_mut(dim).enumerate() {
            let normal = column(polytope.normals(), facet);
            let norm = dot(normal, normal).sqrt();
            limits[facet] = (polytope.limits()[facet] / norm).min(FARTHEST) as f32;
            for axis in 0..dim {
                unit[axis] = (normal[axis] / norm) as f32;
                axes[axis * length + facet] = unit[axis];
            }
        }
        (0..dim).for_each(|axis| axes[axis * length + facets + axis] = 1.0);
        let mut table = Self { dim, facets, limits, axes, kicks: None, force: None };
        if length * count <= MAX_KICKS {
            const PIECE: usize = 256;
            let mut kicks = Singles::zeros(length * count);
            let pieces = units.chunks(PIECE * dim).zip(kicks.chunks_mut(PIECE * length)).collect();
            run.map(
                pieces,
                cost::single_product((length * count * dim) as f64),
                |(units, out), _| {
                    table.lift(units, out);
                    Ok(())
                },
            )?;
            table.kicks = Some(kicks);
        }
        if force.iter().any(|&entry| entry != 0.0) {
            let mut lifted = Singles::zeros(length);
            table.lift(force.clone().cast().as_slice(), &mut lifted);
            table.force = Some(lifted);
        }
        Ok(table)
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.dim
    }

    pub(super) fn length(&self) -> usize {
        self.axes.len() / self.dim
    }

    /// Writes the states of consecutive vectors.
    pub(super) fn lift(&self, vectors: &[f32], states: &mut [f32]) {
        let length = self.length();
        let count = vectors.len() / self.dim;
        let axes = single_columns(&self.axes, length, self.dim);
        set_product(&mut states[..length * count], axes, single_columns(vectors, self.dim, count));
    }

    /// The rough cost of one bounce, in nanoseconds.
    pub fn bounce_cost(&self) -> f64 {
        let kick = if self.kicks.is_some() { 0.0 } else { cost::unstored_kick(self.axes.len()) };
        cost::bounce(self.length()) + kick
    }

    /// The rough cost of one new velocity, in nanoseconds.
    pub fn launch_cost(&self) -> f64 {
        cost::launch(self.dim, self.axes.len())
    }
}
