//! Where a flight meets a curved wall, and how it is reflected there.
//!
//! A state carries each wall's rows, so the wall's usage along an arc is known without a matrix.
//! The usage is convex, and an arc lies in the triangle of its ends and their tangents' meeting point.
//! So an arc whose triangle is inside meets no wall, and any other is halved.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::numeric::linalg::{set_product, single_columns};
use crate::numeric::simd::*;
use crate::numeric::singles::Singles;

/// A hit is placed to this share of the arc that holds it.
const RESOLUTION: f32 = 1e-6;
/// More than the rounding error of a usage.
const NOISE: f32 = 4e-6;

/// A [`CenteredWall`](crate::body::CenteredWall), laid out for flights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cushion {
    /// The place of the wall's rows in a state, padded.
    pub rows: Range<usize>,
    /// The place of its slope.
    pub slope: usize,
    pub hinges: Option<Singles>,
    /// The state of each row, and last that of the slope.
    pub kicks: Singles,
}

/// The states of a flight at the start of an arc.
#[derive(Clone, Copy)]
pub struct Arc<'a> {
    pub values: &'a [f32],
    pub rates: &'a [f32],
    /// The acceleration is `has_force · forces - stiffness · values`.
    pub forces: &'a [f32],
    pub has_force: f32,
    pub stiffness: f32,
}

/// The point `value + sine · rate + versine · acceleration`.
#[derive(Clone, Copy)]
struct Place {
    sine: f32,
    versine: f32,
}

impl Arc<'_> {
    /// Where the tangents at two values of `u` meet. If those are equal, that is on the arc.
    #[inline(always)]
    fn corner(&self, from: f32, to: f32) -> Place {
        let scale = 1.0 / (1.0 + self.stiffness * from * to);
        Place { sine: (from + to) * scale, versine: 2.0 * from * to * scale }
    }

    #[inline(always)]
    fn acceleration(&self, entry: usize) -> f32 {
        self.has_force * self.forces[entry] - self.stiffness * self.values[entry]
    }

    #[inline(always)]
    fn value_at(&self, entry: usize, Place { sine, versine }: Place) -> f32 {
        self.values[entry] + sine * self.rates[entry] + versine * self.acceleration(entry)
    }

    /// The value, rate and acceleration of one vector of entries.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, first: usize) -> [S::f32s; 3] {
        let lanes = first..first + S::f32s::LEN;
        let value = S::f32s::from_slice(simd, &self.values[lanes.clone()]);
        let force = S::f32s::from_slice(simd, &self.forces[lanes.clone()]) * self.has_force;
        [
            value,
            S::f32s::from_slice(simd, &self.rates[lanes]),
            value.mul_add(-self.stiffness, force),
        ]
    }
}

/// A wall's usage at any place of an arc's plane.
struct Usage<'a> {
    cushion: &'a Cushion,
    arc: Arc<'a>,
    /// For a round wall, the products of the rows' value, rate and acceleration, as a lower triangle.
    products: [f32; 6],
}

impl<'a> Usage<'a> {
    #[inline(always)]
    fn new<S: Simd>(simd: S, cushion: &'a Cushion, arc: Arc<'a>) -> Self {
        let mut sums = [S::f32s::splat(simd, 0.0); 6];
        let mut products = [0.0; 6];
        if cushion.hinges.is_none() {
            for first in cushion.rows.clone().step_by(S::f32s::LEN) {
                let [y, r, a] = arc.load(simd, first);
                let pairs = [(y, y), (r, y), (r, r), (a, y), (a, r), (a, a)];
                for (sum, (one, other)) in sums.iter_mut().zip(pairs) {
                    *sum = one.mul_add(other, *sum);
                }
            }
            for (product, sum) in products.iter_mut().zip(sums) {
                *product = sum.reduce_sum();
            }
        }
        Self { cushion, arc, products }
    }

    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, from: f32, to: f32) -> f32 {
        let place @ Place { sine, versine } = self.arc.corner(from, to);
        let linear = self.arc.value_at(self.cushion.slope, place);
        let Some(hinges) = &self.cushion.hinges else {
            let [yy, ry, rr, ay, ar, aa] = self.products;
            let rise =
                sine * (2.0 * ry + sine * rr) + versine * (2.0 * (ay + sine * ar) + versine * aa);
            return linear + (yy + rise).max(0.0).sqrt();
        };
        let mut bulge = S::f32s::splat(simd, 0.0);
        let firsts = self.cushion.rows.clone().step_by(S::f32s::LEN);
        for (first, hinge) in firsts.zip(hinges.chunks_exact(S::f32s::LEN)) {
            let [y, r, a] = self.arc.load(simd, first);
            let moved = a.mul_add(versine, r.mul_add(sine, y));
            bulge += (moved - S::f32s::from_slice(simd, hinge)).max(0.0);
        }
        linear + bulge.reduce_sum()
    }

    /// The first `u` below `span` at which the arc leaves.
    #[inline(always)]
    fn first_exit<S: Simd>(&self, simd: S, span: f32) -> Option<f32> {
        if self.at(simd, span, span) <= 1.0 && self.at(simd, 0.0, span) <= 1.0 {
            return None;
        }
        // From the wall itself, a rise that may be rounding is no hit: it could repeat without end.
        // That allowance ends once the arc is clear of the wall, or each hit would lie farther out.
        let is_clear = |usage: f32| usage < 1.0 - NOISE;
        let mut limit = match is_clear(self.at(simd, span / 2.0, span / 2.0)) {
            true => 1.0,
            false => (self.at(simd, 0.0, 0.0) + NOISE).max(1.0),
        };
        let shortest = RESOLUTION * span;
        let (mut from, mut to) = (0.0, span);
        let mut outside = None;
        loop {
            let usage = self.at(simd, to, to);
            if usage > limit {
                outside = Some(to);
            } else if to - from <= shortest || self.at(simd, from, to) <= limit {
                if is_clear(usage) {
                    limit = 1.0;
                }
                if to == span {
                    return None;
                }
                (from, to) = (to, outside.unwrap_or(span));
                if outside.is_none() {
                    continue;
                }
            }
            if let Some(end) = outside.filter(|end| end - from <= shortest) {
                return Some(if from > 0.0 { from } else { end });
            }
            to = (from + to) / 2.0;
        }
    }
}

