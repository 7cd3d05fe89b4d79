//! Many small boxes at once: signed sums of corners, under ever finer rules until they agree.

use std::ops::Range;
use std::sync::LazyLock;

use super::plackett::{Corner, Rule};
use super::rounded::intervals;
use super::{MAX_DIM, Quadrature, SmallBox};
use crate::numeric::interval::Interval;
use crate::numeric::legendre::GaussLegendre;
use crate::numeric::simd::*;

/// The sizes of the Gauss-Legendre rules. Two steps about double the correct digits.
const LADDER: [usize; 12] = [3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 85];
/// An error bound rests on this many successive rules, since two can agree by chance.
const AGREEING_RULES: usize = 3;
/// The factor on the differences between rules, calibrated on random boxes.
const SAFETY: f64 = 3.0;
/// The outermost of `n` nodes is about `1.4 / n²` from its end, and must not miss a peak there.
const SQUARED_NODES_PER_SLOPE: f64 = 5.0;
/// The path grows with the log of the stiffness; this asks for about four nodes per unit of it.
const SIXTH_POWER_PER_STIFFNESS: f64 = 1500.0;
/// Tolerances below this are seldom met by the two smallest rules, so those are skipped.
const FINE_TOLERANCE: f64 = 1e-8;
/// Further out, an integrand can be too peaked for small rules to notice.
pub const MIN_PROBABILITY: f64 = 1e-40;
/// The tail beyond this limit is lost in the rounding of [`MIN_PROBABILITY`].
const FAR: f64 = 16.0;
/// A larger trace of the inverse correlation lets steps hide between the nodes.
pub const MAX_STIFFNESS: f64 = 1e5;
/// Boxes in work at once: enough to keep the lanes full as they finish, and within the cache.
const AT_ONCE: usize = 128;

static RULES: LazyLock<[Box<Rule>; LADDER.len()]> = LazyLock::new(|| {
    LADDER.map(GaussLegendre::new).map(|rule| rule.nodes.into_iter().zip(rule.weights).collect())
});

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

/// What the rules have found for one box.
#[derive(Clone, Copy, Default)]
struct Progress {
    values: [f64; LADDER.len()],
    /// The total size of the integrals, and of the corners, under the latest rule.
    integrals: f64,
    corners: f64,
    stiffness: f64,
    /// The largest product of two limits: the slope of a log integrand at zero correlation.
    slope: f64,
    finished: bool,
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
    let mut terms = Vec::with_capacity(boxes.len());
    let mut progress_of = vec![Progress::default(); boxes.len()];
    for (member, small) in boxes.iter().enumerate() {
        out[member] = Attempt::EMPTY;
        if small.limits[..dim].iter().all(|limits| limits.width != 0.0) {
            push_corners(dim, member, small, &mut terms);
        }
    }
    let first = if tolerance < FINE_TOLERANCE { 2 } else { 0 };
    let mut rungs = first..first + AGREEING_RULES;
    while !terms.is_empty() && rungs.end <= LADDER.len() {
        for terms in terms.chunks(LANES) {
            add_corners(simd, dim, boxes, terms, rungs.clone(), &mut progress_of);
        }
        let mut assessed = usize::MAX;
        terms.retain(|&Term { member, .. }| {
            if std::mem::replace(&mut assessed, member) != member {
                out[member] = progress_of[member].assess(rungs.end, tolerance);
            }
            !progress_of[member].finished
        });
        rungs = rungs.end..rungs.end + 1;
    }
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

/// Adds up to [`LANES`] corners to their boxes' sums, under each of the rules.
#[inline(always)]
fn add_corners<S: Simd>(
    simd: S,
    dim: usize,
    boxes: &[SmallBox],
    terms: &[Term],
    rungs: Range<usize>,
    progress_of: &mut [Progress],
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
    for rung in rungs.clone() {
        let sum = corner.probability(dim, &RULES[rung]);
        for (lane, term) in terms.iter().enumerate() {
            let progress = &mut progress_of[term.member];
            progress.values[rung] += term.sign * sum.value[lane];
            if rung + 1 == rungs.end {
                progress.integrals += sum.integrals[lane];
                progress.corners += sum.value[lane].abs();
                progress.stiffness = stiffness[lane];
                progress.slope = progress.slope.max(slope[lane]);
            }
        }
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

impl Progress {
    /// What the rules before `end` show. Marks a hopeless box as finished too.
    #[inline(always)]
    fn assess(&mut self, end: usize, tolerance: f64) -> Attempt {
        let [coarse, middle, value] = [3, 2, 1].map(|back| self.values[end - back]);
        let integrals = self.integrals;
        let corners = self.corners;
        self.integrals = 0.0;
        self.corners = 0.0;
        // The earlier step should leave about its square; its power 5/4 allows for two rules that
        // agree by chance.
        let earlier = (middle - coarse).abs();
        let expected =
            earlier * (earlier / (integrals + earlier + f64::MIN_POSITIVE)).sqrt().sqrt();
        let truncation = SAFETY * (value - middle).abs().max(expected);
        let is_in_range = self.stiffness <= MAX_STIFFNESS && value + truncation > MIN_PROBABILITY;
        self.finished = !is_in_range;
        let squared_nodes = (LADDER[end - 1] * LADDER[end - 1]) as f64;
        let is_too_coarse = squared_nodes < SQUARED_NODES_PER_SLOPE * self.slope
            || squared_nodes.powi(3) < SIXTH_POWER_PER_STIFFNESS * self.stiffness;
        if !is_in_range
            || is_too_coarse
            || truncation > (tolerance * value).max(f64::EPSILON * integrals)
        {
            let is_tiny = !is_in_range && self.stiffness <= MAX_STIFFNESS;
            let error = if is_tiny {
                f64::EPSILON.sqrt() * (corners + integrals) + 2.0 * MIN_PROBABILITY
            } else {
                f64::INFINITY
            };
            return Attempt {
                value,
                error,
                rounding: error,
                stiffness: self.stiffness,
                proven: None,
            };
        }
        // An exponential inherits the absolute error of its argument, which is about `log_value`.
        // A conditional deviation loses digits as the root of the stiffness.
        let log_value = value.max(MIN_PROBABILITY).ln();
        let size = corners + integrals * (1.0 + 0.25 * self.stiffness.sqrt());
        let rounding = f64::EPSILON * (8.0 - 3.0 * log_value) * size;
        let error = truncation + rounding;
        let is_proven = value > MIN_PROBABILITY && error <= tolerance * value;
        self.finished = is_proven || rounding.is_nan() || rounding > tolerance * value;
        let proven = is_proven.then_some(Quadrature { log_value, error: error / value }.capped());
        Attempt { value, error, rounding, stiffness: self.stiffness, proven }
    }
}
