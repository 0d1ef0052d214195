//! Moves between modes: label swaps, and split moves.
//!
//! Two states may have swapped roles, which a swap mends. Or one state may play the part of two
//! that look alike, which a split mends: a twin takes half of the part, and sweeps then tell the two
//! apart. Answers that a model would not have given itself suggest both.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::chain::Target;
use crate::learn::data::{Segment, Statistics};
use crate::learn::prior::{Prior, RowKey};
use crate::learn::random::{Rng, choose};
use crate::pomdp::{Element, State};

/// The paths sampled through each segment to see which state the model takes an answered one for.
const PATHS: usize = 4;
/// The segments that are looked at: those with answers, and then the newest.
const MOST_SEGMENTS: usize = 64;
/// The answers that a swap must put right, on balance.
const LEAST_GAIN: f64 = 0.6;
/// The chance of each further change in one split move. Bolder ones cure more, and fail more often.
const BOLDNESS: f64 = 0.7;

/// How often a model, left without answers, is in one state when the oracle names another.
pub struct Confusion {
    seen: BTreeMap<(State, State), f64>,
    /// How often the model is in each state at all.
    visits: Vec<u32>,
}

impl Confusion {
    pub fn of(target: &Target, theta: &[f64], rng: &mut Rng) -> Self {
        let mut smoother = target.likelihood.smoother(theta);
        let (mut seen, mut visits) = (BTreeMap::new(), vec![0; target.prior().layout().states]);
        let mut segments: Vec<&Segment> = target.data.segments.clone();
        segments.sort_by_key(|segment| segment.evidence.is_empty());
        for segment in segments.into_iter().take(MOST_SEGMENTS) {
            smoother.filter_from(segment, None, false, true);
            for _ in 0..PATHS {
                smoother.sample(segment, None, None, rng);
                smoother.path[segment.counted.clone()].iter().for_each(|state| visits[state.index()] += 1);
                for (position, evidence) in segment.own_evidence() {
                    for (named, share) in evidence.shares() {
                        *seen.entry((smoother.path[*position], named)).or_default() += share / PATHS as f64;
                    }
                }
            }
        }
        Self { seen, visits }
    }

    /// A start for a new chain near θ: what the answers or the hierarchy suggest, or else a move at random.
    pub fn propose(&self, prior: &Prior, theta: &[f64], rng: &mut Rng) -> Option<Vec<f64>> {
        let suggested = match rng.random_range(0..5) {
            0 => self.renamed(prior, theta),
            1 => self.split(prior, theta, rng),
            2 => prior.hierarchy().with_sensors_tied(theta, rng.random::<u32>() as usize),
            _ => None,
        };
        suggested.or_else(|| {
            let (one, other) = lookalikes(prior, rng)?;
            if rng.random_bool(0.3) {
                return Some(swapped(prior, theta, one, other));
            }
            let (busy, idle) =
                if self.visits[one.index()] > self.visits[other.index()] { (one, other) } else { (other, one) };
            let mut heirs = own_heirs(prior);
            (heirs[busy.index()], heirs[idle.index()]) = (vec![busy, idle], vec![busy, idle]);
            Some(jittered(prior, recast(prior, theta, &heirs, &[idle]), rng))
        })
    }

    /// θ with its states renamed, if any seem swapped.
    fn renamed(&self, prior: &Prior, theta: &[f64]) -> Option<Vec<f64>> {
        let names = best_names(prior.layout().states, &self.seen);
        let heirs: Vec<Vec<State>> = names.iter().map(|&name| vec![name]).collect();
        names.iter().enumerate().any(|(state, name)| name.index() != state).then(|| recast(prior, theta, &heirs, &[]))
    }

    /// How much more often a named state is taken for this one than for itself.
    fn excess(&self, (state, name): (State, State)) -> f64 {
        let seen = |state| self.seen.get(&(state, name)).copied().unwrap_or(0.0);
        (seen(state) - seen(name)).max(0.0)
    }

    /// θ with named states made the twins of those that they are often taken for, if there are such
    /// pairs. Several go at once, since two corridors that have merged gain only when parted whole.
    pub fn split(&self, prior: &Prior, theta: &[f64], rng: &mut Rng) -> Option<Vec<f64>> {
        let states = (0..prior.layout().states).map(State::new);
        let mut heirs = own_heirs(prior);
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

/// Metropolis steps that swap the labels of two states which the prior cannot tell apart. Returns θ
/// if any was accepted. When `greedy`, only a clear gain is.
pub fn swap_labels(target: &Target, theta: &[f64], tries: usize, greedy: bool, rng: &mut Rng) -> Option<Vec<f64>> {
    /// In nats. Less would let rounding turn the leader round.
    const CLEAR_GAIN: f64 = 0.5;
    let (mut current, mut score) = (None::<Vec<f64>>, None);
    for _ in 0..tries {
        let (one, other) = lookalikes(target.prior(), rng)?;
        let proposal = swapped(target.prior(), current.as_deref().unwrap_or(theta), one, other);
        let (old, new) = (*score.get_or_insert_with(|| target.score(theta)), target.score(&proposal));
        // Barker's rule. Under Metropolis's own, an even number of tries would always undo a swap between equals.
        let accepted =
            if greedy { new > old + CLEAR_GAIN } else { rng.random::<f64>() * (1.0 + (old - new).exp()) < 1.0 };
        if accepted {
            (current, score) = (Some(proposal), Some(new));
        }
    }
    current
}

/// Two states that the prior treats alike, if there are any.
fn lookalikes(prior: &Prior, rng: &mut Rng) -> Option<(State, State)> {
    let class = prior.exchangeable().choose_weighted(rng, Vec::len).ok()?;
    let [one, other] = class.sample_array(rng)?;
    Some((one, other))
}

fn own_heirs(prior: &Prior) -> Vec<Vec<State>> {
    prior.mean_model().spaces().states.iter().map(|own| vec![own]).collect()
}

fn swapped(prior: &Prior, theta: &[f64], one: State, other: State) -> Vec<f64> {
    let mut heirs = own_heirs(prior);
    heirs.swap(one.index(), other.index());
    recast(prior, theta, &heirs, &[])
}

/// θ shaken a little, so that twins can begin to differ.
fn jittered(prior: &Prior, mut theta: Vec<f64>, rng: &mut Rng) -> Vec<f64> {
    theta.iter_mut().for_each(|p| *p *= rng.random_range(0.5..1.5));
    prior.normalised(&theta)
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
        for &heir in heirs[state.index()].iter().filter(|_| !dropped.contains(&state)) {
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
