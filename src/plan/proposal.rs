//! Sets the sequential proposal up to give points, and not only weights.

use crate::body::{Oracle, Polytope, Slabs};
use crate::estimate::tuning::Tuned;
use crate::numeric::affine::Affine;
use crate::sequential::guide::Guide;
use crate::sequential::independence::Independence;
use crate::sequential::ordering::{Pivots, Staircase};
use crate::{Matrix, Result, Run, Vector};

/// The sequential proposal's bound is a guess if its pilot has a smaller effective size than this.
const MIN_EFFECTIVE_SIZE: f64 = 100.0;

/// The polytope, with a row that has no limit if it has none, since a fit wants one.
pub fn with_a_row(polytope: &Polytope) -> Polytope {
    match polytope.limits().len() {
        0 => Polytope::new(Matrix::identity(polytope.dim(), 1), Vector::repeat(1, f64::INFINITY)),
        _ => polytope.clone(),
    }
}

/// For the standard Gaussian or Student t within the slabs.
pub fn guide_with_axes(slabs: Slabs, df: f64, run: &Run) -> Result<Guide> {
    let dim = slabs.normals.nrows();
    let axes = Some(Matrix::identity(dim, dim));
    Guide::elliptical(Staircase::from_slabs(slabs, Pivots::LeastLikely, axes, run)?, df, run)
}

/// The tuned proposal and the map from its draws to points, unless its weights are too uneven.
pub fn even_proposal(guide: Guide, run: &Run) -> Result<Option<(Independence, Affine)>> {
    let Tuned { guide, tempering, variance, .. } = Tuned::for_sampler(guide, run)?;
    if variance.is_infinite() {
        return Ok(None);
    }
    let axes = guide.staircase.axes.as_ref().expect("a sampler asks for the axes");
    let fit = guide.tempered(tempering, run)?;
    let proposal = guide.proposal(Some(&fit));
    let walk = Independence::new(proposal, axes.nrows() - guide.staircase.rank(), run)?;
    if walk.effective_size < MIN_EFFECTIVE_SIZE {
        return Ok(None);
    }
    let frame = walk.frame(&guide, &fit, axes, run)?;
    Ok(Some((walk, frame)))
}
