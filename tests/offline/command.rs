//! Runs the `medusa` binary.

use std::path::Path;
use std::process::{Command, Output};

pub fn run_in<'a>(folder: impl AsRef<Path>, arguments: impl IntoIterator<Item = &'a str>) -> Output {
    Command::new(env!("CARGO_BIN_EXE_medusa")).current_dir(folder).args(arguments).output().unwrap()
}
