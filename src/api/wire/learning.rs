//! What has been learned.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::posterior::changes;
use super::{WorldChange, bounded, list, timestamp};
use crate::api::Reply;
use crate::api::extract::bad_option;
use crate::domain::Record;
use crate::format::evidence::by_name;
use crate::format::json::Weights;
use crate::learn::{self, Prior};
use crate::pomdp::Spaces;

const USUAL_POINTS: i32 = 200;

/// How far learning has come.
#[derive(Serialize, ToSchema)]
pub struct Progress {
    /// The return to expect of the exported policy, from the start belief.
    pub value: f64,
    /// About the return that knowing the model would add.
    pub regret: f64,
    /// Whether more knowledge would hardly change the decisions.
    pub enough: bool,
    /// Why it is not enough: `unread`, `untouched`, `poor_fit`, `unnamed_states`, `regret` or `nothing_gained`.
    pub obstacles: Vec<Finding>,
    /// Where the model does not fit the data: `impossible_observation`, `poor_forecast` or `surprising_answers`.
    pub warnings: Vec<Finding>,
    /// How many steps the candidates have yet to learn from.
    pub lag: i64,
    pub changes: Vec<WorldChange>,
}

/// Something that the learner has to say, as a code and in words. More codes may be added.
#[derive(Serialize, ToSchema)]
pub struct Finding {
    pub code: String,
    pub detail: String,
}

impl Progress {
    pub fn of(prior: &Prior, (progress, lag): (learn::Progress, u64)) -> Self {
        let learn::Progress { value, regret, enough, .. } = progress;
        let obstacles =
            progress.obstacles.iter().map(|own| Finding { code: own.code().into(), detail: own.to_string() });
        let warning = |own: &learn::Misfit| Finding {
            code: own.code().into(),
            detail: own.describe(prior.mean_model().spaces()),
        };
        let (obstacles, warnings) = (obstacles.collect(), progress.misfits.iter().map(warning).collect());
        Self { value, regret, enough, obstacles, warnings, lag: lag as i64, changes: changes(prior, &progress.changes) }
    }
}

/// A step whose true state would teach much. Answer it as you would a query.
#[derive(Serialize, ToSchema)]
pub struct Question {
    pub episode: String,
    pub step: i32,
    /// About the nats that its answer would teach of the model.
    pub information: f64,
    /// Its likeliest states, given all that is known now.
    pub belief: Weights,
}

impl Question {
    pub fn of(
        spaces: &Spaces,
        episode: String,
        learn::Question { step, information, belief, .. }: learn::Question,
    ) -> Self {
        Self { episode, step: step as i32, information, belief: by_name(&spaces.states, belief) }
    }
}

list!(
    /// The steps most worth asking about, best first. They are chosen as a set, so that few answers repeat each other.
    QuestionList of Question
);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QuestionOptions {
    /// The most steps to list [default: 10]
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<i32>,
}

impl QuestionOptions {
    pub fn limit(&self) -> Reply<u32> {
        bounded("limit", self.limit.unwrap_or(10))
    }
}

/// A model drawn from the posterior, and solved.
#[derive(Serialize, ToSchema)]
pub struct Candidate {
    pub weight: f64,
    /// Its policy's value at its start belief.
    pub value: f64,
    /// The size of its policy.
    pub vectors: i64,
    pub drawn_at_step: i64,
}

impl From<learn::Standing> for Candidate {
    fn from(learn::Standing { weight, value, vectors, drawn_at_step }: learn::Standing) -> Self {
        Self { weight, value, vectors: vectors as i64, drawn_at_step: drawn_at_step as i64 }
    }
}

list!(
    /// The candidates that are giving advice now.
    CandidateList of Candidate
);

/// What each action is worth at an episode's present step.
#[derive(Serialize, ToSchema)]
pub struct ActionValues {
    pub step: i32,
    /// How many steps the candidates have yet to learn from.
    pub lag: i64,
    pub items: Vec<ActionValue>,
}

/// One action's value in the posterior.
#[derive(Serialize, ToSchema)]
pub struct ActionValue {
    pub action: String,
    pub value: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    pub high: f64,
    /// The chance that no action is better.
    pub chance_best: f64,
}

/// The totals at one place in an experiment's log, and the rates since the point before.
#[derive(Serialize, ToSchema)]
pub struct CurvePoint {
    /// Pass it as `after` to get only what comes later.
    pub position: i64,
    #[schema(format = DateTime)]
    pub at: String,
    pub steps: i64,
    /// Episodes that are done.
    pub episodes: i64,
    pub total_reward: f64,
    /// Queries that have been answered.
    pub queries: i64,
    pub query_cost: f64,
    /// The mean total reward of the episodes that ended since the point before, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode_return: Option<f64>,
    /// The mean reward of the steps since the point before, if there were any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_reward: Option<f64>,
}

impl CurvePoint {
    /// A point for each record but the first.
    pub fn all(records: &[Record]) -> Vec<Self> {
        let point = |[Record { totals: then, .. }, Record { seq, at, totals, .. }]: &[Record; 2]| Self {
            position: *seq as i64,
            at: timestamp(*at),
            steps: totals.steps as i64,
            episodes: totals.finished as i64,
            total_reward: totals.reward,
            queries: totals.answered as i64,
            query_cost: totals.paid,
            episode_return: totals.episode_return_since(then),
            step_reward: totals.step_reward_since(then),
        };
        records.array_windows().map(point).collect()
    }
}

/// Learning curves: evenly spaced points, oldest first.
#[derive(Serialize, ToSchema)]
pub struct Curves {
    pub items: Vec<CurvePoint>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CurveOptions {
    /// The most points to give [default: 200]
    #[param(minimum = 1, maximum = 1000)]
    pub points: Option<i32>,
    /// Only what came after the point with this `position`.
    #[param(minimum = 0)]
    pub after: Option<i64>,
}

impl CurveOptions {
    pub fn after(&self) -> Reply<u64> {
        self.after.unwrap_or(0).try_into().map_err(|_| bad_option("after must not be negative"))
    }

    pub fn points(&self) -> Reply<u32> {
        bounded("points", self.points.unwrap_or(USUAL_POINTS))
    }
}

/// A model's layout.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelFormat {
    #[default]
    Pomdp,
    Json,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ModelOptions {
    /// [default: pomdp]
    pub format: Option<ModelFormat>,
    /// Whose probabilities [default: the fleet's]
    pub unit: Option<String>,
    /// An episode's `rewards` as JSON, to be applied after the model's. If any is `done`, a last state is added for that.
    pub rewards: Option<String>,
}

/// A policy's layout: pomdp-solve's `.alpha`, or APPL's `.policy`.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyFormat {
    #[default]
    Alpha,
    Appl,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PolicyOptions {
    /// [default: alpha]
    pub format: Option<PolicyFormat>,
    /// Whose probabilities [default: the fleet's]
    pub unit: Option<String>,
    /// An episode's `rewards` as JSON, to be applied after the model's. If any is `done`, a last state is added for that.
    pub rewards: Option<String>,
}
