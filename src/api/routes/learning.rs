//! What has been learned, as JSON and as files.

use std::io;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::{TEXT, download};
use crate::api::access::{Opened, Permitted, Viewer};
use crate::api::extract::{Options, bad_option};
use crate::api::wire::{
    Candidate, CandidateList, CurveOptions, CurvePoint, Curves, FleetUnit, ModelFormat, ModelOptions, Paging,
    PolicyFormat, PolicyOptions, Posterior, PosteriorOptions, Progress, Question, QuestionList, QuestionOptions,
    UnitList,
};
use crate::api::{App, Reply};
use crate::format::model_json::ModelSpec;
use crate::format::{alpha, appl, json, pomdp, task};
use crate::pomdp::{Spaces, Task};
use crate::service::{Error, Lane};

const JSON: &str = "application/json";

/// Get the posterior, with 95% intervals
#[utoipa::path(get, path = "/v1/experiments/{id}/posterior", tag = "learning", params(PosteriorOptions),
    responses((status = OK, description = "The posterior given every step and answer so far.", body = Posterior)))]
pub async fn get_posterior(
    State(app): State<App>,
    Opened(experiment, _): Opened<Viewer>,
    Options(options): Options<PosteriorOptions>,
) -> Reply<Response> {
    let learned = experiment.learned_of(options.unit).await?;
    let body = written(&app, move |out| Ok(serde_json::to_writer(out, &Posterior::of(&experiment.prior, &learned))?));
    Ok(([(header::CONTENT_TYPE, JSON)], body.await?).into_response())
}

/// List the units, with how each differs from the fleet
#[utoipa::path(get, path = "/v1/experiments/{id}/units", tag = "learning", params(Paging),
    responses((status = OK, description = "The units.", body = UnitList)))]
pub async fn list_units(
    Opened(experiment, _): Opened<Viewer>,
    Options(paging): Options<Paging>,
) -> Reply<Json<UnitList>> {
    let ((first, limit), units) = (paging.numbered::<usize>()?, experiment.units().await?);
    let rest = units.get(first.unwrap_or(0)..).unwrap_or_default();
    let page = &rest[..rest.len().min(limit as usize)];
    let next = (page.len() < rest.len()).then(|| (first.unwrap_or(0) + page.len()).to_string());
    Ok(Json(UnitList { items: FleetUnit::all(&experiment.prior, page), next }))
}

/// Find out whether enough has been learned
#[utoipa::path(get, path = "/v1/experiments/{id}/progress", tag = "learning",
    responses((status = OK, description = "How far learning has come.", body = Progress)))]
pub async fn get_progress(Opened(experiment, _): Opened<Viewer>) -> Reply<Json<Progress>> {
    Ok(Json(Progress::of(&experiment.prior, experiment.progress().await?)))
}

/// List the steps most worth asking about
///
/// This spends nothing of the budget, and puts nothing in the inbox.
#[utoipa::path(get, path = "/v1/experiments/{id}/questions", tag = "oracle", params(QuestionOptions),
    responses((status = OK, description = "The steps.", body = QuestionList)))]
pub async fn list_questions(
    Opened(experiment, _): Opened<Viewer>,
    Options(options): Options<QuestionOptions>,
) -> Reply<Json<QuestionList>> {
    let questions = experiment.questions(options.limit()?).await?.into_iter();
    let items = questions.map(|(episode, question)| Question::of(experiment.spaces(), episode, question)).collect();
    Ok(Json(QuestionList { items, next: None }))
}

/// List the candidate models
#[utoipa::path(get, path = "/v1/experiments/{id}/candidates", tag = "learning",
    responses((status = OK, description = "The candidates.", body = CandidateList)))]
pub async fn list_candidates(Opened(experiment, _): Opened<Viewer>) -> Reply<Json<CandidateList>> {
    Ok(Json(CandidateList {
        items: experiment.candidates().await?.into_iter().map(Candidate::from).collect(),
        next: None,
    }))
}

/// Get the learning curves
#[utoipa::path(get, path = "/v1/experiments/{id}/metrics", tag = "learning", params(CurveOptions),
    responses((status = OK, description = "The curves.", body = Curves)))]
pub async fn get_curves(
    State(app): State<App>,
    Permitted(id, _): Permitted<Viewer>,
    Options(options): Options<CurveOptions>,
) -> Reply<Json<Curves>> {
    let records = app.service.curve(id, options.after()?, options.points()?).await?;
    Ok(Json(Curves { items: CurvePoint::all(&records) }))
}

/// Download the learned model
///
/// Each probability is at its posterior mean.
#[utoipa::path(get, path = "/v1/experiments/{id}/model", tag = "learning", params(ModelOptions),
    responses((status = OK, description = "The model.", content((String = "text/plain"), (ModelSpec = "application/json")))))]
pub async fn export_model(
    State(app): State<App>,
    Opened(experiment, _): Opened<Viewer>,
    Options(options): Options<ModelOptions>,
) -> Reply<Response> {
    let task = task(experiment.spaces(), options.rewards)?;
    let (id, learned) = (experiment.id, experiment.learned_of(options.unit).await?);
    let model = move || {
        let model = learned.posterior.model(&experiment.prior);
        task.map(|task| task.model(&model)).unwrap_or(model)
    };
    Ok(match options.format.unwrap_or_default() {
        ModelFormat::Pomdp => download(id, "pomdp", TEXT, written(&app, move |out| pomdp::write(&model(), out)).await?),
        ModelFormat::Json => {
            let file = written(&app, move |out| Ok(serde_json::to_writer(out, &ModelSpec::of(&model()))?));
            download(id, "json", JSON, file.await?)
        }
    })
}

/// Download the learned model's policy
#[utoipa::path(get, path = "/v1/experiments/{id}/policy", tag = "learning", params(PolicyOptions),
    responses((status = OK, description = "The policy.", body = String, content_type = "text/plain")))]
pub async fn export_policy(
    State(app): State<App>,
    Opened(experiment, _): Opened<Viewer>,
    Options(options): Options<PolicyOptions>,
) -> Reply<Response> {
    let task = task(experiment.spaces(), options.rewards)?;
    // Rewards that end the episode add a state, so the states no longer split by the fully observed variables.
    let adds_state = task.iter().flat_map(|task| &task.rules).any(|rule| rule.done);
    let solution = experiment.plan(experiment.learned_of(options.unit).await?, task).await?;
    let observed = app.service.summary(experiment.id).await?.outline.observed.filter(|_| !adds_state).unwrap_or(1);
    let format = options.format.unwrap_or_default();
    let file = written(&app, move |out| match format {
        PolicyFormat::Alpha => alpha::write(&solution.policy, out),
        PolicyFormat::Appl => appl::write(&solution.policy, observed, out),
    });
    let extension = if matches!(format, PolicyFormat::Alpha) { "alpha" } else { "policy" };
    Ok(download(experiment.id, extension, TEXT, file.await?))
}

fn task(spaces: &Spaces, rewards: Option<String>) -> Reply<Option<Task>> {
    let read = |text: String| task::task(spaces, &json::parse::<Vec<_>>(text.as_bytes())?);
    rewards
        .map_or(Ok(None), read)
        .map_err(|faults| bad_option(format!("rewards must be a JSON list of entries: {faults}")))
}

/// Writes a body that may be large, off the request threads.
async fn written(app: &App, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()> + Send + 'static) -> Reply<Vec<u8>> {
    let work = || {
        let mut body = Vec::new();
        write(&mut body).map(|()| body)
    };
    Ok(app.service.compute(Lane::Report, work).await?.map_err(|error| Error::Internal(error.to_string()))?)
}
