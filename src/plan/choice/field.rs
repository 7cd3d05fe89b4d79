//! The method for a box on a field with a sparse precision, and for chains and trees.

/// Up to this many limited sites, lattices and a careful order repay a dense covariance.
const FEW_SITES: usize = 200;
/// Beyond this many, the dense fit costs more than a sparse run.
const SOME_SITES: usize = 1000;
/// The nanoseconds that a recursion may take for each node, and in all.
const MAX_NODE_WORK: f64 = 1e6;
const MAX_RECURSION_WORK: f64 = 60e9;
/// In a batch, time counts for more than digits. This is about what sampling takes.
const MAX_BATCH_NODE_WORK: f64 = 60e3;

/// Whether to form the covariance of the `limited` sites, among `sites` whose factor has that many `entries`.
pub fn prefers_dense(limited: usize, sites: usize, entries: usize) -> bool {
    let is_cheaper = limited <= SOME_SITES && limited * limited <= entries;
    limited <= FEW_SITES || is_cheaper || sites * sites <= 2 * entries
}

/// Whether a recursion of that cost is worth its exact answer. Its grids grow as neighbours become copies.
pub fn suits_recursion(
    nodes: usize,
    cost: f64,
    nanoseconds_left: f64,
    is_one_of_many: bool,
) -> bool {
    let each = if is_one_of_many { MAX_BATCH_NODE_WORK } else { MAX_NODE_WORK };
    cost <= (each * nodes as f64).min(MAX_RECURSION_WORK).min(nanoseconds_left / 4.0)
}

/// The steps between draws that leave fewer than one in ten a repeat, if the log of a population's mean weight
/// is normal with that variance, of up to 1.
pub fn thinning(variance: f64) -> usize {
    (1.0 + 6.0 * variance).ceil() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_few_limits_or_a_full_factor_make_a_field_dense() {
        let cases = [
            (150, 150, 2_000, true),
            (900, 100_000, 10_000_000, true),
            (900, 900, 40_000, false),
            (5_000, 100_000, 30_000_000, false),
            (3_000, 3_000, 9_000_000, true),
        ];
        for (limited, sites, entries, expected) in cases {
            assert_eq!(prefers_dense(limited, sites, entries), expected, "{limited} of {sites}");
        }
    }
}
