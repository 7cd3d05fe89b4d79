//! Takes the probabilities of all faces of a box across one segment of the path.

use super::Faces;
use super::face::{Face, Nodes};
use super::path::{PANELS, Panel, RULE};
use crate::numeric::simd::*;
use crate::{Result, Run};

/// A face's conditional probability, by whole segments and by their halves.
#[derive(Clone, Copy)]
pub struct Probability {
    pub coarse: f64,
    pub fine: f64,
}

/// One limit of one variable.
#[derive(Clone, Copy)]
struct Wall {
    variable: usize,
    end: usize,
    /// The walls of the variables before it.
    earlier: usize,
}

/// What the segments of one pass share.
pub struct Sweep<S: Simd> {
    walls: Vec<Wall>,
    /// The faces from the whole box down to the current one, each with how many of the walls, from the first,
    /// still lead to faces that are to be visited from it.
    chain: Vec<(Face<S>, usize)>,
    /// For each face, its signed density times its probability.
    terms: Vec<Nodes<S>>,
    pub probabilities: Vec<Probability>,
    /// The greatest sum so far of all faces' probabilities, each times about what it counts for in the box's.
    pub size: f64,
}

impl<S: Simd> Sweep<S> {
    /// At the start of the path.
    #[inline(always)]
    pub fn new(simd: S, faces: &Faces) -> Self {
        let mut walls = Vec::new();
        for (variable, own) in faces.variables.iter().enumerate() {
            let earlier = walls.len();
            walls.extend((0..own.ends).map(|end| Wall { variable, end, earlier }));
        }
        let face = |free: usize| (Face::new(simd, &faces.variables[..free]), 0);
        Self {
            walls,
            chain: (0..=faces.variables.len()).rev().map(face).collect(),
            terms: vec![[Lanes::splat(simd, 0.0); PANELS]; faces.count],
            probabilities: faces.first_probabilities(),
            size: 0.0,
        }
    }

    /// Moves each face's probability from the start of the segment to its end.
    ///
    /// A face is reached by fixing its variables from the last to the first, and is done on the way back.
    /// So faces are done in falling order of their indices, each after all that lie on it.
    #[inline(always)]
    pub fn cross(
        &mut self,
        simd: S,
        faces: &Faces,
        panels: &[Panel; PANELS],
        run: &Run,
    ) -> Result<()> {
        self.chain[0].0.scale(simd, &faces.correlation, panels);
        self.chain[0].1 = self.walls.len();
        let mut pacer = run.pacer(faces.segment_cost / faces.count as f64);
        let mut sizes = Lanes::splat(simd, 0.0);
        let mut depth = 0;
        loop {
            let (above, below) = self.chain.split_at_mut(depth + 1);
            let (face, waiting) = &mut above[depth];
            if let Some(next) = waiting.checked_sub(1) {
                let Wall { variable, end, earlier } = self.walls[next];
                below[0].0.lay_on(face, variable, end);
                (*waiting, below[0].1) = (next, earlier);
                depth += 1;
                continue;
            }
            pacer.tick()?;
            let rates = face.weighted_rates(&self.terms[face.index..]);
            let Probability { coarse, fine } = &mut self.probabilities[face.index];
            for (panel, term) in self.terms[face.index].iter_mut().enumerate() {
                let (density, height) = face.density(panel);
                let slopes = rates[panel] * Lanes::from_slice(simd, &panels[panel].speed) / density;
                let probability = integrate(simd, slopes, if panel == 0 { coarse } else { fine });
                *term = probability * density;
                if panel == 0 {
                    sizes = probability.abs().mul_add(height, sizes);
                }
            }
            let Some(up) = depth.checked_sub(1) else { break };
            depth = up;
        }
        self.size = self.size.max(sizes.reduce_max());
        Ok(())
    }
}

/// Moves a value across a panel in which it has those slopes, and returns it at the nodes.
#[inline(always)]
fn integrate<S: Simd>(simd: S, slopes: Lanes<S>, value: &mut f64) -> Lanes<S> {
    let rule = &*RULE;
    let mut at_nodes = Lanes::splat(simd, 0.0);
    for (weights, &slope) in rule.partial_weights.iter().zip(slopes.as_slice()) {
        at_nodes = Lanes::from_slice(simd, weights).mul_add(slope, at_nodes);
    }
    at_nodes += *value;
    *value += (slopes * Lanes::from_slice(simd, &rule.weights)).reduce_sum();
    at_nodes
}
