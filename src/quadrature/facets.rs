//! The Gaussian mass outside a polyhedron in three dimensions that holds the origin, at any scale.
//!
//! A ray from the origin leaves by one facet. For a facet at distance `h`, the mass beyond a disc of it
//! whose rim is at distance `R` is `T(h) - (h / R) T(R)`, where `T` is the normal tail. So the mass beyond
//! the facet is the mean of that along its edges, over the angle about its nearest point. On an edge
//! that passes that point at a signed distance `d`, the angle is `∫ d / (d² + y²) dy`.
//!
//! The whole is a sum `Σ weight · T(distance)`, and scaling the polyhedron changes no weight.

use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use nalgebra::Vector3;

use super::Quadrature;
use crate::Matrix;
use crate::numeric::interval::Interval;
use crate::numeric::legendre::GaussLegendre;
use crate::numeric::linalg::column;
use crate::numeric::normal::cdf;
use crate::numeric::simd::*;

/// The rule for the value, and a coarser one whose difference from it bounds the error.
static RULES: LazyLock<[GaussLegendre; 2]> = LazyLock::new(|| [16, 12].map(GaussLegendre::new));
/// An edge at distance `k` from the origin is integrated in `v`, for `y = k sinh v`. Its terms fall as
/// `exp(-|v|)`, and are rounding beyond this.
const FARTHEST: f64 = 38.0;
/// The length in `v` of the panel nearest the origin, and the growth of that length with `|v|`.
const FIRST_PANEL: f64 = 0.5;
const PANEL_GROWTH: f64 = 0.25;
/// Planes that nearly coincide, or nearly share a line, are declined below this sine.
const MIN_SINE: f64 = 1e-2;

/// The half-space `normal · z <= distance`, which is one side of a row.
#[derive(Clone, Copy)]
struct Plane {
    row: usize,
    normal: Vector3<f64>,
    distance: f64,
}

/// `Σ weight · T(distance)`.
#[derive(Default)]
struct Terms {
    distances: Vec<f64>,
    weights: Vec<f64>,
}

/// A polyhedron, ready to be scaled.
pub struct Facets {
    /// By each of the rules.
    sums: [Terms; 2],
    /// The factor by which the geometry and the cancelling weights magnify rounding errors.
    condition: f64,
}

impl Facets {
    /// For unit normals, one a column. `None` unless they have three entries, the origin is inside,
    /// and every edge is plainly the meeting of two planes.
    pub fn new(normals: &Matrix, intervals: &[Interval]) -> Option<Self> {
        let holds_origin = intervals.iter().all(|ends| ends.lower < 0.0 && 0.0 < ends.upper);
        if normals.nrows() != 3 || !holds_origin {
            return None;
        }
        let sides = |(row, ends): (usize, &Interval)| {
            let normal = Vector3::from_column_slice(column(normals, row));
            [(normal, ends.upper), (-normal, -ends.lower)].map(|(normal, distance)| Plane {
                row,
                normal,
                distance,
            })
        };
        let mut planes: Vec<Plane> = intervals.iter().enumerate().flat_map(sides).collect();
        planes.retain(|plane| plane.distance.is_finite());
        // In a symmetric set, what belongs to an upper limit stands for its mirror image too.
        let copies = if intervals.iter().all(|ends| ends.lower == -ends.upper) { 2 } else { 1 };
        let unit = copies as f64 / TAU;
        let mut facets = Self { sums: Default::default(), condition: 0.0 };
        for (index, &plane) in planes.iter().enumerate().step_by(copies) {
            let at_infinity = unit * angle_at_infinity(plane, &planes);
            facets.sums.iter_mut().for_each(|terms| terms.push(plane.distance, at_infinity));
            for &other in planes[index..].iter().filter(|other| other.row != plane.row) {
                facets.add_edge([plane, other], &planes, unit)?;
            }
        }
        for terms in &mut facets.sums {
            let length = terms.weights.len().next_multiple_of(LANES);
            terms.weights.resize(length, 0.0);
            terms.distances.resize(length, 0.0);
        }
        facets.condition.is_finite().then_some(facets)
    }

    /// The log of the mass outside, with every limit multiplied by `scale`.
    pub fn outside(&self, scale: f64) -> Quadrature {
        let [fine, coarse] =
            self.sums.each_ref().map(|terms| vectorized!(simd => sum(simd, terms, scale)));
        if fine < f64::MIN_POSITIVE {
            return Quadrature::ZERO;
        }
        let log_value = fine.ln();
        // No tail among the terms is greater than the answer, and one at `x` has `x²` times its rounding.
        let rounding = f64::EPSILON * self.condition * (1.0 + 2.0 * log_value.abs());
        Quadrature { log_value, error: (fine - coarse).abs() / fine + rounding }.capped()
    }

