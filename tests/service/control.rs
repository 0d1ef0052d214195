//! The control loop.

use serde_json::{Value, json};

use crate::harness::{Client, Robot, Server, certain, column, eventually, listen};

/// A switch whose positions are named "2" and "1", in that order, and seen without fail.
fn switch(server: &Server, method: &str) -> Client {
    let pomdp = json!({
        "discount": 0.9, "states": ["2", "1"], "actions": ["stay", "flip"], "observations": ["1", "2"], "start": {"1": 1},
        "transitions": [
            {"action": "stay", "state": "1", "outcomes": {"1": 1}}, {"action": "stay", "state": "2", "outcomes": {"2": 1}},
            {"action": "flip", "state": "1", "outcomes": {"2": 1}}, {"action": "flip", "state": "2", "outcomes": {"1": 1}},
        ],
        "sensors": [{"state": "1", "outcomes": {"1": 1}}, {"state": "2", "outcomes": {"2": 1}}],
        "rewards": [{"action": "stay", "state": "2", "reward": 1}],
    });
    server.create(json!({"name": "switch", "model": pomdp, "learner": {"method": method, "candidates": 2}}))
}

#[test]
fn a_robot_learns_tiger_and_gets_a_policy_that_listens() {
    let server = Server::new();
    for (method, rule, budget) in [("smoothed", "auto", 20), ("classic", "always", 300)] {
        let learner = json!({"method": method, "query_rule": rule, "candidates": 8});
        let experiment = server.tiger(json!({"learner": learner, "oracle": {"budget": budget}, "pace": "lockstep"}));
        let mut robot = Robot::new(std::slice::from_ref(&experiment), 3);
        (0..4).for_each(|_| robot.play(100));
        assert!((1..=budget).contains(&robot.answers) && experiment.get("")["queries"] == robot.answers);

        let hearing = &experiment.get("/posterior")["dirichlets"][0];
        let [low, mean, high] = ["low", "mean", "high"].map(|field| hearing[field][0].as_f64().unwrap());
        assert!(low < mean && mean < high && (mean - 0.85).abs() < 0.08 && high - low < 0.25, "{hearing}");
        let model = medusa::format::read_model(&experiment.text("/model?format=pomdp")).unwrap();
        assert!((model.observations().probability(0, 0) - mean).abs() < 1e-6);
        let policy = experiment.text("/policy?format=alpha");
        assert!(["0", "1", "2"].iter().all(|action| policy.lines().any(|line| line == *action)), "{policy}");

        assert!(experiment.text("/policy?format=appl").contains("<AlphaVector"));

        let episode = experiment.start(json!({"explore": false, "learn": false}));
        let values = episode.get("/values");
        assert_eq!((&values["lag"], &values["items"][0]["action"]), (&json!(0), &json!("listen")));
        assert!(values["items"][0]["chance_best"].as_f64().unwrap() > 0.99, "{values}");
        let weights = column(&experiment.get("/candidates"), "weight");
        assert!((weights.as_array().unwrap().iter().filter_map(Value::as_f64).sum::<f64>() - 1.0).abs() < 1e-6);
    }
}

#[test]
fn a_repeat_gets_the_same_reply_and_anything_else_out_of_turn_is_refused() {
    let server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "always"}}));
    let start = json!({"id": "run 1/a", "start": {"tiger-left": 0.3, "tiger-right": 0.7}, "time": "12:00"});
    let first = experiment.post("/episodes", &start);
    let episode = experiment.at("/episodes/run%201%2Fa");
    let replies = [0, 1].map(|step| episode.post("/observations", listen(step)));
    assert_eq!(episode.get("/action"), replies[1]);
    episode.put("/queries/1", json!({"state": "tiger-right"}));

    assert_eq!(experiment.post("/episodes", &start), first);
    assert_eq!([0, 1].map(|step| episode.post("/observations", listen(step))), replies);
    let other = json!({"step": 1, "action": "listen", "observation": "hear-right"});
    assert_eq!(episode.send("POST", "/observations", other).problem(409, "another body")["expected_step"], 2);
    assert_eq!(episode.send("POST", "/observations", listen(3)).problem(409, "out of turn")["expected_step"], 2);
    experiment.send("POST", "/episodes", json!({"id": "run 1/a"})).problem(409, "another body");

    let last = json!({"step": 2, "action": "open-left", "reward": 10, "done": true});
    let end = episode.post("/observations", &last);
    assert_eq!((end.get("action"), &end["step"]), (None, &json!(3)));
    assert_eq!(episode.post("/observations", &last), end);
    episode.send("POST", "/observations", listen(3)).problem(409, "ended");
    let totals = experiment.get("");
    assert_eq!([&totals["steps"], &totals["episodes"], &totals["total_reward"]], [&json!(3), &json!(1), &json!(8.0)]);
}

