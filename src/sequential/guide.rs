//! Fits a Gaussian to a staircase, and tempers the fit into proposals.

use std::borrow::Cow;

use super::copies::without_near_copies;
use super::drift::Drift;
use super::ordering::{Pivots, Staircase};
use super::proposal::Proposal;
use crate::body::Slabs;
use crate::numeric::affine::Affine;
use crate::numeric::linalg::column;
use crate::numeric::noncentrality::Noncentrality;
use crate::numeric::simd::dot;
use crate::rounding::propagation::{Fit, Prior, RoundPolytope, Site};
use crate::{Matrix, Result, Run, Vector};

/// From this rank on, a fit takes a tenth of a second.
const LARGE_RANK: usize = 1500;
/// Keeps the log of an idle site's strength finite.
const MIN_STRENGTH: f64 = 1e-9;
/// What rounding leaves in a row's mean, as shares of the mean's length and of the row's deviation.
const MEAN_ROUNDING: f64 = 1e-11;
const CENTER_ROUNDING: f64 = 1e-7;

/// A staircase under a prior, with the fit that guides its proposals.
pub struct Guide {
    /// The slabs.
    pub staircase: Staircase,
    /// What they cut.
    pub prior: Prior,
    /// The fit, untempered.
    pub fit: Fit,
    /// For a Student t, how the fit follows the scale.
    pub drift: Option<Drift>,
    /// For a large Gaussian box, the tempering that a rule gives its sites.
    pub tempering_by_rule: Option<f64>,
}

/// Each site's share of its row's precision, from normals in the fit's standard coordinates.
fn strengths(whitened: &Matrix, sites: &[Site]) -> Vec<f64> {
    let share = |(row, site): (usize, &Site)| {
        site.precision * dot(column(whitened, row), column(whitened, row))
    };
    sites.iter().enumerate().map(share).map(|share| share.max(MIN_STRENGTH)).collect()
}

/// Whether it is a plain box of so many rows that its factorisations cost as much as its points.
fn is_large(staircase: &Staircase) -> bool {
    let rank = staircase.rank();
    rank >= LARGE_RANK && staircase.order.len() == rank && staircase.factors() == 0
}

impl Guide {
    /// For a standard Student t, or the standard normal if `df` is infinite.
    pub fn elliptical(staircase: Staircase, df: f64, run: &Run) -> Result<Self> {
        let start = staircase.noncentrality.as_ref().map_or(1.0, Noncentrality::central_scale);
        Self::from_scale(staircase, df, start, run)
    }

    /// The same, for a noncentral t whose slabs have an interior at the scale `start`.
    pub fn from_scale(staircase: Staircase, df: f64, start: f64, run: &Run) -> Result<Self> {
        // A sweep costs as the cube of the rank, so what it must gain grows alike.
        let tolerance = (staircase.rank() as f64 / 2000.0).powi(3).clamp(1e-6, 0.1);
        let slabs = without_near_copies(&staircase, run)?;
        // The variance given the earlier rows stands in for that given all others.
        let conditional = |row: usize| staircase.own_deviation(row).powi(2);
        let mut tempering_by_rule = None;
        let (drift, fit) = if let Some(noncentrality) = &staircase.noncentrality {
            let (drift, fit) = Drift::noncentral(&slabs, noncentrality, df, start, tolerance, run)?;
            (Some(drift), fit)
        } else if df.is_finite() {
            let (drift, fit) = Drift::new(&slabs, df, tolerance, run)?;
            (Some(drift), fit)
        } else if is_large(&staircase)
            && let Some((fit, tempering)) = Fit::of_many(&slabs, conditional, run)?
        {
            tempering_by_rule = Some(tempering);
            (None, fit)
        } else {
            let sites = vec![Site::default(); staircase.order.len()];
            (None, Fit::new(&slabs, &Prior::Gaussian, sites, tolerance, run)?)
        };
        drop(slabs);
        Ok(Self { staircase, prior: Prior::Gaussian, fit, drift, tempering_by_rule })
    }

    /// For a round polytope.
    pub fn flat(polytope: &RoundPolytope, with_axes: bool, run: &Run) -> Result<Self> {
        let slabs = polytope.slabs.clone();
        let dim = polytope.slope.len();
        let strengths = strengths(&slabs.normals, &polytope.sites);
        let is_tilted = polytope.slope.iter().any(|&slope| slope != 0.0);
        let axes = (with_axes || is_tilted).then(|| Matrix::identity(dim, dim));
        let staircase = Staircase::from_slabs(slabs, Pivots::Neighbours(&strengths), axes, run)?;
        let prior = Prior::Flat(
            staircase.axes.as_ref().map_or(Vector::zeros(dim), |axes| axes * &polytope.slope),
        );
        Self::with_sites(staircase, prior, &polytope.sites, run)
    }

