//! Fits the proposal for a Student t's scale `s`, between the sweeps over the sites.
//!
//! With the sites tied to their limits, the box scaled by `s` has a log probability of about
//! `K ln s - B s - Q s² / 2`. Adding the scale's own `df (ln s - s² / 2)` gives a mode in closed form.

use super::in_scale::InScale;
use crate::numeric::tape::{Tape, Var};
use crate::sequential::scale::{HEAVIER, LOGISTIC, MAX_RIGHT, Scale, Tails};

/// How one variable's probability follows the scale.
#[derive(Clone, Copy)]
pub struct Stretch<'t> {
    /// The limit that binds, or a point between two that do.
    pub limit: Var<'t>,
    /// Its part of `K`: 1 for a narrow interval, and 0 for a one-sided one.
    pub power: Var<'t>,
    /// How fast that falls with `ln s`.
    pub bend: Var<'t>,
}

pub struct ScaleFit<'t> {
    pub df: Var<'t>,
    pub likeliest: Var<'t>,
    /// The slope of the log density of `ln s` far to the left, and its curvature at the mode.
    left_slope: Var<'t>,
    curvature: Var<'t>,
    tails: Tails<Var<'t>>,
    zero: Var<'t>,
}

impl<'t> ScaleFit<'t> {
    /// For the whole space.
    pub fn new(df: f64, tape: &'t Tape) -> Self {
        let df = tape.input(df);
        let likeliest = tape.constant(1.0);
        let zero = tape.constant(0.0);
        let tails = tails(likeliest, df, df * 2.0);
        Self { df, likeliest, left_slope: df, curvature: df * 2.0, tails, zero }
    }

    /// Moves that `step` of the way to the mode, and returns the divergence of the move. Each variable
    /// comes with its site's slope at the mean.
    pub fn update(
        &mut self,
        variables: impl Iterator<Item = (Stretch<'t>, InScale<Var<'t>>)>,
        step: Var<'t>,
    ) -> Var<'t> {
        let mut power = self.df;
        let mut linear = self.zero;
        let mut quadratic = self.zero;
        let mut bend = self.zero;
        for (stretch, pull) in variables {
            power = power + stretch.power;
            bend = bend + stretch.bend;
            linear = linear + stretch.limit * pull.constant;
            quadratic = quadratic + stretch.limit * pull.rate;
        }
        let quadratic = self.df + quadratic.at_least(0.0);
        let root = (linear.squared() + quadratic * power * 4.0).sqrt();
        let mode = match linear.value > 0.0 {
            true => power * 2.0 / (root + linear),
            false => (root - linear) / (quadratic * 2.0),
        };
        let curvature = power + quadratic * mode.squared();
        let log_move = (mode / self.likeliest).ln() * step * curvature / (curvature + bend);
        self.likeliest = self.likeliest * log_move.exp();
        self.left_slope = self.left_slope + step * (power - self.left_slope);
        self.curvature = self.curvature + step * (curvature - self.curvature);
        self.tails = tails(self.likeliest, self.left_slope, self.curvature);
        log_move.squared() * curvature * 0.5
    }

    pub fn proposal(&self) -> Scale {
        let Tails { location, left, right } = self.tails;
        let tails = Tails { location: location.value, left: left.value, right: right.value };
        Scale::with_tails(self.df.value, tails, self.likeliest.value)
    }

    pub fn add_adjoints(&self, slopes: Tails<f64>) {
        self.tails.location.add_adjoint(slopes.location);
        self.tails.left.add_adjoint(slopes.left);
        self.tails.right.add_adjoint(slopes.right);
    }
}

/// The tails that [`Scale::new`] chooses, with a 4-norm for its maximum and a 2-norm of reciprocals
/// for its minimum, since a kink would show in the likelihood.
fn tails<'t>(likeliest: Var<'t>, left_slope: Var<'t>, curvature: Var<'t>) -> Tails<Var<'t>> {
    let spread = LOGISTIC / curvature.sqrt();
    let heavy = HEAVIER / left_slope;
    let left = spread * (1.0 + (heavy / spread).squared().squared()).sqrt().sqrt();
    let right = spread / (1.0 + spread.squared() * MAX_RIGHT.powi(-2)).sqrt();
    Tails::with_mode(likeliest.ln(), left, right)
}
