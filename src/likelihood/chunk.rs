//! The likelihoods of consecutive rows: reduces them, and hands the kernel one dimension at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Likelihood;
use super::inputs::{Inputs, Role, Rows, Source};
use super::reduction::{BoxSlopes, PlainBoxes, Reduction, Reverse};
use super::slopes::{PARTS, Part, Slopes};
use crate::boxes::Broadcast;
use crate::likelihood::integral::{Batch, rows};
use crate::quadrature::MAX_DIM;
use crate::{Error, Result, Run};

/// The most dimensions in which the kernel takes Student's t by quadrature.
const MAX_STUDENT_DIM: usize = 3;

/// The inputs of `count` rows, from row `first` of the batch.
#[derive(Serialize, Deserialize)]
pub struct Chunk<'a> {
    first: usize,
    count: usize,
    inputs: Inputs<Broadcast<Cow<'a, [f64]>>>,
}

/// A chunk's results. Its rows are numbered from 0, and listed in order.
#[derive(Serialize, Deserialize)]
pub struct Found {
    pub first: usize,
    pub log_value: Vec<f64>,
    pub log_stderr: Vec<f64>,
    pub unconverged: Vec<usize>,
    pub invalid: Vec<(usize, String)>,
    pub slopes: Slopes,
}

/// The rows that reduce to one dimension and one bound on the rank.
#[derive(Default)]
struct Group {
    members: Vec<usize>,
    boxes: PlainBoxes,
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

    pub fn evaluate(&self, settings: &Likelihood, run: &Run) -> Result<Found> {
        let inputs =
            &self.inputs.map(|input| Broadcast { data: &*input.data, length: input.length });
        let mut found = Found {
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
        for &(row, _) in &found.invalid {
            (found.log_value[row], found.log_stderr[row]) = (f64::NAN, f64::NAN);
            found.slopes.invalidate(row, inputs.weights.get(row)[0]);
        }
        let is_valid =
            |row: &usize| found.invalid.binary_search_by_key(row, |(row, _)| *row).is_err();
        found.unconverged.retain(is_valid);
        Ok(found)
    }

    /// For rows that the kernel takes as they are.
    fn integrate(
        &self,
        settings: &Likelihood,
        inputs: &Rows,
        found: &mut Found,
        run: &Run,
    ) -> Result<()> {
        let [lower, upper] = [&inputs.lower, &inputs.upper].map(|limits| {
            let is_repeated = limits.is_shared() && self.count > 1;
            if is_repeated { limits.data.repeat(self.count).into() } else { Cow::from(limits.data) }
        });
        let batch = Batch {
            dim: inputs.lower.length,
            lower: &lower,
            upper: &upper,
            mean: inputs.mean.data,
            cov: inputs.cov.data,
            df: inputs.df.data,
            most_rank: inputs.lower.length,
            seed: &|row| settings.seed.child(self.first + row),
            points: settings.points,
            gradient: found.slopes.wants_any(),
        };
        let own = rows(&batch, run)?;
        (found.log_value, found.log_stderr) = (own.log_value, own.log_stderr);
        (found.unconverged, found.invalid) = (own.unconverged, own.invalid);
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
        inputs: &Rows,
        found: &mut Found,
        run: &Run,
    ) -> Result<()> {
        let gradient = found.slopes.wants_any();
        let reduction = Reduction::new(inputs, settings.is_cov_checked, run);
        let mut reverse = Reverse::new(reduction, &mut found.slopes);
        let mut groups = BTreeMap::<(usize, usize), Group>::new();
        let entries = inputs.cov.length + inputs.lower.length.pow(2);
        let mut pacer = run.pacer(10.0 * entries as f64);
        for row in self.rows_by_mask(inputs) {
            pacer.tick()?;
            found.log_value[row] = match reverse.load(row) {
                Err(Error::Invalid(cause)) => {
                    found.invalid.push((row, cause));
                    continue;
                }
                log_factor => log_factor?,
            };
            if found.log_value[row] == f64::NEG_INFINITY {
                continue;
            }
            let (dim, most_rank) = reverse.reduction.dim_and_rank();
            if dim > 0 {
                let group = groups.entry((dim, most_rank)).or_default();
                group.members.push(row);
                reverse.reduction.append_to(&mut group.boxes);
            } else if gradient {
                // With nothing to integrate, the row need not be factored a second time.
                reverse.add(&BoxSlopes::default());
            }
        }
        if !found.invalid.is_empty() && !settings.allows_invalid {
            groups.clear();
        }
        for ((dim, most_rank), Group { members, boxes }) in groups {
            let batch = Batch {
                dim,
                lower: &boxes.lower,
                upper: &boxes.upper,
                mean: &boxes.mean,
                cov: &boxes.cov,
                df: &boxes.df,
                most_rank,
                seed: &|index| settings.seed.child(self.first + members[index]),
                points: settings.points,
                gradient,
            };
            let own = rows(&batch, run)?;
            for ((&row, value), &stderr) in members.iter().zip(&own.log_value).zip(&own.log_stderr)
            {
                found.log_value[row] += value;
                found.log_stderr[row] = stderr;
            }
            found.unconverged.extend(own.unconverged.iter().map(|&index| members[index]));
            for &(index, _) in &own.invalid {
                // The covariance was valid, so rounding in the reduction has spoilt it.
                found.invalid.push((members[index], Error::ill_conditioned().to_string()));
                found.log_value[members[index]] = f64::NAN;
            }
            // Backwards, so that the last row's factorisation is still at hand.
            for (index, &row) in members.iter().enumerate().rev() {
                if gradient && found.log_value[row].is_finite() {
                    pacer.tick()?;
                    reverse.load(row)?;
                    reverse.add(&BoxSlopes::of(&own, index, dim));
                }
            }
        }
        reverse.finish()?;
        found.unconverged.sort_unstable();
        found.invalid.sort_unstable();
        Ok(())
    }

    /// The rows, with those next to each other that can share a factorisation.
    fn rows_by_mask(&self, inputs: &Rows) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.count).collect();
        if inputs.share_matrices() {
            // Masks whose keys collide lose only time.
            rows.sort_by_cached_key(|&row| {
                let digits = (0..inputs.lower.length).map(inputs.roles(row));
                digits.fold(0u64, |key, role: Role| key.wrapping_mul(3).wrapping_add(role as u64))
            });
        }
        rows
    }
}

/// Whether quadrature takes the rows as they are. Dropping or ordering coordinates gains it nothing.
fn is_plain(inputs: &Rows) -> bool {
    let (dim, df) = (inputs.lower.length, inputs.df.data);
    let is_gaussian = || df.iter().all(|df| df.is_infinite());
    let all_vary = |cov: &[f64]| (0..dim).all(|i| cov[i * dim + i] != 0.0);
    inputs.rows.is_none()
        && inputs.observed.is_none()
        && (dim <= MAX_STUDENT_DIM || (dim <= MAX_DIM && is_gaussian()))
        && df.iter().all(|&df| df > 0.0)
        && inputs.cov.data.chunks_exact(dim * dim).all(all_vary)
}
