//! A learner's settings as JSON and as flags.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::learn::{ActionRule, Method, Pace, Planner, QueryRule, Settings};
use crate::pomdp::{Fault, Faults, Spaces};

/// Each candidate costs a solve, and a belief update on every step.
const MOST_CANDIDATES: i32 = 200;

/// How an experiment learns. Every field has a default that suits most problems.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(deny_unknown_fields)]
pub struct LearnerSettings {
    /// How the posterior is worked out [default: smoothed]
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub method: Option<Method>,
    /// How many models are drawn and solved [default: 20]
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, minimum = 1, maximum = 200)]
    pub candidates: Option<i32>,
    /// How each candidate is solved [default: point_based]
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub planner: Option<Planner>,
    /// How an action is picked while learning [default: sample]
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub action_rule: Option<ActionRule>,
    /// When the oracle is asked [default: auto]
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub query_rule: Option<QueryRule>,
    /// The share of its evidence that a Dirichlet keeps with each new count, such as 0.999. Left
    /// out, `smoothed` forgets only when it detects a change; 1 never forgets.
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, exclusive_minimum = 0, maximum = 1)]
    pub decay: Option<f64>,
    /// For `classic`: what a step without an answer counts for, from 0 to 1 [default: 0.05]
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, minimum = 0, maximum = 1)]
    pub unanswered_rate: Option<f64>,
    /// Whether reported rewards tell of the state, as far as they are found to follow the model's [default: true]
    #[cfg_attr(feature = "cli", arg(long, value_name = "BOOL"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub reward_evidence: Option<bool>,
    /// Actions too risky to try just to learn
    #[cfg_attr(feature = "cli", arg(long, value_name = "ACTION"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub never_explore: Option<Vec<String>>,
}

/// What the oracle may be asked, at what price, and how far it is trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(deny_unknown_fields)]
pub struct OracleSettings {
    /// The most queries to ask. Declined and expired ones do not count.
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, minimum = 0)]
    pub budget: Option<i64>,
    /// The price of one query, in reward units [default: derived from the rewards' scale]
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, minimum = 0)]
    pub cost: Option<f64>,
    /// The chance that an answer is right, for answers that state none
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, exclusive_minimum = 0, maximum = 1)]
    pub reliability: Option<f64>,
    /// Whether queries may be about any earlier step, as suits a person with a video [default: false]
    #[cfg_attr(feature = "cli", arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub hindsight: Option<bool>,
}

/// The settings for learning from a log, or scoring one. `reliability` is for states that the log gives none for.
pub fn for_log(
    spaces: &Spaces,
    learner: &LearnerSettings,
    reliability: Option<f64>,
    seed: u64,
) -> Result<Settings, Faults> {
    resolve(spaces, learner, &OracleSettings { reliability, ..OracleSettings::default() }, Pace::Lockstep, seed)
}

/// Checks settings against a model's names. Faults point under `/learner` and `/oracle`.
pub fn resolve(
    spaces: &Spaces,
    learner: &LearnerSettings,
    oracle: &OracleSettings,
    pace: Pace,
    seed: u64,
) -> Result<Settings, Faults> {
    let defaults = Settings::default();
    let mut faults = Faults::default();
    let mut require = |holds: bool, pointer: &str, message: &str| {
        if !holds {
            faults.push(Fault::at(pointer, message));
        }
    };
    let is_share = |share: f64| share > 0.0 && share <= 1.0;
    require(
        learner.candidates.is_none_or(|k| (1..=MOST_CANDIDATES).contains(&k)),
        "/learner/candidates",
        &format!("candidates must be from 1 to {MOST_CANDIDATES}"),
    );
    require(learner.decay.is_none_or(is_share), "/learner/decay", "decay must be above 0 and at most 1");
    require(
        learner.unanswered_rate.is_none_or(|rate| (0.0..=1.0).contains(&rate)),
        "/learner/unanswered_rate",
        "unanswered_rate must be from 0 to 1",
    );
    require(oracle.budget.is_none_or(|b| b >= 0), "/oracle/budget", "the budget must not be negative");
    require(
        oracle.cost.is_none_or(|cost| cost >= 0.0 && cost.is_finite()),
        "/oracle/cost",
        "the cost must be finite and not negative",
    );
    require(
        oracle.reliability.is_none_or(is_share),
        "/oracle/reliability",
        "reliability must be above 0 and at most 1",
    );
    let risky = learner.never_explore.iter().flatten().enumerate().filter_map(|(at, name)| {
        faults.note(spaces.actions.find(name).map_err(|cause| Fault::at(format!("/learner/never_explore/{at}"), cause)))
    });
    let settings = Settings {
        method: learner.method.unwrap_or(defaults.method),
        candidates: learner.candidates.map_or(defaults.candidates, |k| k as usize),
        planner: learner.planner.unwrap_or(defaults.planner),
        action_rule: learner.action_rule.unwrap_or(defaults.action_rule),
        query_rule: learner.query_rule.unwrap_or(defaults.query_rule),
        decay: learner.decay,
        unanswered_rate: learner.unanswered_rate.unwrap_or(defaults.unanswered_rate),
        reward_evidence: learner.reward_evidence.unwrap_or(defaults.reward_evidence),
        never_explore: risky.collect(),
        budget: oracle.budget.map(|budget| budget as u64),
        hindsight: oracle.hindsight.unwrap_or(defaults.hindsight),
        cost: oracle.cost,
        reliability: oracle.reliability,
        pace,
        seed,
    };
    faults.or(settings)
}
