//! The guided sequential integrator as a smooth function of one box, differentiated in reverse.
//!
//! The variables keep their order and the points are fixed. The gradient goes back through the
//! draws, the proposal and the sweeps of the fit, so it is that of the value returned.

mod anchored;
mod average;
mod effort;
mod in_scale;
mod kernel;
mod matching;
mod pass;
mod posterior;
mod predictors;
mod proposal;
mod room;
mod root;
mod sites;
mod steps;
mod student;
mod tempering;

pub use self::anchored::{Anchored, AnchoredSlopes};
use self::proposal::Proposal;
pub use self::root::FAINT_VARIANCE;
use self::sites::Fit;
use self::steps::Steps;
use crate::numeric::random::Seed;
use crate::numeric::semidefinite::Root;
use crate::numeric::tape::Tape;
use crate::{Error, Matrix, Result, Run};

/// Slabs, none of them empty, on variables of mean zero and variance one.
pub struct StandardBox {
    pub slabs: Vec<Anchored>,
    pub correlation: Matrix,
    pub df: f64,
    /// See [`super::PlainBoxes::max_rank`].
    pub max_rank: usize,
}

/// The gradient of a log probability in a [`StandardBox`].
pub struct StandardSlopes {
    pub slabs: Vec<AnchoredSlopes>,
    /// Symmetric, and with the variances on its diagonal.
    pub correlation: Matrix,
    pub df: f64,
}

pub struct BoxEstimate {
    pub log_value: f64,
    pub log_stderr: f64,
    pub is_converged: bool,
    /// If they were asked for, and the probability is not zero.
    pub slopes: Option<StandardSlopes>,
}

impl StandardBox {
    /// From the largest rule within that many points, or else from as many as it needs.
    pub fn integrate(
        &self,
        points: Option<f64>,
        seed: Seed,
        gradient: bool,
        run: &Run,
    ) -> Result<BoxEstimate> {
        let root = Root::in_order(&self.correlation, self.max_rank, run)?;
        let steps = Steps::new(&root, &self.slabs);
        let tape = Tape::new(gradient);
        let mut fit = Fit::new(&steps, &self.correlation, self.df, &tape);
        fit.converge(run)?;
        let guided = Proposal::new(&steps, &fit.sites(), fit.scale(), run)?;
        let is_guided = guided.is_some();
        let proposal = match guided {
            Some(proposal) => proposal,
            None => {
                fit = Fit::new(&steps, &self.correlation, self.df, &tape);
                Proposal::new(&steps, &fit.sites(), fit.scale(), run)?
                    .ok_or_else(Error::ill_conditioned)?
            }
        };

        let layers = proposal.layers(&steps, &fit.means, run)?;
        let average = effort::average(&proposal, &layers, points, seed, gradient, run)?;
        let mut found = BoxEstimate {
            log_value: average.log.value,
            log_stderr: average.stderr,
            is_converged: average.is_converged && is_guided,
            slopes: None,
        };
        if found.log_value == f64::NEG_INFINITY && steps.is_plainly_empty(run)? {
            found.log_stderr = 0.0;
            found.is_converged = true;
        }
        let Some(by_proposal) = average.log.slopes else { return Ok(found) };

        let by_steps = proposal.pull_back(&steps, &fit.sites(), &by_proposal, run)?;
        let by_fit = fit.pull_back(&by_steps.sites, by_proposal.tails, run)?;
        let mut slopes = StandardSlopes {
            slabs: vec![AnchoredSlopes::default(); self.slabs.len()],
            correlation: root
                .pull_back(&steps.pull_back(&by_steps.loadings, &by_fit.blurs), run)?,
            df: by_proposal.df + by_fit.df,
        };
        for (j, &other) in steps.order.iter().enumerate() {
            slopes.slabs[other].anchor = by_steps.slabs[j].anchor + by_fit.slabs[j].anchor;
            slopes.slabs[other].width = by_steps.slabs[j].width + by_fit.slabs[j].width;
            for (i, &own) in steps.order.iter().enumerate() {
                slopes.correlation[(own, other)] += by_fit.correlation[(i, j)];
            }
        }
        found.slopes = Some(slopes);
        Ok(found)
    }
}
