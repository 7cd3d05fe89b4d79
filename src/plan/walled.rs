//! Runs the plans that fit a body with curved walls, and measure it.

use super::problem::{Problem, if_possible, kept};
use super::proposal::{even_proposal, guide_with_axes, with_a_row};
use crate::body::{Norm, Slabs, Wall, Walled};
use crate::density::{Density, Quadratic};
use crate::estimate::Estimate;
use crate::estimate::annealing::{BilliardAnnealing, Potential};
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::within_walls::{Softened, WithinWalls};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{Triangle, gram, transposed};
use crate::numeric::map::Map;
use crate::rounding::propagation::{Prior, WalledFit, fit_walled};
use crate::rounding::weighted::Weighted;
use crate::{Matrix, Result, Run, Vector};

/// Farther than this from a Gaussian's centre, in its deviations, its log has too few digits to anneal.
const MAX_DISTANCE: f64 = 1e6;
/// Walls are softened only if the Gaussian that they leave is at most about this many times as wide as
/// the body, and this many of its own deviations away.
const MAX_WIDTH: f64 = 1e3;
const IDLE_NORM: f64 = 1e-6;

/// A body and its density in coordinates where they are round together.
pub struct RoundWalled {
    pub body: Walled,
    pub prior: Prior,
    /// Its frame leads to the problem's coordinates.
    pub fit: WalledFit,
}

impl Problem {
    /// `None` if the fit fails.
    pub(super) fn walled_fit(&self, run: &Run) -> Result<Option<&RoundWalled>> {
        Ok(kept(&self.kept.walled, || if_possible(self.fit_walls(run)).map(Option::flatten))?
            .as_ref())
    }

    fn fit_walls(&self, run: &Run) -> Result<Option<RoundWalled>> {
        let prior = match self.target.density.as_quadratic() {
            Some(Quadratic::Linear { slope }) => Prior::Flat(slope.clone()),
            Some(
                Quadratic::Elliptical { whiten: map, .. } | Quadratic::Squares { residuals: map },
            ) => Prior::Whitened(map.dense().into_owned()),
            _ => Prior::Flat(Vector::zeros(self.dim())),
        };
        let prior = prior.pulled_back(&Affine::translation(self.start.clone()), run)?;
        let body = Walled::of(self.target.body.as_ref(), run)?;
        let body = body.seen_through(&Map::translation(self.start.clone()), run)?;
        if !body.surrounds_origin() {
            return Ok(None);
        }
        let Some(mut fit) = fit_walled(&body, &prior, run)? else { return Ok(None) };
        let body = body.seen_through(&fit.frame.clone().into(), run)?;
        let prior = prior.pulled_back(&fit.frame, run)?;
        fit.frame.shift += &self.start;
        let is_far = matches!(&prior, Prior::Whitened(map) if map.shift.norm() > MAX_DISTANCE);
        Ok((body.surrounds_origin() && !is_far).then_some(RoundWalled { body, prior, fit }))
    }

    /// Under a uniform density or a Gaussian. `None` if the fit fails.
    pub(super) fn measure_walled(
        &self,
        may_soften: bool,
        goal: Goal,
        run: &Run,
    ) -> Result<Option<Estimate>> {
        let Some(round) = self.walled_fit(run)? else { return Ok(None) };
        let softened =
            if may_soften { if_possible(round.softened(goal, run))?.flatten() } else { None };
        let found = match softened {
            Some((estimator, log_factor)) => {
                estimate(&estimator, &(), goal, WithinWalls::PILOT_POINTS, run)?.scaled(log_factor)
            }
            None => estimate(&round.annealing(goal, run)?, &(), goal, 0.0, run)?,
        };
        Ok(Some(found.scaled(self.log_jacobian)))
    }
}

impl RoundWalled {
    /// If the density is a Gaussian, in all directions or in some.
    pub fn weighted(&self) -> Option<Weighted> {
        let Prior::Whitened(whiten) = &self.prior else { return None };
        let frame = self.fit.frame.clone();
        Some(Weighted { body: self.body.clone(), whiten: whiten.clone(), frame })
    }

    fn annealing(&self, goal: Goal, run: &Run) -> Result<BilliardAnnealing> {
        if let Some(weighted) = self.weighted() {
            return weighted.annealing(goal.pilot_seed(), run);
        }
        let flat = Potential::flat(self.body.dim(), self.fit.frame.log_determinant());
        BilliardAnnealing::new(&self.body, flat, goal.pilot_seed(), run)
    }

    /// With the log of its factor. `None` unless all walls are ellipsoids or cylinders, and the
    /// weights are even enough.
    fn softened(&self, goal: Goal, run: &Run) -> Result<Option<(WithinWalls, f64)>> {
        let dim = self.body.dim();
        let is_elliptic = |wall: &Wall| wall.norm == Norm::Two && wall.slope.amax() == 0.0;
        if !self.body.walls.iter().all(is_elliptic) {
            return Ok(None);
        }
        let mut walls: Vec<Softened> =
            self.body.walls.iter().zip(&self.fit.pressures).map(soften).collect();
        let mut log_factor = self.fit.frame.log_determinant();
        let mut precision = Matrix::zeros(dim, dim);
        if let Prior::Whitened(whiten) = &self.prior {
            log_factor += Potential::standard_normal(&whiten.shift).log_factor;
            precision += gram(transposed(&whiten.matrix), run)?;
        }
        let mut slope = self.prior.slope_at(&Vector::zeros(dim));
        for Softened { image, pressure } in &walls {
            log_factor += pressure * (1.0 - image.shift.norm_squared()) / 2.0;
            slope -= image.matrix.tr_mul(&image.shift) * *pressure;
            precision += gram(transposed(&image.matrix), run)? * *pressure;
        }
        let root = Triangle::of_definite(precision, run)?;
        let (whiten, log_whole) = root.completed_square(&slope);
        if root.0.diagonal().min() < 1.0 / MAX_WIDTH || whiten.shift.norm() > MAX_WIDTH {
            return Ok(None);
        }

        let standard = Map::from(whiten).inverse()?;
        let polytope = with_a_row(&self.body.polytope.seen_through(&standard, run)?);
        let guide = guide_with_axes(Slabs::from(&polytope), f64::INFINITY, run)?;
        let Some((proposal, frame)) = even_proposal(guide, run)? else { return Ok(None) };
        let frame = standard.dense().after(&frame, run)?;
        for wall in &mut walls {
            wall.image = wall.image.after(&frame, run)?;
        }
        let estimator = WithinWalls::new(proposal, walls, goal.pilot_seed(), run)?;
        Ok(estimator.map(|estimator| (estimator, log_factor + log_whole)))
    }
}

/// Given the pressure on the wall's norm, and not on its square.
fn soften((wall, pressure): (&Wall, &f64)) -> Softened {
    let (matrix, shift) = (wall.rows.transpose() / wall.height, &wall.offsets / wall.height);
    let usual_norm = matrix.norm().hypot(shift.norm());
    // A wall so far out changes nothing, and its factor would only cost digits.
    let pressure = if usual_norm > IDLE_NORM { pressure * wall.height / usual_norm } else { 0.0 };
    Softened { image: Affine { matrix, shift }, pressure }
}
