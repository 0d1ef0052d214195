//! Cassandra's `.pomdp` format.

mod entries;
mod lexer;
mod preamble;
mod read;
mod write;

pub use read::{read, read_within};
pub use write::write;

/// Starts a comment that follows a count and gives, as a JSON array, names that the grammar has no
/// room for. Other programs see a comment, and number the members. It is written on a line of its
/// own, since R's `pomdp` takes every word on a declaration's line for a name.
const NAMES_COMMENT: &str = "#@names";
