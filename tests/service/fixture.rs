//! A database that version 0.1 wrote, which every later version must open. Never change the file.

use serde_json::json;

use crate::harness::{Database, Server, certain, column, listen};

/// The same rows for both stores, in the first migration's columns.
const ROWS: &str = include_str!("stored/0.1.sql");
/// The first migration as it was released. A database refuses to open if its checksum changes.
const SCHEMA_HASH: &str = "0287fd4d481ee6c7b79662f2b29893766ad5d6bb0300fe0250598aa049ace59e";

#[test]
fn the_first_release_s_database_still_opens() {
    assert_eq!(
        medusa::internal::Keys::hash(include_bytes!("../../migrations/0001_experiments_and_their_logs.sql")),
        SCHEMA_HASH
    );
    let database = Database::new();
    database.migrate_to(1);
    let is_sqlite = database.url.starts_with("sqlite");
    database.execute(&if is_sqlite { ROWS.replace("'\\x", "X'") } else { ROWS.into() });

    let mut server = Server::on(&database, &["--require-keys"]);
    let caller = server.with_key("not-a-secret");
    let listed = &caller.get("/v1/experiments")["items"][0];
    assert_eq!([&listed["steps"], &listed["episodes"], &listed["queries"], &listed["open_queries"]], [5, 2, 3, 1]);
    assert_eq!([&listed["name"], &listed["oracle"]], [&json!("renamed"), &json!({"budget": 3, "cost": 2.0})]);
    let experiment = caller.at(&format!("/v1/experiments/{}", listed["id"].as_str().unwrap()));
    assert_eq!(column(&experiment.get("/queries"), "status"), json!(["open", "answered", "declined", "answered"]));
    assert_eq!(column(&experiment.get("/episodes"), "learn"), json!([true, false]));
    let hearing = &experiment.get("/posterior")["dirichlets"][0];
    assert_eq!((&hearing["name"], hearing["counts"][0].as_f64().unwrap().round()), (&json!("hearing"), 4.0));

    let episode = experiment.at("/episodes/open");
    let steps = episode.get("/steps");
    assert_eq!(
        [&steps["items"][0]["context"]["room"], &steps["items"][2]["answers"][0]["source"]],
        ["lab", "controller"]
    );
    assert_eq!(episode.post("/observations", listen(0))["step"], 1);
    let advice = episode.post("/observations", listen(3));
    assert_eq!((&advice["step"], certain(&advice).as_str()), (&json!(4), "tiger-left"));

    assert_eq!(experiment.get("/units"), json!({"items": []}));
    experiment.start(json!({"id": "new", "unit": "r1"})).post("/observations", listen(0));
    server.kill();
    let server = Server::on(&database, &["--require-keys", "--listen", server.address()]);
    assert_eq!(server.with_key("not-a-secret").get("/v1/experiments")["items"][0]["steps"], 7);
    assert_eq!(column(&experiment.get("/episodes"), "unit"), json!(["r1", null, null]));
    assert_eq!(column(&experiment.get("/units"), "steps"), json!([1]));
}
