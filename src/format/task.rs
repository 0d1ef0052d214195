//! An episode's own rewards, from JSON entries to a [`Task`] and back.

use super::json::each;
pub use super::rewards::EpisodeReward;
use crate::pomdp::{Fault, Faults, Rewards, Spaces, Task, TaskRule, check_reward};

/// The most rules of one episode. An entry counts once for each combination of the names that it lists.
const MOST_RULES: usize = 10_000;

/// `None` for no entries. Faults point under `/rewards`.
pub fn task(spaces: &Spaces, entries: &[EpisodeReward]) -> Result<Option<Task>, Faults> {
    let (mut rules, mut faults) = (Vec::new(), Faults::default());
    each(&mut faults, entries, |at, entry| {
        let (mut own, done) = (Rewards::default(), entry.done == Some(true));
        let mut checked = entry.add_to(&mut own, spaces, MOST_RULES);
        let mut refuse = |pointer, cause: String| checked = Err(Fault::at(pointer, cause).into());
        if rules.len() + own.rules().len() > MOST_RULES {
            refuse("", format!("an episode's rewards may name at most {MOST_RULES} kinds of step"));
        } else if let Err(cause) = check_reward(entry.reward) {
            refuse("/reward", cause);
        } else if done && own.depend_on_observation() {
            refuse("/done", "an entry that ends the episode cannot name an observation; name the states".into());
        } else {
            rules.extend(own.rules().iter().map(|&rule| TaskRule { rule, done }));
        }
        checked.map_err(|found| found.under(&format!("/rewards/{at}")))
    });
    faults.or((!rules.is_empty()).then_some(Task { rules }))
}

/// The inverse of [`task`], with an entry for each rule.
pub fn entries(spaces: &Spaces, task: &Task) -> Vec<EpisodeReward> {
    let entry =
        |own: &TaskRule| EpisodeReward { done: own.done.then_some(true), ..EpisodeReward::of(spaces, &own.rule) };
    task.rules.iter().map(entry).collect()
}
