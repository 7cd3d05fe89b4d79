//! The front door: volumes, samples and probabilities in the caller's own coordinates.

use std::sync::Arc;

use crate::body::{Body, Oracle, Polytope};
use crate::boxes::Covariance;
use crate::density::elliptical::Elliptical;
use crate::density::{Density, Target, Uniform, Weight};
use crate::estimate::Estimate;
use crate::estimate::driver::Goal;
use crate::numeric::random::Seed;
use crate::plan::choice::Options;
use crate::plan::choice::walk::Walk;
use crate::plan::exact::Tools;
use crate::plan::measure::{Factor, measure};
use crate::plan::problem::Problem;
use crate::plan::{gaussian, sampler};
use crate::presolve::{Newton, Presolve, Reduced};
use crate::walk::chains::Request;
use crate::{Error, Matrix, Result, Run};

/// The most coordinates of all the points of one call.
const MAX_NUMBERS: f64 = 1e10;

/// Nearly independent random points.
#[derive(Clone, Debug)]
pub struct Samples {
    /// One point a column.
    pub points: Matrix,
    /// Whether the draws passed the check of their autocorrelation.
    pub converged: bool,
}

/// The volume of a convex body that has an interior.
///
/// ```
/// use convexmeasure::{Goal, Polytope, Run, volume};
///
/// let found = volume(Polytope::cube(10), Goal::new(0.05, 1), &Run::default())?;
/// assert!((found.value() - 1024.0).abs() < 1e-9);
/// # Ok::<(), convexmeasure::Error>(())
/// ```
pub fn volume(body: impl Oracle + 'static, goal: Goal, run: &Run) -> Result<Estimate> {
    integral(&prepare(Arc::new(body), Weight::new(Uniform), run)?, goal, run)
}

/// That many random points of a convex body that has an interior, under a density.
///
/// ```
/// use convexmeasure::{Polytope, Run, Uniform, Walk, sample};
///
/// let drawn = sample(Polytope::cube(3), Uniform, 2000, Walk::Grid, 1, &Run::default())?;
/// assert!(drawn.converged && drawn.points.amax() <= 1.0);
/// assert!((drawn.points.variance() - 1.0 / 3.0).abs() < 0.03);
/// # Ok::<(), convexmeasure::Error>(())
/// ```
pub fn sample(
    body: impl Oracle + 'static,
    density: impl Density + 'static,
    count: usize,
    walk: Walk,
    seed: u64,
    run: &Run,
) -> Result<Samples> {
    require(count > 0, "count must be at least 1")?;
    require(count as f64 * body.dim() as f64 <= MAX_NUMBERS, "the points would need over 80 GB")?;
    if let Walk::FixedGrid { step } = walk {
        require(step > 0.0 && step.is_finite(), "step must be a positive number")?;
    }
    let dim = body.dim();
    let problem = prepare(Arc::new(body), Weight::new(density), run)?;
    let options = sampler::Options { walk, grid_thin: None, shortcuts: true };
    let sampler = sampler::sampler(&problem, options, &Newton, run)?;
    let chains = sampler.chains_for(count);
    let mut points = Matrix::zeros(dim, count.next_multiple_of(chains));
    let request = Request { chains, thin: None, seed: Seed(seed) };
    let converged = sampler.sample(request, points.as_mut_slice(), run)?.mixed;
    Ok(Samples { points: points.resize_horizontally(count, 0.0), converged })
}

/// The probability that a draw from a Gaussian or Student t lies in a convex body.
///
/// ```
/// use convexmeasure::{Elliptical, Goal, Matrix, Run, UnitBall, Vector, probability};
///
/// let normal = Elliptical::gaussian(Vector::zeros(2), Matrix::identity(2, 2) * 0.5)?;
/// let found = probability(UnitBall::euclidean(2), &normal, Goal::new(0.02, 1), &Run::default())?;
/// assert!((found.value() - (1.0 - (-1f64).exp())).abs() < 0.02);
/// # Ok::<(), convexmeasure::Error>(())
/// ```
pub fn probability(
    body: impl Oracle + 'static,
    density: &Elliptical,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let body: Body = Arc::new(body);
    let weight = Weight::new(density.clone());
    check(body.as_ref(), &weight)?;
    let Some(polytope) = body.as_polytope() else {
        let mass = integral(&prepare(body, weight, run)?, goal, run)?;
        return Ok(mass.scaled(density.whiten.log_determinant()).at_most_one());
    };
    let standard = polytope.seen_through(&density.whiten.inverse()?, run)?;
    check_goal(goal)?;
    gaussian::of_polytope(&standard, density.df, goal, &Newton, run)
}

