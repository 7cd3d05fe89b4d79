//! The probability of a box under a Gaussian Markov chain or tree, by recursion from the leaves.
//!
//! A node sends its parent the log probability of its whole subtree, at each point of the parent's grid.
//! A fit says where the grids must lie, and the change from one resolution to the next bounds the error.

mod grid;
mod message;
mod passes;
mod recognition;
#[cfg(test)]
mod tests;

use self::grid::{Extent, Grid, Resolution};
use self::passes::Passes;
use super::Quadrature;
use crate::numeric::interval::Interval;
use crate::rounding::propagation::{CoordinateFit, Marginals, Site};
use crate::{Result, Run, cost};

/// From the coarsest. Each gains about four digits on the one before.
const RESOLUTIONS: [Resolution; 3] = [
    Resolution { panel: 8.5, reach: 6.3 },
    Resolution { panel: 6.5, reach: 7.3 },
    Resolution { panel: 4.5, reach: 8.3 },
];
/// What rounding adds to a node's error, for each unit of its size in the exponents.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// Two resolutions may agree by chance, so each node with a grid adds this to the error of the log: in the
/// first comparison, and in the second.
const LEAST_ERRORS: [f64; 2] = [1e-11, 1e-14];

/// A variable that is `slope` times its parent, plus noise of its own.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// It comes before its children.
    pub parent: Option<usize>,
    /// 0 for a root.
    pub slope: f64,
    /// That of the noise.
    pub deviation: f64,
    pub limits: Interval,
}

/// One tree or several, with a grid placed for each node.
pub struct Tree {
    nodes: Vec<Node>,
    /// `None` for a leaf, which has a closed form.
    extents: Vec<Option<Extent>>,
    /// The size of the terms that cancel in the exponents.
    cancellation: f64,
}

impl Tree {
    /// No interval may be empty. `None` if the fit does not settle.
    pub fn new(nodes: Vec<Node>, run: &Run) -> Result<Option<Self>> {
        let nodes = without_idle_subtrees(nodes);
        let limits: Vec<_> = nodes.iter().map(|node| node.limits).collect();
        let mut passes = Passes::new(&nodes);
        let prior = passes.factor(&vec![Site::default(); nodes.len()], run)?;
        // Counting no copies keeps the fit narrow at a limit, where the grid must be fine.
        let fit = CoordinateFit::new(&limits, &prior, |_| f64::INFINITY, &mut passes, run)?;
        let mut from_children = vec![None; nodes.len()];
        for node in &nodes {
            if let Some(parent) = node.parent {
                *from_children[parent].get_or_insert(0.0) += (node.slope / node.deviation).powi(2);
            }
        }
        let mut cancellation = 0.0;
        let extent = |(index, node): (usize, &Node)| {
            let site = fit.sites[index];
            let distance = (site.center.abs() + prior[index].sqrt()) / node.deviation;
            cancellation += distance * (1.0 + site.slope.abs() * node.deviation);
            Some(Extent {
                limits: node.limits,
                center: site.center,
                widest: prior[index].sqrt(),
                // A site does not follow a limit far out in a tail, where the density is exponential.
                fitted: fit.variances[index].sqrt().min(1.0 / site.slope.abs()),
                finest: (node.deviation.powi(-2) + from_children[index]?).powf(-0.5),
            })
        };
        let extents = nodes.iter().enumerate().map(extent).collect();
        Ok(fit.is_settled.then_some(Self { nodes, extents, cancellation }))
    }

    /// The number of nodes that matter.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The nanoseconds that the first two resolutions take.
    pub fn cost(&self) -> f64 {
        let points = |extent: Extent| RESOLUTIONS[..2].iter().map(|&at| extent.points(at)).sum();
        let message = |node: &Node| node.parent.and_then(|at| self.extents[at]).map_or(1.0, points);
        cost::recursion(self.nodes.iter().map(message).sum())
    }

    /// Takes a finer resolution if `suffices` refuses the first result. The last one may not suffice either.
    pub fn probability(
        &self,
        suffices: impl Fn(Quadrature) -> bool,
        run: &Run,
    ) -> Result<Quadrature> {
        let compared = |coarse: f64, fine: f64, step: usize| {
            let rounding = ROUNDING * (self.cancellation + fine.abs());
            let least = LEAST_ERRORS[step] * self.extents.iter().flatten().count() as f64;
            Quadrature { log_value: fine, error: (fine - coarse).abs() + least + rounding }.capped()
        };
        let at = |resolution, run: &Run| self.log_probability(resolution, run);
        let logs = run.map(RESOLUTIONS[..2].to_vec(), self.cost(), at)?;
        let found = compared(logs[0], logs[1], 0);
        if suffices(found) {
            return Ok(found);
        }
        Ok(compared(logs[1], at(RESOLUTIONS[2], run)?, 1))
    }

    fn log_probability(&self, resolution: Resolution, run: &Run) -> Result<f64> {
        let mut grids: Vec<Option<Grid>> = self.nodes.iter().map(|_| None).collect();
        let mut constants = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if index % 16 == 15 {
                run.check()?;
            }
            let own = grids[index].take();
            let mut origin = None;
            let target = match node.parent {
                Some(parent) => grids[parent].get_or_insert_with(|| {
                    Grid::new(self.extents[parent].expect("a parent is no leaf"), resolution)
                }),
                None => origin.insert(Grid::origin()),
            };
            constants.push(message::send(node, own.as_ref(), target));
        }
        Ok(pairwise_sum(&constants))
    }
}

/// Its rounding grows only with the log of the length.
fn pairwise_sum(terms: &[f64]) -> f64 {
    match terms.split_at(terms.len() / 2) {
        ([], rest) => rest.iter().sum(),
        (first, second) => pairwise_sum(first) + pairwise_sum(second),
    }
}

/// A subtree with no limits has the probability 1.
fn without_idle_subtrees(nodes: Vec<Node>) -> Vec<Node> {
    let mut matters: Vec<bool> = nodes.iter().map(|node| !node.limits.is_line()).collect();
    for (index, node) in nodes.iter().enumerate().rev() {
        if let Some(parent) = node.parent {
            matters[parent] |= matters[index];
        }
    }
    let mut places = vec![0; nodes.len()];
    let mut kept = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.into_iter().enumerate().filter(|&(index, _)| matters[index]) {
        places[index] = kept.len();
        kept.push(Node { parent: node.parent.map(|parent| places[parent]), ..node });
    }
    kept
}
