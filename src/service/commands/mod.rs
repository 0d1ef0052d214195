//! What an actor can be asked to do. Each command checks the call, writes its records, and makes the reply.

mod advice;
mod answers;
mod control;
mod queries;

pub use advice::Advised;
pub use answers::OracleReply;
