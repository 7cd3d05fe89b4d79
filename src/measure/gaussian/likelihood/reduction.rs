//! Reduces a row to a plain box times a density, and takes the box's gradient back to the inputs.
//!
//! It applies `A`, drops the coordinates with no limit, conditions on the observed ones and decides
//! the constant ones. Only the last depends on more than which limits are finite or observed.

use super::conditional::Conditional;
use super::dense::{accumulate, assign, dot, mirror, multiply, reset};
use super::density::Density;
use super::inputs::{Role, Rows};
use super::slopes::{Part, Slopes};
use super::valid::Covariance;
use crate::measure::gaussian::Broadcast;
use crate::measure::gaussian::limits::{Cancellation, Centered, RowMean};
use crate::numeric::linalg::{column, columns, transposed, view};
use crate::numeric::simd::add_scaled;
use crate::orthant::likelihood::Likelihoods;
use crate::{Error, Matrix, Result, Run};

/// Boxes of one dimension, as the kernel takes them.
#[derive(Default)]
pub struct PlainBoxes {
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub mean: Vec<f64>,
    /// One for all, for as long as they are the same.
    pub cov: Vec<f64>,
    pub df: Vec<f64>,
}

/// The gradient of one plain box.
pub struct BoxSlopes<'a> {
    lower: &'a [f64],
    upper: &'a [f64],
    mean: &'a [f64],
    cov: &'a [f64],
    df: f64,
}

impl<'a> BoxSlopes<'a> {
    pub fn of(found: &'a Likelihoods, index: usize, dim: usize) -> Self {
        let piece = |all: &'a [f64], length: usize| &all[index * length..][..length];
        Self {
            lower: piece(&found.lower, dim),
            upper: piece(&found.upper, dim),
            mean: piece(&found.mean, dim),
            cov: piece(&found.cov, dim * dim),
            df: if dim == 0 { 0.0 } else { found.df[index] },
        }
    }
}

/// The coordinates that matter to a row: the observed ones, then the limited ones.
#[derive(Default, PartialEq)]
struct Selection {
    coordinates: Vec<usize>,
    known: usize,
}

impl Selection {
    fn read(&mut self, inputs: &Rows, row: usize) {
        let (all, role) = (0..inputs.lower.length, inputs.roles(row));
        let order = inputs.order.as_ref().map(|order| order.get(row));
        self.coordinates.clear();
        self.coordinates.extend(all.clone().filter(|&i| role(i) == Role::Observed));
        self.known = self.coordinates.len();
        let ordered = all.map(|step| order.map_or(step, |order| order[step] as usize));
        self.coordinates.extend(ordered.filter(|&i| role(i) == Role::Limited));
    }
}

/// Memory that serves one row after another.
#[derive(Default)]
struct Workspace {
    /// The covariance of `X` if it had to be checked here, and which piece it is, with its fault.
    checked: Covariance,
    checked_piece: Option<(usize, Option<String>)>,
    deviations: Vec<f64>,
    selection: Selection,
    next_selection: Selection,
    /// The row for which the matrices below were made.
    factored_row: Option<usize>,
    /// The selected rows of `A` as columns, and the covariance times those.
    normals: Matrix,
    cov_normals: Matrix,
    conditional: Conditional,
    /// The limited coordinates that vary, by their positions among the limited.
    varying: Vec<usize>,
    /// Of the selected coordinates; for the limited, given the observed.
    means: Vec<f64>,
    /// As [`Conditional::observe`] leaves and returns them.
    solved: Vec<f64>,
    distance: f64,
    density: Density,
    by_means: Vec<f64>,
    by_joint: Matrix,
    scratch: Matrix,
}

/// The reduction of one row at a time. It keeps what the next row can share.
pub struct Reduction<'a> {
    inputs: &'a Rows<'a>,
    is_cov_checked: bool,
    run: &'a Run,
    row: usize,
    own: Workspace,
}

impl<'a> Reduction<'a> {
    pub fn new(inputs: &'a Rows<'a>, is_cov_checked: bool, run: &'a Run) -> Self {
        Self { inputs, is_cov_checked, run, row: 0, own: Workspace::default() }
    }

