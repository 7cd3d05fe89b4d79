//! A primal-dual Newton method for the analytic centre, from a start that misses the equalities.
//!
//! If some variables have no room, no step can be whole. They then near their bounds as the equalities
//! are met, and the multipliers grow into a certificate. A variable is kept as its offset from the
//! nearest of its bounds and zero, so that a thin set is resolved however thin it is.

use std::ops::RangeInclusive;

use super::certificate::{Verdict, certified_ray, judge};
use super::echelon::{Echelon, Role};
use super::equations::Equations;
use super::system::{Constraint, LogTerm, System};
use crate::body::TOLERANCE;
use crate::numeric::random::Seed;
use crate::numeric::sparse::row_times;
use crate::presolve::ranges::{OUTWARD, narrow, typical_scales};
use crate::run::Phase;
use crate::{Error, Result, Run};

const MAX_STEPS: usize = 600;
/// The share of the way to a bound that a step may go.
const TO_BOUNDARY: f64 = 0.9;
/// A slack times its multiplier is 1 at the centre, and is held within this factor of 1.
const MAX_IMBALANCE: f64 = 100.0;
/// The centre is found when no slack would change by more than this share.
const CENTERED: f64 = 0.1;
/// A steep density is raised to a power that grows by this factor, whenever a whole step can be taken.
const STEEPENING: f64 = 10.0;
const MIN_POWER: f64 = 1e-100;
/// Rows that contradict each other by this share of their terms do so beyond any rounding.
const CLEAR_GAP: f64 = 4.0 * TOLERANCE;
/// Beyond these the squares of the weights could leave double precision.
const WEIGHTS: RangeInclusive<f64> = 1e-120..=1e120;
/// A centre that is this near a bound, as a share of it, cannot be told from it.
const SLIVER: f64 = 2.0 * f64::EPSILON;

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub anchor: f64,
    pub offset: f64,
    /// Of the lower and the upper bound.
    multipliers: [f64; 2],
    /// Its typical size, for as long as it has no bound.
    scale: f64,
}

impl Variable {
    /// Infinite where there is no bound.
    pub fn slacks(&self, [lower, upper]: [f64; 2]) -> [f64; 2] {
        [self.offset - (lower - self.anchor), (upper - self.anchor) - self.offset]
    }

    /// The inverse square root of the curvature of the barrier and the density.
    fn weight(&self, bounds: [f64; 2], term: LogTerm) -> f64 {
        let [below, above] = self.slacks(bounds);
        let barrier = self.multipliers[0] / below + self.multipliers[1] / above;
        match term.priority(bounds) {
            _ if bounds[0] == bounds[1] => 0.0,
            0 => (barrier + term.precision).sqrt().recip(),
            _ => self.scale,
        }
    }

    fn reanchor(&mut self, [lower, upper]: [f64; 2]) {
        let offset_from = |anchor: &f64| (self.anchor - anchor) + self.offset;
        let nearer = |a: &f64, b: &f64| offset_from(a).abs().total_cmp(&offset_from(b).abs());
        let anchor = [lower, upper, 0.0].into_iter().min_by(nearer).expect("there are three");
        (self.anchor, self.offset) = (anchor, offset_from(&anchor));
    }
}

pub enum End {
    Centered,
    /// No point meets these along with the equalities.
    Empty(Vec<Constraint>),
    /// Nothing limits this direction, of which minor components are left out.
    Ray(Vec<f64>),
}

pub struct Path<'a> {
    system: &'a mut System,
    variables: Vec<Variable>,
    start: Vec<Variable>,
    /// A row that the others and the fixed variables contradict.
    contradiction: Option<usize>,
    /// Of the density. It ends at 1.
    power: f64,
    /// Whether the given equalities and equal bounds leave each variable free to move.
    is_declared_free: Vec<bool>,
    declared_dim: usize,
    hidden: Vec<Constraint>,
}

pub struct Center {
    pub point: Vec<f64>,
    pub weights: Vec<f64>,
    pub scales: Vec<f64>,
    pub declared_dim: usize,
    pub hidden: Vec<Constraint>,
}

