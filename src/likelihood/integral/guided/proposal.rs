//! The guided proposal as linear predictors in the earlier draws, and its derivative.
//!
//! The variables are `L z` for a standard normal `z`. Stage `k` draws `z_k` from its law under the
//! sites of later stages, given the earlier draws and cut by its own slabs. The kernel weighs a draw
//! by the two densities themselves, so rounding here can cost variance but never bias.
//!
//! A *predictor* is a linear function of the earlier draws: a stage's mean, or the anchor of a slab.
//! Vectors list the stages from last to first, then a Student t's scale, then the constant 1. So a
//! predictor reads the entries after its stage's own, and a Cholesky factor gives the conditional laws.

use std::ops::Range;

use super::anchored::{Anchored, AnchoredSlopes};
use super::in_scale::InScale;
use super::sites::Site;
use super::steps::Steps;
use crate::numeric::linalg::{Triangle, column, column_mut, product, transposed, view};
use crate::numeric::simd::{add_scaled, dot};
use crate::sequential::layers::{Layers, StagedRow};
use crate::sequential::scale::{Scale, Tails};
use crate::{Matrix, Result, Run};

/// Stands on the diagonal for the scale and the constant, whose columns are never read.
const UNREAD_PIVOT: f64 = 1e200;

/// One stage's Gaussian before the cut.
#[derive(Clone)]
pub struct Stage {
    /// The predictor of its mean. Those of its slabs' anchors follow, in its standard units.
    pub predictor: usize,
    pub deviation: f64,
    pub slabs: Range<usize>,
}

pub struct Proposal {
    pub stages: Vec<Stage>,
    /// A column for each linear predictor.
    pub predictors: Matrix,
    /// In their stages' standard units, and with anchors that are in the predictors.
    pub slabs: Vec<Anchored>,
    pub scale: Option<Scale>,
    /// The sum of the logs of the stages' deviations.
    pub log_constant: f64,
    /// For each site, minus the gradient of its log in its variable, as a predictor.
    pulls: Matrix,
    /// Of the precision of `z` under all sites.
    factor: Triangle,
}

/// A gradient in what the kernel reads of a proposal.
#[derive(Clone)]
pub struct ProposalSlopes {
    pub predictors: Matrix,
    pub deviations: Vec<f64>,
    pub widths: Vec<f64>,
    pub tails: Tails<f64>,
    pub df: f64,
}

impl ProposalSlopes {
    pub fn zeros(proposal: &Proposal) -> Self {
        Self {
            predictors: Matrix::zeros(proposal.predictors.nrows(), proposal.predictors.ncols()),
            deviations: vec![0.0; proposal.stages.len()],
            widths: vec![0.0; proposal.slabs.len()],
            tails: Tails { location: 0.0, left: 0.0, right: 0.0 },
            df: 0.0,
        }
    }

    pub fn scale(&mut self, factor: f64) {
        let Tails { location, left, right } = &mut self.tails;
        let vectors = self
            .predictors
            .as_mut_slice()
            .iter_mut()
            .chain(&mut self.deviations)
            .chain(&mut self.widths);
        vectors.chain([location, left, right, &mut self.df]).for_each(|slope| *slope *= factor);
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        add_scaled(self.predictors.as_mut_slice(), factor, other.predictors.as_slice());
        add_scaled(&mut self.deviations, factor, &other.deviations);
        add_scaled(&mut self.widths, factor, &other.widths);
        self.tails.location += factor * other.tails.location;
        self.tails.left += factor * other.tails.left;
        self.tails.right += factor * other.tails.right;
        self.df += factor * other.df;
    }
}

/// A gradient in the steps and the sites.
pub struct StepSlopes {
    pub loadings: Matrix,
    pub slabs: Vec<AnchoredSlopes>,
    pub sites: Vec<Site<f64>>,
}

