//! Both learners in simulated worlds.

use std::sync::Arc;

use medusa::learn::{ActionRule, Method, Planner, QueryRule, Settings};
use medusa::study::{Knowledge, Run, Trial, Yardstick, earned, hide_numbers, worlds};

fn tiger(steps: u64) -> Trial {
    let world = worlds::named("tiger").unwrap();
    Trial::new(world.truth, world.prior, steps)
}

fn blank(world: &str, steps: u64) -> Trial {
    let truth = worlds::named(world).unwrap().truth;
    let prior = Arc::new(hide_numbers(&truth, Knowledge::Blank));
    Trial::new(truth, prior, steps)
}

/// Tiger whose hearing falls from 0.85 to 0.65 halfway.
fn failing_tiger(steps: u64) -> Trial {
    let trial = tiger(steps);
    Trial { truth: trial.prior.model(&[0.65, 0.35]), before: Some(trial.truth.clone()), ..trial }
}

/// The robot reports no rewards, so only answers can name the states.
fn run(trial: &Trial, settings: Settings) -> Run {
    trial.run(&Settings { reward_evidence: false, ..settings }, |_, _| {})
}

fn score(trial: &Trial, run: &Run) -> f64 {
    Yardstick::new(trial, 400).score(earned(&trial.truth, &run.posterior.model(&trial.prior), 400)).unwrap()
}

fn hearing(run: &Run) -> f64 {
    run.posterior.dirichlets[0].mean[0]
}

fn classic() -> Settings {
    Settings { method: Method::Classic, query_rule: QueryRule::Always, ..Settings::default() }
}

#[test]
fn smoothed_learns_tiger_from_ten_queries_and_never_its_mirror_image() {
    for seed in 0..8 {
        let run = run(&tiger(300), Settings { budget: Some(10), seed, ..Settings::default() });
        assert!(run.queries() <= 10);
        assert!((hearing(&run) - 0.85).abs() < 0.12, "seed {seed}: {}", hearing(&run));
    }
}

#[test]
fn smoothed_learns_tiger_knowing_nothing() {
    let trial = blank("tiger", 1_000);
    let score = score(&trial, &run(&trial, Settings { budget: Some(20), ..Settings::default() }));
    assert!(score > 0.85, "{score}");
}

#[test]
fn smoothed_learns_to_listen_though_the_oracle_always_tells() {
    let trial = blank("tiger", 1_000);
    for seed in 0..3 {
        let score =
            score(&trial, &run(&trial, Settings { query_rule: QueryRule::Always, seed, ..Settings::default() }));
        assert!(score > 0.85, "seed {seed}: {score}");
    }
}

#[test]
fn smoothed_tells_apart_cells_that_look_alike() {
    let trial = blank("cheese", 1_000);
    let run = run(&trial, Settings { budget: Some(60), ..Settings::default() });
    assert!(run.posterior.weakened);
    let score = score(&trial, &run);
    assert!(score > 0.9, "{score}");
}

#[test]
fn a_small_budget_is_begun_early_while_mirror_images_tie() {
    let queries = |seed| run(&tiger(20), Settings { budget: Some(4), seed, ..Settings::default() }).queries();
    let spent: Vec<u64> = (0..8).map(queries).collect();
    assert!(spent.iter().all(|&queries| queries < 4) && spent.iter().sum::<u64>() >= 10, "{spent:?}");
}

#[test]
fn a_mirror_image_that_is_not_yet_ruled_out_seldom_gets_to_open_a_door() {
    let trial = tiger(300);
    let earned = |seed| {
        trial.learning_return(&run(&trial, Settings { budget: Some(2), seed, ..Settings::default() }).episodes, 0.0)
    };
    let mut returns: Vec<f64> = (0..9).map(earned).collect();
    returns.sort_by(f64::total_cmp);
    assert!(returns[4] > -10.0, "{returns:?}");
}

#[test]
fn classic_learns_tiger_under_every_action_rule() {
    for action_rule in [ActionRule::Sample, ActionRule::Highest, ActionRule::Boltzmann] {
        let run = run(&tiger(600), Settings { action_rule, ..classic() });
        assert!((hearing(&run) - 0.85).abs() < 0.06, "{action_rule:?}: {}", hearing(&run));
        let counts = &run.posterior.dirichlets[0].counts;
        assert!(counts.iter().all(|count| (count - count.round()).abs() < 1e-9), "answered steps count 1: {counts:?}");
    }
}

#[test]
fn each_query_rule_asks_some_but_not_all_of_the_time() {
    let queries = |query_rule| run(&tiger(300), Settings { query_rule, ..classic() }).queries();
    assert_eq!((queries(QueryRule::Never), queries(QueryRule::Always)), (0, 303));
    for rule in [QueryRule::Auto, QueryRule::Actions, QueryRule::Values, QueryRule::Beliefs, QueryRule::Lost] {
        assert!((1..303).contains(&queries(rule)), "{rule:?}: {}", queries(rule));
    }
}

#[test]
fn classic_goes_on_learning_without_queries_at_its_lower_rate() {
    let evidence = |unanswered_rate| {
        let run = run(&tiger(1_000), Settings { budget: Some(100), unanswered_rate, ..classic() });
        run.posterior.dirichlets[0].evidence
    };
    assert!(evidence(0.0) + 10.0 < evidence(0.05));
}

#[test]
fn qmdp_candidates_learn_too() {
    let run = run(&tiger(600), Settings { planner: Planner::Qmdp, budget: Some(20), ..Settings::default() });
    assert!((hearing(&run) - 0.85).abs() < 0.08, "{}", hearing(&run));
}

#[test]
fn asking_all_but_stops_without_a_budget() {
    let run = run(&tiger(8_000), Settings::default());
    let late: u64 = run.episodes[30..].iter().map(|episode| episode.queries).sum();
    assert!(late <= 5, "{late}");
    assert!((hearing(&run) - 0.85).abs() < 0.03);
    assert!(run.posterior.changes.is_empty());
}

#[test]
fn a_change_is_reported_and_the_old_world_forgotten() {
    let mut dates = [0, 1, 2].map(|seed| {
        let run = run(&failing_tiger(4_000), Settings { budget: Some(30), seed, ..Settings::default() });
        assert!((hearing(&run) - 0.65).abs() < 0.05, "seed {seed}: {}", hearing(&run));
        assert_eq!(run.posterior.changes.len(), 1, "seed {seed}");
        run.posterior.changes[0].step
    });
    // A lucky run of hearing after the change can pass for the old world, so one date may be late.
    dates.sort_unstable();
    assert!(matches!(dates, [1_700..=2_300, 1_700..=2_300, 1_700..=3_000]), "{dates:?}");
}

#[test]
fn decay_follows_a_change_in_both_learners() {
    for settings in [classic(), Settings { budget: Some(100), ..Settings::default() }] {
        let run = run(&failing_tiger(4_000), Settings { decay: Some(0.998), ..settings });
        assert!((hearing(&run) - 0.65).abs() < 0.06, "{}", hearing(&run));
        assert!((480.0..=500.0).contains(&run.posterior.dirichlets[0].evidence));
    }
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let [first, second] = [(); 2].map(|()| run(&blank("tiger", 200), Settings { seed: 3, ..Settings::default() }));
    assert_eq!((first.episodes, first.posterior), (second.episodes, second.posterior));
}
