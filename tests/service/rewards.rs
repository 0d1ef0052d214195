//! Rewards that are guesses, and answers that give an action.

use medusa::format::read_model;
use medusa::pomdp::Action;
use serde_json::{Value, json};

use crate::harness::{Client, Server, column, eventually};

/// A wheelchair asks which of two places is wanted. A wrong trip is guessed to cost 20.
fn dialogue(server: &Server, learner: Value) -> Client {
    let model = json!({"discount": 0.95, "states": ["desk", "lift"], "actions": ["ask", "desk", "lift"],
        "observations": ["desk", "lift"],
        "transitions": [{"outcomes": {"*": 1}}, {"action": "ask", "outcomes": {"=": 1}}],
        "sensors": [{"outcomes": {"*": 1}}, {"action": "ask", "outcomes": {"=": 0.8, "*": 0.2}}],
        "rewards": [{"reward": -20}, {"action": "ask", "reward": -1}, {"action": "desk", "state": "desk", "reward": 20},
            {"action": "lift", "state": "lift", "reward": 20}]});
    let prior = json!({"learn": ["rewards"]});
    server.create(
        json!({"name": "chair", "model": model, "prior": prior, "learner": learner, "seed": 1, "pace": "lockstep"}),
    )
}

fn heard_desk(step: u32) -> Value {
    json!({"step": step, "action": "ask", "observation": "desk"})
}

/// How many questions a wrong trip costs as much as.
fn caution(experiment: &Client) -> f64 {
    let means = column(&experiment.get("/posterior")["rewards"], "mean");
    means[0].as_f64().unwrap() / means[1].as_f64().unwrap()
}

#[test]
fn reported_rewards_are_learned_kept_exported_and_carried_over() {
    let mut server = Server::new();
    let experiment = dialogue(&server, json!({"candidates": 4, "query_rule": "never"}));
    let guesses = experiment.get("/posterior")["rewards"].clone();
    assert_eq!(
        [column(&guesses, "guess"), column(&guesses, "mean")],
        [json!([-20.0, -1.0, 20.0]), json!([-20.0, -1.0, 20.0])]
    );
    for (action, reward) in [("lift", -124), ("ask", -1), ("desk", 20)].repeat(5) {
        let report = json!({"step": 0, "action": action, "observation": "desk", "reward": reward, "done": true});
        experiment.start(json!({"start": {"desk": 1}})).post("/observations", report);
    }
    let learned = json!([-124.0, -1.0, 20.0]);
    for _ in 0..2 {
        let rewards = &experiment.get("/posterior")["rewards"];
        assert_eq!([column(rewards, "mean"), column(rewards, "reports")], [learned.clone(), json!([5, 5, 5])]);
        server.restart();
    }
    for format in ["pomdp", "json"] {
        let model = read_model(&experiment.text(&format!("/model?format={format}"))).unwrap();
        assert_eq!(model.expected_rewards(Action(2)), [-124.0, 20.0]);
    }
    let next = server.create(json!({"name": "next", "from": experiment.id()}));
    assert_eq!(column(&next.get("/posterior")["rewards"], "guess"), learned);
    assert!(experiment.page("/estimates").contains("−124"));
}

#[test]
fn an_action_is_asked_for_followed_learned_from_and_taken_back() {
    let mut server = Server::new();
    let experiment = dialogue(&server, json!({"candidates": 12}));
    let (episode, mut step) = (experiment.start(json!({})), 0);
    eventually("it asks for a preference", || {
        step += 1;
        assert!(step < 20, "it never asked");
        episode.post("/observations", heard_desk(step - 1))["query"]["reason"] == "preference"
    });
    let (query, before) = (format!("/queries/{step}"), caution(&experiment));
    assert!(experiment.page(&format!("/episodes/{}{query}", episode.id())).contains("What would you have done"));
    for _ in 0..2 {
        let advice = episode.put(&query, json!({"action": "ask"}));
        assert_eq!((&advice["action"], &advice["warnings"], advice.get("query")), (&json!("ask"), &json!([]), None));
    }
    // Still asking after three like replies makes sense only if a wrong trip is dear.
    for later in step..step.max(3) {
        episode.post("/observations", heard_desk(later));
    }
    episode.put("/queries/3", json!({"action": "ask"}));
    for _ in 0..2 {
        let answered = &experiment.get("/queries?status=answered")["items"][0];
        assert_eq!(answered["answers"], json!([{"source": "oracle", "states": [], "action": "ask"}]));
        assert!(caution(&experiment) > 2.0 * before, "{} from {before}", caution(&experiment));
        server.restart();
    }
    assert_eq!(episode.get("/action")["action"], "ask");
    episode.delete(&query);
    episode.delete("/queries/3");
    assert_eq!(caution(&experiment), before);
}

#[test]
fn an_action_that_teaches_nothing_says_so_and_a_faulty_one_is_refused() {
    let server = Server::new();
    let episode = server.tiger(json!({})).start(json!({}));
    for (answer, pointer, words) in [
        (json!({"action": "lisen"}), "/action", "did you mean \"listen\""),
        (json!({"action": "listen", "state": "tiger-left"}), "/action", "not both"),
        (json!({"action": "listen", "declined": true}), "/declined", "action"),
        (json!({"action": "listen", "reliability": 2}), "/reliability", "at most 1"),
    ] {
        assert_eq!(episode.send("PUT", "/queries/0", answer).problem(422, words)["errors"][0]["pointer"], pointer);
    }
    for _ in 0..2 {
        let advice = episode.put("/queries/0", json!({"action": "open-left"}));
        assert_eq!([&advice["action"], &advice["warnings"]], [&json!("open-left"), &json!(["rewards_not_learned"])]);
    }
    episode.put("/queries/0", json!({"state": "tiger-left"}));
    assert_eq!(episode.get("/steps")["items"][0]["answers"], json!([{"source": "oracle", "states": ["tiger-left"]}]));
}
