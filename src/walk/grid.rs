//! The lazy walk on a cubic grid (Dyer, Frieze and Kannan 1991).

use rand::RngExt;
use rand_distr::Binomial;
use serde::{Deserialize, Serialize};

use super::{Segment, Walk, record};
use crate::body::Oracle;
use crate::density::Target;
use crate::numeric::linalg::{column, column_mut};
use crate::numeric::random::{Stream, uniform};
use crate::{Matrix, Result, Run, cost};

/// The enlarged body has about `e` to this power times the volume. More allows a coarser grid,
/// but more of its points are given up.
const LOG_ENLARGEMENT: f64 = 2.0;

/// A walk on the nodes of `step · Z^n`, whose draws are uniform on a body around the origin.
///
/// Half the steps stay put, so that the bipartite grid has no period. The others pick one of the
/// `2n` neighbours, and stay put too if it is outside, so that every node has the same degree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GridWalk {
    /// The distance between neighbours.
    pub step: f64,
    /// The walk runs on the body enlarged by this factor about the origin. There every point of
    /// the body lies in the cell of a node that can be reached, however sharp its corner.
    pub growth: f64,
}

impl GridWalk {
    /// The walk for a body that holds the ball of `inner_radius` around the origin.
    pub fn new(dim: usize, step: f64, inner_radius: f64) -> Self {
        Self { step, growth: 1.0 + step * (dim as f64).sqrt() / inner_radius }
    }

    /// The same with the step that gives draws fastest.
    pub fn fastest(dim: usize, inner_radius: f64) -> Self {
        let enlargement = (LOG_ENLARGEMENT / dim as f64).min(0.5);
        Self::new(dim, enlargement * inner_radius / (dim as f64).sqrt(), inner_radius)
    }

    /// The steps in which the walk forgets its start, on a body of that standard deviation.
    pub fn relaxation(&self, dim: usize, deviation: f64) -> f64 {
        4.0 * dim as f64 * (deviation * self.growth / self.step).powi(2)
    }

    /// Takes `steps` steps from each node, one a column, and returns the number of tried moves.
    pub fn wander(
        &self,
        body: &dyn Oracle,
        nodes: &mut Matrix,
        steps: usize,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<f64> {
        let (dim, count) = nodes.shape();
        // The lazy steps are not taken one by one: only the number of the others is drawn.
        let tosses = Binomial::new(steps as u64, 0.5).expect("one half is a probability");
        let moves: Vec<u64> = (0..count).map(|_| stream.sample(tosses)).collect();
        let mut next_move = || {
            let neighbour = stream.random_range(0..2 * dim as u32);
            (neighbour as usize / 2, f64::from(neighbour % 2).mul_add(2.0, -1.0) * self.step)
        };
        let shrink = 1.0 / self.growth;
        let mut pacer = run.pacer(body.costs().membership);
        let mut walked = 0;
        for (node, &moves) in nodes.as_mut_slice().chunks_exact_mut(dim).zip(&moves) {
            let start: Vec<f64> = node.iter().map(|x| x * shrink).collect();
            let Some(mut cursor) = body.cursor(&start) else { break };
            for _ in 0..moves {
                pacer.tick()?;
                let (axis, step) = next_move();
                if cursor.propose(axis, step * shrink)? {
                    cursor.accept();
                    node[axis] += step;
                }
            }
            walked += 1;
        }
        // Without a cursor, all chains ask together.
        let mut trials = Vec::new();
        let mut points = Vec::new();
        for round in 0..moves[walked..].iter().copied().max().unwrap_or(0) {
            run.check()?;
            trials.clear();
            points.clear();
            for chain in (walked..count).filter(|&chain| round < moves[chain]) {
                let (axis, step) = next_move();
                points.extend_from_slice(column(nodes, chain));
                points[trials.len() * dim + axis] += step;
                trials.push((chain, axis, step));
            }
            for (&(chain, axis, step), inside) in
                trials.iter().zip(self.in_enlarged(body, &points)?)
            {
                nodes[(axis, chain)] += if inside { step } else { 0.0 };
            }
        }
        Ok(moves.iter().sum::<u64>() as f64)
    }

    /// A set that is not convex need not lie in its enlargement, so it is asked as well.
    fn in_enlarged(&self, body: &dyn Oracle, points: &[f64]) -> Result<Vec<bool>> {
        let dim = body.dim();
        let mut inside = vec![false; points.len() / dim];
        body.contains_each(
            &points.iter().map(|x| x / self.growth).collect::<Vec<_>>(),
            &mut inside,
        )?;
        let refused: Vec<usize> = (0..inside.len()).filter(|&index| !inside[index]).collect();
        if self.growth > 1.0 && !refused.is_empty() {
            let again: Vec<f64> =
                refused.iter().flat_map(|index| &points[index * dim..][..dim]).copied().collect();
            let mut answers = vec![false; refused.len()];
            body.contains_each(&again, &mut answers)?;
            refused.into_iter().zip(answers).for_each(|(index, answer)| inside[index] = answer);
        }
        Ok(inside)
    }
}

impl Walk for GridWalk {
    type Context = Target;

