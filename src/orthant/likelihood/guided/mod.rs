//! The guided sequential integrator as a smooth function of one box, differentiated in reverse.
//!
//! The variables keep their order and the points are fixed. The gradient goes back through the
//! draws, the proposal and the sweeps of the fit, so it is that of the value returned.

mod average;
mod effort;
mod kernel;
mod pass;
mod posterior;
mod proposal;
mod root;
mod sites;
mod slab;
mod student;

use self::proposal::{Proposal, ProposalSlopes, Steps};
use self::sites::{Fit, Site};
pub use self::slab::{Slab, SlabSlopes};
use crate::numeric::linalg::column;
use crate::numeric::random::Seed;
use crate::numeric::simd::dot;
use crate::numeric::tape::Tape;
use crate::orthant::layers::{Dependence, Layers};
use crate::orthant::scale::{Scale, Tails};
use crate::orthant::semidefinite::Root;
use crate::{Error, Matrix, Result, Run};
pub use pass::point_cost;

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Slabs, none of them empty, on variables of mean zero and variance one.
pub struct StandardBox {
    pub slabs: Vec<Slab>,
    pub correlation: Matrix,
    pub df: f64,
    /// See [`super::Batch::most_rank`].
    pub most_rank: usize,
}

/// The gradient of a log probability in a [`StandardBox`].
pub struct BoxSlopes {
    pub slabs: Vec<SlabSlopes>,
    /// Symmetric, and with the variances on its diagonal.
    pub correlation: Matrix,
    pub df: f64,
}

pub struct Found {
    pub log_value: f64,
    pub log_stderr: f64,
    pub is_converged: bool,
    /// If they were asked for, and the probability is not zero.
    pub slopes: Option<BoxSlopes>,
}

impl StandardBox {
    /// From at most that many points, or else from as many as it needs.
    pub fn integrate(
        &self,
        points: Option<f64>,
        seed: Seed,
        gradient: bool,
        run: &Run,
    ) -> Result<Found> {
        let root = Root::in_order(&self.correlation, self.most_rank, run)?;
        let steps = Steps::new(&root.vectors, &self.slabs);
        let correlation = Matrix::from_fn(self.slabs.len(), self.slabs.len(), |i, j| {
            self.correlation[(steps.order[i], steps.order[j])]
        });
        let own_variances: Vec<f64> =
            steps.own_loadings().map(|place| steps.loadings[place].powi(2)).collect();
        let tape = Tape::new(gradient);
        let fit = Fit::new(&steps.slabs, &own_variances, correlation, self.df, &tape, run)?;
        let sites: Vec<Site<f64>> = fit
            .sites
            .iter()
            .map(|site| Site {
                precision: site.precision.value,
                shift: site.shift.map(|term| term.value),
            })
            .collect();
        let tails = fit.scale.as_ref().map(|scale| (scale.tails(), scale.likeliest.value));
        let scale = tails.map(|(Tails { location, left, right }, likeliest)| {
            let tails = Tails { location: location.value, left: left.value, right: right.value };
            Scale::with_tails(self.df, tails, likeliest)
        });
        let proposal =
            Proposal::new(&steps, &sites, scale, run)?.ok_or_else(Error::ill_conditioned)?;

        let layers = self.layers(&steps, &proposal, &fit.means, run)?;
        let average = effort::average(&proposal, &layers, points, seed, gradient, run)?;
        let mut found = Found {
            log_value: average.log.value,
            log_stderr: average.stderr,
            is_converged: average.is_converged,
            slopes: None,
        };
        let Some(slopes) = average.log.slopes else { return Ok(found) };

        let mut by_steps = proposal.pull_back(&steps, &sites, &slopes, run)?;
        for (site, slopes) in fit.sites.iter().zip(&by_steps.sites) {
            site.precision.add_adjoint(slopes.precision);
            site.shift[0].add_adjoint(slopes.shift[0]);
            site.shift[1].add_adjoint(slopes.shift[1]);
        }
        let ProposalSlopes { tails: by_tails, df: by_df, .. } = slopes;
        if let Some((tails, _)) = tails {
            tails.location.add_adjoint(by_tails.location);
            tails.left.add_adjoint(by_tails.left);
            tails.right.add_adjoint(by_tails.right);
        }
        let by_fit = fit.pull_back(run)?;
        for (place, slope) in steps.own_loadings().zip(&by_fit.own_variances) {
            by_steps.loadings[place] += 2.0 * slope * steps.loadings[place];
        }
        let mut correlation = root.pull_back(&steps.pull_back(&by_steps.loadings), run)?;
        let mut slabs = vec![SlabSlopes::default(); self.slabs.len()];
        for (j, &other) in steps.order.iter().enumerate() {
            let (direct, through_fit) = (by_steps.slabs[j], by_fit.slabs[j]);
            slabs[other] = SlabSlopes {
                anchor: direct.anchor + through_fit.anchor,
                width: direct.width + through_fit.width,
            };
            for (i, &own) in steps.order.iter().enumerate() {
                correlation[(own, other)] += by_fit.correlation[(i, j)];
            }
        }
        found.slopes = Some(BoxSlopes { slabs, correlation, df: by_df + by_fit.df });
        Ok(found)
    }

    /// `means` are those of the variables under the fit.
    fn layers(
        &self,
        steps: &Steps,
        proposal: &Proposal,
        means: &[f64],
        run: &Run,
    ) -> Result<Layers> {
        let (rank, length) = (steps.stages.len(), proposal.forms.nrows());
        let scale = proposal.scale.map_or(1.0, |scale| scale.reference);
        let mut whitened = steps.loadings.clone().resize_vertically(length, 0.0);
        proposal.factor.solve(&mut whitened, run)?;
        let (mut center, mut rows) = (vec![0.0; rank], Vec::with_capacity(means.len()));
        for (place, own) in steps.places() {
            for slab in own.clone() {
                let (loadings, earlier) =
                    (column(&steps.loadings, slab), &column(&whitened, slab)[place + 1..rank]);
                let earlier_mean = dot(&loadings[place + 1..], &center[place + 1..]);
                if slab == own.start {
                    center[place] = (means[slab] - earlier_mean) / loadings[place];
                }
                rows.push(Dependence {
                    limits: steps.slabs[slab].ends().map(|end| scale * end),
                    mean: means[slab],
                    earlier_mean,
                    own: loadings[place].abs(),
                    earlier: dot(earlier, earlier).sqrt(),
                    is_first: slab == own.start,
                });
            }
        }
        Ok(Layers::of_rows(rows.into_iter(), self.df))
    }
}
