//! The queries that each learner needs to reach a goal on eight tasks.
//!
//! Budgets are tried along a ladder by bisection. A budget reaches the goal if the seeds' mean
//! score does, and none is below 0.5. If `smoothed` then earns less while learning than `classic`
//! does, it gets a second row: the next budget with which it does not.
//! Rewards are no evidence here, since `classic` cannot use them.
//! Arguments name the tasks to run; the default is all.

use std::sync::Arc;

use medusa::learn::{Method, QueryRule, Settings};
use medusa::study::{Contender, Knowledge, Mean, Trial, Yardstick, hide_numbers, worlds};

const LADDER: [u64; 19] =
    [0, 1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1_000, 2_000, 3_000, 5_000, 10_000, 20_000];
const WORST_SCORE: f64 = 0.5;
const FURTHER_RUNGS: usize = 5;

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

#[derive(Clone)]
struct Found {
    settings: Settings,
    rung: usize,
    queries: f64,
    score: f64,
    /// The return while learning, net of the queries' cost.
    learning: Mean,
    reached: bool,
}

struct Judge<'a> {
    task: &'a Task,
    yardstick: Yardstick,
    seeds: u64,
    runs: usize,
}

impl<'a> Judge<'a> {
    fn new(task: &'a Task) -> Self {
        // Small worlds are quick, and noisy.
        let (seeds, runs) = match task.trial.truth.spaces().states.count() {
            ..=2 => (20, 1_000),
            3..=20 => (8, 600),
            _ => (4, 600),
        };
        Self { task, yardstick: Yardstick::new(&task.trial, runs), seeds, runs }
    }

    fn attempt(&self, form: &Settings, rung: usize) -> Found {
        let (trial, settings) =
            (&self.task.trial, Settings { budget: Some(LADDER[rung]), reward_evidence: false, ..form.clone() });
        let record = Contender::Medusa(settings.clone()).record(trial, 0..self.seeds, self.runs, || {});
        let score_of = |earned| self.yardstick.score(earned).expect("learning brings something");
        let score = score_of(record.mean(|run| run.earned).mean);
        let learning = record.learning_return(trial, settings.query_cost(trial.prior.mean_model()));
        let reached = score >= self.task.goal && record.0.iter().all(|run| score_of(run.earned) >= WORST_SCORE);
        Found { settings, rung, queries: record.queries().mean, score, learning, reached }
    }

    /// The least budget that reaches the goal under any of `forms`, or else the best try.
    fn search(&self, forms: &[Settings]) -> Found {
        let merit =
            |found: &Found| if found.reached { 1.0 + 1.0 / (1.0 + found.queries) } else { found.score.min(1.0) };
        let mut best: Option<Found> = None;
        // Each form only has to be tried below the rung that an earlier one reached.
        let mut ceiling = 1 + LADDER.partition_point(|&budget| budget <= self.task.trial.steps);
        for form in forms {
            let (mut floor, mut rung) = (0, if best.is_some() { ceiling.saturating_sub(1) } else { ceiling / 2 });
            while floor < ceiling {
                let found = self.attempt(form, rung);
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

    /// The first try from `least` upward that also earns `wanted` while learning.
    fn matching(&self, least: &Found, wanted: f64) -> Option<Found> {
        let further =
            (least.rung + 1..LADDER.len()).take(FURTHER_RUNGS).map(|rung| self.attempt(&least.settings, rung));
        std::iter::once(least.clone()).chain(further).find(|found| found.reached && found.learning.mean >= wanted)
    }
}

fn show(task: &Task, Found { settings, queries, score, learning, reached, .. }: &Found) {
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
    let (mut ratios, mut unmatched) = (Vec::new(), Vec::new());
    println!("| Task | Goal | Learner | Budget | Queries | Score | Return while learning |\n|{}", " --- |".repeat(7));
    for task in tasks().iter().filter(|task| chosen.is_empty() || chosen.iter().any(|name| name == task.name)) {
        let judge = Judge::new(task);
        let (classic, smoothed) = (judge.search(&classic_forms(task)), judge.search(&[Settings::default()]));
        let matched = judge.matching(&smoothed, classic.learning.mean);
        unmatched.extend(matched.is_none().then_some(task.name));
        let larger = matched.as_ref().filter(|matched| matched.rung > smoothed.rung);
        [&classic, &smoothed].into_iter().chain(larger).for_each(|found| show(task, found));
        ratios
            .push([&smoothed, larger.unwrap_or(&smoothed)].map(|own| classic.queries.max(1.0) / own.queries.max(1.0)));
    }
    let mean = |at: usize| (ratios.iter().map(|ratio| ratio[at].ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!(
        "\nAs a geometric mean, classic needs {:.1} times the queries; against the second rows, {:.1}.",
        mean(0),
        mean(1)
    );
    println!("Tasks on which smoothed never earned as much while learning: {unmatched:?}.");
}
