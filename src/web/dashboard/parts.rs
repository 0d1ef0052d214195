//! What several pages share.

use std::collections::BTreeMap;

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::access::Caller;
use crate::api::wire::{StandingAnswer, Step, timestamp};
use crate::api::{App, Reply};
use crate::domain::{Id, Micros, Summary, Totals, now};
use crate::format::sensors::ReadingSpec;
use crate::pomdp::{Spaces, Task};
use crate::web::curves::{Curve, MOST_POINTS, Tally};
use crate::web::estimates::kinds_of_step;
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

pub fn tally(totals: &Totals) -> Tally {
    Tally {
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
        tallies: records.iter().map(|record| tally(&record.totals)).collect(),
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
pub fn trail(summary: &Summary) -> Markup {
    html! {
        p.trail { a href="#/experiments" { "Experiments" } " / " a href={ "#/experiments/" (summary.id) } { (summary.setup.name) } }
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

/// An episode's own rewards, of which up to `most` are listed. Neighbouring rules with one reward count as one.
pub fn own_rewards(spaces: &Spaces, task: &Task, most: usize) -> Markup {
    let groups: Vec<_> = task.rules.chunk_by(|a, b| (a.rule.reward, a.done) == (b.rule.reward, b.done)).collect();
    html! {
        ul.own-rewards {
            @for group in groups.iter().take(most) {
                li {
                    b { (text::number(group[0].rule.reward)) } " for "
                    (kinds_of_step(spaces, &Vec::from_iter(group.iter().map(|own| &own.rule))))
                    @if group[0].done { " " span.tag { "ends it" } }
                }
            }
            @if groups.len() > most { li.muted { "and " (text::counted(groups.len() - most, "more reward", "more rewards")) } }
        }
    }
}

/// What an answer says. `answers.js` has the same words for those that it has yet to send.
pub fn said(answer: &StandingAnswer) -> String {
    answer.action.as_ref().map_or_else(|| answer.states.join(" or "), |action| format!("action: {action}"))
}

/// A controller's notes. Only a plain web address becomes a link.
pub fn context(time: Option<&str>, context: &BTreeMap<String, String>) -> Markup {
    let is_link = |text: &str| text.split_once("://").is_some_and(|(scheme, _)| matches!(scheme, "http" | "https"));
    html! {
        dl.context {
            @if let Some(time) = time { dt { "time" } dd { (time) } }
            @for (key, value) in context {
                dt { (key) }
                @if is_link(value) && !value.contains(char::is_whitespace) {
                    dd { a href=(value) target="_blank" rel="noopener noreferrer" { (value) } }
                } @else {
                    dd { (value) }
                }
            }
        }
    }
}

/// What the sensors gave after a step's action. Of a recogniser's likelihoods, the observations with the highest.
pub fn seen(spaces: &Spaces, step: &Step) -> Markup {
    /// Of observations that are equally likely.
    const MOST_NAMED: usize = 3;
    let Some(listed) = step.likelihoods.as_ref().map(|soft| &soft.0) else {
        return html! {
            @if let Some(name) = &step.observation { (name) " " }
            @for (sensor, reading) in step.readings.iter().flatten() {
                span.reading {
                    span.muted { (sensor) } " "
                    @match reading { ReadingSpec::Name(name) => (name), ReadingSpec::Number(number) => (text::reading(*number)) }
                } " "
            }
            @if step.action.is_some() && step.observation.is_none() && step.readings.is_none() { span.muted { "nothing" } }
        };
    };
    let listed: BTreeMap<&String, f64> = listed.iter().map(|(name, likelihood)| (name, *likelihood)).collect();
    let likelihood = |name: &String| listed.get(name).copied().or(step.other_likelihood).unwrap_or_default();
    let all = spaces.observations.names();
    let highest = all.iter().map(likelihood).fold(0.0, f64::max);
    let best: Vec<&str> = all.iter().filter(|name| likelihood(name) == highest).map(String::as_str).collect();
    html! {
        (best[..best.len().min(MOST_NAMED)].join(" or "))
        @if best.len() > MOST_NAMED { " or " (text::counted(best.len() - MOST_NAMED, "other", "others")) }
        " " span.muted { "(likelihood " (text::number(highest)) ")" }
    }
}

/// A probability as a small bar.
pub fn meter(p: f64) -> Markup {
    html! { svg.meter aria-hidden="true" { rect width={ (format!("{:.0}", 100.0 * p)) "%" } height="100%" {} } }
}
