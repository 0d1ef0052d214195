//! Long histories: what they cost their own experiment, and the others.

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use medusa::pomdp::{Action, Element};
use medusa::study::worlds;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::controller::{Times, drive, drive_while};
use crate::harness::{Client, Server};
use crate::{experiment, timed};

const EPISODE_STEPS: usize = 100;
const SHORT_RUN: Duration = Duration::from_secs(2);

/// Hallway episodes of random actions, with the state of each one's first step.
fn history(episodes: std::ops::Range<usize>) -> String {
    let world = worlds::named("hallway").unwrap().truth;
    let (spaces, mut rng) = (world.spaces(), ChaCha8Rng::seed_from_u64(episodes.start as u64));
    let mut file = String::from("episode,step,state,action,observation,reward,done\n");
    for episode in episodes {
        let mut state = world.start().draw(rng.random());
        for step in 0..EPISODE_STEPS {
            let action = Action::new(rng.random_range(0..spaces.actions.count()));
            let (next, seen, reward) = world.sample(state, action, &mut rng);
            let known = if step == 0 { spaces.states.name(state) } else { "" };
            let (action, seen, done) =
                (spaces.actions.name(action), spaces.observations.name(seen), step + 1 == EPISODE_STEPS);
            writeln!(file, "log{episode},{step},{known},{action},{seen},{reward},{done}").unwrap();
            state = next;
        }
    }
    file
}

fn status(server: &Server, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", server.process_id())).unwrap()
}

/// Resident memory.
pub fn megabytes(server: &Server) -> u64 {
    let status = status(server, "status");
    let kibibytes =
        status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
    kibibytes.unwrap() * 1024 / 1_000_000
}

pub fn cpu_time(server: &Server) -> Duration {
    // The 14th and 15th fields, in hundredths of a second.
    Duration::from_millis(
        status(server, "stat").split(' ').skip(13).take(2).map(|ticks| 10 * ticks.parse::<u64>().unwrap()).sum(),
    )
}

fn spread(times: &Times) -> String {
    format!("median {:.2?}, p99 {:.2?}, worst {:.2?}", times.quantile(0.5), times.quantile(0.99), times.quantile(1.0))
}

/// One Tiger controller's steps while another experiment does something heavy.
pub fn neighbours() {
    let server = Server::new();
    let (quiet, heavy, file) = ([experiment(&server, "tiger")], experiment(&server, "hallway"), history(0..2_000));
    println!("{:32} {}", "alone", spread(&drive(&quiet, "tiger", SHORT_RUN)));
    let beside = |name: &str, work: Box<dyn FnOnce() + Send>| {
        let worker = Arc::new(std::thread::spawn(work));
        println!("{name:32} {}", spread(&drive_while(&quiet, "tiger", Arc::new(move || !worker.is_finished()))));
    };
    let (hide, exported) = (experiment(&server, "hide"), heavy.clone());
    beside(
        "a HIDE run and its policy",
        Box::new(move || drop((drive(std::slice::from_ref(&hide), "hide", SHORT_RUN), hide.text("/policy")))),
    );
    beside("an import of 200,000 steps", Box::new(move || drop(heavy.post("/history", file))));
    beside("their export", Box::new(move || drop(exported.text("/history"))));
}

const READS: [&str; 15] = [
    "",
    "/episodes",
    "/episodes/log0",
    "/episodes/log0/steps",
    "/episodes/log0/action",
    "/queries?status=open",
    "/queries",
    "/metrics",
    "/names",
    "/candidates",
    "/progress",
    "/episodes/log0/values",
    "/posterior",
    "/model",
    "/policy",
];

/// The time of each call, in a fixed order.
fn endpoints(experiment: &Client) -> Vec<(String, Duration)> {
    let mut times: Vec<_> = READS.map(|path| (format!("GET E{path}"), timed(|| experiment.text(path)).1)).into();
    let state = experiment.get("/names")["states"][0].clone();
    for (method, path, body) in [
        ("POST", "/episodes", json!({})),
        ("PUT", "/episodes/log1/queries/50", json!({"state": state})),
        ("DELETE", "/episodes/log1/queries/50", json!({})),
        ("PATCH", "/episodes/log2", json!({"learn": false})),
        ("PATCH", "", json!({"name": format!("{:?}", Instant::now())})),
        ("GET", "/history", json!({})),
    ] {
        times.push((format!("{method} E{path}"), timed(|| experiment.send(method, path, body).ok()).1));
    }
    experiment.patch("/episodes/log2", json!({"learn": true}));
    times
}

pub fn million() {
    let mut server = Server::new();
    let small = experiment(&server, "hallway");
    small.post("/history", history(0..10));
    small.text("/episodes/log0/action");
    let on_small = endpoints(&small);
    let deleted_small = timed(|| small.delete("")).1;

    let large = [experiment(&server, "hallway")];
    for episodes in [0..1_000, 1_000..10_000] {
        let (file, rows) = (history(episodes.clone()), episodes.len() * EPISODE_STEPS);
        let imported = timed(|| large[0].post("/history", file)).1;
        let learned = timed(|| while large[0].get("/episodes/log0/values")["lag"] != 0 {}).1;
        let steps = drive(&large, "hallway", SHORT_RUN);
        println!(
            "{:>7} steps: {}; {} MB; importing {rows} took {imported:.1?}, and learning from them {learned:.1?}",
            episodes.end * EPISODE_STEPS,
            spread(&steps),
            megabytes(&server),
        );
    }
    let on_large = endpoints(&large[0]);
    let episode = large[0].start(json!({}));
    let report = json!({"step": 0, "action": episode.get("/action")["action"]});
    let restarted = timed(|| (server.restart(), episode.post("/observations", report))).1;
    println!("from kill -9 to the reply to the next step: {restarted:.2?}");
    println!("{:36} {:>12} {:>12}", "", "1,000 steps", "a million");
    let deleted = [(("DELETE E".into(), deleted_small), (String::new(), timed(|| large[0].delete("")).1))];
    for ((call, small), (_, large)) in on_small.into_iter().zip(on_large).chain(deleted) {
        println!("{call:36} {small:>12.1?} {large:>12.1?}");
    }
}
