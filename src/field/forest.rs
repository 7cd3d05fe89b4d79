//! A field whose links make no cycle, as the nodes of a recursion.

use super::precision::{Field, not_definite};
use crate::Result;
use crate::numeric::interval::Interval;
use crate::quadrature::Node;

/// One tree or several.
pub struct Forest {
    pub nodes: Vec<Node>,
    /// See [`Field::rounding`].
    pub rounding: f64,
}

/// A site as a search from a root meets it.
struct Visit {
    site: usize,
    /// The place of the parent's visit, and the precision's entry between the two.
    link: Option<(usize, f64)>,
}

impl Field {
    /// `None` if there is a cycle.
    pub fn forest(&self, limits: &[Interval]) -> Result<Option<Forest>> {
        let Some(visits) = self.depth_first() else { return Ok(None) };
        // Eliminating from the leaves leaves each site's precision given its parent.
        let mut pivots = vec![1.0; visits.len()];
        for (place, visit) in visits.iter().enumerate().rev() {
            if pivots[place] <= 0.0 {
                return Err(not_definite());
            }
            if let Some((parent, entry)) = visit.link {
                pivots[parent] -= entry * entry / pivots[place];
            }
        }
        let mut variances: Vec<f64> = Vec::with_capacity(visits.len());
        let node = |(&Visit { site, link }, pivot): (&Visit, f64)| {
            let slope = link.map_or(0.0, |(_, entry)| -entry / pivot);
            let parent = link.map(|(parent, _)| parent);
            variances.push(1.0 / pivot + parent.map_or(0.0, |at| slope * slope * variances[at]));
            Node { parent, slope, deviation: pivot.powf(-0.5), limits: limits[site] }
        };
        let nodes = visits.iter().zip(pivots).map(node).collect();
        Ok(Some(Forest {
            nodes,
            rounding: self.rounding(visits.iter().map(|visit| visit.site).zip(variances))?,
        }))
    }

    fn depth_first(&self) -> Option<Vec<Visit>> {
        let mut is_found = vec![false; self.size()];
        let mut visits: Vec<Visit> = Vec::with_capacity(self.size());
        let mut waiting = Vec::new();
        for root in 0..self.size() {
            if !std::mem::replace(&mut is_found[root], true) {
                waiting.push(Visit { site: root, link: None });
            }
            while let Some(visit) = waiting.pop() {
                let parent = visit.link.map(|(place, _)| visits[place].site);
                for (site, entry) in self.links(visit.site) {
                    if site == visit.site || Some(site) == parent {
                        continue;
                    }
                    if std::mem::replace(&mut is_found[site], true) {
                        return None;
                    }
                    waiting.push(Visit { site, link: Some((visits.len(), entry)) });
                }
                visits.push(visit);
            }
        }
        Some(visits)
    }
}
