//! History files in and out, and what is made from a long history.

use medusa::internal::Store;
use medusa::learn::{Log, MemoryLog};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::harness::{Client, Robot, Server, column, listen};

const HEADER: &str = "episode,step,state,action,observation,reward,done\n";

fn counts(summary: Value) -> Value {
    json!([summary["episodes"], summary["steps"], summary["answers"], summary["skipped"]])
}

#[test]
fn an_export_imports_to_the_same_history() {
    let server = Server::new();
    let first = server.tiger(json!({"learner": {"query_rule": "always"}, "oracle": {"budget": 3}}));
    Robot::new(std::slice::from_ref(&first), 0).play(6);
    let episode = first.start(json!({"id": "=1+1", "start": {"tiger-left": 1}, "explore": false, "time": "t0"}));
    let soft = json!({"hear-left": 0.25});
    let context = json!({"said": "a, \"b\"\nc"});
    episode.post("/observations", json!({"step": 0, "action": "listen", "likelihoods": soft, "other_likelihood": 0.5}));
    episode
        .post("/observations", json!({"step": 1, "action": "listen", "next_state": "tiger-left", "context": context}));
    episode.put("/queries/2", json!({"states": ["tiger-left", "tiger-right"], "source": "ann", "reliability": 0.9}));
    episode.patch("", json!({"learn": false}));

    // Advice is exported for off-policy estimates, but is not the importer's own.
    let facts = |experiment: &Client| -> Vec<Value> {
        let unadvised = |line| {
            let mut row: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
            row.retain(|field, _| field != "advised" && field != "probability");
            row.into()
        };
        experiment.text("/history?format=jsonl").lines().map(unadvised).collect()
    };
    for format in ["csv", "jsonl"] {
        let (file, second) = (first.text(&format!("/history?format={format}")), server.tiger(json!({})));
        assert_eq!(counts(second.post("/history", &file)), json!([2, 8, 5, 0]));
        assert_eq!(facts(&second), facts(&first));
        assert_eq!(counts(first.post("/history", &file)), json!([0, 0, 0, 13]));
    }
    assert!(!first.text("/history").lines().any(|line| line.starts_with('=')), "a spreadsheet would run it");
}

#[test]
fn a_growing_log_can_be_uploaded_again_and_carried_on_live() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let mut file = format!("{HEADER}a,1,,listen,hear-left,-1,\na,0,tiger-left,listen,hear-left,-1,\n");
    assert_eq!(counts(experiment.post("/history", &file)), json!([1, 2, 1, 0]));
    let episode = experiment.at("/episodes/a");
    let advice = episode.get("/action");
    assert_eq!((&advice["step"], &episode.get("/action")), (&json!(2), &advice));
    episode.post("/observations", listen(2));
    episode.put("/queries/0", json!({"state": "tiger-right"}));

    file += "a,2,,listen,hear-left,-1,\na,3,tiger-right,open-left,,10,true\nb,0,,listen,,,\n";
    assert_eq!(counts(experiment.post("/history", &file)), json!([1, 2, 1, 4]));
    assert_eq!(
        episode.get("/steps")["items"][0]["answers"][0]["states"],
        json!(["tiger-right"]),
        "the correction stands"
    );
    let episodes = experiment.get("/episodes");
    assert_eq!(
        [column(&episodes, "done"), column(&episodes, "total_reward")],
        [json!([false, true]), json!([0.0, 7.0])]
    );
    episode.send("POST", "/observations", listen(4)).problem(409, "ended");
    assert_eq!(experiment.at("/episodes/b").post("/observations", listen(1))["step"], 2);
}

#[test]
fn an_imported_answer_closes_its_query() {
    let server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "always"}}));
    let episode = experiment.start(json!({}));
    experiment.post("/history", format!("{HEADER}1,0,tiger-left,,,,\n"));
    assert_eq!(column(&experiment.get("/queries"), "status"), json!(["answered"]));
    assert!(episode.get("/action").get("query").is_none());
}

