//! How the details of a step are shown, both on an episode's page and on a query's card.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::api::wire::{StandingAnswer, Step};
use crate::format::sensors::ReadingSpec;
use crate::pomdp::{Spaces, Task};
use crate::web::estimates::kinds_of_step;
use crate::web::text;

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

/// What the sensors gave after a step's action. For a recogniser's likelihoods, it names the likeliest observations.
pub fn seen(spaces: &Spaces, step: &Step) -> Markup {
    /// The most observations that are named when several are equally likely.
    const MOST_NAMED: usize = 3;
    let Some(listed) = step.likelihoods.as_ref().map(|soft| &soft.0) else {
        return html! {
            @if let Some(name) = &step.observation { (name) " " }
            @for (sensor, reading) in step.readings.iter().flatten() {
                span.reading {
                    span.muted { (sensor) } " "
                    @match reading {
                        ReadingSpec::Name(name) => (name),
                        ReadingSpec::Number(number) => (text::reading(*number)),
                        ReadingSpec::Missing => {},
                    }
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
