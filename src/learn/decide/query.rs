//! The rules that decide when the oracle is asked.
//!
//! `auto` is Poisson sampling: each step brings a query with a chance that is the pace times its
//! [acquisition score](super::acquisition) squared, over the usual square. The pace follows from the
//! queries spent alone, so neither a restart nor an import can upset it.

use super::acquisition::Acquisition;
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
/// A budget is about three quarters spent after this many steps, plus so many for each query in it.
const BUDGET_SPAN: (f64, f64) = (300.0, 12.0);
/// Hindsight takes this many times as long, since no step is lost by waiting, and the choice grows.
const HINDSIGHT_SPAN: f64 = 3.0;
/// The steps over which an answer is reckoned to pay back. A change stays the reason for as long.
const PAYBACK_STEPS: f64 = 1_000.0;
/// The mean gap between audits is this share of the steps so far, and at least so many.
const AUDIT_GAP: (f64, f64) = (0.7, 100.0);
/// At a price above this many times the range of rewards, only regret can justify a query.
const DEAREST: f64 = 20.0;

/// All that a decision to ask rests on.
pub struct Situation<'a> {
    pub settings: &'a Settings,
    pub votes: &'a Votes<'a>,
    pub acquisition: &'a Acquisition,
    /// The experiment's queries so far.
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
        match self.settings.query_rule {
            QueryRule::Always => Some(Reason::Always),
            QueryRule::Never => None,
            QueryRule::Auto if self.settings.hindsight => self.look_back(chance),
            QueryRule::Auto => self.sample(chance),
            _ if surest >= KNOWN => None,
            QueryRule::Actions => actions_differ(votes).then_some(Reason::ActionsDiffer),
            QueryRule::Values => {
                (value_spread(votes) > VALUE_SPREAD * self.reward_range).then_some(Reason::ValuesDiffer)
            }
            QueryRule::Beliefs => (votes.disagreement() > BELIEF_SPREAD).then_some(Reason::BeliefsDiffer),
            QueryRule::Lost => (surest < STILL_KNOWN).then_some(Reason::Lost),
        }
    }

    fn sample(&self, chance: f64) -> Option<Reason> {
        /// No step's chance is more than this many times the pace. Most steps are spared their score by that.
        const MOST_WEIGHT: f64 = 8.0;
        if chance >= MOST_WEIGHT * self.pace() || self.votes.belief.iter().filter(|&&p| p > 0.0).count() == 1 {
            return None;
        }
        let (disagreement, naming) = (self.votes.disagreement(), self.acquisition.naming(&self.votes.belief));
        let weight = ((disagreement + naming).powi(2) + 1e-9) / (self.acquisition.usual + 1e-9);
        let reason = match self.age {
            (age, true) if (age as f64) < PAYBACK_STEPS => Reason::WorldChanged,
            _ if naming > disagreement => Reason::UnnamedState,
            _ => Reason::BeliefsDiffer,
        };
        // What later steps bring anyway makes the answer both tell less, and matter for less long.
        self.justify(
            chance / weight.min(MOST_WEIGHT),
            self.acquisition.residual.powi(2) * disagreement + naming,
            reason,
        )
    }

    fn look_back(&self, chance: f64) -> Option<Reason> {
        let information = self.acquisition.questions.last()?.information;
        self.justify(chance, information, Reason::Hindsight).map(|_| Reason::Hindsight)
    }

    /// An answer that tells `information` nats narrows the posterior's variance by about that share,
    /// and regret goes with the variance.
    fn justify(&self, chance: f64, information: f64, reason: Reason) -> Option<Reason> {
        // A budget with no price is there to be used.
        let free = self.settings.budget.is_some() && self.settings.cost.is_none();
        let affordable = self.price < DEAREST * self.reward_range;
        let worth = self.regret * PAYBACK_STEPS * information;
        if chance >= self.pace() {
            None
        } else if free || worth > self.price || (self.unnamed && affordable) {
            Some(reason)
        } else {
            (affordable && chance * (AUDIT_GAP.0 * self.age.0 as f64).max(AUDIT_GAP.1) < 1.0).then_some(Reason::Audit)
        }
    }

    /// Queries a step. A budget B is spent as B (1 − (1 + t / span)⁻²), so that a good part has been
    /// used whenever the run ends. Rounding B up by one keeps the last query from waiting for ever.
    fn pace(&self) -> f64 {
        let Some(budget) = self.settings.budget.map(|budget| budget as f64) else { return SHORTEST_GAP.recip() };
        let span =
            (BUDGET_SPAN.0 + BUDGET_SPAN.1 * budget) * if self.settings.hindsight { HINDSIGHT_SPAN } else { 1.0 };
        let left = (1.0 - self.spent as f64 / (budget + 1.0)).max(0.0);
        2.0 * (budget + 1.0) / span * left * left.sqrt()
    }
}

fn actions_differ(votes: &Votes) -> bool {
    let mut actions: Vec<_> = votes.all.iter().map(|vote| vote.choice).collect();
    actions.sort_unstable();
    let majority = actions.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0);
    (actions.len() - majority) as f64 >= DISSENT * actions.len() as f64
}

fn value_spread(votes: &Votes) -> f64 {
    let (values, count) = (votes.all.iter().map(Vote::value), votes.all.len() as f64);
    let mean = values.clone().sum::<f64>() / count;
    (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()
}
