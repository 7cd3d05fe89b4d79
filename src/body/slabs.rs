//! A polytope as two-sided rows, which Gaussian fits and integrators work on.

use super::Polytope;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::random::{Seed, fill_normal};
use crate::numeric::simd::dot;
use crate::{Matrix, Vector};

/// Unit normals that differ by less than this in every entry are the same up to rounding.
const PARALLEL: f64 = 2e-15;

/// The points whose product with each normal lies in that normal's interval.
#[derive(Clone, Debug)]
pub struct Slabs {
    /// One normal a column.
    pub normals: Matrix,
    /// One interval for each normal.
    pub intervals: Vec<Interval>,
}

impl Slabs {
    /// The same set with unit normals, no two of them parallel. No normal may be zero.
    pub fn merged(mut self) -> Self {
        for (mut normal, interval) in self.normals.column_iter_mut().zip(&mut self.intervals) {
            let length = normal.norm();
            normal /= length;
            *interval = interval.standardized(0.0, length);
        }
        let (indices, intervals) = self.distinct_directions();
        Self { normals: self.normals.select_columns(&indices), intervals }
    }

    /// Of slabs with unit normals, one for each direction, and the interval that is left on it.
    ///
    /// Normals that come from a factorisation have noise where zeros should be, so their entries are
    /// compared in absolute terms. For rows as a user gave them, see [`crate::numeric::parallel`].
    pub fn distinct_directions(&self) -> (Vec<usize>, Vec<Interval>) {
        // Parallel normals become neighbours when sorted by their product with any one vector.
        let mut probe = vec![0.0; self.normals.nrows()];
        fill_normal(&mut Seed::PREPARATION.stream(), &mut probe);
        let normal = |index| column(&self.normals, index);
        let keys: Vec<f64> = (0..self.intervals.len()).map(|i| dot(normal(i), &probe)).collect();
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by(|&a, &b| keys[a].abs().total_cmp(&keys[b].abs()));
        let mut kept: Vec<(usize, Interval)> = Vec::new();
        for index in order {
            if let Some((last, interval)) = kept.last_mut() {
                let sign = keys[index].signum() * keys[*last].signum();
                let mut entries = normal(index).iter().zip(normal(*last));
                if entries.all(|(a, b)| (a - sign * b).abs() < PARALLEL) {
                    *interval = interval.intersect(self.intervals[index].standardized(0.0, sign));
                    continue;
                }
            }
            kept.push((index, self.intervals[index]));
        }
        kept.sort_by_key(|(index, _)| *index);
        kept.into_iter().unzip()
    }

    /// The same set with one facet for each finite end.
    pub fn to_polytope(&self) -> Polytope {
        struct Facet {
            slab: usize,
            sign: f64,
            limit: f64,
        }
        let ends = self.intervals.iter().enumerate().flat_map(|(slab, interval)| {
            [
                Facet { slab, sign: 1.0, limit: interval.upper },
                Facet { slab, sign: -1.0, limit: -interval.lower },
            ]
        });
        let facets: Vec<Facet> = ends.filter(|facet| facet.limit.is_finite()).collect();
        let entry =
            |axis, index: usize| facets[index].sign * self.normals[(axis, facets[index].slab)];
        Polytope::new(
            Matrix::from_fn(self.normals.nrows(), facets.len(), entry),
            Vector::from_iterator(facets.len(), facets.iter().map(|facet| facet.limit)),
        )
    }
}

impl From<&Polytope> for Slabs {
    fn from(polytope: &Polytope) -> Self {
        let below = |&limit: &f64| Interval::new(f64::NEG_INFINITY, limit);
        let intervals = polytope.limits().iter().map(below).collect();
        Self { normals: polytope.normals().clone(), intervals }.merged()
    }
}
