//! Calls over HTTP, which are retried while the service is unavailable.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use super::Error;
use crate::pomdp::Fault;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection whose peer acknowledges nothing for this long is taken for lost, as one is when Wi-Fi drops.
const SILENCE: Duration = Duration::from_secs(10);
/// The pause before a repeat doubles from the first of these up to the second.
pub(super) const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// How often a waiting call asks its caller whether to go on waiting.
const POLL: Duration = Duration::from_millis(50);

/// One request. `path` follows the client's URL.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call<B = Vec<u8>> {
    pub method: String,
    pub path: String,
    pub body: B,
}

impl Call {
    pub fn get(path: &str) -> Self {
        Self { method: "GET".into(), path: path.into(), body: Vec::new() }
    }
}

/// Any text, such as an episode's id, as one part of a path.
pub fn path_segment(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// A blocking client of the HTTP API. In async code, call it where blocking is allowed.
pub struct Client {
    url: String,
    http: reqwest::Client,
    /// `None` only while it is being dropped.
    runtime: Option<Runtime>,
}

impl Client {
    /// `url` is the service's, or that of anything under it. `key` is an access key's secret.
    pub fn new(url: &str, key: Option<&str>) -> Result<Self, Error> {
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed.ok_or_else(|| Fault::new(format!("{url:?} is no http:// or https:// URL")))?;
        let mut headers = HeaderMap::new();
        if let Some(key) = key.map(str::trim).filter(|key| !key.is_empty()) {
            let value = HeaderValue::try_from(format!("Bearer {key}"));
            let mut value = value.map_err(|_| Fault::new("the key has characters that no key has"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        choose_tls_provider();
        // A redirect would turn a POST into a GET, and a captive portal sends one for everything.
        let mut http = reqwest::Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        http = http.connect_timeout(CONNECT_TIMEOUT).tcp_keepalive(SILENCE / 2).tcp_keepalive_interval(SILENCE / 5);
        #[cfg(target_os = "linux")]
        {
            http = http.tcp_user_timeout(SILENCE);
        }
        if parsed.scheme() == "http" {
            // A small system may have no certificates to load.
            http = http.tls_certs_only([]);
        }
        let host = parsed.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| Fault::new(causes(&error)))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { url: url.trim_end_matches('/').into(), http, runtime: Some(runtime) })
    }

    /// Returns the reply's body. While the service is unavailable, the call is retried for up to `patience` with the
    /// same Idempotency-Key, so it takes effect once. `go_on` is polled while it waits, and returning false gives up at
    /// once.
    pub fn call(&self, call: &Call, patience: Duration, mut go_on: impl FnMut() -> bool) -> Result<Vec<u8>, Error> {
        let (began, key) = (Instant::now(), unique_id());
        let repeated = async {
            let [mut pause, longest] = PAUSES;
            loop {
                match self.attempt(call, &key).await {
                    Err(Error::Away(_)) if began.elapsed() + pause < patience => tokio::time::sleep(pause).await,
                    result => return result,
                }
                pause = (2 * pause).min(longest);
            }
        };
        self.runtime.as_ref().expect("it has not been dropped").block_on(async {
            let mut repeated = std::pin::pin!(repeated);
            loop {
                match tokio::time::timeout(POLL, &mut repeated).await {
                    Ok(result) => return result,
                    Err(_) if go_on() => {}
                    Err(_) => return Err(Error::Away("no reply came in time".into())),
                }
            }
        })
    }

    async fn attempt(&self, Call { method, path, body }: &Call, key: &str) -> Result<Vec<u8>, Error> {
        let method = Method::from_bytes(method.as_bytes()).map_err(|_| Fault::new("that is no HTTP method"))?;
        let request = self.http.request(method, format!("{}{path}", self.url)).header("Idempotency-Key", key);
        let away = |error: reqwest::Error| Error::Away(causes(&error));
        let reply = request.body(body.clone()).send().await.map_err(away)?;
        let (status, body) = (reply.status(), reply.bytes().await.map_err(away)?);
        if status.is_success() { Ok(body.into()) } else { Err(Error::of_reply(status.as_u16(), &body)) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A lookup of a name may hang for as long as the network is down.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Installs rustls's cryptography provider, unless the program has installed one.
pub(crate) fn choose_tls_provider() {
    #[expect(deprecated, reason = "the other provider needs a C build system on some targets, and sqlx uses this one")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(super) fn unique_id() -> String {
    format!("{:016x}", getrandom::u64().expect("the system has a source of randomness"))
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
