//! `medusa score`

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use super::log_file::{self, LogFile};
use super::state_files::Fitted;
use super::{Outcome, files};
use crate::format::settings::{self, LearnerSettings};
use crate::learn::{Decoder, LogError, MemoryLog, Prior};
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
    let settings = settings::for_log(model.spaces(), &LearnerSettings::default(), args.log.reliability, 0)?;
    let recorded = args.log.read(&model, "score")?;
    let judgement = Judgement::of_model(&recorded, &model, args.log.reliability)?;
    let certain = Prior::new(&model, Vec::new(), Vec::new());
    let mut given = Given { certain, log: &recorded.log, reliability: settings.answer_reliability() };
    args.log.state_files.write(&recorded, model.spaces(), &mut given)?;
    Ok(match args.json {
        true => writeln!(io::stdout(), "{}", json!(judgement)),
        false => log_file::show(&judgement, None, io::stdout()),
    }?)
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
