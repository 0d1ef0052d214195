//! How to read what a history file leaves out: the length of a step, and the action that it does not name.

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
    /// For a file that numbers its steps and names its actions. A model's only action need not be named.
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
        let observes_alike = |action| spaces.states.iter().all(|state| row(action, state).eq(row(Action(0), state)));
        // Rows that are the same in every state are placeholders, and do not show that the actions share a sensor.
        let is_informative = spaces.states.iter().any(|state| row(Action(0), state).ne(row(Action(0), State(0))));
        Ok(Self {
            step_length: step_length.map(str::parse).transpose().map_err(Fault::new)?,
            until: None,
            idle,
            start_sensor: idle
                .or_else(|| (is_informative && spaces.actions.iter().all(observes_alike)).then_some(Action(0))),
        })
    }

    /// Lets every episode that is not done idle on until a time, if one is given. That needs a step length.
    pub fn until(self, time: Option<&str>) -> Result<Self, Fault> {
        let Some(time) = time else { return Ok(self) };
        let length = self.step_length.ok_or_else(|| Fault::new("a time to go on until needs a step length"))?;
        let times = Times::read(&[time]).map_err(|error| Fault::new(error.cause))?;
        length.check(&times).map_err(Fault::new)?;
        Ok(Self { until: Some(times.values[0]), ..self })
    }
}
