//! Pivoted factorisations that turn a set of slabs into a staircase.

pub use super::pivots::Pivots;
use super::pivots::pivot;
use crate::body::Slabs;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{column, column_mut, subtract_trailing_gram, transposed};

use crate::numeric::noncentrality::Noncentrality;
use crate::numeric::pivoted::{Cholesky, Factorization, NEGLIGIBLE, Reflections, Row};
use crate::numeric::precise::{self, GramSchmidt, PreciseMatrix};
use crate::numeric::semidefinite::{Root, correlations};
use crate::quadrature::{MAX_RANK, MAX_ROWS, Wedge};
use crate::{Matrix, Result, Run};

/// Slabs in orthonormal coordinates where each involves only the variables up to its own stage.
#[derive(Clone, Debug)]
pub struct Staircase {
    /// Sorted by stage. The variable of stage `k` is coordinate `rank - 1 - k`, so that a Cholesky
    /// factorisation eliminates the last stage first.
    pub slabs: Slabs,
    /// For each stage, one past its last slab.
    pub ends: Vec<usize>,
    /// For each slab, its index as given.
    pub order: Vec<usize>,
    /// If asked for, the orthogonal map from the given coordinates to these, and then to those
    /// that no slab involves.
    pub axes: Option<Matrix>,
    /// For a noncentral t, in the order of the slabs.
    pub noncentrality: Option<Noncentrality>,
}

impl Staircase {
    /// What a noncentral t adds to that slab's Gaussian value.
    pub fn shift(&self, row: usize) -> f64 {
        self.noncentrality.as_ref().map_or(0.0, |all| all.shifts[row])
    }

    /// The limits of that slab's Gaussian value, at that scale of a Student t.
    pub fn limits_at(&self, row: usize, scale: f64) -> Interval {
        self.slabs.intervals[row].times(scale).minus(self.shift(row))
    }

    /// The scales that are allowed, if not all are.
    pub fn scale_limits(&self) -> Option<Interval> {
        self.noncentrality.as_ref().and_then(Noncentrality::scale_limits)
    }

    /// The number of stages.
    pub fn rank(&self) -> usize {
        self.ends.len()
    }

    /// The stage that a slab belongs to.
    pub fn stage_of(&self, row: usize) -> usize {
        self.ends.partition_point(|&end| end <= row)
    }

