//! The learner's handling of single facts: late, wrong, soft, impossible and withdrawn.

use std::sync::Arc;

use medusa::learn::*;
use medusa::pomdp::{Action, Belief, Observation, State};
use medusa::study::worlds;

use crate::rig::{Rig, played};

const LISTEN: Action = Action(0);
const LEFT: State = State(0);
const RIGHT: State = State(1);
const METHODS: [Method; 2] = [Method::Smoothed, Method::Classic];

fn robot_in(world: &str, settings: Settings) -> Rig {
    Rig::new(worlds::named(world).unwrap().prior, Settings { candidates: 6, ..settings })
}

fn tiger(method: Method) -> Rig {
    robot_in("tiger", Settings { method, unanswered_rate: 0.0, ..Settings::default() })
}

fn start_with(robot: &mut Rig, belief: Option<Belief>, learn: bool, explore: bool) -> EpisodeKey {
    let episode = EpisodeKey(robot.log.head() + 1);
    robot.record(
        episode,
        0,
        Fact::Start { belief, seen: None, learn, explore, dated: true, mission: Default::default() },
    );
    episode
}

fn says(source: &str, states: &[State], reliability: Option<f64>) -> Fact {
    Fact::Answer { source: source.into(), answer: Some(Answer { states: states.into(), action: None, reliability }) }
}

fn hears(side: u32) -> Fact {
    Fact::seen(LISTEN, Observation(side))
}

/// An episode of listening, in which `left` steps hear left and then `right` steps hear right.
fn listen(robot: &mut Rig, left: u32, right: u32) -> EpisodeKey {
    let episode = start_with(robot, None, true, true);
    (0..left + right).for_each(|step| robot.record(episode, step, hears(u32::from(step >= left))));
    episode
}

/// The counts of hearing right and wrong that the data have added, to the nearest tenth.
fn heard(robot: &Rig) -> [f64; 2] {
    let counts = &robot.posterior().dirichlets[0].counts;
    [0, 1].map(|at| ((counts[at] - 1.0) * 10.0).round() / 10.0)
}

fn advice(robot: &mut Rig, episode: EpisodeKey, allowed: Option<&[Action]>) -> Advice {
    robot.work();
    robot.learner.advise(episode, &Ask { allowed, ..Ask::default() })
}

#[test]
fn late_corrected_and_retracted_answers_count_once() {
    for method in METHODS {
        let mut robot = tiger(method);
        let episode = listen(&mut robot, 8, 2);
        robot.learner.close(episode);
        listen(&mut robot, 0, 0);
        for (state, expected) in [(LEFT, [8.0, 2.0]), (LEFT, [8.0, 2.0]), (RIGHT, [2.0, 8.0])] {
            (0..=10).rev().for_each(|step| robot.record(episode, step, says("rig", &[state], Some(1.0))));
            assert_eq!(heard(&robot), expected, "{method:?}");
        }
        (0..=10).for_each(|step| robot.record(episode, step, Fact::Answer { source: "rig".into(), answer: None }));
        robot.record(episode, 0, says("person", &[LEFT], Some(1.0)));
        assert_eq!(heard(&robot), [8.0, 2.0], "{method:?}");
    }
}

#[test]
fn an_excluded_episode_leaves_no_trace_and_can_come_back() {
    for method in METHODS {
        let mut robot = tiger(method);
        let episodes = [(9, 1), (100, 600)].map(|(left, right)| {
            let episode = start_with(&mut robot, Some(Belief::certain(LEFT)), true, true);
            (0..left + right).for_each(|step| robot.record(episode, step, hears(u32::from(step >= left))));
            (0..left + right).step_by(20).for_each(|step| robot.record(episode, step, says("", &[LEFT], Some(1.0))));
            episode
        });
        robot.record(episodes[1], 0, Fact::Learn(false));
        assert_eq!(heard(&robot), [9.0, 1.0], "{method:?}");
        assert!(robot.posterior().changes.is_empty());
        robot.record(episodes[1], 0, Fact::Learn(true));
        assert!(heard(&robot)[1] > 400.0, "{method:?}");
    }
}

#[test]
fn facts_far_older_than_the_window_can_still_be_changed() {
    for method in METHODS {
        let settings = Settings { method, decay: Some(1.0), unanswered_rate: 0.0, ..Settings::default() };
        let mut robot = robot_in("tiger", settings);
        let mut append = |episode, step, fact| robot.log.push(Entry { seq: robot.log.head() + 1, episode, step, fact });
        let episodes: Vec<_> = (0..1_500).map(|index| EpisodeKey(1 + 102 * index)).collect();
        for &episode in &episodes {
            append(episode, 0, Fact::START);
            append(episode, 0, says("", &[LEFT], Some(1.0)));
            (0..100).for_each(|step| append(episode, step, hears(u32::from(step >= 80))));
        }
        robot.learner.skip_to(robot.log.head());
        robot.record(episodes[0], 0, says("", &[RIGHT], Some(1.0)));
        robot.record(episodes[1], 0, Fact::Learn(false));
        assert_eq!(heard(&robot), [1_498.0 * 80.0 + 20.0, 1_498.0 * 20.0 + 80.0], "{method:?}");
    }
}

