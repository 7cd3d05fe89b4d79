//! A presolve by Newton's method alone, for polyhedra that have an interior.

use super::center::{Center, Patience, Search, analytic_center};
use super::{Presolve, Reduced, near_part};
use crate::body::{Oracle, Polytope, TOLERANCE};
use crate::{Error, Result, Run, Vector};

/// It cannot tell an empty polyhedron from a flat or very thin one, so it refuses them all.
pub struct Newton;

impl Presolve for Newton {
    fn reduce(&self, polytope: &Polytope, run: &Run) -> Result<Reduced> {
        let origin = Vector::zeros(polytope.dim());
        if let Some(center) = center(polytope, origin.clone(), Patience::Quick, run)? {
            return centered(polytope, center, None, run);
        }
        let Some(near) = center(&near_part(polytope), origin, Patience::Thorough, run)? else {
            return Err(Error::Flat(
                "no interior point was found: the polytope is empty, flat or very thin".into(),
            ));
        };
        match center(polytope, near.frame.shift.clone(), Patience::Quick, run)? {
            Some(center) => centered(polytope, center, None, run),
            None => centered(polytope, near, Some("it has an interior but no centre".into()), run),
        }
    }
}

/// The analytic centre, if it clears every facet by more than rounding.
fn center(
    polytope: &Polytope,
    start: Vector,
    patience: Patience,
    run: &Run,
) -> Result<Option<Center>> {
    let Search::Found(center) = analytic_center(polytope, start, patience, run)? else {
        return Ok(None);
    };
    let point = &center.frame.shift;
    let sizes = polytope.normals().abs().tr_mul(&point.abs()) + polytope.limits().abs();
    let slacks = polytope.slacks(point.as_slice());
    let is_clear = slacks.iter().zip(&sizes).all(|(slack, size)| *slack > TOLERANCE * size);
    Ok(is_clear.then_some(center))
}

fn centered(
    polytope: &Polytope,
    center: Center,
    unbounded_cause: Option<String>,
    run: &Run,
) -> Result<Reduced> {
    Ok(Reduced {
        polytope: polytope.seen_through(&center.frame.clone().into(), run)?,
        output: center.frame.into(),
        log_jacobian: center.log_determinant,
        unbounded_cause,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;
    use crate::numeric::random::{Seed, fill_normal};

    fn plane(normals: &[f64], limits: &[f64]) -> Polytope {
        let normals = Matrix::from_column_slice(2, limits.len(), normals);
        Polytope::new(normals, Vector::from_column_slice(limits))
    }

    #[test]
    fn it_tells_bounded_from_unbounded_and_refuses_what_has_no_interior() {
        let reduce = |normals, limits| Newton.reduce(&plane(normals, limits), &Run::new(1));
        let is_bounded =
            |normals, limits| reduce(normals, limits).unwrap().unbounded_cause.is_none();
        let triangle = &[-1.0, 0.0, 0.0, -1.0, 1.0, 1.0];
        assert!(is_bounded(triangle, &[-5.0, -5.0, 11.0]));
        assert!(!is_bounded(&triangle[..4], &[-5.0, -5.0]));
        assert!(!is_bounded(&[-1.0, 0.0, 1.0, 0.0, 0.0, 1.0], &[0.0, 1.0, 0.0]));
        assert!(reduce(triangle, &[-5.0, -5.0, 10.0]).is_err());
        assert!(reduce(triangle, &[-5.0, -5.0, 9.0]).is_err());
    }

    #[test]
    fn rounding_in_the_rows_does_not_empty_an_unbounded_set() {
        for seed in 0..30 {
            // Wedges in separate planes, as a triangular factor leaves them.
            let (mut noise, mut limits) = (Matrix::zeros(6, 15), Vector::zeros(15));
            let stream = &mut Seed(seed).stream();
            fill_normal(stream, noise.as_mut_slice());
            fill_normal(stream, limits.as_mut_slice());
            let normals = noise.map_with_location(|axis, row, noise| match axis / 2 == row / 5 {
                true => noise + [3.0, 0.0][axis % 2],
                false => 1e-17 * noise,
            });
            let wedges = Polytope::new(normals, limits * 2.0);
            let point = Newton.interior_point(&wedges, &Run::new(1)).unwrap().unwrap();
            assert!(wedges.slacks(point.as_slice()).min() > 0.0);
        }
    }
}
