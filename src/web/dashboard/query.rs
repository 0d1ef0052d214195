//! The card on which a person says what the state was at one step, or what they would have done, asked about or not.

use std::sync::Arc;

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::parts::{encoded, episode_path, unit_link};
use super::step::{context, meter, own_rewards, said, seen};
use crate::api::access::{Caller, InEpisode, Opened, Viewer};
use crate::api::extract::{Options, StepInPath};
use crate::api::wire::{Query, Step};
use crate::api::{App, Reply};
use crate::domain::{Id, QueryStatus, Role, Summary, Timestep};
use crate::format::evidence::by_name;
use crate::learn::Reason;
use crate::pomdp::{Spaces, nearest};
use crate::service::{Error, Experiment, QueryContext};
use crate::web::text;

/// The states that get a button, each with a digit from 1 as its key.
const LIKELY_STATES: usize = 6;
/// The steps shown on either side of the one in question.
const STEPS_BEFORE: u32 = 4;
const STEPS_AFTER: u32 = 3;
/// The link to a query's episode opens this many steps before the query.
const LEAD_IN: u32 = 10;
const STATES_FOUND: usize = 12;
/// The actions that show at first, each of which may have a digit for its key. The rest are folded away.
const ACTIONS_SHOWN: usize = 9;
const REWARDS_SHOWN: usize = 3;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    search: String,
}

#[derive(Deserialize)]
pub struct Reader {
    /// The source under which the reader's own answers are stored.
    #[serde(default)]
    source: String,
}

/// A query's path, under `v1` for the API and under `ui` for its card.
pub fn query_path(id: Id, episode: &str, step: u32) -> String {
    format!("{}/queries/{step}", episode_path(id, episode))
}

pub async fn page(
    State(app): State<App>,
    caller: Caller<Viewer>,
    InEpisode(experiment, episode, _): InEpisode<Viewer>,
    StepInPath(step): StepInPath,
) -> Reply<Html> {
    let summary = app.service.summary(experiment.id).await?;
    Ok(Html(card(&experiment, &summary, &episode, step, caller.role).await?))
}

/// The timesteps around a step, and its place among them. The first is one more than is shown, for its action.
async fn around(experiment: &Experiment, episode: &str, step: u32) -> Reply<(Vec<Timestep>, usize)> {
    let steps = step.saturating_sub(STEPS_BEFORE + 1)..=step.saturating_add(STEPS_AFTER);
    let timesteps = experiment.timesteps(episode, steps).await?;
    let at = timesteps.iter().position(|timestep| timestep.step == step);
    Ok((timesteps, at.ok_or_else(|| Error::NotFound(format!("the episode has not reached step {step}")))?))
}

