//! What a controller tells the service, and the advice that it gets. The fields are those of the HTTP API.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::format::json::Weights;
use crate::format::sensors::ReadingSpec;
use crate::format::task::EpisodeReward;

/// Declares a body whose fields may all be left out.
macro_rules! body {
    ($(#[$about:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $(
                $(#[$attribute])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $field: Option<$kind>,
            )*
        }
    };
}

body! {
    /// How an episode begins.
    Start {
        /// Left out, it is random. It must be new in the experiment.
        id: String,
        unit: String,
        /// The controller solves its copy for them itself, in the background.
        rewards: Vec<EpisodeReward>,
        /// The start belief, if it is not the model's.
        start: Weights,
        allowed_actions: Vec<String>,
        learn: bool,
        explore: bool,
        time: String,
        context: BTreeMap<String, String>,
    }
}

body! {
    /// What was done at the present step, and what came of it.
    Report {
        /// Left out, it is the action that was advised.
        action: String,
        observation: String,
        likelihoods: Weights,
        other_likelihood: f64,
        readings: BTreeMap<String, ReadingSpec>,
        reward: f64,
        done: bool,
        allowed_actions: Vec<String>,
        next_state: String,
        time: String,
        context: BTreeMap<String, String>,
    }
}

body! {
    /// What an oracle on the robot says of a step's state.
    Answer {
        state: String,
        states: Vec<String>,
        /// What the oracle would have done, in place of a state.
        action: String,
        declined: bool,
        source: String,
        reliability: f64,
    }
}

/// What to do at a step.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    pub episode: String,
    pub step: u32,
    /// There is none once the episode is done.
    pub action: Option<String>,
    pub probability: Option<f64>,
    pub exploratory: bool,
    /// The ten likeliest states, likeliest first.
    pub belief: Weights,
    pub lag: u64,
    pub query: Option<Query>,
    pub warnings: Vec<String>,
    /// Whether it comes from the controller's copy, since the service's was late.
    #[serde(default)]
    pub offline: bool,
}

/// Why the service wants to know the state at this step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub reason: String,
    pub explanation: String,
}