    /// The first slab of a stage, which brought in its variable.
    pub fn pivot_of(&self, stage: usize) -> usize {
        stage.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// The deviation that a slab's own stage gives it.
    pub fn own_deviation(&self, row: usize) -> f64 {
        self.slabs.normals[(self.rank() - 1 - self.stage_of(row), row)].abs()
    }

    /// Whether the slab is the first of its stage.
    pub fn is_pivot(&self, row: usize) -> bool {
        row == self.pivot_of(self.stage_of(row))
    }

    /// From the normals themselves, by Householder reflections, which do not square the condition
    /// number. The `axes` are reflected alike.
    pub fn from_slabs(
        slabs: Slabs,
        pivots: Pivots,
        axes: Option<Matrix>,
        run: &Run,
    ) -> Result<Self> {
        let variances: Vec<f64> = slabs.normals.column_iter().map(|n| n.norm_squared()).collect();
        let mut reflections = Reflections { normals: slabs.normals, axes };
        let mut rows = Row::start(&variances);
        let ends = pivot(&mut reflections, &mut rows, &slabs.intervals, &pivots, run)?;
        let rank = ends.len();
        let mut axes = reflections.axes.take();
        for axis in axes.iter_mut().flat_map(|axes| axes.column_iter_mut()) {
            axis.data.into_slice_mut()[..rank].reverse();
        }
        Ok(Self { axes, ..Self::collect(&reflections, &rows, ends, &slabs.intervals) })
    }

    /// For rows of unit variance with the correlations of `cov`, whose entries have been checked.
    /// It may be singular.
    pub fn from_covariance(cov: &Matrix, intervals: Vec<Interval>, run: &Run) -> Result<Self> {
        let definite = Self::from_definite(correlations(cov), &intervals, run)?;
        if let Some(staircase) = definite.and_then(|staircase| staircase.refined(cov)) {
            return Ok(staircase);
        }
        let root = Root::new(&correlations(cov), run)?;
        if intervals.len() <= MAX_ROWS
            && let Some(normals) = precise::cholesky(cov, &root.pivots)
        {
            return Self::from_precise(normals, intervals, run);
        }
        let slabs = Slabs { normals: root.vectors, intervals }.merged();
        Self::from_slabs(slabs, Pivots::LeastLikely, None, run)
    }

    /// A Cholesky factor of `cov` with the digits that nested quadrature needs, if its order allows.
    fn refined(mut self, cov: &Matrix) -> Option<Self> {
        let rank = self.rank();
        if !(2..=MAX_RANK).contains(&rank) {
            return Some(self);
        }
        if self.oblique_wedge().is_some() {
            return None;
        }
        let root = precise::cholesky(cov, &self.order)?;
        for (mut normal, &row) in self.slabs.normals.column_iter_mut().zip(&self.order) {
            (0..rank).for_each(|stage| normal[rank - 1 - stage] = root[(stage, row)].rounded());
        }
        Some(self)
    }

    /// One of the two nearest to parallel rows, if their angle is small and neither is the first.
    /// Once rounded, two such normals keep their angle only if one is an axis.
    fn oblique_wedge(&self) -> Option<usize> {
        let normal = |position| column(&self.slabs.normals, position);
        let first = Wedge::thinnest(self.order.len(), normal)?.first;
        (first > 0).then(|| self.order[first])
    }

    /// For a few rows of unit variance along these normals. Every entry has its own relative accuracy.
    pub fn from_precise(
        mut normals: PreciseMatrix,
        intervals: Vec<Interval>,
        run: &Run,
    ) -> Result<Self> {
        precise::normalize(&mut normals);
        let rounded = Slabs { normals: normals.map(DoubleDouble::rounded), intervals };
        let (distinct, intervals) = rounded.distinct_directions();
        let factor = |pivots: Pivots| -> Result<Self> {
            let mut process = GramSchmidt::new(normals.select_columns(&distinct));
            let mut rows = Row::start(&vec![1.0; distinct.len()]);
            let ends = pivot(&mut process, &mut rows, &intervals, &pivots, run)?;
            Ok(Self::collect(&process, &rows, ends, &intervals))
        };
        let usual = factor(Pivots::LeastLikely)?;
        match usual.oblique_wedge() {
            Some(row) if usual.rank() <= MAX_RANK => factor(Pivots::LeastLikelyAfter(row)),
            _ => Ok(usual),
        }
    }

    /// With common factors of these `loadings`, one row a column, as stages of their own in front.
    /// `None` if they leave no definite remainder.
    pub fn from_factors(
        correlation: &Matrix,
        loadings: &Matrix,
        intervals: &[Interval],
        run: &Run,
    ) -> Result<Option<Self>> {
        let (count, size) = loadings.shape();
        let mut remainder = correlation.clone();
        subtract_trailing_gram(&mut remainder, transposed(loadings), run)?;
        let Some(rest) = Self::from_definite(remainder, intervals, run)? else { return Ok(None) };
        let mut normals =
            rest.slabs.normals.insert_rows(size, count, 0.0).insert_columns(0, count, 0.0);
        (0..count).for_each(|factor| normals[(size + count - 1 - factor, factor)] = 1.0);
        normals
            .view_mut((size, count), (count, size))
            .copy_from(&loadings.select_columns(&rest.order));
        let lines = vec![Interval::LINE; count];
        let slabs = Slabs { normals, intervals: [lines, rest.slabs.intervals].concat() };
        let order = (size..size + count).chain(rest.order).collect();
        Ok(Some(Self {
            slabs,
            ends: (1..=size + count).collect(),
            order,
            axes: None,
            noncentrality: None,
        }))
    }

    /// The number of stages in front that have no limit.
    pub fn factors(&self) -> usize {
        self.slabs.intervals.iter().take_while(|interval| interval.is_line()).count()
    }

    fn from_definite(matrix: Matrix, intervals: &[Interval], run: &Run) -> Result<Option<Self>> {
        let mut rows = Row::start(matrix.diagonal().as_slice());
        let mut cholesky = Cholesky { matrix, applied: 0 };
        let ends = pivot(&mut cholesky, &mut rows, intervals, &Pivots::LeastLikely, run)?;
        Ok((ends.len() == intervals.len())
            .then(|| Self::collect(&cholesky, &rows, ends, intervals)))
    }

    fn collect(
        from: &impl Factorization,
        rows: &[Row],
        ends: Vec<usize>,
        intervals: &[Interval],
    ) -> Self {
        let rank = ends.len();
        let mut normals = Matrix::zeros(rank, rows.len());
        for position in 0..rows.len() {
            let own = ends.partition_point(|&end| end <= position);
            for (stage, entry) in
                column_mut(&mut normals, position).iter_mut().rev().take(own + 1).enumerate()
            {
                let coefficient = from.coefficient(position, stage);
                *entry = if coefficient.abs() < NEGLIGIBLE { 0.0 } else { coefficient };
            }
        }
        let order: Vec<usize> = rows.iter().map(|row| row.index).collect();
        let intervals = order.iter().map(|&index| intervals[index]).collect();
        Self { slabs: Slabs { normals, intervals }, ends, order, axes: None, noncentrality: None }
    }
}
