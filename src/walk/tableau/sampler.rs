//! The tableau's moves as a sampler, whose draws are in the user's coordinates.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::f32x16;
use serde::{Deserialize, Serialize};

use super::kernel::{Potential, Sweep};
use super::polish::polish;
use super::substitution::{Across, Substitution};
use super::visits::{Pace, schedule};
use super::{CHAINS, Gauge, MAX_GAUGE, SWEEPS_BETWEEN_LIFTS, Tableau, Tracked};
use crate::numeric::random::{Seed, Stream, uniform};
use crate::numeric::simd::*;
use crate::numeric::singles::Singles;
use crate::presolve::ranges::Ranges;
use crate::presolve::sparse::{Basis, Role, System};
use crate::walk::{Segment, Walk};
use crate::{Error, Matrix, Result, Run, cost};

/// One sweep in this many draws its moves, and the others are overrelaxed.
const PERIOD: usize = 4;
/// The variables whose lanes stay in the cache while each chain's draw is written.
const TILE: usize = 128;

/// A chain's state is the offsets of the free variables.
#[derive(Serialize, Deserialize)]
pub struct TableauWalk {
    tableau: Tableau,
    potential: Option<Potential>,
    polish: Substitution,
    gauge: Gauge,
    /// Whether a chain has broken a bound that the moves do not watch.
    #[serde(skip)]
    has_strayed: AtomicBool,
    center: Vec<f64>,
    ambient_dim: usize,
    /// For all chains.
    sweep_cost: f64,
}

impl TableauWalk {
    /// The anchors of the roles are the centre, and their weights choose the basis. Only those bounds
    /// are watched by the moves. The variances, which may be rough, say which moves are too short.
    pub fn new(
        system: &System,
        roles: &[Role],
        bounds: &Ranges,
        variances: &[f64],
        run: &Run,
    ) -> Result<Self> {
        let basis = Basis::new(system, roles, run)?;
        let tableau = Tableau::new(&basis, roles, bounds);
        let center: Vec<f64> = roles.iter().map(|role| role.anchor).collect();

        let mut slopes: Vec<f64> =
            system.terms.iter().zip(&center).map(|(t, &x)| t.slope_at(x)).collect();
        basis.echelon.reduce(&mut slopes, |_| true);
        let potential = (!system.is_uniform()).then(|| {
            let free = tableau.free().iter().map(|t| (slopes[t.variable] * t.weight) as f32);
            let curvatures = tableau
                .tracked
                .iter()
                .map(|t| system.terms[t.variable].precision * t.weight.powi(2));
            Potential::new(&tableau.columns, free.collect(), curvatures.map(|p| p as f32).collect())
        });

        let mut walk = Self {
            polish: Substitution::default(),
            gauge: Gauge::new(system, roles),
            has_strayed: AtomicBool::new(false),
            ambient_dim: system.ambient_dim,
            tableau,
            potential,
            center,
            sweep_cost: 0.0,
        };
        let Pilot { jumps, points } = vectorized!(simd => pilot(simd, &walk, run))?;
        if !jumps.iter().chain(points.as_flattened()).all(|x| x.is_finite()) {
            return Err(Error::too_skewed());
        }
        let columns = &walk.tableau.columns;
        let pace = |(index, free): (usize, &Tracked)| Pace {
            time: 2.0 * variances[free.variable] / free.weight.powi(2) / jumps[index],
            cost: cost::tableau_move(columns.column(index).len()),
        };
        walk.tableau.columns.visits =
            schedule(&walk.tableau.free().iter().enumerate().map(pace).collect::<Vec<_>>());
        walk.sweep_cost = walk.tableau.columns.cost();
        walk.polish = polish(system, roles, &points, run)?;
        Ok(walk)
    }

    #[inline(always)]
    fn sweep<S: Simd>(
        &self,
        simd: S,
        is_overrelaxed: bool,
        state: &mut Singles,
        stream: &mut Stream,
    ) {
        let potential = self.potential.as_ref().map(|potential| (potential, 1.0));
        let sweep = Sweep { columns: &self.tableau.columns, potential, is_overrelaxed };
        match self.potential.as_ref().is_some_and(|potential| potential.is_curved) {
            true => sweep.perform::<S, true, true>(simd, state, stream),
            false => sweep.perform::<S, true, false>(simd, state, stream),
        }
    }

    pub fn has_strayed(&self) -> bool {
        self.has_strayed.load(Relaxed)
    }

    /// That many chains at the centre.
    pub fn start(&self, chains: usize) -> Matrix {
        Matrix::zeros(self.tableau.columns.count(), chains)
    }

