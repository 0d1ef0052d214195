//! Named sensors, some of which give numbers.

use medusa::format::read_model;
use serde_json::{Value, json};

use crate::harness::{Client, Server, column, option};

/// A door that opens and shuts by chance, with a camera, a switch, and a gauge of its gap.
fn door(server: &Server, prior: Value) -> Client {
    let sensor = |name: &str, right: f64| {
        let row = |state: &str| json!({"state": state, "outcomes": {state: right, "*": 1.0 - right}});
        json!({"name": name, "outcomes": ["open", "shut"], "rows": [row("open"), row("shut")]})
    };
    let gap = json!({"name": "gap", "expected": {"open": 1, "shut": 0}, "noise": 0.25});
    let model = json!({"discount": 0.9, "states": ["open", "shut"], "actions": ["wait", "go"],
        "transitions": [{"outcomes": {"*": 1}}], "readings": [sensor("camera", 0.75), gap, sensor("switch", 0.875)],
        "rewards": [{"action": "go", "reward": -5}, {"action": "go", "state": "open", "reward": 2}]});
    let learner = json!({"candidates": 4, "query_rule": "never"});
    server.create(json!({"name": "door", "model": model, "prior": prior, "learner": learner, "seed": 1}))
}

fn read(step: u32, readings: Value) -> Value {
    json!({"step": step, "action": "wait", "readings": readings})
}

#[test]
fn any_sensors_may_be_read_and_a_report_counts_once() {
    let mut server = Server::new();
    let episode = door(&server, json!({"dirichlets": []})).start(json!({"learn": false}));
    let cases = [
        (json!({"camera": "open"}), 0.75),
        (json!({"camera": "open", "switch": "shut"}), 0.3),
        (json!({"gap": 0.5, "switch": "open"}), 0.875),
        (json!({"gap": -0.1}), 0.0),
        (json!({}), 0.5),
    ];
    let mut replies = Vec::new();
    for ((readings, open), step) in cases.iter().zip(0..) {
        let advice = replies.push_mut(episode.post("/observations", read(step, readings.clone())));
        assert!((advice["belief"]["open"].as_f64().unwrap() - open).abs() < 0.01, "{advice} after {readings}");
    }
    server.restart();
    assert_eq!(episode.post("/observations", read(2, json!({"switch": "open", "gap": "0.5"}))), replies[2]);
    assert_eq!(episode.post("/observations", read(0, json!({"camera": "open", "gap": null}))), replies[0]);
    assert_eq!(episode.post("/observations", read(4, json!({"switch": null}))), replies[4]);
    episode.send("POST", "/observations", read(2, json!({"switch": "open", "gap": 0.51}))).problem(409, "step 2");
    let stored = column(&episode.get("/steps"), "readings");
    assert_eq!(stored, json!([cases[0].0, cases[1].0, cases[2].0, cases[3].0, null, null]));
}

#[test]
fn a_faulty_reading_is_refused_at_its_place() {
    let server = Server::new();
    let episode = door(&server, json!({})).start(json!({}));
    let with = |field: &str, value| {
        let mut report = read(0, json!({"camera": "open"}));
        report[field] = value;
        report
    };
    for (report, pointer, words) in [
        (read(0, json!({"camra": "open"})), "/readings/camra", "did you mean \"camera\""),
        (read(0, json!({"camera": "ajar"})), "/readings/camera", "ajar"),
        (read(0, json!({"gap": "wide"})), "/readings/gap", "gives a number"),
        (read(0, json!({"gap": "NaN"})), "/readings/gap", "finite"),
        (read(0, json!({"gap": true})), "/readings/gap", "a number"),
        (with("observation", json!("open,open")), "/readings", "not both"),
        (with("likelihoods", json!({"open,open": 1})), "/readings", "not both"),
    ] {
        let problem = episode.send("POST", "/observations", report).problem(422, words);
        assert_eq!(problem["errors"][0]["pointer"], pointer);
    }
    assert_eq!(episode.get("")["steps"], 0);
    let plain = server.tiger(json!({})).start(json!({}));
    plain
        .send("POST", "/observations", json!({"step": 0, "action": "listen", "readings": {"gap": 1}}))
        .problem(422, "no sensor");
}

#[test]
fn a_gauge_s_error_is_learned_kept_exported_and_carried_over() {
    let mut server = Server::new();
    let experiment = door(&server, json!({"learn": ["observations"]}));
    let episode = experiment.start(json!({"id": "a"}));
    for step in 0..200 {
        let (state, gap) = [("open", 1.0), ("shut", 0.0)][step as usize % 2];
        let error = 0.2 + 0.05 * (f64::from(step % 5) - 2.0);
        let mut report = read(step, json!({"gap": gap + error, "camera": state}));
        report["next_state"] = state.into();
        episode.post("/observations", report);
    }
    let is_learned = |gauge: &Value| {
        let near = |field: &str, truth: f64| (gauge[field].as_f64().unwrap() - truth).abs() < 0.03;
        assert!(gauge["name"] == "gap" && near("bias", 0.2) && near("noise", 0.07) && near("outliers", 0.0), "{gauge}");
    };
    for _ in 0..2 {
        let posterior = experiment.get("/posterior");
        is_learned(&posterior["readings"][0]);
        let (names, evidence) =
            (column(&posterior["dirichlets"], "name"), column(&posterior["dirichlets"], "evidence"));
        assert_eq!(names, json!(["camera/open", "switch/open", "camera/shut", "switch/shut"]));
        assert!((evidence[0].as_f64().unwrap() - 100.0).abs() < 1.0, "{evidence}");
        server.restart();
    }
    let model = experiment.get("/model?format=json");
    is_learned(&model["readings"][1]);
    for recipe in [json!({"name": "copy", "model": model}), json!({"name": "next", "from": experiment.id()})] {
        let next = server.create(recipe);
        is_learned(&next.get("/posterior")["readings"][0]);
        let advice = next.start(json!({})).post("/observations", read(0, json!({"gap": 1.2, "camera": "open"})));
        assert!(advice["belief"]["open"].as_f64() > Some(0.99), "{advice}");
    }
    let ending = option("rewards", json!([{"action": "go", "state": "open", "reward": 9, "done": true}]));
    for (options, states, gauges) in
        [("format=pomdp".into(), 2, 0), (ending.clone(), 3, 0), (format!("format=json&{ending}"), 3, 1)]
    {
        let model = read_model(&experiment.text(&format!("/model?{options}"))).unwrap();
        assert_eq!((model.spaces().states.count(), model.gauges().len()), (states, gauges));
    }
    assert!(!experiment.text(&format!("/policy?{ending}")).is_empty());
    for (page, words) in [
        ("/estimates", "gap"),
        ("/tables", "open,shut"),
        ("/probabilities", "camera/open"),
        ("/decisions", "the learned policy"),
        ("/fit", "200 steps of 1 episode"),
        ("/episodes/a", "1.1"),
        ("/episodes/a/timeline", "Smoothed"),
        ("/episodes/a/queries/1", "camera"),
    ] {
        assert!(experiment.page(page).contains(words), "{page}");
    }
}
