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
//! The price falls whenever few nodes can pay it. A round can lose value, so the best graph is kept.
//! Nothing proves that the search finds the optimum: only the upper bound can say how near it is.

mod backup;
mod fallback;
mod grow;
mod occupancy;
mod prediction;
mod problem;
mod relink;
mod round;
mod search;

use std::time::Instant;

use self::problem::Problem;
use super::budget::Budget;
use super::dynamics::Dynamics;
use super::upper::Upper;
use super::{Policy, Solution};
use crate::pomdp::Model;

/// The error of an upper bound that only guides the search, as a share of the stake.
const ROUGH: f64 = 1e-3;
/// The same for one that is reported.
const TIGHT: f64 = 1e-8;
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
    pub seed: u64,
    pub threads: usize,
    /// The policy of a similar model with the same spaces, whose graph is the starting point.
    pub warm_start: Option<&'a Policy>,
    /// Whether to tighten the upper bound from QMDP's to the fast informed bound. A target asks
    /// for an answer at once, so with one this is never done.
    pub upper_bound: bool,
    /// The share of care, from 0 to 1, that goes to starting in any known state rather than at the
    /// start belief. It keeps the policy sensible after an oracle's answer or a surprise.
    pub coverage: f64,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            work: None,
            deadline: None,
            target: None,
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
    let (dynamics, budget) = (Dynamics::new(model), &Budget::new(options.work, options.deadline));
    budget.spend(8 * (model.transitions().outcomes().len() + model.observations().outcomes().len()));
    let stake = model.stake();
    let is_tight = options.upper_bound && options.target.is_none();
    let mut upper = Upper::of_mdp(&dynamics, stake * if is_tight { TIGHT } else { ROUGH }, budget);
    if is_tight {
        let share = |end: Instant| end.saturating_duration_since(Instant::now()) / INFORMED_SHARE;
        upper.inform(model, TIGHT * stake, options.deadline.map(share));
    }
    let problem = Problem { model, dynamics, upper, budget, stake, coverage: options.coverage };
    let search = || search::run(&problem, options);
    // Starting inside the pool spares a handover at every fork.
    let (graph, stopped) = if options.threads > 1 { rayon::scope(|_| search()) } else { search() };
    let lower = graph.best(model.start()).1;
    Solution { lower, upper: problem.upper.best(model.start()).1.max(lower), policy: graph.into(), stopped }
}