impl Proposal {
    /// `None` if the sites are beyond double precision.
    pub fn new(
        steps: &Steps,
        sites: &[Site<f64>],
        scale: Option<Scale>,
        run: &Run,
    ) -> Result<Option<Self>> {
        let (rank, count) = steps.loadings.shape();
        let length = rank + 1 + usize::from(scale.is_some());
        let pulls = Matrix::from_fn(length, count, |place, slab| {
            let Site { precision, shift } = sites[slab];
            if place < rank {
                precision * steps.loadings[(place, slab)]
            } else if place + 1 < length {
                -shift.rate
            } else {
                -shift.constant
            }
        });
        let precision = product(view(&pulls), transposed(&steps.loadings), run)?;
        let mut precision = precision.resize_horizontally(length, 0.0);
        for place in 0..length {
            precision[(place, place)] += if place < rank { 1.0 } else { UNREAD_PIVOT };
        }
        let Some(factor) = Triangle::cholesky(precision, run)? else { return Ok(None) };

        let mut predictors = Matrix::zeros(length, rank + count);
        let mut stages = Vec::with_capacity(rank);
        let mut slabs = Vec::with_capacity(count);
        for (place, own) in steps.places() {
            let predictor = stages.len() + own.start;
            let (mean, anchors) =
                predictors.as_mut_slice()[predictor * length..].split_at_mut(length);
            let mut precision = 1.0;
            if place > 0 {
                // Column `place` times its pivot is the stage's row once the later stages are
                // eliminated.
                let pivot = factor.0[(place, place)];
                add_scaled(mean, -pivot, column(&factor.0, place));
                for slab in own.clone() {
                    add_scaled(mean, steps.loadings[(place, slab)], column(&pulls, slab));
                }
                // No site is negative, so only rounding takes this below the prior's 1.
                precision = (-std::mem::take(&mut mean[place])).max(0.5);
                mean.iter_mut().for_each(|entry| *entry /= precision);
            }
            let root = precision.sqrt();
            for (slab, anchor) in own.clone().zip(anchors.chunks_exact_mut(length)) {
                let given = steps.slabs[slab];
                let unit = root / steps.loadings[(place, slab)];
                add_scaled(
                    &mut anchor[place + 1..],
                    -unit,
                    &column(&steps.loadings, slab)[place + 1..],
                );
                anchor[rank] = unit * given.anchor;
                add_scaled(anchor, -root, mean);
                let side = given.side * unit.signum();
                let width = given.width * unit.abs();
                slabs.push(Anchored { anchor: 0.0, side, width });
            }
            stages.push(Stage { predictor, deviation: 1.0 / root, slabs: own });
        }
        if !predictors.iter().all(|entry| entry.is_finite()) {
            return Ok(None);
        }
        let log_constant = stages.iter().map(|stage| stage.deviation.ln()).sum();
        Ok(Some(Self { stages, predictors, slabs, scale, log_constant, pulls, factor }))
    }

    /// Whether some stage is cut by several slabs, which gives the weights kinks.
    pub fn has_shared_stage(&self) -> bool {
        self.stages.iter().any(|stage| stage.slabs.len() > 1)
    }

    /// `means` are those of the variables under the fit.
    pub fn layers(&self, steps: &Steps, means: &[f64], run: &Run) -> Result<Layers> {
        let rank = steps.stages.len();
        let length = self.predictors.nrows();
        let (df, scale) =
            self.scale.map_or((f64::INFINITY, 1.0), |scale| (scale.df, scale.reference));
        let mut whitened = steps.loadings.clone().resize_vertically(length, 0.0);
        self.factor.solve(&mut whitened, run)?;
        let mut center = vec![0.0; rank];
        let mut rows = Vec::with_capacity(means.len());
        for (place, own) in steps.places() {
            for slab in own.clone() {
                let loadings = column(&steps.loadings, slab);
                let earlier = &column(&whitened, slab)[place + 1..rank];
                let earlier_mean = dot(&loadings[place + 1..], &center[place + 1..]);
                if slab == own.start {
                    center[place] = (means[slab] - earlier_mean) / loadings[place];
                }
                rows.push(StagedRow {
                    limits: steps.slabs[slab].interval().times(scale),
                    mean: means[slab],
                    earlier_mean,
                    own: loadings[place].abs(),
                    earlier: dot(earlier, earlier).sqrt(),
                    is_pivot: slab == own.start,
                });
            }
        }
        Ok(Layers::of_rows(rows.into_iter(), df))
    }

