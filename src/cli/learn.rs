//! `medusa learn`

mod fleet;
mod summary;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use self::fleet::Fleet;
use self::summary::Summary;
use super::log_file::LogFile;
use super::{Context, Outcome, files};
use crate::format;
use crate::format::model_json::ModelSpec;
use crate::format::prior::PriorSpec;
use crate::format::settings::{self, LearnerSettings};
use crate::learn::Method;
use crate::study::{Fit, Phase};

/// Learns a model's probabilities from a log of steps, with few or no states filled in
#[derive(clap::Args)]
pub struct Args {
    /// The rough model
    model: PathBuf,
    #[command(flatten)]
    log: LogFile,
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
    /// List the steps whose true state would teach most, chosen as a set of this many
    #[arg(long, value_name = "N")]
    ask: Option<usize>,
    /// Ask only about the present state of episodes that are not done
    #[arg(long, requires = "ask")]
    now: bool,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the whole posterior as JSON, in place of the table and the model
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let rough = files::read_model(&args.model)?;
    let prior = Arc::new(match &args.prior {
        Some(path) => files::read_prior(path, &rough)?,
        None => PriorSpec::default().resolve(&rough).about(args.model.display())?,
    });
    let learner = LearnerSettings { method: args.method, decay: args.decay, ..LearnerSettings::default() };
    let settings = settings::for_log(rough.spaces(), &learner, args.log.reliability, args.seed)?;
    let recorded = args.log.read(prior.mean_model(), "learn from")?;
    let mut outputs = args.output.iter().chain(&args.posterior).chain(args.log.state_files.paths());
    outputs.try_for_each(|path| files::check_writable(path))?;

    let bar = ProgressBar::new(recorded.log.head()).with_message("fitting");
    bar.set_style(ProgressStyle::with_template("{msg:11} {wide_bar} {elapsed}")?);
    bar.enable_steady_tick(Duration::from_millis(500));
    let mut fit = Fit::new(&recorded, prior, settings, |phase| match phase {
        Phase::Fitting(reached) => bar.set_position(reached),
        Phase::Intervals => bar.set_message("intervals"),
        Phase::Judging => bar.set_message("judging"),
    })?;
    let questions = args.ask.map(|most| fit.questions(most, args.now)).transpose()?;
    let mut fleet = Fleet::new(&fit);
    if args.json || args.log.state_files.paths().next().is_some() {
        fleet.estimate_units(&bar)?;
    }
    bar.finish_and_clear();

    if let Some(path) = &args.posterior {
        write_json(path, &fit.next_prior()?)?;
    }
    let model = fit.posterior.model(&fit.prior);
    match &args.output {
        Some(path) if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) => {
            write_json(path, &ModelSpec::of(&model))?
        }
        Some(path) => files::write(path, |file| format::pomdp::write(&model, file))?,
        None if args.json => {}
        None => format::pomdp::write(&model, io::stdout())?,
    }
    args.log.state_files.write(&recorded, rough.spaces(), &mut fleet)?;
    let summary = Summary { fit: &fit, fleet, questions };
    Ok(match (args.json, &args.output) {
        (true, _) => writeln!(io::stdout(), "{}", summary.json()),
        (false, Some(_)) => summary.print(io::stdout()),
        (false, None) => summary.print(io::stderr()),
    }?)
}

fn write_json(path: &Path, value: &impl Serialize) -> Outcome {
    files::write(path, |file| {
        let mut file = BufWriter::new(file);
        serde_json::to_writer_pretty(&mut file, value)?;
        writeln!(file).and_then(|()| file.flush())
    })
}
