//! An experiment's episodes, and one episode's steps.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::experiment::{Tab, heading};
use super::parts::{ago, context, encoded, episode_path, meter, own_rewards, said, seen, trail, unit_link};
use super::query::query_path;
use crate::api::access::{Caller, InEpisode, Opened, Viewer};
use crate::api::extract::Options;
use crate::api::wire::Step;
use crate::api::{App, Reply};
use crate::domain::{Episode, Id, QueryStatus, Role};
use crate::pomdp::Spaces;
use crate::web::text;
use crate::web::timeline::{self, Timeline};

const PAGE: u32 = timeline::STEPS;
const STATES_SHOWN: usize = 3;
const REWARDS_SHOWN: usize = 20;

#[derive(Deserialize)]
pub struct Before {
    before: Option<u64>,
}

#[derive(Deserialize)]
pub struct FirstStep {
    #[serde(default)]
    from: u32,
}

pub async fn list(
    State(app): State<App>,
    caller: Caller<Viewer>,
    Opened(experiment, _): Opened<Viewer>,
    Options(Before { before }): Options<Before>,
) -> Reply<Html> {
    let (id, page) = (experiment.id, experiment.episodes(before, PAGE).await?);
    Ok(Html(html! {
        (heading(&app.service.summary(id).await?, caller.role, Tab::Episodes))
        .card.flush { (table(id, &page.items)) }
        .pager {
            @if before.is_some() { a.button href={ "#/experiments/" (id) "/episodes" } { "Newest" } }
            @if let Some(next) = page.next { a.button href={ "#/experiments/" (id) "/episodes?before=" (next) } { "Older" } }
        }
    }))
}

pub fn table(id: Id, episodes: &[Episode]) -> Markup {
    html! {
        @if episodes.is_empty() {
            p.blank { "None yet. A controller starts one with" code { "POST /v1/experiments/" (id) "/episodes" } }
        } @else {
            table {
                thead { tr { th { "Episode" } th.number { "Steps" } th.number { "Return" } th.number { "Started" } } }
                tbody {
                    @for episode in episodes {
                        tr id={ "episode-" (episode.key.0) } {
                            th scope="row" { a href={ "#" (episode_path(id, &episode.id)) } { (episode.id) } " " (tags(id, episode)) }
                            td.number { (text::count(episode.latest.step)) }
                            td.number { (earned(episode).unwrap_or("–".into())) }
                            td.number.muted { (ago(episode.started_at)) }
                        }
                    }
                }
            }
        }
    }
}

/// An episode's return, unless it seems to report no rewards.
fn earned(Episode { latest, .. }: &Episode) -> Option<String> {
    let is_reported = latest.reward != 0.0 || latest.arrival.as_ref().is_some_and(|last| last.reward.is_some());
    is_reported.then(|| text::number(latest.reward))
}

fn tags(id: Id, episode: &Episode) -> Markup {
    html! {
        @if let Some(unit) = &episode.start.mission.unit { span.tag.owner title="Its unit" { (unit_link(id, unit)) } " " }
        @if episode.start.mission.task.is_some() { span.tag { "own rewards" } " " }
        @if !episode.latest.is_done() { span.tag.good { "open" } " " }
        @if !episode.learn { span.tag { "not learned from" } }
    }
}

