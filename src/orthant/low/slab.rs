//! The geometry of a few slabs in up to three dimensions: axes, sections and vertices.

use super::Quadrature;
use super::adaptive::NODES;
use super::nested::MAX_RANK;
use crate::numeric::normal::{log_mass, log_masses};

/// The relative error that a rotation and a few products leave in a limit.
const ROUNDING: f64 = 2.0 * f64::EPSILON;
/// A unit row this close to the span of others lies in it.
const DEPENDENT: f64 = 16.0 * f64::EPSILON;

/// The points with `lower <= normal · z <= upper`.
#[derive(Clone, Copy)]
pub struct Slab {
    pub normal: [f64; MAX_RANK],
    pub limits: Interval,
}

/// An interval that remembers its width, and how well its ends are known.
#[derive(Clone, Copy)]
pub struct Interval {
    pub lower: f64,
    pub upper: f64,
    pub width: f64,
    /// The absolute error of the ends.
    pub drift: f64,
    /// The absolute error of the width.
    pub blur: f64,
}

impl Interval {
    pub const LINE: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn new(lower: f64, upper: f64) -> Self {
        let width = if lower < upper { upper - lower } else { 0.0 };
        Self { lower, upper, width, drift: 0.0, blur: 0.0 }
    }

    /// The image under a product with a factor other than zero.
    pub fn times(self, factor: f64) -> Self {
        let (lower, upper) =
            if factor > 0.0 { (self.lower, self.upper) } else { (self.upper, self.lower) };
        let [width, drift, blur] = [self.width, self.drift, self.blur].map(|x| x * factor.abs());
        Self { lower: lower * factor, upper: upper * factor, width, drift, blur }
    }

    /// The interval moved down by a distance that rounding has touched.
    pub fn minus(self, distance: f64) -> Self {
        let drift = self.drift + ROUNDING * distance.abs();
        Self { lower: self.lower - distance, upper: self.upper - distance, drift, ..self }
    }

    /// The common part. One that is no wider than its error has width zero.
    pub fn meet(self, other: Self) -> Self {
        if other.lower <= self.lower && self.upper <= other.upper {
            return self;
        }
        if self.lower <= other.lower && other.upper <= self.upper {
            return other;
        }
        let (lower, upper) = (self.lower.max(other.lower), self.upper.min(other.upper));
        let drift = self.drift.max(other.drift);
        let blur = self.drift + other.drift + ROUNDING * lower.abs().min(upper.abs());
        let width = if upper - lower > blur { upper - lower } else { 0.0 };
        Self { lower, upper, width, drift, blur }
    }

    /// The error in the log of its probability.
    fn error(&self, log_mass: f64) -> f64 {
        /// Beyond this an end has no effect on the probability of an interval about zero.
        const REMOTE: f64 = 9.0;
        /// Below this [`log_masses`] no longer subtracts two tails.
        const NARROW: f64 = 0.99e-4;
        let depth = self.lower.max(-self.upper);
        let slope = if depth < -REMOTE { 0.0 } else { depth.max(0.0) + 1.0 };
        let breadth = self.width * depth.abs().max(1.0);
        let cancellation = if breadth < NARROW { 0.0 } else { 8.0 / breadth };
        let own = f64::EPSILON * (4.0 - 2.0 * log_mass + cancellation);
        own + self.drift * slope + self.blur / self.width
    }
}

/// The standard normal probability of each interval.
pub fn interval_probabilities(intervals: &[Interval], out: &mut [Quadrature]) {
    for (intervals, out) in intervals.chunks(NODES).zip(out.chunks_mut(NODES)) {
        let (mut parts, mut logs) = ([[0.0; 3]; NODES], [0.0; NODES]);
        for (part, interval) in parts.iter_mut().zip(intervals) {
            *part = [interval.lower, interval.upper, interval.width];
        }
        log_masses(&parts[..intervals.len()], &mut logs[..intervals.len()]);
        for ((out, interval), log_value) in out.iter_mut().zip(intervals).zip(logs) {
            *out = if interval.width > 0.0 && log_value > f64::NEG_INFINITY {
                Quadrature { log_value, error: interval.error(log_value) }
            } else {
                Quadrature::ZERO
            };
        }
    }
}

impl Slab {
    /// The length of the normal from that axis on.
    pub fn length_from(&self, axis: usize) -> f64 {
        self.normal[axis..].iter().map(|entry| entry * entry).sum::<f64>().sqrt()
    }

