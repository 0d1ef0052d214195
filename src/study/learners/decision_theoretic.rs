//! Learning as planning: the unknown probabilities become hidden state, and a query an action.
//!
//! Each free parameter takes one of n levels, and each combination of levels is a copy of the model
//! that is never left. The query action shows the state, at a penalty. Solving that one POMDP trades
//! learning against reward optimally, but its size is exponential in the parameters.

use std::sync::Arc;

use super::quantiles::beta_levels;
use crate::learn::random::Rng;
use crate::learn::{Prior, plan};
use crate::pomdp::{
    Action, Belief, Draft, Element, Filter, Model, Observation, RewardRule, Space, Spaces, State, Table,
};
use crate::solve::Policy;
use crate::study::agent::{Agent, Outcome};
use crate::study::{Trial, earned};

/// The most states of the joint POMDP, which can still be solved in a second or two.
const MOST_STATES: usize = 5_000;
const LEVELS: usize = 10;
/// The default penalty, as a share of the range of rewards. On Tiger, with much less the planner uses
/// the oracle in place of its own sensor, and so learns nothing.
const PENALTY: f64 = 0.15;

#[derive(Clone)]
pub struct DecisionTheoretic {
    prior: Arc<Prior>,
    /// The θ of each copy. All are equally likely at first.
    copies: Arc<Vec<Vec<f64>>>,
    joint: Arc<(Model, Policy)>,
    belief: Belief,
    filter: Filter,
}

impl DecisionTheoretic {
    /// Builds and solves the joint POMDP, or says why it is too large.
    pub fn new(trial: &Trial, levels: Option<usize>, penalty: Option<f64>) -> Result<Self, String> {
        let (prior, levels) = (trial.prior.clone(), levels.unwrap_or(LEVELS));
        let states = prior.mean_model().spaces().states.count();
        let parameters = prior.counts().len() - prior.dirichlets().len();
        let copies =
            levels.checked_pow(parameters as u32).filter(|copies| copies.saturating_mul(states) <= MOST_STATES);
        let copies = copies.ok_or_else(|| {
            format!(
                "{parameters} parameters at {levels} levels make {levels}^{parameters} copies of {states} states, \
                 and the limit is {MOST_STATES} states in all"
            )
        })?;
        let breaks = breaks(&prior, levels);
        let copies: Vec<Vec<f64>> = (0..copies).map(|copy| theta(&breaks, copy)).collect();
        let (lowest, highest) = prior.mean_model().reward_range();
        let models: Vec<Model> = copies.iter().map(|theta| prior.model(theta)).collect();
        let model = joint(&models, penalty.unwrap_or(PENALTY * (highest - lowest)));
        let (policy, belief, filter) = (plan(&model).policy, model.start().clone(), Filter::new(copies.len() * states));
        Ok(Self { prior, copies: Arc::new(copies), joint: Arc::new((model, policy)), belief, filter })
    }

    fn weights(&self) -> Vec<f64> {
        let (mut weights, states) = (vec![0.0; self.copies.len()], self.prior.mean_model().spaces().states.count());
        self.belief.entries().iter().for_each(|&(state, p)| weights[state.index() / states] += p);
        weights
    }
}

/// A Dirichlet is a stick broken at independent Betas. These are the levels of each one's breaks.
fn breaks(prior: &Prior, levels: usize) -> Vec<Vec<Vec<f64>>> {
    let of_counts = |counts: &[f64]| {
        (1..counts.len()).map(|at| beta_levels(counts[at - 1], counts[at..].iter().sum(), levels)).collect()
    };
    prior.dirichlets().iter().map(|dirichlet| of_counts(&dirichlet.counts)).collect()
}

/// The probabilities of one copy, whose digits pick each break's level.
fn theta(breaks: &[Vec<Vec<f64>>], mut copy: usize) -> Vec<f64> {
    let mut theta = Vec::new();
    for dirichlet in breaks {
        let mut stick = 1.0;
        for levels in dirichlet {
            theta.push(stick * levels[copy % levels.len()]);
            stick -= theta[theta.len() - 1];
            copy /= levels.len();
        }
        theta.push(stick);
    }
    theta
}

/// The copies side by side. The last action is the query, and the last observations are its answers.
fn joint(models: &[Model], penalty: f64) -> Model {
    let own = models[0].spaces();
    let (states, query, observations) =
        (own.states.count(), Action::new(own.actions.count()), own.observations.count());
    let counted = "no space is empty";
    let spaces = Spaces::new(
        Space::counted(models.len() * states).expect(counted),
        Space::counted(query.index() + 1).expect(counted),
        Space::counted(observations + states).expect(counted),
    );
    let (mut transition_rows, mut observation_rows, mut rewards) = (Vec::new(), Vec::new(), Vec::new());
    for (action, state) in (0..spaces.rows()).map(|row| spaces.row_key(row)) {
        let (model, inner) = (&models[state.index() / states], State::new(state.index() % states));
        let reward = if action == query {
            transition_rows.push(vec![(state.0, 1.0)]);
            observation_rows.push(vec![(observations as u32 + inner.0, 1.0)]);
            -penalty
        } else {
            let row = own.row(action, inner);
            transition_rows.push(model.transitions().row(row).map(|(next, p)| (state.0 - inner.0 + next, p)).collect());
            observation_rows.push(model.observations().row(row).collect());
            model.expected_rewards(action)[inner.index()]
        };
        rewards.push(RewardRule { action: Some(action), state: Some(state), reward, ..Default::default() });
    }
    let start = models.iter().flat_map(|model| own.states.iter().map(|state| model.start().probability(state)));
    Draft {
        discount: models[0].discount(),
        start: start.map(|p| p / models.len() as f64).collect(),
        transitions: Table::from_rows(transition_rows),
        observations: Table::from_rows(observation_rows),
        rewards: rewards.into_iter().collect(),
        spaces,
    }
    .check()
    .expect("the copies are models")
}

impl Agent for DecisionTheoretic {
    /// The state starts afresh, and what is known of the parameters stays.
    fn begin(&mut self, _: f64, _: &mut Rng) {
        let (weights, states) = (self.weights(), self.prior.mean_model().spaces().states.count());
        self.belief = self.joint.0.start().clone();
        self.belief.condition(|state| weights[state.index() / states]);
    }

    fn act(&mut self, oracle: &mut dyn FnMut() -> State, _: &mut Rng) -> Action {
        let ((model, policy), own) = (&*self.joint, self.prior.mean_model().spaces());
        let (query, (best, _)) = (Action::new(own.actions.count()), policy.best(&self.belief));
        if best != query {
            return best;
        }
        self.filter.update(
            model,
            &mut self.belief,
            query,
            Observation::new(own.observations.count() + oracle().index()),
        );
        let values = policy.action_values(model, &self.belief);
        own.actions.iter().max_by(|a, b| values[a.index()].total_cmp(&values[b.index()])).expect("there is an action")
    }

    fn learn(&mut self, outcome: Outcome, _: &mut Rng) {
        self.filter.update(&self.joint.0, &mut self.belief, outcome.action, outcome.observation);
    }

    fn earned(&self, truth: &Model, runs: usize) -> f64 {
        let mut mean = vec![0.0; self.prior.counts().len()];
        for (weight, theta) in self.weights().into_iter().zip(&*self.copies) {
            mean.iter_mut().zip(theta).for_each(|(mean, p)| *mean += weight * p);
        }
        earned(truth, &self.prior.model(&mean), runs)
    }
}
