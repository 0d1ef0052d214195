//! The command line: flags in, text out.

use std::process::ExitCode;

use clap::Parser;

/// Learns a POMDP's probabilities while acting in it, and solves POMDPs.
#[derive(Parser)]
#[command(name = "medusa", version)]
struct Cli {}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
