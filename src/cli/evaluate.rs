//! `medusa evaluate`

use std::io::{self, Write};
use std::path::PathBuf;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::policy_file::{Format, PolicyFile};
use super::{Context, Outcome, files};
use crate::format::{alpha, appl, pg};
use crate::pomdp::Model;
use crate::solve::{self, Graph, Return};

/// Measures a policy's return on a model, with its 95% interval
#[derive(clap::Args)]
pub struct Args {
    /// A model: .pomdp, POMDPX or JSON
    model: PathBuf,
    /// Vectors (.alpha or .policy), which are simulated, or a graph (.pg), whose return is computed
    #[arg(value_parser = PolicyFile::parse)]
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

/// A return, half the width of its interval, and the runs and steps behind it if it was simulated.
struct Measured {
    mean: f64,
    reach: f64,
    simulated: Option<(u32, usize)>,
}

pub fn run(args: Args) -> Outcome {
    let model = files::read_model_file(&args.model)?.binned().model;
    let text = files::read_text(&args.policy.path)?;
    let Measured { mean, reach, simulated } = measure(&model, &text, &args).about(args.policy.path.display())?;
    let (low, high) = (mean - reach, mean + reach);
    let report = if args.json {
        let (runs, steps) = simulated.unzip();
        serde_json::json!({"mean": mean, "low": low, "high": high, "runs": runs, "steps": steps}).to_string()
    } else if let Some((runs, steps)) = simulated {
        format!("return {mean}\n95% interval {low} to {high}, from {runs} runs of {steps} steps")
    } else {
        format!("return {mean}\nproven to be from {low} to {high}")
    };
    Ok(writeln!(io::stdout(), "{report}")?)
}

fn measure(model: &Model, text: &str, args: &Args) -> Outcome<Measured> {
    let policy = match args.policy.format {
        Format::Alpha => alpha::read(text, model.spaces())?,
        Format::Appl => appl::read(text, model)?,
        Format::Graph => return compute(model, pg::read(text, model.spaces())?, args.horizon),
        Format::Dot | Format::Svg => return Err("a picture cannot be evaluated: give .alpha, .policy or .pg".into()),
    };
    if model.discount() == 1.0 && args.horizon.is_none() {
        return Err("the model's discount is 1, which needs a horizon: give --horizon N".into());
    }
    let steps = args.horizon.map_or_else(|| solve::steps_that_matter(model.discount()), |steps| steps as usize);
    let Return { mean, error } = solve::evaluate_for(steps, model, model, &policy, args.runs as usize, args.seed);
    let quantile = StudentsT::new(0.0, 1.0, f64::from(args.runs - 1).min(1e4))?.inverse_cdf(0.975);
    // What the steps after the last could add is part of the doubt, unless the horizon ends there.
    let (worst, best) = model.reward_range();
    let rest = model.discount().powf(steps as f64) * worst.abs().max(best.abs()) / (1.0 - model.discount());
    let rest = if args.horizon.is_some() { 0.0 } else { rest };
    Ok(Measured { mean, reach: quantile * error + rest, simulated: Some((args.runs, steps)) })
}

/// A graph's return, from its equations. A finite horizon's graph also holds the policies of shorter ones.
fn compute(model: &Model, graph: Graph, horizon: Option<u32>) -> Outcome<Measured> {
    let Some(steps_left) = solve::steps_left(&graph) else {
        if (0..graph.nodes()).any(|node| graph.links(node).contains(&Graph::END)) {
            return Err("the graph has both a loop and a node with no successor".into());
        } else if horizon.is_some() || model.discount() == 1.0 {
            return Err("the graph has a loop, so its horizon is endless and needs a discount below 1".into());
        }
        let Return { mean, error } = solve::graph_return(model, graph);
        return Ok(Measured { mean, reach: error, simulated: None });
    };
    let longest = steps_left.iter().copied().max().unwrap_or(0);
    let horizon = horizon.map_or(longest, |steps| steps as usize);
    if horizon > longest {
        return Err(format!("the graph ends after {longest} steps, before the horizon of {horizon}").into());
    }
    Ok(Measured { mean: solve::staged_return(model, &graph, &steps_left, horizon), reach: 0.0, simulated: None })
}
