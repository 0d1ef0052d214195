//! Reports: pages that are one file, and need no server or network.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::curves::{self, Curve, MOST_POINTS, Tally};
use super::heat::highest;
use super::panels::{self, Spending};
use super::probabilities::{self, Order, Probabilities};
use super::tables::Slice;
use super::{ICON, STYLE, decisions, policy_graph, text};
use crate::learn::{self, Prior, Progress, Standing};
use crate::pomdp::Model;
use crate::study::Run;

/// A report lists Dirichlets until it has this many probabilities, which keeps it to a few megabytes.
const MOST_PROBABILITIES: usize = 10_000;
/// The same for heat maps, each of which is one action's part of a table.
const MOST_TABLES: usize = 12;

/// A whole HTML file.
pub fn page(title: &str, subtitle: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Medusa" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                header.bar { span.brand { (PreEscaped(ICON)) "Medusa" } }
                main { header.title { div { h1 { (title) } p.muted { (subtitle) } } } (body) }
            }
        }
    };
    page.into_string()
}

/// A simulated run's running totals, at no more points than a chart can show.
pub fn curve(name: &str, run: &Run) -> Curve {
    let (mut tally, mut tallies) = (Tally::default(), vec![Tally::default()]);
    for episodes in run.episodes.chunks(run.episodes.len().div_ceil(MOST_POINTS).max(1)) {
        for episode in episodes {
            tally.steps += episode.steps as f64;
            tally.reward += episode.reward;
            tally.finished += 1.0;
            tally.queries += episode.queries as f64;
        }
        tallies.push(Tally { finished_reward: tally.reward, paid: tally.queries * run.query_cost, ..tally });
    }
    Curve { name: name.into(), tallies }
}

/// What the dashboard would show of a simulated run, given the learner's state at its end.
pub fn of_run(prior: &Prior, run: &Run, budget: Option<u64>, progress: &Progress, candidates: &[Standing]) -> Markup {
    let curve = curve("", run);
    let last = curve.tallies.last().copied().unwrap_or_default();
    let changes: Vec<u64> = run.posterior.changes.iter().map(|change| change.step).collect();
    let probabilities = Probabilities { standalone: true, ..Probabilities::new(prior, &run.posterior) };
    let (guess, model) = (prior.mean_model(), run.posterior.model(prior));
    let (guessed, solution) = rayon::join(|| learn::plan(guess), || learn::plan(&model));
    html! {
        (panels::verdict(progress, last.steps as u64, 0))
        (panels::totals(&last, curve.has_rewards(), Spending { price: run.query_cost, budget, open: 0 }))
        section.card { .tools { h2 { "Where the guess was most wrong" } } (probabilities.tell_surprises()) }
        (decisions::changed((guess, &guessed), (&model, &solution)))
        (curves::charts(&[curve], &changes))
        .charts { (panels::candidates(candidates)) (panels::changes(&run.posterior.changes, prior)) }
        (tables(prior, &model))
        (policy_graph::draw(&model, &solution))
        (listed(&probabilities))
    }
}

/// The one that moved furthest is unfolded.
fn tables(prior: &Prior, learned: &Model) -> Markup {
    let (guess, slices) = (prior.mean_model(), Slice::all(prior));
    let moves: Vec<_> = slices.iter().map(|slice| slice.greatest_distance([guess, learned])).enumerate().collect();
    let furthest = highest(moves.clone(), 1);
    html! {
        @if !slices.is_empty() {
            section.card.tables {
                h2 { "Tables" }
                @for at in highest(moves, MOST_TABLES) {
                    details open[furthest == [at]] { summary { (slices[at].title(guess.spaces())) } (slices[at].draw(guess, learned, "")) }
                }
                @if slices.len() > MOST_TABLES { p.muted { "These moved furthest of " (text::count(slices.len())) "." } }
            }
        }
    }
}

fn listed(probabilities: &Probabilities) -> Markup {
    let prior = probabilities.prior;
    let order = if prior.counts().len() > MOST_PROBABILITIES { Order::Moved } else { Order::Given };
    let (mut shown, mut listed) = (probabilities.find("", order), 0);
    shown.retain(|&at| {
        let fits = listed < MOST_PROBABILITIES;
        listed += prior.dirichlets()[at].counts.len();
        fits
    });
    html! {
        section.card {
            .tools {
                h2 { "Learned probabilities" }
                (probabilities::key())
                input #search type="search" placeholder="Search" aria-label="Search the probabilities";
            }
            (probabilities.table(&shown, ""))
            @if shown.len() < prior.dirichlets().len() {
                p.muted { "These moved furthest of " (text::count(prior.dirichlets().len())) " Dirichlets." }
            }
        }
        script { (PreEscaped(include_str!("assets/report.js"))) }
    }
}
