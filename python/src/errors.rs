//! Rust's errors as the package's exceptions.

use std::fmt::Display;
use std::io;
use std::path::Path;

use medusa::client::Error;
use pyo3::{PyErr, import_exception};

import_exception!(medusa.errors, InputError);
import_exception!(medusa.errors, ServiceError);
import_exception!(medusa.errors, ServiceAway);

pub fn invalid(cause: impl Display) -> PyErr {
    InputError::new_err(cause.to_string())
}

pub fn of_file(path: &Path, error: io::Error) -> PyErr {
    match error.kind() {
        io::ErrorKind::InvalidInput => invalid(format!("{}: {error}", path.display())),
        kind => io::Error::new(kind, format!("{}: {error}", path.display())).into(),
    }
}

pub fn of_call(error: Error) -> PyErr {
    match error {
        Error::Invalid(_) | Error::Refused { status: 400 | 413 | 422, .. } => invalid(error),
        Error::Refused { status, detail } => ServiceError::new_err((detail, status)),
        Error::Folder(error) => error.into(),
        _ => ServiceAway::new_err(error.to_string()),
    }
}
