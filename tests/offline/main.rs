//! The library and the command line, with no server.

mod history;
mod model_json;
mod prior;
