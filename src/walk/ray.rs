//! Straight flights that reflect at the boundary of a body with exact chords and normals.

use crate::body::{Oracle, Tracer};
use crate::numeric::simd::{add_scaled, dot};
use crate::run::Pacer;
use crate::{Result, Run};

/// A flight that grazes a curved boundary bounces without end; it is refused after this many
/// bounces a dimension, which is as true of the reverse flight.
const MAX_BOUNCES: usize = 200;

/// A direction, and the means to follow it.
pub struct Ray<'a> {
    tracer: Box<dyn Tracer + 'a>,
    pub direction: Vec<f64>,
    normal: Vec<f64>,
    pacer: Pacer<'a>,
    /// The exits that were asked for so far.
    pub exits: usize,
}

impl<'a> Ray<'a> {
    /// With that body's own tracer.
    pub fn new(body: &dyn Oracle, tracer: Box<dyn Tracer + 'a>, run: &'a Run) -> Self {
        let zeros = vec![0.0; body.dim()];
        let pacer = run.pacer(body.costs().exit);
        Self { tracer, direction: zeros.clone(), normal: zeros, pacer, exits: 0 }
    }

    /// The time from the point to the boundary, which may be infinite.
    pub fn exit(&mut self, point: &[f64]) -> Result<f64> {
        self.pacer.tick()?;
        self.exits += 1;
        self.tracer.exit(point, &self.direction, &mut self.normal)
    }

    /// Flies for `time` from a point whose exit, the last one asked for, comes after `until`.
    /// A flight that is refused returns false, and leaves the point anywhere.
    pub fn fly(&mut self, point: &mut [f64], mut until: f64, mut time: f64) -> Result<bool> {
        for _ in 0..MAX_BOUNCES * point.len() {
            add_scaled(point, until.min(time), &self.direction);
            if until > time {
                return Ok(true);
            }
            time -= until;
            let impulse =
                -2.0 * dot(&self.direction, &self.normal) / dot(&self.normal, &self.normal);
            add_scaled(&mut self.direction, impulse, &self.normal);
            until = self.exit(point)?;
        }
        Ok(false)
    }
}