pub async fn card(
    experiment: &Arc<Experiment>,
    summary: &Summary,
    episode: &str,
    step: u32,
    role: Role,
) -> Reply<Markup> {
    let ((timesteps, at), spaces, id) = (around(experiment, episode, step).await?, experiment.spaces(), summary.id);
    let steps = Step::all(spaces, &timesteps);
    let asked = || Query::of(spaces, QueryContext { episode: episode.into(), timesteps: timesteps[..=at].to_vec() });
    let (then, query, path) = (&steps[at], timesteps[at].query.map(|_| asked()), query_path(id, episode, step));
    let belief = match &query {
        Some(query) => query.belief.clone(),
        None => by_name(&spaces.states, experiment.smoothed(episode, step..=step).await?.concat()),
    };
    let mission = experiment.episode(episode).await?.start.mission;
    // An action teaches only the rewards, and none follows an episode's end.
    let takes_action = !experiment.prior.guessed_rewards().is_empty() && !timesteps[at].is_done();
    let wants_action = takes_action && query.as_ref().is_some_and(|query| query.reason == Reason::Preference.code());
    Ok(html! {
        article.card.query.stack data-query=(path) data-title={ "Step " (step) " of episode " (episode) " · " (summary.setup.name) } {
            header {
                p.muted.small {
                    a href={ "#/experiments/" (id) } { (summary.setup.name) } " · "
                    a href={ "#" (episode_path(id, episode)) "?from=" (step.saturating_sub(LEAD_IN)) } { "episode " (episode) }
                    @if let Some(unit) = &mission.unit { " · unit " (unit_link(id, unit)) }
                }
                h2 { @if wants_action { "What would you have done" } @else { "What was the state" } " at step " (step) "?" }
                @if let Some(query) = &query { p.muted { (query.explanation) } }
            }
            @if then.time.is_some() || !then.context.is_empty() { (context(then.time.as_deref(), &then.context)) }
            @if let Some(task) = &mission.task { div { p.muted.small { "This episode’s own rewards" } (own_rewards(spaces, task, REWARDS_SHOWN)) } }
            (neighbours(spaces, &steps, at))
            @if role >= Role::Oracle {
                @if wants_action {
                    (actions(spaces, "Choose an action, knowing only what was known then", true))
                    h3 { "Or say what the state was" }
                }
                (choices(id, spaces, &belief.0, !wants_action))
                @if takes_action && !wants_action { (actions(spaces, "Or say what you would have done, knowing only what was known then", false)) }
            } @else {
                p.muted { "Your key may look, but not answer." }
                button #skip data-key="ArrowRight" { kbd { "→" } "Skip" }
            }
            #status role="status" data-live={ "ui" (path) "/status" } {}
        }
    })
}

/// A row has the action that led to its step and what was observed there, since those tell of its state.
fn neighbours(spaces: &Spaces, steps: &[Step], asked: usize) -> Markup {
    let row = |at: usize| {
        let (step, before) = (&steps[at], at.checked_sub(1).map(|before| &steps[before]));
        html! {
            tr aria-current=[(at == asked).then_some("step")] {
                td { (step.step) }
                @match before {
                    Some(before) => {
                        td { (before.action.as_deref().unwrap_or_default()) }
                        td {
                            (seen(spaces, before))
                            @if let Some(reward) = before.reward.filter(|&reward| reward != 0.0) { " " span.muted { "reward " (text::number(reward)) } }
                        }
                    }
                    None => td.muted colspan="2" { "The episode began" },
                }
                td { @if at != asked { @for answer in &step.answers { span.tag.good { (said(answer)) } " " } } }
            }
        }
    };
    html! {
        table.neighbours {
            thead { tr { th { "Step" } th { "Reached by" } th { "Observed there" } th { span.unseen { "Answers" } } } }
            tbody { @for at in asked.saturating_sub(STEPS_BEFORE as usize)..steps.len() { (row(at)) } }
        }
    }
}

/// All actions, in the model's order, so that each keeps its place and its key from card to card.
fn actions(spaces: &Spaces, heading: &str, has_keys: bool) -> Markup {
    let (first, rest) = spaces.actions.names().split_at(spaces.actions.count().min(ACTIONS_SHOWN));
    let buttons = |actions: &[String], has_keys: bool| {
        html! {
            .choices {
                @for (action, key) in actions.iter().zip(1..) {
                    button data-action=(action) data-key=[has_keys.then_some(key)] { @if has_keys { kbd { (key) } } span { (action) } }
                }
            }
        }
    };
    html! {
        h3 { (heading) }
        (buttons(first, has_keys))
        @if !rest.is_empty() { details { summary { (text::counted(rest.len(), "more action", "more actions")) } (buttons(rest, false)) } }
    }
}