/// The wall that an arc meets first, and when, if that is before `span`.
#[simd]
#[inline(never)]
pub fn first_hit<S: Simd>(
    simd: S,
    cushions: &[Cushion],
    arc: Arc,
    mut span: f32,
) -> Option<(usize, f32)> {
    let mut hit = None;
    for (wall, cushion) in cushions.iter().enumerate() {
        if span > f32::MIN_POSITIVE / RESOLUTION
            && let Some(until) = Usage::new(simd, cushion, arc).first_exit(simd, span)
        {
            (hit, span) = (Some((wall, until)), until);
        }
    }
    hit
}

impl Cushion {
    /// At `value + sine · rate + versine · acceleration`.
    pub fn usage(&self, arc: Arc, sine: f32, versine: f32) -> f32 {
        let value = |entry| arc.value_at(entry, Place { sine, versine });
        let rows = self.rows.clone().map(value);
        value(self.slope)
            + match &self.hinges {
                Some(hinges) => rows.zip(hinges.iter()).map(|(y, at)| (y - at).max(0.0)).sum(),
                None => rows.map(|y| y * y).sum::<f32>().sqrt(),
            }
    }
}

/// The state of a wall's normal at its last hit.
pub struct Normal {
    pub state: Singles,
    /// The multiple of each of the wall's kicks in it.
    shares: Vec<f32>,
}

impl Normal {
    pub fn new(cushion: &Cushion, length: usize) -> Self {
        Self { state: Singles::zeros(length), shares: vec![0.0; cushion.rows.len() + 1] }
    }

    /// Drops the rounding errors that updates have gathered.
    pub fn forget(&mut self) {
        self.state.fill(0.0);
        self.shares.fill(0.0);
    }

    /// Finds the normal where the arc is at `u`, and returns the multiple of it that reflects the velocity.
    pub fn reflect(&mut self, cushion: &Cushion, arc: Arc, u: f32, axes: Range<usize>) -> f32 {
        let place = arc.corner(u, u);
        let rows = cushion.rows.clone().map(|row| arc.value_at(row, place));
        let (length, count) = (self.state.len(), self.shares.len());
        if let Some(hinges) = &cushion.hinges {
            // Few rows pass their hinges from one hit to the next.
            let shares = rows.zip(hinges.iter()).map(|(y, at)| f32::from(y > *at)).chain([1.0]);
            let kicks = cushion.kicks.chunks_exact(length);
            for ((old, new), kick) in self.shares.iter_mut().zip(shares).zip(kicks) {
                let change = new - std::mem::replace(old, new);
                if change != 0.0 {
                    vectorized!(_simd => for (sum, entry) in self.state.iter_mut().zip(kick) {
                        *sum += change * entry;
                    });
                }
            }
        } else {
            self.shares.clear();
            self.shares.extend(rows);
            let radius = self.shares.iter().map(|y| y * y).sum::<f32>().sqrt();
            self.shares.iter_mut().for_each(|y| *y /= radius.max(f32::MIN_POSITIVE));
            self.shares.push(1.0);
            let kicks = single_columns(&cushion.kicks, length, count);
            set_product(&mut self.state, kicks, single_columns(&self.shares, count, 1));
        }
        let cosine = 1.0 - arc.stiffness * place.versine;
        let (mut outward, mut square) = (0.0, f32::MIN_POSITIVE);
        for (axis, normal) in axes.clone().zip(&self.state[axes]) {
            outward += normal * (cosine * arc.rates[axis] + place.sine * arc.acceleration(axis));
            square += normal * normal;
        }
        -2.0 * outward.max(0.0) / square
    }
}
