//! Exact Hamiltonian flight in a polytope, reflected at its facets and walls (Pakman and Paninski 2014).
//!
//! The potential is `stiffness · |x|² / 2 - force · x`. The particle carries every facet's value and
//! rate, so a bounce is one SIMD pass in single precision. Time runs as `u = tan(ωt/2) / ω`, with
//! `ω² = stiffness`, which makes positions rational in `u` and hits the roots of quadratics.

mod glide;
mod motion;
mod table;
mod walls;

use std::f64::consts::FRAC_PI_2;

use motion::{CENTERED, FORCED, Motion, STRAIGHT};
pub use table::Table;
use walls::{Arc, Normal, first_hit};

use crate::numeric::random::{Stream, fill_normal};
use crate::numeric::simd::*;
use crate::numeric::singles::Singles;
use crate::run::Pacer;
use crate::{Error, Result, Run};

/// New velocities are made this many at a time, as one matrix product.
const VELOCITIES_AT_ONCE: usize = 16;
/// A flight with more bounces than this is trapped in a corner that single precision cannot resolve.
const MAX_BOUNCES: usize = 10_000_000;

/// A particle on a table.
pub struct Particle<'a> {
    table: &'a Table,
    position: Singles,
    velocity: Singles,
    /// The states of velocities drawn ahead.
    reserve: Singles,
    /// How many of those are unused.
    reserved: usize,
    kick: Singles,
    /// One for each wall.
    normals: Vec<Normal>,
    /// The state of the force, unless it is zero.
    force: Option<Singles>,
    pacer: Pacer<'a>,
    /// The bounces so far.
    pub bounces: usize,
    /// Those of them that were at curved walls.
    pub wall_hits: usize,
}

impl<'a> Particle<'a> {
    /// A particle at rest at the origin.
    pub fn new(table: &'a Table, run: &'a Run) -> Self {
        let state = || Singles::zeros(table.length());
        let reserve = Singles::zeros(table.length() * VELOCITIES_AT_ONCE);
        let pacer = run.pacer(table.bounce_cost());
        Self {
            table,
            position: state(),
            velocity: state(),
            reserve,
            reserved: 0,
            kick: state(),
            normals: table.cushions.iter().map(|own| Normal::new(own, table.length())).collect(),
            force: table.force.clone(),
            pacer,
            bounces: 0,
            wall_hits: 0,
        }
    }

    /// The particle's coordinates.
    pub fn point(&self) -> &[f32] {
        &self.position[self.table.facets..][..self.table.dim]
    }

    /// Moves the particle to a point of the polytope.
    pub fn place(&mut self, point: &[f64]) {
        let point: Vec<f32> = point.iter().map(|&x| x as f32).collect();
        self.table.lift(&point, &mut self.position);
    }

    /// Replaces the table's force.
    pub fn set_force(&mut self, force: &[f32]) {
        let table = self.table;
        table.lift(force, self.force.get_or_insert_with(|| Singles::zeros(table.length())));
    }

    /// The facets that the particle is within that share of touching, judged from the origin.
    pub fn facets_within(&self, share: f32) -> impl Iterator<Item = usize> {
        let near = move |(value, limit): (&f32, &f32)| *value > limit * (1.0 - share);
        let pairs = || self.position.iter().zip(self.table.limits.iter());
        let any = pairs().fold(false, |any, pair| any | near(pair));
        pairs()
            .take(if any { usize::MAX } else { 0 })
            .enumerate()
            .filter(move |(_, pair)| near(*pair))
            .map(|(facet, _)| facet)
    }

    /// `|x|² / 2` and `|v|² / 2`.
    pub fn energies(&self) -> (f64, f64) {
        let axes = self.table.coordinates();
        let energy = |state: &[f32]| vectorized!(simd => half_square(simd, &state[axes.clone()]));
        (energy(&self.position), energy(&self.velocity))
    }

