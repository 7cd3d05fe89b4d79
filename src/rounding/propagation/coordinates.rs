//! The fit of a Gaussian with so many limits that each factorisation counts.
//!
//! It needs nothing but the marginals of the limited coordinates. Their sites add to the diagonal of a
//! precision, so a sparse one stays sparse. A sweep changes the sites' precisions, and solves with that one
//! factor then settle the mean. Both steps allow for sites that act together, which would overshoot.

use itertools::izip;

use super::sweeps::{Change, FIRST_DAMPING, matched, next_damping};
use super::tempering::Fitted;
use super::{Fit, Prior, Site};
use crate::body::Slabs;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::random::{Seed, fill_normal};
use crate::numeric::simd::{add_scaled, dot, vectorized};
use crate::run::Phase;
use crate::{Result, Run, Vector};

const MAX_SWEEPS: usize = 100;
const MAX_MEAN_STEPS: usize = 12;
const MAX_BACKTRACKS: usize = 40;
/// About the variance that the changes still asked for would add to a log weight.
const TOLERANCE: f64 = 0.1;
/// The share by which the sites' strengths may still be off, in all.
const STRENGTH_TOLERANCE: f64 = 0.1;
/// The squared length of the mean's next step, in the fit's deviations.
const MEAN_TOLERANCE: f64 = 0.003;
/// A sweep may always add this multiple of the precision in any direction.
const ALLOWED_TIGHTENING: f64 = 3.0;
/// Steps of the power method that finds the direction in which the sites add most.
const POWER_STEPS: usize = 3;

/// A Gaussian of mean zero, with a precision added at each coordinate. At first those are 0.
pub trait Marginals {
    /// Takes the sites' precisions, and gives the variances.
    fn factor(&mut self, sites: &[Site], run: &Run) -> Result<Vec<f64>>;
    /// The covariance times these forces: how far they move the mean.
    fn response(&self, forces: Vec<f64>) -> Vec<f64>;
}

/// A site for each coordinate.
pub struct CoordinateFit {
    /// Each is centred on its coordinate's mean.
    pub sites: Vec<Site>,
    pub variances: Vec<f64>,
    /// The share of each site's precision that a proposal should keep.
    pub temperings: Vec<f64>,
    /// A fit that has not settled may miss most of the mass.
    pub is_settled: bool,
}

impl CoordinateFit {
    /// Starts from the Gaussian's own `variances`. `conditional` gives a coordinate's variance given all others.
    pub fn new(
        intervals: &[Interval],
        variances: &[f64],
        conditional: impl Fn(usize) -> f64,
        marginals: &mut impl Marginals,
        run: &Run,
    ) -> Result<Self> {
        let mut fit = Self {
            sites: vec![Site::default(); intervals.len()],
            variances: variances.to_vec(),
            temperings: Vec::new(),
            is_settled: false,
        };
        // Each coordinate, with its response to the pulls of all.
        let pulled = |fit: &Self, marginals: &dyn Marginals| {
            let fitted = |at: usize| Fitted {
                site: fit.sites[at],
                limits: intervals[at],
                variance: fit.variances[at],
                prior_variance: variances[at],
                conditional_variance: conditional(at),
            };
            let all: Vec<Fitted> = (0..intervals.len()).map(fitted).collect();
            let responses = marginals.response(all.iter().map(|own| own.pull()).collect());
            all.into_iter().zip(responses)
        };
        let mut damping = FIRST_DAMPING;
        let mut last_step = Vector::zeros(intervals.len());
        for sweeps in 0..MAX_SWEEPS {
            run.report(Phase::new("rounding", sweeps, "sweeps"));
            let (changes, has_mean) = fit.settle_mean(intervals, marginals, run)?;
            let tightenings =
                changes.iter().zip(&fit.variances).map(|(change, own)| change.precision * own);
            let step = Vector::from_iterator(changes.len(), tightenings);
            // On a smooth field very many weak sites act together, though none of them asks for much.
            fit.is_settled = has_mean
                && step.norm_squared() < TOLERANCE
                && step.lp_norm(1) < STRENGTH_TOLERANCE * (TOLERANCE + fit.total_strength());
            if fit.is_settled {
                break;
            }
            damping = next_damping(damping, &step, &last_step);
            let allowed = (2.0 * step.max()).max(ALLOWED_TIGHTENING);
            let share = damping.min(allowed / joint_tightening(&changes, marginals));
            for (site, change) in fit.sites.iter_mut().zip(changes) {
                *site = site.moved(Change { slope: 0.0, ..change }, share);
            }
            fit.variances = marginals.factor(&fit.sites, run)?;
            for ((own, response), site) in pulled(&fit, marginals).zip(&mut fit.sites) {
                site.copies = own.copies(response);
            }
            last_step = step;
        }
        let total = fit.total_strength();
        fit.temperings =
            pulled(&fit, marginals).map(|(own, response)| own.tempering(response, total)).collect();
        Ok(fit)
    }

    /// About the number of directions that the sites narrow.
    fn total_strength(&self) -> f64 {
        self.sites.iter().zip(&self.variances).map(|(site, own)| site.precision * own).sum()
    }

