//! What a learner is asked, and what it replies.

use super::ask::Reason;
use super::smoothed::Change;
use crate::pomdp::{Action, State};

/// What the caller knows that bears on a piece of advice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ask<'a> {
    /// Not empty. `None` allows every action.
    pub allowed: Option<&'a [Action]>,
    /// False if the budget is spent, too many queries are open, or this step has been asked about.
    pub may_query: bool,
    /// The experiment's steps so far.
    pub steps: u64,
    /// Its queries that are open or answered.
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
    pub query: Option<Reason>,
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

/// How far learning has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// The candidates' mean value at the start belief.
    pub value: f64,
    /// About the return that knowing the model would add.
    pub regret: f64,
    /// Whether more knowledge would hardly change the decisions.
    pub enough: bool,
    pub changes: Vec<Change>,
}
