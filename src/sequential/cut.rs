//! One stage of a guided integrator: cuts a block's conditional Gaussians, weighs them and draws.

use serde::{Deserialize, Serialize};

use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::central;
use crate::numeric::normal::{LN_SQRT_2PI, Located, tail_quantile};
use crate::numeric::simd::*;

/// Masses are multiplied for this many stages before their log is taken.
pub const STAGES_PER_LOG: usize = 8;
/// A bounded stage with less precision than this is drawn as if it had none.
const FLAT: f64 = 1e-6;

/// The finite ends of a stage's interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ends {
    Upper,
    Lower,
    Both,
    /// Whichever they are, the log density is as good as linear.
    Flat,
}

/// What all points share of a stage's density.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shape {
    pub ends: Ends,
    /// What is left of the unit precision without the stage's own sites.
    pub precision: f64,
    pub deviation: f64,
}

impl Shape {
    pub fn new(precision: f64, has_lower: bool, has_upper: bool) -> Self {
        let ends = match (has_lower, has_upper) {
            (true, true) if precision < FLAT => Ends::Flat,
            _ if precision < FLAT * FLAT => Ends::Flat,
            (false, true) => Ends::Upper,
            (true, false) => Ends::Lower,
            _ => Ends::Both,
        };
        Self { ends, precision, deviation: precision.powf(-0.5) }
    }

    /// What the stage adds to every log weight.
    pub fn log_constant(self) -> f64 {
        if self.ends == Ends::Flat { -LN_SQRT_2PI } else { self.deviation.ln() }
    }

    /// The size of the terms that cancel in a log weight, under sites of that slope.
    pub fn cancellation(self, slope: f64) -> f64 {
        slope * slope / if self.ends == Ends::Flat { 1.0 } else { self.precision }
    }
}

/// What a stage's rows leave for its variable.
#[derive(Clone, Copy)]
pub struct Room<S: Simd> {
    lower: Lanes<S>,
    upper: Lanes<S>,
    /// The slope at 0 of the log density.
    slope: Lanes<S>,
}

impl<S: Simd> Room<S> {
    #[inline(always)]
    pub fn whole(simd: S) -> Self {
        let infinity = Lanes::splat(simd, f64::INFINITY);
        Self { lower: -infinity, upper: infinity, slope: Lanes::splat(simd, 0.0) }
    }

    #[inline(always)]
    pub fn narrow(&mut self, lower: Lanes<S>, upper: Lanes<S>) {
        self.lower = self.lower.max(lower);
        self.upper = self.upper.min(upper);
    }

    /// For a row to which the earlier stages add `value`. Returns the log weight with that part of the site.
    #[inline(always)]
    pub fn divide_by_site(
        &mut self,
        value: Lanes<S>,
        precision: f64,
        slope: Lanes<S>,
        log_weight: Lanes<S>,
    ) -> Lanes<S> {
        self.slope += value.mul_sub(precision, slope);
        value.mul_add(value.mul_sub(precision / 2.0, slope), log_weight)
    }
}

/// The product of the masses whose log is not yet in the weights.
pub struct Masses<S: Simd>([Lanes<S>; GROUPS]);

impl<S: Simd> Masses<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([Lanes::splat(simd, 1.0); GROUPS])
    }

    /// At least every [`STAGES_PER_LOG`] stages.
    #[inline(always)]
    pub fn move_to(&mut self, simd: S, log_weights: &mut Across) {
        let infinity = Lanes::splat(simd, f64::INFINITY);
        for (group, mass) in self.0.iter_mut().enumerate() {
            let mass = std::mem::replace(mass, Lanes::splat(simd, 1.0));
            let log_weight = log_weights.load(simd, group) + ln(mass);
            // Points of weight zero wander on, and may overflow.
            log_weights.store(group, log_weight.simd_lt(infinity).select(log_weight, -infinity));
        }
    }
}

/// How to cut one stage.
#[derive(Clone, Copy)]
pub struct Cut<'a> {
    pub shape: Shape,
    /// That of the stage's interval, if it has only one row.
    pub width: Option<f64>,
    /// A Student t's, which multiplies the width.
    pub scale: Option<&'a Across>,
    /// Whether the cheaper functions of [`central`] may serve.
    pub allows_central: bool,
    /// Whether anything reads the draw.
    pub is_drawn: bool,
}

