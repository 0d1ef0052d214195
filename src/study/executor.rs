//! Following a fixed policy, step by step.

use std::sync::Arc;

use crate::learn::{Answer, Percept, Readings};
use crate::pomdp::{Action, Belief, Element, Filter, Model, Observation, Reading, State};
use crate::solve::Policy;

/// Keeps a belief with a model, and acts on it by a policy. It learns nothing.
///
/// ```
/// use medusa::{learn, learn::Percept, study::Executor};
///
/// let tiger = medusa::study::worlds::named("tiger").unwrap().truth;
/// let (spaces, policy) = (tiger.spaces().clone(), learn::plan(&tiger).policy);
/// let mut robot = Executor::new(tiger.into(), policy.into());
/// for _ in 0..2 {
///     robot.step(robot.action(None), &Percept::Seen(spaces.observations.find("hear-left")?));
/// }
/// assert_eq!(spaces.actions.name(robot.action(None)), "open-right");
/// # Ok::<(), String>(())
/// ```
#[derive(Clone)]
pub struct Executor {
    model: Arc<Model>,
    policy: Arc<Policy>,
    filter: Filter,
    pub belief: Belief,
}

impl Executor {
    /// It begins at the model's start belief.
    pub fn new(model: Arc<Model>, policy: Arc<Policy>) -> Self {
        Self { filter: Filter::new(model.spaces().states.count()), belief: model.start().clone(), model, policy }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The policy's action. If that is not `allowed`, the best that is, by a step of lookahead.
    pub fn action(&self, allowed: Option<&[Action]>) -> Action {
        let action = self.policy.best(&self.belief).0;
        let Some(allowed) = allowed.filter(|allowed| !allowed.contains(&action)) else { return action };
        let values = self.policy.action_values(&self.model, &self.belief);
        allowed.iter().copied().max_by(|a, b| values[a.index()].total_cmp(&values[b.index()])).unwrap_or(action)
    }

    /// Moves the belief through an action and what followed. False if the model gave that no chance.
    pub fn step(&mut self, action: Action, percept: &Percept) -> bool {
        self.filter.predict(&self.model, &mut self.belief, action);
        let (table, spaces) = (self.model.observations(), self.model.spaces());
        let likelihood = |state| match percept {
            Percept::Missing => 1.0,
            Percept::Seen(seen) => table.probability(spaces.row(action, state), seen.0),
            Percept::Soft(soft) => {
                let row = spaces.row(action, state);
                let add = |(sum, rest): (f64, f64), &(seen, weight): &(Observation, f64)| {
                    let p = table.probability(row, seen.0);
                    (sum + p * weight, rest - p)
                };
                let (listed, rest) = soft.listed.iter().fold((0.0, 1.0), add);
                listed + rest.max(0.0) * soft.other
            }
            Percept::Read(readings) => likelihood_of(&self.model, readings, action, state),
        };
        self.belief.condition_or_restart(spaces.states.iter(), likelihood)
    }

    /// Takes in what an oracle says of the present state. False if the belief gave that no chance.
    pub fn hear(&mut self, Answer { states: named, reliability, .. }: &Answer) -> bool {
        if named.is_empty() {
            return true;
        }
        let (states, right) = (&self.model.spaces().states, reliability.unwrap_or(1.0));
        let wrong = (1.0 - right) * named.len() as f64 / (states.count() - named.len()).max(1) as f64;
        let likelihood = |state: State| if named.contains(&state) { right } else { wrong };
        self.belief.condition_or_restart(states.iter(), likelihood)
    }
}

/// The chance of the observations that agree with the outcomes read, times the density of each number.
fn likelihood_of(model: &Model, Readings { values, observation }: &Readings, action: Action, state: State) -> f64 {
    let agrees = |seen: Observation| {
        let differs = |&(sensor, reading): &(usize, Reading)| match reading {
            Reading::Outcome(read) => read != model.spaces().outcome_in(seen, sensor),
            Reading::Number(_) => false,
        };
        observation.is_none_or(|own| own == seen) && !values.iter().any(differs)
    };
    let row = model.observations().row(model.spaces().row(action, state));
    let densities =
        model.gauges().iter().filter_map(|gauge| match values.iter().find(|own| own.0 == gauge.sensor)?.1 {
            Reading::Number(number) => Some(gauge.densities(&gauge.error, state, number).iter().sum::<f64>()),
            Reading::Outcome(_) => None,
        });
    row.filter(|cell| agrees(Observation(cell.0))).map(|cell| cell.1).sum::<f64>() * densities.product::<f64>()
}
