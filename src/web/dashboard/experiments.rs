//! The list of all experiments.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::parts::{ago, pager, visible};
use crate::api::access::{Caller, Viewer};
use crate::api::extract::Options;
use crate::api::{App, Reply};
use crate::domain::{Role, Summary, now};
use crate::web::chart::COLOURS;
use crate::web::text;

const PAGE: usize = 50;
/// An experiment counts as running for this many microseconds after its last record.
const RUNNING: i64 = 15_000_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    search: String,
    page: u16,
}

fn may_create(caller: &Caller<Viewer>) -> bool {
    caller.role >= Role::Controller && caller.only.is_none()
}

pub async fn page(caller: Caller<Viewer>) -> Html {
    Html(html! {
        header.title data-still {
            h1 { "Experiments" }
            input type="search" name="search" data-for="table" placeholder="Search" aria-label="Search the experiments";
            button #compare disabled title={ "Tick from 2 to " (COLOURS) " experiments" } data-most=(COLOURS) { "Compare" }
            @if may_create(&caller) { a.button.primary href="#/new" { "New experiment" } }
        }
        #table data-live="ui/table" {}
        #ticked.pager hidden { span.muted {} button { "Untick all" } }
    })
}

pub async fn table(State(app): State<App>, caller: Caller<Viewer>, Options(asked): Options<Search>) -> Reply<Html> {
    let (search, first) = (text::words(&asked.search), usize::from(asked.page) * PAGE);
    let matches = |one: &Summary| text::holds_all(&one.setup.name, &search) || search == [one.id.to_string()];
    let found = visible(&app, &caller, first + PAGE + 1, matches).await?;
    Ok(Html(html! {
        @if found.is_empty() && search.is_empty() {
            .card.blank {
                h2 { "No experiments yet" }
                @if may_create(&caller) {
                    p { a href="#/new" { "Create one" } " from your own model or a built-in world." }
                    p { "To watch simulated robots learn, run " code { "medusa serve --demo" } "." }
                }
            }
        } @else if found.is_empty() {
            p.card.blank { "No experiment has that in its name." }
        } @else {
            .card.flush.scroll {
                table {
                    thead { tr {
                        th.tick { span.unseen { "Compare" } } th { "Name" } th.number { "Steps" } th.number.wide { "Episodes" }
                        th.number.wide { "Mean return" } th.number { "Queries" } th.number.wide { "Their cost" } th.number.wide { "Updated" }
                    } }
                    tbody { @for summary in found.iter().skip(first).take(PAGE) { (row(summary)) } }
                }
            }
            (pager(asked.page.into(), found.len() > first + PAGE, &format!("Page {}", usize::from(asked.page) + 1)))
        }
    }))
}

fn row(summary: &Summary) -> Markup {
    let (Summary { id, setup, outline, totals, .. }, time) = (summary, now());
    let open = summary.open_queries(time).count();
    html! {
        tr id={ "experiment-" (id) } {
            td.tick { input type="checkbox" data-compare=(id) aria-label={ "Compare " (setup.name) }; }
            th scope="row" {
                a href={ "#/experiments/" (id) } { (setup.name) } " "
                @if totals.episodes > 0 && time - summary.updated_at < RUNNING { span.tag.good { "running" } " " }
                @if open > 0 { a.tag.warning href={ "#/inbox?experiment=" (id) } { (open) " to answer" } }
                p.muted.small { (text::counted(outline.states, "state", "states")) " · " (text::counted(outline.dirichlets, "Dirichlet", "Dirichlets")) }
            }
            td.number { (text::count(totals.steps)) }
            td.number.wide { (text::count(totals.episodes)) }
            td.number.wide { (mean_return(summary)) }
            td.number { (text::count(summary.queries(time))) }
            td.number.wide { (text::number(summary.query_cost(time))) }
            td.number.wide.muted { (ago(summary.updated_at)) }
        }
    }
}

pub fn mean_return(Summary { totals, .. }: &Summary) -> String {
    if totals.finished == 0 || totals.reward == 0.0 {
        "–".into()
    } else {
        text::number(totals.finished_reward / totals.finished as f64)
    }
}
