//! Samples a field in a box: sizes the populations by a pilot, and thins by their weights.

use super::Sampler;
use super::warm::{PILOT_CHAINS, Warm};
use crate::field::{Field, Populations, Proposal};
use crate::numeric::interval::Interval;
use crate::numeric::lattice::Lattice;
use crate::numeric::map::Map;
use crate::numeric::random::Seed;
use crate::numeric::statistics::mean_and_variance;
use crate::plan::choice::field::thinning;
use crate::run::Phase;
use crate::{Matrix, Result, Run, Vector};

/// The populations of one round of the pilot.
const PILOT_PASSES: usize = 32;
/// Of the log of a population's mean weight. About 1 is fastest (Pitt et al. 2012), but a chain then sticks for long at times.
const WANTED_VARIANCE: f64 = 0.25;
const ACCEPTED_VARIANCE: f64 = 0.4;
/// Beyond this, even the largest population does not mix.
const MAX_VARIANCE: f64 = 1.0;
/// A site that is fixed gets an interval this narrow, which conditions on it.
const SLIVER: f64 = 1e-100;

/// For limits in the field's units, none of them crossed. The points are in the user's, about `mean`.
pub fn field_sampler(
    field: &Field,
    mut limits: Vec<Interval>,
    mean: &[f64],
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    limits.iter_mut().for_each(|limits| limits.width = limits.width.max(SLIVER));
    let mut proposal = Proposal::new(field, &limits, true, run)?;
    proposal.allows_central = true;
    let (size, variance) = population_size(&proposal, run)?;
    // A chain accepts its first population, whatever it weighs.
    let mut states = Matrix::zeros(field.size() + 1, PILOT_CHAINS);
    states.row_mut(field.size()).fill(f64::NEG_INFINITY);
    let output = Map::Diagonal {
        scales: Vector::from_column_slice(&field.units),
        shift: Vector::from_column_slice(mean),
    };
    let mixes = variance <= MAX_VARIANCE && proposal.is_settled;
    let thin = thinning(variance.min(MAX_VARIANCE));
    let mut sampler =
        Warm::new("sequential", Populations { proposal, size }, (), states, thin, output);
    sampler.mixes = Some(mixes);
    Ok(Box::new(sampler))
}

/// The number of points, and the variance that the log of their mean weight should have.
fn population_size(proposal: &Proposal, run: &Run) -> Result<(f64, f64)> {
    let most = f64::from(Lattice::at_most(proposal.max_population(true)).size);
    let mut lattice = Lattice::at_least(1.0);
    for round in 0.. {
        let size = f64::from(lattice.size);
        run.report(Phase::new("tuning", round, "rounds"));
        let pass = |index: usize, run: &Run| {
            let stream = &mut Seed::PREPARATION.child(round).child(index).stream();
            Ok(proposal.population(lattice, false).pass(stream, run)?.log_mean())
        };
        let cost = PILOT_PASSES as f64 * size * proposal.cost();
        let logs = run.map((0..PILOT_PASSES).collect(), cost, pass)?;
        let variance = mean_and_variance(logs.into_iter()).1.min(f64::MAX);
        if variance <= ACCEPTED_VARIANCE || size == most {
            return Ok((size, variance));
        }
        let growth = (variance / WANTED_VARIANCE).min(8.0);
        lattice = Lattice::at_least((size * growth).min(most));
    }
    unreachable!("the size reaches its limit")
}
