//! The method for one connected Gaussian or Student t box.

use super::Options;
use crate::cost;
use crate::estimate::Method;
use crate::estimate::driver::{Goal, WORK_LIMIT};
use crate::estimate::union::{NEAR_ONE, RARE};
use crate::quadrature::{MAX_DIM, MAX_RANK, MAX_ROWS};
use crate::{Error, Result};

/// A lattice's points grow as about this power of the precision, on a box with no extra rows.
pub const LATTICE_POWER: f64 = 1.3;

/// The limits of a box, as far as choices depend on them.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub rows: usize,
    pub rank: usize,
    /// The greatest probability that one limit is broken.
    pub likeliest: f64,
}

impl Limits {
    /// Bonferroni's bound on the probability of being outside.
    pub fn bonferroni(self) -> f64 {
        2.0 * self.rows as f64 * self.likeliest
    }
}

/// About the nanoseconds that random points take for a Gaussian box with no extra rows.
pub fn work_of_points(dim: usize, has_factors: bool, is_one_of_many: bool, goal: Goal) -> f64 {
    /// A box by itself is tuned by pilots, which take this multiple of all that one of a batch does.
    const TUNING: f64 = 4.0;
    /// One of a batch has fewer and larger lattices, and needs this share of the points.
    const IN_A_BATCH: f64 = 0.65;
    // A lattice all but removes the variance of common factors.
    let power = if has_factors { LATTICE_POWER / 2.0 } else { LATTICE_POWER };
    let points = goal.rtol.powf(-power).min(goal.max_evaluations.unwrap_or(f64::INFINITY));
    let points = points * cost::sequential_point(dim, dim, dim * dim / 2);
    match is_one_of_many {
        true => (IN_A_BATCH * points).max(cost::sampled_box(dim)),
        false => points + TUNING * cost::sampled_box(dim),
    }
}

/// The nanoseconds that a box's faces may take, unless one segment of their path already loses to the points.
pub fn work_for_faces(segment_cost: f64, of_points: f64, nanoseconds_left: f64) -> Option<f64> {
    /// A stiff matrix takes more segments, but slows the points too.
    const PATIENCE: f64 = 5.0;
    let work = (PATIENCE * of_points).min(WORK_LIMIT).min(nanoseconds_left / 4.0);
    (segment_cost <= of_points.min(work)).then_some(work)
}

/// For the probability inside, where quadrature has declined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inside {
    /// It is 1 to rounding.
    Certain,
    /// One minus that of the union of the exits. Weights near 1 would hide the rare points that make
    /// up the difference.
    ByUnion,
    Random,
}

pub fn inside(limits: Limits) -> Inside {
    if limits.bonferroni() < f64::EPSILON {
        Inside::Certain
    } else if limits.likeliest <= RARE && limits.bonferroni() < NEAR_ONE {
        Inside::ByUnion
    } else {
        Inside::Random
    }
}

/// Whether a box is so small that quadrature is always tried.
fn has_quadrature(rank: usize, rows: usize) -> bool {
    rows <= MAX_DIM || (rank <= MAX_RANK && rows <= MAX_ROWS)
}

/// For the probability outside, to a relative tolerance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outside {
    /// One minus the probability inside.
    Subtraction,
    /// A sum of boxes that quadrature can do.
    FirstExits,
    Union,
    /// Many rare limits can add up to an event that is not rare, so a rough union decides.
    UnionOrSubtraction,
}

pub fn outside(limits: Limits) -> Outside {
    let Limits { rows, rank, likeliest } = limits;
    if likeliest > RARE {
        Outside::Subtraction
    } else if has_quadrature(rank, rows) {
        Outside::FirstExits
    } else if limits.bonferroni() < NEAR_ONE {
        Outside::Union
    } else {
        Outside::UnionOrSubtraction
    }
}

