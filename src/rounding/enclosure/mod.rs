//! Learns the facets of a body that is known only by membership, if it is a polytope with few of them.
//!
//! It is a method of cutting planes. The known facets enclose the body; a uniform point of that enclosure
//! which the body refuses lies beyond an unknown facet, and the way to it from the centre finds that one.
//! Once few points are refused, the methods for polytopes do the work, and the body is asked only about those.

mod gauge;

use itertools::Itertools;

use self::gauge::{Facet, Gauge};
use super::propagation::RoundPolytope;
use crate::body::{Body, Oracle, Polytope, pull_back, require_resolved};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{product, view};
use crate::numeric::map::Map;
use crate::numeric::random::{Seed, Stream, fill_normal};
use crate::run::Phase;
use crate::walk::flights::Flights;
use crate::{Error, Matrix, Result, Run, Vector};

/// A facet takes about `30 n` tests. With more than this many for each dimension, annealing takes fewer.
const MAX_FACETS_PER_DIM: usize = 32;
/// After this many facets, random rays show how many more there are. They do so again, and better, once this
/// many for each dimension show the body's shape.
const FIRST_FACETS: usize = 6;
const TELLING_FACETS_PER_DIM: usize = 4;
/// The search gives up when the boundary was curved at more places than this, plus the facets found.
const MAX_CURVED: usize = 3;
/// The points of one round, and the share of them that the body may refuse in the last.
const DRAWS: usize = 256;
const MAX_REFUSED: f64 = 0.02;
const MAX_ROUNDS: usize = 2000;
const ATTEMPTS: usize = 3;
/// Until the facets are enough to enclose it, a box does. That is this many times as wide as what is known of the body.
const BOX_MARGIN: f64 = 32.0;
/// A box that has grown by this factor belongs to a body with no end.
const MAX_GROWTH: f64 = 1e9;
/// The log of the factor by which the enclosure's volume is enlarged, to cover the error of its planes.
const ENLARGEMENT: f64 = 0.02;
/// A set with a point this far towards one of its planes is not convex, however rough that plane is.
const NOT_CONVEX: f64 = 1.5;
/// The body must refuse this many random points of the enclosure's boundary.
const CHECKED_POINTS: usize = 4096;

/// A round polytope that holds the body, and little else.
pub struct Enclosure {
    /// From its coordinates to the body's.
    pub frame: Affine,
    pub polytope: Polytope,
}

impl Enclosure {
    /// From an interior point. Returns the membership tests too, since a search that fails has made some.
    pub fn find(body: &Body, start: &Vector, run: &Run) -> Result<(Option<Self>, f64)> {
        let mut queries = 0;
        let mut frame = Affine::translation(start.clone());
        // Planes that were found in skewed coordinates can be too rough, but they do round the body.
        for _ in 0..ATTEMPTS {
            let seen = pull_back(body, &frame.clone().into(), run)?;
            let mut search = Search::new(seen.as_ref(), run)?;
            let found = search.enclosure()?;
            let holds = found.as_ref().map(|found| search.confirms(found)).transpose()?;
            queries += search.gauge.queries;
            let Some(Self { frame: change, polytope }) = found else { break };
            frame = frame.after(&change, run)?;
            if holds == Some(true) {
                return Ok((Some(Self { frame, polytope }), queries as f64));
            }
        }
        Ok((None, queries as f64))
    }
}

struct Search<'a> {
    body: &'a dyn Oracle,
    gauge: Gauge<'a>,
    facets: Vec<Facet>,
    /// The places where no facet was found.
    curved: usize,
    /// Points of the body near its boundary. Their mean is the next centre.
    rim: Vec<Vector>,
    stream: Stream,
    run: &'a Run,
}

impl<'a> Search<'a> {
    /// From the origin.
    fn new(body: &'a dyn Oracle, run: &'a Run) -> Result<Self> {
        let gauge = Gauge::new(body, run)?;
        let (rim, stream) = (gauge.reached(), Seed::PREPARATION.stream());
        Ok(Self { body, gauge, facets: Vec::new(), curved: 0, rim, stream, run })
    }

