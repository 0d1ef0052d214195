//! What the learner says of itself is true, and follows from the facts alone.

use std::sync::Arc;

use medusa::format::prior::{Lessons, carry_over};
use medusa::format::read_model;
use medusa::learn::*;
use medusa::pomdp::{Action, Observation};
use medusa::study::{Knowledge, Robot, hide_numbers, worlds};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::guesses::{machine, prior};
use crate::rig::{Rig, played, wandered};

fn tiger(settings: Settings) -> Rig {
    Rig::new(worlds::named("tiger").unwrap().prior, settings)
}

fn unfelt() -> Settings {
    Settings { reward_evidence: false, ..Settings::default() }
}

fn tiger_log(hearing: f64, shape: (usize, u32), answered: f64, seed: u64) -> Vec<Entry> {
    wandered(&worlds::named("tiger").unwrap().prior.model(&[hearing, 1.0 - hearing]), shape, answered, seed)
}

fn episodes(log: &[Entry]) -> Vec<EpisodeKey> {
    log.iter().filter(|entry| matches!(entry.fact, Fact::Start { .. })).map(|entry| entry.episode).collect()
}

#[test]
fn the_same_facts_give_the_same_posterior_and_verdict_by_any_path() {
    for seed in 0..6 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        // So few steps that it is clearly not enough, or so many that it clearly is.
        let (shape, answered) = ([(3, 25), (100, 50), (2, 3_000)][seed as usize % 3], rng.random_range(0.03..0.1));
        let (prior, log) = match seed < 3 {
            true => (worlds::named("tiger").unwrap().prior, tiger_log(0.85, shape, answered, seed)),
            false => (prior(&machine(0.05, 0.95), json!({})), wandered(&machine(0.1, 0.8), shape, answered, seed)),
        };
        let [mut live, mut imported, mut restarted, mut reconsidered] =
            [(); 4].map(|()| Rig::new(prior.clone(), Settings::default()));
        for Entry { episode, step, fact, .. } in log.clone() {
            live.record(episode, step, fact.clone());
            restarted.record(episode, step, fact);
            if rng.random_ratio(3, log.len() as u32) {
                restarted.restart(rng.random());
            }
        }
        imported.import(&log);
        reconsidered.import(&log);
        for learn in [false, true] {
            episodes(&log).into_iter().for_each(|episode| reconsidered.append(episode, 0, Fact::Learn(learn)));
            assert!(reconsidered.learner.lag(0) > 0 && !reconsidered.learner.progress().enough);
            assert_eq!(reconsidered.progress().obstacles.contains(&Obstacle::Untouched), !learn || shape.0 == 3);
        }
        let (expected, enough) = (live.posterior(), live.progress().enough);
        assert_eq!(enough, shape.0 != 3, "seed {seed}: {:?}", live.progress());
        for (path, mut rig) in [imported, restarted, reconsidered].into_iter().enumerate() {
            assert_eq!(rig.progress().enough, enough, "seed {seed}, path {path}: {:?}", rig.progress());
            for (found, expected) in rig.posterior().dirichlets.iter().zip(&expected.dirichlets) {
                let gaps = [(&found.mean, &expected.mean), (&found.low, &expected.low), (&found.high, &expected.high)];
                let width = expected.high[0] - expected.low[0];
                assert!(
                    gaps.iter().all(|(a, b)| (a[0] - b[0]).abs() < 0.3 * width),
                    "seed {seed}, path {path}: {found:?} {expected:?}"
                );
            }
        }
    }
}

#[test]
fn a_long_episode_that_is_put_back_is_learned_as_before() {
    for steps in [30_000, 150_000] {
        let mut rig = tiger(unfelt());
        rig.import(&tiger_log(0.85, (1, steps), 0.01, 0));
        for learn in [false, true] {
            rig.record(EpisodeKey(1), 0, Fact::Learn(learn));
            let hearing = rig.posterior().dirichlets[0].mean[0];
            assert!((hearing - if learn { 0.85 } else { 0.5 }).abs() < 0.01, "{steps} steps: {hearing}");
        }
    }
}

