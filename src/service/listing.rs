//! Experiments and their settings as flat lists, for the dashboard and for MLflow.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Result, Service};
use crate::domain::Summary;

/// Experiments are read from the store this many at a time.
const BATCH: u32 = 500;

impl Service {
    /// The experiments that are `wanted`, newest first, up to `most`.
    pub async fn summaries_where(&self, most: usize, wanted: impl Fn(&Summary) -> bool) -> Result<Vec<Summary>> {
        let (mut found, mut after) = (Vec::new(), None);
        loop {
            let page = self.summaries(after, BATCH).await?;
            found.extend(page.items.into_iter().filter(&wanted).take(most - found.len()));
            after = page.next;
            if after.is_none() || found.len() == most {
                return Ok(found);
            }
        }
    }
}

/// By dotted name, such as `oracle.budget`. Defaults are filled in where there is one to show.
pub fn listed_settings(summary: &Summary) -> BTreeMap<String, String> {
    let size = &summary.outline;
    let implied = json!({
        "oracle": {"cost": format!("{}", summary.price() as f32)},
        "model": {
            "states": size.states, "actions": size.actions, "observations": size.observations,
            "dirichlets": size.dirichlets, "discount": size.discount
        }
    });
    let mut listed = BTreeMap::new();
    flatten("", implied, &mut listed);
    flatten("", json!(summary.setup.clone().settled()), &mut listed);
    listed.remove("name");
    listed
}

fn flatten(name: &str, value: Value, listed: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(fields) => {
            let dot = if name.is_empty() { "" } else { "." };
            fields.into_iter().for_each(|(field, value)| flatten(&format!("{name}{dot}{field}"), value, listed));
        }
        other => drop(listed.insert(name.into(), setting_text(&other))),
    }
}

/// A setting's value as a person would type it: text has no quotes, and a whole number no `.0`.
pub fn setting_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}
