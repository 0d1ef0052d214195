//! The control loop's requests and its advice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{Report, Start, StepInfo};
use crate::format::evidence::{self, by_name};
use crate::format::json::Weights;
use crate::format::request::{self, check, find};
use crate::format::sensors::ReadingSpec;
use crate::format::task::{self, EpisodeReward};
use crate::learn::{Mission, Reason};
use crate::pomdp::{Faults, Spaces};
use crate::service::{Advised, limits};

/// How an episode begins.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEpisode {
    /// Your own id for it. Starting it again with the same body gets the same reply. [default: its number]
    #[schema(min_length = 1, max_length = 200)]
    pub id: Option<String>,
    /// The robot, user or asset that it belongs to. Each has probabilities of its own, around the fleet's.
    #[schema(min_length = 1, max_length = 200)]
    pub unit: Option<String>,
    /// Entries as in a model, applied after the model's own, for this episode alone.
    pub rewards: Option<Vec<EpisodeReward>>,
    /// The probability of each start state [default: the model's]
    pub start: Option<Weights>,
    /// The actions that the first advice may give.
    #[schema(min_items = 1)]
    pub allowed_actions: Option<Vec<String>>,
    /// False keeps it out of the posterior, and asks no queries in it [default: true]
    pub learn: Option<bool>,
    /// False always advises the best action for the posterior as a whole [default: true]
    pub explore: Option<bool>,
    /// The time on your own clock, in any form. The oracle sees it.
    #[schema(min_length = 1, max_length = 200)]
    pub time: Option<String>,
    /// What would help a person to tell the state, such as a transcript or a link to video.
    pub context: Option<BTreeMap<String, String>>,
}

impl NewEpisode {
    pub fn resolve(self, spaces: &Spaces) -> Result<(Option<String>, Start), Faults> {
        let mut faults = Faults::default();
        check(&mut faults, "/id", self.id.as_deref().map(limits::check_episode_id));
        let belief = self.start.and_then(|start| faults.note(evidence::belief(spaces, &start)));
        check(&mut faults, "/unit", self.unit.as_deref().map(|unit| limits::check_name("the unit", unit)));
        let task = self.rewards.and_then(|entries| faults.note(task::task(spaces, &entries))).flatten();
        let start = Start {
            mission: Mission { unit: self.unit.map(Into::into), task: task.map(Into::into) },
            belief: belief.map(|belief| belief.entries().to_vec()),
            seen: None,
            dated: true,
            learn: self.learn.unwrap_or(true),
            explore: self.explore.unwrap_or(true),
            info: info(spaces, &mut faults, self.allowed_actions, self.time, self.context),
        };
        faults.or((self.id, start))
    }
}

/// What was done at a step, and what came of it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StepReport {
    /// The `step` of the advice that this follows.
    #[schema(value_type = i32, minimum = 0)]
    pub step: u32,
    /// The action that was executed, whether or not it was the one advised.
    pub action: String,
    /// Leave it out if the sensors gave nothing.
    pub observation: Option<String>,
    /// In place of `observation`: a recogniser's likelihood of each observation, on any scale.
    pub likelihoods: Option<Weights>,
    /// The likelihood of each observation that `likelihoods` leaves out [default: 0]
    #[schema(minimum = 0)]
    pub other_likelihood: Option<f64>,
    /// In place of `observation`: what some of the model's named sensors gave, each an outcome's name or a number.
    #[schema(value_type = Option<BTreeMap<String, Value>>)]
    pub readings: Option<BTreeMap<String, ReadingSpec>>,
    /// What the step earned. It tells of the state, as far as reports are found to follow the model's rewards.
    pub reward: Option<f64>,
    /// Whether this step ended the episode.
    pub done: Option<bool>,
    /// The actions that the next advice may give.
    #[schema(min_items = 1)]
    pub allowed_actions: Option<Vec<String>>,
    /// The state arrived in, if it is known anyway.
    pub next_state: Option<String>,
    /// The time of the observation on your own clock, in any form. The oracle sees it.
    #[schema(min_length = 1, max_length = 200)]
    pub time: Option<String>,
    /// What would help a person to tell the state arrived in, such as a transcript or a link to video.
    pub context: Option<BTreeMap<String, String>>,
}

impl StepReport {
    pub fn resolve(self, spaces: &Spaces) -> Result<Report, Faults> {
        let mut faults = Faults::default();
        let action = find(&mut faults, "/action", &spaces.actions, &self.action);
        let seen =
            evidence::percept(spaces, self.observation.as_deref(), self.likelihoods.as_ref(), self.other_likelihood);
        let percept = faults.note(seen.and_then(|seen| evidence::with_readings(spaces, seen, self.readings.as_ref())));
        check(&mut faults, "/reward", self.reward.map(limits::check_reward));
        let state = self.next_state.and_then(|name| find(&mut faults, "/next_state", &spaces.states, &name));
        let info = StepInfo { state, ..info(spaces, &mut faults, self.allowed_actions, self.time, self.context) };
        let Some((action, percept)) = action.zip(percept) else { return Err(faults) };
        faults.or(Report { action, percept, reward: self.reward, done: self.done == Some(true), info })
    }
}

/// What to do at a step.
#[derive(Serialize, ToSchema)]
pub struct Advice {
    pub episode: String,
    pub step: i32,
    /// There is none once the episode is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The chance that the action rule had of giving this action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f64>,
    /// Whether the action is being tried in order to learn.
    pub exploratory: bool,
    /// The ten likeliest states, likeliest first.
    pub belief: Weights,
    /// How many of the experiment's steps the candidates have yet to learn from.
    pub lag: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<QueryReason>,
    /// `impossible_observation` or `impossible_answer`: the model gave it no chance. `rewards_not_learned`:
    /// an answer gave an action, but the prior holds the rewards certain. It is kept all the same.
    pub warnings: Vec<String>,
}

/// Why the service wants to know the state at this step. The robot need not wait for the answer.
#[derive(Serialize, ToSchema)]
pub struct QueryReason {
    /// A code, such as `actions_differ`.
    pub reason: String,
    /// The same as a sentence.
    pub explanation: String,
}

impl QueryReason {
    pub(super) fn of(code: &str) -> Self {
        let explanation = Reason::from_code(code).map_or_else(|| code.into(), |reason| reason.to_string());
        Self { reason: code.into(), explanation }
    }
}

impl Advice {
    pub fn of(spaces: &Spaces, Advised { episode, step, given }: Advised) -> Self {
        Self {
            episode,
            step: step as i32,
            action: given.action.map(|(action, _)| spaces.actions.name(action).into()),
            probability: given.action.map(|(_, probability)| probability),
            exploratory: given.exploratory,
            belief: by_name(&spaces.states, given.belief),
            lag: given.lag as i64,
            query: given.reason.as_deref().map(QueryReason::of),
            warnings: given.warnings,
        }
    }
}

fn info(
    spaces: &Spaces,
    faults: &mut Faults,
    allowed: Option<Vec<String>>,
    time: Option<String>,
    context: Option<BTreeMap<String, String>>,
) -> StepInfo {
    request::check_note(faults, time.as_deref(), context.as_ref());
    let allowed = request::allowed_actions(faults, spaces, allowed.as_deref());
    StepInfo { time, context: context.unwrap_or_default(), allowed, state: None }
}
