//! Two processes on one database.

use serde_json::json;

use crate::harness::{Database, Fleet, Robot, Server, asking, column, listen};

fn pair() -> (Server, Server) {
    let database = Database::new();
    (Server::on(&database, &[]), Server::on(&database, &[]))
}

#[test]
fn calls_that_alternate_spend_the_same_budget_and_are_never_refused() {
    let (a, b) = pair();
    let experiment = a.tiger(json!({"learner": {"query_rule": "always"}, "oracle": {"budget": 25}}));
    let mut robot = Robot::new(&[experiment.clone(), experiment.via(&b)], 0);
    (0..3).for_each(|_| robot.play(20));
    assert_eq!((robot.answers, robot.repeats), (25, 0));
    let totals = experiment.get("");
    assert_eq!((&totals["steps"], &totals["queries"], &totals), (&json!(60), &json!(25), &experiment.via(&b).get("")));
    let loads = a.metric("medusa_experiment_loads_total") + b.metric("medusa_experiment_loads_total");
    assert!(loads < 10.0, "the replicas reloaded {loads} times, where they should catch up");
}

#[test]
fn replicas_under_load_lose_nothing_and_refuse_nothing() {
    let (a, b) = pair();
    let (experiment, bystander) = (asking(&a), asking(&a));
    let fleet = Fleet::start(&[experiment.clone(), experiment.via(&b)]);
    let bystanders = Fleet::start(std::slice::from_ref(&bystander));
    fleet.advance(40);
    assert_eq!((fleet.audit(&experiment), bystanders.audit(&bystander)), (0, 0));
}

#[test]
fn no_read_is_stale() {
    let (a, b) = pair();
    let experiment = asking(&a);
    let episode = experiment.start(json!({}));
    let (other, other_episode) = (experiment.via(&b), episode.via(&b));
    for step in 0..3 {
        let advice = episode.post("/observations", listen(step));
        assert_eq!(other_episode.get("/action"), advice);
        assert_eq!(other_episode.post("/observations", listen(step)), advice);
        assert_eq!(other.evidence(), step as usize + 1);
    }
    let advice = other_episode.put("/queries/3", json!({"state": "tiger-left"}));
    assert_eq!(episode.get("/action"), advice);
    assert_eq!(column(&experiment.get("/queries?status=open"), "step"), json!([0, 1, 2]));

    other.patch("", json!({"oracle": {"budget": 0}}));
    other.post("/history", "episode,step,action\n1,3,listen\n");
    assert!(episode.post("/observations", listen(4)).get("query").is_none());
    other.delete("");
    episode.send("POST", "/observations", listen(5)).problem(404, "no experiment");
}

#[test]
fn a_revoked_key_is_dead_on_both() {
    let (a, b) = pair();
    let key = a.post("/v1/keys", json!({"name": "robot", "role": "controller"}));
    let callers = [&a, &b].map(|server| server.with_key(key["secret"].as_str().unwrap()));
    callers.iter().for_each(|caller| assert_eq!(caller.get("/v1/access")["role"], "controller"));
    a.delete(&format!("/v1/keys/{}", key["id"].as_str().unwrap()));
    callers.iter().for_each(|caller| drop(caller.send("GET", "/v1/experiments", "").problem(401, "revoked")));
}
