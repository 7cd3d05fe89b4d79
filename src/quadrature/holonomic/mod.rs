//! A Gaussian box of up to 19 dimensions, by the differential equations that its faces obey.
//!
//! As the correlations grow from zero, the conditional probability of each face changes at a rate that the
//! faces on it give. So one sweep, from the corners up to the whole box, integrates them all along one path
//! (the holonomic gradient method: Koyama and Takemura 2015). A box has 2ⁿ to 3ⁿ faces, where nested
//! integrals would take a factorial number of terms.

mod face;
mod path;
mod sweep;

use self::path::{ORDER, Path};
use self::sweep::{Probability, Sweep};
use super::{MAX_STIFFNESS, MIN_PROBABILITY, Quadrature, intervals};
use crate::numeric::interval::Interval;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::simd::*;
use crate::{Matrix, Result, Run, cost};

/// These take 120 MB. They are those of 12 variables with two limits each, or of 19 with one.
const MAX_FACES: f64 = 600e3;
/// A limit that is this far out is left out, and this bounds the mass beyond it.
const FAR: f64 = 10.0;
const BEYOND_FAR: f64 = 8e-24;
/// A box at a depth `d` takes about `1 + d / DEPTH_PER_SEGMENT` times the segments, since its probability changes
/// by many orders along the path. No pass starts unless the work allows twice that.
const DEPTH_PER_SEGMENT: f64 = 4.0;
/// The next pass has this multiple of the segments that the rule's order calls for, but at most that multiple
/// of the last one's.
const MARGIN: f64 = 1.2;
const MAX_GROWTH: f64 = 3.0;
/// A pass that does not gain this factor has met its rounding errors, if it is within that factor of their bound.
const MIN_GAIN: f64 = 4.0;
const NEAR_ROUNDING: f64 = 1e6;
/// Where rounding makes the gap, the error can be above it: by a factor of 1.5 in one of 5,000 lopsided boxes.
const SAFETY: f64 = 4.0;
/// What rounding can hide from the gap, in units of the last place of the faces' greatest sum.
const ROUNDINGS: f64 = 0.25;

#[derive(Clone, Copy)]
struct Variable {
    /// The number of its limits that count, with their places and their signs: -1 for a lower one.
    ends: usize,
    limits: [f64; 2],
    signs: [f64; 2],
    /// What fixing it at its first limit adds to the index of a face. The second adds twice that.
    stride: usize,
}

/// A box for normal variables of mean zero and variance one.
pub struct Faces {
    variables: Vec<Variable>,
    /// The probability of each variable's interval.
    masses: Vec<Quadrature>,
    correlation: Matrix,
    path: Path,
    /// The number of faces, the whole box among them.
    count: usize,
    segment_cost: f64,
    /// A bound on the probability beyond the limits that are left out.
    neglected: f64,
}

/// What one pass along the path found.
struct Pass {
    /// By the halves of the segments.
    value: f64,
    /// The error of the whole segments, which is mostly thousands of times that of their halves.
    gap: f64,
    /// A bound on the error that rounding leaves in both alike.
    rounding: f64,
}

fn near_ends(limits: &Interval) -> impl Iterator<Item = (f64, f64)> + use<> {
    [(limits.lower, -1.0), (limits.upper, 1.0)]
        .into_iter()
        .filter(|(limit, sign)| limit * sign < FAR)
}

impl Faces {
    /// The nanoseconds of one segment of the path; infinite if the box has too many faces.
    pub fn segment_cost(limits: &[Interval]) -> f64 {
        let states = || {
            limits
                .iter()
                .map(|own| 1.0 + near_ends(own).count() as f64)
                .filter(|&states| states > 1.0)
        };
        let count: f64 = states().product();
        if count > MAX_FACES {
            f64::INFINITY
        } else {
            count * cost::face(states().map(f64::recip).sum())
        }
    }

    /// For limits of a finite [`Self::segment_cost`]. `None` if the correlations are nearly singular.
    pub fn new(limits: &[Interval], correlation: impl Fn(usize, usize) -> f64) -> Option<Self> {
        let mut rows = Vec::new();
        let mut variables = Vec::new();
        let (mut count, mut neglected) = (1, 0.0);
        for (row, own) in limits.iter().enumerate() {
            let mut variable =
                Variable { ends: 0, limits: [0.0; 2], signs: [0.0; 2], stride: count };
            for (limit, sign) in near_ends(own) {
                (variable.limits[variable.ends], variable.signs[variable.ends]) = (limit, sign);
                variable.ends += 1;
            }
            let finite = usize::from(own.lower.is_finite()) + usize::from(own.upper.is_finite());
            neglected += BEYOND_FAR * finite.saturating_sub(variable.ends) as f64;
            if variable.ends > 0 {
                count *= 1 + variable.ends;
                rows.push(row);
                variables.push(variable);
            }
        }
        let entry = |i: usize, j: usize| if i == j { 1.0 } else { correlation(rows[i], rows[j]) };
        let correlation = Matrix::from_fn(rows.len(), rows.len(), entry);
        let path = Path::new(&correlation).filter(|path| path.stiffness <= MAX_STIFFNESS)?;
        let masses = intervals(rows.iter().map(|&row| limits[row]));
        (!rows.is_empty()).then_some(Self {
            variables,
            masses,
            correlation,
            path,
            count,
            segment_cost: Self::segment_cost(limits),
            neglected,
        })
    }

