//! The service, tested through HTTP against the real binary.
//!
//! Each test has a database of its own: a SQLite file, or a new database on the Postgres server
//! that `DATABASE_URL` names. The `hosted` tests start Postgres and nginx themselves, and run only
//! when asked for with `--include-ignored`.

#![cfg(all(feature = "service", unix))]

mod access;
mod answers;
mod control;
mod controller;
mod experiments;
mod faults;
mod fixture;
mod harness;
mod history;
mod hosted;
mod imports;
mod missions;
mod outages;
mod readings;
mod replicas;
mod rewards;
mod site;
mod slow_clients;
mod units;
