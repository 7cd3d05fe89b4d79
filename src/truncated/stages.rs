//! One box in the variables that are drawn in turn, and the way back to the user's coordinates.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::body::Slabs;
use crate::boxes::{Boxes, Factored, MAX_DF};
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
}

/// The coordinates and the rows of `A` as combinations of independent standard normals, one a column.
struct Frame {
    root: Matrix,
    /// Of unit length, but for a constant.
    normals: Matrix,
    /// NaN for a row whose terms cancel so far that rounding could decide whether it varies.
    deviations: Vec<f64>,
}

impl Frame {
    fn new(member: Member, run: &Run) -> Result<Self> {
        let factored = Factored::new(member.cov_matrix(), run)?;
        let root = factored.root();
        let rows = member.rows.map(|rows| columns(rows, member.dim(), member.lower.len()));
        let mut normals = match rows {
            Some(rows) => product(view(&root), rows, run)?,
            None => root.clone(),
        };
        let mut deviations = Vec::with_capacity(normals.ncols());
        for (row, mut normal) in normals.column_iter_mut().enumerate() {
            let deviation = normal.try_normalize_mut(0.0).unwrap_or(0.0);
            let spread =
                rows.map_or(0.0, |rows| factored.cancellation(rows, row, deviation).spread);
            let is_clear = deviation >= ROUNDING * spread && deviation.is_finite();
            deviations.push(if is_clear { deviation } else { f64::NAN });
        }
        Ok(Self { root, normals, deviations })
    }

    fn staircase(&self, rows: &[usize], intervals: Vec<Interval>, run: &Run) -> Result<Staircase> {
        let slabs = Slabs { normals: self.normals.select_columns(rows), intervals };
        Staircase::from_slabs(slabs, Pivots::LeastLikely, Some(self.root.clone()), run)
    }
}

/// Makes the stages of a batch's members. If they share their frame, that is made once.
pub struct Frames<'a> {
    pub boxes: &'a Boxes<Vec<f64>>,
    last: Option<Frame>,
}

impl<'a> Frames<'a> {
    pub fn new(boxes: &'a Boxes<Vec<f64>>) -> Self {
        Self { boxes, last: None }
    }

    fn of(&mut self, member: Member, run: &Run) -> Result<&Frame> {
        Ok(match self.last.take().filter(|_| self.boxes.shares_matrices()) {
            Some(shared) => self.last.insert(shared),
            None => self.last.insert(Frame::new(member, run)?),
        })
    }

