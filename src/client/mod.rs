//! Calling a service: a [`Client`] that retries a call safely, and a [`Controller`] that keeps a robot going when the
//! service is late or unavailable.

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
