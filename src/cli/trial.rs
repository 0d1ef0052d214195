//! The flags that name a simulated world and how long to learn in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Context, Outcome, files};
use crate::format::prior::MOST_COUNTS;
use crate::learn::{Prior, check_learnable};
use crate::pomdp::{Model, nearest};
use crate::study::{Knowledge, Trial, hide_numbers, worlds};

#[derive(clap::Args)]
pub struct TrialArgs {
    /// A built-in world (tiger, hallway, hide, cheese, 4x3, warehouse), or the file of a true model
    #[arg(value_name = "WORLD|FILE")]
    pub world: String,
    /// What the learner is told of the model [default: a world's own prior; `support` for a file]
    #[arg(long, conflicts_with = "prior")]
    knowledge: Option<Knowledge>,
    /// A prior in JSON. Rows that it leaves certain are the true ones
    #[arg(long, value_name = "FILE")]
    prior: Option<PathBuf>,
    /// The world during the first half of the steps, before it changes
    #[arg(long, value_name = "WORLD|FILE")]
    before: Option<String>,
    /// Steps to learn for
    #[arg(long, default_value_t = 3_000, value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    steps: u64,
    /// Steps in each episode
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    episode_steps: u32,
}

impl TrialArgs {
    pub fn trial(&self) -> Outcome<Trial> {
        let (truth, own_prior) = world(&self.world)?;
        check_learnable(&truth).about(&self.world)?;
        let prior = match (&self.prior, self.knowledge, own_prior) {
            (Some(file), ..) => Arc::new(files::read_prior(file, &truth)?),
            (None, None, Some(own)) => own,
            (None, knowledge, _) => hidden(&truth, knowledge.unwrap_or(Knowledge::Support))?,
        };
        let before = self.before.as_deref().map(world).transpose()?.map(|before| before.0);
        if before.as_ref().is_some_and(|before| before.spaces() != truth.spaces()) {
            return Err(
                "the --before model must have the world's states, actions and observations, in its order".into()
            );
        }
        Ok(Trial { truth, before, prior, steps: self.steps, episode_steps: self.episode_steps })
    }
}

/// A true model, with its own prior if it is built in.
fn world(name: &str) -> Outcome<(Model, Option<Arc<Prior>>)> {
    if let Some(world) = worlds::named(&name.to_lowercase()) {
        return Ok((world.truth, Some(world.prior)));
    }
    let path = Path::new(name);
    if !path.exists() {
        let hint = nearest(name, worlds::NAMES).map_or_else(
            || format!("the worlds are {}", worlds::NAMES.join(", ")),
            |near| format!("did you mean {near:?}?"),
        );
        return Err(format!("{name:?} is neither a file nor a built-in world; {hint}").into());
    }
    Ok((files::read_model_file(path)?.binned().model, None))
}

/// The prior that tells a learner this much of the true model.
pub fn hidden(truth: &Model, knowledge: Knowledge) -> Outcome<Arc<Prior>> {
    let counts = knowledge.most_counts(truth);
    if counts > MOST_COUNTS {
        return Err(format!("that --knowledge leaves {counts} counts to learn, and the limit is {MOST_COUNTS}").into());
    }
    Ok(Arc::new(hide_numbers(truth, knowledge)))
}
