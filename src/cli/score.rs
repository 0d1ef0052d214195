//! `medusa score`

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use super::log_file::{self, Fitted, LogFile};
use super::{Outcome, files};
use crate::format::settings::{self, LearnerSettings, OracleSettings};
use crate::learn::{Decoder, LogError, MemoryLog, Pace, Prior};
use crate::pomdp::{Model, Task};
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
    let mut given = Given { certain, log: &recorded.log, reliability: settings.answer_reliability() };
    args.log.write_states(&recorded, model.spaces(), &mut given)?;
    if !args.json {
        return Ok(log_file::show(&judgement, None, io::stdout())?);
    }
    let mut all = json!(judgement);
    (all["episodes"], all["steps"], all["answers"]) =
        (json!(recorded.episodes.len()), json!(recorded.steps), json!(recorded.answers));
    Ok(writeln!(io::stdout(), "{all}")?)
}

/// One model for all units.
struct Given<'a> {
    certain: Prior,
    log: &'a MemoryLog,
    reliability: f64,
}

impl Fitted for Given<'_> {
    fn decoder(&mut self, _: Option<&str>) -> Result<Decoder<'_>, LogError> {
        Ok(Decoder::new(&self.certain, self.log, self.log.head(), self.reliability))
    }

    fn problem(&self, _: Option<&str>, task: Option<&Task>) -> Model {
        let model = self.certain.mean_model();
        task.map(|task| task.model(model)).as_ref().unwrap_or(model).binned().into_owned()
    }
}
