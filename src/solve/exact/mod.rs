//! Exact value iteration: the optimal value at every belief, for small models.
//!
//! The number of vectors can grow doubly exponentially with the horizon, so a solve may well end
//! at a limit. Its bounds are true even then.

mod backup;
mod game;
mod linear_support;
mod one_pass;
mod prune;
mod region;
mod relaxed_region;
mod update;

use std::time::Instant;

use self::prune::{Pruned, Pruner, highest};
use self::update::update;
use super::budget::Budget;
use super::dynamics::Dynamics;
use super::fixed_point::Accelerator;
use super::upper::Upper;
use super::{Graph, Solution, Stopped};
use crate::pomdp::Model;

/// A vector must lead by this share of the reward scale to be kept. With less, rounding alone adds vectors.
const LEAST_LEAD: f64 = 1e-10;
/// An endless horizon has converged once the error at every belief is below this share of the reward scale.
const ACCURACY: f64 = 1e-7;

/// How a step's vectors are found. All give the same ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// Incremental pruning: the sums are pruned after each observation is added, which keeps the sets small.
    #[default]
    Incremental,
    /// Monahan's enumeration, in which only Eagle's shortcut drops vectors. They are pruned once, at the end.
    Monahan,
    /// Sondik's walk through regions of belief space, by linear programs.
    OnePass,
    /// Cheng's walk through larger regions, by their vertices.
    RelaxedRegion,
    /// Cheng's refinement at the vertices where the vectors so far fall short.
    LinearSupport,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub algorithm: Algorithm,
    pub deadline: Option<Instant>,
    /// With an endless horizon, stops once the lower bound reaches this.
    pub target: Option<f64>,
    /// Likewise once the bounds are at most this far apart.
    pub precision: Option<f64>,
}

/// The solution of a finite horizon, where the policy depends on the steps left.
#[derive(Clone, Debug)]
pub struct Staged {
    /// Its policy is that of the first step alone.
    pub solution: Solution,
    /// The vectors of every step solved, the first step's first. The last step's links are [`Graph::END`].
    pub stages: Graph,
}

/// Solves for a number of steps, at least 1, with any discount.
pub fn solve_for(horizon: u64, model: &Model, options: &Options) -> Staged {
    let model = &*model.binned();
    let (dynamics, budget) = (Dynamics::new(model), Budget::new(None, options.deadline));
    let mut pruner = Pruner::new(LEAST_LEAD * model.reward_scale(), &budget);
    let (states, observations) = (model.spaces().states.count(), model.spaces().observations.count());
    let mut last_step = Graph::new(states, observations);
    for action in model.spaces().actions.iter() {
        last_step.push(action, &vec![Graph::END; observations], model.expected_rewards(action));
    }
    let mut stages = vec![pruner.prune(&last_step).map_or(last_step, |pruned| pruned.set)];
    let (mut error, mut room) = (pruner.loss, stages[0].room());
    let stopped = loop {
        if stages.len() as u64 >= horizon {
            break Stopped::Horizon;
        }
        match update(&dynamics, &stages[stages.len() - 1], options.algorithm, &mut pruner) {
            Ok(Pruned { set, .. }) if set.nodes() + STAGE_OVERHEAD <= room => {
                (error, room) = (model.discount() * error + pruner.loss, room - set.nodes() - STAGE_OVERHEAD);
                stages.push(set);
            }
            Ok(_) => break Stopped::MemoryLimit,
            Err(limit) => break limit,
        }
    };
    // Steps left unsolved earn between the worst and the best reward.
    let unsolved =
        discounted_steps(model.discount(), horizon) - discounted_steps(model.discount(), stages.len() as u64);
    let (policy, (worst, best)) = (stages[stages.len() - 1].without_links(), model.reward_range());
    let value = policy.best(model.start()).1;
    let (lower, upper) = (value + unsolved * worst, value + error + unsolved * best);
    Staged { solution: Solution { policy: policy.into(), lower, upper, stopped }, stages: join(&stages) }
}

/// The memory of a stage besides its vectors, counted in vectors of a tiny model.
const STAGE_OVERHEAD: usize = 4;

