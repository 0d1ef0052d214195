//! Servers, databases and clients for tests.

mod client;
mod database;
mod robot;
mod server;

use std::time::{Duration, Instant};

pub use client::Client;
pub use database::Database;
pub use robot::{Fleet, Robot, listen};
pub use server::{Server, medusa, signal};

/// Far longer than anything takes, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A Tiger experiment that asks about every step, until its budget runs out during the test.
pub fn asking(server: &Client) -> Client {
    server.tiger(serde_json::json!({"learner": {"query_rule": "always", "decay": 1}, "oracle": {"budget": 150}}))
}

/// Waits for something that is bound to happen.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The one state that a piece of advice believes in.
#[track_caller]
pub fn certain(advice: &serde_json::Value) -> String {
    let belief = advice["belief"].as_object().unwrap();
    let sure = belief.iter().find(|(_, chance)| chance.as_f64() > Some(0.999_999));
    sure.unwrap_or_else(|| panic!("{advice} is in doubt")).0.clone()
}

/// One option of an address.
pub fn option(name: &str, value: impl ToString) -> String {
    format!("{name}={}", percent_encoding::utf8_percent_encode(&value.to_string(), percent_encoding::NON_ALPHANUMERIC))
}

/// One field of each item of a list.
pub fn column(list: &serde_json::Value, field: &str) -> serde_json::Value {
    let items = list.get("items").unwrap_or(list).as_array().unwrap();
    items.iter().map(|item| item[field].clone()).collect()
}
