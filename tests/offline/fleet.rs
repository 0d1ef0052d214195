//! Episodes with rewards of their own, and units that differ.

use std::sync::Arc;

use medusa::format::{json, task};
use medusa::learn::*;
use medusa::pomdp::{Action, Belief, Model, Observation, State, Task};
use medusa::solve::evaluate;
use medusa::study::worlds;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::guesses::{machine, prior};
use crate::rig::{Rig, wandered};

pub fn task(model: &Model, entries: Value) -> Task {
    task::task(model.spaces(), &json::parse::<Vec<_>>(entries.to_string().as_bytes()).unwrap()).unwrap().unwrap()
}

fn delivery(model: &Model, cell: &str) -> Task {
    let poses = ["north", "east", "south", "west"].map(|heading| format!("{cell}-{heading}"));
    task(
        model,
        json!([{"action": "drop", "reward": -20}, {"action": "drop", "states": poses, "reward": 100, "done": true}]),
    )
}

/// The discounted return of one mission, and whether it was delivered. No reward is reported.
fn deliver(experiment: &mut Experiment, truth: &Model, task: &Task, rng: &mut ChaCha8Rng) -> (f64, bool) {
    let (world, mission) = (task.model(truth), Mission { unit: None, task: Some(Arc::new(task.clone())) });
    let (episode, mut state, mut earned) =
        (experiment.start_mission(mission).unwrap(), truth.start().draw(rng.random()), 0.0);
    for step in 0..200 {
        let action = experiment.advise(episode).unwrap().action;
        let (next, seen, reward) = world.sample(state, action, rng);
        earned += world.discount().powi(step) * reward;
        if world.spaces().states.name(next) == "done" {
            return (earned, true);
        }
        experiment.report(episode, action, seen, None).unwrap();
        state = next;
    }
    (earned, false)
}

#[test]
fn goals_never_seen_before_are_reached_in_a_warehouse() {
    let truth = worlds::named("warehouse").unwrap().truth;
    let settings = Settings { query_rule: QueryRule::Never, candidates: 4, ..Settings::default() };
    let mut experiment = Experiment::new(prior(&truth, json!({"dirichlets": []})), settings).unwrap();
    let (rng, cells) = (&mut ChaCha8Rng::seed_from_u64(0), ["r0c0", "r4c5", "r8c16", "r12c9", "r2c19", "r5c12"]);
    let runs = cells.map(|cell| deliver(&mut experiment, &truth, &delivery(&truth, cell), rng));
    assert!(runs.iter().all(|run| run.1), "{runs:?}");
    // Never delivering earns −50.
    assert!(runs.iter().map(|run| run.0).sum::<f64>() / 6.0 > 0.0, "{runs:?}");
}

#[test]
fn a_task_that_ends_adds_a_state_and_keeps_each_reward() {
    let model = machine(0.1, 0.9);
    let entries = json!([{"action": "run", "next_state": "worn", "reward": 7, "done": true}, {"action": "replace", "reward": -9}]);
    let ended = task(&model, entries).model(&model);
    assert_eq!(ended.spaces().states.names(), ["good", "worn", "done"]);
    assert_eq!(Vec::from_iter(ended.transitions().row(0)), [(0, 0.9), (2, 0.1)]);
    let rewards = [0, 1].map(|action| Vec::from_iter(ended.expected_rewards(Action(action)).iter().map(|&r| r as f32)));
    assert_eq!(rewards, [[1.6, 7.0, 0.0], [-9.0, -9.0, 0.0]]);
}

#[test]
fn each_episode_is_advised_for_its_own_rewards_on_one_posterior() {
    let truth = machine(0.1, 0.9);
    let mut experiment = Experiment::new(prior(&truth, json!({"strength": 1000})), Settings::default()).unwrap();
    let mut advise = |task: Option<Task>| {
        let (belief, mission) = (Some(Belief::certain(State(1))), Mission { unit: None, task: task.map(Arc::new) });
        let start = Fact::Start { belief, seen: None, learn: true, explore: false, dated: true, mission };
        let episode = experiment.start_with(start).unwrap();
        experiment.advise(episode).unwrap().action
    };
    let dear = task(&truth, json!([{"action": "replace", "reward": -500}]));
    assert_eq!([advise(None), advise(Some(dear.clone())), advise(None)], [Action(1), Action(0), Action(1)]);
    let problem = experiment.posterior().problem(&prior(&truth, json!({"strength": 1000})), Some(&dear));
    let earned = evaluate(&dear.model(&truth), &problem, &plan(&problem).policy, 200, 0).mean;
    // Never replacing: 1 a step while it is good, and then −2.
    assert!((earned - (-40.0 + 3.0 / (1.0 - 0.95 * 0.9))).abs() < 2.0, "{earned}");
}

