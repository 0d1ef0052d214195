//! Cassandra's `.pomdp` format.

mod entries;
mod lexer;
mod preamble;
mod read;
mod write;

pub use read::read;
pub use write::write;

/// Starts a comment that follows a count and gives, as a JSON array, names that the grammar has no
/// room for. Other programs see a comment, and number the members.
const NAMES_COMMENT: &str = "#@names";
