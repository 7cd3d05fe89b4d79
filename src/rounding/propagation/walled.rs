//! Rounds a body with curved walls by a Gaussian fit, with no random walk.
//!
//! Each sweep blends the fit with the one that its facets and walls ask for, and then moves to the
//! coordinates where the blend is standard normal. So no sweep meets an ill-conditioned matrix.

use super::sweeps::{FIRST_DAMPING, adapted, matched};
use super::wall_sites::{Rises, WallSites};
use super::{Prior, Site};
use crate::body::{Norm, Slabs, Wall, Walled};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{Triangle, gram, transposed, view};
use crate::numeric::map::Map;
use crate::run::Phase;
use crate::{Matrix, Result, Run, Vector};

const MAX_SWEEPS: usize = 150;
/// The squares of what a settled fit is still asked to change: its mean, in its deviations, and its
/// precision, in relative terms. On an unbounded body the first stays above 0.1.
const MEAN_TOLERANCE: f64 = 0.01;
const PRECISION_TOLERANCE: f64 = 0.2;
/// Beyond this, in coordinates of about unit scale, only rounding errors may hold a fit.
const MAX_SIZE: f64 = 1e11;
/// Double precision may blur a wall whose mean gap is below this share of its height.
const MIN_GAP: f64 = 1e-10;

/// A fit under way, in the coordinates where it is standard normal.
struct Fitting {
    slabs: Slabs,
    sites: Vec<Site>,
    walls: Vec<Wall>,
    pressures: Vector,
    prior: Prior,
    /// To the given coordinates.
    frame: Affine,
}

/// What a fit has found.
pub struct WalledFit {
    /// From coordinates where the body is round under the prior.
    pub frame: Affine,
    /// One for each wall: the inverse of its mean gap.
    pub pressures: Vector,
    /// The share of the fit's precision that comes from round walls.
    pub round_share: f64,
}

/// The origin must be interior. `None` if the fit does not settle, as on infinite mass.
pub fn fit_walled(body: &Walled, prior: &Prior, run: &Run) -> Result<Option<WalledFit>> {
    let mut fit = Fitting::at_origin(body, prior, run)?;
    let mut damping = FIRST_DAMPING;
    let mut last: Option<Asked> = None;
    for sweep in 0..MAX_SWEEPS {
        run.report(Phase::new("rounding", sweep, "sweeps"));
        run.check()?;
        let is_in_reach = fit.frame.matrix.norm() < MAX_SIZE;
        if !is_in_reach {
            break;
        }
        let walls = WallSites::new(&fit.walls, &fit.pressures, run)?;
        let sites = fit.matched_sites();
        let asked = fit.asked_by(&sites, &walls, run)?;
        if asked.shift.norm_squared() + asked.rises.mismatch < MEAN_TOLERANCE
            && asked.tightening.norm_squared() < PRECISION_TOLERANCE
        {
            let is_resolved =
                |(wall, pressure): (&Wall, &f64)| pressure * wall.height < 1.0 / MIN_GAP;
            let is_resolved = fit.walls.iter().zip(&fit.pressures).all(is_resolved);
            let round_share = walls.round_trace / body.dim() as f64;
            return Ok(is_resolved.then_some(WalledFit {
                frame: fit.frame,
                pressures: fit.pressures,
                round_share,
            }));
        }
        if let Some(last) = &last {
            damping = adapted(damping, asked.dot(last) / last.dot(last));
        }
        fit.blend(&asked, &sites, &walls, damping, run)?;
        last = Some(asked);
    }
    Ok(None)
}

/// The slope at the origin of the product of the prior and all sites, and its precision less the identity.
struct Asked {
    shift: Vector,
    tightening: Matrix,
    rises: Rises,
}

impl Asked {
    fn dot(&self, other: &Self) -> f64 {
        self.shift.dot(&other.shift) + self.tightening.dot(&other.tightening) / 2.0
    }
}

/// The normals, each times the root of its site's precision.
fn roots(slabs: &Slabs, sites: &[Site]) -> Matrix {
    slabs.normals.map_with_location(|_, row, entry| entry * sites[row].precision.sqrt())
}

impl Fitting {
    /// A fit so narrow that it mostly lies inside.
    fn at_origin(body: &Walled, prior: &Prior, run: &Run) -> Result<Self> {
        let dim = body.dim();
        let slabs = Slabs::from(&body.polytope);
        let sites: Vec<Site> = slabs.intervals.iter().map(Site::of_barrier).collect();
        let mut terms = Vec::from(roots(&slabs, &sites).data);
        for wall in &body.walls {
            let centered = wall.centered(run)?;
            let count = centered.rows.ncols() as f64;
            let factor = if wall.norm == Norm::Two { count.sqrt() } else { count / 2.0 };
            terms.extend(centered.rows.iter().map(|entry| entry * factor));
            terms.extend(&centered.slope);
        }
        let (factor, _) = prior.factor(&Matrix::from_vec(dim, terms.len() / dim, terms), run)?;
        let pressure = |wall: &Wall| wall.rows.ncols().clamp(1, dim) as f64 / wall.room();
        let mut fit = Self {
            slabs,
            sites,
            pressures: Vector::from_iterator(body.walls.len(), body.walls.iter().map(pressure)),
            walls: body.walls.clone(),
            prior: prior.clone(),
            frame: Affine::scaling(dim, 1.0),
        };
        fit.standardize(&factor, Vector::zeros(dim), run)?;
        Ok(fit)
    }

