//! Model, prior, policy and history files, and the JSON shapes that the API and the command line share.

pub mod alpha;
#[cfg(feature = "client")]
pub(crate) mod answer;
pub mod appl;
#[doc(hidden)]
pub mod evidence;
pub mod history;
pub mod json;
pub mod limits;
pub mod model_json;
mod overlay;
pub mod pg;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod picture;
pub mod policy_file;
pub mod pomdp;
pub mod pomdpx;
pub mod prior;
#[cfg(feature = "client")]
pub(crate) mod request;
mod rewards;
mod select;
pub mod sensors;
pub mod settings;
pub mod task;
#[doc(hidden)]
pub mod text;
mod vectors;
mod words;
mod xml;

use self::limits::Limits;
use self::words::{finite_numbers, quote};
use crate::pomdp::{Faults, Model};

/// A model, with what its file says beyond it.
#[derive(Clone, Debug)]
pub struct ModelFile {
    pub model: Model,
    /// The number of joint values of a factored model's fully observed variables, and otherwise 1.
    pub observed: usize,
}

impl ModelFile {
    /// With any gauges [binned](Model::binned), as solvers and simulators need it.
    pub fn binned(self) -> Self {
        if self.model.gauges().is_empty() { self } else { Self { model: self.model.binned().into_owned(), ..self } }
    }
}

/// Reads the text of a model file, whose first character tells POMDPX and JSON from `.pomdp`.
pub fn read_model_file(text: &str) -> Result<ModelFile, Faults> {
    read_model_within(text, Limits::FILE)
}

/// The same, under other limits.
pub fn read_model_within(text: &str, limits: Limits) -> Result<ModelFile, Faults> {
    // A client that puts a file's text in a JSON field may have left its byte order mark in.
    let text = text.trim_start_matches('\u{feff}');
    let model = match text.trim_start().bytes().next() {
        Some(b'<') => return pomdpx::read_within(text, limits),
        Some(b'{') => json::read_file(text, |spec: model_json::ModelSpec| spec.resolve_within(limits))?,
        _ => pomdp::read_within(text, limits)?,
    };
    Ok(ModelFile { model, observed: 1 })
}

/// The model alone of [`read_model_file`].
pub fn read_model(text: &str) -> Result<Model, Faults> {
    read_model_file(text).map(|file| file.model)
}
