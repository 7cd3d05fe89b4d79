//! A body seen through an affine map.

use super::{Body, Costs, Cursor, Oracle, Tracer};
use crate::Result;
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{column, columns, set_product, transposed, view};

/// The points that a map sends into a body. The map need not be square.
pub struct Preimage {
    body: Body,
    map: Affine,
}

impl Preimage {
    /// # Panics
    /// If the map does not lead into the body's space.
    pub fn new(body: Body, map: Affine) -> Self {
        assert_eq!(map.matrix.nrows(), body.dim(), "the map must lead into the body's space");
        Self { body, map }
    }
}

impl Oracle for Preimage {
    fn dim(&self) -> usize {
        self.map.matrix.ncols()
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        let mut inside = [false];
        self.contains_each(point, &mut inside)?;
        Ok(inside[0])
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        let mut images = vec![0.0; inside.len() * self.body.dim()];
        self.map.apply(points, inside.len(), &mut images);
        self.body.contains_each(&images, inside)
    }

    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        let mut images = vec![0.0; blurred.len() * self.body.dim()];
        self.map.apply(points, blurred.len(), &mut images);
        self.body.mark_blurred(&images, blurred)
    }

    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        let scratch = std::array::from_fn(|_| vec![0.0; self.body.dim()]);
        Some(Box::new(MappedTracer { inner: self.body.tracer()?, map: &self.map, scratch }))
    }

    fn cursor(&self, start: &[f64]) -> Option<Box<dyn Cursor + '_>> {
        let mut image = vec![0.0; self.body.dim()];
        self.map.apply(start, 1, &mut image);
        let cursor = ImageCursor { preimage: self, trial: image.clone(), image };
        (!self.costs().single_threaded).then(|| Box::new(cursor) as _)
    }

    fn costs(&self) -> Costs {
        self.body.costs().through_a_map(self.map.matrix.len())
    }
}

struct MappedTracer<'a> {
    inner: Box<dyn Tracer + 'a>,
    map: &'a Affine,
    scratch: [Vec<f64>; 3],
}

impl Tracer for MappedTracer<'_> {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        let [image, heading, outward] = &mut self.scratch;
        self.map.apply(point, 1, image);
        set_product(heading, view(&self.map.matrix), columns(direction, direction.len(), 1));
        let time = self.inner.exit(image, heading, outward)?;
        set_product(normal, transposed(&self.map.matrix), columns(outward, outward.len(), 1));
        Ok(time)
    }
}

/// Keeps the point's image, so that a move adds one column and needs no product.
struct ImageCursor<'a> {
    preimage: &'a Preimage,
    image: Vec<f64>,
    trial: Vec<f64>,
}

impl Cursor for ImageCursor<'_> {
    fn propose(&mut self, axis: usize, step: f64) -> Result<bool> {
        let rates = column(&self.preimage.map.matrix, axis);
        for ((trial, image), rate) in self.trial.iter_mut().zip(&self.image).zip(rates) {
            *trial = image + step * rate;
        }
        self.preimage.body.contains(&self.trial)
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.image, &mut self.trial);
    }
}
