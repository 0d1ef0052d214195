//! Priors written as JSON.

use medusa::format::json::parse;
use medusa::format::prior::{Lessons, PriorReport, PriorSpec, carry_over};
use medusa::learn::{Dirichlet, Prior};
use medusa::pomdp::Faults;
use medusa::study::worlds::{NAMES, named};
use serde_json::{Value, json};

use crate::model_json::assert_alike;

fn resolve(world: &str, spec: Value) -> Result<Prior, Faults> {
    parse::<PriorSpec>(spec.to_string().as_bytes())?.resolve(&named(world).unwrap().truth)
}

fn names(prior: &Prior) -> Vec<&str> {
    prior.dirichlets().iter().map(|dirichlet| dirichlet.name.as_str()).collect()
}

fn hearing() -> Value {
    json!({"name": "hearing", "counts": [3, 1], "rows": [
        {"table": "observations", "action": "listen", "state": "tiger-left", "outcomes": ["hear-left", "hear-right"]},
        {"table": "observations", "action": "listen", "state": "tiger-right", "outcomes": ["hear-right", "hear-left"]}
    ]})
}

#[test]
fn rows_that_no_dirichlet_names_are_certain() {
    let prior = resolve("tiger", json!({"dirichlets": [hearing()]})).unwrap();
    assert_eq!(prior.mean_model().observations().probabilities()[..6], [0.75, 0.25, 0.25, 0.75, 0.5, 0.5]);
    let report = PriorReport::of(&prior);
    assert_eq!(
        report.tables.iter().map(|t| [t.learned, t.tied, t.certain]).collect::<Vec<_>>(),
        [[0, 0, 6], [2, 2, 4], [0, 0, 1]]
    );
    assert_eq!(report.ties[0].rows, ["observations/listen/tiger-left", "observations/listen/tiger-right"]);
}

