use super::panels::Panels;
use super::*;
use crate::Vector;
use crate::body::test_support::{assert_membership_matches_exits, fly, normal_matrix};
use crate::numeric::simd::at_every_level;

fn side_by_side(left: &Matrix, right: &Matrix) -> Matrix {
    let entries = left.iter().chain(right.iter()).copied();
    Matrix::from_iterator(left.nrows(), left.ncols() + right.ncols(), entries)
}

fn skew(dim: usize) -> Matrix {
    Matrix::identity(dim, dim) + normal_matrix(dim, dim, 1) * (0.3 / (dim as f64).sqrt())
}

/// The cube's corners twice, its face centres and its centre.
fn cluttered_cube(dim: usize) -> Matrix {
    let corners = Matrix::from_fn(dim, 2 << dim, |axis, index| [-1.0, 1.0][index >> axis & 1]);
    let axes = Matrix::identity(dim, dim);
    side_by_side(&corners, &side_by_side(&axes, &-&axes)).insert_column(0, 0.0)
}

/// Every landing has gauge 1, and lies on the supporting plane of its normal.
fn assert_flights(
    body: &dyn Oracle,
    gauge: impl Fn(&Vector) -> f64,
    support: impl Fn(&Vector) -> f64,
) {
    fly(body, 2000, |point, normal| {
        assert!((gauge(point) - 1.0).abs() < 1e-11, "gauge {}", gauge(point));
        assert!((normal.dot(point) / support(normal) - 1.0).abs() < 1e-10);
    });
    assert_membership_matches_exits(body);
}

fn assert_hull(points: &Matrix, gauge: impl Fn(&Vector) -> f64) {
    let hull = Hull::new(points.clone());
    assert_flights(&hull, gauge, |normal| points.tr_mul(normal).max());
    let mut inside = vec![false; points.ncols()];
    hull.contains_each(points.as_slice(), &mut inside).unwrap();
    assert!(inside.iter().all(|&inside| inside));
}

/// The gauge by a cold start, for bodies without a closed form.
fn cold_gauge(body: &dyn Oracle, point: &Vector) -> f64 {
    let origin = vec![0.0; point.len()];
    let mut normal = vec![0.0; point.len()];
    1.0 / body.tracer().unwrap().exit(&origin, point.as_slice(), &mut normal).unwrap()
}

#[test]
fn skewed_cross_polytopes() {
    for dim in [1, 2, 3, 15, 50] {
        let map = skew(dim);
        let inverse = skew(dim).try_inverse().unwrap();
        assert_hull(&side_by_side(&map, &-&map), |point| (&inverse * point).lp_norm(1));
    }
}

#[test]
fn cubes_with_repeated_and_coplanar_points() {
    for dim in [1, 2, 3, 5, 8] {
        assert_hull(&cluttered_cube(dim), Vector::amax);
        let inverse = skew(dim).try_inverse().unwrap();
        assert_hull(&(skew(dim) * cluttered_cube(dim)), |point| (&inverse * point).amax());
    }
}

#[test]
fn nearly_repeated_points_are_all_inside() {
    for noise in [1e-13, 1e-12, 1e-11, 1e-9] {
        let points = skew(6) * cluttered_cube(6);
        let points = normal_matrix(6, points.ncols(), 2) * noise + points;
        let hull = Hull::new(points.clone());
        assert!(points.as_slice().chunks(6).all(|point| hull.contains(point).unwrap()));
    }
}

#[test]
fn random_hulls_in_any_unit() {
    for (dim, count, unit) in [(2, 300, 1e-9), (6, 500, 1.0), (20, 100, 1e9)] {
        let points = normal_matrix(dim, count, 2) * unit;
        let hull = Hull::new(points.clone());
        assert_hull(&points, |point| cold_gauge(&hull, point));
    }
}

