//! The way from independence to a correlation matrix, in panels of one SIMD vector of nodes.

use std::sync::LazyLock;

use crate::Matrix;
use crate::numeric::legendre::GaussLegendre;
use crate::numeric::simd::LANES;

/// The power of a panel's length that the error of the path follows.
pub const ORDER: f64 = 2.0 * LANES as f64;
/// The panels of a segment.
pub const PANELS: usize = 3;
/// The extreme eigenvalues count as at least this far from 1, which keeps the map regular.
const MIN_SPREAD: f64 = 0.05;

/// Gauss's collocation rule on `[0, 1]`.
pub struct Collocation {
    nodes: [f64; LANES],
    pub weights: [f64; LANES],
    /// For each node, its weights in the integrals from 0 up to every node.
    pub partial_weights: [[f64; LANES]; LANES],
}

pub static RULE: LazyLock<Collocation> = LazyLock::new(|| {
    let GaussLegendre { nodes, weights } = GaussLegendre::new(LANES);
    let lagrange = |own: usize, x: f64| -> f64 {
        let others = (0..LANES).filter(|&other| other != own);
        others.map(|other| (x - nodes[other]) / (nodes[own] - nodes[other])).product()
    };
    let integral = |own: usize, end: f64| {
        end * nodes.iter().zip(&weights).map(|(x, w)| w * lagrange(own, end * x)).sum::<f64>()
    };
    Collocation {
        nodes: std::array::from_fn(|node| nodes[node]),
        weights: std::array::from_fn(|node| weights[node]),
        partial_weights: std::array::from_fn(|own| {
            std::array::from_fn(|to| integral(own, nodes[to]))
        }),
    }
});

/// The correlations are multiplied by `t`, from 0 to 1. The matrix is singular at a `t` just beyond each end,
/// so panels are even in the log of its condition number, which sends both to infinity.
pub struct Path {
    /// Bounds on how far the eigenvalues are above 1, and below it.
    above: f64,
    below: f64,
    /// `ln((1 + above) / (1 - below))`, a bound on the log of the condition number.
    length: f64,
    /// The trace of the inverse correlation.
    pub stiffness: f64,
}

/// At the nodes of one panel.
pub struct Panel {
    pub t: [f64; LANES],
    /// The derivative of `t` in the panel's own variable.
    pub speed: [f64; LANES],
}

impl Path {
    /// `None` unless the matrix is definite.
    pub fn new(correlation: &Matrix) -> Option<Self> {
        let inverse = correlation.clone().cholesky()?.inverse();
        // No eigenvalue is farther from their mean than the root of their summed squares about it.
        let greatest = |matrix: &Matrix| {
            let mean = matrix.trace() / matrix.nrows() as f64;
            mean + (matrix.norm_squared() - mean * matrix.trace()).max(0.0).sqrt()
        };
        let above = (greatest(correlation) - 1.0).max(MIN_SPREAD);
        let below = (1.0 - 1.0 / greatest(&inverse)).max(MIN_SPREAD);
        Some(Self {
            above,
            below,
            length: above.ln_1p() - (-below).ln_1p(),
            stiffness: inverse.trace(),
        })
    }

    /// About the segments that bring the error of whole panels within the tolerance.
    pub fn segments_for(&self, tolerance: f64) -> usize {
        /// The width of the strip about the path in which the probabilities stay tame.
        const STRIP: f64 = 3.0;
        (self.length / STRIP * (-tolerance.ln() / ORDER).sinh()).ceil() as usize
    }

    /// The whole path in that many segments: each as one panel, and then as its two halves.
    pub fn segments(&self, count: usize) -> impl Iterator<Item = [Panel; PANELS]> {
        let step = self.length / count as f64;
        (0..count).map(move |segment| {
            [(0.0, 1.0), (0.0, 0.5), (0.5, 0.5)]
                .map(|(start, share)| self.panel(step * (segment as f64 + start), step * share))
        })
    }

    fn panel(&self, start: f64, length: f64) -> Panel {
        let rises = RULE.nodes.map(|node| (start + length * node).exp_m1());
        let spread = self.above + self.below;
        let divisor = |rise: f64| spread + self.below * rise;
        Panel {
            t: rises.map(|rise| rise / divisor(rise)),
            speed: rises.map(|rise| length * (1.0 + rise) * spread / divisor(rise).powi(2)),
        }
    }
}
