//! One call's or one process's trouble stays its own.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Client, Database, Server, asking, column, eventually, listen, medusa};

/// Holds a commit up while the calls queue behind it in order, so that they share the next. Returns their statuses.
pub fn in_one_batch(server: &Server, calls: &[(&Client, &str, &str, Value)]) -> Vec<u16> {
    let mut connections = Vec::new();
    server.database.while_locked(|| {
        for (client, method, path, body) in calls {
            let (path, body) = (format!("{}{path}", client.path()), body.to_string());
            let head = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {}", body.len());
            let connection = connections.push_mut(TcpStream::connect(server.address()).unwrap());
            write!(connection, "{method} {path} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    let status = |connection| std::io::read_to_string(connection).unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    connections.into_iter().map(status).collect()
}

/// Has the database refuse a step with this context, and checks that only that step fails.
pub fn check_that_one_refused_step_fails_alone(server: &Server, context: Value) {
    let (experiment, other) = (asking(server), asking(server));
    let [first, poisoned, neighbour] = [(); 3].map(|()| experiment.start(json!({})));
    let (holder, stranger) = (asking(server).start(json!({})), other.start(json!({})));
    let report = |step: u32| json!({"step": step, "action": "listen", "context": context});
    let post = |episode, body| (episode, "POST", "/observations", body);
    let same_actor = [post(&first, listen(0)), post(&poisoned, report(0)), post(&neighbour, listen(0))];
    assert_eq!(in_one_batch(server, &same_actor), [200, 422, 200]);
    let same_commit = [post(&holder, listen(0)), post(&poisoned, report(0)), post(&stranger, listen(0))];
    assert_eq!(in_one_batch(server, &same_commit), [200, 422, 200]);
    poisoned.send("POST", "/observations", report(0)).problem(422, "the database cannot store this");
    assert_eq!(
        (server.text("/readyz"), &poisoned.post("/observations", listen(0))["step"]),
        ("ready\n".into(), &json!(1))
    );
}

#[test]
fn data_that_the_database_refuses_fails_only_its_own_call() {
    let server = Server::new();
    server.database.execute(match server.database.url.starts_with("sqlite") {
        true => "CREATE TRIGGER fussy BEFORE INSERT ON log WHEN NEW.details LIKE '%poison%' BEGIN SELECT RAISE(ABORT, 'no'); END",
        false => "ALTER TABLE log ADD CHECK (details NOT LIKE '%poison%')",
    });
    check_that_one_refused_step_fails_alone(&server, json!({"said": "poison"}));
}

#[test]
fn a_query_that_expires_and_is_answered_in_one_batch_stays_within_the_budget() {
    let mut server = Server::new();
    let experiment = server.tiger(json!({"learner": {"query_rule": "always"}, "oracle": {"budget": 1}}));
    let (asked, other) = (experiment.start(json!({})), experiment.start(json!({})));
    server.kill();
    // The open query dates from 1970, and after the restart its episode is not in memory.
    server.database.execute(r#"UPDATE log SET inbox = '[{"episode":2,"step":0,"since":0}]' WHERE inbox IS NOT NULL"#);
    server.restart();
    experiment.get("/progress");
    let calls = [
        (&other, "PATCH", "", json!({"learn": false})),
        (&experiment, "POST", "/episodes", json!({})),
        (&asked, "PUT", "/queries/0", json!({"state": "tiger-left"})),
    ];
    assert_eq!(in_one_batch(&server, &calls), [200, 201, 200]);
    assert_eq!(experiment.get("")["queries"], 1);
}

#[test]
fn a_job_that_always_fails_does_not_block_the_call_that_cures_it() {
    let mut server = Server::new();
    let experiment = asking(&server);
    let episode = experiment.start(json!({}));
    (0..3).for_each(|step| drop(episode.post("/observations", listen(step))));
    let healthy = experiment.start(json!({}));
    server.kill();
    // No job can read this step, and there is no checkpoint to start from.
    server.database.execute("DELETE FROM checkpoints; UPDATE log SET action = NULL WHERE kind = 'step' AND step = 1");
    server.restart();
    assert!(healthy.send("POST", "/observations", listen(0)).status >= 500);
    assert_eq!(episode.patch("", json!({"learn": false}))["learn"], false);
    assert_eq!(healthy.put("/queries/0", json!({"declined": true}))["step"], 0);
    server.database.execute("UPDATE log SET action = 0 WHERE kind = 'step'");
    eventually("steps are taken again", || healthy.send("POST", "/observations", listen(0)).status == 200);
}

#[test]
fn processes_may_start_together_on_a_new_sqlite_file() {
    for _ in 0..15 {
        let database = Database::sqlite();
        let start = |()| {
            medusa(&database).args(["keys", "create"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        };
        for output in [(); 3].map(start).map(|child| child.wait_with_output().unwrap()) {
            assert!(output.status.success(), "{output:?}");
        }
    }
}

#[test]
fn a_full_disk_is_not_ready() {
    let database = Database::sqlite();
    let mut serve = medusa(&database);
    let limit_files = || {
        // SAFETY: `signal` takes no pointer. With this one ignored, a write past the limit fails as on a full disk.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        rlimit::Resource::FSIZE.set(1 << 20, 1 << 20)
    };
    // SAFETY: both calls are safe between fork and exec.
    let server = Server::run(&database, unsafe { serve.arg("serve").pre_exec(limit_files) });
    let (episode, mut steps) = (asking(&server).start(json!({})), 0..);
    eventually("the disk fills", || episode.send("POST", "/observations", listen(steps.next().unwrap())).status == 503);
    server.send("GET", "/readyz", "").problem(503, "database");
}

const LONG_IMPORT: usize = 300_000;

/// Starts a long import on SQLite, and returns once a part of it has been written.
fn import_under_way(server: &Server, experiment: &Client) -> std::thread::JoinHandle<Option<u16>> {
    let (experiment, file) = (experiment.clone(), format!("action,observation\n{}", "listen,\n".repeat(LONG_IMPORT)));
    let upload =
        std::thread::spawn(move || experiment.try_send("POST", "/history", &file).ok().map(|reply| reply.status));
    eventually("the import begins", || server.database.numbers("SELECT count(*) FROM log WHERE seq = 5000") == [1]);
    upload
}

#[test]
fn on_sqlite_others_write_during_an_import_and_see_none_of_it() {
    let server = Server::on(&Database::sqlite(), &[]);
    let (experiment, other) = (asking(&server), asking(&server).start(json!({})));
    let upload = import_under_way(&server, &experiment);
    other.post("/observations", listen(0));
    assert_eq!((&experiment.get("")["steps"], experiment.text("/history").lines().count()), (&json!(0), 1));
    server.key(&[]);
    assert_eq!((upload.join().unwrap(), &experiment.get("")["steps"]), (Some(200), &json!(LONG_IMPORT)));
}

#[test]
fn on_sqlite_an_import_that_is_killed_leaves_nothing() {
    let mut server = Server::on(&Database::sqlite(), &[]);
    let experiment = asking(&server);
    let episode = experiment.start(json!({}));
    let upload = import_under_way(&server, &experiment);
    server.restart();
    assert_eq!((upload.join().unwrap(), column(&experiment.get("/episodes"), "id")), (None, json!(["1"])));
    assert_eq!(episode.post("/observations", listen(0))["step"], 1);
    assert_eq!(server.database.numbers("SELECT seq FROM log ORDER BY seq"), [1, 2, 3]);
}

#[test]
fn every_counter_is_there_from_the_start_with_its_help() {
    let metrics = Server::new().text("/metrics");
    for name in
        ["steps_total", "job_failures_total", "experiment_loads_total", "lost_races_total", "commit_seconds_count"]
    {
        assert!(metrics.contains(&format!("\nmedusa_{name} 0\n")), "{name} is not in {metrics}");
    }
    assert_eq!(metrics.matches("# HELP").count(), metrics.matches("# TYPE").count());
}
