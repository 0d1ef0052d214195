//! What a history file leaves unsaid.

use super::time::{StepLength, Times};
use crate::pomdp::{Action, Fault, Model, Spaces, State};

#[derive(Clone, Copy, Debug)]
pub struct Conventions {
    /// With it, times say which step a row is, and gaps are filled in.
    pub(super) step_length: Option<StepLength>,
    /// The time up to which the episodes that are not done go on.
    pub(super) until: Option<f64>,
    /// What was taken where the file names no action.
    pub(super) idle: Option<Action>,
    /// The action whose sensor observes a start state.
    pub(super) start_sensor: Option<Action>,
}

impl Conventions {
    /// For a file that says all, unless there is only one action to name.
    pub(super) fn plain(spaces: &Spaces) -> Self {
        let only = (spaces.actions.count() == 1).then_some(Action(0));
        Self { step_length: None, until: None, idle: only, start_sensor: only }
    }

    /// From what a user wrote: a length such as `1 month` or `0.5`, and an action's name.
    pub fn of(model: &Model, step_length: Option<&str>, idle_action: Option<&str>) -> Result<Self, Fault> {
        let spaces = model.spaces();
        let named = idle_action.map(|name| spaces.actions.find(name)).transpose();
        let idle = named.map_err(|cause| Fault::new(format!("the idle action: {cause}")))?.or(Self::plain(spaces).idle);
        let row = |action, state| model.observations().row(spaces.row(action, state));
        let senses_alike = |action| spaces.states.iter().all(|state| row(action, state).eq(row(Action(0), state)));
        // Sensors that are guessed to say nothing are alike only in being unknown.
        let tells = spaces.states.iter().any(|state| row(Action(0), state).ne(row(Action(0), State(0))));
        Ok(Self {
            step_length: step_length.map(str::parse).transpose().map_err(Fault::new)?,
            until: None,
            idle,
            start_sensor: idle.or_else(|| (tells && spaces.actions.iter().all(senses_alike)).then_some(Action(0))),
        })
    }

    /// Lets every episode that is not done idle on until a time. It needs a step length.
    pub fn until(self, time: &str) -> Result<Self, Fault> {
        let length = self.step_length.ok_or_else(|| Fault::new("a time to go on until needs a step length"))?;
        let times = Times::read(&[time]).map_err(|unread| Fault::new(unread.cause))?;
        length.check(&times).map_err(Fault::new)?;
        Ok(Self { until: Some(times.values[0]), ..self })
    }
}
