//! The service's latency, throughput and memory on Postgres, beside the floors that the machine sets.
//!
//! `DATABASE_URL=postgres://… cargo bench --bench service [-- SECTION…]`. It makes a database of its
//! own on that server, and needs `pgbench`. Memory is read from `/proc`, so it runs on Linux.

mod controller;
mod floor;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/service/harness/mod.rs"]
mod harness;
mod scale;

use std::time::{Duration, Instant};

use serde_json::json;

use controller::{Times, drive};
use harness::{Client, Server};

const RUN: Duration = Duration::from_secs(4);
/// Disks and neighbours make both the floors and the service vary, so each is measured this often, in turns.
const ROUNDS: usize = 5;
const CONTROLLERS: usize = 64;
type Section = fn();
const SECTIONS: [(&str, Section); 5] = [
    ("latency", latency),
    ("throughput", throughput),
    ("neighbours", scale::neighbours),
    ("idle", idle),
    ("million", scale::million),
];

fn main() {
    if !std::env::var("DATABASE_URL").is_ok_and(|url| url.starts_with("postgres")) {
        return println!("The service's benchmark needs DATABASE_URL to name a Postgres server.");
    }
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, section) in
        SECTIONS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()))
    {
        println!("\n{name}");
        section();
    }
}

/// An experiment with default settings, in a built-in world.
fn experiment(server: &Client, world: &str) -> Client {
    server.create(json!({"name": world, "world": world, "seed": 1}))
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}

/// Prints the round whose ratio to its floor is the median, and the range of the ratios.
fn in_rounds(round: impl Fn() -> (f64, String)) {
    let mut rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    println!("{}; ratios from {:.2} to {:.2}", rounds[ROUNDS / 2].1, rounds[0].0, rounds[ROUNDS - 1].0);
}

fn latency() {
    for world in ["tiger", "hallway", "hide"] {
        in_rounds(|| one_controller(world));
    }
}

fn one_controller(world: &str) -> (f64, String) {
    let server = Server::new();
    let (request, insert) = (floor::empty_request(&server), floor::insert(&server.database));
    let (experiment, to_first_advice) = timed(|| {
        let experiment = experiment(&server, world);
        experiment.start(json!({}));
        experiment
    });
    let steps = drive(std::slice::from_ref(&experiment), world, RUN);
    let (floor, median, p99) = (request + insert, steps.quantile(0.5), steps.quantile(0.99));
    let ratio = median.div_duration_f64(floor);
    let line = format!(
        "{world:8} floor {floor:.2?} ({request:.2?} + {insert:.2?}); median {median:.2?} ({ratio:.2} floors); \
         p99 {p99:.2?} ({:.1} floors); {} steps beside {} jobs; creation to first advice {to_first_advice:.2?}",
        p99.div_duration_f64(floor),
        steps.count(),
        server.metric("medusa_job_seconds_count"),
    );
    (ratio, line)
}

fn throughput() {
    for experiments in [1, CONTROLLERS] {
        in_rounds(|| many_controllers(experiments));
    }
}

fn many_controllers(experiments: usize) -> (f64, String) {
    let server = Server::new();
    let inserts = floor::inserts_a_second(&server.database, CONTROLLERS);
    let made: Vec<Client> = (0..experiments).map(|_| experiment(&server, "tiger")).collect();
    made.iter().for_each(|experiment| drop(experiment.start(json!({}))));
    let steps: Times = drive(&made.iter().cycle().take(CONTROLLERS).cloned().collect::<Vec<_>>(), "tiger", RUN);
    let rate = steps.count() as f64 / RUN.as_secs_f64();
    let lag: i64 = made.iter().filter_map(|experiment| experiment.get("/progress")["lag"].as_i64()).sum();
    let line = format!(
        "{CONTROLLERS} controllers in {experiments:2} experiments: {rate:.0} steps/s; pgbench {inserts:.0} inserts/s ({:.2} times); \
         median {:.1?}; p99 {:.2?}; {} jobs; {lag} of {} steps yet to be learned from",
        rate / inserts,
        steps.quantile(0.5),
        steps.quantile(0.99),
        server.metric("medusa_job_seconds_count"),
        steps.count(),
    );
    (rate / inserts, line)
}

fn idle() {
    const EXPERIMENTS: usize = 10_000;
    /// Long enough for an experiment to count as idle.
    const QUIET: Duration = Duration::from_secs(5);
    let server = Server::new();
    let use_once = || drop(experiment(&server, "tiger").start(json!({})).post("/observations", harness::listen(0)));
    let ((), took) = timed(|| {
        std::thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| (0..EXPERIMENTS / 4).for_each(|_| use_once()))))
        });
    });
    std::thread::sleep(QUIET);
    let busy = scale::cpu_time(&server);
    std::thread::sleep(QUIET);
    println!(
        "{EXPERIMENTS} experiments, each made and stepped once in {took:.1?}, then idle: {} MB, {} in memory, {:?} of CPU in {QUIET:?}; a page of the list takes {:.1?}",
        scale::megabytes(&server),
        server.metric("medusa_experiments_in_memory"),
        scale::cpu_time(&server) - busy,
        timed(|| server.get("/v1/experiments")).1,
    );
}
