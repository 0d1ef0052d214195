//! What `medusa learn` and `medusa score` share: reading a log, and printing how well a model explains it.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::state_files::StateFiles;
use super::{Context, Outcome};
use crate::format::history::Conventions;
use crate::pomdp::Model;
use crate::study::{Judgement, Recorded};

#[derive(clap::Args)]
pub struct LogFile {
    /// The steps and answers, as CSV or JSON
    log: PathBuf,
    /// How long a step lasts, such as "1 month", or a number if the times are numbers. Each row's time
    /// then says which step it is, and gaps are filled with idle steps
    #[arg(long, value_name = "LENGTH")]
    step_length: Option<String>,
    /// The action that was taken in gaps, and in rows that name none [default: the only action]
    #[arg(long, value_name = "NAME")]
    idle_action: Option<String>,
    /// Let the episodes that are not done idle on until this time, so that it is their present
    #[arg(long, value_name = "TIME", requires = "step_length")]
    until: Option<String>,
    /// The chance that a state in the log is right, for rows that give none
    #[arg(long, value_name = "P")]
    pub reliability: Option<f64>,
    #[command(flatten)]
    pub state_files: StateFiles,
}

impl LogFile {
    /// `purpose` ends the message about an empty log.
    pub fn read(&self, model: &Model, purpose: &str) -> Outcome<Recorded> {
        let conventions = Conventions::of(model, self.step_length.as_deref(), self.idle_action.as_deref())?;
        let conventions = conventions.until(self.until.as_deref())?;
        let name = self.log.display();
        let recorded = Recorded::read(File::open(&self.log).about(&name)?, model.spaces(), conventions).about(&name)?;
        if recorded.steps + recorded.answers == 0 {
            return Err(format!("the log has no steps to {purpose}")).about(name);
        }
        Ok(recorded)
    }
}

/// The likelihoods, and then the warnings.
pub fn show(judgement: &Judgement, held_out: Option<f64>, mut out: impl Write) -> io::Result<()> {
    let Judgement { log_likelihood, observations, .. } = judgement;
    let held_out = held_out.map(|sum| format!(", or {sum:.2} held out")).unwrap_or_default();
    writeln!(out, "the log-likelihood of {observations} observations is {log_likelihood:.2}{held_out}")?;
    if let Some(all) = judgement.log_likelihood_with_states {
        writeln!(out, "with the states it is {all:.2}")?;
    }
    judgement.warnings.iter().try_for_each(|warning| {
        let line = warning.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        writeln!(out, "warning: {line}{}", warning.detail)
    })
}
