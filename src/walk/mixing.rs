//! A cheap check of how far apart a walk's draws must be. It reads every draw.

use crate::numeric::simd::*;
use crate::{Result, Run};

/// The least number of draws in a batch whose mean shows slow drifts.
const BATCH: usize = 8;
/// A long run has longer batches, so that there are about this many at most.
const MAX_BATCHES: usize = 512;
/// Each level of batches joins this many of the level below, up to whole chains.
const JOINED: usize = 4;
/// Noise alone shows in about one in this many checks of a level of joined batches.
const FALSE_ALARM_ODDS: f64 = 100.0;
/// Deviations are clipped here, in mean absolute deviations, so that heavy tails count as ranks do.
const CLIP: f64 = 3.0;
/// About this many draws, evenly spaced, give the centre and the scale for clipping.
const SCALING_DRAWS: usize = 1024;

/// A spread below this share of a coordinate's mean is rounding.
const ROUNDING: f64 = 1e-14;
/// A function of standardised draws with less variance is constant.
const MIN_VARIANCE: f64 = 1e-12;
/// Caps the time from neighbours at 20,000 draws.
const MAX_CORRELATION: f64 = 0.9999;

/// The draws are read in tiles of at most that many points and vectors of coordinates, which stay in the cache.
const TILE_POINTS: usize = 32;
const TILE_VECTORS: usize = 16;
/// Threads share the coordinates in at least this many groups.
const MIN_GROUPS: usize = 2;

/// Chains of one length.
#[derive(Clone, Copy)]
struct Draws<'a> {
    points: &'a [f64],
    chains: usize,
    length: usize,
    dim: usize,
    /// The draws in a batch of the first level. A chain's last batch may be shorter.
    batch: usize,
}

/// The sums of one function of the draws.
#[derive(Clone, Default)]
struct Sums {
    squares: f64,
    squared_jumps: f64,
    /// By chain and then by batch.
    batch_totals: Vec<f64>,
}

/// The autocorrelation time, in draws, of the slowest coordinate or distance from its mean, less
/// what noise among that many coordinates would explain. It is 1 for independent draws.
///
/// The points have `dim` coordinates, and come by chain and then by draw. Every walk moves at every
/// draw, so a coordinate that stays within rounding of one value is fixed, and is left out.
pub fn autocorrelation_time(points: &[f64], chains: usize, dim: usize, run: &Run) -> Result<f64> {
    let length = points.len() / (chains * dim);
    if length < 2 {
        return Ok(1.0);
    }
    // A chain that meets a NaN keeps it.
    if points
        .chunks_exact(length * dim)
        .any(|chain| chain[(length - 1) * dim..].iter().any(|x| x.is_nan()))
    {
        return Ok(f64::INFINITY);
    }
    let batch = BATCH.max(chains * length / MAX_BATCHES);
    let draws = Draws { points, chains, length, dim, batch };
    // The last vector overlaps the one before, so that it is whole.
    let last = dim.saturating_sub(LANES);
    let firsts: Vec<usize> = (0..dim).step_by(LANES).map(|first| first.min(last)).collect();
    let groups = firsts.chunks(firsts.len().div_ceil(MIN_GROUPS).min(TILE_VECTORS)).collect();
    let times = run.map(groups, points.len() as f64, |firsts: &[usize], run| {
        run.check()?;
        let sums = vectorized!(simd => sums(simd, draws, firsts));
        Ok(sums.into_iter().map(|sums| draws.time(sums)).fold(1.0, f64::max))
    })?;
    Ok(times.into_iter().fold(1.0, f64::max))
}

/// The coordinates from `first` on; the last one fills any lanes that are left.
#[inline(always)]
fn load<S: Simd>(simd: S, point: &[f64], first: usize) -> Lanes<S> {
    if let Some(whole) = point.get(first..first + LANES) {
        return Lanes::from_slice(simd, whole);
    }
    let mut padded = [0.0; LANES];
    for (lane, out) in padded.iter_mut().enumerate() {
        *out = point[(first + lane).min(point.len() - 1)];
    }
    Lanes::from_slice(simd, &padded)
}

