//! The sampler against a posterior that is enumerated exactly, and its intervals against truths
//! drawn from the prior.

use rand::RngExt;

use crate::learn::data::Source;
use crate::learn::inference::Inference;
use crate::learn::prior::dirichlet::ln_beta;
use crate::learn::random::{Purpose, Rng, softmax, stream};
use crate::learn::*;
use crate::pomdp::{Action, Draft, Model, Observation, Rewards, Space, Spaces, State, Table};

/// A model in which the state stays and is seen.
fn still(states: u32, actions: usize) -> Model {
    let spaces = Spaces::new(
        Space::counted(states as usize).unwrap(),
        Space::counted(actions).unwrap(),
        Space::counted(states as usize).unwrap(),
    );
    let table = Table::from_rows((0..actions).flat_map(|_| 0..states).map(|state| [(state, 1.0)]));
    let (transitions, observations, rewards) = (table.clone(), table, Rewards::default());
    let start = vec![1.0 / f64::from(states); states as usize];
    Draft { spaces, discount: 0.9, start, transitions, observations, rewards }.check().unwrap()
}

fn unnamed(counts: impl Into<Vec<f64>>) -> Dirichlet {
    Dirichlet { counts: counts.into(), ..Dirichlet::default() }
}

/// Five states, with a flat Dirichlet for each row: first the transitions, then the observations.
fn blank() -> Prior {
    let keys = [RowKey::Transition, RowKey::Observation].into_iter();
    let keys = keys.flat_map(|kind| (0..5).map(move |state| kind(Action(0), State(state))));
    let rows = keys.enumerate().map(|(at, key)| Row { key, factors: vec![at], outcomes: (0..5).collect() });
    Prior::new(&still(5, 1), vec![unnamed([1.0; 5]); 10], rows.collect())
}

/// Two states, one action and two observations. Dirichlets 0 and 1 are each state's (stay, switch),
/// and Dirichlet 2 is the sensor's (right, wrong) in both.
fn switch(counts: [[f64; 2]; 3]) -> Prior {
    let rows = (0..2).flat_map(|s| {
        [(RowKey::Transition(Action(0), State(s)), s as usize), (RowKey::Observation(Action(0), State(s)), 2)]
            .map(|(key, factor)| Row { key, factors: vec![factor], outcomes: vec![s, 1 - s] })
    });
    Prior::new(&still(2, 1), counts.map(unnamed).into(), rows.collect())
}

fn push(log: &mut MemoryLog, episode: EpisodeKey, step: u32, fact: Fact) {
    log.push(Entry { seq: log.head() + 1, episode, step, fact });
}

fn start(log: &mut MemoryLog) -> EpisodeKey {
    let episode = EpisodeKey(log.head() + 1);
    push(log, episode, 0, Fact::START);
    episode
}

fn answer(state: State, reliability: f64) -> Fact {
    Fact::Answer {
        source: String::new(),
        answer: Some(Answer { states: vec![state], action: None, reliability: Some(reliability) }),
    }
}

