//! A model as sparse JSON.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::evidence::{belief, by_name};
use super::json::{Weights, each, member};
use super::limits::{self, Limits};
pub use super::rewards::ModelReward;
use super::rewards::rewards;
use super::select::{ALL, Names, Outcome, Selection, selecting};
use super::sensors::{self, SensorSpec};
use crate::pomdp::{
    Action, Belief, Draft, Element, Fault, Faults, Model, Observation, Sensor, Space, Spaces, State, Table,
    sum_of_distribution,
};

/// A POMDP. In each of its lists, a later entry replaces an earlier one where they overlap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    /// What a reward one step later is worth, such as 0.95.
    #[schema(minimum = 0, maximum = 1)]
    pub discount: f64,
    pub states: Vec<String>,
    pub actions: Vec<String>,
    /// Leave it and `sensors` out where `readings` are all that is sensed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observations: Vec<String>,
    /// The probability of each first state. Left out, all are equally likely.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub start: Option<Weights>,
    /// Where each action leads from each state.
    pub transitions: Vec<ModelRows>,
    /// What is observed after each action, by the state arrived in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensors: Vec<ModelRows>,
    /// Named sensors, which are independent given the state. A report may give a reading for any of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<SensorSpec>,
    /// A step that no entry matches earns 0. Leave it out if you only want estimates.
    #[serde(default)]
    pub rewards: Vec<ModelReward>,
}

selecting! {
    /// Rows that have the same probabilities.
    #[derive(Default)]
    ModelRows {
        /// Each outcome's probability. `=` is the outcome named like the row's state, and the share
        /// of `*` is spread evenly over the outcomes not named.
        pub outcomes: Weights,
    }
}

impl ModelSpec {
    pub fn resolve(&self) -> Result<Model, Faults> {
        self.resolve_within(Limits::FILE)
    }

    pub fn resolve_within(&self, limits: Limits) -> Result<Model, Faults> {
        let (sensors, observations) = self.sensors_and_observations(limits)?;
        limits.check_spaces(self.states.len(), self.actions.len(), observations.len())?;
        let (states, actions) = (limits.space(&self.states), limits.space(&self.actions));
        self.resolve_over(Spaces { sensors, ..spaces(states, actions, limits.space(observations))? }, limits)
    }

    /// For a model that is stored already. Its names are not checked, since an earlier release may have allowed more.
    pub fn resolve_stored(&self) -> Result<Model, Faults> {
        let (sensors, observations) = self.sensors_and_observations(Limits::FILE)?;
        let spaces = spaces(Space::named(&self.states), Space::named(&self.actions), Space::named(observations));
        self.resolve_over(Spaces { sensors, ..spaces? }, Limits::FILE)
    }

    /// Whether the observations are the combinations of the named sensors' outcomes.
    fn combines(&self) -> bool {
        !self.readings.is_empty() && self.observations.is_empty() && self.sensors.is_empty()
    }

    /// The named sensors, and the names of the observations.
    fn sensors_and_observations(&self, limits: Limits) -> Result<(Vec<Sensor>, Vec<String>), Faults> {
        let sensors = sensors::sensors(&self.readings, limits)?;
        if !self.combines() && sensors.iter().any(|sensor| sensor.outcomes.is_some()) {
            let cause = "the outcomes of named sensors make up the observations, so leave out observations and sensors";
            return Err(Fault::at("/observations", cause).into());
        }
        let observations = if self.combines() { sensors::combinations(&sensors)? } else { self.observations.clone() };
        Ok((sensors, observations))
    }

