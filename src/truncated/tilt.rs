//! Minimax tilting (Botev 2017; for Student's t, Botev and L'Ecuyer 2015), as a sum of tangents.
//!
//! Stage `k` draws from a normal shifted by `μₖ`. Its pivot then has the location `t = μₖ + Σ Nₖⱼ xⱼ`,
//! and its interval a log mass `ℓₖ(t)`, which is concave. Take any locations `tₖ`, the slopes
//! `Ψₖ = ℓₖ'(tₖ)`, and `μ = Nᵀ Ψ`. A log weight is then a constant plus `Σ ℓₖ(t) - ℓₖ(tₖ) - Ψₖ (t - tₖ)`,
//! in which no term is positive. So draws are exact for any `tₖ`, and Newton's method only seeks the
//! least constant, which accepts most.

use serde::{Deserialize, Serialize};

use super::Stages;
use crate::numeric::interval::Interval;
use crate::numeric::moments::Moments;
use crate::numeric::normal::log_masses;
use crate::numeric::simd::{add_scaled, short_dot};
use crate::{Matrix, Result, Run, Vector};

const MAX_STEPS: usize = 100;
const MAX_HALVINGS: usize = 60;
/// The search ends when a whole step changes the log of the acceptance rate by less.
const SETTLED: f64 = 0.03;
/// Under a larger log mass, rounding changes a weight by more than 1e-5.
const MAX_DEPTH: f64 = 1e11;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tangent {
    pub location: f64,
    pub log_mass: f64,
    pub slope: f64,
    /// Of the cut normal: 1 plus the second derivative.
    variance: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Tilt {
    pub tangents: Vec<Tangent>,
    pub shifts: Vec<f64>,
    /// The Student t's scale, by which the limits are multiplied at the tangents; or 1.
    pub scale: f64,
}

impl Tilt {
    /// With each pivot where the cut means of the earlier stages put it.
    pub fn first(stages: &Stages, scale: f64) -> Self {
        let mut means = Vec::with_capacity(stages.rank());
        let tangent = |stage: usize| {
            let location = short_dot(stages.earlier(stage, stages.rows[stage].start), &means);
            let tangent = Tangent::at(stages, stage, location, scale);
            means.push(tangent.slope);
            tangent
        };
        Self::new(stages, (0..stages.rank()).map(tangent).collect(), scale)
    }

    fn new(stages: &Stages, mut tangents: Vec<Tangent>, scale: f64) -> Self {
        let room = |(stage, own): (usize, &Tangent)| room(stages, stage, own.location, scale);
        let rooms: Vec<Interval> = tangents.iter().enumerate().map(room).collect();
        let mut shifts = vec![0.0; tangents.len()];
        log_masses(&rooms, &mut shifts);
        for (tangent, log_mass) in tangents.iter_mut().zip(&mut shifts) {
            tangent.log_mass = std::mem::take(log_mass);
        }
        for (stage, tangent) in tangents.iter().enumerate() {
            add_scaled(&mut shifts, tangent.slope, stages.earlier(stage, stages.rows[stage].start));
        }
        Self { tangents, shifts, scale }
    }

    /// About the best. `None` if none was found that double precision resolves.
    pub fn minimax(stages: &Stages, run: &Run) -> Result<Option<Self>> {
        let gram = stages.gram();
        let at_scale = |scale: f64| Self::first(stages, scale).descend(stages, &gram, run);
        let found = match stages.df {
            f64::INFINITY => Some(at_scale(1.0)?),
            df => at_likeliest_scale(df, at_scale)?,
        };
        Ok(found.filter(Self::is_resolved))
    }

    /// The mean of each stage's variable, if the earlier ones put its pivot at the tangent.
    pub fn typical_point(&self) -> Vec<f64> {
        self.tangents.iter().zip(&self.shifts).map(|(own, shift)| shift + own.slope).collect()
    }

    pub fn is_resolved(&self) -> bool {
        let size = |own: &Tangent| own.log_mass.abs() + (own.slope * own.location).abs();
        self.tangents.iter().map(size).sum::<f64>() < MAX_DEPTH
    }

    /// The log of the bound on the weights.
    fn log_bound(&self) -> f64 {
        let term = |(own, shift): (&Tangent, &f64)| {
            own.log_mass + own.slope * (shift - own.location) + 0.5 * shift * shift
        };
        self.tangents.iter().zip(&self.shifts).map(term).sum()
    }

    /// The derivative of the log masses in the log of the scale.
    pub fn scale_slope(&self) -> f64 {
        let term = |own: &Tangent| 1.0 - own.variance - own.slope * (own.location + own.slope);
        self.tangents.iter().map(term).sum()
    }

    /// Solves `t + Ψ(t) = S Ψ(t)` for the Gram matrix `S` of the pivots, in steps that lower the bound.
    fn descend(mut self, stages: &Stages, gram: &Matrix, run: &Run) -> Result<Self> {
        let mut pacer = run.pacer(crate::cost::tilting_step(stages.rank()));
        for _ in 0..MAX_STEPS {
            pacer.tick()?;
            let Some(step) = self.newton_step(gram) else { break };
            let bound = self.log_bound();
            let moved = |halvings: usize| {
                let length = 0.5_f64.powi(halvings as i32);
                let tangent = |(stage, old): (usize, &Tangent)| {
                    Tangent::at(stages, stage, old.location + length * step[stage], self.scale)
                };
                let tangents = self.tangents.iter().enumerate().map(tangent).collect();
                let next = Self::new(stages, tangents, self.scale);
                // The bound is flat where a limit is idle, and such a stretch must be crossed.
                (next.log_bound() <= bound + SETTLED / 100.0).then_some((next, halvings))
            };
            let Some((next, halvings)) = (0..MAX_HALVINGS).find_map(moved) else { break };
            self = next;
            if halvings == 0 && bound - self.log_bound() < SETTLED {
                break;
            }
        }
        Ok(self)
    }

    /// With the variances `v` and `w² = 1 - v`, the Jacobian `v + S w²` becomes `v + w S w` for `w · step`.
    fn newton_step(&self, gram: &Matrix) -> Option<Vector> {
        let rank = self.tangents.len();
        let each =
            |of: fn(&Tangent) -> f64| Vector::from_iterator(rank, self.tangents.iter().map(of));
        let roots = each(|own| (1.0 - own.variance).sqrt());
        let missing = gram * each(|own| own.slope) - each(|own| own.location + own.slope);
        let mut jacobian = gram.map_with_location(|i, j, entry| entry * roots[i] * roots[j]);
        for (stage, own) in self.tangents.iter().enumerate() {
            jacobian[(stage, stage)] += own.variance;
        }
        let fall = jacobian.cholesky()?.solve(&missing.component_mul(&roots)).component_mul(&roots);
        Some(missing - gram * &fall + fall)
    }
}

impl Tangent {
    /// Without its log mass, which is found for all stages at once.
    fn at(stages: &Stages, stage: usize, location: f64, scale: f64) -> Self {
        let Interval { lower, upper, .. } = room(stages, stage, location, scale);
        let Moments { mean, variance, .. } = Moments::of_cut_gaussian(0.0, 1.0, lower, upper);
        Self { location, log_mass: 0.0, slope: mean, variance: variance.clamp(0.0, 1.0) }
    }
}

fn room(stages: &Stages, stage: usize, location: f64, scale: f64) -> Interval {
    stages.pivot_interval(stage).times(scale).minus(location)
}

/// The tilt at the scale `s` where the bound times the density of `ln s` peaks, by bisection of `ln s`.
fn at_likeliest_scale(df: f64, at_scale: impl Fn(f64) -> Result<Tilt>) -> Result<Option<Tilt>> {
    const MAX_LOG_STEP: f64 = 40.0;
    let tolerance = 0.2 * df.min(df.sqrt());
    let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
    let mut log_scale = 0.0_f64;
    let mut boldness = 1.0;
    for _ in 0..MAX_STEPS {
        let tilt = at_scale(log_scale.exp())?;
        let slope = tilt.scale_slope() - df * (2.0 * log_scale).exp_m1();
        if slope.abs() < tolerance {
            return Ok(Some(tilt));
        }
        *(if slope > 0.0 { &mut low } else { &mut high }) = log_scale;
        // If the limits pin their rows, the slope is `rise - fall · s²` with these two constant.
        let rise = df + tilt.tangents.iter().map(|own| 1.0 - own.variance).sum::<f64>();
        let step = 0.5 * (rise / (rise - slope).max(f64::MIN_POSITIVE)).ln();
        let guess = log_scale + (boldness * step).clamp(-MAX_LOG_STEP, MAX_LOG_STEP);
        log_scale = if low < guess && guess < high { guess } else { 0.5 * (low + high) };
        boldness *= 1.5;
    }
    Ok(None)
}
