//! The intersection of finitely many half-spaces.

use std::sync::OnceLock;

use super::{Costs, Cursor, Oracle, Structure, Tracer};
use crate::numeric::linalg::{column, columns, set_product, transposed};
use crate::numeric::map::Map;
use crate::numeric::simd::*;
use crate::{Matrix, Result, Run, Vector};

/// The points with `normal · x <= limit` for every facet.
#[derive(Clone, Debug)]
pub struct Polytope {
    normals: Matrix,
    limits: Vector,
    /// The normals as rows, padded with zero rows to whole vectors, for moves along an axis.
    by_axis: OnceLock<Matrix>,
}

impl Polytope {
    /// Takes one normal a column.
    ///
    /// # Panics
    /// If there is not one limit for each normal.
    pub fn new(normals: Matrix, limits: Vector) -> Self {
        assert_eq!(normals.ncols(), limits.len(), "one limit for each normal");
        Self { normals, limits, by_axis: OnceLock::new() }
    }

    /// The normals as rows, with rows of zeros up to whole vectors.
    fn by_axis(&self) -> &Matrix {
        let padded = self.limits.len().next_multiple_of(LANES);
        self.by_axis.get_or_init(|| self.normals.transpose().resize_vertically(padded, 0.0))
    }

    /// The cube `[-1, 1]^dim`.
    pub fn cube(dim: usize) -> Self {
        let entry = |axis, facet: usize| f64::from(facet / 2 == axis) * [1.0, -1.0][facet % 2];
        Self::new(Matrix::from_fn(dim, 2 * dim, entry), Vector::repeat(2 * dim, 1.0))
    }

    /// One normal a column.
    pub fn normals(&self) -> &Matrix {
        &self.normals
    }

    /// One limit for each normal.
    pub fn limits(&self) -> &Vector {
        &self.limits
    }

    /// `limit - normal · point` for every facet.
    pub fn slacks(&self, point: &[f64]) -> Vector {
        let slack = |facet, _| self.limits[facet] - dot(column(&self.normals, facet), point);
        Vector::from_fn(self.limits.len(), slack)
    }

    /// The distance from the origin to the nearest facet.
    pub fn inner_radius(&self) -> f64 {
        let facets = self.normals.column_iter().zip(self.limits.iter());
        facets.map(|(normal, limit)| limit / normal.norm()).fold(f64::INFINITY, f64::min)
    }

    /// The polytope of the points that `map` sends into this one.
    pub(crate) fn seen_through(&self, map: &Map, run: &Run) -> Result<Self> {
        Ok(Self::new(map.pull_normals(&self.normals, run)?, self.slacks(map.shift().as_slice())))
    }

    /// The points that both share.
    ///
    /// # Panics
    /// If they differ in dimension.
    pub fn intersection(&self, other: &Self) -> Self {
        assert_eq!(self.dim(), other.dim(), "the polytopes must share one space");
        let limits = [self.limits.as_slice(), other.limits.as_slice()].concat();
        let normals = [self.normals.as_slice(), other.normals.as_slice()].concat();
        Self::new(Matrix::from_vec(self.dim(), limits.len(), normals), Vector::from_vec(limits))
    }
}

impl Oracle for Polytope {
    fn dim(&self) -> usize {
        self.normals.nrows()
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        let mut limits = self.limits.iter().enumerate();
        Ok(limits.all(|(facet, &limit)| dot(column(&self.normals, facet), point) <= limit))
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        const BATCH: usize = 64;
        let (dim, facets) = self.normals.shape();
        let mut values = vec![0.0; facets * BATCH.min(inside.len())];
        for (points, inside) in points.chunks(dim * BATCH).zip(inside.chunks_mut(BATCH)) {
            let values = &mut values[..facets * inside.len()];
            set_product(values, transposed(&self.normals), columns(points, dim, inside.len()));
            for (index, inside) in inside.iter_mut().enumerate() {
                let pairs = values[index * facets..].iter().zip(self.limits.as_slice());
                *inside = pairs.fold(true, |all, (value, limit)| all & (value <= limit));
            }
        }
        Ok(())
    }

    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        Some(Box::new(self))
    }

    fn cursor(&self, start: &[f64]) -> Option<Box<dyn Cursor + '_>> {
        let by_axis = self.by_axis();
        let padded = by_axis.nrows();
        let slacks = self.slacks(start).resize_vertically(padded, 1.0).as_slice().to_vec();
        Some(Box::new(SlackCursor { by_axis, trial: slacks.clone(), slacks }))
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Polytope(self)
    }

    fn costs(&self) -> Costs {
        Costs::of_polytope(self.normals.shape())
    }
}

