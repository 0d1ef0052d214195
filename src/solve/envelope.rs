//! Finds which alpha vector is highest at a belief.

use super::Graph;
use super::simd::{Best, LANES, Lanes, Search, extent};
use crate::pomdp::Belief;

/// Probabilities below this cannot sway an `f32` sum, and their products would be subnormal.
pub const LEAST_PROBABILITY: f64 = 1e-12;
/// Keeps the reciprocal of the unit finite.
const LEAST_UNIT: f64 = 1e-200;

/// Alpha vectors in `f32`, state-major in groups, for choosing among them and never for valuing them.
///
/// They are stored less a reference vector and scaled. That changes no choice, and keeps the
/// digits that differ even when a discount near 1 makes all values large.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    groups: Vec<Lanes>,
    reference: Vec<f64>,
    /// The value of a score of 1.
    unit: f64,
    len: usize,
}

impl Envelope {
    /// Holds `vectors` relative to `reference`, in the memory already held.
    fn refill(&mut self, vectors: &[&[f64]], reference: &[f64]) {
        /// States copied from each vector before moving to the next, so that their rows stay in cache.
        const TILE: usize = 64;
        let states = reference.len();
        self.reference.clear();
        self.reference.extend(reference);
        let spread =
            |values: &&[f64]| Some(extent(values)).map(|(low, high)| high - low).filter(|&spread| spread > 0.0);
        let widest = || vectors.iter().filter_map(spread).reduce(f64::max);
        self.unit = spread(&reference).or_else(widest).unwrap_or(1.0).max(LEAST_UNIT);
        self.len = vectors.len();
        self.groups.resize(self.len.div_ceil(LANES) * (states + 1), Lanes([0.0; LANES]));
        let scale = self.unit.recip();
        for (group, vectors) in self.groups.chunks_mut(states + 1).zip(vectors.chunks(LANES)) {
            for first in (0..states).step_by(TILE) {
                let tile = first..states.min(first + TILE);
                for (lane, vector) in vectors.iter().enumerate() {
                    let (vector, reference) = (&vector[tile.clone()], &self.reference[tile.clone()]);
                    store(&mut group[tile.clone()], lane, vector, reference, scale);
                }
            }
            let used = vectors.len();
            group[states].0 = std::array::from_fn(|lane| if lane < used { 0.0 } else { f32::NEG_INFINITY });
        }
    }

    fn push(&mut self, vector: &[f64]) {
        let rows = self.reference.len() + 1;
        if self.len == self.groups.len() / rows * LANES {
            self.groups.resize(self.groups.len() + rows - 1, Lanes([0.0; LANES]));
            self.groups.push(Lanes([f32::NEG_INFINITY; LANES]));
        }
        let group = &mut self.groups[self.len / LANES * rows..];
        store(group, self.len % LANES, vector, &self.reference, self.unit.recip());
        self.len += 1;
        self.show(self.len - 1, true);
    }

    fn show(&mut self, vector: usize, shown: bool) {
        let row = self.bias_row(vector);
        self.groups[row].0[vector % LANES] = if shown { 0.0 } else { f32::NEG_INFINITY };
    }

    fn shows(&self, vector: usize) -> bool {
        self.groups[self.bias_row(vector)].0[vector % LANES] == 0.0
    }

    fn bias_row(&self, vector: usize) -> usize {
        (vector / LANES + 1) * (self.reference.len() + 1) - 1
    }

    #[inline]
    fn search<I: Iterator<Item = (u32, f32)>>(&self, belief: impl Fn(usize) -> I, best: &mut [Best]) {
        Search { groups: &self.groups, states: self.reference.len(), vectors: self.len, belief, best }.run();
    }

    pub fn reference(&self) -> &[f64] {
        &self.reference
    }

    /// By how much the vectors that a search found exceed the reference, in sum.
    pub fn excess(&self, best: &[Best]) -> f64 {
        best.iter().map(|best| f64::from(best.score)).sum::<f64>() * self.unit
    }

    /// The work of searching for `beliefs` that have this many `weights` in all.
    pub fn ticks(&self, beliefs: usize, weights: usize) -> usize {
        self.len.div_ceil(LANES) * (12 * beliefs + 3 * weights)
    }
}

