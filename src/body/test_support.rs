//! Checks that hold for the rays of every bounded body.

use super::Oracle;
use crate::numeric::random::{Seed, fill_normal};
use crate::{Matrix, Vector};

pub fn normal_matrix(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut matrix = Matrix::zeros(rows, columns);
    fill_normal(&mut Seed(seed).stream(), matrix.as_mut_slice());
    matrix
}

/// Flies a billiard from the origin, and hands `check` each landing and its unit normal.
pub fn fly(body: &dyn Oracle, bounces: usize, mut check: impl FnMut(&Vector, &Vector)) {
    let dim = body.dim();
    let mut tracer = body.tracer().unwrap();
    let mut point = Vector::zeros(dim);
    let mut normal = Vector::zeros(dim);
    let mut direction = normal_matrix(dim, 1, 7).column(0).normalize();
    for _ in 0..bounces {
        let time = tracer.exit(point.as_slice(), direction.as_slice(), normal.as_mut_slice());
        let time = time.unwrap();
        assert!(time > 0.0 && time.is_finite(), "a flight of {time}");
        point += time * &direction;
        normal.normalize_mut();
        assert!(normal.dot(&direction) > 0.0);
        check(&point, &normal);
        direction -= 2.0 * normal.dot(&direction) * &normal;
    }
}

/// Checks that membership, alone and among many points, changes where rays from the origin leave.
pub fn assert_membership_matches_exits(body: &dyn Oracle) {
    let dim = body.dim();
    let mut tracer = body.tracer().unwrap();
    let origin = vec![0.0; dim];
    let mut normal = vec![0.0; dim];
    let factors = [0.3, 1.0 - 1e-9, 1.0 + 1e-9, 2.0];
    let mut points = Vec::new();
    let mut expected = Vec::new();
    for (index, direction) in normal_matrix(dim, 150, 8).as_slice().chunks(dim).enumerate() {
        let time = tracer.exit(&origin, direction, &mut normal).unwrap();
        let factor = factors[index % factors.len()];
        points.extend(direction.iter().map(|x| x * time * factor));
        expected.push(factor < 1.0);
        assert_eq!(body.contains(&points[index * dim..]).unwrap(), factor < 1.0);
    }
    let mut inside = vec![false; expected.len()];
    body.contains_each(&points, &mut inside).unwrap();
    assert_eq!(inside, expected);
}
