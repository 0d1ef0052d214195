//! `medusa learn`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::ProgressBar;
use serde::Serialize;

use super::{Context, Outcome, files};
use crate::format::model_json::ModelSpec;
use crate::format::prior::{Lessons, PriorSpec, carry_over, component_names};
use crate::format::settings::{self, LearnerSettings, OracleSettings};
use crate::format::{self, json};
use crate::learn::{Method, Pace, Posterior, Prior, Snapshot};
use crate::study::Recorded;

/// The most probabilities that the table shows, so that the summary stays on screen.
const MOST_SHOWN: usize = 40;

/// Learns a model's probabilities from a log of steps, with few or no states filled in
#[derive(clap::Args)]
pub struct Args {
    /// The rough model
    model: PathBuf,
    /// The steps and answers, as CSV or JSON Lines
    log: PathBuf,
    /// The prior, as JSON [default: each row of the model is a guess]
    #[arg(long, value_name = "FILE")]
    prior: Option<PathBuf>,
    /// Write the learned model here, as .pomdp or .json [default: standard output, as .pomdp]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the posterior as a prior's JSON, to go on learning from
    #[arg(long, value_name = "FILE")]
    posterior: Option<PathBuf>,
    /// How the posterior is worked out [default: smoothed]
    #[arg(long)]
    method: Option<Method>,
    /// The share of its evidence that a Dirichlet keeps with each new count; 1 never forgets
    #[arg(long)]
    decay: Option<f64>,
    /// The chance that a state in the log is right, for rows that give none
    #[arg(long)]
    reliability: Option<f64>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the whole posterior as JSON, in place of the table and the model
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let prior = Arc::new(read_prior(&args.model, args.prior.as_deref())?);
    let spaces = prior.mean_model().spaces();
    let learner = LearnerSettings { method: args.method, decay: args.decay, ..LearnerSettings::default() };
    let oracle = OracleSettings { reliability: args.reliability, ..OracleSettings::default() };
    let settings = settings::resolve(spaces, &learner, &oracle, Pace::Lockstep, args.seed)?;
    let recorded =
        Recorded::read(File::open(&args.log).about(args.log.display())?, spaces).about(args.log.display())?;
    if recorded.steps + recorded.answers == 0 {
        return Err("the log has no steps to learn from").about(args.log.display());
    }
    let bar = ProgressBar::new(recorded.log.head());
    let mut snapshot = Snapshot::of_whole_log(prior.clone(), settings, recorded.log.head());
    snapshot.catch_up(&recorded.log, |reached| bar.set_position(reached))?;
    let posterior = snapshot.posterior(&recorded.log)?;
    bar.finish_and_clear();

    let model = posterior.model(&prior);
    if let Some(path) = &args.posterior {
        write_json(path, &PriorSpec::of(&carry_over(&prior, &Lessons::of(&prior, &posterior))?))?;
    }
    match &args.output {
        Some(path) if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) => {
            write_json(path, &ModelSpec::of(&model))?
        }
        Some(path) => files::write(path, |file| format::pomdp::write(&model, file))?,
        None if args.json => {}
        None => format::pomdp::write(&model, io::stdout())?,
    }
    let shown = Shown { recorded: &recorded, prior: &prior, posterior: &posterior };
    Ok(match (args.json, &args.output) {
        (true, _) => writeln!(io::stdout(), "{}", shown.json()),
        (false, Some(_)) => shown.table(io::stdout()),
        (false, None) => shown.table(io::stderr()),
    }?)
}

fn read_prior(model: &Path, prior: Option<&Path>) -> Outcome<Prior> {
    let rough = files::read_model(model)?;
    let Some(path) = prior else { return PriorSpec::default().resolve(&rough).about(model.display()) };
    json::read_file(&files::read_text(path)?, |spec: PriorSpec| spec.resolve(&rough)).about(path.display())
}

fn write_json(path: &Path, value: &impl Serialize) -> Outcome {
    files::write(path, |file| {
        let mut file = BufWriter::new(file);
        serde_json::to_writer_pretty(&mut file, value)?;
        writeln!(file).and_then(|()| file.flush())
    })
}

struct Shown<'a> {
    recorded: &'a Recorded,
    prior: &'a Prior,
    posterior: &'a Posterior,
}

impl Shown<'_> {
    fn json(&self) -> serde_json::Value {
        let named = self.prior.dirichlets().iter().zip(component_names(self.prior));
        let dirichlets = named.zip(&self.posterior.dirichlets).map(|((dirichlet, components), learned)| {
            serde_json::json!({
                "name": dirichlet.name, "components": components, "counts": learned.counts, "mean": learned.mean,
                "low": learned.low, "high": learned.high, "evidence": learned.evidence, "barely_touched": learned.barely_touched
            })
        });
        let Recorded { episodes, steps, answers, .. } = self.recorded;
        let changes: Vec<u64> = self.posterior.changes.iter().map(|change| change.step).collect();
        serde_json::json!({
            "episodes": episodes, "steps": steps, "answers": answers, "changes": changes,
            "prior_weakened": self.posterior.weakened,
            "dirichlets": dirichlets.collect::<Vec<_>>()
        })
    }

    /// If not all probabilities fit, those that moved furthest are shown.
    fn table(&self, mut out: impl Write) -> io::Result<()> {
        let Recorded { episodes, steps, answers, .. } = self.recorded;
        writeln!(out, "learned from {steps} steps and {answers} states in {episodes} episodes\n")?;
        let (names, given) = (component_names(self.prior), self.prior.normalised(self.prior.counts()));
        let learned = &self.posterior.dirichlets;
        let groups = self.prior.groups().enumerate();
        let mut rows: Vec<_> = groups.flat_map(|(d, group)| group.enumerate().map(move |(c, at)| (d, c, at))).collect();
        let moved = |&(d, c, at): &(usize, usize, usize)| (learned[d].mean[c] - given[at]).abs();
        rows.sort_by(|a, b| moved(b).total_cmp(&moved(a)));
        rows.truncate(MOST_SHOWN);
        rows.sort_unstable();
        let label = |d: usize, c: usize| {
            format!("{}: {}", self.prior.dirichlets()[d].name, names[d][c]).replace(char::is_control, " ")
        };
        let width = rows.iter().map(|&(d, c, _)| label(d, c).chars().count()).max().unwrap_or(0);
        writeln!(out, "{:width$}  prior  learned  95% interval", "")?;
        for &(d, c, at) in &rows {
            let [prior, mean, low, high] = [given[at], learned[d].mean[c], learned[d].low[c], learned[d].high[c]];
            writeln!(out, "{:width$}  {prior:.3}    {mean:.3}  {low:.3} to {high:.3}", label(d, c))?;
        }
        if given.len() > rows.len() {
            writeln!(out, "\nthese moved furthest of {} probabilities; --json gives all", given.len())?;
        }
        if self.posterior.weakened {
            writeln!(out, "\nthe log shows rows with few outcomes, so each flat Dirichlet counts as one step in all")?;
        }
        let untouched = learned.iter().filter(|estimate| estimate.barely_touched).count();
        if untouched > 0 {
            writeln!(out, "\nthe log barely touches {untouched} of the {} Dirichlets", learned.len())?;
        }
        self.posterior
            .changes
            .iter()
            .try_for_each(|change| writeln!(out, "the world changed near step {}", change.step))
    }
}
