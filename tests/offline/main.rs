//! The library and the command line, with no server.

mod history;
mod learn_command;
mod learner;
mod learning;
mod model_json;
mod prior;
mod report;
