//! `medusa simulate`: learn a simulated world in this process.

use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use maud::{Markup, html};
use serde::Serialize;

use super::trial::TrialArgs;
use super::{Outcome, files};
use crate::format::settings::{LearnerSettings, OracleSettings};
use crate::format::{self, settings};
use crate::learn::Pace;
use crate::study::{EpisodeResult, Run, Trial, Yardstick, earned};
use crate::web::{panels, report, text};

/// Learn a simulated world, and score the result against the truth
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trial: TrialArgs,
    /// Seeds the world and the learner
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Simulated runs behind each return in the summary
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Write the learned model as a .pomdp file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the learning curves and the learned probabilities as one HTML file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Learner")]
    learner: LearnerSettings,
    #[command(flatten, next_help_heading = "Oracle")]
    oracle: OracleSettings,
}

#[derive(Serialize)]
struct Summary {
    steps: u64,
    queries: u64,
    /// Of the learned model's policy in the true world.
    #[serde(rename = "return")]
    earned: f64,
    untaught_return: f64,
    true_model_return: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f64>,
    /// For each step while learning, less the cost of the queries.
    net_reward: f64,
    query_cost: f64,
    /// The steps at which the world was found to have changed.
    changes: Vec<u64>,
    seconds: f64,
}

pub fn run(args: Args) -> Outcome {
    let trial = args.trial.trial()?;
    let settings = settings::resolve(trial.truth.spaces(), &args.learner, &args.oracle, Pace::Lockstep, args.seed)?;
    args.output.iter().chain(&args.report).try_for_each(|path| files::check_writable(path))?;
    let bar = ProgressBar::new(trial.steps);
    bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} steps  {msg}  {eta}")?);
    let (mut queries, mut last) = (0, None);
    let run = trial.run(&settings, |episode, experiment| {
        queries += episode.queries;
        bar.set_message(format!("{queries} queries"));
        bar.inc(episode.steps);
        if args.report.is_some() && bar.position() == trial.steps {
            last = Some(report::Ending::of(experiment));
        }
    });
    bar.set_message("scoring");
    let summary = summarise(&trial, &run, args.runs as usize);
    bar.finish_and_clear();
    print(&summary, args.json)?;
    if let Some(path) = &args.output {
        files::write(path, |file| format::pomdp::write(&run.posterior.model(&trial.prior), file))?;
    }
    if let (Some(path), Some(ending)) = (&args.report, last) {
        let body = html! { (returns(&summary)) (report::of_run(&trial.prior, &settings, &run, &ending)) };
        let subtitle = format!("Simulated with seed {}, in {:.1} s", args.seed, run.seconds);
        files::write(path, |file| file.write_all(report::page(&args.trial.world, &subtitle, body).as_bytes()))?;
    }
    Ok(())
}

fn returns(summary: &Summary) -> Markup {
    let figure = |label, value, remark: &str| (label, text::number(value), remark.to_owned());
    panels::figures(&[
        figure("Untaught return", summary.untaught_return, "with the prior’s mean model"),
        figure("Learned return", summary.earned, "discounted, with no oracle"),
        figure("True model’s return", summary.true_model_return, "with nothing left to learn"),
        ("Score", summary.score.map_or("–".into(), text::number), "0 is untaught, 1 the true model".into()),
    ])
}

fn summarise(trial: &Trial, run: &Run, runs: usize) -> Summary {
    let learned = run.posterior.model(&trial.prior);
    let (yardstick, earned) = rayon::join(|| Yardstick::new(trial, runs), || earned(&trial.truth, &learned, runs));
    Summary {
        steps: trial.steps,
        queries: run.queries(),
        earned,
        untaught_return: yardstick.untaught,
        true_model_return: yardstick.best,
        score: yardstick.score(earned),
        net_reward: EpisodeResult::total(&run.episodes).net_reward(run.query_cost),
        query_cost: run.query_cost,
        changes: run.posterior.changes.iter().map(|change| change.step).collect(),
        seconds: run.seconds,
    }
}

fn print(summary: &Summary, json: bool) -> Outcome {
    let mut out = io::stdout().lock();
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(summary)?)?);
    }
    writeln!(
        out,
        "Learned for {} steps with {} queries, in {:.1} s.",
        summary.steps, summary.queries, summary.seconds
    )?;
    for step in &summary.changes {
        writeln!(out, "The world changed at about step {step}.")?;
    }
    writeln!(out, "Return without an oracle")?;
    writeln!(out, "  untaught    {:10.3}", summary.untaught_return)?;
    let score = summary.score.map(|score| format!("   score {score:.2}")).unwrap_or_default();
    writeln!(out, "  learned     {:10.3}{score}", summary.earned)?;
    writeln!(out, "  true model  {:10.3}", summary.true_model_return)?;
    writeln!(
        out,
        "Reward per step while learning: {:.4}, after {:.3} for each query.",
        summary.net_reward, summary.query_cost
    )?;
    Ok(())
}
