//! Connecting to Postgres. Of the servers that a URL lists, the one that takes writes is used.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection};

use super::connection::{Connector, Database};
use super::postgres_url::{self, Target};
use super::{Pools, migrations};

/// How long a call waits for a connection to come free before it is told to try again.
const POOL_WAIT: Duration = Duration::from_secs(2);

/// Every statement is meant to walk an index. Plans are made once for each connection, perhaps
/// while the log is still tiny, so the planner is denied the choices that suit only tiny tables.
/// The timeouts keep a frozen replica from holding an experiment's lock.
const POSTGRES_SESSION: &str = "
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET enable_seqscan = off;
    SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET lock_timeout = '8s'; SET idle_in_transaction_session_timeout = '30s'";

/// What to do about a certificate that libpq takes and rustls does not.
const CERTIFICATE_ADVICE: &str = "the server's certificate must name the host in subjectAltName, and must not be \
    marked as an authority's, which `openssl req -x509` does by default. Make it again with \
    `-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:HOST`, or sign one with it";

pub struct Servers {
    target: Target,
    /// The one that last took a connection, which is tried first.
    current: AtomicUsize,
}

pub async fn open(url: &str) -> Result<Pools, String> {
    let servers = Servers { target: postgres_url::parse(url, |name| std::env::var(name).ok())?, current: 0.into() };
    let mut connection = servers.connect().await?;
    // A migration is planned as usual, and may wait for another replica's.
    connection.execute("RESET ALL; SET client_min_messages = warning").await.map_err(|error| error.to_string())?;
    migrations::migrator().run(&mut connection).await.map_err(|error| error.to_string())?;
    connection.close().await.map_err(|error| error.to_string())?;
    let connector = Connector::to(Database::Postgres(servers));
    let [commits, writes, reads, bulk] = [1, 6, 5, 4].map(|size| connector.pool(size, POOL_WAIT));
    Ok(Pools { commits, writes, reads, bulk })
}

impl Servers {
    /// Connects to the first server that takes writes. The error gives each server's cause.
    pub async fn connect(&self) -> Result<PgConnection, String> {
        let Target { hosts, connect_timeout } = &self.target;
        let (first, mut causes) = (self.current.load(Ordering::Relaxed), Vec::new());
        for at in (first..hosts.len()).chain(0..first) {
            let connected = tokio::time::timeout(*connect_timeout, connect_to_primary(&hosts[at])).await;
            match connected.unwrap_or_else(|_| Err(format!("it did not answer within {connect_timeout:?}"))) {
                Ok(connection) => {
                    self.current.store(at, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(cause) if hosts.len() == 1 => return Err(cause),
                Err(cause) => causes.push(format!("host {} of {}: {cause}", at + 1, hosts.len())),
            }
        }
        Err(causes.join("; "))
    }
}

/// Even reads keep off a standby, whose copy of a log may lag.
async fn connect_to_primary(options: &PgConnectOptions) -> Result<PgConnection, String> {
    let mut connection = options.connect().await.map_err(explain)?;
    connection.execute(POSTGRES_SESSION).await.map_err(explain)?;
    let read_only = sqlx::query_scalar("SELECT current_setting('transaction_read_only') = 'on'").persistent(false);
    if read_only.fetch_one(&mut connection).await.map_err(explain)? {
        // The connection is of no use, whether or not it closes cleanly.
        let _ = connection.close().await;
        return Err("the server is read-only, as a standby is".into());
    }
    Ok(connection)
}

fn explain(error: sqlx::Error) -> String {
    let cause = error.to_string();
    let needs_advice =
        ["CaUsedAsEndEntity", "UnsupportedCertVersion", "not valid for"].iter().any(|sign| cause.contains(sign));
    if needs_advice { format!("{cause}; {CERTIFICATE_ADVICE}") } else { cause }
}
