//! The way out of a mirror mode: renaming a model's states to fit the answers.

use std::collections::BTreeMap;

use super::chain::Target;
use crate::learn::prior::{Prior, RowKey};
use crate::learn::random::Rng;
use crate::learn::tally::Tally;
use crate::pomdp::{Element, State};

/// The paths sampled through each stretch to see which state the model takes an answered one for.
const PATHS: usize = 4;
/// The answered stretches that are looked at, newest first.
const MOST_STRETCHES: usize = 64;
/// The answers that a swap must put right, on balance.
const LEAST_GAIN: f64 = 0.6;

/// θ with its states renamed, if the answers suggest that any are swapped.
pub fn relabelled(target: &Target, theta: &[f64], rng: &mut Rng) -> Option<Vec<f64>> {
    let states = target.prior.layout().states;
    let names = best_names(states, &confusion(target, theta, rng));
    names.iter().enumerate().any(|(state, name)| name.index() != state).then(|| renamed(target.prior, theta, &names))
}

/// How often the model, left without answers, is in one state when the oracle names another.
fn confusion(target: &Target, theta: &[f64], rng: &mut Rng) -> BTreeMap<(State, State), f64> {
    let mut smoother = target.smoother(theta);
    let mut confusion = BTreeMap::new();
    for stretch in target.judged.iter().filter(|stretch| !stretch.evidence.is_empty()).take(MOST_STRETCHES) {
        smoother.filter(stretch, false);
        for _ in 0..PATHS {
            smoother.sample(stretch, None, rng);
            for (position, evidence) in stretch.own_evidence() {
                for (named, share) in evidence.shares() {
                    *confusion.entry((smoother.path[*position], named)).or_default() += share / PATHS as f64;
                }
            }
        }
    }
    confusion
}

/// A new name for each state, found by the swaps that add most to the agreement with the answers.
fn best_names(states: usize, confusion: &BTreeMap<(State, State), f64>) -> Vec<State> {
    let mut names: Vec<State> = (0..states).map(State::new).collect();
    let mut bearers = names.clone();
    let seen = |state: State, name: State| confusion.get(&(state, name)).copied().unwrap_or(0.0);
    loop {
        let gain = |&(state, name): &(State, State)| {
            let (bearer, old) = (bearers[name.index()], names[state.index()]);
            seen(state, name) + seen(bearer, old) - seen(state, old) - seen(bearer, name)
        };
        let swaps = confusion.keys().map(|swap| (gain(swap), *swap)).filter(|swap| swap.0 > LEAST_GAIN);
        let Some((_, (state, name))) = swaps.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return names;
        };
        let (bearer, old) = (bearers[name.index()], names[state.index()]);
        names.swap(state.index(), bearer.index());
        bearers.swap(name.index(), old.index());
    }
}

/// The θ nearest to the renamed model. What the prior rules out is dropped, and tied rows are averaged.
fn renamed(prior: &Prior, theta: &[f64], names: &[State]) -> Vec<f64> {
    /// Keeps every component possible, and stands in for rows that renaming leaves empty.
    const PRIOR_SHARE: f64 = 1e-4;
    let (model, mean) = (prior.model(theta), prior.normalised(prior.counts()));
    let mut tally = Tally::new(prior, None);
    let mut add = |key, outcome, p| {
        if let Some(cell) = prior.cell(key, outcome) {
            tally.share(cell, p, &mean);
        }
    };
    for row in 0..model.spaces().rows() {
        let (action, state) = model.spaces().row_key(row);
        let name = names[state.index()];
        model
            .transitions()
            .row(row)
            .for_each(|(next, p)| add(RowKey::Transition(action, name), names[next as usize].0, p));
        model.observations().row(row).for_each(|(seen, p)| add(RowKey::Observation(action, name), seen, p));
    }
    model.start().entries().iter().for_each(|&(state, p)| add(RowKey::Start, names[state.index()].0, p));
    tally.counts.iter_mut().zip(&mean).for_each(|(count, mean)| *count += PRIOR_SHARE * mean);
    prior.normalised(&tally.counts)
}
