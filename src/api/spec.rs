//! The OpenAPI document: what the handlers declare, plus what holds for all of them.

use serde_json::{Value, json};
use utoipa::OpenApi;

use super::{Problem, routes, wire};
use crate::domain::QueryStatus;

#[derive(OpenApi)]
#[openapi(
    info(title = "Medusa", license(name = "MIT", url = "https://opensource.org/license/mit")),
    servers((url = "/")),
    tags(
        (name = "experiments", description = "A model, a prior, and all that has been learned from them"),
        (name = "episodes", description = "The control loop: one round trip a step"),
        (name = "oracle", description = "Queries about the hidden state, and their answers"),
        (name = "learning", description = "What has been learned"),
        (name = "history", description = "Steps and answers as files"),
        (name = "keys", description = "Who may do what"),
        (name = "operations", description = "Probes and metrics"),
    ),
    // Query strings use these, and utoipa collects the schemas of bodies only.
    components(schemas(Problem, QueryStatus, wire::ModelFormat, wire::PolicyFormat, wire::HistoryFormat)),
)]
struct Outline;

/// Each error: its status, its name, what it means, and what an operation must have to give it.
const ERRORS: [(&str, &str, &str, Option<&str>); 8] = [
    ("400", "Malformed", "The body is not JSON.", Some("requestBody")),
    ("401", "Unauthorized", "A key is needed, or the key is unknown or revoked.", None),
    ("403", "Forbidden", "The key does not allow this, or a web page of another origin sent it.", None),
    ("404", "NotFound", "There is no such experiment, episode, unit or key.", None),
    ("409", "Conflict", "The call does not fit what has happened. `expected_step` says what would.", None),
    ("413", "TooLarge", "The body is over its limit.", Some("requestBody")),
    ("422", "Invalid", "The input has faults, which `errors` lists.", None),
    ("503", "Unavailable", "The service is overloaded or its database is away. Repeat the call.", None),
];

pub fn spec() -> Value {
    let document = Outline::openapi().merge_from(routes::all().into_openapi());
    let mut spec = serde_json::to_value(document).expect("a spec has string keys");
    drop_nulls(&mut spec);
    for (path, item) in spec["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            complete(path, method, operation);
        }
    }
    let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    for (_, name, description, _) in ERRORS {
        spec["components"]["responses"][name] = json!({"description": description, "content": problem});
    }
    spec["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    // On loopback no key is needed.
    spec["security"] = json!([{"key": []}, {}]);
    spec
}

/// Adds the path's parameters and the errors to an operation.
fn complete(path: &str, method: &str, operation: &mut Value) {
    let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = names.map(path_parameter).collect();
    parameters.extend(operation.get("parameters").and_then(Value::as_array).into_iter().flatten().cloned());
    if !parameters.is_empty() {
        operation["parameters"] = parameters.into();
    }
    for (status, name, _, needs) in ERRORS {
        let applies = match status {
            "409" => method != "get" && path.contains("/episodes"),
            "404" => path.contains('{'),
            _ => needs.is_none_or(|field| operation.get(field).is_some()),
        };
        if applies {
            operation["responses"][status] = json!({"$ref": format!("#/components/responses/{name}")});
        }
    }
}

fn path_parameter(name: &str) -> Value {
    let text = json!({"type": "string"});
    let (description, schema) = match name {
        "id" => ("The experiment's id.", text),
        "episode" => ("The episode's id.", text),
        "key" => ("The key's id.", text),
        "step" => ("The step whose state is meant.", json!({"type": "integer", "format": "int32", "minimum": 0})),
        other => unreachable!("the path parameter {other} has no description"),
    };
    json!({"name": name, "in": "path", "required": true, "description": description, "schema": schema})
}

/// Optional fields are left out and never null, which gives generated clients plain types.
fn drop_nulls(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            if let Some(Value::Array(types)) = fields.get("type")
                && let Some(kept) = types.iter().find(|&name| name != "null")
            {
                fields["type"] = kept.clone();
            }
            if let Some(Value::Array(choices)) = fields.get("oneOf")
                && choices.iter().any(|choice| choice["type"] == "null")
                && let Some(Value::Object(kept)) = choices.iter().find(|choice| choice["type"] != "null").cloned()
            {
                fields.remove("oneOf");
                fields.extend(kept);
            }
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
