//! The trapezoid rule along a hyperbola through the saddle.
//!
//! With `s = c (1 + z)`, the contour is `z(t) = radius · (sin(bend) (cosh t - 1) + i cos(bend) sinh t)`.
//! Its arms lean to the side where `exp(-s x)` decays, and its nodes thin out geometrically, so that
//! weights of every scale get their share. The rule's error falls as `exp(-2π |bend| / step)`.

use std::f64::consts::{FRAC_PI_8, PI};

use super::exponent::Exponent;
use crate::Result;
use crate::numeric::complex::Complex;
use crate::numeric::simd::*;
use crate::run::Pacer;

/// The bends to try, as multiples of the likeliest. A Gaussian factor decays only within π/4 of
/// the vertical. Small weights with large means shift the limit, so the other side may be the
/// right one; and if they bring it to both sides, a slighter bend keeps the growth small.
const BENDS: [f64; 6] = [1.0, -1.0, 0.25, -0.25, 0.0625, -0.0625];
/// A contour is given up where the log of the integrand is this much above the saddle's.
const MAX_GROWTH: f64 = 3.0;
/// The hyperbola's radius in Gaussian widths.
const RADIUS: f64 = 2.0;
const MAX_HALVINGS: usize = 4;

/// `exp(main) / s`; with `weak`, times `exp(weak) - 1`.
pub struct Integrand {
    pub main: Exponent,
    pub weak: Option<Exponent>,
    /// The Gaussian width at the saddle.
    pub width: f64,
    /// 1 if the integrand ends up decaying to the right, and -1 if to the left.
    pub side: f64,
}

/// An integral over `exp(main.level)`, with a bound on its absolute error.
#[derive(Clone, Copy)]
pub struct Integral {
    pub value: f64,
    pub error: f64,
}

/// Equally spaced nodes on one arm of a hyperbola.
#[derive(Clone, Copy)]
struct Grid {
    bend: f64,
    first: f64,
    step: f64,
}

/// The integration of one integrand.
pub struct Rule<'a, 'run> {
    pub integrand: &'a Integrand,
    /// The relative error to aim for.
    pub tolerance: f64,
    pub nodes: &'a mut usize,
    pub pacer: &'a mut Pacer<'run>,
}

