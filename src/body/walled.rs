//! A body as a polytope within curved walls, which fits and billiards follow without asking it questions.

use serde::{Deserialize, Serialize};

use super::{Oracle, Polytope, Structure, UnitBall};
use crate::numeric::linalg::{column, compress_rows, transposed};
use crate::numeric::map::Map;
use crate::numeric::simd::dot;
use crate::{Matrix, Result, Run, Vector};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Norm {
    One,
    Two,
}

/// The points with `norm(rows' x + offsets) <= height + slope · x`.
#[derive(Clone, Debug)]
pub struct Wall {
    pub norm: Norm,
    /// One a column.
    pub rows: Matrix,
    pub offsets: Vector,
    pub slope: Vector,
    pub height: f64,
}

/// The points of a polytope that lie within every wall.
#[derive(Clone, Debug)]
pub struct Walled {
    pub polytope: Polytope,
    pub walls: Vec<Wall>,
}

impl Wall {
    /// On that many of the first coordinates.
    fn of(norm: Norm, dim: usize, count: usize) -> Self {
        let rows = Matrix::identity(dim, count);
        Self { norm, rows, offsets: Vector::zeros(count), slope: Vector::zeros(dim), height: 1.0 }
    }

    fn cone(dim: usize) -> Self {
        let slope = Vector::from_fn(dim, |axis, _| f64::from(axis + 1 == dim));
        Self { slope, height: 0.0, ..Self::of(Norm::Two, dim, dim - 1) }
    }

    /// The points that the map sends within this wall.
    pub fn seen_through(&self, map: &Map, run: &Run) -> Result<Self> {
        let mut slope = Vector::zeros(map.input_dim());
        map.pull_normal(self.slope.as_slice(), slope.as_mut_slice());
        Ok(Self {
            norm: self.norm,
            rows: map.pull_normals(&self.rows, run)?,
            offsets: self.rows.tr_mul(map.shift()) + &self.offsets,
            slope,
            height: self.height + self.slope.dot(map.shift()),
        })
    }

    /// By how much the origin meets the inequality.
    pub fn room(&self) -> f64 {
        self.height
            - match self.norm {
                Norm::One => self.offsets.lp_norm(1),
                Norm::Two => self.offsets.norm(),
            }
    }

    /// The same about the origin, which must be interior.
    pub fn centered(&self, run: &Run) -> Result<CenteredWall> {
        let room = self.room();
        if self.norm == Norm::One {
            // For `m >= 0`, `|m + y| = m + y + max(0, -2 y - 2 m)`.
            let signs = self.offsets.map(f64::signum);
            return Ok(CenteredWall {
                rows: self.rows.map_with_location(|_, row, entry| -2.0 * signs[row] * entry / room),
                slope: (&self.rows * signs - &self.slope) / room,
                hinges: Some(self.offsets.abs() * (2.0 / room)),
            });
        }
        // The Lorentz boost that takes the origin's image to the cone's axis.
        let length = room.sqrt() * (2.0 * self.height - room).sqrt();
        let (across, along) = (&self.offsets / length, self.height / length);
        let outward = &self.rows * &across;
        let mut rows = &self.rows / length;
        rows.ger(1.0 / length, &(&outward / (1.0 + along) - &self.slope), &across, 1.0);
        if rows.ncols() > rows.nrows() {
            rows = compress_rows(transposed(&rows), run)?.transpose();
        }
        Ok(CenteredWall { rows, slope: (outward - &self.slope * along) / length, hinges: None })
    }
}

/// The points with `bulge(rows' x) + slope · x <= 1`, where the bulge is 0 at the origin.
///
/// No large terms cancel in this form, however small a part of a wall is near.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CenteredWall {
    pub rows: Matrix,
    pub slope: Vector,
    /// The bulge is the sum of what the rows exceed these by. With none, it is their length.
    pub hinges: Option<Vector>,
}

impl CenteredWall {
    /// The left side of the inequality.
    pub fn usage(&self, point: &[f64]) -> f64 {
        let values = (0..self.rows.ncols()).map(|row| dot(column(&self.rows, row), point));
        let bulge = match &self.hinges {
            Some(hinges) => values.zip(hinges).map(|(y, hinge)| (y - hinge).max(0.0)).sum(),
            None => values.map(|y| y * y).sum::<f64>().sqrt(),
        };
        bulge + dot(self.slope.as_slice(), point)
    }
}

impl From<Polytope> for Walled {
    fn from(polytope: Polytope) -> Self {
        Self { polytope, walls: Vec::new() }
    }
}

impl Walled {
    /// Whether the body is made of facets and walls alone.
    pub fn describes(body: &dyn Oracle) -> bool {
        match body.structure() {
            Structure::Polytope(_) | Structure::Lorentz => true,
            Structure::Ball(UnitBall { p, .. }) => p == 1.0 || p == 2.0,
            Structure::Preimage(inner, _) => Self::describes(inner.as_ref()),
            Structure::Intersection(parts) => {
                parts.iter().all(|part| Self::describes(part.as_ref()))
            }
            Structure::Hull(_) | Structure::Zonotope(_) | Structure::Opaque => false,
        }
    }

    /// # Panics
    /// Unless [`Self::describes`] holds.
    pub fn of(body: &dyn Oracle, run: &Run) -> Result<Self> {
        let dim = body.dim();
        let space = Polytope::new(Matrix::zeros(dim, 0), Vector::zeros(0));
        let mut whole = Self::from(space);
        match body.structure() {
            Structure::Polytope(polytope) => whole.polytope = polytope.clone(),
            Structure::Lorentz => whole.walls.push(Wall::cone(dim)),
            Structure::Ball(UnitBall { p: 1.0, .. }) => {
                whole.walls.push(Wall::of(Norm::One, dim, dim))
            }
            Structure::Ball(UnitBall { p: 2.0, .. }) => {
                whole.walls.push(Wall::of(Norm::Two, dim, dim))
            }
            Structure::Preimage(inner, map) => {
                whole = Self::of(inner.as_ref(), run)?.seen_through(map, run)?
            }
            Structure::Intersection(parts) => {
                for part in parts {
                    let Self { polytope, walls } = Self::of(part.as_ref(), run)?;
                    whole.polytope = whole.polytope.intersection(&polytope);
                    whole.walls.extend(walls);
                }
            }
            _ => unreachable!("the plan is for a body of facets and walls"),
        }
        Ok(whole)
    }

    pub fn dim(&self) -> usize {
        self.polytope.dim()
    }

    /// The points that the map sends into this body.
    pub fn seen_through(&self, map: &Map, run: &Run) -> Result<Self> {
        let walls = self.walls.iter().map(|wall| wall.seen_through(map, run));
        let walls = walls.collect::<Result<_>>()?;
        Ok(Self { polytope: self.polytope.seen_through(map, run)?, walls })
    }

    /// The walls about the origin, which must be interior.
    pub fn centered_walls(&self, run: &Run) -> Result<Vec<CenteredWall>> {
        self.walls.iter().map(|wall| wall.centered(run)).collect()
    }

    /// Whether the origin is interior.
    pub fn surrounds_origin(&self) -> bool {
        self.polytope.limits().iter().all(|limit| *limit > 0.0)
            && self.walls.iter().all(|wall| wall.room() > 0.0)
    }
}
