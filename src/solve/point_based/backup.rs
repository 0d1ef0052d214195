//! The point backup: the best action and successors at one belief.

use std::ops::Range;

use super::Problem;
use crate::pomdp::{Action, Belief, Element, State};
use crate::solve::envelope::Envelope;
use crate::solve::simd::{Best, vectorized};

/// What follows an observation that a belief makes likely enough to plan for.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub observation: u32,
    pub probability: f32,
    pub node: u32,
}

/// An action and its branches, with their value at the belief they were chosen for.
#[derive(Clone, Debug)]
pub struct Plan {
    pub action: Action,
    pub branches: Vec<Branch>,
    pub value: f64,
}

/// One thread's scratch space.
pub struct Planner<'a> {
    problem: &'a Problem<'a>,
    /// The predicted belief; all zero between calls.
    ahead: Vec<f64>,
    support: Vec<(u32, f64)>,
    /// P(s′, z) for each likely observation z in turn, between two `offsets`.
    weights: Vec<(u32, f32)>,
    offsets: Vec<usize>,
    observations: Vec<u32>,
    best: Vec<Best>,
    bounds: Vec<(f64, Action)>,
}

impl<'a> Planner<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self {
            problem,
            ahead: vec![0.0; problem.model.spaces().states.count()],
            support: Vec::new(),
            weights: Vec::new(),
            offsets: Vec::new(),
            observations: Vec::new(),
            best: Vec::new(),
            bounds: Vec::new(),
        }
    }

    /// The best plan at a belief, if any is worth more than `floor`.
    ///
    /// Outcomes less likely than `cutoff` have no say in the choice.
    pub fn best_plan(&mut self, envelope: &Envelope, belief: &Belief, floor: f64, cutoff: f64) -> Option<Plan> {
        let mut bounds = std::mem::take(&mut self.bounds);
        let actions = self.problem.model.spaces().actions.iter();
        bounds.extend(actions.map(|action| (belief.dot(self.problem.upper.of_action(action)), action)));
        bounds.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.problem.budget.spend(100 + bounds.len() * belief.entries().len() * 2);
        let mut best: Option<Plan> = None;
        for (bound, action) in bounds.drain(..) {
            let floor = best.as_ref().map_or(floor, |plan| plan.value);
            if bound <= floor {
                break;
            }
            let value = self.search(envelope, belief, action, cutoff);
            if value > floor {
                best = Some(self.found(action, value));
            }
        }
        self.bounds = bounds;
        best
    }

    /// The best plan that starts with this action.
    pub fn plan(&mut self, envelope: &Envelope, belief: &Belief, action: Action, cutoff: f64) -> Plan {
        let value = self.search(envelope, belief, action, cutoff);
        self.found(action, value)
    }

    /// The belief after an action and an observation, less its states below `cutoff`.
    pub fn successor(&mut self, belief: &Belief, action: Action, observation: u32, cutoff: f64) -> Option<Belief> {
        self.predict(belief, action);
        let mut weights = Vec::with_capacity(self.support.len());
        for (strip, likelihoods) in self.problem.dynamics.likelihoods(action).filter(|s| s.0.key == observation) {
            let weigh =
                |&(state, p): &(u32, f64)| (State(state), p * likelihoods[state as usize - strip.states().start]);
            weights.extend(within(&self.support, strip.states()).iter().map(weigh));
        }
        let least = cutoff * weights.iter().map(|weight| weight.1).fold(0.0, f64::max);
        self.problem.budget.spend(150 + 8 * weights.len());
        Belief::from_weights(weights.into_iter().filter(|weight| weight.1 >= least))
    }

    fn predict(&mut self, belief: &Belief, action: Action) {
        let (reached, ticks) = vectorized(
            #[inline(always)]
            || self.problem.dynamics.predict(action, belief.entries().iter().copied(), &mut self.ahead),
        );
        self.problem.budget.spend(ticks + reached.len());
        self.support.resize(reached.len(), (0, 0.0));
        let mut count = 0;
        for (state, p) in (reached.start as u32..).zip(&mut self.ahead[reached]) {
            self.support[count] = (state, *p);
            count += usize::from(std::mem::take(p) > 0.0);
        }
        self.support.truncate(count);
    }

    /// Chooses a successor for each likely observation, and returns the value.
    fn search(&mut self, envelope: &Envelope, belief: &Belief, action: Action, cutoff: f64) -> f64 {
        self.predict(belief, action);
        let count = self.split(action, cutoff);
        envelope.best_of_each(&self.weights, &self.offsets, &mut self.best);
        self.problem.budget.spend(60 + envelope.ticks(self.observations.len(), count));
        let reference: f64 = self.support.iter().map(|&(state, p)| p * envelope.reference()[state as usize]).sum();
        let model = self.problem.model;
        belief.dot(model.expected_rewards(action)) + model.discount() * (reference + envelope.excess(&self.best))
    }

    /// Splits the prediction by observation, and returns the number of weights.
    fn split(&mut self, action: Action, cutoff: f64) -> usize {
        self.offsets.clear();
        self.observations.clear();
        let (mut count, mut ticks) = (0, 0);
        for (strip, likelihoods) in self.problem.dynamics.likelihoods(action) {
            let (support, before) = (within(&self.support, strip.states()), count);
            if self.weights.len() < count + support.len() {
                self.weights.resize(2 * (count + support.len()), (0, 0.0));
            }
            let (weights, first) = (&mut self.weights[..], strip.states().start);
            for &(state, p) in support {
                let weight = p * likelihoods[state as usize - first];
                weights[count] = (state, weight as f32);
                count += usize::from(weight > cutoff);
            }
            if count > before && self.observations.last() != Some(&strip.key) {
                self.observations.push(strip.key);
                self.offsets.push(before);
            }
            ticks += 6 + 2 * support.len();
        }
        self.offsets.push(count);
        self.problem.budget.spend(ticks);
        count
    }

    fn found(&self, action: Action, value: f64) -> Plan {
        let branch = |(at, &observation): (usize, &u32)| Branch {
            observation,
            probability: self.weights[self.offsets[at]..self.offsets[at + 1]].iter().map(|weight| weight.1).sum(),
            node: self.best[at].vector,
        };
        Plan { action, branches: self.observations.iter().enumerate().map(branch).collect(), value }
    }
}

