//! Many small boxes at once: signed sums of corners, under ever finer rules until one is enough.

use std::sync::LazyLock;

use super::plackett::Corner;
use super::rounded::intervals;
use super::rule::{Node, rule};
use super::{MAX_DIM, Quadrature, SmallBox};
use crate::numeric::interval::Interval;
use crate::numeric::simd::*;

/// The sizes of the Gauss-Legendre rules.
const LADDER: [usize; 14] = [5, 6, 8, 10, 12, 14, 18, 23, 30, 39, 50, 65, 85, 110];
const TOP: usize = LADDER.len() - 1;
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
pub const AT_ONCE: usize = 256;

static RULES: LazyLock<[Box<[Node]>; LADDER.len()]> = LazyLock::new(|| LADDER.map(rule));

/// Up to [`LANES`] corners of boxes of `N` dimensions, one to a lane. Spare lanes keep older ones.
struct Corners<const N: usize> {
    count: usize,
    /// The index of each one's box.
    members: [usize; LANES],
    signs: [f64; LANES],
    upper: [[f64; LANES]; N],
    /// Those below the diagonal are written.
    correlation: [[[f64; LANES]; N]; N],
}

/// A box mirrored towards the lower tail, so that its corners cancel least.
struct Mirrored<const N: usize> {
    top: [f64; N],
    bottom: [f64; N],
    /// -1 for a mirrored variable, 0 for one without limits, otherwise 1.
    direction: [f64; N],
    /// A bit for each variable whose bottom counts. Each subset of them is a corner.
    two_sided: usize,
}

/// What one rule has found for one box.
#[derive(Clone, Copy, Default)]
struct Totals {
    value: f64,
    /// The value under the rule before.
    previous: f64,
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
        vectorized!(simd => climb_in(simd, dim, boxes, tolerance, out));
        out.iter()
            .enumerate()
            .for_each(|(index, attempt)| report(block * AT_ONCE + index, *attempt));
    }
}

/// [`climb`] in that dimension.
#[inline(always)]
pub(super) fn climb_in<S: Simd>(
    simd: S,
    dim: usize,
    boxes: &[SmallBox],
    tolerance: f64,
    out: &mut [Attempt],
) {
    match dim {
        2 => climb::<S, 2>(simd, boxes, tolerance, out),
        3 => climb::<S, 3>(simd, boxes, tolerance, out),
        4 => climb::<S, 4>(simd, boxes, tolerance, out),
        _ => climb::<S, 5>(simd, boxes, tolerance, out),
    }
}

/// Takes each box up the ladder until it meets the tolerance or plainly cannot.
#[simd]
fn climb<S: Simd, const N: usize>(
    simd: S,
    boxes: &[SmallBox],
    tolerance: f64,
    out: &mut [Attempt],
) {
    let has_room = |&member: &usize| boxes[member].limits[..N].iter().all(|own| own.width != 0.0);
    let mut members = Vec::with_capacity(boxes.len());
    members.extend((0..boxes.len()).filter(has_room));
    let mut rung = rung_with(FIRST_NODES - NODES_PER_DIGIT * tolerance.log10());
    // Each box that needs a higher rung, after that rung.
    let mut waiting = Vec::new();
    let mut totals = vec![Totals::default(); boxes.len()];
    let mut corners = Corners::<N>::new();
    out.fill(Attempt::EMPTY);
    loop {
        for &member in &members {
            let mirrored = Mirrored::new(&boxes[member]);
            let mut at_bottom = mirrored.two_sided;
            loop {
                corners.push(member, &boxes[member], &mirrored, at_bottom);
                let is_last = at_bottom == 0 && members.last() == Some(&member);
                if corners.count == LANES || is_last {
                    corners.drain(simd, rung, &mut totals);
                }
                if at_bottom == 0 {
                    break;
                }
                at_bottom = (at_bottom - 1) & mirrored.two_sided;
            }
        }
        for members in members.chunks(LANES) {
            let mut values = [1.0; LANES];
            for (value, &member) in values.iter_mut().zip(members) {
                *value = totals[member].value;
            }
            let logs = ln(Lanes::from_slice(simd, &values).max(MIN_PROBABILITY));
            for (&member, &log_value) in members.iter().zip(logs.as_slice()) {
                let (attempt, next) = totals[member].assess(log_value, N, rung, tolerance);
                out[member] = attempt;
                if let Some(next) = next {
                    totals[member] = Totals { previous: attempt.value, ..Totals::default() };
                    waiting.push((next, member));
                }
            }
        }
        let Some(&(lowest, _)) = waiting.iter().min() else { break };
        rung = lowest;
        members.clear();
        members.extend(waiting.extract_if(.., |next| next.0 == rung).map(|next| next.1));
    }
}

/// The lowest rung with at least that many nodes, or else the top one.
fn rung_with(nodes: f64) -> usize {
    LADDER.partition_point(|&size| (size as f64) < nodes).min(TOP)
}

/// From four dimensions on integrals are nested. The inner ones have the weaker correlations of a
/// conditional law, so a smaller rule serves them.
fn inner_rung(dim: usize, rung: usize) -> usize {
    if dim > 3 { rung.saturating_sub(1) } else { rung }
}

