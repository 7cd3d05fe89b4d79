//! The share of each site's precision that the proposal keeps, about the same mean.
//!
//! A limit leaves the other tail as it was, which a whole site makes too light: rare weights are then huge.

use super::matching::Limits;
use crate::numeric::tape::Var;

/// Nearer to zero than this, a variable's ceiling is too high to change any share.
const MIN_DISTANCE: f64 = 1e-3;

/// One variable under the fit.
pub struct Fitted<'a, 't> {
    pub limits: &'a Limits<'t>,
    pub site_precision: Var<'t>,
    /// Its mean at that scale of a Student t.
    pub center: Var<'t>,
    pub variance: Var<'t>,
    pub scale: Var<'t>,
}

impl<'t> Fitted<'_, 't> {
    /// A smooth minimum of the two shares.
    pub fn kept_share(&self, slabs: usize) -> Var<'t> {
        let own = self.share_by_itself(slabs);
        own / (1.0 + (own / self.ceiling()).squared()).sqrt()
    }

    /// A light tail matters least if the site is most of its variable's precision (`strength` near 1), and
    /// most if the limit is a step (a `blur` far below the variable's variance). Among many slabs the loss
    /// from tempering adds up. The numbers but those of `depth` gave the least error on 680 probits and
    /// lopsided boxes of 6 to 200 slabs.
    ///
    /// A limit far out (`depth` near 1) leaves an exponential tail `exp(-u)`. Against a share `c` of its
    /// site the weights go as `exp(c u² / 2 - u)`, and are large again from `u = 2 / c`. So a far step keeps
    /// only 0.1.
    fn share_by_itself(&self, slabs: usize) -> Var<'t> {
        let strength = self.site_precision * self.variance;
        let blur = self.limits.blur / self.variance;
        let of_weak_site = 0.15 + 0.25 * slabs as f64 / (slabs as f64 + 20.0);
        let if_blurred = of_weak_site + (1.0 - of_weak_site) * strength.squared();
        let depth = strength.squared().squared().squared();
        let blurred = blur / (blur + 0.15 + 10.0 * depth);
        let of_step = 0.2 + 0.15 * strength - 0.25 * depth;
        if_blurred * (blurred + (1.0 - blurred) * of_step)
    }

    /// Near copies share a far limit among their sites, so none is strong, and together they overstate it.
    ///
    /// At a distance `m` the tail outwards falls only as `exp(-m u)`. Points that reach 3.2 deviations miss
    /// `exp(-3.2 m / √p)` of it under a precision `p`, which `p = 0.06 m²` holds to 2e-6. The ceiling lifts
    /// where there is no such tail: near zero, under a wide blur, and before a limit on the outer side.
    /// Without it, intervals covered as little as 63% on 6 to 12 near copies, 2 to 16 deviations out.
    fn ceiling(&self) -> Var<'t> {
        let outwards = self.center.value.signum();
        let distance = (self.center * outwards).at_least(MIN_DISTANCE);
        let for_tail = 0.02 + 0.06 * distance.squared() * self.variance;
        // Smaller scales than a t's likeliest bring its limits nearer to zero, where tails are longer.
        let if_near = ((0.4 + 1.1 * self.scale) / distance).squared().squared();
        let if_blurred = (self.limits.blur * distance.squared() * 0.2).squared();
        let ceiling = for_tail + if_near + if_blurred;
        let Limits { anchor, side, width, .. } = *self.limits;
        let outer_end = if side != outwards {
            anchor
        } else if width.value.is_finite() {
            anchor + width * side
        } else {
            return ceiling;
        };
        let room = (outer_end * self.scale - self.center) * outwards;
        ceiling + ((room * distance).at_least(MIN_DISTANCE).recip() * 2.0).squared().squared()
    }
}
