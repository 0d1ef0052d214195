//! What no service could beat here: an empty request, and a committed insert by pgbench.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::controller::{Connection, Times, on_one_thread};
use crate::harness::{Client, Database};

const EMPTY_REQUESTS: usize = 5_000;

/// The median time.
pub fn empty_request(server: &Client) -> Duration {
    on_one_thread(async {
        let (mut connection, mut times) = (Connection::to(server).await, Vec::new());
        for _ in 0..EMPTY_REQUESTS {
            let sent = Instant::now();
            connection.call("GET", "/healthz", "").await;
            times.push(sent.elapsed());
        }
        Times::new(times).quantile(0.5)
    })
}

/// The median time, with one client.
pub fn insert(database: &Database) -> Duration {
    pgbench(database, &["--time=2", "--log", "--log-prefix=times"]);
    let mut files = std::fs::read_dir(database.file("")).unwrap().map(Result::unwrap);
    let log = files.find(|file| file.file_name().to_string_lossy().starts_with("times")).unwrap();
    let microseconds = |line: &str| Duration::from_micros(line.split(' ').nth(2).unwrap().parse().unwrap());
    Times::new(std::fs::read_to_string(log.path()).unwrap().lines().map(microseconds).collect()).quantile(0.5)
}

pub fn inserts_a_second(database: &Database, clients: usize) -> f64 {
    let report = pgbench(database, &["--time=3", &format!("--client={clients}")]);
    report.split_once("tps = ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()).unwrap()
}

/// Prepared inserts of one short row, each in a commit of its own.
fn pgbench(database: &Database, flags: &[&str]) -> String {
    let durable = "SELECT count(*) FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'on'";
    assert_eq!(database.numbers(durable), [2], "commits on this server are not durable");
    database.execute("CREATE TABLE floor (id BIGSERIAL PRIMARY KEY, client INTEGER)");
    std::fs::write(database.file("insert.sql"), "INSERT INTO floor (client) VALUES (:client_id)").unwrap();
    let mut pgbench = Command::new("pgbench");
    pgbench.args(["--no-vacuum", "--protocol=prepared", "--file=insert.sql"]).args(flags).arg(&database.url);
    let output = pgbench.current_dir(database.file("")).output().expect("pgbench is installed");
    assert!(output.status.success(), "{output:?}");
    database.execute("DROP TABLE floor");
    String::from_utf8(output.stdout).unwrap()
}
