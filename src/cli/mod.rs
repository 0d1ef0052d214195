//! The command line: flags in, text out.
//!
//! Each subcommand is a module with `Args` and `run(Args) -> Outcome`. The exit code is 0 on
//! success, 1 for a failure, and 2 for flags that do not parse.

mod compare;
#[cfg(feature = "service")]
mod demo;
mod evaluate;
mod failure;
mod files;
#[cfg(feature = "service")]
mod keys;
mod learn;
mod log_file;
mod score;
#[cfg(feature = "service")]
mod serve;
mod simulate;
mod solve;
mod state_files;
mod trial;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use failure::{Context, Outcome};

/// Learns a POMDP's probabilities while acting in it, and solves POMDPs.
#[derive(Parser)]
#[command(name = "medusa", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "service")]
    Serve(serve::Args),
    Simulate(simulate::Args),
    Compare(compare::Args),
    Learn(learn::Args),
    Score(score::Args),
    #[cfg(feature = "service")]
    Keys(keys::Args),
    Solve(solve::Args),
    Evaluate(evaluate::Args),
}

/// Runs a command line, which begins with the program's name, and returns its exit code.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Cli::parse_from(arguments).command {
        Command::Learn(args) => learn::run(args),
        Command::Score(args) => score::run(args),
        #[cfg(feature = "service")]
        Command::Serve(args) => serve::run(args),
        #[cfg(feature = "service")]
        Command::Keys(args) => keys::run(args),
        Command::Solve(args) => solve::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Compare(args) => compare::run(args),
    };
    failure::report(outcome)
}
