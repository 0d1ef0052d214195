//! Whether enough has been learned.
//!
//! Low regret between draws is not enough by itself, since the draws may all be wrong together.

use std::fmt;

use super::acquisition::Acquisition;
use crate::learn::data::Change;
use crate::learn::ensemble::{Ensemble, Regret};
use crate::learn::inference::{Inference, Misfit};
use crate::learn::prior::Prior;

/// Regret below this share of the stakes is not worth learning on for. It must be so by two standard errors.
const NEGLIGIBLE: f64 = 0.045;
/// It must also have stayed so while the steps or the answers grew by one part in this many, or by so many in all.
/// A sampler passes through spells in which its draws agree by chance, and whoever waits for the first one stops there.
const PROBATION: (u64, u64) = (4, 8_192);
/// Before the uncertain rows have this many counts, candidates that agree may just not have seen anything yet.
const FEWEST_COUNTS: f64 = 200.0;

/// A reason why an experiment has not learned enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Unread,
    Untouched,
    PoorFit,
    UnnamedStates,
    Regret,
    NothingGained,
}

const OBSTACLES: [(&str, &str); 6] = [
    ("unread", "The learner has yet to read a good part of the log."),
    ("untouched", "Few steps have touched the probabilities or rewards that are to be learned."),
    ("poor_fit", "The model does not predict the data well."),
    ("unnamed_states", "No answer or reward has yet shown which states are the rewarded ones."),
    ("regret", "In some worlds that fit the data, the present policy would lose a good deal."),
    ("nothing_gained", "No policy has yet been found that earns more than repeating one action."),
];

impl Obstacle {
    pub fn code(self) -> &'static str {
        OBSTACLES[self as usize].0
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(OBSTACLES[*self as usize].1)
    }
}

/// How far learning has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// The return to expect from the policy of the posterior's mean, from the start belief.
    pub value: f64,
    /// About the return that knowing the model would add.
    pub regret: f64,
    /// Whether more knowledge would hardly change the decisions.
    pub enough: bool,
    /// What stands in the way of that.
    pub obstacles: Vec<Obstacle>,
    /// Where the model does not fit the data.
    pub misfits: Vec<Misfit>,
    pub changes: Vec<Change>,
}

/// What the candidates and the posterior say of how far learning has come.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub value: f64,
    pub regret: f64,
    pub obstacles: Vec<Obstacle>,
    /// Whether these candidates' own regret is more than negligible.
    pub is_regretted: bool,
}

impl Default for Assessment {
    fn default() -> Self {
        Self { value: 0.0, regret: 0.0, obstacles: vec![Obstacle::Unread], is_regretted: false }
    }
}

impl Assessment {
    /// Candidates count equally. Their weights soon fall on a few, and those would seem to agree.
    pub fn of(prior: &Prior, inference: &Inference, ensemble: &Ensemble, acquisition: &Acquisition) -> Self {
        let measured = ensemble.members.iter().filter_map(|member| member.regret);
        let is_unmeasured = measured.clone().count() < ensemble.members.len().min(3);
        let (Regret { loss, stakes }, error) = Regret::mean(measured);
        let value = ensemble.members.iter().map(|member| member.value).sum::<f64>() / ensemble.members.len() as f64;
        let is_regretted = loss + 2.0 * error > NEGLIGIBLE * stakes;
        let is_in_doubt =
            is_unmeasured || is_regretted || !has_grown(inference.regretted_at, extent(inference, acquisition));
        // With a prior that says little, all draws can agree that a reward is out of reach, only because it was seldom tried for.
        let finds_nothing = !is_unmeasured && stakes < 1e-3 * prior.mean_model().reward_scale();
        // Where the user gave no Dirichlets, all that is uncertain is what the guess overlooked.
        let uncertain = if prior.given() > 0 { prior.given() } else { prior.leaks().len() };
        let (counts, components) = (inference.counts(prior), prior.groups().take(uncertain).flatten());
        let evidence: f64 = components.map(|component| counts[component] - prior.counts()[component]).sum();
        let tests = [
            ((uncertain > 0 && evidence < FEWEST_COUNTS) || inference.rewards.is_untaught(prior), Obstacle::Untouched),
            (inference.fit.poor, Obstacle::PoorFit),
            (acquisition.unnamed(prior).any(|state| prior.is_rewarded(state)), Obstacle::UnnamedStates),
            ((uncertain > 0 || !prior.guessed_rewards().is_empty()) && is_in_doubt, Obstacle::Regret),
            (
                finds_nothing && prior.exchangeable().iter().flatten().any(|&state| prior.is_rewarded(state)),
                Obstacle::NothingGained,
            ),
        ];
        let obstacles = tests.into_iter().filter(|test| test.0).map(|test| test.1).collect();
        Self { value: value - loss, regret: loss, obstacles, is_regretted }
    }
}

/// The steps and the answers that a posterior rests on.
pub fn extent(inference: &Inference, acquisition: &Acquisition) -> [u64; 2] {
    [inference.history.steps, acquisition.answers]
}

fn has_grown(then: [u64; 2], now: [u64; 2]) -> bool {
    then == [0; 2] || then.into_iter().zip(now).any(|(then, now)| now > then + (then / PROBATION.0).min(PROBATION.1))
}

#[cfg(test)]
mod tests {
    use super::has_grown;

    #[test]
    fn probation_ends_by_steps_or_by_answers_and_is_bounded() {
        assert!(has_grown([0, 0], [0, 0]));
        assert!(!has_grown([1_000, 20], [1_250, 25]));
        assert!(has_grown([1_000, 20], [1_251, 20]) && has_grown([1_000, 20], [1_000, 26]));
        assert!(has_grown([1_000_000, 20], [1_010_000, 20]));
    }
}
