//! Experiments and their settings.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{list, timestamp};
use crate::domain::{InboxSettings, Outline, Setup, Summary, now};
use crate::format::model_json::ModelSpec;
use crate::format::prior::PriorSpec;
use crate::format::settings::{LearnerSettings, OracleSettings};
use crate::learn::Pace;
use crate::pomdp::Spaces;
use crate::service::ExperimentSpec;

/// A new experiment. It needs a name, and a model as one of `pomdp`, `model`, `world` and `from`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"name": "tiger", "world": "tiger", "oracle": {"budget": 10}})))]
pub struct NewExperiment {
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
    /// The text of a `.pomdp` or POMDPX file.
    pub pomdp: Option<String>,
    pub model: Option<ModelSpec>,
    /// The name of a built-in world, which brings its own prior.
    pub world: Option<String>,
    pub prior: Option<PriorSpec>,
    /// The id of an experiment whose posterior becomes this one's prior. Alone, it brings its
    /// model too. With a new model, Dirichlets carry over by name.
    pub from: Option<String>,
    pub learner: Option<LearnerSettings>,
    pub oracle: Option<OracleSettings>,
    pub inbox: Option<InboxSettings>,
    pub pace: Option<Pace>,
    /// [default: random]
    #[schema(minimum = 0, maximum = 9007199254740991_i64)]
    pub seed: Option<i64>,
}

impl From<NewExperiment> for ExperimentSpec {
    fn from(new: NewExperiment) -> Self {
        let setup = Setup {
            name: new.name,
            learner: new.learner.unwrap_or_default(),
            oracle: new.oracle.unwrap_or_default(),
            inbox: new.inbox.unwrap_or_default(),
            pace: new.pace.unwrap_or_default(),
            seed: new.seed.unwrap_or_else(Self::random_seed),
        };
        Self { pomdp: new.pomdp, model: new.model, world: new.world, prior: new.prior, from: new.from, setup }
    }
}

/// A JSON merge patch of the settings: a field that is left out stays, and null restores a default.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it only checks and describes a patch")]
pub struct ExperimentChange {
    #[schema(min_length = 1, max_length = 200)]
    pub name: Option<String>,
    pub learner: Option<LearnerSettings>,
    pub oracle: Option<OracleSettings>,
    pub inbox: Option<InboxSettings>,
    pub pace: Option<Pace>,
}

/// An experiment's totals and settings.
#[derive(Serialize, ToSchema)]
pub struct Experiment {
    pub id: String,
    pub name: String,
    #[schema(format = DateTime)]
    pub created_at: String,
    #[schema(format = DateTime)]
    pub updated_at: String,
    pub steps: i64,
    pub episodes: i64,
    /// Queries that are open or answered. They count against the budget.
    pub queries: i64,
    pub open_queries: i64,
    /// The sum of the rewards that were reported.
    pub total_reward: f64,
    /// What the queries have cost in all, in reward units.
    pub query_cost: f64,
    /// The price of one query: `oracle.cost`, or else a default from the rewards' scale.
    pub query_price: f64,
    pub size: ModelSize,
    pub learner: LearnerSettings,
    pub oracle: OracleSettings,
    pub inbox: InboxSettings,
    pub pace: Pace,
    pub seed: i64,
}

/// How large a problem is.
#[derive(Serialize, ToSchema)]
pub struct ModelSize {
    pub states: i64,
    pub actions: i64,
    pub observations: i64,
    pub dirichlets: i64,
    pub discount: f64,
}

impl From<Summary> for Experiment {
    fn from(summary: Summary) -> Self {
        let (time, Outline { states, actions, observations, dirichlets, discount, .. }) = (now(), summary.outline);
        let [states, actions, observations, dirichlets] = [states, actions, observations, dirichlets].map(|n| n as i64);
        Self {
            id: summary.id.to_string(),
            created_at: timestamp(summary.created_at),
            updated_at: timestamp(summary.updated_at),
            steps: summary.totals.steps as i64,
            episodes: summary.totals.episodes as i64,
            queries: summary.queries(time) as i64,
            open_queries: summary.open_queries(time).count() as i64,
            total_reward: summary.totals.reward,
            query_cost: summary.query_cost(time),
            query_price: summary.price(),
            size: ModelSize { states, actions, observations, dirichlets, discount },
            name: summary.setup.name,
            learner: summary.setup.learner,
            oracle: summary.setup.oracle,
            inbox: summary.setup.inbox,
            pace: summary.setup.pace,
            seed: summary.setup.seed,
        }
    }
}

list!(
    /// Experiments, newest first.
    ExperimentList of Experiment
);

/// The names in a model, in its order.
#[derive(Serialize, ToSchema)]
pub struct ModelNames {
    pub states: Vec<String>,
    pub actions: Vec<String>,
    pub observations: Vec<String>,
}

impl From<&Spaces> for ModelNames {
    fn from(Spaces { states, actions, observations, .. }: &Spaces) -> Self {
        Self {
            states: states.names().into(),
            actions: actions.names().into(),
            observations: observations.names().into(),
        }
    }
}

/// A built-in world.
#[derive(Serialize, ToSchema)]
pub struct World {
    pub name: String,
}

list!(
    /// The built-in worlds.
    WorldList of World
);
