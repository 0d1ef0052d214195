//! Who may call what.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::harness::{Client, Database, Server, column, medusa};

const ROLES: [&str; 4] = ["viewer", "oracle", "controller", "admin"];

/// The least role for an operation, or `None` if it needs no key. A new one must be added here.
fn least_role(operation: &str) -> Option<&'static str> {
    Some(match operation {
        "check_alive" | "check_ready" => return None,
        "get_experiment" | "list_experiments" | "get_names" | "list_worlds" | "list_episodes" | "get_episode"
        | "get_advice" | "get_values" | "list_steps" | "list_queries" | "get_posterior" | "get_progress"
        | "list_candidates" | "get_curves" | "export_model" | "export_policy" | "export_history" | "get_access"
        | "get_metrics" | "list_questions" | "list_units" => "viewer",
        "answer_query" | "retract_answer" => "oracle",
        "create_experiment" | "dry_run" | "start_episode" | "report_step" | "update_episode" | "import_history" => {
            "controller"
        }
        "update_experiment" | "delete_experiment" | "create_key" | "list_keys" | "revoke_key" => "admin",
        other => panic!("no role is stated for {other}"),
    })
}

/// Each operation in the spec, with its method and a path in this experiment. The one that deletes it comes last.
fn operations(server: &Server, experiment: &Client) -> Vec<(String, String, String)> {
    let mut all = Vec::new();
    for (path, methods) in server.get("/openapi.json")["paths"].as_object().unwrap() {
        let path = path.replace("{id}", experiment.id()).replace("{episode}", "1").replace("{step}", "0");
        for (method, operation) in methods.as_object().unwrap() {
            all.push((
                operation["operationId"].as_str().unwrap().into(),
                method.to_uppercase(),
                path.replace("{key}", "x"),
            ));
        }
    }
    all.sort_by_key(|operation: &(String, _, _)| operation.0 == "delete_experiment");
    all
}

#[test]
fn every_route_takes_just_the_roles_that_it_should() {
    let server = Server::on(&Database::new(), &["--require-keys"]);
    let admin = server.with_key(&server.key(&[]));
    let elsewhere = admin.tiger(json!({}));
    for (rank, role) in ROLES.into_iter().enumerate() {
        for scope in ["all", "own", "other"] {
            let experiment = admin.tiger(json!({"learner": {"planner": "qmdp"}}));
            experiment.start(json!({}));
            let only = (scope != "all").then(|| if scope == "own" { experiment.id() } else { elsewhere.id() });
            let mut new = json!({"name": role, "role": role});
            only.into_iter().for_each(|id| new["experiment"] = id.into());
            let key = admin.post("/v1/keys", new);
            let caller = server.with_key(key["secret"].as_str().unwrap());
            if let Some(id) = only {
                assert_eq!(column(&caller.get("/v1/experiments"), "id"), json!([id]));
            }
            for (name, method, path) in operations(&server, &experiment) {
                let Some(least) = least_role(&name) else { continue };
                let in_scope = match scope {
                    "all" => true,
                    _ if path.contains(experiment.id()) => scope == "own",
                    _ => ["list_experiments", "list_worlds", "get_access"].contains(&name.as_str()),
                };
                let status = caller.send(&method, &path, "{}").status;
                let allowed = in_scope && ROLES[..=rank].contains(&least);
                let expected: &[u16] = if allowed { &[200, 201, 204, 404, 422] } else { &[403] };
                assert!(expected.contains(&status), "{name} gave {status} to a {role} of {scope}");
            }
        }
    }
    for (name, method, path) in operations(&server, &elsewhere) {
        for caller in [(*server).clone(), server.with_key("medusa_0")] {
            let expected = if least_role(&name).is_some() { 401 } else { 200 };
            assert_eq!(caller.send(&method, &path, "{}").status, expected, "{name}");
        }
    }
}

