//! Named spaces, the sparse model and the belief filter.

mod belief;
mod fault;
mod model;
mod reward;
mod space;
mod table;

pub use belief::{Belief, Filter};
pub use fault::{Fault, Faults, Place};
pub use model::{Draft, Model, Part, sum_of_distribution};
pub use reward::{RewardRule, Rewards};
pub use space::{Action, Element, Observation, Space, Spaces, State, nearest};
pub use table::{Table, TableBuilder};
