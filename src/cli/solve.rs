//! `medusa solve`

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Outcome, files};
use crate::format;
use crate::solve::{point_based, qmdp};

/// Solves a model file, and bounds its value at the start belief
#[derive(clap::Args)]
pub struct Args {
    /// A .pomdp file
    file: PathBuf,
    #[arg(long, value_enum, default_value = "point-based")]
    method: Method,
    /// Seconds for the whole command
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    time_limit: Duration,
    /// Stop once the lower bound reaches this value
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    target: Option<f64>,
    #[arg(long, value_name = "N", default_value_t = 1)]
    threads: usize,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write the policy as .alpha
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    PointBased,
    Qmdp,
}

fn seconds(text: &str) -> Outcome<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn run(args: Args) -> Outcome {
    let began = Instant::now();
    let model = files::read_model(&args.file)?;
    if model.discount() == 1.0 {
        return Err("the discount is 1, so the value is only finite with a horizon".into());
    }
    let deadline = began.checked_add(args.time_limit);
    let (target, seed, threads) = (args.target, args.seed, args.threads);
    let options = point_based::Options { deadline, target, seed, threads, coverage: 0.0, ..Default::default() };
    let solution = match args.method {
        Method::PointBased => point_based::solve(&model, &options),
        Method::Qmdp => qmdp::solve_by(&model, deadline),
    };
    if let Some(path) = &args.output {
        files::write(path, |file| format::alpha::write(&solution.policy, file))?;
    }
    let (lower, upper, vectors) = (solution.lower, solution.upper, solution.policy.len());
    let seconds = began.elapsed().as_secs_f64();
    if args.json {
        let report = serde_json::json!({
            "lower": lower, "upper": upper, "vectors": vectors, "seconds": seconds, "stopped": solution.stopped
        });
        writeln!(io::stdout(), "{report}")?;
    } else {
        writeln!(io::stdout(), "value from {lower} to {upper}, with {vectors} vectors, in {seconds:.3} s")?;
    }
    Ok(())
}