/// 1 + γ + … to this many terms.
fn discounted_steps(discount: f64, steps: u64) -> f64 {
    if discount == 1.0 { steps as f64 } else { (1.0 - discount.powf(steps as f64)) / (1.0 - discount) }
}

/// One graph of stages whose links each lead into the stage before, in reverse order.
fn join(stages: &[Graph]) -> Graph {
    let mut joined = Graph::new(stages[0].states(), stages[0].fan_out());
    for stage in stages.iter().rev() {
        let next_stage = (joined.nodes() + stage.nodes()) as u32;
        for node in 0..stage.nodes() {
            let links: Vec<u32> = stage.links(node).iter().map(|link| link.saturating_add(next_stage)).collect();
            joined.push(stage.action(node), &links, stage.vector(node));
        }
    }
    joined
}

/// Solves an endless horizon, for a discount below 1.
///
/// It starts from the blind policies, so every step's vectors are lower bounds. After each step it
/// closes them into a policy graph and adds that graph's values, which saves hundreds of steps.
pub fn solve(model: &Model, options: &Options) -> Solution {
    assert!(model.discount() < 1.0, "an endless horizon needs a discount below 1");
    let model = &*model.binned();
    let (dynamics, budget) = (Dynamics::new(model), Budget::new(None, options.deadline));
    let (scale, start, discount) = (model.reward_scale(), model.start(), model.discount());
    let mut upper = Upper::of_mdp(&dynamics, ACCURACY * scale, &budget).best(0, start).1;
    let mut pruner = Pruner::new(LEAST_LEAD * scale, &budget);
    let mut accelerator = Accelerator::new(discount, 1, &budget);
    let mut evaluated = |mut graph: Graph| {
        let residual =
            graph.evaluate(&dynamics, &mut accelerator, |residual, _| residual.size() <= 1e-2 * LEAST_LEAD * scale);
        graph.lower_by(residual.too_high, model);
        graph
    };
    let mut closed = evaluated(Graph::blind(&dynamics));
    let mut open = closed.clone();
    let mut step = |open: &mut Graph, closed: &mut Graph| {
        let mut both = open.clone();
        both.append(closed, both.nodes());
        let previous = pruner.prune(&both)?;
        let next = update(&dynamics, &previous.set, options.algorithm, &mut pruner)?.set;
        let (loss, change) = (pruner.loss, pruner.lead(&next, &previous.set)?);
        let error = (discount * change + loss) / (1.0 - discount);
        upper = upper.min(next.best(start).1 + error);
        (*closed, *open) = (evaluated(close(&next, &previous)), next);
        if error <= ACCURACY * scale || change <= 4.0 * LEAST_LEAD * scale {
            return Err(Stopped::Converged);
        }
        if options.precision.is_some_and(|gap| upper - closed.best(start).1 <= gap) {
            return Err(Stopped::Precision);
        }
        if options.target.is_some_and(|target| closed.best(start).1 >= target) { Err(Stopped::Target) } else { Ok(()) }
    };
    let stopped = loop {
        if let Err(stopped) = step(&mut open, &mut closed) {
            break stopped;
        }
    };
    // Only a closed graph has links that mean anything, so it is preferred wherever it loses nothing.
    let is_as_good = closed.best(start).1 >= open.best(start).1 - 10.0 * ACCURACY * scale;
    let graph = if is_as_good { closed } else { open.without_links() };
    let lower = graph.best(start).1;
    Solution { policy: graph.into(), lower, upper: upper.max(lower), stopped }
}

/// Turns links into the previous step into links to whichever vector took that one's place.
fn close(set: &Graph, previous: &Pruned) -> Graph {
    let nodes: Vec<usize> = (0..set.nodes()).collect();
    let heirs: Vec<u32> = previous.witnesses.iter().map(|witness| highest(set, &nodes, witness) as u32).collect();
    let mut closed = set.clone();
    for node in nodes {
        closed.links_mut(node).iter_mut().for_each(|link| *link = heirs[*link as usize]);
    }
    closed
}
