//! Models written as JSON.

use medusa::format::json::parse;
use medusa::format::model_json::ModelSpec;
use medusa::pomdp::{Faults, Model};
use medusa::study::worlds::{NAMES, named};
use serde_json::{Value, json};

fn tiger() -> Value {
    json!({
        "discount": 0.95,
        "states": ["tiger-left", "tiger-right"],
        "actions": ["listen", "open-left", "open-right"],
        "observations": ["hear-left", "hear-right"],
        "transitions": [{"outcomes": {"*": 1}}, {"action": "listen", "outcomes": {"=": 1}}],
        "sensors": [
            {"action": ["open-left", "open-right"], "state": "*", "outcomes": {"*": 1}},
            {"action": "listen", "state": "tiger-left", "outcomes": {"hear-left": 0.85, "*": 0.15}},
            {"actions": ["listen"], "states": ["tiger-right"], "outcomes": {"hear-left": 0.15, "hear-right": 0.85}}
        ],
        "rewards": [
            {"reward": 10},
            {"action": "listen", "reward": -1},
            {"action": "open-left", "state": "tiger-left", "reward": -100},
            {"action": "open-right", "state": "tiger-right", "reward": -100}
        ]
    })
}

fn resolve(spec: &Value) -> Result<Model, Faults> {
    parse::<ModelSpec>(spec.to_string().as_bytes())?.resolve()
}

pub fn assert_alike(a: &Model, b: &Model) {
    assert_eq!(a.spaces(), b.spaces());
    let close = |a: &[f64], b: &[f64]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-12);
    for (a, b) in [(a.transitions(), b.transitions()), (a.observations(), b.observations())] {
        assert_eq!(a.outcomes(), b.outcomes());
        assert!(close(a.probabilities(), b.probabilities()));
    }
    assert!(a.spaces().actions.iter().all(|action| close(a.expected_rewards(action), b.expected_rewards(action))));
    assert!(a.spaces().states.iter().all(|s| close(&[a.start().probability(s)], &[b.start().probability(s)])));
}

#[test]
fn wildcards_lists_and_overrides_give_tiger() {
    assert_alike(&resolve(&tiger()).unwrap(), &named("tiger").unwrap().truth);
}

#[test]
fn every_world_reads_back() {
    for truth in NAMES.map(|name| named(name).unwrap().truth) {
        assert_alike(&resolve(&json!(ModelSpec::of(&truth))).unwrap(), &truth);
    }
}

#[test]
fn all_faults_are_listed_by_pointer() {
    let mut spec = tiger();
    spec["discount"] = json!(1.5);
    spec["start"] = json!({"tiger-left": 0});
    spec["transitions"] = json!([{"action": "listen", "outcomes": {"tiger-left": 0.7, "tiger-right": 0.7}},
        {"action": "open-left", "outcomes": {"*": 1}}, {"state": "tiger-left", "action": "open-right", "outcomes": {"*": 1}}]);
    spec["sensors"][1]["outcomes"] = json!({"here-left": 1});
    spec["rewards"][1]["action"] = json!(["listen", "lisen"]);
    let faults = resolve(&spec).unwrap_err().to_string();
    let expected = [
        "/discount: the discount is 1.5",
        "/start: the start belief",
        r#"/transitions/0/outcomes: the row of transitions for action "listen" and state "tiger-left" sums to 1.4, not 1"#,
        r#"/transitions: no entry gives the row of transitions for action "open-right" and state "tiger-right""#,
        r#"/sensors/1/outcomes/here-left: no observation is named "here-left"; did you mean "hear-left"?"#,
        r#"/rewards/1/action/1: no action is named "lisen"; did you mean "listen"?"#,
    ];
    assert_eq!(faults.lines().count(), expected.len(), "{faults}");
    assert!(faults.lines().zip(expected).all(|(fault, start)| fault.starts_with(start)), "{faults}");
}

#[test]
fn faults_in_a_file_have_their_lines() {
    let file = format!("{:#}", tiger()).replace("\"hear-left\": 0.85", "\"here-left\": 0.85");
    let line = 1 + file.lines().position(|line| line.contains("here-left")).unwrap();
    let faults = medusa::format::read_model(&file).unwrap_err().to_string();
    assert!(faults.starts_with(&format!("/sensors/1/outcomes/here-left: line {line}: no observation")), "{faults}");
}

#[test]
fn digits_and_signs_are_names() {
    let model = resolve(&json!({
        "discount": 0.9, "states": ["2", "1", "*"], "actions": ["go"], "observations": ["="], "rewards": [],
        "transitions": [{"outcomes": {"1": 1}}, {"state": "*", "outcomes": {"2": 1}}],
        "sensors": [{"outcomes": {"=": 1}}]
    }));
    assert_eq!(model.unwrap().transitions().outcomes(), [1, 1, 0]);
}

#[test]
fn a_small_file_cannot_ask_for_a_huge_table() {
    let mut spec = tiger();
    spec["states"] = json!((0..50_000).map(|state| format!("s{state}")).collect::<Vec<_>>());
    assert!(resolve(&spec).unwrap_err().to_string().contains("/transitions: the model has 5000050000 entries"));
}
