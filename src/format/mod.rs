//! Model, prior, policy and history files, and the JSON shapes that the API and the command line share.

pub mod alpha;
pub mod appl;
pub mod evidence;
pub mod history;
pub mod json;
pub mod limits;
pub mod model_json;
mod overlay;
pub mod pg;
pub mod picture;
pub mod pomdp;
pub mod pomdpx;
pub mod prior;
mod select;
pub mod settings;
mod vectors;
mod words;
mod xml;

use self::words::{finite_numbers, quote};
use crate::pomdp::{Faults, Model};

/// A model, with what its file says beyond it.
#[derive(Clone, Debug)]
pub struct ModelFile {
    pub model: Model,
    /// The number of joint values of a factored model's fully observed variables, and otherwise 1.
    pub observed: usize,
}

/// Reads the text of a model file, whose first character tells POMDPX and JSON from `.pomdp`.
pub fn read_model_file(text: &str) -> Result<ModelFile, Faults> {
    let model = match text.trim_start_matches('\u{feff}').trim_start().bytes().next() {
        Some(b'<') => return pomdpx::read(text),
        Some(b'{') => json::parse::<model_json::ModelSpec>(text.as_bytes())?.resolve()?,
        _ => pomdp::read(text)?,
    };
    Ok(ModelFile { model, observed: 1 })
}

/// The model alone of [`read_model_file`].
pub fn read_model(text: &str) -> Result<Model, Faults> {
    read_model_file(text).map(|file| file.model)
}
