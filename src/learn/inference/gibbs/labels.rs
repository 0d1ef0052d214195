//! Which of a model's states bears which name.
//!
//! Observations show the structure of the states that the prior treats alike, but not their names. Only answers, rewards
//! and the start belief tell those, so the posterior has a mode for each naming that they allow. Sweeps never pass from
//! one such mode to another. These moves do, and without them the draws would all agree on names that nothing has confirmed.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::chain::Target;
use super::split::{lookalikes, recast};
use crate::learn::filter::RewardSensor;
use crate::learn::prior::{Block, FLOOR, Prior};
use crate::learn::random::Rng;
use crate::pomdp::{Element, State};

/// The newest segments with answers that are looked at. The whole likelihood has the last word anyway.
const MOST_SEGMENTS: usize = 64;

/// What the answers say of each way to name the states of one θ.
pub struct Namings {
    /// Sets of two or more states that only answers tell apart.
    classes: Vec<Vec<State>>,
    /// For each name that an answer gave, the log-likelihood of those answers if each state bore it.
    fits: BTreeMap<State, Vec<f32>>,
}

impl Namings {
    pub fn of(target: &Target, theta: &[f64]) -> Self {
        let (prior, classes) = (target.prior(), told_apart_by_answers_alone(target, theta));
        let (mut smoother, mut fits) = (target.likelihood.smoother(theta), BTreeMap::<_, Vec<f32>>::new());
        let answered =
            target.data.segments.iter().filter(|segment| !segment.evidence.is_empty() && !classes.is_empty());
        for segment in answered.take(MOST_SEGMENTS) {
            smoother.filter_from(segment, None, false, true);
            let note = |position: usize, belief: &[Block]| {
                let named = segment.evidence_at(position).filter(|_| segment.owns(position));
                for (name, share) in named.into_iter().flat_map(|evidence| evidence.shares()) {
                    let fits = fits.entry(name).or_insert_with(|| vec![0.0; prior.layout().states]);
                    for (fit, p) in fits.iter_mut().zip(belief.as_flattened()) {
                        *fit += share as f32 * p.max(FLOOR).ln();
                    }
                }
            };
            smoother.smooth(segment, note, |_, _| {});
        }
        Self { classes, fits }
    }

    /// θ under a naming that is drawn from the posterior, or `None` if that is its own.
    ///
    /// Many swaps are tried against the answers alone, which costs next to nothing. One Metropolis step by the whole
    /// likelihood then corrects for that (Liu's surrogate transition method).
    pub fn draw(&self, target: &Target, theta: &[f64], rng: &mut Rng) -> Option<Vec<f64>> {
        let (proposal, gain) = self.propose(target.prior(), theta, false, rng)?;
        (rng.random::<f64>().ln() < target.score(&proposal) - target.score(theta) - gain).then_some(proposal)
    }

    /// θ under a naming that is clearly likelier than its own, if the answers suggest one.
    pub fn improve(&self, target: &Target, theta: &[f64], rng: &mut Rng) -> Option<Vec<f64>> {
        let (proposal, _) = self.propose(target.prior(), theta, true, rng)?;
        is_accepted(target.score(&proposal) - target.score(theta), true, rng).then_some(proposal)
    }

    /// θ after the swaps that the answers accept, if that renames any state, and what the answers gain by them.
    fn propose(&self, prior: &Prior, theta: &[f64], greedy: bool, rng: &mut Rng) -> Option<(Vec<f64>, f64)> {
        let (mut names, mut gain): (Vec<State>, _) = (prior.mean_model().spaces().states.iter().collect(), 0.0);
        let fit = |state: State, name: State| self.fits.get(&name).map_or(0.0, |fits| f64::from(fits[state.index()]));
        for class in &self.classes {
            // Each pair of a small class is tried about four times.
            for _ in 0..2 * class.len() * class.len().min(32) {
                let [one, other] = class.sample_array(rng)?;
                let (first, second) = (names[one.index()], names[other.index()]);
                let swap = fit(one, second) + fit(other, first) - fit(one, first) - fit(other, second);
                if is_accepted(swap, greedy, rng) {
                    names.swap(one.index(), other.index());
                    gain += swap;
                }
            }
        }
        names.iter().enumerate().any(|own| own.0 != own.1.index()).then(|| (renamed(prior, theta, &names), gain))
    }
}

/// The prior's classes of states that are alike, parted further by the start belief, and by rewards where those are felt.
fn told_apart_by_answers_alone(target: &Target, theta: &[f64]) -> Vec<Vec<State>> {
    let (prior, model) = (target.prior(), target.prior().mean_model());
    let is_felt = target.likelihood.calibration.rewards != RewardSensor::default()
        && prior.fidelity().is_some_and(|at| theta[at] > theta[at + 1]);
    let mut classes = BTreeMap::<_, Vec<State>>::new();
    for (at, class) in prior.exchangeable().iter().enumerate() {
        for &state in class {
            let levels = model.spaces().actions.iter().filter_map(|action| prior.reward_levels().get(action));
            let rewards: Vec<u8> = levels.filter(|_| is_felt).map(|levels| levels.of_state[state.index()]).collect();
            let start = (model.start().probability(state) as f32).to_bits();
            classes.entry((at, start, rewards)).or_default().push(state);
        }
    }
    classes.into_values().filter(|class| class.len() > 1).collect()
}

/// Steps that each swap the names of two states which the prior cannot tell apart, judged by the whole likelihood.
/// Returns θ if any was accepted. When `greedy`, only a clear gain is.
pub fn swap_labels(target: &Target, theta: &[f64], tries: usize, greedy: bool, rng: &mut Rng) -> Option<Vec<f64>> {
    let (prior, mut current, mut score) = (target.prior(), None::<Vec<f64>>, None);
    for _ in 0..tries {
        let [one, other] = lookalikes(prior, rng)?;
        let mut names: Vec<State> = prior.mean_model().spaces().states.iter().collect();
        names.swap(one.index(), other.index());
        let proposal = renamed(prior, current.as_deref().unwrap_or(theta), &names);
        let (old, new) = (*score.get_or_insert_with(|| target.score(theta)), target.score(&proposal));
        if is_accepted(new - old, greedy, rng) {
            (current, score) = (Some(proposal), Some(new));
        }
    }
    current
}

/// Barker's rule, unless `greedy`. Under Metropolis's own, an even number of tries would always undo a swap between equals.
fn is_accepted(ln_ratio: f64, greedy: bool, rng: &mut Rng) -> bool {
    /// In nats. Less would let rounding turn the leading chain round.
    const CLEAR_GAIN: f64 = 0.5;
    if greedy { ln_ratio > CLEAR_GAIN } else { rng.random::<f64>() * (1.0 + (-ln_ratio).exp()) < 1.0 }
}

fn renamed(prior: &Prior, theta: &[f64], names: &[State]) -> Vec<f64> {
    recast(prior, theta, &names.iter().map(|&name| vec![name]).collect::<Vec<_>>(), None)
}
