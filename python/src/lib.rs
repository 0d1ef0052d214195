//! `medusa._native`: the library's calls, which the package in `python/medusa` wraps.
//!
//! Names cross as strings, arrays as bytes in the machine's order, and all else in the shapes of the HTTP API.

mod controller;
mod convert;
mod errors;
mod logs;
mod model;
mod policy;
mod service;
mod simulator;
mod waiting;

use pyo3::prelude::*;

/// Runs the `medusa` command, and returns its exit code.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| medusa::internal::run_command(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        controller::Controller,
        logs::{learn, score, smooth},
        model::Model,
        policy::{Executor, Policy, solve},
        run_command,
        service::{Service, path_segment},
        simulator::Simulator,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
