//! Runs the recursion for a chain or a tree, whether it came as a precision or a covariance.

use super::choice::field::suits_recursion;
use crate::estimate::Estimate;
use crate::quadrature::{Node, Quadrature, Tree};
use crate::{Result, Run};

/// A probability near 1 keeps at least this accuracy in its distance from 1, as the union sampler gives it.
const NEAR_ONE_RTOL: f64 = 0.01;

/// The probability inside, or with `complement` outside. `None` if the recursion is too slow or too rough.
///
/// `rounding` is what the nodes themselves may be wrong by, in the log probability.
pub fn by_recursion(
    nodes: Vec<Node>,
    rounding: f64,
    complement: bool,
    rtol: f64,
    run: &Run,
) -> Result<Option<Estimate>> {
    let tree = Tree::new(nodes, run)?;
    let left = run.time_left().map_or(f64::INFINITY, |left| left.as_nanos() as f64);
    if !suits_recursion(tree.size(), tree.cost(), left) {
        return Ok(None);
    }
    let wanted = |found: Quadrature| {
        let inside = Estimate::from(Quadrature { error: found.error + rounding, ..found });
        let outside = inside.complement();
        let is_precise = match complement {
            true => outside.half_width() <= rtol,
            false => inside.half_width() <= rtol && outside.log_stderr <= NEAR_ONE_RTOL,
        };
        (is_precise && found.log_value.is_finite()).then_some(if complement {
            outside
        } else {
            inside
        })
    };
    Ok(wanted(tree.probability(|found| wanted(found).is_some(), run)?))
}
