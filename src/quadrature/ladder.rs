//! Many small boxes at once: signed sums of corners, under ever finer rules until one is enough.

use std::sync::LazyLock;

use super::plackett::Corner;
use super::rounded::intervals;
use super::rule::{Node, rule};
use super::{MAX_DIM, Quadrature, SmallBox};
use crate::numeric::interval::Interval;
use crate::numeric::simd::*;

/// The sizes of the Gauss-Legendre rules.
const LADDER: [usize; 13] = [5, 6, 8, 10, 12, 14, 18, 23, 30, 39, 50, 65, 85];
/// The factor on the rules' own estimates. On millions of random boxes the error was at most 7
/// times the estimate, and for 99 in 100 under a twentieth of it.
const SAFETY: f64 = 10.0;
/// The first rule has this many nodes and so many more for each digit, which serves 9 in 10 probits.
const FIRST_NODES: f64 = 3.4;
const NODES_PER_DIGIT: f64 = 0.85;
/// The outermost of `n` nodes is about `1.4 / n²` from its end, and must not miss a peak there.
const SQUARED_NODES_PER_SLOPE: f64 = 5.0;
/// The path grows with the log of the stiffness; this asks for about four nodes per unit of it.
const SIXTH_POWER_PER_STIFFNESS: f64 = 1500.0;
/// Further out, an integrand can be too peaked for small rules to notice.
pub const MIN_PROBABILITY: f64 = 1e-40;
/// The tail beyond this limit is lost in the rounding of [`MIN_PROBABILITY`].
const FAR: f64 = 16.0;
/// A larger trace of the inverse correlation lets steps hide between the nodes.
pub const MAX_STIFFNESS: f64 = 1e5;
/// Boxes in work at once: enough to keep the lanes full as they finish, and within the cache.
const AT_ONCE: usize = 128;

static RULES: LazyLock<[Box<[Node]>; LADDER.len()]> = LazyLock::new(|| LADDER.map(rule));

/// One corner of a box.
#[derive(Clone, Copy)]
struct Term {
    /// The index of its box.
    member: usize,
    sign: f64,
    upper: [f64; MAX_DIM],
    /// -1 for a mirrored variable, 0 for one without limits, otherwise 1.
    direction: [f64; MAX_DIM],
}

/// What one rule has found for one box.
#[derive(Clone, Copy, Default)]
struct Totals {
    value: f64,
    truncation: f64,
    /// The total size of the integrals, and of the corners.
    integrals: f64,
    corners: f64,
    stiffness: f64,
    /// The largest product of two limits: the slope of a log integrand at zero correlation.
    slope: f64,
}

/// What the rules made of one box, whether or not they reached the tolerance.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    /// The last value, which cancellation may have left negative.
    pub value: f64,
    /// A bound on its absolute error; infinite if there is none.
    pub error: f64,
    /// A bound on the part of that which is rounding.
    pub rounding: f64,
    /// The trace of the inverse correlation.
    pub stiffness: f64,
    /// The result, if its relative error is within the tolerance.
    pub proven: Option<Quadrature>,
}

impl Attempt {
    pub(super) const EMPTY: Self = Self {
        value: 0.0,
        error: 0.0,
        rounding: 0.0,
        stiffness: 0.0,
        proven: Some(Quadrature::ZERO),
    };
}

/// The probabilities of boxes of one dimension, from 1 to [`MAX_DIM`], by Plackett's identity.
///
/// An entry of `out` is `None` where the relative error cannot be brought within `tolerance`:
/// cancellation in a tail, a nearly singular correlation or a narrow interval. No result depends on
/// the other boxes.
///
/// # Panics
/// If `dim` is out of range, or `out` is not as long as `boxes`.
pub fn boxes(dim: usize, boxes: &[SmallBox], tolerance: f64, out: &mut [Option<Quadrature>]) {
    assert!((1..=MAX_DIM).contains(&dim) && boxes.len() == out.len());
    if dim == 1 {
        let found = intervals(boxes.iter().map(|one| one.limits[0]));
        for (out, found) in out.iter_mut().zip(found) {
            *out = (found.error <= tolerance).then_some(found);
        }
        return;
    }
    attempts(dim, boxes, tolerance, |index, attempt| out[index] = attempt.proven);
}