    /// Draws a standard normal velocity.
    pub fn launch(&mut self, stream: &mut Stream) -> Result<()> {
        let table = self.table;
        if self.reserved == 0 {
            self.pacer.check()?;
            let mut normals = vec![0.0; table.dim * VELOCITIES_AT_ONCE];
            fill_normal(stream, &mut normals);
            table.lift(&normals.iter().map(|&x| x as f32).collect::<Vec<_>>(), &mut self.reserve);
            self.reserved = VELOCITIES_AT_ONCE;
            // Rounding errors would slowly part the facets' values from the coordinates.
            table.lift(&self.position[table.facets..][..table.dim], &mut self.kick);
            std::mem::swap(&mut self.position, &mut self.kick);
            self.normals.iter_mut().for_each(Normal::forget);
        }
        self.reserved -= 1;
        self.velocity
            .copy_from_slice(&self.reserve[self.reserved * table.length()..][..table.length()]);
        Ok(())
    }

    /// Multiplies the velocity.
    pub fn speed_up(&mut self, factor: f32) {
        vectorized!(_simd => self.velocity.iter_mut().for_each(|rate| *rate *= factor));
    }

    /// The walls that the particle is within that share of touching.
    pub fn walls_within(&self, share: f32) -> impl Iterator<Item = usize> {
        let here = self.arc_from(&self.position);
        let cushions = &self.table.cushions;
        (0..cushions.len()).filter(move |&wall| cushions[wall].usage(here, 0.0, 0.0) > 1.0 - share)
    }

    /// Under the force alone.
    fn arc_from<'s>(&'s self, values: &'s [f32]) -> Arc<'s> {
        let forces = self.force.as_ref().unwrap_or(&self.velocity);
        let has_force = f32::from(self.force.is_some());
        Arc { values, rates: &self.velocity, forces, has_force, stiffness: 0.0 }
    }

    /// Whether the point that [`Self::settle`] would make of the velocity is inside.
    pub fn lands_inside(&self, stiffness: f64) -> bool {
        let table = self.table;
        let arc = self.arc_from(&table.origin);
        let (sine, versine) = (stiffness.sqrt().recip() as f32, stiffness.recip() as f32);
        let pull = arc.has_force * versine;
        let facets = arc.rates.iter().zip(arc.forces).zip(table.limits.iter());
        vectorized!(_simd => facets.fold(true, |all, ((rate, force), limit)| {
            all & (sine * rate + pull * force < *limit)
        })) && table.cushions.iter().all(|cushion| cushion.usage(arc, sine, versine) < 1.0)
    }

    /// Turns the standard normal velocity into a draw from the Gaussian of that stiffness.
    pub fn settle(&mut self, stiffness: f64) {
        for (index, (position, rate)) in
            self.position.iter_mut().zip(self.velocity.iter()).enumerate()
        {
            let force = self.force.as_ref().map_or(0.0, |force| force[index]);
            *position = rate / stiffness.sqrt() as f32 + force / stiffness as f32;
        }
    }

    /// Flies for that time.
    pub fn fly(&mut self, stiffness: f64, time: f64) -> Result<()> {
        // Within a quarter period `u` is finite, and without a force no facet's value turns back to it.
        let frequency = stiffness.sqrt();
        let arcs = (frequency * time / FRAC_PI_2).ceil().max(1.0);
        let half = time / arcs / 2.0;
        let span = if frequency > 0.0 { (frequency * half).tan() / frequency } else { half };
        let stiffness = stiffness as f32;
        let span = span as f32;
        (0..arcs as usize).try_for_each(|_| {
            vectorized!(simd => match (self.force.is_some(), stiffness > 0.0) {
                (true, _) => fly::<_, FORCED>(simd, self, stiffness, span),
                (false, true) => fly::<_, CENTERED>(simd, self, stiffness, span),
                (false, false) => fly::<_, STRAIGHT>(simd, self, stiffness, span),
            })
        })
    }
}

