//! Solving, and what can be done with a policy.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::sync::Arc;

use medusa::format::policy_file::{Contents, PolicyFile};
use medusa::format::{self, ModelFile, evidence};
use medusa::pomdp::{Element, State};
use medusa::solve::{self as solver, Graph, Method, Request, Solution, Solved};
use medusa::study::{self, Evaluation};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Deserialize;
use serde_json::json;

use crate::convert::{float_array, parse, seconds, to_python};
use crate::errors::{invalid, of_file};
use crate::model::Model;
use crate::waiting::{cores, watched};

#[derive(Deserialize)]
struct SolveOptions {
    method: Option<Method>,
    horizon: Option<NonZeroU64>,
    time_limit: Option<f64>,
    target: Option<f64>,
    precision: Option<f64>,
    threads: Option<usize>,
    seed: u64,
}

#[derive(Deserialize)]
struct EvaluateOptions {
    horizon: Option<NonZeroU32>,
    runs: u32,
    seed: u64,
}

/// The policy, and what `medusa solve --json` says of it.
#[pyfunction]
pub fn solve<'py>(
    model: &Model,
    options: &Bound<'py, PyAny>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Policy, Bound<'py, PyAny>)> {
    let SolveOptions { method, horizon, time_limit, target, precision, threads, seed } = parse(options)?;
    let time_limit = time_limit.map(|limit| seconds("time_limit", limit)).transpose()?;
    let threads = threads.unwrap_or(usize::MAX).clamp(1, cores());
    let request = Request { method, horizon, time_limit, began: None, target, precision, threads, seed };
    let (py, solved) = (options.py(), model.model.clone());
    let Solved { solution: Solution { policy, lower, upper, stopped }, stages } =
        watched(py, (threads, progress.as_ref()), move || request.solve(&solved).map_err(invalid))?;
    let policy = Policy { model: model.clone(), policy: policy.into(), stages };
    Ok((policy, to_python(py, &json!({"lower": lower, "upper": upper, "stopped": stopped}))?))
}

#[pyclass(frozen, module = "medusa._native")]
pub struct Policy {
    model: Model,
    policy: Arc<solver::Policy>,
    /// For a finite horizon, the graph of all its steps.
    stages: Option<Graph>,
}

#[pymethods]
impl Policy {
    /// From the bytes of a file of this name.
    #[new]
    fn new(py: Python, model: &Model, name: PathBuf, file: &[u8]) -> PyResult<Self> {
        let read = || PolicyFile::at(&name)?.read(&format::text::decode(file).0, &model.model.binned());
        match py.detach(read).map_err(|fault| invalid(format!("{}: {fault}", name.display())))? {
            Contents::Vectors(policy) => Ok(Self { model: model.clone(), policy: policy.into(), stages: None }),
            Contents::Graph(_) => Err(invalid("a .pg file has no vectors: read the .alpha or .policy file")),
        }
    }

    fn write(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let file = PolicyFile::at(&path).map_err(invalid)?;
        let graph = self.stages.as_ref().unwrap_or(self.policy.graph());
        if file.needs_links() && graph.fan_out() == 0 {
            return Err(invalid("this policy has vectors but no graph: write .alpha or .policy"));
        }
        let model = ModelFile { model: self.model.model.binned().into_owned(), observed: self.model.observed };
        py.detach(|| file.write(&model, &self.policy, graph)).map_err(|error| of_file(&path, error))
    }

    /// The number of each vector's action.
    fn actions(&self) -> Vec<u32> {
        (0..self.policy.len()).map(|node| self.policy.graph().action(node).0).collect()
    }

    fn vectors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let (graph, states) = (self.policy.graph(), self.policy.graph().states());
        let length = graph.nodes() * states;
        float_array(py, length, |set| {
            (0..length).for_each(|at| set(at, graph.value(at / states, State::new(at % states))))
        })
    }

    /// The number of the best action at a belief, and the belief's value.
    fn best(&self, belief: &Bound<PyAny>) -> PyResult<(u32, f64)> {
        let belief = evidence::belief(self.model.model.spaces(), &parse(belief)?).map_err(invalid)?;
        let (action, value) = self.policy.best(&belief);
        Ok((action.0, value))
    }

    /// Its return in `world`, which has the same names as its own model.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        world: &Model,
        options: &Bound<PyAny>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let EvaluateOptions { horizon, runs, seed } = parse(options)?;
        let (horizon, policy) = (horizon.map(u32::from), self.policy.clone());
        let [world, believed] = [world, &self.model].map(|own| own.model.binned().into_owned());
        if world.spaces() != believed.spaces() {
            return Err(invalid("the world must have the policy's states, actions and observations, in its order"));
        }
        let stages = self.stages.clone();
        let measure = move || match stages {
            Some(stages) => Evaluation::of_graph(&world, stages, horizon),
            None => Evaluation::of_vectors([&world, &believed], &policy, horizon, runs, seed),
        };
        to_python(py, &watched(py, (cores(), progress.as_ref()), || measure().map_err(invalid))?)
    }
}

#[pyclass(module = "medusa._native")]
pub struct Executor(study::Executor);

#[pymethods]
impl Executor {
    #[new]
    fn new(policy: &Policy, start: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let mut executor = study::Executor::new(policy.model.model.clone(), policy.policy.clone());
        if let Some(start) = start {
            executor.belief = evidence::belief(executor.model().spaces(), &parse(start)?).map_err(invalid)?;
        }
        Ok(Self(executor))
    }

    /// The number of the policy's action.
    fn action(&self) -> u32 {
        self.0.action(None).0
    }

    /// Moves the belief, and gives the next action.
    fn step(&mut self, action: &str, observation: Option<&str>, readings: Option<&Bound<PyAny>>) -> PyResult<u32> {
        let (spaces, readings) = (self.0.model().spaces(), readings.map(parse).transpose()?);
        let action = spaces.actions.find(action).map_err(invalid)?;
        let seen = evidence::percept(spaces, observation, None, None);
        let percept = seen.and_then(|seen| evidence::with_readings(spaces, seen, readings.as_ref()));
        self.0.step(action, &percept.map_err(invalid)?);
        Ok(self.action())
    }

    fn belief(&self) -> Vec<(u32, f64)> {
        self.0.belief.entries().iter().map(|&(state, p)| (state.0, p)).collect()
    }
}
