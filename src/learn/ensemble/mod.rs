//! Models drawn from the posterior: their plans, weights, beliefs and regret.

mod beliefs;
mod candidate;
mod episode;
mod missions;
mod open;
mod plan;
mod regret;
mod renewal;
mod values;
mod weights;

pub use episode::Warning;
pub(super) use episode::{Context, Episode};
pub(super) use missions::{Missions, Wanted};
pub(super) use open::OpenEpisodes;
pub(super) use plan::highest;
pub use plan::{check_learnable, plan, plan_quickly};
pub(super) use regret::Regret;
pub(super) use renewal::{LARGE, Renewal};
pub use values::ActionValue;
pub(super) use values::{Vote, Votes};
pub(super) use weights::Ensemble;
