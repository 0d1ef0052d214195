//! `medusa compare`: run learners side by side in a simulated world.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Parser, ValueEnum, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::trial::{TrialArgs, hidden};
use super::{Context, Outcome, files};
use crate::format::settings::{self, LearnerSettings, OracleSettings};
use crate::learn::{Method, Pace, QueryRule};
use crate::study::learners::DecisionTheoretic;
use crate::study::{Contender, Knowledge, Mean, Trial, Yardstick, best_record};
use crate::web::comparison::{self, Entrant, HEADINGS};
use crate::web::{report, text};

/// Run learners side by side in a simulated world
#[derive(clap::Args)]
#[command(
    after_help = "A learner can carry flags of its own, as in --learner 'classic --query-rule lost --budget 50'. \
                        --learner 'classic --help' lists them."
)]
pub struct Args {
    #[command(flatten)]
    trial: TrialArgs,
    /// A learner to run: smoothed, classic, decision-theoretic, em, window, u-tree, psr or recurrent [default: all]
    #[arg(long = "learner", value_name = "NAME [FLAGS]")]
    learners: Vec<String>,
    /// Runs of each learner
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=10_000))]
    seeds: u32,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Simulated runs behind each final return
    #[arg(long, default_value_t = 1_000, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Write the table and learning curves as one HTML file
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Oracle")]
    oracle: OracleSettings,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Smoothed,
    Classic,
    DecisionTheoretic,
    Em,
    Window,
    UTree,
    Psr,
    Recurrent,
}

/// One learner of a comparison
#[derive(Parser)]
#[command(name = "--learner", no_binary_name = true)]
struct Spec {
    #[arg(value_name = "NAME")]
    kind: Kind,
    /// What this learner is told of the model
    #[arg(long)]
    knowledge: Option<Knowledge>,
    /// For decision-theoretic: the levels of each parameter [default: 10]
    #[arg(long, value_parser = value_parser!(u16).range(2..))]
    levels: Option<u16>,
    /// For decision-theoretic: what the planner takes a query to cost [default: 15% of the rewards' range]
    #[arg(long)]
    penalty: Option<f64>,
    /// For window: the steps remembered [default: the best of 1, 2 and 3]
    #[arg(long, value_parser = value_parser!(u8).range(1..))]
    window: Option<u8>,
    #[command(flatten, next_help_heading = "For smoothed and classic")]
    learner: LearnerSettings,
    #[command(flatten)]
    oracle: OracleSettings,
}

impl Spec {
    /// The forms of the learner to try. The outer error is a fault in the flags, and the inner one a problem too large for the learner.
    fn contender(self, trial: &Trial, shared: &OracleSettings) -> Outcome<Result<Vec<Contender>, String>> {
        let Self { kind, levels, penalty, window, mut learner, oracle, .. } = self;
        let medusa = matches!(kind, Kind::Smoothed | Kind::Classic);
        let misplaced = (!medusa && (learner != LearnerSettings::default() || oracle != OracleSettings::default()))
            || (kind != Kind::DecisionTheoretic && (levels.is_some() || penalty.is_some()))
            || (kind != Kind::Window && window.is_some())
            || learner.method.is_some();
        if misplaced {
            return Err("a flag is meant for another learner".into());
        }
        if penalty.is_some_and(|penalty| !(penalty >= 0.0 && penalty.is_finite())) {
            return Err("the penalty must be finite and not negative".into());
        }
        if kind == Kind::Classic {
            // It learns almost only from answers, so `auto` would starve it.
            (learner.method, learner.query_rule) =
                (Some(Method::Classic), learner.query_rule.or(Some(QueryRule::Lost)));
        }
        let oracle = OracleSettings {
            hindsight: oracle.hindsight.or(shared.hindsight),
            budget: oracle.budget.or(shared.budget),
            cost: oracle.cost.or(shared.cost),
            reliability: oracle.reliability.or(shared.reliability),
        };
        let settings = settings::resolve(trial.truth.spaces(), &learner, &oracle, Pace::Lockstep, 0)?;
        Ok(match kind {
            Kind::Smoothed | Kind::Classic => Ok(vec![Contender::Medusa(settings)]),
            Kind::DecisionTheoretic => DecisionTheoretic::new(trial, levels.map(usize::from), penalty)
                .map(|planner| vec![Contender::DecisionTheoretic(planner)]),
            Kind::Em => Ok(vec![Contender::Em]),
            Kind::Window => Ok(window
                .map_or(1..=3, |length| length..=length)
                .map(|length| Contender::Window(length.into()))
                .collect()),
            Kind::UTree => Ok(vec![Contender::UTree]),
            Kind::Psr => Ok(vec![Contender::Psr]),
            Kind::Recurrent => Ok(vec![Contender::Recurrent]),
        })
    }
}

