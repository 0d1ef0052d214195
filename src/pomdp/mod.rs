//! Named spaces, the sparse model and the belief filter.

mod belief;
mod fault;
mod model;
mod reward;
mod sensor;
mod space;
mod table;
mod task;

pub use belief::{Belief, Filter};
pub use fault::{Fault, Faults, Place};
pub use model::{Draft, Model, Part, sum_of_distribution};
pub use reward::{RewardRule, Rewards};
pub use sensor::{Gauge, GaugeError, Reading, Sensor};
pub use space::{Action, Element, Observation, Space, Spaces, State, nearest};
pub use table::{Table, TableBuilder};
pub use task::{Task, TaskRule};
