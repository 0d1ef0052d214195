//! What the candidates think at one step of one episode.

use std::cell::OnceCell;
use std::sync::Arc;

use super::candidate::{Candidate, Ensemble};
use super::view::View;
use crate::pomdp::{Action, Belief, Element, State};

/// States less likely than this are not shown.
const NEGLIGIBLE_STATE: f32 = 1e-6;
/// Candidates lighter than this share of the mean weight have no say in the action.
const NEGLIGIBLE_WEIGHT: f64 = 0.02;

/// One candidate's opinion. Values are worked out only if a rule needs them.
pub struct Opinion<'a> {
    pub weight: f64,
    pub candidate: &'a Candidate,
    view: &'a View,
    belief: OnceCell<Belief>,
    /// Its policy's action.
    pub choice: Action,
    values: OnceCell<Vec<f64>>,
}

impl Opinion<'_> {
    fn belief(&self) -> &Belief {
        self.belief.get_or_init(|| self.view.belief())
    }

    /// Its policy's value.
    pub fn value(&self) -> f64 {
        self.candidate.policy.best(self.belief()).1
    }

    /// Every action's value, by one-step lookahead.
    pub fn values(&self) -> &[f64] {
        self.values.get_or_init(|| self.candidate.policy.action_values(&self.candidate.model, self.belief()))
    }

    /// How much more one action is worth than another.
    pub fn advantage(&self, one: Action, other: Action) -> f64 {
        self.candidate.policy.advantage(&self.candidate.model, self.belief(), one, other)
    }

    pub fn best_among(&self, actions: &[Action]) -> Action {
        if actions.contains(&self.choice) { self.choice } else { highest(actions, self.values()) }
    }
}

/// Of equals, the first.
pub fn highest(actions: &[Action], values: &[f64]) -> Action {
    *actions.iter().min_by(|a, b| values[b.index()].total_cmp(&values[a.index()])).expect("some action is allowed")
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

pub struct Opinions<'a> {
    pub all: Vec<Opinion<'a>>,
    /// The candidates' beliefs given everything, mixed by weight.
    pub belief: Vec<f32>,
}

impl<'a> Opinions<'a> {
    pub fn new(ensemble: &'a Ensemble, views: &'a [View]) -> Self {
        let mut scratch = Vec::with_capacity(64);
        let members = ensemble.weights().into_iter().zip(&ensemble.members).zip(views);
        let opinion = |((weight, candidate), view): ((f64, &'a Arc<Candidate>), &'a View)| Opinion {
            weight,
            candidate,
            view,
            belief: OnceCell::new(),
            choice: view.choice(candidate, &mut scratch),
            values: OnceCell::new(),
        };
        let all: Vec<Opinion> = members.map(opinion).collect();
        let belief = mix(all.iter().map(|opinion| (opinion.weight, opinion.view)));
        Self { all, belief }
    }

    /// The opinions that have a say in the action, with weights that sum to 1.
    pub fn weighty(&self) -> impl Iterator<Item = (f64, &Opinion<'a>)> + Clone {
        let least = NEGLIGIBLE_WEIGHT / self.all.len() as f64;
        let kept = self.all.iter().filter(move |opinion| opinion.weight >= least);
        let total: f64 = kept.clone().map(|opinion| opinion.weight).sum();
        kept.map(move |opinion| (opinion.weight / total, opinion))
    }

    pub fn heaviest(&self) -> &Opinion<'a> {
        self.all.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)).expect("there is a candidate")
    }

    /// How much more reward an action brings at one candidate's belief than at that of all together.
    pub fn optimism(&self, opinion: &Opinion, action: Action) -> f64 {
        let beliefs = opinion.view.informed.as_flattened().iter().zip(&self.belief);
        let rewards = opinion.candidate.model.expected_rewards(action);
        beliefs.zip(rewards).map(|((own, all), reward)| f64::from(own - all) * reward).sum()
    }

    pub fn mean_values(&self) -> Vec<f64> {
        let mut means = vec![0.0; self.all[0].candidate.model.spaces().actions.count()];
        for (weight, opinion) in self.weighty() {
            means.iter_mut().zip(opinion.values()).for_each(|(mean, value)| *mean += weight * value);
        }
        means
    }

    /// The best of `actions` for the posterior as a whole.
    pub fn consensus(&self, actions: &[Action]) -> Action {
        let mut choices = self.weighty().map(|(_, opinion)| opinion.best_among(actions));
        let first = choices.next().expect("some candidate has weight");
        if choices.all(|choice| choice == first) { first } else { highest(actions, &self.mean_values()) }
    }

    /// The likeliest states, likeliest first.
    pub fn likeliest(&self, most: usize) -> Vec<(State, f64)> {
        let states = self.belief.iter().enumerate().filter(|(_, p)| **p > NEGLIGIBLE_STATE);
        let total: f64 = states.clone().map(|(_, &p)| f64::from(p)).sum();
        let mut states: Vec<_> = states.map(|(state, &p)| (State::new(state), f64::from(p) / total)).collect();
        let likelier = |a: &(State, f64), b: &(State, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if states.len() > most {
            states.select_nth_unstable_by(most, likelier);
            states.truncate(most);
        }
        states.sort_unstable_by(likelier);
        states
    }

    /// The information that the state holds about which candidate is right, in nats.
    ///
    /// Candidates count equally here. Their weights soon fall on a few, and those would seem to agree.
    pub fn disagreement(&self) -> f64 {
        let share = 1.0 / self.all.len() as f64;
        let each: f64 = self.all.iter().map(|opinion| entropy(opinion.view.informed.as_flattened())).sum();
        (entropy(&mix(self.all.iter().map(|opinion| (share, opinion.view)))) - share * each).max(0.0)
    }

    /// The interval is the wider of the candidates' range and Student's prediction interval, since
    /// the range of twenty draws alone covers only about 90%.
    pub fn action_values(&self, actions: &[Action]) -> Vec<ActionValue> {
        let means = self.mean_values();
        let draws = self.weighty().map(|(weight, _)| weight * weight).sum::<f64>().recip().max(2.0);
        let reach = (1.96 + 2.4 / (draws - 1.0)) * ((draws + 1.0) / (draws - 1.0)).sqrt();
        let of_action = |&action: &Action| {
            let value = means[action.index()];
            let each = self.weighty().map(|(weight, opinion)| (weight, opinion.values()[action.index()]));
            let spread = reach * each.clone().map(|(weight, own)| weight * (own - value).powi(2)).sum::<f64>().sqrt();
            let best = self.weighty().filter(|(_, opinion)| highest(actions, opinion.values()) == action);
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

fn mix<'a>(views: impl Iterator<Item = (f64, &'a View)>) -> Vec<f32> {
    let mut mixed = Vec::new();
    // Lighter views add nothing that an `f32` can hold, and would bring slow subnormals.
    for (weight, view) in views.filter(|view| view.0 > 1e-12) {
        let belief = view.informed.as_flattened();
        mixed.resize(belief.len(), 0.0);
        mixed.iter_mut().zip(belief).for_each(|(mixed, p)| *mixed += weight as f32 * p);
    }
    mixed
}

/// In nats. States too unlikely to add a thousandth are skipped, which saves most logarithms.
pub fn entropy(belief: &[f32]) -> f64 {
    belief.iter().filter(|&&p| p > 1e-4).map(|&p| f64::from(-p * p.ln())).sum()
}
