//! The share of each site's precision that the proposal keeps, about the same mean.
//!
//! A limit leaves the other tail as it was, which a whole site makes too light: rare weights are then huge.

use super::matching::Limits;
use crate::numeric::tape::Var;

/// Keeps the ceiling and its derivative finite.
const MIN_SQUARED_WIDTH: f64 = 1e-100;

/// One variable under the fit.
pub struct Fitted<'a, 't> {
    pub limits: &'a Limits<'t>,
    pub site_precision: Var<'t>,
    pub variance: Var<'t>,
    /// The likeliest scale of a Student t, and 1 for a Gaussian.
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

    /// Near copies share a limit among their sites, so none is strong, and together they overstate it.
    ///
    /// That happens where a variable is pressed against its limit: its variance is far below its prior's,
    /// which is 1, and below its interval's. The ceiling lifts elsewhere, and under a wide blur. Without
    /// it, intervals covered as little as 63% on 6 to 12 near copies. The numbers cover 95% there, and
    /// beyond that gave the least variance on panels and on Gaussian processes.
    fn ceiling(&self) -> Var<'t> {
        // A t's smaller scales bring its limits nearer to zero, where tails are longer.
        let if_loose = (self.variance * (0.8 + 2.2 * self.scale).squared()).squared();
        let if_blurred = (0.35 * self.limits.blur / self.variance).squared();
        let ceiling = 0.06 + if_loose + if_blurred;
        if self.limits.width.value.is_infinite() {
            return ceiling;
        }
        let squared_width = (self.limits.width * self.scale).squared().at_least(MIN_SQUARED_WIDTH);
        ceiling + (9.0 * self.variance / squared_width).squared()
    }
}
