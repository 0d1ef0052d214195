//! The control loop, and looking back on it.

use axum::Json;
use axum::http::StatusCode;

use super::Idempotency;
use crate::api::Reply;
use crate::api::access::{Caller, Controller, InEpisode, Opened, Viewer};
use crate::api::extract::{Body, OptionalBody, Options, RequestKey};
use crate::api::wire::{
    ActionValue, ActionValues, Advice, Episode, EpisodeChange, EpisodeList, NewEpisode, Paging, Step, StepList,
    StepReport,
};
use crate::format::evidence::by_name;
use crate::learn;

/// Start an episode
#[utoipa::path(post, path = "/v1/experiments/{id}/episodes", tag = "episodes", params(Idempotency),
    request_body = Option<NewEpisode>, responses((status = CREATED, description = "Advice for step 0.", body = Advice)))]
pub async fn start_episode(
    caller: Caller<Controller>,
    Opened(experiment, _): Opened<Controller>,
    key: RequestKey,
    OptionalBody(new): OptionalBody<NewEpisode>,
) -> Reply<(StatusCode, Json<Advice>)> {
    let (id, start) = new.resolve(experiment.spaces())?;
    let advised = experiment.start(id, key.of(&caller), start).await?;
    Ok((StatusCode::CREATED, Json(Advice::of(experiment.spaces(), advised))))
}

/// Report a step and get advice for the next
///
/// The reply comes once the step is stored. Repeating a report gets the same reply and counts
/// once. Another body for a step already taken, or a step out of turn, gets 409.
#[utoipa::path(post, path = "/v1/experiments/{id}/episodes/{episode}/observations", tag = "episodes",
    request_body = StepReport, responses((status = OK, description = "Advice for `step` + 1.", body = Advice)))]
pub async fn report_step(
    InEpisode(experiment, episode, _): InEpisode<Controller>,
    Body(report): Body<StepReport>,
) -> Reply<Json<Advice>> {
    let (step, report) = (report.step, report.resolve(experiment.spaces())?);
    Ok(Json(Advice::of(experiment.spaces(), experiment.report(episode, step, report).await?)))
}

/// Get the pending advice again
#[utoipa::path(get, path = "/v1/experiments/{id}/episodes/{episode}/action", tag = "episodes",
    responses((status = OK, description = "The advice for the episode's present step.", body = Advice)))]
pub async fn get_advice(InEpisode(experiment, episode, _): InEpisode<Viewer>) -> Reply<Json<Advice>> {
    Ok(Json(Advice::of(experiment.spaces(), experiment.pending_advice(episode).await?)))
}

/// Get each action's value now
///
/// Waits until the candidates reflect all data, or for 30 seconds at most.
#[utoipa::path(get, path = "/v1/experiments/{id}/episodes/{episode}/values", tag = "episodes",
    responses((status = OK, description = "The values, in the model's order of actions.", body = ActionValues)))]
pub async fn get_values(InEpisode(experiment, episode, _): InEpisode<Viewer>) -> Reply<Json<ActionValues>> {
    let (step, lag, values) = experiment.values(episode).await?;
    let named = |learn::ActionValue { action, value, low, high, chance_best }| ActionValue {
        action: experiment.spaces().actions.name(action).into(),
        value,
        low,
        high,
        chance_best,
    };
    Ok(Json(ActionValues { step: step as i32, lag: lag as i64, items: values.into_iter().map(named).collect() }))
}

/// List episodes
#[utoipa::path(get, path = "/v1/experiments/{id}/episodes", tag = "episodes", params(Paging),
    responses((status = OK, description = "A page of episodes.", body = EpisodeList)))]
pub async fn list_episodes(
    Opened(experiment, _): Opened<Viewer>,
    Options(paging): Options<Paging>,
) -> Reply<Json<EpisodeList>> {
    let (cursor, most) = paging.numbered()?;
    let page = experiment.episodes(cursor, most).await?;
    let items = page.items.into_iter().map(Episode::from).collect();
    Ok(Json(EpisodeList { items, next: page.next.map(|next| next.to_string()) }))
}

/// Get an episode
#[utoipa::path(get, path = "/v1/experiments/{id}/episodes/{episode}", tag = "episodes",
    responses((status = OK, description = "The episode.", body = Episode)))]
pub async fn get_episode(InEpisode(experiment, episode, _): InEpisode<Viewer>) -> Reply<Json<Episode>> {
    Ok(Json(Episode::in_full(experiment.spaces(), experiment.episode(&episode).await?)))
}

/// Take an episode out of the posterior, or put it back
#[utoipa::path(patch, path = "/v1/experiments/{id}/episodes/{episode}", tag = "episodes", request_body = EpisodeChange,
    responses((status = OK, description = "The episode as it is now.", body = Episode)))]
pub async fn update_episode(
    InEpisode(experiment, episode, _): InEpisode<Controller>,
    Body(change): Body<EpisodeChange>,
) -> Reply<Json<Episode>> {
    Ok(Json(Episode::in_full(experiment.spaces(), experiment.set_learn(episode, change.learn).await?)))
}

/// List an episode's steps, with beliefs and answers
#[utoipa::path(get, path = "/v1/experiments/{id}/episodes/{episode}/steps", tag = "episodes", params(Paging),
    responses((status = OK, description = "A page of steps.", body = StepList)))]
pub async fn list_steps(
    InEpisode(experiment, episode, _): InEpisode<Viewer>,
    Options(paging): Options<Paging>,
) -> Reply<Json<StepList>> {
    let (first, most) = paging.numbered::<u32>()?;
    let first = first.unwrap_or(0);
    let steps = first..=first.saturating_add(most);
    let mut items = Step::all(experiment.spaces(), &experiment.timesteps(&episode, steps.clone()).await?);
    for (item, states) in items.iter_mut().zip(experiment.smoothed(&episode, steps).await?) {
        item.smoothed = Some(by_name(&experiment.spaces().states, states));
    }
    let next = items.get(most as usize).map(|step| step.step.to_string());
    items.truncate(most as usize);
    Ok(Json(StepList { items, next }))
}
