//! Models drawn from the posterior: their plans, weights, beliefs and regret.

mod beliefs;
mod candidate;
mod episode;
mod plan;
mod regret;
mod values;
mod weights;

pub(super) use candidate::{Candidate, Density};
pub use episode::Warning;
pub(super) use episode::{Context, Episode};
pub(super) use plan::Plan;
pub use plan::{check_learnable, plan, plan_quickly};
pub(super) use regret::Regret;
pub use values::ActionValue;
pub(super) use values::{Vote, Votes, highest};
pub(super) use weights::Ensemble;
