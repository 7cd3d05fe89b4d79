use super::*;
use crate::body::test_support::{assert_membership_matches_exits, fly, normal_matrix};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::eigenvalues;
use crate::{Error, Run};

/// One flattened matrix for each pair of rows, with ones where they cross.
fn pairs(order: usize) -> Matrix {
    let mut coefficients = Matrix::zeros(order * order, order * (order - 1) / 2);
    let pairs = (0..order).flat_map(|row| (0..row).map(move |column| (row, column)));
    for (axis, (row, column)) in pairs.enumerate() {
        coefficients[(row * order + column, axis)] = 1.0;
        coefficients[(column * order + row, axis)] = 1.0;
    }
    coefficients
}

fn elliptope(order: usize) -> Spectrahedron {
    Spectrahedron::new(Matrix::identity(order, order), pairs(order))
}

/// The polyhedron with `b + a · x >= 0` for each row `b a`, seen in the basis `turn`.
fn turned_polyhedron(rows: &[&[f64]], turn: &Matrix) -> Spectrahedron {
    let term = |term: usize| {
        let diagonal = Vector::from_iterator(rows.len(), rows.iter().map(|row| row[term]));
        turn * Matrix::from_diagonal(&diagonal) * turn.transpose()
    };
    let dim = rows[0].len() - 1;
    let entries = (1..=dim).flat_map(|axis| Vec::from(term(axis).data));
    Spectrahedron::new(term(0), Matrix::from_iterator(turn.nrows().pow(2), dim, entries))
}

/// The polyhedron by diagonal matrices, and by dense ones.
fn polyhedra(rows: &[&[f64]]) -> [Spectrahedron; 2] {
    let order = rows.len();
    [Matrix::identity(order, order), normal_matrix(order, order, 1).qr().q()]
        .map(|turn| turned_polyhedron(rows, &turn))
}

const SQUARE: [&[f64]; 4] = [&[1., 1., 0.], &[1., -1., 0.], &[1., 0., 1.], &[1., 0., -1.]];

fn exit(body: &Spectrahedron, point: &[f64], direction: &[f64]) -> f64 {
    body.tracer().unwrap().exit(point, direction, &mut vec![0.0; point.len()]).unwrap()
}

fn frame(body: &Spectrahedron) -> Result<Affine> {
    body.interior_point(&Run::new(1))
}

fn assert_holds_its_frame(body: &Spectrahedron) -> Affine {
    let frame = frame(body).unwrap();
    assert!(frame.matrix.determinant() != 0.0);
    for direction in normal_matrix(body.dim(), 50, 2).column_iter() {
        let point = &frame.shift + &frame.matrix * direction.normalize() * 0.99;
        assert!(body.contains(point.as_slice()).unwrap());
    }
    frame
}

#[test]
fn flights_among_correlation_matrices() {
    for order in [2, 3, 10] {
        let body = elliptope(order);
        let pairs = pairs(order);
        fly(&body, 3000, |point, normal| {
            let matrix = Matrix::from_vec(order, order, (&pairs * point).data.into());
            assert!((eigenvalues(&matrix).unwrap()[0] + 1.0).abs() < 1e-12);
            assert!(body.contains(point.as_slice()).unwrap());
            let null = matrix.symmetric_eigen();
            let null = null.eigenvectors.column(null.eigenvalues.imin());
            let gradient = pairs.tr_mul(&null.kronecker(&null)).normalize();
            assert!((gradient + normal).amax() < 1e-7);
        });
        assert_membership_matches_exits(&body);
    }
}