    /// `None` if the box is one for the presolve to judge, or too large.
    pub fn stages(&mut self, index: usize, run: &Run) -> Result<Option<Stages>> {
        let boxes = self.boxes;
        let member = Member::of(boxes, index);
        member.check_limits()?;
        let frame = self.of(member, run)?;
        let mut limited = Vec::with_capacity(member.lower.len());
        let mut intervals = Vec::with_capacity(member.lower.len());
        for (row, &deviation) in frame.deviations.iter().enumerate() {
            let given = Interval::new(member.lower[row], member.upper[row]);
            let center = boxes.row_mean(index, row).value().rounded();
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
        let staircase = frame.staircase(&limited, intervals, run)?;
        // Rounding would decide whether such a row cuts an equality, or an equality such a row.
        let is_pinned = |row: usize| staircase.slabs.intervals[row].width == PINNED_WIDTH;
        let shares_a_stage = |row: usize| {
            let stage = staircase.stage_of(row);
            staircase.ends[stage] - staircase.pivot_of(stage) > 1
        };
        let is_in_doubt = (0..limited.len()).any(|row| is_pinned(row) && shares_a_stage(row));
        Ok((!is_in_doubt).then(|| Stages::of_staircase(staircase, member.df)))
    }

    /// For members that share their matrices. `None` unless their limited rows are independent.
    pub fn shared_stages(&mut self, run: &Run) -> Result<Option<SharedStages>> {
        let boxes = self.boxes;
        let first = Member::of(boxes, 0);
        let frame = self.of(first, run)?;
        let limits = |index: usize, row: usize| {
            !Interval::new(boxes.lower.get(index)[row], boxes.upper.get(index)[row]).is_line()
        };
        let is_limited = |&row: &usize| (0..boxes.count).any(|index| limits(index, row));
        let limited: Vec<usize> = (0..boxes.lower.length).filter(is_limited).collect();
        if limited.is_empty() || !limited.iter().all(|&row| frame.deviations[row] > 0.0) {
            return Ok(None);
        }
        // Equal central intervals put the rows in order of falling conditional variance.
        let central = vec![Interval::new(-1.0, 1.0); limited.len()];
        let staircase = frame.staircase(&limited, central, run)?;
        let rank = staircase.rank();
        if rank < limited.len() {
            return Ok(None);
        }
        let pivot = |(stage, &place): (usize, &usize)| {
            let own = staircase.slabs.normals[(rank - 1 - stage, stage)];
            (limited[place], own * frame.deviations[limited[place]])
        };
        let pivots = staircase.order.iter().enumerate().map(pivot).collect();
        Ok(Some(SharedStages { pivots, stages: Stages::of_staircase(staircase, first.df) }))
    }
}

/// One order of the rows for all members of a batch, with a stage for each limited row.
pub struct SharedStages {
    /// Its intervals are no member's.
    pub stages: Stages,
    /// For each stage its row as given, and that row's slope in the stage's variable.
    pivots: Vec<(usize, f64)>,
}

impl SharedStages {
    /// Of one member.
    pub fn interval(&self, boxes: &Boxes<Vec<f64>>, index: usize, stage: usize) -> Interval {
        let (row, slope) = self.pivots[stage];
        let given = Interval::new(boxes.lower.get(index)[row], boxes.upper.get(index)[row]);
        given.standardized(boxes.row_mean(index, row).value().rounded(), slope)
    }
}

/// A limit on its stage's variable plus `coefficients` times the earlier ones.
#[derive(Serialize, Deserialize)]
pub struct Stages {
    /// A column for each row, with an entry for each stage; that of its own is 1.
    pub coefficients: Matrix,
    pub intervals: Vec<Interval>,
    /// Of each stage. The first is its pivot.
    pub rows: Vec<Range<usize>>,
    /// A column for each coordinate: its slopes in the stages' variables, and then in free ones.
    pub loadings: Matrix,
    pub df: f64,
}

impl Stages {
    /// A staircase keeps its variables from the last stage to the first.
    fn of_staircase(staircase: Staircase, df: f64) -> Self {
        let rank = staircase.rank();
        let rows: Vec<Range<usize>> =
            (0..rank).map(|stage| staircase.pivot_of(stage)..staircase.ends[stage]).collect();
        let Staircase { slabs, axes, .. } = staircase;
        let Slabs { normals: mut coefficients, mut intervals } = slabs;
        for (stage, own_rows) in rows.iter().enumerate() {
            for row in own_rows.clone() {
                let entries = column_mut(&mut coefficients, row);
                entries.reverse();
                let own = entries[stage];
                entries.iter_mut().for_each(|entry| *entry /= own);
                intervals[row] = intervals[row].standardized(0.0, own);
            }
        }
        let mut loadings = axes.expect("they were given");
        (0..loadings.ncols()).for_each(|axis| column_mut(&mut loadings, axis)[..rank].reverse());
        Self { coefficients, intervals, rows, loadings, df }
    }

    pub fn rank(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    pub fn pivot_interval(&self, stage: usize) -> Interval {
        self.intervals[self.rows[stage].start]
    }

    /// The inner products of the pivots.
    pub fn gram(&self) -> Matrix {
        let pivot = |stage: usize| column(&self.coefficients, self.rows[stage].start);
        let entry = |i: usize, j: usize| short_dot(&pivot(i)[..=i.min(j)], &pivot(j)[..=i.min(j)]);
        Matrix::from_fn(self.rank(), self.rank(), entry)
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
