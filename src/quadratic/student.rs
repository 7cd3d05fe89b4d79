//! The mass of an ellipsoid under a Student t, as a mixture over the t's scale.

use super::form::{Exceedance, Term};
use super::tail::probability;
use crate::estimate::Estimate;
use crate::quadrature::{self, Quadrature};
use crate::{Result, Run};

/// No scale beyond this has any density, and its square cannot overflow a moderate limit.
const MAX_SCALE: f64 = 1e40;
/// The relative error asked at each scale.
const RTOL: f64 = 1e-12;

/// The mass inside the ellipsoid whose outside, for a Gaussian, is that event; or with `complement`
/// the mass outside. The t is `Z / s`, so for `Z` the ellipsoid is `s` times as large and as far.
pub fn mass(outside: &Exceedance, df: f64, complement: bool, run: &Run) -> Result<Estimate> {
    // An ellipsoid that misses the t's centre holds less than half, so its complement cannot
    // cancel. The outside's own integrand might have two peaks.
    let at_center: f64 = outside.terms.iter().map(|term| term.weight * term.noncentrality).sum();
    let integrates_outside = complement && at_center < outside.limit;
    let mut evaluations = 0.0;
    let (found, _) = quadrature::student(df, |scales, out| {
        for (out, scale) in out.iter_mut().zip(scales) {
            run.check()?;
            let event = magnified(outside, scale.min(MAX_SCALE).powi(2));
            let found = probability(&event, !integrates_outside, RTOL, run)?;
            evaluations += found.evaluations;
            *out = Quadrature { log_value: found.log_value, error: found.log_stderr };
        }
        Ok(())
    })?;
    let found = Estimate { evaluations, ..found.into() };
    Ok(if complement == integrates_outside { found } else { found.complement() })
}

fn magnified(event: &Exceedance, square: f64) -> Exceedance {
    let moved = |&term: &Term| Term { noncentrality: term.noncentrality * square, ..term };
    Exceedance {
        terms: event.terms.iter().map(moved).collect(),
        sigma: 0.0,
        limit: event.limit * square,
    }
}
