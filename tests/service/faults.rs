//! Nothing that was acknowledged is lost, and nothing counts twice.

use std::io::{Read, Write};
use std::net::TcpStream;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::harness::{Client, Database, Fleet, Robot, Server, asking, certain, column, eventually, listen, medusa};

fn raw_report(episode: &Client, step: u32) -> String {
    let (path, body) = (episode.path(), listen(step).to_string());
    format!("POST {path}/observations HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

#[test]
fn kill_9_under_load() {
    let (mut server, mut rng) = (Server::new(), ChaCha8Rng::seed_from_u64(9));
    let experiment = asking(&server);
    let fleet = Fleet::start(std::slice::from_ref(&experiment));
    for _ in 0..5 {
        fleet.advance(rng.random_range(1..10));
        server.restart();
    }
    fleet.advance(5);
    assert!(fleet.audit(&experiment) > 0, "no robot noticed the crashes");
}

#[test]
fn a_restart_carries_on_with_open_episodes_and_queries() {
    let mut server = Server::new();
    let experiment = asking(&server);
    let episode = experiment.start(json!({"start": {"tiger-right": 1}}));
    let reply = episode.post("/observations", listen(0));
    let state = |experiment: &Client| (experiment.get(""), experiment.get("/queries?status=open"));
    let before = state(&experiment);
    server.restart();
    assert_eq!(state(&experiment), before);
    assert_eq!([episode.get("/action"), episode.post("/observations", listen(0))], [reply.clone(), reply]);
    episode.put("/queries/0", json!({"declined": true}));
    assert_eq!(certain(&episode.post("/observations", listen(1))), "tiger-right");
    assert_eq!(column(&experiment.get("/queries?status=open"), "step"), json!([1, 2]));
}

#[test]
fn a_client_that_hangs_up_mid_request() {
    let (server, mut rng) = (Server::new(), ChaCha8Rng::seed_from_u64(1));
    let experiment = asking(&server);
    let episode = experiment.start(json!({}));
    for step in 0..60 {
        let request = raw_report(&episode, step);
        let sent = if rng.random_bool(0.7) { request.len() } else { rng.random_range(1..request.len()) };
        let mut connection = TcpStream::connect(server.address()).unwrap();
        connection.write_all(&request.as_bytes()[..sent]).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(rng.random_range(0..1500)));
        drop(connection);
        assert_eq!(episode.post("/observations", listen(step))["step"], step + 1);
    }
    assert_eq!((&experiment.get("")["steps"], experiment.evidence()), (&json!(60), 60));
}

#[test]
fn shutdown_finishes_the_call_under_way_and_stores_a_checkpoint() {
    let mut server = Server::new();
    let episode = asking(&server).start(json!({}));
    let request = raw_report(&episode, 0).replacen("\r\n", "\r\nExpect: 100-continue\r\n", 1);
    let (head, body) = request.split_at(request.find('{').unwrap());
    let mut connection = TcpStream::connect(server.address()).unwrap();
    connection.write_all(head.as_bytes()).unwrap();
    connection.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    server.ask_to_stop();
    eventually("it stops listening", || TcpStream::connect(server.address()).is_err());
    connection.write_all(body.as_bytes()).unwrap();
    let reply = std::io::read_to_string(connection).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    assert!(server.wait().success());
    assert_eq!(server.database.numbers("SELECT count(*) FROM checkpoints"), [1]);
    server.restart();
    assert_eq!(episode.get("")["steps"], 1);
}

#[test]
fn failing_background_work_leaves_the_earlier_candidates_serving() {
    let server = Server::new();
    let experiment = server.tiger(json!({"pace": "lockstep"}));
    let mut robot = Robot::new(std::slice::from_ref(&experiment), 0);
    robot.play(3);
    let episode = experiment.start(json!({}));
    let drawn = || column(&experiment.get("/candidates"), "drawn_at_step");
    let before = drawn();

    server.database.execute("UPDATE log SET evidence = '!' || evidence WHERE kind = 'start'");
    (0..40).for_each(|step| assert!(episode.post("/observations", listen(step))["action"].is_string()));
    assert!(server.metric("medusa_job_failures_total") > 0.0);
    assert_eq!(drawn(), before);

    server.database.execute("UPDATE log SET evidence = substr(evidence, 2) WHERE kind = 'start'");
    eventually("learning resumes", || episode.get("/values")["lag"] == 0);
}

#[test]
fn a_cache_that_cannot_be_read_is_rebuilt_from_the_log() {
    let mut server = Server::new();
    let experiment = asking(&server);
    let fleet = Fleet::start(std::slice::from_ref(&experiment));
    fleet.advance(10);
    server.ask_to_stop();
    assert!(server.wait().success());
    server.database.execute("UPDATE checkpoints SET cache = substr(cache, 1, 20)");
    server.restart();
    fleet.audit(&experiment);
}

#[test]
fn while_writes_fail_calls_get_503_and_then_all_is_well() {
    let server = Server::new();
    let experiment = asking(&server);
    let episode = experiment.start(json!({}));
    server.database.execute("ALTER TABLE log RENAME TO away");
    let reply = episode.send("POST", "/observations", listen(0));
    assert_eq!(reply.headers["retry-after"], "1");
    reply.problem(503, "database");
    server.send("GET", "/readyz", "").problem(503, "database");
    server.database.execute("ALTER TABLE away RENAME TO log");
    assert_eq!(episode.post("/observations", listen(0))["step"], 1);
    assert_eq!(experiment.get("")["steps"], 1);
}

#[test]
fn calls_past_an_experiment_s_queue_are_refused_while_the_rest_wait() {
    const CALLS: usize = 1_200;
    rlimit::increase_nofile_limit(4 * CALLS as u64).unwrap();
    let server = Server::new();
    let (experiment, other) = (asking(&server), asking(&server).start(json!({})));
    let request = raw_report(&experiment.start(json!({})), 0);
    let mut connections: Vec<_> = (0..CALLS).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
    server.database.while_locked(|| {
        connections.iter_mut().for_each(|connection| connection.write_all(request.as_bytes()).unwrap());
        eventually("some are refused", || server.text("/metrics").contains(r#"status="503""#));
        assert_eq!(other.get("/action")["step"], 0);
    });
    for mut connection in connections {
        let mut status = [0; "HTTP/1.1 200".len()];
        connection.read_exact(&mut status).unwrap();
        assert!([b"HTTP/1.1 200", b"HTTP/1.1 503"].contains(&&status));
    }
    assert!(server.log().contains("calls are already waiting"));
    assert_eq!(experiment.post("/episodes/1/observations", listen(0))["step"], 1);
    assert_eq!(experiment.get("")["steps"], 1);
}

#[test]
fn a_log_that_a_restore_made_shorter_gets_no_gap() {
    let server = Server::new();
    let episode = server.tiger(json!({"learner": {"query_rule": "never"}})).start(json!({}));
    (0..3).for_each(|step| drop(episode.post("/observations", listen(step))));
    server.database.execute("DELETE FROM log WHERE step > 1");
    assert_eq!(episode.send("POST", "/observations", listen(3)).problem(409, "out of turn")["expected_step"], 1);
}

#[test]
fn an_unreachable_database_is_an_error_that_keeps_its_password() {
    // It accepts a connection and hangs up.
    let mock = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mock.local_addr().unwrap();
    std::thread::spawn(move || mock.accept().map(drop));
    for url in [format!("postgres://user:hunter2@{address}/db"), format!("mysql://user:hunter2@{address}/db")] {
        let database = Database::at(&url);
        let mut serve = medusa(&database);
        let output = serve.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(database.file("")).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains("ostgres") && !said.contains("hunter2"), "{said}");
        assert!(!database.file("medusa.db").exists());
    }
}