/// The probability that a Gaussian vector of mean zero lies between the limits, which may be infinite.
/// `cov` may be singular.
///
/// ```
/// use convexmeasure::{Goal, Matrix, Run, box_probability};
///
/// let cov = Matrix::from_fn(9, 9, |i, j| if i == j { 1.0 } else { 0.5 });
/// let found = box_probability(&[0.0; 9], &[f64::INFINITY; 9], cov, Goal::new(1e-3, 1), &Run::default())?;
/// assert!((found.value() - 0.1).abs() < 3e-4);
/// # Ok::<(), convexmeasure::Error>(())
/// ```
pub fn box_probability(
    lower: &[f64],
    upper: &[f64],
    cov: Matrix,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let fits = cov.is_square() && [lower.len(), upper.len()] == [cov.nrows(); 2];
    require(fits, "cov must be square, with a lower and an upper limit for each row")?;
    require(cov.iter().all(|entry| entry.is_finite()), "cov must be finite")?;
    require(!lower.iter().chain(upper).any(|limit| limit.is_nan()), "a limit is NaN")?;
    check_goal(goal)?;
    let event =
        Covariance::new(cov)?.event(lower, upper, &vec![0.0; lower.len()], f64::INFINITY, run)?;
    gaussian::probability(event, gaussian::Request::default(), goal, &Newton, run)
}

fn integral(problem: &Problem, goal: Goal, run: &Run) -> Result<Estimate> {
    check_goal(goal)?;
    let tools = Tools { presolve: &Newton, hulls: None };
    measure(&[Factor::Dense(problem)], Options::default(), Walk::Auto, tools, goal, run)
}

/// Centres a polytope, and takes any other body at its word.
fn prepare(body: Body, density: Weight, run: &Run) -> Result<Problem> {
    check(body.as_ref(), &density)?;
    let start = body.interior_point();
    require(start.len() == body.dim(), "the interior point has the wrong number of coordinates")?;
    let body = body.as_polytope().map(without_zero_rows).transpose()?.unwrap_or(body);
    let reduced = body.as_polytope().map(|polytope| Newton.reduce(polytope, run)).transpose()?;
    let given = Problem::new(Target::new(body, density), start);
    let problem = match reduced {
        Some(Reduced { output, unbounded_cause, .. }) => {
            let mut centered = given.seen_through(&output, run)?;
            centered.unbounded_cause = unbounded_cause;
            centered
        }
        None => given,
    };
    let log_density = problem.target.density.log_at(problem.start.as_slice())?;
    require(log_density < f64::INFINITY, "the log density must be a number inside the body")?;
    Ok(problem)
}

fn without_zero_rows(polytope: &Polytope) -> Result<Body> {
    let is_zero = |&row: &usize| polytope.normals().column(row).iter().all(|&entry| entry == 0.0);
    let (zero, kept): (Vec<usize>, _) = (0..polytope.limits().len()).partition(is_zero);
    if let Some(row) = zero.into_iter().find(|&row| polytope.limits()[row] < 0.0) {
        return Err(Error::Empty(format!("the polytope is empty: no point meets row {row}")));
    }
    let normals = polytope.normals().select_columns(&kept);
    Ok(Arc::new(Polytope::new(normals, polytope.limits().select_rows(&kept))))
}

fn check(body: &dyn Oracle, density: &Weight) -> Result<()> {
    require(body.dim() > 0, "a body must have at least one coordinate")?;
    let fits = density.dim().is_none_or(|dim| dim == body.dim());
    require(fits, "the body and the density differ in their number of coordinates")?;
    let is_finite = |numbers: &[f64]| numbers.iter().all(|number| number.is_finite());
    let has_finite_rows = body.as_polytope().is_none_or(|polytope| {
        is_finite(polytope.normals().as_slice()) && is_finite(polytope.limits().as_slice())
    });
    require(has_finite_rows, "a polytope's normals and limits must be finite")
}

fn check_goal(goal: Goal) -> Result<()> {
    require(goal.rtol > 0.0 && goal.rtol.is_finite(), "rtol must be a positive number")?;
    require(
        goal.max_evaluations.is_none_or(|limit| limit >= 1.0),
        "max_evaluations must be at least 1",
    )
}