#[test]
fn off_loopback_a_key_is_required_and_the_first_is_easy_to_make() {
    let server = Server::on(&Database::new(), &["--listen", "0.0.0.0:0"]);
    assert!(server.log().contains("medusa keys create"));
    server.send("GET", "/v1/experiments", "").problem(401, "medusa keys create");
    let caller = server.with_key(&server.key(&["ann"])).with("Host", "medusa.lab");
    let id = caller.get("/v1/access")["key"].as_str().unwrap().to_owned();
    let keys = |words: &[&str]| medusa(&server.database).arg("keys").args(words).output().unwrap();
    assert!(
        String::from_utf8(keys(&["list"]).stdout)
            .unwrap()
            .lines()
            .any(|line| line.starts_with(&id) && line.ends_with("ann"))
    );
    assert!(keys(&["revoke", &id]).status.success());
    caller.send("GET", "/v1/access", "").problem(401, "revoked");
}

#[test]
fn a_web_page_can_neither_drive_nor_read_it() {
    let server = Server::new();
    let body = json!({"name": "x", "world": "tiger"});
    for (header, value) in [
        ("Origin", "http://other.example"),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1:1"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Host", "rebound.example"),
        ("Host", "localhost.example"),
    ] {
        let page = server.with(header, value);
        page.send("POST", "/v1/experiments", &body).problem(403, "");
        page.send("GET", "/v1/experiments", "").problem(403, "");
    }
    let linked = server.with("Sec-Fetch-Site", "cross-site").with("Sec-Fetch-Dest", "document");
    for own in
        [server.with("Origin", &server.url), server.with("Host", "localhost:1"), server.with("Host", "[::1]"), linked]
    {
        assert_eq!(own.get("/v1/experiments"), json!({"items": []}));
    }
}

#[test]
fn secrets_reach_neither_the_log_nor_the_database_nor_an_error() {
    let database = Database::new();
    let mut serve = medusa(&database);
    let server = Server::run(&database, serve.args(["serve", "--log-format", "json"]).env("RUST_LOG", "debug"));
    let keyed = server.with("Idempotency-Key", "k");
    let [first, second] = [(); 2].map(|()| keyed.post("/v1/keys", json!({"name": "ann", "role": "admin"})));
    keyed.send("POST", "/v1/keys", json!({"name": "ann", "role": "viewer"})).problem(422, "Idempotency-Key");
    server
        .send("POST", "/v1/keys", json!({"name": "ann", "role": "viewer", "experiment": null}))
        .problem(422, "/experiment");
    assert_eq!(column(&server.get("/v1/keys"), "id"), json!([first["id"]]));
    let secret = second["secret"].as_str().unwrap();
    let caller = server.with_key(secret).with("X-Request-Id", "traced-7");
    let replies = [
        caller.send("GET", "/v1/keys", ""),
        caller.send("DELETE", &format!("/v1/keys/{secret}"), ""),
        server.with_key(&format!("{secret}0")).send("GET", "/v1/keys", ""),
        server.with("Authorization", secret).send("GET", "/v1/keys", ""),
    ];
    assert_eq!(replies.each_ref().map(|reply| reply.status), [200, 404, 401, 401]);
    assert_eq!(replies[0].headers["x-request-id"], "traced-7");
    let log = server.log();
    assert!(!log.contains(secret) && !replies.iter().any(|reply| reply.text.contains(secret)));
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["request_id"] == "traced-7" && line["route"] == "/v1/keys/{key}"));
    assert_eq!(
        database.numbers(&format!("SELECT count(*) FROM access_keys WHERE hash LIKE '%{}%'", &secret[7..])),
        [0]
    );
}

#[test]
fn a_body_past_its_limit_is_refused_before_it_is_sent() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    for (path, mib) in [
        ("/v1/experiments".into(), 64),
        (format!("{}/history", experiment.path()), 256),
        (format!("{}/episodes", experiment.path()), 1),
    ] {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        write!(connection, "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", (mib << 20) + 1)
            .unwrap();
        assert_eq!(BufReader::new(connection).lines().next().unwrap().unwrap(), "HTTP/1.1 413 Payload Too Large");
    }
    experiment.send("POST", "/episodes", json!({"context": {"text": "x".repeat(20_000)}})).problem(422, "limit");
}
