//! Finds the piece of a broadcast array that belongs to each member of a batch.

use std::borrow::Cow;

use crate::boxes::Broadcast;

/// One input of the whole batch, which broadcasts as in NumPy.
pub struct Source<'a> {
    pub(super) pieces: Broadcast<&'a [f64]>,
    /// The axes along which the input varies. None if each member has a piece of its own.
    axes: Option<Vec<Axis>>,
}

struct Axis {
    length: usize,
    /// The members, and the pieces, from one index along the axis to the next.
    member_stride: usize,
    piece_stride: usize,
}

impl<'a> Source<'a> {
    /// An array of that `shape` whose last `core` axes make a piece, in a batch of shape `batch`.
    pub fn new(data: &'a [f64], shape: &[usize], core: usize, batch: &[usize]) -> Self {
        let (leading, piece) = shape.split_at(shape.len() - core);
        let pieces = Broadcast { data, length: piece.iter().product() };
        if leading.iter().product::<usize>() == batch.iter().product::<usize>() {
            return Self { pieces, axes: None };
        }
        let mut axes = Vec::new();
        let mut member_stride = 1;
        let mut piece_stride = 1;
        for (&own, &length) in leading.iter().rev().zip(batch.iter().rev()) {
            if own > 1 {
                axes.push(Axis { length, member_stride, piece_stride });
            }
            member_stride *= length;
            piece_stride *= own;
        }
        Self { pieces, axes: Some(axes) }
    }

    /// The index of a member's piece.
    #[inline(always)]
    pub(super) fn place(&self, member: usize) -> usize {
        let along = |axis: &Axis| member / axis.member_stride % axis.length * axis.piece_stride;
        self.axes.as_ref().map_or(member, |axes| axes.iter().map(along).sum())
    }

    #[inline(always)]
    pub(super) fn get(&self, member: usize) -> &'a [f64] {
        &self.pieces.data[self.place(member) * self.pieces.length..][..self.pieces.length]
    }

    /// What `count` members from `first` need: one piece for all, or one for each.
    pub(super) fn part(&self, first: usize, count: usize) -> Broadcast<Cow<'a, [f64]>> {
        let Broadcast { data, length } = self.pieces;
        let last = first + count - 1;
        let is_fixed = |axis: &Axis| first / axis.member_stride == last / axis.member_stride;
        let data = match &self.axes {
            None => Cow::Borrowed(&data[first * length..][..count * length]),
            Some(axes) if axes.iter().all(is_fixed) => Cow::Borrowed(self.get(first)),
            Some(_) => (first..=last).flat_map(|member| self.get(member)).copied().collect(),
        };
        Broadcast { data, length }
    }
}
