//! Reduces a set of vectors to those that are highest somewhere.

use super::game::Game;
use crate::solve::budget::Budget;
use crate::solve::simd::dot;
use crate::solve::{Graph, Stopped};

/// A set in which every vector has a belief where it is the highest.
pub struct Pruned {
    pub set: Graph,
    pub witnesses: Vec<Vec<f64>>,
}

pub struct Pruner<'a> {
    /// A vector must lead by more than this to count.
    pub tolerance: f64,
    budget: &'a Budget,
    game: Game,
    /// By how much pruning has lowered the value at any belief, at most, since this was zeroed.
    pub loss: f64,
}

impl<'a> Pruner<'a> {
    pub fn new(tolerance: f64, budget: &'a Budget) -> Self {
        Self { tolerance, budget, game: Game::default(), loss: 0.0 }
    }

    pub fn check_time(&self) -> Result<(), Stopped> {
        self.budget.reached().map_or(Ok(()), Err)
    }

    /// By how much any vector of `set` can exceed all of `other`, at most.
    pub fn lead(&mut self, set: &Graph, other: &Graph) -> Result<f64, Stopped> {
        (0..set.nodes()).try_fold(0.0, |lead: f64, node| {
            self.check_time()?;
            Ok(lead.max(self.game.margin(set.vector(node), other.vectors()).at_most))
        })
    }

    /// Eagle's shortcut: drops each vector that one other matches or beats in every state.
    pub fn undominated(&self, set: &Graph) -> Result<Graph, Stopped> {
        let mut kept: Vec<usize> = Vec::new();
        for node in 0..set.nodes() {
            self.check_time()?;
            if !kept.iter().any(|&other| shortfall(set.vector(other), set.vector(node), 0.0).is_some()) {
                kept.retain(|&other| shortfall(set.vector(node), set.vector(other), 0.0).is_none());
                kept.push(node);
            }
        }
        Ok(set.select(kept))
    }

    /// Lark's filter: each vector is tested only against those known to be needed, so the programs stay small.
    pub fn prune(&mut self, set: &Graph) -> Result<Pruned, Stopped> {
        let states = set.states();
        let mut untried: Vec<usize> = (0..set.nodes()).collect();
        let (mut kept, mut rivals, mut witnesses, mut loss) = (Vec::new(), Vec::new(), Vec::new(), 0.0f64);
        while let Some(&node) = untried.last() {
            self.check_time()?;
            let vector = set.vector(node);
            let (place, witness) = if kept.is_empty() {
                let uniform = vec![1.0 / states as f64; states];
                (highest(set, &untried, &uniform), uniform)
            } else if let Some(short) = rivals.chunks(states).find_map(|rival| shortfall(rival, vector, self.tolerance))
            {
                loss = loss.max(short);
                untried.pop();
                continue;
            } else {
                let margin = self.game.margin(vector, &rivals);
                if margin.at_most <= self.tolerance {
                    loss = loss.max(margin.at_most);
                    untried.pop();
                    continue;
                }
                // A program too ill-conditioned to prove either way keeps its vector.
                let is_proven = margin.at_least > 0.0;
                (if is_proven { highest(set, &untried, &margin.witness) } else { untried.len() - 1 }, margin.witness)
            };
            kept.push(untried.swap_remove(place));
            rivals.extend(set.vector(kept[kept.len() - 1]));
            witnesses.push(witness);
        }
        self.loss += loss;
        self.drop_ties(set, &mut kept, &mut rivals, &mut witnesses)?;
        Ok(Pruned { set: set.select(kept), witnesses })
    }

    /// Drops vectors that only tied at their witness, and lead nowhere now that the rest are known.
    fn drop_ties(
        &mut self,
        set: &Graph,
        kept: &mut Vec<usize>,
        rivals: &mut Vec<f64>,
        witnesses: &mut Vec<Vec<f64>>,
    ) -> Result<(), Stopped> {
        let states = set.states();
        for at in (0..kept.len()).rev() {
            self.check_time()?;
            let vector = set.vector(kept[at]);
            rivals.drain(at * states..(at + 1) * states);
            let value = dot(vector, &witnesses[at]);
            if rivals.chunks(states).any(|rival| dot(rival, &witnesses[at]) >= value - self.tolerance) {
                let margin = self.game.margin(vector, rivals);
                if margin.at_most <= self.tolerance {
                    self.loss += margin.at_most.max(0.0);
                    kept.remove(at);
                    witnesses.remove(at);
                    continue;
                }
                witnesses[at] = margin.witness;
            }
            rivals.extend(vector);
        }
        Ok(())
    }
}

/// How far `vector` falls short of `other` at worst, if that is within `tolerance`.
fn shortfall(vector: &[f64], other: &[f64], tolerance: f64) -> Option<f64> {
    vector.iter().zip(other).try_fold(0.0, |most: f64, (a, b)| (b - a <= tolerance).then_some(most.max(b - a)))
}

/// The place in `nodes` of the highest vector at a belief.
pub fn highest(set: &Graph, nodes: &[usize], belief: &[f64]) -> usize {
    let values = nodes.iter().map(|&node| dot(set.vector(node), belief)).enumerate();
    values.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0)
}
