//! The candidates' choices and Q-values at one step of one episode.

use std::cell::OnceCell;
use std::sync::Arc;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::beliefs::Beliefs;
use super::candidate::Candidate;
use super::plan::highest;
use super::weights::Ensemble;
use crate::learn::filter::entropy;
use crate::pomdp::{Action, Belief, Element, State};

/// Candidates lighter than this share of the mean weight have no say in the action.
const NEGLIGIBLE_WEIGHT: f64 = 0.02;

/// One candidate's choice. Its Q-values are worked out only if a rule needs them.
pub struct Vote<'a> {
    pub weight: f64,
    pub candidate: &'a Candidate,
    beliefs: &'a Beliefs,
    /// Whether it acts as if there had been no answers.
    unaided: bool,
    belief: OnceCell<Belief>,
    /// Its policy's action.
    pub choice: Action,
    values: OnceCell<Vec<f64>>,
}

impl Vote<'_> {
    fn belief(&self) -> &Belief {
        self.belief.get_or_init(|| self.beliefs.belief(self.unaided))
    }

    /// Its policy's value.
    pub fn value(&self) -> f64 {
        self.candidate.plan.value_at(self.belief()) + self.candidate.offset
    }

    /// Every action's value, by one-step lookahead.
    pub fn values(&self) -> &[f64] {
        let Candidate { plan, offset, .. } = self.candidate;
        self.values.get_or_init(|| plan.action_values(&plan.model, self.belief()).iter().map(|q| q + offset).collect())
    }

    pub fn best_among(&self, actions: &[Action]) -> Action {
        if actions.contains(&self.choice) { self.choice } else { highest(actions, self.values()) }
    }
}

/// An action's value in the posterior.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ActionValue {
    pub action: Action,
    /// The candidates' weighted mean.
    pub value: f64,
    /// The ends of its 95% interval.
    pub low: f64,
    pub high: f64,
    /// The weight of the candidates in which it is best.
    pub chance_best: f64,
}

pub struct Votes<'a> {
    pub all: Vec<Vote<'a>>,
    /// The candidates' beliefs given everything, mixed by weight.
    pub belief: Vec<f32>,
}

