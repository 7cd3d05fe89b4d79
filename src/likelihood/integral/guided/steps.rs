//! Gives each slab to the last stage that it loads on, which then cuts its draw by that slab.
//!
//! The faint axis of a variable that is all but determined would make its limits a step that few
//! points meet, and hide them from the gradient. So such axes are drawn first, and an earlier stage
//! cuts by them.

use std::ops::Range;

use super::anchored::Anchored;
use super::root::FAINT_VARIANCE;
use crate::numeric::interval::Interval;
use crate::numeric::semidefinite::Root;
use crate::quadrature::{MAX_RANK, MAX_ROWS, Quadrature, polyhedron};
use crate::{Matrix, Result, Run};

/// A smaller loading is rounding.
const MIN_LOADING: f64 = 1e-7;

/// Slabs in the order of the last stage that each loads on.
pub struct Steps {
    /// The index of each in the given order.
    pub order: Vec<usize>,
    pub slabs: Vec<Anchored>,
    /// A column for each, over the stages from last to first.
    pub loadings: Matrix,
    /// Those of each stage. That of a faint axis may have none.
    pub stages: Vec<Range<usize>>,
    /// The root's axis at each place.
    axes: Vec<usize>,
}

impl Steps {
    pub fn new(root: &Root, slabs: &[Anchored]) -> Self {
        let vectors = &root.vectors;
        let (rank, count) = vectors.shape();
        let mut axes: Vec<usize> = (0..rank).rev().collect();
        axes.sort_by_key(|&axis| root.variance(axis) <= FAINT_VARIANCE);
        let own_place =
            |index| axes.iter().position(|&axis| vectors[(axis, index)].abs() > MIN_LOADING);
        let stage_of: Vec<usize> =
            (0..count).map(|index| own_place(index).map_or(0, |place| rank - 1 - place)).collect();
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&index| stage_of[index]);
        let loading = |place: usize, slab: usize| match rank - 1 - place {
            stage if stage <= stage_of[order[slab]] => vectors[(axes[place], order[slab])],
            _ => 0.0,
        };
        let start = |stage: usize| order.partition_point(|&index| stage_of[index] < stage);
        Self {
            slabs: order.iter().map(|&index| slabs[index]).collect(),
            loadings: Matrix::from_fn(rank, count, loading),
            stages: (0..rank).map(|stage| start(stage)..start(stage + 1)).collect(),
            order,
            axes,
        }
    }

    /// Whether the first slabs, as many as quadrature takes, leave no room.
    pub fn is_plainly_empty(&self, run: &Run) -> Result<bool> {
        /// A variable that counts as determined may vary by about 1e-7 all the same.
        const MARGIN: f64 = 1e-5;
        let rank = self.stages.len();
        let stages = self.stages.len().min(MAX_RANK);
        let slabs = &self.slabs[..self.stages[stages - 1].end.min(MAX_ROWS)];
        let normals = self.loadings.view((rank - stages, 0), (stages, slabs.len())).into_owned();
        let widened = |slab: &Anchored| {
            let Interval { lower, upper, width } = slab.interval();
            Interval { lower: lower - MARGIN, upper: upper + MARGIN, width: width + 2.0 * MARGIN }
        };
        let intervals: Vec<Interval> = slabs.iter().map(widened).collect();
        Ok(polyhedron(&normals, &intervals, run)? == Quadrature::ZERO)
    }

    /// Each stage's place in a vector, and its slabs.
    pub fn places(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        (0..self.stages.len()).rev().zip(self.stages.iter().cloned())
    }

    /// The place of each slab's stage, the slab, and the share of its own variance that blurs it.
    ///
    /// Slabs that share a stage shut each other's room however wide its law is, so little blurs them.
    fn own_places(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.places().flat_map(|(place, slabs)| {
            let share = (slabs.len() as f64).powi(-4);
            slabs.map(move |slab| (place, slab, share))
        })
    }

    /// For each slab, the variance by which its own stage blurs its limits for the earlier ones.
    pub fn blurs(&self) -> Vec<f64> {
        self.own_places()
            .map(|(place, slab, share)| share * self.loadings[(place, slab)].powi(2))
            .collect()
    }

    /// The gradient in the root's vectors from those in the loadings and the blurs.
    pub fn pull_back(&self, by_loadings: &Matrix, by_blurs: &[f64]) -> Matrix {
        let (rank, count) = self.loadings.shape();
        let mut by_vectors = Matrix::zeros(rank, count);
        for (own, slab, share) in self.own_places() {
            for place in own..rank {
                by_vectors[(self.axes[place], self.order[slab])] = by_loadings[(place, slab)];
            }
            let through_blur = 2.0 * share * self.loadings[(own, slab)] * by_blurs[slab];
            by_vectors[(self.axes[own], self.order[slab])] += through_blur;
        }
        by_vectors
    }
}
