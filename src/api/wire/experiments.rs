//! Experiments and their settings.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{list, timestamp};
use crate::format::model_json::ModelSpec;
use crate::format::prior::PriorSpec;
use crate::format::settings::{LearnerSettings, OracleSettings};
use crate::learn::Pace;
use crate::pomdp::Spaces;
use crate::service::Recipe;
use crate::store::{InboxSettings, Outline, Setup, Standing, now};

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

impl From<NewExperiment> for Recipe {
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

impl From<Standing> for Experiment {
    fn from(standing: Standing) -> Self {
        let (time, Outline { states, actions, observations, dirichlets, discount, .. }) = (now(), standing.outline);
        let [states, actions, observations, dirichlets] = [states, actions, observations, dirichlets].map(|n| n as i64);
        Self {
            id: standing.id.to_string(),
            created_at: timestamp(standing.created_at),
            updated_at: timestamp(standing.updated_at),
            steps: standing.totals.steps as i64,
            episodes: standing.totals.episodes as i64,
            queries: standing.queries(time) as i64,
            open_queries: standing.open_queries(time).count() as i64,
            total_reward: standing.totals.reward,
            query_cost: standing.query_cost(time),
            query_price: standing.price(),
            size: ModelSize { states, actions, observations, dirichlets, discount },
            name: standing.setup.name,
            learner: standing.setup.learner,
            oracle: standing.setup.oracle,
            inbox: standing.setup.inbox,
            pace: standing.setup.pace,
            seed: standing.setup.seed,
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
    fn from(Spaces { states, actions, observations }: &Spaces) -> Self {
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
