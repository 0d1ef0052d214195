//! Errors as RFC 9457 problem details.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::pomdp::{Fault, Faults};
use crate::service::Error;
use crate::store::StoreError;

pub type Reply<T> = Result<T, Problem>;

/// Why a call failed. After a 4xx, nothing has changed. After a 503, repeat the call.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    r#type: &'static str,
    title: &'static str,
    #[schema(value_type = i32)]
    status: u16,
    /// The cause, for a person to read.
    detail: String,
    /// Each fault in the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<Vec<InputFault>>,
    /// The step that the episode's next report must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    expected_step: Option<i64>,
    #[serde(skip)]
    cause: Option<Cause>,
}

/// One thing that is wrong with an input, and where.
#[derive(Debug, Serialize, ToSchema)]
struct InputFault {
    detail: String,
    /// The JSON pointer of the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<String>,
    /// The line, from 1, in the file or in the field's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<i64>,
}

/// What went wrong inside the service. It goes to the log.
#[derive(Clone, Debug)]
pub(super) struct Cause(pub Box<str>);

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let (title, status) = (status.canonical_reason().unwrap_or_default(), status.as_u16());
        Self {
            r#type: "about:blank",
            title,
            status,
            detail: detail.into(),
            errors: None,
            expected_step: None,
            cause: None,
        }
    }

    pub(super) fn listing(status: StatusCode, faults: &Faults) -> Self {
        let listed = faults.listed().iter().map(|fault| InputFault {
            detail: fault.message.clone(),
            pointer: fault.place.pointer.clone(),
            line: fault.place.line.map(|line| line as i64),
        });
        Self { errors: Some(listed.collect()), ..Self::new(status, faults.to_string()) }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let with_cause =
            |status, detail| Self { cause: Some(Cause(error.to_string().into())), ..Self::new(status, detail) };
        match &error {
            Error::Invalid(faults) => Self::listing(StatusCode::UNPROCESSABLE_ENTITY, faults),
            Error::NotFound(cause) => Self::new(StatusCode::NOT_FOUND, cause),
            Error::Conflict { message, expected_step } => {
                Self { expected_step: expected_step.map(i64::from), ..Self::new(StatusCode::CONFLICT, message) }
            }
            Error::Busy(cause) => with_cause(StatusCode::SERVICE_UNAVAILABLE, cause.as_str()),
            Error::Store(StoreError::Conflict) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "another call wrote at the same time; repeat this one")
            }
            Error::Store(StoreError::Rejected(_)) => {
                Self::listing(StatusCode::UNPROCESSABLE_ENTITY, &Fault::new(error.to_string()).into())
            }
            Error::Store(StoreError::Unavailable(_) | StoreError::DiskFull(_)) => with_cause(
                StatusCode::SERVICE_UNAVAILABLE,
                "the database is unavailable; repeat the call, and it counts once",
            ),
            Error::Store(StoreError::Unreadable(_)) | Error::Internal(_) => with_cause(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the service failed; its log has the cause, by X-Request-Id",
            ),
        }
    }
}

impl From<Faults> for Problem {
    fn from(faults: Faults) -> Self {
        Error::from(faults).into()
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Error::from(fault).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("it was made from a status");
        let mut response = (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(&self)).into_response();
        match status {
            StatusCode::SERVICE_UNAVAILABLE => response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1)),
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        // A refusal may come before the body is read, and the connection is then dropped. A client
        // that was not told so would lose its next request.
        if status != StatusCode::CONFLICT {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        if let Some(cause) = self.cause {
            response.extensions_mut().insert(cause);
        }
        response
    }
}