#[test]
fn an_episode_that_goes_on_was_not_where_it_would_have_ended() {
    let truth = worlds::named("tiger").unwrap().truth;
    let ends = task(&truth, json!([{"action": "listen", "state": "tiger-left", "reward": 5, "done": true}]));
    let mut experiment = Experiment::new(prior(&truth, json!({"dirichlets": []})), Settings::default()).unwrap();
    let episode = experiment.start_mission(Mission { unit: None, task: Some(Arc::new(ends)) }).unwrap();
    experiment.report(episode, Action(0), Observation(0), None).unwrap();
    let (likeliest, chance) = experiment.advise(episode).unwrap().belief[0];
    assert!(likeliest == State(1) && chance > 0.9, "{likeliest:?} {chance}");
}

/// Appends episodes of one unit, whose gauge is right so often, with a tenth of the steps answered.
fn work(rig: &mut Rig, unit: &str, gauge: f64, size: (usize, u32), seed: u64) {
    let mut log = wandered(&machine(0.1, gauge), size, 0.1, seed);
    for entry in &mut log {
        if let Fact::Start { mission, .. } = &mut entry.fact {
            mission.unit = Some(unit.into());
        }
    }
    rig.import(&log);
}

fn fleet() -> Rig {
    Rig::new(prior(&machine(0.1, 0.8), json!({"tie": "equal_rows", "learn": ["observations"]})), Settings::default())
}

fn gauge_of(rig: &Rig, unit: &str) -> Estimate {
    rig.learner.snapshot().unit_posterior(&rig.log, unit, &rig.posterior()).unwrap().unwrap().dirichlets.swap_remove(0)
}

#[test]
fn one_worn_unit_stands_out_and_leaves_the_fleet_as_it_is() {
    let mut rig = fleet();
    for round in 0..8 {
        (0..8).for_each(|robot| {
            work(&mut rig, &format!("robot{robot}"), if robot == 5 { 0.6 } else { 0.92 }, (1, 100), 8 * round + robot)
        });
        rig.work();
    }
    let (all, worn, sound) = (rig.posterior(), gauge_of(&rig, "robot5"), gauge_of(&rig, "robot2"));
    // Taken for one, they would give 0.88.
    assert!((all.dirichlets[0].mean[0] - 0.92).abs() < 0.015 && all.changes.is_empty(), "{all:?}");
    assert!(worn.low[0] < 0.6 && 0.6 < worn.high[0] && worn.high[0] < 0.7, "{worn:?}");
    assert!((sound.mean[0] - 0.92).abs() < 0.02, "{sound:?}");
    let units = rig.learner.snapshot().units(&rig.log).unwrap();
    let odd: Vec<&str> = units.iter().filter(|unit| !unit.differences.is_empty()).map(|unit| &*unit.name).collect();
    assert_eq!((odd, units.len(), units[0].steps), (vec!["robot5"], 8, 800));
    assert!(rig.learner.snapshot().unit_posterior(&rig.log, "nobody", &all).unwrap().is_none());

    // After one loud reading, the worn robot has less cause for alarm than a new one, which starts from the fleet.
    let mut alarm = |unit: &str| {
        let mission = Mission { unit: Some(unit.into()), task: None };
        let episode =
            rig.start(Fact::Start { belief: None, seen: None, learn: false, explore: false, dated: true, mission });
        rig.record(episode, 0, Fact::seen(Action(0), Observation(1)));
        rig.learner.advise(episode, &Ask::default()).belief.iter().find(|own| own.0 == State(1)).unwrap().1
    };
    let (worn, new) = (alarm("robot5"), alarm("robot9"));
    assert!((worn - 0.143).abs() < 0.04 && (new - 0.561).abs() < 0.07, "{worn} {new}");
}

#[test]
fn a_change_in_one_unit_is_that_unit_s() {
    let mut rig = fleet();
    for round in 0..16 {
        let gauge = |robot| if robot == 1 && round >= 9 { 0.55 } else { 0.92 };
        (0..4).for_each(|robot| {
            work(&mut rig, &format!("robot{robot}"), gauge(robot), (1, 100), 100 + 4 * round + robot)
        });
        rig.work();
    }
    let (all, units) = (rig.posterior(), rig.learner.snapshot().units(&rig.log).unwrap());
    assert!((all.dirichlets[0].mean[0] - 0.92).abs() < 0.02 && all.changes.is_empty(), "{all:?}");
    assert_eq!(Vec::from_iter(units.iter().map(|unit| unit.changes.len())), [1, 0, 0, 0]);
    assert!((gauge_of(&rig, "robot1").mean[0] - 0.55).abs() < 0.06);
}

