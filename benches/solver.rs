//! The solvers and the model reader, on the built-in worlds: `cargo bench --bench solver [PART…]`.

use std::time::Instant;

use medusa::format::pomdp;
use medusa::pomdp::{Model, Table};
use medusa::solve::point_based::{Options, solve};
use medusa::solve::{Policy, exact};
use medusa::study::worlds;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Gamma;
use rayon::prelude::*;

const PARTS: [(&str, fn()); 6] =
    [("read", read), ("work", work), ("warm", warm), ("threads", threads), ("gap", gap), ("exact", exactly)];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in PARTS.into_iter().filter(|part| wanted.is_empty() || wanted.iter().any(|word| word == part.0)) {
        println!("\n{name}");
        part();
    }
}

fn world(name: &str) -> Model {
    worlds::named(name).expect("a built-in world").truth
}

/// The result, and the milliseconds that it took.
fn timed<T>(job: impl FnOnce() -> T) -> (T, f64) {
    let began = Instant::now();
    (job(), began.elapsed().as_secs_f64() * 1e3)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A draw from the posterior after `visits` of each row.
fn candidate(truth: &Model, visits: f64, seed: u64) -> Model {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut draw = |table: &Table| {
        let gamma = |p: &f64| rng.sample(Gamma::new(visits * p, 1.0).expect("a positive shape"));
        let mut drawn: Vec<f64> = table.probabilities().iter().map(gamma).collect();
        for row in 0..table.rows() {
            let total: f64 = drawn[table.cells(row)].iter().sum();
            drawn[table.cells(row)].iter_mut().for_each(|p| *p /= total);
        }
        table.with_probabilities(drawn)
    };
    truth.with_dynamics(truth.start().clone(), draw(truth.transitions()), draw(truth.observations()))
}

fn as_learner(work: u64, seed: u64) -> Options<'static> {
    Options { work: Some(work), seed, upper_bound: false, ..Options::default() }
}

fn read() {
    let mut bytes = Vec::new();
    pomdp::write(&world("hide"), &mut bytes).expect("memory takes any write");
    let text = String::from_utf8(bytes).expect("the writer writes text");
    let time = median((0..21).map(|_| timed(|| pomdp::read(&text)).1).collect());
    println!("hide: {} kB in {time:.2} ms, {:.0} MB/s", text.len() / 1000, text.len() as f64 / time / 1e3);
}

/// What a limit on work buys, and how near a unit is to a microsecond.
fn work() {
    for name in worlds::NAMES {
        let model = world(name);
        for work in [1_000, 5_000, 25_000, 125_000] {
            let runs: Vec<_> = (0..5).map(|seed| timed(|| solve(&model, &as_learner(work, seed)))).collect();
            let value = median(runs.iter().map(|run| run.0.lower).collect());
            let vectors = median(runs.iter().map(|run| run.0.policy.len() as f64).collect());
            let time = median(runs.iter().map(|run| run.1).collect());
            println!("{name:8} work {work:6}: value {value:8.4}, {vectors:4} vectors, {time:7.2} ms");
        }
    }
}

/// The time to come within 1% of what a cold solve reaches, from cold and from a neighbour's policy.
fn warm() {
    const WORK: u64 = 40_000;
    for (name, visits) in
        ["hallway", "hide"].into_iter().flat_map(|name| [100.0, 1_000.0, 10_000.0].map(|visits| (name, visits)))
    {
        let truth = world(name);
        let mut neighbour = solve(&candidate(&truth, visits, 99), &as_learner(WORK, 0)).policy;
        let (mut colds, mut warms) = (Vec::new(), Vec::new());
        for seed in 0..11 {
            let model = candidate(&truth, visits, seed);
            let reached = solve(&model, &as_learner(WORK, seed + 100));
            let target = Some(reached.lower - 0.01 * reached.lower.abs());
            let time = |warm_start: Option<&Policy>| {
                timed(|| solve(&model, &Options { target, warm_start, ..as_learner(4 * WORK, seed) })).1
            };
            colds.push(time(None));
            warms.push(time(Some(&neighbour)));
            neighbour = solve(&model, &Options { warm_start: Some(&neighbour), ..as_learner(WORK, seed) }).policy;
        }
        let (cold, warm) = (median(colds), median(warms));
        println!("{name:8} after {visits:5} visits: cold {cold:6.2} ms, warm {warm:6.2} ms, {:.1}x", cold / warm);
    }
}

/// The same work on one thread and on two.
fn threads() {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start");
    for name in ["hallway", "hide"] {
        let model = world(name);
        let [one, two] = [1, 2].map(|threads| {
            let options = Options { threads, coverage: 0.0, ..as_learner(2_000_000, 0) };
            pool(threads).install(|| timed(|| solve(&model, &options).lower))
        });
        println!(
            "{name:8} one solve: {:.0} ms to {:.5}, {:.0} ms to {:.5}, {:.2}x",
            one.1,
            one.0,
            two.1,
            two.0,
            one.1 / two.1
        );

        let models: Vec<Model> = (0..20).map(|seed| candidate(&model, 100.0, seed)).collect();
        let all = || models.par_iter().for_each(|model| drop(solve(model, &as_learner(20_000, 0))));
        let [one, two] = [1, 2].map(|threads| pool(threads).install(|| timed(all).1));
        println!("{name:8} 20 candidates: {one:.0} ms, {two:.0} ms, {:.2}x", one / two);
    }
}

/// The gap that a limit on work proves.
fn gap() {
    for name in worlds::NAMES {
        let model = world(name);
        for work in [10_000, 100_000, 1_000_000] {
            let options = Options { precision: Some(1e-6), coverage: 0.0, ..as_learner(work, 0) };
            let (found, time) = timed(|| solve(&model, &options));
            println!("{name:8} work {work:7}: {:9.5} to {:9.5}, {time:7.2} ms", found.lower, found.upper);
        }
    }
}

fn exactly() {
    for name in ["tiger", "cheese"] {
        let model = world(name);
        let (solution, time) = timed(|| exact::solve(&model, &exact::Options::default()));
        println!("{name:8} value {:.7}, {} vectors, {time:.2} ms", solution.lower, solution.policy.len());
    }
}
