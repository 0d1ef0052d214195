//! Ways out of a wrong mode, suggested by the answers that a model would not have given itself.
//!
//! Two states may have swapped roles, which renaming mends. Or one state may play the part of two
//! that look alike, which a twin mends: it takes half of the part, and sweeps then tell the two apart.

use std::collections::BTreeMap;

use rand::RngExt;

use super::chain::Target;
use crate::learn::prior::{Prior, RowKey};
use crate::learn::random::{Rng, choose};
use crate::learn::tally::Tally;
use crate::pomdp::{Element, State};

/// The paths sampled through each stretch to see which state the model takes an answered one for.
const PATHS: usize = 4;
/// The answered stretches that are looked at, newest first.
const MOST_STRETCHES: usize = 64;
/// The answers that a swap must put right, on balance.
const LEAST_GAIN: f64 = 0.6;
/// The chance of each further change in one twinning. Bolder ones cure more, and fail more often.
const BOLDNESS: f64 = 0.7;

/// How often a model, left without answers, is in one state when the oracle names another.
pub struct Confusion {
    seen: BTreeMap<(State, State), f64>,
    /// How often the model is in each state at all.
    visits: Vec<u32>,
}

impl Confusion {
    pub fn of(target: &Target, theta: &[f64], rng: &mut Rng) -> Self {
        let mut smoother = target.smoother(theta);
        let (mut seen, mut visits) = (BTreeMap::new(), vec![0; target.prior.layout().states]);
        for stretch in target.judged.iter().filter(|stretch| !stretch.evidence.is_empty()).take(MOST_STRETCHES) {
            smoother.filter(stretch, false);
            for _ in 0..PATHS {
                smoother.sample(stretch, None, rng);
                smoother.path[stretch.counted.clone()].iter().for_each(|state| visits[state.index()] += 1);
                for (position, evidence) in stretch.own_evidence() {
                    for (named, share) in evidence.shares() {
                        *seen.entry((smoother.path[*position], named)).or_default() += share / PATHS as f64;
                    }
                }
            }
        }
        Self { seen, visits }
    }

    /// θ with its states renamed, if any seem swapped.
    pub fn renamed(&self, prior: &Prior, theta: &[f64]) -> Option<Vec<f64>> {
        let names = best_names(prior.layout().states, &self.seen);
        let heirs: Vec<Vec<State>> = names.iter().map(|&name| vec![name]).collect();
        names.iter().enumerate().any(|(state, name)| name.index() != state).then(|| recast(prior, theta, &heirs, &[]))
    }

    /// How much more often a named state is taken for this one than for itself.
    fn excess(&self, (state, name): (State, State)) -> f64 {
        let seen = |state| self.seen.get(&(state, name)).copied().unwrap_or(0.0);
        (seen(state) - seen(name)).max(0.0)
    }

    /// For each state, the share of its answers which suggest that it stands in for another.
    pub fn suspicion(&self, states: usize) -> Vec<f32> {
        let mut sums = vec![(0.0, 1.0); states];
        for (&pair, seen) in &self.seen {
            let (excess, all) = &mut sums[pair.0.index()];
            (*excess, *all) = (*excess + self.excess(pair), *all + seen);
        }
        sums.into_iter().map(|(excess, all)| (excess / all) as f32).collect()
    }

    /// θ with named states made the twins of those that they are often taken for, if there are such
    /// pairs. Several go at once, since two corridors that have merged gain only when parted whole.
    pub fn twinned(&self, prior: &Prior, theta: &[f64], rng: &mut Rng) -> Option<Vec<f64>> {
        let states = (0..prior.layout().states).map(State::new);
        let mut heirs: Vec<Vec<State>> = states.clone().map(|own| vec![own]).collect();
        let mut pairs: Vec<_> = self.seen.keys().copied().filter(|&pair| self.excess(pair) >= LEAST_GAIN).collect();
        let (mut involved, mut dropped) = (Vec::new(), Vec::new());
        while let Some(at) =
            choose(&pairs.iter().map(|&pair| self.excess(pair).powi(2)).collect::<Vec<_>>(), rng.random())
        {
            let (state, twin) = pairs[at];
            involved.extend([state, twin]);
            // The twin may be playing a third state's part, which then passes to the idlest state.
            let visits = |state: &State| self.visits[state.index()];
            let idlest = states.clone().filter(|other| !involved.contains(other)).min_by_key(visits);
            let vacated =
                idlest.filter(|idlest| 2 * visits(idlest) < visits(&twin) && rng.random_bool(BOLDNESS)).unwrap_or(twin);
            heirs[twin.index()] = vec![vacated];
            (heirs[state.index()], heirs[vacated.index()]) = (vec![state, twin], vec![state, twin]);
            involved.push(vacated);
            dropped.push(vacated);
            pairs.retain(|pair| !involved.contains(&pair.0) && !involved.contains(&pair.1));
            if !rng.random_bool(BOLDNESS) {
                break;
            }
        }
        (!dropped.is_empty()).then(|| recast(prior, theta, &heirs, &dropped))
    }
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

/// The θ nearest to a model in which each state's rows, and the chances of arriving in it, pass to
/// its heirs. The rows of `dropped` pass to none. What the prior rules out is lost, and tied rows are averaged.
fn recast(prior: &Prior, theta: &[f64], heirs: &[Vec<State>], dropped: &[State]) -> Vec<f64> {
    /// Keeps every component possible, and stands in for rows that renaming leaves empty.
    const PRIOR_SHARE: f64 = 1e-4;
    let (model, mean) = (prior.model(theta), prior.normalised(prior.counts()));
    let mut tally = Tally::new(prior, None);
    let mut add = |key, outcome, p| {
        if let Some(cell) = prior.cell(key, outcome) {
            tally.share(cell, p, &mean);
        }
    };
    let arrivals = |state: u32, p: f64| {
        heirs[state as usize].iter().map(move |heir| (heir.0, p / heirs[state as usize].len() as f64))
    };
    for row in 0..model.spaces().rows() {
        let (action, state) = model.spaces().row_key(row);
        for &heir in heirs[state.index()].iter().filter(|_| !dropped.contains(&state)) {
            let moves = model.transitions().row(row).flat_map(|(next, p)| arrivals(next, p));
            moves.for_each(|(next, p)| add(RowKey::Transition(action, heir), next, p));
            model.observations().row(row).for_each(|(seen, p)| add(RowKey::Observation(action, heir), seen, p));
        }
    }
    let starts = model.start().entries().iter().flat_map(|&(state, p)| arrivals(state.0, p));
    starts.for_each(|(state, p)| add(RowKey::Start, state, p));
    tally.counts.iter_mut().zip(&mean).for_each(|(count, mean)| *count += PRIOR_SHARE * mean);
    prior.normalised(&tally.counts)
}
