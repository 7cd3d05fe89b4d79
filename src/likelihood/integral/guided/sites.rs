//! Expectation propagation (Minka 2001) as a smooth function of the box, with its derivative.
//!
//! One site is updated at a time, which needs no damping. The sweeps fade out as they converge, so
//! their number makes no jump. Under a Student t each site moves with its limit as the scale changes.

use super::anchored::{Anchored, AnchoredSlopes};
use super::posterior::{Marginal, Posterior};
use super::steps::Steps;
use super::student::{ScaleFit, Stretch};
use crate::numeric::normal::Moments;
use crate::numeric::simd::*;
use crate::numeric::tape::{Tape, Var, smooth_step};
use crate::sequential::scale::{Scale, Tails};
use crate::{Matrix, Result, Run};

const MOST_SWEEPS: usize = 24;
/// After a sweep that moves the marginals by less than this divergence, no other follows. From
/// [`FADING`] times as much on, a whole one does.
const SETTLED: f64 = 2e-3;
const FADING: f64 = 30.0;
/// A site's variance is at least the first share of its blur times its cavity's, and the second of the
/// prior's. A narrower one guides no better, and its cavity would be lost to rounding.
const LEAST_OF_BLUR: f64 = 1e-4;
const LEAST_OF_PRIOR: f64 = 1e-12;
/// The fit of a scale reads the sites' slopes, which rounding spoils sooner.
const LEAST_OF_PRIOR_WITH_SCALE: f64 = 1e-9;

/// `exp(shift · x - precision · x² / 2)`, where the shift is `shift[0] + s · shift[1]` at scale `s`.
#[derive(Clone, Copy)]
pub struct Site<T> {
    pub precision: T,
    pub shift: [T; 2],
}