    /// Reduces that row, and returns the log of the factor on its plain box.
    pub fn load(&mut self, row: usize) -> Result<f64> {
        let (inputs, df) = (self.inputs, self.inputs.df.get(row)[0]);
        if df.is_nan() || df <= 0.0 {
            return Err(Error::Invalid(format!("df must be positive, not {df}")));
        }
        self.row = row;
        let own = &mut self.own;
        own.next_selection.read(inputs, row);
        let is_shared =
            inputs.cov.is_shared() && inputs.rows.as_ref().is_none_or(Broadcast::is_shared);
        let serves =
            |other: usize| other == row || (is_shared && own.selection == own.next_selection);
        if !own.factored_row.is_some_and(serves) {
            own.factored_row = None;
            std::mem::swap(&mut own.selection, &mut own.next_selection);
            self.check_cov()?;
            self.factor()?;
            self.own.factored_row = Some(row);
        }
        let log_density = self.observe(df)?;
        Ok(if self.are_constants_inside() { log_density } else { f64::NEG_INFINITY })
    }

    fn check_cov(&mut self) -> Result<()> {
        let (own, dim) = (&mut self.own, self.inputs.mean.length);
        let piece = if self.inputs.cov.is_shared() { 0 } else { self.row };
        if own.checked_piece.as_ref().is_none_or(|(checked, _)| *checked != piece) {
            let cov = self.inputs.cov.get(self.row);
            let fault = match (!self.is_cov_checked).then(|| own.checked.read(cov, dim, self.run)) {
                Some(Err(Error::Invalid(cause))) => Some(cause),
                Some(Err(error)) => return Err(error),
                _ => None,
            };
            own.checked_piece = Some((piece, fault));
            own.deviations.clear();
            own.deviations.extend((0..dim).map(|i| cov[i * dim + i].sqrt()));
        }
        match &own.checked_piece {
            Some((_, Some(cause))) => Err(Error::Invalid(cause.clone())),
            _ => Ok(()),
        }
    }

