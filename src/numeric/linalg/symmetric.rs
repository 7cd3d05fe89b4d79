//! Visits the mirrored pairs of entries of a square matrix.

use std::convert::Infallible;

/// Calls `task` with each row and column below the diagonal, until it fails.
#[inline(always)]
pub fn try_for_pairs<E>(
    size: usize,
    mut task: impl FnMut(usize, usize) -> Result<(), E>,
) -> Result<(), E> {
    /// One entry of each pair lies across the columns, and strips this wide keep it in the cache.
    const STRIP: usize = 32;
    for first in (0..size).step_by(STRIP) {
        for i in first..size {
            for j in first..i.min(first + STRIP) {
                task(i, j)?;
            }
        }
    }
    Ok(())
}

/// The same for a task that cannot fail.
#[inline(always)]
pub fn for_pairs(size: usize, mut task: impl FnMut(usize, usize)) {
    let Ok(()) = try_for_pairs::<Infallible>(size, |i, j| {
        task(i, j);
        Ok(())
    });
}

/// Replaces the entries above the diagonal by those below.
pub fn mirror(matrix: &mut [f64], size: usize) {
    for_pairs(size, |i, j| matrix[i * size + j] = matrix[j * size + i]);
}