pub async fn page(
    State(app): State<App>,
    caller: Caller<Viewer>,
    InEpisode(experiment, name, _): InEpisode<Viewer>,
    Options(FirstStep { from }): Options<FirstStep>,
) -> Reply<Html> {
    let (episode, path) = (experiment.episode(&name).await?, episode_path(experiment.id, &name));
    let (from, last) = (from.min(episode.latest.step), episode.latest.step);
    let (spaces, timesteps) = (experiment.spaces(), experiment.timesteps(&name, from..=from + PAGE).await?);
    let (steps, id) = (Step::all(spaces, &timesteps), experiment.id);
    let inbox = |step: &Step| {
        let query = query_path(id, &name, step.step as u32);
        (caller.role >= Role::Oracle).then(|| format!("#/inbox?experiment={id}&query={}", encoded(&query)))
    };
    let pages =
        [("First", 0), ("Previous", from.saturating_sub(PAGE)), ("Next", from + PAGE), ("Last", last - last % PAGE)];
    Ok(Html(html! {
        header.title {
            div {
                (trail(&app.service.summary(experiment.id).await?))
                h1 { "Episode " (name) }
                p.muted {
                    (text::counted(last, "step", "steps")) @if let Some(earned) = earned(&episode) { " · return " (earned) }
                    " · started " (ago(episode.started_at)) " " (tags(id, &episode))
                }
            }
            @if caller.role >= Role::Controller {
                button data-method="PATCH" data-url={ "v1" (path) } data-body=(serde_json::json!({"learn": !episode.learn})) {
                    @if episode.learn { "Leave out of learning" } @else { "Learn from it" }
                }
            }
        }
        @if let Some(task) = &episode.start.mission.task {
            section.card #own-rewards {
                .tools { h2 { "Its own rewards" } span.muted.small { "They apply after the model’s, and later ones win." } }
                (own_rewards(spaces, task, REWARDS_SHOWN))
            }
        }
        section.card {
            h2 { "Beliefs over time" }
            #timeline data-slow data-live={ "ui" (path) "/timeline?from=" (from) } { p.blank { "Working out the beliefs…" } }
        }
        .card.flush {
            table.steps {
                thead { tr { th { "Step" } th { "Belief at the time" } th { "Action" } th { "Then observed" } th.number { "Reward" } th { "Oracle and notes" } } }
                tbody { @for step in steps.iter().take(PAGE as usize) { (row(spaces, step, inbox(step))) } }
            }
        }
        .pager {
            @for (label, first) in pages { @if first != from && first <= last { a.button href={ "#" (path) "?from=" (first) } { (label) } } }
        }
    }))
}

pub async fn timeline(
    InEpisode(experiment, name, _): InEpisode<Viewer>,
    Options(FirstStep { from }): Options<FirstStep>,
) -> Reply<Html> {
    let (key, timesteps) =
        (experiment.episode(&name).await?.key, experiment.timesteps(&name, Timeline::steps(from)).await?);
    let named = timesteps.iter().flat_map(|timestep| {
        timestep.answers.values().flat_map(|answer| &answer.states).map(|&state| (timestep.step, state))
    });
    let named = named.collect();
    let timeline = experiment.decoded(move |decoder| Timeline::of(decoder, key, from)).await?;
    Ok(Html(timeline.draw(experiment.spaces(), &named)))
}

/// `inbox` is where the step can be answered.
fn row(spaces: &Spaces, step: &Step, inbox: Option<String>) -> Markup {
    html! {
        tr {
            td.muted { @if let Some(inbox) = inbox { a href=(inbox) title="Answer for this step" { (step.step) } } @else { (step.step) } }
            td { @for (state, p) in step.belief.0.iter().take(STATES_SHOWN) { p.belief { (meter(*p)) b { (text::percent(*p)) } span { (state) } } } }
            td data-label="Action" {
                @if let Some(action) = &step.action { (action) " " }
                @if step.advised != step.action { @if let Some(advised) = &step.advised { span.muted { "advised " (advised) } " " } }
                @if step.exploratory { span.tag { "exploring" } }
            }
            td data-label="Observed" { (seen(spaces, step)) }
            td.number data-label="Reward" { @if let Some(reward) = step.reward { (text::number(reward)) } }
            td {
                @match step.query {
                    Some(QueryStatus::Open) => span.tag.warning { "asked" },
                    Some(QueryStatus::Declined) => span.tag { "asked, declined" },
                    Some(QueryStatus::Expired) => span.tag { "asked, expired" },
                    Some(QueryStatus::Answered) | None => {}
                }
                @for answer in &step.answers { p { span.tag.good { (said(answer)) } " " span.muted.small { (answer.source) } } }
                @for warning in &step.warnings { p { span.tag.warning { (warning.replace('_', " ")) } } }
                @if step.time.is_some() || !step.context.is_empty() { (context(step.time.as_deref(), &step.context)) }
            }
        }
    }
}