pub fn run(args: Args) -> Outcome {
    let trial = args.trial.trial()?;
    let shared = settings::resolve(trial.truth.spaces(), &LearnerSettings::default(), &args.oracle, Pace::Lockstep, 0)?;
    let query_cost = shared.query_cost(trial.prior.mean_model());
    args.report.as_deref().map_or(Ok(()), files::check_writable)?;
    let entrants = race(&args, &trial)?;
    let yardstick = Yardstick::new(&trial, args.runs as usize);
    let mut out = io::stdout().lock();
    match args.json {
        true => writeln!(out, "{}", as_json(&entrants, &trial, yardstick, query_cost))?,
        false => print_table(&mut out, &entrants, &trial, yardstick, query_cost)?,
    }
    if let Some(path) = &args.report {
        let subtitle = format!("Learners compared over {}", text::counted(args.seeds, "seed", "seeds"));
        let page =
            report::page(&args.trial.world, &subtitle, comparison::report(&entrants, &trial, yardstick, query_cost));
        files::write(path, |file| file.write_all(page.as_bytes()))?;
    }
    Ok(())
}

/// Checks every learner's flags, and then runs them. One that the user named must be able to run.
fn race(args: &Args, trial: &Trial) -> Outcome<Vec<Entrant>> {
    let all = Kind::value_variants().iter().filter_map(|kind| Some(kind.to_possible_value()?.get_name().to_owned()));
    let names = if args.learners.is_empty() { all.collect() } else { args.learners.clone() };
    let prepare = |name: String| -> Outcome<_> {
        let spec = Spec::parse_from(name.split_whitespace());
        let prior = spec.knowledge.map(|knowledge| hidden(&trial.truth, knowledge)).transpose()?;
        let trial = Trial { prior: prior.unwrap_or_else(|| trial.prior.clone()), ..trial.clone() };
        match spec.contender(&trial, &args.oracle).about(&name)? {
            Err(cause) if !args.learners.is_empty() => Err(format!("{name}: {cause}").into()),
            contender => Ok((name, trial, contender)),
        }
    };
    let prepared = names.into_iter().map(prepare).collect::<Outcome<Vec<_>>>()?;
    let bar = ProgressBar::new(
        prepared.iter().flat_map(|entry| entry.2.iter().flatten()).count() as u64 * u64::from(args.seeds),
    );
    bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} runs  {msg:20}")?);
    let seeds = u64::from(args.seed)..u64::from(args.seed) + u64::from(args.seeds);
    let run = |(name, trial, contender): (String, Trial, Result<Vec<Contender>, String>)| {
        bar.set_message(name.clone());
        (name, contender.map(|forms| best_record(&forms, &trial, seeds.clone(), args.runs as usize, || bar.inc(1))))
    };
    let entrants = prepared.into_iter().map(run).collect();
    bar.finish_and_clear();
    Ok(entrants)
}

fn as_json(entrants: &[Entrant], trial: &Trial, yardstick: Yardstick, query_cost: f64) -> Value {
    let (mut learners, mut skipped) = (Vec::new(), Vec::new());
    for (name, record) in entrants {
        let record = match record {
            Ok(record) => record,
            Err(cause) => {
                skipped.push(json!({"name": name, "reason": cause}));
                continue;
            }
        };
        let returns: Vec<f64> = record.0.iter().map(|run| run.earned).collect();
        let mut learner = json!({"name": name, "steps": trial.steps, "returns": returns});
        for (key, Mean { mean, low, high }) in [
            ("return", record.mean(|run| run.earned)),
            ("learning_return", record.learning_return(trial, query_cost)),
            ("queries", record.queries()),
            ("seconds", record.mean(|run| run.seconds)),
        ] {
            (learner[key], learner[format!("{key}_low")], learner[format!("{key}_high")]) =
                (mean.into(), low.into(), high.into());
        }
        learners.push(learner);
    }
    json!({
        "learners": learners,
        "skipped": skipped,
        "true_model_return": yardstick.best,
        "untaught_return": yardstick.untaught,
        "query_cost": query_cost,
    })
}

fn print_table(
    out: &mut impl Write,
    entrants: &[Entrant],
    trial: &Trial,
    yardstick: Yardstick,
    query_cost: f64,
) -> io::Result<()> {
    let mut rows = vec![HEADINGS.map(String::from).to_vec()];
    for (name, record) in entrants {
        rows.extend(
            record.iter().map(|record| {
                [name.clone()].into_iter().chain(comparison::figures(record, trial, query_cost)).collect()
            }),
        );
    }
    rows.push(vec!["(true model)".into(), text::number(yardstick.best)]);
    rows.push(vec!["(untaught)".into(), text::number(yardstick.untaught)]);
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    for row in &rows {
        let cells: Vec<String> =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        writeln!(out, "{}", cells.join("   ").trim_end())?;
    }
    writeln!(out, "\nMeans with 95% intervals. While learning, each query costs {}.", text::number(query_cost))?;
    for (name, cause) in entrants.iter().filter_map(|(name, record)| Some((name, record.as_ref().err()?))) {
        writeln!(out, "{name} was not run: {cause}.")?;
    }
    Ok(())
}