/// As [`boxes`] from two dimensions on, but reports the attempt at each box, with the box's index.
pub fn attempts(
    dim: usize,
    boxes: &[SmallBox],
    tolerance: f64,
    mut report: impl FnMut(usize, Attempt),
) {
    let mut out = vec![Attempt::EMPTY; AT_ONCE.min(boxes.len())];
    for (block, boxes) in boxes.chunks(AT_ONCE).enumerate() {
        let out = &mut out[..boxes.len()];
        vectorized!(simd => climb(simd, dim, boxes, tolerance, out));
        out.iter()
            .enumerate()
            .for_each(|(index, attempt)| report(block * AT_ONCE + index, *attempt));
    }
}

/// Takes each box up the ladder until it meets the tolerance or plainly cannot.
#[simd]
pub(super) fn climb<S: Simd>(
    simd: S,
    dim: usize,
    boxes: &[SmallBox],
    tolerance: f64,
    out: &mut [Attempt],
) {
    let first = rung_with(FIRST_NODES - NODES_PER_DIGIT * tolerance.log10());
    // The rung that each box takes next.
    let mut rungs = [None; AT_ONCE];
    for ((small, rung), out) in boxes.iter().zip(&mut rungs).zip(&mut *out) {
        *out = Attempt::EMPTY;
        *rung = small.limits[..dim].iter().all(|limits| limits.width != 0.0).then_some(first);
    }
    let rungs = &mut rungs[..boxes.len()];
    let mut terms = Vec::with_capacity(boxes.len());
    let mut totals = Vec::with_capacity(boxes.len());
    while let Some(&rung) = rungs.iter().flatten().min() {
        terms.clear();
        for (member, small) in boxes.iter().enumerate() {
            if rungs[member] == Some(rung) {
                push_corners(dim, member, small, &mut terms);
            }
        }
        totals.clear();
        for terms in terms.chunks(LANES) {
            add_corners(simd, dim, boxes, terms, rung, &mut totals);
        }
        for (member, totals) in &totals {
            (out[*member], rungs[*member]) = totals.assess(dim, rung, tolerance);
        }
    }
}

/// The lowest rung with at least that many nodes, or else the top one.
fn rung_with(nodes: f64) -> usize {
    LADDER.partition_point(|&size| (size as f64) < nodes).min(LADDER.len() - 1)
}

/// From four dimensions on integrals are nested. The inner ones have the weaker correlations of a
/// conditional law, so a smaller rule serves them.
fn inner_rung(dim: usize, rung: usize) -> usize {
    if dim > 3 { rung.saturating_sub(1) } else { rung }
}

/// Appends the corners of the box, mirrored towards the lower tail so that they cancel least.
#[inline(always)]
fn push_corners(dim: usize, member: usize, small: &SmallBox, terms: &mut Vec<Term>) {
    let mut top = Term { member, sign: 1.0, upper: [FAR; MAX_DIM], direction: [0.0; MAX_DIM] };
    let mut bottom = [-FAR; MAX_DIM];
    for (i, bottom) in bottom[..dim].iter_mut().enumerate() {
        let Interval { lower, upper, .. } = small.limits[i];
        let (low, high, direction) =
            if lower > -upper { (-upper, -lower, -1.0) } else { (lower, upper, 1.0) };
        *bottom = low;
        top.upper[i] = high.clamp(-FAR, FAR);
        top.direction[i] = if high < FAR { direction } else { 0.0 };
    }
    let start = terms.len();
    terms.push(top);
    for i in (0..dim).filter(|&i| bottom[i] > -FAR) {
        for index in start..terms.len() {
            let mut term = terms[index];
            term.sign = -term.sign;
            term.upper[i] = bottom[i];
            terms.push(term);
        }
    }
}