#[simd]
fn fly<S: Simd, const PATH: u8>(
    simd: S,
    particle: &mut Particle,
    stiffness: f32,
    mut span: f32,
) -> Result<()> {
    let table = particle.table;
    let lanes = S::f32s::LEN;
    let length = table.length();
    let values = &mut particle.position[..length];
    let rates = &mut particle.velocity[..length];
    let forces = &particle.force.as_ref().unwrap_or(&table.axes)[..length];
    let mut motion = Motion::<PATH>::over(0.0, stiffness);
    let mut impulse = 0.0;
    let mut kick = forces;
    for bounces in 0..MAX_BOUNCES {
        // Finish the last flight and its reflection, and find the next hit.
        let mut soonest = S::f32s::splat(simd, 0.0);
        let mut found_at = S::u32s::splat(simd, 0);
        let mut start = S::u32s::splat(simd, 0);
        let mut limits = table.limits.chunks_exact(lanes);
        let moving = values.chunks_exact_mut(lanes).zip(rates.chunks_exact_mut(lanes));
        for ((values, rates), (kick, force)) in
            moving.zip(kick.chunks_exact(lanes).zip(forces.chunks_exact(lanes)))
        {
            let force = S::f32s::from_slice(simd, force);
            let (value, rate) = motion.apply(
                S::f32s::from_slice(simd, values),
                S::f32s::from_slice(simd, rates),
                force,
            );
            let rate = S::f32s::from_slice(simd, kick).mul_add(impulse, rate);
            value.store_slice(values);
            rate.store_slice(rates);
            if let Some(limit) = limits.next() {
                let inverse_hit_time = motion.inverse_hit_time::<S>(
                    value,
                    rate,
                    force,
                    S::f32s::from_slice(simd, limit),
                );
                let sooner = inverse_hit_time.simd_gt(soonest);
                soonest = sooner.select(inverse_hit_time, soonest);
                found_at = sooner.select(start, found_at);
                start += lanes as u32;
            }
        }
        let inverse_hit_time = soonest.reduce_max();
        let meets_facet = inverse_hit_time * span > 1.0;
        if !table.cushions.is_empty() {
            let has_force = f32::from(PATH == FORCED);
            let arc = Arc { values, rates, forces, has_force, stiffness };
            let until = if meets_facet { 1.0 / inverse_hit_time } else { span };
            if let Some((wall, until)) = first_hit(simd, &table.cushions, arc, until) {
                motion = Motion::over(until, stiffness);
                span = remaining(span, until, stiffness);
                let normal = &mut particle.normals[wall];
                impulse = normal.reflect(&table.cushions[wall], arc, until, table.coordinates());
                kick = &normal.state;
                particle.wall_hits += 1;
                particle.pacer.tick()?;
                continue;
            }
        }
        if !meets_facet {
            let motion = Motion::<PATH>::over(span, stiffness);
            let moving = values.chunks_exact_mut(lanes).zip(rates.chunks_exact_mut(lanes));
            for ((values, rates), force) in moving.zip(forces.chunks_exact(lanes)) {
                let force = S::f32s::from_slice(simd, force);
                let (value, rate) = motion.apply(
                    S::f32s::from_slice(simd, values),
                    S::f32s::from_slice(simd, rates),
                    force,
                );
                value.store_slice(values);
                rate.store_slice(rates);
            }
            particle.bounces += bounces;
            return Ok(());
        }
        let lane = soonest.simd_eq(inverse_hit_time).to_bitmask().trailing_zeros() as usize % lanes;
        let facet = found_at[lane] as usize + lane;
        let until = 1.0 / inverse_hit_time;
        motion = Motion::over(until, stiffness);
        span = remaining(span, until, stiffness);
        let splat = |state: &[f32]| fearless_simd::f32x4::splat(simd, state[facet]);
        impulse = -2.0 * motion.apply(splat(values), splat(rates), splat(forces)).1[0].max(0.0);
        kick = match &table.kicks {
            Some(kicks) => &kicks[facet * length..][..length],
            None => {
                let normal: Vec<f32> =
                    table.axes.chunks_exact(length).map(|axis| axis[facet]).collect();
                table.lift(&normal, &mut particle.kick);
                &particle.kick
            }
        };
        particle.pacer.tick()?;
    }
    Err(Error::ill_conditioned())
}

