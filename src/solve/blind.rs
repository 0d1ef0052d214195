//! What can be earned without heeding any observation.

use super::Graph;
use super::budget::Budget;
use super::dynamics::Dynamics;
use super::fixed_point::Accelerator;
use crate::pomdp::Model;

/// The error that is left, as a share of the reward scale.
const TOLERANCE: f64 = 1e-3;

/// The value at the start belief of the best policy that never changes its action. The discount must be below 1.
pub fn blind_value(model: &Model) -> f64 {
    let (dynamics, budget, tolerance) = (Dynamics::new(model), Budget::default(), TOLERANCE * model.reward_scale());
    let mut graph = Graph::blind(&dynamics);
    graph.evaluate(&dynamics, &mut Accelerator::new(model.discount(), 1, &budget), |left, _| left.size() <= tolerance);
    graph.best(model.start()).1
}