#[test]
fn a_report_lists_the_rewards_and_the_numeric_sensors_that_are_learned() {
    let corridor = crate::models::read(include_str!("samples/corridor.json"));
    let report =
        |spec: &str| PriorReport::of(&parse::<PriorSpec>(spec.as_bytes()).unwrap().resolve(&corridor).unwrap());
    let (plain, guessed) = (report("{}"), report(r#"{"learn": ["rewards"]}"#));
    assert_eq!((plain.rewards, plain.readings), (vec![], vec!["range".into()]));
    assert_eq!(guessed.rewards, [-1.0]);
}

#[test]
fn products_lists_repeats_and_the_start_resolve() {
    let spec = json!({
        "dirichlets": [
            {"name": "coin", "counts": [3, 1]},
            {"name": "wander", "counts": [9, 1], "rows": [{"table": "transitions", "action": ["listen"], "state": "*", "outcomes": ["=", "tiger-left"]}]},
            {"name": "first", "counts": [1, 4], "rows": [{"table": "start", "outcomes": ["tiger-left", "tiger-right"]}]}
        ],
        "products": [{"table": "observations", "factors": ["coin", "coin"], "outcomes": ["hear-left", "hear-right", "hear-right", "hear-right"]}]
    });
    let prior = resolve("tiger", spec).unwrap();
    let mean = prior.mean_model();
    assert_eq!(mean.transitions().probabilities()[..3], [1.0, 0.1, 0.9]);
    assert!(mean.observations().probabilities().chunks(2).all(|row| row == [9.0 / 16.0, 7.0 / 16.0]));
    assert_eq!(mean.start().entries()[1].1, 0.8);
}

#[test]
fn the_explicit_form_is_lossless() {
    for world in NAMES {
        let built_in = named(world).unwrap().prior;
        let guessed = resolve(world, json!({"tie": "equal_rows", "learn": ["start", "transitions"]})).unwrap();
        for prior in [&*built_in, &guessed] {
            let again = PriorSpec::of(prior).resolve(prior.mean_model()).unwrap();
            assert_eq!(again.dirichlets(), prior.dirichlets());
            assert_eq!(again.open_rows(), prior.open_rows());
            assert_eq!(again.rows().len(), prior.rows().len());
            let theta = prior.normalised(&(1..=prior.counts().len()).map(|count| count as f64).collect::<Vec<_>>());
            assert_alike(&again.model(&theta), &prior.model(&theta));
        }
    }
}

#[test]
fn with_no_prior_each_uncertain_row_is_a_modest_guess() {
    let prior = resolve("tiger", json!({})).unwrap();
    assert_alike(prior.mean_model(), &named("tiger").unwrap().truth);
    assert_eq!(prior.dirichlets().len(), 10);
    let listening = &prior.dirichlets()[4];
    assert_eq!((listening.name.as_str(), &listening.counts[..]), ("observations/listen/tiger-left", &[8.5, 1.5][..]));
    assert!(resolve("tiger", json!({"dirichlets": []})).unwrap().rows().is_empty());
}

#[test]
fn equal_rows_tie_within_their_groups() {
    let tied = json!({"strength": 4, "learn": ["observations"], "tie": "equal_rows"});
    let prior = resolve("tiger", tied.clone()).unwrap();
    assert_eq!(names(&prior), ["observations like 0.85 0.15", "observations like 0.5x2"]);
    assert_alike(prior.mean_model(), &named("tiger").unwrap().truth);
    let mut grouped = tied;
    grouped["groups"] = json!({"left": ["tiger-left"]});
    let prior = resolve("tiger", grouped).unwrap();
    let expected =
        ["observations in left like 0.85 0.15", "observations/listen/tiger-right", "observations in left like 0.5x2"];
    assert_eq!(names(&prior)[..3], expected);
    assert_eq!(prior.dirichlets().len(), 5);
}

#[test]
fn unseen_outcomes_get_their_share_tied_or_not() {
    for tie in ["none", "equal_rows"] {
        let prior = resolve("cheese", json!({"strength": 5, "unseen": 0.12, "tie": tie})).unwrap();
        let row: Vec<f32> = prior.mean_model().observations().row(1).map(|cell| cell.1 as f32).collect();
        assert_eq!(row, [0.02, 0.88, 0.02, 0.02, 0.02, 0.02, 0.02]);
    }
}

#[test]
fn all_faults_are_listed_by_pointer() {
    let mut other = hearing();
    other["counts"] = json!([1, 0]);
    other["rows"][1] = json!({"table": "transitions", "state": "tiger-lft", "outcomes": ["hear-left"]});
    let products = json!([{"table": "start", "factors": ["hering"], "outcomes": []}]);
    let faults = resolve("tiger", json!({"dirichlets": [hearing(), other], "products": products, "unseen": 0.1}));
    let expected = [
        r#"/dirichlets/1/name: two Dirichlets are named "hearing""#,
        "/dirichlets/1/counts/1: the count is 0, but must be from 1e-9 to 1e12",
        "/dirichlets/1/rows/0: the row observations/listen/tiger-left is already given by /dirichlets/0/rows/0",
        r#"/dirichlets/1/rows/1/state: no state is named "tiger-lft"; did you mean "tiger-left"?"#,
        "/dirichlets/1/rows/1/outcomes: expected 2 outcomes, one state for each count, but found 1",
        r#"/dirichlets/1/rows/1/outcomes/0: no state is named "hear-left"; did you mean "tiger-left"?"#,
        r#"/products/0/factors/0: no Dirichlet is named "hering"; did you mean "hearing"?"#,
        "/unseen: beside dirichlets, unseen needs a strength, or tables to learn",
    ];
    assert_eq!(faults.unwrap_err().to_string(), expected.join("\n"));
}

#[test]
fn a_prior_past_the_limit_is_refused() {
    let dirichlet = json!({"name": "wide", "counts": vec![1; 10_000], "rows": [{"table": "transitions", "outcomes": vec!["="; 10_000]}]});
    let faults = resolve("hide", json!({"dirichlets": [dirichlet]})).unwrap_err();
    assert!(faults.to_string().contains("at most 10000000 outcomes"));
}

#[test]
fn counts_carry_over_by_the_names_of_dirichlets_and_components() {
    let learned = |name: &str, components: &[&str], counts: &[f64]| {
        let components = components.iter().map(|&c| c.into()).collect();
        let dirichlet = Dirichlet { name: name.into(), counts: counts.into(), components, ..Dirichlet::default() };
        Lessons { dirichlets: vec![dirichlet], ..Lessons::default() }
    };
    let guessed = || resolve("tiger", json!({"learn": ["observations"]})).unwrap();
    let row = "observations/listen/tiger-left";
    let carried = carry_over(&guessed(), &learned(row, &["growl", "hear-right"], &[5.0, 40.0])).unwrap();
    assert_eq!(carried.counts()[..4], [8.5, 40.0, 1.5, 8.5]);
    assert_eq!(carry_over(&guessed(), &learned(row, &[], &[7.0, 2.0])).unwrap().counts()[..2], [7.0, 2.0]);
    let refusal = |earlier: Lessons| carry_over(&guessed(), &earlier).unwrap_err().to_string();
    assert!(refusal(learned(row, &[], &[1.0; 3])).contains("has 2 counts here, but had 3 before"));
    assert!(refusal(learned("other", &[], &[1.0])).contains("nothing would carry over"));
}
