//! One sweep of the Gibbs sampler over the coordinates, with one member of a batch in each SIMD lane.

use rand::RngExt;
use rand_distr::ChiSquared;

use super::Member;
use crate::numeric::linalg::{Triangle, column, gram, transposed};
use crate::numeric::normal::Cut;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::semidefinite::{ROUNDING, check_entries};
use crate::numeric::simd::*;
use crate::numeric::tilted::Tilted;
use crate::{Error, Matrix, Result, Run};

/// In conditional deviations. The curvature changes the log density by its square.
const SHORT_REACH: f64 = 1e-4;

/// The inverse of the member's covariance, if a sweep can move there. It cannot under rows of `A`,
/// or where the other coordinates all but fix one.
pub fn precision(member: Member, run: &Run) -> Result<Option<Matrix>> {
    if member.rows.is_some() {
        return Ok(None);
    }
    let dim = member.dim();
    let mut cov = member.cov_matrix();
    let mut deviations = vec![0.0; dim];
    check_entries(cov.as_mut_slice(), &mut deviations)?;
    if dim == 1 {
        return Ok(Some(cov.map(f64::recip)).filter(|precision| precision[0].is_finite()));
    }
    let Some(factor) = Triangle::cholesky(cov, run)? else { return Ok(None) };
    let mut inverse = Matrix::identity(dim, dim);
    factor.solve(&mut inverse, run)?;
    let precision = gram(transposed(&inverse), run)?;
    let moves = |axis: usize| ROUNDING * precision[(axis, axis)] * deviations[axis].powi(2) < 1.0;
    Ok((0..dim).all(moves).then_some(precision))
}

/// Refuses a point that is not in the box.
pub fn check_start(member: Member, start: &[f64]) -> Result<()> {
    member.check_limits()?;
    let is_outside =
        |&axis: &usize| !(member.lower[axis]..=member.upper[axis]).contains(&start[axis]);
    let Some(axis) = (0..start.len()).find(is_outside) else { return Ok(()) };
    let (value, lower, upper) = (start[axis], member.lower[axis], member.upper[axis]);
    Err(Error::Invalid(format!("start[{axis}] is {value}, outside its limits {lower} and {upper}")))
}

/// A member with its point, which a sweep moves.
pub struct Chain<'a> {
    pub member: Member<'a>,
    pub precision: &'a Matrix,
    pub point: &'a mut [f64],
}

/// Draws each coordinate of up to [`LANES`] chains given the others. For a Student t, the scale comes first.
#[simd]
pub fn sweep<S: Simd>(
    simd: S,
    chains: &mut [Chain],
    offsets: &mut Vec<[f64; LANES]>,
    stream: &mut Stream,
) {
    let dim = chains[0].point.len();
    offsets.clear();
    offsets.extend(
        (0..dim).map(|axis| each(chains, |chain| chain.point[axis] - chain.member.mean[axis])),
    );
    let mut scales = [1.0; LANES];
    if chains.iter().any(|chain| chain.member.df.is_finite()) {
        let mut distances = Lanes::splat(simd, 0.0);
        for (axis, offset) in offsets.iter().enumerate() {
            distances += pull(simd, chains, axis, offsets) * Lanes::from_slice(simd, offset);
        }
        for (lane, Chain { member, .. }) in
            chains.iter().enumerate().filter(|(_, chain)| chain.member.df.is_finite())
        {
            let square: f64 =
                stream.sample(ChiSquared::new(member.df + dim as f64).expect("df is positive"));
            scales[lane] = (square / (member.df + distances[lane])).sqrt();
        }
    }
    for axis in 0..dim {
        let gather = |numbers: [f64; LANES]| Lanes::from_slice(simd, &numbers);
        let own = gather(each(chains, |chain| chain.precision[(axis, axis)]));
        let means = gather(each(chains, |chain| chain.member.mean[axis]));
        let lower = gather(each(chains, |chain| chain.member.lower[axis]));
        let upper = gather(each(chains, |chain| chain.member.upper[axis]));
        let center = gather(offsets[axis]) - pull(simd, chains, axis, offsets) / own + means;
        let sharpness = own.sqrt() * gather(scales);
        let cut = Cut::between(
            (lower - center) * sharpness,
            (upper - center) * sharpness,
            (upper - lower) * sharpness,
            gather(std::array::from_fn(|_| uniform(stream))),
        );
        let mut drawn = [0.0; LANES];
        (cut.point / sharpness + center).max(lower).min(upper).store_slice(&mut drawn);
        // Over so short a reach the log density is linear, and a draw from the limit keeps its digits.
        let distance = (lower - center).max(center - upper) * sharpness;
        let reach = ((upper - lower) * sharpness).min(distance.max(1.0).recip());
        for (lane, chain) in chains.iter_mut().enumerate() {
            if reach[lane] < SHORT_REACH {
                let nearest = center[lane].max(lower[lane]).min(upper[lane]);
                let slope = (center[lane] - nearest) * sharpness[lane] * sharpness[lane];
                let linear = Tilted { slope, ends: [lower[lane], upper[lane]] };
                drawn[lane] = linear.quantile(uniform(stream)).max(lower[lane]).min(upper[lane]);
            }
            chain.point[axis] = drawn[lane];
        }
        (gather(drawn) - means).store_slice(&mut offsets[axis]);
    }
}

/// The lanes that have no chain repeat the last.
#[inline(always)]
fn each(chains: &[Chain], of: impl Fn(&Chain) -> f64) -> [f64; LANES] {
    std::array::from_fn(|lane| of(&chains[lane.min(chains.len() - 1)]))
}

/// One row of each precision times the offsets from the mean.
#[inline(always)]
fn pull<S: Simd>(simd: S, chains: &[Chain], axis: usize, offsets: &[[f64; LANES]]) -> Lanes<S> {
    let mut sum = Lanes::splat(simd, 0.0);
    if std::ptr::eq(chains[0].precision, chains[chains.len() - 1].precision) {
        for (&entry, offset) in column(chains[0].precision, axis).iter().zip(offsets) {
            sum = Lanes::from_slice(simd, offset).mul_add(entry, sum);
        }
        return sum;
    }
    for (other, offset) in offsets.iter().enumerate() {
        let entries = each(chains, |chain| chain.precision[(other, axis)]);
        sum = Lanes::from_slice(simd, offset).mul_add(Lanes::from_slice(simd, &entries), sum);
    }
    sum
}
