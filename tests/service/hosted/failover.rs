//! The service finds its way back after a failover, a silent connection and a rolling restart.

use serde_json::json;

use super::programs::{Cut, Nginx, Postgres, Relay};
use crate::harness::{Client, Database, Server, asking, eventually, listen};
use crate::outages::check_that_one_refused_step_fails_alone;

#[track_caller]
fn check_recovers(server: &Server, episode: &Client, step: u32) {
    eventually("a step is stored", || episode.send("POST", "/observations", listen(step)).status == 200);
    assert_eq!(server.text("/readyz"), "ready\n");
}

#[test]
#[ignore = "needs Postgres's programs"]
fn a_spell_on_a_standby_is_not_ready_and_leaves_no_trace() {
    let primary = Postgres::started();
    let relay = Relay::to(primary.port);
    let server = Server::on(&relay.database(), &[]);
    let (episode, standby) = (asking(&server).start(json!({})), primary.standby());
    relay.switch(standby.port, true);
    for _ in 0..4 {
        episode.send("POST", "/observations", listen(0)).problem(503, "database");
        server.send("GET", "/readyz", "").problem(503, "database");
    }
    relay.switch(primary.port, false);
    check_recovers(&server, &episode, 0);
}

#[test]
#[ignore = "needs Postgres's programs"]
fn a_server_that_turns_read_only_is_not_ready() {
    let postgres = Postgres::started();
    let server = Server::on(&postgres.database("postgres"), &[]);
    let episode = asking(&server).start(json!({}));
    let set = |value| {
        server.database.execute(&format!("ALTER SYSTEM SET default_transaction_read_only = {value}"));
        server.database.execute("DO $$ BEGIN PERFORM pg_reload_conf(); END $$");
    };
    set("on");
    eventually("it is not ready", || server.send("GET", "/readyz", "").status == 503);
    set("off");
    check_recovers(&server, &episode, 0);
}

#[test]
#[ignore = "needs Postgres's programs"]
fn of_several_hosts_it_uses_the_one_that_takes_writes() {
    let mut primary = Postgres::started();
    let standby = primary.standby();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", standby.port, primary.port);
    let server =
        Server::on(&Database::at(&format!("postgres://medusa@{hosts}/postgres?target_session_attrs=read-write")), &[]);
    let (episode, copy) = (asking(&server).start(json!({})), standby.database("postgres"));
    eventually("the standby has the tables", || {
        copy.numbers("SELECT count(*) FROM pg_tables WHERE tablename = 'log'") == [1]
    });
    eventually("the standby has the episode", || copy.numbers("SELECT count(*) FROM log") == [2]);
    primary.crash();
    episode.send("POST", "/observations", listen(0)).problem(503, "database");
    assert_eq!(copy.numbers("SELECT pg_promote()::int::bigint"), [1]);
    check_recovers(&server, &episode, 0);
}

#[test]
#[ignore = "needs Postgres's programs"]
fn a_connection_that_goes_silent_after_a_commit_is_replaced() {
    let postgres = Postgres::started();
    let relay = Relay::to(postgres.port);
    let server = Server::on(&relay.database(), &[]);
    let episode = asking(&server).start(json!({}));
    // The next step comes once the connection has rested, and then at once.
    for (step, rest) in [(0, 1), (2, 0)] {
        relay.prepare(Cut::Silence);
        episode.post("/observations", listen(step));
        std::thread::sleep(std::time::Duration::from_secs(rest));
        check_recovers(&server, &episode, step + 1);
    }
}

#[test]
#[ignore = "needs Postgres's programs"]
fn text_that_the_database_s_encoding_lacks_fails_only_its_own_call() {
    let postgres = Postgres::started();
    postgres.database("postgres").execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
    let server = Server::on(&postgres.database("latin"), &[]);
    check_that_one_refused_step_fails_alone(&server, json!({"said": "右"}));
}

#[test]
#[ignore = "needs Postgres's programs and nginx"]
fn a_rolling_restart_behind_nginx_fails_no_step() {
    let postgres = Postgres::started();
    let mut servers = [(); 2].map(|()| Server::on(&postgres.database("postgres"), &[]));
    let nginx = Nginx::before(servers.each_ref());
    let episode = asking(&nginx.client).start(json!({}));
    for (step, at) in (0..).zip([0, 1, 0, 1]) {
        servers[at].ask_to_stop();
        assert!(servers[at].wait().success());
        assert_eq!(episode.post("/observations", listen(step))["step"], step + 1);
        servers[at].restart();
    }
    assert_eq!(nginx.client.with("X-Request-Id", "mine").send("GET", "/healthz", "").headers["x-request-id"], "mine");
}
