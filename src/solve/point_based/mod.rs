//! Point-based policy iteration, for discounts below 1.
//!
//! The policy is a graph, and its alpha vectors are that graph's values. So they are a true lower
//! bound, and acting on the highest vector earns at least that. Each round:
//!
//! 1. traces where the graph spends its time, which gives each node a belief and a weight;
//! 2. backs up on busy links and along trajectories, and adds the nodes that gain their *price*;
//! 3. drops the nodes that do not, and chooses every link anew among the rest;
//! 4. evaluates the new graph, which costs far less than the backups that it saves.
//!
//! The price is the least gain in the policy's value that is worth a node. It falls whenever few nodes gain it.
//! A round can lose value, so the best graph is kept.
//! Nothing proves that this finds the optimum. The searched upper bound, which takes turns with it, says
//! how near it is, and shows it beliefs where it can do better.

mod backup;
mod clock;
mod effort;
mod fallback;
mod grow;
mod occupancy;
mod problem;
mod relink;
mod round;
mod search;
mod shrink;
mod upper_search;

use std::time::Instant;

use self::problem::{Point, Problem};
use super::budget::Budget;
use super::dynamics::Dynamics;
use super::partition::blocks_of;
use super::upper::Upper;
use super::{Blocks, Policy, Solution};
use crate::pomdp::Model;

/// The error of an upper bound that only guides the search, as a share of the reward scale.
const ROUGH: f64 = 1e-3;
/// The error of an upper bound that is reported, as a share of the reward scale.
const TIGHT: f64 = 1e-8;
/// That error may instead be this share of the precision that is asked for, if that is more.
const PRECISION_SHARE: f64 = 2e-3;
/// The fast informed bound may take one part in this many of the time.
const INFORMED_SHARE: u32 = 12;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Stops after about this many units of work, of a microsecond or two each. With one thread
    /// and no deadline, the same call then gives the same policy.
    pub work: Option<u64>,
    pub deadline: Option<Instant>,
    /// Stops once the lower bound reaches this.
    pub target: Option<f64>,
    /// Stops once the bounds are at most this far apart. The upper bound is then searched in any case.
    pub precision: Option<f64>,
    pub seed: u64,
    pub threads: usize,
    /// The policy of a similar model with the same spaces, whose graph is the starting point.
    pub warm_start: Option<&'a Policy>,
    /// Whether to search the upper bound too, rather than leave it at QMDP's. With no other limit, the
    /// solve then ends only when the bounds meet or memory is full. A target asks for an answer at once,
    /// so with one this is not done.
    pub upper_bound: bool,
    /// The weight, from 0 to 1, of starting in a random known state rather than at the start
    /// belief, in the value that is maximised. It keeps the policy sensible
    /// after an oracle's answer or a surprise.
    pub coverage: f64,
}

impl Options<'_> {
    fn searches_upper(&self) -> bool {
        self.precision.is_some() || self.upper_bound && self.target.is_none()
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            work: None,
            deadline: None,
            target: None,
            precision: None,
            seed: 0,
            threads: 1,
            warm_start: None,
            upper_bound: true,
            coverage: 0.2,
        }
    }
}

/// Solves a model whose discount is below 1. More threads than one come from rayon's current pool.
pub fn solve(model: &Model, options: &Options) -> Solution {
    assert!(model.discount() < 1.0, "an endless horizon needs a discount below 1");
    let model = &*model.binned();
    let is_from_start = options.coverage == 0.0 && options.warm_start.is_none();
    let blocks = if is_from_start { blocks_of(model) } else { Blocks::whole(model.spaces().states.count()) };
    let (block, belief) = blocks.localise(model.start());
    let (dynamics, budget) = (Dynamics::within(model, blocks.into()), &Budget::new(options.work, options.deadline));
    budget.spend(8 * (model.transitions().outcomes().len() + model.observations().outcomes().len()));
    let scale = model.reward_scale();
    let tight = (TIGHT * scale).max(PRECISION_SHARE * options.precision.unwrap_or(0.0));
    let mut upper = Upper::of_mdp(&dynamics, if options.searches_upper() { tight } else { ROUGH * scale }, budget);
    if options.searches_upper() {
        let share = |end: Instant| end.saturating_duration_since(Instant::now()) / INFORMED_SHARE;
        upper.inform(model, tight, options.deadline.map(share));
    }
    let start = Point { block, belief, weight: 1.0 };
    let problem = Problem { model, dynamics, start, upper, budget, scale, coverage: options.coverage };
    let search = || search::run(&problem, options);
    // Starting inside the pool spares a handover at every fork.
    let (graph, upper, stopped) = if options.threads > 1 { rayon::scope(|_| search()) } else { search() };
    let lower = problem.root(&graph).1;
    Solution { lower, upper: upper.max(lower), policy: graph.into(), stopped }
}
