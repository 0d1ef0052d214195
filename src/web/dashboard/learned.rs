//! What an experiment has learned: its model's page and its policy's.

use std::sync::Arc;

use axum::extract::{Path, State};
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::experiment::{Tab, heading};
use super::parts::{encoded, paged};
use crate::api::access::{Caller, Opened, Viewer};
use crate::api::extract::Options;
use crate::api::{App, Reply};
use crate::domain::Id;
use crate::learn::{self, Prior, Scorer, Span};
use crate::service::{Error, Experiment, Lane, Learned};
use crate::study::trend::{MOST_COUNTS, Stage};
use crate::web::probabilities::{self, Order, Probabilities};
use crate::web::tables::Slice;
use crate::web::{decisions, estimates, fit, policy_graph, text};

const DIRICHLETS_IN_PAGE: usize = 20;
/// The posterior covers every step, so after a large import it would repeat the work of catching up.
const GREATEST_LAG: u64 = 20_000;
/// The fit is scored on as many steps as this budget of states times steps allows, within these bounds.
const SCORED_STEPS: (usize, usize, usize) = (4_000_000, 100, 10_000);
const SCORED_EPISODES: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    pub search: String,
    order: Order,
    pub page: usize,
    unit: Option<String>,
    /// A place among [`Slice::all`].
    slice: usize,
}

/// A live region whose content needs the posterior. `path` ends its address, and without any options is its id.
pub fn region(id: Id, path: &str) -> Markup {
    html! { div id=[path.split('?').next()] data-slow data-live={ "ui/experiments/" (id) "/" (path) } { p.blank { "Working out the posterior…" } } }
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

/// A notice to show in place of what needs the posterior, while learning is far behind.
pub async fn catching_up(experiment: &Arc<Experiment>) -> Reply<Option<Html>> {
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
        @if estimates::are_learned(&experiment.prior) { (region(summary.id, "estimates")) }
        (probabilities_card(summary.id, None))
    }))
}

/// The fleet's probabilities beside the prior, or a unit's beside the fleet's.
pub fn probabilities_card(id: Id, unit: Option<&str>) -> Markup {
    let option = unit.map(|unit| format!("?unit={}", encoded(unit))).unwrap_or_default();
    html! {
        section.card {
            .tools {
                h2 { @if unit.is_some() { "Its own probabilities" } @else { "Learned probabilities" } }
                (probabilities::key(if unit.is_some() { "fleet" } else { "prior" }))
                select name="order" data-for="probabilities" aria-label="Order" {
                    option value="given" { "In the prior’s order" }
                    option value="moved" { @if unit.is_some() { "Furthest from the fleet" } @else { "Moved furthest" } }
                    option value="doubt" { "Least certain" } option value="untouched" { "Least data" }
                }
                input type="search" name="search" data-for="probabilities" placeholder="Search" aria-label="Search the probabilities";
            }
            (region(id, &format!("probabilities{option}")))
        }
    }
}

pub async fn estimates(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    drawn(&app, experiment, |prior, learned| estimates::cards(prior, &learned.posterior)).await
}

/// Scores the latest episodes, each from its start, as far as the work allows.
pub async fn fit(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    let (work, fewest, most) = SCORED_STEPS;
    let allowed = (work / experiment.spaces().states.count()).clamp(fewest, most) as u32;
    let (mut steps, mut spans) = (0, Vec::new());
    for episode in experiment.episodes(None, SCORED_EPISODES).await?.items {
        let taken = episode.latest.step.min(allowed - steps);
        spans.extend(taken.checked_sub(1).map(|last| Span { episode: episode.key, steps: 0..=last }));
        steps += taken;
    }
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let (learned, head) = (experiment.learned().await?, app.service.summary(experiment.id).await?.head);
    let facts = app.service.store().facts(experiment.id);
    let draw = move || {
        let (guess, size) = (experiment.prior.mean_model(), (steps.into(), spans.len() as u64));
        let scorer = Scorer::within(&facts, &spans, head, guess);
        scorer.map(|scorer| fit::tell(&scorer, size, guess, &learned.posterior.model(&experiment.prior)))
    };
    Ok(Html(app.service.compute(Lane::Report, draw).await?.map_err(Error::from)?))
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
    Options(Search { search, order, page, unit, .. }): Options<Search>,
) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let own = if unit.is_some() { Some(experiment.learned_of(unit).await?) } else { None };
    let address = address(experiment.id);
    let draw = move |prior: &Prior, learned: &Learned| {
        let probabilities = match &own {
            Some(own) => Probabilities::new(prior, &own.posterior, address).beside(&learned.posterior),
            None => Probabilities::new(prior, &learned.posterior, address),
        };
        let found = probabilities.find(&search, order);
        let (shown, pager) = paged(&found, page, DIRICHLETS_IN_PAGE, "Dirichlets");
        html! {
            @match shown {
                [] if search.is_empty() => p.blank { "The prior leaves no probability to learn." },
                [] => p.blank { "No Dirichlet, outcome or row has that in its name." },
                _ => (probabilities.table(shown, &search)),
            }
            (pager)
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
