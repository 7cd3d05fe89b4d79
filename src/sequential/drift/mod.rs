//! How a Gaussian fit follows a Student t's scale.
//!
//! The fit is made at the likeliest scale and on either side of it. Its precision stays that of the
//! first, and its slopes and mean are interpolated through all three.

mod marginal;

use self::marginal::{Marginal, Probe};
use super::ordering::Staircase;
use super::scale::Scale;
use crate::body::Slabs;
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

/// The rates of the sites' slopes and centres that take them through the fits on both sides.
///
/// On each side `change = rate[0] shift[0] + rate[1] shift[1]`. Cramer's rule solves the pair.
fn site_rates(marginal: &Marginal, scale: &Scale) -> [Vec<Site>; 2] {
    let Marginal { below, mode, above, .. } = marginal;
    let sites = &mode.fit.sites;
    let low = scale.shifts(below.log_scale.exp());
    let high = scale.shifts(above.log_scale.exp());
    let determinant = low[0] * high[1] - low[1] * high[0];
    let adjugate = [[high[1], -low[1]], [-high[0], low[0]]];
    adjugate.map(|[of_below, of_above]| {
        let rate = |row: usize, of: fn(&Site) -> f64| {
            let change = |side: &Probe| of(&side.fit.sites[row]) - of(&mode.fit.sites[row]);
            (of_below * change(below) + of_above * change(above)) / determinant
        };
        let rates_of_row = |row| Site {
            slope: rate(row, |site| site.slope),
            center: rate(row, |site| site.center),
            ..sites[row]
        };
        (0..sites.len()).map(rates_of_row).collect()
    })
}

impl Drift {
    /// Finds the most likely scale of the points in the slabs, and the fit there.
    pub fn new(slabs: &Slabs, df: f64, tolerance: f64, run: &Run) -> Result<(Self, Fit)> {
        let marginal = Marginal::new(slabs, df, tolerance, run)?;
        let scale =
            Scale::new(df, marginal.mode.log_scale, marginal.deviation, marginal.left_slope);
        let rates = site_rates(&marginal, &scale);
        let fit = marginal.mode.fit;
        let pinned = fit.strengths().collect();
        Ok((Self::with_rates(scale, pinned, &slabs.normals, &fit, rates), fit))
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