    /// Changes the slopes alone, until each coordinate has the mean that its limits ask for. Returns the
    /// changes that are then asked for, and whether the mean has settled.
    fn settle_mean(
        &mut self,
        intervals: &[Interval],
        marginals: &impl Marginals,
        run: &Run,
    ) -> Result<(Vec<Change>, bool)> {
        let mut changes = self.changes(&self.sites, intervals);
        let mut length: f64 = 1.0;
        for _ in 0..MAX_MEAN_STEPS {
            let forces = self.forces(&changes);
            let direction = marginals.response(forces.clone());
            let squared_length = dot(&forces, &direction);
            if squared_length < MEAN_TOLERANCE {
                return Ok((changes, true));
            }
            // The step is too long if the forces at its end push back by more than half as much.
            for backtracks in 1.. {
                run.check()?;
                let moved = |(site, force, shift): (&Site, &f64, &f64)| Site {
                    slope: site.slope + length * (force - site.precision * shift),
                    center: site.center + length * shift,
                    ..*site
                };
                let sites: Vec<Site> = izip!(&self.sites, &forces, &direction).map(moved).collect();
                changes = self.changes(&sites, intervals);
                let left = dot(&self.forces(&changes), &direction) / squared_length;
                let is_accepted = left >= -0.5 || backtracks == MAX_BACKTRACKS;
                // By the secant, towards the length at which no force is left.
                length *= if left >= 0.75 { 4.0 } else { (1.0 / (1.0 - left)).max(0.1) };
                if is_accepted {
                    self.sites = sites;
                    break;
                }
            }
        }
        Ok((changes, false))
    }

    /// The slopes that would give each coordinate its mean, if it moved alone and kept its variance.
    fn forces(&self, changes: &[Change]) -> Vec<f64> {
        let force = |(change, variance): (&Change, &f64)| {
            change.slope / (1.0 + change.precision * variance)
        };
        changes.iter().zip(&self.variances).map(force).collect()
    }

    fn changes(&self, sites: &[Site], intervals: &[Interval]) -> Vec<Change> {
        let change = |(site, variance, interval): (&Site, &f64, &Interval)| match interval.is_line()
        {
            true => Change::default(),
            false => matched(*site, *variance, *interval, &Prior::Gaussian),
        };
        izip!(sites, &self.variances, intervals).map(change).collect()
    }
}

/// About the greatest multiple of the precision that the changes add in any direction.
fn joint_tightening(changes: &[Change], marginals: &impl Marginals) -> f64 {
    let roots: Vec<f64> = changes.iter().map(|change| change.precision.max(0.0).sqrt()).collect();
    let weighted =
        |vector: &[f64]| vector.iter().zip(&roots).map(|(x, root)| x * root).collect::<Vec<_>>();
    let mut direction = Vector::zeros(roots.len());
    fill_normal(&mut Seed::PREPARATION.stream(), direction.as_mut_slice());
    for _ in 0..POWER_STEPS {
        let Some(unit) = direction.try_normalize(0.0) else { break };
        direction = Vector::from_vec(weighted(&marginals.response(weighted(unit.as_slice()))));
    }
    direction.norm()
}

/// The rows of a dense box.
struct Rows<'a> {
    slabs: &'a Slabs,
    /// The leading zeros of each normal, which whitening keeps. In a staircase they are half of all entries.
    zeros: Vec<usize>,
    /// `None` before any precision is added.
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

    fn response(&self, mut forces: Vec<f64>) -> Vec<f64> {
        let whitened = self.fit.as_ref().map_or(&self.slabs.normals, |fit| &fit.whitened);
        let mut shift = vec![0.0; whitened.nrows()];
        let normal = |row: usize| &column(whitened, row)[self.zeros[row]..];
        vectorized!(_simd => {
            for (row, &force) in forces.iter().enumerate() {
                add_scaled(&mut shift[self.zeros[row]..], force, normal(row));
            }
            for (row, force) in forces.iter_mut().enumerate().rev() {
                *force = dot(&shift[self.zeros[row]..], normal(row));
            }
        });
        forces
    }
}

impl Fit {
    /// Of a standard normal in very many slabs, with the mean of its sites' temperings by their strength.
    /// `None` if it does not settle. `conditional` is as for [`CoordinateFit::new`].
    pub fn of_many(
        slabs: &Slabs,
        conditional: impl Fn(usize) -> f64,
        run: &Run,
    ) -> Result<Option<(Self, f64)>> {
        let zeros = |row| column(&slabs.normals, row).iter().take_while(|x| **x == 0.0).count();
        let zeros = (0..slabs.intervals.len()).map(zeros).collect();
        let mut rows = Rows { slabs, zeros, fit: None };
        let variances: Vec<f64> =
            slabs.normals.column_iter().map(|normal| normal.norm_squared()).collect();
        let found = CoordinateFit::new(&slabs.intervals, &variances, conditional, &mut rows, run)?;
        let total = found.total_strength().max(f64::MIN_POSITIVE);
        let CoordinateFit { mut sites, variances, temperings, is_settled } = found;
        let kept = izip!(&sites, variances, temperings)
            .map(|(site, own, share)| site.precision * own * share);
        let tempering = kept.sum::<f64>() / total;
        let fit = match rows.fit {
            _ if !is_settled => return Ok(None),
            Some(fit) => {
                let mean = fit.mean_with(&slabs.normals, &Prior::Gaussian, &mut sites);
                Self { sites, mean, ..fit }
            }
            None => Self::with_sites(&slabs.normals, &Prior::Gaussian, sites, run)?,
        };
        Ok(Some((fit, tempering)))
    }
}
