//! The exact motion between two bounces.

use crate::numeric::simd::*;

/// With no potential.
pub const STRAIGHT: u8 = 0;
/// With stiffness, but no force.
pub const CENTERED: u8 = 1;
/// With a force.
pub const FORCED: u8 = 2;

/// Small enough to be no distance, and large enough that a rate over it is still a single.
const MIN_SLACK: f32 = 1e-25;

/// The motion of any coordinate of a state over some span of `u`.
#[derive(Clone, Copy)]
pub struct Motion<const PATH: u8> {
    stiffness: f32,
    /// `cos(ωt)`, `sin(ωt) / ω` and `(1 - cos(ωt)) / ω²`.
    cosine: f32,
    sine: f32,
    versine: f32,
}

impl<const PATH: u8> Motion<PATH> {
    #[inline(always)]
    pub fn over(span: f32, stiffness: f32) -> Self {
        let sine = if PATH == STRAIGHT {
            2.0 * span
        } else {
            2.0 * span / (1.0 + stiffness * span * span)
        };
        Self { stiffness, cosine: 1.0 - stiffness * sine * span, sine, versine: sine * span }
    }

    #[inline(always)]
    pub fn apply<S: Simd, V: SimdFloat<S, Element = f32>>(
        self,
        value: V,
        rate: V,
        force: V,
    ) -> (V, V) {
        if PATH == STRAIGHT {
            return (rate.mul_add(self.sine, value), rate);
        }
        let moved = rate.mul_add(self.sine, value * self.cosine);
        let turned = value.mul_add(-self.stiffness * self.sine, rate * self.cosine);
        if PATH == FORCED {
            (force.mul_add(self.versine, moved), force.mul_add(self.sine, turned))
        } else {
            (moved, turned)
        }
    }

    /// `1 / u` at the next hit of each facet; NaN or not positive if there is none.
    #[inline(always)]
    pub fn inverse_hit_time<S: Simd>(
        self,
        value: S::f32s,
        rate: S::f32s,
        force: S::f32s,
        limit: S::f32s,
    ) -> S::f32s {
        // A facet that rounding let the particle cross is hit at once, if the particle is still
        // leaving.
        let slack = (limit - value).max(MIN_SLACK);
        if PATH == STRAIGHT {
            return (rate + rate) / slack;
        }
        let pull = (limit + value) * -self.stiffness;
        if PATH == CENTERED {
            return (rate + slack.mul_add(pull, rate * rate).sqrt()) / slack;
        }
        // The same root written so that it does not cancel for a particle that falls back on a facet.
        let pull = force.mul_add(2.0, pull);
        let sum = rate.abs() + slack.mul_add(pull, rate * rate).sqrt();
        let leaving = rate.simd_gt(0.0);
        leaving.select(sum, pull) / leaving.select(slack, sum)
    }
}
