use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;

use medusa::pomdp::Model;
use medusa::study::worlds;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::{Client, eventually};

/// The report of a Tiger step that listened and heard the left door.
pub fn listen(step: u32) -> Value {
    json!({"step": step, "action": "listen", "observation": "hear-left", "reward": -1})
}

/// A controller and an oracle in the Tiger world. It takes its clients in turn, and repeats a call
/// that gets no reply or a 502 to 504, as a real one should. Any other refusal fails the test.
pub struct Robot {
    clients: Vec<Client>,
    calls: usize,
    world: Model,
    rng: ChaCha8Rng,
    seed: u64,
    episodes: u64,
    /// Each acknowledged step: its episode, number, action and observation.
    pub steps: Vec<String>,
    pub answers: u64,
    pub replies: Vec<Value>,
    pub repeats: u64,
}

impl Robot {
    /// Each client is for the same experiment.
    pub fn new(clients: &[Client], seed: u64) -> Self {
        let (world, rng) = (worlds::named("tiger").unwrap().truth, ChaCha8Rng::seed_from_u64(seed));
        let (steps, replies) = (Vec::new(), Vec::new());
        Self {
            clients: clients.into(),
            calls: 0,
            world,
            rng,
            seed,
            episodes: 0,
            steps,
            answers: 0,
            replies,
            repeats: 0,
        }
    }

    fn call(&mut self, method: &str, path: &str, body: Value) -> Value {
        let mut last = None;
        eventually("a call gets through", || {
            self.calls += 1;
            let client = &self.clients[self.calls % self.clients.len()];
            let client = client.with("Idempotency-Key", &format!("{}-{}", self.seed, self.episodes));
            last = client.try_send(method, path, &body.to_string()).ok().filter(|r| !(502..=504).contains(&r.status));
            self.repeats += u64::from(last.is_none());
            last.is_some()
        });
        self.replies.push_mut(last.unwrap().json()).clone()
    }

    /// Plays an episode to its end, and answers each query at once.
    pub fn play(&mut self, steps: u32) {
        self.episodes += 1;
        let (spaces, mut state) = (self.world.spaces().clone(), self.world.start().draw(self.rng.random()));
        let mut advice = self.call("POST", "/episodes", json!({}));
        let id = advice["episode"].as_str().unwrap().to_owned();
        for step in 0..=steps {
            assert_eq!(advice["step"], step);
            if advice.get("query").is_some() {
                let answer = json!({"state": spaces.states.name(state)});
                advice = self.call("PUT", &format!("/episodes/{id}/queries/{step}"), answer);
                self.answers += 1;
            }
            let Some(action) = advice["action"].as_str().map(String::from) else { return assert_eq!(step, steps) };
            let (next, seen, reward) = self.world.sample(state, spaces.actions.find(&action).unwrap(), &mut self.rng);
            let (seen, done) = (spaces.observations.name(seen), step + 1 == steps);
            let report = json!({"step": step, "action": action, "observation": seen, "reward": reward, "done": done});
            advice = self.call("POST", &format!("/episodes/{id}/observations"), report);
            self.steps.push(format!("{id} {step} {action} {seen}"));
            state = next;
        }
        panic!("there was an action after the end");
    }
}

/// Robots that play at once until told to stop.
pub struct Fleet {
    threads: Vec<JoinHandle<Robot>>,
    stop: Arc<AtomicBool>,
    episodes: Arc<AtomicU64>,
}

impl Fleet {
    const ROBOTS: u64 = 6;
    const EPISODE_STEPS: u32 = 5;
    /// A robot stops by itself after this many, whatever becomes of the test.
    const MOST_EPISODES: u64 = 20_000;

    pub fn start(clients: &[Client]) -> Self {
        let (stop, episodes) = (Arc::<AtomicBool>::default(), Arc::<AtomicU64>::default());
        let start = |seed| {
            let (mut robot, stop, episodes) = (Robot::new(clients, seed), stop.clone(), episodes.clone());
            std::thread::spawn(move || {
                while !stop.load(Relaxed) && robot.episodes < Self::MOST_EPISODES {
                    robot.play(Self::EPISODE_STEPS);
                    episodes.fetch_add(1, Relaxed);
                }
                robot
            })
        };
        Self { threads: (0..Self::ROBOTS).map(start).collect(), stop, episodes }
    }

    /// Waits until this many more episodes have been played.
    pub fn advance(&self, episodes: u64) {
        let wanted = self.episodes.load(Relaxed) + episodes;
        eventually("the robots get on", || {
            assert!(!self.threads.iter().any(JoinHandle::is_finished), "a robot has failed");
            self.episodes.load(Relaxed) >= wanted
        });
    }

    /// Stops the robots, checks that the experiment holds just what was acknowledged to them, and
    /// returns how many calls they had to repeat.
    pub fn audit(mut self, experiment: &Client) -> u64 {
        self.stop.store(true, Relaxed);
        let robots: Vec<Robot> = self.threads.drain(..).map(|thread| thread.join().unwrap()).collect();
        let history = experiment.text("/history?format=jsonl");
        let rows = history.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let words = |row: Value| format!("{} {} {} {}", row["episode"], row["step"], row["action"], row["observation"]);
        let mut held: Vec<_> =
            rows.filter(|row| row["action"].is_string()).map(|r| words(r).replace('"', "")).collect();
        let mut acknowledged: Vec<_> = robots.iter().flat_map(|robot| robot.steps.clone()).collect();
        held.sort();
        acknowledged.sort();
        assert_eq!(held, acknowledged);

        let (totals, sum) = (experiment.get(""), |count: fn(&Robot) -> u64| robots.iter().map(count).sum::<u64>());
        assert_eq!(totals["steps"], acknowledged.len());
        assert_eq!(totals["episodes"], sum(|robot| robot.episodes));
        assert_eq!((&totals["queries"], &totals["open_queries"]), (&json!(sum(|robot| robot.answers)), &json!(0)));
        assert!(totals["oracle"]["budget"].as_u64().is_none_or(|budget| sum(|robot| robot.answers) <= budget));
        // Only listening tells anything of the hearing, and each time adds one count.
        assert_eq!(experiment.evidence(), acknowledged.iter().filter(|step| step.contains(" listen ")).count());
        sum(|robot| robot.repeats)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
