//! Calling a service: a [`Client`] that repeats a call until it counts, and a [`Controller`] that
//! keeps a robot going when the service is late or away.

mod controller;
mod copy;
mod error;
mod http;
mod journal;
mod link;
mod messages;
mod task_plan;
mod tracker;

pub use controller::{Controller, Options};
pub use error::Error;
#[cfg(feature = "service")]
pub(crate) use http::choose_tls_provider;
pub use http::{Call, Client, path_segment};
pub use messages::{Advice, Answer, Query, Report, Start};
