//! Expectation propagation (Minka 2001): a Gaussian fit to a prior cut by slabs.
//!
//! Each slab is replaced by a site `exp(slope · t - precision · t² / 2)`, where `t` is the row's
//! value less its mean under the fit. A fit only guides: no result relies on its convergence.

mod coordinates;
mod overlap;
mod polytope;
mod prior;
mod sparse;
mod sweeps;
mod tempering;
mod wall_sites;
mod walled;

pub use coordinates::{CoordinateFit, Marginals};
pub use polytope::RoundPolytope;
pub use prior::Prior;
pub use sparse::SparseFit;
pub use walled::{WalledFit, fit_walled};

use crate::numeric::affine::Affine;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{Triangle, column};
use crate::numeric::random::{Seed, fill_normal};
use crate::numeric::simd::dot;
use crate::{Matrix, Result, Run, Vector};

/// Each Newton step gains the digits that the factorisation has left, and that is at least three.
const REFINEMENTS: usize = 3;
/// Steps of the power method. Its result only sets a scale.
const POWER_STEPS: usize = 8;
/// The mean is refined if its rounding errors, in the fit's deviations, are magnified more than this.
const MAX_MEAN_LOSS: f64 = 1e4;

/// One slab's Gaussian stand-in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    /// The curvature of the site's log.
    pub precision: f64,
    /// The slope of the site's log at `center`.
    pub slope: f64,
    /// The row's mean under the fit.
    pub center: f64,
    /// About how many other rows make the same cut.
    pub copies: f64,
}

impl Site {
    /// That of the logarithmic barrier, at an origin within the interval.
    fn of_barrier(&Interval { lower, upper, .. }: &Interval) -> Self {
        let precision = lower.powi(-2) + upper.powi(-2);
        Self { precision, slope: -1.0 / lower - 1.0 / upper, ..Self::default() }
    }

    /// The slope of the site's log at 0.
    pub fn slope_at_zero(&self) -> f64 {
        self.slope + self.precision * self.center
    }

    /// After that share of the change.
    fn moved(self, change: sweeps::Change, share: f64) -> Self {
        let precision = (self.precision + share * change.precision).max(0.0);
        Self { precision, slope: self.slope + share * change.slope, ..self }
    }
}

/// The product of a prior and its sites.
#[derive(Clone, Debug)]
pub struct Fit {
    /// One site for each slab.
    pub sites: Vec<Site>,
    /// The fit's mean.
    pub mean: Vector,
    /// The `L` of the fit's precision `L L'`.
    pub factor: Triangle,
    /// `L⁻¹ normals`: the normals in coordinates where the fit is standard normal.
    pub whitened: Matrix,
    /// The factor by which the factorisation magnified rounding errors.
    pub loss: f64,
}

impl Fit {
    /// The product with the given sites, which come back centred on its mean.
    pub fn with_sites(
        normals: &Matrix,
        prior: &Prior,
        mut sites: Vec<Site>,
        run: &Run,
    ) -> Result<Self> {
        let mut scaled = normals.clone();
        if matches!(prior, Prior::Gaussian) && sites.iter().all(|site| site.precision == 0.0) {
            let factor = Triangle(Matrix::identity(normals.nrows(), normals.nrows()));
            let mean = balance(&factor, 1.0, normals, prior, &mut sites);
            return Ok(Self { sites, mean, factor, whitened: scaled, loss: 1.0 });
        }
        for (mut normal, site) in scaled.column_iter_mut().zip(&sites) {
            normal *= site.precision.sqrt();
        }
        let (factor, loss) = prior.factor(&scaled, run)?;
        let mean = balance(&factor, loss, normals, prior, &mut sites);
        let mut whitened = scaled;
        whitened.copy_from(normals);
        factor.solve(&mut whitened, run)?;
        Ok(Self { sites, mean, factor, whitened, loss })
    }

    /// The mean that other sites of the same precisions give. They come back centred on it.
    pub fn mean_with(&self, normals: &Matrix, prior: &Prior, sites: &mut [Site]) -> Vector {
        balance(&self.factor, self.loss, normals, prior, sites)
    }

    /// The variance of one row under the fit.
    pub fn variance(&self, index: usize) -> f64 {
        let row = column(&self.whitened, index);
        dot(row, row)
    }

    /// Each site's share of its row's precision.
    pub fn strengths(&self) -> impl Iterator<Item = f64> {
        self.sites.iter().enumerate().map(|(row, site)| site.precision * self.variance(row))
    }

    /// About the greatest standard deviation in any direction, by the power method.
    pub fn greatest_deviation(&self) -> f64 {
        let mut direction = Vector::zeros(self.mean.len());
        fill_normal(&mut Seed::PREPARATION.stream(), direction.as_mut_slice());
        (0..POWER_STEPS)
            .fold(direction, |direction, _| self.factor.solve_both(direction.normalize()))
            .norm()
            .sqrt()
    }

    /// The map from coordinates where the fit is standard normal.
    pub fn frame(&self, run: &Run) -> Result<Affine> {
        let mut frame = Affine::translation(self.mean.clone());
        self.factor.solve_transposed(&mut frame.matrix, run)?;
        Ok(frame)
    }
}

/// Finds the point where the slopes of the prior and the sites cancel, and centres the sites on it.
fn balance(
    factor: &Triangle,
    loss: f64,
    normals: &Matrix,
    prior: &Prior,
    sites: &mut [Site],
) -> Vector {
    let at_zero = sites.iter().map(Site::slope_at_zero);
    let pull = normals * Vector::from_iterator(sites.len(), at_zero);
    let mut mean = factor.solve_both(pull + prior.slope_at(&Vector::zeros(normals.nrows())));
    for (index, site) in sites.iter_mut().enumerate() {
        let center = dot(column(normals, index), mean.as_slice());
        site.slope -= site.precision * (center - site.center);
        site.center = center;
    }
    // Weights are unbiased only if the slopes cancel. Far from the origin rounding upsets that, and
    // Newton steps restore it, since each is applied to the slopes before a centre can round it away.
    let squared_distance: f64 = sites.iter().map(|s| s.precision * s.center * s.center).sum();
    let refinements = if squared_distance.sqrt() * loss > MAX_MEAN_LOSS { REFINEMENTS } else { 0 };
    for _ in 0..refinements {
        let slopes = Vector::from_iterator(sites.len(), sites.iter().map(|site| site.slope));
        let step = factor.solve_both(normals * slopes + prior.slope_at(&mean));
        for (site, change) in sites.iter_mut().zip(&normals.tr_mul(&step)) {
            site.slope -= site.precision * change;
            site.center += change;
        }
        mean += step;
    }
    mean
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::Slabs;

    #[test]
    fn a_loose_fit_still_has_the_spread_of_a_common_factor() {
        // Each row is the first coordinate plus noise of its own.
        let rows = 120;
        let run = Run::default();
        let entry = |axis, row| if axis == 0 || axis == row + 1 { 0.5_f64.sqrt() } else { 0.0 };
        let slabs = Slabs {
            normals: Matrix::from_fn(rows + 1, rows, entry),
            intervals: vec![Interval::new(0.0, f64::INFINITY); rows],
        };
        let spread = |tolerance| {
            let sites = vec![Site::default(); rows];
            let fit = Fit::new(&slabs, &Prior::Gaussian, sites, tolerance, &run).unwrap();
            fit.factor.solve_both(Vector::from_fn(rows + 1, |axis, _| f64::from(axis == 0)))[0]
        };
        assert!((spread(10.0) / spread(1e-8) - 1.0).abs() < 0.2);
    }
}
