//! The service as it is hosted: with a Postgres that fails, behind nginx, over TLS, and restored from a backup.

mod failover;
mod programs;
mod tls;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::harness::{Database, Fleet, Server, asking, eventually, listen};
use programs::{Cut, Nginx, Postgres, Relay, run};

#[test]
#[ignore = "needs Postgres's programs"]
fn postgres_crashes_under_load() {
    let (mut postgres, mut rng) = (Postgres::started(), ChaCha8Rng::seed_from_u64(2));
    let server = Server::on(&postgres.database("postgres"), &[]);
    let experiment = asking(&server);
    let fleet = Fleet::start(std::slice::from_ref(&experiment));
    for _ in 0..2 {
        fleet.advance(rng.random_range(3..15));
        postgres.crash();
        for reply in [experiment.send("POST", "/episodes/1/observations", listen(0)), server.send("GET", "/readyz", "")]
        {
            assert_eq!(reply.headers["retry-after"], "1");
            reply.problem(503, "database");
        }
        assert_eq!(server.text("/healthz"), "alive\n");
        postgres.start();
    }
    fleet.advance(10);
    eventually("it is ready again", || server.send("GET", "/readyz", "").status == 200);
    assert!(fleet.audit(&experiment) > 0);
}

#[test]
#[ignore = "needs Postgres's programs"]
fn a_connection_is_cut_around_a_commit() {
    let (postgres, mut rng) = (Postgres::started(), ChaCha8Rng::seed_from_u64(3));
    let relay = Relay::to(postgres.port);
    let server = Server::on(&relay.database(), &[]);
    let experiments = [asking(&server), asking(&server)];
    let fleets = experiments.each_ref().map(|experiment| Fleet::start(std::slice::from_ref(experiment)));
    for place in [Cut::BeforeCommit, Cut::AfterCommit].repeat(6) {
        fleets[0].advance(rng.random_range(1..4));
        relay.cut(place);
    }
    let repeats: u64 = fleets.into_iter().zip(&experiments).map(|(fleet, experiment)| fleet.audit(experiment)).sum();
    assert!(repeats >= 10, "only {repeats} calls met a cut");
}

#[test]
#[ignore = "needs Postgres's programs and nginx"]
fn behind_nginx_an_experiment_stays_on_one_replica_until_that_is_killed() {
    let postgres = Postgres::started();
    let mut servers = [(); 2].map(|()| Server::on(&postgres.database("postgres"), &["--require-keys"]));
    let nginx = Nginx::before(servers.each_ref());
    let secret = servers[0].key(&[]);
    let experiment = asking(&nginx.client.with_key(&secret));
    let fleet = Fleet::start(std::slice::from_ref(&experiment));
    fleet.advance(10);
    let serves = |server: &Server| !server.with_key(&secret).text("/metrics").contains("medusa_steps_total 0");
    let [busy, spare] = if serves(&servers[0]) { [0, 1] } else { [1, 0] };
    assert!(!serves(&servers[spare]));
    servers[busy].kill();
    fleet.advance(30);
    assert!(serves(&servers[spare]));
    fleet.audit(&experiment);
    assert_eq!(experiment.get("")["queries"], 150);
}

/// Takes a backup under load, and checks that a service on the restored copy carries on from it.
fn check_backup(database: &Database, back_up_and_restore: impl FnOnce() -> Database) {
    let server = Server::on(database, &[]);
    let (quiet, busy) = (asking(&server), asking(&server));
    let advice = quiet.start(json!({})).post("/observations", listen(0));
    let fleet = Fleet::start(std::slice::from_ref(&busy));
    fleet.advance(10);
    let restored = Server::on(&back_up_and_restore(), &[]);
    fleet.audit(&busy);

    assert_eq!(quiet.via(&restored).get("/episodes/1/action"), advice);
    assert_eq!(quiet.via(&restored).post("/episodes/1/observations", listen(1))["step"], 2);
    let (steps, copy) = (busy.via(&restored).get("")["steps"].clone(), busy.via(&restored).text("/history"));
    assert!(steps.as_i64() >= Some(50));
    let compared = busy.post("/history", &copy);
    assert_eq!([&compared["steps"], &compared["answers"]], [0, 0], "the copy holds only what the original does");
    assert_eq!(asking(&restored).post("/history", &copy)["steps"], steps);
}

#[test]
#[ignore = "needs Postgres's programs"]
fn a_postgres_backup_restores() {
    let postgres = Postgres::started();
    let (live, copy) = (postgres.database("postgres"), postgres.database("restored"));
    check_backup(&live, || {
        run(postgres.program("pg_dump").args(["--format=custom", "--file=medusa.dump", &live.url]));
        live.execute("CREATE DATABASE restored");
        run(postgres.program("pg_restore").args([
            "--no-owner",
            "--single-transaction",
            "--dbname",
            &copy.url,
            "medusa.dump",
        ]));
        copy
    });
}

#[test]
fn a_sqlite_backup_restores() {
    let (live, copy) = (Database::sqlite(), Database::sqlite());
    check_backup(&live, || {
        live.execute(&format!("VACUUM INTO '{}'", copy.file("medusa.db").display()));
        copy
    });
}