    fn dim(&self) -> usize {
        self.body.dim()
    }

    fn enclosure(&mut self) -> Result<Option<Enclosure>> {
        let first_widths = self.gauge.widths();
        for _ in 0..MAX_ROUNDS {
            self.run.report(Phase::new("rounding", self.facets.len(), "facets"));
            let widths = self.gauge.widths();
            if widths.component_div(&first_widths).max() > MAX_GROWTH || !self.recenter()? {
                break;
            }
            let Some(offsets) = self.draws(&(&widths * BOX_MARGIN))? else { break };
            let inside = self.gauge.holds(&offsets)?;
            let refused = inside.iter().positions(|inside| !inside).collect_vec();
            let is_far_from_box =
                self.gauge.widths().component_div(&widths).max() < BOX_MARGIN / 8.0;
            if is_far_from_box && refused.len() as f64 <= MAX_REFUSED * DRAWS as f64 {
                return self.enlarged();
            }
            if !self.cut_off(offsets.select_columns(&refused))? {
                break;
            }
        }
        Ok(None)
    }

    /// A centre near a facet would blur the others. Returns false if the body is not convex.
    fn recenter(&mut self) -> Result<bool> {
        let center = self.rim.iter().sum::<Vector>() / self.rim.len() as f64;
        if self.facets.iter().any(|facet| facet.normal.dot(&center) >= facet.limit)
            || !self.body.contains(center.as_slice())?
        {
            return Ok(false);
        }
        self.gauge.queries += 1;
        self.gauge.move_to(center)?;
        Ok(true)
    }

    /// The known facets, about the centre.
    fn polytope(&self) -> Polytope {
        let normal = |axis, facet: usize| self.facets[facet].normal[axis];
        let slack = |facet: &Facet| facet.limit - facet.normal.dot(&self.gauge.center);
        Polytope::new(
            Matrix::from_fn(self.dim(), self.facets.len(), normal),
            Vector::from_iterator(self.facets.len(), self.facets.iter().map(slack)),
        )
    }

    /// `None` if the planes are too rough for so thin a body.
    fn rounded(&self, polytope: &Polytope) -> Result<Option<RoundPolytope>> {
        match RoundPolytope::new(polytope, Vector::zeros(self.dim()), self.run) {
            Err(Error::Invalid(_) | Error::Unbounded(_)) => Ok(None),
            fit => fit.map(Some),
        }
    }

    /// The offsets of uniform points within the known facets, and within those distances along the axes.
    /// `None` if the search is hopeless.
    fn draws(&mut self, reaches: &Vector) -> Result<Option<Matrix>> {
        let cube = Polytope::cube(self.dim());
        let limits = Vector::from_fn(2 * self.dim(), |facet, _| reaches[facet / 2]);
        let boxed = self.polytope().intersection(&Polytope::new(cube.normals().clone(), limits));
        let Some(fit) = self.rounded(&boxed)? else { return Ok(None) };
        let is_telling = self.facets.len() >= TELLING_FACETS_PER_DIM * self.dim();
        if is_telling && self.has_too_many(&fit.frame.matrix)? {
            return Ok(None);
        }
        let walk = Flights::uniform(fit.slabs.to_polytope(), self.run)?;
        let draws = walk.draws_from_center(DRAWS, &mut self.stream, self.run)?;
        Ok(Some(Map::from(fit.frame).map_columns(&draws)))
    }