#[test]
fn a_change_that_old_bad_episodes_caused_goes_with_them() {
    let mut robot = tiger(Method::Smoothed);
    let mut bad = Vec::new();
    for index in 0..280 {
        let episode = EpisodeKey(robot.log.head() + 1);
        let mut append = |step, fact| robot.log.push(Entry { seq: robot.log.head() + 1, episode, step, fact });
        append(
            0,
            Fact::Start {
                belief: Some(Belief::certain(LEFT)),
                seen: None,
                learn: true,
                explore: true,
                dated: true,
                mission: Default::default(),
            },
        );
        let (steps, wrong) = if (4..8).contains(&index) { (2_000, 2) } else { (500, 10) };
        (0..steps).for_each(|step| append(step, hears(u32::from(step % wrong == 0))));
        bad.extend((wrong == 2).then_some(episode));
    }
    robot.learner.skip_to(robot.log.head());
    robot.work();
    assert!(!robot.learner.progress().changes.is_empty());
    bad.into_iter().for_each(|episode| robot.record(episode, 0, Fact::Learn(false)));
    assert!(robot.posterior().changes.is_empty());
}

#[test]
fn one_wrong_answer_does_not_turn_the_model_round() {
    let mut robot = tiger(Method::Smoothed);
    for (left, right, state) in [(6, 1, LEFT), (1, 6, RIGHT), (7, 1, LEFT), (40, 5, RIGHT)] {
        let episode = listen(&mut robot, left, right);
        robot.record(episode, 1, says("", &[state], None));
    }
    let hearing = robot.posterior().dirichlets[0].mean[0];
    assert!((0.8..0.92).contains(&hearing), "{hearing}");
}

#[test]
fn a_few_answers_free_a_long_history_from_its_mirror_image() {
    for state in [LEFT, RIGHT] {
        let mut robot = tiger(Method::Smoothed);
        let episodes: Vec<_> = (0..60).map(|_| listen(&mut robot, 17, 3)).collect();
        episodes[..3].iter().for_each(|&episode| robot.record(episode, 5, says("", &[state], None)));
        let hearing = robot.posterior().dirichlets[0].mean[0];
        assert!((hearing - if state == LEFT { 0.85 } else { 0.15 }).abs() < 0.01, "{hearing}");
    }
}

#[test]
fn mirror_images_are_not_averaged_but_both_are_in_the_interval() {
    let mut robot = tiger(Method::Smoothed);
    (0..20).for_each(|_| _ = listen(&mut robot, 17, 3));
    let Estimate { mean, low, high, .. } = &robot.posterior().dirichlets[0];
    assert!((mean[0].max(mean[1]) - 0.85).abs() < 0.01 && low[0] < 0.15 && high[0] > 0.85, "{mean:?} {low:?} {high:?}");
}

#[test]
fn unreliable_answers_and_sets_move_the_belief_by_bayes_rule() {
    let mut robot = tiger(Method::Smoothed);
    let episode = listen(&mut robot, 0, 0);
    let mut belief_after = |fact| {
        robot.record(episode, 0, fact);
        let belief = advice(&mut robot, episode, None).belief;
        (belief.iter().find(|entry| entry.0 == LEFT).unwrap().1 * 1e3).round() / 1e3
    };
    assert_eq!(belief_after(says("a", &[LEFT, RIGHT], None)), 0.5);
    assert_eq!(belief_after(says("a", &[LEFT], Some(0.75))), 0.75);
    assert_eq!(belief_after(says("b", &[LEFT], Some(0.75))), 0.9);
    assert_eq!(belief_after(says("b", &[RIGHT], Some(0.9))), 0.25);
    assert_eq!(belief_after(Fact::Answer { source: "b".into(), answer: None }), 0.75);
}

#[test]
fn one_hot_likelihoods_equal_the_plain_observation() {
    for method in METHODS {
        let [plain, soft] = [false, true].map(|soft| {
            let mut robot = robot_in("tiger", Settings { method, ..Settings::default() });
            let episode = listen(&mut robot, 0, 0);
            for step in 0..30 {
                let side = Observation(u32::from(step % 5 == 0));
                let one_hot = Percept::Soft(Box::new(Likelihoods { listed: vec![(side, 0.3)], other: 0.0 }));
                robot.record(
                    episode,
                    step,
                    Fact::Step {
                        done: false,
                        action: LISTEN,
                        percept: if soft { one_hot } else { Percept::Seen(side) },
                        reward: None,
                    },
                );
            }
            (advice(&mut robot, episode, None), robot.posterior())
        });
        assert_eq!(plain, soft);
    }
}

