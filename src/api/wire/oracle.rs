//! Queries, and the oracle's answers to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{QueryReason, StandingAnswer, Step, list, timestamp};
use crate::domain::QueryStatus;
use crate::format::answer::AnswerFields;
use crate::format::evidence::by_name;
use crate::format::json::Weights;
use crate::pomdp::{Faults, Spaces};
use crate::service::{OracleReply, QueryContext};

/// A question about one step, with what a person needs to answer it.
#[derive(Serialize, ToSchema)]
pub struct Query {
    pub episode: String,
    pub step: i32,
    pub status: QueryStatus,
    /// A code for why it was asked. With `preference`, the answer that it wants is an action.
    pub reason: String,
    /// The same as a sentence.
    pub explanation: String,
    #[schema(format = DateTime)]
    pub asked_at: String,
    /// The controller's time of the moment in question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    pub context: BTreeMap<String, String>,
    /// The likeliest states when it was asked, likeliest first.
    pub belief: Weights,
    /// The few steps that led there, oldest first.
    pub recent_steps: Vec<Step>,
    pub answers: Vec<StandingAnswer>,
}

impl Query {
    pub fn of(spaces: &Spaces, QueryContext { episode, timesteps }: QueryContext) -> Self {
        let mut recent_steps = Step::all(spaces, &timesteps);
        let (step, timestep) = recent_steps.pop().zip(timesteps.last()).expect("a query has its step");
        let (asked_at, asked) = timestep.asking().expect("the step was asked about");
        let QueryReason { reason, explanation } = QueryReason::of(asked.reason.as_deref().unwrap_or_default());
        Self {
            episode,
            step: step.step,
            status: step.query.expect("the step was asked about"),
            reason,
            explanation,
            asked_at: timestamp(asked_at),
            time: step.time,
            context: step.context,
            belief: by_name(&spaces.states, asked.belief.iter().copied()),
            recent_steps,
            answers: step.answers,
        }
    }
}

list!(
    /// Queries. Open ones come oldest first, and other lists newest first.
    QueryList of Query
);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QueryFilter {
    /// `open` gives the oracle's inbox. With another status, a page may be short and yet have a `next`.
    pub status: Option<QueryStatus>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// The most items in a page [default: 100]
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<i32>,
}

/// What an oracle says of one step: one of `state`, `states`, `action` and `declined`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OracleAnswer {
    pub state: Option<String>,
    /// The state is one of these.
    #[schema(min_items = 1)]
    pub states: Option<Vec<String>>,
    /// What the oracle would have done at this step. It teaches the rewards, if the prior has those learned.
    pub action: Option<String>,
    /// True if the oracle cannot tell. The query then costs nothing.
    pub declined: Option<bool>,
    /// Who says so. A source's second answer corrects its first. [default: oracle]
    #[schema(min_length = 1, max_length = 200)]
    pub source: Option<String>,
    /// The chance that this answer is right [default: the experiment's]
    #[schema(exclusive_minimum = 0, maximum = 1)]
    pub reliability: Option<f64>,
}

impl OracleAnswer {
    pub fn resolve(self, spaces: &Spaces) -> Result<(Option<String>, OracleReply), Faults> {
        let fields = AnswerFields {
            state: self.state.as_deref(),
            states: self.states.as_deref(),
            action: self.action.as_deref(),
            declined: self.declined == Some(true),
            source: self.source.as_deref(),
            reliability: self.reliability,
        };
        let reply = fields.resolve(spaces)?.map_or(OracleReply::Decline, OracleReply::Answer);
        Ok((self.source, reply))
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Retraction {
    /// Whose answer to take back [default: everyone's]
    pub source: Option<String>,
}