#[inline]
fn store(rows: &mut [Lanes], lane: usize, vector: &[f64], reference: &[f64], scale: f64) {
    /// Keeps sums finite whatever the rewards.
    const LARGEST: f32 = 1e30;
    for ((row, value), reference) in rows.iter_mut().zip(vector).zip(reference) {
        row.0[lane % LANES] = (((value - reference) * scale) as f32).clamp(-LARGEST, LARGEST);
    }
}

/// A graph's vectors, with an [`Envelope`] for each block. It speaks of nodes rather than of lanes.
#[derive(Clone, Debug, Default)]
pub struct Envelopes {
    /// By block, each with the node in each of its lanes.
    envelopes: Vec<(Envelope, Vec<u32>)>,
    /// By node: its block and its lane.
    lanes: Vec<(u32, u32)>,
}

impl Envelopes {
    /// Holds a graph's vectors, in the memory already held. Each block's are relative to the `reference`
    /// among its nodes.
    pub fn refill(&mut self, graph: &Graph, reference: impl Fn(&[u32]) -> usize) {
        self.envelopes.resize_with(graph.blocks().count(), Default::default);
        self.envelopes.iter_mut().for_each(|(_, nodes)| nodes.clear());
        self.lanes.clear();
        (0..graph.nodes()).for_each(|node| self.number(graph.block(node)));
        for (envelope, nodes) in self.envelopes.iter_mut().filter(|(_, nodes)| !nodes.is_empty()) {
            let vectors: Vec<&[f64]> = nodes.iter().map(|&node| graph.vector(node as usize)).collect();
            envelope.refill(&vectors, graph.vector(reference(nodes)));
        }
    }

    fn number(&mut self, block: usize) {
        let nodes = &mut self.envelopes[block].1;
        nodes.push(self.lanes.len() as u32);
        self.lanes.push((block as u32, nodes.len() as u32 - 1));
    }

    /// Adds the next node, to a block that has one already.
    pub fn push(&mut self, block: usize, vector: &[f64]) {
        self.number(block);
        self.envelopes[block].0.push(vector);
    }

    /// Hides a node from searches, or shows it again.
    pub fn show(&mut self, node: usize, shown: bool) {
        let (block, lane) = self.lanes[node];
        self.envelopes[block as usize].0.show(lane as usize, shown);
    }

    pub fn shows(&self, node: usize) -> bool {
        let (block, lane) = self.lanes[node];
        self.envelopes[block as usize].0.shows(lane as usize)
    }

    #[inline]
    pub fn of(&self, block: usize) -> &Envelope {
        &self.envelopes[block].0
    }

    /// A block's first node.
    pub fn first(&self, block: usize) -> usize {
        self.envelopes[block].1[0] as usize
    }

    /// The best shown node at a belief over a block's places, if there is one.
    pub fn best(&self, block: usize, belief: &Belief) -> Option<usize> {
        let likely = belief.entries().iter().filter(|entry| entry.1 > LEAST_PROBABILITY);
        self.best_at(block, likely.map(|&(place, p)| (place.0, p as f32)))
    }

    /// The same for places with weights on any scale.
    pub fn best_at(&self, block: usize, weights: impl Iterator<Item = (u32, f32)> + Clone) -> Option<usize> {
        let ((envelope, nodes), mut best) = (&self.envelopes[block], [Best::NONE]);
        envelope.search(|_| weights.clone(), &mut best);
        (best[0] != Best::NONE).then(|| nodes[best[0].vector as usize] as usize)
    }

    /// Appends the best node for each run of `weights` between two `offsets`.
    pub fn best_of_each(&self, block: usize, weights: &[(u32, f32)], offsets: &[usize], best: &mut Vec<Best>) {
        let ((envelope, nodes), first) = (&self.envelopes[block], best.len());
        best.resize(first + offsets.len() - 1, Best::NONE);
        envelope.search(|number| weights[offsets[number]..offsets[number + 1]].iter().copied(), &mut best[first..]);
        best[first..].iter_mut().for_each(|best| best.vector = nodes[best.vector as usize]);
    }
}
