//! The fit of a sparse polytope, with one site for each variable that is watched.
//!
//! The sites are diagonal, so the marginal variances follow from leverages, which a sparse factor gives.

use super::polytope::interior_share;
use super::sweeps::{Change, FIRST_DAMPING, matched, next_damping};
use super::{Prior, Site};
use crate::numeric::interval::Interval;
use crate::presolve::ranges::{NO_BOUNDS, Ranges};
use crate::presolve::sparse::{Equations, Interior, Role};
use crate::run::Phase;
use crate::{Result, Run, Vector};

const MAX_SWEEPS: usize = 30;
/// The fit has settled when no variable asks to move by more than this many deviations.
const SETTLED: f64 = 0.1;
/// A site is at least this share of its variable's precision, which keeps the digits of its leverage.
const MIN_STRENGTH: f64 = 1e-3;
/// A smaller share of the variance, left by the rows, is rounding.
const MIN_SHARE: f64 = 1e-10;

/// A variable whose bounds are this many deviations from its mean is not watched. Under a log-concave
/// density it gets there with a chance below `exp(1 - FAR)` (Lovász and Vempala 2007, lemma 5.7).
const FAR: f64 = 40.0;
/// The sites of those variables hold at most this share of the precision in any direction. Very many
/// weak sites can make a fit far too narrow, and every bound then looks far.
const MAX_FAR_SHARE: f64 = 0.75;

pub struct SparseFit {
    /// The anchors are the fit's mean, or an interior point towards it. A weight is the deviation that
    /// the variable's own site and density would give it.
    pub roles: Vec<Role>,
    /// Those that the moves must watch. The others are infinite here, and are only checked.
    pub bounds: Ranges,
    pub variances: Vec<f64>,
}

impl SparseFit {
    pub fn new(interior: &Interior, run: &Run) -> Result<Self> {
        let Interior { system, needed, center, .. } = interior;
        let mut roles = interior.roles();
        let watched: Vec<usize> =
            (0..roles.len()).filter(|&index| roles[index].is_watched()).collect();
        let around =
            |&at: &usize| Interval::new(needed[at][0] - center[at], needed[at][1] - center[at]);
        let intervals: Vec<Interval> = watched.iter().map(around).collect();
        let mut sites: Vec<Site> = intervals.iter().map(Site::of_barrier).collect();

        let flat = Prior::Flat(Vector::zeros(0));
        let mut offsets = vec![0.0; roles.len()];
        let mut equations = None;
        let mut damping = FIRST_DAMPING;
        let mut last_step = Vector::zeros(2 * sites.len());
        let mut bounds = needed.clone();
        let mut variances = vec![0.0; roles.len()];
        let mut far = Vec::new();
        for sweeps in 0..MAX_SWEEPS {
            run.report(Phase::new("rounding", sweeps, "sweeps"));
            let slope = |at: usize| system.terms[at].slope_at(center[at] + offsets[at]);
            let mut force: Vec<f64> = (0..roles.len()).map(slope).collect();
            for (&index, site) in watched.iter().zip(&sites) {
                roles[index].weight =
                    (site.precision + system.terms[index].precision).sqrt().recip();
                force[index] += site.slope;
            }
            let current = Equations::refresh(&mut equations, system, &roles, run)?;
            let mut shift = current.direction(force)?;
            current.complete(&mut shift, false);
            offsets.iter_mut().zip(&shift).for_each(|(offset, shift)| *offset += shift);
            let leverages = current.projector.leverages(run)?;

            far.clear();
            let mut step = Vector::zeros(2 * sites.len());
            let mut changes: Vec<Change> = Vec::with_capacity(sites.len());
            for (place, (&index, site)) in watched.iter().zip(&mut sites).enumerate() {
                site.center = offsets[index];
                site.slope -= site.precision * shift[index];
                let share = (1.0 - leverages[index]).clamp(MIN_SHARE, 1.0);
                let variance = share * roles[index].weight.powi(2);
                variances[index] = variance;
                let mut change = matched(*site, variance, intervals[place], &flat);
                change.precision = change.precision.max(MIN_STRENGTH / variance - site.precision);
                step[2 * place] = change.slope * variance.sqrt();
                step[2 * place + 1] = change.precision * variance;
                changes.push(change);
                let Interval { lower, upper, .. } =
                    intervals[place].standardized(site.center, variance.sqrt());
                if lower < -FAR
                    && upper > FAR
                    && share > MIN_SHARE
                    && system.terms[index].precision == 0.0
                {
                    far.push((share, index));
                }
            }
            if sites.is_empty() || step.amax() < SETTLED {
                far.sort_by(|a, b| a.0.total_cmp(&b.0));
                let mut left = MAX_FAR_SHARE;
                for &(share, index) in &far {
                    left -= share;
                    if left < 0.0 {
                        break;
                    }
                    bounds[index] = NO_BOUNDS;
                    roles[index].priority = 1;
                }
                break;
            }
            damping = next_damping(damping, &step, &last_step);
            last_step = step;
            for (site, change) in sites.iter_mut().zip(changes) {
                *site = site.moved(change, damping);
            }
        }

        let inside = |at: usize| {
            Interval::new(system.bounds[at][0] - center[at], system.bounds[at][1] - center[at])
        };
        let reach = interior_share(
            &(0..roles.len()).map(inside).collect::<Vec<_>>(),
            offsets.iter().copied(),
        );
        roles.iter_mut().zip(offsets).for_each(|(role, offset)| role.anchor += reach * offset);
        Ok(Self { roles, bounds, variances })
    }
}
