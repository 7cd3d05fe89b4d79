//! A density as a sum of parts that each have one mode and coordinates of their own.
//!
//! Part `k` is the density times its *responsibility*: the share of mode `k`'s Gaussian in the sum of
//! all the modes' Gaussians. The parts add up to the density, however poor those Gaussians are.

use serde::{Deserialize, Serialize};

use super::pace::Pace;
use super::surrogate::Surrogate;
use crate::body::Oracle;
use crate::density::{Density, Product, Target, Weight, log_of_one};
use crate::numeric::linalg::{column, column_mut};
use crate::numeric::map::Map;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::simd::dot;
use crate::numeric::weights::Tally;
use crate::walk::billiard::Table;
use crate::{Matrix, Result, Run, Vector};

/// Where a mode lies: the Gaussian with its mean and covariance.
#[derive(Clone, Serialize, Deserialize)]
pub struct Location {
    /// From the mode's round coordinates to the target's.
    pub frame: Map,
    pub whiten: Map,
    pub log_determinant: f64,
    /// The mean log density of the mode's points.
    pub log_height: f64,
}

/// A mode, and the walk's settings in its round coordinates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mode {
    pub location: Location,
    pub surrogate: Surrogate,
    pub table: Option<Table>,
    pub pace: Pace,
}

impl Location {
    pub fn new(frame: Map, log_height: f64) -> Result<Self> {
        let log_determinant = frame.log_determinant();
        Ok(Self { whiten: frame.inverse()?, frame, log_determinant, log_height })
    }

    /// The log of the mode's mass, roughly and up to a constant.
    pub fn log_mass(&self) -> f64 {
        self.log_height + self.log_determinant
    }

    /// Of each point from the mean, in the mode's own deviations.
    pub fn squared_distances(&self, points: &[f64]) -> Vec<f64> {
        let dim = self.frame.input_dim();
        let images = self.whiten.images(points, points.len() / dim);
        images.chunks_exact(dim).map(|image| dot(image, image)).collect()
    }
}

/// The table of a polytope, and `None` for any other body.
pub fn table_of(body: &dyn Oracle, run: &Run) -> Result<Option<Table>> {
    let no_force = Vector::zeros(body.dim());
    body.as_polytope().map(|polytope| Table::new(polytope, &[], &no_force, run)).transpose()
}

/// The log of each mode's Gaussian, in one column for each point.
pub fn log_scores<'a>(locations: impl IntoIterator<Item = &'a Location>, points: &[f64]) -> Matrix {
    let row = |location: &Location| {
        let squares = nalgebra::RowDVector::from_vec(location.squared_distances(points));
        squares.map(|square| location.log_height - square / 2.0)
    };
    Matrix::from_rows(&locations.into_iter().map(row).collect::<Vec<_>>())
}

/// The same as shares of their sum.
fn log_responsibilities<'a>(
    locations: impl Iterator<Item = &'a Location>,
    points: &[f64],
) -> Matrix {
    let mut logs = log_scores(locations, points);
    for mut scores in logs.column_iter_mut() {
        let mut total = Tally::default();
        scores.iter().for_each(|&score| total.merge(Tally::of(score)));
        scores.add_scalar_mut(-total.log_sum());
    }
    logs
}

struct Responsibility {
    locations: Vec<Location>,
    own: usize,
}

impl Density for Responsibility {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        log_of_one(self, point)
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        let logs = log_responsibilities(self.locations.iter(), points);
        out.iter_mut().zip(&logs.row(self.own)).for_each(|(out, log)| *out = *log);
        Ok(())
    }

    /// It is nearly flat where the part has its mass, and a force need not be exact.
    fn gradient_each(&self, _: &[f64], _: usize, out: &mut [f64]) -> Result<bool> {
        out.fill(0.0);
        Ok(true)
    }
}

/// The part of the target that belongs to one of the locations.
pub fn part_of(target: &Target, locations: &[Location], own: usize) -> Target {
    let mut density = target.density.clone();
    if locations.len() > 1 {
        let responsibility = Responsibility { locations: locations.to_vec(), own };
        density = Weight::new(Product(vec![density, Weight::new(responsibility)]));
    }
    Target::new(target.body.clone(), density)
}

/// One or more modes of a target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Modes(pub Vec<Mode>);

impl Modes {
    fn locations(&self) -> impl Iterator<Item = &Location> {
        self.0.iter().map(|mode| &mode.location)
    }

    /// As [`part_of`], in the mode's round coordinates.
    pub fn part(&self, own: usize, target: &Target, run: &Run) -> Result<Target> {
        let locations: Vec<Location> = self.locations().cloned().collect();
        part_of(target, &locations, own).pull_back(&locations[own].frame, run)
    }

    /// Draws a mode for each point, by the responsibilities.
    pub fn assign(&self, points: &Matrix, stream: &mut Stream) -> Vec<usize> {
        let logs = log_responsibilities(self.locations(), points.as_slice());
        let pick = |chain| {
            let mut left = uniform(stream);
            let passes = |log: &f64| {
                left -= log.exp();
                left < 0.0
            };
            column(&logs, chain).iter().position(passes).unwrap_or(0)
        };
        (0..points.ncols()).map(pick).collect()
    }

    /// Proposes for each point the one with the same round coordinates in another mode, and accepts
    /// by Metropolis. Returns the number of evaluations.
    pub fn jump(
        &self,
        target: &Target,
        points: &mut Matrix,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<usize> {
        let count = self.0.len();
        let origins = self.assign(points, stream);
        let other = |from| (from + 1 + (uniform(stream) * (count - 1) as f64) as usize) % count;
        let ends: Vec<usize> = origins.iter().map(other).collect();
        let mut proposals = points.clone();
        for (chain, (&from, &to)) in origins.iter().zip(&ends).enumerate() {
            let round = self.0[from].location.whiten.images(column(points, chain), 1);
            self.0[to].location.frame.apply(&round, 1, column_mut(&mut proposals, chain));
        }
        let before = self.logs_of_parts(target, points, &origins, run)?;
        let after = self.logs_of_parts(target, &proposals, &ends, run)?;
        for (chain, (after, before)) in after.iter().zip(before).enumerate() {
            if uniform(stream).ln() < after - before {
                points.set_column(chain, &proposals.column(chain));
            }
        }
        Ok(2 * origins.len())
    }

    /// The log density of each point's part, in that part's round coordinates.
    fn logs_of_parts(
        &self,
        target: &Target,
        points: &Matrix,
        parts: &[usize],
        run: &Run,
    ) -> Result<Vec<f64>> {
        let mut logs = target.logs(points.as_slice(), run)?;
        let shares = log_responsibilities(self.locations(), points.as_slice());
        for (chain, (log, &part)) in logs.iter_mut().zip(parts).enumerate() {
            *log += shares[(part, chain)] + self.0[part].location.log_determinant;
        }
        Ok(logs)
    }
}