    /// Learns facets until they leave none of those offsets. Returns false if the search is hopeless.
    fn cut_off(&mut self, mut refused: Matrix) -> Result<bool> {
        while let Some(last) = refused.ncols().checked_sub(1) {
            let exit = self.gauge.exit(&refused.column(last).into_owned())?;
            refused = refused.remove_column(last);
            self.rim.push(&exit + &self.gauge.center);
            let Some(facet) = self.gauge.facet(&exit)? else {
                self.curved += 1;
                if self.curved > MAX_CURVED + self.facets.len() {
                    return Ok(false);
                }
                continue;
            };
            let left: Vec<usize> =
                facet.shares(&self.gauge.center, &refused).positions(|share| share < 1.0).collect();
            refused = refused.select_columns(&left);
            self.facets.push(facet);
            let count = self.facets.len();
            if count > MAX_FACETS_PER_DIM * self.dim()
                || count == FIRST_FACETS
                    && self.has_too_many(&Matrix::from_diagonal(&self.gauge.radii()))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether rays, normal along those axes, meet the known facets far too seldom for those to be of few.
    fn has_too_many(&mut self, axes: &Matrix) -> Result<bool> {
        /// The share of the way to a plane at which a ray is tested.
        const NEARLY: f64 = 1.0 - 1e-4;
        /// The share of the rays that meet a known facet is about the share of the facets that are known.
        /// That must put their number above this multiple of the limit.
        const MARGIN: usize = 6;
        let mut rays = Matrix::zeros(self.dim(), MAX_FACETS_PER_DIM * self.dim());
        fill_normal(&mut self.stream, rays.as_mut_slice());
        let rays = product(view(axes), view(&rays), self.run)?;
        let inside = self.gauge.holds(&(on_boundary(&self.polytope(), rays) * NEARLY))?;
        Ok(MARGIN * inside.iter().filter(|inside| **inside).count() < self.facets.len())
    }

    /// The known facets, moved out a little. `None` if the body was seen far beyond one.
    fn enlarged(&self) -> Result<Option<Enclosure>> {
        let (center, extremes) = (&self.gauge.center, &self.gauge.extremes);
        let seen = extremes.map_with_location(|axis, _, x| x - center[axis]);
        if self
            .facets
            .iter()
            .flat_map(|facet| facet.shares(center, &seen))
            .any(|share| share > NOT_CONVEX)
        {
            return Ok(None);
        }
        let Some(fit) = self.rounded(&self.polytope())? else { return Ok(None) };
        let tight = fit.slabs.to_polytope();
        let factor = (ENLARGEMENT / self.dim() as f64).exp();
        let polytope = Polytope::new(tight.normals().clone(), tight.limits() * factor);
        let frame = Affine { shift: &fit.frame.shift + &self.gauge.center, ..fit.frame };
        Ok(Some(Enclosure { frame, polytope }))
    }

    /// Whether the body reaches none of many points on the enclosure's boundary. Refuses a body whose own
    /// boundary is lost in rounding.
    fn confirms(&mut self, Enclosure { frame, polytope }: &Enclosure) -> Result<bool> {
        let walk = Flights::uniform(polytope.clone(), self.run)?;
        let draws = walk.draws_from_center(CHECKED_POINTS, &mut self.stream, self.run)?;
        let some = draws.columns(0, DRAWS).into_owned();
        require_resolved(self.body, Map::from(frame.clone()).map_columns(&some).as_slice())?;
        let to_offsets = Affine { shift: &frame.shift - &self.gauge.center, ..frame.clone() };
        let offsets = Map::from(to_offsets).map_columns(&on_boundary(polytope, draws));
        Ok(!self.gauge.holds(&offsets)?.contains(&true))
    }
}

/// Where those rays from the origin leave the polytope, if they do.
fn on_boundary(polytope: &Polytope, mut rays: Matrix) -> Matrix {
    let values = polytope.normals().tr_mul(&rays);
    let gauges = values.column_iter().map(|values| values.component_div(polytope.limits()).max());
    let gauges: Vec<f64> = gauges.collect();
    rays.column_iter_mut().zip(&gauges).for_each(|(mut ray, gauge)| ray /= *gauge);
    rays.select_columns(&gauges.iter().positions(|gauge| *gauge > 0.0).collect_vec())
}
