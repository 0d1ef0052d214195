//! The queries that each learner needs to reach a goal on eight tasks.
//!
//! Budgets are tried along a ladder by bisection. A budget reaches the goal if the seeds' mean
//! score does, and none is below 0.5. Arguments name the tasks to run; the default is all.

use std::sync::Arc;

use medusa::learn::{Method, QueryRule, Settings};
use medusa::study::{Contender, Knowledge, Mean, Trial, Yardstick, hide_numbers, worlds};

const LADDER: [u64; 19] =
    [0, 1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1_000, 2_000, 3_000, 5_000, 10_000, 20_000];
const WORST_SCORE: f64 = 0.5;

struct Task {
    name: &'static str,
    trial: Trial,
    goal: f64,
}

fn tasks() -> Vec<Task> {
    let task = |name, world, knowledge, steps, goal| {
        let truth = worlds::named(world).expect("a built-in world").truth;
        Task { name, trial: Trial::new(truth.clone(), Arc::new(hide_numbers(&truth, knowledge)), steps), goal }
    };
    let tiger = worlds::named("tiger").expect("a built-in world");
    let drift = Trial { before: Some(tiger.truth), ..Trial::new(tiger.prior.model(&[0.7, 0.3]), tiger.prior, 4_000) };
    vec![
        task("tiger", "tiger", Knowledge::Tied, 300, 0.95),
        task("tiger-blank", "tiger", Knowledge::Blank, 1_000, 0.95),
        Task { name: "tiger-drift", trial: drift, goal: 0.95 },
        task("cheese-blank", "cheese", Knowledge::Blank, 3_000, 0.95),
        task("4x3-blank", "4x3", Knowledge::Blank, 3_000, 0.95),
        task("hallway", "hallway", Knowledge::Tied, 2_000, 0.95),
        task("hallway-untied", "hallway", Knowledge::Support, 10_000, 0.92),
        task("hide", "hide", Knowledge::Tied, 3_000, 0.9),
    ]
}

/// The settings from which `classic` gets its best. It is told the rate of a world that drifts.
fn classic_forms(task: &Task) -> Vec<Settings> {
    let decay = task.trial.before.as_ref().map(|_| 0.998);
    let forms = [
        (QueryRule::Lost, 0.3),
        (QueryRule::Always, 0.05),
        (QueryRule::Auto, 0.3),
        (QueryRule::Auto, 1.0),
        (QueryRule::Beliefs, 0.1),
    ];
    let form = |(query_rule, unanswered_rate)| Settings {
        method: Method::Classic,
        query_rule,
        unanswered_rate,
        decay,
        ..Settings::default()
    };
    forms.map(form).into()
}

struct Found {
    settings: Settings,
    queries: f64,
    score: f64,
    /// The return while learning, net of the queries' cost.
    learning: Mean,
    reached: bool,
}

/// The least budget that reaches the goal under any of `forms`, or else the best try.
fn search(task: &Task, yardstick: Yardstick, forms: &[Settings], (seeds, runs): (u64, usize)) -> Found {
    let attempt = |form: &Settings, rung: usize| {
        let settings = Settings { budget: Some(LADDER[rung]), ..form.clone() };
        let record = Contender::Medusa(settings.clone()).record(&task.trial, 0..seeds, runs, || {});
        let score_of = |earned| yardstick.score(earned).expect("learning brings something");
        let score = score_of(record.mean(|run| run.earned).mean);
        let learning = record.learning_return(&task.trial, settings.query_cost(task.trial.prior.mean_model()));
        let reached = score >= task.goal && record.0.iter().all(|run| score_of(run.earned) >= WORST_SCORE);
        Found { settings, queries: record.queries().mean, score, learning, reached }
    };
    let merit = |found: &Found| {
        if found.reached { 1.0 + 1.0 / (1.0 + found.queries) } else { found.score.min(1.0) }
    };
    let mut best: Option<Found> = None;
    // Each form only has to be tried below the rung that an earlier one reached.
    let mut ceiling = 1 + LADDER.partition_point(|&budget| budget <= task.trial.steps);
    for form in forms {
        let (mut floor, mut rung) = (0, if best.is_some() { ceiling.saturating_sub(1) } else { ceiling / 2 });
        while floor < ceiling {
            let found = attempt(form, rung);
            if found.reached {
                ceiling = rung
            } else {
                floor = rung + 1
            }
            best = best.into_iter().chain([found]).max_by(|a, b| merit(a).total_cmp(&merit(b)));
            rung = (floor + ceiling) / 2;
        }
    }
    best.expect("something was tried")
}

fn show(task: &Task, Found { settings, queries, score, learning, reached }: &Found) {
    let learner = match settings.method {
        Method::Smoothed => "smoothed".into(),
        Method::Classic => format!("classic, {:?}, λ {}", settings.query_rule, settings.unanswered_rate).to_lowercase(),
    };
    let (budget, missed) = (settings.budget.unwrap_or(0), if *reached { "" } else { " (missed)" });
    println!(
        "| {} | {} | {learner} | {budget} | {queries:.0} | {score:.2}{missed} | {:.2} ± {:.2} |",
        task.name,
        task.goal,
        learning.mean,
        learning.high - learning.mean
    );
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let (mut ln_ratios, mut gains) = (Vec::new(), Vec::new());
    println!("| Task | Goal | Learner | Budget | Queries | Score | Return while learning |\n|{}", " --- |".repeat(7));
    for task in tasks().iter().filter(|task| chosen.is_empty() || chosen.iter().any(|name| name == task.name)) {
        // Small worlds are quick, and noisy.
        let effort = match task.trial.truth.spaces().states.count() {
            ..=2 => (20, 1_000),
            3..=20 => (8, 600),
            _ => (4, 600),
        };
        let yardstick = Yardstick::new(&task.trial, effort.1);
        let forms = [vec![Settings::default()], classic_forms(task)];
        let [smoothed, classic] = forms.map(|forms| search(task, yardstick, &forms, effort));
        [&smoothed, &classic].into_iter().for_each(|found| show(task, found));
        ln_ratios.push((classic.queries.max(1.0) / smoothed.queries.max(1.0)).ln());
        gains.push((smoothed.learning.mean - classic.learning.mean) / (yardstick.best - yardstick.untaught));
    }
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    println!("\nclassic needs {:.1} times the queries, as a geometric mean.", mean(&ln_ratios).exp());
    println!("While learning, smoothed earns more by {:.2} on the scale of the score: {gains:.2?}.", mean(&gains));
}
