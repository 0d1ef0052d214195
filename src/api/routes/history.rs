//! History files, in and out.

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use tokio_stream::wrappers::ReceiverStream;

use super::download;
use crate::api::Reply;
use crate::api::access::{Controller, Opened, Viewer};
use crate::api::extract::{HISTORY_MIB, Options, Upload};
use crate::api::wire::{HistoryFormat, HistoryOptions, ImportOptions, ImportSummary};
use crate::format::history::{Conventions, Format};
use crate::pomdp::Faults;
use crate::service::Imported;

/// Download all steps and answers
#[utoipa::path(get, path = "/v1/experiments/{id}/history", tag = "history", params(HistoryOptions),
    responses((status = OK, description = "The history.", content((String = "text/csv"), (String = "text/plain")))))]
pub async fn export_history(
    Opened(experiment, _): Opened<Viewer>,
    Options(options): Options<HistoryOptions>,
    headers: HeaderMap,
) -> Reply<Response> {
    let accepted = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let usual = if accepted.contains("jsonl") || accepted.contains("ndjson") {
        HistoryFormat::Jsonl
    } else {
        HistoryFormat::Csv
    };
    // JSON Lines has no registered media type, and generated clients read plain text best.
    let (format, extension, media_type) = match options.format.unwrap_or(usual) {
        HistoryFormat::Csv => (Format::Csv, "csv", "text/csv; charset=utf-8"),
        HistoryFormat::Jsonl => (Format::Jsonl, "jsonl", super::TEXT),
    };
    let chunks = ReceiverStream::new(experiment.export(format).await?);
    Ok(download(experiment.id, extension, media_type, Body::from_stream(chunks)))
}

/// Learn from a file of steps and answers
///
/// Takes CSV, JSON Lines or a JSON array, and adds all of it or none. Rows that are held already are skipped,
/// so a growing log can be uploaded again. An episode stays open unless its last row is `done`.
#[utoipa::path(post, path = "/v1/experiments/{id}/history", tag = "history", params(ImportOptions),
    request_body(content = inline(HistoryFile), content_type = "application/octet-stream"),
    responses((status = OK, description = "What was added.", body = ImportSummary)))]
pub async fn import_history(
    Opened(experiment, _): Opened<Controller>,
    Options(options): Options<ImportOptions>,
    Upload(file, _place): Upload<HISTORY_MIB>,
) -> Reply<Json<ImportSummary>> {
    let (step_length, idle_action) = (options.step_length.as_deref(), options.idle_action.as_deref());
    let conventions = Conventions::of(experiment.prior.mean_model(), step_length, idle_action).map_err(Faults::from)?;
    let Imported { episodes, steps, answers, amended, skipped, episode, warnings } =
        experiment.import(file, options.episode, conventions).await?;
    let [episodes, steps, answers, amended, skipped] =
        [episodes, steps, answers, amended, skipped].map(|count| count as i64);
    Ok(Json(ImportSummary { episodes, steps, answers, skipped, amended, episode, warnings }))
}

#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
struct HistoryFile(Vec<u8>);
