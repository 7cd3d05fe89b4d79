//! A Gaussian that changes one marginal at a time, and the derivative of all those changes.
//!
//! Giving variable `i` a new mean and variance moves the others along `d`, their regression on it:
//! the means by `Δmean · d`, and the covariance by `Δvariance · d d'`.

use super::in_scale::InScale;
use crate::numeric::linalg::{add_product, column, columns, product, view};
use crate::numeric::simd::{add_scaled, dot};
use crate::numeric::tape::{Tape, Var};
use crate::{Matrix, Result, Run};

/// Changes reach the covariance this many at a time, in one matrix product.
const DELAYED: usize = 32;
/// Rounding can take all of a variance that other variables' sites explain.
const MIN_VARIANCE: f64 = 1e-15;

/// The law of one variable.
#[derive(Clone, Copy)]
pub struct Marginal<'t> {
    pub mean: InScale<Var<'t>>,
    pub variance: Var<'t>,
}

enum Access<'t> {
    Read(Marginal<'t>),
    /// The change of the marginal, and the variance that it had.
    Change(Marginal<'t>, f64),
}

/// What happened to which variable.
struct Entry<'t> {
    access: Access<'t>,
    variable: usize,
    /// The tape's end by then.
    end: usize,
}

pub struct Posterior<'t> {
    tape: &'t Tape,
    /// Without the changes from `applied` on.
    cov: Matrix,
    /// Kept apart, since the covariance loses a small variance to cancellation.
    variances: Vec<f64>,
    means: InScale<Vec<f64>>,
    /// The regression of each change, one after another, and its change of variance.
    directions: Vec<f64>,
    gains: Vec<f64>,
    applied: usize,
    history: Vec<Entry<'t>>,
}

impl<'t> Posterior<'t> {
    pub fn new(correlation: Matrix, tape: &'t Tape) -> Self {
        let size = correlation.nrows();
        Self {
            tape,
            cov: correlation,
            variances: vec![1.0; size],
            means: InScale::splat(vec![0.0; size]),
            directions: Vec::with_capacity(size * DELAYED),
            gains: Vec::with_capacity(DELAYED),
            applied: 0,
            history: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn marginal(&mut self, variable: usize) -> Marginal<'t> {
        let marginal = Marginal {
            mean: InScale {
                constant: self.tape.input(self.means.constant[variable]),
                rate: self.tape.input(self.means.rate[variable]),
            },
            variance: self.tape.input(self.variances[variable].max(MIN_VARIANCE)),
        };
        self.note(Access::Read(marginal), variable);
        marginal
    }

    /// Replaces the marginal that was just read.
    #[inline(always)]
    pub fn replace(&mut self, variable: usize, old: Marginal<'t>, new: Marginal<'t>) {
        let size = self.variances.len();
        let change = Marginal {
            mean: new.mean.zip_map(old.mean, |new, old| new - old),
            variance: new.variance - old.variance,
        };
        self.note(Access::Change(change, old.variance.value), variable);

        let start = self.directions.len();
        self.directions.extend_from_slice(column(&self.cov, variable));
        let (earlier, direction) = self.directions.split_at_mut(start);
        for (earlier, gain) in earlier.chunks_exact(size).zip(&self.gains).skip(self.applied) {
            add_scaled(direction, gain * earlier[variable], earlier);
        }
        let gain = change.variance.value;
        let precision = 1.0 / old.variance.value;
        for (entry, variance) in direction.iter_mut().zip(&mut self.variances) {
            *entry *= precision;
            *variance += gain * *entry * *entry;
        }
        direction[variable] = 1.0;
        self.variances[variable] = new.variance.value;
        for (means, shift) in self.means.terms_mut().into_iter().zip(change.mean.terms()) {
            add_scaled(means, shift.value, direction);
        }
        self.gains.push(gain);
        if self.gains.len() == self.applied + DELAYED {
            self.apply_changes();
        }
    }

    #[inline(always)]
    fn note(&mut self, access: Access<'t>, variable: usize) {
        if self.tape.is_recording() {
            self.history.push(Entry { access, variable, end: self.tape.end() });
        }
    }

    fn apply_changes(&mut self) {
        let size = self.variances.len();
        let directions = &self.directions[self.applied * size..];
        let gains = &self.gains[self.applied..];
        let scaled = Matrix::from_fn(size, DELAYED, |i, j| gains[j] * directions[j * size + i]);
        let directions = columns(directions, size, DELAYED);
        add_product(self.cov.as_mut_slice(), 1.0, view(&scaled), directions.transpose());
        if !self.tape.is_recording() {
            self.directions.clear();
            self.gains.clear();
        }
        self.applied = self.gains.len();
    }

    /// Unwinds the whole tape, and gives the symmetric gradient in the first covariance.
    #[inline(always)]
    pub fn pull_back(self, run: &Run) -> Result<Matrix> {
        let size = self.variances.len();
        let mut adjoints = Adjoints {
            cov: Matrix::zeros(size, size),
            columns: Vec::with_capacity(size * DELAYED),
            variables: Vec::with_capacity(DELAYED),
            variances: vec![0.0; size],
            means: InScale::splat(vec![0.0; size]),
        };
        let mut unwound = self.tape.end();
        let mut changes = self.gains.len();
        // `adjoints.cov` times the directions from `first` on.
        let mut first = changes;
        let mut images = Matrix::zeros(0, 0);
        for Entry { access, variable, end } in self.history.into_iter().rev() {
            self.tape.unwind(end..unwound);
            unwound = end;
            match access {
                Access::Read(marginal) => adjoints.read(variable, marginal),
                Access::Change(change, variance) => {
                    if changes == first {
                        run.check()?;
                        adjoints.apply_columns();
                        first = changes.saturating_sub(DELAYED);
                        let directions = &self.directions[first * size..changes * size];
                        let directions = columns(directions, size, changes - first);
                        images = product(view(&adjoints.cov), directions, run)?;
                    }
                    changes -= 1;
                    let direction = &self.directions[changes * size..][..size];
                    let image = column(&images, changes - first);
                    adjoints.change(variable, change, variance, direction, image);
                }
            }
        }
        self.tape.unwind(0..unwound);
        adjoints.apply_columns();
        for (variable, slope) in adjoints.variances.iter().enumerate() {
            adjoints.cov[(variable, variable)] += slope;
        }
        Ok(adjoints.cov)
    }
}

/// The gradient in a posterior as it was at some point of its history.
struct Adjoints {
    /// Symmetric, with a zero diagonal, and without the `columns` of those `variables`.
    cov: Matrix,
    columns: Vec<f64>,
    variables: Vec<usize>,
    variances: Vec<f64>,
    means: InScale<Vec<f64>>,
}

impl Adjoints {
    #[inline(always)]
    fn read(&mut self, variable: usize, marginal: Marginal) {
        self.variances[variable] += marginal.variance.adjoint();
        for (means, mean) in self.means.terms_mut().into_iter().zip(marginal.mean.terms()) {
            means[variable] += mean.adjoint();
        }
    }

