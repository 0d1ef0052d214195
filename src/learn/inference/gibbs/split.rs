//! The split move, which starts a new chain near the leader.
//!
//! One state may play the part of two that look alike, while another is hardly used. The move makes those two
//! twins that each take half of the part, and sweeps then tell them apart.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::chain::Target;
use crate::learn::data::{Segment, Statistics};
use crate::learn::prior::{Prior, RowKey};
use crate::learn::random::Rng;
use crate::pomdp::{Element, State};

/// θ with one of two states that the prior treats alike made the twin of the busier. `None` if there are no such states.
pub fn split(target: &Target, theta: &[f64], rng: &mut Rng) -> Option<Vec<f64>> {
    /// The latest steps in which the states' visits are counted.
    const STEPS: usize = 4_096;
    let (prior, mut smoother) = (target.prior(), target.likelihood.smoother(theta));
    let (mut twins, mut visits) = (lookalikes(prior, rng)?, vec![0; prior.layout().states]);
    for segment in Segment::first_of(target.data.segments.clone(), STEPS) {
        smoother.filter(segment);
        smoother.sample(segment, None, None, rng);
        smoother.path[segment.counted.clone()].iter().for_each(|state| visits[state.index()] += 1);
    }
    twins.sort_by_key(|state| visits[state.index()]);
    let heirs = |state| if twins.contains(&state) { twins.to_vec() } else { vec![state] };
    let heirs: Vec<_> = prior.mean_model().spaces().states.iter().map(heirs).collect();
    let mut theta = recast(prior, theta, &heirs, Some(twins[0]));
    // Shaken a little, so that the twins can begin to differ.
    theta.iter_mut().for_each(|p| *p *= rng.random_range(0.5..1.5));
    Some(prior.normalised(&theta))
}

/// Two states that the prior treats alike, if there are any.
pub fn lookalikes(prior: &Prior, rng: &mut Rng) -> Option<[State; 2]> {
    prior.exchangeable().choose_weighted(rng, Vec::len).ok()?.sample_array(rng)
}

/// The θ nearest to a model in which each state's rows, and the chances of arriving in it, pass to
/// its heirs. The rows of `dropped` pass to none. What the prior rules out is lost, and tied rows are averaged.
pub fn recast(prior: &Prior, theta: &[f64], heirs: &[Vec<State>], dropped: Option<State>) -> Vec<f64> {
    /// Keeps every component possible, and stands in for rows that renaming leaves empty.
    const PRIOR_SHARE: f64 = 1e-6;
    let (model, mean) = (prior.model(theta), prior.normalised(prior.counts()));
    let mut statistics = Statistics::new(prior, None);
    let mut add = |key, outcome, p| {
        if let Some(cell) = prior.cell(key, outcome) {
            statistics.share(cell, p, &mean);
        }
    };
    let arrivals = |state: u32, p: f64| {
        heirs[state as usize].iter().map(move |heir| (heir.0, p / heirs[state as usize].len() as f64))
    };
    for row in 0..model.spaces().rows() {
        let (action, state) = model.spaces().row_key(row);
        for &heir in heirs[state.index()].iter().filter(|_| dropped != Some(state)) {
            let moves = model.transitions().row(row).flat_map(|(next, p)| arrivals(next, p));
            moves.for_each(|(next, p)| add(RowKey::Transition(action, heir), next, p));
            model.observations().row(row).for_each(|(seen, p)| add(RowKey::Observation(action, heir), seen, p));
        }
    }
    let starts = model.start().entries().iter().flat_map(|&(state, p)| arrivals(state.0, p));
    starts.for_each(|(state, p)| add(RowKey::Start, state, p));
    statistics.counts.iter_mut().zip(&mean).for_each(|(count, mean)| *count += PRIOR_SHARE * mean);
    if let Some(at) = prior.fidelity() {
        statistics.counts[at..].copy_from_slice(&theta[at..]);
    }
    prior.normalised(&statistics.counts)
}
