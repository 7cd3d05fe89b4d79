//! Gauss-Legendre panels over the range where one node of a tree has any mass.

use std::sync::LazyLock;

use crate::numeric::interval::Interval;
use crate::numeric::legendre::GaussLegendre;
use crate::numeric::simd::LANES;

const PANEL_POINTS: usize = 2 * LANES;

#[derive(Clone, Copy)]
pub struct Resolution {
    /// The width of a panel, in a node's finest deviations.
    pub panel: f64,
    /// A grid ends where the tail beyond is that of this many Gaussian deviations.
    pub reach: f64,
}

/// What is known of a node's distribution within the box.
#[derive(Clone, Copy)]
pub struct Extent {
    pub limits: Interval,
    /// The fit's mean.
    pub center: f64,
    /// The deviation with no limits. Cutting by a convex set leaves no tail about the mean heavier.
    pub widest: f64,
    /// The fit's deviation. A log-concave density falls at least exponentially on this scale.
    pub fitted: f64,
    /// The deviation given all neighbours. No integrand's log curves more sharply.
    pub finest: f64,
}

impl Extent {
    fn range(self, resolution: Resolution) -> Interval {
        let reach = resolution.reach;
        let radius = (reach * self.widest).min(reach * reach * self.fitted);
        let center = self.center.clamp(self.limits.lower, self.limits.upper);
        self.limits.intersect(Interval::new(center - radius, center + radius))
    }

    /// About the number in a grid.
    pub fn points(self, resolution: Resolution) -> f64 {
        let panels = self.range(resolution).width / (resolution.panel * self.finest);
        PANEL_POINTS as f64 * (panels + 1.0)
    }

    /// The widths of the panels. They start small at a limit that the mass is pressed against.
    fn panels(self, range: Interval, resolution: Resolution) -> Vec<f64> {
        let widest = resolution.panel * self.finest;
        let mut left = range.width;
        let mut graded = |is_limit: bool| {
            let mut widths = Vec::new();
            let mut width = 2.0 * resolution.panel * self.fitted;
            while is_limit && width < widest && 1.5 * width < left {
                widths.push(width);
                left -= width;
                width *= 2.0;
            }
            widths
        };
        let mut widths = graded(range.lower == self.limits.lower);
        let last = graded(range.upper == self.limits.upper);
        let count = (left / widest).ceil().max(1.0);
        widths.extend(std::iter::repeat_n(left / count, count as usize));
        widths.extend(last.into_iter().rev());
        widths
    }
}

/// A node's points, in increasing order. Their number is a multiple of [`LANES`].
pub struct Grid {
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
    /// The sum of the children's messages so far.
    pub logs: Vec<f64>,
}

impl Grid {
    pub fn new(extent: Extent, resolution: Resolution) -> Self {
        static RULE: LazyLock<GaussLegendre> = LazyLock::new(|| GaussLegendre::new(PANEL_POINTS));
        let range = extent.range(resolution);
        let widths = extent.panels(range, resolution);
        let count = widths.len() * PANEL_POINTS;
        let (mut points, mut weights) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut start = 0.0;
        for width in widths {
            points.extend(RULE.nodes.iter().map(|node| range.lower + (start + width * node)));
            weights.extend(RULE.weights.iter().map(|weight| width * weight));
            start += width;
        }
        Self { points, weights, logs: vec![0.0; count] }
    }

    /// What a root sends its message to.
    pub fn origin() -> Self {
        Self { points: vec![0.0; LANES], weights: Vec::new(), logs: vec![0.0; LANES] }
    }
}