impl Tracer for &Polytope {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        let (time, facet) = vectorized!(simd => first_arrival(simd, self, point, direction));
        if time < f64::INFINITY {
            normal.copy_from_slice(column(&self.normals, facet));
        }
        Ok(time.max(0.0))
    }
}

/// The time at which the ray first meets a facet, and that facet. It takes no branch on the signs of the
/// speeds, which cannot be predicted.
#[simd]
fn first_arrival<S: Simd>(
    simd: S,
    polytope: &Polytope,
    point: &[f64],
    direction: &[f64],
) -> (f64, usize) {
    let by_axis = polytope.by_axis();
    let zero = Lanes::splat(simd, 0.0);
    let (mut times, mut firsts) = (zero + f64::INFINITY, zero);
    for (first, limits) in (0..).step_by(LANES).zip(polytope.limits.as_slice().chunks(LANES)) {
        let mut padded = [0.0; LANES];
        padded[..limits.len()].copy_from_slice(limits);
        let (mut values, mut speeds) = (zero, zero);
        let axes = by_axis.as_slice().chunks_exact(by_axis.nrows());
        for ((rates, &place), &heading) in axes.zip(point).zip(direction) {
            let rates = Lanes::from_slice(simd, &rates[first..first + LANES]);
            values = rates.mul_add(place, values);
            speeds = rates.mul_add(heading, speeds);
        }
        let arrivals = (Lanes::from_slice(simd, &padded) - values) / speeds;
        let is_sooner = speeds.simd_gt(0.0) & arrivals.simd_lt(times);
        times = is_sooner.select(arrivals, times);
        firsts = is_sooner.select(zero + first as f64, firsts);
    }
    let lane = (1..LANES).fold(0, |best, lane| if times[lane] < times[best] { lane } else { best });
    (times[lane], firsts[lane] as usize + lane)
}

/// Keeps every facet's slack, so that a move along an axis is one pass over the facets.
struct SlackCursor<'a> {
    by_axis: &'a Matrix,
    slacks: Vec<f64>,
    trial: Vec<f64>,
}

impl Cursor for SlackCursor<'_> {
    fn propose(&mut self, axis: usize, step: f64) -> Result<bool> {
        let rates = column(self.by_axis, axis);
        Ok(vectorized!(simd => shift_slacks(simd, &self.slacks, rates, step, &mut self.trial)))
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.slacks, &mut self.trial);
    }
}

/// Writes `slacks - step · rates` and says whether none is negative.
#[simd]
fn shift_slacks<S: Simd>(
    simd: S,
    slacks: &[f64],
    rates: &[f64],
    step: f64,
    out: &mut [f64],
) -> bool {
    // An "or" of the sign bits has a shorter latency than a running minimum.
    let mut signs = Lanes::splat(simd, 0.0).to_bits();
    let inputs = slacks.as_chunks::<LANES>().0.iter().zip(rates.as_chunks::<LANES>().0.iter());
    for ((slack, rate), out) in inputs.zip(out.as_chunks_mut::<LANES>().0.iter_mut()) {
        let shifted = Lanes::from_slice(simd, rate).mul_add(-step, Lanes::from_slice(simd, slack));
        shifted.store_slice(out);
        signs |= shifted.to_bits();
    }
    signs.simd_lt(1 << 63).all_true()
}
