//! The geometry of a few slabs in up to three dimensions: axes, sections and vertices.

use super::nested::MAX_RANK;
use super::rounded::{ROUNDING, RoundedInterval};
use super::wedge::Wedge;
use crate::numeric::interval::Interval;
use crate::numeric::normal::log_mass;

/// A part of a normal that is within this many times its error is zero.
const DEPENDENT: f64 = 2.0;

/// The points with `lower <= normal · z <= upper`.
#[derive(Clone, Copy)]
pub struct RoundedSlab {
    pub normal: [f64; MAX_RANK],
    /// The absolute error of each entry of the normal.
    pub errors: [f64; MAX_RANK],
    pub limits: RoundedInterval,
}

fn length(entries: &[f64]) -> f64 {
    entries.iter().map(|entry| entry * entry).sum::<f64>().sqrt()
}

impl RoundedSlab {
    /// From a normal whose entries each have the relative error [`ROUNDING`].
    pub fn new(normal: [f64; MAX_RANK], limits: RoundedInterval) -> Self {
        Self { normal, errors: normal.map(|entry| ROUNDING * entry.abs()), limits }
    }

    /// The length of the normal from that axis on.
    pub fn length_from(&self, axis: usize) -> f64 {
        length(&self.normal[axis..])
    }

    /// The limits that are left for the other axes at `x` on the first.
    #[inline(always)]
    pub fn limits_at(&self, x: f64) -> RoundedInterval {
        self.limits.minus(self.normal[0] * x, self.errors[0] * x.abs())
    }

    /// The section at `x` on the first axis, in the remaining axes.
    pub fn section(&self, x: f64) -> Self {
        let rest = |[_, second, third]: [f64; MAX_RANK]| [second, third, 0.0];
        Self { normal: rest(self.normal), errors: rest(self.errors), limits: self.limits_at(x) }
    }

    /// Zeroes the normal from that axis on, if rounding explains it.
    fn drop_rounding_from(&mut self, axis: usize) {
        let rest = self.length_from(axis);
        let error = length(&self.errors[axis..]);
        if rest <= DEPENDENT * error {
            self.normal[axis..].fill(0.0);
            self.errors[axis..].fill(0.0);
            self.limits = self.limits.blurred(rest + error);
        }
    }
}

/// Rotates the plane of two axes so that the pivot's normal has no part along the second.
///
/// The pivot stays exact, and the error in its direction becomes an error of the other normals.
fn rotate(slabs: &mut [RoundedSlab], pivot: usize, axis: usize, other: usize) {
    let RoundedSlab { normal, errors, .. } = slabs[pivot];
    let radius = normal[axis].hypot(normal[other]);
    if radius == 0.0 {
        return;
    }
    let (cos, sin) = (normal[axis] / radius, normal[other] / radius);
    let angle_error = (sin.abs() * errors[axis] + cos.abs() * errors[other]) / radius;
    for RoundedSlab { normal, errors, .. } in slabs.iter_mut() {
        let (a, b) = (normal[axis], normal[other]);
        normal[axis] = cos * a + sin * b;
        normal[other] = cos * b - sin * a;
        // A mere exchange of the axes is exact.
        let rounding = if cos * sin == 0.0 { 0.0 } else { f64::EPSILON };
        let (a, b) = (errors[axis] + rounding * a.abs(), errors[other] + rounding * b.abs());
        errors[axis] = cos.abs() * a + sin.abs() * b + angle_error * normal[other].abs();
        errors[other] = cos.abs() * b + sin.abs() * a + angle_error * normal[axis].abs();
    }
    (slabs[pivot].normal[other], slabs[pivot].errors[other]) = (0.0, 0.0);
}

/// Rotates space so that each axis in turn completes one normal, and returns the rank.
///
/// Narrow slabs come first, since only a slab along an axis keeps a width below rounding, and the
/// same holds for the angle of a thin wedge. Among wide ones the least likely comes first, and then
/// the most independent.
pub fn align(slabs: &mut [RoundedSlab]) -> usize {
    let wedge = Wedge::thinnest(slabs.len(), |index| &slabs[index].normal);
    for axis in 0..MAX_RANK {
        slabs.iter_mut().for_each(|slab| slab.drop_rounding_from(axis));
        let breadth = |index: usize| {
            let Interval { lower, upper, width } = slabs[index].limits.value;
            match wedge {
                Some(wedge) if axis == 0 && wedge.has(index) => width.min(wedge.angle),
                // From 2 for the least likely to 3, so behind every narrow slab.
                _ if axis == 0 && width >= 1.0 => 2.0 + 1.0 / (1.0 - log_mass(lower, upper)),
                _ => width.min(1.0) / slabs[index].length_from(axis),
            }
        };
        let free = (0..slabs.len()).filter(|&i| slabs[i].length_from(axis) > 0.0);
        let ranked = free.map(|i| (breadth(i), i));
        let Some((_, pivot)) = ranked.min_by(|a, b| a.0.total_cmp(&b.0)) else { return axis };
        (axis + 1..MAX_RANK).for_each(|other| rotate(slabs, pivot, axis, other));
    }
    MAX_RANK
}

/// The first coordinates of the vertices in 2 or 3 dimensions, in no order.
pub fn vertices(rank: usize, slabs: &[RoundedSlab]) -> Vec<f64> {
    use nalgebra::Vector3;
    /// A false vertex costs one panel and a missed one many, so the test is lenient.
    const SLACK: f64 = 1e-12;
    // In the plane, z = 0 is the third face of every vertex.
    let plane = [RoundedSlab::new([0.0, 0.0, 1.0], RoundedInterval::new(Interval::above(0.0)))];
    let ends = |slab: &RoundedSlab| {
        [slab.limits.value.lower, slab.limits.value.upper]
            .into_iter()
            .filter(|limit| limit.is_finite())
    };
    let holds = |RoundedSlab { normal, limits, .. }: &RoundedSlab, point: &Vector3<f64>| {
        let height = Vector3::from(*normal).dot(point);
        let slack = SLACK * point.amax();
        limits.value.lower - slack <= height && height <= limits.value.upper + slack
    };
    let mut found = Vec::new();
    for (i, j) in (0..slabs.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        for third in if rank == 2 { &plane } else { &slabs[..j] } {
            let faces = [&slabs[i], &slabs[j], third];
            let [a, b, c] = faces.map(|slab| Vector3::from(slab.normal));
            let duals = [b.cross(&c), c.cross(&a), a.cross(&b)];
            let volume = a.dot(&b.cross(&c));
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
