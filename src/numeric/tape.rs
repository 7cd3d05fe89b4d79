//! Reverse-mode derivatives of scalar formulas.
//!
//! A caller that mixes scalars with matrix steps unwinds the tape one stretch at a time, and does
//! the matrix steps' derivatives in between.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::smooth_step::SmoothStep;

/// A number on a tape or off it, so that one formula serves both.
pub trait Real:
    Copy
    + Add<Output = Self>
    + Add<f64, Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn sqrt(self) -> Self;
    fn ln(self) -> Self;
}

impl Real for f64 {
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    fn ln(self) -> Self {
        f64::ln(self)
    }
}

impl Real for Var<'_> {
    fn sqrt(self) -> Self {
        Var::sqrt(self)
    }

    fn ln(self) -> Self {
        Var::ln(self)
    }
}

/// The operations that made each [`Var`], in order.
pub struct Tape {
    /// Empty if nothing is recorded. Otherwise the first takes the derivatives of constants.
    steps: RefCell<Vec<Step>>,
    is_recording: bool,
}

#[derive(Clone, Copy, Default)]
struct Step {
    /// The place of each operand, and the derivative in it.
    operands: [(usize, f64); 2],
    adjoint: f64,
}

/// A number on a tape.
#[derive(Clone, Copy)]
pub struct Var<'t> {
    /// The number itself.
    pub value: f64,
    place: usize,
    tape: &'t Tape,
}

impl Tape {
    /// Without recording, variables are plain numbers and have no adjoints.
    pub fn new(is_recording: bool) -> Self {
        let steps = RefCell::new(vec![Step::default(); usize::from(is_recording)]);
        Self { steps, is_recording }
    }

    /// Whether derivatives can be taken.
    pub fn is_recording(&self) -> bool {
        self.is_recording
    }

    /// A number whose adjoint is wanted.
    #[inline]
    pub fn input(&self, value: f64) -> Var<'_> {
        self.record(value, [(0, 0.0); 2])
    }

    /// A number whose adjoint is not.
    #[inline]
    pub fn constant(&self, value: f64) -> Var<'_> {
        Var { value, place: 0, tape: self }
    }

    /// The place of the next variable.
    pub fn end(&self) -> usize {
        self.steps.borrow().len()
    }

    /// Passes the adjoints of the variables at these places on to their operands, last first.
    pub fn unwind(&self, places: std::ops::Range<usize>) {
        let mut steps = self.steps.borrow_mut();
        for place in places.rev() {
            let Step { operands, adjoint } = steps[place];
            // A branch that had no effect may have an infinite slope.
            if adjoint != 0.0 {
                for (operand, slope) in operands {
                    steps[operand].adjoint += adjoint * slope;
                }
            }
        }
    }

    #[inline]
    fn record(&self, value: f64, operands: [(usize, f64); 2]) -> Var<'_> {
        if !self.is_recording {
            return self.constant(value);
        }
        let mut steps = self.steps.borrow_mut();
        steps.push(Step { operands, adjoint: 0.0 });
        Var { value, place: steps.len() - 1, tape: self }
    }
}

impl Var<'_> {
    /// The derivative of the result in this variable, once all later ones are unwound.
    pub fn adjoint(self) -> f64 {
        self.tape.steps.borrow()[self.place].adjoint
    }

    /// Adds to that derivative.
    pub fn add_adjoint(self, slope: f64) {
        self.tape.steps.borrow_mut()[self.place].adjoint += slope;
    }

    /// A function of this variable, from its value and its slope.
    #[inline]
    pub fn map(self, value: f64, slope: f64) -> Self {
        self.tape.record(value, [(self.place, slope), (0, 0.0)])
    }

    /// A function of two variables, likewise.
    #[inline]
    pub fn map_with(self, other: Self, value: f64, slopes: [f64; 2]) -> Self {
        self.tape.record(value, [(self.place, slopes[0]), (other.place, slopes[1])])
    }

    /// `1 / x`.
    #[inline]
    pub fn recip(self) -> Self {
        let inverse = 1.0 / self.value;
        self.map(inverse, -inverse * inverse)
    }

    /// `x²`.
    #[inline]
    pub fn squared(self) -> Self {
        self.map(self.value * self.value, 2.0 * self.value)
    }

    /// `√x`.
    #[inline]
    pub fn sqrt(self) -> Self {
        let root = self.value.sqrt();
        self.map(root, 0.5 / root)
    }

    /// `ln x`.
    pub fn ln(self) -> Self {
        self.map(self.value.ln(), 1.0 / self.value)
    }

    /// `exp x`.
    pub fn exp(self) -> Self {
        let power = self.value.exp();
        self.map(power, power)
    }

    /// `1 / (1 + exp(-x))`.
    pub fn logistic(self) -> Self {
        let logistic = 1.0 / (1.0 + (-self.value).exp());
        self.map(logistic, logistic * (1.0 - logistic))
    }

    /// See [`SmoothStep`].
    pub fn smooth_step(self) -> Self {
        let step = SmoothStep::at(self.value);
        self.map(step.value, step.slope)
    }

    /// The variable, or that constant if it is greater.
    #[inline]
    pub fn at_least(self, least: f64) -> Self {
        if self.value >= least { self } else { self.tape.constant(least) }
    }
}

/// Implements an operator from the value and the two slopes that it has at `(a, b)`.
macro_rules! operator {
    ($name:ident, $method:ident, |$a:ident, $b:ident| $value:expr, $slopes:expr) => {
        impl $name for Var<'_> {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.value, other.value);
                self.map_with(other, $value, $slopes)
            }
        }

        impl $name<f64> for Var<'_> {
            type Output = Self;

            #[inline]
            fn $method(self, other: f64) -> Self {
                self.$method(self.tape.constant(other))
            }
        }

        impl<'t> $name<Var<'t>> for f64 {
            type Output = Var<'t>;

            #[inline]
            fn $method(self, other: Var<'t>) -> Var<'t> {
                other.tape.constant(self).$method(other)
            }
        }
    };
}

operator!(Add, add, |a, b| a + b, [1.0, 1.0]);
operator!(Sub, sub, |a, b| a - b, [1.0, -1.0]);
operator!(Mul, mul, |a, b| a * b, [b, a]);
operator!(Div, div, |a, b| a / b, [1.0 / b, -a / b / b]);

impl Neg for Var<'_> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.map(-self.value, -1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formula<'t>(x: Var<'t>, y: Var<'t>) -> Var<'t> {
        let ratio = (x.squared() + 2.0).sqrt() / (1.0 - y).recip();
        (ratio * y.logistic()).ln() - (-x).exp() * y.smooth_step() + x.at_least(5.0) * y
    }

    #[test]
    fn adjoints_match_differences() {
        let tape = Tape::new(true);
        let plain = Tape::new(false);
        let (x, y) = (tape.input(0.7), tape.input(0.3));
        formula(x, y).add_adjoint(1.0);
        tape.unwind(0..tape.end());
        let at = |x: f64, y: f64| formula(plain.input(x), plain.input(y)).value;
        let step = 1e-6;
        let by_x = (at(0.7 + step, 0.3) - at(0.7 - step, 0.3)) / (2.0 * step);
        let by_y = (at(0.7, 0.3 + step) - at(0.7, 0.3 - step)) / (2.0 * step);
        assert!((x.adjoint() - by_x).abs() < 1e-8 && (y.adjoint() - by_y).abs() < 1e-8);
    }
}
