//! Expectation propagation (Minka 2001): a Gaussian fit to a prior cut by slabs.
//!
//! Each slab is replaced by a site `exp(slope · t - precision · t² / 2)`, where `t` is the row's
//! value less its mean under the fit. A fit only guides: no result relies on its convergence.

use crate::body::{Polytope, Slabs};
use crate::numeric::affine::Affine;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{Triangle, column, gram, transposed, view};
use crate::numeric::random::{Seed, fill_normal};
use crate::numeric::simd::dot;
use crate::{Error, Matrix, Result, Run, Vector};

/// A Cholesky factor that magnifies rounding errors more than this is made again by QR.
const MAX_CHOLESKY_LOSS: f64 = 1e7;
/// A fit that magnifies them more than this has fewer than three digits left.
const MAX_LOSS: f64 = 1e13;
/// The mean is refined if its rounding errors, in the fit's deviations, are magnified more than this.
const MAX_MEAN_LOSS: f64 = 1e4;

/// What the slabs cut.
#[derive(Clone, Debug)]
pub enum Prior {
    /// The standard normal density.
    Gaussian,
    /// The standard normal density of the point's image under a map of full column rank.
    Whitened(Affine),
    /// `exp(slope · x)`; a zero slope measures volume.
    Flat(Vector),
}

impl Prior {
    /// The log density at a point, less a Gaussian's constant.
    pub fn log_at(&self, point: &Vector) -> f64 {
        match self {
            Self::Gaussian => -point.norm_squared() / 2.0,
            Self::Whitened(map) => -(&map.matrix * point + &map.shift).norm_squared() / 2.0,
            Self::Flat(slope) => slope.dot(point),
        }
    }

    /// The gradient of the log density.
    fn slope_at(&self, point: &Vector) -> Vector {
        match self {
            Self::Gaussian => -point,
            Self::Whitened(map) => -map.matrix.tr_mul(&(&map.matrix * point + &map.shift)),
            Self::Flat(slope) => slope.clone(),
        }
    }

    /// The `L` with `L L' = roots roots'` plus the prior's precision, and its loss of accuracy.
    fn factor(&self, roots: &Matrix, run: &Run) -> Result<(Triangle, f64)> {
        let dim = roots.nrows();
        let mut precision = gram(view(roots), run)?;
        match self {
            Self::Gaussian => (0..dim).for_each(|axis| precision[(axis, axis)] += 1.0),
            Self::Whitened(map) => precision += gram(transposed(&map.matrix), run)?,
            Self::Flat(_) => {}
        }
        let diagonal = precision.diagonal();
        let cancellation = |factor: &Triangle| {
            let ratio = |axis: usize| diagonal[axis].sqrt() / factor.0[(axis, axis)];
            (0..dim).map(ratio).fold(1.0, f64::max)
        };
        if let Some(factor) = Triangle::cholesky(precision, run)? {
            let loss = cancellation(&factor).powi(2);
            if loss < MAX_CHOLESKY_LOSS {
                return Ok((factor, loss));
            }
        }
        // The sum of squares has lost the wide directions of a thin set; its terms still hold them.
        let own = match self {
            Self::Gaussian => Matrix::identity(dim, dim),
            Self::Whitened(map) => map.matrix.transpose(),
            Self::Flat(_) => Matrix::zeros(dim, 0),
        };
        let terms = [roots.as_slice(), own.as_slice()].into_iter();
        let factor = Triangle::of_terms(terms.flat_map(|all| all.chunks_exact(dim)), run)?;
        let loss = cancellation(&factor);
        if loss < MAX_LOSS { Ok((factor, loss)) } else { Err(Error::ill_conditioned()) }
    }
}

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
        (0..8)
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
    let at_zero = sites.iter().map(|site| site.slope + site.precision * site.center);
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
    let refinements = if squared_distance.sqrt() * loss > MAX_MEAN_LOSS { 3 } else { 0 };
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
        // The sites of the logarithmic barrier.
        let barrier = |&Interval { lower, upper, .. }: &Interval| Site {
            precision: lower.powi(-2) + upper.powi(-2),
            slope: -1.0 / lower - 1.0 / upper,
            ..Site::default()
        };
        let sites = slabs.intervals.iter().map(barrier).collect();
        let fit = Fit::new(&slabs, prior, sites, TOLERANCE, run)?;
        let mut frame = fit.frame(run)?;
        let reach = interior_share(&slabs.intervals, fit.sites.iter().map(|site| site.center));
        frame.shift *= reach;
        let (mut sites, mut intervals) = (fit.sites, slabs.intervals);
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
    let used =
        |(interval, value): (&Interval, f64)| (value / interval.upper).max(value / interval.lower);
    let gauge = intervals.iter().zip(values).map(used).fold(0.0, f64::max);
    if gauge < 1.0 { 1.0 } else { 0.8 / gauge }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loose_fit_still_has_the_spread_of_a_common_factor() {
        // Each row is the first coordinate plus noise of its own.
        let (rows, run) = (120, Run::default());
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
        let (run, width) = (Run::default(), 1e-10);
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
        let cube = Polytope::cube(3).pull_back(&skew, &run).unwrap();
        let round = RoundPolytope::new(&cube, Vector::zeros(3), &run).unwrap();
        assert!((round.slabs.to_polytope().inner_radius() - 3f64.sqrt()).abs() < 0.1);
    }
}
