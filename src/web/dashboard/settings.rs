//! An experiment's settings, its prior, and the form that changes what can be changed.
//!
//! The form is made from the API's schema of a change, so it has every setting, with the same bounds and words.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use maud::{Markup, html};
use serde_json::{Value, json};

use super::Html;
use super::tabs::{Tab, TabPage};
use crate::api::spec;
use crate::domain::{Role, Summary};
use crate::format::prior::{PriorReport, PriorTable};
use crate::learn::{Prior, Trust};
use crate::service::{listed_settings, setting_text};
use crate::web::text;

/// The groups of a change's fields, in the form's order.
const GROUPS: [(&str, &str); 3] = [("oracle", "Oracle"), ("inbox", "Inbox"), ("learner", "Learner")];
/// A list's field shows this many rows before it scrolls.
const LIST_ROWS: usize = 4;

static SPEC: LazyLock<Value> = LazyLock::new(spec);

/// The settings and a summary of the prior, by dotted name.
pub fn listed(summary: &Summary, prior: &Prior) -> BTreeMap<String, String> {
    let mut listed = listed_settings(summary);
    listed.insert("oracle.cost".into(), text::number(summary.price()));
    listed.extend(prior_summary(prior).map(|(name, value)| (format!("prior.{name}"), value)));
    listed
}

fn prior_summary(prior: &Prior) -> [(&'static str, String); 8] {
    let report = PriorReport::of(prior);
    let rows = |wanted: PriorTable| {
        let table = report.tables.iter().find(|table| table.table == wanted).expect("each table has its report");
        let learned = format!(
            "{} of {} learned",
            text::count(table.learned),
            text::counted(table.learned + table.certain, "row", "rows")
        );
        if table.tied == 0 { learned } else { format!("{learned}, {} tied", text::count(table.tied)) }
    };
    let totals = || prior.dirichlets().iter().map(|dirichlet| dirichlet.counts.iter().sum::<f64>());
    let strength = match totals().reduce(f64::min).map(text::number).zip(totals().reduce(f64::max).map(text::number)) {
        Some((least, most)) if least != most => format!("{least} to {most}"),
        Some((all, _)) => all,
        None => "–".into(),
    };
    let has = |trust| prior.dirichlets().iter().any(|dirichlet| dirichlet.trust == trust);
    let kinds = [(Trust::Stated, "stated"), (Trust::Learned, "learned"), (Trust::Carried, "carried over")];
    let trusts: Vec<_> = kinds.into_iter().filter(|kind| has(kind.0)).map(|kind| kind.1).collect();
    let rewards = match prior.guessed_rewards().len() {
        0 => "certain".into(),
        guessed => format!("{guessed} learned"),
    };
    [
        ("strength", strength),
        ("trust", if trusts.is_empty() { "–".into() } else { trusts.join(", ") }),
        ("zeros", format!("may open in {}", text::counted(prior.open_rows().len(), "row", "rows"))),
        ("probabilities", text::count(report.counts)),
        ("transitions", rows(PriorTable::Transitions)),
        ("observations", rows(PriorTable::Observations)),
        ("start", rows(PriorTable::Start)),
        ("rewards", rewards),
    ]
}

pub async fn page(page: TabPage) -> Html {
    let TabPage { experiment, summary, role } = &page;
    let (id, is_admin) = (summary.id, *role >= Role::Admin);
    let is_fixed = |name: &str| name.starts_with("model.") || name.starts_with("prior.") || name == "seed";
    Html(html! {
        (page.heading(Tab::Settings))
        @if is_admin { (form(summary, experiment.spaces().actions.names())) }
        section.card data-still {
            .tools { h2 { @if is_admin { "Fixed when it was created" } @else { "Settings" } } }
            dl.settings {
                div { dt { "id" } dd { code { (id) } } }
                @for (name, value) in listed(summary, &experiment.prior) {
                    @if !is_admin || is_fixed(&name) { div { dt { (name) } dd { (value) } } }
                }
            }
        }
        @if is_admin {
            .pager {
                button.danger data-method="DELETE" data-url={ "v1/experiments/" (id) } data-then="#/experiments"
                    data-confirm={ "Delete “" (summary.setup.name) "” with all its history? This cannot be undone." } { "Delete experiment" }
            }
        }
    })
}

fn form(summary: &Summary, actions: &[String]) -> Markup {
    let (change, setup) = (&SPEC["components"]["schemas"]["ExperimentChange"]["properties"], json!(summary.setup));
    html! {
        form #settings.card.stack data-url={ "v1/experiments/" (summary.id) } autocomplete="off" {
            .fields { @for name in ["name", "pace"] { (field(name, &change[name], &setup[name], actions)) } }
            @for (group, title) in GROUPS {
                h2 { (title) }
                .fields {
                    @for (name, schema) in resolved(&change[group])["properties"].as_object().into_iter().flatten() {
                        (field(&format!("{group}.{name}"), schema, &setup[group][name], actions))
                    }
                }
            }
            #outcome tabindex="-1" role="status" {}
            .pager { button type="reset" { "Discard changes" } button.primary { "Save" } }
        }
    }
}

fn resolved(schema: &Value) -> &Value {
    schema["$ref"].as_str().and_then(|reference| SPEC.pointer(reference.trim_start_matches('#'))).unwrap_or(schema)
}

/// The form's field for one property of the schema. The only setting that is a list, `never_explore`, offers the
/// actions.
fn field(path: &str, property: &Value, value: &Value, actions: &[String]) -> Markup {
    let schema = resolved(property);
    let about = property["description"].as_str().or(schema["description"].as_str()).unwrap_or_default();
    let bound = |names: [&str; 2]| names.into_iter().find_map(|name| schema[name].as_f64());
    let options = |all: &[Value]| {
        let is_chosen = |one: &Value| one == value || value.as_array().is_some_and(|chosen| chosen.contains(one));
        html! { @for one in all { option value=(one) selected[is_chosen(one)] { (setting_text(one)) } } }
    };
    let choice = |all: &[Value]| html! { select name=(path) { option value="" selected[value.is_null()] { "Default" } (options(all)) } };
    html! {
        .field {
            label.field {
                span { (path.rsplit('.').next().unwrap_or(path).replace('_', " ")) }
                @match (schema["type"].as_str(), schema["enum"].as_array()) {
                    (_, Some(all)) => (choice(all)),
                    (Some("boolean"), _) => (choice(&[true.into(), false.into()])),
                    (Some("array"), _) => select name=(path) multiple size=(actions.len().min(LIST_ROWS)) {
                        (options(&actions.iter().map(|name| json!(name)).collect::<Vec<_>>()))
                    },
                    (Some("string"), _) => input name=(path) value=(setting_text(value)) required maxlength=(schema["maxLength"]);,
                    (kind, _) => input name=(path) type="number" value=(setting_text(value)) placeholder="Default"
                        step=(if kind == Some("integer") { "1" } else { "any" })
                        min=[bound(["minimum", "exclusiveMinimum"])] max=[bound(["maximum", "exclusiveMaximum"])];,
                }
            }
            p.muted.small { (about.replace('`', "").replace('[', "(").replace(']', ")")) }
        }
    }
}
