//! Access keys.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{list, timestamp};
use crate::domain::{AccessKey, Role};

/// A key to make.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// Who or what it is for.
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
    pub role: Role,
    /// The id of the only experiment that it opens [default: all]
    #[serde(default, deserialize_with = "not_null")]
    pub experiment: Option<String>,
}

/// A script that has lost its experiment's id must not get a key for all of them.
fn not_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    String::deserialize(deserializer).map(Some)
}

/// An access key.
#[derive(Serialize, ToSchema)]
pub struct Key {
    pub id: String,
    pub name: String,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experiment: Option<String>,
    #[schema(format = DateTime)]
    pub created_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    pub revoked_at: Option<String>,
    /// What to send as the bearer token. It is shown once, when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl From<AccessKey> for Key {
    fn from(key: AccessKey) -> Self {
        Self {
            id: key.id.to_string(),
            name: key.name,
            role: key.role,
            experiment: key.experiment.map(|id| id.to_string()),
            created_at: timestamp(key.created_at),
            revoked_at: key.revoked_at.map(timestamp),
            secret: None,
        }
    }
}

list!(
    /// All keys, oldest first.
    KeyList of Key
);

/// What the caller may do.
#[derive(Serialize, ToSchema)]
pub struct Access {
    pub role: Role,
    /// The only experiment that its key opens, if it is limited to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experiment: Option<String>,
    /// The id of its key, if it sent one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}
