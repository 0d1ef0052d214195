//! The sampler against a posterior that is enumerated exactly, and its intervals against truths
//! drawn from the prior.

use rand::RngExt;

use crate::learn::dirichlet::{draw, ln_beta};
use crate::learn::history::History;
use crate::learn::knowledge::Knowledge;
use crate::learn::random::{Purpose, Rng, softmax, stream};
use crate::learn::source::Source;
use crate::learn::*;
use crate::pomdp::{Action, Draft, Model, Observation, Rewards, Space, Spaces, State, Table};

/// A model with one action, in which the state stays and is seen.
fn still(states: u32) -> Model {
    let spaces = Spaces {
        states: Space::counted(states as usize).unwrap(),
        actions: Space::counted(1).unwrap(),
        observations: Space::counted(states as usize).unwrap(),
    };
    let table = Table::from_rows((0..states).map(|state| [(state, 1.0)]));
    let (transitions, observations, rewards) = (table.clone(), table, Rewards::default());
    let start = vec![1.0 / f64::from(states); states as usize];
    Draft { spaces, discount: 0.9, start, transitions, observations, rewards }.check().unwrap()
}

fn unnamed(counts: impl Into<Vec<f64>>) -> Dirichlet {
    Dirichlet { name: String::new(), counts: counts.into(), components: Vec::new() }
}

/// Five states, with a flat Dirichlet for each row: first the transitions, then the observations.
fn blank() -> Prior {
    let keys = [RowKey::Transition, RowKey::Observation].into_iter();
    let keys = keys.flat_map(|kind| (0..5).map(move |state| kind(Action(0), State(state))));
    let rows = keys.enumerate().map(|(at, key)| Row { key, factors: vec![at], outcomes: (0..5).collect() });
    Prior::new(&still(5), vec![unnamed([1.0; 5]); 10], rows.collect())
}

/// Two states, one action and two observations. Dirichlets 0 and 1 are each state's (stay, switch),
/// and Dirichlet 2 is the sensor's (right, wrong) in both.
fn switch(counts: [[f64; 2]; 3]) -> Prior {
    let rows = (0..2).flat_map(|s| {
        [(RowKey::Transition(Action(0), State(s)), s as usize), (RowKey::Observation(Action(0), State(s)), 2)]
            .map(|(key, factor)| Row { key, factors: vec![factor], outcomes: vec![s, 1 - s] })
    });
    Prior::new(&still(2), counts.map(unnamed).into(), rows.collect())
}

fn push(log: &mut MemoryLog, episode: EpisodeKey, step: u32, fact: Fact) {
    log.push(Entry { seq: log.head() + 1, episode, step, fact });
}

fn start(log: &mut MemoryLog) -> EpisodeKey {
    let episode = EpisodeKey(log.head() + 1);
    push(log, episode, 0, Fact::Start { belief: None, learn: true, explore: true });
    episode
}

fn answer(state: State, reliability: f64) -> Fact {
    Fact::Answer { source: String::new(), answer: Some(Answer { states: vec![state], reliability: Some(reliability) }) }
}

fn posterior(prior: &Prior, log: &MemoryLog, window: usize, rng: &mut Rng) -> Posterior {
    let mut knowledge = Knowledge::new(prior, &Settings::default());
    knowledge.history = History::new(window);
    while knowledge.history.cursor < log.head() {
        knowledge.read_on(&Source { log, head: log.head(), prior, reliability: 1.0 }, Vec::new(), false, rng).unwrap();
    }
    knowledge.survey(prior, rng)
}

#[test]
fn the_sampler_matches_an_enumerated_posterior() {
    let given = [[2.0, 1.0], [1.0, 1.5], [3.0, 1.0]];
    // The likelihood of each observation at each step: plain, missing and soft percepts.
    let sensed = [[1.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0], [0.2, 0.8], [0.0, 1.0], [1.0, 0.0]];
    let answers = [(2, 0, 1.0), (5, 1, 0.8)];

    let mut log = MemoryLog::default();
    let episode = start(&mut log);
    for (step, [first, second]) in sensed.into_iter().enumerate() {
        let percept = Percept::Soft(Box::new(Likelihoods { listed: vec![(Observation(0), first)], other: second }));
        push(&mut log, episode, step as u32, Fact::Step { action: Action(0), percept });
    }
    for (step, state, reliability) in answers {
        push(&mut log, episode, step, answer(State(state), reliability));
    }

    // Every path of states and observations, weighted by its Dirichlet-multinomial probability.
    let steps = sensed.len();
    let mut paths = Vec::new();
    for bits in 0..1usize << (2 * steps + 1) {
        let (state, seen) = (|t: usize| bits >> t & 1, |t: usize| bits >> (steps + 1 + t) & 1);
        let (mut counts, mut likelihood) = (given, 1.0f64);
        for t in 0..steps {
            counts[state(t)][state(t) ^ state(t + 1)] += 1.0;
            counts[2][state(t + 1) ^ seen(t)] += 1.0;
            likelihood *= sensed[t][seen(t)];
        }
        for (step, named, right) in answers {
            likelihood *= if state(step as usize) == named as usize { right } else { 1.0 - right };
        }
        paths.push((likelihood.ln() + counts.iter().map(|pair| ln_beta(pair.iter().copied())).sum::<f64>(), counts));
    }
    let weights = softmax(paths.iter().map(|path| path.0));

    let found = posterior(&switch(given), &log, 16_384, &mut stream(1, Purpose::Survey, [0, 0]));
    for (d, estimate) in found.dirichlets.iter().enumerate() {
        let expected = |of: &dyn Fn(f64, f64) -> f64| -> f64 {
            paths.iter().zip(&weights).map(|((_, counts), w)| w * of(counts[d][0], counts[d][0] + counts[d][1])).sum()
        };
        let mean = expected(&|a, n| a / n);
        let variance = expected(&|a, n| a * (a + 1.0) / (n * (n + 1.0))) - mean * mean;
        assert!((estimate.mean[0] - mean).abs() < 0.015, "mean {} against {mean}", estimate.mean[0]);
        let spread = mean * (1.0 - mean) / (estimate.strength + 1.0);
        assert!((spread / variance - 1.0).abs() < 0.08, "variance {spread} against {variance}");
    }
}

