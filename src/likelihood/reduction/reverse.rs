//! Takes the gradient of a member's plain box back through its reduction, to the inputs.
//!
//! The gradient in the matrices is linear in a few terms of each member. So members that share a
//! factorisation, and of which only the sum is wanted, share one pass through the matrices too.

use super::Reduction;
use crate::likelihood::conditional::CovTerms;
use crate::likelihood::integral::Likelihoods;
use crate::likelihood::slopes::{Part, Slopes};
use crate::numeric::linalg::in_place::{accumulate, multiply};
use crate::numeric::linalg::{column, transposed, view};
use crate::numeric::simd::add_scaled;
use crate::{Matrix, Result};

/// The gradient of one plain box; by default, of one with no coordinates.
#[derive(Default)]
pub struct BoxSlopes<'a> {
    lower: &'a [f64],
    upper: &'a [f64],
    mean: &'a [f64],
    cov: &'a [f64],
    df: f64,
}

impl<'a> BoxSlopes<'a> {
    pub fn of(found: &'a Likelihoods, index: usize, dim: usize) -> Self {
        let piece = |all: &'a [f64], length: usize| &all[index * length..][..length];
        Self {
            lower: piece(&found.lower, dim),
            upper: piece(&found.upper, dim),
            mean: piece(&found.mean, dim),
            cov: piece(&found.cov, dim * dim),
            df: found.df[index],
        }
    }
}

/// Adds the gradients of one member after another to `out`.
pub struct Reverse<'a, 'b> {
    pub reduction: Reduction<'a>,
    out: &'b mut Slopes,
    /// Whether the matrices need no gradient for each member.
    is_summed: bool,
    /// Those of the members that have not yet passed through the matrices, if there are any.
    terms: CovTerms,
    has_terms: bool,
    /// In the means and the covariance of the selected coordinates.
    by_means: Vec<f64>,
    by_joint: Matrix,
    scratch: Matrix,
}

impl<'a, 'b> Reverse<'a, 'b> {
    pub fn new(reduction: Reduction<'a>, out: &'b mut Slopes) -> Self {
        let is_summed = !out.wants_each(Part::Cov) && !out.wants_each(Part::Rows);
        let (terms, by_means, by_joint, scratch) = Default::default();
        Self { reduction, out, is_summed, terms, has_terms: false, by_means, by_joint, scratch }
    }

    /// Reduces that member, and returns the log of the factor on its plain box.
    pub fn load(&mut self, member: usize) -> Result<f64> {
        let is_factored = self.reduction.select(member);
        if !(is_factored && self.is_summed) {
            self.pass_matrices()?;
        }
        self.reduction.reduce(member, is_factored)
    }

    /// Takes the gradient of the plain box of the loaded member, whose likelihood is positive.
    pub fn add(&mut self, slopes: &BoxSlopes) {
        let member = self.reduction.member;
        let weight = self.reduction.inputs.weights.get(member)[0];
        let own = &mut self.reduction.own;
        let known = own.selection.known;
        let size = own.selection.coordinates.len();
        let dim = own.varying.len();

        self.by_means.clear();
        self.by_means.resize(size, 0.0);
        let mut by_scale = 0.0;
        for (position, &j) in own.varying.iter().enumerate() {
            self.by_means[known + j] = slopes.mean[position];
            if known > 0 && own.density.df.is_finite() {
                let cov = column(own.conditional.cov(), j);
                let pairs = own.varying.iter().zip(&slopes.cov[position * dim..]);
                by_scale += pairs.map(|(&i, slope)| slope * cov[i]).sum::<f64>();
            }
        }
        let by_distance = own.density.by_distance(own.distance, by_scale);
        if known > 0 {
            own.conditional.pull_back_means(&mut self.by_means, &mut own.residuals, by_distance);
        }
        if let Some((target, factor)) = self.out.target(Part::Df, member, weight) {
            let of_density =
                if known > 0 { own.density.by_df(own.distance, by_scale) } else { 0.0 };
            target[0] += factor * (slopes.df + of_density);
        }
        self.add_limits(slopes, weight);
        self.add_mean(weight);
        self.keep_terms(slopes, by_distance, if self.is_summed { weight } else { 1.0 });
    }

    /// Completes the gradients.
    pub fn finish(mut self) -> Result<()> {
        self.pass_matrices()?;
        if self.reduction.inputs.rows.is_some() {
            self.out.symmetrize(self.reduction.inputs.mean.length);
        }
        Ok(())
    }

