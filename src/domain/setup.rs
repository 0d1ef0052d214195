//! An experiment's settings.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::format::settings::{LearnerSettings, OracleSettings};
use crate::learn::{Pace, Settings};

/// Everything about an experiment that may change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub name: String,
    #[serde(default)]
    pub learner: LearnerSettings,
    #[serde(default)]
    pub oracle: OracleSettings,
    #[serde(default)]
    pub inbox: InboxSettings,
    #[serde(default)]
    pub pace: Pace,
    #[serde(default)]
    pub seed: i64,
}

impl Setup {
    /// Fills in the learner's defaults, so that users see them and no later release changes them.
    pub fn settled(mut self) -> Self {
        let (defaults, learner) = (Settings::default(), &mut self.learner);
        learner.method.get_or_insert(defaults.method);
        learner.candidates.get_or_insert(defaults.candidates as i32);
        learner.planner.get_or_insert(defaults.planner);
        learner.action_rule.get_or_insert(defaults.action_rule);
        learner.query_rule.get_or_insert(defaults.query_rule);
        self
    }
}

/// How many queries may wait for the oracle, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InboxSettings {
    /// The most queries that are open at a time.
    #[schema(minimum = 1, maximum = 100)]
    pub size: i32,
    /// The seconds after which an unanswered query expires and gives its place up.
    #[schema(exclusive_minimum = 0)]
    pub expires_after: f64,
}

impl Default for InboxSettings {
    fn default() -> Self {
        Self { size: 5, expires_after: 3600.0 }
    }
}
