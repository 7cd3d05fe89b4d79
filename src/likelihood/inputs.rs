//! The inputs of a likelihood, and the role that they give each coordinate.

use serde::{Deserialize, Serialize};

use super::slopes::PARTS;
use crate::boxes::Broadcast;

/// The boxes `lower <= A X <= upper`.
#[derive(Serialize, Deserialize)]
pub struct Inputs<T> {
    /// The lower limits, and the values of observed coordinates.
    pub lower: T,
    /// The upper limits.
    pub upper: T,
    /// The mean of `X`.
    pub mean: T,
    /// Its covariance or scale matrix.
    pub cov: T,
    /// `A`, row after row; by default the identity.
    pub rows: Option<T>,
    /// The degrees of freedom: infinite for the Gaussian, and NaN to mark a member as invalid.
    pub df: T,
    /// 1 for each coordinate that is known exactly, and 0 for the others.
    pub observed: Option<T>,
    /// The positions of the coordinates, in the order of integration.
    pub order: Option<T>,
    /// The member's factor in the gradient.
    pub weights: T,
}

impl<T> Inputs<T> {
    pub(super) fn map<'a, U>(&'a self, change: impl Fn(&'a T) -> U) -> Inputs<U> {
        Inputs {
            lower: change(&self.lower),
            upper: change(&self.upper),
            mean: change(&self.mean),
            cov: change(&self.cov),
            rows: self.rows.as_ref().map(&change),
            df: change(&self.df),
            observed: self.observed.as_ref().map(&change),
            order: self.order.as_ref().map(&change),
            weights: change(&self.weights),
        }
    }

    /// Those that have a gradient, in the order of [`super::slopes::Part`].
    pub(super) fn parts(&self) -> [Option<&T>; PARTS] {
        let Self { lower, upper, mean, cov, rows, df, .. } = self;
        [Some(lower), Some(upper), Some(mean), Some(cov), rows.as_ref(), Some(df)]
    }
}

/// The inputs of consecutive members.
pub type ChunkInputs<'a> = Inputs<Broadcast<&'a [f64]>>;

/// How a coordinate enters a member's likelihood.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Observed,
    Limited,
    Free,
}

impl ChunkInputs<'_> {
    /// Whether one `cov` and one `A` serve all members.
    pub(super) fn has_common_matrices(&self) -> bool {
        self.cov.is_shared() && self.rows.as_ref().is_none_or(Broadcast::is_shared)
    }

    /// The role of each coordinate of a member, as a function of its index.
    #[inline(always)]
    pub(super) fn roles(&self, member: usize) -> impl Fn(usize) -> Role {
        let (lower, upper) = (self.lower.get(member), self.upper.get(member));
        let observed = self.observed.as_ref().map(|observed| observed.get(member));
        move |i| {
            if observed.is_some_and(|observed| observed[i] != 0.0) {
                Role::Observed
            } else if lower[i] == f64::NEG_INFINITY && upper[i] == f64::INFINITY {
                Role::Free
            } else {
                Role::Limited
            }
        }
    }

    /// How many of a member's coordinates have that role.
    pub(super) fn count(&self, member: usize, wanted: Role) -> usize {
        let role = self.roles(member);
        (0..self.lower.length).filter(|&i| role(i) == wanted).count()
    }
}
