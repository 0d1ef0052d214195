//! The rules that pick an action.

use super::opinion::{Opinions, highest};
use super::prior::{Prior, RowKey};
use super::random::{choose, softmax};
use super::regret::Regret;
use super::settings::{ActionRule, Method, Settings};
use crate::pomdp::{Action, Element};

/// Boltzmann's temperature, as a share of the range of rewards.
const TEMPERATURE: f64 = 0.02;
/// A candidate's vote falls by a factor of e for each such share of the range of rewards that it
/// expects of its action beyond what the posterior does. Rewards are no evidence, so a bet that
/// the others reject, such as a mirror image's on the wrong door, would teach nothing.
const GAMBLE: f64 = 0.1;
/// The chance of trying an action for its own sake when nothing at all is known of it. Drawn models
/// explore what they hope for; this reaches the actions that they all dismiss.
const CURIOSITY: f64 = 0.12;
/// While regret is above this share of the stakes, the last action may be repeated as a probe.
const PROBING_REGRET: f64 = 0.05;
/// A probe has at most this chance. It falls with the probe's cost, as in a Boltzmann distribution
/// whose temperature is a multiple of the regret in a step, up to a share of the range of rewards.
/// Hotter learns sooner, and earns less meanwhile.
const PROBE_SHARE: f64 = 0.8;
const PROBE_HEAT: f64 = 20.0;
const HOTTEST_PROBE: f64 = 0.03;
/// A probe that was just taken gains this many temperatures, so that some go on for long.
const PERSISTENCE: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub action: Action,
    pub probability: f64,
    pub exploratory: bool,
}

pub struct Actor<'a> {
    pub prior: &'a Prior,
    pub settings: &'a Settings,
    pub opinions: &'a Opinions<'a>,
    /// From [`unfamiliarity`], for a learner that is curious.
    pub unfamiliarity: Option<&'a [f32]>,
    pub reward_range: f64,
    /// None at all, for a learner that does not probe.
    pub regret: Regret,
    /// The last step's action, and whether it was exploratory.
    pub last: Option<(Action, bool)>,
    /// What would have been best without the answer about this step, if there is one.
    pub unanswered: Option<Action>,
}

