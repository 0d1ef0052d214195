//! `medusa compare`: run learners side by side in a simulated world.

mod learner;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Parser, ValueEnum, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use self::learner::{Kind, Spec};
use super::trial::{TrialArgs, hidden};
use super::{Context, Outcome, files};
use crate::format::settings::{self, LearnerSettings, OracleSettings};
use crate::learn::Pace;
use crate::study::{Contender, Mean, Trial, Yardstick, best_record};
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

pub fn run(args: Args) -> Outcome {
    let trial = args.trial.trial()?;
    let shared = settings::resolve(trial.truth.spaces(), &LearnerSettings::default(), &args.oracle, Pace::Lockstep, 0)?;
    let query_cost = shared.query_cost(trial.prior.mean_model());
    args.report.as_deref().map_or(Ok(()), files::check_writable)?;
    let entrants = run_learners(&args, &trial)?;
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
fn run_learners(args: &Args, trial: &Trial) -> Outcome<Vec<Entrant>> {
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
