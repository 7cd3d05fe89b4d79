//! Valleys: places on a segment where the density is lower than at both ends. They part modes, and a
//! log-concave density has none.

use crate::density::Target;
use crate::numeric::affine::Affine;
use crate::numeric::components::components;
use crate::numeric::linalg::{gram, transposed};
use crate::numeric::map::Map;
use crate::walk::hamiltonian::{Location, log_scores};
use crate::{Matrix, Result, Run};

/// The places on a segment that are tried. Those near the start show a narrow mode beside a wide one.
const SHARES: [f64; 4] = [0.02, FIRST_STEP, 0.5, 0.88];
/// The one that is tried on every scout.
const FIRST_STEP: f64 = 0.12;
/// Chains cross a shallower valley than this, in log density, often enough.
pub const DEEP: f64 = 3.0;

/// For each pair of columns, by how much the log density between them falls below that at both.
fn depths(target: &Target, starts: &Matrix, ends: &Matrix, run: &Run) -> Result<Vec<f64>> {
    let at_starts = target.logs(starts.as_slice(), run)?;
    let at_ends = target.logs(ends.as_slice(), run)?;
    let rims: Vec<f64> = at_starts.iter().zip(at_ends).map(|(a, b)| a.min(b)).collect();
    let mut depths = vec![0.0_f64; rims.len()];
    for share in SHARES {
        let between = starts * (1.0 - share) + ends * share;
        let (logs, inside) = target.logs_and_membership(between.as_slice(), run)?;
        // Only curved coordinates take a segment out of the body, and that parts no modes.
        for pair in (0..depths.len()).filter(|&pair| inside[pair]) {
            depths[pair] = depths[pair].max(rims[pair] - logs[pair]);
        }
    }
    Ok(depths)
}

/// For each point, the depth of the valley to a known mode: the first that is not deep, or else the least.
/// The frame leads from the points' coordinates to those of the modes.
pub fn least_depths(
    view: &Target,
    frame: &Affine,
    points: &Matrix,
    known: &[Location],
    run: &Run,
) -> Result<Vec<f64>> {
    let mut parted: Vec<usize> = (0..points.ncols()).collect();
    let mut least = vec![f64::INFINITY; parted.len()];
    for center in centers(frame, known)?.column_iter() {
        let centers =
            Matrix::from_vec(view.dim(), parted.len(), center.as_slice().repeat(parted.len()));
        let found = depths(view, &points.select_columns(&parted), &centers, run)?;
        parted.iter().zip(found).for_each(|(&point, depth)| least[point] = least[point].min(depth));
        parted.retain(|&point| least[point] > DEEP);
    }
    Ok(least)
}

/// The modes' means, in the coordinates that the frame leads from.
fn centers(frame: &Affine, known: &[Location]) -> Result<Matrix> {
    let means: Vec<_> = known.iter().map(|mode| mode.frame.shift().clone()).collect();
    Ok(Map::from(frame.clone()).inverse()?.map_columns(&Matrix::from_columns(&means)))
}

/// Those of the points, given with their log densities, from which the density falls towards the likeliest of the
/// known modes. That takes one value each, and few points are left for [`least_depths`].
pub fn off_slopes(
    view: &Target,
    frame: &Affine,
    (points, logs): (&Matrix, &[f64]),
    known: &[Location],
    run: &Run,
) -> Result<Vec<usize>> {
    let scores = log_scores(known, Map::from(frame.clone()).map_columns(points).as_slice());
    let centers = centers(frame, known)?;
    let mut nearer = points.clone();
    for (mut point, scores) in nearer.column_iter_mut().zip(scores.column_iter()) {
        point.axpy(FIRST_STEP, &centers.column(scores.argmax().0), 1.0 - FIRST_STEP);
    }
    let nearer_logs = view.logs(nearer.as_slice(), run)?;
    Ok((0..logs.len()).filter(|&point| nearer_logs[point] < logs[point]).collect())
}

/// The groups of the points that no valley of more than that depth parts.
///
/// Only neighbours are compared, so a curved ridge stays one group.
pub fn basins(target: &Target, points: &Matrix, depth: f64, run: &Run) -> Result<Vec<Vec<usize>>> {
    let (from, to): (Vec<usize>, Vec<usize>) = spanning_tree(points, run)?.into_iter().unzip();
    let found = depths(target, &points.select_columns(&from), &points.select_columns(&to), run)?;
    let links = from.into_iter().zip(to).zip(found).filter(|(_, found)| *found <= depth);
    Ok(components(points.ncols(), links.map(|(link, _)| link)))
}

/// The links of the shortest tree through the points, by Prim's method.
fn spanning_tree(points: &Matrix, run: &Run) -> Result<Vec<(usize, usize)>> {
    struct Outsider {
        point: usize,
        nearest: usize,
        square: f64,
    }
    let products = gram(transposed(points), run)?;
    let outsider = |point| Outsider { point, nearest: 0, square: f64::INFINITY };
    let mut outside: Vec<Outsider> = (1..points.ncols()).map(outsider).collect();
    let mut links = Vec::new();
    let mut last = 0;
    while !outside.is_empty() {
        for own in &mut outside {
            let point = own.point;
            let square =
                products[(point, point)] + products[(last, last)] - 2.0 * products[(point, last)];
            if square < own.square {
                *own = Outsider { point, nearest: last, square };
            }
        }
        let by_square = |&a: &usize, &b: &usize| outside[a].square.total_cmp(&outside[b].square);
        let joined = outside.swap_remove((0..outside.len()).min_by(by_square).unwrap_or(0));
        links.push((joined.point, joined.nearest));
        last = joined.point;
    }
    Ok(links)
}