    fn add_limits(&mut self, slopes: &BoxSlopes, weight: f64) {
        let Reduction { own, member, .. } = &self.reduction;
        let (observed, limited) = own.selection.coordinates.split_at(own.selection.known);
        for (part, by_limit) in [(Part::Lower, slopes.lower), (Part::Upper, slopes.upper)] {
            let Some((target, factor)) = self.out.target(part, *member, weight) else { continue };
            for (&index, slope) in own.varying.iter().zip(by_limit) {
                target[limited[index]] += factor * slope;
            }
        }
        if let Some((target, factor)) = self.out.target(Part::Lower, *member, weight) {
            scatter(target, -factor, &self.by_means, observed);
        }
    }

    /// From the means of the selected coordinates to `mean`, and to `A` as its factor.
    fn add_mean(&mut self, weight: f64) {
        let Reduction { own, member, inputs, .. } = &self.reduction;
        if let Some((target, factor)) = self.out.target(Part::Mean, *member, weight) {
            if inputs.rows.is_none() {
                return scatter(target, factor, &self.by_means, &own.selection.coordinates);
            }
            for (j, slope) in self.by_means.iter().enumerate() {
                add_scaled(target, factor * slope, column(&own.normals, j));
            }
        }
        if let Some((target, factor)) = self.out.target(Part::Rows, *member, weight) {
            let mean = inputs.mean.get(*member);
            for (&i, slope) in own.selection.coordinates.iter().zip(&self.by_means) {
                add_scaled(&mut target[i * mean.len()..], factor * slope, mean);
            }
        }
    }

    fn keep_terms(&mut self, slopes: &BoxSlopes, by_distance: f64, weight: f64) {
        if weight == 0.0 || !(self.out.wants(Part::Cov) || self.out.wants(Part::Rows)) {
            return;
        }
        let own = &self.reduction.own;
        let limited = own.selection.coordinates.len() - own.selection.known;
        if !std::mem::replace(&mut self.has_terms, true) {
            self.terms.clear(limited);
        }
        let factor = weight * own.density.scale(own.distance);
        scatter_square(
            self.terms.by_remainder.as_mut_slice(),
            limited,
            factor,
            slopes.cov,
            &own.varying,
        );
        if own.selection.known > 0 {
            self.terms.add(weight, &self.by_means, &own.residuals, by_distance);
        }
    }

    /// From the terms to the covariance of the selected coordinates, and on to `cov` and `A`.
    fn pass_matrices(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.has_terms) {
            return Ok(());
        }
        let Reduction { own, member, inputs, run, .. } = &mut self.reduction;
        let dim = inputs.mean.length;
        let coordinates = &own.selection.coordinates;
        let weight = if self.is_summed { 1.0 } else { inputs.weights.get(*member)[0] };
        own.conditional.pull_back_cov(&self.terms, &mut self.by_joint, run)?;
        if let Some((target, factor)) = self.out.target(Part::Cov, *member, weight) {
            if inputs.rows.is_none() {
                scatter_square(target, dim, factor, self.by_joint.as_slice(), coordinates);
                return Ok(());
            }
            multiply(&mut self.scratch, view(&own.normals), view(&self.by_joint), run)?;
            accumulate(target, factor, view(&self.scratch), transposed(&own.normals), run)?;
        }
        if let Some((target, factor)) = self.out.target(Part::Rows, *member, weight) {
            multiply(&mut self.scratch, view(&own.cov_normals), view(&self.by_joint), run)?;
            for (j, &i) in coordinates.iter().enumerate() {
                add_scaled(&mut target[i * dim..], 2.0 * factor, column(&self.scratch, j));
            }
        }
        Ok(())
    }
}

/// Adds `factor` times the leading `values` at those places.
#[inline(always)]
fn scatter(target: &mut [f64], factor: f64, values: &[f64], places: &[usize]) {
    for (&place, value) in places.iter().zip(values) {
        target[place] += factor * value;
    }
}

/// The same along both axes of a matrix of that size.
#[inline(always)]
fn scatter_square(target: &mut [f64], size: usize, factor: f64, values: &[f64], places: &[usize]) {
    for (index, &place) in places.iter().enumerate() {
        scatter(&mut target[place * size..], factor, &values[index * places.len()..], places);
    }
}
