//! Warms up, thins and runs the chains of any walk.

use itertools::Itertools;

use super::Walk;
use super::mixing::autocorrelation_time;
use super::walker::{Drawn, Stretch, Walker};
use crate::numeric::linalg::column;
use crate::numeric::map::Map;
use crate::numeric::random::Seed;
use crate::run::Phase;
use crate::{Matrix, Result, Run, cost};

/// Thinning aims at this autocorrelation time, comfortably under the promised 2.
const WANTED_TIME: f64 = 1.3;
/// Draws with a longer autocorrelation time than this are not converged.
pub const ALLOWED_TIME: f64 = 2.0;
/// The draws that the choice of thinning rests on.
const PILOT_DRAWS: usize = 384;
/// The check of a thinning that no pilot has tried rests on at least this many draws.
const CHECKED_DRAWS: usize = 64;
/// Fewer draws than this at a tuned thinning add nothing to the pilot's check.
const MIN_RECHECKED_DRAWS: usize = 32;
/// The least draws of one chain that show an autocorrelation.
const MIN_LENGTH: usize = 4;
/// Draws that fail their check are thinned further up to this many times.
const MAX_EXTENSIONS: usize = 3;
/// Draws that a chain discards, so that it forgets a start that other calls share.
const WARM_UP_DRAWS: usize = 8;
/// The numbers that one unit of work returns at most, which bounds the memory beside the output.
const UNIT_NUMBERS: usize = 1 << 18;
/// Thinning stops growing when a pilot would take about a minute.
const PILOT_WORK_LIMIT: f64 = 60e9;

/// A walk with the map from its coordinates to the caller's.
pub struct Chains<W: Walk> {
    /// The walk.
    pub walker: Walker<W>,
    /// From a draw to the point returned.
    pub frame: Map,
    /// The frame has one more row, by which the others are divided.
    pub is_projective: bool,
    /// The chains that walk together in one unit of work.
    pub width: usize,
}

/// Chains in progress.
#[derive(Clone, Debug)]
pub struct Progress {
    /// One chain a column.
    pub states: Matrix,
    /// The steps from one draw to the next.
    pub thin: usize,
    /// The evaluations so far.
    pub evaluations: f64,
    /// At the latest draws, if the walk gives them.
    log_densities: Vec<f64>,
}

impl Progress {
    /// Of chains that are about to start.
    pub fn new(states: Matrix, thin: usize) -> Self {
        Self { states, thin, evaluations: 0.0, log_densities: Vec::new() }
    }
}

/// What a call of [`Chains::sample`] is to do.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The number of chains.
    pub chains: usize,
    /// The steps from one draw to the next. Without it the tuned number is used, and chains
    /// that fail their check are run on and thinned further.
    pub thin: Option<usize>,
    /// The root of all random streams.
    pub seed: Seed,
}

/// How a call of [`Chains::sample`] went.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// The steps from one draw to the next.
    pub thin: usize,
    /// Whether the draws passed the check of their autocorrelation.
    pub mixed: bool,
    /// The evaluations of this call.
    pub evaluations: f64,
}

/// What draws are for.
#[derive(Clone, Copy)]
enum Stage {
    /// Tuning or a check, which the progress bar does not count.
    Pilot,
    /// The result, in which each chain keeps that many first draws.
    Sampling { kept: usize },
}

impl<W: Walk> Chains<W> {
    fn ambient_dim(&self) -> usize {
        self.frame.output_dim() - usize::from(self.is_projective)
    }

    /// Takes `count` draws of each chain to the caller's coordinates, in that chain's place.
    fn write_points(&self, draws: &[f64], count: usize, places: Vec<&mut [f64]>) {
        let dim = self.ambient_dim();
        for (draws, place) in draws.chunks_exact(count * self.frame.input_dim()).zip(places) {
            if !self.is_projective {
                self.frame.apply(draws, count, place);
                continue;
            }
            let images = self.frame.images(draws, count);
            for (image, point) in images.chunks_exact(dim + 1).zip(place.chunks_exact_mut(dim)) {
                point.iter_mut().zip(image).for_each(|(out, x)| *out = x / image[dim]);
            }
        }
    }

    /// Advances the chains, filling `out` by chain and then by draw.
    pub fn fill(
        &self,
        context: &W::Context,
        progress: &mut Progress,
        seed: Seed,
        out: &mut [f64],
        run: &Run,
    ) -> Result<()> {
        self.fill_from(Stage::Pilot, context, progress, seed, out, run)
    }