fn posterior(prior: &Prior, log: &MemoryLog, window: usize, rng: &mut Rng) -> Posterior {
    let (mut inference, prior) = (Inference::new(prior, &Settings::default(), window), prior.extended());
    while inference.history.cursor < log.head() {
        inference.update(&Source { log, head: log.head(), prior, reliability: 1.0 }, Vec::new(), false, rng).unwrap();
    }
    inference.summarise(prior, rng)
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
        push(&mut log, episode, step as u32, Fact::Step { action: Action(0), percept, reward: None, done: false });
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

    let found = posterior(&switch(given), &log, 16_384, &mut stream(1, Purpose::Summary, [0, 0]));
    for (d, estimate) in found.dirichlets.iter().enumerate() {
        let expected = |of: &dyn Fn(f64, f64) -> f64| -> f64 {
            paths.iter().zip(&weights).map(|((_, counts), w)| w * of(counts[d][0], counts[d][0] + counts[d][1])).sum()
        };
        let mean = expected(&|a, n| a / n);
        let variance = expected(&|a, n| a * (a + 1.0) / (n * (n + 1.0))) - mean * mean;
        assert!((estimate.mean[0] - mean).abs() < 0.015, "mean {} against {mean}", estimate.mean[0]);
        let spread = mean * (1.0 - mean) / (estimate.matched.iter().sum::<f64>() + 1.0);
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
            let action = Action(rng.random_range(0..world.spaces().actions.count() as u32));
            let (next, seen, _) = world.sample(state, action, rng);
            push(&mut log, episode, step, Fact::seen(action, seen));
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
        let theta = prior.draw(rng);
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
    let covered = coverage_of(&blank(), 30, |world, rng| play(world, 20, 50, 0.2, rng), 2_048);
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
    push(&mut log, episode, 0, Fact::seen(Action(0), Observation(0)));
    assert!(!posterior(&prior, &log, 2_048, rng).weakened);
}

/// Three states and three actions, each row with its own Dirichlet, in which one transition is rare.
fn several_actions() -> Prior {
    let (mut dirichlets, mut rows) = (Vec::new(), Vec::new());
    for (action, state) in (0..3).flat_map(|action| (0..3).map(move |state| (Action(action), State(state)))) {
        let from = |first: u32| (0..3).map(|at| (first + at) % 3).collect();
        let keys = [RowKey::Transition(action, state), RowKey::Observation(action, state)];
        for (key, counts, outcomes) in
            [(keys[0], [6.0, 3.0, 0.1], from(state.0 + action.0)), (keys[1], [8.0, 1.5, 1.0], from(state.0))]
        {
            rows.push(Row { key, factors: vec![dirichlets.len()], outcomes });
            dirichlets.push(unnamed(counts));
        }
    }
    Prior::new(&still(3, 3), dirichlets, rows)
}

#[test]
fn intervals_cover_truths_with_several_actions_rare_outcomes_and_long_histories() {
    for (truths, episodes, window) in [(12, 20, 16_384), (6, 200, 2_048)] {
        let covered =
            coverage_of(&several_actions(), truths, |world, rng| play(world, episodes, 100, 0.03, rng), window);
        assert!((0.90..=0.99).contains(&covered), "{episodes} episodes: {covered}");
    }
}

/// Truths are drawn about a guess whose trust is learned, with a strength that the learner is not told.
#[test]
fn intervals_cover_truths_where_trust_is_learned() {
    let (stated, mut covered, mut all) = (several_actions(), 0, 0);
    let guessed = |own: &Dirichlet| Dirichlet {
        counts: own.counts.iter().map(|count| count.powi(2)).collect(),
        trust: Trust::Learned,
        ..own.clone()
    };
    let prior =
        Prior::new(stated.mean_model(), stated.dirichlets().iter().map(guessed).collect(), stated.rows().to_vec());
    for seed in 0..12 {
        let rng = &mut stream(seed, Purpose::World, [0, 0]);
        let theta = stated.draw(rng);
        let found = posterior(&prior, &play(&stated.model(&theta), 20, 100, 0.05, rng), 16_384, rng);
        let intervals = found.dirichlets.iter().flat_map(|estimate| estimate.low.iter().zip(&estimate.high));
        covered += intervals.zip(&theta).filter(|((low, high), truth)| (*low..=*high).contains(truth)).count();
        all += theta.len();
    }
    assert!((0.90..=0.99).contains(&(covered as f64 / all as f64)), "{covered} of {all}");
}

#[test]
fn the_upper_limit_of_a_rare_transition_hardly_depends_on_the_seed() {
    let (prior, rng) = (several_actions(), &mut stream(0, Purpose::World, [0, 0]));
    let without_rare: Vec<f64> = prior.counts().iter().map(|&count| if count < 0.5 { 0.0 } else { count }).collect();
    let log = play(&prior.model(&prior.normalised(&without_rare)), 30, 100, 0.03, rng);
    let limits = [0, 1, 2, 3].map(|seed| posterior(&prior, &log, 16_384, &mut stream(seed, Purpose::Summary, [0, 0])));
    for dirichlet in (0..prior.dirichlets().len()).step_by(2) {
        let highs = limits.each_ref().map(|found| found.dirichlets[dirichlet].high[2]);
        assert!(highs.into_iter().fold(0.0, f64::max) < 3.0 * highs.into_iter().fold(1.0, f64::min), "{highs:?}");
    }
}

/// The share of all components' 95% intervals that hold truths drawn from the prior.
fn coverage_of(prior: &Prior, truths: u64, log: impl Fn(&Model, &mut Rng) -> MemoryLog, window: usize) -> f64 {
    let covered = (0..truths).map(|seed| {
        let rng = &mut stream(seed, Purpose::World, [0, 0]);
        let theta = prior.draw(rng);
        let found = posterior(prior, &log(&prior.model(&theta), rng), window, rng);
        assert!(!found.weakened && found.changes.is_empty(), "seed {seed}");
        let intervals = found.dirichlets.iter().flat_map(|estimate| estimate.low.iter().zip(&estimate.high));
        intervals.zip(&theta).filter(|((low, high), truth)| (*low..=*high).contains(truth)).count()
    });
    covered.sum::<usize>() as f64 / (truths as usize * prior.counts().len()) as f64
}
