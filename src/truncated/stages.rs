//! One box in the variables that are drawn in turn, and the way back to the user's coordinates.

use serde::{Deserialize, Serialize};

use crate::body::Slabs;
use crate::boxes::{Boxes, Covariance, MAX_DF};
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{column, column_mut, columns, product, view};
use crate::numeric::semidefinite::ROUNDING;
use crate::numeric::simd::short_dot;
use crate::sequential::ordering::{Pivots, Staircase};
use crate::{Error, Matrix, Result, Run};

/// An equality is taken as the limit of ever narrower intervals, and this width stands for it.
const PINNED_WIDTH: f64 = 1e-150;
/// Rounding would show in the points of an interval under this share of its distance, or of a deviation.
const MIN_WIDTH: f64 = 1e-11;
/// With more limits next to no proposal is accepted, and the search for a tilt takes seconds.
const MAX_LIMITS: usize = 1000;

/// The inputs of one box of a batch.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub lower: &'a [f64],
    pub upper: &'a [f64],
    pub mean: &'a [f64],
    pub cov: &'a [f64],
    /// `A`, row after row.
    pub rows: Option<&'a [f64]>,
    pub df: f64,
}

impl<'a> Member<'a> {
    /// # Panics
    /// If the batch lacks a mean or a covariance.
    #[inline(always)]
    pub fn of<T: AsRef<[f64]>>(boxes: &'a Boxes<T>, index: usize) -> Self {
        let df = boxes.df.get(index)[0];
        Self {
            lower: boxes.lower.get(index),
            upper: boxes.upper.get(index),
            mean: boxes.mean.as_ref().expect("the mean is given").get(index),
            cov: boxes.cov.as_ref().expect("the covariance is given").get(index),
            rows: boxes.rows.as_ref().map(|rows| rows.get(index)),
            df: if df > MAX_DF { f64::INFINITY } else { df },
        }
    }

    pub fn dim(&self) -> usize {
        self.mean.len()
    }

    pub fn cov_matrix(&self) -> Matrix {
        Matrix::from_column_slice(self.dim(), self.dim(), self.cov)
    }

    /// Whether that coordinate is held at one value.
    pub fn pins(&self, axis: usize) -> bool {
        self.rows.is_none() && self.lower[axis] == self.upper[axis]
    }

    /// Takes out the rounding that could leave a point beyond a limit on a coordinate.
    pub fn clip(&self, point: &mut [f64]) {
        if self.rows.is_none() {
            for ((x, &lower), &upper) in point.iter_mut().zip(self.lower).zip(self.upper) {
                *x = x.max(lower).min(upper);
            }
        }
    }

    /// Refuses limits that no number meets.
    pub fn check_limits(&self) -> Result<()> {
        for (row, (&lower, &upper)) in self.lower.iter().zip(self.upper).enumerate() {
            if lower > upper || lower == f64::INFINITY || upper == f64::NEG_INFINITY {
                return Err(Error::Empty(format!(
                    "the box is empty: lower[{row}] is {lower} and upper[{row}] is {upper}"
                )));
            }
        }
        Ok(())
    }

    fn row_mean(&self, row: usize) -> f64 {
        let of_row = |rows: &[f64]| short_dot(&rows[row * self.dim()..][..self.dim()], self.mean);
        self.rows.map_or_else(|| self.mean[row], of_row)
    }
}

/// The coordinates and the rows of `A` as combinations of independent standard normals, one a column.
pub struct Frame {
    root: Matrix,
    /// Of unit length, but for a constant.
    normals: Matrix,
    /// NaN for a row whose terms cancel so far that rounding could decide whether it varies.
    deviations: Vec<f64>,
}

impl Frame {
    fn new(member: Member, run: &Run) -> Result<Self> {
        let root = Covariance::root(member.cov_matrix(), run)?;
        let dim = member.dim();
        let mut normals = match member.rows {
            Some(rows) => product(view(&root), columns(rows, dim, member.lower.len()), run)?,
            None => root.clone(),
        };
        let mut deviations = Vec::with_capacity(normals.ncols());
        for (row, mut normal) in normals.column_iter_mut().enumerate() {
            let deviation = normal.try_normalize_mut(0.0).unwrap_or(0.0);
            let spread = member.rows.map_or(0.0, |rows| {
                let terms = rows[row * dim..][..dim].iter().zip(member.cov.iter().step_by(dim + 1));
                terms.map(|(entry, variance)| entry.abs() * variance.sqrt()).sum()
            });
            let is_clear = deviation >= ROUNDING * spread && deviation.is_finite();
            deviations.push(if is_clear { deviation } else { f64::NAN });
        }
        Ok(Self { root, normals, deviations })
    }
}