    fn fill_from(
        &self,
        stage: Stage,
        context: &W::Context,
        progress: &mut Progress,
        seed: Seed,
        out: &mut [f64],
        run: &Run,
    ) -> Result<()> {
        let Progress { ref states, thin, .. } = *progress;
        let chains = states.ncols();
        let dim = self.ambient_dim();
        let wanted = out.len() / (chains * dim);
        let width = self.width.min(chains);
        let at_once = (UNIT_NUMBERS / (width * dim)).max(1);
        let each =
            thin as f64 * self.walker.0.cost(context) + cost::product(self.frame.entries() as f64);
        let kept = if let Stage::Sampling { kept } = stage { kept } else { 0 };
        for done in (kept..wanted).step_by(at_once) {
            if let Stage::Sampling { .. } = stage {
                run.report(Phase::new("sampling", done * chains, "draws").of(wanted * chains));
            }
            let count = at_once.min(wanted - done);
            let firsts = || (0..chains).step_by(width);
            let stretch = |first: usize| Stretch {
                states: progress.states.columns(first, width.min(chains - first)).into_owned(),
                seed: seed.child(done).child(first),
                thin,
                count,
                draw_length: self.frame.input_dim(),
            };
            let mut places = out
                .chunks_exact_mut(wanted * dim)
                .map(|chain| &mut chain[done * dim..][..count * dim]);
            let units =
                firsts().map(|first| (stretch(first), places.by_ref().take(width).collect_vec()));
            let results = run.spread_into(
                &self.walker,
                context,
                units.collect(),
                (count * chains) as f64 * each,
                |Drawn { draws, outcome }, places| {
                    self.write_points(&draws, count, places);
                    outcome
                },
            )?;
            for (first, result) in firsts().zip(results) {
                progress.states.columns_mut(first, result.states.ncols()).copy_from(&result.states);
                progress.evaluations += result.evaluations;
                for (chain, logs) in (first..).zip(result.log_densities.chunks_exact(count)) {
                    progress.log_densities.resize(chains * wanted, 0.0);
                    progress.log_densities[chain * wanted + done..][..count].copy_from_slice(logs);
                }
            }
        }
        Ok(())
    }

    /// Of the points that the chains have just drawn.
    fn time_of(&self, points: &[f64], progress: &Progress, run: &Run) -> Result<f64> {
        let chains = progress.states.ncols();
        let of_points = autocorrelation_time(points, chains, self.ambient_dim(), run)?;
        Ok(of_points.max(autocorrelation_time(&progress.log_densities, chains, 1, run)?))
    }

    fn warm_up(
        &self,
        context: &W::Context,
        progress: &mut Progress,
        seed: Seed,
        run: &Run,
    ) -> Result<()> {
        let mut discarded = vec![0.0; progress.states.ncols() * WARM_UP_DRAWS * self.ambient_dim()];
        self.fill(context, progress, seed, &mut discarded, run)
    }

    /// Whether that thinning is past the limit on work.
    fn is_too_long(&self, context: &W::Context, thin: usize) -> bool {
        (PILOT_DRAWS * thin) as f64 * self.walker.0.cost(context) > PILOT_WORK_LIMIT
    }

    /// Warms up the chains and lengthens `thin` until their draws are nearly independent.
    /// Says whether that happened within the limit on work, and at less than `rival_cost` a draw.
    pub fn tune(
        &self,
        context: &W::Context,
        progress: &mut Progress,
        rival_cost: f64,
        run: &Run,
    ) -> Result<bool> {
        let chains = progress.states.ncols();
        let run = &run.local();
        let mut points =
            vec![0.0; chains * PILOT_DRAWS.div_ceil(chains).max(4) * self.ambient_dim()];
        run.report(Phase::new("tuning", 0, "rounds"));
        self.warm_up(context, progress, Seed::PREPARATION, run)?;
        for round in 0.. {
            run.report(Phase::new("tuning", round, "rounds"));
            self.fill(context, progress, Seed::PREPARATION.child(round + 1), &mut points, run)?;
            let time = self.time_of(&points, progress, run)?;
            if time <= WANTED_TIME || self.is_too_long(context, progress.thin) {
                return Ok(time <= ALLOWED_TIME);
            }
            let thin = (progress.thin as f64 * thinning_factor(time)).ceil() as usize;
            if thin as f64 * self.walker.0.cost(context) > rival_cost {
                return Ok(false);
            }
            progress.thin = thin;
        }
        unreachable!("the limit on work ends the loop")
    }

