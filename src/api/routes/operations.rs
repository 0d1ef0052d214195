//! Probes and metrics.

use axum::extract::State;

use crate::api::access::{Unscoped, Viewer};
use crate::api::{App, Reply};
use crate::service::Error;

/// Check that the process is alive
#[utoipa::path(get, path = "/healthz", tag = "operations",
    responses((status = OK, description = "It is.", body = String, content_type = "text/plain")))]
pub async fn check_alive() -> &'static str {
    "alive\n"
}

/// Check that the service can store a step
#[utoipa::path(get, path = "/readyz", tag = "operations",
    responses((status = OK, description = "It can.", body = String, content_type = "text/plain")))]
pub async fn check_ready(State(app): State<App>) -> Reply<&'static str> {
    app.service.store().check_ready().await.map_err(Error::from)?;
    Ok("ready\n")
}

/// Get this process's metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = OK, description = "The metrics.", body = String, content_type = "text/plain")))]
pub async fn get_metrics(State(app): State<App>, _: Unscoped<Viewer>) -> String {
    metrics::gauge!("medusa_experiments_in_memory").set(app.service.experiments_in_memory() as f64);
    app.metrics.render()
}
