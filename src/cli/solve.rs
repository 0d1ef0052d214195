//! `medusa solve`

use std::io::{self, Write};
use std::num::{NonZeroU16, NonZeroU64};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Context, Outcome, files};
use crate::format::policy_file::PolicyFile;
use crate::solve::{Method, Request, Solution, Solved, Stopped};

/// Solves a model, and bounds its optimal value at the start belief
#[derive(clap::Args)]
pub struct Args {
    /// A model: .pomdp, POMDPX or JSON
    file: PathBuf,
    /// How to solve it [default: point-based, or exact with --horizon]
    #[arg(long, value_enum)]
    method: Option<Method>,
    /// Solve exactly for this many steps, rather than for ever
    #[arg(long, value_name = "N")]
    horizon: Option<NonZeroU64>,
    /// Seconds for the whole command [default: 10 for point-based, otherwise none]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Stop once the lower bound reaches this value
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, value_parser = finite)]
    target: Option<f64>,
    /// Stop once the upper bound is at most this far above the lower
    #[arg(long, value_name = "GAP", allow_negative_numbers = true, value_parser = positive)]
    precision: Option<f64>,
    /// Threads of the point-based method [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// Seed of the point-based method's trajectories
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write the policy as .alpha, .policy or .pg, or its graph as .svg or .dot; may be repeated
    #[arg(long, short, value_name = "FILE", value_parser = |text: &str| PolicyFile::at(text))]
    output: Vec<PolicyFile>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn finite(text: &str) -> Outcome<f64> {
    Some(text.parse::<f64>()?).filter(|number| number.is_finite()).ok_or_else(|| "it must be finite".into())
}

fn positive(text: &str) -> Outcome<f64> {
    Some(finite(text)?).filter(|&number| number > 0.0).ok_or_else(|| "it must be above 0".into())
}

fn seconds(text: &str) -> Outcome<Duration> {
    Duration::try_from_secs_f64(text.parse()?).map_err(|_| "it must be finite, and not negative".into())
}

pub fn run(args: Args) -> Outcome {
    let (began, &Args { method, horizon, time_limit, target, precision, seed, .. }) = (Instant::now(), &args);
    let mut request = Request { method, horizon, time_limit, began: Some(began), target, precision, threads: 1, seed };
    request.check("--")?;
    check_outputs(&args.output, request.method())?;
    let file = files::read_model_file(&args.file)?.binned();
    if request.method() == Method::PointBased && args.threads != Some(NonZeroU16::MIN) {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        request.threads = args.threads.map_or(cores, |threads| cores.min(threads.get().into()));
    }
    if request.threads > 1 {
        rayon::ThreadPoolBuilder::new().num_threads(request.threads).use_current_thread().build_global()?;
    }
    let Solved { solution, stages } = request.solve(&file.model).about(args.file.display())?;
    let graph = stages.as_ref().unwrap_or(solution.policy.graph());
    // One file that cannot be written loses neither the others nor the result.
    let write = |output: &PolicyFile| output.write(&file, &solution.policy, graph).about(output.path.display());
    let written: Vec<Outcome> = args.output.iter().map(write).collect();
    report(&solution, began.elapsed(), args.json)?;
    written.into_iter().collect()
}

/// Refuses, before any time is spent, what is sure to fail afterwards.
fn check_outputs(outputs: &[PolicyFile], method: Method) -> Outcome {
    for output in outputs {
        if method == Method::Qmdp && output.needs_links() {
            return Err("QMDP has no policy graph: write .alpha or .policy").about(output.path.display());
        }
        if output.path.parent().is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
            return Err("its folder does not exist").about(output.path.display());
        }
    }
    Ok(())
}

fn report(&Solution { ref policy, lower, upper, stopped }: &Solution, time: Duration, json: bool) -> io::Result<()> {
    let (vectors, seconds) = (policy.len(), time.as_secs_f64());
    if json {
        let report = serde_json::json!({
            "lower": lower, "upper": upper, "vectors": vectors, "seconds": seconds, "stopped": stopped
        });
        return writeln!(io::stdout(), "{report}");
    }
    let reason = match stopped {
        Stopped::Converged => "converged",
        Stopped::Stalled => "stopped improving",
        Stopped::Target => "reached the target",
        Stopped::Precision => "reached the precision",
        Stopped::Horizon => "solved every step",
        Stopped::TimeLimit => "stopped at the time limit",
        Stopped::WorkLimit => "stopped at the limit on work",
        Stopped::MemoryLimit => "stopped at the limit on memory",
    };
    writeln!(
        io::stdout(),
        "lower bound  {lower}\nupper bound  {upper}\nvectors      {vectors}\n{reason} after {seconds:.3} s"
    )
}
