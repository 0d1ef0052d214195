//! The HTTP API: handlers, wire types, the OpenAPI spec, and who may call what.

pub mod access;
mod embedded;
pub mod extract;
mod gate;
pub mod metrics;
mod problem;
mod routes;
mod server;
mod spec;
pub mod wire;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::sync::Semaphore;
use tower_http::catch_panic::CatchPanicLayer;
use utoipa_swagger_ui::{Config, SwaggerUi};

pub use embedded::{Embedded, posterior_reply, units_reply};
pub use problem::{Problem, Reply};
pub use server::serve;
pub use spec::spec;

use crate::service::{Keys, Service};

/// Requests that may be under way at once. Past this, they are refused at once.
const MOST_REQUESTS: usize = 4_096;
/// Large models and histories that may be parsed and stored at once.
const MOST_UPLOADS: usize = 4;
/// Bytes of large bodies that may be in memory at once, whole or in part.
const UPLOAD_BYTES: usize = 1 << 30;

/// What every handler can reach.
#[derive(Clone)]
pub struct App(Arc<Inner>);

pub struct Inner {
    pub service: Service,
    keys: Keys,
    /// When false, a call with no key may do everything, but must be addressed to loopback.
    requires_keys: bool,
    metrics: PrometheusHandle,
    requests: Semaphore,
    uploads: Arc<Semaphore>,
    upload_bytes: Arc<Semaphore>,
}

impl App {
    pub fn new(service: Service, requires_keys: bool, metrics: PrometheusHandle) -> Self {
        let keys = Keys::new(service.store().clone());
        let (requests, uploads) = (Semaphore::new(MOST_REQUESTS), Arc::new(Semaphore::new(MOST_UPLOADS)));
        let upload_bytes = Arc::new(Semaphore::new(UPLOAD_BYTES));
        Self(Arc::new(Inner { service, keys, requires_keys, metrics, requests, uploads, upload_bytes }))
    }
}

impl std::ops::Deref for App {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &self.0
    }
}

/// The whole site. `pages` are mounted beside the API, behind the same checks of Host and Origin. A page that shows
/// data must check the caller itself, by taking an extractor from [`access`].
pub fn router(app: App, pages: Router<App>) -> Router {
    // The viewer would otherwise send the spec's address to an outside validator.
    let viewer = SwaggerUi::new("/docs").config(Config::from("/openapi.json").validator_url("none"));
    let unknown_method = async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take that method");
    let panicked =
        |_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the service failed; see its log").into_response();
    Router::from(routes::all())
        .merge(viewer.external_url_unchecked("/openapi.json", spec()))
        .merge(pages)
        .method_not_allowed_fallback(unknown_method)
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such path; /docs lists them all"))
        .layer(CatchPanicLayer::custom(panicked))
        .layer(axum::middleware::from_fn_with_state(app.clone(), gate::pass))
        .with_state(app)
}
