//! The metrics that Prometheus reads.

use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

/// The bounds of the histograms' buckets, in seconds.
const BUCKETS: [f64; 14] = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0];
/// The recorder buffers each sample of a histogram, until its upkeep adds them to the buckets.
const FOLD_EVERY: Duration = Duration::from_secs(10);

const COUNTERS: [(&str, &str); 4] = [
    ("medusa_steps_total", "Steps reported and stored."),
    ("medusa_job_failures_total", "Background learning jobs that failed."),
    ("medusa_experiment_loads_total", "Times that an experiment was read from the database."),
    ("medusa_lost_races_total", "Times that another replica had written first."),
];
const HISTOGRAMS: [(&str, &str); 2] = [
    ("medusa_commit_seconds", "The time of a commit, which may hold many steps."),
    ("medusa_job_seconds", "The time of a background learning job."),
];

/// Starts recording. Each series is there at zero from the start, or `rate()` would miss its first event.
pub fn start() -> Result<PrometheusHandle, BuildError> {
    let handle = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;
    for (name, help) in COUNTERS {
        metrics::describe_counter!(name, help);
        metrics::counter!(name).increment(0);
    }
    for (name, help) in HISTOGRAMS {
        metrics::describe_histogram!(name, help);
        drop(metrics::histogram!(name));
    }
    metrics::describe_histogram!("medusa_request_seconds", "The time of a request, by method, route and status.");
    metrics::describe_gauge!("medusa_experiments_in_memory", "Experiments that this process holds.");
    let folded = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(FOLD_EVERY).await;
            folded.run_upkeep();
        }
    });
    Ok(handle)
}
