//! Creating, listing, changing and deleting experiments.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::{Map, Value};

use super::Idempotency;
use crate::api::access::{Admin, Caller, Controller, Opened, Permitted, Unscoped, Viewer};
use crate::api::extract::{Body, MODEL_MIB, Options, RequestKey, Upload, parse};
use crate::api::wire::{
    Experiment, ExperimentChange, ExperimentList, ModelNames, NewExperiment, Paging, World, WorldList,
};
use crate::api::{App, Reply};
use crate::format::json;
use crate::format::prior::PriorReport;
use crate::service::{ExperimentSpec, Keys, Lane, Page};
use crate::store::RequestFingerprint;
use crate::study::worlds;

/// Create an experiment
#[utoipa::path(post, path = "/v1/experiments", tag = "experiments", params(Idempotency), request_body = NewExperiment,
    responses((status = CREATED, description = "The experiment.", body = Experiment)))]
pub async fn create_experiment(
    State(app): State<App>,
    Unscoped(caller): Unscoped<Controller>,
    key: RequestKey,
    Upload(body, _place): Upload<MODEL_MIB>,
) -> Reply<impl IntoResponse> {
    let (spec, fingerprint) = read_spec(&app, body, key.of(&caller)).await?;
    let summary = app.service.create(spec, fingerprint).await?;
    let location = [(header::LOCATION, format!("/v1/experiments/{}", summary.id))];
    Ok((StatusCode::CREATED, location, Json(Experiment::from(summary))))
}

/// Check a new experiment without creating it
///
/// Takes the body of a new experiment, and reports which rows would be learned, tied and certain.
#[utoipa::path(post, path = "/v1/dry-run", tag = "experiments", request_body = NewExperiment,
    responses((status = OK, description = "What it would learn.", body = PriorReport)))]
pub async fn dry_run(
    State(app): State<App>,
    _: Unscoped<Controller>,
    Upload(body, _place): Upload<MODEL_MIB>,
) -> Reply<Json<PriorReport>> {
    Ok(Json(app.service.dry_run(read_spec(&app, body, None).await?.0).await?))
}

async fn read_spec(app: &App, body: Bytes, key: Option<String>) -> Reply<(ExperimentSpec, Option<RequestFingerprint>)> {
    let read = move || {
        let fingerprint = key.map(|key| RequestFingerprint { key, body_hash: Keys::hash(&body) });
        parse::<NewExperiment>(&body).map(|new| (new.into(), fingerprint))
    };
    app.service.compute(Lane::Report, read).await?
}

/// List experiments
#[utoipa::path(get, path = "/v1/experiments", tag = "experiments", params(Paging),
    responses((status = OK, description = "The experiments that the key opens.", body = ExperimentList)))]
pub async fn list_experiments(
    State(app): State<App>,
    caller: Caller<Viewer>,
    Options(paging): Options<Paging>,
) -> Reply<Json<ExperimentList>> {
    let (after, most) =
        paging.read(|text| text.split_once('-').and_then(|(at, id)| at.parse().ok().zip(id.parse().ok())))?;
    let page = match caller.only {
        Some(id) => Page { items: app.service.find(id).await?.into_iter().collect(), next: None },
        None => app.service.summaries(after, most).await?,
    };
    let next = page.next.map(|(created_at, id)| format!("{created_at}-{id}"));
    Ok(Json(ExperimentList { items: page.items.into_iter().map(Experiment::from).collect(), next }))
}

/// Get an experiment's totals and settings
#[utoipa::path(get, path = "/v1/experiments/{id}", tag = "experiments",
    responses((status = OK, description = "The experiment.", body = Experiment)))]
pub async fn get_experiment(State(app): State<App>, Permitted(id, _): Permitted<Viewer>) -> Reply<Json<Experiment>> {
    Ok(Json(app.service.summary(id).await?.into()))
}

/// Change an experiment's settings
#[utoipa::path(patch, path = "/v1/experiments/{id}", tag = "experiments", request_body = ExperimentChange,
    responses((status = OK, description = "The experiment as it is now.", body = Experiment)))]
pub async fn update_experiment(
    Opened(experiment, _): Opened<Admin>,
    Body(patch): Body<Map<String, Value>>,
) -> Reply<Json<Experiment>> {
    let patch = Value::Object(patch);
    json::parse::<ExperimentChange>(patch.to_string().as_bytes())?;
    let summary = experiment.configure(|setup| {
        let mut settings = serde_json::to_value(setup).expect("settings have string keys");
        json_patch::merge(&mut settings, &patch);
        Ok(json::parse(settings.to_string().as_bytes())?)
    });
    Ok(Json(summary.await?.into()))
}

/// Delete an experiment with all its history
#[utoipa::path(delete, path = "/v1/experiments/{id}", tag = "experiments",
    responses((status = NO_CONTENT, description = "It is gone.")))]
pub async fn delete_experiment(State(app): State<App>, Permitted(id, _): Permitted<Admin>) -> Reply<StatusCode> {
    app.service.delete(id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Get the names of the states, actions and observations
#[utoipa::path(get, path = "/v1/experiments/{id}/names", tag = "experiments",
    responses((status = OK, description = "The names.", body = ModelNames)))]
pub async fn get_names(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Json<ModelNames>> {
    // Another replica may have deleted it.
    app.service.summary(experiment.id).await?;
    Ok(Json(experiment.spaces().into()))
}

/// List the built-in worlds
#[utoipa::path(get, path = "/v1/worlds", tag = "experiments",
    responses((status = OK, description = "What `world` may be in a new experiment.", body = WorldList)))]
pub async fn list_worlds(_: Caller<Viewer>) -> Json<WorldList> {
    Json(WorldList { items: worlds::NAMES.map(|name| World { name: name.into() }).into(), next: None })
}
