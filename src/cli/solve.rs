//! `medusa solve`

use std::io::{self, Write};
use std::num::{NonZeroU16, NonZeroU64};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::policy_file::PolicyFile;
use super::{Context, Outcome, files};
use crate::pomdp::Model;
use crate::solve::exact::Algorithm;
use crate::solve::{Graph, Solution, Stopped, exact, point_based, qmdp};

/// The time limit of the point-based method when none is given: on large models the bounds never meet.
const USUAL_SECONDS: u64 = 10;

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
    #[arg(long, short, value_name = "FILE", value_parser = PolicyFile::parse)]
    output: Vec<PolicyFile>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    /// Point-based policy iteration: quick, for any size of model
    PointBased,
    /// Value iteration with incremental pruning: optimal at every belief, for small models
    Exact,
    /// Exact too, by Monahan's enumeration with Eagle's shortcut: slower
    Monahan,
    /// Exact, by Sondik's walk through regions of beliefs: slowest
    OnePass,
    /// Exact, by Cheng's walk through the vertices of larger regions: for few states
    RelaxedRegion,
    /// Exact, by Cheng's refinement at the vertices of the vectors so far: for few states
    LinearSupport,
    /// Act as if the state would be seen from the next step on
    Qmdp,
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
    let began = Instant::now();
    let method = args.method.unwrap_or(if args.horizon.is_some() { Method::Exact } else { Method::PointBased });
    check(&args, method)?;
    let file = files::read_model_file(&args.file)?.binned();
    if file.model.discount() == 1.0 && args.horizon.is_none() {
        return Err("the discount is 1, which needs a horizon: give --horizon N").about(args.file.display());
    }
    let (solution, stages) = solve(&file.model, &args, method, began)?;
    let graph = stages.as_ref().unwrap_or(solution.policy.graph());
    // One file that cannot be written loses neither the others nor the result.
    let written: Vec<Outcome> = args.output.iter().map(|output| output.write(&file, &solution.policy, graph)).collect();
    report(&solution, began.elapsed(), args.json)?;
    written.into_iter().collect()
}

/// Refuses, before any time is spent, what is sure to fail afterwards.
fn check(args: &Args, method: Method) -> Outcome {
    if args.horizon.is_some() && matches!(method, Method::PointBased | Method::Qmdp) {
        return Err("only the exact methods solve a finite horizon".into());
    }
    if args.precision.is_some() && (method == Method::Qmdp || args.horizon.is_some()) {
        return Err("--precision is for an endless horizon, and a method other than qmdp".into());
    }
    for output in &args.output {
        if method == Method::Qmdp && output.needs_links() {
            return Err("QMDP has no policy graph: write .alpha or .policy").about(output.path.display());
        }
        if output.path.parent().is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
            return Err("its folder does not exist").about(output.path.display());
        }
    }
    Ok(())
}

/// The solution, and for a finite horizon the graph of all its steps.
fn solve(model: &Model, args: &Args, method: Method, began: Instant) -> Outcome<(Solution, Option<Graph>)> {
    let usual = (method == Method::PointBased).then_some(Duration::from_secs(USUAL_SECONDS));
    let (deadline, target) = (args.time_limit.or(usual).and_then(|limit| began.checked_add(limit)), args.target);
    let algorithm = match method {
        Method::Monahan => Algorithm::Monahan,
        Method::OnePass => Algorithm::OnePass,
        Method::RelaxedRegion => Algorithm::RelaxedRegion,
        Method::LinearSupport => Algorithm::LinearSupport,
        _ => Algorithm::Incremental,
    };
    let exactly = exact::Options { algorithm, deadline, target, precision: args.precision };
    Ok(match (method, args.horizon) {
        (_, Some(horizon)) => {
            let staged = exact::solve_for(horizon.get(), model, &exactly);
            (staged.solution, Some(staged.stages))
        }
        (Method::Qmdp, None) => (qmdp::solve_by(model, deadline), None),
        (Method::PointBased, None) => {
            let cores = || std::thread::available_parallelism().map_or(1, usize::from);
            let threads = args.threads.map_or_else(cores, |threads| match threads.get() {
                1 => 1,
                more => cores().min(more.into()),
            });
            if threads > 1 {
                rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;
            }
            let options = point_based::Options {
                deadline,
                target,
                precision: args.precision,
                seed: args.seed,
                threads,
                coverage: 0.0,
                ..Default::default()
            };
            (point_based::solve(model, &options), None)
        }
        (_, None) => (exact::solve(model, &exactly), None),
    })
}

fn report(&Solution { ref policy, lower, upper, stopped }: &Solution, time: Duration, json: bool) -> io::Result<()> {
    let (vectors, seconds) = (policy.len(), time.as_secs_f64());
    if json {
        let report = serde_json::json!({"lower": lower, "upper": upper, "vectors": vectors, "seconds": seconds, "stopped": stopped});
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