impl Cut<'_> {
    /// Weighs the points, and replaces their uniform numbers in `drawn` by the draws.
    #[inline(always)]
    pub fn apply<S: Simd>(
        self,
        simd: S,
        rooms: &[Room<S>; GROUPS],
        drawn: &mut Across,
        log_weights: &mut Across,
        masses: &mut Masses<S>,
    ) {
        if self.allows_central && self.apply_central(simd, rooms, drawn, log_weights, masses) {
            return;
        }
        let shape = self.shape;
        let zero = Lanes::splat(simd, 0.0);
        let mut cuts = [Located::at_zero(simd); GROUPS];
        for (group, room) in rooms.iter().enumerate() {
            let width = match (self.width, self.scale) {
                (Some(width), Some(scale)) => scale.load(simd, group) * width,
                (Some(width), None) => zero + width,
                (None, _) => room.upper - room.lower,
            };
            let mut log_weight = log_weights.load(simd, group);
            if shape.ends == Ends::Flat {
                let (point, log_mass) = draw_tilted(room, width, drawn.load(simd, group));
                log_weight += (point * point).mul_add(-shape.precision / 2.0, log_mass);
                drawn.store(group, point);
            } else {
                let center = room.slope * shape.deviation;
                cuts[group] = locate(shape, room, center, width, drawn.load(simd, group));
                log_weight += (center * 0.5).mul_add(center, cuts[group].log_scale);
                masses.0[group] *= cuts[group].mass;
                cuts[group].base += center;
            }
            log_weights.store(group, log_weight);
        }
        if shape.ends != Ends::Flat && self.is_drawn {
            for (group, cut) in cuts.iter().enumerate() {
                drawn.store(group, cut.log_tail());
            }
            for (group, cut) in cuts.iter().enumerate() {
                let point = tail_quantile(drawn.load(simd, group)).mul_add(cut.stretch, cut.base);
                drawn.store(group, point * shape.deviation);
            }
        }
    }

    /// The same by the cheaper functions, if they reach the limits.
    #[inline(always)]
    fn apply_central<S: Simd>(
        self,
        simd: S,
        rooms: &[Room<S>; GROUPS],
        drawn: &mut Across,
        log_weights: &mut Across,
        masses: &mut Masses<S>,
    ) -> bool {
        let Shape { ends, precision, deviation } = self.shape;
        let [mut limits, mut own] = [Across([0.0; BLOCK]); 2];
        for (group, room) in rooms.iter().enumerate() {
            let end = if ends == Ends::Lower { room.lower } else { room.upper };
            limits.store(group, end.mul_sub(precision, room.slope) * deviation);
        }
        let uniforms = self.is_drawn.then_some(&mut *drawn);
        let is_cut = match ends {
            Ends::Upper => central::cut_half_lines(simd, &limits, 1.0, &mut own, uniforms),
            Ends::Lower => central::cut_half_lines(simd, &limits, -1.0, &mut own, uniforms),
            Ends::Both => {
                let mut lower = limits;
                for (group, room) in rooms.iter().enumerate() {
                    lower.store(group, room.lower.mul_sub(precision, room.slope) * deviation);
                }
                central::cut_intervals(simd, &lower, &limits, &mut own, uniforms)
            }
            Ends::Flat => false,
        };
        if !is_cut {
            return false;
        }
        for (group, room) in rooms.iter().enumerate() {
            let center = room.slope * deviation;
            log_weights.store(group, (center * 0.5).mul_add(center, log_weights.load(simd, group)));
            masses.0[group] *= own.load(simd, group);
            if self.is_drawn {
                drawn.store(group, (drawn.load(simd, group) + center) * deviation);
            }
        }
        true
    }
}

/// A draw from `exp(slope · e)` within the room, and the log of its weight.
#[inline(always)]
fn draw_tilted<S: Simd>(
    room: &Room<S>,
    width: Lanes<S>,
    uniform: Lanes<S>,
) -> (Lanes<S>, Lanes<S>) {
    /// If the density falls by less than this across the room, a uniform draw serves.
    const LEVEL: f64 = 1e-3;
    let is_open = width.simd_gt(0.0);
    let fall = room.slope.abs() * width;
    let mut point = width.max(0.0).mul_add(uniform, room.lower);
    let mut log_mass = point.mul_add(room.slope, ln(width));
    let is_steep = fall.simd_gt(LEVEL);
    if is_steep.any_true() {
        let top = room.slope.simd_gt(0.0).select(room.upper, room.lower);
        let kept = -exp(-fall) + 1.0;
        point = is_steep.select(top + ln(-uniform * kept + 1.0) / room.slope, point);
        log_mass = is_steep.select(top.mul_add(room.slope, ln(kept / room.slope.abs())), log_mass);
    }
    (point, is_open.select(log_mass, Lanes::splat(width.simd, f64::NEG_INFINITY)))
}

/// Cuts the stage's Gaussian to the room, in units of its deviation and from its `center`.
#[inline(always)]
fn locate<S: Simd>(
    shape: Shape,
    room: &Room<S>,
    center: Lanes<S>,
    width: Lanes<S>,
    uniform: Lanes<S>,
) -> Located<S> {
    let inverse_deviation = shape.precision * shape.deviation;
    let (lower, upper) = (
        room.lower.mul_sub(inverse_deviation, center),
        room.upper.mul_sub(inverse_deviation, center),
    );
    if shape.ends == Ends::Both {
        return Located::between(lower, upper, width * inverse_deviation, uniform);
    }
    let mirrored = shape.ends == Ends::Lower;
    let mut cut = Located::below(if mirrored { -lower } else { upper }, uniform);
    if mirrored {
        cut.stretch = -cut.stretch;
    }
    cut
}
