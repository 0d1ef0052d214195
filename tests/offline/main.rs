//! The library and the command line, with no server.

mod history;
mod learner;
mod learning;
mod model_json;
mod prior;
