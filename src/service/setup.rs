//! An experiment's settings: checking them, and changing them.

use super::{Experiment, Result, limits};
use crate::domain::{Event, Setup, Summary};
use crate::format::settings;
use crate::learn::{EpisodeKey, Prior, Settings};
use crate::pomdp::{Fault, Faults};
use crate::store::StoreError;

/// Seeds stay below 2^53, which every JSON reader keeps exact.
pub(super) const SEEDS: i64 = 1 << 53;

/// The number of probabilities in one candidate.
pub(super) fn cells(prior: &Prior) -> usize {
    let model = prior.mean_model();
    model.transitions().outcomes().len() + model.observations().outcomes().len()
}

pub(super) fn candidates(setup: &Setup) -> usize {
    setup.learner.candidates.map_or_else(|| Settings::default().candidates, |count| count.max(0) as usize)
}

/// What is wrong with the settings that do not depend on the model.
pub(super) fn check_alone(setup: &Setup) -> Faults {
    let mut faults = Faults::default();
    faults.note(limits::check_name("the name", &setup.name).map_err(|cause| Fault::at("/name", cause)));
    let mut require = |holds: bool, pointer: &str, message: String| {
        if !holds {
            faults.push(Fault::at(pointer, message));
        }
    };
    require((0..SEEDS).contains(&setup.seed), "/seed", format!("the seed must be from 0 to {}", SEEDS - 1));
    let (inbox, most) = (setup.inbox, limits::INBOX_SIZE);
    require((1..=most).contains(&inbox.size), "/inbox/size", format!("the inbox's size must be from 1 to {most}"));
    require(inbox.expires_after > 0.0, "/inbox/expires_after", "expires_after must be above 0 seconds".into());
    let affordable = setup.oracle.cost.is_none_or(|cost| cost <= limits::LARGEST_REWARD);
    require(affordable, "/oracle/cost", format!("the cost may be at most {:e}", limits::LARGEST_REWARD));
    faults
}

/// Checks settings that a user gave.
pub(super) fn check(setup: &Setup, prior: &Prior) -> std::result::Result<Settings, Faults> {
    let mut faults = check_alone(setup);
    let settings = faults.note(resolve(setup, prior));
    let (cells, most) = (cells(prior), limits::CELLS_IN_CANDIDATES);
    if cells > limits::CELLS {
        let limit = limits::CELLS;
        faults
            .push(Fault::new(format!("the model and its prior have {cells} probabilities, and the limit is {limit}")));
    } else if settings.is_some() && cells * candidates(setup) > most {
        let message = format!("a model with {cells} probabilities may have at most {} candidates", most / cells);
        faults.push(Fault::at("/learner/candidates", message));
    }
    faults.or(settings).map(|settings| settings.expect("there is no fault"))
}

/// Settings that were checked when they were stored.
pub(super) fn stored(setup: &Setup, prior: &Prior) -> Result<Settings> {
    Ok(resolve(setup, prior).map_err(|faults| StoreError::Unreadable(faults.to_string()))?)
}

fn resolve(setup: &Setup, prior: &Prior) -> std::result::Result<Settings, Faults> {
    settings::resolve(prior.mean_model().spaces(), &setup.learner, &setup.oracle, setup.pace, setup.seed as u64)
}

impl Experiment {
    /// Replaces the settings with what `change` makes of them.
    pub async fn configure(&self, change: impl FnOnce(&Setup) -> Result<Setup>) -> Result<Summary> {
        let mut writer = self.writer(self.write_lock.lock().await).await?;
        let setup = change(&writer.ledger.summary.setup)?.settled();
        check(&setup, &self.prior)?;
        if setup != writer.ledger.summary.setup {
            writer.ledger.write(EpisodeKey(0), 0, Event::Settings(Box::new(setup)));
        }
        writer.commit().await
    }
}
