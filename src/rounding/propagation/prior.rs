//! The density that slabs cut, and the factor of its precision together with the sites'.

use crate::numeric::affine::Affine;
use crate::numeric::linalg::{Triangle, gram, transposed, view};
use crate::{Error, Matrix, Result, Run, Vector};

/// A Cholesky factor that magnifies rounding errors more than this is made again by QR.
const MAX_CHOLESKY_LOSS: f64 = 1e7;
/// A fit that magnifies them more than this has fewer than three digits left.
const MAX_LOSS: f64 = 1e13;

/// What the slabs cut.
#[derive(Clone, Debug)]
pub enum Prior {
    /// The standard normal density.
    Gaussian,
    /// The standard normal density of the point's image under a map. It or the slabs must confine every direction.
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

    /// The same in the coordinates that the map leads from, but for a constant factor.
    pub fn pulled_back(&self, map: &Affine, run: &Run) -> Result<Self> {
        Ok(match self {
            Self::Gaussian => Self::Whitened(map.clone()),
            Self::Whitened(whiten) => Self::Whitened(whiten.after(map, run)?),
            Self::Flat(slope) => Self::Flat(map.matrix.tr_mul(slope)),
        })
    }

    /// The gradient of the log density.
    pub fn slope_at(&self, point: &Vector) -> Vector {
        match self {
            Self::Gaussian => -point,
            Self::Whitened(map) => -map.matrix.tr_mul(&(&map.matrix * point + &map.shift)),
            Self::Flat(slope) => slope.clone(),
        }
    }

    /// The `L` with `L L' = roots roots'` plus the prior's precision, and its loss of accuracy.
    pub(super) fn factor(&self, roots: &Matrix, run: &Run) -> Result<(Triangle, f64)> {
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
