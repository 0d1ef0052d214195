//! `medusa evaluate`

use std::io::{self, Write};
use std::path::PathBuf;

use super::{Context, Outcome, files};
use crate::format::policy_file::{Contents, PolicyFile};
use crate::study::Evaluation;

/// Measures a policy's return on a model, with its 95% interval
#[derive(clap::Args)]
pub struct Args {
    /// A model: .pomdp, POMDPX or JSON
    model: PathBuf,
    /// Vectors (.alpha or .policy), which are simulated, or a graph (.pg), whose return is computed
    #[arg(value_parser = |text: &str| PolicyFile::at(text))]
    policy: PolicyFile,
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(2..=100_000_000))]
    runs: u32,
    /// Steps in a run [default: until the discount has shrunk rewards to 0.01%, or a graph ends]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    horizon: Option<u32>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let model = files::read_model_file(&args.model)?.binned().model;
    let measured = args.policy.read(&files::read_text(&args.policy.path)?, &model).and_then(|policy| match policy {
        Contents::Vectors(policy) => Evaluation::of_vectors([&model; 2], &policy, args.horizon, args.runs, args.seed),
        Contents::Graph(graph) => Evaluation::of_graph(&model, graph, args.horizon),
    });
    let evaluation @ Evaluation { mean, low, high, runs, steps } = measured.about(args.policy.path.display())?;
    let report = if args.json {
        serde_json::json!(evaluation).to_string()
    } else if let Some((runs, steps)) = runs.zip(steps) {
        format!("return {mean}\n95% interval {low} to {high}, from {runs} runs of {steps} steps")
    } else {
        format!("return {mean}\nproven to be from {low} to {high}")
    };
    Ok(writeln!(io::stdout(), "{report}")?)
}
