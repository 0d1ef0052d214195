//! Each comparison learner on a problem where it is known to succeed, and the commands that run learners.

use std::process::Output;

use medusa::study::learners::DecisionTheoretic;
use medusa::study::{Contender, Knowledge, Trial, Yardstick, hide_numbers, worlds};
use serde_json::Value;

fn trial(world: &str, steps: u64) -> Trial {
    let world = worlds::named(world).unwrap();
    Trial::new(world.truth, world.prior, steps)
}

fn assert_scores(contender: Contender, trial: &Trial, least: f64) {
    let earned = contender.record(trial, 0..2, 200, || {}).mean(|run| run.earned).mean;
    let score = Yardstick::new(trial, 200).score(earned).unwrap();
    assert!(score >= least, "{score}");
}

#[test]
fn the_decision_theoretic_planner_learns_tiger_from_a_query_or_two() {
    let trial = trial("tiger", 2_000);
    let planner = |penalty| Contender::DecisionTheoretic(DecisionTheoretic::new(&trial, None, penalty).unwrap());
    assert_scores(planner(None), &trial, 0.9);
    let queries = |penalty| planner(Some(penalty)).record(&trial, 0..2, 1, || {}).queries().mean;
    assert!(queries(1.0) > 1_000.0 && queries(30.0) < 10.0);
}

#[test]
fn em_learns_the_cheese_maze_whose_map_it_knows() {
    assert_scores(Contender::Em, &trial("cheese", 1_000), 0.9);
}

#[test]
fn a_window_of_two_steps_is_enough_for_the_cheese_maze() {
    assert_scores(Contender::Window(2), &trial("cheese", 30_000), 0.85);
}

#[test]
fn u_tree_finds_the_distinctions_that_tiger_needs() {
    assert_scores(Contender::UTree, &trial("tiger", 30_000), 0.75);
}

#[test]
fn a_spectral_psr_learns_tiger_from_random_actions() {
    assert_scores(Contender::Psr, &trial("tiger", 30_000), 0.85);
}

#[test]
fn a_recurrent_policy_carries_a_cue_farther_than_a_window_reaches() {
    let maze = crate::models::read(include_str!("samples/t-maze.pomdp"));
    let prior = hide_numbers(&maze, Knowledge::Blank);
    let trial = Trial::new(maze, prior.into(), 15_000);
    assert_scores(Contender::Recurrent, &trial, 0.9);
    let earned = Contender::Window(3).record(&trial, 0..2, 200, || {}).mean(|run| run.earned).mean;
    assert!(Yardstick::new(&trial, 200).score(earned).unwrap() < 0.3, "{earned}");
}

fn medusa(arguments: &[&str]) -> Output {
    crate::command::run_in(".", arguments.iter().copied())
}

fn json(arguments: &[&str]) -> Value {
    let output = medusa(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn refusal(arguments: &[&str]) -> String {
    let output = medusa(arguments);
    assert!(matches!(output.status.code(), Some(1 | 2)));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn compare_runs_every_learner_and_writes_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.html");
    let found = json(&[
        "compare",
        "tiger",
        "--steps=200",
        "--seeds=2",
        "--runs=50",
        "--json",
        "--report",
        report.to_str().unwrap(),
    ]);
    let learners = found["learners"].as_array().unwrap();
    let names: Vec<_> = learners.iter().map(|learner| learner["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["smoothed", "classic", "decision-theoretic", "em", "window", "u-tree", "psr", "recurrent"]);
    for learner in learners {
        let [low, mean, high] = ["return_low", "return", "return_high"].map(|key| learner[key].as_f64().unwrap());
        assert!(low <= mean && mean <= high, "{learner}");
    }
    assert!(learners[3..].iter().all(|learner| learner["queries"] == 0.0));
    let page = std::fs::read_to_string(report).unwrap();
    assert!(page.contains("u-tree") && page.contains("<svg"));
}

#[test]
fn every_learner_survives_the_shortest_runs() {
    for length in ["--steps=1", "--episode-steps=1"] {
        let steps = if length == "--steps=1" { "--seed=0" } else { "--steps=30" };
        let found = json(&["compare", "tiger", length, steps, "--seeds=1", "--runs=5", "--json"]);
        assert!(found["learners"].as_array().unwrap().iter().all(|learner| learner["return"].is_f64()));
    }
}

#[test]
fn too_many_levels_are_refused_when_asked_for_and_skipped_otherwise() {
    let blank = ["compare", "tiger", "--knowledge=blank", "--steps=20", "--seeds=1", "--runs=5", "--json"];
    assert!(refusal(&[&blank[..], &["--learner=decision-theoretic"]].concat()).contains("10^12 copies"));
    assert_eq!(json(&blank)["skipped"][0]["name"], "decision-theoretic");
}

#[test]
fn a_learner_takes_its_own_flags_and_no_others() {
    let found = json(&[
        "compare",
        "tiger",
        "--steps=50",
        "--seeds=1",
        "--runs=5",
        "--json",
        "--learner=classic --query-rule always --budget 7",
    ]);
    assert_eq!(found["learners"][0]["queries"], 7.0);
    assert!(refusal(&["compare", "tiger", "--learner=em --levels 3"]).contains("another learner"));
    assert!(refusal(&["compare", "tiger", "--learner=utree"]).contains("u-tree"));
}

#[test]
fn simulate_learns_a_world_and_writes_its_model() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("learned.pomdp");
    let model = model.to_str().unwrap();
    let found = json(&["simulate", "tiger", "--steps=600", "--budget=10", "--runs=200", "--json", "--output", model]);
    assert!(found["score"].as_f64().unwrap() > 0.85 && found["queries"].as_u64().unwrap() <= 10, "{found}");
    assert_eq!(json(&["simulate", model, "--steps=20", "--runs=5", "--json"])["steps"], 20);
    assert!(refusal(&["simulate", "tigre"]).contains(r#"did you mean "tiger""#));
}
