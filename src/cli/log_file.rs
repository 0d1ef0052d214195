//! What `medusa learn` and `medusa score` share: reading a log, and telling what a model makes of it.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::{Context, Outcome, files};
use crate::format::history::{Conventions, StateTable};
use crate::learn::{Decoder, check_learnable, plan};
use crate::pomdp::{Belief, Model};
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
    /// Write each step's smoothed state probabilities and the likeliest path here, as CSV
    #[arg(long, value_name = "FILE")]
    states: Option<PathBuf>,
    /// Write each episode's present state and best action here, as CSV
    #[arg(long, value_name = "FILE")]
    present: Option<PathBuf>,
}

impl LogFile {
    /// `purpose` ends the message about an empty log.
    pub fn read(&self, model: &Model, purpose: &str) -> Outcome<Recorded> {
        let conventions = Conventions::of(model, self.step_length.as_deref(), self.idle_action.as_deref())?;
        let conventions = self.until.as_ref().map_or(Ok(conventions), |time| conventions.until(time))?;
        let name = self.log.display();
        let recorded = Recorded::read(File::open(&self.log).about(&name)?, model.spaces(), conventions).about(&name)?;
        if recorded.steps + recorded.answers == 0 {
            return Err(format!("the log has no steps to {purpose}")).about(name);
        }
        Ok(recorded)
    }

    /// The reliability by which a fit is judged. Taking states at their word shows up those that cannot be.
    pub fn face_value(&self) -> f64 {
        self.reliability.unwrap_or(1.0)
    }

    /// Writes the files that were asked for.
    pub fn write_states(&self, recorded: &Recorded, model: &Model, decoder: &mut Decoder) -> Outcome {
        let spaces = model.spaces();
        if let Some(path) = &self.states {
            files::write(path, |file| {
                let mut table = StateTable::new(file, spaces, &["likeliest_path"])?;
                for (&key, episode) in &recorded.episodes {
                    let beliefs = decoder.smoothed(key, 0..=episode.steps(), usize::MAX).map_err(io::Error::other)?;
                    let path = decoder.likeliest_path(key, episode.steps()).map_err(io::Error::other)?;
                    for ((step, belief), state) in (0..).zip(&beliefs).zip(path) {
                        table.write(
                            (&episode.id, step, episode.time(step)),
                            &[Some(spaces.states.name(state))],
                            belief,
                        )?;
                    }
                }
                table.finish()
            })?;
        }
        let Some(path) = &self.present else { return Ok(()) };
        let (least, most) = model.reward_range();
        let policy = (least < most && check_learnable(model).is_ok()).then(|| plan(model).policy);
        files::write(path, |file| {
            let mut table = StateTable::new(file, spaces, &["likeliest_state", "best_action"])?;
            for (&key, episode) in &recorded.episodes {
                let step = episode.steps();
                let beliefs = decoder.smoothed(key, 0..=step, usize::MAX).map_err(io::Error::other)?;
                let states = &beliefs[step as usize];
                let best = policy.as_ref().filter(|_| !episode.done).and_then(|policy| {
                    let values = policy.action_values(model, &Belief::from_weights(states.iter().copied())?);
                    let best =
                        spaces.actions.iter().zip(values).reduce(|best, own| if own.1 > best.1 { own } else { best });
                    Some(spaces.actions.name(best?.0))
                });
                table.write(
                    (&episode.id, step, episode.time(step)),
                    &[Some(spaces.states.name(states[0].0)), best],
                    states,
                )?;
            }
            table.finish()
        })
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
