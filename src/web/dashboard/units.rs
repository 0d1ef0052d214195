//! The robots, users or assets that episodes name, and how each differs from the fleet.

use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::model::{Search, probabilities_card};
use super::parts::{encoded, paged, unit_link};
use super::posterior::{catching_up, region};
use super::tabs::{Tab, TabPage};
use crate::api::Reply;
use crate::api::access::{Opened, Viewer};
use crate::api::extract::Options;
use crate::api::wire::FleetUnit;
use crate::domain::Id;
use crate::learn::{Method, UnitSummary};
use crate::service::Error;
use crate::web::text;

const UNITS_IN_PAGE: usize = 25;
/// The most units that the overview lists.
const MOST_SHOWN: usize = 5;
/// The differences that a list shows for each unit. The unit's own page has more.
const DIFFERENCES_IN_LIST: usize = 2;
const DOWNLOADS: [(&str, &str); 2] = [("Its model (.pomdp)", "model"), ("Its policy (.alpha)", "policy")];

#[derive(Deserialize)]
pub struct Named {
    unit: String,
}

pub async fn page(page: TabPage) -> Html {
    let summary = &page.summary;
    Html(html! {
        (page.heading(Tab::Units))
        section.card {
            .tools {
                h2 { "Units" }
                input type="search" name="search" data-for="fleet" placeholder="Search" aria-label="Search the units";
            }
            @if summary.setup.learner.method == Some(Method::Classic) { p.muted { "The classic learner takes all units for one." } }
            (region(summary.id, "fleet"))
        }
    })
}

/// A page of the units whose names match, with those that stand out most first.
pub async fn list(
    Opened(experiment, _): Opened<Viewer>,
    Options(Search { search, page, .. }): Options<Search>,
) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let (mut units, words) = (notable_first(experiment.units().await?), text::words(&search));
    if units.is_empty() {
        let words =
            "No episode names a unit. One that does is advised on its unit’s own probabilities, around the fleet’s.";
        return Ok(Html(html! { p.blank { (words) } }));
    }
    let headline = headline(&units);
    units.retain(|unit| text::holds_all(&unit.name, &words));
    let (shown, pager) = paged(&units, page, UNITS_IN_PAGE, "units");
    Ok(Html(html! {
        (headline)
        (entries(experiment.id, &FleetUnit::all(&experiment.prior, shown)))
        @if units.is_empty() { p.blank { "No unit has that in its name." } }
        (pager)
    }))
}

/// The few that stand out most, for the overview.
pub async fn standouts(Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let units = notable_first(experiment.units().await?);
    let shown = &units[..units.partition_point(is_notable).min(MOST_SHOWN)];
    Ok(Html(html! { (headline(&units)) (entries(experiment.id, &FleetUnit::all(&experiment.prior, shown))) }))
}

fn is_notable(unit: &UnitSummary) -> bool {
    !unit.differences.is_empty() || !unit.changes.is_empty()
}

fn notable_first(mut units: Vec<UnitSummary>) -> Vec<UnitSummary> {
    units.sort_by_key(|unit| !is_notable(unit));
    units
}

fn headline(units: &[UnitSummary]) -> Markup {
    let odd = units.iter().filter(|unit| !unit.differences.is_empty()).count();
    html! {
        p.muted {
            "Of " (text::counted(units.len(), "unit", "units")) ", "
            @if odd == 0 { "none stands" } @else { (text::counted(odd, "stands", "stand")) } " out from the fleet."
        }
    }
}

fn entries(id: Id, units: &[FleetUnit]) -> Markup {
    html! {
        ul.findings.units {
            @for unit in units {
                li id={ "unit-" (encoded(&unit.name)) } {
                    p { b { (unit_link(id, &unit.name)) } " " (tags(unit)) }
                    (findings(unit, DIFFERENCES_IN_LIST))
                }
            }
        }
    }
}

fn tags(unit: &FleetUnit) -> Markup {
    html! {
        @if unit.stands_out { span.tag.warning { "stands out" } " " }
        span.muted.small { (text::counted(unit.steps, "step", "steps")) }
    }
}

/// A unit's `most` largest differences, and as many of its latest changes.
fn findings(unit: &FleetUnit, most: usize) -> Markup {
    html! {
        @for own in unit.differences.iter().take(most) {
            p {
                "In " b { (own.dirichlet) } ", " b { (own.component) } " comes up " strong { (text::chance(own.mean)) }
                " of the time, and for the fleet " (text::chance(own.fleet)) "."
            }
        }
        @for change in unit.changes.iter().rev().take(most) {
            p {
                "It changed near the experiment’s step " (text::count(change.step))
                @if let Some(first) = change.dirichlets.first() { ", in " b { (first) } }
                @if change.dirichlets.len() > 1 { " and " (text::count(change.dirichlets.len() - 1)) " more" } "."
            }
        }
    }
}

/// One unit's page.
pub async fn unit(page: TabPage, Options(Named { unit }): Options<Named>) -> Html {
    let (id, option) = (page.summary.id, format!("?unit={}", encoded(&unit)));
    Html(html! {
        (page.heading(Tab::Units))
        section.card {
            .tools {
                h2 { "Unit " (unit) }
                @for (label, path) in DOWNLOADS { a href={ "v1/experiments/" (id) "/" (path) (option) } download { (label) } }
            }
            (region(id, &format!("differences{option}")))
        }
        (probabilities_card(id, Some(&unit)))
    })
}

pub async fn differences(
    Opened(experiment, _): Opened<Viewer>,
    Options(Named { unit }): Options<Named>,
) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let mut units = experiment.units().await?;
    units.retain(|own| *own.name == unit);
    let own = FleetUnit::all(&experiment.prior, &units).pop().ok_or_else(|| Error::no_unit(&unit))?;
    Ok(Html(html! {
        ul.findings { li {
            p { (tags(&own)) }
            @if !own.stands_out { p { "It does not stand out from the fleet." } }
            (findings(&own, usize::MAX))
        } }
    }))
}
