//! Controllers that cost as little as pgbench's clients do: plain HTTP/1.1, all on one thread.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use medusa::pomdp::Model;
use medusa::study::worlds;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::Client;

const EPISODE_STEPS: u32 = 100;

/// How long each of some calls took.
pub struct Times(Vec<Duration>);

impl Times {
    pub fn new(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        Self(times)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn quantile(&self, share: f64) -> Duration {
        self.0[((self.0.len() - 1) as f64 * share) as usize]
    }
}

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn to(client: &Client) -> Self {
        let stream = TcpStream::connect(client.url.split('/').nth(2).unwrap()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, buffer: Vec::new() }
    }

    /// Returns the body of a successful reply.
    pub async fn call(&mut self, method: &str, path: &str, body: &str) -> &[u8] {
        let Self { stream, buffer } = self;
        buffer.clear();
        write!(buffer, "{method} {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        stream.write_all(buffer).await.unwrap();
        buffer.clear();
        buffer.reserve(4096);
        loop {
            assert!(stream.read_buf(buffer).await.unwrap() > 0, "the service hung up");
            let Some(head) = memchr::memmem::find(buffer, b"\r\n\r\n") else { continue };
            let length =
                str::from_utf8(&buffer[..head]).unwrap().lines().find_map(|line| line.strip_prefix("content-length: "));
            if buffer.len() >= head + 4 + length.unwrap().parse::<usize>().unwrap() {
                assert!(buffer.starts_with(b"HTTP/1.1 2"), "{}", String::from_utf8_lossy(buffer));
                return &buffer[head + 4..];
            }
        }
    }

    async fn advice(&mut self, method: &str, path: &str, body: &str) -> Advice {
        serde_json::from_slice(self.call(method, path, body).await).unwrap()
    }
}

#[derive(Deserialize)]
struct Advice {
    episode: String,
    action: Option<String>,
    query: Option<IgnoredAny>,
}

pub fn on_one_thread<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

/// Runs a controller for each experiment listed, as fast as it is answered, and times their reports.
pub fn drive(experiments: &[Client], world: &str, time: Duration) -> Times {
    let end = Instant::now() + time;
    drive_while(experiments, world, Arc::new(move || Instant::now() < end))
}

type Going = Arc<dyn Fn() -> bool + Send + Sync>;

pub fn drive_while(experiments: &[Client], world: &str, going: Going) -> Times {
    let world = Arc::new(worlds::named(world).unwrap().truth);
    on_one_thread(async {
        let play = |(seed, experiment): (usize, &Client)| {
            control(experiment.clone(), world.clone(), seed as u64, going.clone())
        };
        let controllers: tokio::task::JoinSet<_> = experiments.iter().enumerate().map(play).collect();
        Times::new(controllers.join_all().await.concat())
    })
}

async fn control(experiment: Client, world: Arc<Model>, seed: u64, going: Going) -> Vec<Duration> {
    let (mut service, mut rng) = (Connection::to(&experiment).await, ChaCha8Rng::seed_from_u64(seed));
    let (spaces, mut times) = (world.spaces(), Vec::new());
    while going() {
        let mut state = world.start().draw(rng.random());
        let mut advice = service.advice("POST", &format!("{}/episodes", experiment.path()), "").await;
        let episode = format!("{}/episodes/{}", experiment.path(), advice.episode);
        let reports = format!("{episode}/observations");
        for step in (0..).take_while(|_| going()) {
            if advice.query.is_some() {
                let answer = format!(r#"{{"state":"{}"}}"#, spaces.states.name(state));
                advice = service.advice("PUT", &format!("{episode}/queries/{step}"), &answer).await;
            }
            let Some(action) = &advice.action else { break };
            let (next, seen, reward) = world.sample(state, spaces.actions.get(action).unwrap(), &mut rng);
            let (seen, done) = (spaces.observations.name(seen), step + 1 == EPISODE_STEPS);
            let report = format!(
                r#"{{"step":{step},"action":"{action}","observation":"{seen}","reward":{reward},"done":{done}}}"#
            );
            let sent = Instant::now();
            (advice, state) = (service.advice("POST", &reports, &report).await, next);
            times.push(sent.elapsed());
        }
    }
    times
}