/// The likeliest states. A model with few offers all.
fn choices(id: Id, spaces: &Spaces, belief: &[(String, f64)], has_keys: bool) -> Markup {
    let all = spaces.states.names();
    let mut offered: Vec<_> = belief.iter().take(LIKELY_STATES).map(|(state, p)| (state, Some(*p))).collect();
    if all.len() <= LIKELY_STATES {
        offered.extend(all.iter().filter(|&state| belief.iter().all(|one| one.0 != *state)).map(|state| (state, None)));
    }
    html! {
        .choices {
            @for (&(state, p), key) in offered.iter().zip(1..) {
                button data-state=(state) data-key=[has_keys.then_some(key)] {
                    @if has_keys { kbd { (key) } } span { (state) } @if let Some(p) = p { b { (text::percent(p)) } (meter(p)) }
                }
            }
        }
        .others {
            button #several data-key="+" aria-pressed="false" { kbd { "+" } "One of several" }
            button #decline data-key="0" { kbd { "0" } "Don’t know" }
            button #skip data-key="ArrowRight" { kbd { "→" } "Skip" }
        }
        @if all.len() > offered.len() {
            input type="search" name="search" data-for="found" placeholder="Find another state"
                aria-label="Find another state" autocomplete="off" autocapitalize="off" spellcheck="false";
            #found.choices data-live={ "ui/experiments/" (id) "/states" } data-idle {}
        }
        button #picked.primary data-key="Enter" hidden {}
    }
}

/// What has become of a query, and who has answered it.
pub async fn status(
    caller: Caller<Viewer>,
    InEpisode(experiment, episode, _): InEpisode<Viewer>,
    StepInPath(step): StepInPath,
    Options(Reader { source }): Options<Reader>,
) -> Reply<Html> {
    let (timesteps, at) = around(&experiment, &episode, step).await?;
    let Step { query, answers, .. } = Step::all(experiment.spaces(), &timesteps).swap_remove(at);
    let given_up = match query {
        _ if !answers.is_empty() => None,
        Some(QueryStatus::Open | QueryStatus::Answered) => None,
        Some(QueryStatus::Declined) => Some("This query was declined."),
        Some(QueryStatus::Expired) => Some("This query has expired."),
        None => Some("This step was not asked about."),
    };
    let (path, may_answer) = (query_path(experiment.id, &episode, step), caller.role >= Role::Oracle);
    Ok(Html(html! {
        @if let Some(words) = given_up { p { (words) " An answer is still learned from." } }
        @for answer in &answers {
            @let words = said(answer);
            p id={ "answer-" (encoded(&answer.source)) } {
                @if answer.source == source {
                    span { "You answered " b { (words) } ". Another answer replaces it." }
                    @if may_answer { button #retract { "Take back" } }
                } @else {
                    span { "Someone else answered " b { (words) } ", as " (answer.source) "." }
                    @if may_answer {
                        button data-method="DELETE" data-url={ "v1" (path) "?source=" (encoded(&answer.source)) }
                            data-confirm={ "Remove the answer “" (words) "” of " (answer.source) " for step " (step) "?" } { "Remove" }
                    }
                }
            }
        }
    }))
}

/// Buttons for the states that have each word of the search in their name, the shortest first.
/// `data-named` marks one that the search leaves no doubt about.
pub async fn states(Opened(experiment, _): Opened<Viewer>, Options(Search { search }): Options<Search>) -> Html {
    let (all, words) = (&experiment.spaces().states, text::words(&search));
    if words.is_empty() {
        return Html(html! {});
    }
    let names = || all.names().iter().map(String::as_str);
    let mut found: Vec<&str> = names().filter(|name| text::holds_all(name, &words)).collect();
    let exact = all.get(search.trim()).map(|state| all.name(state));
    found.sort_by_key(|&name| (Some(name) != exact, name.len()));
    let named = exact.or(found.first().copied().filter(|_| found.len() == 1));
    if found.is_empty() {
        found.extend(nearest(&search, names()));
    }
    Html(html! {
        @for &state in found.iter().take(STATES_FOUND) { button data-state=(state) data-named[Some(state) == named] { span { (state) } } }
        @if found.len() > STATES_FOUND { p.muted { (text::counted(found.len() - STATES_FOUND, "more state matches", "more states match")) ". Type more of the name." } }
        @if found.is_empty() { p.muted { "No state has that in its name." } }
    })
}