    fn resolve_over(&self, spaces: Spaces, limits: Limits) -> Result<Model, Faults> {
        let mut faults = Faults::default();
        if !(0.0..=1.0).contains(&self.discount) {
            faults.push(Fault::at("/discount", format!("the discount is {}, but must be from 0 to 1", self.discount)));
        }
        let uniform = || Ok(Belief::uniform(spaces.states.count()));
        let first = faults.note(self.start.as_ref().map_or_else(uniform, |start| belief(&spaces, start)));
        let transitions = faults.note(table(&spaces, &spaces.states, "transitions", &self.transitions, limits));
        let observations = faults.note(match self.combines() {
            true => sensors::joint_table(&self.readings, &spaces, limits),
            false => table(&spaces, &spaces.observations, "sensors", &self.sensors, limits),
        });
        let gauges = faults.note(sensors::gauges(&self.readings, &spaces)).unwrap_or_default();
        let rewards = faults.note(rewards(&spaces, &self.rewards, limits));
        let (Some(first), Some(transitions), Some(observations), Some(rewards), true) =
            (first, transitions, observations, rewards, faults.is_empty())
        else {
            return Err(faults);
        };
        let start = first.dense(spaces.states.count());
        let draft = Draft { spaces, discount: self.discount, start, transitions, observations, rewards };
        limits::check_rewards(&draft)?;
        Ok(draft.check()?.with_gauges(gauges))
    }

    pub fn of(model: &Model) -> Self {
        let spaces = model.spaces();
        // A task's last observation, or a planner's bins, are no combination of the sensors' outcomes.
        let names = sensors::combinations(&spaces.sensors).unwrap_or_default();
        let combines = !spaces.sensors.is_empty() && names == spaces.observations.names();
        let readings = SensorSpec::all(model, combines);
        Self {
            discount: model.discount(),
            states: spaces.states.names().to_vec(),
            actions: spaces.actions.names().to_vec(),
            observations: if combines { Vec::new() } else { spaces.observations.names().to_vec() },
            start: Some(by_name(&spaces.states, model.start().entries().iter().copied())),
            transitions: entries(spaces, &spaces.states, model.transitions()),
            sensors: if combines { Vec::new() } else { entries(spaces, &spaces.observations, model.observations()) },
            readings,
            rewards: model.rewards().rules().iter().map(|rule| ModelReward::of(spaces, rule)).collect(),
        }
    }
}

fn spaces(
    states: Result<Space<State>, String>,
    actions: Result<Space<Action>, String>,
    observations: Result<Space<Observation>, String>,
) -> Result<Spaces, Faults> {
    let mut faults = Faults::default();
    let states = faults.note(states.map_err(|cause| Fault::at("/states", cause)));
    let actions = faults.note(actions.map_err(|cause| Fault::at("/actions", cause)));
    let observations = faults.note(observations.map_err(|cause| Fault::at("/observations", cause)));
    match (states, actions, observations) {
        (Some(states), Some(actions), Some(observations)) => Ok(Spaces::new(states, actions, observations)),
        _ => Err(faults),
    }
}

/// One entry for each row, or for each state where no action makes a difference.
pub(super) fn entries<E: Element>(spaces: &Spaces, outcomes: &Space<E>, table: &Table) -> Vec<ModelRows> {
    let mut entries = Vec::new();
    for state in spaces.states.iter() {
        let row = |action| table.row(spaces.row(action, state));
        let shared = spaces.actions.iter().all(|action| row(action).eq(row(Element::new(0))));
        entries.extend(spaces.actions.iter().take(if shared { 1 } else { usize::MAX }).map(|action| ModelRows {
            action: (!shared).then(|| Names::of(&spaces.actions, action)),
            state: Some(Names::of(&spaces.states, state)),
            outcomes: by_name(outcomes, row(action).map(|(outcome, p)| (E::new(outcome as usize), p))),
            ..ModelRows::default()
        }));
    }
    entries
}

/// An entry's probabilities, with its names looked up.
#[derive(Default)]
struct Shares {
    named: Vec<(Outcome, f64)>,
    rest: f64,
}

impl Shares {
    fn of<E: Element>(space: &Space<E>, weights: &Weights) -> Result<Self, Faults> {
        let (mut shares, mut faults) = (Self::default(), Faults::default());
        let mut seen = foldhash::HashSet::default();
        each(&mut faults, &weights.0, |_, (name, p)| {
            let at = |cause| Fault::at(member("/outcomes", name), cause);
            match seen.insert(name) {
                false => return Err(at(format!("{name:?} is given twice"))),
                true if name == ALL && space.get(ALL).is_none() => shares.rest = *p,
                true => shares.named.push((Outcome::named(space, name).map_err(at)?, *p)),
            }
            Ok(())
        });
        faults.or(shares)
    }

