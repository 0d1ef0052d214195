//! What `medusa learn` and `medusa score` share: reading a log, and telling what a model makes of it.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Context, Outcome, files};
use crate::format::history::{Conventions, StateTable};
use crate::learn::{Decoder, LogError, Mission, check_learnable, plan};
use crate::pomdp::{Action, Belief, Model, Spaces, State, Task};
use crate::solve::Policy;
use crate::study::{Judgement, Recorded, RecordedEpisode};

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

    pub fn wants_states(&self) -> bool {
        self.states.is_some() || self.present.is_some()
    }

    /// Writes the files that were asked for.
    pub fn write_states(&self, recorded: &Recorded, spaces: &Spaces, fitted: &mut impl Fitted) -> Outcome {
        let episodes = Vec::from_iter(&recorded.episodes);
        let by_unit = || episodes.chunk_by(|a, b| a.1.mission.unit == b.1.mission.unit);
        if let Some(path) = &self.states {
            files::write(path, |file| {
                let mut table = StateTable::new(file, spaces, &["likeliest_path"])?;
                for same in by_unit() {
                    let mut decoder = fitted.decoder(same[0].1.mission.unit.as_deref()).map_err(io::Error::other)?;
                    for &(&key, episode) in same {
                        let beliefs =
                            decoder.smoothed(key, 0..=episode.steps(), usize::MAX).map_err(io::Error::other)?;
                        let path = decoder.likeliest_path(key, episode.steps()).map_err(io::Error::other)?;
                        for ((step, belief), state) in (0..).zip(&beliefs).zip(path) {
                            table.write(
                                (&episode.id, step, episode.time(step)),
                                &[Some(spaces.states.name(state))],
                                belief,
                            )?;
                        }
                    }
                }
                table.finish()
            })?;
        }
        let Some(path) = &self.present else { return Ok(()) };
        files::write(path, |file| {
            let mut table = StateTable::new(file, spaces, &["likeliest_state", "best_action"])?;
            let mut policies = Policies::default();
            for same in by_unit() {
                let mut decoder = fitted.decoder(same[0].1.mission.unit.as_deref()).map_err(io::Error::other)?;
                let present = |&(&key, episode): &(_, &RecordedEpisode)| {
                    Ok(decoder.smoothed(key, 0..=episode.steps(), usize::MAX)?.pop().unwrap_or_default())
                };
                let beliefs =
                    same.iter().map(present).collect::<Result<Vec<_>, LogError>>().map_err(io::Error::other)?;
                for ((_, episode), states) in same.iter().zip(beliefs) {
                    let best =
                        (!episode.done).then(|| policies.best_action(fitted, &episode.mission, &states)).flatten();
                    let texts = [Some(spaces.states.name(states[0].0)), best.map(|best| spaces.actions.name(best))];
                    table.write((&episode.id, episode.steps(), episode.time(episode.steps())), &texts, &states)?;
                }
            }
            table.finish()
        })
    }
}

/// A model that was given or learned. With no `unit`, it is the fleet's.
pub trait Fitted {
    fn decoder(&mut self, unit: Option<&str>) -> Result<Decoder<'_>, LogError>;
    /// The model to solve.
    fn problem(&self, unit: Option<&str>, task: Option<&Task>) -> Model;
}

/// The fleet's policy for each task so far, unless there is nothing to choose by.
#[derive(Default)]
struct Policies {
    by_task: HashMap<Option<Arc<Task>>, Option<Policy>>,
    /// The problem that was last looked ahead in.
    last: Option<(Mission, Model)>,
}

impl Policies {
    /// By one step of lookahead in the unit's own model, with the fleet's policy after it.
    fn best_action(&mut self, fitted: &impl Fitted, mission: &Mission, states: &[(State, f64)]) -> Option<Action> {
        let solve = || {
            let problem = fitted.problem(None, mission.task.as_deref());
            let (least, most) = problem.reward_range();
            (least < most && check_learnable(&problem).is_ok()).then(|| plan(&problem).policy)
        };
        let policy = self.by_task.entry(mission.task.clone()).or_insert_with(solve).as_ref()?;
        self.last.take_if(|last| last.0 != *mission);
        let own = || (mission.clone(), fitted.problem(mission.unit.as_deref(), mission.task.as_deref()));
        let problem = &self.last.get_or_insert_with(own).1;
        let values = policy.action_values(problem, &Belief::from_weights(states.iter().copied())?);
        let actions = problem.spaces().actions.iter().zip(values);
        actions.reduce(|best, own| if own.1 > best.1 { own } else { best }).map(|best| best.0)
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
