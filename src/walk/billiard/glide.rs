//! Straight flights of many points that are kept in double precision between them.

use super::Particle;
use crate::Result;
use crate::numeric::singles::Singles;

/// The points that one matrix product lifts, with their velocities.
const AT_ONCE: usize = 64;
/// Single precision is trusted not to be wrong about a slack by this share of the sizes involved.
const TRUSTED: f32 = 1e-4;

impl Particle<'_> {
    /// Flies each point at its velocity for its time, and marks those that end surely inside.
    pub fn glide(
        &mut self,
        points: &mut [f64],
        velocities: &mut [f64],
        times: &[f64],
        inside: &mut [bool],
    ) -> Result<()> {
        let table = self.table;
        let (dim, length) = (table.dim, table.length());
        let at_once = AT_ONCE.min(times.len());
        if self.reserve.len() < 2 * at_once * length {
            self.reserve = Singles::zeros(2 * at_once * length);
        }
        let mut singles = Vec::with_capacity(2 * at_once * dim);
        self.reserved = 0;
        let pieces = points.chunks_mut(at_once * dim).zip(velocities.chunks_mut(at_once * dim));
        for (piece, (points, velocities)) in pieces.enumerate() {
            singles.clear();
            singles.extend(points.iter().chain(&*velocities).map(|&x| x as f32));
            table.lift(&singles, &mut self.reserve);
            let count = points.len() / dim;
            let pairs = points.chunks_exact_mut(dim).zip(velocities.chunks_exact_mut(dim));
            for (slot, (point, velocity)) in pairs.enumerate() {
                let chain = piece * at_once + slot;
                self.position.copy_from_slice(&self.reserve[slot * length..][..length]);
                self.velocity.copy_from_slice(&self.reserve[(count + slot) * length..][..length]);
                self.fly(0.0, times[chain])?;
                // Only the move is taken from the singles, so the point keeps its other digits.
                for (x, &moved) in point.iter_mut().zip(self.point()) {
                    *x += f64::from(moved) - f64::from(*x as f32);
                }
                for (rate, &single) in velocity.iter_mut().zip(&self.velocity[table.facets..]) {
                    *rate = f64::from(single);
                }
                inside[chain] = self.is_surely_inside();
            }
        }
        Ok(())
    }

    fn is_surely_inside(&self) -> bool {
        let size = self.point().iter().map(|x| x.abs().to_bits()).max().unwrap_or(0);
        let margin = TRUSTED * (1.0 + f32::from_bits(size));
        let pairs = self.position.iter().zip(self.table.limits.iter());
        pairs.fold(true, |all, (value, limit)| all & (value + margin < *limit))
    }
}