#[test]
fn a_start_with_an_idempotency_key_counts_once() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    experiment.start(json!({"id": "2"}));
    let keyed = experiment.with("Idempotency-Key", "k");
    let first = keyed.post("/episodes", "");
    assert_eq!((keyed.post("/episodes", "{}"), &first["episode"]), (first.clone(), &json!("2-2")));
    keyed.send("POST", "/episodes", json!({"learn": false})).problem(422, "Idempotency-Key");
    assert_eq!(column(&experiment.get("/episodes"), "id"), json!(["2-2", "2"]));
}

#[test]
fn allowed_actions_bind_the_next_advice_only() {
    let server = Server::new();
    let experiment = switch(&server, "smoothed");
    let episode = experiment.start(json!({"allowed_actions": ["stay"], "explore": false}));
    assert_eq!(episode.get("/action")["action"], "stay");
    assert_eq!(episode.put("/queries/0", json!({"state": "1"}))["action"], "stay");
    let stay = |step: u32| json!({"step": step, "action": "stay", "observation": "1"});
    assert_eq!(episode.post("/observations", stay(0))["action"], "flip");
    let mut report = stay(1);
    report["allowed_actions"] = json!(["stay"]);
    assert_eq!(episode.post("/observations", report)["action"], "stay");
}

#[test]
fn what_the_model_calls_impossible_is_kept_with_a_warning() {
    let server = Server::new();
    for method in ["smoothed", "classic"] {
        let experiment = switch(&server, method);
        let episode = experiment.start(json!({"explore": false}));
        assert_eq!(certain(&episode.get("/action")), "1");
        let advice = episode.post("/observations", json!({"step": 0, "action": "stay", "observation": "2"}));
        assert_eq!([&advice["warnings"], &advice["action"]], [&json!(["impossible_observation"]), &json!("stay")]);
        assert!(advice["belief"]["2"].as_f64().unwrap() > 0.99, "{advice}");
        let advice = episode.put("/queries/1", json!({"state": "1", "reliability": 1}));
        assert_eq!((&advice["warnings"], advice["action"].is_string()), (&json!(["impossible_answer"]), true));
        assert_eq!(experiment.get("/posterior")["steps"], 1);
        assert!(!experiment.text("/model").contains("NaN"));
    }
}

