//! Many quadratic forms in one call, across threads.

use super::form::{Exceedance, Term};
use super::tail::probability;
use crate::boxes::Broadcast;
use crate::estimate::Estimate;
use crate::{Result, Run, cost};

/// The events `Σ weights · chi2(df, noncentrality) + sigma · Z <= x`.
pub struct Forms<'a> {
    pub x: Broadcast<&'a [f64]>,
    pub weights: Broadcast<&'a [f64]>,
    pub df: Broadcast<&'a [f64]>,
    pub noncentrality: Broadcast<&'a [f64]>,
    pub sigma: Broadcast<&'a [f64]>,
}

impl Forms<'_> {
    /// Writes the probability of each event, or with `complement` of its opposite, to `out`.
    pub fn fill<E: From<Estimate> + Send>(
        &self,
        out: &mut [E],
        complement: bool,
        rtol: f64,
        run: &Run,
    ) -> Result<()> {
        let each = cost::quadratic_form(self.weights.length);
        let at_once = (cost::UNIT / each).max(1.0) as usize;
        let cost = out.len() as f64 * each;
        let solve = |(first, out): (usize, &mut [E]), run: &Run| {
            for (index, out) in (first..).zip(out) {
                *out = probability(&self.exceedance(index), !complement, rtol, run)?.into();
            }
            Ok(())
        };
        let pieces = (0..).step_by(at_once).zip(out.chunks_mut(at_once));
        run.map(pieces.collect(), cost, solve).map(drop)
    }

    /// The opposite of that member's event.
    pub fn exceedance(&self, index: usize) -> Exceedance {
        let weights = self.weights.get(index);
        // One df or noncentrality may serve all the terms.
        let df = self.df.get(index).iter().cycle();
        let noncentrality = self.noncentrality.get(index).iter().cycle();
        let mut terms = Vec::with_capacity(weights.len());
        for ((&weight, &df), &noncentrality) in weights.iter().zip(df).zip(noncentrality) {
            if weight != 0.0 {
                terms.push(Term { weight, df, noncentrality });
            }
        }
        Exceedance { terms, sigma: self.sigma.get(index)[0], limit: self.x.get(index)[0] }
    }
}
