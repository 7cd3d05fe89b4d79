//! A body seen through an affine map.

use super::{Body, Costs, Cursor, Oracle, Structure, Tracer};
use crate::Result;
use crate::numeric::map::Map;

/// The points that a map sends into a body. The map need not be square.
pub struct Preimage {
    body: Body,
    map: Map,
}

impl Preimage {
    /// # Panics
    /// If the map does not lead into the body's space.
    pub fn new(body: Body, map: Map) -> Self {
        assert_eq!(map.output_dim(), body.dim(), "the map must lead into the body's space");
        Self { body, map }
    }
}

impl Oracle for Preimage {
    fn dim(&self) -> usize {
        self.map.input_dim()
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        crate::body::contains_one(self, point)
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        self.body.contains_each(&self.map.images(points, inside.len()), inside)
    }

    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        self.body.mark_blurred(&self.map.images(points, blurred.len()), blurred)
    }

    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        let scratch = std::array::from_fn(|_| vec![0.0; self.body.dim()]);
        Some(Box::new(MappedTracer { inner: self.body.tracer()?, map: &self.map, scratch }))
    }

    fn cursor(&self, start: &[f64]) -> Option<Box<dyn Cursor + '_>> {
        let image = self.map.images(start, 1);
        let cursor = ImageCursor { preimage: self, trial: image.clone(), image };
        (!self.costs().single_threaded).then(|| Box::new(cursor) as _)
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Preimage(&self.body, &self.map)
    }

    fn costs(&self) -> Costs {
        self.body.costs().through_a_map(self.map.entries())
    }
}

struct MappedTracer<'a> {
    inner: Box<dyn Tracer + 'a>,
    map: &'a Map,
    scratch: [Vec<f64>; 3],
}

impl Tracer for MappedTracer<'_> {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        let [image, heading, outward] = &mut self.scratch;
        self.map.apply(point, 1, image);
        self.map.push_direction(direction, heading);
        let time = self.inner.exit(image, heading, outward)?;
        self.map.pull_normal(outward, normal);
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
        self.trial.copy_from_slice(&self.image);
        self.preimage.map.add_step(axis, step, &mut self.trial);
        self.preimage.body.contains(&self.trial)
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.image, &mut self.trial);
    }
}
