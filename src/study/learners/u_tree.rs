//! McCallum's U-Tree: a tree of distinctions in the recent history, kept only where they predict reward.
//!
//! The leaves are solved as an MDP. A leaf is split on a past action or observation if that explains
//! the values of its steps, action by action, better than chance would.

use std::collections::BTreeMap;

use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::{Recent, refit_is_due, remember};
use crate::learn::random::Rng;
use crate::pomdp::{Action, Element, Model, State};
use crate::study::Trial;
use crate::study::agent::{Agent, Outcome, earned_with, explore};
use crate::study::tabular::Tabular;

/// How far back a distinction may reach.
const DEPTH: usize = 6;
/// The chance that a useless distinction passes the test. Higher grows the tree sooner, and thins its data.
const SIGNIFICANCE: f64 = 1e-4;
/// A value of a feature gets a branch of its own only with this many steps.
const LEAST_STEPS: usize = 12;
/// The rounds of splitting in one fit.
const ROUNDS: usize = 3;

/// A past action or observation.
#[derive(Clone, Copy)]
struct Feature {
    lag: usize,
    is_action: bool,
}

impl Feature {
    fn of(self, recent: &Recent) -> Option<u32> {
        recent[self.lag].map(|(action, observation)| if self.is_action { action.0 } else { observation.0 })
    }
}

/// A node's feature and its children. Values with no child stay at the node, which is a leaf for them.
type Split = (Feature, BTreeMap<Option<u32>, usize>);

struct Instance {
    before: Recent,
    outcome: Outcome,
    after: Recent,
}

pub struct UTree {
    discount: f64,
    actions: usize,
    nodes: Vec<Option<Split>>,
    /// Each node's best action and value.
    solved: Vec<(Action, f64)>,
    instances: Vec<Instance>,
    fitted: usize,
    recent: Recent,
    progress: f64,
}

impl UTree {
    pub fn new(trial: &Trial) -> Self {
        Self {
            discount: trial.truth.discount(),
            actions: trial.truth.spaces().actions.count(),
            nodes: vec![None],
            solved: vec![(Action(0), 0.0)],
            instances: Vec::new(),
            fitted: 0,
            recent: vec![None; DEPTH],
            progress: 0.0,
        }
    }

    fn leaf(&self, recent: &Recent) -> usize {
        let mut node = 0;
        while let Some(&child) =
            self.nodes[node].as_ref().and_then(|(feature, children)| children.get(&feature.of(recent)))
        {
            node = child;
        }
        node
    }

    fn fit(&mut self) {
        self.fitted = self.instances.len();
        self.solve();
        for _ in 0..ROUNDS {
            let mut by_leaf = vec![Vec::new(); self.nodes.len()];
            for instance in &self.instances {
                let value = instance.outcome.reward + self.discount * self.solved[self.leaf(&instance.after)].1;
                by_leaf[self.leaf(&instance.before)].push((instance, value));
            }
            for (leaf, steps) in by_leaf.iter().enumerate() {
                // A node that is already split only gains branches, for values that have become common.
                let Some(feature) = self.nodes[leaf].as_ref().map(|split| split.0).or_else(|| best_feature(steps))
                else {
                    continue;
                };
                for value in common_values(steps, feature) {
                    let child = self.nodes.len();
                    self.nodes.push(None);
                    self.nodes[leaf].get_or_insert((feature, BTreeMap::new())).1.insert(value, child);
                }
            }
            if self.nodes.len() == self.solved.len() {
                break;
            }
            self.solve();
        }
    }

    fn solve(&mut self) {
        let mut mdp = Tabular::new(self.nodes.len(), self.actions);
        for Instance { before, outcome, after } in &self.instances {
            mdp.add(self.leaf(before), outcome.action, self.leaf(after), outcome.reward, 1.0);
        }
        self.solved = mdp.solve(self.discount);
    }
}

fn common_values(steps: &[(&Instance, f64)], feature: Feature) -> Vec<Option<u32>> {
    let mut values: Vec<_> = steps.iter().map(|step| feature.of(&step.0.before)).collect();
    values.sort_unstable();
    values.chunk_by(|a, b| a == b).filter(|same| same.len() >= LEAST_STEPS).map(|same| same[0]).collect()
}

fn best_feature(steps: &[(&Instance, f64)]) -> Option<Feature> {
    let features = (0..DEPTH).flat_map(|lag| [false, true].map(|is_action| Feature { lag, is_action }));
    let tested = features.map(|feature| (p_value(steps, feature), feature)).filter(|tested| tested.0 < SIGNIFICANCE);
    tested.min_by(|a, b| a.0.total_cmp(&b.0)).map(|tested| tested.1)
}

/// For each action, n R² of the values on the feature's branches is χ² if the feature is useless.
fn p_value(steps: &[(&Instance, f64)], feature: Feature) -> f64 {
    let branches = common_values(steps, feature);
    // By action, then branch: the count, the sum and the sum of squares.
    let mut sums: BTreeMap<usize, BTreeMap<Option<usize>, [f64; 3]>> = BTreeMap::new();
    for (instance, value) in steps {
        let branch = branches.binary_search(&feature.of(&instance.before)).ok();
        let sum = sums.entry(instance.outcome.action.index()).or_default().entry(branch).or_default();
        *sum = [sum[0] + 1.0, sum[1] + value, sum[2] + value * value];
    }
    let (mut statistic, mut freedom) = (0.0, 0);
    for branches in sums.values() {
        let [count, sum, squares] = [0, 1, 2].map(|at| branches.values().map(|sums| sums[at]).sum::<f64>());
        let explained = branches.values().map(|own| own[1] * own[1] / own[0]).sum::<f64>() - sum * sum / count;
        let total = squares - sum * sum / count;
        if total > 1e-9 * squares {
            statistic += count * explained / total;
            freedom += branches.len() - 1;
        }
    }
    ChiSquared::new(freedom as f64).map_or(1.0, |chance| chance.sf(statistic))
}

impl Agent for UTree {
    fn begin(&mut self, progress: f64, _: &mut Rng) {
        self.recent.fill(None);
        self.progress = progress;
    }

    fn act(&mut self, _: &mut dyn FnMut() -> State, rng: &mut Rng) -> Action {
        explore(self.progress, self.actions, rng).unwrap_or(self.solved[self.leaf(&self.recent)].0)
    }

    fn learn(&mut self, outcome: Outcome, _: &mut Rng) {
        let before = self.recent.clone();
        remember(&mut self.recent, outcome.action, outcome.observation);
        self.instances.push(Instance { before, outcome, after: self.recent.clone() });
        if refit_is_due(self.instances.len(), self.fitted) {
            self.fit();
        }
    }

    fn conclude(&mut self, _: &mut Rng) {
        self.fit();
    }

    fn earned(&self, truth: &Model, runs: usize) -> f64 {
        earned_with(truth, runs, &vec![None; DEPTH], |recent| self.solved[self.leaf(recent)].0, remember)
    }
}
