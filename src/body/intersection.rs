//! The points that several bodies share.

use super::{Body, Costs, Cursor, Oracle, Structure, Tracer};
use crate::Result;
use crate::numeric::linalg::chosen_columns;

/// The intersection of bodies in one space.
pub struct Intersection {
    /// The cheapest first: a point that one part refuses never reaches the next.
    parts: Vec<Body>,
}

impl Intersection {
    /// # Panics
    /// If there is no part, or the parts differ in dimension.
    pub fn new(mut parts: Vec<Body>) -> Self {
        let dim = parts[0].dim();
        assert!(parts.iter().all(|part| part.dim() == dim), "the parts must share one space");
        parts.sort_by(|a, b| a.costs().membership.total_cmp(&b.costs().membership));
        Self { parts }
    }
}

impl Oracle for Intersection {
    fn dim(&self) -> usize {
        self.parts[0].dim()
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        self.parts.iter().try_fold(true, |inside, part| Ok(inside && part.contains(point)?))
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        self.parts[0].contains_each(points, inside)?;
        for part in &self.parts[1..] {
            let survivors = chosen_columns(points, self.dim(), inside);
            super::ask_survivors(part.as_ref(), &survivors, inside)?;
        }
        Ok(())
    }

    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        self.parts.iter().try_for_each(|part| part.mark_blurred(points, blurred))
    }

    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        let parts = self.parts.iter().map(|part| part.tracer()).collect::<Option<_>>()?;
        Some(Box::new(FirstExit { parts, candidate: vec![0.0; self.dim()] }))
    }

    fn cursor(&self, start: &[f64]) -> Option<Box<dyn Cursor + '_>> {
        let parts = self.parts.iter().map(|part| part.cursor(start)).collect::<Option<_>>()?;
        Some(Box::new(Together(parts)))
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Intersection(&self.parts)
    }

    fn costs(&self) -> Costs {
        let costs = || self.parts.iter().map(|part| part.costs());
        Costs {
            membership: costs().map(|costs| costs.membership).sum(),
            exit: costs().map(|costs| costs.exit).sum(),
            single_threaded: costs().any(|costs| costs.single_threaded),
        }
    }
}

struct FirstExit<'a> {
    parts: Vec<Box<dyn Tracer + 'a>>,
    candidate: Vec<f64>,
}

impl Tracer for FirstExit<'_> {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        let mut first = f64::INFINITY;
        for part in &mut self.parts {
            let time = part.exit(point, direction, &mut self.candidate)?;
            if time < first {
                first = time;
                normal.copy_from_slice(&self.candidate);
            }
        }
        Ok(first)
    }
}

struct Together<'a>(Vec<Box<dyn Cursor + 'a>>);

impl Cursor for Together<'_> {
    fn propose(&mut self, axis: usize, step: f64) -> Result<bool> {
        self.0.iter_mut().try_fold(true, |inside, part| Ok(inside && part.propose(axis, step)?))
    }

    fn accept(&mut self) {
        self.0.iter_mut().for_each(|part| part.accept());
    }
}
