//! The command line: flags in, text out.
//!
//! Each subcommand is a module with `Args` and `run(Args) -> Outcome`. The exit code is 0 on
//! success, 1 for a [`Failure`], and 2 for flags that do not parse.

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
mod policy_file;
mod score;
#[cfg(feature = "service")]
mod serve;
mod simulate;
mod solve;
mod trial;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use failure::{Context, Failure, Outcome};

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

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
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