#[test]
fn rays_along_faces_and_from_corners() {
    for body in polyhedra(&SQUARE) {
        fly(&body, 1000, |point, _| assert!((point.amax() - 1.0).abs() < 1e-12));
        assert!((exit(&body, &[1.0, 0.0], &[0.0, 2.0]) - 0.5).abs() < 1e-9);
        assert!((exit(&body, &[1.0, 1.0], &[0.0, -1.0]) - 2.0).abs() < 1e-9);
        assert!((exit(&body, &[1.0, 1.0], &[-1.0, -1.0]) - 2.0).abs() < 1e-12);
        assert!(exit(&body, &[1.0 + 1e-9, 0.0], &[1.0, 1.0]) < 1e-12);
        assert!(body.contains(&[1.0, -1.0]).unwrap() && !body.contains(&[f64::NAN, 0.0]).unwrap());
    }
    // From the matrix of ones, through the identity, to all correlations -1/9.
    assert!((exit(&elliptope(10), &[1.0; 45], &[-1.0; 45]) - 10.0 / 9.0).abs() < 1e-12);
}

#[test]
fn unbounded_bodies() {
    for quadrant in polyhedra(&[&[0., 1., 0.], &[0., 0., 1.]]) {
        assert_eq!(exit(&quadrant, &[0.0, 0.0], &[1.0, 2.0]), f64::INFINITY);
        assert_eq!(exit(&quadrant, &[1.0, 1.0], &[1.0, 0.0]), f64::INFINITY);
        assert_eq!(exit(&quadrant, &[0.0, 0.0], &[1.0, -1.0]), 0.0);
        assert!(quadrant.contains(&[0.0, 0.0]).unwrap());
        assert_holds_its_frame(&quadrant);
    }
    let half_strip: &[&[f64]] = &[&[-5., 1., 0.], &[6., -1., 0.], &[-3., 0., 1.]];
    let slab: &[&[f64]] = &[&[-5., 1., 2., 0.], &[6., -1., -2., 0.]];
    let everything: &[&[f64]] = &[&[1., 0., 0.]];
    for body in [half_strip, slab, everything].into_iter().flat_map(polyhedra) {
        assert!(assert_holds_its_frame(&body).shift.amax() < 100.0);
    }
}

#[test]
fn the_centre_does_not_depend_on_units() {
    let order = 5;
    let center = normal_matrix(10, 1, 3) * 100.0;
    let constant = Matrix::identity(order, order)
        - Matrix::from_vec(order, order, (pairs(order) * &center).data.into());
    for spread in [0.0, 20.0] {
        let [rows, units] = [order, 10].map(|n| normal_matrix(n, 1, 4).map(|x| (spread * x).exp()));
        let scales = &rows * rows.transpose();
        let coefficients = Matrix::from_fn(order * order, 10, |i, j| scales[i] * units[j]);
        let coefficients = coefficients.component_mul(&pairs(order));
        let body = Spectrahedron::new(constant.component_mul(&scales), coefficients);
        let frame = assert_holds_its_frame(&body);
        assert!((frame.shift.component_mul(&units) - &center).amax() < 1e-3);
        let log_volume = frame.matrix.determinant().abs().ln() + units.map(f64::ln).sum();
        assert!((log_volume + 5.0 * 2_f64.ln()).abs() < 1e-3);
    }
}

#[test]
fn thin_empty_and_flat_are_told_apart() {
    for body in polyhedra(&[&[-1., 1.], &[1. + 1e-9, -1.]]) {
        assert!((assert_holds_its_frame(&body).shift[0] - 1.0 - 5e-10).abs() < 1e-12);
    }
    let gap: &[&[f64]] = &[&[-1., 1., 0.], &[1. - 1e-6, -1., 0.], &[0., 0., 1.]];
    for body in [gap, &[&[-1., 0.]]].into_iter().flat_map(polyhedra) {
        assert!(matches!(frame(&body), Err(Error::Empty(_))));
    }
    let ray: &[&[f64]] = &[&[-1., 1., 0.], &[1., -1., 0.], &[0., 0., 1.]];
    for body in [ray, &[&[0., 1.], &[0., -1.]]].into_iter().flat_map(polyhedra) {
        assert!(matches!(frame(&body), Err(Error::Flat(_))));
    }
}

#[test]
fn a_shared_null_space_does_not_hide_the_interior() {
    let body = turned_polyhedron(&SQUARE, &normal_matrix(6, 4, 5));
    assert!(assert_holds_its_frame(&body).shift.amax() < 1e-3);
    assert_membership_matches_exits(&body);
}
