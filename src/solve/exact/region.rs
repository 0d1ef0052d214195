//! A convex region of beliefs, held as its vertices, by the double description method.
//!
//! Their number can grow exponentially with the states.

use super::prune::Pruner;
use crate::solve::Stopped;
use crate::solve::simd::dot;

/// A vertex this near a border lies on it.
const ON_BORDER: f64 = 1e-12;
/// The most numbers in one region's vertices.
const MOST_CELLS: usize = 4_000_000;

pub struct Vertex {
    pub belief: Vec<f64>,
    /// The numbers of the borders that it lies on, ascending. The first are the simplex's, one for each state.
    pub borders: Vec<usize>,
    /// For the caller to set. A cut makes vertices on which it is not.
    pub is_checked: bool,
}

pub struct Region {
    pub vertices: Vec<Vertex>,
    pub borders: usize,
}

impl Region {
    /// The beliefs b with h · b ≥ 0 for each h of `borders`.
    pub fn new(states: usize, borders: impl IntoIterator<Item = Vec<f64>>, pruner: &Pruner) -> Result<Self, Stopped> {
        if states * states > MOST_CELLS {
            return Err(Stopped::MemoryLimit);
        }
        let corner = |state: usize| Vertex {
            belief: (0..states).map(|other| f64::from(other == state)).collect(),
            borders: (0..states).filter(|&other| other != state).collect(),
            is_checked: false,
        };
        let mut region = Self { vertices: (0..states).map(corner).collect(), borders: states };
        borders.into_iter().try_for_each(|border| region.cut(&border, pruner))?;
        Ok(region)
    }

    /// Keeps the part where `border` · b ≥ 0.
    pub fn cut(&mut self, border: &[f64], pruner: &Pruner) -> Result<(), Stopped> {
        let heights = Vec::from_iter(self.vertices.iter().map(|vertex| dot(border, &vertex.belief)));
        let side = |sign: f64| Vec::from_iter((0..heights.len()).filter(|&at| sign * heights[at] > ON_BORDER));
        let (inside, outside, mut added) = (side(1.0), side(-1.0), Vec::new());
        if outside.is_empty() {
            return Ok(());
        }
        for (&lost, &kept) in outside.iter().flat_map(|lost| inside.iter().map(move |kept| (lost, kept))) {
            let Some(mut borders) = self.edge(lost, kept) else { continue };
            pruner.check_time()?;
            if (added.len() + heights.len()) * border.len() > MOST_CELLS {
                return Err(Stopped::MemoryLimit);
            }
            borders.push(self.borders);
            let share = heights[kept] / (heights[kept] - heights[lost]);
            let belief = between(&self.vertices[kept].belief, &self.vertices[lost].belief, share);
            added.push(Vertex { belief, borders, is_checked: false });
        }
        let mut heights = heights.into_iter();
        self.vertices.retain_mut(|vertex| {
            let height = heights.next().expect("each vertex has a height");
            vertex.borders.extend((height.abs() <= ON_BORDER).then_some(self.borders));
            height >= -ON_BORDER
        });
        self.vertices.append(&mut added);
        self.borders += 1;
        Ok(())
    }

    /// The borders that two vertices share, if an edge joins them: if no third lies on all of those.
    fn edge(&self, first: usize, second: usize) -> Option<Vec<usize>> {
        let lies_on = |vertex: usize, border: &usize| self.vertices[vertex].borders.binary_search(border).is_ok();
        let shared = Vec::from_iter(self.vertices[first].borders.iter().copied().filter(|at| lies_on(second, at)));
        let mut others = (0..self.vertices.len()).filter(|&other| other != first && other != second);
        let is_edge = shared.len() + 2 >= self.vertices[first].belief.len()
            && !others.any(|other| shared.iter().all(|border| lies_on(other, border)));
        is_edge.then_some(shared)
    }
}

/// The belief at this share of the way from one to another.
pub fn between(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}
