//! What a user may choose about learning.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::pomdp::{Action, Element, Fault, Model, Spaces};

macro_rules! choice {
    ($(#[$attribute:meta])* $name:ident { $($variants:tt)* }) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
        $(#[$attribute])*
        pub enum $name { $($variants)* }
    };
}

choice! {
    /// How the posterior is worked out.
    Method {
        /// From all steps, with each answer informing the steps before and after it.
        #[default]
        Smoothed,
        /// MEDUSA as published: forward in time, and mostly from answered steps.
        Classic,
    }
}

choice! {
    /// How an action is picked while learning.
    ActionRule {
        /// The best action of one candidate, drawn by weight. `smoothed` keeps to one candidate
        /// for as many steps as the discount looks ahead.
        #[default]
        Sample,
        /// The action with the highest value in any candidate.
        Highest,
        /// Drawn by the Boltzmann distribution over the actions' mean values.
        Boltzmann,
    }
}

choice! {
    /// When the oracle is asked. No rule but `always` asks for a state that is already known.
    QueryRule {
        /// When an answer is worth its cost, spreading any budget over the run.
        #[default]
        Auto,
        /// At every step that has no answer yet.
        Always,
        /// Not at all.
        Never,
        /// When the candidates' best actions differ.
        Actions,
        /// When the candidates' values differ.
        Values,
        /// When the candidates' beliefs differ.
        Beliefs,
        /// When what the last answer told has been lost.
        Lost,
    }
}

choice! {
    /// How each candidate is solved.
    Planner {
        /// Point-based value iteration.
        #[default]
        PointBased,
        /// QMDP: much quicker, but it never acts just to gather information.
        Qmdp,
    }
}

choice! {
    /// Whether steps wait for the solver.
    Pace {
        /// A step never waits.
        #[default]
        Realtime,
        /// A step waits for the work that is due, so the same seed and calls give the same replies.
        Lockstep,
    }
}

/// A learner's settings, checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub method: Method,
    pub candidates: usize,
    pub planner: Planner,
    pub action_rule: ActionRule,
    pub query_rule: QueryRule,
    /// The share of its evidence that a Dirichlet keeps with each new count.
    pub decay: Option<f64>,
    /// What a step without an answer counts for in `classic`, where an answered one counts 1.
    pub unanswered_rate: f64,
    /// Whether reported rewards tell `smoothed` of the state, as far as they are found to follow the model's.
    pub reward_evidence: bool,
    /// Actions that are advised only when they are best for the posterior as a whole.
    pub never_explore: Vec<Action>,
    /// The most queries to ask.
    pub budget: Option<u64>,
    /// Whether `auto` asks about earlier steps, rather than the present one.
    pub hindsight: bool,
    /// The price of a query, where it is not derived from the rewards.
    pub cost: Option<f64>,
    /// The chance that an answer is right, where it is not the method's default.
    pub reliability: Option<f64>,
    pub pace: Pace,
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            candidates: 20,
            planner: Planner::default(),
            action_rule: ActionRule::default(),
            query_rule: QueryRule::default(),
            decay: None,
            unanswered_rate: 0.05,
            reward_evidence: true,
            never_explore: Vec::new(),
            budget: None,
            hindsight: false,
            cost: None,
            reliability: None,
            pace: Pace::default(),
            seed: 0,
        }
    }
}

impl Settings {
    /// Refuses settings that a learner cannot work with.
    pub(super) fn check(&self, spaces: &Spaces) -> Result<(), Fault> {
        let is_share = |share: f64| share > 0.0 && share <= 1.0;
        let tests = [
            (self.candidates > 0, "there must be a candidate"),
            (self.decay.is_none_or(is_share), "decay must be above 0 and at most 1"),
            ((0.0..=1.0).contains(&self.unanswered_rate), "unanswered_rate must be from 0 to 1"),
            (self.cost.is_none_or(|cost| cost >= 0.0 && cost.is_finite()), "the cost must be finite and not negative"),
            (self.reliability.is_none_or(is_share), "reliability must be above 0 and at most 1"),
            (
                self.never_explore.iter().all(|action| action.index() < spaces.actions.count()),
                "the model has no such action",
            ),
        ];
        tests.into_iter().find(|test| !test.0).map_or(Ok(()), |failed| Err(Fault::new(failed.1)))
    }

    /// The price of one query: by default, a tenth of the range of the model's rewards.
    pub fn query_cost(&self, model: &Model) -> f64 {
        self.cost.unwrap_or_else(|| 0.1 * reward_scale(model))
    }

    /// The chance that an answer which states none is right.
    ///
    /// `smoothed` allows for a rare slip, so that enough other evidence can overrule one answer.
    pub fn answer_reliability(&self) -> f64 {
        self.reliability.unwrap_or(match self.method {
            Method::Smoothed => 0.998,
            Method::Classic => 1.0,
        })
    }
}

/// The range of a model's expected rewards. Where those are all the same, as when the rewards follow
/// the next state and a blank prior makes all states lead alike, it is the largest reward given, or 1.
pub(super) fn reward_scale(model: &Model) -> f64 {
    let (lowest, highest) = model.reward_range();
    let largest = model.rewards().rules().iter().fold(0.0, |largest, rule| rule.reward.abs().max(largest));
    [highest - lowest, largest].into_iter().find(|&scale| scale > 1e-9 * largest).unwrap_or(1.0)
}
