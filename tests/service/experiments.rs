//! Creating, changing and deleting experiments.

use serde_json::json;

use crate::harness::{Client, Server, column, eventually, listen};

const COIN: &str = "discount: 0.9\nvalues: reward\nstates: up down\nactions: toss\nobservations: heads tails\n\
                    T: toss\n0.5 0.5\n0.5 0.5\nO: toss\n0.8 0.2\n0.2 0.8\nR: toss : up : * : * 1\n";

#[test]
fn a_bad_experiment_is_refused_with_its_causes() {
    let server = Server::new();
    let refused = |body, words| server.send("POST", "/v1/experiments", body).problem(422, words);
    let rows = refused(json!({"name": " ", "pomdp": COIN.replace("0.5 0.5", "0.7 0.7")}), "sums to 1.4");
    assert_eq!(column(&rows["errors"], "pointer"), json!(["/pomdp", "/pomdp", "/name"]));
    assert!(["transitions", "toss", "down"].iter().all(|word| rows["errors"][1]["detail"].to_string().contains(word)));
    let typo = refused(json!({"name": "x", "pomdp": COIN.replace("O: toss", "O: tos")}), "toss");
    assert_eq!(typo["errors"][0]["line"], 9);
    refused(json!({"name": "x", "pomdp": COIN.replace("0.9", "1")}), "discount");
    refused(json!({"name": "x", "pomdp": COIN.replace("up down", "2000000000")}), "limit");
    refused(json!({"name": "x"}), "give a model");
    refused(json!({"name": "x", "pomdp": COIN, "world": "tiger"}), "only one");
    refused(json!({"name": "x", "world": "tigre"}), r#"did you mean "tiger""#);
    refused(json!({"name": "x", "from": "0123456789ab"}), "/from");
    refused(json!({"name": "x", "pomdp": COIN, "prior": {"strength": -1}}), "/prior/strength");
    let settings =
        json!({"name": "x", "pomdp": COIN, "seed": -1, "inbox": {"size": 0}, "learner": {"candidates": 201}});
    assert_eq!(
        column(&refused(settings, "")["errors"], "pointer"),
        json!(["/seed", "/inbox/size", "/learner/candidates"])
    );
    assert_eq!(server.get("/v1/experiments"), json!({"items": []}));
}

#[test]
fn a_refusal_says_that_it_closes_the_connection() {
    let refusal = Server::new().send("POST", "/v1/experiments/0123456789ab/episodes", "{}");
    assert_eq!((refusal.status, refusal.headers["connection"].to_str().unwrap()), (404, "close"));
}

#[test]
fn a_pomdpx_model_is_stored_and_advised_on() {
    let mut server = Server::new();
    let experiment = server.create(json!({"name": "x", "pomdp": include_str!("../offline/samples/door.pomdpx")}));
    let names = experiment.get("/names");
    server.restart();
    assert_eq!(experiment.get("/names"), names);
    assert!(names["actions"].as_array().unwrap().contains(&experiment.post("/episodes", "{}")["action"]));
}

#[test]
fn a_dry_run_reports_and_creates_nothing() {
    let server = Server::new();
    let body =
        json!({"name": "x", "pomdp": COIN, "prior": {"strength": 4, "learn": ["observations"], "tie": "equal_rows"}});
    let tables = &server.post("/v1/dry-run", body)["tables"];
    assert_eq!([column(tables, "tied"), column(tables, "certain")], [json!([0, 2, 0]), json!([2, 0, 1])]);
    assert_eq!(server.get("/v1/experiments"), json!({"items": []}));
}

#[test]
fn every_built_in_world_can_be_created_and_listed_in_pages() {
    let server = Server::new();
    let mut names = column(&server.get("/v1/worlds"), "name").as_array().unwrap().clone();
    for name in &names {
        let experiment = server.create(json!({"name": name, "world": name}));
        assert_eq!(experiment.get("")["size"]["states"], experiment.get("/names")["states"].as_array().unwrap().len());
    }
    let mut page = server.get("/v1/experiments?limit=2");
    loop {
        for name in column(&page, "name").as_array().unwrap() {
            assert_eq!(Some(name), names.pop().as_ref());
        }
        let Some(next) = page["next"].as_str() else { return assert!(names.is_empty()) };
        page = server.get(&format!("/v1/experiments?limit=2&cursor={next}"));
    }
}

#[test]
fn creating_with_an_idempotency_key_counts_once_even_in_a_race() {
    let server = Server::new();
    let (keyed, body) = (server.with("Idempotency-Key", "k"), json!({"name": "x", "pomdp": COIN}));
    let ids = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| keyed.post("/v1/experiments", &body)["id"].clone())).map(|t| t.join().unwrap())
    });
    assert!(ids.iter().all(|id| column(&server.get("/v1/experiments"), "id") == json!([id])));
    keyed.send("POST", "/v1/experiments", json!({"name": "y", "pomdp": COIN})).problem(422, "Idempotency-Key");
}

