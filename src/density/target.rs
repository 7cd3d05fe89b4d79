//! A body with its density: what walks sample and estimators measure.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::student_cone::StudentCone;
use super::{Density, Quadratic, Uniform, Weight};
use crate::body::{Body, Cone, ask, pull_back};
use crate::numeric::map::Map;
use crate::run::{Context, Recipe, Source};
use crate::{Error, Result, Run};

/// A body and a density in the same coordinates.
///
/// Either may be a user's code, which cannot be serialised. So a target keeps the steps that led to it
/// from the caller's description, and an executor's worker takes the same steps from the same start.
#[derive(Clone)]
pub struct Target {
    pub body: Body,
    pub density: Weight,
    source: Option<Arc<Source>>,
    steps: Vec<Arc<Step>>,
}

#[derive(Serialize, Deserialize)]
enum Step {
    PullBack(Map),
    Cone,
}

impl Target {
    pub fn new(body: Body, density: Weight) -> Self {
        Self { body, density, source: None, steps: Vec::new() }
    }

    pub fn uniform(body: Body) -> Self {
        Self::new(body, Weight::new(Uniform))
    }

    /// The same, which an executor can make from that source.
    pub fn described_by(self, source: Arc<Source>) -> Self {
        Self { source: Some(source), steps: Vec::new(), ..self }
    }

    /// The target that the serialised steps of a [`Recipe`] lead to.
    pub fn replay(self, steps: &[u8], run: &Run) -> Result<Self> {
        let steps: Vec<Step> = postcard::from_bytes(steps)?;
        steps.into_iter().try_fold(self, |target, step| target.after(step, run))
    }

    pub fn dim(&self) -> usize {
        self.body.dim()
    }

    /// The log density at consecutive points, and minus infinity outside the body.
    pub fn logs(&self, points: &[f64], run: &Run) -> Result<Vec<f64>> {
        Ok(self.logs_and_membership(points, run)?.0)
    }

    /// The same, and whether each point is in the body.
    pub fn logs_and_membership(&self, points: &[f64], run: &Run) -> Result<(Vec<f64>, Vec<bool>)> {
        let mut inside = vec![false; points.len() / self.dim()];
        ask(self.body.as_ref(), points, &mut inside, run)?;
        let mut logs = vec![0.0; inside.len()];
        self.density.logs_where(points, &inside, &mut logs)?;
        Ok((logs, inside))
    }

    /// Whether the body or the density wants many points at once, on the calling thread.
    pub fn is_single_threaded(&self) -> bool {
        self.body.costs().single_threaded || self.density.is_single_threaded()
    }

    /// The run, held to the calling thread if the target asks for that.
    pub fn run(&self, run: &Run) -> Run {
        if self.is_single_threaded() { run.single_threaded() } else { run.clone() }
    }

    /// The same in the coordinates that the map leads from.
    pub fn pull_back(&self, map: &Map, run: &Run) -> Result<Self> {
        self.after(Step::PullBack(map.clone()), run)
    }

    /// For a Student t, the target of the same mass whose points are `(s · x, s)`.
    pub fn on_cone(&self, run: &Run) -> Result<Self> {
        self.after(Step::Cone, run)
    }

    pub fn is_on_cone(&self) -> bool {
        self.steps.iter().any(|step| matches!(**step, Step::Cone))
    }

    fn after(&self, step: Step, run: &Run) -> Result<Self> {
        let (body, density): (Body, _) = match (&step, self.density.as_quadratic()) {
            (Step::PullBack(map), _) => {
                (pull_back(&self.body, map, run)?, self.density.pull_back(map, run)?)
            }
            (Step::Cone, Some(Quadratic::Elliptical { whiten, df })) if df.is_finite() => {
                let standard = Weight::new(StudentCone::new(df));
                let density = standard.pull_back(&whiten.homogeneous(1.0), run)?;
                (Arc::new(Cone(self.body.clone())), density)
            }
            (Step::Cone, _) => return Err(Error::Invalid("only a Student t has a cone".into())),
        };
        let mut steps = self.steps.clone();
        steps.push(Arc::new(step));
        Ok(Self { body, density, source: self.source.clone(), steps })
    }
}

impl Context for Target {
    fn recipe(&self) -> Result<Recipe<'_>> {
        let Some(source) = self.source.as_deref() else { return Ok(Recipe::Local) };
        Ok(Recipe::From { source, steps: postcard::to_vec(&self.steps)? })
    }
}