    /// The section at `x` on the first axis, in the remaining axes.
    pub fn section(&self, x: f64) -> Self {
        let [along, second, third] = self.normal;
        Self { normal: [second, third, 0.0], limits: self.limits.minus(along * x) }
    }
}

/// The two of `count` unit normals that are nearest to parallel or opposite, and the angle that
/// they lack, if that is small enough to cancel.
pub fn nearest_parallel<'a>(
    count: usize,
    normal: impl Fn(usize) -> &'a [f64],
) -> Option<([usize; 2], f64)> {
    const SMALL: f64 = 1e-2;
    let angle = |[i, j]: [usize; 2]| {
        let entries = normal(i).iter().zip(normal(j));
        let gap = |sign: f64| entries.clone().map(|(a, b)| (a - sign * b).powi(2)).sum::<f64>();
        gap(1.0).min(gap(-1.0)).sqrt()
    };
    let pairs = (0..count).flat_map(|j| (0..j).map(move |i| ([i, j], angle([i, j]))));
    pairs.filter(|pair| pair.1 < SMALL).min_by(|a, b| a.1.total_cmp(&b.1))
}

/// Rotates space so that each axis in turn completes one normal, and returns the rank.
///
/// Narrow slabs come first, since only a slab along an axis keeps a width below rounding. Among
/// wide ones the least likely comes first, and then the most independent.
pub fn align(slabs: &mut [Slab]) -> usize {
    for axis in 0..MAX_RANK {
        for slab in slabs.iter_mut().filter(|slab| slab.length_from(axis) < DEPENDENT) {
            slab.normal[axis..].fill(0.0);
        }
        let breadth = |slab: &Slab| match slab.limits {
            Interval { lower, upper, width, .. } if axis == 0 && width >= 1.0 => {
                2.0 + 1.0 / (1.0 - log_mass(lower, upper))
            }
            Interval { width, .. } => width.min(1.0) / slab.length_from(axis),
        };
        let free = (0..slabs.len()).filter(|&i| slabs[i].length_from(axis) > 0.0);
        let ranked = free.map(|i| (breadth(&slabs[i]), i));
        let Some((_, pivot)) = ranked.min_by(|a, b| a.0.total_cmp(&b.0)) else { return axis };
        for other in axis + 1..MAX_RANK {
            let (a, b) = (slabs[pivot].normal[axis], slabs[pivot].normal[other]);
            if b != 0.0 {
                let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
                for Slab { normal, .. } in slabs.iter_mut() {
                    let (a, b) = (normal[axis], normal[other]);
                    (normal[axis], normal[other]) = (cos * a + sin * b, cos * b - sin * a);
                }
                slabs[pivot].normal[other] = 0.0;
            }
        }
    }
    MAX_RANK
}

/// The first coordinates of the vertices in 2 or 3 dimensions, in no order.
pub fn vertices(rank: usize, slabs: &[Slab]) -> Vec<f64> {
    use nalgebra::Vector3;
    /// A false vertex costs one panel and a missed one many, so the test is lenient.
    const SLACK: f64 = 1e-12;
    // In the plane, z = 0 is the third face of every vertex.
    let plane = [Slab { normal: [0.0, 0.0, 1.0], limits: Interval::new(0.0, f64::INFINITY) }];
    let ends = |slab: &Slab| {
        [slab.limits.lower, slab.limits.upper].into_iter().filter(|limit| limit.is_finite())
    };
    let holds = |Slab { normal, limits }: &Slab, point: &Vector3<f64>| {
        let (height, slack) = (Vector3::from(*normal).dot(point), SLACK * point.amax());
        limits.lower - slack <= height && height <= limits.upper + slack
    };
    let mut found = Vec::new();
    for (i, j) in (0..slabs.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        for third in if rank == 2 { &plane } else { &slabs[..j] } {
            let faces = [&slabs[i], &slabs[j], third];
            let [a, b, c] = faces.map(|slab| Vector3::from(slab.normal));
            let (duals, volume) = ([b.cross(&c), c.cross(&a), a.cross(&b)], a.dot(&b.cross(&c)));
            for (p, q) in ends(faces[0]).flat_map(|p| ends(faces[1]).map(move |q| (p, q))) {
                for r in ends(third) {
                    let point = (duals[0] * p + duals[1] * q + duals[2] * r) / volume;
                    let mut others = slabs
                        .iter()
                        .filter(|&slab| !faces.iter().any(|&face| std::ptr::eq(face, slab)));
                    if point.sum().is_finite() && others.all(|slab| holds(slab, &point)) {
                        found.push(point.x);
                    }
                }
            }
        }
    }
    found
}