#[test]
fn users_who_all_differ_are_pooled_with_intervals_that_hold() {
    let (mut rig, mut rng) = (fleet(), ChaCha8Rng::seed_from_u64(0));
    let gauges: Vec<f64> = (0..200).map(|_| 1.0 - 0.45 * rng.random::<f64>().powi(2)).collect();
    gauges.iter().zip(0..).for_each(|(&gauge, user)| work(&mut rig, &format!("user{user}"), gauge, (1, 60), user));
    rig.work();
    let (fleet, mut snapshot) = (rig.posterior(), rig.learner.snapshot());
    let (mut own, mut pooled, mut covered) = (0.0, 0.0, 0);
    for (user, gauge) in gauges.iter().enumerate().take(100) {
        let found = snapshot
            .unit_posterior(&rig.log, &format!("user{user}"), &fleet)
            .unwrap()
            .unwrap()
            .dirichlets
            .swap_remove(0);
        (own, pooled) = (own + (found.mean[0] - gauge).powi(2), pooled + (fleet.dirichlets[0].mean[0] - gauge).powi(2));
        covered += u32::from((found.low[0]..=found.high[0]).contains(gauge));
    }
    assert!(own < 0.3 * pooled && covered >= 88, "{own} against {pooled}, with {covered} covered");
}

#[test]
fn a_huge_model_is_filtered_and_learned_as_a_small_one_is() {
    let ring = |states: usize, forward: f64| {
        let rows = (0..states).map(|s| {
            format!(
                "T: go : {s} : {} {forward}\nT: go : {s} : {s} {}\nO: go : {s} : {} 0.85\n",
                (s + 1) % states,
                1.0 - forward,
                s % 3
            )
        });
        let head = format!(
            "discount: 0.9\nvalues: reward\nstates: {states}\nactions: go\nobservations: 3\nstart: 0\nO: go : * : * 0.075\n"
        );
        medusa::format::read_model(&(head + &rows.collect::<String>())).unwrap()
    };
    // No episode comes round, so the steps are the same in both.
    let log = wandered_ring(&ring(300, 0.6));
    let [small, huge] = [300, 6_000].map(|states| {
        let spec = json!({"tie": "equal_rows", "strength": 5, "unseen": 0, "learn": ["transitions"]});
        let mut rig = Rig::new(prior(&ring(states, 0.9), spec), Settings { candidates: 2, ..Settings::default() });
        rig.import(&log);
        let score = rig.learner.snapshot().held_out(&rig.log).unwrap().unwrap();
        (rig.posterior().dirichlets.swap_remove(0), score)
    });
    assert!(
        (small.0.mean[0] - 0.6).abs() < 0.05 && (small.0.mean[0] - huge.0.mean[0]).abs() < 0.01,
        "{small:?} {huge:?}"
    );
    assert!((small.0.low[0] - huge.0.low[0]).abs() < 0.015 && (small.1 - huge.1).abs() < 2.0, "{small:?} {huge:?}");
}

fn wandered_ring(world: &Model) -> Vec<Entry> {
    let (mut rng, mut log) = (ChaCha8Rng::seed_from_u64(0), Vec::new());
    for steps in [400, 100, 100, 100, 100, 100] {
        let (episode, mut state) = (EpisodeKey(log.len() as u64 + 1), State(0));
        let mut push = |step, fact| log.push(Entry { seq: log.len() as u64 + 1, episode, step, fact });
        push(0, Fact::START);
        for step in 0..steps {
            let (next, seen, _) = world.sample(state, Action(0), &mut rng);
            push(step, Fact::seen(Action(0), seen));
            if step % 60 == 59 {
                push(step + 1, Fact::state(next));
            }
            state = next;
        }
    }
    log
}

#[test]
fn open_episodes_keep_their_beliefs_within_a_bound_and_lose_nothing() {
    let text = "discount: 0.9\nvalues: reward\nstates: 20000\nactions: go\nobservations: 2\nstart include: 0 1\n\
                T: go identity\nO: go : * : 0 1\nO: go : 1\n0.25 0.75\n";
    let model = medusa::format::read_model(text).unwrap();
    let mut experiment = Experiment::new(prior(&model, json!({"dirichlets": []})), Settings::default()).unwrap();
    let begin = |_| {
        let start = Fact::Start {
            belief: None,
            seen: None,
            learn: false,
            explore: false,
            dated: true,
            mission: Mission::PLAIN,
        };
        let episode = experiment.start_with(start).unwrap();
        experiment.report(episode, Action(0), Observation(0), None).unwrap();
        episode
    };
    // All their beliefs would take 640 MB.
    let episodes: Vec<_> = (0..400).map(begin).collect();
    assert!(experiment.learner().bytes() < 300 << 20, "{}", experiment.learner().bytes());
    for episode in [episodes[0], episodes[399]] {
        assert!((experiment.advise(episode).unwrap().belief[0].1 - 0.8).abs() < 1e-6);
    }
}