#[test]
fn a_patch_changes_only_what_it_names_and_takes_effect() {
    let server = Server::new();
    let experiment = server.tiger(json!({"oracle": {"budget": 5, "cost": 2}}));
    let episode = experiment.start(json!({}));
    let changed = experiment.patch("", json!({"name": "new", "oracle": {"cost": null}, "learner": {"candidates": 2}}));
    assert_eq!([&changed["name"], &changed["oracle"]], [&json!("new"), &json!({"budget": 5})]);
    eventually("two candidates", || experiment.get("/candidates")["items"].as_array().unwrap().len() == 2);
    experiment.patch("", json!({"learner": {"method": "classic"}}));
    assert_eq!(episode.post("/observations", listen(0))["step"], 1);

    let before = experiment.get("");
    experiment.send("PATCH", "", json!({"oracle": {"budget": -1}})).problem(422, "/oracle/budget");
    experiment.send("PATCH", "", json!({"oracle": {"bugdet": null}})).problem(422, "budget");
    experiment.send("PATCH", "", json!({"seed": 2})).problem(422, "seed");
    experiment.send("PATCH", "", json!({"name": null})).problem(422, "name");
    assert_eq!(experiment.get(""), before);
}

#[test]
fn a_posterior_becomes_the_next_prior() {
    let server = Server::new();
    let first = server.tiger(json!({}));
    let rows: String = (0..30).map(|step| format!("a,{step},tiger-left,listen,hear-left\n")).collect();
    first.post("/history", format!("episode,step,state,action,observation\n{rows}"));
    let mean = |experiment: &Client| experiment.get("/posterior")["dirichlets"][0]["mean"][0].as_f64().unwrap();
    assert!(mean(&first) > 0.9);
    let same_model = server.create(json!({"name": "next", "from": first.id()}));
    let row = json!({"table": "observations", "action": "toss", "state": "up", "outcomes": ["heads", "tails"]});
    let prior = json!({"dirichlets": [{"name": "hearing", "counts": [1, 1], "rows": [row]}]});
    let new_model = server.create(json!({"name": "next", "from": first.id(), "pomdp": COIN, "prior": prior}));
    for next in [same_model, new_model] {
        assert!((mean(&next) - mean(&first)).abs() < 1e-6);
    }
}

#[test]
fn a_deleted_experiment_is_gone_and_its_rows_follow() {
    let server = Server::new();
    let (kept, doomed) = (server.tiger(json!({})), server.tiger(json!({})));
    let episode = doomed.start(json!({}));
    doomed.delete("");
    for path in ["", "/posterior", "/names", "/history", "/metrics", "/episodes/1/action"] {
        doomed.send("GET", path, "").problem(404, "no experiment");
    }
    episode.send("POST", "/observations", listen(0)).problem(404, "no experiment");
    doomed.send("DELETE", "", "").problem(404, "no experiment");
    eventually("its rows go", || server.database.numbers("SELECT count(*) FROM experiments") == [1]);
    assert_eq!(server.database.numbers("SELECT count(*) FROM log"), [1]);
    assert_eq!(kept.get("")["name"], "tiger");
}

#[test]
fn a_model_past_the_service_s_limits_is_refused_by_its_reader() {
    let server = Server::new();
    let refuse = |pomdp: &str, words| {
        server.send("POST", "/v1/experiments", json!({"name": "large", "pomdp": pomdp})).problem(422, words);
    };
    let model =
        |states: &str| format!("discount: 0.9 states: {states} actions: 1 observations: 1 T: * uniform O: * uniform");
    refuse(&model("5600"), "31360000 entries in its table of transitions, and the limit is 5000000");
    refuse(&model(&format!("a {}", "b".repeat(201))), "more than 200 characters");
    refuse(&model("a b\0"), "NUL");
    if let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", server.process_id())) {
        let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        assert!(peak.parse::<u32>().unwrap() < 200_000, "it took {peak} kB");
    }
}

#[test]
fn a_stored_model_keeps_names_that_a_new_one_may_not_have() {
    let mut server = Server::new();
    let experiment = server.tiger(json!({}));
    let renamed = |column| format!("{column} = replace({column}, 'open-left', '{}\\u0000')", "a".repeat(2_000));
    server.database.execute(&format!("UPDATE experiments SET {}, {}", renamed("model"), renamed("prior")));
    server.restart();
    let action = experiment.get("/names")["actions"][1].clone();
    experiment.start(json!({})).post("/observations", json!({"step": 0, "action": action}));
    assert_eq!(experiment.post("/history", experiment.text("/history"))["skipped"], 1);
}

#[test]
fn an_appl_policy_has_vectors_for_each_fully_observed_value() {
    let server = Server::new();
    let first = server.create(json!({"name": "door", "pomdp": include_str!("../offline/samples/door.pomdpx")}));
    for experiment in [server.create(json!({"name": "again", "from": first.id()})), first] {
        assert!(experiment.text("/policy?format=appl").contains(r#"vectorLength="2" numObsValue="2""#));
    }
}