/// The part of an ascending support that lies in a span of states.
#[inline]
fn within(support: &[(u32, f64)], states: Range<usize>) -> &[(u32, f64)] {
    let (Some(first), Some(last)) = (support.first(), support.last()) else {
        return support;
    };
    let place = |state: usize| match state {
        _ if state <= first.0 as usize => 0,
        _ if state > last.0 as usize => support.len(),
        _ => support.partition_point(|entry| (entry.0 as usize) < state),
    };
    &support[place(states.start)..place(states.end)]
}

/// A successor for every action and observation, for when a plan has no branch there: the best
/// node if nothing were known but that observation.
pub struct Fallbacks {
    observations: usize,
    nodes: Vec<u32>,
}

impl Fallbacks {
    pub fn new(problem: &Problem, envelope: &Envelope, any_node: usize) -> Self {
        /// States looked at in each strip. It is a guess, so a sample will do.
        const SAMPLE: usize = 32;
        let spaces = problem.model.spaces();
        let observations = spaces.observations.count();
        let (mut weights, mut offsets, mut slots, mut best) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for action in spaces.actions.iter() {
            for (strip, likelihoods) in problem.dynamics.likelihoods(action) {
                let slot = action.index() * observations + strip.key as usize;
                if slots.last() != Some(&slot) {
                    slots.push(slot);
                    offsets.push(weights.len());
                }
                let sample = strip.states().zip(likelihoods).step_by((likelihoods.len() / SAMPLE) | 1);
                weights.extend(sample.filter(|cell| *cell.1 > 1e-9).map(|(state, &p)| (state as u32, p as f32)));
            }
        }
        offsets.push(weights.len());
        envelope.best_of_each(&weights, &offsets, &mut best);
        problem.budget.spend(3 * weights.len() + envelope.ticks(slots.len(), weights.len()));
        let mut nodes = vec![any_node as u32; spaces.actions.count() * observations];
        slots.into_iter().zip(best).for_each(|(slot, best)| nodes[slot] = best.vector);
        Self { observations, nodes }
    }

    /// A plan's successor for every observation.
    pub fn links(&self, plan: &Plan) -> Vec<u32> {
        let mut links = self.nodes[plan.action.index() * self.observations..][..self.observations].to_vec();
        plan.branches.iter().for_each(|branch| links[branch.observation as usize] = branch.node);
        links
    }
}
