//! Access keys and their roles.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Id, Micros};

/// What a key may do. Every role may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads only.
    Viewer,
    /// Also answers queries.
    Oracle,
    /// Also creates experiments, runs episodes and imports history.
    Controller,
    /// Also changes and deletes experiments, and manages keys.
    Admin,
}

#[derive(Clone, Debug)]
pub struct AccessKey {
    pub id: Id,
    pub name: String,
    pub role: Role,
    /// The only experiment that it opens, if it is limited to one.
    pub experiment: Option<Id>,
    pub created_at: Micros,
    pub revoked_at: Option<Micros>,
}