impl Actor<'_> {
    /// The best action for the posterior as a whole.
    pub fn exploit(&self, allowed: &[Action]) -> Choice {
        Choice { action: self.opinions.consensus(allowed), probability: 1.0, exploratory: false }
    }

    /// An action by the experiment's rule, at `quantile` of its distribution.
    pub fn explore(&self, allowed: &[Action], quantile: f32) -> Choice {
        let is_risky = |action: &Action| self.settings.never_explore.contains(action);
        let mut chances = self.chances(allowed);
        if allowed.iter().any(|action| is_risky(action) && chances[action.index()] > 0.0) {
            let best = self.opinions.consensus(allowed);
            let safe: Vec<Action> =
                allowed.iter().copied().filter(|action| *action == best || !is_risky(action)).collect();
            chances = self.chances(&safe);
        }
        let favourite = highest(allowed, &chances);
        let harmless: Vec<Action> = allowed.iter().copied().filter(|action| !is_risky(action)).collect();
        self.add_probe(&harmless, favourite, &mut chances);
        self.add_curiosity(harmless.into_iter(), &mut chances);
        let action = choose(&chances, quantile).map_or(favourite, Action::new);
        Choice { action, probability: chances[action.index()].min(1.0), exploratory: action != favourite }
    }

    /// The rule's chance of giving each action.
    fn chances(&self, actions: &[Action]) -> Vec<f64> {
        let mut chances = vec![0.0; self.prior.mean_model().spaces().actions.count()];
        match self.settings.action_rule {
            ActionRule::Sample => self.vote(actions, &mut chances),
            ActionRule::Highest => {
                let mut peaks = vec![f64::NEG_INFINITY; chances.len()];
                for opinion in &self.opinions.all {
                    peaks.iter_mut().zip(opinion.values()).for_each(|(peak, value)| *peak = peak.max(*value));
                }
                chances[highest(actions, &peaks).index()] = 1.0;
            }
            ActionRule::Boltzmann => {
                let (means, temperature) = (self.opinions.mean_values(), TEMPERATURE * self.reward_range);
                let weights = softmax(actions.iter().map(|action| means[action.index()] / temperature));
                actions.iter().zip(weights).for_each(|(action, weight)| chances[action.index()] = weight);
            }
        }
        chances
    }

    /// Gives each candidate's choice its weight. `smoothed` heeds a candidate less where it gambles.
    fn vote(&self, actions: &[Action], chances: &mut [f64]) {
        /// Keeps a vote from vanishing, in case all are gambles.
        const MOST_DAMPING: f64 = 30.0;
        let votes = self.opinions.weighty().map(|(weight, opinion)| (weight, opinion, opinion.best_among(actions)));
        votes.clone().for_each(|(weight, _, action)| chances[action.index()] += weight);
        if self.settings.method == Method::Classic || chances.iter().filter(|&&chance| chance > 0.0).count() == 1 {
            return;
        }
        chances.fill(0.0);
        for (weight, opinion, action) in votes {
            let gamble = self.opinions.optimism(opinion, action) / (GAMBLE * self.reward_range);
            chances[action.index()] += weight * (-gamble.clamp(0.0, MOST_DAMPING)).exp();
        }
        let total: f64 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance /= total);
    }

    /// Moves some chance to one of two actions, if that costs little. The first is what the robot
    /// would do without the oracle, as it will have to in the end. The second is the last action again:
    /// only a long run of one action tells a noisy sensor from a state that moves.
    fn add_probe(&self, actions: &[Action], favourite: Action, chances: &mut [f64]) {
        let temperature = (PROBE_HEAT * self.regret.beyond(PROBING_REGRET)).min(HOTTEST_PROBE * self.reward_range);
        let mut probes = self.unanswered.map(|action| (action, true)).into_iter().chain(self.last);
        let found = probes.find(|(action, _)| temperature > 0.0 && *action != favourite && actions.contains(action));
        let Some((probe, persists)) = found else { return };
        let cost = self.opinions.heaviest().advantage(favourite, probe) / temperature;
        let share = PROBE_SHARE / (1.0 + (cost - if persists { PERSISTENCE } else { 0.0 }).exp());
        chances.iter_mut().for_each(|chance| *chance *= 1.0 - share);
        chances[probe.index()] += share;
    }

    /// Moves some chance to the actions whose rows, in the likely states, the data have hardly touched.
    fn add_curiosity(&self, actions: impl Iterator<Item = Action>, chances: &mut [f64]) {
        let Some(unfamiliarity) = self.unfamiliarity else { return };
        let states = self.prior.layout().states;
        let interest = |action: Action| {
            let rows = &unfamiliarity[action.index() * states..][..states];
            f64::from(rows.iter().zip(&self.opinions.belief).map(|(row, p)| row * p).sum::<f32>()).powi(2)
        };
        let interests: Vec<(Action, f64)> = actions.map(|action| (action, interest(action))).collect();
        let total: f64 = interests.iter().map(|interest| interest.1).sum();
        let share = CURIOSITY * interests.iter().fold(0.0, |most, interest| interest.1.max(most));
        if share > 0.0 {
            chances.iter_mut().for_each(|chance| *chance *= 1.0 - share);
            interests.iter().for_each(|(action, interest)| chances[action.index()] += share * interest / total);
        }
    }
}

/// For each action and state, from 0 to 1, how little is known of its least known Dirichlet.
pub fn unfamiliarity(prior: &Prior, counts: &[f64]) -> Vec<f32> {
    let of_dirichlet = |group: std::ops::Range<usize>| {
        let (given, now): (f64, f64) = (prior.counts()[group.clone()].iter().sum(), counts[group.clone()].iter().sum());
        // A flat prior's counts say nothing, but any beyond one for each outcome do.
        ((given + 1.0).min(group.len() as f64 - 1.0) / (now + 1.0)) as f32
    };
    let dirichlets: Vec<f32> = prior.groups().map(of_dirichlet).collect();
    let spaces = prior.mean_model().spaces();
    let mut rows = vec![0.0f32; spaces.rows()];
    for row in prior.rows() {
        if let RowKey::Transition(action, state) | RowKey::Observation(action, state) = row.key {
            let own = &mut rows[spaces.row(action, state)];
            *own = row.factors.iter().fold(*own, |least_known, &factor| least_known.max(dirichlets[factor]));
        }
    }
    rows
}