impl Rule<'_, '_> {
    /// `None` if no contour serves.
    pub fn integral(&mut self) -> Result<Option<Integral>> {
        for share in BENDS {
            if let Some(found) = self.along(share * self.integrand.side * FRAC_PI_8)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Halves the step until the sum stands still. The last change is then about the error of the
    /// coarser rule, and far above that of the finer.
    fn along(&mut self, bend: f64) -> Result<Option<Integral>> {
        let mut step = 2.0 * PI * bend.abs() / (3.0 - self.tolerance.ln());
        let Some(mut sum) = self.sum(Grid { bend, first: 0.0, step })? else { return Ok(None) };
        for _ in 0..MAX_HALVINGS {
            let Some(between) = self.sum(Grid { bend, first: 0.5 * step, step })? else { break };
            let change = 0.5 * (between.value - sum.value).abs();
            sum.value = 0.5 * (sum.value + between.value);
            sum.error = 0.5 * (sum.error + between.error);
            if change <= (self.tolerance * sum.value.abs()).max(sum.error) {
                return Ok(Some(Integral { error: sum.error + change, ..sum }));
            }
            step *= 0.5;
        }
        Ok(None)
    }

    fn sum(&mut self, grid: Grid) -> Result<Option<Integral>> {
        vectorized!(simd => sum(simd, self, grid))
    }
}

/// The rule on one grid, with the errors of its rounding and its truncation. The two arms are
/// conjugate, so the integral is that of the imaginary part along one, over π.
#[simd]
fn sum<S: Simd>(simd: S, rule: &mut Rule, grid: Grid) -> Result<Option<Integral>> {
    const LAST: usize = LANES - 1;
    let Integrand { main, weak, width, .. } = rule.integrand;
    let (sine, cosine) = grid.bend.sin_cos();
    let (across, up) = (RADIUS * width * sine, RADIUS * width * cosine);
    let reach = weak.iter().map(Exponent::reach).fold(main.reach(), f64::min);
    let power_law = PowerLaw::of(rule.integrand);
    let steady_noise = 8.0 + main.noise(*width);
    let weak_noise = weak.as_ref().map_or(0.0, |weak| 2.0 * weak.noise(*width));
    let one = Complex::real(simd, 1.0);
    let places = Lanes::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let [mut total, mut mass, mut noise] = [Lanes::splat(simd, 0.0); 3];
    for start in (0..).step_by(LANES) {
        rule.pacer.tick()?;
        *rule.nodes += LANES;
        let t = (places + f64::from(start)).mul_add(grid.step, grid.first);
        let rising = exp(t) * 0.5;
        let falling = Lanes::splat(simd, 0.25) / rising;
        let (cosh, sinh) = (rising + falling, rising - falling);
        let z = Complex { re: (cosh - 1.0) * across, im: sinh * up };
        if t[LAST] > 708.0 || z.size()[LAST] > reach {
            break;
        }
        let exponent = main.at(z);
        // Negated, so that a NaN ends the attempt too.
        if !exponent.re.simd_lt(MAX_GROWTH).all_true() {
            break;
        }
        let plain = exponent.exp();
        let value = match weak {
            Some(weak) => plain * (weak.at(z) + Complex::real(simd, weak.level)).exp_m1(),
            None => plain,
        };
        // dz / (1 + z), with both over exp(t) so that no square overflows.
        let shrink = falling * 2.0;
        let tangent = Complex { re: sinh * across, im: cosh * up }.scaled(shrink);
        let weight = t.simd_eq(0.0).select(one.re * 0.5, one.re);
        let measure = tangent.over((one + z).scaled(shrink)).scaled(weight);
        let term = value * measure;
        let size = term.size();
        total += term.im;
        mass += size;
        let parts = (exponent.size() + main.linear_size(z)).min(1e300);
        noise = parts.mul_add(2.0, steady_noise).mul_add(size, noise);
        noise = (plain.size() * measure.size()).mul_add(weak_noise, noise);

        let edge = size[LAST].max(size[LAST - 1]);
        let (rest, rest_error) = match power_law {
            // What is left falls at least as fast as what came before, on average 1/20 for a unit of t.
            _ if edge <= 1e-5 * rule.tolerance * grid.step * mass.reduce_sum() => {
                (0.0, 20.0 * edge / grid.step)
            }
            Some(law) if z.im[LAST] > law.start => {
                let rest = law.rest(plain.im[LAST], value.im[LAST], grid.step);
                let phase = edge / grid.step;
                (rest, f64::EPSILON * (steady_noise + 2.0 * parts[LAST]) * (rest.abs() + phase))
            }
            _ => continue,
        };
        return Ok(Some(Integral {
            value: (total.reduce_sum() + rest) * grid.step / PI,
            error: (f64::EPSILON * noise.reduce_sum() + rest_error) * grid.step / PI,
        }));
    }
    Ok(None)
}

/// The end of an integrand whose limit is 0. With few df it falls too slowly to be followed, but
/// its values at the nodes are a geometric series.
#[derive(Clone, Copy)]
struct PowerLaw {
    start: f64,
    main: f64,
    weak: f64,
}

impl PowerLaw {
    fn of(integrand: &Integrand) -> Option<Self> {
        let (start, main) = integrand.main.power_law()?;
        let (weak_start, weak) =
            integrand.weak.as_ref().map_or(Some((0.0, 0.0)), Exponent::power_law)?;
        Some(Self { start: start.max(weak_start), main, weak })
    }

    /// The sum over the nodes after one at which `exp(main)` is `plain`, and the integrand `value`.
    fn rest(self, plain: f64, value: f64, step: f64) -> f64 {
        // With `weak` it is the difference of two series, in a form that does not cancel.
        let weak_part = (self.weak * step).exp_m1() / (-self.main * step).exp_m1();
        (value + plain * weak_part) / ((self.main + self.weak) * step).exp_m1()
    }
}
