//! `medusa serve`.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::ValueEnum;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::{Context, Outcome, demo};
use crate::api::{self, App};
use crate::service::Service;
use crate::store::Store;
use crate::web;

/// How long requests under way may take to finish after a signal, and then checkpoints. Together
/// they stay under the 30 seconds that Kubernetes allows.
const DRAIN_TIMES: [Duration; 2] = [Duration::from_secs(20), Duration::from_secs(8)];

/// Runs the HTTP service and its dashboard
#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on. On any but loopback, every call needs an access key
    #[arg(long, env = "MEDUSA_LISTEN", default_value = "127.0.0.1:8080", value_name = "HOST:PORT")]
    listen: String,
    #[command(flatten)]
    database: Database,
    /// Runs simulated robots against the service
    #[arg(long, conflicts_with = "require_keys")]
    demo: bool,
    /// Requires keys on loopback too, as is needed behind a proxy on the same machine
    #[arg(long, env = "MEDUSA_REQUIRE_KEYS")]
    require_keys: bool,
    /// The threads that learning may use [default: one for each core]
    #[arg(long, env = "MEDUSA_THREADS")]
    threads: Option<NonZeroUsize>,
    /// The log's layout, on standard error. RUST_LOG=medusa=debug logs every request
    #[arg(long, env = "MEDUSA_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(clap::Args)]
pub struct Database {
    /// postgres://USER:PASSWORD@HOST/NAME, or sqlite://FILE
    #[arg(
        long = "database",
        env = "DATABASE_URL",
        hide_env_values = true,
        default_value = "sqlite://medusa.db",
        global = true
    )]
    url: String,
}

impl Database {
    pub async fn open(&self) -> Outcome<Store> {
        Ok(Store::open(&self.url).await?)
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(args: Args) -> Outcome {
    start_logging(args.log_format);
    // Each connection takes a file descriptor, and the usual soft limit is only 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "the limit on open files stays as it is");
    }
    crate::client::choose_tls_provider();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(serve(args));
    // Solvers may still be at work, and nothing needs their results.
    runtime.shutdown_background();
    outcome
}

async fn serve(args: Args) -> Outcome {
    let listener = TcpListener::bind(&args.listen).await.about(format!("cannot listen on {}", args.listen))?;
    let address = listener.local_addr()?;
    let requires_keys = args.require_keys || !address.ip().is_loopback();
    let store = args.database.open().await?;
    if requires_keys && store.keys().await?.iter().all(|key| key.revoked_at.is_some()) {
        tracing::warn!(
            "calls need an access key, and there is none yet: run `medusa keys create` on the same database"
        );
    }
    let threads = args.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let metrics = api::metrics::start()?;
    let service = Service::new(store, threads);
    service.sync_to_mlflow();
    let site = api::router(App::new(service.clone(), requires_keys, metrics), web::dashboard::pages());

    let (stopping, signal) = (CancellationToken::new(), stop_signal()?);
    let server = tokio::spawn(api::serve(listener, site, stopping.clone()));
    let url = format!("http://{}", reachable(address));
    tracing::info!(%address, requires_keys, version = env!("CARGO_PKG_VERSION"), "serving");
    println!("Medusa is at {url}");
    let demo = match args.demo {
        true => Some(demo::start(url, &service, requires_keys).await?),
        false => None,
    };

    signal.await;
    tracing::info!("stopping");
    drop(demo);
    stopping.cancel();
    let [for_requests, for_checkpoints] = DRAIN_TIMES;
    if tokio::time::timeout(for_requests, server).await.is_err() {
        tracing::warn!("some requests did not finish in time");
    }
    if tokio::time::timeout(for_checkpoints, service.stop()).await.is_err() {
        tracing::warn!("some checkpoints were not stored in time; the log still holds every fact");
    }
    Ok(())
}

/// The address at which this machine reaches a listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,medusa=info"));
    // These warnings quote parts of the URL or of the password file.
    let filter = filter.add_directive("sqlx_postgres::options=off".parse().expect("it is a directive"));
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// Listens from now on, so that a signal right after the start is not missed.
#[cfg(unix)]
fn stop_signal() -> Outcome<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Outcome<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
