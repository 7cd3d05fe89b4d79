//! How a Gaussian fit follows a Student t's scale.
//!
//! The fit is made at the likeliest scale and on either side of it. Its precision stays that of the
//! first, and its slopes and mean are interpolated through all three. A noncentral t has more fits, which
//! they follow by least squares.

mod marginal;
mod noncentral;

use self::marginal::{Marginal, Probe};
use super::ordering::Staircase;
use super::scale::Scale;
use crate::body::Slabs;
use crate::numeric::noncentrality::Noncentrality;
use crate::rounding::propagation::{Fit, Prior, Site};
use crate::{Matrix, Result, Run, Vector};

/// The rates at which a fit moves with each of [`Scale::shifts`].
#[derive(Clone, Debug)]
pub struct Drift {
    scale: Scale,
    /// Those of each site's slope and centre.
    site_rates: [Vec<Site>; 2],
    /// Those of the fit's mean.
    pub mean_rates: [Vector; 2],
    /// The fraction of each row's precision that its site gives. The row's probability grows as that
    /// power of the scale.
    pub pinned: Vec<f64>,
}

/// The sites at a scale other than the likeliest, and how much it matters to follow them.
struct Anchor {
    log_scale: f64,
    sites: Vec<Site>,
    weight: f64,
}

/// The rates of the slopes and centres that take the sites at the `mode` nearest to the anchors.
///
/// At each anchor `change = rate[0] shift[0] + rate[1] shift[1]`, by least squares. Two anchors are met
/// exactly. With fewer the sites stay where they are.
fn site_rates(mode: &[Site], anchors: &[Anchor], scale: &Scale) -> [Vec<Site>; 2] {
    let shifts: Vec<_> = anchors.iter().map(|at| scale.shifts(at.log_scale.exp())).collect();
    let minor = |i: usize, j: usize| shifts[i][0] * shifts[j][1] - shifts[i][1] * shifts[j][0];
    // The solution is a mean of those for each pair, by Cramer's rule, weighted by their squared
    // determinants (Jacobi 1841). Unlike the normal equations, that does not square the condition.
    let mut factors = vec![[0.0; 2]; anchors.len()];
    let mut total = 0.0;
    for (i, j) in (0..anchors.len()).flat_map(|i| (0..anchors.len()).map(move |j| (i, j))) {
        let weight = anchors[i].weight * anchors[j].weight * minor(i, j);
        factors[i][0] += weight * shifts[j][1];
        factors[i][1] -= weight * shifts[j][0];
        total += weight * minor(i, j) / 2.0;
    }
    [0, 1].map(|term| {
        let rate = |row: usize, of: fn(&Site) -> f64| {
            let part = |(anchor, factors): (&Anchor, &[f64; 2])| {
                factors[term] * (of(&anchor.sites[row]) - of(&mode[row]))
            };
            let sum: f64 = anchors.iter().zip(&factors).map(part).sum();
            if total > 0.0 { sum / total } else { 0.0 }
        };
        let rates_of_row = |row| Site {
            slope: rate(row, |site| site.slope),
            center: rate(row, |site| site.center),
            ..mode[row]
        };
        (0..mode.len()).map(rates_of_row).collect()
    })
}

impl Drift {
    /// Finds the most likely scale of the points in the slabs, and the fit there.
    pub fn new(slabs: &Slabs, df: f64, tolerance: f64, run: &Run) -> Result<(Self, Fit)> {
        let marginal = Marginal::new(slabs, df, tolerance, run)?;
        let scale =
            Scale::new(df, marginal.mode.log_scale, marginal.deviation, marginal.left_slope);
        let anchors = [marginal.below, marginal.above].map(|Probe { log_scale, fit, .. }| Anchor {
            log_scale,
            sites: fit.sites,
            weight: 1.0,
        });
        Ok(Self::through(scale, &slabs.normals, marginal.mode.fit, &anchors))
    }

    /// The same for a noncentral t, whose slabs have an interior at the scale `start`.
    pub fn noncentral(
        slabs: &Slabs,
        noncentrality: &Noncentrality,
        df: f64,
        start: f64,
        tolerance: f64,
        run: &Run,
    ) -> Result<(Self, Fit)> {
        let search = noncentral::Search { slabs, noncentrality, df, tolerance, run };
        let noncentral::Survey { scale, fit, anchors } = search.survey(start)?;
        Ok(Self::through(scale, &slabs.normals, fit, &anchors))
    }

    fn through(scale: Scale, normals: &Matrix, fit: Fit, anchors: &[Anchor]) -> (Self, Fit) {
        let rates = site_rates(&fit.sites, anchors, &scale);
        let pinned = fit.strengths().collect();
        (Self::with_rates(scale, pinned, normals, &fit, rates), fit)
    }

    /// The same drift for the slabs in a new order and new coordinates, where they have that fit.
    pub fn reordered(&self, staircase: &Staircase, fit: &Fit) -> Self {
        let reordered = |rates: &Vec<Site>| staircase.order.iter().map(|&row| rates[row]).collect();
        let site_rates = self.site_rates.each_ref().map(reordered);
        let pinned = staircase.order.iter().map(|&row| self.pinned[row]).collect();
        Self::with_rates(self.scale, pinned, &staircase.slabs.normals, fit, site_rates)
    }

    fn with_rates(
        scale: Scale,
        pinned: Vec<f64>,
        normals: &Matrix,
        fit: &Fit,
        mut rates: [Vec<Site>; 2],
    ) -> Self {
        // A mean is linear in the slopes and centres, so its rates follow from theirs in the same way.
        let mean_rates =
            rates.each_mut().map(|rates| fit.mean_with(normals, &Prior::Gaussian, rates));
        Self { scale, site_rates: rates, mean_rates, pinned }
    }

    /// The degrees of freedom.
    pub fn df(&self) -> f64 {
        self.scale.df
    }

    /// The scale at which the fit was made.
    pub fn reference(&self) -> f64 {
        self.scale.reference
    }

    /// About the standard deviation of the log of the scale, near its mode.
    pub fn log_deviation(&self) -> f64 {
        (2.0 * (self.df() + self.pinned.iter().sum::<f64>())).powf(-0.5)
    }

    /// The rates of one row's slope and centre.
    pub fn of_row(&self, row: usize) -> [Site; 2] {
        self.site_rates.each_ref().map(|rates| rates[row])
    }

    /// The scale, weighted by the change of the fit's constant.
    pub fn scale(&self, fit: Option<&Fit>) -> Scale {
        fit.map_or(self.scale, |fit| self.scale.moving(&fit.mean, &self.mean_rates))
    }
}
