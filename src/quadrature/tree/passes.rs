//! The marginals of a tree times Gaussian sites, by one pass up to the root and one down.

use super::Node;
use crate::rounding::propagation::{Marginals, Site};
use crate::{Result, Run};

pub struct Passes<'a> {
    nodes: &'a [Node],
    /// The share of each node's noise that its own site and its subtree leave.
    shrinkages: Vec<f64>,
}

impl<'a> Passes<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        Self { nodes, shrinkages: vec![1.0; nodes.len()] }
    }
}

impl Marginals for Passes<'_> {
    fn factor(&mut self, sites: &[Site], _: &Run) -> Result<Vec<f64>> {
        let mut precisions: Vec<f64> = sites.iter().map(|site| site.precision).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            self.shrinkages[index] = 1.0 / (1.0 + precisions[index] * node.deviation.powi(2));
            if let Some(parent) = node.parent {
                precisions[parent] +=
                    node.slope.powi(2) * self.shrinkages[index] * precisions[index];
            }
        }
        let mut variances = Vec::with_capacity(sites.len());
        for (node, shrinkage) in self.nodes.iter().zip(&self.shrinkages) {
            let inherited = node.parent.map_or(0.0, |at| node.slope.powi(2) * variances[at]);
            variances.push(shrinkage * (node.deviation.powi(2) + shrinkage * inherited));
        }
        Ok(variances)
    }

    fn response(&self, mut slopes: Vec<f64>) -> Vec<f64> {
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                slopes[parent] += node.slope * self.shrinkages[index] * slopes[index];
            }
        }
        let mut means = Vec::with_capacity(slopes.len());
        for (node, shrinkage, slope) in itertools::izip!(self.nodes, &self.shrinkages, slopes) {
            let inherited = node.parent.map_or(0.0, |at| node.slope * means[at]);
            means.push(shrinkage * (inherited + node.deviation.powi(2) * slope));
        }
        means
    }
}
