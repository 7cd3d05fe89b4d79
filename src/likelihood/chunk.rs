//! The likelihoods of consecutive members: reduces them, and hands the integral one dimension at a
//! time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Likelihood;
use super::inputs::{ChunkInputs, Inputs, Role};
use super::reduction::{BoxBuffer, BoxSlopes, Reduction, Reverse};
use super::slopes::{PARTS, Part, Slopes};
use super::source::Source;
use crate::boxes::Broadcast;
use crate::likelihood::integral::{PlainBoxes, log_probabilities};
use crate::quadrature::MAX_DIM;
use crate::{Error, Result, Run};

/// The most dimensions in which the integral takes Student's t by quadrature.
const MAX_STUDENT_DIM: usize = 3;

/// The inputs of `count` members, from member `first` of the batch.
#[derive(Serialize, Deserialize)]
pub struct Chunk<'a> {
    first: usize,
    count: usize,
    inputs: Inputs<Broadcast<Cow<'a, [f64]>>>,
}

/// A chunk's results. Its members are numbered from 0, and listed in order.
#[derive(Serialize, Deserialize)]
pub struct ChunkResults {
    pub first: usize,
    pub log_value: Vec<f64>,
    pub log_stderr: Vec<f64>,
    pub unconverged: Vec<usize>,
    pub invalid: Vec<(usize, String)>,
    pub slopes: Slopes,
}

/// The members that reduce to one dimension and one bound on the rank.
#[derive(Default)]
struct Group {
    members: Vec<usize>,
    buffer: BoxBuffer,
}

impl<'a> Chunk<'a> {
    pub fn new(inputs: &Inputs<Source<'a>>, first: usize, count: usize) -> Self {
        Self { first, count, inputs: inputs.map(|input| input.part(first, count)) }
    }

