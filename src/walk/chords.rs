//! Uniform walks on a body that has exact chords and normals.

use serde::{Deserialize, Serialize};

use super::ray::Ray;
use super::{Segment, Walk, by_chain, flight_time};
use crate::body::{Oracle, Tracer};
use crate::density::Target;
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::numeric::simd::add_scaled;
use crate::{Error, Result, Run, cost};

/// A walk along straight lines in a round body.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Chords {
    /// Jumps to a uniform point of a random chord (Smith 1984).
    HitAndRun,
    /// Flies in a random direction and reflects at the boundary (Gryazina and Polyak 2014).
    Billiard,
}

/// The time from the point to the boundary of a bounded body.
fn exit(ray: &mut Ray, point: &[f64]) -> Result<f64> {
    match ray.exit(point)? {
        f64::INFINITY => {
            Err(Error::Unbounded("the body is unbounded: it holds a whole ray".into()))
        }
        time => Ok(time),
    }
}

/// Jumps to a uniform point of the chord, and returns the time from there to the exit.
fn hit_and_run(ray: &mut Ray, point: &mut [f64], stream: &mut Stream) -> Result<f64> {
    let behind = exit(ray, point)?;
    ray.direction.iter_mut().for_each(|entry| *entry = -*entry);
    let ahead = exit(ray, point)?;
    let jump = uniform(stream) * (ahead + behind) - behind;
    add_scaled(point, jump, &ray.direction);
    Ok(ahead - jump)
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
        let mut ray = Ray::new(body, tracer(body, "the billiard")?, run);
        let mut moved = vec![0.0; body.dim()];
        for (point, draws) in by_chain(states, draws) {
            for draw in draws.chunks_exact_mut(point.len()) {
                for step in 0..thin {
                    fill_normal(stream, &mut ray.direction);
                    // A flight can be refused, but a jump always moves, so each draw has one.
                    let until = match self {
                        Self::Billiard if step > 0 => exit(&mut ray, point)?,
                        _ => hit_and_run(&mut ray, point, stream)?,
                    };
                    if matches!(self, Self::Billiard) {
                        moved.copy_from_slice(point);
                        if ray.fly(&mut moved, until, flight_time(stream))? {
                            point.copy_from_slice(&moved);
                        }
                    }
                }
                draw.copy_from_slice(point);
            }
        }
        Ok(ray.exits as f64)
    }
}