/// Adds up to [`LANES`] corners to their boxes' totals, which are listed in the order of the boxes.
#[inline(always)]
fn add_corners<S: Simd>(
    simd: S,
    dim: usize,
    boxes: &[SmallBox],
    terms: &[Term],
    rung: usize,
    totals: &mut Vec<(usize, Totals)>,
) {
    let lanes: [&Term; LANES] = std::array::from_fn(|lane| terms.get(lane).unwrap_or(&terms[0]));
    let mut corner = Corner::new(simd);
    let mut slope = Lanes::splat(simd, 0.0);
    for i in 0..dim {
        let mut limits = [0.0; LANES];
        for (limit, term) in limits.iter_mut().zip(lanes) {
            *limit = term.upper[i];
        }
        corner.upper[i] = limits.simd_into(simd);
        for j in 0..i {
            let mut entries = [0.0; LANES];
            for (entry, Term { member, direction, .. }) in entries.iter_mut().zip(lanes) {
                *entry = boxes[*member].correlation[i][j] * direction[i] * direction[j];
            }
            corner.set_correlation(i, j, entries.simd_into(simd));
            let product = (corner.upper[i] * corner.upper[j]).abs();
            slope = corner.correlation[i][j].simd_eq(0.0).select(slope, slope.max(product));
        }
    }
    let stiffness = match dim {
        2 => stiffness::<S, 2>(&corner),
        3 => stiffness::<S, 3>(&corner),
        4 => stiffness::<S, 4>(&corner),
        _ => stiffness::<S, 5>(&corner),
    };
    let sum = corner.probability(dim, &RULES[rung], &RULES[inner_rung(dim, rung)]);
    for (lane, term) in terms.iter().enumerate() {
        let mut own = totals.pop_if(|last| last.0 == term.member).unwrap_or_default().1;
        own.value += term.sign * sum.value[lane];
        own.truncation += SAFETY * sum.truncation[lane];
        own.integrals += sum.integrals[lane];
        own.corners += sum.value[lane].abs();
        own.stiffness = stiffness[lane];
        own.slope = own.slope.max(slope[lane]);
        totals.push((term.member, own));
    }
}

#[inline(always)]
fn stiffness<S: Simd, const N: usize>(corner: &Corner<S>) -> Lanes<S> {
    let precisions = corner.precisions::<N>();
    let mut trace = precisions[0].abs();
    for precision in &precisions[1..] {
        trace += precision.abs();
    }
    trace
}

impl Totals {
    /// What the rule of that rung shows, and the rung to take next unless the box is done or hopeless.
    #[inline(always)]
    fn assess(&self, dim: usize, rung: usize, tolerance: f64) -> (Attempt, Option<usize>) {
        let Self { value, truncation, integrals, corners, stiffness, .. } = *self;
        let unproven =
            |error: f64| Attempt { value, error, rounding: error, stiffness, proven: None };
        if stiffness > MAX_STIFFNESS || (stiffness + value + truncation).is_nan() {
            return (unproven(f64::INFINITY), None);
        }
        if value + truncation <= MIN_PROBABILITY {
            let error = f64::EPSILON.sqrt() * (corners + integrals) + 2.0 * MIN_PROBABILITY;
            return (unproven(error), None);
        }
        let allowed = (tolerance * value).max(f64::EPSILON * integrals);
        if !self.is_resolved(inner_rung(dim, rung)) || truncation > allowed {
            return (unproven(f64::INFINITY), self.next_rung(dim, rung, allowed));
        }
        // An exponential inherits the absolute error of its argument, which is about `log_value`.
        // A conditional deviation loses digits as the root of the stiffness.
        let log_value = value.max(MIN_PROBABILITY).ln();
        let size = corners + integrals * (1.0 + 0.25 * stiffness.sqrt());
        let rounding = f64::EPSILON * (8.0 - 3.0 * log_value) * size;
        let error = truncation + rounding;
        let is_proven = value > MIN_PROBABILITY && error <= tolerance * value;
        let proven = is_proven.then_some(Quadrature { log_value, error: error / value }.capped());
        let is_open = !is_proven && rounding < tolerance * value;
        let next =
            if is_open { self.next_rung(dim, rung, tolerance * value - rounding) } else { None };
        (Attempt { value, error, rounding, stiffness, proven }, next)
    }

    /// Whether no peak or step can hide between the nodes of that rung.
    #[inline(always)]
    fn is_resolved(&self, rung: usize) -> bool {
        let squared_nodes = (LADDER[rung] * LADDER[rung]) as f64;
        squared_nodes >= SQUARED_NODES_PER_SLOPE * self.slope
            && squared_nodes.powi(3) >= SIXTH_POWER_PER_STIFFNESS * self.stiffness
    }

    /// The rung that should bring the truncation within `allowed`, if digits grow with the nodes.
    fn next_rung(&self, dim: usize, rung: usize, allowed: f64) -> Option<usize> {
        /// A rule with few digits says little about how fast they grow.
        const MAX_GROWTH: f64 = 2.0;
        let log_share = |error: f64| (error / (SAFETY * self.integrals)).ln();
        let growth = (log_share(allowed) / log_share(self.truncation)).abs().min(MAX_GROWTH);
        let least = rung_with(growth * LADDER[rung] as f64).max(rung + 1);
        (least..LADDER.len()).find(|&rung| self.is_resolved(inner_rung(dim, rung)))
    }
}