    /// Lifts the chains, and holds them to every bound.
    ///
    /// Rounding blurs the boundary, so a chain can be just outside. To mirror it inwards, along the ray
    /// from the centre, puts back the mass that the blur took away.
    #[inline(always)]
    fn settle(&self, state: &mut Singles, offsets: &mut [Across], stream: &mut Stream) {
        // Random digits below those of single precision keep a coordinate's values from repeating.
        let dither =
            std::array::from_fn(|_| 1.0 + f64::from(f32::EPSILON) * (uniform(stream) - 0.5));
        self.tableau.lift_scaled(state, &dither, offsets);
        let gauges = self.gauge.beyond_one(offsets);
        if gauges != [1.0; CHAINS] {
            self.has_strayed.fetch_or(gauges.iter().any(|&gauge| gauge > MAX_GAUGE), Relaxed);
            let factors = gauges.map(|gauge| gauge.powi(-2));
            for lanes in offsets.iter_mut() {
                lanes.iter_mut().zip(factors).for_each(|(x, factor)| *x *= factor);
            }
        }
        self.tableau.round(offsets, state);
    }
}

impl Walk for TableauWalk {
    type Context = ();

    /// Among thousands of coordinates, the noise that a pilot allows for can hide a time near 2.
    const SUSPECT_TIME: f64 = 1.5;

    fn cost(&self, _: &()) -> f64 {
        self.sweep_cost / CHAINS as f64
    }

    fn advance(&self, _: &(), segment: Segment, run: &Run) -> Result<f64> {
        vectorized!(simd => advance(simd, self, segment, run))
    }
}

/// What chains show once they have left the centre.
struct Pilot {
    /// The mean squared step along each column.
    jumps: Vec<f64>,
    /// Where they end.
    points: Vec<Across>,
}

#[simd]
fn pilot<S: Simd>(simd: S, walk: &TableauWalk, run: &Run) -> Result<Pilot> {
    const WARM_UP: usize = 8;
    // With fewer, noise leaves some of many like columns too few visits, and all must wait for those.
    const SWEEPS: usize = 48;
    let first = walk.tableau.basics() * CHAINS;
    let stream = &mut Seed::PREPARATION.stream();
    let mut state = walk.tableau.state();
    let mut jumps = vec![f64::MIN_POSITIVE.sqrt(); walk.tableau.columns.count()];
    for sweep in 0..WARM_UP + SWEEPS {
        run.check()?;
        let before = state[first..].to_vec();
        walk.sweep(simd, false, &mut state, stream);
        if sweep >= WARM_UP {
            let lanes =
                before.as_chunks::<CHAINS>().0.iter().zip(state[first..].as_chunks::<CHAINS>().0);
            for (jump, (old, new)) in jumps.iter_mut().zip(lanes) {
                let step = f32x16::from_slice(simd, new) - f32x16::from_slice(simd, old);
                *jump += f64::from((step * step).reduce_sum()) / (SWEEPS * CHAINS) as f64;
            }
        }
    }
    let mut offsets = walk.tableau.offsets();
    walk.settle(&mut state, &mut offsets, stream);
    let points = offsets.iter().zip(&walk.center).map(|(lanes, center)| lanes.map(|x| center + x));
    Ok(Pilot { jumps, points: points.collect() })
}

#[simd]
fn advance<S: Simd>(simd: S, walk: &TableauWalk, segment: Segment, run: &Run) -> Result<f64> {
    let Segment { states, thin, draws, stream } = segment;
    let tableau = &walk.tableau;
    let chains = states.ncols();
    let count = draws.len() / (chains * walk.ambient_dim);
    let mut state = tableau.state();
    for (index, lanes) in
        state.as_chunks_mut::<CHAINS>().0[tableau.basics()..].iter_mut().enumerate()
    {
        (0..chains).for_each(|chain| lanes[chain] = states[(index, chain)] as f32);
    }
    let mut offsets = tableau.offsets();
    let mut points = tableau.offsets();
    walk.settle(&mut state, &mut offsets, stream);
    let mut pacer = run.pacer(walk.sweep_cost);
    for draw in 0..count {
        for left in (0..thin).rev() {
            pacer.tick()?;
            walk.sweep(simd, left % PERIOD != 0, &mut state, stream);
            if left % SWEEPS_BETWEEN_LIFTS == 0 {
                walk.settle(&mut state, &mut offsets, stream);
            }
        }
        for ((point, offset), center) in points.iter_mut().zip(&offsets).zip(&walk.center) {
            *point = offset.map(|offset| center + offset);
        }
        walk.polish.apply(&mut points);
        for (tile, points) in points[..walk.ambient_dim].chunks(TILE).enumerate() {
            for (chain, out) in draws.chunks_exact_mut(count * walk.ambient_dim).enumerate() {
                let out = &mut out[draw * walk.ambient_dim + tile * TILE..];
                out.iter_mut().zip(points).for_each(|(out, lanes)| *out = lanes[chain]);
            }
        }
    }
    for (index, lanes) in state.as_chunks::<CHAINS>().0[tableau.basics()..].iter().enumerate() {
        (0..chains).for_each(|chain| states[(index, chain)] = f64::from(lanes[chain]));
    }
    Ok((chains * count * thin * tableau.columns.visits.len()) as f64)
}
