//! Finds the stages whose ends hold rare weights, so that more points can be aimed there.
//!
//! A later row's site narrows an earlier stage on both sides, though a one-sided row cuts only one. On
//! the other the weights grow, with a Pareto index that is the sites' share of the stage's precision.
//! And a near copy of a stage's own row cuts the weight off in a thin layer at that row's limit.

use super::layers::SHARP;
use super::panel::PANEL;
use super::proposal::{Proposal, Row};

/// Stages with a greater tail index are aimed at: their weights have no third moment.
const HEAVY: f64 = 0.33;
/// The quintic's weight has a mean square of 10/7, so each stage that is aimed at multiplies
/// the variance from the others by that.
const MAX_AIMED: usize = 2;
/// A limit further than this many of its row's deviations leaves that side open.
const OPEN: f64 = 3.0;

/// Whether a row's limit on each side is too far away to matter.
#[derive(Clone, Copy)]
struct OpenSides {
    below: bool,
    above: bool,
}

/// What the rows say of one stage.
#[derive(Clone, Copy)]
struct Exposure {
    /// The precision from later rows that relax as the stage grows, less that from rows that tighten.
    relaxing: f64,
    /// Whether a later row all but repeats it.
    has_copy: bool,
    /// Where its own rows leave it open.
    open: OpenSides,
}

impl Exposure {
    /// The tail index of the weights along a stage of that precision. A copy counts as at least 1.
    fn tail_index(self, precision: f64) -> f64 {
        let is_open = if self.relaxing > 0.0 { self.open.above } else { self.open.below };
        let index = if is_open { self.relaxing.abs() / precision } else { 0.0 };
        if self.has_copy { index.max(1.0) } else { index }
    }
}

impl Proposal {
    /// The few of the first `foldable` stages that most need more points at their ends.
    pub fn stages_to_aim_at(&self, foldable: usize) -> Vec<usize> {
        if self.is_flat || self.dominant > 0 {
            return Vec::new();
        }
        let exposures = self.exposures();
        let need = |stage: usize| exposures[stage].tail_index(self.stages[stage].shape.precision);
        let mut stages: Vec<usize> = (0..foldable).filter(|&stage| need(stage) > HEAVY).collect();
        stages.sort_by(|&a, &b| need(b).total_cmp(&need(a)));
        stages.truncate(MAX_AIMED);
        stages
    }

    fn exposures(&self) -> Vec<Exposure> {
        let open = OpenSides { below: true, above: true };
        let mut exposures = vec![Exposure { relaxing: 0.0, has_copy: false, open }; self.dim()];
        let mut first = 0;
        for (stage, own) in self.stages.iter().enumerate() {
            for position in first..own.end {
                let row = self.rows[position];
                let panel = &self.coefficients[self.panels[position / PANEL].offset..][..stage];
                let earlier = || panel.iter().map(|lanes| lanes[position % PANEL]);
                let variance = 1.0 + earlier().map(|entry| entry * entry).sum::<f64>();
                let OpenSides { below, above } = self.open_sides(row, variance.sqrt());
                let side = f64::from(above) - f64::from(below);
                for (exposure, entry) in exposures.iter_mut().zip(earlier()) {
                    let is_copy = entry * entry > (1.0 - SHARP * SHARP) * variance;
                    exposure.relaxing += side * row.precision * entry * entry.abs();
                    exposure.has_copy |= is_copy && !(below && above);
                }
                let open = self.open_sides(row, variance.sqrt().max(own.shape.deviation));
                exposures[stage].open.below &= open.below;
                exposures[stage].open.above &= open.above;
            }
            first = own.end;
        }
        exposures
    }

    /// Of a row with that deviation.
    fn open_sides(&self, row: Row, deviation: f64) -> OpenSides {
        let limits = row.interval.times(self.scale.map_or(1.0, |scale| scale.reference));
        OpenSides {
            below: row.center - limits.lower > OPEN * deviation,
            above: limits.upper - row.center > OPEN * deviation,
        }
    }
}
