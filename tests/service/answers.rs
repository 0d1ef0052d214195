//! Queries, and answers of every kind.

use serde_json::{Value, json};

use crate::harness::{Client, Server, certain, column, eventually, listen};

/// The counts that the data have added for hearing right and wrong, to the nearest whole one.
fn added(experiment: &Client) -> [i64; 2] {
    let counts = &experiment.get("/posterior")["dirichlets"][0]["counts"];
    [0, 1].map(|at| (counts[at].as_f64().unwrap() - 1.0).round() as i64)
}

/// A finished episode of one step, at which the left door was heard.
fn one_listen(experiment: &Client) -> Client {
    let episode = experiment.start(json!({}));
    episode.post("/observations", json!({"step": 0, "action": "listen", "observation": "hear-left", "done": true}));
    episode
}

fn spending(experiment: &Client) -> Value {
    let totals = experiment.get("");
    json!([totals["queries"], totals["open_queries"], totals["query_cost"]])
}

#[test]
fn the_inbox_is_short_and_says_which_moment_is_meant() {
    let server = Server::new();
    let fields = json!({"learner": {"query_rule": "always"}, "inbox": {"size": 2}, "oracle": {"budget": 3, "cost": 2}});
    let experiment = server.tiger(fields);
    let episode = experiment.start(json!({"time": "t0"}));
    let report = |step: u32| {
        let mut report = listen(step);
        (report["time"], report["context"]) = (json!(format!("t{}", step + 1)), json!({"video": "<a>\u{0}"}));
        episode.post("/observations", report).get("query").is_some()
    };
    assert_eq!([0, 1].map(report), [true, false]);
    let inbox = experiment.get("/queries?status=open");
    assert_eq!([column(&inbox, "step"), column(&inbox, "time")], [json!([0, 1]), json!(["t0", "t1"])]);
    let query = &inbox["items"][1];
    assert_eq!([&query["context"]["video"], &query["reason"], &query["episode"]], ["<a>\u{0}", "always", "1"]);
    assert_eq!(column(&query["recent_steps"], "observation"), json!(["hear-left"]));
    assert_eq!(spending(&experiment), json!([2, 2, 4.0]));

    episode.put("/queries/1", json!({"state": "tiger-left"}));
    episode.put("/queries/0", json!({"declined": true}));
    assert_eq!(spending(&experiment), json!([1, 0, 2.0]));
    assert_eq!([2, 3].map(report), [true, true]);
    assert!(episode.put("/queries/4", json!({"state": "tiger-left"})).get("query").is_none());
    assert!(!report(4), "the budget is spent");
    episode.put("/queries/2", json!({"state": "tiger-left"}));
    assert_eq!(spending(&experiment), json!([3, 1, 6.0]), "an answer that was not asked for is free");
    assert_eq!(column(&experiment.get("/queries"), "status"), json!(["answered", "open", "answered", "declined"]));
    assert_eq!(column(&experiment.get("/queries?status=answered"), "step"), json!([4, 1]));

    experiment.patch("", json!({"oracle": {"budget": null}}));
    assert!(report(5));
    episode.delete("/queries/1");
    episode.delete("/queries/0");
    assert_eq!(column(&experiment.get("/queries?status=open"), "step"), json!([3, 6, 1, 0]));
    assert_eq!(spending(&experiment), json!([5, 4, 10.0]));
}

#[test]
fn an_expired_query_gives_its_budget_back() {
    let server = Server::new();
    let inbox = json!({"expires_after": 0.2});
    let experiment =
        server.tiger(json!({"learner": {"query_rule": "always"}, "inbox": inbox, "oracle": {"budget": 1}}));
    let episode = experiment.start(json!({}));
    eventually("it expires", || column(&experiment.get("/queries?status=expired"), "step") == json!([0]));
    assert_eq!(spending(&experiment), json!([0, 0, 0.0]));
    assert!(episode.get("/action").get("query").is_none());
    assert!(episode.post("/observations", listen(0)).get("query").is_some());
}

#[test]
fn late_unasked_repeated_and_corrected_answers_count_once() {
    let server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "never"}, "oracle": {"reliability": 1}}));
    let episodes: Vec<_> = (0..8).map(|_| one_listen(&experiment)).collect();
    for episode in episodes.iter().rev().chain(&episodes) {
        episode.put("/queries/1", json!({"state": "tiger-left"}));
    }
    assert_eq!(added(&experiment), [8, 0]);
    for episode in &episodes[..3] {
        episode.put("/queries/1", json!({"states": ["tiger-right"]}));
    }
    assert_eq!(added(&experiment), [5, 3]);
}

