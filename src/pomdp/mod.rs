//! Named spaces, the sparse model and the belief filter.

mod belief;
mod extremes;
mod fault;
mod model;
mod reward;
mod sensor;
mod space;
mod spelling;
mod table;
mod task;

pub use belief::{Belief, Filter};
pub(crate) use extremes::extremes;
pub use fault::{Fault, Faults, Place};
pub use model::{Draft, Model, Part, sum_of_distribution};
pub use reward::{LARGEST_REWARD, RewardRule, Rewards, check_reward};
pub use sensor::{Gauge, GaugeError, Reading, Sensor};
pub use space::{Action, Element, Observation, Space, Spaces, State};
pub use spelling::{nearest, suggestion};
pub use table::{Table, TableBuilder};
pub use task::{Task, TaskRule};
