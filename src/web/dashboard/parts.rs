//! What several pages share: links, times, paging, and reading experiments and their curves.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::access::Caller;
use crate::api::wire::timestamp;
use crate::api::{App, Reply};
use crate::domain::{Id, Micros, Summary, Totals, now};
use crate::web::curves::{Curve, MOST_POINTS, RunningTotals};
use crate::web::text;

/// Those experiments that the caller may see and that are `wanted`, newest first, up to `most`.
pub async fn visible<N>(
    app: &App,
    caller: &Caller<N>,
    most: usize,
    wanted: impl Fn(&Summary) -> bool,
) -> Reply<Vec<Summary>> {
    Ok(match caller.only {
        Some(id) => app.service.find(id).await?.into_iter().filter(wanted).collect(),
        None => app.service.summaries_where(most, wanted).await?,
    })
}

pub fn running_totals(totals: &Totals) -> RunningTotals {
    RunningTotals {
        steps: totals.steps as f64,
        reward: totals.reward,
        finished: totals.finished as f64,
        finished_reward: totals.finished_reward,
        queries: totals.answered as f64,
        paid: totals.paid,
    }
}

pub async fn curve(app: &App, summary: &Summary) -> Reply<Curve> {
    let records = app.service.curve(summary.id, 0, MOST_POINTS as u32).await?;
    Ok(Curve {
        name: summary.setup.name.clone(),
        points: records.iter().map(|record| running_totals(&record.totals)).collect(),
    })
}

/// Text as one part of a URL.
pub fn encoded(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

/// An episode's path, under `v1` for the API and under `#` for its page.
pub fn episode_path(id: Id, episode: &str) -> String {
    format!("/experiments/{id}/episodes/{}", encoded(episode))
}

pub fn ago(time: Micros) -> Markup {
    let seconds = (now() - time) / 1_000_000;
    let units = [(86_400, "d"), (3_600, "h"), (60, "min"), (5, "s")];
    let words = units.into_iter().find(|unit| seconds >= unit.0).map_or("just now".into(), |(size, unit)| match unit {
        "s" => format!("{} s ago", seconds - seconds % size),
        _ => format!("{} {unit} ago", seconds / size),
    });
    let exact = timestamp(time - time % 1_000_000);
    html! { time datetime=(exact) title=(exact) { (words) } }
}

/// The way back up from a page of one experiment.
pub fn breadcrumbs(summary: &Summary) -> Markup {
    html! {
        p.breadcrumbs { a href="#/experiments" { "Experiments" } " / " a href={ "#/experiments/" (summary.id) } { (summary.setup.name) } }
    }
}

/// Buttons that turn the pages of the live region that they are in.
pub fn pager(page: usize, has_next: bool, summary: &str) -> Markup {
    html! {
        @if page > 0 || has_next {
            .pager {
                span.muted { (summary) }
                button data-page=(page.saturating_sub(1)) disabled[page == 0] { "Previous" }
                button data-page=(page + 1) disabled[!has_next] { "Next" }
            }
        }
    }
}

/// One page of a list of `things`, or its last if it has no such page, and the buttons that turn it.
pub fn paged<'a, T>(all: &'a [T], page: usize, size: usize, things: &str) -> (&'a [T], Markup) {
    let last = all.len().saturating_sub(1) / size;
    let page = page.min(last);
    let summary = format!("Page {} of {}, of {} {things}", page + 1, text::count(last + 1), text::count(all.len()));
    (all.chunks(size).nth(page).unwrap_or_default(), pager(page, page < last, &summary))
}

pub fn unit_link(id: Id, unit: &str) -> Markup {
    html! { a href={ "#/experiments/" (id) "/unit?unit=" (encoded(unit)) } { (unit) } }
}
