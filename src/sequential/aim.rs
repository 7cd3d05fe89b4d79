//! Finds the stages whose ends hold rare weights, so that more points can be aimed there.
//!
//! A later row's site narrows an earlier stage on both sides, though a one-sided row cuts only one. On
//! the other the weights grow, with a Pareto index that is the sites' share of the stage's precision.
//! And a near copy of a stage's own row cuts the weight off in a thin layer at that row's limit.

use super::layers::SHARP;
use super::proposal::{PANEL, Proposal, Row};

/// Stages with a greater tail index are aimed at: their weights have no third moment.
const HEAVY: f64 = 0.33;
/// Each stage that is aimed at multiplies the variance from the others by 10/7.
const MOST_AIMED: usize = 2;
/// A limit further than this many of its row's deviations leaves that side open.
const OPEN: f64 = 3.0;

impl Proposal {
    /// The few of the first `foldable` stages that most need more points at their ends.
    pub fn stages_to_aim_at(&self, foldable: usize) -> Vec<usize> {
        if self.is_flat || self.dominant > 0 {
            return Vec::new();
        }
        // By stage: the precision from rows that relax as it grows, less that from rows that tighten.
        let (mut relaxing, mut has_copy) = (vec![0.0; self.dim()], vec![false; self.dim()]);
        let (mut is_open, mut first) = (vec![[true; 2]; self.dim()], 0);
        for (stage, own) in self.stages.iter().enumerate() {
            for position in std::mem::replace(&mut first, own.end)..own.end {
                let (row, offset) = (self.rows[position], self.panels[position / PANEL].offset);
                let earlier = || {
                    self.coefficients[offset..][..stage].iter().map(|lanes| lanes[position % PANEL])
                };
                let variance = 1.0 + earlier().map(|entry| entry * entry).sum::<f64>();
                let [below, above] = self.open_sides(row, variance.sqrt());
                let side = f64::from(above) - f64::from(below);
                for (before, entry) in earlier().enumerate() {
                    relaxing[before] += side * row.precision * entry * entry.abs();
                    has_copy[before] |=
                        !(below && above) && entry * entry > (1.0 - SHARP * SHARP) * variance;
                }
                let [below, above] = self.open_sides(row, variance.sqrt().max(own.deviation));
                is_open[stage] = [is_open[stage][0] && below, is_open[stage][1] && above];
            }
        }
        let need = |stage: usize| {
            let index = relaxing[stage].abs() / self.stages[stage].precision;
            let index =
                if is_open[stage][usize::from(relaxing[stage] > 0.0)] { index } else { 0.0 };
            if has_copy[stage] { index.max(1.0) } else { index }
        };
        let mut stages: Vec<usize> = (0..foldable).filter(|&stage| need(stage) > HEAVY).collect();
        stages.sort_by(|&a, &b| need(b).total_cmp(&need(a)));
        stages.truncate(MOST_AIMED);
        stages
    }

    /// Whether a row of that deviation is open below and above.
    fn open_sides(&self, row: Row, deviation: f64) -> [bool; 2] {
        let scale = self.scale.map_or(1.0, |scale| scale.reference);
        let gaps =
            [row.center - scale * row.interval.lower, scale * row.interval.upper - row.center];
        gaps.map(|gap| gap > OPEN * deviation)
    }
}