    fn matched_sites(&self) -> Vec<Site> {
        let slabs = self.slabs.normals.column_iter().zip(&self.slabs.intervals);
        let rows = self.sites.iter().zip(slabs).map(|(&site, (normal, &interval))| {
            site.moved(matched(site, normal.norm_squared(), interval, &self.prior), 1.0)
        });
        rows.collect()
    }

    fn asked_by(&self, sites: &[Site], walls: &WallSites, run: &Run) -> Result<Asked> {
        let dim = self.frame.shift.len();
        let mut precision = gram(view(&roots(&self.slabs, sites)), run)? + &walls.precision;
        if let Prior::Whitened(map) = &self.prior {
            precision += gram(transposed(&map.matrix), run)?;
        }
        let slopes = Vector::from_iterator(sites.len(), sites.iter().map(|site| site.slope));
        let tightening = precision - Matrix::identity(dim, dim);
        let rises = walls.rises(&self.pressures, &tightening);
        let shift = &self.slabs.normals * slopes
            + walls.slope(&self.pressures, &rises)
            + self.prior.slope_at(&Vector::zeros(dim));
        Ok(Asked { shift, tightening, rises })
    }

    /// Goes that share of the way to what is asked, in natural parameters.
    fn blend(
        &mut self,
        asked: &Asked,
        sites: &[Site],
        walls: &WallSites,
        share: f64,
        run: &Run,
    ) -> Result<()> {
        let dim = asked.shift.len();
        let precision = &asked.tightening * share + Matrix::identity(dim, dim);
        let factor = Triangle::of_definite(precision, run)?;
        let shift = factor.solve_both(&asked.shift * share);
        walls.press(&mut self.pressures, &asked.rises, share, &shift);
        for (own, new) in self.sites.iter_mut().zip(sites) {
            own.precision += share * (new.precision - own.precision);
            own.slope += share * (new.slope - own.slope);
        }
        self.standardize(&factor, shift, run)
    }

    /// Moves to where the Gaussian with that mean, and that factor of its precision, is standard.
    fn standardize(&mut self, factor: &Triangle, mean: Vector, run: &Run) -> Result<()> {
        let centers = self.slabs.normals.tr_mul(&mean);
        for ((site, interval), center) in
            self.sites.iter_mut().zip(&mut self.slabs.intervals).zip(&centers)
        {
            site.slope -= site.precision * center;
            *interval = interval.standardized(*center, 1.0);
        }
        factor.solve(&mut self.slabs.normals, run)?;
        let mut change = Affine::translation(mean);
        factor.solve_transposed(&mut change.matrix, run)?;
        self.frame = self.frame.after(&change, run)?;
        self.prior = self.prior.pulled_back(&change, run)?;
        let change = Map::Dense(change);
        for wall in &mut self.walls {
            *wall = wall.seen_through(&change, run)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::body::{Body, Intersection, Lorentz, Polytope, Preimage, UnitBall};

    fn frame(body: Body) -> Option<Affine> {
        let run = &Run::new(1);
        let flat = Prior::Flat(Vector::zeros(body.dim()));
        fit_walled(&Walled::of(body.as_ref(), run).unwrap(), &flat, run)
            .unwrap()
            .map(|fit| fit.frame)
    }

    fn moved(body: Body, along_last: f64) -> Body {
        let dim = body.dim();
        let shift = Vector::from_fn(dim, |axis, _| along_last * f64::from(axis + 1 == dim));
        Arc::new(Preimage::new(body, Map::translation(shift)))
    }

    #[test]
    fn a_ball_gets_its_centre_and_its_deviation() {
        for p in [1.0, 2.0] {
            let ball = UnitBall { dim: 12, p };
            let found = frame(moved(Arc::new(ball), 0.999)).unwrap();
            assert!((found.shift[11] + 0.999).abs() < 0.2 * ball.deviation());
            let ratio = found.matrix.row(11).norm() / ball.deviation();
            assert!((0.75..1.3).contains(&ratio), "{p}: {ratio}");
        }
    }

    #[test]
    fn a_thin_lens_is_thin_across_and_wide_along() {
        let ball: Body = Arc::new(UnitBall::euclidean(6));
        let parts = [1.0, -1.0].map(|side| moved(ball.clone(), side * (1.0 - 1e-6)));
        let found = frame(Arc::new(Intersection::new(parts.into()))).unwrap();
        assert!((1e-7..1e-6).contains(&found.matrix.row(5).norm()));
        assert!((2e-4..1e-3).contains(&found.matrix.row(0).norm()));
    }

    #[test]
    fn a_cone_settles_only_under_a_lid() {
        let cone = moved(Arc::new(Lorentz { dim: 4 }), 1.0);
        assert!(frame(cone.clone()).is_none());
        let lid = Polytope::new(
            Matrix::from_column_slice(4, 1, &[0.0, 0.0, 0.0, 1.0]),
            Vector::repeat(1, 9.0),
        );
        let found = frame(Arc::new(Intersection::new(vec![cone, Arc::new(lid)]))).unwrap();
        assert!((found.shift[3] - 7.0).abs() < 1.0);
    }
}
