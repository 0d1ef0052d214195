//! The point backup: the best action and successors at one belief.

use super::problem::{Point, Problem};
use crate::pomdp::{Action, Belief, State};
use crate::solve::Graph;
use crate::solve::dynamics::Step;
use crate::solve::envelope::Envelopes;
use crate::solve::prediction::Prediction;
use crate::solve::simd::Best;

/// What follows an observation that a belief makes likely enough to plan for.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// Its place among a node's links.
    pub link: u32,
    pub probability: f32,
    pub node: u32,
}

/// One thread's scratch space.
pub struct Planner<'a> {
    problem: &'a Problem<'a>,
    /// Work that is not yet charged to the budget.
    pub ticks: usize,
    prediction: Prediction,
    /// What the prediction is worth to the envelopes' references.
    reference: f64,
    /// P(s′, z) for each likely observation z in turn, between two `offsets`.
    weights: Vec<(u32, f32)>,
    offsets: Vec<usize>,
    /// The branch of each.
    links: Vec<u32>,
    best: Vec<Best>,
    bounds: Vec<(f64, Action)>,
}

impl<'a> Planner<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let prediction = Prediction::new(problem.dynamics.widest);
        let (weights, offsets, links, best, bounds) = Default::default();
        Self { problem, ticks: 0, prediction, reference: 0.0, weights, offsets, links, best, bounds }
    }

    /// Charges the work done to the budget, and returns it.
    pub fn pay(&mut self) -> usize {
        self.problem.budget.spend(self.ticks);
        std::mem::take(&mut self.ticks)
    }

    /// The best action at a point with its branches, if any is worth more than `floor`.
    ///
    /// Outcomes less likely than `cutoff` have no say in the choice.
    pub fn best_plan(
        &mut self,
        envelopes: &Envelopes,
        Point { block, belief, .. }: &Point,
        mut floor: f64,
        cutoff: f64,
    ) -> Option<(Action, Vec<Branch>)> {
        let (problem, mut bounds) = (self.problem, std::mem::take(&mut self.bounds));
        let actions = problem.model.spaces().actions.iter();
        bounds.extend(actions.map(|action| (belief.dot(problem.upper.of(*block, action)), action)));
        bounds.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.ticks += 100 + bounds.len() * belief.entries().len() * 2;
        let (mut best, mut last) = (None, None::<&Step>);
        for (bound, action) in bounds.drain(..) {
            if bound <= floor {
                break;
            }
            let step = problem.dynamics.step(*block, action);
            if !last.replace(step).is_some_and(|last| last.moves_as(step)) {
                self.prepare(envelopes, step, belief, cutoff);
            }
            let value = self.search(envelopes, step, belief, cutoff);
            if value > floor {
                (floor, best) = (value, Some((action, self.found())));
            }
        }
        self.bounds = bounds;
        best
    }

    /// The best branches after this step.
    pub fn branches(&mut self, envelopes: &Envelopes, step: &Step, belief: &Belief, cutoff: f64) -> Vec<Branch> {
        self.prepare(envelopes, step, belief, cutoff);
        self.search(envelopes, step, belief, cutoff);
        self.found()
    }

    /// The belief after a step's branch, less its states below `cutoff` of the likeliest.
    pub fn successor(&mut self, step: &Step, belief: &Belief, branch: u32, cutoff: f64) -> Option<Belief> {
        self.predict(step, belief);
        let mut weights = Vec::with_capacity(self.prediction.support().len());
        for (strip, likelihoods) in step.likelihoods().filter(|(strip, _)| strip.key == branch) {
            weights.extend(self.prediction.weighted(step, strip, likelihoods).map(|(place, p)| (State(place), p)));
        }
        let least = cutoff * weights.iter().map(|weight| weight.1).fold(0.0, f64::max);
        self.ticks += 150 + 8 * weights.len();
        Belief::from_weights(weights.into_iter().filter(|weight| weight.1 >= least))
    }

    /// What each of a node's links gains at a point over the `old` link, where they differ.
    pub fn changes(&mut self, graph: &Graph, node: usize, old: &[u32], point: &Point) -> Vec<(usize, f64)> {
        let step = graph.step(&self.problem.dynamics, node);
        self.predict(step, &point.belief);
        let mut changes: Vec<(usize, f64)> = Vec::new();
        for (strip, likelihoods) in step.likelihoods() {
            let branch = strip.key as usize;
            let (new, old) = (graph.links(node)[branch] as usize, old[branch] as usize);
            self.ticks += 6;
            if new == old {
                continue;
            }
            let (new, old) = (graph.vector(new), graph.vector(old));
            let weights = self.prediction.weighted(step, strip, likelihoods);
            self.ticks += 3 * weights.len();
            let gain: f64 = weights.map(|(place, p)| p * (new[place as usize] - old[place as usize])).sum();
            let change = point.weight * self.problem.model.discount() * gain;
            match changes.last_mut() {
                Some(last) if last.0 == branch => last.1 += change,
                _ if change != 0.0 => changes.push((branch, change)),
                _ => {}
            }
        }
        changes
    }

    fn predict(&mut self, step: &Step, belief: &Belief) {
        self.ticks += self.prediction.set(step, belief.entries().iter().copied(), 0.0);
    }

    /// Predicts down to `cutoff`. What is cut off counts as if its envelope's reference followed.
    fn prepare(&mut self, envelopes: &Envelopes, step: &Step, belief: &Belief, cutoff: f64) {
        self.predict(step, belief);
        self.reference = 0.0;
        for target in &step.targets {
            let reference = envelopes.of(target.block).reference();
            let at_reference = |&(state, p): &(u32, f64)| p * reference[state as usize - target.ahead.start];
            self.reference += self.prediction.within(target.ahead.clone()).iter().map(at_reference).sum::<f64>();
        }
        self.prediction.keep_above(cutoff);
    }

    /// Chooses a successor for each likely observation of a prepared step, and returns the value.
    fn search(&mut self, envelopes: &Envelopes, step: &Step, belief: &Belief, cutoff: f64) -> f64 {
        self.split(step, cutoff);
        self.best.clear();
        let mut later = self.reference;
        for same in self.links.chunk_by(|&a, &b| step.target(a).block == step.target(b).block) {
            let (block, first) = (step.target(same[0]).block, self.best.len());
            let offsets = &self.offsets[first..=first + same.len()];
            envelopes.best_of_each(block, &self.weights, offsets, &mut self.best);
            later += envelopes.of(block).excess(&self.best[first..]);
            self.ticks += envelopes.of(block).ticks(same.len(), offsets[same.len()] - offsets[0]);
        }
        self.ticks += 60 + 3 * belief.entries().len();
        belief.dot(&step.rewards) + self.problem.model.discount() * later
    }

    /// Splits the prediction by observation.
    fn split(&mut self, step: &Step, cutoff: f64) {
        self.offsets.clear();
        self.links.clear();
        let mut count = 0;
        for (strip, likelihoods) in step.likelihoods() {
            let (weighted, before) = (self.prediction.weighted(step, strip, likelihoods), count);
            if self.weights.len() < count + weighted.len() {
                self.weights.resize(2 * (count + weighted.len()), (0, 0.0));
            }
            self.ticks += 6 + 2 * weighted.len();
            let weights = &mut self.weights[..];
            for (place, weight) in weighted {
                weights[count] = (place, weight as f32);
                count += usize::from(weight > cutoff);
            }
            if count > before && self.links.last() != Some(&strip.key) {
                self.links.push(strip.key);
                self.offsets.push(before);
            }
        }
        self.offsets.push(count);
    }

    /// The branches of the last search.
    fn found(&self) -> Vec<Branch> {
        let branch = |(at, &link): (usize, &u32)| Branch {
            link,
            probability: self.weights[self.offsets[at]..self.offsets[at + 1]].iter().map(|weight| weight.1).sum(),
            node: self.best[at].vector,
        };
        self.links.iter().enumerate().map(branch).collect()
    }
}
