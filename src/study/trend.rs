//! What was known of each probability at earlier places in a log.
//!
//! Each stage is fitted afresh to the facts up to its place, so it is the same whoever was watching then.

use std::sync::Arc;

use crate::learn::{Learner, Log, LogError, Posterior, Prior, Settings};

/// A prior with more counts gets no stages, since each keeps three numbers for every count.
pub const MOST_COUNTS: usize = 200_000;
/// The most places that are evenly spaced. Fitting them all costs about half as many fits of the whole log.
const EVEN_PLACES: u64 = 8;
/// The first space is halved this many times, since intervals narrow fastest at the start.
const HALVINGS: u32 = 3;

/// The posterior at one place, as far as a chart needs it.
pub struct Stage {
    pub steps: u64,
    /// For each component of the prior, its mean and the ends of its 95% interval.
    pub estimates: Vec<[f32; 3]>,
}

impl Stage {
    pub fn of(steps: u64, posterior: &Posterior) -> Self {
        let estimates = posterior
            .dirichlets
            .iter()
            .flat_map(|own| (0..own.mean.len()).map(|at| [own.mean[at], own.low[at], own.high[at]].map(|p| p as f32)));
        Self { steps, estimates: estimates.collect() }
    }

    /// Fits the log up to `place`, by which it has `steps` steps.
    pub fn fit(
        prior: &Arc<Prior>,
        settings: &Settings,
        log: &dyn Log,
        place: u64,
        steps: u64,
    ) -> Result<Self, LogError> {
        let mut snapshot = Learner::new(prior.clone(), settings.clone(), place, None).snapshot();
        Ok(Self::of(steps, &snapshot.posterior(log)?))
    }
}

/// The places before `head` at which to fit, from the first entry on. They are spaced by powers of two, so
/// that most stay where they are as the log grows.
pub fn places(head: u64) -> Vec<u64> {
    let space = head.div_ceil(EVEN_PLACES).next_power_of_two();
    let (early, even) = ((1..=HALVINGS).rev().map(|times| space >> times), (1..EVEN_PLACES).map(|at| at * space));
    let later = early.chain(even).filter(|&place| place > 1);
    std::iter::once(1).chain(later).filter(|&place| place < head).collect()
}