    /// The gradient in what it was made of. With `F` the factor, `l` a slab's loadings and `k` its
    /// stage:
    ///
    /// ```text
    /// row = Σ l[k] pull - F[k, k] F[.., k]      precision = -row[k]      mean = row / precision
    /// unit = √precision / l[k]                  anchor = unit (limit - l) - √precision mean
    /// ```
    pub fn pull_back(
        &self,
        steps: &Steps,
        sites: &[Site<f64>],
        slopes: &ProposalSlopes,
        run: &Run,
    ) -> Result<StepSlopes> {
        let (rank, count) = steps.loadings.shape();
        let length = self.predictors.nrows();
        let mut by_loadings = Matrix::zeros(rank, count);
        let mut by_pulls = Matrix::zeros(length, count);
        let mut by_factor = Matrix::zeros(length, length);
        let mut by_slabs = vec![AnchoredSlopes::default(); count];
        let mut by_mean = vec![0.0; length];
        for ((place, own), (stage, by_deviation)) in
            steps.places().zip(self.stages.iter().zip(&slopes.deviations))
        {
            let root = 1.0 / stage.deviation;
            let earlier = place + 1..;
            let mean = &column(&self.predictors, stage.predictor)[earlier.clone()];
            by_mean.fill(0.0);
            by_mean[earlier.clone()]
                .copy_from_slice(&column(&slopes.predictors, stage.predictor)[earlier.clone()]);
            let mut by_log_root = -by_deviation * stage.deviation;
            for (slab, predictor) in own.clone().zip(stage.predictor + 1..) {
                let loadings = column(&steps.loadings, slab);
                let by_anchor = column(&slopes.predictors, predictor);
                let unit = root / loadings[place];
                let by_earlier = &by_anchor[place + 1..rank];
                let by_log_unit = self.slabs[slab].widening(slopes.widths[slab])
                    + unit
                        * (by_anchor[rank] * steps.slabs[slab].anchor
                            - dot(by_earlier, &loadings[earlier.clone()]));
                by_slabs[slab].anchor = unit * by_anchor[rank];
                by_slabs[slab].width = unit.abs() * slopes.widths[slab];
                let by_loadings = column_mut(&mut by_loadings, slab);
                add_scaled(&mut by_loadings[earlier.clone()], -unit, by_earlier);
                by_loadings[place] = -by_log_unit / loadings[place];
                by_log_root += by_log_unit - root * dot(&by_anchor[earlier.clone()], mean);
                add_scaled(&mut by_mean[earlier.clone()], -root, &by_anchor[earlier.clone()]);
            }
            if place == 0 {
                continue;
            }
            // From here `by_mean` is the gradient in the stage's row, which has minus the precision
            // at `place`.
            by_mean[place] = dot(&by_mean[earlier], mean) - 0.5 * by_log_root;
            by_mean.iter_mut().for_each(|entry| *entry /= root * root);
            add_scaled(column_mut(&mut by_factor, place), -self.factor.0[(place, place)], &by_mean);
            by_factor[(place, place)] -= dot(&by_mean, column(&self.factor.0, place));
            for slab in own {
                add_scaled(
                    column_mut(&mut by_pulls, slab),
                    steps.loadings[(place, slab)],
                    &by_mean,
                );
                by_loadings[(place, slab)] += dot(&by_mean, column(&self.pulls, slab));
            }
        }

        let mut by_precision =
            self.factor.pull_back(&by_factor, run)?.resize_horizontally(rank, 0.0);
        // The rows of the scale and the constant stand for their mirror images too.
        by_precision.rows_mut(rank, length - rank).scale_mut(2.0);
        by_pulls += product(view(&by_precision), view(&steps.loadings), run)?;
        by_loadings += product(transposed(&by_precision), view(&self.pulls), run)?;
        let by_site = |(slab, site): (usize, &Site<f64>)| {
            let (by_scaled, by_shift) = column(&by_pulls, slab).split_at(rank);
            add_scaled(column_mut(&mut by_loadings, slab), site.precision, by_scaled);
            let by_rate = if self.scale.is_some() { -by_shift[0] } else { 0.0 };
            Site {
                precision: dot(by_scaled, column(&steps.loadings, slab)),
                shift: InScale { constant: -by_shift[by_shift.len() - 1], rate: by_rate },
            }
        };
        let sites = sites.iter().enumerate().map(by_site).collect();
        Ok(StepSlopes { loadings: by_loadings, slabs: by_slabs, sites })
    }
}