/// Whether a sum of that many boxes is less work than another method's nanoseconds.
///
/// The union sampler's weights are uneven where limits are broken together, as near copies and the rows
/// of a heavy-tailed t are, and no lattice helps it. A subtraction needs many digits of its box.
pub fn suits_first_exits(limits: Limits, terms: usize, other_work: f64) -> bool {
    terms as f64 * cost::first_exit(limits.rank, limits.rows) < other_work
}

/// Whether to draw points even for those first exits of rank 3 that quadrature could do. For a t that
/// can take a second each, and its digits are lost on a sum whose later terms are random.
pub fn samples_first_exits(rank: usize, df: f64) -> bool {
    df.is_finite() && rank > MAX_RANK
}

/// Whether to find which coordinate is largest by counting draws, and not by a box for each of the
/// `contenders`. The differences of the `dim` coordinates have at most that `rank`. A box may
/// stop at `rtol`, but counts go on to `atol`.
pub fn counts_maxima(dim: usize, rank: usize, contenders: f64, atol: f64, rtol: f64) -> bool {
    let rows = dim - 1;
    if has_quadrature(rank, rows) {
        return false;
    }
    let point = cost::sequential_point(rank, dim, rank * dim / 2);
    let each_box = cost::sampled_box(rows) + cost::guide(rank, rows);
    let points = contenders.sqrt() * atol.max(rtol / contenders).powf(-LATTICE_POWER);
    let by_boxes = contenders * each_box + point * points;
    let by_counts = point / (atol * atol * contenders);
    // Extra rows make steps in a box's weights, so that it converges no faster than counts do. But
    // where those would run out of work, boxes can still settle a clear lead.
    by_counts < if rank < rows { WORK_LIMIT } else { by_boxes }
}

/// Among the methods that draw points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Random {
    /// Genz's method, with no fit at all.
    Unguided,
    /// The same, with a fit that only finds a t's scale or shows that there is an interior.
    Genz,
    Sequential,
    Annealing,
    /// The sequential integrator or annealing, as their pilots say.
    Race,
    /// The same, with the integrator tuned by rule, since a pilot for each box would cost more than it saves.
    RaceByRule,
}

/// A box is plain if it is Gaussian and has no more rows than rank.
pub fn random(options: Options, is_plain: bool, is_one_of_many: bool) -> Result<Random> {
    Ok(match options.method {
        None if is_one_of_many => Random::RaceByRule,
        None => Random::Race,
        Some(Method::Genz) if is_plain => Random::Unguided,
        Some(Method::Genz) => Random::Genz,
        Some(Method::Sequential) => Random::Sequential,
        Some(Method::Annealing) => Random::Annealing,
        Some(other) => {
            return Err(Error::Invalid(format!("a box cannot ask for {}", other.name())));
        }
    })
}

/// Whether a cone may be measured by a plane section. With fewer faces the integrator does well on the cone itself.
pub fn tries_section(plan: Random, (dim, faces): (usize, usize)) -> bool {
    matches!(plan, Random::Race | Random::RaceByRule) && dim >= 20 && faces > dim + dim / 4
}

