//! What a prior would learn, for a dry run.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{PriorTable, row_name};
use crate::learn::{Prior, RowKey};

/// Keeps the report of a model with millions of rows small.
const MOST_LISTED: usize = 1_000;

/// Which rows are learned, tied and certain. Rows are named `table/action/state`, and each list stops at 1,000.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PriorReport {
    pub dirichlets: i64,
    /// The number of probabilities to learn.
    pub counts: i64,
    pub tables: Vec<TableReport>,
    /// The Dirichlets that several rows share.
    pub ties: Vec<TiedReport>,
    /// The guess at each reward that is learned, ascending. All other rewards are certain.
    pub rewards: Vec<f64>,
    /// The sensors that give numbers. The `smoothed` method learns each one's bias, noise and share of outliers.
    pub readings: Vec<String>,
}

/// How the rows of one table are treated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableReport {
    pub table: PriorTable,
    /// The number of rows that are learned, tied or not.
    pub learned: i64,
    /// How many of those share a Dirichlet with another row.
    pub tied: i64,
    pub certain: i64,
    pub learned_rows: Vec<String>,
    pub certain_rows: Vec<String>,
}

/// Rows that are learned as one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TiedReport {
    pub dirichlet: String,
    /// The number of rows.
    pub tied: i64,
    pub rows: Vec<String>,
}

impl PriorReport {
    pub fn of(prior: &Prior) -> Self {
        let spaces = prior.mean_model().spaces();
        let listed = |keys: &[RowKey]| keys.iter().take(MOST_LISTED).map(|&key| row_name(spaces, key)).collect();
        let mut users = vec![Vec::new(); prior.dirichlets().len()];
        for row in prior.rows() {
            for &factor in &row.factors {
                if users[factor].last() != Some(&row.key) {
                    users[factor].push(row.key);
                }
            }
        }
        let is_tied: HashMap<RowKey, bool> =
            prior.rows().iter().map(|row| (row.key, row.factors.iter().any(|&f| users[f].len() > 1))).collect();
        let tables = [PriorTable::Transitions, PriorTable::Observations, PriorTable::Start].map(|table| {
            let (learned, certain): (Vec<_>, Vec<_>) = table.keys(spaces).partition(|key| is_tied.contains_key(key));
            TableReport {
                table,
                learned: learned.len() as i64,
                tied: learned.iter().filter(|key| is_tied[key]).count() as i64,
                certain: certain.len() as i64,
                learned_rows: listed(&learned),
                certain_rows: listed(&certain),
            }
        });
        let shared = prior.dirichlets().iter().zip(&users).filter(|(_, keys)| keys.len() > 1);
        let ties = shared.take(MOST_LISTED).map(|(dirichlet, keys)| TiedReport {
            dirichlet: dirichlet.name.clone(),
            tied: keys.len() as i64,
            rows: listed(keys),
        });
        Self {
            dirichlets: prior.dirichlets().len() as i64,
            counts: prior.counts().len() as i64,
            tables: tables.into(),
            ties: ties.collect(),
            rewards: prior.guessed_rewards().to_vec(),
            readings: prior
                .mean_model()
                .gauges()
                .iter()
                .map(|gauge| spaces.sensors[gauge.sensor].name.clone())
                .collect(),
        }
    }
}
