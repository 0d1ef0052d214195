//! The oracle's inbox: the panel `#desk`, on which one query is answered, and the list of those that are open.
//!
//! `inbox.js` decides which query is on the desk, and keeps the person's recent answers.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::parts::{ago, breadcrumbs, visible};
use super::query::{card, query_path};
use crate::api::access::{Caller, Opened, Viewer};
use crate::api::extract::{Options, bad_option};
use crate::api::{App, Reply};
use crate::domain::{Id, Micros, QueryStatus, Role, now};
use crate::web::text;

/// The queries listed at a time. The others follow as these are answered.
const MOST_LISTED: usize = 8;

#[derive(Deserialize)]
pub struct Filter {
    experiment: Option<String>,
}

impl Filter {
    fn only(self, caller: &Caller<Viewer>) -> Reply<Option<Id>> {
        let only = self.experiment.map(|id| id.parse().map_err(bad_option)).transpose()?;
        only.map_or(Ok(None), |_| caller.check(only).map(|()| only))
    }
}

pub async fn page(State(app): State<App>, caller: Caller<Viewer>, Options(filter): Options<Filter>) -> Reply<Html> {
    let summary = match filter.only(&caller)? {
        Some(id) => Some(app.service.summary(id).await?),
        None => None,
    };
    let name = caller.key.map_or("dashboard".into(), |key| format!("dashboard-{key}"));
    Ok(Html(html! {
        .inbox data-still data-caller=(name) {
            header.title { div { @if let Some(summary) = &summary { (breadcrumbs(summary)) } h1 { "Inbox" } } }
            .stack {
                #desk.stack tabindex="-1" role="group" aria-label="The current query" {
                    #latest role="status" hidden[caller.role < Role::Oracle] {}
                    #current data-live data-idle {}
                    #nothing.card.blank hidden { h2 { "Nothing to answer" } p { "A new query shows here as soon as it is asked." } }
                }
            }
            .stack {
                #open data-watched data-live={ "ui/inbox/open" @if let Some(one) = &summary { "?experiment=" (one.id) } } {}
                section #given.card.flush hidden { .tools { h2 { "Your recent answers" } } ul.entries {} }
                @if let Some(one) = &summary {
                    #questions.card.flush data-idle data-slow data-live={ "ui/experiments/" (one.id) "/questions" } { (questions_heading("Find")) }
                }
            }
        }
    }))
}

/// The oldest open queries. Each row carries its card, so that the next one shows without a wait.
pub async fn open(State(app): State<App>, caller: Caller<Viewer>, Options(filter): Options<Filter>) -> Reply<Html> {
    let time = now();
    let summaries = match filter.only(&caller)? {
        Some(id) => vec![app.service.summary(id).await?],
        None => visible(&app, &caller, usize::MAX, |one| one.open_queries(time).next().is_some()).await?,
    };
    let mut open: Vec<(Micros, usize)> = Vec::new();
    for (at, summary) in summaries.iter().enumerate() {
        open.extend(summary.open_queries(time).map(|query| (query.since, at)));
    }
    open.sort_unstable();
    let mut rows: Vec<(Micros, Markup)> = Vec::new();
    for (at, summary) in summaries.iter().enumerate() {
        let times: Vec<Micros> = open.iter().take(MOST_LISTED).filter(|one| one.1 == at).map(|one| one.0).collect();
        if times.is_empty() {
            continue;
        }
        let experiment = app.service.experiment(summary.id).await?;
        let asked = experiment.queries(Some(QueryStatus::Open), None, times.len() as u32).await?.items;
        for (asked, since) in asked.into_iter().zip(times) {
            let step = asked.timesteps.last().expect("a query has its step").step;
            let path = query_path(summary.id, &asked.episode, step);
            let card = card(&experiment, summary, &asked.episode, step, caller.role).await?;
            let row = html! {
                li id={ "open" (path) } data-query=(path) data-card=(card.into_string()) {
                    (opener(summary.id, &asked.episode, step, html! { (ago(since)) " · " (summary.setup.name) }))
                }
            };
            rows.push((since, row));
        }
    }
    rows.sort_by_key(|row| row.0);
    Ok(Html(html! {
        section.card.flush data-total=(open.len()) {
            .tools { h2 { (text::counted(open.len(), "open query", "open queries")) } }
            ul.entries { @for (_, row) in rows { (row) } }
        }
    }))
}

fn questions_heading(button: &str) -> Markup {
    html! { .tools { h2 { "Steps most worth answering" } button data-page="0" { (button) } } }
}

/// The steps whose answers would teach most, asked about or not. Answering them spends no budget.
pub async fn questions(Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    let questions = experiment.questions(MOST_LISTED as u32).await?;
    Ok(Html(html! {
        (questions_heading("Find again"))
        @if questions.is_empty() { p.blank { "No answer would teach it anything now." } }
        ul.entries {
            @for (episode, question) in &questions {
                li { (opener(experiment.id, episode, question.step, html! { "Teaches about " (text::number(question.information)) " nats" })) }
            }
        }
    }))
}

/// A button that puts a step's card on the desk.
fn opener(id: Id, episode: &str, step: u32, remark: Markup) -> Markup {
    html! {
        button.quiet data-open=(query_path(id, episode, step)) {
            .summary { p { b { "Step " (step) } " of episode " (episode) } p.muted.small { (remark) } }
        }
    }
}
