//! What a learner is asked, and what it replies.

use super::reason::Reason;
use crate::pomdp::{Action, State};

/// What the caller knows that bears on a piece of advice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ask<'a> {
    /// Not empty. `None` allows every action.
    pub allowed: Option<&'a [Action]>,
    /// False if too many queries are open, or this step has had its chance to bring one.
    pub may_query: bool,
    /// The experiment's queries that are open or answered.
    pub spent: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub action: Action,
    /// The chance that the action rule had of giving this action.
    pub probability: f64,
    /// Whether another action was likelier to be given.
    pub exploratory: bool,
    /// The likeliest states, likeliest first.
    pub belief: Vec<(State, f64)>,
    /// Why the oracle should be asked for this step's state, if it should.
    pub query: Option<Reason>,
    /// Whether it should be asked the [next question](crate::learn::Learner::next_question) about an earlier step.
    pub look_back: bool,
}

/// How one candidate stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub weight: f64,
    /// Its policy's value at its start belief.
    pub value: f64,
    pub vectors: usize,
    pub drawn_at_step: u64,
}