    /// A Gaussian guide with its rows in the order of [`Pivots::Neighbours`].
    pub fn reordered(&self, run: &Run) -> Result<Self> {
        let given = &self.staircase;
        let fit = &self.fit;
        let white =
            Slabs { normals: fit.whitened.clone(), intervals: given.slabs.intervals.clone() };
        let strengths = strengths(&fit.whitened, &fit.sites);
        let order = Staircase::from_slabs(white, Pivots::Neighbours(&strengths), None, run)?.order;
        let mut places = vec![0; order.len()];
        order.into_iter().enumerate().for_each(|(place, row)| places[row] = place);
        let mut slabs = given.slabs.clone();
        if let Some(axes) = &given.axes {
            slabs.normals = slabs.normals.resize_vertically(axes.nrows(), 0.0);
        }
        let mut staircase =
            Staircase::from_slabs(slabs, Pivots::Given(&places), given.axes.clone(), run)?;
        staircase.noncentrality =
            given.noncentrality.as_ref().map(|all| all.select(&staircase.order));
        let guide = Self::with_sites(staircase, Prior::Gaussian, &fit.sites, run)?;
        let drift = self.drift.as_ref().map(|drift| drift.reordered(&guide.staircase, &guide.fit));
        Ok(Self { drift, ..guide })
    }

    fn with_sites(staircase: Staircase, prior: Prior, sites: &[Site], run: &Run) -> Result<Self> {
        let sites = staircase.order.iter().map(|&index| sites[index]).collect();
        let fit = Fit::with_sites(&staircase.slabs.normals, &prior, sites, run)?;
        Ok(Self { staircase, prior, fit, drift: None, tempering_by_rule: None })
    }

    /// The fit with the same mean and the share `tempering` of each site's precision.
    ///
    /// A full site has too light a tail for a one-sided row, which can make rare weights huge. With
    /// a tempering of 0 only the means are shifted, much as in minimax tilting (Botev 2017).
    pub fn tempered(&self, tempering: f64, run: &Run) -> Result<Cow<'_, Fit>> {
        let sites = self
            .fit
            .sites
            .iter()
            .map(|site| Site { precision: tempering * site.precision, ..*site })
            .collect();
        Ok(match self.prior {
            _ if tempering == 1.0 => Cow::Borrowed(&self.fit),
            Prior::Gaussian | Prior::Whitened(_) => {
                Cow::Owned(Fit::with_sites(&self.staircase.slabs.normals, &self.prior, sites, run)?)
            }
            Prior::Flat(_) => {
                let mut fit = Fit { sites, ..self.fit.clone() };
                fit.factor.0 *= tempering.sqrt();
                fit.whitened /= tempering.sqrt();
                Cow::Owned(fit)
            }
        })
    }

    /// The proposal that follows one of this guide's fits, or none.
    pub fn proposal(&self, fit: Option<&Fit>) -> Proposal {
        Proposal::new(&self.staircase, &self.prior, fit, self.drift.as_ref())
    }

    /// The factor by which the slabs were stretched for the fit: a Student t's likeliest scale, or 1.
    pub fn scale(&self) -> f64 {
        self.drift.as_ref().map_or(1.0, Drift::reference)
    }

    /// Whether the fit's mean is inside by more than rounding, which shows that there is an interior.
    pub fn holds_mean(&self) -> bool {
        let rounding = MEAN_ROUNDING * self.fit.mean.norm();
        let scale = self.scale();
        self.fit.sites.iter().enumerate().all(|(row, site)| {
            let margin = rounding + CENTER_ROUNDING * self.fit.variance(row).sqrt();
            let limits = self.staircase.limits_at(row, scale);
            limits.lower + margin < site.center && site.center < limits.upper - margin
        })
    }

    /// The map from coordinates in which the set and its density together are about round.
    pub fn frame(&self, run: &Run) -> Result<Affine> {
        let sharpened = |(row, site): (usize, &Site)| {
            let missing = self.row_deviation(row).powi(-2) - 1.0 / self.fit.variance(row);
            Site { precision: site.precision + missing.max(0.0), ..*site }
        };
        let sites = self.fit.sites.iter().enumerate().map(sharpened).collect();
        Fit::with_sites(&self.staircase.slabs.normals, &self.prior, sites, run)?.frame(run)
    }

    /// The fit's greatest deviation over that of its thinnest row.
    pub fn slenderness(&self) -> f64 {
        let deviations = (0..self.fit.sites.len()).map(|row| self.row_deviation(row));
        self.fit.greatest_deviation() / deviations.fold(1.0, f64::min)
    }

    /// The fit's, or less for a very narrow slab or a very far limit, which its site does not follow.
    fn row_deviation(&self, row: usize) -> f64 {
        let width = self.scale() * self.staircase.slabs.intervals[row].width;
        // The deviation of a uniform on a narrow interval, or of an exponential in a tail.
        let by_limits = (width / 12f64.sqrt()).min(1.0 / self.fit.sites[row].slope.abs());
        self.fit.variance(row).sqrt().min(by_limits)
    }
}
