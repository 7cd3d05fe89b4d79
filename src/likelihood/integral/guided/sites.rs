//! Expectation propagation (Minka 2001) as a smooth function of the box, with its derivative.
//!
//! One site is updated at a time, which needs no damping. The sweeps fade out as they converge, so
//! their number makes no jump. Under a Student t each site moves with its limit as the scale changes.

use super::anchored::{Anchored, AnchoredSlopes};
use super::in_scale::InScale;
use super::matching::Limits;
use super::posterior::{Marginal, Posterior};
use super::steps::Steps;
use super::student::ScaleFit;
use super::tempering::Fitted;
use crate::numeric::simd::*;
use crate::numeric::tape::{Tape, Var};
use crate::sequential::scale::{Scale, Tails};
use crate::{Matrix, Result, Run};

const MAX_SWEEPS: usize = 24;
/// After a sweep that moves the marginals by less than this divergence, no other follows. From
/// [`FADING`] times as much on, a whole one does.
const SETTLED: f64 = 2e-3;
const FADING: f64 = 30.0;
/// `exp(shift · x - precision · x² / 2)`.
#[derive(Clone, Copy)]
pub struct Site<T> {
    pub precision: T,
    pub shift: InScale<T>,
}

impl<'t> Site<Var<'t>> {
    /// Goes that `step` of the way.
    #[inline(always)]
    fn move_toward(&mut self, wanted: Self, step: Var<'t>) {
        if step.value == 1.0 {
            *self = wanted;
            return;
        }
        self.precision = self.precision + step * (wanted.precision - self.precision);
        self.shift = self.shift.zip_map(wanted.shift, |old, new| old + step * (new - old));
    }
}

pub struct Fit<'t> {
    tape: &'t Tape,
    limits: Vec<Limits<'t>>,
    posterior: Posterior<'t>,
    sites: Vec<Site<Var<'t>>>,
    scale: Option<ScaleFit<'t>>,
    /// Of each variable, at the likeliest scale.
    pub means: Vec<f64>,
}

/// The gradient in the inputs of a fit, in the order of the steps.
pub struct FitSlopes {
    pub slabs: Vec<AnchoredSlopes>,
    pub blurs: Vec<f64>,
    pub correlation: Matrix,
    pub df: f64,
}

impl<'t> Fit<'t> {
    /// With sites that do nothing.
    pub fn new(steps: &Steps, correlation: &Matrix, df: f64, tape: &'t Tape) -> Self {
        let on_tape = |(slab, blur): (&Anchored, f64)| Limits {
            anchor: tape.input(slab.anchor),
            side: slab.side,
            width: tape.input(slab.width),
            blur: tape.input(blur),
        };
        let count = steps.slabs.len();
        let zero = tape.constant(0.0);
        let in_order = |i: usize, j: usize| correlation[(steps.order[i], steps.order[j])];
        Self {
            tape,
            limits: steps.slabs.iter().zip(steps.blurs()).map(on_tape).collect(),
            posterior: Posterior::new(Matrix::from_fn(count, count, in_order), tape),
            sites: vec![Site { precision: zero, shift: InScale::splat(zero) }; count],
            scale: df.is_finite().then(|| ScaleFit::new(df, tape)),
            means: vec![0.0; count],
        }
    }

    /// Sweeps until the sites have settled, and tempers them for a proposal.
    pub fn converge(&mut self, run: &Run) -> Result<()> {
        let mut step = self.tape.constant(1.0);
        for _ in 0..MAX_SWEEPS {
            let divergence = vectorized!(simd => sweep(simd, self, step, run))?;
            let unsettled = (divergence.at_least(SETTLED) / SETTLED).ln() / FADING.ln();
            step = unsettled.smooth_step();
            if step.value == 0.0 {
                break;
            }
        }
        let scale = self.scale.as_ref().map_or(self.tape.constant(1.0), |scale| scale.likeliest);
        let slabs = self.limits.len();
        for (variable, (site, limits)) in self.sites.iter_mut().zip(&self.limits).enumerate() {
            let Marginal { mean, variance } = self.posterior.marginal(variable);
            let fitted = Fitted { limits, site_precision: site.precision, variance, scale };
            let kept = fitted.kept_share(slabs);
            let removed = site.precision * (1.0 - kept);
            site.precision = site.precision - removed;
            site.shift = site.shift.zip_map(mean, |shift, mean| shift - removed * mean);
            self.means[variable] = mean.constant.value + scale.value * mean.rate.value;
        }
        Ok(())
    }

