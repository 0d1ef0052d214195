//! Random streams, each keyed by the seed and by what it is for.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type Rng = ChaCha8Rng;

#[derive(Clone, Copy)]
pub enum Purpose {
    Advice,
    Job,
    Summary,
    /// A simulated world's own randomness.
    World,
    Query,
}

/// The stream for one occasion. No state is kept between occasions, so none has to be stored.
pub fn stream(seed: u64, purpose: Purpose, occasion: [u64; 2]) -> Rng {
    let words = [seed, purpose as u64, occasion[0], occasion[1]].map(u64::to_le_bytes);
    Rng::from_seed(words.as_flattened().try_into().expect("four words are 32 bytes"))
}

/// Draws indices by weight. It keeps its running sums, so that each weight is worked out only once
/// and the search needs no branches.
#[derive(Clone, Default)]
pub struct Chooser(Vec<f32>);

impl Chooser {
    /// The index at which the running sum of `weights` passes `quantile`, in [0, 1), of their
    /// total. `None` if no weight is positive.
    #[inline(always)]
    pub fn choose(&mut self, weights: impl ExactSizeIterator<Item = f32>, quantile: f32) -> Option<usize> {
        if self.0.len() < weights.len() {
            self.0.resize(weights.len(), 0.0);
        }
        let (sums, mut total) = (&mut self.0[..weights.len()], 0.0);
        for (sum, weight) in sums.iter_mut().zip(weights) {
            total += weight;
            *sum = total;
        }
        // Rounding may lift the level to the total, which no sum passes.
        let level = quantile * total;
        (total > 0.0).then(|| sums.iter().map(|&sum| u32::from((sum <= level) & (sum < total))).sum::<u32>() as usize)
    }
}

/// [`Chooser::choose`] for a single draw.
pub fn choose(weights: &[f64], quantile: f32) -> Option<usize> {
    Chooser::default().choose(weights.iter().map(|&weight| weight as f32), quantile)
}

/// Normalised weights from their logarithms.
pub fn softmax(logs: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    let mut weights: Vec<f64> = logs.map(|log| (log - largest).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

/// One step of slice sampling (Neal, 2003) from `current`, for a density that is zero outside `range`.
pub fn slice_sample(current: f64, mut range: Range<f64>, ln_density: impl Fn(f64) -> f64, rng: &mut Rng) -> f64 {
    let level = ln_density(current) + rng.random::<f64>().ln();
    while range.end - range.start > f32::EPSILON.into() {
        let proposal = rng.random_range(range.clone());
        if ln_density(proposal) > level {
            return proposal;
        }
        *(if proposal < current { &mut range.start } else { &mut range.end }) = proposal;
    }
    current
}
