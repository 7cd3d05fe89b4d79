//! The gradients of a chunk's members: one for each member, or their weighted sum if the input is
//! shared.

use serde::{Deserialize, Serialize};

use super::Likelihood;
use super::inputs::ChunkInputs;
use crate::numeric::linalg::symmetric::mirror;
use crate::numeric::simd::add_scaled;

/// The inputs that have a gradient.
#[derive(Clone, Copy)]
pub enum Part {
    Lower,
    Upper,
    Mean,
    Cov,
    Rows,
    Df,
}

/// The number of inputs that have a gradient: `lower`, `upper`, `mean`, `cov`, `A` and `df`.
pub const PARTS: usize = 6;

/// The gradients in one input.
#[derive(Serialize, Deserialize)]
pub struct Slope {
    pub data: Vec<f64>,
    /// The numbers in one gradient.
    pub length: usize,
    /// Whether `data` is the weighted sum over the members. Otherwise it has no weights.
    pub is_summed: bool,
}

impl Slope {
    /// Where a member of that weight adds its gradient, and with what factor; None if it adds nothing.
    #[inline(always)]
    fn target(&mut self, member: usize, weight: f64) -> Option<(&mut [f64], f64)> {
        match self.is_summed {
            true => (weight != 0.0).then_some((&mut self.data[..], weight)),
            false => Some((&mut self.data[member * self.length..][..self.length], 1.0)),
        }
    }
}

/// The gradients that are wanted, by [`Part`].
#[derive(Serialize, Deserialize)]
pub struct Slopes(pub [Option<Slope>; PARTS]);

impl Slopes {
    /// Zeros for `count` members.
    pub fn new(settings: &Likelihood, inputs: &ChunkInputs, count: usize) -> Self {
        let parts = inputs.parts();
        Self(std::array::from_fn(|part| {
            let input = parts[part].filter(|_| settings.wants_slopes[part])?;
            let is_summed = input.is_shared() && !settings.wants_scores[part];
            let data = vec![0.0; input.length * if is_summed { 1 } else { count }];
            Some(Slope { data, length: input.length, is_summed })
        }))
    }

    pub fn wants(&self, part: Part) -> bool {
        self.0[part as usize].is_some()
    }

    /// Whether that gradient is wanted for each member.
    pub fn wants_each(&self, part: Part) -> bool {
        self.0[part as usize].as_ref().is_some_and(|slope| !slope.is_summed)
    }

    pub fn wants_any(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    /// As [`Slope::target`], if that gradient is wanted.
    #[inline(always)]
    pub fn target(&mut self, part: Part, member: usize, weight: f64) -> Option<(&mut [f64], f64)> {
        self.0[part as usize].as_mut()?.target(member, weight)
    }

    /// Takes the gradients of all the members in one input, but for those of `skipped` members,
    /// which are in order.
    pub fn take(
        &mut self,
        part: Part,
        each: Vec<f64>,
        skipped: &[(usize, String)],
        inputs: &ChunkInputs,
    ) {
        let Some(slope) = &mut self.0[part as usize] else { return };
        if !slope.is_summed {
            slope.data = each;
            return;
        }
        let mut skipped = skipped.iter().map(|(member, _)| *member).peekable();
        for (member, own) in each.chunks_exact(slope.length).enumerate() {
            let weight = inputs.weights.get(member)[0];
            if skipped.next_if_eq(&member).is_none() && weight != 0.0 {
                add_scaled(&mut slope.data, weight, own);
            }
        }
    }

    /// Makes a member's gradients NaN, and so the sums in which it has weight.
    pub fn invalidate(&mut self, member: usize, weight: f64) {
        for slope in self.0.iter_mut().flatten() {
            if let Some((target, _)) = slope.target(member, weight) {
                target.fill(f64::NAN);
            }
        }
    }

    /// Removes the asymmetry that rounding leaves in the gradients in a covariance of that dimension.
    pub fn symmetrize(&mut self, dim: usize) {
        if let Some(slope) = &mut self.0[Part::Cov as usize] {
            slope.data.chunks_exact_mut(dim * dim).for_each(|cov| mirror(cov, dim));
        }
    }
}
