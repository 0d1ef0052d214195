//! Importing and exporting history files.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// What an import added.
#[derive(Serialize, ToSchema)]
pub struct ImportSummary {
    pub episodes: i64,
    pub steps: i64,
    pub answers: i64,
    /// Steps and answers that were held already.
    pub skipped: i64,
    /// Steps that were held already, and gained a reward, an end, a time or a note.
    pub amended: i64,
    /// The episode that a file without an episode column went into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode: Option<String>,
    /// What was left out or moved, in words.
    pub warnings: Vec<String>,
}

/// A history's layout.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HistoryFormat {
    Csv,
    Jsonl,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct HistoryOptions {
    /// [default: csv, or jsonl if the Accept header asks for it]
    pub format: Option<HistoryFormat>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ImportOptions {
    /// It makes no difference, since a file is known by its content.
    #[expect(dead_code, reason = "it is only accepted")]
    pub format: Option<HistoryFormat>,
    /// The id for a file without an episode column [default: the one that it continues of `log`, `log-2` and so on, or else the next]
    #[param(min_length = 1, max_length = 200)]
    pub episode: Option<String>,
    /// How long a step lasts, such as `1 month`, or a number if the times are numbers. Each row's time then says which step it is, and gaps are filled with idle steps
    #[param(min_length = 1, max_length = 200)]
    pub step_length: Option<String>,
    /// The action that was taken in gaps, and in rows that name none [default: the only action]
    #[param(min_length = 1, max_length = 200)]
    pub idle_action: Option<String>,
}
