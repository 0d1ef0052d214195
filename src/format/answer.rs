//! An oracle's reply, checked in the same way by the service and by a controller that is offline.

use super::{evidence, request};
use crate::learn::Answer;
use crate::pomdp::{Fault, Faults, Spaces};

/// The fields of `PUT …/queries/{step}`.
pub struct AnswerFields<'a> {
    pub state: Option<&'a str>,
    pub states: Option<&'a [String]>,
    pub action: Option<&'a str>,
    pub declined: bool,
    pub source: Option<&'a str>,
    pub reliability: Option<f64>,
}

impl AnswerFields<'_> {
    /// Returns the answer, or `None` if the oracle declined.
    pub fn resolve(&self, spaces: &Spaces) -> Result<Option<Answer>, Faults> {
        let mut faults = Faults::default();
        request::check(&mut faults, "/source", self.source.map(|source| request::check_name("the source", source)));
        let names_states = self.state.is_some() || self.states.is_some();
        if self.declined {
            if names_states || self.action.is_some() || self.reliability.is_some() {
                faults.push(Fault::at("/declined", "a declined query has no state, action or reliability"));
            }
            return faults.or(None);
        }
        let answer = faults.note(match self.action {
            Some(_) if names_states => {
                let cause = "give a state or an action, not both; a second source can give the other";
                Err(Fault::at("/action", cause).into())
            }
            Some(action) => evidence::action_answer(spaces, action, self.reliability),
            None => evidence::answer(spaces, self.state, self.states, self.reliability),
        });
        faults.or(answer)
    }
}