/// The frame of each member of a batch in turn, made once if they share it.
pub struct Frames {
    is_shared: bool,
    last: Option<Frame>,
}

impl Frames {
    pub fn new<T: AsRef<[f64]>>(boxes: &Boxes<T>) -> Self {
        Self { is_shared: boxes.shares_matrices(), last: None }
    }

    fn of(&mut self, member: Member, run: &Run) -> Result<&Frame> {
        Ok(match self.last.take().filter(|_| self.is_shared) {
            Some(shared) => self.last.insert(shared),
            None => self.last.insert(Frame::new(member, run)?),
        })
    }
}

/// A limit on its stage's variable plus `coefficients` times the earlier ones.
#[derive(Serialize, Deserialize)]
pub struct Stages {
    /// A column for each row, with an entry for each stage; that of its own is 1.
    pub coefficients: Matrix,
    pub intervals: Vec<Interval>,
    /// For each stage, one past its last row. Its first is its pivot.
    pub ends: Vec<usize>,
    /// A column for each coordinate: its slopes in the stages' variables, and then in free ones.
    pub loadings: Matrix,
    pub df: f64,
}

impl Stages {
    /// `None` if the box is one for the presolve to judge, or too large.
    pub fn new(member: Member, frames: &mut Frames, run: &Run) -> Result<Option<Self>> {
        member.check_limits()?;
        let frame = frames.of(member, run)?;
        let mut limited = Vec::with_capacity(member.lower.len());
        let mut intervals = Vec::with_capacity(member.lower.len());
        for (row, &deviation) in frame.deviations.iter().enumerate() {
            let given = Interval::new(member.lower[row], member.upper[row]);
            let center = member.row_mean(row);
            let holds_constant = deviation == 0.0 && (given.lower..=given.upper).contains(&center);
            if given.is_line() || holds_constant {
                continue;
            }
            let standard = given.standardized(center, deviation);
            let distance = standard.lower.abs().min(standard.upper.abs());
            if !(standard.lower < f64::INFINITY && standard.upper > f64::NEG_INFINITY)
                || (given.width > 0.0 && standard.width < MIN_WIDTH * distance.max(1.0))
                || deviation == 0.0
                || limited.len() == MAX_LIMITS
            {
                return Ok(None);
            }
            limited.push(row);
            intervals.push(Interval { width: standard.width.max(PINNED_WIDTH), ..standard });
        }
        let slabs = Slabs { normals: frame.normals.select_columns(&limited), intervals };
        let axes = Some(frame.root.clone());
        let staircase = Staircase::from_slabs(slabs, Pivots::LeastLikely, axes, run)?;
        // Rounding would decide whether such a row cuts an equality, or an equality such a row.
        let is_pinned = |row: usize| staircase.slabs.intervals[row].width == PINNED_WIDTH;
        let shares_a_stage = |row: usize| {
            let stage = staircase.stage_of(row);
            staircase.ends[stage] - staircase.pivot_of(stage) > 1
        };
        let is_in_doubt = (0..limited.len()).any(|row| is_pinned(row) && shares_a_stage(row));
        Ok((!is_in_doubt).then(|| Self::of_staircase(staircase, member.df)))
    }

    /// A staircase keeps its variables from the last stage to the first.
    fn of_staircase(staircase: Staircase, df: f64) -> Self {
        let rank = staircase.rank();
        let Staircase { slabs, ends, axes, .. } = staircase;
        let Slabs { normals: mut coefficients, mut intervals } = slabs;
        for (row, interval) in intervals.iter_mut().enumerate() {
            let entries = column_mut(&mut coefficients, row);
            entries.reverse();
            let own = entries[ends.partition_point(|&end| end <= row)];
            entries.iter_mut().for_each(|entry| *entry /= own);
            *interval = interval.standardized(0.0, own);
        }
        let mut loadings = axes.expect("they were given");
        (0..loadings.ncols()).for_each(|axis| column_mut(&mut loadings, axis)[..rank].reverse());
        Self { coefficients, intervals, ends, loadings, df }
    }

    pub fn rank(&self) -> usize {
        self.ends.len()
    }

    #[inline(always)]
    pub fn pivot_of(&self, stage: usize) -> usize {
        stage.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// The coefficients of a stage's row on the stages before it.
    #[inline(always)]
    pub fn earlier(&self, stage: usize, row: usize) -> &[f64] {
        &column(&self.coefficients, row)[..stage]
    }

    /// Of one proposal, in nanoseconds.
    pub fn cost(&self) -> f64 {
        crate::cost::tilted_point(self.rank(), self.intervals.len())
    }
}