/// What is kept for one vector of coordinates, while the draws are read.
#[derive(Clone, Copy)]
struct Track<S: Simd> {
    /// Its first coordinate.
    first: usize,
    mean: Lanes<S>,
    /// The inverse of the mean absolute deviation; 0 for a coordinate that varies only by rounding.
    scale: Lanes<S>,
    before: Lanes<S>,
    squares: Lanes<S>,
    /// These two are of the coordinates, and of their distances from the mean.
    jumps: [Lanes<S>; 2],
    total: [Lanes<S>; 2],
}

impl<S: Simd> Track<S> {
    #[inline(always)]
    fn clipped(&self, point: &[f64]) -> Lanes<S> {
        ((load(self.mean.simd, point, self.first) - self.mean) * self.scale).clamp(-CLIP, CLIP)
    }

    #[inline(always)]
    fn add(&mut self, now: Lanes<S>) {
        let jump = now - self.before;
        let outward = now.abs() - self.before.abs();
        self.squares = now.mul_add(now, self.squares);
        self.jumps = [jump.mul_add(jump, self.jumps[0]), outward.mul_add(outward, self.jumps[1])];
        self.total = [self.total[0] + now, self.total[1] + now.abs()];
        self.before = now;
    }
}

/// For the vector of coordinates from `first` on, with its means and scales.
#[inline(always)]
fn track<S: Simd>(simd: S, draws: Draws, first: usize) -> Track<S> {
    let stride = (draws.chains * draws.length).div_ceil(SCALING_DRAWS);
    let spaced = draws.points.chunks_exact(draws.dim).step_by(stride);
    let count = spaced.len() as f64;
    let zero = Lanes::splat(simd, 0.0);
    let origin = load(simd, &draws.points[..draws.dim], first);
    let mut offsets = zero;
    for point in spaced.clone() {
        offsets += load(simd, point, first) - origin;
    }
    let mean = offsets / count + origin;
    let mut distances = zero;
    for point in spaced {
        distances += (load(simd, point, first) - mean).abs();
    }
    let deviation = distances / count;
    let scale = deviation.simd_gt(mean.abs() * ROUNDING).select(deviation.recip(), zero);
    Track { first, mean, scale, before: zero, squares: zero, jumps: [zero; 2], total: [zero; 2] }
}

/// The sums of the clipped coordinates of those vectors, and of their distances from the mean.
#[simd]
fn sums<S: Simd>(simd: S, draws: Draws, firsts: &[usize]) -> Vec<Sums> {
    let mut tracks = Vec::with_capacity(firsts.len());
    for &first in firsts {
        tracks.push(track(simd, draws, first));
    }
    let batches = draws.chains * draws.length.div_ceil(draws.batch);
    let mut totals = Vec::with_capacity(tracks.len() * batches);
    for chain in draws.points.chunks_exact(draws.length * draws.dim) {
        for track in &mut tracks {
            track.before = track.clipped(&chain[..draws.dim]);
        }
        for batch in chain.chunks(draws.batch * draws.dim) {
            for tile in batch.chunks(TILE_POINTS * draws.dim) {
                for track in &mut tracks {
                    // A local copy stays in registers.
                    let mut local = *track;
                    for point in tile.chunks_exact(draws.dim) {
                        local.add(local.clipped(point));
                    }
                    *track = local;
                }
            }
            for track in &mut tracks {
                totals.push(std::mem::replace(&mut track.total, [Lanes::splat(simd, 0.0); 2]));
            }
        }
    }
    let mut sums = Vec::new();
    for (vector, Track { scale, squares, jumps, .. }) in tracks.iter().enumerate() {
        let own_totals = totals[vector..].iter().step_by(tracks.len());
        for lane in (0..LANES.min(draws.dim)).filter(|&lane| scale[lane] > 0.0) {
            sums.extend([0, 1].map(|kind| Sums {
                squares: squares[lane],
                squared_jumps: jumps[kind][lane],
                batch_totals: own_totals.clone().map(|total| total[kind][lane]).collect(),
            }));
        }
    }
    sums
}

/// The greatest of that many standard normal numbers is rarely above this.
fn bonferroni(tests: f64) -> f64 {
    (2.0 * tests.ln()).sqrt()
}

