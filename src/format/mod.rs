//! Model, prior, policy and history files, and the JSON shapes that the API and the command line share.

pub mod alpha;
pub mod evidence;
pub mod history;
pub mod json;
pub mod limits;
pub mod model_json;
pub mod pomdp;
pub mod prior;
mod select;
pub mod settings;

use crate::pomdp::{Faults, Model};

/// Reads the text of a model file.
pub fn read_model(text: &str) -> Result<Model, Faults> {
    pomdp::read(text)
}
