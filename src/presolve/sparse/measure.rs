//! From volume in the free variables of an echelon form to Euclidean volume in the given variables.
//!
//! For one set of independent rows, the volume in the free variables over the determinant of the basic
//! columns is the same for every basis. With the slacks basic, the other rows `U` have pivots of 1,
//! and the hull stretches that volume by `√det(U Uᵀ)`.

use super::dense::{fits_dense, gradients};
use super::echelon::{Echelon, Role};
use super::equations::Equations;
use super::system::System;
use super::{Basis, Interior};
use crate::numeric::linalg::{compress_rows, transposed};
use crate::{Error, Result, Run};

/// Errors of a log determinant: one that needs no second method, and one that will do if there is none.
const FINE: f64 = 1e-10;
const TOLERABLE: f64 = 1e-6;

/// The log of the factor, for a basis that these roles gave.
pub fn log_stretch(system: &System, basis: &Echelon, roles: &[Role], run: &Run) -> Result<f64> {
    let euclidean = |(index, role): (usize, &Role)| Role {
        weight: f64::from(role.weight > 0.0),
        priority: u8::from(index >= system.ambient_dim),
        ..*role
    };
    let roles: Vec<Role> = roles.iter().enumerate().map(euclidean).collect();
    let mut slot = None;
    let plain = Equations::refresh(&mut slot, system, &roles, run)?;
    let error = plain.projector.determinant_error();
    let dim = basis.free(&roles).count();
    let has_dense_form = fits_dense(dim, roles.len());
    if error < if has_dense_form { FINE } else { TOLERABLE } {
        return Ok(
            plain.echelon.log_pivots - basis.log_pivots + 0.5 * plain.projector.log_determinant()
        );
    }
    if !has_dense_form {
        return Err(Error::too_skewed());
    }
    // The same determinant is that of `I + Tᵀ T`, for a tableau `T` with no large entry.
    let gentle = Basis::new(system, &roles, run)?.echelon;
    let slopes = gradients(&gentle, &roles, run)?.resize_horizontally(system.ambient_dim, 0.0);
    let root = compress_rows(transposed(&slopes), run)?;
    Ok(gentle.log_pivots - basis.log_pivots + root.diagonal().map(|entry| entry.abs().ln()).sum())
}

/// The log volume in the hull of a bounded polytope, if its needed bounds make a box or a simplex.
pub fn closed_form(interior: &Interior, run: &Run) -> Result<Option<f64>> {
    let Interior { system, needed, center, dim, .. } = interior;
    let roles = interior.roles();
    let watched: Vec<usize> = (0..roles.len()).filter(|&at| roles[at].is_watched()).collect();
    let facets = watched.iter().flat_map(|&at| needed[at]).filter(|end| end.is_finite()).count();
    let is_box = watched.len() == *dim;
    if *dim == 0 || !(is_box || facets == dim + 1) {
        return Ok((*dim == 0).then_some(0.0));
    }
    let echelon = system.echelon(&roles, run)?;
    let log_factor = log_stretch(system, &echelon, &roles, run)?;
    if is_box {
        let log_widths = watched.iter().map(|&at| (needed[at][1] - needed[at][0]).ln());
        return Ok(Some(log_factor + log_widths.sum::<f64>()));
    }
    // One slack is basic. At the vertex where the others are zero it is `height`, and it falls along each edge.
    let Some(basic) = echelon.solutions.iter().find(|row| roles[row.pivot].is_watched()) else {
        return Ok(None);
    };
    let mut slopes = vec![0.0; roles.len()];
    slopes[basic.pivot] = 1.0;
    echelon.reduce(&mut slopes, |_| true);
    let slack = |at: usize| (center[at] - needed[at][0]).min(needed[at][1] - center[at]);
    let falls = echelon.free(&roles).map(|at| slopes[at].abs() * slack(at));
    let height = slack(basic.pivot) + falls.sum::<f64>();
    let log_edges = echelon.free(&roles).map(|at| (height / slopes[at].abs()).ln());
    Ok(Some(log_factor + log_edges.sum::<f64>() - libm::lgamma(*dim as f64 + 1.0)))
}