impl Draws<'_> {
    /// The greatest of the times that neighbours, batches and single stretches show.
    fn time(&self, Sums { squares, squared_jumps, batch_totals: mut totals }: Sums) -> f64 {
        let count = (self.chains * self.length) as f64;
        let mean = totals.iter().sum::<f64>() / count;
        let variance = squares / count - mean * mean;
        if variance < MIN_VARIANCE {
            return 1.0;
        }
        let mut tests = 2.0 * self.dim as f64;
        let pairs = count - self.chains as f64;
        let measured = 1.0 - squared_jumps / pairs / (2.0 * variance);
        let noise = bonferroni(tests) * (1.0 - measured * measured).max(0.0) / pairs.sqrt();
        let correlation = (measured - noise).min(MAX_CORRELATION);
        let mut time = (1.0 + correlation) / (1.0 - correlation);

        let scale = variance.sqrt().recip();
        for chain in totals.chunks_exact_mut(self.length.div_ceil(self.batch)) {
            for (index, total) in chain.iter_mut().enumerate() {
                let size = self.batch.min(self.length - index * self.batch);
                *total = (*total - size as f64 * mean) * scale;
            }
        }
        let mut batch = self.batch;
        while totals.len() > 1 {
            time = time.max(self.time_of_batches(&totals, batch.min(self.length), tests));
            if batch >= self.length {
                break;
            }
            let by_chain = totals.chunks_exact(self.length.div_ceil(batch));
            totals = by_chain
                .flat_map(|chain| chain.chunks(JOINED))
                .map(|few| few.iter().sum())
                .collect();
            batch *= JOINED;
            tests = 2.0 * self.dim as f64 * FALSE_ALARM_ODDS;
        }
        time
    }

    /// From the totals of standardised draws over batches of that size.
    fn time_of_batches(&self, totals: &[f64], batch: usize, tests: f64) -> f64 {
        let count = (self.chains * self.length) as f64;
        let batches = count / batch as f64;
        let squares = totals.iter().map(|total| total * total);
        // Wilson and Hilferty's quantile of a chi-square.
        let noise = (1.0 + bonferroni(tests) * (2.0 / batches).sqrt() / 3.0).powi(3);
        let of_all = squares.clone().sum::<f64>() / count / noise;
        // A chain that stuck for a stretch shows in one batch, which the rest would dilute.
        let explained = batch as f64 * bonferroni(tests * batches * FALSE_ALARM_ODDS).powi(2);
        let of_one = 1.0 + (squares.fold(0.0, f64::max) - explained) / count;
        of_all.max(of_one)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::{Seed, fill_normal};

    const DIM: usize = 30;

    fn independent(count: usize) -> Vec<f64> {
        let mut draws = vec![0.0; DIM * count];
        fill_normal(&mut Seed(3).stream(), &mut draws);
        draws
    }

    fn time(draws: &[f64], chains: usize) -> f64 {
        autocorrelation_time(draws, chains, DIM, &Run::default()).unwrap()
    }

    #[test]
    fn one_slow_coordinate_among_many_is_found() {
        let mut draws = independent(4000);
        assert!(time(&draws, 1) < 1.2);
        for index in (DIM..draws.len()).step_by(DIM) {
            draws[index] += 0.8 * draws[index - DIM];
        }
        assert!((6.5..10.0).contains(&time(&draws, 1)));
    }

    #[test]
    fn a_slow_coordinate_is_found_anywhere_in_long_points() {
        const LONG: usize = 4 * TILE_VECTORS * LANES + 13;
        for slow in [0, 77, LONG - 1] {
            let mut draws = vec![0.0; LONG * 400];
            fill_normal(&mut Seed(3).stream(), &mut draws);
            let time = |draws: &[f64]| autocorrelation_time(draws, 1, LONG, &Run::new(1)).unwrap();
            assert!(time(&draws) < 1.3);
            for index in (LONG + slow..draws.len()).step_by(LONG) {
                draws[index] += 0.8 * draws[index - LONG];
            }
            assert!(time(&draws) > 4.0);
        }
    }

    #[test]
    fn a_chain_that_sticks_in_the_tail_near_its_end_is_found() {
        let mut draws = independent(20_000);
        assert!(time(&draws, 4) < 1.2);
        draws
            .as_chunks_mut::<DIM>()
            .0
            .iter_mut()
            .skip(19_700)
            .take(200)
            .for_each(|point| point[DIM - 1] = 2.5);
        assert!(time(&draws, 4) > 3.0);
    }

    #[test]
    fn chains_that_disagree_a_little_are_found() {
        let mut draws = independent(20_000);
        draws.as_chunks_mut::<DIM>().0.iter_mut().take(5000).for_each(|point| point[0] += 0.3);
        assert!(time(&draws, 4) > 3.0);
    }
}
