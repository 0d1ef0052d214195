//! Experiments and their settings as flat lists, for the dashboard and for MLflow.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Result, Service};
use crate::learn::Settings;
use crate::store::Standing;

/// Experiments are read from the store this many at a time.
const BATCH: u32 = 500;

impl Service {
    /// The experiments that are `wanted`, newest first, up to `most`.
    pub async fn standings_where(&self, most: usize, wanted: impl Fn(&Standing) -> bool) -> Result<Vec<Standing>> {
        let (mut found, mut after) = (Vec::new(), None);
        loop {
            let page = self.standings(after, BATCH).await?;
            found.extend(page.items.into_iter().filter(&wanted).take(most - found.len()));
            after = page.next;
            if after.is_none() || found.len() == most {
                return Ok(found);
            }
        }
    }
}

/// By dotted name, such as `oracle.budget`. Defaults are filled in where there is one to show.
pub fn listed_settings(standing: &Standing) -> BTreeMap<String, String> {
    let Settings { method, candidates, planner, action_rule, query_rule, .. } = Settings::default();
    let size = &standing.outline;
    let implied = json!({
        "learner": {
            "method": method, "candidates": candidates, "planner": planner,
            "action_rule": action_rule, "query_rule": query_rule
        },
        "oracle": {"cost": format!("{}", standing.price() as f32)},
        "model": {
            "states": size.states, "actions": size.actions, "observations": size.observations,
            "dirichlets": size.dirichlets, "discount": size.discount
        }
    });
    let mut listed = BTreeMap::new();
    flatten("", implied, &mut listed);
    flatten("", json!(standing.setup), &mut listed);
    listed.remove("name");
    listed
}

fn flatten(name: &str, value: Value, listed: &mut BTreeMap<String, String>) {
    let text = match value {
        Value::Object(fields) => {
            let dot = if name.is_empty() { "" } else { "." };
            return fields
                .into_iter()
                .for_each(|(field, value)| flatten(&format!("{name}{dot}{field}"), value, listed));
        }
        Value::String(text) => text,
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    };
    listed.insert(name.into(), text);
}
