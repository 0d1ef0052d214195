//! Deep recurrent Q-learning (Hausknecht and Stone), with one small layer of gated units.
//!
//! The network's hidden state is its only memory: it has no model and no belief. It reads the last
//! action and observation, and is trained by backpropagation through replayed segments of its past.
//! Nothing guarantees that it converges, and it needs many steps.

use rand::RngExt;

use crate::learn::random::Rng;
use crate::pomdp::{Action, Element, Model, Observation, State};
use crate::study::Trial;
use crate::study::agent::{Agent, Outcome, earned_with, explore};

const UNITS: usize = 16;
/// Steps in a replayed segment, which bounds how far back a memory can be learned.
const SEGMENT: usize = 32;
/// Steps that only warm up the hidden state, when a segment starts in the middle of an episode.
const BURN_IN: usize = 8;
/// New steps for each replay.
const REPLAY_EVERY: usize = 2;
/// Adam's step at the start of a run. It falls to a tenth by the end, so that the weights settle.
const RATE: f32 = 3e-3;
/// How far the target network moves toward the trained one after each replay.
const TRACKING: f32 = 0.02;

type Hidden = [f32; UNITS];

/// With input x: gate z = σ(W x + U h), candidate c = tanh(W′ x + U′ h), h′ = h + z (c − h), Q = V h′ + b.
///
/// The rows of `weights` are, for z and then for c, one for each unit, action and observation. Then
/// come V's row for each action, and a row for each action that starts with its b.
#[derive(Clone)]
struct Network {
    actions: usize,
    inputs: usize,
    weights: Vec<Hidden>,
}

/// One step of the network, as backpropagation needs it.
struct Cell {
    before: Hidden,
    gate: Hidden,
    candidate: Hidden,
    after: Hidden,
}

fn add_scaled(sum: &mut Hidden, factor: f32, row: &Hidden) {
    sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
}

fn dot(a: &Hidden, b: &Hidden) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Network {
    fn new(actions: usize, observations: usize) -> Self {
        let inputs = UNITS + actions + observations;
        Self { actions, inputs, weights: vec![[0.0; UNITS]; 2 * inputs + 2 * actions] }
    }

    fn randomise(&mut self, rng: &mut Rng) {
        let reach = (UNITS as f32).sqrt().recip();
        self.weights[..2 * self.inputs].as_flattened_mut().fill_with(|| rng.random_range(-reach..reach));
    }

    /// The rows that feed a unit's sum, each with its factor.
    fn feed(&self, hidden: &Hidden, action: Action, seen: Observation) -> impl Iterator<Item = (usize, f32)> + use<> {
        let one_hot = [(UNITS + action.index(), 1.0), (UNITS + self.actions + seen.index(), 1.0)];
        (*hidden).into_iter().enumerate().chain(one_hot)
    }

    fn step(&self, before: Hidden, action: Action, seen: Observation) -> Cell {
        let (mut gate, mut candidate) = ([0.0; UNITS], [0.0; UNITS]);
        for (row, factor) in self.feed(&before, action, seen) {
            add_scaled(&mut gate, factor, &self.weights[row]);
            add_scaled(&mut candidate, factor, &self.weights[self.inputs + row]);
        }
        let logistic = |sum: f32| (1.0 + (-sum).exp()).recip();
        let (gate, candidate) = (gate.map(logistic), candidate.map(|sum| 2.0 * logistic(2.0 * sum) - 1.0));
        let after = std::array::from_fn(|unit| before[unit] + gate[unit] * (candidate[unit] - before[unit]));
        Cell { before, gate, candidate, after }
    }

    /// The cells of a segment of steps, from an empty memory.
    fn unroll(&self, steps: &[Outcome]) -> Vec<Cell> {
        let next = |hidden: &mut Hidden, step: &Outcome| {
            let cell = self.step(*hidden, step.action, step.observation);
            *hidden = cell.after;
            Some(cell)
        };
        steps.iter().scan([0.0; UNITS], next).collect()
    }

    fn value(&self, hidden: &Hidden, action: Action) -> f32 {
        let row = 2 * self.inputs + action.index();
        dot(hidden, &self.weights[row]) + self.weights[row + self.actions][0]
    }

    fn best(&self, hidden: &Hidden) -> Action {
        let values = (0..self.actions).map(Action::new).map(|action| (action, self.value(hidden, action)));
        values.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is an action").0
    }

    /// The gradient of Σ errorₜ · Q(hₜ, aₜ), where hₜ is the memory before step t.
    fn gradient(&self, steps: &[Outcome], cells: &[Cell], errors: &[f32]) -> Vec<Hidden> {
        let (mut gradient, mut later) = (vec![[0.0; UNITS]; self.weights.len()], [0.0; UNITS]);
        for ((step, cell), &error) in steps.iter().zip(cells).zip(errors).rev() {
            let (z, c, h) = (cell.gate, cell.candidate, cell.before);
            let at_gate: Hidden = std::array::from_fn(|u| later[u] * (c[u] - h[u]) * z[u] * (1.0 - z[u]));
            let at_candidate: Hidden = std::array::from_fn(|u| later[u] * z[u] * (1.0 - c[u] * c[u]));
            for (row, factor) in self.feed(&h, step.action, step.observation) {
                add_scaled(&mut gradient[row], factor, &at_gate);
                add_scaled(&mut gradient[self.inputs + row], factor, &at_candidate);
            }
            let head = 2 * self.inputs + step.action.index();
            add_scaled(&mut gradient[head], error, &h);
            gradient[head + self.actions][0] += error;
            later = std::array::from_fn(|u| {
                let through_sums = dot(&self.weights[u], &at_gate) + dot(&self.weights[self.inputs + u], &at_candidate);
                later[u] * (1.0 - z[u]) + through_sums + error * self.weights[head][u]
            });
        }
        gradient
    }
}

