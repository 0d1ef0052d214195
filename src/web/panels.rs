//! The parts of an experiment's page that say how its learning stands.

use maud::{Markup, html};

use super::chart::{Chart, Series, Shape};
use super::curves::RunningTotals;
use super::text;
use crate::learn::{Change, Prior, Progress, Standing};
use crate::pomdp::Spaces;

/// The most changes that are listed, and the most Dirichlets that are named for each.
const MOST_NAMED: usize = 6;
/// Regret is mentioned only above this share of the return, since less would not show in the return's digits.
const NOTABLE_REGRET: f64 = 1e-3;
/// Lag is mentioned only from this many steps on, since a smaller one is normal.
const NOTABLE_LAG: u64 = 1_000;

/// A row of headline figures, each with its label and a remark.
pub fn figures(figures: &[(&str, String, String)]) -> Markup {
    html! {
        dl.figures {
            @for (label, value, remark) in figures { .card { dt { (label) } dd { (value) } dd.muted { (remark) } } }
        }
    }
}

/// What bears on the queries besides those that were answered.
#[derive(Clone, Copy)]
pub struct Spending {
    pub price: f64,
    pub budget: Option<u64>,
    /// Queries that wait for an answer. They count against the budget too.
    pub open: u64,
}

/// Steps, episodes, queries and reward so far.
pub fn totals(totals: &RunningTotals, has_rewards: bool, Spending { price, budget, open }: Spending) -> Markup {
    let (reward, rate) = match has_rewards {
        true => (text::number(totals.reward), format!("{} per step", text::number(totals.reward / totals.steps))),
        false => ("–".into(), "none reported, or all 0".into()),
    };
    let mut allowance = budget.map_or("no budget".into(), |budget| format!("of a budget of {}", text::count(budget)));
    if open > 0 {
        allowance += &format!(" · {} open", text::count(open));
    }
    let done = text::counted(totals.finished as u64, "episode done", "episodes done");
    figures(&[
        ("Steps", text::count(totals.steps as u64), done),
        ("Total reward", reward, rate),
        ("Queries", text::count(totals.queries as u64 + open), allowance),
        (
            "Cost of queries",
            text::number(totals.paid + open as f64 * price),
            format!("at {} each", text::number(price)),
        ),
    ])
}

/// Whether it has learned enough and why, and where the model does not fit, in plain words.
pub fn verdict(progress: &Progress, spaces: &Spaces, steps: u64, lag: u64) -> Markup {
    let (value, regret) = (text::number(progress.value), text::number(progress.regret));
    let (class, headline) = match (progress.enough, steps) {
        (true, _) => ("enough", "It has learned enough."),
        (false, 0) => ("waiting", "It has learned nothing yet."),
        (false, _) => ("learning", "It is still learning."),
    };
    html! {
        section.verdict.(class) {
            p {
                strong { (headline) }
                @if progress.enough { " Knowing the model exactly would hardly change its decisions." }
                @if steps == 0 {
                    " No step has been reported."
                } @else {
                    " It expects a discounted return of " (value)
                    @if progress.regret > NOTABLE_REGRET * progress.value.abs() { ", and learning could add about " (regret) }
                    "."
                }
                @if lag >= NOTABLE_LAG { " It has yet to learn from the latest " (text::count(lag)) " steps." }
            }
            @if steps > 0 { ul.reasons { @for obstacle in &progress.obstacles { li { (obstacle.to_string()) } } } }
        }
        @if !progress.misfits.is_empty() {
            section #misfits.verdict.misfit {
                strong { "Where the model does not fit the data" }
                ul.reasons { @for misfit in &progress.misfits { li { (misfit.describe(spaces)) "." } } }
            }
        }
    }
}

pub fn candidates(standings: &[Standing]) -> Markup {
    let mut weights: Vec<f64> = standings.iter().map(|standing| standing.weight).collect();
    weights.sort_by(|a, b| b.total_cmp(a));
    let points = weights.into_iter().zip(1..).map(|(weight, rank)| (f64::from(rank), weight)).collect();
    let values = || standings.iter().map(|standing| standing.value);
    let range = values().reduce(f64::min).zip(values().reduce(f64::max));
    let note = range.map(|(low, high)| format!("values from {} to {}", text::number(low), text::number(high)));
    let chart = Chart {
        title: "Candidates’ weights".into(),
        note: note.unwrap_or_default(),
        unit: "rank".into(),
        series: vec![Series { name: "weight".into(), colour: 0, shape: Shape::Bars, points }],
        empty: "The first candidates are being solved.".into(),
        ..Chart::default()
    };
    chart.draw()
}

pub fn changes(changes: &[Change], prior: &Prior) -> Markup {
    let more = |total: usize| total.checked_sub(MOST_NAMED).filter(|&more| more > 0).map(text::count);
    html! {
        section.card.changes {
            h2 { "Changes in the world" }
            @if changes.is_empty() {
                p.blank { "None detected. If the world changes, it shows here and as a dashed line on the charts." }
            }
            ul {
                @for change in changes.iter().rev().take(MOST_NAMED) {
                    li {
                        strong { "Near step " (text::count(change.step)) }
                        @for &at in change.dirichlets.iter().take(MOST_NAMED) { span.tag { (prior.dirichlets()[at].name) } }
                        @if let Some(more) = more(change.dirichlets.len()) { span.muted { "and " (more) " more" } }
                    }
                }
                @if let Some(more) = more(changes.len()) { li.muted { "and " (more) " earlier" } }
            }
        }
    }
}