#[test]
fn impossible_facts_warn_and_the_belief_recovers() {
    for method in METHODS {
        let prior = worlds::named("hide").unwrap().prior;
        let spaces = prior.mean_model().spaces();
        let state = |name| spaces.states.find(name).unwrap();
        let mut robot = robot_in("hide", Settings { method, planner: Planner::Qmdp, ..Settings::default() });
        let episode = start_with(&mut robot, None, true, true);
        let caught = Fact::seen(Action(0), Observation(21));
        let far = state("robot9-person3");
        for (step, fact, warning, likeliest) in [
            (0, caught, Warning::ImpossibleObservation, state("caught")),
            (1, says("", &[far], None), Warning::ImpossibleAnswer, far),
        ] {
            let entry = Entry { seq: robot.log.head() + 1, episode, step, fact };
            assert_eq!(robot.learner.observe(&entry), [warning]);
            robot.log.push(entry);
            assert_eq!(advice(&mut robot, episode, None).belief[0].0, likeliest);
        }
        assert!(robot.posterior().dirichlets.iter().flat_map(|d| &d.mean).all(|p| p.is_finite()));
    }
}

#[test]
fn tiny_and_huge_counts_give_finite_results() {
    let world = worlds::named("tiger").unwrap();
    for (method, count) in METHODS.into_iter().flat_map(|method| [1e-9, 1e-3, 1e12].map(|count| (method, count))) {
        let dirichlets = vec![Dirichlet { counts: vec![count; 2], ..world.prior.dirichlets()[0].clone() }];
        let prior = Arc::new(Prior::new(&world.truth, dirichlets, world.prior.rows().to_vec()));
        let mut robot =
            medusa::study::Robot::new(prior, Settings { method, query_rule: QueryRule::Lost, ..Settings::default() });
        robot.play(&world.truth, 60);
        let weight: f64 = robot.experiment.learner().candidates().iter().map(|candidate| candidate.weight).sum();
        assert!((weight - 1.0).abs() < 1e-9, "{method:?} {count}");
        let Estimate { low, mean, high, .. } = &robot.experiment.posterior().dirichlets[0];
        assert!(low[0] <= mean[0] && mean[0] <= high[0], "{method:?} {count}");
    }
}

#[test]
fn advice_keeps_to_allowed_actions_and_never_explores_risky_ones() {
    let doors = [Action(1), Action(2)];
    for action_rule in [ActionRule::Sample, ActionRule::Highest, ActionRule::Boltzmann] {
        // Of only six candidates, all would take one mirror image in one draw of 32.
        let settings = Settings { action_rule, never_explore: doors.into(), ..Settings::default() };
        let mut robot = Rig::new(worlds::named("tiger").unwrap().prior, settings);
        for _ in 0..10 {
            // Some candidates hear well and would now open a door, but they disagree about which.
            let episode = listen(&mut robot, 2, 0);
            assert_eq!(advice(&mut robot, episode, None).action, LISTEN);
            assert!(doors.contains(&advice(&mut robot, episode, Some(&doors)).action));
            robot.record(episode, 0, Fact::Learn(false));
        }
    }
}

#[test]
fn values_wait_for_candidates_that_reflect_all_data() {
    let mut robot = robot_in("tiger", Settings::default());
    robot.import(&played("tiger", Settings { budget: Some(20), ..Settings::default() }, 5, 100));
    let episode = start_with(&mut robot, Some(Belief::certain(LEFT)), false, false);
    // One step is too little to make a job due.
    listen(&mut robot, 1, 0);
    robot.learner.refresh();
    assert!(!robot.learner.is_fresh());
    robot.work();
    assert!(robot.learner.is_fresh() && robot.learner.lag(501) == 0);
    let values = robot.learner.values(episode);
    assert_eq!(values.iter().map(|value| value.chance_best.round()).collect::<Vec<_>>(), [0.0, 0.0, 1.0]);
    assert!((values[2].value - values[1].value - 110.0).abs() < 1e-3);
    assert!(robot.learner.job().is_none(), "an idle learner has no work");
}

#[test]
fn a_learner_resumes_from_its_cache_or_from_the_log_alone() {
    for method in METHODS {
        let mut robot = tiger(method);
        let episode = listen(&mut robot, 0, 0);
        (0..600).for_each(|step| robot.record(episode, step, hears(u32::from(step % 6 == 0))));
        (0..=600).step_by(10).for_each(|step| robot.record(episode, step, says("", &[LEFT], Some(1.0))));
        let cache = robot.learner.checkpoint().cache;
        for cache in [Some(&cache[..]), Some(&cache[1..]), None] {
            let settings = Settings { method, unanswered_rate: 0.0, ..Settings::default() };
            robot.learner = Learner::new(worlds::named("tiger").unwrap().prior, settings, robot.log.head(), cache);
            let tail = robot.log.spans(&[Span { episode, steps: 590..=600 }], robot.log.head()).unwrap();
            robot.learner.open(&tail).unwrap();
            assert_eq!(advice(&mut robot, episode, None).belief, [(LEFT, 1.0)]);
            assert_eq!(heard(&robot), [500.0, 100.0], "{method:?}");
        }
    }
}