pub struct Recurrent {
    discount: f32,
    trained: Network,
    /// A slow copy, which values what follows a step so that the targets hold still.
    target: Network,
    /// Adam's running means of each weight's gradient and of its square.
    moments: Vec<(f32, f32)>,
    hidden: Hidden,
    steps: Vec<Outcome>,
    /// The first step of each episode.
    episodes: Vec<usize>,
    /// The largest reward so far, in size. Values are learned in this unit.
    unit: f64,
    progress: f64,
}

impl Recurrent {
    pub fn new(trial: &Trial) -> Self {
        let spaces = trial.truth.spaces();
        let trained = Network::new(spaces.actions.count(), spaces.observations.count());
        Self {
            discount: trial.truth.discount() as f32,
            moments: vec![(0.0, 0.0); trained.weights.len() * UNITS],
            target: trained.clone(),
            trained,
            hidden: [0.0; UNITS],
            steps: Vec::new(),
            episodes: Vec::new(),
            unit: f64::MIN_POSITIVE,
            progress: 0.0,
        }
    }

    /// One step of double Q-learning on a segment around a random past step.
    fn replay(&mut self, rng: &mut Rng) {
        let drawn = rng.random_range(0..self.steps.len());
        let episode = self.episodes.partition_point(|&first| first <= drawn);
        let (start, end) = (self.episodes[episode - 1], self.episodes.get(episode).map_or(self.steps.len(), |&e| e));
        let first = drawn.saturating_sub(SEGMENT / 2).max(start);
        let steps = &self.steps[first..end.min(first + SEGMENT)];
        let (cells, slow) = (self.trained.unroll(steps), self.target.unroll(steps));
        let error = |at: usize| {
            if first > start && at < BURN_IN {
                return 0.0;
            }
            let later = self.target.value(&slow[at].after, self.trained.best(&cells[at].after));
            let wanted = (steps[at].reward / self.unit) as f32 + self.discount * later;
            self.trained.value(&cells[at].before, steps[at].action) - wanted
        };
        let gradient = self.trained.gradient(steps, &cells, &Vec::from_iter((0..steps.len()).map(error)));

        let rate = RATE * (1.0 - 0.9 * self.progress as f32);
        let weights = self.trained.weights.as_flattened_mut().iter_mut().zip(self.target.weights.as_flattened_mut());
        for (((weight, slow), slope), (mean, square)) in weights.zip(gradient.as_flattened()).zip(&mut self.moments) {
            // The tiny terms keep the moments of unused weights from turning subnormal, which is slow.
            *mean += 0.1 * (slope + 1e-20 - *mean);
            *square += 0.005 * (slope * slope + 1e-12 - *square);
            *weight -= rate * *mean / square.sqrt();
            *slow += TRACKING * (*weight - *slow);
        }
    }
}

impl Agent for Recurrent {
    fn begin(&mut self, progress: f64, rng: &mut Rng) {
        if self.episodes.is_empty() {
            self.trained.randomise(rng);
            self.target = self.trained.clone();
        }
        self.episodes.push(self.steps.len());
        (self.hidden, self.progress) = ([0.0; UNITS], progress);
    }

    fn act(&mut self, _: &mut dyn FnMut() -> State, rng: &mut Rng) -> Action {
        explore(self.progress, self.trained.actions, rng).unwrap_or_else(|| self.trained.best(&self.hidden))
    }

    fn learn(&mut self, outcome: Outcome, rng: &mut Rng) {
        self.hidden = self.trained.step(self.hidden, outcome.action, outcome.observation).after;
        self.unit = self.unit.max(outcome.reward.abs());
        self.steps.push(outcome);
        if self.steps.len().is_multiple_of(REPLAY_EVERY) {
            self.replay(rng);
        }
    }

    /// The slow copy acts, since it averages out the noise of the last replays.
    fn earned(&self, truth: &Model, runs: usize) -> f64 {
        let remember = |hidden: &mut Hidden, action, seen| *hidden = self.target.step(*hidden, action, seen).after;
        earned_with(truth, runs, &[0.0; UNITS], |hidden| self.target.best(hidden), remember)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn backpropagation_agrees_with_finite_differences() {
        let (rng, mut network) = (&mut Rng::seed_from_u64(1), Network::new(2, 3));
        network.weights.as_flattened_mut().fill_with(|| rng.random_range(-0.5..0.5));
        let step = |at: u32| Outcome { action: Action(at % 2), observation: Observation(at % 3), reward: 0.0 };
        let (steps, errors) = ([0, 1, 2, 3, 4].map(step), [0.5, -1.0, 0.0, 2.0, 1.0]);
        let total = |network: &Network| -> f32 {
            let cells = network.unroll(&steps);
            (0..5).map(|at| errors[at] * network.value(&cells[at].before, steps[at].action)).sum()
        };
        let gradient = network.gradient(&steps, &network.unroll(&steps), &errors);
        for (at, slope) in gradient.as_flattened().iter().enumerate() {
            let [above, below] = [0.01, -0.01].map(|nudge| {
                let mut nudged = network.clone();
                nudged.weights.as_flattened_mut()[at] += nudge;
                total(&nudged)
            });
            assert!(((above - below) / 0.02 - slope).abs() < 1e-3, "weight {at}");
        }
    }
}