    fn cells(&self, outcomes: usize) -> usize {
        if self.rest == 0.0 { self.named.len() } else { outcomes }
    }

    fn row<E: Element>(&self, space: &Space<E>, state: &str) -> Result<Vec<(u32, f64)>, String> {
        let named = self.named.iter().map(|&(outcome, p)| Ok((outcome.in_row(space, state)?, p)));
        let mut row = named.collect::<Result<Vec<_>, String>>()?;
        if self.rest != 0.0 {
            let named: foldhash::HashSet<u32> = row.iter().map(|cell| cell.0).collect();
            if named.len() == space.count() {
                return Err(format!("{ALL:?} has a share, but every {} is named already", E::NOUN));
            }
            let share = self.rest / (space.count() - named.len()) as f64;
            row.extend((0..space.count() as u32).filter(|outcome| !named.contains(outcome)).map(|o| (o, share)));
        }
        Ok(row)
    }
}

pub(super) fn table<E: Element>(
    spaces: &Spaces,
    outcomes: &Space<E>,
    field: &str,
    entries: &[ModelRows],
    limits: Limits,
) -> Result<Table, Faults> {
    let (owners, shares) = owners(spaces, outcomes, field, entries)?;
    let cells = owners.iter().flatten().map(|&entry| shares[entry as usize].cells(outcomes.count())).sum();
    limits.check_cells(field, cells).map_err(|fault| Fault::at(format!("/{field}"), fault.message))?;
    let mut faults = Faults::default();
    let mut blamed = vec![false; entries.len()];
    let table = Table::from_rows(owners.iter().enumerate().map(|(row, &owner)| {
        let (action, state) = spaces.row_key(row);
        let (action, state) = (spaces.actions.name(action), spaces.states.name(state));
        let subject = || format!("the row of {field} for action {action:?} and state {state:?}");
        let Some(entry) = owner.map(|entry| entry as usize) else {
            faults.push(Fault::at(format!("/{field}"), format!("no entry gives {}", subject())));
            return Vec::new();
        };
        let given = entries[entry].outcomes.0.iter().map(|cell| cell.1);
        let checked = sum_of_distribution(given).map_err(|cause| format!("{} {cause}", subject()));
        match checked.and_then(|sum| Ok((sum, shares[entry].row(outcomes, state)?))) {
            Ok((sum, cells)) => return cells.into_iter().map(|(outcome, p)| (outcome, p / sum)).collect(),
            Err(cause) if !blamed[entry] => faults.push(Fault::at(format!("/{field}/{entry}/outcomes"), cause)),
            Err(_) => {}
        }
        blamed[entry] = true;
        Vec::new()
    }));
    faults.or(table)
}

/// The last entry that covers each row, and every entry's shares.
fn owners<E: Element>(
    spaces: &Spaces,
    outcomes: &Space<E>,
    field: &str,
    entries: &[ModelRows],
) -> Result<(Vec<Option<u32>>, Vec<Shares>), Faults> {
    let mut faults = Faults::default();
    let read = each(&mut faults, entries, |at, entry| {
        let mut found = Faults::default();
        let actions = found.note(Selection::of(&spaces.actions, "action", &entry.action, &entry.actions));
        let states = found.note(Selection::of(&spaces.states, "state", &entry.state, &entry.states));
        let shares = found.note(Shares::of(outcomes, &entry.outcomes));
        actions.zip(states).zip(shares).ok_or_else(|| found.under(&format!("/{field}/{at}")))
    });
    let (selections, shares): (Vec<_>, Vec<_>) = faults.or(read)?.into_iter().unzip();
    let (mut owners, mut covered) = (vec![None; spaces.rows()], 0);
    for (at, (actions, states)) in selections.into_iter().enumerate() {
        covered += actions.count() * states.count();
        Limits::FILE.check_cells(field, covered).map_err(|fault| Fault::at(format!("/{field}/{at}"), fault.message))?;
        for action in actions.iter() {
            states.iter().for_each(|state| owners[spaces.row(action, state)] = Some(at as u32));
        }
    }
    Ok((owners, shares))
}
