//! Solving models with bounded work.

use crate::learn::settings::Planner;
use crate::pomdp::{Fault, Model};
use crate::solve::{Policy, Solution, point_based, qmdp};

/// A candidate's solve gets this many units of work for each cell of its model, within these
/// bounds. Candidates only have to rank actions, and each starts from a neighbour's policy.
const CANDIDATE_WORK: (u64, u64, u64) = (1, 600, 20_000);
/// The same for the policy that users take away.
const EXPORT_WORK: (u64, u64, u64) = (100, 100_000, 2_000_000);

/// Refuses a model that cannot be learned in.
pub fn check_learnable(model: &Model) -> Result<(), Fault> {
    if model.discount() < 1.0 {
        return Ok(());
    }
    Err(Fault::new("the discount is 1, and an experiment has no horizon to keep values finite: use a discount below 1"))
}

/// Solves a model well. The work is bounded, not the time, so the policy is always the same.
pub fn plan(model: &Model) -> Solution {
    solve(model, EXPORT_WORK, 0, None)
}

/// Solves a model as a candidate is solved, from the policy of a `near` model if there is one.
pub fn plan_quickly(model: &Model, seed: u64, near: Option<&Policy>) -> Solution {
    solve(model, CANDIDATE_WORK, seed, near)
}

fn solve(model: &Model, (per_cell, least, most): (u64, u64, u64), seed: u64, warm_start: Option<&Policy>) -> Solution {
    let cells = (model.transitions().outcomes().len() + model.observations().outcomes().len()) as u64;
    let work = Some((per_cell * cells).clamp(least, most));
    point_based::solve(
        model,
        &point_based::Options { work, seed, warm_start, upper_bound: false, ..Default::default() },
    )
}

/// A model with a policy for it.
pub struct Plan {
    pub model: Model,
    pub policy: Policy,
    /// The policy's value at the start belief.
    pub value: f64,
}

impl Plan {
    pub fn new(model: Model, planner: Planner, seed: u64, near: Option<&Policy>) -> Self {
        let Solution { policy, .. } = match planner {
            Planner::PointBased => plan_quickly(&model, seed, near),
            Planner::Qmdp => qmdp::solve(&model),
        };
        Self { value: policy.best(model.start()).1, model, policy }
    }
}
