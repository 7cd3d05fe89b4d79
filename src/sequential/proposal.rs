//! The sequential proposal, laid out for its kernel.
//!
//! In coordinates `e` where a Gaussian fit is standard normal, the integral is the fit's constant
//! times `E[∏ 1{row in its interval} / site(row)]`. Stage `k` draws `e_k` from the standard normal
//! divided by the stage's own sites and cut by its own rows, and that function's integral is the
//! stage's weight. With no sites this is the method of Genz (1992).

use serde::{Deserialize, Serialize};

use super::cut::Shape;
use super::drift::Drift;
use super::ordering::Staircase;
use super::panel::PANEL;
use super::scale::Scale;
use crate::numeric::central;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::statistics::is_negligible;
use crate::rounding::propagation::{Fit, Prior};

/// Single precision pays from this many multiply-adds a stage.
const MANY_PRODUCTS: usize = 32;
/// A smaller coefficient is rounded to 0, since its products could be subnormal.
const LEAST_SINGLE: f64 = 1e-15;

/// A row scaled to a coefficient of 1 on its own stage.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Row {
    pub interval: Interval,
    /// The row's mean under the fit, with a noncentral t's shift.
    pub center: f64,
    pub precision: f64,
    pub slope: f64,
    /// How the centre and the slope follow a Student t's scale.
    pub center_rates: [f64; 2],
    pub slope_rates: [f64; 2],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stage {
    /// One past its last row.
    pub end: usize,
    pub shape: Shape,
    /// About the power of a Student t's scale that this stage and the later ones add to a weight.
    pub scale_power: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Panel {
    /// Where its coefficients start.
    pub offset: usize,
    /// The stage of its first row: all its rows involve the stages before that.
    pub shared: usize,
}

/// An importance sampler for a staircase of slabs under a Gaussian, Student t or flat prior.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub(super) stages: Vec<Stage>,
    pub(super) rows: Vec<Row>,
    pub(super) panels: Vec<Panel>,
    /// By panel, then by stage.
    pub(super) coefficients: Vec<[f64; PANEL]>,
    /// The same in single precision, if weights may use that.
    pub(super) rounded: Vec<[f32; PANEL]>,
    pub(super) log_constant: f64,
    pub(super) scale: Option<Scale>,
    /// A point whose scale is not within these has the weight 0.
    pub(super) scale_limits: Option<Interval>,
    /// Below this the stages' powers of the scale do not hold, since a one-sided row keeps its
    /// probability. It is three deviations of `ln s` below the mode.
    pub(super) least_pinned_scale: f64,
    /// If the staircase has common factors, the number of them and of the scale.
    pub dominant: usize,
    /// The size of the terms that cancel in a log weight. It is huge if the fit is far off.
    pub cancellation: f64,
    /// Whether the prior is flat, and the set bounded.
    pub(super) is_flat: bool,
    /// Whether weights may come from the cheaper functions of [`crate::numeric::central`].
    pub(super) allows_central: bool,
    /// A bound on what those and single precision do to the log of a mean weight.
    pub approximation: f64,
}

impl Proposal {
    /// The proposal that follows `fit`, or plain Genz without one.
    pub fn new(
        staircase: &Staircase,
        prior: &Prior,
        fit: Option<&Fit>,
        drift: Option<&Drift>,
    ) -> Self {
        let rank = staircase.rank();
        let normals = fit.map_or(&staircase.slabs.normals, |fit| &fit.whitened);
        let mut proposal = Self {
            stages: Vec::with_capacity(rank),
            rows: Vec::with_capacity(normals.ncols()),
            panels: Vec::new(),
            coefficients: Vec::with_capacity(normals.len() / PANEL + rank),
            log_constant: fit.map_or(0.0, |fit| {
                let dims = if matches!(prior, Prior::Flat(_)) { rank } else { 0 };
                prior.log_at(&fit.mean) + dims as f64 * LN_SQRT_2PI - fit.factor.log_determinant()
            }),
            cancellation: fit.map_or(0.0, |fit| fit.mean.norm_squared() + fit.loss),
            rounded: Vec::new(),
            allows_central: false,
            approximation: 0.0,
            dominant: staircase.factors() + usize::from(staircase.factors() > 0 && drift.is_some()),
            is_flat: matches!(prior, Prior::Flat(_)),
            least_pinned_scale: drift
                .map_or(0.0, |drift| drift.reference() * (-3.0 * drift.log_deviation()).exp()),
            scale: drift.map(|drift| drift.scale(fit)),
            scale_limits: staircase.scale_limits(),
        };
        let mut scale_power = drift.map_or(0.0, |drift| drift.pinned.iter().sum());
        for (stage, &end) in staircase.ends.iter().enumerate() {
            let first = proposal.rows.len();
            for index in first..end {
                let own = &normals[(rank - 1 - stage, index)];
                let earlier = &column(normals, index)[rank - stage..];
                proposal.push_coefficients(stage, earlier.iter().rev().map(|entry| entry / own));
                let site = fit.map(|fit| fit.sites[index]).unwrap_or_default();
                let rates = fit.and(drift).map(|drift| drift.of_row(index)).unwrap_or_default();
                proposal.rows.push(Row {
                    interval: staircase.slabs.intervals[index].standardized(0.0, *own),
                    center: (site.center + staircase.shift(index)) / own,
                    precision: site.precision * own * own,
                    slope: site.slope * own,
                    center_rates: rates.map(|rate| rate.center / own),
                    slope_rates: rates.map(|rate| rate.slope * own),
                });
            }
            proposal.push_stage(first);
            proposal.stages[stage].scale_power = scale_power;
            scale_power -= drift.map_or(0.0, |drift| drift.pinned[first..end].iter().sum());
        }
        proposal
    }

