//! A sparse Cholesky factor, and the entries of the inverse on its pattern (Takahashi et al. 1973).

use std::sync::Arc;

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

/// The order and the pattern of a factor.
#[derive(Clone)]
pub struct Analysis(Arc<SymbolicCholesky<usize>>);

impl Analysis {
    /// By minimum degree, for a symmetric pattern of which the lower triangle is read.
    pub fn new(pattern: SymbolicSparseColMatRef<usize>) -> Result<Self> {
        let params = CholeskySymbolicParams {
            // `FORCE_SUPERNODAL` is 0, which a diagonal matrix does not exceed.
            supernodal_flop_ratio_threshold: SupernodalThreshold(-1.0),
            ..Default::default()
        };
        let ordering = SymmetricOrdering::Amd;
        Ok(Self(Arc::new(factorize_symbolic_cholesky(pattern, Side::Lower, ordering, params)?)))
    }

    /// The numbers that the factor stores.
    pub fn entries(&self) -> usize {
        self.0.len_val()
    }
}

pub struct Cholesky {
    symbolic: Arc<SymbolicCholesky<usize>>,
    values: Vec<f64>,
}

impl Cholesky {
    /// Orders a symmetric pattern, of which the lower triangle is read.
    pub fn new(pattern: SymbolicSparseColMatRef<usize>, max_fill: usize) -> Result<Self> {
        let analysis = Analysis::new(pattern)?;
        Error::check_fill(analysis.entries(), max_fill, "Cholesky factor")?;
        Ok(Self::of(analysis))
    }

    /// With room for the entries.
    pub fn of(Analysis(symbolic): Analysis) -> Self {
        Self { values: vec![0.0; symbolic.len_val()], symbolic }
    }

    /// Factors a matrix of that pattern, or says that some pivot is not positive.
    pub fn factor_if_definite(&mut self, matrix: SparseColMatRef<usize, f64>) -> bool {
        let needed =
            self.symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        self.symbolic
            .factorize_numeric_llt(
                &mut self.values,
                matrix,
                Side::Lower,
                LltRegularization::default(),
                Par::Seq,
                MemStack::new(&mut MemBuffer::new(needed)),
                Default::default(),
            )
            .is_ok()
    }

    /// Solves for one vector, or for several that follow each other.
    pub fn solve(&self, vectors: &mut [f64]) {
        let length = self.symbolic.nrows();
        let count = vectors.len() / length.max(1);
        let needed = self.symbolic.solve_in_place_scratch::<f64>(count, Par::Seq);
        LltRef::new(&self.symbolic, &self.values).solve_in_place_with_conj(
            Conj::No,
            MatMut::from_column_major_slice_mut(vectors, length, count),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(needed)),
        );
    }

    /// The matrix's index at each place of the factor.
    pub fn order(&self) -> &[usize] {
        self.symbolic.perm().expect("an ordering was asked for").arrays().0
    }

    /// The places and values of a column of the factor, from its diagonal down. Some values may be 0.
    pub fn column(&self, place: usize) -> impl Iterator<Item = (usize, f64)> {
        let factor = self.supernodes().expect("there is a column");
        let node = holder_of(factor, place);
        let own = place - node.start();
        let values = node.val().col(own).try_as_col_major().expect("it is contiguous").as_slice();
        let within = place..node.start() + node.val().ncols();
        within.chain(node.pattern().iter().copied()).zip(values[own..].iter().copied())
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
        let order = self.order();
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

/// The supernode of the column at that place.
fn holder_of<'a>(
    factor: SupernodalLltRef<'a, usize, f64>,
    place: usize,
) -> SupernodeRef<'a, usize, f64> {
    factor.supernode(factor.symbolic().supernode_end().partition_point(|&end| end <= place))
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
        let holder = holder_of(inverse, pattern[first]);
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
