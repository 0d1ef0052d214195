//! One episode's page: its beliefs over time, and its steps.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::episode_list::{earned, tags};
use super::parts::{ago, breadcrumbs, encoded, episode_path};
use super::query::query_path;
use super::step::{context, meter, own_rewards, said, seen};
use crate::api::access::{Caller, InEpisode, Viewer};
use crate::api::extract::Options;
use crate::api::wire::Step;
use crate::api::{App, Reply};
use crate::domain::{QueryStatus, Role};
use crate::pomdp::Spaces;
use crate::web::text;
use crate::web::timeline::{self, Timeline};

const PAGE: u32 = timeline::STEPS;
const STATES_SHOWN: usize = 3;
const REWARDS_SHOWN: usize = 20;

#[derive(Deserialize)]
pub struct FirstStep {
    #[serde(default)]
    from: u32,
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
                (breadcrumbs(&app.service.summary(experiment.id).await?))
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