impl<'a> Votes<'a> {
    pub fn new(ensemble: &'a Ensemble, beliefs: &'a [Beliefs], unaided: bool) -> Self {
        let (weights, mut scratch) = (ensemble.weights(), Vec::with_capacity(64));
        let belief = mix(weights.iter().copied().zip(beliefs));
        let shared = Some(&ensemble.members[0].plan).filter(|plan| plan.is_shared()).map(|plan| {
            let likely = (0..).map(State).zip(&belief).filter(|own| *own.1 > 1e-7).map(|(state, &p)| (state, p.into()));
            plan.advise(&Belief::from_weights(likely).expect("some state is likely"))
        });
        let members = weights.into_iter().zip(&ensemble.members).zip(beliefs);
        let vote = |((weight, candidate), beliefs): ((f64, &'a Arc<Candidate>), &'a Beliefs)| Vote {
            weight,
            candidate,
            beliefs,
            unaided,
            belief: OnceCell::new(),
            choice: shared.unwrap_or_else(|| beliefs.choice(candidate, unaided, &mut scratch)),
            values: OnceCell::new(),
        };
        Self { all: members.map(vote).collect(), belief }
    }

    /// The votes that have a say in the action, with weights that sum to 1.
    pub fn weighty(&self) -> impl Iterator<Item = (f64, &Vote<'a>)> + Clone {
        let least = NEGLIGIBLE_WEIGHT / self.all.len() as f64;
        let kept = self.all.iter().filter(move |vote| vote.weight >= least);
        let total: f64 = kept.clone().map(|vote| vote.weight).sum();
        kept.map(move |vote| (vote.weight / total, vote))
    }

    pub fn mean_values(&self) -> Vec<f64> {
        let mut means = vec![0.0; self.all[0].candidate.plan.model.spaces().actions.count()];
        for (weight, vote) in self.weighty() {
            means.iter_mut().zip(vote.values()).for_each(|(mean, value)| *mean += weight * value);
        }
        means
    }

    /// The best of `actions` for the posterior as a whole.
    pub fn consensus(&self, actions: &[Action]) -> Action {
        let mut choices = self.weighty().map(|(_, vote)| vote.best_among(actions));
        let first = choices.next().expect("some candidate has weight");
        if choices.all(|choice| choice == first) { first } else { highest(actions, &self.mean_values()) }
    }

    /// The information that the state holds about which candidate is right, in nats.
    ///
    /// Candidates count equally here. Their weights soon fall on a few, and those would seem to agree.
    pub fn disagreement(&self) -> f64 {
        let share = 1.0 / self.all.len() as f64;
        let each: f64 = self.all.iter().map(|vote| entropy(vote.beliefs.informed.as_flattened())).sum();
        (entropy(&mix(self.all.iter().map(|vote| (share, vote.beliefs)))) - share * each).max(0.0)
    }

    /// For each vote, how much more of this step's reward its choice gives up under the mixed belief than under its own.
    pub fn bets(&self) -> Vec<f64> {
        let (model, first) = (&self.all[0].candidate.plan.model, self.all[0].choice);
        if self.all.iter().all(|vote| vote.choice == first) {
            return vec![0.0; self.all.len()];
        }
        let rewards = |belief: &[f32]| -> Vec<f64> {
            let likely: Vec<_> = belief.iter().enumerate().filter(|own| *own.1 > 1e-3).collect();
            let of = |rewards: &[f64]| likely.iter().map(|&(state, &p)| f64::from(p) * rewards[state]).sum();
            model.spaces().actions.iter().map(|action| of(model.expected_rewards(action))).collect()
        };
        let forgone = |rewards: &[f64], action: Action| {
            rewards.iter().copied().fold(f64::MIN, f64::max) - rewards[action.index()]
        };
        let mixed = rewards(&self.belief);
        let bet = |vote: &Vote| match forgone(&mixed, vote.choice) {
            0.0 => 0.0,
            by_all => (by_all - forgone(&rewards(vote.beliefs.informed.as_flattened()), vote.choice)).max(0.0),
        };
        self.all.iter().map(bet).collect()
    }

    /// The information that the best action holds about which candidate is right, in nats.
    pub fn dissent(&self) -> f64 {
        let mut shares = vec![0.0; self.all[0].candidate.plan.model.spaces().actions.count()];
        self.all.iter().for_each(|vote| shares[vote.choice.index()] += (self.all.len() as f32).recip());
        entropy(&shares)
    }

    /// The interval is the wider of the candidates' range and Student's prediction interval, since
    /// the range of twenty draws alone covers only about 90%.
    pub fn action_values(&self, actions: &[Action]) -> Vec<ActionValue> {
        let means = self.mean_values();
        let draws = self.weighty().map(|(weight, _)| weight * weight).sum::<f64>().recip().max(2.0);
        let student = StudentsT::new(0.0, 1.0, draws - 1.0).expect("there are two draws").inverse_cdf(0.975);
        let reach = student * ((draws + 1.0) / (draws - 1.0)).sqrt();
        let of_action = |&action: &Action| {
            let value = means[action.index()];
            let each = self.weighty().map(|(weight, vote)| (weight, vote.values()[action.index()]));
            let spread = reach * each.clone().map(|(weight, own)| weight * (own - value).powi(2)).sum::<f64>().sqrt();
            let best = self.weighty().filter(|(_, vote)| highest(actions, vote.values()) == action);
            ActionValue {
                action,
                value,
                low: each.clone().fold(value - spread, |low, (_, own)| low.min(own)),
                high: each.fold(value + spread, |high, (_, own)| high.max(own)),
                chance_best: best.fold(0.0, |chance, (weight, _)| chance + weight).min(1.0),
            }
        };
        actions.iter().map(of_action).collect()
    }
}

fn mix<'a>(beliefs: impl Iterator<Item = (f64, &'a Beliefs)>) -> Vec<f32> {
    let mut mixed = Vec::new();
    // Lighter beliefs add nothing that an `f32` can hold, and would bring slow subnormals.
    for (weight, beliefs) in beliefs.filter(|beliefs| beliefs.0 > 1e-12) {
        let belief = beliefs.informed.as_flattened();
        mixed.resize(belief.len(), 0.0);
        mixed.iter_mut().zip(belief).for_each(|(mixed, p)| *mixed += weight as f32 * p);
    }
    mixed
}