    /// Undoes one change. With `G` the gradient in the whole covariance and `g` that in the means,
    /// the gradients are `d' G d` in `Δvariance`, `g' d` in `Δmean`, and
    /// `2 Δvariance G d + Δmean g` in `d`. `image` is `cov` times `d`.
    #[inline(always)]
    fn change(
        &mut self,
        variable: usize,
        change: Marginal,
        variance: f64,
        direction: &[f64],
        image: &[f64],
    ) {
        let size = direction.len();
        let start = self.columns.len();
        self.columns.extend_from_slice(image);
        let (later, own) = self.columns.split_at_mut(start);
        for (later, &other) in later.chunks_exact(size).zip(&self.variables) {
            add_scaled(own, 0.5 * direction[other], later);
            own[other] += 0.5 * dot(later, direction);
        }
        for ((own, by_variance), entry) in own.iter_mut().zip(&self.variances).zip(direction) {
            *own += by_variance * entry;
        }
        change.variance.add_adjoint(dot(own, direction));
        // From here `own` is the gradient in the variable's covariances, `variance · direction`.
        let factor = 2.0 * change.variance.value / variance;
        own.iter_mut().for_each(|entry| *entry *= factor);
        for (means, shift) in self.means.terms().into_iter().zip(change.mean.terms()) {
            shift.add_adjoint(dot(means, direction));
            add_scaled(own, shift.value / variance, means);
        }
        own[variable] = 0.0;
        self.variances[variable] -= dot(own, direction);
        self.variables.push(variable);
    }

    fn apply_columns(&mut self) {
        for (slopes, &variable) in self.columns.chunks_exact(self.cov.nrows()).zip(&self.variables)
        {
            for (other, slope) in slopes.iter().enumerate() {
                self.cov[(other, variable)] += 0.5 * slope;
                self.cov[(variable, other)] += 0.5 * slope;
            }
        }
        self.columns.clear();
        self.variables.clear();
    }
}
