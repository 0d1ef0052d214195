//! Episodes with rewards of their own, and exports for any rewards.

use medusa::format::read_model;
use medusa::pomdp::Action;
use serde_json::{Value, json};

use crate::harness::{Client, Server, column, listen, option};

/// In Tiger, these make the left door the best choice whatever is behind it.
fn prize() -> Value {
    json!([{"action": "open-left", "reward": 50.0}])
}

/// The action of each vector of an exported policy, and the vectors' length.
fn policy(experiment: &Client, options: &str) -> (Vec<String>, usize) {
    let file = experiment.text(&format!("/policy?{options}"));
    let lines: Vec<_> = file.lines().filter(|line| !line.trim().is_empty()).collect();
    (lines.iter().step_by(2).map(|action| action.trim().into()).collect(), lines[1].split_whitespace().count())
}

#[test]
fn each_episode_is_advised_for_its_own_rewards_and_starts_once() {
    let mut server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "never"}}));
    let start = json!({"id": "own", "rewards": prize(), "explore": false});
    let first = experiment.post("/episodes", &start);
    let plain = experiment.post("/episodes", json!({"id": "plain", "rewards": [], "explore": false}));
    assert_eq!([&first["action"], &plain["action"]], ["open-left", "listen"]);
    for _ in 0..2 {
        assert_eq!(experiment.post("/episodes", &start), first);
        let other = json!({"id": "own", "rewards": [{"action": "open-left", "reward": 51}], "explore": false});
        experiment.send("POST", "/episodes", other).problem(409, "own");
        assert_eq!(experiment.get("/episodes/own")["rewards"], prize());
        assert_eq!(experiment.get("/episodes/plain").get("rewards"), None);
        server.restart();
    }
    let values = column(&experiment.get("/episodes/own/values"), "chance_best");
    assert!(values[1].as_f64() > Some(0.99), "{values}");
    assert_eq!(experiment.get("")["episodes"], 2);
}

#[test]
fn a_long_episode_keeps_its_rewards_and_unit_through_restarts() {
    let mut server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "never"}}));
    let episode = experiment.start(json!({"id": "long", "unit": "r1", "rewards": prize(), "explore": false}));
    episode.post("/observations", listen(0));
    server.restart();
    assert_eq!(episode.post("/observations", listen(1))["action"], "open-left");
    let rows: String = (2..4_200).map(|step| format!("long,{step},listen,hear-left\n")).collect();
    assert_eq!(experiment.post("/history", format!("episode,step,action,observation\n{rows}"))["steps"], 4_198);
    for step in 4_200..4_202 {
        server.restart();
        assert_eq!(episode.post("/observations", listen(step))["action"], "open-left");
    }
    assert_eq!([&episode.get("")["unit"], &episode.get("")["rewards"]], [&json!("r1"), &prize()]);
    let units = experiment.get("/units");
    assert_eq!([column(&units, "name"), column(&units, "steps")], [json!(["r1"]), json!([4_202])]);
}

#[test]
fn faulty_rewards_and_units_are_refused_at_their_place() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    for (start, pointer, words) in [
        (json!({"rewards": [{"action": "lisen", "reward": 1}]}), "/rewards/0/action", "did you mean \"listen\""),
        (json!({"rewards": [{"reward": 1}, {"state": "nowhere", "reward": 1}]}), "/rewards/1/state", "nowhere"),
        (json!({"rewards": [{"reward": 1e200}]}), "/rewards/0/reward", "at most"),
        (
            json!({"rewards": [{"observation": "hear-left", "reward": 1, "done": true}]}),
            "/rewards/0/done",
            "observation",
        ),
        (json!({"rewards": [{"action": "listen"}]}), "/rewards/0/reward", "reward"),
        (json!({"unit": ""}), "/unit", "the unit"),
        (json!({"unit": "x".repeat(201)}), "/unit", "200"),
        (json!({"unit": 7}), "/unit", "string"),
    ] {
        let problem = experiment.send("POST", "/episodes", start).problem(422, words);
        assert_eq!(problem["errors"][0]["pointer"], pointer);
    }
    assert_eq!(experiment.get("")["episodes"], 0);
    for export in ["model", "policy"] {
        for (rewards, words) in [("goal", "JSON"), ("{}", "list"), (r#"[{"action":"lisen","reward":1}]"#, "lisen")] {
            experiment.send("GET", &format!("/{export}?{}", option("rewards", rewards)), "").problem(422, words);
        }
    }
}

#[test]
fn exports_take_any_rewards_and_read_back() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let ending = json!([{"action": "open-left", "state": "tiger-right", "reward": 30, "done": true}]);
    let (prize, ending) = (option("rewards", prize()), option("rewards", ending));
    for format in ["pomdp", "json"] {
        let read = |rewards| read_model(&experiment.text(&format!("/model?format={format}&{rewards}"))).unwrap();
        assert_eq!(read(&prize).expected_rewards(Action(1)), [50.0, 50.0]);
        assert_eq!(read(&ending).spaces().states.names(), ["tiger-left", "tiger-right", "done"]);
        assert_eq!(read(&ending).expected_rewards(Action(1)), [-100.0, 30.0, 0.0]);
    }
    let (actions, states) = policy(&experiment, &prize);
    assert!(actions.iter().all(|action| action == "1") && states == 2, "{actions:?}");
    assert_eq!(policy(&experiment, &ending).1, 3);
    assert!(experiment.text(&format!("/policy?format=appl&{ending}")).contains(r#"vectorLength="3""#));
    assert!(policy(&experiment, "").0.contains(&"0".into()), "the model's own policy still listens");
}

#[test]
fn the_warehouse_takes_a_goal_and_its_pages_show() {
    let server = Server::new();
    assert!(column(&server.get("/v1/worlds"), "name").as_array().unwrap().contains(&json!("warehouse")));
    let learner = json!({"candidates": 2, "query_rule": "never"});
    let experiment = server.create(json!({"name": "floor", "world": "warehouse", "learner": learner, "seed": 1}));
    let goal = json!([{"action": "drop", "state": "r0c0-north", "reward": 100, "done": true}]);
    let start = json!({"id": "trip", "unit": "r1", "rewards": goal, "start": {"r0c0-north": 1}, "explore": false});
    assert_eq!(experiment.post("/episodes", start)["action"], "drop");
    let report = json!({"step": 0, "action": "drop", "observation": "nothing", "reward": 100, "done": true});
    experiment.post("/episodes/trip/observations", report);
    for (page, words) in [
        ("/episodes/trip", "drop in r0c0-north"),
        ("/episodes/trip/timeline", "r0c0-north"),
        ("/fit", "nats per step"),
        ("/probabilities?unit=r1", "wet floor"),
    ] {
        assert!(experiment.page(page).contains(words), "{page}");
    }
}