fn play(world: &Model, episodes: usize, steps: u32, answered: f64, rng: &mut Rng) -> MemoryLog {
    let mut log = MemoryLog::default();
    for _ in 0..episodes {
        let (episode, mut state) = (start(&mut log), world.start().draw(rng.random()));
        for step in 0..steps {
            if rng.random::<f64>() < answered {
                push(&mut log, episode, step, answer(state, 1.0));
            }
            let (next, seen, _) = world.sample(state, Action(0), rng);
            push(&mut log, episode, step, Fact::Step { action: Action(0), percept: Percept::Seen(seen) });
            state = next;
        }
    }
    log
}

/// The share of 95% intervals that hold the truth, and the number of changes reported, all false.
fn coverage(truths: u64, episodes: usize, steps: u32, answered: f64, window: usize) -> (f64, usize) {
    let prior = switch([[4.0, 1.0], [3.0, 1.0], [4.0, 1.0]]);
    let (mut covered, mut changes) = (0, 0);
    for seed in 0..truths {
        let rng = &mut stream(seed, Purpose::World, [0, 0]);
        let theta = draw(&prior, prior.counts(), rng);
        let found = posterior(&prior, &play(&prior.model(&theta), episodes, steps, answered, rng), window, rng);
        let holds = |(estimate, truth): &(&Estimate, &[f64])| (estimate.low[0]..=estimate.high[0]).contains(&truth[0]);
        covered += found.dirichlets.iter().zip(theta.chunks(2)).filter(holds).count();
        changes += found.changes.len();
    }
    (covered as f64 / (3 * truths) as f64, changes)
}

#[test]
fn intervals_cover_truths_drawn_from_the_prior() {
    let (covered, changes) = coverage(100, 3, 50, 0.04, 1_024);
    assert!((0.90..=0.99).contains(&covered), "{covered}");
    assert_eq!(changes, 0);
}

/// With so small a window, nine tenths of the one long episode are held only as counts.
#[test]
fn intervals_cover_truths_on_histories_far_longer_than_the_window() {
    let (covered, changes) = coverage(50, 1, 10_000, 0.04, 1_024);
    assert!((0.90..=0.99).contains(&covered), "{covered}");
    assert_eq!(changes, 0);
}

#[test]
fn a_flat_prior_stands_and_is_calibrated_where_the_truth_is_drawn_from_it() {
    const TRUTHS: u64 = 30;
    let (prior, mut covered) = (blank(), 0);
    for seed in 0..TRUTHS {
        let rng = &mut stream(seed, Purpose::World, [0, 0]);
        let theta = draw(&prior, prior.counts(), rng);
        let found = posterior(&prior, &play(&prior.model(&theta), 20, 50, 0.2, rng), 2_048, rng);
        assert!(!found.weakened, "seed {seed}");
        let intervals = found.dirichlets.iter().flat_map(|estimate| estimate.low.iter().zip(&estimate.high));
        covered += intervals.zip(&theta).filter(|((low, high), truth)| (*low..=*high).contains(truth)).count();
    }
    let covered = covered as f64 / (TRUTHS as usize * prior.counts().len()) as f64;
    assert!((0.90..=0.99).contains(&covered), "{covered}");
}

#[test]
fn a_flat_prior_is_weakened_only_while_data_with_few_outcomes_count() {
    let (prior, rng) = (blank(), &mut stream(0, Purpose::World, [0, 0]));
    // Each state leads to the next, and shows itself.
    let certain = |outcome| (0..5).map(move |component| f64::from(component == outcome % 5));
    let ring = prior.model(&(1..6).chain(0..5).flat_map(certain).collect::<Vec<_>>());
    let mut log = play(&ring, 40, 20, 0.1, rng);
    let found = posterior(&prior, &log, 2_048, rng);
    assert!(found.weakened);
    let first = &found.dirichlets[0];
    assert!(first.mean[1] > 0.985, "{:?}", first.mean);
    assert!(
        (first.counts.iter().sum::<f64>() - 5.0 - first.evidence).abs() < 1e-6,
        "counts rest on the prior as given"
    );

    let entries = log.entries(1..=log.head()).unwrap();
    for entry in entries.iter().filter(|entry| matches!(entry.fact, Fact::Start { .. })) {
        push(&mut log, entry.episode, 0, Fact::Learn(false));
    }
    let episode = start(&mut log);
    push(&mut log, episode, 0, Fact::Step { action: Action(0), percept: Percept::Seen(Observation(0)) });
    assert!(!posterior(&prior, &log, 2_048, rng).weakened);
}