    /// Fills `out` with the draws of chains that start from warm states. `is_tuned` says that
    /// a pilot has checked its thinning.
    pub fn sample(
        &self,
        context: &W::Context,
        start: &Progress,
        is_tuned: bool,
        request: Request,
        out: &mut [f64],
        run: &Run,
    ) -> Result<Report> {
        let Request { chains, thin, seed } = request;
        let starts = &start.states;
        let states = (0..chains).flat_map(|chain| column(starts, chain % starts.ncols())).copied();
        let states = Matrix::from_iterator(starts.nrows(), chains, states);
        let mut progress = Progress::new(states, start.thin);
        run.report(Phase::new("sampling", 0, "draws").of(out.len() / self.ambient_dim()));
        self.warm_up(context, &mut progress, seed.child(0), run)?;
        progress.thin = thin.unwrap_or(start.thin);
        let dim = self.ambient_dim();
        let length = out.len() / (chains * dim);
        // A chain's first draw follows the warm-up, whatever the thinning.
        let pilot_applies = is_tuned && (progress.thin >= start.thin || length == 1);
        let least_length = CHECKED_DRAWS.div_ceil(chains).max(MIN_LENGTH);
        let mut time = 1.0;
        let is_short = !pilot_applies && length < least_length;
        if is_short {
            let mut longer = vec![0.0; chains * least_length * dim];
            self.fill(context, &mut progress, seed.child(1), &mut longer, run)?;
            time = self.time_of(&longer, &progress, run)?;
            for (out, chain) in
                out.chunks_exact_mut(length * dim).zip(longer.chunks_exact(least_length * dim))
            {
                out.copy_from_slice(&chain[..length * dim]);
            }
        } else {
            self.fill_from(
                Stage::Sampling { kept: 0 },
                context,
                &mut progress,
                seed.child(1),
                out,
                run,
            )?;
            if chains * length >= MIN_RECHECKED_DRAWS {
                time = self.time_of(out, &progress, run)?;
            }
        }
        // To start afresh would favour runs that missed the places where a chain lingers.
        for extension in 0..if thin.is_some() || is_short { 0 } else { MAX_EXTENSIONS } {
            let factor = thinning_factor(time).ceil() as usize;
            if time <= W::SUSPECT_TIME || self.is_too_long(context, progress.thin * factor) {
                break;
            }
            out.chunks_exact_mut(length * dim).for_each(|chain| keep_every(factor, chain, dim));
            for logs in progress.log_densities.chunks_exact_mut(length) {
                keep_every(factor, logs, 1);
            }
            progress.thin *= factor;
            let kept = length.div_ceil(factor);
            self.fill_from(
                Stage::Sampling { kept },
                context,
                &mut progress,
                seed.child(2 + extension),
                out,
                run,
            )?;
            time = self.time_of(out, &progress, run)?;
        }
        Ok(Report {
            thin: progress.thin,
            mixed: time <= ALLOWED_TIME,
            evaluations: progress.evaluations,
        })
    }
}

/// Moves every `factor`th point of the chain, counted back from its last, to its front.
fn keep_every(factor: usize, chain: &mut [f64], dim: usize) {
    let length = chain.len() / dim;
    for (place, draw) in ((length - 1) % factor..length).step_by(factor).enumerate() {
        chain.copy_within(draw * dim..(draw + 1) * dim, place * dim);
    }
}

/// The further thinning that would bring this autocorrelation time down, if correlations fall geometrically.
fn thinning_factor(time: f64) -> f64 {
    const WANTED_CORRELATION: f64 = 0.1;
    let correlation = 1.0 - 2.0 / (time + 1.0);
    (WANTED_CORRELATION.ln() / correlation.ln()).abs().clamp(1.25, 8.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_ends_on_the_last_draw() {
        let mut chain: Vec<f64> = (0..16).map(f64::from).collect();
        keep_every(3, &mut chain, 2);
        assert_eq!(chain[..6], [2.0, 3.0, 8.0, 9.0, 14.0, 15.0]);
    }
}
