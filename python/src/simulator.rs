//! A model as a simulated world.

use std::sync::Arc;

use medusa::pomdp::{self, State};
use pyo3::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::errors::invalid;
use crate::model::Model;

/// Plays a model as if it were the world.
#[pyclass(module = "medusa._native")]
pub struct Simulator {
    model: Arc<pomdp::Model>,
    rng: ChaCha8Rng,
    state: State,
}

#[pymethods]
impl Simulator {
    #[new]
    fn new(model: &Model, seed: u64) -> Self {
        Self { model: model.model.clone(), rng: ChaCha8Rng::seed_from_u64(seed), state: State(0) }
    }

    /// Draws a start state.
    fn reset(&mut self) -> u32 {
        self.state = self.model.start().draw(self.rng.random());
        self.state.0
    }

    /// The next state, the observation and the reward.
    fn step(&mut self, action: &str) -> PyResult<(u32, u32, f64)> {
        let action = self.model.spaces().actions.find(action).map_err(invalid)?;
        let (next, seen, reward) = self.model.sample(self.state, action, &mut self.rng);
        self.state = next;
        Ok((next.0, seen.0, reward))
    }
}
