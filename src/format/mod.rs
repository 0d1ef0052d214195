//! Model, prior, policy and history files, and the JSON shapes that the API and the command line share.

pub mod settings;