#[test]
fn a_bad_row_is_named_and_nothing_is_imported() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    experiment.post("/history", format!("{HEADER}a,0,,listen,hear-left,,\ndone,0,,listen,hear-left,,true\n"));
    let before = experiment.get("");
    for (row, words) in [
        ("b,1,,lisen,hear-left,,", "listen"),
        ("b,2,,listen,hear-left,,", "lacks step 1"),
        ("b,0,,listen,hear-right,,", "also on line 2"),
        ("a,0,,listen,hear-right,,", "already held"),
        ("a,5,tiger-left,,,,", "reaches step 1"),
        ("done,1,,listen,hear-left,,", "was done"),
        ("b,1,,listen,hear-left,1e200,", "reward"),
    ] {
        let problem = experiment
            .send("POST", "/history", format!("{HEADER}b,0,,listen,hear-left,,\n{row}\n"))
            .problem(422, words);
        assert_eq!(column(&problem["errors"], "line"), json!([3]));
    }
    assert_eq!(experiment.get(""), before);
}

#[test]
fn a_long_history_gives_bounded_curves_and_shows_where_the_world_changed() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let live = experiment.start(json!({"id": "live"}));
    let (mut rng, mut file) = (ChaCha8Rng::seed_from_u64(0), format!("start_time,{HEADER}"));
    for at in 0..3000 {
        let (episode, step, changed) = (at / 10, at % 10, at >= 1500);
        let heard = if rng.random_bool(if changed { 0.55 } else { 0.95 }) { "left" } else { "right" };
        let state = if step == 0 { "tiger-left" } else { "" };
        let time = if step == 0 { episode.to_string() } else { String::new() };
        file += &format!("{time},{episode},{step},{state},listen,hear-{heard},{},{}\n", u8::from(changed), step == 9);
    }
    assert_eq!(counts(experiment.post("/history", &file)), json!([300, 3000, 300, 0]));
    assert_eq!(counts(experiment.post("/history", experiment.text("/history"))), json!([0, 0, 0, 3300]));
    assert_eq!(live.get("/values")["lag"], 0);

    let posterior = experiment.get("/posterior");
    assert_eq!(column(&posterior["changes"], "dirichlets"), json!([["hearing"]]));
    assert!(posterior["changes"][0]["step"].as_i64().unwrap().abs_diff(1500) < 400, "{posterior}");
    assert!(posterior["dirichlets"][0]["mean"][0].as_f64().unwrap() < 0.65, "{posterior}");

    let curves = experiment.get("/metrics?points=10");
    let (points, last) =
        (curves["items"].as_array().unwrap(), |items: &Value| items.as_array().unwrap().last().cloned().unwrap());
    assert!((5..=10).contains(&points.len()));
    let end = last(&curves["items"]);
    assert_eq!([&points[0]["episode_return"], &end["episode_return"], &end["total_reward"]], [0.0, 10.0, 1500.0]);
    assert_eq!(experiment.get(&format!("/metrics?after={}", end["position"])), json!({"items": []}));
}

#[test]
fn the_store_picks_the_same_milestones_as_a_log_in_memory() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let row = |at: u32| format!("e{},{},tiger-left,listen,hear-left,-1,false\n", at / 25, at % 25);
    experiment.post("/history", (0..60).map(row).fold(HEADER.to_owned(), |file, row| file + &row));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    let stored = runtime.block_on(Store::open(&server.database.url)).unwrap().facts(experiment.id().parse().unwrap());
    let mut in_memory = MemoryLog::default();
    stored.entries(1..=1_000).unwrap().into_iter().for_each(|entry| in_memory.push(entry));
    let steps: Vec<u32> = stored.milestones(1..=1_000, 10).unwrap().iter().map(|entry| entry.step).collect();
    assert_eq!(steps, [0, 10, 20, 0, 10, 20, 0]);
    assert_eq!(stored.milestones(5..=80, 4).unwrap(), in_memory.milestones(5..=80, 4).unwrap());
}
