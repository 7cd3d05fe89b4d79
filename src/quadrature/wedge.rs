//! Finds the two rows that enclose the thinnest wedge.
//!
//! The mass of a wedge is proportional to its angle, which rounded normals keep only if one of them
//! is an axis. So the factorisations that feed quadrature take one of these rows first.

/// A smaller angle has lost two digits to cancellation.
const THIN: f64 = 1e-2;

/// Two rows whose normals are nearly parallel or opposite.
#[derive(Clone, Copy)]
pub struct Wedge {
    pub first: usize,
    /// The greater index.
    pub second: usize,
    pub angle: f64,
}

impl Wedge {
    /// Among `count` unit normals, if any two are thin.
    pub fn thinnest<'a>(count: usize, normal: impl Fn(usize) -> &'a [f64]) -> Option<Self> {
        let between = |first: usize, second: usize| {
            let entries = normal(first).iter().zip(normal(second));
            let gap = |sign: f64| entries.clone().map(|(a, b)| (a - sign * b).powi(2)).sum::<f64>();
            Self { first, second, angle: gap(1.0).min(gap(-1.0)).sqrt() }
        };
        let wedges =
            (0..count).flat_map(|second| (0..second).map(move |first| between(first, second)));
        wedges.filter(|wedge| wedge.angle < THIN).min_by(|a, b| a.angle.total_cmp(&b.angle))
    }

    /// Whether that row is one of the two.
    pub fn has(self, row: usize) -> bool {
        row == self.first || row == self.second
    }
}
