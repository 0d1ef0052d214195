//! A learner's inference as bytes.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::learn::inference::Inference;
use crate::learn::prior::Prior;

/// Changes with the meaning or layout of anything in [`Inference`], which makes older caches unreadable.
const CACHE_FORMAT: u32 = 5;

/// A learner's state at a place in its log.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub position: u64,
    /// The counts of all components, in the prior's order.
    pub counts: Vec<f64>,
    /// For [`Learner::new`](crate::learn::Learner::new). It can always be rebuilt from the log.
    pub cache: Vec<u8>,
}

impl Checkpoint {
    pub(in crate::learn) fn of(given: &Prior, inference: &Inference) -> Self {
        let mut counts = inference.counts(inference.method().prior(given));
        let mut cache = postcard::to_stdvec(&(counts.len(), inference)).expect("inference is plain data");
        cache.extend(seal(&cache));
        counts.truncate(given.counts().len());
        Self { position: inference.history.cursor, counts, cache }
    }

    /// `None` for a cache that is damaged, of another format, or of another prior.
    pub(in crate::learn) fn restore(given: &Prior, cache: &[u8]) -> Option<Inference> {
        let (content, found) = cache.split_last_chunk()?;
        let (components, inference): (usize, Inference) =
            (*found == seal(content)).then(|| postcard::from_bytes(content).ok())??;
        (components == inference.method().prior(given).counts().len()).then_some(inference)
    }
}

fn seal(content: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    (CACHE_FORMAT, content).hash(&mut hasher);
    hasher.finish().to_le_bytes()
}
