//! What a long call is doing, for its progress bar and for the message of its timeout.

use std::fmt;

#[derive(Clone, Copy, Debug)]
pub struct Phase {
    /// A noun that follows "the".
    pub name: &'static str,
    /// What is counted, in the plural.
    pub unit: &'static str,
    pub done: usize,
    /// `None` if the phase goes on until it has converged.
    pub planned: Option<usize>,
}

impl Phase {
    pub fn new(name: &'static str, done: usize, unit: &'static str) -> Self {
        Self { name, unit, done, planned: None }
    }

    pub fn of(self, planned: usize) -> Self {
        Self { planned: Some(planned), ..self }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({}: {}", self.name, self.unit, self.done)?;
        match self.planned {
            Some(planned) => write!(out, " of {planned})"),
            None => write!(out, ")"),
        }
    }
}