/// Whether a few draws of the section find its mean foreshortening, whose log has that deviation.
pub fn is_narrow(deviation: f64, goal_variance: f64) -> bool {
    deviation < 0.3 && deviation * deviation < 300.0 * goal_variance
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_limits_go_to_the_union() {
        for (rows, rank, likeliest, expected) in [
            (10, 10, 0.3, (Inside::Random, Outside::Subtraction)),
            (10, 10, 1e-4, (Inside::ByUnion, Outside::Union)),
            (10, 10, 1e-20, (Inside::Certain, Outside::Union)),
            (5, 5, 1e-4, (Inside::ByUnion, Outside::FirstExits)),
            (10, 3, 1e-4, (Inside::ByUnion, Outside::FirstExits)),
            (1000, 1000, 1e-3, (Inside::Random, Outside::UnionOrSubtraction)),
        ] {
            let limits = Limits { rows, rank, likeliest };
            assert_eq!((inside(limits), outside(limits)), expected, "{limits:?}");
        }
    }

    #[test]
    fn faces_replace_points_at_few_limits_or_many_digits() {
        use crate::numeric::interval::Interval;
        let limited = Goal { max_evaluations: Some(100.0), ..Goal::new(1e-8, 0) };
        for (dim, is_one_of_many, goal, seconds, expected) in [
            (10, false, Goal::new(1e-3, 0), f64::INFINITY, true),
            (9, true, Goal::new(1e-3, 0), f64::INFINITY, true),
            (11, true, Goal::new(1e-3, 0), f64::INFINITY, false),
            (18, false, Goal::new(1e-3, 0), f64::INFINITY, false),
            (18, false, Goal::new(1e-8, 0), f64::INFINITY, true),
            (18, false, Goal::new(1e-8, 0), 0.1, false),
            (18, false, limited, f64::INFINITY, false),
            (20, false, Goal::new(1e-12, 0), f64::INFINITY, false),
        ] {
            let cost = crate::quadrature::Faces::segment_cost(&vec![Interval::above(0.0); dim]);
            let of_points = work_of_points(dim, false, is_one_of_many, goal);
            let work = work_for_faces(cost, of_points, seconds * 1e9);
            assert_eq!(work.is_some(), expected, "{dim}, {goal:?}, {seconds}");
        }
    }

    #[test]
    fn first_exits_replace_only_a_long_union() {
        for (rows, terms, union_work, expected) in
            [(13, 13, 2e9, true), (13, 13, 1e6, false), (1000, 2000, 2e9, false)]
        {
            let limits = Limits { rows, rank: rows, likeliest: 1e-5 };
            assert_eq!(suits_first_exits(limits, terms, union_work), expected, "{rows} rows");
        }
    }

    #[test]
    fn maxima_are_counted_if_the_candidates_are_many_or_the_tolerance_loose() {
        for (dim, rank, contenders, atol, expected) in [
            (500, 30, 500.0, 1e-3, true),
            (500, 500, 500.0, 1e-3, true),
            (20, 20, 20.0, 1e-2, true),
            (20, 20, 3.0, 1e-5, false),
            (500, 30, 1.0, 1e-9, false),
            (6, 6, 6.0, 1e-2, false),
            (12, 3, 12.0, 1e-2, false),
        ] {
            assert_eq!(counts_maxima(dim, rank, contenders, atol, 0.0), expected, "{dim}, {atol}");
        }
        assert!(!counts_maxima(20, 20, 8.0, 1e-7, 0.01));
    }

    #[test]
    fn random_methods() {
        for (method, is_plain, is_one_of_many, expected) in [
            (None, true, false, Some(Random::Race)),
            (None, false, true, Some(Random::RaceByRule)),
            (Some(Method::Genz), true, true, Some(Random::Unguided)),
            (Some(Method::Genz), false, false, Some(Random::Genz)),
            (Some(Method::Sequential), true, true, Some(Random::Sequential)),
            (Some(Method::Annealing), true, false, Some(Random::Annealing)),
            (Some(Method::NestedBalls), true, false, None),
        ] {
            let options = Options { method, shortcuts: true };
            assert_eq!(random(options, is_plain, is_one_of_many).ok(), expected, "{method:?}");
        }
    }

    #[test]
    fn a_section_serves_a_narrow_cone_of_many_faces() {
        let shapes = [(300, 600), (300, 301), (8, 100)];
        assert_eq!(shapes.map(|shape| tries_section(Random::Race, shape)), [true, false, false]);
        assert!(!tries_section(Random::Sequential, (300, 600)));
        let cases = [(0.1, 1e-3), (0.1, 1e-7), (0.5, 1e-2)];
        assert_eq!(cases.map(|(deviation, goal)| is_narrow(deviation, goal)), [true, false, false]);
    }
}