/// What is left of a span of `u` after a part of it: the tangent of a difference.
#[inline(always)]
fn remaining(span: f32, flown: f32, stiffness: f32) -> f32 {
    (span - flown) / (1.0 + stiffness * span * flown)
}

#[simd]
fn half_square<S: Simd>(simd: S, padded: &[f32]) -> f64 {
    let mut total = S::f32s::splat(simd, 0.0);
    for chunk in padded.chunks_exact(S::f32s::LEN) {
        let entries = S::f32s::from_slice(simd, chunk);
        total = entries.mul_add(entries, total);
    }
    f64::from(total.reduce_sum()) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::{Norm, Oracle, Polytope, Wall};
    use crate::numeric::random::Seed;
    use crate::{Matrix, Vector};

    #[test]
    fn every_level_follows_the_unfolded_line_in_a_cube() {
        let run = Run::default();
        let cube = Polytope::cube(20);
        let table = Table::new(&cube, &[], &Vector::zeros(20), &run).unwrap();
        at_every_level!(simd => {
            let mut particle = Particle::new(&table, &run);
            particle.launch(&mut Seed(2).stream()).unwrap();
            let rates = particle.velocity[table.facets..].to_vec();
            fly::<_, STRAIGHT>(simd, &mut particle, 0.0, 3.0).unwrap();
            for (x, rate) in particle.point().iter().zip(rates) {
                let folded = ((6.0 * rate - 1.0).rem_euclid(4.0) - 2.0).abs() - 1.0;
                assert!((x - folded).abs() < 1e-4);
            }
        });
    }

    #[test]
    fn a_flight_keeps_its_energy_and_runs_backwards() {
        let run = Run::default();
        let mut stream = Seed(1).stream();
        let mut normals = Matrix::zeros(5, 40);
        fill_normal(&mut stream, normals.as_mut_slice());
        let polytope = Polytope::new(normals, Vector::repeat(40, 1.0));
        let wall = |norm, height| {
            let (offsets, slope) = (Vector::repeat(5, 0.02), Vector::zeros(5));
            Wall { norm, rows: Matrix::identity(5, 5), offsets, slope, height }
                .centered(&run)
                .unwrap()
        };
        let walls = [wall(Norm::One, 1.2), wall(Norm::Two, 0.6)];
        let potentials = [(0.0, 0.0), (2.0, 0.0), (2.0, 3.0), (0.0, 3.0)];
        for ((stiffness, force), count) in itertools::iproduct!(potentials, [0, 2]) {
            let walls = &walls[..count];
            let table = Table::new(&polytope, walls, &Vector::repeat(5, force), &run).unwrap();
            let mut particle = Particle::new(&table, &run);
            particle.launch(&mut stream).unwrap();
            let energy = |particle: &Particle| {
                let (potential, kinetic) = particle.energies();
                stiffness * potential + kinetic
                    - force * f64::from(particle.point().iter().sum::<f32>())
            };
            let before = energy(&particle);
            particle.fly(stiffness, 1.5).unwrap();
            assert!(particle.bounces > 1 && (energy(&particle) - before).abs() < 1e-4);
            let point: Vec<f64> = particle.point().iter().map(|&x| f64::from(x)).collect();
            assert!(polytope.contains(&point).unwrap());
            assert!(walls.iter().all(|wall| wall.usage(&point) < 1.0));
            particle.speed_up(-1.0);
            particle.fly(stiffness, 1.5).unwrap();
            assert!(particle.energies().0 < 1e-5, "stiffness {stiffness}, force {force}");
        }
    }
}
