//! Reduces a member to a plain box times a density.
//!
//! It applies `A`, drops the coordinates with no limit, conditions on the observed ones and decides
//! the constant ones. Only the last depends on more than which limits are finite or observed.

mod reverse;

pub use reverse::{BoxSlopes, Reverse};

use super::conditional::Conditional;
use super::inputs::{ChunkInputs, Role};
use super::observed::ObservedDensity;
use super::valid::CheckedCovariance;
use crate::boxes::limits::{Cancellation, Centered, RowMean};
use crate::numeric::linalg::in_place::{assign, multiply};
use crate::numeric::linalg::symmetric::mirror;
use crate::numeric::linalg::{column, columns, transposed, view};
use crate::numeric::simd::short_dot;
use crate::{Error, Matrix, Result, Run};

/// The memory behind some [`super::integral::PlainBoxes`].
#[derive(Default)]
pub struct BoxBuffer {
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub mean: Vec<f64>,
    /// One for all, for as long as they are the same.
    pub cov: Vec<f64>,
    pub df: Vec<f64>,
}

/// The coordinates that matter to a member: the observed ones, then the limited ones.
#[derive(Default, PartialEq)]
struct Selection {
    coordinates: Vec<usize>,
    known: usize,
}

impl Selection {
    fn read(&mut self, inputs: &ChunkInputs, member: usize) {
        let all = 0..inputs.lower.length;
        let role = inputs.roles(member);
        let order = inputs.order.as_ref().map(|order| order.get(member));
        self.coordinates.clear();
        self.coordinates.extend(all.clone().filter(|&i| role(i) == Role::Observed));
        self.known = self.coordinates.len();
        let ordered = all.map(|step| order.map_or(step, |order| order[step] as usize));
        self.coordinates.extend(ordered.filter(|&i| role(i) == Role::Limited));
    }
}

/// Memory that serves one member after another.
#[derive(Default)]
struct Workspace {
    /// The covariance of `X` if it had to be checked here.
    checked: CheckedCovariance,
    /// Which piece of the input that is, and why it is no covariance if it is none.
    checked_piece: Option<usize>,
    fault: Option<String>,
    deviations: Vec<f64>,
    selection: Selection,
    next_selection: Selection,
    /// The member for which the matrices below were made.
    factored_member: Option<usize>,
    /// The selected rows of `A` as columns, and the covariance times those.
    normals: Matrix,
    cov_normals: Matrix,
    conditional: Conditional,
    /// The limited coordinates that vary, by their positions among the limited.
    varying: Vec<usize>,
    /// Of the selected coordinates; for the limited, given the observed.
    means: Vec<f64>,
    /// Of the observed coordinates, as [`Conditional::observe`] leaves and returns them.
    residuals: Vec<f64>,
    distance: f64,
    density: ObservedDensity,
}

/// The reduction of one member at a time. It keeps what the next member can share.
pub struct Reduction<'a> {
    inputs: &'a ChunkInputs<'a>,
    is_cov_checked: bool,
    run: &'a Run,
    member: usize,
    own: Workspace,
}

impl<'a> Reduction<'a> {
    pub fn new(inputs: &'a ChunkInputs<'a>, is_cov_checked: bool, run: &'a Run) -> Self {
        Self { inputs, is_cov_checked, run, member: 0, own: Workspace::default() }
    }

    /// Reads the next selection from that member, and says whether the present factorisation serves it.
    fn select(&mut self, member: usize) -> bool {
        let own = &mut self.own;
        own.next_selection.read(self.inputs, member);
        let is_alike = self.inputs.has_common_matrices() && own.selection == own.next_selection;
        own.factored_member.is_some_and(|other| other == member || is_alike)
    }

    fn reduce(&mut self, member: usize, is_factored: bool) -> Result<f64> {
        let df = self.inputs.df.get(member)[0];
        if df.is_nan() || df <= 0.0 {
            return Err(Error::Invalid(format!("df must be positive, not {df}")));
        }
        self.member = member;
        if !is_factored {
            self.own.factored_member = None;
            std::mem::swap(&mut self.own.selection, &mut self.own.next_selection);
            self.check_cov()?;
            self.factor()?;
            self.own.factored_member = Some(member);
        }
        let log_density = self.observe(df)?;
        Ok(if self.are_constants_inside() { log_density } else { f64::NEG_INFINITY })
    }

    fn check_cov(&mut self) -> Result<()> {
        let own = &mut self.own;
        let dim = self.inputs.mean.length;
        let piece = if self.inputs.cov.is_shared() { 0 } else { self.member };
        if own.checked_piece != Some(piece) {
            let cov = self.inputs.cov.get(self.member);
            own.fault = match (!self.is_cov_checked).then(|| own.checked.read(cov, dim, self.run)) {
                Some(Err(Error::Invalid(cause))) => Some(cause),
                Some(Err(error)) => return Err(error),
                _ => None,
            };
            own.checked_piece = Some(piece);
            own.deviations.clear();
            own.deviations.extend((0..dim).map(|i| cov[i * dim + i].sqrt()));
        }
        own.fault.clone().map_or(Ok(()), |cause| Err(Error::Invalid(cause)))
    }