#[test]
fn cubes_from_repeated_tiny_and_zero_generators() {
    for dim in [1, 2, 3, 12] {
        let map = skew(dim);
        let inverse = skew(dim).try_inverse().unwrap();
        let halves = side_by_side(&(&map * 0.5), &(&map * (1e-9 - 0.5)));
        let generators = side_by_side(&halves, &(&map * 1e-9)).insert_column(1, 0.0);
        let support = |normal: &Vector| map.tr_mul(normal).lp_norm(1);
        assert_flights(&Zonotope::new(generators), |point| (&inverse * point).amax(), support);
    }
}

#[test]
fn random_and_lattice_zonotopes() {
    for (dim, count) in [(2, 3), (3, 400), (8, 40), (30, 60)] {
        let random = normal_matrix(dim, count, 3);
        for generators in
            [side_by_side(&random.map(f64::round), &Matrix::identity(dim, dim)), random]
        {
            let zonotope = Zonotope::new(generators.clone());
            let support = |normal: &Vector| generators.tr_mul(normal).lp_norm(1);
            assert_flights(&zonotope, |point| cold_gauge(&zonotope, point), support);
            for normal in normal_matrix(dim, 50, 4).column_iter() {
                let vertex = &generators * generators.tr_mul(&normal).map(f64::signum);
                assert!(zonotope.contains(vertex.as_slice()).unwrap());
                assert!(!zonotope.contains((vertex * (1.0 + 1e-10)).as_slice()).unwrap());
            }
        }
    }
}

#[test]
fn rays_along_and_out_of_faces() {
    let hull = Hull::new(cluttered_cube(3));
    let zonotope = Zonotope::new(Matrix::identity(3, 3));
    let rays = [
        ([1.0, 0.0, 0.0], [0.0, 2.0, 0.0], 0.5),
        ([1.0, 1.0, 1.0], [-1.0, -1.0, -1.0], 2.0),
        ([1.0, 1.0, 1.0], [0.0, 0.0, -1.0], 2.0),
        ([1.0, 1.0, 0.0], [1.0, -1.0, 0.0], 0.0),
        ([1.0 + 1e-10, 1.0, 0.0], [1.0, -1.0, 0.0], 0.0),
        ([1.0 + 1e-10, 0.0, 0.0], [1.0, 0.0, 0.0], 0.0),
        ([0.0; 3], [1.0, 0.0, 0.0], 1.0),
        ([0.0; 3], [-1.0, 0.0, 0.0], 1.0),
    ];
    for body in [&hull as &dyn Oracle, &zonotope] {
        let mut tracer = body.tracer().unwrap();
        let mut normal = [0.0; 3];
        for (point, direction, expected) in rays {
            let time = tracer.exit(&point, &direction, &mut normal).unwrap();
            assert!((time - expected).abs() < 1e-12, "{time} from {point:?} along {direction:?}");
        }
        assert_eq!(tracer.exit(&[0.0; 3], &[0.0; 3], &mut normal).unwrap(), f64::INFINITY);
        assert!(tracer.exit(&[0.0; 3], &[f64::NAN; 3], &mut normal).is_err());
        assert!(body.contains(&[0.0; 3]).unwrap() && body.contains(&[1e-300; 3]).unwrap());
        assert!(!body.contains(&[1e300; 3]).unwrap() && !body.contains(&[f64::NAN; 3]).unwrap());
    }
}

#[test]
fn panels_multiply_like_a_matrix() {
    let matrix = normal_matrix(11, 8, 5);
    let vector = normal_matrix(8, 1, 6);
    let mut panels = Panels::zeros(11, 8);
    (0..11).for_each(|row| panels.set_row(row, matrix.row(row).iter().copied()));
    at_every_level!(simd => {
        let mut out = Vector::zeros(16);
        panels.multiply(simd, vector.as_slice(), out.as_mut_slice());
        assert!((out.rows(0, 11) - &matrix * &vector).amax() < 1e-14);
    });
}
