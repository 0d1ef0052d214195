//! What an experiment has learned: its model's page and its policy's.

use std::sync::Arc;

use axum::extract::{Path, State};
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::experiment::{Tab, heading};
use super::parts::pager;
use crate::api::access::{Caller, Opened, Viewer};
use crate::api::extract::Options;
use crate::api::{App, Reply};
use crate::domain::Id;
use crate::learn::{self, Prior};
use crate::service::{Error, Experiment, Lane, Learned};
use crate::study::trend::{MOST_COUNTS, Stage};
use crate::web::probabilities::{self, Order, Probabilities};
use crate::web::tables::Slice;
use crate::web::{decisions, policy_graph, text};

const DIRICHLETS_IN_PAGE: usize = 20;
/// The posterior covers every step, so after a large import it would repeat the work of catching up.
const GREATEST_LAG: u64 = 20_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    search: String,
    order: Order,
    page: usize,
    /// A place among [`Slice::all`].
    slice: usize,
}

/// A live region whose content needs the posterior. `name` is its id, and the end of its address.
pub fn region(id: Id, name: &str) -> Markup {
    html! { div id=(name) data-slow data-live={ "ui/experiments/" (id) "/" (name) } { p.blank { "Working out the posterior…" } } }
}

/// Draws from the posterior, off the request threads.
async fn drawn(
    app: &App,
    experiment: Arc<Experiment>,
    draw: impl FnOnce(&Prior, &Learned) -> Markup + Send + 'static,
) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let learned = experiment.learned().await?;
    Ok(Html(app.service.compute(Lane::Report, move || draw(&experiment.prior, &learned)).await?))
}

async fn catching_up(experiment: &Arc<Experiment>) -> Reply<Option<Html>> {
    let (_, lag) = experiment.progress().await?;
    let notice =
        || Html(html! { p.blank { "This shows once it has caught up. " (text::count(lag)) " steps are left." } });
    Ok((lag > GREATEST_LAG).then(notice))
}

pub async fn model(
    State(app): State<App>,
    caller: Caller<Viewer>,
    Opened(experiment, _): Opened<Viewer>,
) -> Reply<Html> {
    let (summary, slices) = (app.service.summary(experiment.id).await?, Slice::all(&experiment.prior));
    Ok(Html(html! {
        (heading(&summary, caller.role, Tab::Model))
        @if !slices.is_empty() {
            section.card {
                .tools {
                    h2 { "Tables" }
                    select name="slice" data-for="tables" aria-label="Table" {
                        @for (at, slice) in slices.iter().enumerate() { option value=(at) { (slice.title(experiment.spaces())) } }
                    }
                    input type="search" name="search" data-for="tables" placeholder="Search the states" aria-label="Search the states";
                }
                (region(summary.id, "tables"))
            }
        }
        section.card {
            .tools {
                h2 { "Learned probabilities" }
                (probabilities::key())
                select name="order" data-for="probabilities" aria-label="Order" {
                    option value="given" { "In the prior’s order" } option value="moved" { "Moved furthest" }
                    option value="doubt" { "Least certain" } option value="untouched" { "Least data" }
                }
                input type="search" name="search" data-for="probabilities" placeholder="Search" aria-label="Search the probabilities";
            }
            (region(summary.id, "probabilities"))
        }
    }))
}

pub async fn surprises(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    let address = address(experiment.id);
    drawn(&app, experiment, |prior, learned| Probabilities::new(prior, &learned.posterior, address).tell_surprises())
        .await
}

fn address(id: Id) -> Option<String> {
    Some(format!("#/experiments/{id}"))
}

/// One Dirichlet's page.
pub async fn dirichlet(
    State(app): State<App>,
    caller: Caller<Viewer>,
    Opened(experiment, _): Opened<Viewer>,
    Path((_, at)): Path<(String, usize)>,
) -> Reply<Html> {
    let summary = app.service.summary(experiment.id).await?;
    Ok(Html(
        html! { (heading(&summary, caller.role, Tab::Model)) (region(summary.id, &format!("dirichlets/{at}/trend"))) },
    ))
}