    /// The part of the reduction that depends only on the covariance, `A` and the selection.
    fn factor(&mut self) -> Result<()> {
        let own = &mut self.own;
        let run = self.run;
        let dim = self.inputs.mean.length;
        let cov =
            if self.is_cov_checked { self.inputs.cov.data } else { own.checked.matrix.as_slice() };
        let Selection { coordinates, known } = &own.selection;
        let size = coordinates.len();
        let Conditional { joint, spreads, .. } = &mut own.conditional;
        spreads.clear();
        if let Some(rows) = self.inputs.rows.as_ref().map(|rows| rows.get(self.member)) {
            assign(&mut own.normals, dim, size, |i, j| rows[coordinates[j] * dim + i]);
            multiply(&mut own.cov_normals, columns(cov, dim, dim), view(&own.normals), run)?;
            multiply(joint, transposed(&own.normals), view(&own.cov_normals), run)?;
            mirror(joint.as_mut_slice(), size);
            spreads.extend((0..size).map(|j| {
                let terms = column(&own.normals, j).iter().zip(&own.deviations);
                terms.map(|(entry, deviation)| entry.abs() * deviation).sum::<f64>()
            }));
            if spreads.iter().any(|spread| (spread * spread).is_infinite()) {
                return Err(Error::Invalid("the covariance of A @ X overflows".into()));
            }
        } else {
            assign(joint, size, size, |i, j| cov[coordinates[j] * dim + coordinates[i]]);
            spreads.extend(coordinates.iter().map(|&i| own.deviations[i]));
        }
        own.conditional.condition(*known, run)?;
        own.varying.clear();
        if *known < dim {
            own.varying.extend((0..size - known).filter(|&index| own.conditional.varies(index)));
        }
        Ok(())
    }

    /// Finds the means, and returns the log density of the observed coordinates.
    fn observe(&mut self, df: f64) -> Result<f64> {
        let own = &mut self.own;
        let lower = self.inputs.lower.get(self.member);
        let mean = self.inputs.mean.get(self.member);
        let coordinates = &own.selection.coordinates;
        let known = own.selection.known;
        own.means.clear();
        match self.inputs.rows {
            None => own.means.extend(coordinates.iter().map(|&i| mean[i])),
            Some(_) => own
                .means
                .extend((0..coordinates.len()).map(|j| short_dot(column(&own.normals, j), mean))),
        }
        if (own.density.df, own.density.dim) != (df, known as f64) {
            own.density = ObservedDensity::new(df, known as f64);
        }
        own.residuals.clear();
        own.distance = 0.0;
        let mut log_density = 0.0;
        if known > 0 {
            if let Some(&i) = coordinates[..known].iter().find(|&&i| lower[i].is_infinite()) {
                let cause = format!("coordinate {i} is observed, but lower is {} there", lower[i]);
                return Err(Error::Invalid(cause));
            }
            let (of_known, of_rest) = own.means.split_at_mut(known);
            own.residuals
                .extend(coordinates.iter().zip(&*of_known).map(|(&i, mean)| lower[i] - mean));
            own.distance = own.conditional.observe(&mut own.residuals, of_rest);
            log_density = own.density.log_value(own.distance) - own.conditional.log_root;
        }
        if !own.distance.is_finite() {
            return Ok(f64::NEG_INFINITY);
        }
        if !own.means.iter().all(|mean| mean.is_finite()) {
            return Err(Error::Invalid("the mean of A @ X overflows".into()));
        }
        Ok(log_density)
    }

    fn are_constants_inside(&self) -> bool {
        let own = &self.own;
        let inputs = self.inputs;
        let member = self.member;
        let Selection { coordinates, known } = &own.selection;
        let is_inside = |j: usize| {
            let i = coordinates[j];
            let mean = inputs.mean.get(member);
            let limits = Centered::new(
                inputs.lower.get(member)[i],
                inputs.upper.get(member)[i],
                own.means[j].into(),
            );
            let terms = match inputs.rows {
                Some(_) => RowMean::Product(column(&own.normals, j), mean),
                None => RowMean::Coordinate(mean[i]),
            };
            Cancellation { spread: own.conditional.spreads[j], noise: 0.0 }.is_within(limits, terms)
        };
        let varies = |j: usize| own.varying.binary_search(&(j - known)).is_ok();
        known + own.varying.len() == coordinates.len()
            || (*known..coordinates.len()).all(|j| varies(j) || is_inside(j))
    }

    /// The dimension of the plain box, and a bound on the rank of its covariance.
    pub fn dim_and_rank(&self) -> (usize, usize) {
        let dim = self.own.varying.len();
        (dim, dim.min(self.inputs.mean.length.saturating_sub(self.own.selection.known)))
    }

    /// Adds the plain box to those of its dimension. The mean stays apart, so widths stay exact.
    pub fn append_to(&self, boxes: &mut BoxBuffer) {
        let own = &self.own;
        let (lower, upper) =
            (self.inputs.lower.get(self.member), self.inputs.upper.get(self.member));
        let known = own.selection.known;
        for &index in &own.varying {
            let i = own.selection.coordinates[known + index];
            boxes.lower.push(lower[i]);
            boxes.upper.push(upper[i]);
            boxes.mean.push(own.means[known + index]);
        }
        let earlier = boxes.df.len();
        let length = own.varying.len().pow(2);
        let was_shared = boxes.cov.len() == length;
        let scale = own.density.scale(own.distance);
        for &j in &own.varying {
            let cov = column(own.conditional.cov(), j);
            boxes.cov.extend(own.varying.iter().map(|&i| scale * cov[i]));
        }
        if was_shared && boxes.cov[..length] == boxes.cov[length..] {
            boxes.cov.truncate(length);
        } else if was_shared && earlier > 1 {
            let last = boxes.cov.split_off(length);
            boxes.cov = boxes.cov.repeat(earlier);
            boxes.cov.extend(last);
        }
        boxes.df.push(own.density.df + own.density.dim);
    }
}