impl<'a> Path<'a> {
    /// Starts in the middle of the ranges that the rows leave, one at a time.
    pub fn new(system: &'a mut System, run: &Run) -> Result<Self> {
        let rows = system.one_sided();
        let given_bounds = system.bounds.clone();
        let ranges = narrow(&rows, system.bounds.clone(), run)?.unwrap_or(system.bounds.clone());
        let scales = typical_scales(&rows, &ranges, run)?;
        let start = |((&bounds, &[low, high]), &scale): ((&[f64; 2], &[f64; 2]), &f64)| {
            let (anchor, offset) = match (low.is_finite(), high.is_finite()) {
                _ if bounds[0] == bounds[1] => (bounds[0], 0.0),
                (true, true) => (low, (high - low) / 2.0),
                (true, false) => (low, scale),
                (false, true) => (high, -scale),
                (false, false) => (0.0, 0.0),
            };
            let mut variable = Variable { anchor, offset, multipliers: [0.0; 2], scale };
            variable.multipliers = variable.slacks(bounds).map(f64::recip);
            variable
        };
        let start: Vec<_> = system.bounds.iter().zip(&ranges).zip(&scales).map(start).collect();
        let (declared, roles) = system.settle_rank(&scales, run)?;
        let rates = declared.random_direction(&roles, &mut Seed::PREPARATION.child(1).stream());
        let fall = |(term, each): (&LogTerm, &Variable)| {
            term.slope_at(each.anchor + each.offset).abs() * each.scale
                + term.precision * each.scale * each.scale
        };
        let moving =
            system.terms.iter().zip(&start).zip(&roles).filter(|(_, role)| role.weight > 0.0);
        let steepness = moving.map(|(pair, _)| fall(pair)).fold(1.0, f64::max);
        let mut path = Self {
            system,
            power: steepness.recip().max(MIN_POWER),
            variables: start.clone(),
            start,
            is_declared_free: rates.iter().map(|&rate| rate != 0.0).collect(),
            declared_dim: declared.free(&roles).count(),
            hidden: Vec::new(),
            contradiction: contradiction(&declared),
        };
        for (index, &[low, high]) in ranges.iter().enumerate() {
            let end = path.system.bounds[index].iter().position(|&bound| bound == low);
            if let Some(end) = end.filter(|_| low == high && !path.system.is_fixed(index)) {
                path.fix(index, end);
            }
        }
        if path.system.bounds != given_bounds {
            path.settle_rank(run)?;
        }
        Ok(path)
    }

