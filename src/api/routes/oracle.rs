//! The oracle's inbox, and its answers.

use axum::Json;

use crate::api::Reply;
use crate::api::access::{InEpisode, Opened, Oracle, Viewer};
use crate::api::extract::{Body, Options, StepInPath};
use crate::api::wire::{Advice, OracleAnswer, Paging, Query, QueryFilter, QueryList, Retraction};
use crate::service::OracleReply;

/// List queries
#[utoipa::path(get, path = "/v1/experiments/{id}/queries", tag = "oracle", params(QueryFilter),
    responses((status = OK, description = "A page of queries.", body = QueryList)))]
pub async fn list_queries(
    Opened(experiment, _): Opened<Viewer>,
    Options(QueryFilter { status, cursor, limit }): Options<QueryFilter>,
) -> Reply<Json<QueryList>> {
    let (cursor, most) = Paging { cursor, limit }.numbered()?;
    let page = experiment.queries(status, cursor, most).await?;
    let items = page.items.into_iter().map(|asked| Query::of(experiment.spaces(), asked)).collect();
    Ok(Json(QueryList { items, next: page.next.map(|next| next.to_string()) }))
}

/// Say what the state was at a step
///
/// An answer may come at once, much later, out of order, after the episode's end, or unasked.
#[utoipa::path(put, path = "/v1/experiments/{id}/episodes/{episode}/queries/{step}", tag = "oracle",
    request_body = OracleAnswer,
    responses((status = OK, description = "The episode's pending advice, which `smoothed` revises.", body = Advice)))]
pub async fn answer_query(
    InEpisode(experiment, episode, _): InEpisode<Oracle>,
    StepInPath(step): StepInPath,
    Body(answer): Body<OracleAnswer>,
) -> Reply<Json<Advice>> {
    let (source, reply) = answer.resolve(experiment.spaces())?;
    Ok(Json(Advice::of(experiment.spaces(), experiment.answer(episode, step, source, reply).await?)))
}

/// Take back an answer or a refusal
///
/// If the step was asked about and no answer is left, its query is open again.
#[utoipa::path(delete, path = "/v1/experiments/{id}/episodes/{episode}/queries/{step}", tag = "oracle",
    params(Retraction), responses((status = OK, description = "The episode's pending advice.", body = Advice)))]
pub async fn retract_answer(
    InEpisode(experiment, episode, _): InEpisode<Oracle>,
    StepInPath(step): StepInPath,
    Options(Retraction { source }): Options<Retraction>,
) -> Reply<Json<Advice>> {
    Ok(Json(Advice::of(experiment.spaces(), experiment.answer(episode, step, source, OracleReply::Retract).await?)))
}
