//! Finds which alpha vector is highest at a belief.

use super::simd::{Best, LANES, Lanes, Search, extent};
use crate::pomdp::Belief;

/// Probabilities below this cannot sway an `f32` sum, and their products would be subnormal.
pub const LEAST_PROBABILITY: f64 = 1e-12;
/// Keeps the reciprocal of the unit finite.
const LEAST_UNIT: f64 = 1e-200;

/// Alpha vectors in `f32`, state-major in blocks, for choosing among them and never for valuing them.
///
/// They are stored less a reference vector and scaled. That changes no choice, and keeps the
/// digits that differ even when a discount near 1 makes all values large.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    blocks: Vec<Lanes>,
    reference: Vec<f64>,
    /// The value of a score of 1.
    unit: f64,
    len: usize,
}

impl Envelope {
    /// Holds `vectors`, laid end to end, relative to the one numbered `reference`.
    pub fn new(vectors: &[f64], states: usize, reference: usize) -> Self {
        let mut envelope = Self::default();
        envelope.refill(vectors, states, reference);
        envelope
    }

    /// Like [`Envelope::new`], in the memory already held.
    pub fn refill(&mut self, vectors: &[f64], states: usize, reference: usize) {
        /// States copied from each vector before moving to the next, so that their rows stay in cache.
        const TILE: usize = 64;
        self.reference.clear();
        self.reference.extend(&vectors[reference * states..][..states]);
        let spread = |values| Some(extent(values)).map(|(low, high)| high - low).filter(|&spread| spread > 0.0);
        self.unit = spread(&self.reference).or_else(|| spread(vectors)).unwrap_or(1.0).max(LEAST_UNIT);
        self.len = vectors.len() / states;
        self.blocks.resize(self.len.div_ceil(LANES) * (states + 1), Lanes([0.0; LANES]));
        let scale = self.unit.recip();
        for (block, vectors) in self.blocks.chunks_mut(states + 1).zip(vectors.chunks(LANES * states)) {
            for first in (0..states).step_by(TILE) {
                let tile = first..states.min(first + TILE);
                for (lane, vector) in vectors.chunks(states).enumerate() {
                    let (vector, reference) = (&vector[tile.clone()], &self.reference[tile.clone()]);
                    store(&mut block[tile.clone()], lane, vector, reference, scale);
                }
            }
            let used = vectors.len() / states;
            block[states].0 = std::array::from_fn(|lane| if lane < used { 0.0 } else { f32::NEG_INFINITY });
        }
    }

    pub fn push(&mut self, vector: &[f64]) {
        let rows = self.reference.len() + 1;
        if self.len == self.blocks.len() / rows * LANES {
            self.blocks.resize(self.blocks.len() + rows - 1, Lanes([0.0; LANES]));
            self.blocks.push(Lanes([f32::NEG_INFINITY; LANES]));
        }
        let block = &mut self.blocks[self.len / LANES * rows..];
        store(block, self.len % LANES, vector, &self.reference, self.unit.recip());
        self.len += 1;
        self.show(self.len - 1, true);
    }

    /// Hides a vector from searches, or shows it again.
    pub fn show(&mut self, vector: usize, shown: bool) {
        let row = self.bias_row(vector);
        self.blocks[row].0[vector % LANES] = if shown { 0.0 } else { f32::NEG_INFINITY };
    }

    pub fn shows(&self, vector: usize) -> bool {
        self.blocks[self.bias_row(vector)].0[vector % LANES] == 0.0
    }

    fn bias_row(&self, vector: usize) -> usize {
        (vector / LANES + 1) * (self.reference.len() + 1) - 1
    }

    /// The best shown vector, if there is one.
    pub fn best(&self, belief: &Belief) -> Option<usize> {
        self.best_at(belief.entries().iter().filter(|e| e.1 > LEAST_PROBABILITY).map(|&(s, p)| (s.0, p as f32)))
    }

    /// The same for states with weights on any scale.
    pub fn best_at(&self, weights: impl Iterator<Item = (u32, f32)> + Clone) -> Option<usize> {
        let (mut best, likely) = ([Best::NONE], |_| weights.clone());
        Search {
            blocks: &self.blocks,
            states: self.reference.len(),
            vectors: self.len,
            belief: likely,
            best: &mut best,
        }
        .run();
        (best[0] != Best::NONE).then_some(best[0].vector as usize)
    }

    /// The best vector for each run of `weights` between two `offsets`.
    pub fn best_of_each(&self, weights: &[(u32, f32)], offsets: &[usize], best: &mut Vec<Best>) {
        best.resize(offsets.len() - 1, Best::NONE);
        let belief = |number: usize| weights[offsets[number]..offsets[number + 1]].iter().copied();
        Search { blocks: &self.blocks, states: self.reference.len(), vectors: self.len, belief, best }.run();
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
