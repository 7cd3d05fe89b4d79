//! Runs the recursion for a chain or a tree, whether it came as a precision or a covariance.

use super::choice::field::suits_recursion;
use super::gaussian::Request;
use crate::estimate::{Estimate, Shortfall};
use crate::quadrature::{Node, Quadrature, Tree};
use crate::{Result, Run};

/// A probability near 1 keeps at least this accuracy in its distance from 1, as the union sampler gives it.
const NEAR_ONE_RTOL: f64 = 0.01;

/// Random points do not come nearer than this, so a recursion that does is kept even if it misses `rtol`.
const BEYOND_SAMPLING: f64 = 1e-6;

/// The probability inside or outside. `None` if the recursion is too slow or too rough.
///
/// `rounding` gives what the nodes' own errors can do to a log probability.
pub fn by_recursion(
    nodes: Vec<Node>,
    rounding: impl Fn(f64) -> f64,
    request: Request,
    rtol: f64,
    run: &Run,
) -> Result<Option<Estimate>> {
    let Some(tree) = Tree::new(nodes, run)? else { return Ok(None) };
    let left = run.nanoseconds_left();
    if !suits_recursion(tree.size(), tree.cost(), left, request.is_one_of_many) {
        return Ok(None);
    }
    let within = |found: Quadrature, rtol: f64| {
        let inside =
            Estimate::from(Quadrature { error: found.error + rounding(found.log_value), ..found });
        let outside = inside.complement();
        let wanted = if request.complement { outside } else { inside };
        let keeps_distance = request.complement || outside.log_stderr <= NEAR_ONE_RTOL;
        (found.log_value.is_finite() && wanted.half_width() <= rtol && keeps_distance)
            .then_some(wanted)
    };
    let found = tree.probability(|found| within(found, rtol).is_some(), run)?;
    let rounded = |found| Estimate { shortfall: Some(Shortfall::Rounding), ..found };
    Ok(within(found, rtol).or_else(|| within(found, BEYOND_SAMPLING).map(rounded)))
}
