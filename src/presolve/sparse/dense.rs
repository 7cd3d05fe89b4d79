//! A sparse polytope in coordinates of its hull, for the dense methods.

use super::{Basis, Echelon, Interior, Role, log_stretch};
use crate::body::Polytope;
use crate::numeric::affine::Affine;
use crate::numeric::map::Map;
use crate::presolve::ranges::OUTWARD;
use crate::{Matrix, Result, Run, Vector};

/// Whether a basis of the hull is small enough to be formed unasked: 160 MB.
pub fn fits_dense(dim: usize, variables: usize) -> bool {
    dim * variables <= 20_000_000
}

/// In the offsets of the free variables from the centre, each in units of its weight.
pub struct DenseForm {
    pub polytope: Polytope,
    /// The map to the given variables.
    pub output: Map,
    /// The log of the factor by which that multiplies volumes.
    pub log_jacobian: f64,
}

pub fn dense_form(interior: &Interior, run: &Run) -> Result<DenseForm> {
    let Interior { system, needed, center, dim, .. } = interior;
    let roles = interior.roles();
    let echelon = Basis::new(system, &roles, run)?.echelon;
    let mut log_jacobian = log_stretch(system, &echelon, &roles, run)?;
    log_jacobian += echelon.free(&roles).map(|variable| roles[variable].weight.ln()).sum::<f64>();
    let gradients = gradients(&echelon, &roles, run)?;
    let moving = (0..roles.len()).filter(|&variable| roles[variable].weight > 0.0);
    let ends = moving.flat_map(|variable| [(variable, 0), (variable, 1)]);
    let facets: Vec<_> =
        ends.filter(|&(variable, end)| needed[variable][end].is_finite()).collect();
    let normal = |axis: usize, facet: usize| {
        let (variable, end) = facets[facet];
        OUTWARD[end] * gradients[(axis, variable)] / roles[variable].weight
    };
    let limit = |facet: usize, _| {
        let (variable, end) = facets[facet];
        (needed[variable][end] - center[variable]).abs() / roles[variable].weight
    };
    let normals = Matrix::from_fn(*dim, facets.len(), normal);
    let output = Affine {
        matrix: gradients.columns(0, system.ambient_dim).transpose(),
        shift: Vector::from_column_slice(&center[..system.ambient_dim]),
    };
    let polytope = Polytope::new(normals, Vector::from_fn(facets.len(), limit));
    Ok(DenseForm { polytope, output: output.into(), log_jacobian })
}

/// A column for each variable: its gradient in the free ones, which are in units of their weights.
pub fn gradients(echelon: &Echelon, roles: &[Role], run: &Run) -> Result<Matrix> {
    let mut gradients = Matrix::zeros(echelon.free(roles).count(), roles.len());
    for (axis, variable) in echelon.free(roles).enumerate() {
        gradients[(axis, variable)] = roles[variable].weight;
    }
    for solution in echelon.solutions.iter().rev() {
        run.check()?;
        for term in &solution.terms {
            let (mut own, other) = gradients.columns_range_pair_mut(solution.pivot, term.column);
            own.axpy(term.value, &other, 1.0);
        }
    }
    Ok(gradients)
}