    pub fn sites(&self) -> Vec<Site<f64>> {
        let plain = |site: &Site<Var>| Site {
            precision: site.precision.value,
            shift: site.shift.map(|term| term.value),
        };
        self.sites.iter().map(plain).collect()
    }

    pub fn scale(&self) -> Option<Scale> {
        self.scale.as_ref().map(ScaleFit::proposal)
    }

    /// From the gradient in the sites and in the scale's law.
    pub fn pull_back(
        self,
        by_sites: &[Site<f64>],
        by_tails: Tails<f64>,
        run: &Run,
    ) -> Result<FitSlopes> {
        #[simd]
        fn unwind<S: Simd>(_simd: S, posterior: Posterior, run: &Run) -> Result<Matrix> {
            posterior.pull_back(run)
        }
        for (site, slopes) in self.sites.iter().zip(by_sites) {
            site.precision.add_adjoint(slopes.precision);
            site.shift.constant.add_adjoint(slopes.shift.constant);
            site.shift.rate.add_adjoint(slopes.shift.rate);
        }
        self.scale.iter().for_each(|scale| scale.add_adjoints(by_tails));
        let posterior = self.posterior;
        let correlation = vectorized!(simd => unwind(simd, posterior, run))?;
        let slopes = |limits: &Limits| AnchoredSlopes {
            anchor: limits.anchor.adjoint(),
            width: limits.width.adjoint(),
        };
        Ok(FitSlopes {
            slabs: self.limits.iter().map(slopes).collect(),
            blurs: self.limits.iter().map(|limits| limits.blur.adjoint()).collect(),
            correlation,
            df: self.scale.map_or(0.0, |scale| scale.df.adjoint()),
        })
    }
}

/// Moves each site that `step` of the way to its update. Returns about how far the marginals moved,
/// as a sum of Kullback-Leibler divergences.
#[simd]
fn sweep<'t, S: Simd>(_simd: S, fit: &mut Fit<'t>, step: Var<'t>, run: &Run) -> Result<Var<'t>> {
    let zero = fit.tape.constant(0.0);
    let scale = fit.scale.as_ref().map(|scale| scale.likeliest);
    let at_scale = |terms: InScale<Var<'t>>| {
        scale.map_or(terms.constant, |scale| terms.constant + scale * terms.rate)
    };
    let mut divergence = zero;
    let mut stretches = Vec::new();
    let mut pacer = run.pacer(crate::cost::site_update(fit.sites.len()));
    for (variable, (site, limits)) in fit.sites.iter_mut().zip(&fit.limits).enumerate() {
        pacer.tick()?;
        let old = fit.posterior.marginal(variable);
        let precision = old.variance.recip();
        let cavity = Site {
            // No site is negative, so only rounding takes this below the prior's 1.
            precision: (precision - site.precision).at_least(0.5),
            shift: old.mean.zip_map(site.shift, |mean, shift| mean * precision - shift),
        };
        let (wanted, stretch) = limits.site(cavity.precision, at_scale(cavity.shift), scale, zero);
        stretches.extend(stretch);
        site.move_toward(wanted, step);

        let variance = (cavity.precision + site.precision).recip();
        let mean = cavity.shift.zip_map(site.shift, |cavity, own| (cavity + own) * variance);
        fit.posterior.replace(variable, old, Marginal { mean, variance });
        let shift = at_scale(mean) - at_scale(old.mean);
        let narrowing = variance * precision - 1.0;
        divergence = divergence + shift.squared() * precision * 0.5 + narrowing.squared() * 0.25;
    }
    if let Some(scale) = &mut fit.scale {
        let pulls = fit.sites.iter().enumerate().map(|(variable, site)| {
            let mean = fit.posterior.marginal(variable).mean;
            site.shift.zip_map(mean, |shift, mean| shift - site.precision * mean)
        });
        divergence = divergence + scale.update(stretches.into_iter().zip(pulls), step);
    }
    Ok(divergence)
}
