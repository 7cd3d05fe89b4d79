//! Whether a density falls too slowly along an unbounded body to have finite mass.

use crate::density::Target;
use crate::{Error, Matrix, Result, Run};

/// Each look is this many times farther out than the last.
const GROWTH: f64 = 4.0;
const LOOKS: i32 = 16;
/// A ray is left once its mass for each doubling of the distance has fallen by this much in its log.
const FALLEN: f64 = 3.0;

/// The refusal of a density that has no finite mass.
pub fn infinite_mass() -> Error {
    Error::Unbounded(
        "the density has infinite mass, or all but: the body is unbounded in a direction in which \
         the density does not fall, or falls too slowly"
            .into(),
    )
}

/// Follows the rays from the origin of a round target through some of its points.
///
/// The mass about a ray is `∫ rⁿ f(r) d ln r`, so `rⁿ f(r)` must fall. It soon does under light tails,
/// and the density is then not asked about far points, where it might overflow.
pub fn require_finite_mass(target: &Target, points: &Matrix, run: &Run) -> Result<()> {
    let dim = target.dim() as f64;
    let mut points = points.clone();
    let mut peaks = target.logs(points.as_slice(), run)?;
    for look in 1..=LOOKS {
        points *= GROWTH;
        let mut logs = target.logs(points.as_slice(), run)?;
        logs.iter_mut().for_each(|log| *log += dim * f64::from(look) * GROWTH.ln());
        let open: Vec<usize> =
            (0..logs.len()).filter(|&ray| logs[ray] > peaks[ray] - FALLEN).collect();
        if open.is_empty() {
            return Ok(());
        }
        peaks = open.iter().map(|&ray| peaks[ray].max(logs[ray])).collect();
        points = points.select_columns(&open);
    }
    Err(infinite_mass())
}
