//! Rounds a polytope by the Gaussian that expectation propagation fits to it.

use super::{Fit, Prior, Site};
use crate::body::{Polytope, Slabs};
use crate::numeric::affine::Affine;
use crate::numeric::interval::Interval;
use crate::{Result, Run, Vector};

/// A polytope in near-isotropic position, found with no random walk.
#[derive(Clone, Debug)]
pub struct RoundPolytope {
    /// The map from the round coordinates to the given ones.
    pub frame: Affine,
    /// The log of its determinant.
    pub log_determinant: f64,
    /// The polytope in the round coordinates. The origin is interior.
    pub slabs: Slabs,
    /// The sites of the fit.
    pub sites: Vec<Site>,
    /// The slope of the log density at the origin of the round coordinates.
    pub slope: Vector,
}

impl RoundPolytope {
    /// Rounds a polytope weighted by `exp(slope · x)`, of finite mass. It converges fastest if the
    /// origin, which must be interior, is the analytic centre.
    pub fn new(polytope: &Polytope, slope: Vector, run: &Run) -> Result<Self> {
        Self::under(polytope, &Prior::Flat(slope), run)
    }

    /// Rounds a polyhedron weighted by the standard normal density of `whiten(x)`, likewise.
    pub fn weighted(polytope: &Polytope, whiten: &Affine, run: &Run) -> Result<Self> {
        Self::under(polytope, &Prior::Whitened(whiten.clone()), run)
    }

    fn under(polytope: &Polytope, prior: &Prior, run: &Run) -> Result<Self> {
        const TOLERANCE: f64 = 0.01;
        let slabs = Slabs::from(polytope);
        let sites = slabs.intervals.iter().map(Site::of_barrier).collect();
        let fit = Fit::new(&slabs, prior, sites, TOLERANCE, run)?;
        let mut frame = fit.frame(run)?;
        let reach = interior_share(&slabs.intervals, fit.sites.iter().map(|site| site.center));
        frame.shift *= reach;
        let mut sites = fit.sites;
        let mut intervals = slabs.intervals;
        for (site, interval) in sites.iter_mut().zip(&mut intervals) {
            *interval = interval.standardized(reach * site.center, 1.0);
            site.center *= 1.0 - reach;
        }
        Ok(Self {
            slope: frame.matrix.tr_mul(&prior.slope_at(&frame.shift)),
            frame,
            log_determinant: -fit.factor.log_determinant(),
            slabs: Slabs { normals: fit.whitened, intervals },
            sites,
        })
    }
}

/// How far to go from an interior origin towards a point with these row values: all the way,
/// unless a poor fit has put that point outside.
pub fn interior_share(intervals: &[Interval], values: impl Iterator<Item = f64>) -> f64 {
    /// The share of the way to the boundary that is then taken.
    const WELL_INSIDE: f64 = 0.8;
    let used =
        |(interval, value): (&Interval, f64)| (value / interval.upper).max(value / interval.lower);
    let gauge = intervals.iter().zip(values).map(used).fold(0.0, f64::max);
    if gauge < 1.0 { 1.0 } else { WELL_INSIDE / gauge }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;

    #[test]
    fn a_polygon_becomes_nearly_isotropic_however_many_sides_it_has() {
        for sides in [7, 100, 1001, 20_000] {
            let turn = |side: usize| std::f64::consts::TAU * side as f64 / sides as f64;
            let entry = |axis, side| if axis == 0 { turn(side).cos() } else { turn(side).sin() };
            let polygon =
                Polytope::new(Matrix::from_fn(2, sides, entry), Vector::repeat(sides, 1.0));
            let round = RoundPolytope::new(&polygon, Vector::zeros(2), &Run::default()).unwrap();
            // A disc of radius 2 is isotropic, so the deviation is within a quarter of 1.
            let radius = round.slabs.to_polytope().inner_radius();
            assert!((1.6..2.5).contains(&radius), "{sides} sides: {radius}");
        }
    }

    #[test]
    fn a_thin_slanted_box_keeps_its_long_axis() {
        let run = Run::default();
        let width = 1e-10;
        let normals = Matrix::from_row_slice(2, 4, &[1.0, -1.0, 1.0, -1.0, 1.0, -1.0, -1.0, 1.0]);
        let thin = Polytope::new(normals, Vector::from_row_slice(&[width, width, 1.0, 1.0]));
        let wide = Affine::scaling(2, 1e-3);
        let round = RoundPolytope::weighted(&thin, &wide, &run).unwrap();
        assert!((round.log_determinant - (width / 6.0).ln()).abs() < 0.2);
    }

    #[test]
    fn a_skewed_cube_becomes_isotropic() {
        let run = Run::default();
        let matrix = Matrix::from_row_slice(3, 3, &[9.0, 1.0, 0.0, 2.0, 0.3, 0.1, 5.0, 0.0, 4.0]);
        let skew = Affine { matrix, shift: Vector::from_element(3, 0.4) };
        let cube = Polytope::cube(3).seen_through(&skew.into(), &run).unwrap();
        let round = RoundPolytope::new(&cube, Vector::zeros(3), &run).unwrap();
        assert!((round.slabs.to_polytope().inner_radius() - 3f64.sqrt()).abs() < 0.1);
    }
}
