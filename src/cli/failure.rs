//! How a command fails.

use std::error::Error;
use std::fmt::Display;
use std::io;

/// Why a command stopped, with one cause a line. `?` and `"text".into()` both make one.
pub type Failure = Box<dyn Error + Send + Sync>;
pub type Outcome<T = ()> = Result<T, Failure>;

pub trait Context<T> {
    /// Puts `subject`, such as a file's path, before each line of an error.
    fn about(self, subject: impl Display) -> Outcome<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn about(self, subject: impl Display) -> Outcome<T> {
        self.map_err(|error| {
            let lines: Vec<String> = error.to_string().lines().map(|line| format!("{subject}: {line}")).collect();
            lines.join("\n").into()
        })
    }
}

pub(super) fn report(outcome: Outcome) -> u8 {
    let Err(failure) = outcome else {
        return 0;
    };
    // A reader such as `head` has left, having all that it wanted.
    if failure.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    failure.to_string().lines().for_each(|line| eprintln!("error: {line}"));
    1
}