    fn cost(&self, Target { body, .. }: &Target) -> f64 {
        cost::grid_step(body.costs(), body.dim(), body.as_polytope().is_some())
    }

    fn advance(
        &self,
        target: &Target,
        Segment { states, thin, draws, stream }: Segment,
        run: &Run,
    ) -> Result<f64> {
        let body = target.body.as_ref();
        let dim = states.nrows();
        let wanted = draws.len() / states.len();
        let mut filled = vec![0; states.ncols()];
        let mut tried = 0.0;
        loop {
            let active: Vec<usize> =
                (0..filled.len()).filter(|&chain| filled[chain] < wanted).collect();
            if active.is_empty() {
                return Ok(tried);
            }
            run.check()?;
            let mut nodes = states.select_columns(&active);
            tried += self.wander(body, &mut nodes, thin, stream, run)?;
            let points = nodes.map(|x| x + (uniform(stream) - 0.5) * self.step);
            let mut inside = vec![false; active.len()];
            body.contains_each(points.as_slice(), &mut inside)?;
            for (slot, &chain) in active.iter().enumerate() {
                column_mut(states, chain).copy_from_slice(column(&nodes, slot));
                // A point outside gives up its node: a second offset would favour boundary cells.
                if inside[slot] {
                    draws[(chain * wanted + filled[chain]) * dim..][..dim]
                        .copy_from_slice(column(&points, slot));
                    filled[chain] += 1;
                }
            }
        }
    }
}

/// The grid walk whose draws are the nodes themselves, for studying the walk.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Nodes(pub GridWalk);

impl Walk for Nodes {
    type Context = Target;

    fn cost(&self, target: &Target) -> f64 {
        self.0.cost(target)
    }

    fn advance(
        &self,
        target: &Target,
        Segment { states, thin, draws, stream }: Segment,
        run: &Run,
    ) -> Result<f64> {
        let body = target.body.as_ref();
        let mut tried = 0.0;
        for draw in 0..draws.len() / states.len() {
            tried += self.0.wander(body, states, thin, stream, run)?;
            record(states, draw, draws);
        }
        Ok(tried)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Vector;
    use crate::body::Polytope;
    use crate::numeric::random::Seed;

    const DRAWS: usize = 40_000;

    /// The share of the draws for which `event` holds.
    fn share(
        walk: impl Walk<Context = Target>,
        body: Polytope,
        thin: usize,
        event: fn(&[f64]) -> bool,
    ) -> f64 {
        let mut states = Matrix::zeros(body.dim(), 1);
        let mut draws = vec![0.0; body.dim() * DRAWS];
        let segment =
            Segment { states: &mut states, thin, draws: &mut draws, stream: &mut Seed(1).stream() };
        walk.advance(&Target::uniform(std::sync::Arc::new(body.clone())), segment, &Run::default())
            .unwrap();
        draws.chunks(body.dim()).filter(|point| event(point)).count() as f64 / DRAWS as f64
    }

    #[test]
    fn laziness_breaks_the_parity() {
        let walk = Nodes(GridWalk { step: 1.0, growth: 1.0 });
        let far_walls = Vector::repeat(4, 1e6);
        let plane = Polytope::new(Polytope::cube(2).normals().clone(), far_walls);
        assert!(
            (share(walk, plane, 2, |node| (node[0] + node[1]) % 2.0 == 0.0) - 0.5).abs() < 0.01
        );
    }

    #[test]
    fn a_corner_is_visited_as_often_as_any_node() {
        let walk = Nodes(GridWalk { step: 0.75, growth: 1.0 });
        let corners = share(walk, Polytope::cube(2), 40, |node| node[0] * node[1] != 0.0);
        assert!((corners - 4.0 / 9.0).abs() < 0.01);
    }

    #[test]
    fn a_cell_that_is_partly_outside_gets_only_its_share() {
        // The cells of the nodes at ±1.2 reach into the interval by 0.1.
        let ends = share(GridWalk::new(1, 0.6, 1.0), Polytope::cube(1), 40, |x| x[0].abs() > 0.9);
        assert!((ends - 0.1).abs() < 0.007);
    }

    #[test]
    fn the_enlargement_reaches_a_sharp_corner() {
        // A slanted triangle with its tip at (3, 2), where the line y = 2x / 3 has few nodes.
        let normals = Matrix::from_column_slice(2, 3, &[-1.0, 2.0, 1.0, -1.0, -1.0, -1.0]);
        let triangle = Polytope::new(normals, Vector::from_element(3, 1.0));
        let walk = GridWalk::new(2, 0.45, triangle.inner_radius());
        let (in_tip, exact): (fn(&[f64]) -> bool, _) = (|x| x[0] + x[1] > 3.5, 1.0 / 16.0);
        assert!((share(walk, triangle.clone(), 120, in_tip) - exact).abs() < 0.006);
        assert!(share(GridWalk { growth: 1.0, ..walk }, triangle, 40, in_tip) < exact - 0.02);
    }
}
