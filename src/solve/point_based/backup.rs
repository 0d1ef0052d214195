//! The point backup: the best action and successors at one belief.

use super::prediction::Prediction;
use super::problem::{Point, Problem};
use crate::pomdp::{Action, Belief, State};
use crate::solve::Graph;
use crate::solve::envelope::Envelope;
use crate::solve::simd::Best;

/// What follows an observation that a belief makes likely enough to plan for.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub observation: u32,
    pub probability: f32,
    pub node: u32,
}

/// One thread's scratch space.
pub struct Planner<'a> {
    problem: &'a Problem<'a>,
    /// Work that is not yet charged to the budget.
    pub ticks: usize,
    prediction: Prediction,
    /// P(s′, z) for each likely observation z in turn, between two `offsets`.
    weights: Vec<(u32, f32)>,
    offsets: Vec<usize>,
    observations: Vec<u32>,
    best: Vec<Best>,
    bounds: Vec<(f64, Action)>,
}

impl<'a> Planner<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let prediction = Prediction::new(problem.model.spaces().states.count());
        let (weights, offsets, observations, best, bounds) = Default::default();
        Self { problem, ticks: 0, prediction, weights, offsets, observations, best, bounds }
    }

    /// Charges the work done to the budget, and returns it.
    pub fn pay(&mut self) -> usize {
        self.problem.budget.spend(self.ticks);
        std::mem::take(&mut self.ticks)
    }

    /// The best action at a belief with its branches, if any is worth more than `floor`.
    ///
    /// Outcomes less likely than `cutoff` have no say in the choice.
    pub fn best_plan(
        &mut self,
        envelope: &Envelope,
        belief: &Belief,
        mut floor: f64,
        cutoff: f64,
    ) -> Option<(Action, Vec<Branch>)> {
        let mut bounds = std::mem::take(&mut self.bounds);
        let actions = self.problem.model.spaces().actions.iter();
        bounds.extend(actions.map(|action| (belief.dot(self.problem.upper.of_action(action)), action)));
        bounds.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.ticks += 100 + bounds.len() * belief.entries().len() * 2;
        let mut best = None;
        for (bound, action) in bounds.drain(..) {
            if bound <= floor {
                break;
            }
            let value = self.search(envelope, belief, action, cutoff);
            if value > floor {
                (floor, best) = (value, Some((action, self.found())));
            }
        }
        self.bounds = bounds;
        best
    }

    /// The best branches after this action.
    pub fn branches(&mut self, envelope: &Envelope, belief: &Belief, action: Action, cutoff: f64) -> Vec<Branch> {
        self.search(envelope, belief, action, cutoff);
        self.found()
    }

    /// The belief after an action and an observation, less its states below `cutoff` of the likeliest.
    pub fn successor(&mut self, belief: &Belief, action: Action, observation: u32, cutoff: f64) -> Option<Belief> {
        self.predict(belief, action, 0.0);
        let mut weights = Vec::with_capacity(self.prediction.support().len());
        for (strip, likelihoods) in self.problem.dynamics.likelihoods(action).filter(|s| s.0.key == observation) {
            let weigh =
                |&(state, p): &(u32, f64)| (State(state), p * likelihoods[state as usize - strip.states().start]);
            weights.extend(self.prediction.within(strip.states()).iter().map(weigh));
        }
        let least = cutoff * weights.iter().map(|weight| weight.1).fold(0.0, f64::max);
        self.ticks += 150 + 8 * weights.len();
        Belief::from_weights(weights.into_iter().filter(|weight| weight.1 >= least))
    }

    /// What each of a node's links gains at a point over the `old` link, where they differ.
    pub fn changes(&mut self, graph: &Graph, node: usize, old: &[u32], point: &Point) -> Vec<(usize, f64)> {
        self.predict(&point.belief, graph.action(node), 0.0);
        let mut changes: Vec<(usize, f64)> = Vec::new();
        for (strip, likelihoods) in self.problem.dynamics.likelihoods(graph.action(node)) {
            let observation = strip.key as usize;
            let (new, old) = (graph.links(node)[observation] as usize, old[observation] as usize);
            let support = if new == old { &[] } else { self.prediction.within(strip.states()) };
            let (new, old, first) = (graph.vector(new), graph.vector(old), strip.states().start);
            let gain = |&(state, p): &(u32, f64)| {
                p * likelihoods[state as usize - first] * (new[state as usize] - old[state as usize])
            };
            let change = point.weight * self.problem.model.discount() * support.iter().map(gain).sum::<f64>();
            self.ticks += 6 + 3 * support.len();
            match changes.last_mut() {
                Some(last) if last.0 == observation => last.1 += change,
                _ if change != 0.0 => changes.push((observation, change)),
                _ => {}
            }
        }
        changes
    }

    fn predict(&mut self, belief: &Belief, action: Action, least: f64) {
        self.ticks += self.prediction.set(&self.problem.dynamics, action, belief.entries().iter().copied(), least);
    }

    /// Chooses a successor for each likely observation, and returns the value. What is cut off
    /// counts as if the envelope's reference followed.
    fn search(&mut self, envelope: &Envelope, belief: &Belief, action: Action, cutoff: f64) -> f64 {
        self.predict(belief, action, 0.0);
        let at_reference = |&(state, p): &(u32, f64)| p * envelope.reference()[state as usize];
        let reference: f64 = self.prediction.support().iter().map(at_reference).sum();
        self.prediction.keep_above(cutoff);
        let count = self.split(action, cutoff);
        envelope.best_of_each(&self.weights, &self.offsets, &mut self.best);
        self.ticks += 60 + 3 * belief.entries().len() + envelope.ticks(self.observations.len(), count);
        let model = self.problem.model;
        belief.dot(model.expected_rewards(action)) + model.discount() * (reference + envelope.excess(&self.best))
    }

    /// Splits the prediction by observation, and returns the number of weights.
    fn split(&mut self, action: Action, cutoff: f64) -> usize {
        self.offsets.clear();
        self.observations.clear();
        let mut count = 0;
        for (strip, likelihoods) in self.problem.dynamics.likelihoods(action) {
            let (support, before) = (self.prediction.within(strip.states()), count);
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
            self.ticks += 6 + 2 * support.len();
        }
        self.offsets.push(count);
        count
    }

    /// The branches of the last search.
    fn found(&self) -> Vec<Branch> {
        let branch = |(at, &observation): (usize, &u32)| Branch {
            observation,
            probability: self.weights[self.offsets[at]..self.offsets[at + 1]].iter().map(|weight| weight.1).sum(),
            node: self.best[at].vector,
        };
        self.observations.iter().enumerate().map(branch).collect()
    }
}
