//! A change point: where the history stops telling of the present world.

use serde::{Deserialize, Serialize};

use crate::learn::prior::Prior;

/// A point at which some Dirichlets' probabilities changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The experiment's step count at about that time.
    pub step: u64,
    /// Indices into the prior's Dirichlets.
    pub dirichlets: Vec<usize>,
    /// The key of the first segment after it.
    pub(in crate::learn) key: u64,
    /// The probabilities of those Dirichlets before it.
    pub(in crate::learn) before: Vec<Vec<f64>>,
}

impl Change {
    /// Whether it came no later than the segment with this key began.
    pub(in crate::learn) fn is_before(&self, key: u64) -> bool {
        self.key <= key
    }

    /// Sets the changed Dirichlets back to what they were.
    pub(in crate::learn) fn undo(&self, prior: &Prior, theta: &mut [f64]) {
        for (&dirichlet, before) in self.dirichlets.iter().zip(&self.before) {
            theta[prior.group(dirichlet)].copy_from_slice(before);
        }
    }
}
