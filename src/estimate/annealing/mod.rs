//! Annealed importance sampling (Neal 2001).
//!
//! A chain starts from an exact draw of `target · exp(-β₀ U)`, whose mass is known or easily
//! counted, and lowers `β` to 0. Each step adds `Δβ · U` to its log weight and then moves it. The
//! mean weight is unbiased however well the moves mix.

mod billiard;
mod cut_gaussian;
mod metropolis;
mod paths;
mod potential;
mod relaxation;
mod schedule;
mod surrogate;

pub use billiard::BilliardAnnealing;
pub use metropolis::MetropolisAnnealing;
pub use potential::Potential;
pub use relaxation::Relaxation;
pub use surrogate::SurrogateAnnealing;
