//! The library and the command line, with no server.

mod command;
mod compare;
mod fixed_points;
mod fleet;
mod guesses;
mod history;
mod honesty;
mod layers;
mod learn_command;
mod learner;
mod learning;
mod logs;
mod model_files;
mod model_json;
mod models;
mod names;
mod prior;
mod recorded;
mod report;
mod rewards;
mod rig;
mod sensors;
mod solve_command;
mod solving;
