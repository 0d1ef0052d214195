//! Stored episodes and their steps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{list, timestamp};
use crate::domain::{self, QueryStatus, Report, Timestep};
use crate::format::evidence::by_name;
use crate::format::json::Weights;
use crate::format::sensors::{self, ReadingSpec};
use crate::format::task::{self, EpisodeReward};
use crate::learn::Percept;
use crate::pomdp::Spaces;

/// One run of a robot, from its start.
#[derive(Serialize, ToSchema)]
pub struct Episode {
    pub id: String,
    #[schema(format = DateTime)]
    pub started_at: String,
    /// When its latest step was reported.
    #[schema(format = DateTime)]
    pub updated_at: String,
    /// The steps reported, which is also the `step` of the next report.
    pub steps: i32,
    pub done: bool,
    pub total_reward: f64,
    /// Whether it is in the posterior.
    pub learn: bool,
    pub explore: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Its own rewards, with an entry for each kind of step. A list of episodes leaves them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewards: Option<Vec<EpisodeReward>>,
}

impl Episode {
    /// The episode with its own rewards, which `From` leaves out.
    pub fn in_full(spaces: &Spaces, episode: domain::Episode) -> Self {
        let rewards = episode.start.mission.task.as_ref().map(|own| task::entries(spaces, own));
        Self { rewards, ..episode.into() }
    }
}

impl From<domain::Episode> for Episode {
    fn from(episode: domain::Episode) -> Self {
        Self {
            id: episode.id,
            started_at: timestamp(episode.started_at),
            updated_at: timestamp(episode.latest.at),
            steps: episode.latest.step as i32,
            done: episode.latest.is_done(),
            total_reward: episode.latest.reward,
            learn: episode.learn,
            explore: episode.start.explore,
            unit: episode.start.mission.unit.as_deref().map(Into::into),
            rewards: None,
        }
    }
}

list!(
    /// Episodes, newest first.
    EpisodeList of Episode
);

/// A change to an episode.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EpisodeChange {
    /// False takes the episode out of the posterior, and true puts it back.
    pub learn: bool,
}

/// One step: what was known on arriving at it, and then what was done and seen. The latest has no `action`.
#[derive(Serialize, ToSchema)]
pub struct Step {
    pub step: i32,
    /// When the service heard of the arrival.
    #[schema(format = DateTime)]
    pub reached_at: String,
    /// The controller's time of the arrival.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    pub context: BTreeMap<String, String>,
    /// The likeliest states, as of the step's last advice. Empty for an imported step.
    pub belief: Weights,
    /// The likeliest states given all that is known now, later steps too. Only an episode's list of steps has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub smoothed: Option<Weights>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advised: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f64>,
    pub exploratory: bool,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<QueryStatus>,
    pub answers: Vec<StandingAnswer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub likelihoods: Option<Weights>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_likelihood: Option<f64>,
    /// What the named sensors gave, each an outcome's name or a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Value>>, nullable = false)]
    pub readings: Option<BTreeMap<String, ReadingSpec>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward: Option<f64>,
}

/// An answer that has not been corrected or retracted.
#[derive(Serialize, ToSchema)]
pub struct StandingAnswer {
    pub source: String,
    /// The state is one of these. Empty if the answer gives an action.
    pub states: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reliability: Option<f64>,
}

impl Step {
    /// Converts consecutive timesteps. A step's action and observation are stored with the timestep after it.
    pub fn all(spaces: &Spaces, timesteps: &[Timestep]) -> Vec<Self> {
        let reports = timesteps.iter().skip(1).map(|next| next.arrival.as_ref()).chain([None]);
        timesteps.iter().zip(reports).map(|(timestep, report)| Self::of(spaces, timestep, report)).collect()
    }

    fn of(spaces: &Spaces, timestep: &Timestep, report: Option<&Report>) -> Self {
        let (given, info) =
            (timestep.advice().cloned().unwrap_or_default(), timestep.info().cloned().unwrap_or_default());
        let (seen, soft, read) = match report.map(|report| &report.percept) {
            Some(Percept::Seen(observation)) => (Some(*observation), None, None),
            Some(Percept::Soft(soft)) => (None, Some(soft), None),
            Some(Percept::Read(read)) => (read.observation, None, Some(read)),
            Some(Percept::Missing) | None => (None, None, None),
        };
        let answers = timestep.answers.iter().map(|(source, answer)| StandingAnswer {
            source: source.clone(),
            states: answer.states.iter().map(|&state| spaces.states.name(state).into()).collect(),
            action: answer.action.map(|action| spaces.actions.name(action).into()),
            reliability: answer.reliability,
        });
        Self {
            step: timestep.step as i32,
            reached_at: timestamp(timestep.at),
            time: info.time,
            context: info.context,
            belief: by_name(&spaces.states, given.belief),
            smoothed: None,
            advised: given.action.map(|(action, _)| spaces.actions.name(action).into()),
            probability: given.action.map(|(_, probability)| probability),
            exploratory: given.exploratory,
            warnings: timestep.first_advice.as_ref().map(|first| first.warnings.clone()).unwrap_or_default(),
            query: timestep.query,
            answers: answers.collect(),
            action: report.map(|report| spaces.actions.name(report.action).into()),
            observation: seen.map(|observation| spaces.observations.name(observation).into()),
            likelihoods: soft.map(|soft| by_name(&spaces.observations, soft.listed.iter().copied())),
            other_likelihood: soft.map(|soft| soft.other),
            readings: read.map(|read| sensors::named(spaces, read)),
            reward: report.and_then(|report| report.reward),
        }
    }
}

list!(
    /// An episode's steps, in order. The cursor is a step's number.
    StepList of Step
);