    /// Goes to the centre, or says why there is none.
    pub fn follow(&mut self, run: &Run) -> Result<End> {
        let mut equations = None;
        let mut is_feasible = false;
        let mut tight = Vec::new();
        for steps in 0..MAX_STEPS {
            run.report(Phase::new("presolve", steps, "Newton steps"));
            if !tight.is_empty() {
                tight.drain(..).for_each(|(variable, end)| self.fix(variable, end));
                self.settle_rank(run)?;
                equations = None;
                is_feasible = false;
            }
            if let Some(row) = self.contradiction {
                return Ok(End::Empty(vec![self.system.row(row)]));
            }
            if equations.as_ref().is_none_or(|old: &Equations| old.is_stale(&self.roles())) {
                equations = None;
                self.variables
                    .iter_mut()
                    .zip(&self.system.bounds)
                    .for_each(|(each, &b)| each.reanchor(b));
            }
            let roles = self.roles();
            let is_resolved =
                |at: usize| self.system.is_fixed(at) || WEIGHTS.contains(&roles[at].weight);
            if !(0..roles.len()).all(is_resolved) {
                break;
            }
            let current = Equations::refresh(&mut equations, self.system, &roles, run)?;
            let mut offsets: Vec<f64> = self.variables.iter().map(|each| each.offset).collect();
            let rows = current.projector.rows().iter().zip(&current.constants);
            let changes: Vec<f64> = rows.map(|(row, c)| -c - row_times(row, &offsets)).collect();
            let repair = current.projector.project(&vec![0.0; offsets.len()], &changes);
            match judge(self.system, &self.variables, current, &repair) {
                Verdict::Open => {}
                Verdict::Empty(bounds) => {
                    let named = bounds.into_iter().map(|(at, end)| self.system.bound(at, end));
                    return Ok(End::Empty(named.collect()));
                }
                Verdict::Tight(bounds) => {
                    tight = bounds;
                    continue;
                }
            }
            let newton = current.projector.project(&current.watched_force(self.slopes()), &changes);
            let (nearing, leaving) = self.greatest_shares(&newton.step);
            if is_feasible
                && leaving > 0.5
                && let Some(ray) = certified_ray(self.system, current, &roles, &newton.step)
            {
                return Ok(self.ray(&ray));
            }
            let length = TO_BOUNDARY / nearing.max(TO_BOUNDARY);
            self.advance(&newton.step, length);
            if is_feasible && self.power < 1.0 {
                if length == 1.0 && leaving < 1.0 {
                    self.steepen();
                }
            } else if is_feasible
                && nearing.max(leaving) < CENTERED
                && current.projector.is_met(&newton.step, &changes)
            {
                offsets = self.variables.iter().map(|each| each.offset).collect();
                current.complete(&mut offsets, true);
                self.variables.iter_mut().zip(offsets).for_each(|(each, x)| each.offset = x);
                if let Some(line) = self.line(current) {
                    return Ok(line);
                }
                tight = self.slivers();
                if tight.is_empty() {
                    return Ok(End::Centered);
                }
            }
            is_feasible = is_feasible || length == 1.0;
        }
        Err(Error::too_skewed())
    }

    /// Starts again under a Gaussian about the start, so that there is a centre.
    pub fn confine(&mut self) {
        self.power = 1.0;
        for (index, start) in self.start.iter().enumerate() {
            if self.system.is_fixed(index) {
                continue;
            }
            let mean = start.anchor + start.offset;
            self.system.terms[index] =
                LogTerm { slope: 0.0, precision: start.scale.powi(-2), mean };
            self.variables[index] = *start;
        }
    }

    pub fn finish(self) -> Center {
        let point = self.variables.iter().map(|each| each.anchor + each.offset).collect();
        let weights = self.roles().iter().map(|role| role.weight).collect();
        Center {
            point,
            weights,
            scales: self.scales(),
            declared_dim: self.declared_dim,
            hidden: self.hidden,
        }
    }

    /// The multipliers of the bounds that the density presses on grow with it.
    fn steepen(&mut self) {
        let factor = STEEPENING.min(self.power.recip());
        self.power = if factor < STEEPENING { 1.0 } else { self.power * factor };
        self.variables
            .iter_mut()
            .for_each(|each| each.multipliers = each.multipliers.map(|z| z * factor));
    }

    fn term(&self, variable: usize) -> LogTerm {
        self.system.terms[variable].tempered(self.power)
    }

    /// The variables that have a value of their own only within the rounding of a bound, and its end.
    fn slivers(&self) -> Vec<(usize, usize)> {
        let is_sliver = |&(variable, end): &(usize, usize)| {
            let bounds = self.system.bounds[variable];
            let slack = self.variables[variable].slacks(bounds)[end];
            !self.system.is_fixed(variable) && slack < SLIVER * bounds[end].abs()
        };
        let ends = |variable: usize| [(variable, 0), (variable, 1)].into_iter().find(is_sliver);
        (0..self.variables.len()).filter_map(ends).collect()
    }

    fn scales(&self) -> Vec<f64> {
        self.variables.iter().map(|each| each.scale).collect()
    }

    fn settle_rank(&mut self, run: &Run) -> Result<()> {
        let (echelon, _) = self.system.settle_rank(&self.scales(), run)?;
        self.contradiction = self.contradiction.or(contradiction(&echelon));
        Ok(())
    }

