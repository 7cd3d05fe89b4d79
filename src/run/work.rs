//! Work that can be sent to other processes, and both ends of the sending.

use std::any::{Any, type_name};
use std::borrow::Borrow;

use itertools::Itertools;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Run;
use crate::Result;

/// What the caller described a context by. Only the caller's [`Executor`] can read it.
pub type Source = dyn Any + Send + Sync;

/// What work reads but cannot be serialised with it, such as a user's membership test.
pub trait Context: Sync {
    fn recipe(&self) -> Result<Recipe<'_>> {
        Ok(Recipe::Known)
    }
}

impl Context for () {}

/// How another process gets a context.
pub enum Recipe<'a> {
    /// Every process has it.
    Known,
    /// It is made from the source by these serialised steps.
    From { source: &'a Source, steps: Vec<u8> },
    /// It exists only here, so the work stays here.
    Local,
}

/// A prepared computation made of independent units.
pub trait Work: Serialize + DeserializeOwned + Sync {
    type Context: ?Sized + Context;
    /// Everything that sets one unit apart, its seed included.
    type Unit: Serialize + DeserializeOwned + Send;
    type Output: Serialize + DeserializeOwned + Send;

    /// Performs one unit. The output may depend on nothing but the arguments.
    fn perform(&self, context: &Self::Context, unit: Self::Unit, run: &Run)
    -> Result<Self::Output>;
}

/// Performs serialised [`Work`] elsewhere, by calling [`Message::serve`] there.
pub trait Executor: Send + Sync {
    /// Returns the output of each unit, in order.
    fn perform(
        &self,
        message: Vec<u8>,
        source: Option<&Source>,
        units: Vec<Vec<u8>>,
    ) -> Result<Vec<Vec<u8>>>;
}

/// What all the units of some work share, as it travels.
#[derive(Serialize, Deserialize)]
pub struct Message<'a> {
    /// The name of the work's type.
    pub kind: &'a str,
    /// Those of the context's [`Recipe`].
    pub steps: &'a [u8],
    work: &'a [u8],
}

impl Message<'_> {
    /// Returns `None` if the message holds another type of work.
    pub fn serve<W: Work>(
        &self,
        context: impl Borrow<W::Context>,
        units: &[Vec<u8>],
        run: &Run,
    ) -> Option<Result<Vec<Vec<u8>>>> {
        (self.kind == type_name::<W>()).then(|| {
            let work: W = postcard::from_bytes(self.work)?;
            let perform = |unit: &Vec<u8>| {
                let output = work.perform(context.borrow(), postcard::from_bytes(unit)?, run)?;
                Ok(postcard::to_vec(&output)?)
            };
            units.iter().map(perform).collect()
        })
    }
}

impl Run {
    /// Performs the units on the executor, or else on threads, and returns their outputs in order.
    pub(crate) fn spread<W: Work>(
        &self,
        work: &W,
        context: &W::Context,
        units: Vec<W::Unit>,
        cost: f64,
    ) -> Result<Vec<W::Output>> {
        let units = units.into_iter().map(|unit| (unit, ())).collect();
        self.spread_into(work, context, units, cost, |output, ()| output)
    }

    /// The same, with a place for each unit's output. `deliver` takes it there as soon as it is ready, so
    /// that large outputs do not pile up.
    pub(crate) fn spread_into<W: Work, Place: Send, R: Send>(
        &self,
        work: &W,
        context: &W::Context,
        units: Vec<(W::Unit, Place)>,
        cost: f64,
        deliver: impl Fn(W::Output, Place) -> R + Sync,
    ) -> Result<Vec<R>> {
        let on_threads = |units| {
            self.map(units, cost, |(unit, place), run| {
                Ok(deliver(work.perform(context, unit, run)?, place))
            })
        };
        let Some(executor) = &self.executor else { return on_threads(units) };
        let (source, steps) = match context.recipe()? {
            Recipe::Known => (None, Vec::new()),
            Recipe::From { source, steps } => (Some(source), steps),
            Recipe::Local => return on_threads(units),
        };
        let message =
            Message { kind: type_name::<W>(), steps: &steps, work: &postcard::to_vec(work)? };
        let sent = units.iter().map(|(unit, _)| postcard::to_vec(unit)).try_collect()?;
        let outputs = executor.perform(postcard::to_vec(&message)?, source, sent)?;
        let placed = outputs.iter().zip(units);
        placed
            .map(|(output, (_, place))| Ok(deliver(postcard::from_bytes(output)?, place)))
            .collect()
    }
}
