//! The rules that decide when the oracle is asked.
//!
//! `auto` is Poisson sampling: each step brings a query with a chance that is the pace times its
//! [acquisition score](super::acquisition) squared, over the usual square. The pace follows from the
//! queries spent alone, so neither a restart nor an import can upset it.

use std::sync::Arc;

use statrs::statistics::Statistics;

use super::acquisition::{Acquisition, MOST_WEIGHT};
use super::reason::Reason;
use crate::learn::ensemble::{Vote, Votes};
use crate::learn::settings::{QueryRule, Settings};

/// A state this likely is known, and asking for it brings nothing.
const KNOWN: f32 = 0.9999;
/// For `actions`: the share of candidates that must differ from the rest.
const DISSENT: f64 = 0.15;
/// For `values`: the standard deviation that counts as differing, as a share of the range of rewards.
const VALUE_SPREAD: f64 = 0.05;
/// For `beliefs`: the disagreement that counts as differing, in nats.
const BELIEF_SPREAD: f64 = 0.03;
/// For `lost`: the last answer is lost when no state is this likely.
const STILL_KNOWN: f32 = 0.8;

/// With no budget, the mean steps between queries when asking is quickest.
const SHORTEST_GAP: f64 = 10.0;
/// The steps over which what is left of a budget is spread, at the first query. It grows with the root of
/// those spent, so that the first come soon, while mirror images tie, and the last wait for a good model.
const LIVE_SPAN: f64 = 180.0;
/// In hindsight, a budget of one falls by a factor of e in this many steps, and a larger one in this
/// times its fourth root. No step is lost by waiting, and the choice grows.
const HINDSIGHT_SPAN: f64 = 600.0;
/// The steps for which a change stays the reason.
const RECENT_CHANGE: u64 = 1_000;
/// Steps alone never teach rewards that go unreported, so an action is reckoned to pay back over at least this many.
const PREFERENCE_STEPS: u64 = 1_000;
/// The mean gap between audits is this share of the steps so far, and at least so many.
const AUDIT_GAP: (f64, f64) = (0.7, 100.0);
/// At a price above this many times the range of rewards, only regret can justify a query.
const DEAREST: f64 = 20.0;

/// All that a decision to ask rests on.
pub struct Situation<'a> {
    pub settings: &'a Settings,
    pub votes: &'a Votes<'a>,
    pub standpoint: &'a Standpoint,
}

/// The part of that which is the same in all episodes.
pub struct Standpoint {
    pub acquisition: Arc<Acquisition>,
    /// With hindsight, the information in the question that is next.
    pub next_question: Option<f64>,
    /// The experiment's steps and queries so far.
    pub steps: u64,
    pub spent: u64,
    /// The steps since the world last changed, and whether it has.
    pub age: (u64, bool),
    /// What the policy of the posterior's mean loses in a step.
    pub regret: f64,
    /// Whether a rewarded state has yet to be named.
    pub unnamed: bool,
    pub price: f64,
    pub reward_range: f64,
}

