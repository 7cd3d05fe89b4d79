//! Finds the Markov tree behind some correlations, if there is one.
//!
//! In a tree each correlation is the product of those along the path, so the tree is the spanning one of
//! greatest correlations (Chow and Liu 1968). Prim's method adds a node at a time, and each is checked
//! against all before it. Most matrices fail at their third node.

use super::Node;
use crate::numeric::interval::Interval;
use crate::{Result, Run};

/// A correlation may miss its product by this much: what rounding leaves in a matrix that was computed.
const TOLERANCE: f64 = 1e-13;
/// A node with less noise is as good as a copy, and that tolerance could hide its true dependence.
const MIN_VARIANCE: f64 = 1e-6;

impl Node {
    /// What the rounding of their correlations can do to the log probability of such nodes.
    ///
    /// It moves each noise by a share, and the log by that share times the noise's square in the box.
    pub fn rounding_of_correlations(nodes: &[Self]) -> f64 {
        let own = |node: &Self| {
            let distance = node.limits.lower.max(-node.limits.upper).max(0.0) / node.deviation;
            (1.0 + distance * distance) / node.deviation.powi(2)
        };
        4.0 * f64::EPSILON * nodes.iter().map(own).sum::<f64>()
    }

    /// The nodes of variables of variance 1, or `None` if they make no tree.
    pub fn of_correlations(
        limits: &[Interval],
        correlation: impl Fn(usize, usize) -> f64,
        run: &Run,
    ) -> Result<Option<Vec<Self>>> {
        // Each variable that is left, with its strongest link: the other's place and their correlation.
        let mut left: Vec<(usize, Option<usize>, f64)> =
            (0..limits.len()).rev().map(|variable| (variable, None, 0.0)).collect();
        let mut variables: Vec<usize> = Vec::new();
        let mut nodes = Vec::new();
        let strength = |link: &(usize, Option<usize>, f64)| link.2.abs();
        while let Some(next) =
            (0..left.len()).max_by(|&a, &b| strength(&left[a]).total_cmp(&strength(&left[b])))
        {
            let (variable, parent, slope) = left.swap_remove(next);
            let variance = (1.0 - slope) * (1.0 + slope);
            let is_explained = |&earlier: &usize| {
                let by_parent = parent.map_or(0.0, |at| correlation(earlier, variables[at]));
                (correlation(earlier, variable) - slope * by_parent).abs() <= TOLERANCE
            };
            if variance < MIN_VARIANCE || !variables.iter().all(is_explained) {
                return Ok(None);
            }
            for link in &mut left {
                let found = correlation(link.0, variable);
                if found.abs() > strength(link) {
                    *link = (link.0, Some(nodes.len()), found);
                }
            }
            variables.push(variable);
            nodes.push(Self {
                parent,
                slope,
                deviation: variance.sqrt(),
                limits: limits[variable],
            });
            if nodes.len() % 16 == 0 {
                run.check()?;
            }
        }
        Ok(Some(nodes))
    }
}
