//! `--states` and `--present`: the states that a model finds in a log, and the best actions there.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Outcome, files};
use crate::format::history::StateTable;
use crate::learn::{Decoder, EpisodeKey, LogError, Mission, check_learnable, plan};
use crate::pomdp::{Action, Belief, Model, Spaces, State, Task};
use crate::solve::Policy;
use crate::study::{Recorded, RecordedEpisode};

#[derive(clap::Args)]
pub struct StateFiles {
    /// Write each step's smoothed state probabilities and the likeliest path here, as CSV
    #[arg(long, value_name = "FILE")]
    states: Option<PathBuf>,
    /// Write each episode's present state and best action here, as CSV
    #[arg(long, value_name = "FILE")]
    present: Option<PathBuf>,
}

/// Consecutive episodes of one unit, which share a decoder.
type SameUnit<'a> = &'a [(&'a EpisodeKey, &'a RecordedEpisode)];

impl StateFiles {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.states.iter().chain(&self.present)
    }

    /// Writes the files that were asked for.
    pub fn write(&self, recorded: &Recorded, spaces: &Spaces, fitted: &mut impl Fitted) -> Outcome {
        let episodes = Vec::from_iter(&recorded.episodes);
        let by_unit = Vec::from_iter(episodes.chunk_by(|a, b| a.1.mission.unit == b.1.mission.unit));
        if let Some(path) = &self.states {
            files::write(path, |file| write_states(file, &by_unit, spaces, fitted))?;
        }
        if let Some(path) = &self.present {
            files::write(path, |file| write_present(file, &by_unit, spaces, fitted))?;
        }
        Ok(())
    }
}

fn write_states(file: &mut File, by_unit: &[SameUnit], spaces: &Spaces, fitted: &mut impl Fitted) -> io::Result<()> {
    let mut table = StateTable::new(file, spaces, &["likeliest_path"])?;
    for &same in by_unit {
        let mut decoder = fitted.decoder(same[0].1.mission.unit.as_deref()).map_err(io::Error::other)?;
        for &(&key, episode) in same {
            let beliefs = decoder.smoothed(key, 0..=episode.steps(), usize::MAX).map_err(io::Error::other)?;
            let path = decoder.likeliest_path(key, episode.steps()).map_err(io::Error::other)?;
            for ((step, belief), state) in (0..).zip(&beliefs).zip(path) {
                table.write((&episode.id, step, episode.time(step)), &[Some(spaces.states.name(state))], belief)?;
            }
        }
    }
    table.finish()
}

fn write_present(file: &mut File, by_unit: &[SameUnit], spaces: &Spaces, fitted: &mut impl Fitted) -> io::Result<()> {
    let mut table = StateTable::new(file, spaces, &["likeliest_state", "best_action"])?;
    let mut policies = Policies::default();
    for &same in by_unit {
        let mut decoder = fitted.decoder(same[0].1.mission.unit.as_deref()).map_err(io::Error::other)?;
        let present = |&(&key, episode): &(_, &RecordedEpisode)| {
            Ok(decoder.smoothed(key, 0..=episode.steps(), usize::MAX)?.pop().unwrap_or_default())
        };
        let beliefs = same.iter().map(present).collect::<Result<Vec<_>, LogError>>().map_err(io::Error::other)?;
        for ((_, episode), states) in same.iter().zip(beliefs) {
            let best = (!episode.done).then(|| policies.best_action(fitted, &episode.mission, &states)).flatten();
            let texts = [Some(spaces.states.name(states[0].0)), best.map(|best| spaces.actions.name(best))];
            table.write((&episode.id, episode.steps(), episode.time(episode.steps())), &texts, &states)?;
        }
    }
    table.finish()
}

/// A model that was given or learned. With no `unit`, it is the fleet's.
pub trait Fitted {
    fn decoder(&mut self, unit: Option<&str>) -> Result<Decoder<'_>, LogError>;
    /// The model to solve.
    fn problem(&self, unit: Option<&str>, task: Option<&Task>) -> Model;
}

/// The fleet's policy for each task so far. There is none if all rewards are equal, or the discount is 1.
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
