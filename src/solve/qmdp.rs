//! QMDP: act as if the state would be seen from the next step on.
//!
//! It is quick, and good where information comes by itself. It never pays to learn anything, and
//! its values are upper bounds that its own policy need not earn.

use super::budget::Budget;
use super::dynamics::Dynamics;
use super::fixed_point::Accelerator;
use super::upper::Upper;
use super::{Graph, Solution, Stopped};
use crate::pomdp::Model;

/// The error allowed, as a share of the reward scale.
const TOLERANCE: f64 = 1e-8;
/// An error of up to this share of the largest possible value is put down to rounding.
const ROUNDING: f64 = 1e-6;

/// Solves a model whose discount is below 1. The lower bound is that of the best blind policy.
pub fn solve(model: &Model) -> Solution {
    solve_by(model, None)
}

/// Like [`solve`], with looser bounds if the deadline comes first.
pub fn solve_by(model: &Model, deadline: Option<std::time::Instant>) -> Solution {
    let model = &*model.binned();
    let (dynamics, budget) = (Dynamics::new(model), Budget::new(None, deadline));
    let tolerance = TOLERANCE * model.reward_scale();
    let upper = Upper::of_mdp(&dynamics, tolerance, &budget);
    let mut blind = Graph::blind(&dynamics);
    let residual = blind.evaluate(&dynamics, &mut Accelerator::new(model.discount(), 1, &budget), |residual, _| {
        residual.size() <= tolerance
    });
    blind.lower_by(residual.too_high, model);
    let is_settled = upper.error <= ROUNDING * model.reward_scale() / (1.0 - model.discount());
    Solution {
        lower: blind.best(model.start()).1,
        upper: upper.best(0, model.start()).1,
        policy: upper.graph().into(),
        stopped: budget.reached().unwrap_or(if is_settled { Stopped::Converged } else { Stopped::Stalled }),
    }
}
