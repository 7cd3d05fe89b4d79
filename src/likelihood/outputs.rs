//! Puts the chunks' results in the caller's arrays, in the order of the members.

use std::collections::BTreeMap;

use super::chunk::ChunkResults;
use super::inputs::Inputs;
use super::slopes::{PARTS, Slope};
use super::source::Source;
use crate::boxes::named;
use crate::numeric::simd::add_scaled;
use crate::{Error, Result};

/// Where the results go. The gradients are in `lower`, `upper`, `mean`, `cov`, `A` and `df`.
pub struct Outputs<'a> {
    /// The log likelihood of each member.
    pub log_value: &'a mut [f64],
    /// Its standard error.
    pub log_stderr: &'a mut [f64],
    /// Whether both can be trusted.
    pub converged: &'a mut [bool],
    /// The gradient of the weighted sum of the members, laid out as that input is.
    pub gradient: [Option<&'a mut [f64]>; PARTS],
    /// The gradient of each member.
    pub scores: [Option<&'a mut [f64]>; PARTS],
}

/// The valid members that are not converged.
#[derive(Clone, Copy, Default)]
pub struct Unconverged {
    /// Their number.
    pub count: usize,
    /// The first of them, if there is one.
    pub first: Option<usize>,
}

/// Takes chunks in any order. Threads start them in order, so only a few wait here.
pub struct Collector<'a, 'out> {
    shape: &'a [usize],
    inputs: &'a Inputs<Source<'a>>,
    out: Outputs<'out>,
    allows_invalid: bool,
    next_member: usize,
    waiting: BTreeMap<usize, ChunkResults>,
    pub unconverged: Unconverged,
}

impl<'a, 'out> Collector<'a, 'out> {
    pub fn new(
        shape: &'a [usize],
        inputs: &'a Inputs<Source<'a>>,
        out: Outputs<'out>,
        allows_invalid: bool,
    ) -> Self {
        let (waiting, unconverged) = Default::default();
        Self { shape, inputs, out, allows_invalid, next_member: 0, waiting, unconverged }
    }

    /// Fails on the first invalid member of the batch, unless those are allowed.
    pub fn add(&mut self, found: ChunkResults) -> Result<()> {
        if found.first != self.next_member {
            self.waiting.insert(found.first, found);
            return Ok(());
        }
        self.write(found)?;
        while let Some(found) = self.waiting.remove(&self.next_member) {
            self.write(found)?;
        }
        Ok(())
    }

    fn write(&mut self, found: ChunkResults) -> Result<()> {
        let first = found.first;
        if let Some((member, cause)) = found.invalid.first().filter(|_| !self.allows_invalid) {
            return Err(named(Error::Invalid(cause.clone()), first + member, self.shape));
        }
        let members = first..first + found.log_value.len();
        self.next_member = members.end;
        self.out.log_value[members.clone()].copy_from_slice(&found.log_value);
        self.out.log_stderr[members.clone()].copy_from_slice(&found.log_stderr);
        let converged = &mut self.out.converged[members.clone()];
        converged.fill(true);
        for &member in
            found.unconverged.iter().chain(found.invalid.iter().map(|(member, _)| member))
        {
            converged[member] = false;
        }
        self.unconverged.count += found.unconverged.len();
        let own_first = found.unconverged.first().map(|member| first + member);
        self.unconverged.first = self.unconverged.first.or(own_first);

        for (part, (slope, input)) in found.slopes.0.iter().zip(self.inputs.parts()).enumerate() {
            let (Some(Slope { data, length, is_summed }), Some(input)) = (slope, input) else {
                continue;
            };
            if let Some(scores) = &mut self.out.scores[part] {
                scores[first * length..][..data.len()].copy_from_slice(data);
            }
            let Some(gradient) = &mut self.out.gradient[part] else { continue };
            if *is_summed {
                add_scaled(&mut gradient[input.place(first) * length..], 1.0, data);
                continue;
            }
            for (member, own) in members.clone().zip(data.chunks_exact(*length.max(&1))) {
                let weight = self.inputs.weights.get(member)[0];
                if weight != 0.0 {
                    add_scaled(&mut gradient[input.place(member) * length..], weight, own);
                }
            }
        }
        Ok(())
    }
}
