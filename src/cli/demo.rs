//! `medusa serve --demo`: simulated robots that use the service over HTTP, as real ones would.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::Outcome;
use crate::domain::Role;
use crate::pomdp::{Model, State};
use crate::service::{ExperimentSpec, Keys, Service};
use crate::study::worlds;

/// Each robot's world, its budget of queries, and the actions too risky to try while the oracle is slow to answer.
const ROBOTS: [(&str, u32, &[&str]); 2] = [("tiger", 30, &["open-left", "open-right"]), ("hallway", 100, &[])];
const EPISODE_STEPS: u32 = 50;
/// For its first steps, a robot pauses so briefly that a visitor can watch it learn.
const BRISK_STEPS: u64 = 10_000;
const BRISK_PAUSE: Duration = Duration::from_millis(25);
/// After that, it is slow enough to leave running.
const LATER_PAUSE: Duration = Duration::from_secs(1);
/// The simulated oracle leaves a query open this long, so that a visitor can answer it first.
const ORACLE_DELAY: Duration = Duration::from_secs(15);

/// The robots stop when the result is dropped.
pub async fn start(url: String, service: &Service, requires_keys: bool) -> Outcome<JoinSet<()>> {
    let keys = Keys::new(service.store().clone());
    let secret = match requires_keys {
        true => Some(keys.create("demo robots".into(), Role::Controller, None, Some("demo")).await?.1),
        false => None,
    };
    let (http, mut robots) = (reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, JoinSet::new());
    for (world, budget, risky) in ROBOTS {
        let api = Api { http: http.clone(), url: format!("{url}/v1/experiments"), secret: secret.clone() };
        robots.spawn(async move {
            if let Err(error) = play(api, world, budget, risky).await {
                tracing::warn!(%error, world, "a demo robot has stopped");
            }
        });
    }
    Ok(robots)
}

struct Api {
    http: reqwest::Client,
    url: String,
    secret: Option<String>,
}

impl Api {
    /// Repeats the call for as long as the service asks for that.
    async fn call(&self, method: Method, path: &str, key: Option<&str>, body: Option<&Value>) -> Outcome<Value> {
        loop {
            let mut request = self.http.request(method.clone(), format!("{}{path}", self.url));
            request = self.secret.iter().fold(request, |request, secret| request.bearer_auth(secret));
            request = key.iter().fold(request, |request, &key| request.header("Idempotency-Key", key));
            let reply = body.iter().fold(request, |request, body| request.json(body)).send().await?;
            match reply.status() {
                StatusCode::SERVICE_UNAVAILABLE => tokio::time::sleep(Duration::from_secs(1)).await,
                status if status.is_success() => return Ok(reply.json().await?),
                _ => return Err(reply.text().await?.into()),
            }
        }
    }
}

async fn play(mut api: Api, name: &str, budget: u32, risky: &[&str]) -> Outcome {
    // The key makes a restarted demo carry on with its experiment.
    let new = json!({
        "name": format!("{name} (demo)"), "world": name,
        "oracle": {"budget": budget}, "learner": {"never_explore": risky},
    });
    let experiment = api.call(Method::POST, "", Some(&format!("demo-{name}")), Some(&new)).await?;
    api.url = format!("{}/{}", api.url, experiment["id"].as_str().unwrap_or_default());
    let mut robot = Robot {
        api,
        world: worlds::named(name).ok_or("there is no such world")?.truth,
        rng: ChaCha8Rng::seed_from_u64(ExperimentSpec::random_seed() as u64),
        steps: experiment["steps"].as_u64().unwrap_or_default(),
        owed: VecDeque::new(),
    };
    loop {
        robot.episode().await?;
    }
}

struct Robot {
    api: Api,
    world: Model,
    rng: ChaCha8Rng,
    steps: u64,
    /// Queries that the simulated oracle will answer: when each was asked, its episode and step, and the truth.
    owed: VecDeque<(Instant, String, u32, State)>,
}

impl Robot {
    async fn episode(&mut self) -> Outcome {
        let mut state = self.world.start().draw(self.rng.random());
        let start = json!({"context": self.camera(state)});
        let mut advice = self.api.call(Method::POST, "/episodes", None, Some(&start)).await?;
        let episode = format!("/episodes/{}", advice["episode"].as_str().unwrap_or_default());
        for step in 0.. {
            if advice.get("query").is_some() {
                self.owed.push_back((Instant::now(), episode.clone(), step, state));
            }
            self.answer_what_is_due().await?;
            let Some(action) = advice["action"].as_str() else { break };
            tokio::time::sleep(if self.steps < BRISK_STEPS { BRISK_PAUSE } else { LATER_PAUSE }).await;
            let spaces = self.world.spaces();
            let (next, seen, reward) = self.world.sample(state, spaces.actions.find(action)?, &mut self.rng);
            let report = json!({
                "step": step, "action": action, "observation": spaces.observations.name(seen), "reward": reward,
                "done": step + 1 == EPISODE_STEPS, "context": self.camera(next),
            });
            advice = self.api.call(Method::POST, &format!("{episode}/observations"), None, Some(&report)).await?;
            (state, self.steps) = (next, self.steps + 1);
        }
        Ok(())
    }

    /// What a person would read off a video of the moment. The learner never sees a context.
    fn camera(&self, state: State) -> Value {
        json!({"the overhead camera shows": self.world.spaces().states.name(state)})
    }

    async fn answer_what_is_due(&mut self) -> Outcome {
        while let Some((_, episode, step, state)) = self.owed.pop_front_if(|owed| owed.0.elapsed() >= ORACLE_DELAY) {
            let page =
                self.api.call(Method::GET, &format!("{episode}/steps?cursor={step}&limit=1"), None, None).await?;
            if page["items"][0]["query"] == "open" {
                let answer = json!({"state": self.world.spaces().states.name(state), "source": "simulator"});
                self.api.call(Method::PUT, &format!("{episode}/queries/{step}"), None, Some(&answer)).await?;
            }
        }
        Ok(())
    }
}