    pub fn into_owned(self) -> Chunk<'static> {
        let inputs = self
            .inputs
            .map(|input| Broadcast { data: Cow::Owned(input.data.to_vec()), length: input.length });
        Chunk { first: self.first, count: self.count, inputs }
    }

    /// About how many numbers the inputs or the results take.
    pub fn entries(&self, wants_scores: &[bool; PARTS]) -> usize {
        let parts = self.inputs.parts().into_iter().zip(wants_scores);
        let entries = parts.filter_map(|(input, &has_scores)| {
            input.map(|input| if has_scores { self.count * input.length } else { input.data.len() })
        });
        self.count + entries.sum::<usize>()
    }

    pub fn evaluate(&self, settings: &Likelihood, run: &Run) -> Result<ChunkResults> {
        let inputs =
            &self.inputs.map(|input| Broadcast { data: &*input.data, length: input.length });
        let mut found = ChunkResults {
            first: self.first,
            log_value: vec![0.0; self.count],
            log_stderr: vec![0.0; self.count],
            unconverged: Vec::new(),
            invalid: Vec::new(),
            slopes: Slopes::new(settings, inputs, self.count),
        };
        if is_plain(inputs) {
            self.integrate(settings, inputs, &mut found, run)?;
        } else {
            self.reduce_and_integrate(settings, inputs, &mut found, run)?;
        }
        for &(member, _) in &found.invalid {
            found.log_value[member] = f64::NAN;
            found.log_stderr[member] = f64::NAN;
            found.slopes.invalidate(member, inputs.weights.get(member)[0]);
        }
        let is_valid = |member: &usize| {
            found.invalid.binary_search_by_key(member, |(member, _)| *member).is_err()
        };
        found.unconverged.retain(is_valid);
        Ok(found)
    }

    /// For members that the integral takes as they are.
    fn integrate(
        &self,
        settings: &Likelihood,
        inputs: &ChunkInputs,
        found: &mut ChunkResults,
        run: &Run,
    ) -> Result<()> {
        let [lower, upper] = [&inputs.lower, &inputs.upper].map(|limits| {
            let is_repeated = limits.is_shared() && self.count > 1;
            if is_repeated { limits.data.repeat(self.count).into() } else { Cow::from(limits.data) }
        });
        let boxes = PlainBoxes {
            dim: inputs.lower.length,
            lower: &lower,
            upper: &upper,
            mean: inputs.mean.data,
            cov: inputs.cov.data,
            df: inputs.df.data,
            max_rank: inputs.lower.length,
            seed: &|member| settings.seed.child(self.first + member),
            points: settings.points,
            gradient: found.slopes.wants_any(),
        };
        let own = log_probabilities(&boxes, run)?;
        found.log_value = own.log_value;
        found.log_stderr = own.log_stderr;
        found.unconverged = own.unconverged;
        found.invalid = own.invalid;
        let parts = [Part::Lower, Part::Upper, Part::Mean, Part::Cov, Part::Df];
        for (part, each) in parts.into_iter().zip([own.lower, own.upper, own.mean, own.cov, own.df])
        {
            found.slopes.take(part, each, &found.invalid, inputs);
        }
        Ok(())
    }

    fn reduce_and_integrate(
        &self,
        settings: &Likelihood,
        inputs: &ChunkInputs,
        found: &mut ChunkResults,
        run: &Run,
    ) -> Result<()> {
        let gradient = found.slopes.wants_any();
        let reduction = Reduction::new(inputs, settings.is_cov_checked, run);
        let mut reverse = Reverse::new(reduction, &mut found.slopes);
        let mut groups = BTreeMap::<(usize, usize), Group>::new();
        let entries = inputs.cov.length + inputs.lower.length.pow(2);
        let mut pacer = run.pacer(crate::cost::reduction(entries));
        for member in self.members_by_mask(inputs) {
            pacer.tick()?;
            found.log_value[member] = match reverse.load(member) {
                Err(Error::Invalid(cause)) => {
                    found.invalid.push((member, cause));
                    continue;
                }
                log_factor => log_factor?,
            };
            if found.log_value[member] == f64::NEG_INFINITY {
                continue;
            }
            let (dim, max_rank) = reverse.reduction.dim_and_rank();
            if dim > 0 {
                let group = groups.entry((dim, max_rank)).or_default();
                group.members.push(member);
                reverse.reduction.append_to(&mut group.buffer);
            } else if gradient {
                // With nothing to integrate, the member need not be factored a second time.
                reverse.add(&BoxSlopes::default());
            }
        }
        if !found.invalid.is_empty() && !settings.allows_invalid {
            groups.clear();
        }
        for ((dim, max_rank), Group { members, buffer }) in groups {
            let boxes = PlainBoxes {
                dim,
                lower: &buffer.lower,
                upper: &buffer.upper,
                mean: &buffer.mean,
                cov: &buffer.cov,
                df: &buffer.df,
                max_rank,
                seed: &|index| settings.seed.child(self.first + members[index]),
                points: settings.points,
                gradient,
            };
            let own = log_probabilities(&boxes, run)?;
            for ((&member, value), &stderr) in
                members.iter().zip(&own.log_value).zip(&own.log_stderr)
            {
                found.log_value[member] += value;
                found.log_stderr[member] = stderr;
            }
            found.unconverged.extend(own.unconverged.iter().map(|&index| members[index]));
            for &(index, _) in &own.invalid {
                // The covariance was valid, so rounding in the reduction has spoilt it.
                found.invalid.push((members[index], Error::ill_conditioned().to_string()));
                found.log_value[members[index]] = f64::NAN;
            }
            // Backwards, so that the last member's factorisation is still at hand.
            for (index, &member) in members.iter().enumerate().rev() {
                if gradient && found.log_value[member].is_finite() {
                    pacer.tick()?;
                    reverse.load(member)?;
                    reverse.add(&BoxSlopes::of(&own, index, dim));
                }
            }
        }
        reverse.finish()?;
        found.unconverged.sort_unstable();
        found.invalid.sort_unstable();
        Ok(())
    }

    /// The members, with those next to each other that can share a factorisation.
    fn members_by_mask(&self, inputs: &ChunkInputs) -> Vec<usize> {
        let mut members: Vec<usize> = (0..self.count).collect();
        if inputs.has_common_matrices() {
            // Masks whose keys collide lose only time.
            members.sort_by_cached_key(|&member| {
                let digits = (0..inputs.lower.length).map(inputs.roles(member));
                digits.fold(0u64, |key, role: Role| key.wrapping_mul(3).wrapping_add(role as u64))
            });
        }
        members
    }
}

/// Whether quadrature takes the members as they are. Dropping or ordering coordinates gains it nothing.
fn is_plain(inputs: &ChunkInputs) -> bool {
    let dim = inputs.lower.length;
    let df = inputs.df.data;
    let is_gaussian = || df.iter().all(|df| df.is_infinite());
    let all_vary = |cov: &[f64]| (0..dim).all(|i| cov[i * dim + i] != 0.0);
    inputs.rows.is_none()
        && inputs.observed.is_none()
        && (dim <= MAX_STUDENT_DIM || (dim <= MAX_DIM && is_gaussian()))
        && df.iter().all(|&df| df > 0.0)
        && inputs.cov.data.chunks_exact(dim * dim).all(all_vary)
}
