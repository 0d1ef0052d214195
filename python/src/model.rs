//! Models, to and from files and arrays.

use std::sync::Arc;

use medusa::format::limits::{self, Limits};
use medusa::format::model_json::ModelSpec;
use medusa::format::prior::PriorSpec;
use medusa::format::{self, ModelFile};
use medusa::pomdp::{self, Action, Draft, Element, Observation, RewardRule, Spaces, State, Table};
use medusa::study::worlds;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::convert::{float_array, floats, indices, parse, to_python};
use crate::errors::invalid;
use crate::waiting::watched;

/// An array's entries that are not zero: their indices, which are rows of `i64`, and their values.
type Cells<'py> = (Bound<'py, PyBytes>, Bound<'py, PyBytes>);

#[pyclass(frozen, module = "medusa._native")]
#[derive(Clone)]
pub struct Model {
    pub model: Arc<pomdp::Model>,
    /// As in [`ModelFile`].
    pub observed: usize,
}

impl From<pomdp::Model> for Model {
    fn from(model: pomdp::Model) -> Self {
        Self { model: model.into(), observed: 1 }
    }
}

#[pymethods]
impl Model {
    /// From a file's bytes.
    #[new]
    fn new(py: Python, file: &[u8]) -> PyResult<Self> {
        let file = file.to_vec();
        watched(py, (1, None), move || {
            let ModelFile { model, observed } =
                format::read_model_file(&format::text::decode(&file).0).map_err(invalid)?;
            Ok(Self { model: model.into(), observed })
        })
    }

    /// A built-in world, and its prior.
    #[staticmethod]
    fn world<'py>(py: Python<'py>, name: &str) -> PyResult<(Self, Bound<'py, PyAny>)> {
        let unknown =
            || invalid(format!("no built-in world is named {name:?}; there are {}", worlds::NAMES.join(", ")));
        let world = worlds::named(name).ok_or_else(unknown)?;
        Ok((world.truth.into(), to_python(py, &PriorSpec::of(&world.prior))?))
    }

    /// The tables' indices are (action, state, outcome). Those of rewards are (action, state, next state,
    /// observation), where -1 matches anything.
    #[staticmethod]
    fn from_cells(
        py: Python,
        names: [Vec<String>; 3],
        discount: f64,
        start: Vec<f64>,
        cells: [Cells; 3],
    ) -> PyResult<Self> {
        let [transitions, sensors, rewards] = cells.each_ref().map(|(at, values)| (at.as_bytes(), values.as_bytes()));
        py.detach(|| {
            let ([states, actions, observations], most) = (names, Limits::FILE);
            most.check_spaces(states.len(), actions.len(), observations.len()).map_err(invalid)?;
            let (states, actions) = (most.space(states).map_err(invalid)?, most.space(actions).map_err(invalid)?);
            let spaces = Spaces::new(states, actions, most.space(observations).map_err(invalid)?);
            let draft = Draft {
                transitions: table(&spaces, "transitions", transitions)?,
                observations: table(&spaces, "sensors", sensors)?,
                rewards: entries(rewards).map(rule).collect(),
                spaces,
                discount,
                start,
            };
            limits::check_rewards(&draft).map_err(invalid)?;
            Ok(draft.check().map_err(invalid)?.into())
        })
    }

    /// Checks a prior, and gives the model with each probability at the prior's mean.
    fn under(&self, py: Python, prior: &Bound<PyAny>) -> PyResult<Self> {
        let prior: PriorSpec = parse(prior)?;
        py.detach(|| Ok(prior.resolve(&self.model).map_err(invalid)?.mean_model().clone().into()))
    }

    fn names(&self) -> [Vec<String>; 3] {
        names(self.model.spaces())
    }

    #[getter]
    fn discount(&self) -> f64 {
        self.model.discount()
    }

    /// One of `start`, `transitions`, `sensors` and `rewards`, dense.
    fn array<'py>(&self, py: Python<'py>, part: &str) -> PyResult<Bound<'py, PyBytes>> {
        let (model, spaces) = (&self.model, self.model.spaces());
        let dense = |table: &Table, width: usize| {
            float_array(py, table.rows() * width, |set| {
                for row in 0..table.rows() {
                    table.row(row).for_each(|(outcome, p)| set(row * width + outcome as usize, p));
                }
            })
        };
        match part {
            "start" => float_array(py, spaces.states.count(), |set| {
                model.start().entries().iter().for_each(|&(state, p)| set(state.index(), p));
            }),
            "transitions" => dense(model.transitions(), spaces.states.count()),
            "sensors" => dense(model.observations(), spaces.observations.count()),
            _ => float_array(py, spaces.rows(), |set| {
                let rewards = spaces.actions.iter().flat_map(|action| model.expected_rewards(action));
                rewards.enumerate().for_each(|(row, &reward)| set(row, reward));
            }),
        }
    }

    /// The bytes of a JSON file, or else of a `.pomdp` file.
    fn file(&self, py: Python, json: bool) -> PyResult<Vec<u8>> {
        py.detach(|| {
            let mut file = Vec::new();
            match json {
                true => serde_json::to_writer(&mut file, &ModelSpec::of(&self.model)).map_err(invalid)?,
                false => format::pomdp::write(&self.model, &mut file)?,
            }
            Ok(file)
        })
    }
}

pub fn names(Spaces { states, actions, observations, .. }: &Spaces) -> [Vec<String>; 3] {
    [states.names(), actions.names(), observations.names()].map(Vec::from)
}

fn entries<const N: usize>((places, values): (&[u8], &[u8])) -> impl Iterator<Item = ([i64; N], f64)> {
    let mut places = indices(places);
    floats(values).map(move |value| (std::array::from_fn(|_| places.next().expect("each value has its place")), value))
}

fn table(spaces: &Spaces, name: &str, cells: (&[u8], &[u8])) -> PyResult<Table> {
    Limits::FILE.check_cells(name, cells.1.len() / 8).map_err(invalid)?;
    let mut rows = vec![Vec::new(); spaces.rows()];
    for ([action, state, outcome], p) in entries(cells) {
        rows[spaces.row(Action(action as u32), State(state as u32))].push((outcome as u32, p));
    }
    Ok(Table::from_rows(rows))
}

fn rule((place, reward): ([i64; 4], f64)) -> RewardRule {
    let [action, state, next, observation] = place.map(|index| u32::try_from(index).ok());
    let (action, observation) = (action.map(Action), observation.map(Observation));
    RewardRule { action, state: state.map(State), next: next.map(State), observation, reward }
}
