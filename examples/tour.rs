//! The crate in four calls: `cargo run --release --example tour`.

use convexmeasure::{
    Goal, Matrix, Oracle, Polytope, Result, Run, Uniform, Vector, Walk, box_probability, sample,
    volume,
};

/// The points within 1 of `(5, ..., 5)` in the 1-norm, known by membership alone.
struct Diamond {
    dim: usize,
}

impl Oracle for Diamond {
    fn dim(&self) -> usize {
        self.dim
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        Ok(point.iter().map(|x| (x - 5.0).abs()).sum::<f64>() <= 1.0)
    }

    fn interior_point(&self) -> Vector {
        Vector::repeat(self.dim, 5.0)
    }
}

fn report(what: &str, found: f64, exact: f64) {
    println!("{what}: {found:.4} (exactly {exact:.4})");
    assert!((found / exact - 1.0).abs() < 0.1);
}

fn main() -> Result<()> {
    let run = Run::default();
    let goal = Goal::new(0.02, 1);

    // The cube [-1, 1]^10, cut in half by a plane through its centre. Normals are columns.
    let below = Polytope::new(Matrix::repeat(10, 1, 1.0), Vector::zeros(1));
    let half = Polytope::cube(10).intersection(&below);
    report("The volume of half a cube", volume(half, goal, &run)?.value(), 512.0);

    let found = volume(Diamond { dim: 4 }, goal, &run)?;
    report("The volume of a diamond", found.value(), 16.0 / 24.0);

    let drawn = sample(Diamond { dim: 2 }, Uniform, 4000, Walk::FixedGrid { step: 0.1 }, 1, &run)?;
    report("The variance of a grid walk in a diamond", drawn.points.variance(), 1.0 / 6.0);

    let cov = Matrix::from_fn(19, 19, |i, j| if i == j { 1.0 } else { 0.5 });
    let found = box_probability(&[0.0; 19], &[f64::INFINITY; 19], cov, goal, &run)?;
    report("The probability of an orthant", found.value(), 1.0 / 20.0);
    Ok(())
}

#[test]
fn the_tour_finds_its_exact_values() -> Result<()> {
    main()
}
