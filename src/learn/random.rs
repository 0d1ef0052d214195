//! Random streams, each keyed by the seed and by what it is for.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub type Rng = ChaCha8Rng;

#[derive(Clone, Copy)]
pub enum Purpose {
    Advice,
    Job,
    Survey,
    /// A simulated world's own randomness.
    World,
}

/// The stream for one occasion. No state is kept between occasions, so none has to be stored.
pub fn stream(seed: u64, purpose: Purpose, occasion: [u64; 2]) -> Rng {
    let words = [seed, purpose as u64, occasion[0], occasion[1]].map(u64::to_le_bytes);
    Rng::from_seed(words.as_flattened().try_into().expect("four words are 32 bytes"))
}

/// The index at which the running sum of `weights` passes `quantile` of their total, or `None` if
/// no weight is positive.
#[inline]
pub fn choose(weights: impl Iterator<Item = f32> + Clone, quantile: f32) -> Option<usize> {
    let mut level = weights.clone().sum::<f32>() * quantile;
    let mut chosen = None;
    for (index, weight) in weights.enumerate() {
        if weight > 0.0 {
            chosen = Some(index);
            level -= weight;
            if level < 0.0 {
                break;
            }
        }
    }
    chosen
}

/// Normalised weights from their logarithms.
pub fn softmax(logs: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    let mut weights: Vec<f64> = logs.map(|log| (log - largest).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}
