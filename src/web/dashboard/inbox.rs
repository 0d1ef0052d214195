//! The oracle's inbox.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::parts::{ago, context, episode_path, meter, seen, trail, visible};
use crate::api::access::{Caller, Opened, Viewer};
use crate::api::extract::{Options, bad_option};
use crate::api::wire::Query;
use crate::api::{App, Reply};
use crate::domain::{Micros, QueryStatus, Role, Summary, now};
use crate::pomdp::nearest;
use crate::web::text;

/// The queries shown at a time. The others follow as these are answered.
const MOST_SHOWN: usize = 5;
/// Each is also a key on the keyboard, from 1.
const LIKELY_STATES: usize = 6;
/// The steps before a query that its link to the episode shows.
const LEAD_IN: i32 = 10;
const STATES_FOUND: usize = 12;

#[derive(Deserialize)]
pub struct Filter {
    experiment: Option<String>,
}

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    search: String,
}

pub async fn page(State(app): State<App>, caller: Caller<Viewer>, Options(filter): Options<Filter>) -> Reply<Html> {
    let (only, time) = (filter.experiment.map(|id| id.parse().map_err(bad_option)).transpose()?, now());
    let standings = match only {
        Some(id) => {
            caller.check(only)?;
            vec![app.service.summary(id).await?]
        }
        None => visible(&app, &caller, usize::MAX, |one| one.open_queries(time).next().is_some()).await?,
    };
    let mut open: Vec<(Micros, usize)> = Vec::new();
    for (at, standing) in standings.iter().enumerate() {
        open.extend(standing.open_queries(time).map(|query| (query.since, at)));
    }
    open.sort_unstable();
    let mut cards = Vec::new();
    for (at, standing) in standings.iter().enumerate() {
        let wanted = open.iter().take(MOST_SHOWN).filter(|query| query.1 == at).count();
        if wanted > 0 {
            let experiment = app.service.experiment(standing.id).await?;
            for asked in experiment.queries(Some(QueryStatus::Open), None, wanted as u32).await?.items {
                let since = asked.timesteps.last().map_or(time, |moment| moment.at);
                cards.push((since, card(standing, since, &Query::of(experiment.spaces(), asked), &caller)));
            }
        }
    }
    cards.sort_by_key(|card| card.0);
    Ok(Html(html! {
        .inbox.stack {
            header.title {
                div { @if only.is_some() { (trail(&standings[0])) } h1 { "Inbox" } }
                span.muted { (text::counted(open.len(), "open query", "open queries")) }
            }
            @if cards.is_empty() { .card.blank { h2 { "Nothing to answer" } p { "A new query shows here as soon as it is asked." } } }
            @for (_, card) in cards { (card) }
        }
    }))
}

fn card(standing: &Summary, since: Micros, query: &Query, caller: &Caller<Viewer>) -> Markup {
    let (path, id) = (episode_path(standing.id, &query.episode), standing.id);
    let source = caller.key.map_or("dashboard".into(), |key| format!("dashboard-{key}"));
    let name = format!("query{path}/{}", query.step);
    html! {
        article.card.query.stack id=(name) data-query={ "v1" (path) "/queries/" (query.step) } data-source=(source) {
            header {
                p.muted.small {
                    a href={ "#/experiments/" (id) } { (standing.setup.name) } " · "
                    a href={ "#" (path) "?from=" ((query.step - LEAD_IN).max(0)) } { "episode " (query.episode) } " · asked " (ago(since))
                }
                h2 { "What was the state at step " (query.step) "?" }
                p.muted { (query.explanation) }
            }
            @if query.time.is_some() || !query.context.is_empty() { (context(query.time.as_deref(), &query.context)) }
            (recent_steps(query))
            @if caller.role >= Role::Oracle {
                .choices {
                    @for ((state, p), key) in query.belief.0.iter().take(LIKELY_STATES).zip(1..) {
                        button data-state=(state) data-key=(key) { kbd { (key) } span { (state) } b { (text::percent(*p)) } (meter(*p)) }
                    }
                }
                .others {
                    @if standing.outline.states > query.belief.0.len().min(LIKELY_STATES) {
                        input type="search" name="search" data-for={ (name) "/states" } placeholder="Find another state"
                            aria-label="Find another state" autocomplete="off" autocapitalize="off";
                    }
                    button data-decline data-key="0" { kbd { "0" } "Don’t know" }
                }
                .choices id={ (name) "/states" } data-live={ "ui/experiments/" (id) "/states" } data-idle {}
            } @else {
                p.muted { "Your key may look, but not answer." }
            }
        }
    }
}

fn recent_steps(query: &Query) -> Markup {
    html! {
        @if query.recent_steps.is_empty() {
            p.muted { "The episode had just begun." }
        } @else {
            table.recent {
                thead { tr { th { "Step" } th { "Did" } th { "Then observed" } } }
                tbody {
                    @for step in &query.recent_steps {
                        tr { td.muted { (step.step) } td { (step.action.as_deref().unwrap_or_default()) } td { (seen(step)) } }
                    }
                }
            }
        }
    }
}

/// Buttons for the states that have each word of the search in their name, the shortest first.
pub async fn states(Opened(experiment, _): Opened<Viewer>, Options(Search { search }): Options<Search>) -> Html {
    let (all, words) = (experiment.spaces().states.names(), text::words(&search));
    let holds_all = |name: &&str| !words.is_empty() && words.iter().all(|word| name.to_lowercase().contains(word));
    let mut found: Vec<&str> = all.iter().map(String::as_str).filter(holds_all).collect();
    found.sort_by_key(|name| name.len());
    if found.is_empty() && !words.is_empty() {
        found.extend(nearest(&search, all.iter().map(String::as_str)));
    }
    Html(html! {
        @for state in found.iter().take(STATES_FOUND) { button data-state=(state) { span { (state) } } }
        @if found.len() > STATES_FOUND { p.muted { (text::count(found.len() - STATES_FOUND)) " more match. Type more of the name." } }
        @if found.is_empty() && !words.is_empty() { p.muted { "No state has that in its name." } }
    })
}
