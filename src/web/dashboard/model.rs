//! The Model tab: tables, learned probabilities, and one Dirichlet over time.

use std::sync::Arc;

use axum::extract::{Path, State};
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::parts::{encoded, paged};
use super::posterior::{address, catching_up, drawn, region};
use super::tabs::{Tab, TabPage};
use crate::api::access::{Opened, Viewer};
use crate::api::extract::Options;
use crate::api::{App, Reply};
use crate::domain::Id;
use crate::learn::Prior;
use crate::service::{Error, Learned};
use crate::study::trend::{MOST_COUNTS, Stage};
use crate::web::probabilities::{self, Order, Probabilities};
use crate::web::tables::Slice;
use crate::web::{estimates, text};

const DIRICHLETS_IN_PAGE: usize = 20;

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

pub async fn page(page: TabPage) -> Html {
    let TabPage { experiment, summary, .. } = &page;
    let slices = Slice::all(&experiment.prior);
    Html(html! {
        (page.heading(Tab::Model))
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
    })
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

/// One Dirichlet's page.
pub async fn dirichlet(page: TabPage, Path((_, at)): Path<(String, usize)>) -> Html {
    Html(html! { (page.heading(Tab::Model)) (region(page.summary.id, &format!("dirichlets/{at}/trend"))) })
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