#[test]
fn a_repeated_answer_gets_its_warning_again() {
    let mut server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "always"}}));
    let episode = experiment.start(json!({"start": {"tiger-right": 1}}));
    let say = |source: &str, state: &str| episode.put("/queries/0", json!({"source": source, "state": state}));
    let first = say("ann", "tiger-left");
    assert_eq!(first["warnings"], json!(["impossible_answer"]));
    assert_eq!(say("ann", "tiger-left"), first);
    episode.post("/observations", listen(0));
    server.restart();
    assert_eq!(say("ann", "tiger-left")["warnings"], first["warnings"]);
    assert_eq!(column(&experiment.get("/queries"), "step"), json!([1, 0]), "the answer asked no query");
    assert_eq!(column(&episode.get("/steps"), "warnings"), json!([[], []]), "nor did it replace the step's advice");
    for _ in 0..2 {
        assert_eq!(say("ann", "tiger-right")["warnings"], json!([]), "a correction has warnings of its own");
    }
}

#[test]
fn a_retracted_answer_and_an_excluded_episode_leave_no_trace() {
    let server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "never"}, "oracle": {"reliability": 1}}));
    let episode = experiment.start(json!({"start": {"tiger-left": 0.999, "tiger-right": 0.001}}));
    (0..12).for_each(|step| drop(episode.post("/observations", listen(step))));
    assert_eq!(added(&experiment), [12, 0]);

    let advice = episode.put("/queries/3", json!({"state": "tiger-right", "source": "ann"}));
    assert_eq!((added(&experiment), advice["belief"].get("tiger-left")), ([0, 12], None));
    episode.delete("/queries/3?source=bob");
    assert_eq!(added(&experiment), [0, 12]);
    episode.delete("/queries/3");
    assert_eq!(added(&experiment), [12, 0]);
    assert!(!experiment.text("/history").contains("ann"));

    assert_eq!(episode.patch("", json!({"learn": false}))["learn"], false);
    assert_eq!((added(&experiment), &episode.get("")["learn"]), ([0, 0], &json!(false)));
    episode.patch("", json!({"learn": true}));
    assert_eq!(added(&experiment), [12, 0]);
}

#[test]
fn a_vague_or_unreliable_answer_moves_the_belief_less() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    for (answer, expected) in [
        (json!({"state": "tiger-left", "reliability": 1}), 1.0),
        (json!({"state": "tiger-left", "reliability": 0.7}), 0.7),
        (json!({"states": ["tiger-left", "tiger-right"]}), 0.5),
    ] {
        let belief = experiment.start(json!({})).put("/queries/0", answer)["belief"]["tiger-left"].as_f64().unwrap();
        assert!((belief - expected).abs() < 1e-4, "{belief} for {expected}");
    }
}

#[test]
fn a_state_that_is_known_anyway_is_an_answer_and_is_not_asked_for() {
    let server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "always"}}));
    let mut report = listen(0);
    report["next_state"] = json!("tiger-right");
    let advice = experiment.start(json!({})).post("/observations", report);
    assert_eq!((certain(&advice).as_str(), advice.get("query")), ("tiger-right", None));
    assert_eq!(added(&experiment), [0, 1]);
}

#[test]
fn classic_lets_its_advice_stand() {
    let server = Server::new();
    let episode = server.tiger(json!({"learner": {"method": "classic", "query_rule": "always"}})).start(json!({}));
    let mut advice = episode.get("/action");
    assert!(advice.as_object_mut().unwrap().remove("query").is_some());
    assert_eq!(episode.put("/queries/0", json!({"state": "tiger-left"})), advice);
}

#[test]
fn hindsight_asks_through_the_inbox_alone_and_questions_spend_nothing() {
    let server = Server::new();
    let experiment = server.tiger(json!({"pace": "lockstep", "seed": 1, "oracle": {"budget": 40, "hindsight": true}}));
    for _ in 0..12 {
        let episode = experiment.start(json!({}));
        assert!((0..20).all(|step| episode.post("/observations", listen(step)).get("query").is_none()));
    }
    let (inbox, before) = (experiment.get("/queries?status=open"), spending(&experiment));
    let query = &inbox["items"][0];
    assert!(query["reason"] == "hindsight" && query["belief"].as_object().is_some_and(|belief| !belief.is_empty()));

    let questions = experiment.get("/questions?limit=4");
    let worth: Vec<f64> = serde_json::from_value(column(&questions, "information")).unwrap();
    assert!(worth.len() == 4 && worth.is_sorted_by(|a, b| a >= b) && spending(&experiment) == before, "{questions}");

    let step = format!("/episodes/{}/queries/{}", query["episode"].as_str().unwrap(), query["step"]);
    experiment.put(&step, json!({"state": "tiger-left"}));
    assert_eq!(column(&experiment.get("/queries?status=answered"), "step"), json!([query["step"]]));
}

#[test]
fn a_new_query_displaces_one_that_has_long_been_ignored() {
    let server = Server::new();
    let experiment =
        server.tiger(json!({"learner": {"query_rule": "always"}, "inbox": {"size": 1, "expires_after": 60}}));
    let episode = experiment.start(json!({}));
    std::thread::sleep(std::time::Duration::from_millis(1_100));
    assert!(episode.post("/observations", listen(0)).get("query").is_some());
    assert_eq!(column(&experiment.get("/queries?status=open"), "step"), json!([1]));
    assert_eq!(column(&experiment.get("/queries?status=expired"), "step"), json!([0]));
}