impl<const N: usize> Mirrored<N> {
    #[inline(always)]
    fn new(small: &SmallBox) -> Self {
        let mut mirrored =
            Self { top: [0.0; N], bottom: [0.0; N], direction: [0.0; N], two_sided: 0 };
        for i in 0..N {
            let Interval { lower, upper, .. } = small.limits[i];
            let (low, high, direction) =
                if lower > -upper { (-upper, -lower, -1.0) } else { (lower, upper, 1.0) };
            mirrored.top[i] = high.clamp(-FAR, FAR);
            mirrored.bottom[i] = low;
            mirrored.direction[i] = if high < FAR { direction } else { 0.0 };
            mirrored.two_sided |= usize::from(low > -FAR) << i;
        }
        mirrored
    }
}

impl<const N: usize> Corners<N> {
    #[inline(always)]
    fn new() -> Self {
        let zeros = [0.0; LANES];
        Self {
            count: 0,
            members: [0; LANES],
            signs: zeros,
            upper: [zeros; N],
            correlation: [[zeros; N]; N],
        }
    }

    /// Appends the corner at which the variables with a bit in `at_bottom` take their lower limits.
    #[inline(always)]
    fn push(&mut self, member: usize, small: &SmallBox, mirrored: &Mirrored<N>, at_bottom: usize) {
        let Mirrored { top, bottom, direction, .. } = mirrored;
        let lane = self.count;
        self.count += 1;
        self.members[lane] = member;
        self.signs[lane] = if at_bottom.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
        for i in 0..N {
            self.upper[i][lane] = if at_bottom >> i & 1 == 1 { bottom[i] } else { top[i] };
            for j in 0..i {
                self.correlation[i][j][lane] =
                    small.correlation[i][j] * direction[i] * direction[j];
            }
        }
    }

    /// Adds the corners to their boxes' totals under the rule of that rung.
    #[inline(always)]
    fn drain<S: Simd>(&mut self, simd: S, rung: usize, totals: &mut [Totals]) {
        let mut corner = Corner::new(simd);
        let mut slope = Lanes::splat(simd, 0.0);
        for i in 0..N {
            corner.upper[i] = self.upper[i].simd_into(simd);
            for j in 0..i {
                corner.set_correlation(i, j, self.correlation[i][j].simd_into(simd));
                let product = (corner.upper[i] * corner.upper[j]).abs();
                slope = corner.correlation[i][j].simd_eq(0.0).select(slope, slope.max(product));
            }
        }
        let mut stiffness = Lanes::splat(simd, 0.0);
        for precision in corner.precisions::<N>() {
            stiffness += precision.abs();
        }
        let sum = corner.probability(N, &RULES[rung], &RULES[inner_rung(N, rung)]);
        for lane in 0..std::mem::take(&mut self.count).min(LANES) {
            let own = &mut totals[self.members[lane]];
            own.value += self.signs[lane] * sum.value[lane];
            own.truncation += SAFETY * sum.truncation[lane];
            own.integrals += sum.integrals[lane];
            own.corners += sum.value[lane].abs();
            own.stiffness = stiffness[lane];
            own.slope = own.slope.max(slope[lane]);
        }
    }
}

impl Totals {
    /// What the rule of that rung shows, and the rung to take next unless the box is done or hopeless.
    ///
    /// `log_value` is the log of the value, or of [`MIN_PROBABILITY`] if that is more.
    #[inline(always)]
    fn assess(
        &self,
        log_value: f64,
        dim: usize,
        rung: usize,
        tolerance: f64,
    ) -> (Attempt, Option<usize>) {
        let Self { value, previous, mut truncation, integrals, corners, stiffness, .. } = *self;
        if rung == TOP {
            // A rule's own estimate is far too cautious for a narrow peak. A likelihood would jump if
            // that alone made the box fail.
            truncation = truncation.min(SAFETY * (value - previous).abs());
        }
        let unproven =
            |error: f64| Attempt { value, error, rounding: error, stiffness, proven: None };
        if stiffness > MAX_STIFFNESS || (stiffness + value + truncation).is_nan() {
            return (unproven(f64::INFINITY), None);
        }
        if value + truncation <= MIN_PROBABILITY {
            let error = f64::EPSILON.sqrt() * (corners + integrals) + 2.0 * MIN_PROBABILITY;
            return (unproven(error), None);
        }
        // An exponential inherits the absolute error of its argument, which is about `log_value`.
        // A conditional deviation loses digits as the root of the stiffness.
        let size = corners + integrals * (1.0 + 0.25 * stiffness.sqrt());
        let rounding = f64::EPSILON * (8.0 - 3.0 * log_value) * size;
        let allowed = (tolerance * value).max(rounding);
        if !self.is_resolved(inner_rung(dim, rung)) || truncation > allowed {
            return (unproven(f64::INFINITY), self.next_rung(dim, rung, allowed));
        }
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
        // The top rung is compared with the one below it.
        let least = rung_with(growth * LADDER[rung] as f64).min(TOP - 1).max(rung + 1);
        (least..LADDER.len()).find(|&rung| self.is_resolved(inner_rung(dim, rung)))
    }
}