    /// Refines the path until the relative error is within `wanted`, or rounding stops that, or the next pass
    /// would take it past that many nanoseconds in all. `None` unless it is then within `accepted`.
    pub fn probability(
        &self,
        wanted: f64,
        accepted: f64,
        mut work: f64,
        run: &Run,
    ) -> Result<Option<Quadrature>> {
        let mut segments = self.path.segments_for(wanted);
        if 2.0 * self.segment_cost * segments as f64 * (1.0 + self.depth() / DEPTH_PER_SEGMENT)
            > work
        {
            return Ok(None);
        }
        let mut last_gap = f64::INFINITY;
        let mut found = None;
        while work >= self.segment_cost * segments as f64 {
            work -= self.segment_cost * segments as f64;
            let Pass { value, gap, rounding } =
                vectorized!(simd => pass(simd, self, segments, run))?;
            let error = gap + rounding;
            found = (value > MIN_PROBABILITY && error <= accepted * (value - error)).then(|| {
                Quadrature { log_value: value.ln(), error: error / (value - error) }.capped()
            });
            let allowed = (wanted * (value - error) - rounding).max(rounding);
            let has_stalled = gap * MIN_GAIN > last_gap && gap < NEAR_ROUNDING * rounding;
            let has_cancelled = rounding > accepted * (value + gap) || error.is_nan();
            if gap <= allowed || has_stalled || has_cancelled {
                break;
            }
            let growth = (MARGIN * (gap / allowed).powf(1.0 / ORDER)).min(MAX_GROWTH);
            (segments, last_gap) = ((growth * segments as f64).ceil() as usize, gap);
        }
        Ok(found)
    }

    /// By how much the log density falls from the mean to the box, where the variables are independent.
    fn depth(&self) -> f64 {
        let distance = |own: &Variable| {
            (0..own.ends).map(|end| -own.limits[end] * own.signs[end]).fold(0.0, f64::max)
        };
        self.variables.iter().map(|own| distance(own).powi(2) / 2.0).sum()
    }

    /// The index of each face with one variable fixed, and that variable's value.
    fn walls(&self) -> impl Iterator<Item = (usize, f64)> {
        let walls =
            |own: Variable| (0..own.ends).map(move |end| ((end + 1) * own.stride, own.limits[end]));
        self.variables.iter().copied().flat_map(walls)
    }

    /// Of each face, where the variables are independent.
    ///
    /// An error in one mass grows as the probability of all other intervals does, which can be far above the
    /// box's own. So the coarse rule starts from masses that are too great by their bounds, and the gap shows it.
    fn first_probabilities(&self) -> Vec<Probability> {
        let mut probabilities = Vec::with_capacity(self.count);
        probabilities.push(Probability { coarse: 1.0, fine: 1.0 });
        for (own, &Quadrature { log_value, error }) in self.variables.iter().zip(&self.masses) {
            (0..own.ends).for_each(|_| probabilities.extend_from_within(..own.stride));
            let mass = log_value.exp();
            for Probability { coarse, fine } in &mut probabilities[..own.stride] {
                *coarse *= mass * (1.0 + error);
                *fine *= mass;
            }
        }
        probabilities
    }
}

#[simd]
fn pass<S: Simd>(simd: S, faces: &Faces, segments: usize, run: &Run) -> Result<Pass> {
    let mut sweep = Sweep::new(simd, faces);
    for panels in faces.path.segments(segments) {
        sweep.cross(simd, faces, &panels, run)?;
    }
    let gap_at =
        |index: usize| (sweep.probabilities[index].fine - sweep.probabilities[index].coarse).abs();
    // Two values can agree by chance, but hardly all their slopes too.
    let of_slope =
        |(index, limit): (usize, f64)| gap_at(index) * (-0.5 * limit * limit - LN_SQRT_2PI).exp();
    let gap = gap_at(0) + faces.walls().map(of_slope).sum::<f64>() / faces.variables.len() as f64;
    let value = sweep.probabilities[0].fine;
    // The limits and the correlations were rounded too. That counts for more in a tail, and near a singularity.
    let of_inputs =
        value.abs() * faces.path.stiffness * (1.0 - value.abs().max(MIN_PROBABILITY).ln());
    let of_sums = ROUNDINGS * sweep.size;
    Ok(Pass {
        value,
        gap: SAFETY * gap,
        rounding: f64::EPSILON * (of_sums + of_inputs) + faces.neglected,
    })
}
