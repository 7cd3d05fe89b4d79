//! Pivoted factorisations that turn a set of slabs into a staircase.

use crate::body::Slabs;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{column, column_mut, subtract_trailing_gram, transposed};
use crate::numeric::normal::{Moments, log_masses};
use crate::numeric::pivoted::{Cholesky, Elimination, NEGLIGIBLE, Reflections, Row, argmax};
use crate::numeric::precise::{self, GramSchmidt, PreciseMatrix};
use crate::numeric::semidefinite::{Root, correlations};
use crate::quadrature::{MAX_RANK, MAX_ROWS, nearest_parallel};
use crate::{Matrix, Result, Run};

/// The log of the factor in sharpness that a full correlation with the last pivot makes up for.
const NEIGHBOUR_BONUS: f64 = 3.0;
/// The error that rounding leaves in a unit normal, and in its reflections.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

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
}

/// How to choose the next pivot.
pub enum Pivots<'a> {
    /// The least conditional probability, at the truncated means so far (Genz 1992).
    LeastLikely,
    /// The same, once the row of this index has gone first.
    LeastLikelyAfter(usize),
    /// The sharpest row, given as its site's share of its precision, with a strong preference for
    /// rows that depend on the last pivot. The rows that are no pivots then close soon after their
    /// variables are drawn, while resampling can still mend those.
    Neighbours(&'a [f64]),
    /// The open row with the lowest of these places.
    Given(&'a [usize]),
}

impl Staircase {
    /// The number of stages.
    pub fn rank(&self) -> usize {
        self.ends.len()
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
        let (rank, mut axes) = (ends.len(), reflections.axes.take());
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
        let ([first, _], _) = nearest_parallel(self.order.len(), normal)?;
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
        let (distinct, intervals) = rounded.distinct();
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
        Ok(Some(Self { slabs, ends: (1..=size + count).collect(), order, axes: None }))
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
        from: &impl Elimination,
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
        Self { slabs: Slabs { normals, intervals }, ends, order, axes: None }
    }
}

/// Whether the rounding of the normals explains what the pivots leave of the row at `position`.
///
/// The row is nearly a combination of the pivots, and each brings its rounding with its weight.
/// The pivot of stage `k` is at `starts[k]`.
fn is_rounding(from: &impl Elimination, rows: &[Row], position: usize, starts: &[usize]) -> bool {
    let least = rows[position].variance / (ROUNDING * ROUNDING);
    let mut squares = rows[position].whole_variance;
    if least <= squares {
        return true;
    }
    let mut rest: Vec<f64> =
        (0..starts.len()).map(|stage| from.coefficient(position, stage)).collect();
    for (stage, &pivot) in starts.iter().enumerate().rev() {
        let weight = rest[stage] / from.coefficient(pivot, stage);
        squares += weight * weight * rows[pivot].whole_variance;
        for (earlier, entry) in rest[..stage].iter_mut().enumerate() {
            *entry -= weight * from.coefficient(pivot, earlier);
        }
    }
    least <= squares
}

/// Orders the rows by stage and returns the end of each stage.
fn pivot<E: Elimination>(
    elimination: &mut E,
    rows: &mut [Row],
    intervals: &[Interval],
    pivots: &Pivots,
    run: &Run,
) -> Result<Vec<usize>> {
    let conditional = |row: &Row| intervals[row.index].standardized(row.mean, row.variance.sqrt());
    // Normals that a fit has whitened carry more rounding than their own.
    let weighs_rounding = !E::GIVES_UP_IF_SINGULAR && !matches!(pivots, Pivots::Neighbours(_));
    let (mut starts, mut ends, mut done) = (Vec::new(), Vec::new(), 0);
    let (mut limits, mut masses) = (Vec::with_capacity(rows.len()), vec![0.0; rows.len()]);
    while done < rows.len() {
        run.check()?;
        let open = rows[done..].iter();
        let best = done
            + match pivots {
                Pivots::Neighbours(sharpness) => argmax(open.map(|row| {
                    let correlation = row.coefficient.abs() / row.whole_variance.sqrt();
                    sharpness[row.index].ln() + NEIGHBOUR_BONUS * correlation.sqrt()
                })),
                Pivots::Given(places) => argmax(open.map(|row| -(places[row.index] as f64))),
                &Pivots::LeastLikelyAfter(first) if done == 0 => first,
                Pivots::LeastLikely | Pivots::LeastLikelyAfter(_) => {
                    limits.clear();
                    limits.extend(open.map(conditional));
                    log_masses(&limits, &mut masses[done..]);
                    argmax(masses[done..].iter().map(|mass| -mass))
                }
            };
        rows.swap(done, best);
        elimination.swap(done, best);
        let Interval { lower, upper, .. } = conditional(&rows[done]);
        let mean = Moments::of_cut_gaussian(0.0, 1.0, lower, upper).mean;
        let mean = if mean.is_finite() { mean } else { lower.max(upper.min(0.0)) };
        elimination.eliminate(ends.len(), done, rows, run)?;
        let mean = mean * rows[done].coefficient.signum();
        starts.push(done);
        done += 1;
        let open = done..rows.len();
        for position in open {
            let row = &mut rows[position];
            row.mean += row.coefficient * mean;
            let is_short = row.variance <= E::SPANNED * row.whole_variance;
            if is_short && (!weighs_rounding || is_rounding(elimination, rows, position, &starts)) {
                rows.swap(done, position);
                elimination.swap(done, position);
                done += 1;
            }
        }
        ends.push(done);
        if E::GIVES_UP_IF_SINGULAR && done > ends.len() {
            break;
        }
    }
    Ok(ends)
}
