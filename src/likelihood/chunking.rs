//! How many members of a batch make a chunk.
//!
//! It looks only at which limits are finite or observed, so nearby inputs are cut alike.

use super::inputs::{Inputs, Role};
use super::source::Source;
use super::{Likelihood, integral};
use crate::boxes::Broadcast;
use crate::cost;

/// The numbers that the reduced covariances of a chunk may take.
const CHUNK_ENTRIES: usize = 1 << 22;
/// The work that a chunk should hold, in nanoseconds.
const CHUNK_COST: f64 = 3.0 * cost::UNIT;
/// The members from which the cost of a batch is estimated.
const SAMPLED_MEMBERS: usize = 32;
/// Members that share a factorisation should together take this many times as long as it does.
const WORK_PER_FACTORIZATION: f64 = 8.0;
/// But sharing still leaves this many chunks for the threads.
const MIN_CHUNKS: usize = 8;

/// How a batch is cut.
pub struct Chunking {
    pub members_at_once: usize,
    /// In nanoseconds.
    pub member_cost: f64,
}

/// The mean costs of a member, in nanoseconds, and the greatest dimension of an integral.
struct Workload {
    /// Of checking and factoring matrices, which members with one mask can share.
    factor_cost: f64,
    /// Of all else.
    own_cost: f64,
    max_limited: usize,
}

impl Chunking {
    pub fn new(settings: &Likelihood, count: usize, inputs: &Inputs<Source>) -> Self {
        if count == 1 {
            return Self { members_at_once: 1, member_cost: cost::UNIT };
        }
        let Workload { factor_cost, own_cost, max_limited } =
            Workload::sample(settings, count, inputs);
        let member_cost = own_cost + factor_cost;
        let mut at_once = (CHUNK_COST / member_cost) as usize;
        if settings.is_cov_checked
            && inputs.rows.as_ref().is_none_or(|rows| rows.pieces.is_shared())
        {
            let worth_sharing = (WORK_PER_FACTORIZATION * factor_cost / own_cost) as usize;
            at_once = at_once.max(worth_sharing.min(count.div_ceil(MIN_CHUNKS)));
        }
        Self {
            members_at_once: at_once.min(CHUNK_ENTRIES / max_limited.pow(2)).max(1),
            member_cost,
        }
    }
}

impl Workload {
    /// From evenly spaced members of the `count`.
    fn sample(settings: &Likelihood, count: usize, inputs: &Inputs<Source>) -> Self {
        let sampled = count.min(SAMPLED_MEMBERS);
        let dim = inputs.mean.pieces.length as f64;
        let mut total = Self { factor_cost: 0.0, own_cost: 0.0, max_limited: 1 };
        for member in (0..sampled).map(|index| index * count / sampled) {
            let one = inputs.map(|input| Broadcast { data: input.get(member), ..input.pieces });
            let observed = one.count(0, Role::Observed);
            let limited = one.count(0, Role::Limited);
            let used = (observed + limited) as f64;
            let width = if inputs.rows.is_some() { dim.max(used) } else { used };
            if limited > 0 {
                total.own_cost +=
                    integral::cost(limited, one.df.data[0].is_finite(), settings.points);
            }
            total.own_cost += cost::reading_a_member(width);
            if inputs.rows.is_some() || observed > 0 {
                total.own_cost += cost::REDUCING_A_MEMBER;
                total.factor_cost += cost::product(4.0 * used * width * width);
            }
            if !settings.is_cov_checked {
                total.factor_cost += cost::checking_a_covariance(dim);
            }
            total.max_limited = total.max_limited.max(limited);
        }
        total.factor_cost /= sampled as f64;
        total.own_cost /= sampled as f64;
        total
    }
}