pub async fn trend(
    State(app): State<App>,
    Opened(experiment, _): Opened<Viewer>,
    Path((_, at)): Path<(String, usize)>,
) -> Reply<Html> {
    if at >= experiment.prior.dirichlets().len() {
        return Err(Error::NotFound("the prior has no such Dirichlet".into()).into());
    }
    let is_small = experiment.prior.counts().len() <= MOST_COUNTS;
    let (earlier, left) = if is_small { experiment.trend().await? } else { Default::default() };
    let draw = move |prior: &Prior, learned: &Learned| {
        let (now, probabilities) =
            (Stage::of(learned.steps, &learned.posterior), Probabilities::new(prior, &learned.posterior, None));
        let stages: Vec<&Stage> = earlier.iter().map(Arc::as_ref).chain([&now]).collect();
        html! {
            .stack {
                @if is_small { (probabilities.trend(at, &stages)) }
                p.muted.small {
                    @if is_small { "Each point is fitted to the steps and answers that were held at that time." }
                    @else { "A prior with over " (text::count(MOST_COUNTS)) " probabilities is not charted over time." }
                    @if left > 0 { " " (text::counted(left, "point is", "points are")) " still to come." }
                }
                .card { (probabilities.table(&[at], "")) }
            }
        }
    };
    drawn(&app, experiment, draw).await
}

pub async fn tables(
    State(app): State<App>,
    Opened(experiment, _): Opened<Viewer>,
    Options(Search { search, slice, .. }): Options<Search>,
) -> Reply<Html> {
    let draw = move |prior: &Prior, learned: &Learned| {
        let slice = Slice::all(prior).get(slice).copied();
        slice.map(|slice| slice.draw(prior.mean_model(), &learned.posterior.model(prior), &search)).unwrap_or_default()
    };
    drawn(&app, experiment, draw).await
}

pub async fn probabilities(
    State(app): State<App>,
    Opened(experiment, _): Opened<Viewer>,
    Options(Search { search, order, page, .. }): Options<Search>,
) -> Reply<Html> {
    let address = address(experiment.id);
    let draw = move |prior: &Prior, learned: &Learned| {
        let probabilities = Probabilities::new(prior, &learned.posterior, address);
        let found = probabilities.find(&search, order);
        let last = found.len().saturating_sub(1) / DIRICHLETS_IN_PAGE;
        let page = page.min(last);
        let summary =
            format!("Page {} of {}, of {} Dirichlets", page + 1, text::count(last + 1), text::count(found.len()));
        html! {
            @match found.chunks(DIRICHLETS_IN_PAGE).nth(page) {
                Some(shown) => (probabilities.table(shown, &search)),
                None if search.is_empty() => p.blank { "The prior leaves nothing to learn." },
                None => p.blank { "No Dirichlet, outcome or row has that in its name." },
            }
            (pager(page, page < last, &summary))
        }
    };
    drawn(&app, experiment, draw).await
}

pub async fn policy(
    State(app): State<App>,
    caller: Caller<Viewer>,
    Opened(experiment, _): Opened<Viewer>,
) -> Reply<Html> {
    let summary = app.service.summary(experiment.id).await?;
    Ok(Html(html! { (heading(&summary, caller.role, Tab::Policy)) (region(summary.id, "decisions")) }))
}

/// It takes two solves, so it is worked out again only when the reader asks.
pub async fn decisions(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let learned = experiment.learned().await?;
    let draw = move || {
        let (guess, model) = (&*experiment.prior.mean_model().binned(), learned.posterior.model(&experiment.prior));
        let model = model.binned();
        let (guessed, solution) = rayon::join(|| learn::plan(guess), || learn::plan(&model));
        html! {
            .stack data-still {
                .pager { span.muted { "As of step " (text::count(learned.steps)) } button data-page="0" { "Update" } }
                (decisions::changed((guess, &guessed), (&model, &solution)))
                (policy_graph::draw(&model, &solution))
            }
        }
    };
    Ok(Html(app.service.compute(Lane::Report, draw).await?))
}
