//! The API inside its caller's process, with no socket. The Python package uses it.

use std::path::Path;
use std::pin::Pin;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::IntoResponse;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use metrics_exporter_prometheus::PrometheusBuilder;

use super::{App, Problem, routes, wire};
use crate::learn::{Posterior, Prior, UnitSummary};
use crate::service::{Learned, Service};
use crate::store::Store;

/// The futures are boxed, or a caller's crate would compile much of the service again.
type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;
type Sendable<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Takes the calls that `medusa serve` does, and runs the same handlers on them. Clones share everything.
#[derive(Clone)]
pub struct Embedded {
    service: Service,
    handlers: TowerToHyperService<Router>,
}

impl Embedded {
    /// Opens a durable database, whose URL is as for `medusa serve`.
    pub fn open(database: &str, threads: usize) -> Boxed<'_, Result<Self, String>> {
        Box::pin(async move { Ok(Self::of(Service::new(Store::open(database).await?, threads))) })
    }

    /// Opens a temporary SQLite file that no other process uses. Steps do not wait for their commit.
    pub fn scratch(file: &Path, threads: usize) -> Boxed<'_, Result<Self, String>> {
        Box::pin(async move { Ok(Self::of(Service::new(Store::scratch(file).await?, threads))) })
    }

    fn of(service: Service) -> Self {
        let app = App::new(service.clone(), false, PrometheusBuilder::new().build_recorder().handle());
        Self { service, handlers: TowerToHyperService::new(Router::from(routes::all()).with_state(app)) }
    }

    /// The reply's status and body. `path` begins with `/v1`.
    pub fn request(&self, method: String, path: String, body: Vec<u8>) -> Sendable<Result<(u16, Bytes), String>> {
        let embedded = self.clone();
        Box::pin(async move { embedded.handle(&method, &path, body).await })
    }

    async fn handle(&self, method: &str, path: &str, body: Vec<u8>) -> Result<(u16, Bytes), String> {
        let request = Request::builder().method(method).uri(path).body(Body::from(body));
        let request = request.map_err(|error| error.to_string())?;
        let read = async |response: axum::response::Response| {
            let status = response.status().as_u16();
            let body = axum::body::to_bytes(response.into_body(), usize::MAX).await;
            body.map(|body| (status, body)).map_err(|error| error.to_string())
        };
        let handled = async { read(self.handlers.call(request).await.into_response()).await };
        let mut parts = path.strip_prefix("/v1/experiments/").unwrap_or_default().split(['/', '?']);
        let Some(id) = parts.next().and_then(|id| id.parse().ok()) else { return handled.await };
        let only_steps = matches!(method, "POST" | "PUT") && parts.next() == Some("episodes");
        match self.service.run_embedded(id, only_steps, handled).await {
            Ok(reply) => reply,
            Err(error) => read(Problem::from(error).into_response()).await,
        }
    }

    /// Stores what the experiments have learned, and closes the database.
    pub fn stop(&self) -> Boxed<'_, ()> {
        Box::pin(self.service.stop())
    }
}

/// A posterior that was worked out elsewhere, as `GET /v1/experiments/{id}/posterior` would give it.
pub fn posterior_reply(prior: &Prior, steps: u64, posterior: Posterior) -> serde_json::Value {
    serde_json::json!(wire::Posterior::of(prior, &Learned::at(0, steps, posterior)))
}

/// Units that were worked out elsewhere, as the items of `GET /v1/experiments/{id}/units`.
pub fn units_reply(prior: &Prior, units: &[UnitSummary]) -> serde_json::Value {
    serde_json::json!(wire::FleetUnit::all(prior, units))
}
