//! The middleware on every request: a request id, checks against cross-site calls, a limit on concurrent requests, a
//! log line and metrics.

use std::net::IpAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::problem::Cause;
use super::{App, MOST_REQUESTS, Problem, Reply};
use crate::domain::Id;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_REQUEST_ID: usize = 128;

pub(super) async fn pass(State(app): State<App>, request: Request, next: Next) -> Response {
    let (started, id) = (Instant::now(), request_id(&request));
    let (method, route) = (method_name(request.method()), request.extensions().get::<MatchedPath>().cloned());
    // Only the route and the id are logged, since a user may put anything in a URL, even a secret.
    let experiment = request.uri().path().strip_prefix("/v1/experiments/").and_then(|rest| rest.split('/').next());
    let experiment = experiment.and_then(|id| id.parse::<Id>().ok()).map(tracing::field::display);
    let route = route.as_ref().map_or("unknown", MatchedPath::as_str);
    let mut response = match (check_browser(&request, app.requires_keys), app.requests.try_acquire()) {
        (Err(problem), _) => problem.into_response(),
        // An overloaded service is still alive.
        (_, Err(_)) if route != "/healthz" => {
            let detail = format!("{MOST_REQUESTS} requests are already under way");
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail).into_response()
        }
        (_, _place) => next.run(request).await,
    };

    let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());
    let labels = [("method", method.into()), ("route", route.to_owned()), ("status", status.as_str().to_owned())];
    metrics::histogram!("medusa_request_seconds", &labels).record(seconds);
    let cause = response.extensions().get::<Cause>().map(|cause| &*cause.0);
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                request_id = id.to_str().ok(),
                method,
                route,
                experiment,
                status = status.as_u16(),
                seconds,
                cause
            )
        };
    }
    match status.as_u16() {
        500.. => log!(warn),
        // Reads and the control loop come thousands of times a second.
        ..400 if method == "GET" || route.contains("/episodes") => log!(debug),
        _ => log!(info),
    }
    let headers = response.headers_mut();
    headers.insert(REQUEST_ID, id);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    response
}

/// The caller's or the load balancer's id for the request, or else a new one.
fn request_id(request: &Request) -> HeaderValue {
    static PROCESS: LazyLock<Id> = LazyLock::new(Id::random);
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let is_plain = |id: &&HeaderValue| id.len() <= LONGEST_REQUEST_ID && id.as_bytes().iter().all(u8::is_ascii_graphic);
    request.headers().get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(|| {
        let id = format!("{}-{}", *PROCESS, COUNT.fetch_add(1, Ordering::Relaxed));
        id.try_into().expect("digits make a header")
    })
}

/// Unknown methods share one label, so that they cannot add series to the metrics without bound.
fn method_name(method: &Method) -> &'static str {
    let known = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
    known.into_iter().find(|&name| method == name).unwrap_or("other")
}

/// Keeps a page from another site from using the service through its visitor's browser.
fn check_browser(request: &Request, requires_keys: bool) -> Reply<()> {
    let text = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let refuse = |detail| Err(Problem::new(StatusCode::FORBIDDEN, detail));
    let host = text("host");
    // DNS rebinding: a page can point its own name at 127.0.0.1, but that name is then still the Host.
    if !requires_keys && !host.is_none_or(is_loopback) {
        return refuse(
            "with no keys, the Host must be localhost or a loopback address; behind a proxy use --require-keys",
        );
    }
    // Sec-Fetch-Site comes first, since it stays valid where a proxy has rewritten the Host.
    let is_foreign = match (text("sec-fetch-site"), text("origin")) {
        (Some("same-origin" | "none"), _) | (None, None) => false,
        (Some(_), _) => !(request.method() == Method::GET && text("sec-fetch-dest") == Some("document")),
        (None, Some(origin)) => origin.split_once("://").zip(host).is_none_or(|((_, a), b)| !a.eq_ignore_ascii_case(b)),
    };
    if is_foreign { refuse("requests from pages of another origin are refused") } else { Ok(()) }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
