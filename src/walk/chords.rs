//! Uniform walks on a body that has exact chords and normals.

use serde::{Deserialize, Serialize};

use super::{Segment, Walk, by_chain, flight_time};
use crate::body::{Oracle, Tracer};
use crate::density::Target;
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::numeric::simd::{add_scaled, dot};
use crate::{Error, Result, Run, cost};

/// A flight that grazes a curved boundary bounces without end; it is refused after this many
/// bounces a dimension, which is as true of the reverse flight.
const MAX_BOUNCES: usize = 200;

/// A walk along straight lines in a round body.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Chords {
    /// Jumps to a uniform point of a random chord (Smith 1984).
    HitAndRun,
    /// Flies in a random direction and reflects at the boundary (Gryazina and Polyak 2014).
    Billiard,
}

struct Ray<'a> {
    tracer: Box<dyn Tracer + 'a>,
    direction: Vec<f64>,
    normal: Vec<f64>,
    pacer: crate::run::Pacer<'a>,
    exits: usize,
}

impl Ray<'_> {
    fn exit(&mut self, point: &[f64]) -> Result<f64> {
        self.pacer.tick()?;
        self.exits += 1;
        match self.tracer.exit(point, &self.direction, &mut self.normal)? {
            f64::INFINITY => {
                Err(Error::Unbounded("the body is unbounded: it holds a whole ray".into()))
            }
            time => Ok(time),
        }
    }

    /// Jumps to a uniform point of the chord, and returns the time from there to the exit.
    fn hit_and_run(&mut self, point: &mut [f64], stream: &mut Stream) -> Result<f64> {
        let behind = self.exit(point)?;
        self.direction.iter_mut().for_each(|entry| *entry = -*entry);
        let ahead = self.exit(point)?;
        let jump = uniform(stream) * (ahead + behind) - behind;
        add_scaled(point, jump, &self.direction);
        Ok(ahead - jump)
    }

    /// Flies from a point whose exit, the last one asked for, comes after the time `until`.
    fn fly(&mut self, point: &mut [f64], mut until: f64, stream: &mut Stream) -> Result<()> {
        let mut moved = point.to_vec();
        let mut time = flight_time(stream);
        for _ in 0..MAX_BOUNCES * point.len() {
            add_scaled(&mut moved, until.min(time), &self.direction);
            if until > time {
                point.copy_from_slice(&moved);
                break;
            }
            time -= until;
            let impulse =
                -2.0 * dot(&self.direction, &self.normal) / dot(&self.normal, &self.normal);
            add_scaled(&mut self.direction, impulse, &self.normal);
            until = self.exit(&moved)?;
        }
        Ok(())
    }
}

/// The body's tracer, or a refusal that names what needed it.
pub fn tracer<'a>(body: &'a dyn Oracle, needed_by: &str) -> Result<Box<dyn Tracer + 'a>> {
    body.tracer().ok_or_else(|| {
        Error::Invalid(format!(
            "{needed_by} needs the boundary's normals, which a membership test does not give"
        ))
    })
}

impl Walk for Chords {
    type Context = Target;

    fn cost(&self, Target { body, .. }: &Target) -> f64 {
        match self {
            Self::HitAndRun => cost::chord(body.costs(), body.dim()),
            Self::Billiard => cost::traced_flight(body.costs(), body.dim()),
        }
    }

    fn advance(
        &self,
        target: &Target,
        Segment { states, thin, draws, stream }: Segment,
        run: &Run,
    ) -> Result<f64> {
        let body = target.body.as_ref();
        let mut ray = Ray {
            tracer: tracer(body, "the billiard")?,
            normal: vec![0.0; body.dim()],
            direction: vec![0.0; body.dim()],
            pacer: run.pacer(body.costs().exit),
            exits: 0,
        };
        for (point, draws) in by_chain(states, draws) {
            for draw in draws.chunks_exact_mut(point.len()) {
                for step in 0..thin {
                    fill_normal(stream, &mut ray.direction);
                    // A flight can be refused, but a jump always moves, so each draw has one.
                    let until = match self {
                        Self::Billiard if step > 0 => ray.exit(point)?,
                        _ => ray.hit_and_run(point, stream)?,
                    };
                    if matches!(self, Self::Billiard) {
                        ray.fly(point, until, stream)?;
                    }
                }
                draw.copy_from_slice(point);
            }
        }
        Ok(ray.exits as f64)
    }
}
