//! The fit of a Gaussian with so many limits that each factorisation counts.
//!
//! It needs nothing but the marginals of the limited coordinates. Their sites add to the diagonal of a
//! precision, so a sparse one stays sparse. Only variances need a new factor, so the mean is settled on each.

use itertools::izip;

use super::sweeps::{Change, FIRST_DAMPING, adapted, matched};
use super::{Fit, Prior, Site};
use crate::body::Slabs;
use crate::numeric::interval::Interval;
use crate::run::Phase;
use crate::{Result, Run, Vector};

const MAX_SWEEPS: usize = 60;
const MAX_MEAN_STEPS: usize = 12;
/// About the variance that the changes still asked for would add to a log weight.
const TOLERANCE: f64 = 0.1;
/// The share by which the sites' strengths may still be off, in all.
const STRENGTH_TOLERANCE: f64 = 0.1;
/// The squared length of the mean's last step, in the fit's deviations.
const MEAN_TOLERANCE: f64 = 0.003;

/// A Gaussian of mean zero, times a site at each coordinate.
pub trait Marginals {
    /// Takes the sites' precisions, and gives the variances.
    fn factor(&mut self, sites: &[Site], run: &Run) -> Result<Vec<f64>>;
    /// For sites of the precisions that were last taken.
    fn means(&mut self, sites: &[Site]) -> Vec<f64>;
}

/// A site for each coordinate.
pub struct CoordinateFit {
    /// Each is centred on its coordinate's mean.
    pub sites: Vec<Site>,
    pub variances: Vec<f64>,
}

/// The share of a step to take, which falls when successive steps disagree.
struct Damping {
    share: f64,
    last_step: Option<Vector>,
}

impl Damping {
    fn new() -> Self {
        Self { share: FIRST_DAMPING, last_step: None }
    }

    fn of(&mut self, step: Vector) -> f64 {
        if let Some(last) = self.last_step.as_ref().filter(|last| last.norm_squared() > 0.0) {
            self.share = adapted(self.share, step.dot(last) / last.norm_squared());
        }
        self.last_step = Some(step);
        self.share
    }
}

impl CoordinateFit {
    /// Starts from the Gaussian's own `variances`.
    pub fn new(
        intervals: &[Interval],
        variances: Vec<f64>,
        marginals: &mut impl Marginals,
        run: &Run,
    ) -> Result<Self> {
        let mut fit = Self { sites: vec![Site::default(); intervals.len()], variances };
        let mut damping = Damping::new();
        for sweeps in 0..MAX_SWEEPS {
            run.report(Phase::new("rounding", sweeps, "sweeps"));
            let changes = fit.changes(intervals);
            let standardized = |(change, variance): (&Change, &f64)| {
                [change.slope * variance.sqrt(), change.precision * variance]
            };
            let step = changes.iter().zip(&fit.variances).flat_map(standardized);
            let step = Vector::from_iterator(2 * changes.len(), step);
            if fit.is_settled(&step) {
                break;
            }
            let share = damping.of(step);
            fit.sites
                .iter_mut()
                .zip(changes)
                .for_each(|(site, own)| *site = site.moved(own, share));
            fit.variances = marginals.factor(&fit.sites, run)?;
            fit.move_to(marginals.means(&fit.sites));
            fit.settle_mean(intervals, marginals, run)?;
        }
        Ok(fit)
    }

    /// Changes the slopes alone, until each coordinate has the mean that its limits ask for.
    fn settle_mean(
        &mut self,
        intervals: &[Interval],
        marginals: &mut impl Marginals,
        run: &Run,
    ) -> Result<()> {
        let mut damping = Damping::new();
        for _ in 0..MAX_MEAN_STEPS {
            run.check()?;
            let slope = |(change, variance): (Change, &f64)| {
                change.slope / (1.0 + change.precision * variance)
            };
            let slopes: Vec<f64> =
                self.changes(intervals).into_iter().zip(&self.variances).map(slope).collect();
            let step = slopes.iter().zip(&self.variances).map(|(slope, own)| slope * own.sqrt());
            let share = damping.of(Vector::from_iterator(slopes.len(), step));
            self.sites
                .iter_mut()
                .zip(&slopes)
                .for_each(|(site, slope)| site.slope += share * slope);
            let means = marginals.means(&self.sites);
            let moves = izip!(&slopes, &means, &self.sites);
            let squared_length: f64 =
                moves.map(|(slope, mean, site)| slope * (mean - site.center)).sum();
            self.move_to(means);
            if squared_length / share < MEAN_TOLERANCE {
                break;
            }
        }
        Ok(())
    }

    fn move_to(&mut self, means: Vec<f64>) {
        for (site, mean) in self.sites.iter_mut().zip(means) {
            site.slope -= site.precision * (mean - site.center);
            site.center = mean;
        }
    }

    /// `step` has each coordinate's shift and tightening, in its own deviations.
    ///
    /// On a smooth field very many weak sites act together, though none of them asks for much.
    fn is_settled(&self, step: &Vector) -> bool {
        let strengths =
            self.sites.iter().zip(&self.variances).map(|(site, own)| site.precision * own);
        let tightening: f64 = step.iter().skip(1).step_by(2).map(|change| change.abs()).sum();
        step.norm_squared() < TOLERANCE
            && tightening < STRENGTH_TOLERANCE * (TOLERANCE + strengths.sum::<f64>())
    }

    fn changes(&self, intervals: &[Interval]) -> Vec<Change> {
        let change = |(site, variance, interval): (&Site, &f64, &Interval)| match interval.is_line()
        {
            true => Change::default(),
            false => matched(*site, *variance, *interval, &Prior::Gaussian),
        };
        izip!(&self.sites, &self.variances, intervals).map(change).collect()
    }
}

/// The rows of a dense box.
struct Rows<'a> {
    slabs: &'a Slabs,
    fit: Option<Fit>,
}

impl Marginals for Rows<'_> {
    fn factor(&mut self, sites: &[Site], run: &Run) -> Result<Vec<f64>> {
        // The last fit's matrices go before the next are made.
        self.fit = None;
        let fit = Fit::with_sites(&self.slabs.normals, &Prior::Gaussian, sites.to_vec(), run)?;
        let fit = self.fit.insert(fit);
        Ok((0..sites.len()).map(|row| fit.variance(row)).collect())
    }

    fn means(&mut self, sites: &[Site]) -> Vec<f64> {
        let fit = self.fit.as_mut().expect("the precisions come first");
        let mut sites = sites.to_vec();
        fit.mean = fit.mean_with(&self.slabs.normals, &Prior::Gaussian, &mut sites);
        fit.sites = sites;
        fit.sites.iter().map(|site| site.center).collect()
    }
}

impl Fit {
    /// Of a standard normal in very many slabs. No copies are counted, so it needs a tempering that allows for them.
    pub fn of_many(slabs: &Slabs, run: &Run) -> Result<Self> {
        let mut rows = Rows { slabs, fit: None };
        let variances = slabs.normals.column_iter().map(|normal| normal.norm_squared()).collect();
        let sites = CoordinateFit::new(&slabs.intervals, variances, &mut rows, run)?.sites;
        rows.fit.map_or_else(|| Self::with_sites(&slabs.normals, &Prior::Gaussian, sites, run), Ok)
    }
}
