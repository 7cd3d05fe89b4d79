//! Samplers that need no walk.

use rand::RngExt;
use rand_distr::{Exp1, Gamma};

use super::Sampler;
use crate::body::UnitBall;
use crate::numeric::map::Map;
use crate::numeric::random::{Stream, fill_normal};
use crate::numeric::simd::dot;
use crate::plan::problem::Problem;
use crate::walk::chains::{Report, Request};
use crate::{Result, Run, cost};

/// The numbers in one piece of the output, which has a stream of its own.
const PIECE: usize = 1 << 15;

/// Independent points of a ball's image, or copies of one point.
struct Direct {
    ball: Option<UnitBall>,
    output: Map,
}

pub fn point(problem: &Problem) -> Box<dyn Sampler> {
    Box::new(Direct { ball: None, output: problem.output.clone() })
}

pub fn ball(problem: &Problem, run: &Run) -> Result<Box<dyn Sampler>> {
    let (ball, from_ball) = problem.as_ball()?;
    let output = problem.output.after(&from_ball, run)?;
    Ok(Box::new(Direct { ball: Some(ball), output }))
}

/// Coordinates of density `exp(-|x|^p)`, over a norm that takes in one more, exponential, term
/// (Barthe, Guédon, Mendelson and Naor 2005).
fn draw(UnitBall { dim, p }: UnitBall, points: &mut [f64], stream: &mut Stream) {
    let radial = Gamma::new(1.0 + 1.0 / p, 1.0).expect("the shape is positive");
    for point in points.chunks_exact_mut(dim) {
        let powers = if p == 2.0 {
            fill_normal(stream, point);
            point.iter_mut().for_each(|x| *x *= std::f64::consts::FRAC_1_SQRT_2);
            dot(point, point)
        } else {
            point
                .fill_with(|| stream.random_range(-1.0..1.0) * stream.sample(radial).powf(1.0 / p));
            point.iter().map(|x| x.abs().powf(p)).sum()
        };
        let scale = (powers + stream.sample::<f64, _>(Exp1)).powf(-1.0 / p);
        point.iter_mut().for_each(|x| *x *= scale);
    }
}

impl Sampler for Direct {
    fn name(&self) -> &'static str {
        "direct"
    }

    /// A few, so that R-hat is defined.
    fn chains_for(&self, points: usize) -> usize {
        points.min(4)
    }

    fn sample(&self, request: Request, out: &mut [f64], run: &Run) -> Result<Report> {
        let length = self.output.output_dim();
        let count = out.len() / length;
        let Some(ball) = self.ball else {
            let point = self.output.shift().as_slice();
            out.chunks_exact_mut(length).for_each(|out| out.copy_from_slice(point));
            return Ok(Report { thin: 1, mixed: true, evaluations: count as f64 });
        };
        let pieces = out.chunks_mut(length * (PIECE / length).max(64)).enumerate().collect();
        let each = cost::direct_draw(ball.dim, ball.p, self.output.entries());
        run.map(pieces, count as f64 * each, |(index, out): (usize, &mut [f64]), _| {
            let count = out.len() / length;
            let mut points = vec![0.0; count * ball.dim];
            draw(ball, &mut points, &mut request.seed.child(index).stream());
            self.output.apply(&points, count, out);
            Ok(())
        })?;
        Ok(Report { thin: 1, mixed: true, evaluations: count as f64 })
    }
}