/// A slab on the tape.
#[derive(Clone, Copy)]
struct Limits<'t> {
    anchor: Var<'t>,
    side: f64,
    width: Var<'t>,
    /// See [`Steps::blurs`].
    blur: Var<'t>,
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
        let (count, zero) = (steps.slabs.len(), tape.constant(0.0));
        let in_order = |i: usize, j: usize| correlation[(steps.order[i], steps.order[j])];
        Self {
            tape,
            limits: steps.slabs.iter().zip(steps.blurs()).map(on_tape).collect(),
            posterior: Posterior::new(Matrix::from_fn(count, count, in_order), tape),
            sites: vec![Site { precision: zero, shift: [zero; 2] }; count],
            scale: df.is_finite().then(|| ScaleFit::new(df, tape)),
            means: vec![0.0; count],
        }
    }

    /// Sweeps until the sites have settled, and tempers them for a proposal.
    pub fn converge(&mut self, run: &Run) -> Result<()> {
        let mut step = self.tape.constant(1.0);
        for _ in 0..MOST_SWEEPS {
            let divergence = vectorized!(simd => sweep(simd, self, step, run))?;
            let unsettled = (divergence.at_least(SETTLED) / SETTLED).ln() / FADING.ln();
            let (value, slope) = smooth_step(unsettled.value);
            step = unsettled.map(value, slope);
            if value == 0.0 {
                break;
            }
        }
        let scale = self.scale.as_ref().map_or(1.0, |scale| scale.likeliest.value);
        for (variable, (site, limits)) in self.sites.iter_mut().zip(&self.limits).enumerate() {
            let Marginal { mean, variance } = self.posterior.marginal(variable);
            let kept =
                kept_share(site.precision * variance, limits.blur / variance, self.limits.len());
            let removed = site.precision * (1.0 - kept);
            site.precision = site.precision - removed;
            site.shift = [0, 1].map(|term| site.shift[term] - removed * mean[term]);
            self.means[variable] = mean[0].value + scale * mean[1].value;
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
            site.shift[0].add_adjoint(slopes.shift[0]);
            site.shift[1].add_adjoint(slopes.shift[1]);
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

/// The share of a site's precision that the proposal keeps, about the same mean.
///
/// A limit leaves the other tail as it was, which a whole site makes too light. That matters least if
/// the site is most of its variable's precision (`sharpness` near 1), and most if the limit is a step
/// (a `blur` far below the variable's variance). Among many slabs the loss from tempering adds up. The
/// numbers gave the least error on 680 probits and lopsided boxes of 6 to 200 slabs.
fn kept_share<'t>(sharpness: Var<'t>, blur: Var<'t>, slabs: usize) -> Var<'t> {
    let of_weak_site = 0.15 + 0.25 * slabs as f64 / (slabs as f64 + 20.0);
    let if_blurred = of_weak_site + (1.0 - of_weak_site) * sharpness.squared();
    let (blurred, of_step) = (blur / (blur + 0.15), 0.2 + 0.15 * sharpness);
    if_blurred * (blurred + (1.0 - blurred) * of_step)
}

/// Moves each site that `step` of the way to its update. Returns about how far the marginals moved,
/// as a sum of Kullback-Leibler divergences.
#[simd]
fn sweep<'t, S: Simd>(_simd: S, fit: &mut Fit<'t>, step: Var<'t>, run: &Run) -> Result<Var<'t>> {
    let zero = fit.tape.constant(0.0);
    let scale = fit.scale.as_ref().map(|scale| scale.likeliest);
    let at_scale =
        |terms: [Var<'t>; 2]| scale.map_or(terms[0], |scale| terms[0] + scale * terms[1]);
    let (mut divergence, mut stretches) = (zero, Vec::new());
    let mut pacer = run.pacer(crate::cost::site_update(fit.sites.len()));
    for (variable, (site, limits)) in fit.sites.iter_mut().zip(&fit.limits).enumerate() {
        pacer.tick()?;
        let old = fit.posterior.marginal(variable);
        let precision = old.variance.recip();
        let cavity = Site {
            // No site is negative, so only rounding takes this below the prior's 1.
            precision: (precision - site.precision).at_least(0.5),
            shift: [0, 1].map(|term| old.mean[term] * precision - site.shift[term]),
        };
        let (wanted, stretch) = limits.site(cavity.precision, at_scale(cavity.shift), scale, zero);
        stretches.extend(stretch);
        let toward =
            |old: Var<'t>, new| if step.value == 1.0 { new } else { old + step * (new - old) };
        site.precision = toward(site.precision, wanted.precision);
        site.shift = [0, 1].map(|term| toward(site.shift[term], wanted.shift[term]));

        let variance = (cavity.precision + site.precision).recip();
        let mean = [0, 1].map(|term| (cavity.shift[term] + site.shift[term]) * variance);
        fit.posterior.replace(variable, old, Marginal { mean, variance });
        let shift = at_scale(mean) - at_scale(old.mean);
        let narrowing = variance * precision - 1.0;
        divergence = divergence + shift.squared() * precision * 0.5 + narrowing.squared() * 0.25;
    }
    if let Some(scale) = &mut fit.scale {
        let pulls = fit.sites.iter().enumerate().map(|(variable, site)| {
            let mean = fit.posterior.marginal(variable).mean;
            [0, 1].map(|term| site.shift[term] - site.precision * mean[term])
        });
        divergence = divergence + scale.update(stretches.into_iter().zip(pulls), step);
    }
    Ok(divergence)
}

impl<'t> Limits<'t> {
    /// The site that gives a cavity of that precision and shift the moments of its cut.
    #[inline(always)]
    fn site(
        &self,
        precision: Var<'t>,
        shift: Var<'t>,
        scale: Option<Var<'t>>,
        zero: Var<'t>,
    ) -> (Site<Var<'t>>, Option<Stretch<'t>>) {
        let scaled = |length: Var<'t>| scale.map_or(length, |scale| length * scale);
        let (root, center) = (precision.sqrt(), shift / precision);
        let start = (scaled(self.anchor) - center) * root * self.side;
        let width =
            if self.width.value.is_finite() { scaled(self.width) * root } else { self.width };
        let (mean, variance) = cut_moments(start, width);

        let (offset, lost) = (mean * self.side, 1.0 - variance);
        let of_prior = if scale.is_some() { LEAST_OF_PRIOR_WITH_SCALE } else { LEAST_OF_PRIOR };
        let floor = self.blur * LEAST_OF_BLUR + precision * of_prior;
        let own = precision * lost / (variance + lost * floor);
        let shift = own * (center + offset / root) + offset * root;
        let Some(scale) = scale else {
            return (Site { precision: own, shift: [shift, zero] }, None);
        };

        let mut stretch = Stretch { limit: self.anchor, power: zero, bend: zero };
        if width.value.is_finite() {
            // The far end's share of the density at the two ends.
            let far = (-width * (start + width * 0.5)).logistic();
            stretch.limit = self.anchor + far * self.width * self.side;
            stretch.power = far * (1.0 - far) * lost * 4.0;
            stretch.bend = stretch.power * width.squared() * 0.25;
        }
        let rate = own * stretch.limit;
        (Site { precision: own, shift: [shift - scale * rate, rate] }, Some(stretch))
    }
}

/// The mean and the variance of a standard normal cut to `[start, start + width]`.
#[inline(always)]
fn cut_moments<'t>(start: Var<'t>, width: Var<'t>) -> (Var<'t>, Var<'t>) {
    // Offsets from the likeliest point keep a narrow or distant interval apart from rounding.
    let (from, length) = (start.value, width.value.max(1e-100));
    let (origin, ends) = match from + length {
        _ if from > 0.0 => (from, [0.0, length]),
        to if to < 0.0 => (to, [-length, 0.0]),
        to => (0.0, [from, to]),
    };
    let Moments { log_integral, mean, variance } =
        Moments::of_cut_gaussian(-origin, 1.0, ends[0], ends[1]);
    // Moving an end outwards adds its density, at its distance from the mean.
    let [lower, upper] = ends.map(|end| {
        let density = (-end * (origin + 0.5 * end) - log_integral).exp();
        let gap = end - mean;
        if density > 0.0 { [density * gap, density * (gap * gap - variance)] } else { [0.0; 2] }
    });
    (
        start.map_with(width, origin + mean, [upper[0] - lower[0], upper[0]]),
        start.map_with(width, variance, [upper[1] - lower[1], upper[1]]),
    )
}
