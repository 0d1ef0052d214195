//! Reports: pages that are one file, and need no server or network.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;

use super::curves::{self, Curve, MOST_POINTS, RunningTotals};
use super::heat::highest;
use super::panels::{self, Spending};
use super::probabilities::{self, Order, Probabilities};
use super::tables::Slice;
use super::timeline::Timeline;
use super::{ICON, STYLE, decisions, estimates, fit, policy_graph, text};
use crate::learn::{
    self, Experiment, Fact, Log, MemoryLog, Prior, Progress, Scorer, Settings, Snapshot, Span, Standing,
};
use crate::pomdp::{Model, Spaces};
use crate::study::Run;
use crate::study::trend::{self, Stage};

/// A report lists Dirichlets until it has this many probabilities, which keeps it to a few megabytes.
const MOST_PROBABILITIES: usize = 10_000;
/// The most pairs of heat maps, each of which is one action's part of a table.
const MOST_TABLES: usize = 12;
const MOST_TRENDS: usize = 4;
const READABLE: &str = "a log in memory can be read";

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

/// What a report needs of an experiment at the end of its run.
pub struct Ending {
    progress: Progress,
    candidates: Vec<Standing>,
    log: MemoryLog,
    snapshot: Snapshot,
}

impl Ending {
    pub fn of(experiment: &mut Experiment) -> Self {
        let progress = experiment.progress();
        Self {
            progress,
            candidates: experiment.learner().candidates(),
            log: experiment.log().clone(),
            snapshot: experiment.learner().snapshot(),
        }
    }
}

/// A simulated run's running totals by their place in its log, at no more places than a chart can show.
/// Its episodes follow each other, so one has ended where the next starts.
fn points(log: &MemoryLog, price: f64) -> BTreeMap<u64, RunningTotals> {
    let (head, mut totals) = (log.head(), RunningTotals::default());
    let finish = |totals: RunningTotals| RunningTotals {
        finished: totals.finished + 1.0,
        finished_reward: totals.reward,
        ..totals
    };
    let space = head.div_ceil(MOST_POINTS as u64).next_power_of_two();
    let mut points = BTreeMap::from([(1, totals)]);
    for first in (1..=head).step_by(space as usize) {
        let last = head.min(first + space - 1);
        for entry in log.entries(first..=last).expect(READABLE) {
            totals = match entry.fact {
                Fact::Start { .. } if entry.seq > 1 => finish(totals),
                Fact::Step { reward, .. } => RunningTotals {
                    steps: totals.steps + 1.0,
                    reward: totals.reward + reward.unwrap_or_default(),
                    ..totals
                },
                Fact::Answer { .. } => {
                    RunningTotals { queries: totals.queries + 1.0, paid: totals.paid + price, ..totals }
                }
                _ => totals,
            };
        }
        points.insert(last, if last == head { finish(totals) } else { totals });
    }
    points
}

/// Charts over time of the Dirichlets whose guess was most wrong.
fn trends(
    prior: &Arc<Prior>,
    settings: &Settings,
    probabilities: &Probabilities,
    log: &MemoryLog,
    points: &BTreeMap<u64, RunningTotals>,
) -> Markup {
    let surprises = probabilities.surprises();
    if surprises.is_empty() || prior.counts().len() > trend::MOST_COUNTS {
        return html! {};
    }
    let steps = |place| points[&place].steps as u64;
    let fit = |place| Stage::fit(prior, settings, log, place, steps(place)).expect(READABLE);
    let mut stages: Vec<Stage> = trend::places(log.head()).into_par_iter().map(fit).collect();
    stages.push(Stage::of(steps(log.head()), probabilities.posterior));
    let stages: Vec<&Stage> = stages.iter().collect();
    html! { .charts { @for surprise in surprises.iter().take(MOST_TRENDS) { (probabilities.trend(surprise.dirichlet, &stages)) } } }
}

/// What the dashboard would show of a simulated run.
pub fn of_run(
    prior: &Arc<Prior>,
    settings: &Settings,
    run: &Run,
    Ending { progress, candidates, log, snapshot }: &Ending,
) -> Markup {
    let (points, budget) = (points(log, run.query_cost), settings.budget);
    let (curve, last) =
        (Curve { name: String::new(), points: points.values().copied().collect() }, points[&log.head()]);
    let changes: Vec<u64> = run.posterior.changes.iter().map(|change| change.step).collect();
    let probabilities = Probabilities::new(prior, &run.posterior, None);
    let (guess, model) = (prior.mean_model(), run.posterior.model(prior));
    let binned = (guess.binned(), model.binned());
    let (guessed, solution) = rayon::join(|| learn::plan(&binned.0), || learn::plan(&binned.1));
    let scorer = Scorer::read(log, log.head(), guess, settings.answer_reliability()).expect(READABLE);
    html! {
        (panels::verdict(progress, guess.spaces(), last.steps as u64, 0))
        (panels::totals(&last, curve.has_rewards(), Spending { price: run.query_cost, budget, open: 0 }))
        section.card { .tools { h2 { "Where the guess was most wrong" } } (probabilities.describe_surprises()) }
        @if estimates::are_learned(prior) { (estimates::cards(prior, &run.posterior)) }
        section.card { .tools { h2 { "How well the model fits" } } (fit::describe(&scorer, (last.steps as u64, last.finished as u64), guess, &model)) }
        (trends(prior, settings, &probabilities, log, &points))
        (decisions::changed((&binned.0, &guessed), (&binned.1, &solution)))
        (curves::charts(&[curve], &changes))
        .charts { (panels::candidates(candidates)) (panels::changes(&run.posterior.changes, prior)) }
        (tables(prior, &model))
        (policy_graph::draw(&binned.1, &solution))
        (late_episode(guess.spaces(), snapshot.clone(), log))
        (listed(&probabilities))
    }
}

/// The timeline of the first steps of the episode that the log's last entry belongs to.
fn late_episode(spaces: &Spaces, mut snapshot: Snapshot, log: &MemoryLog) -> Markup {
    let episode = log.entries(log.head()..=log.head()).expect(READABLE)[0].episode;
    let entries = log.spans(&[Span { episode, steps: Timeline::steps(0) }], log.head()).expect(READABLE);
    let mut named = BTreeSet::new();
    for entry in entries {
        if let Fact::Answer { answer: Some(answer), .. } = entry.fact {
            named.extend(answer.states.iter().map(|&state| (entry.step, state)));
        }
    }
    let timeline = snapshot.decoder(log, None).and_then(|mut decoder| Timeline::of(&mut decoder, episode, 0));
    html! { section.card { h2 { "Beliefs in a late episode" } (timeline.expect(READABLE).draw(spaces, &named)) } }
}

/// Heat maps of the tables that moved furthest from the guess. The one that moved furthest of all is unfolded.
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
                (probabilities::key("prior"))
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