#[test]
fn what_is_carried_over_keeps_its_doubts_and_gives_way() {
    let parent = worlds::named("tiger").unwrap().prior;
    let child = |log: Vec<Entry>| {
        let mut rig = tiger(unfelt());
        rig.import(&log);
        Rig::new(Arc::new(carry_over(&parent, &Lessons::of(&parent, &rig.posterior())).unwrap()), unfelt())
    };
    let Estimate { low, high, .. } = &child(tiger_log(0.85, (20, 100), 0.0, 0)).posterior().dirichlets[0];
    assert!(low[0] < 0.15 && high[0] > 0.85, "{low:?} {high:?}");

    for (hearing, widest) in [(0.85, 0.025), (0.65, 0.2)] {
        let mut rig = child(tiger_log(0.85, (100, 100), 0.05, 1));
        rig.import(&tiger_log(hearing, (6, 100), 0.1, 2));
        let Estimate { low, high, .. } = &rig.posterior().dirichlets[0];
        assert!((low[0]..high[0]).contains(&hearing) && high[0] - low[0] < widest, "{hearing}: {low:?} {high:?}");
    }
}

/// Listens for so many steps in new episodes, and returns the steps at which it was asked.
fn asked_at(rig: &mut Rig, steps: u32, mut spent: u64) -> Vec<u32> {
    let (mut asked, mut episode) = (Vec::new(), EpisodeKey(0));
    for step in 0..steps {
        if step % 4 == 0 {
            rig.learner.close(episode);
            episode = rig.start(Fact::START);
        }
        rig.work();
        if rig.learner.advise(episode, &Ask { allowed: None, may_query: true, spent }).query.is_some() {
            asked.push(step);
            spent += 1;
        }
        rig.record(episode, step % 4, Fact::seen(Action(0), Observation(u32::from(step % 7 == 0))));
    }
    asked
}

#[test]
fn an_import_neither_hastens_queries_nor_leaves_the_verdict_behind() {
    let mut rig = tiger(Settings { budget: Some(50), ..unfelt() });
    assert!(!rig.progress().enough);
    rig.import(&tiger_log(0.85, (1_000, 100), 0.01, 0));
    assert!(rig.learner.progress().obstacles.contains(&Obstacle::Unread));
    let progress = rig.progress();
    assert!(progress.enough && progress.regret < 0.5 && (progress.value - 19.4).abs() < 1.5, "{progress:?}");
    assert!(asked_at(&mut rig, 30, 0).len() < 10);
}

#[test]
fn audits_go_on_through_restarts() {
    let audits = (0..8).map(|seed| {
        let mut rig = tiger(Settings { seed, candidates: 6, ..unfelt() });
        rig.import(&tiger_log(0.85, (10, 100), 0.1, seed));
        let spell = |_| {
            rig.restart(true);
            asked_at(&mut rig, 500, 20).len()
        };
        (0..4).map(spell).sum::<usize>()
    });
    let audits: usize = audits.sum();
    assert!((4..40).contains(&audits), "{audits}");
}

#[test]
fn steps_that_teach_nothing_are_never_enough() {
    let world = worlds::named("tiger").unwrap();
    let blank = Arc::new(hide_numbers(&world.truth, Knowledge::Blank));
    for (prior, action, learn) in [(blank, 0, false), (world.prior, 1, true)] {
        let mut rig = Rig::new(prior, Settings::default());
        let episode = rig.start(Fact::Start {
            belief: None,
            seen: None,
            learn,
            explore: true,
            dated: true,
            mission: Default::default(),
        });
        (0..400).for_each(|step| rig.record(episode, step, Fact::seen(Action(action), Observation(step % 2))));
        for _ in 0..2 {
            assert!(rig.progress().obstacles.contains(&Obstacle::Untouched));
            rig.restart(true);
        }
    }
}

#[test]
fn mirror_images_are_never_enough() {
    let mut rig = tiger(unfelt());
    rig.import(&tiger_log(0.85, (50, 100), 0.0, 0));
    assert!(rig.progress().obstacles.contains(&Obstacle::UnnamedStates));
}

