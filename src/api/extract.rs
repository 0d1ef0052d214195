//! Reading a request's parts, with every refusal a [`Problem`].

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use tokio_stream::StreamExt;

use super::{App, Problem, Reply};
use crate::format::{json, text};
use crate::pomdp::{Fault, Faults};
use crate::service::{Error, limits};

/// The most mebibytes in a body: of an ordinary call, of a new experiment, and of a history.
pub const CALL_MIB: usize = 1;
pub const MODEL_MIB: usize = 64;
pub const HISTORY_MIB: usize = 256;
/// The slowest upload allowed: within each such time, a body must end or grow by this many bytes.
const LEAST_PROGRESS: (usize, Duration) = (16 << 10, Duration::from_secs(30));
/// How long a large upload, once it has been received, waits for one of the slots in which uploads are processed.
const UPLOAD_WAIT: Duration = Duration::from_secs(60);

fn stated_length(request: &Request) -> Option<usize> {
    request.headers().get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// Reads a whole body. `grown` is called with the length so far after each chunk, and may refuse it.
async fn read(request: Request, most_mib: usize, mut grown: impl FnMut(usize) -> Reply<()>) -> Reply<Bytes> {
    let most = most_mib << 20;
    let too_large =
        || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("this body may have at most {most_mib} MiB"));
    if stated_length(&request).is_some_and(|length| length > most) {
        return Err(too_large());
    }
    let (mut chunks, mut body) = (request.into_body().into_data_stream(), Vec::new());
    let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly, or stopped coming");
    let (least_bytes, within) = LEAST_PROGRESS;
    let (mut wanted, mut deadline) = (least_bytes, Instant::now() + within);
    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the body was cut short"))?;
        if body.len() + chunk.len() > most {
            return Err(too_large());
        }
        grown(body.len() + chunk.len())?;
        body.extend_from_slice(&chunk);
        if body.len() >= wanted {
            (wanted, deadline) = (body.len() + least_bytes, Instant::now() + within);
        }
    }
    Ok(body.into())
}

/// Parses a body, whatever its Content-Type says.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    let (body, damaged) = text::decode(body);
    if damaged {
        let line = text::line_at(&body, body.find(char::REPLACEMENT_CHARACTER).unwrap_or_default());
        let fault = Fault::on_line(line, "the body has bytes that are not UTF-8 text");
        return Err(Problem::listing(StatusCode::BAD_REQUEST, &fault.into()));
    }
    let body = body.as_bytes();
    json::parse(body).map_err(|faults| match json::parse::<IgnoredAny>(body) {
        Ok(_) => faults.into(),
        Err(_) => Problem::listing(StatusCode::BAD_REQUEST, &faults),
    })
}

/// The JSON body of an ordinary call.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &App) -> Reply<Self> {
        parse(&read(request, CALL_MIB, |_| Ok(())).await?).map(Self)
    }
}

/// A JSON body that may be empty, which then stands for `{}`.
pub struct OptionalBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for OptionalBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &App) -> Reply<Self> {
        let body = read(request, CALL_MIB, |_| Ok(())).await?;
        parse(if body.is_empty() { b"{}" } else { &body }).map(Self)
    }
}

/// A body of up to `MIB` mebibytes, with the permits that limit large uploads, which the handler holds until it ends.
/// Permits for memory are taken as the bytes arrive, so a slow upload does not block others.
pub struct Upload<const MIB: usize>(pub Bytes, pub Vec<OwnedSemaphorePermit>);

impl<const MIB: usize> FromRequest<App> for Upload<MIB> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Reply<Self> {
        const STEP: usize = CALL_MIB << 20;
        let busy = || Error::Busy("too many uploads are under way".into());
        let mut shares = Vec::new();
        let body = read(request, MIB, |length| {
            while (shares.len() + 1) * STEP < length {
                shares.push(app.upload_bytes.clone().try_acquire_many_owned(STEP as u32).map_err(|_| busy())?);
            }
            Ok(())
        })
        .await?;
        if body.len() > STEP {
            let place = tokio::time::timeout(UPLOAD_WAIT, app.uploads.clone().acquire_owned()).await;
            shares.push(place.ok().and_then(Result::ok).ok_or_else(busy)?);
        }
        Ok(Self(body, shares))
    }
}

/// The query string.
pub struct Options<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Options<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Reply<Self> {
        match Query::try_from_uri(&parts.uri) {
            Ok(Query(options)) => Ok(Self(options)),
            Err(refusal) => {
                let cause = std::error::Error::source(&refusal).map(ToString::to_string).unwrap_or_default();
                Err(bad_option(cause))
            }
        }
    }
}

pub fn bad_option(cause: impl std::fmt::Display) -> Problem {
    Fault::new(format!("in the query string: {cause}")).into()
}

pub(super) async fn path_part(parts: &mut Parts, name: &str) -> Reply<String> {
    let all = RawPathParams::from_request_parts(parts, &()).await;
    let found = all.ok().and_then(|all| all.iter().find(|part| part.0 == name).map(|part| part.1.to_owned()));
    found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the path is not UTF-8, so it names nothing"))
}

/// A part of the path that could be a stored name. Postgres cannot even look for one with a NUL.
pub(super) async fn path_text(parts: &mut Parts, name: &str) -> Reply<String> {
    let text = path_part(parts, name).await?;
    limits::check_name(&format!("the {name}"), &text).map_err(Error::NotFound)?;
    Ok(text)
}

/// The path's `{step}`.
pub struct StepInPath(pub u32);

impl FromRequestParts<App> for StepInPath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Reply<Self> {
        let text = path_part(parts, "step").await?;
        let no_step = |_| Error::NotFound(format!("{text:?} is no step: steps are whole numbers from 0"));
        Ok(Self(text.parse().map_err(no_step)?))
    }
}

/// The Idempotency-Key header.
pub struct RequestKey(pub Option<String>);

impl RequestKey {
    /// The key as it is stored. It is prefixed with the caller's access key, so that callers cannot collide.
    pub fn of<N>(&self, caller: &super::access::Caller<N>) -> Option<String> {
        let caller = caller.key.map(|id| id.to_string()).unwrap_or_default();
        self.0.as_ref().map(|key| format!("{caller}/{key}"))
    }
}

impl FromRequestParts<App> for RequestKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Reply<Self> {
        let key = parts.headers.get("idempotency-key").map(|key| key.as_bytes().escape_ascii().to_string());
        let checked = key.iter().try_for_each(|key| limits::check_name("the Idempotency-Key", key));
        checked.map_err(|cause| Faults::from(Fault::new(cause)))?;
        Ok(Self(key))
    }
}
