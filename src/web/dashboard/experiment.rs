//! One experiment: its curves, its candidates, and what it has learned.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{ago, curve, pager, tally};
use super::{Html, episodes};
use crate::api::access::{Caller, Opened, Viewer};
use crate::api::extract::Options;
use crate::api::{App, Reply};
use crate::domain::{Role, Summary, now};
use crate::service::{Lane, listed_settings};
use crate::web::probabilities::{self, Order, Probabilities};
use crate::web::{curves, panels, text};

const DIRICHLETS_IN_PAGE: usize = 20;
/// The posterior covers every step, so after a large import it would repeat the work of catching up.
const GREATEST_LAG: u64 = 20_000;
const LATEST_EPISODES: u32 = 5;
const DOWNLOADS: [(&str, &str); 5] = [
    ("Model (.pomdp)", "model?format=pomdp"),
    ("Model (JSON)", "model?format=json"),
    ("Policy (.alpha)", "policy?format=alpha"),
    ("History (CSV)", "history?format=csv"),
    ("History (JSON Lines)", "history?format=jsonl"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    search: String,
    order: Order,
    page: usize,
}

pub async fn page(
    State(app): State<App>,
    caller: Caller<Viewer>,
    Opened(experiment, _): Opened<Viewer>,
) -> Reply<Html> {
    let standing = app.service.summary(experiment.id).await?;
    let ((progress, lag), candidates, episodes) =
        tokio::try_join!(experiment.progress(), experiment.candidates(), experiment.episodes(None, LATEST_EPISODES))?;
    let changes: Vec<u64> = progress.changes.iter().map(|change| change.step).collect();
    let (id, budget) = (standing.id, standing.setup.oracle.budget.map(|budget| budget as u64));
    Ok(Html(html! {
        (title(&standing, caller.role))
        (panels::verdict(&progress, standing.totals.steps, lag))
        (panels::totals(&tally(&standing.totals), standing.price(), budget))
        (curves::charts(&[curve(&app, &standing).await?], &changes))
        .charts { (panels::candidates(&candidates)) (panels::changes(&progress.changes, &experiment.prior)) }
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
            #probabilities data-live={ "ui/experiments/" (id) "/probabilities" } { p.blank { "Working out the posterior…" } }
        }
        section.card.flush {
            .tools { h2 { "Latest episodes" } a href={ "#/experiments/" (id) "/episodes" } { "All " (text::count(standing.totals.episodes)) } }
            (episodes::table(id, &episodes.items))
        }
        (settings(&standing, caller.role))
    }))
}

fn title(standing: &Summary, role: Role) -> Markup {
    let (id, size, open) = (standing.id, &standing.outline, standing.open_queries(now()).count());
    html! {
        header.title {
            div {
                p.trail { a href="#/experiments" { "Experiments" } }
                h1 { (standing.setup.name) }
                p.muted {
                    (text::counted(size.states, "state", "states")) " · " (text::counted(size.actions, "action", "actions")) " · "
                    (text::counted(size.observations, "observation", "observations")) " · updated " (ago(standing.updated_at))
                }
            }
            a.button.primary #answer href={ "#/inbox?experiment=" (id) } hidden[open == 0] { "Answer " (text::counted(open, "query", "queries")) }
            @if role >= Role::Controller {
                label.button { "Import history" input.unseen type="file" data-upload={ "v1/experiments/" (id) "/history" }; }
            }
            details.menu {
                summary.button { "Download" }
                .card { @for (label, path) in DOWNLOADS { a href={ "v1/experiments/" (id) "/" (path) } download { (label) } } }
            }
        }
    }
}

fn settings(standing: &Summary, role: Role) -> Markup {
    let id = standing.id;
    html! {
        section.card {
            .tools {
                h2 { "Settings" }
                @if role >= Role::Admin {
                    button.danger data-method="DELETE" data-url={ "v1/experiments/" (id) } data-then="#/experiments"
                        data-confirm={ "Delete “" (standing.setup.name) "” with all its history? This cannot be undone." } { "Delete experiment" }
                }
            }
            dl.settings {
                div { dt { "id" } dd { code { (id) } } }
                @for (name, value) in listed_settings(standing) { div { dt { (name) } dd { (value) } } }
            }
        }
    }
}

pub async fn probabilities(
    State(app): State<App>,
    Opened(experiment, _): Opened<Viewer>,
    Options(Search { search, order, page }): Options<Search>,
) -> Reply<Html> {
    let (_, lag) = experiment.progress().await?;
    if lag > GREATEST_LAG {
        return Ok(Html(
            html! { p.blank { "These show once it has caught up. " (text::count(lag)) " steps are left." } },
        ));
    }
    let learned = experiment.learned().await?;
    let draw = move || {
        let probabilities = Probabilities::new(&experiment.prior, &learned.posterior);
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
    Ok(Html(app.service.compute(Lane::Report, draw).await?))
}
