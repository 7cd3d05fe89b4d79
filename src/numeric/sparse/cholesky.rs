//! A sparse Cholesky factor, and the entries of the inverse on its pattern (Takahashi et al. 1973).

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltRegularization;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::{SupernodalLltRef, SupernodeRef};
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Accum, Conj, Mat, MatMut, Par, Side};

use crate::{Error, Result, Run};

/// Of a matrix whose diagonal is about 1, a smaller pivot is rounding. Its direction is then ignored.
const MIN_PIVOT: f64 = 1e-15;

pub struct Cholesky {
    symbolic: SymbolicCholesky<usize>,
    values: Vec<f64>,
}

impl Cholesky {
    /// Orders a symmetric pattern, of which the lower triangle is read.
    pub fn new(pattern: SymbolicSparseColMatRef<usize>, max_fill: usize) -> Result<Self> {
        let params = CholeskySymbolicParams {
            // `FORCE_SUPERNODAL` is 0, which a diagonal matrix does not exceed.
            supernodal_flop_ratio_threshold: SupernodalThreshold(-1.0),
            ..Default::default()
        };
        let symbolic =
            factorize_symbolic_cholesky(pattern, Side::Lower, SymmetricOrdering::Amd, params)?;
        let entries = Error::check_fill(symbolic.len_val(), max_fill, "Cholesky factor")?;
        Ok(Self { symbolic, values: vec![0.0; entries] })
    }

    /// Factors a matrix of that pattern whose diagonal is about 1.
    pub fn factor(&mut self, matrix: SparseColMatRef<usize, f64>) -> Result<()> {
        let needed =
            self.symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let regularization = LltRegularization {
            dynamic_regularization_delta: 1.0,
            dynamic_regularization_epsilon: MIN_PIVOT,
        };
        self.symbolic
            .factorize_numeric_llt(
                &mut self.values,
                matrix,
                Side::Lower,
                regularization,
                Par::Seq,
                MemStack::new(&mut MemBuffer::new(needed)),
                Default::default(),
            )
            .map(drop)
            .map_err(|_| Error::too_skewed())
    }

    pub fn solve(&self, vector: &mut [f64]) {
        let mut scratch = MemBuffer::new(self.symbolic.solve_in_place_scratch::<f64>(1, Par::Seq));
        let length = vector.len();
        LltRef::new(&self.symbolic, &self.values).solve_in_place_with_conj(
            Conj::No,
            MatMut::from_column_major_slice_mut(vector, length, 1),
            Par::Seq,
            MemStack::new(&mut scratch),
        );
    }

    /// `None` for a matrix with no rows.
    fn supernodes(&self) -> Option<SupernodalLltRef<'_, usize, f64>> {
        match self.symbolic.raw() {
            SymbolicCholeskyRaw::Supernodal(structure) => {
                Some(SupernodalLltRef::new(structure, &self.values))
            }
            SymbolicCholeskyRaw::Simplicial(_) => {
                assert!(self.values.is_empty(), "supernodes were asked for");
                None
            }
        }
    }

    /// Of the matrix.
    pub fn log_determinant(&self) -> f64 {
        let Some(factor) = self.supernodes() else { return 0.0 };
        let blocks =
            (0..factor.symbolic().n_supernodes()).map(|index| factor.supernode(index).val());
        blocks.flat_map(|block| (0..block.ncols()).map(move |at| 2.0 * block[(at, at)].ln())).sum()
    }

    /// Calls `visit(index, entries)` for each column of the inverse. Its `(row, value)` entries are the
    /// diagonal one, and then one of each pair of mirror images in the factor's pattern.
    pub fn for_inverse_columns(
        &self,
        run: &Run,
        mut visit: impl FnMut(usize, &mut dyn Iterator<Item = (usize, f64)>),
    ) -> Result<()> {
        let Some(factor) = self.supernodes() else { return Ok(()) };
        let structure = factor.symbolic();
        let (order, _) = self.symbolic.perm().expect("an ordering was asked for").arrays();
        let offsets = structure.col_ptr_for_val();
        let mut inverse = vec![0.0; self.values.len()];
        for index in (0..structure.n_supernodes()).rev() {
            run.check()?;
            let node = factor.supernode(index);
            let among = gather(SupernodalLltRef::new(structure, &inverse), node.pattern());
            let (height, width) = node.val().shape();
            let block = &mut inverse[offsets[index]..offsets[index + 1]];
            invert(node, &among, MatMut::from_column_major_slice_mut(block, height, width));
            for (own, values) in block.chunks_exact(height).enumerate() {
                let places = rows_of(node).skip(own).map(|place| order[place]);
                visit(order[node.start() + own], &mut places.zip(values[own..].iter().copied()));
            }
        }
        Ok(())
    }
}

fn rows_of<'a>(node: SupernodeRef<'a, usize, f64>) -> impl Iterator<Item = usize> + 'a {
    (node.start()..node.start() + node.val().ncols()).chain(node.pattern().iter().copied())
}

/// The inverse among the rows below a supernode, which later supernodes hold.
fn gather(inverse: SupernodalLltRef<usize, f64>, pattern: &[usize]) -> Mat<f64> {
    let mut among = Mat::zeros(pattern.len(), pattern.len());
    let mut places = vec![0; pattern.len()];
    let mut first = 0;
    while first < pattern.len() {
        let ends = inverse.symbolic().supernode_end();
        let holder = inverse.supernode(ends.partition_point(|&end| end <= pattern[first]));
        let mut rows = rows_of(holder).enumerate();
        for (place, &wanted) in places[first..].iter_mut().zip(&pattern[first..]) {
            *place = rows.find(|&(_, row)| row == wanted).expect("the pattern is closed").0;
        }
        let values = holder.val();
        while first < pattern.len() && places[first] < values.ncols() {
            for row in first..pattern.len() {
                let value = values[(places[row], places[first])];
                among[(row, first)] = value;
                among[(first, row)] = value;
            }
            first += 1;
        }
    }
    among
}

/// For a supernode `[L; B]` and `Y = B L⁻¹`, the inverse's block is `[L⁻ᵀ L⁻¹ + Yᵀ among Y; -among Y]`.
fn invert(node: SupernodeRef<usize, f64>, among: &Mat<f64>, block: MatMut<f64>) {
    let width = block.ncols();
    let (triangle, below) = node.val().split_at_row(width);
    let mut undone = Mat::zeros(width, width);
    invert_lower_triangular(undone.as_mut(), triangle, Par::Seq);
    let mut links = Mat::zeros(below.nrows(), width);
    matmul(&mut links, Accum::Replace, below, &undone, 1.0, Par::Seq);
    let (mut top, mut bottom) = block.split_at_row_mut(width);
    matmul(&mut bottom, Accum::Replace, among, &links, -1.0, Par::Seq);
    matmul(&mut top, Accum::Replace, undone.transpose(), &undone, 1.0, Par::Seq);
    matmul(&mut top, Accum::Add, links.transpose(), &bottom, -1.0, Par::Seq);
}