    /// The part of the reduction that depends only on the covariance, `A` and the selection.
    fn factor(&mut self) -> Result<()> {
        let (own, run, dim) = (&mut self.own, self.run, self.inputs.mean.length);
        let cov =
            if self.is_cov_checked { self.inputs.cov.data } else { own.checked.matrix.as_slice() };
        let Selection { coordinates, known } = &own.selection;
        let (size, Conditional { joint, spreads, .. }) = (coordinates.len(), &mut own.conditional);
        spreads.clear();
        if let Some(rows) = self.inputs.rows.as_ref().map(|rows| rows.get(self.row)) {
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
        let (lower, mean) = (self.inputs.lower.get(self.row), self.inputs.mean.get(self.row));
        let (coordinates, known) = (&own.selection.coordinates, own.selection.known);
        own.means.clear();
        match self.inputs.rows {
            None => own.means.extend(coordinates.iter().map(|&i| mean[i])),
            Some(_) => {
                own.means.extend((0..coordinates.len()).map(|j| dot(column(&own.normals, j), mean)))
            }
        }
        if (own.density.df, own.density.dim) != (df, known as f64) {
            own.density = Density::new(df, known as f64);
        }
        own.solved.clear();
        own.distance = 0.0;
        let mut log_density = 0.0;
        if known > 0 {
            if let Some(&i) = coordinates[..known].iter().find(|&&i| lower[i].is_infinite()) {
                let cause = format!("coordinate {i} is observed, but lower is {} there", lower[i]);
                return Err(Error::Invalid(cause));
            }
            let (of_known, of_rest) = own.means.split_at_mut(known);
            own.solved.extend(coordinates.iter().zip(&*of_known).map(|(&i, mean)| lower[i] - mean));
            own.distance = own.conditional.observe(&mut own.solved, of_rest);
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
        let (own, inputs, row) = (&self.own, self.inputs, self.row);
        let Selection { coordinates, known } = &own.selection;
        let is_inside = |j: usize| {
            let (i, mean) = (coordinates[j], inputs.mean.get(row));
            let limits = Centered::new(
                inputs.lower.get(row)[i],
                inputs.upper.get(row)[i],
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
    pub fn append_to(&self, boxes: &mut PlainBoxes) {
        let own = &self.own;
        let (lower, upper) = (self.inputs.lower.get(self.row), self.inputs.upper.get(self.row));
        let known = own.selection.known;
        for &index in &own.varying {
            let i = own.selection.coordinates[known + index];
            boxes.lower.push(lower[i]);
            boxes.upper.push(upper[i]);
            boxes.mean.push(own.means[known + index]);
        }
        let (earlier, length) = (boxes.df.len(), own.varying.len().pow(2));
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

    /// Adds the row's gradient to `out`, given that of its plain box.
    pub fn pull_back(&mut self, slopes: &BoxSlopes, out: &mut Slopes) -> Result<()> {
        let (own, row, weight) = (&mut self.own, self.row, self.inputs.weights.get(self.row)[0]);
        let (coordinates, known) = (&own.selection.coordinates, own.selection.known);
        let (limited, dim) = (coordinates.len() - known, own.varying.len());

        own.by_means.clear();
        own.by_means.resize(coordinates.len(), 0.0);
        reset(&mut own.by_joint, limited, limited);
        let scale = own.density.scale(own.distance);
        let mut by_scale = 0.0;
        for (position, &j) in own.varying.iter().enumerate() {
            own.by_means[known + j] = slopes.mean[position];
            let cov = column(own.conditional.cov(), j);
            for (&i, slope) in own.varying.iter().zip(&slopes.cov[position * dim..]) {
                own.by_joint[(i, j)] = scale * slope;
                by_scale += slope * cov[i];
            }
        }
        let needs_cov = out.wants(Part::Cov) || out.wants(Part::Rows);
        if known > 0 {
            let by_distance = own.density.by_distance(own.distance, by_scale);
            own.conditional.pull_back_means(&mut own.by_means, &own.solved, by_distance);
            if needs_cov {
                let Workspace { conditional, by_joint, by_means, solved, .. } = own;
                conditional.pull_back_cov(by_joint, by_means, solved, by_distance, self.run)?;
            }
        }

        for (part, by_limit) in [(Part::Lower, slopes.lower), (Part::Upper, slopes.upper)] {
            let Some((target, factor)) = out.target(part, row, weight) else { continue };
            for (&index, slope) in own.varying.iter().zip(by_limit) {
                target[coordinates[known + index]] += factor * slope;
            }
        }
        if let Some((target, factor)) = out.target(Part::Lower, row, weight) {
            for (&i, slope) in coordinates[..known].iter().zip(&own.by_means) {
                target[i] -= factor * slope;
            }
        }
        if let Some((target, factor)) = out.target(Part::Df, row, weight) {
            let of_density =
                if known > 0 { own.density.by_df(own.distance, by_scale) } else { 0.0 };
            target[0] += factor * (slopes.df + of_density);
        }
        match self.inputs.rows {
            Some(_) => self.pull_back_rows(weight, out)?,
            None => self.scatter(weight, out),
        }
        Ok(())
    }

    /// From the mean and the covariance of the selected coordinates to those of all.
    fn scatter(&self, weight: f64, out: &mut Slopes) {
        let (own, dim) = (&self.own, self.inputs.mean.length);
        let add = |target: &mut [f64], factor: f64, slopes: &[f64]| {
            for (&i, slope) in own.selection.coordinates.iter().zip(slopes) {
                target[i] += factor * slope;
            }
        };
        if let Some((target, factor)) = out.target(Part::Mean, self.row, weight) {
            add(target, factor, &own.by_means);
        }
        if let Some((target, factor)) = out.target(Part::Cov, self.row, weight) {
            for (position, &j) in own.selection.coordinates.iter().enumerate() {
                add(&mut target[j * dim..], factor, column(&own.by_joint, position));
            }
        }
    }

    /// From `A mean` and `A cov A'` to their factors.
    fn pull_back_rows(&mut self, weight: f64, out: &mut Slopes) -> Result<()> {
        let (own, run, mean) = (&mut self.own, self.run, self.inputs.mean.get(self.row));
        if let Some((target, factor)) = out.target(Part::Mean, self.row, weight) {
            for (j, slope) in own.by_means.iter().enumerate() {
                add_scaled(target, factor * slope, column(&own.normals, j));
            }
        }
        if let Some((target, factor)) = out.target(Part::Cov, self.row, weight) {
            multiply(&mut own.scratch, view(&own.normals), view(&own.by_joint), run)?;
            accumulate(target, factor, view(&own.scratch), transposed(&own.normals), run)?;
        }
        if let Some((target, factor)) = out.target(Part::Rows, self.row, weight) {
            multiply(&mut own.scratch, view(&own.cov_normals), view(&own.by_joint), run)?;
            for (j, &i) in own.selection.coordinates.iter().enumerate() {
                let target = &mut target[i * mean.len()..];
                add_scaled(target, 2.0 * factor, column(&own.scratch, j));
                add_scaled(target, factor * own.by_means[j], mean);
            }
        }
        Ok(())
    }
}