    fn fix(&mut self, variable: usize, end: usize) {
        let value = self.system.bounds[variable][end];
        if self.is_declared_free[variable] {
            self.hidden.push(self.system.bound(variable, end));
        }
        self.system.bounds[variable] = [value; 2];
        self.variables[variable].anchor = value;
        self.variables[variable].offset = 0.0;
    }

    fn roles(&self) -> Vec<Role> {
        let role = |(index, each): (usize, &Variable)| {
            let (bounds, term) = (self.system.bounds[index], self.term(index));
            Role {
                anchor: each.anchor,
                weight: each.weight(bounds, term),
                priority: term.priority(bounds),
            }
        };
        self.variables.iter().enumerate().map(role).collect()
    }

    /// Of the logs of the slacks and of the density.
    fn slopes(&self) -> Vec<f64> {
        let slope = |(index, each): (usize, &Variable)| {
            let [below, above] = each.slacks(self.system.bounds[index]);
            let density = self.term(index).slope_at(each.anchor + each.offset);
            if self.system.is_fixed(index) { 0.0 } else { 1.0 / below - 1.0 / above + density }
        };
        self.variables.iter().enumerate().map(slope).collect()
    }

    /// The greatest shares by which the step would shrink a slack, and widen one.
    fn greatest_shares(&self, step: &[f64]) -> (f64, f64) {
        let mut nearing = 0.0_f64;
        let mut leaving = 0.0_f64;
        for ((each, &bounds), step) in self.variables.iter().zip(&self.system.bounds).zip(step) {
            for (slack, outward) in each.slacks(bounds).into_iter().zip(OUTWARD) {
                // A fixed variable gives NaN, which is passed over.
                nearing = nearing.max(outward * step / slack);
                leaving = leaving.max(-outward * step / slack);
            }
        }
        (nearing, leaving)
    }

    /// Takes that share of the step, and moves the multipliers as far as they stay positive.
    fn advance(&mut self, step: &[f64], length: f64) {
        let moving = self.variables.iter_mut().zip(&self.system.bounds).zip(step);
        for ((each, &bounds), step) in moving.filter(|((_, bounds), _)| bounds[0] < bounds[1]) {
            let before = each.slacks(bounds);
            each.offset += length * step;
            let after = each.slacks(bounds);
            for end in (0..2).filter(|&end| bounds[end].is_finite()) {
                let old = each.multipliers[end];
                let wanted = (1.0 + old * OUTWARD[end] * step) / before[end];
                let new = wanted.max((1.0 - TO_BOUNDARY) * old);
                each.multipliers[end] =
                    (new * after[end]).clamp(1.0 / MAX_IMBALANCE, MAX_IMBALANCE) / after[end];
            }
        }
    }

    /// The direction of a variable with no bound that no row is solved for.
    fn line(&self, equations: &Equations) -> Option<End> {
        let is_pivot = equations.echelon.is_pivot(self.variables.len());
        let is_loose = |&index: &usize| equations.roles[index].priority > 0 && !is_pivot[index];
        let loose = (0..is_pivot.len()).find(is_loose)?;
        let mut ray = vec![0.0; is_pivot.len()];
        ray[loose] = self.variables[loose].scale;
        equations.complete(&mut ray, false);
        Some(self.ray(&ray))
    }

    fn ray(&self, ray: &[f64]) -> End {
        /// Components under this share of the largest, in the variables' scales, are left out.
        const MINOR: f64 = 1e-6;
        let given = || ray.iter().zip(&self.variables).take(self.system.ambient_dim);
        let fastest = given().map(|(rate, each)| rate.abs() / each.scale).fold(0.0, f64::max);
        let kept = |(&rate, each): (&f64, &Variable)| {
            if rate.abs() > MINOR * fastest * each.scale { rate } else { 0.0 }
        };
        End::Ray(given().map(kept).collect())
    }
}

fn contradiction(echelon: &Echelon) -> Option<usize> {
    echelon
        .leftovers
        .iter()
        .find(|leftover| leftover.gap.abs() > CLEAR_GAP)
        .map(|leftover| leftover.row)
}
