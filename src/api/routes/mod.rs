//! The handlers, by resource. One registration gives both the route and its part of the spec.

mod episodes;
mod experiments;
mod history;
mod keys;
mod learning;
mod operations;
mod oracle;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use crate::domain::Id;

const TEXT: &str = "text/plain; charset=utf-8";

pub(super) fn all() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(experiments::create_experiment, experiments::list_experiments))
        .routes(routes!(experiments::get_experiment, experiments::update_experiment, experiments::delete_experiment))
        .routes(routes!(experiments::dry_run))
        .routes(routes!(experiments::get_names))
        .routes(routes!(experiments::list_worlds))
        .routes(routes!(episodes::start_episode, episodes::list_episodes))
        .routes(routes!(episodes::get_episode, episodes::update_episode))
        .routes(routes!(episodes::report_step))
        .routes(routes!(episodes::get_advice))
        .routes(routes!(episodes::get_values))
        .routes(routes!(episodes::list_steps))
        .routes(routes!(oracle::list_queries))
        .routes(routes!(oracle::answer_query, oracle::retract_answer))
        .routes(routes!(learning::get_posterior))
        .routes(routes!(learning::list_units))
        .routes(routes!(learning::get_progress))
        .routes(routes!(learning::list_questions))
        .routes(routes!(learning::list_candidates))
        .routes(routes!(learning::get_curves))
        .routes(routes!(learning::export_model))
        .routes(routes!(learning::export_policy))
        .routes(routes!(history::export_history, history::import_history))
        .routes(routes!(keys::create_key, keys::list_keys))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(keys::get_access))
        .routes(routes!(operations::check_alive))
        .routes(routes!(operations::check_ready))
        .routes(routes!(operations::get_metrics))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes the header that `RequestKey` reads")]
struct Idempotency {
    /// Any text of your own. Repeating a call with the same key and body creates nothing new.
    #[param(rename = "Idempotency-Key", min_length = 1, max_length = 200)]
    key: Option<String>,
}

/// A file to save. It is named by the experiment's id, which unlike its name is safe in a header.
fn download(id: Id, extension: &str, media_type: &'static str, body: impl Into<Body>) -> Response {
    let disposition = format!("attachment; filename=\"{id}.{extension}\"");
    ([(header::CONTENT_TYPE, media_type)], [(header::CONTENT_DISPOSITION, disposition)], body.into()).into_response()
}
