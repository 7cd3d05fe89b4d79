//! The update of one site: matches the moments of its cavity, cut by its slab.

use super::in_scale::InScale;
use super::sites::Site;
use super::student::Stretch;
use crate::numeric::moments::Moments;
use crate::numeric::tape::Var;

/// A site's variance is at least the first share of its blur times its cavity's, and the second of the
/// prior's. A narrower one guides no better, and its cavity would be lost to rounding.
const MIN_OF_BLUR: f64 = 1e-4;
const MIN_OF_PRIOR: f64 = 1e-12;
/// The fit of a scale reads the sites' slopes, which rounding spoils sooner.
const MIN_OF_PRIOR_WITH_SCALE: f64 = 1e-9;

/// A slab on the tape.
#[derive(Clone, Copy)]
pub struct Limits<'t> {
    pub anchor: Var<'t>,
    pub side: f64,
    pub width: Var<'t>,
    /// See [`super::steps::Steps::blurs`].
    pub blur: Var<'t>,
}

impl<'t> Limits<'t> {
    /// The site that gives a cavity of that precision and shift the moments of its cut.
    #[inline(always)]
    pub fn site(
        &self,
        precision: Var<'t>,
        shift: Var<'t>,
        scale: Option<Var<'t>>,
        zero: Var<'t>,
    ) -> (Site<Var<'t>>, Option<Stretch<'t>>) {
        let scaled = |length: Var<'t>| scale.map_or(length, |scale| length * scale);
        let root = precision.sqrt();
        let center = shift / precision;
        let start = (scaled(self.anchor) - center) * root * self.side;
        let width =
            if self.width.value.is_finite() { scaled(self.width) * root } else { self.width };
        let (mean, variance) = cut_moments(start, width);

        let offset = mean * self.side;
        let lost = 1.0 - variance;
        let of_prior = if scale.is_some() { MIN_OF_PRIOR_WITH_SCALE } else { MIN_OF_PRIOR };
        let floor = self.blur * MIN_OF_BLUR + precision * of_prior;
        let own = precision * lost / (variance + lost * floor);
        let shift = own * (center + offset / root) + offset * root;
        let Some(scale) = scale else {
            return (Site { precision: own, shift: InScale { constant: shift, rate: zero } }, None);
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
        (
            Site { precision: own, shift: InScale { constant: shift - scale * rate, rate } },
            Some(stretch),
        )
    }
}

/// The derivatives of a cut's moments as one end moves outwards.
#[derive(Default)]
struct EndSlopes {
    mean: f64,
    variance: f64,
}

/// The mean and the variance of a standard normal cut to `[start, start + width]`.
#[inline(always)]
fn cut_moments<'t>(start: Var<'t>, width: Var<'t>) -> (Var<'t>, Var<'t>) {
    // Offsets from the likeliest point keep a narrow or distant interval apart from rounding.
    let from = start.value;
    let length = width.value.max(1e-100);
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
        if density > 0.0 {
            EndSlopes { mean: density * gap, variance: density * (gap * gap - variance) }
        } else {
            EndSlopes::default()
        }
    });
    (
        start.map_with(width, origin + mean, [upper.mean - lower.mean, upper.mean]),
        start.map_with(width, variance, [upper.variance - lower.variance, upper.variance]),
    )
}