    fn push_coefficients(&mut self, stage: usize, earlier: impl Iterator<Item = f64>) {
        let lane = self.rows.len() % PANEL;
        if lane == 0 {
            self.panels.push(Panel { offset: self.coefficients.len(), shared: stage });
        }
        let offset = self.panels[self.rows.len() / PANEL].offset;
        self.coefficients.resize(offset + stage, [0.0; PANEL]);
        for (slot, coefficient) in self.coefficients[offset..].iter_mut().zip(earlier) {
            slot[lane] = coefficient;
        }
    }

    fn push_stage(&mut self, first: usize) {
        let rows = &self.rows[first..];
        let precision = 1.0 - rows.iter().map(|row| row.precision).sum::<f64>();
        let has_lower = rows.iter().any(|row| row.interval.lower.is_finite());
        let has_upper = rows.iter().any(|row| row.interval.upper.is_finite());
        let shape = Shape::new(precision, has_lower, has_upper);
        self.cancellation += shape.cancellation(rows.iter().map(|row| row.slope.abs()).sum());
        self.log_constant += shape.log_constant();
        self.stages.push(Stage { end: self.rows.len(), shape, scale_power: 0.0 });
    }

    /// The same with the cheaper normal functions, if an estimate to that tolerance cannot show them.
    pub fn with_central_functions(mut self, rtol: f64) -> Self {
        if is_negligible(central::mean_error(self.dim()), rtol) {
            self.allows_central = true;
            self.approximation += central::mean_error(self.dim());
        }
        self
    }

    /// Likewise with sums in single precision. It must follow a fit, without which draws can be of any size.
    pub fn with_singles(mut self, rtol: f64) -> Self {
        if self.coefficients.len() * PANEL >= MANY_PRODUCTS * self.dim()
            && let error = self.single_error()
            && is_negligible(error, rtol)
        {
            let rounded = |entry: f64| if entry.abs() < LEAST_SINGLE { 0.0 } else { entry as f32 };
            self.rounded = self.coefficients.iter().map(|entries| entries.map(rounded)).collect();
            self.approximation += error;
        }
        self
    }

    /// Rounding moves a row by a share of its length, which counts in units of its own stage. Those moves
    /// are independent, but for equal coefficients: they change the correlations, and so every term, alike.
    fn single_error(&self) -> f64 {
        let mut squares = 0.0;
        for (panel, rows) in self.panels.iter().zip(self.rows.chunks(PANEL)) {
            let mut lengths = [0.0; PANEL];
            for entries in &self.coefficients[panel.offset..][..panel.shared] {
                lengths.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += entry * entry);
            }
            for (row, squared) in rows.iter().zip(lengths) {
                squares +=
                    squared * (1.0 + row.slope.abs() + row.precision * squared.sqrt()).powi(2);
            }
        }
        f64::from(f32::EPSILON) * (squares.sqrt() + self.rows.len() as f64 + self.cancellation)
    }

    /// The number of stages.
    pub fn dim(&self) -> usize {
        self.stages.len()
    }

    /// The rough cost of one point, in nanoseconds.
    pub fn cost(&self) -> f64 {
        // One in single precision counts as a half.
        let multiply_adds = (self.coefficients.len() - self.rounded.len() / 2) * PANEL;
        crate::cost::sequential_point(self.dim(), self.rows.len(), multiply_adds)
    }
}