    /// Adds what the two planes' common edge gives both facets, if they have one.
    fn add_edge(&mut self, pair: [Plane; 2], planes: &[Plane], unit: f64) -> Option<()> {
        let [first, second] = pair;
        let across = first.normal.cross(&second.normal);
        let sine = across.norm();
        if sine < MIN_SINE {
            return None;
        }
        let along = across / sine;
        let cosine = first.normal.dot(&second.normal);
        let offsets = [(first, second), (second, first)]
            .map(|(own, other)| (other.distance - cosine * own.distance) / sine);
        let nearest = first.normal * first.distance + along.cross(&first.normal) * offsets[0];
        let reach = first.distance.hypot(offsets[0]);

        // In units of `reach`, the part of the line that the planes which plainly cut it leave.
        let mut span = Interval::LINE;
        let mut least_sine = sine;
        for plane in planes.iter().filter(|plane| pair.iter().all(|own| own.row != plane.row)) {
            let slack = (plane.distance - plane.normal.dot(&nearest)) / reach;
            let rate = plane.normal.dot(&along);
            least_sine = least_sine.min(slack.hypot(rate));
            if slack.hypot(rate) >= MIN_SINE {
                let end = slack / rate.abs();
                let allowed = Interval::new(f64::NEG_INFINITY, end);
                span = span.intersect(allowed.standardized(0.0, rate.signum()));
            }
        }
        let [start, end] = [span.lower, span.upper].map(|y| y.asinh().clamp(-FARTHEST, FARTHEST));
        if start >= end {
            return Some(());
        }
        if least_sine < MIN_SINE {
            return None;
        }
        self.condition += 4.0 * unit / (sine * least_sine);
        for (terms, rule) in self.sums.iter_mut().zip(&*RULES) {
            let mut angles = [0.0; 2];
            for (v, weight) in nodes(start, end, rule) {
                let (y, distance) = (v.sinh(), v.cosh());
                let mut at_rim = 0.0;
                for ((angle, offset), plane) in angles.iter_mut().zip(offsets).zip(pair) {
                    let offset = offset / reach;
                    let turn = unit * weight * offset / (offset * offset + y * y);
                    *angle += turn * distance;
                    at_rim -= turn * plane.distance / reach;
                    self.condition += 4.0 * (turn * distance).abs();
                }
                terms.push(reach * distance, at_rim);
            }
            pair.iter().zip(angles).for_each(|(plane, angle)| terms.push(plane.distance, angle));
        }
        Some(())
    }
}

impl Terms {
    fn push(&mut self, distance: f64, weight: f64) {
        self.distances.push(distance);
        self.weights.push(weight);
    }
}

/// The nodes and weights of the rule on panels from `start` to `end`.
fn nodes(start: f64, end: f64, rule: &GaussLegendre) -> impl Iterator<Item = (f64, f64)> {
    // The number of panels from 0 to `v`, and its inverse.
    let count_to =
        |v: f64| ((v.abs() * PANEL_GROWTH / FIRST_PANEL).ln_1p() / PANEL_GROWTH).copysign(v);
    let end_of =
        |n: f64| ((n.abs() * PANEL_GROWTH).exp_m1() * FIRST_PANEL / PANEL_GROWTH).copysign(n);
    let (first, length) = (count_to(start), count_to(end) - count_to(start));
    let panels = length.ceil() as usize;
    let edge = move |index: usize| match index {
        0 => start,
        _ if index == panels => end,
        _ => end_of(first + length * index as f64 / panels as f64),
    };
    (0..panels).flat_map(move |panel| {
        let (from, width) = (edge(panel), edge(panel + 1) - edge(panel));
        rule.nodes.iter().zip(&rule.weights).map(move |(x, w)| (from + width * x, width * w))
    })
}

/// The angle of the directions in which a facet goes on for ever.
fn angle_at_infinity(own: Plane, planes: &[Plane]) -> f64 {
    let first_axis = own.normal.cross(&Vector3::ith(own.normal.iamin(), 1.0)).normalize();
    let second_axis = own.normal.cross(&first_axis);
    let bearing =
        |other: &Plane| other.normal.dot(&second_axis).atan2(other.normal.dot(&first_axis));
    let mut bearings: Vec<f64> =
        planes.iter().filter(|other| other.row != own.row).map(bearing).collect();
    bearings.sort_by(f64::total_cmp);
    let Some(&first) = bearings.first() else { return TAU };
    bearings.push(first + TAU);
    bearings.array_windows().map(|[from, to]| to - from - PI).fold(0.0, f64::max)
}

#[simd]
fn sum<S: Simd>(simd: S, terms: &Terms, scale: f64) -> f64 {
    let mut total = Lanes::splat(simd, 0.0);
    let distances = terms.distances.as_chunks::<LANES>().0;
    for (distances, weights) in distances.iter().zip(terms.weights.as_chunks::<LANES>().0) {
        let tails = cdf(Lanes::from_slice(simd, distances) * -scale);
        total = tails.mul_add(Lanes::from_slice(simd, weights), total);
    }
    total.reduce_sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Run;
    use crate::numeric::random::{Seed, fill_normal, uniform};
    use crate::quadrature::polyhedron;

    #[test]
    fn open_closed_and_symmetric_sets_agree_with_nested_quadrature() {
        let stream = &mut Seed(1).stream();
        let mut compared = 0;
        for case in 0..24 {
            let mut normals = Matrix::zeros(3, 4 + case % 4);
            fill_normal(stream, normals.as_mut_slice());
            normals.column_iter_mut().for_each(|mut normal| normal /= normal.norm());
            let mut limits = |_| {
                let [upper, other] = [(); 2].map(|()| 0.1 + 3.0 * uniform(stream));
                Interval::new(-[upper, other, f64::INFINITY][case % 3], upper)
            };
            let intervals: Vec<Interval> = (0..normals.ncols()).map(&mut limits).collect();
            let Some(facets) = Facets::new(&normals, &intervals) else { continue };
            let scale = [0.01, 0.3, 1.0, 1.5, 2.0][case % 5];
            let scaled: Vec<Interval> = intervals.iter().map(|ends| ends.times(scale)).collect();
            let inside = polyhedron(&normals, &scaled, &Run::new(1)).unwrap();
            let Quadrature { log_value, error } = facets.outside(scale);
            let gap = (log_value.exp() + inside.log_value.exp_m1()).abs();
            assert!(error < 1e-10, "case {case}: {error:e}");
            assert!(
                gap <= error * log_value.exp() + inside.error * inside.log_value.exp(),
                "case {case}"
            );
            compared += 1;
        }
        assert!(compared >= 20);
    }
}
