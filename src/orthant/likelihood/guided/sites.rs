//! Expectation propagation (Minka 2001) as a smooth function of the box, with its derivative.
//!
//! One site is updated at a time, which needs no damping. The sweeps fade out as they converge, so
//! their number makes no jump. Under a Student t each site moves with its limit as the scale changes.

use super::posterior::{Marginal, Posterior};
use super::slab::{Slab, SlabSlopes};
use super::student::{ScaleFit, Stretch};
use crate::numeric::normal::Moments;
use crate::numeric::simd::*;
use crate::numeric::tape::{Tape, Var, smooth_step};
use crate::{Matrix, Result, Run};

const MOST_SWEEPS: usize = 24;
/// After a sweep that moves the marginals by less than this divergence, no other follows. From
/// [`FADING`] times as much on, a whole one does.
const SETTLED: f64 = 2e-3;
const FADING: f64 = 30.0;
/// A site is at least this wide in variance, as a share of its stage's own and of the whole.
/// A narrower one guides no better, and its cavity would be lost to rounding.
const LEAST_OF_OWN: f64 = 1e-4;
const LEAST_OF_WHOLE: f64 = 1e-10;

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
    /// The variance of the variable given those before its stage.
    own_variance: Var<'t>,
}

pub struct Fit<'t> {
    limits: Vec<Limits<'t>>,
    posterior: Posterior<'t>,
    /// Tempered, for a proposal.
    pub sites: Vec<Site<Var<'t>>>,
    /// Of each variable, at the likeliest scale.
    pub means: Vec<f64>,
    pub scale: Option<ScaleFit<'t>>,
}

/// The gradient in the inputs of a fit.
pub struct FitSlopes {
    pub slabs: Vec<SlabSlopes>,
    pub own_variances: Vec<f64>,
    pub correlation: Matrix,
    pub df: f64,
}

impl<'t> Fit<'t> {
    pub fn new(
        slabs: &[Slab],
        own_variances: &[f64],
        correlation: Matrix,
        df: f64,
        tape: &'t Tape,
        run: &Run,
    ) -> Result<Self> {
        let on_tape = |(slab, &own_variance): (&Slab, &f64)| Limits {
            anchor: tape.input(slab.anchor),
            side: slab.side,
            width: tape.input(slab.width),
            own_variance: tape.input(own_variance),
        };
        let zero = tape.constant(0.0);
        let mut fit = Self {
            limits: slabs.iter().zip(own_variances).map(on_tape).collect(),
            posterior: Posterior::new(correlation, tape),
            sites: vec![Site { precision: zero, shift: [zero; 2] }; slabs.len()],
            means: Vec::with_capacity(slabs.len()),
            scale: df.is_finite().then(|| ScaleFit::new(df, slabs, tape)),
        };
        let mut step = tape.constant(1.0);
        for _ in 0..MOST_SWEEPS {
            let divergence = vectorized!(simd => sweep(simd, &mut fit, step, zero, run))?;
            let unsettled = (divergence.at_least(SETTLED) / SETTLED).ln() / FADING.ln();
            let (value, slope) = smooth_step(unsettled.value);
            step = unsettled.map(value, slope);
            if value == 0.0 {
                break;
            }
        }
        fit.temper();
        Ok(fit)
    }

    /// Keeps the mean, and a share of each site's precision: a one-sided limit leaves the other tail
    /// as it was, and a whole site would make that too light.
    fn temper(&mut self) {
        let least = least_share(self.sites.len());
        let scale = self.scale.as_ref().map_or(1.0, |scale| scale.likeliest.value);
        for (variable, site) in self.sites.iter_mut().enumerate() {
            let Marginal { mean, variance } = self.posterior.marginal(variable);
            let sharpness = site.precision * variance;
            let kept = sharpness.squared() * super::knob("SHARP", 0.0);
            let removed = site.precision * (1.0 - least) * (1.0 - kept);
            site.precision = site.precision - removed;
            site.shift = [0, 1].map(|term| site.shift[term] - removed * mean[term]);
            self.means.push(mean[0].value + scale * mean[1].value);
        }
    }

    /// Once the adjoints of the sites and of the scale are set.
    pub fn pull_back(self, run: &Run) -> Result<FitSlopes> {
        #[simd]
        fn unwind<S: Simd>(_simd: S, posterior: Posterior, run: &Run) -> Result<Matrix> {
            posterior.pull_back(run)
        }
        let posterior = self.posterior;
        let correlation = vectorized!(simd => unwind(simd, posterior, run))?;
        let slopes = |limits: &Limits| SlabSlopes {
            anchor: limits.anchor.adjoint(),
            width: limits.width.adjoint(),
        };
        Ok(FitSlopes {
            slabs: self.limits.iter().map(slopes).collect(),
            own_variances: self.limits.iter().map(|limits| limits.own_variance.adjoint()).collect(),
            correlation,
            df: self.scale.map_or(0.0, |scale| scale.df.adjoint()),
        })
    }
}

fn least_share(_size: usize) -> f64 {
    super::knob("SHARE", 0.45)
}

/// Moves each site that `step` of the way to its update. Returns about how far the marginals moved,
/// as a sum of Kullback-Leibler divergences.
#[simd]
fn sweep<'t, S: Simd>(
    _simd: S,
    fit: &mut Fit<'t>,
    step: Var<'t>,
    zero: Var<'t>,
    run: &Run,
) -> Result<Var<'t>> {
    let scale = fit.scale.as_ref().map(|scale| scale.likeliest);
    let at_scale =
        |terms: [Var<'t>; 2]| scale.map_or(terms[0], |scale| terms[0] + scale * terms[1]);
    let (mut divergence, mut stretches) = (zero, Vec::new());
    let mut pacer = run.pacer(200.0 + 0.05 * (fit.sites.len() as f64).powi(2));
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
        let least_variance = self.own_variance * LEAST_OF_OWN + LEAST_OF_WHOLE;
        let gained = precision * lost;
        let own = gained / (variance + gained * least_variance);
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