impl Situation<'_> {
    /// Why to ask, if at all. `chance` is uniform in [0, 1).
    pub fn decide(&self, chance: f64) -> Option<Reason> {
        let (votes, surest) = (self.votes, self.votes.belief.iter().copied().fold(0.0, f32::max));
        let Standpoint { acquisition, reward_range, .. } = self.standpoint;
        match self.settings.query_rule {
            QueryRule::Always => Some(Reason::Always),
            QueryRule::Never => None,
            QueryRule::Auto => self.prefer(1.0 - chance).or_else(|| match self.settings.hindsight {
                _ if acquisition.doubts_rewards && !acquisition.has_rows => None,
                true => self.look_back(chance),
                false => self.sample(chance),
            }),
            _ if surest >= KNOWN => None,
            QueryRule::Actions => actions_differ(votes).then_some(Reason::ActionsDiffer),
            QueryRule::Values => (votes.all.iter().map(Vote::value).population_std_dev() > VALUE_SPREAD * reward_range)
                .then_some(Reason::ValuesDiffer),
            QueryRule::Beliefs => (votes.disagreement() > BELIEF_SPREAD).then_some(Reason::BeliefsDiffer),
            QueryRule::Lost => (surest < STILL_KNOWN).then_some(Reason::Lost),
        }
    }

    /// While rewards are in doubt, the oracle's action is worth what it tells of which candidate is right.
    fn prefer(&self, chance: f64) -> Option<Reason> {
        let dissent = self.standpoint.acquisition.doubts_rewards.then(|| self.votes.dissent())?;
        let is_worth = self.is_worth(dissent, self.standpoint.age.0.max(PREFERENCE_STEPS));
        (chance < self.pace() * MOST_WEIGHT * dissent.powi(2) && is_worth).then_some(Reason::Preference)
    }

    fn sample(&self, chance: f64) -> Option<Reason> {
        let Standpoint { acquisition, age, unnamed, .. } = self.standpoint;
        if chance >= MOST_WEIGHT * self.pace() || self.votes.belief.iter().filter(|&&p| p > 0.0).count() == 1 {
            return None;
        }
        let disagreement = self.votes.disagreement();
        let weight = (disagreement.powi(2) + 1e-9) / (acquisition.usual + 1e-9);
        let reason = match *age {
            (age, true) if age < RECENT_CHANGE => Reason::WorldChanged,
            _ if *unnamed => Reason::UnnamedState,
            _ => Reason::BeliefsDiffer,
        };
        match self.is_worth(acquisition.residual * disagreement, age.0) {
            true => (chance < self.pace() * weight).then_some(reason),
            false => self.is_audited(chance).then_some(Reason::Audit),
        }
    }

    fn look_back(&self, chance: f64) -> Option<Reason> {
        let Standpoint { next_question, steps, spent, age, .. } = *self.standpoint;
        let span = |budget: u64| HINDSIGHT_SPAN * (budget.max(1) as f64).powf(0.25);
        let allowed = |budget: u64| (budget as f64 + 1.0) * (1.0 - (-(steps as f64) / span(budget)).exp());
        let is_due =
            chance < self.pace() && self.settings.budget.is_none_or(|budget| allowed(budget) >= spent as f64 + 1.0);
        (is_due && (self.is_worth(next_question?, age.0) || self.is_audited(chance))).then_some(Reason::Hindsight)
    }

    /// An answer that tells I nats of d parameters narrows their variances by a share of about 2 I / d,
    /// and regret goes with the variance. After t `steps`, that is as much as 2 I t / d more steps would
    /// have brought for nothing, so the answer saves the regret of that many.
    fn is_worth(&self, information: f64, steps: u64) -> bool {
        let Standpoint { ref acquisition, regret, unnamed, price, .. } = *self.standpoint;
        // A budget with no price is there to be used.
        let free = self.settings.budget.is_some() && self.settings.cost.is_none();
        let worth = regret * steps as f64 * 2.0 * information / acquisition.parameters.max(2) as f64;
        free || worth > price || (unnamed && self.is_affordable())
    }

    /// An audit is for what all candidates have wrong, so it takes no notice of their disagreement.
    fn is_audited(&self, chance: f64) -> bool {
        let gap = (AUDIT_GAP.0 * self.standpoint.age.0 as f64).max(AUDIT_GAP.1);
        self.is_affordable() && chance < self.pace().min(gap.recip())
    }

    fn is_affordable(&self) -> bool {
        self.standpoint.price < DEAREST * self.standpoint.reward_range
    }

    /// Queries a step. Counting one more than is left of a budget keeps the last from waiting for ever.
    fn pace(&self) -> f64 {
        let spent = self.standpoint.spent;
        match self.settings.budget.filter(|_| !self.settings.hindsight) {
            Some(budget) => (budget + 1).saturating_sub(spent) as f64 / (LIVE_SPAN * (2.0 * spent as f64 + 1.0).sqrt()),
            None => SHORTEST_GAP.recip(),
        }
    }
}

fn actions_differ(votes: &Votes) -> bool {
    let mut actions: Vec<_> = votes.all.iter().map(|vote| vote.choice).collect();
    actions.sort_unstable();
    let majority = actions.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0);
    (actions.len() - majority) as f64 >= DISSENT * actions.len() as f64
}
