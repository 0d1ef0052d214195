//! `medusa score`

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use super::log_file::{self, LogFile};
use super::{Outcome, files};
use crate::format::settings::{self, LearnerSettings, OracleSettings};
use crate::learn::{Decoder, Pace, Prior};
use crate::study::Judgement;

/// Says how well a model explains a log, and what the states were. It learns nothing
#[derive(clap::Args)]
pub struct Args {
    /// The model
    model: PathBuf,
    #[command(flatten)]
    log: LogFile,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let model = files::read_model(&args.model)?;
    let oracle = OracleSettings { reliability: args.log.reliability, ..OracleSettings::default() };
    let settings = settings::resolve(model.spaces(), &LearnerSettings::default(), &oracle, Pace::Lockstep, 0)?;
    let recorded = args.log.read(&model, "score")?;
    let judgement = Judgement::of_model(&recorded, &model, args.log.face_value())?;
    let certain = Prior::new(&model, Vec::new(), Vec::new());
    let mut decoder = Decoder::new(&certain, &recorded.log, recorded.log.head(), settings.answer_reliability());
    args.log.write_states(&recorded, &model, &mut decoder)?;
    if !args.json {
        return Ok(log_file::show(&judgement, None, io::stdout())?);
    }
    let mut all = json!(judgement);
    (all["episodes"], all["steps"], all["answers"]) =
        (json!(recorded.episodes.len()), json!(recorded.steps), json!(recorded.answers));
    Ok(writeln!(io::stdout(), "{all}")?)
}