fn require(holds: bool, cause: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(cause.into())) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estimate::Method;
    use crate::numeric::affine::Affine;
    use crate::{Exponential, UnitBall, Vector};

    fn goal() -> Goal {
        Goal::new(0.02, 1)
    }

    fn assert_agrees(found: Estimate, exact: f64) {
        assert!(found.shortfall.is_none() && found.log_stderr < 0.012, "{found:?}");
        assert!((found.log_value - exact.ln()).abs() <= 4.5 * found.log_stderr + 1e-9, "{found:?}");
    }

    /// The points with every coordinate at least that.
    fn corner(dim: usize, least: f64) -> Polytope {
        Polytope::new(-Matrix::identity(dim, dim), Vector::repeat(dim, -least))
    }

    #[test]
    fn a_volume_is_in_the_coordinates_that_were_given() {
        let run = &Run::new(1);
        let below = Polytope::new(Matrix::repeat(6, 1, 1.0), Vector::zeros(1));
        let matrix =
            Matrix::from_fn(6, 6, |i, j| if i <= j { 10f64.powi(i as i32 - 2) } else { 0.0 });
        let skew = Affine { matrix, shift: Vector::repeat(6, 40.0) };
        let half =
            Polytope::cube(6).intersection(&below).seen_through(&skew.clone().into(), run).unwrap();
        let idle = Polytope::new(Matrix::zeros(6, 1), Vector::zeros(1));
        let found = volume(half.intersection(&idle), goal(), run).unwrap();
        assert_eq!(found.method, Method::Sequential);
        assert_agrees(found, 32.0 / 1e3);
    }

    #[test]
    fn a_student_t_has_its_mass_on_a_ball_and_on_a_corner() {
        let run = &Run::new(1);
        let student =
            Elliptical::student(2.0, Vector::zeros(2), Matrix::identity(2, 2) * 4.0).unwrap();
        // Its distance from the centre exceeds r deviations with probability 1 / (1 + r² / 2).
        let ball = UnitBall::euclidean(2);
        assert_agrees(probability(ball, &student, goal(), run).unwrap(), 1.0 / 9.0);
        let cov = Matrix::from_row_slice(2, 2, &[4.0, 1.0, 1.0, 1.0]);
        let shifted = Elliptical::student(2.0, Vector::repeat(2, 3.0), cov).unwrap();
        assert_agrees(probability(corner(2, 3.0), &shifted, goal(), run).unwrap(), 1.0 / 3.0);
    }

    #[test]
    fn densities_are_sampled_on_an_unbounded_polytope() {
        let run = &Run::new(1);
        let falling = Exponential { slope: Vector::repeat(3, -2.0) };
        let drawn = sample(corner(3, 7.0), falling, 4001, Walk::Auto, 1, run).unwrap();
        assert_eq!(drawn.points.shape(), (3, 4001));
        assert!((drawn.points.mean() - 7.5).abs() < 0.03);
        let normal = Elliptical::gaussian(Vector::repeat(3, 7.0), Matrix::identity(3, 3)).unwrap();
        let drawn = sample(corner(3, 7.0), normal, 4000, Walk::Auto, 1, run).unwrap();
        assert!((drawn.points.mean() - 7.0 - std::f64::consts::FRAC_2_PI.sqrt()).abs() < 0.03);
    }

    #[test]
    fn bad_input_and_a_failing_density_are_named() {
        struct Failing;

        impl Density for Failing {
            fn log_at(&self, _: &[f64]) -> Result<f64> {
                Err(Error::Foreign("the density failed".into()))
            }
        }

        let run = &Run::new(1);
        let square = || Polytope::cube(2);
        let rising = |dim| Exponential { slope: Vector::repeat(dim, 1.0) };
        let falling_by = |rate: f64| Exponential { slope: Vector::repeat(2, -rate) };
        let cov = Matrix::identity(2, 2);
        for (error, cause) in [
            (volume(corner(2, 0.0), goal(), run).err(), "unbounded"),
            (volume(square().intersection(&corner(2, 3.0)), goal(), run).err(), "empty"),
            (volume(corner(2, f64::NAN), goal(), run).err(), "finite"),
            (volume(square(), Goal::new(0.0, 1), run).err(), "rtol"),
            (sample(square(), Failing, 9, Walk::Auto, 1, run).err(), "the density failed"),
            (sample(square(), Uniform, usize::MAX, Walk::Auto, 1, run).err(), "80 GB"),
            (sample(square(), falling_by(f64::NAN), 9, Walk::Auto, 1, run).err(), "log density"),
            (sample(square(), rising(3), 9, Walk::Auto, 1, run).err(), "coordinates"),
            (sample(corner(2, 0.0), rising(2), 9, Walk::Auto, 1, run).err(), "infinite mass"),
            (box_probability(&[0.0], &[1.0], cov, goal(), run).err(), "for each row"),
        ] {
            let message = error.map(|error| error.to_string());
            assert!(message.as_ref().is_some_and(|text| text.contains(cause)), "{message:?}");
        }
    }
}
