//! Other ways to learn a POMDP, to compare MEDUSA with.

mod decision_theoretic;
mod em;
mod psr;
mod quantiles;
mod recurrent;
mod u_tree;
mod window;

pub use decision_theoretic::DecisionTheoretic;
pub use em::Em;
pub use psr::Psr;
pub use recurrent::Recurrent;
pub use u_tree::UTree;
pub use window::Window;

use crate::pomdp::{Action, Observation};

/// The last actions and observations, newest first. `None` pads the time before the episode began.
type Recent = Vec<Option<(Action, Observation)>>;

fn remember(recent: &mut Recent, action: Action, observation: Observation) {
    recent.insert(0, Some((action, observation)));
    recent.pop();
}

/// Whether a model that was fitted to `fitted` steps is due to be fitted to `steps`.
fn refit_is_due(steps: usize, fitted: usize) -> bool {
    /// Refitting after each such growth of the data keeps the total work linear in the steps.
    const GROWTH: f64 = 1.15;
    steps as f64 > GROWTH * fitted as f64
}