#[test]
fn finding_nothing_to_gain_is_not_enough() {
    let mut rig = tiger(Settings::default());
    rig.import(&tiger_log(0.5, (50, 100), 0.5, 0));
    let progress = rig.progress();
    assert!(!progress.enough && progress.obstacles.contains(&Obstacle::NothingGained), "{progress:?}");
}

#[test]
fn a_model_that_cannot_fit_says_where_and_forgets_nothing() {
    let phases = "discount: 0.95\nvalues: reward\nstates: 4\nactions: run replace\nobservations: quiet loud\n\
                  T: *\n.1 .9 0 0\n0 .1 .9 0\n0 0 .1 .9\n.9 0 0 .1\nO: *\n1 0\n1 0\n0 1\n0 1\n";
    let guess = prior(&machine(0.1, 0.8), json!({}));
    let mut rig = Rig::new(guess.clone(), unfelt());
    rig.import(&wandered(&read_model(phases).unwrap(), (40, 60), 0.0, 0));
    let Progress { obstacles, misfits, changes, .. } = rig.progress();
    assert!(obstacles.contains(&Obstacle::PoorFit) && changes.is_empty());
    let said = misfits[0].describe(guess.mean_model().spaces());
    assert!(said.starts_with("after \"run\" gave") && said.contains("where the model expects"), "{said}");
}

#[test]
fn one_worn_robot_among_eight_is_no_change() {
    for seed in 0..4 {
        let mut rig = tiger(Settings { candidates: 2, ..Settings::default() });
        for episode in 0..48 {
            rig.import(&tiger_log(if episode % 8 == 7 { 0.55 } else { 0.9 }, (1, 200), 0.2, 100 * seed + episode));
            assert_eq!(rig.progress().changes, [], "seed {seed}, episode {episode}");
        }
    }
}

#[test]
fn the_order_of_undated_episodes_is_not_time() {
    for dated in [true, false] {
        let mut rig = tiger(Settings::default());
        for (seed, hearing) in [(0, 0.9), (1, 0.65)] {
            let mut log = tiger_log(hearing, (20, 100), 0.1, seed);
            let starts = log.iter_mut().filter(|entry| entry.fact == Fact::START);
            starts.for_each(|entry| {
                entry.fact = Fact::Start {
                    belief: None,
                    seen: None,
                    learn: true,
                    explore: true,
                    dated,
                    mission: Default::default(),
                }
            });
            rig.import(&log);
        }
        assert_eq!(rig.posterior().changes.len(), usize::from(dated));
    }
}

#[test]
fn a_change_is_undone_once_forgetting_stops_paying() {
    let mut rig = tiger(Settings::default());
    for (seed, hearing, episodes, changes) in [(0, 0.85, 20, 0), (1, 0.6, 5, 1), (2, 0.85, 60, 0)] {
        rig.import(&tiger_log(hearing, (episodes, 100), 0.2, seed));
        let forgotten = rig.progress().changes.last().is_some_and(|change| change.step < 2_300);
        assert_eq!(usize::from(forgotten), changes, "{:?}", rig.progress().changes);
    }
}

#[test]
fn value_and_regret_tell_what_the_exported_policy_earns() {
    let world = worlds::named("tiger").unwrap();
    let mut robot = Robot::new(world.prior, Settings::default());
    robot.play(&world.truth, 20);
    let early = robot.experiment.progress();
    (0..30).for_each(|_| _ = robot.play(&world.truth, 100));
    let late = robot.experiment.progress();
    assert!(early.regret > 5.0 * late.regret && (late.value - 19.37).abs() < 4.0, "{early:?} {late:?}");
}

#[test]
fn two_candidates_give_a_wide_interval_for_an_action() {
    let mut rig = tiger(Settings { candidates: 2, ..Settings::default() });
    rig.import(&played("tiger", Settings::default(), 2, 100));
    let episode = rig.start(Fact::START);
    let ([one, other], listening) = (rig.learner.candidates().try_into().unwrap(), rig.learner.values(episode)[0]);
    let Standing { value, .. } = one;
    // Student's t at one degree of freedom is 12.7.
    assert!(listening.high - listening.low > 20.0 * (value - other.value).abs(), "{listening:?} {one:?} {other:?}");
}