#[test]
fn bad_input_names_every_fault_and_changes_nothing() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let episode = experiment.start(json!({}));
    let before = experiment.get("");
    let report = json!({"step": 0, "action": "lisen", "observation": "x", "allowed_actions": [], "reward": 1e200});
    let problem = episode.send("POST", "/observations", report).problem(422, r#"did you mean "listen"?"#);
    assert_eq!(
        column(&problem["errors"], "pointer"),
        json!(["/action", "/observation", "/reward", "/allowed_actions"])
    );
    let (report, start, answer) = ("/episodes/1/observations", "/episodes", "/episodes/1/queries/0");
    for (method, path, body, status, words) in [
        ("POST", report, r#"{"step": 0, "action": "listen", "obsrvation": "x"}"#, 422, r#"mean "observation""#),
        ("POST", report, r#"{"step": -1, "action": "listen"}"#, 422, "/step"),
        ("POST", report, r#"{"step": 0, "action": "listen", "observation": 1}"#, 422, "expected a string"),
        ("POST", report, r#"{"step": 0, "action": "listen", "reward": NaN}"#, 400, "line 1"),
        ("POST", report, r#"{"step": 0, "action": "listen", "reward": 1e999}"#, 422, "out of range"),
        ("POST", report, r#"{"step": 0, "action": "listen", "likelihoods": {"hear-left": 0}}"#, 422, "above 0"),
        ("PATCH", "", "", 400, "not valid JSON"),
        ("POST", "/history", " \n", 422, "empty"),
        ("POST", start, r#"{"start": {"tiger-left": 0}}"#, 422, "all zero"),
        ("POST", start, r#"{"id": "a\u0000"}"#, 422, "control characters"),
        ("POST", start, r#"{"id": ".."}"#, 422, "URL"),
        ("PUT", answer, "{}", 422, "needs a state"),
        ("PUT", answer, r#"{"state": "tiger-left", "declined": true}"#, 422, "/declined"),
        ("PUT", answer, r#"{"state": "tiger-left", "reliability": 0}"#, 422, "/reliability"),
        ("PUT", "/episodes/1/queries/1", r#"{"state": "tiger-left"}"#, 409, "not reached"),
        ("PUT", "/episodes/1/queries/x", r#"{"state": "tiger-left"}"#, 404, "no step"),
        ("GET", "/episodes/2/action", "", 404, "no episode"),
        ("GET", "/episodes/%00/action", "", 404, "control"),
        ("GET", "/episodes?limit=0", "", 422, "limit"),
        ("GET", "/queries?stauts=open", "", 422, "stauts"),
        ("GET", "/nothing", "", 404, "no such path"),
        ("PUT", "/posterior", "", 405, "method"),
    ] {
        experiment.send(method, path, body).problem(status, words);
    }
    assert_eq!(experiment.get(""), before);
}

#[test]
fn lockstep_repeats_itself_for_the_same_seed() {
    let server = Server::new();
    let replies = |seed: u32| {
        let mut robot = Robot::new(&[server.tiger(json!({"pace": "lockstep", "seed": seed}))], 0);
        (0..2).for_each(|_| robot.play(40));
        robot.replies
    };
    let first = replies(7);
    assert_eq!(first, replies(7));
    assert_ne!(first, replies(8));
}

#[test]
fn one_hot_likelihoods_are_the_plain_observation_and_flat_ones_are_none() {
    let server = Server::new();
    let run = |field: &str, seen: Value| {
        let experiment = server.tiger(json!({"pace": "lockstep"}));
        let episode = experiment.start(json!({"start": {"tiger-left": 0.9, "tiger-right": 0.1}}));
        let report = |step| episode.post("/observations", json!({"step": step, "action": "listen", field: seen}));
        let belief = [0, 1, 2].map(report)[2]["belief"]["tiger-left"].as_f64().unwrap();
        [belief, experiment.get("/posterior")["dirichlets"][0]["mean"][0].as_f64().unwrap()]
    };
    let close =
        |a: [f64; 2], b: [f64; 2]| assert!((a[0] - b[0]).abs() < 1e-4 && (a[1] - b[1]).abs() < 0.03, "{a:?} {b:?}");
    close(run("likelihoods", json!({"hear-left": 7})), run("observation", json!("hear-left")));
    close(run("likelihoods", json!({"hear-left": 2, "hear-right": 2})), run("done", json!(false)));
}

#[test]
fn steps_and_episodes_are_listed_in_pages() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let episodes = ["a", "b", "c"].map(|id| experiment.start(json!({"id": id})));
    let given: Vec<_> = (0..3).map(|step| episodes[1].post("/observations", listen(step))).collect();
    let page = experiment.get("/episodes?limit=2");
    assert_eq!([column(&page, "id"), column(&page, "total_reward")], [json!(["c", "b"]), json!([0.0, -3.0])]);
    let page = experiment.get(&format!("/episodes?limit=2&cursor={}", page["next"].as_str().unwrap()));
    assert_eq!((column(&page, "id"), page.get("next")), (json!(["a"]), None));

    let page = episodes[1].get("/steps?limit=2");
    assert_eq!([column(&page, "observation"), page["next"].clone()], [json!(["hear-left", "hear-left"]), json!("2")]);
    let page = episodes[1].get("/steps?limit=2&cursor=2");
    assert_eq!((column(&page, "action"), page.get("next")), (json!(["listen", null]), None));
    assert_eq!(column(&page, "belief"), json!([given[1]["belief"], given[2]["belief"]]));
}

#[test]
fn an_idle_experiment_stops_working_and_stores_its_counts() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    Robot::new(std::slice::from_ref(&experiment), 0).play(30);
    eventually("a checkpoint", || server.database.numbers("SELECT seq FROM checkpoints WHERE seq > 10").len() == 1);
    let work = || ["medusa_job_seconds_count", "medusa_commit_seconds_count"].map(|name| server.metric(name));
    let before = work();
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!((work(), server.metric("medusa_steps_total")), (before, 30.0));
}
