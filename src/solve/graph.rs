//! Policy graphs: nodes with an action, a successor for each observation, and an alpha vector.

use serde::{Deserialize, Serialize};

use super::crew;
use super::dynamics::Dynamics;
use super::fixed_point::{Accelerator, Residual};
use super::simd::{extent, vectorized};
use crate::pomdp::{Action, Belief, Element, Model, Spaces, State};

/// The most numbers in a graph's vectors and links. A solve holds up to 130 bytes for each.
const MOST_CELLS: usize = 32_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    states: usize,
    /// Successors of each node: the number of observations, or zero if the vectors came without.
    fan_out: usize,
    actions: Vec<Action>,
    links: Vec<u32>,
    vectors: Vec<f64>,
}

impl Graph {
    /// The link of a node after which a finite horizon ends.
    pub const END: u32 = u32::MAX;

    pub fn new(states: usize, fan_out: usize) -> Self {
        Self { states, fan_out, actions: Vec::new(), links: Vec::new(), vectors: Vec::new() }
    }

    /// The policies that repeat one action for ever, with guesses for their vectors.
    pub(super) fn blind(dynamics: &Dynamics) -> Self {
        let (model, spaces) = (dynamics.model, dynamics.model.spaces());
        let mut graph = Self::new(spaces.states.count(), spaces.observations.count());
        for action in spaces.actions.iter() {
            // Exact wherever the action leaves the state alone, which is where sweeps are slowest.
            let stays = |(state, reward): (_, &f64)| {
                let staying = model.transitions().probability(spaces.row(action, State(state)), state);
                reward / (1.0 - model.discount() * staying)
            };
            let guess: Vec<f64> = (0..).zip(model.expected_rewards(action)).map(stays).collect();
            graph.push(action, &vec![action.0; graph.fan_out], &guess);
        }
        graph
    }

    pub fn push(&mut self, action: Action, links: &[u32], vector: &[f64]) {
        assert_eq!((links.len(), vector.len()), (self.fan_out, self.states));
        self.actions.push(action);
        self.links.extend(links);
        self.vectors.extend(vector);
    }

    pub fn nodes(&self) -> usize {
        self.actions.len()
    }

    pub fn states(&self) -> usize {
        self.states
    }

    pub fn fan_out(&self) -> usize {
        self.fan_out
    }

    pub fn action(&self, node: usize) -> Action {
        self.actions[node]
    }

    /// The node that follows each observation.
    #[inline]
    pub fn links(&self, node: usize) -> &[u32] {
        &self.links[node * self.fan_out..][..self.fan_out]
    }

    pub(super) fn links_mut(&mut self, node: usize) -> &mut [u32] {
        &mut self.links[node * self.fan_out..][..self.fan_out]
    }

    pub(super) fn all_links(&self) -> &[u32] {
        &self.links
    }

    /// The value of starting at this node, in each state.
    #[inline]
    pub fn vector(&self, node: usize) -> &[f64] {
        &self.vectors[node * self.states..][..self.states]
    }

    /// All vectors, end to end.
    pub fn vectors(&self) -> &[f64] {
        &self.vectors
    }

    /// The best node at a belief and its value, in plain `f64`.
    pub fn best(&self, belief: &Belief) -> (usize, f64) {
        let values = self.vectors.chunks(self.states).map(|vector| belief.dot(vector)).enumerate();
        values.fold((0, f64::NEG_INFINITY), |best, other| if other.1 > best.1 { other } else { best })
    }

    /// How many more nodes it may take.
    pub fn room(&self) -> usize {
        (MOST_CELLS / (self.states + self.fan_out)).saturating_sub(self.nodes())
    }

    /// Drops every node, and keeps the memory: fresh pages cost more than the arithmetic done in them.
    pub(super) fn clear(&mut self) {
        self.actions.clear();
        self.links.clear();
        self.vectors.clear();
    }

    /// These nodes, with their links as they are.
    pub(super) fn select(&self, nodes: Vec<usize>) -> Self {
        let mut selected = Self::new(self.states, self.fan_out);
        nodes.into_iter().for_each(|node| selected.push(self.action(node), self.links(node), self.vector(node)));
        selected
    }

    pub(super) fn without_links(&self) -> Self {
        Self { fan_out: 0, links: Vec::new(), ..self.clone() }
    }

    /// Whether this is a whole graph over these spaces.
    pub fn suits(&self, spaces: &Spaces) -> bool {
        (self.states, self.fan_out) == (spaces.states.count(), spaces.observations.count())
            && self.actions.iter().all(|action| action.index() < spaces.actions.count())
    }

    /// Adds nodes whose links number them from `first` on.
    pub(super) fn append(&mut self, added: &Self, first: usize) {
        let (first, shift) = (first as u32, (self.nodes() - first) as u32);
        self.actions.extend(&added.actions);
        self.links.extend(added.links.iter().map(|&link| if link < first { link } else { link + shift }));
        self.vectors.extend(&added.vectors);
    }

    /// Lowers every value, but not below what the worst reward at every step gives.
    pub(super) fn lower_by(&mut self, amount: f64, model: &Model) {
        let floor = model.reward_range().0 / (1.0 - model.discount());
        // A sweep cannot see a change of a few units in the last place, and the horizon multiplies it.
        let (low, high) = extent(&self.vectors);
        let amount = amount + 4.0 * f64::EPSILON * high.max(-low) * model.discount() / (1.0 - model.discount());
        self.vectors.iter_mut().for_each(|value| *value = floor.max(*value - amount));
    }

    /// Moves the vectors toward the graph's true values, as [`Accelerator::solve`] does.
    ///
    /// It is quickest when nodes come after their likely successors.
    pub(super) fn evaluate(
        &mut self,
        dynamics: &Dynamics,
        accelerator: &mut Accelerator,
        enough: impl FnMut(Residual, &[f64]) -> bool,
    ) -> Residual {
        let mut vectors = std::mem::take(&mut self.vectors);
        let ticks: usize = self.actions.iter().map(|&action| dynamics.ticks(action)).sum();
        let share = crew::share(self.nodes(), accelerator.threads_for(vectors.len()));
        let sweep = |old: &[f64], new: &mut [f64]| {
            crew::each(new.chunks_mut(share * self.states).enumerate(), |(part, new)| {
                vectorized(
                    #[inline(always)]
                    || self.sweep(dynamics, old, part * share, new),
                );
            });
            ticks
        };
        let residual = accelerator.solve(&mut vectors, sweep, enough);
        self.vectors = vectors;
        residual
    }

    /// A Gauss-Seidel sweep of the nodes from `first` on: each sees the new vectors of those before it.
    #[inline(always)]
    fn sweep(&self, dynamics: &Dynamics, old: &[f64], first: usize, new: &mut [f64]) {
        let mut scratch = vec![0.0; self.states];
        for node in first..first + new.len() / self.states {
            let (done, rest) = new.split_at_mut((node - first) * self.states);
            let links = self.links(node);
            let successor = |observation: u32| match links[observation as usize] as usize {
                next if (first..node).contains(&next) => &done[(next - first) * self.states..],
                next => &old[next * self.states..],
            };
            dynamics.back_up(self.actions[node], successor, &mut scratch, &mut rest[..self.states]);
        }
    }
}
