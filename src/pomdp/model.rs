//! A POMDP whose every row is known to be a distribution.

use std::sync::Arc;

use super::{
    Action, Belief, Fault, Faults, Gauge, LARGEST_REWARD, Observation, RewardRule, Rewards, Space, Spaces, State,
    Table, check_reward,
};

/// How far each cell may move its row's sum from 1 and still pass for rounding.
const ROUNDING_PER_CELL: f64 = 5e-4;
/// How far a row's sum may be from 1, however many cells it has.
const MOST_ROUNDING: f64 = 5e-3;

/// The parts of a model, not yet checked. Both tables are indexed by [`Spaces::row`].
#[derive(Clone, Debug)]
pub struct Draft {
    pub spaces: Spaces,
    pub discount: f64,
    /// One probability for each state.
    pub start: Vec<f64>,
    /// From (action, state) to next states.
    pub transitions: Table,
    /// From (action, state arrived in) to observations.
    pub observations: Table,
    pub rewards: Rewards,
}

/// A part of a [`Draft`] that can be wrong. Rows are numbered by [`Spaces::row`].
#[derive(Clone, Copy, Debug)]
pub enum Part {
    Discount,
    Start,
    Transitions(usize),
    Observations(usize),
}

impl Draft {
    /// Renormalises rounded rows, and lists everything else that is wrong.
    ///
    /// A discount of 1 passes, since it suits a finite horizon.
    pub fn check(self) -> Result<Model, Faults> {
        self.check_with(Faults::default(), |_, message| Some(Fault::new(message)))
    }

    /// The same, for a reader that has found `faults` already. `place` makes each further fault,
    /// or leaves out one that follows from those.
    pub fn check_with(
        mut self,
        mut faults: Faults,
        place: impl Fn(Part, String) -> Option<Fault>,
    ) -> Result<Model, Faults> {
        let mut blame = |part, message| place(part, message).into_iter().for_each(|fault| faults.push(fault));
        if !(0.0..=1.0).contains(&self.discount) {
            blame(Part::Discount, format!("the discount is {}, but must be from 0 to 1", self.discount));
        }
        if let Err(cause) = sum_of_distribution(self.start.iter().copied()) {
            blame(Part::Start, format!("the start belief {cause}"));
        }
        for (name, table, part) in [
            ("transitions", &mut self.transitions, Part::Transitions as fn(usize) -> Part),
            ("observations", &mut self.observations, Part::Observations),
        ] {
            assert_eq!(table.rows(), self.spaces.rows());
            for row in 0..table.rows() {
                match sum_of_distribution(table.row(row).map(|cell| cell.1)) {
                    // Leaving rows that are as close to 1 as floats get makes writing and reading exact.
                    Ok(sum) if (sum - 1.0).abs() <= f64::EPSILON * table.cells(row).len() as f64 => {}
                    Ok(sum) => table.scale_row(row, sum.recip()),
                    Err(cause) => {
                        let (action, state) = self.spaces.row_key(row);
                        let (action, state) = (self.spaces.actions.name(action), self.spaces.states.name(state));
                        blame(
                            part(row),
                            format!("the row of {name} for action {action:?} and state {state:?} {cause}"),
                        );
                    }
                }
            }
        }
        for rule in self.rewards.rules().iter().filter(|rule| check_reward(rule.reward).is_err()) {
            let action = rule.action.map_or("*", |a| self.spaces.actions.name(a));
            let state = rule.state.map_or("*", |s| self.spaces.states.name(s));
            let cause = if rule.reward.is_finite() {
                format!("is beyond ±{LARGEST_REWARD:e}")
            } else {
                "is not finite".into()
            };
            faults.push(Fault::new(format!("the reward for action {action:?} and state {state:?} {cause}")));
        }
        let start = Belief::from_weights(self.start.iter().enumerate().map(|(s, &p)| (State(s as u32), p)));
        let (Some(start), true) = (start, faults.is_empty()) else {
            return Err(faults);
        };
        Ok(Model {
            expected_rewards: self.rewards.expected(&self.spaces, &self.transitions, &self.observations).into(),
            spaces: Arc::new(self.spaces),
            discount: self.discount,
            start,
            transitions: self.transitions,
            observations: self.observations,
            rewards: Arc::new(self.rewards),
            gauges: Vec::new(),
        })
    }
}

/// The sum of `probabilities`, or why they are no distribution.
pub fn sum_of_distribution(probabilities: impl Iterator<Item = f64>) -> Result<f64, String> {
    let (mut sum, mut cells) = (0.0, 0.0);
    for p in probabilities.filter(|&p| p != 0.0) {
        if !(p > 0.0 && p.is_finite()) {
            return Err(format!("holds {p}, which is no probability"));
        }
        sum += p;
        cells += 1.0;
    }
    if cells == 0.0 {
        Err("is all zero: it sums to 0, not 1".into())
    } else if (sum - 1.0).abs() > MOST_ROUNDING.min(cells * ROUNDING_PER_CELL) {
        Err(format!("sums to {}, not 1", sum as f32))
    } else {
        Ok(sum)
    }
}

/// A checked POMDP. Rewards are to be maximised: a file's costs are negated on reading.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    spaces: Arc<Spaces>,
    discount: f64,
    start: Belief,
    transitions: Table,
    observations: Table,
    rewards: Arc<Rewards>,
    expected_rewards: Arc<[f64]>,
    gauges: Vec<Gauge>,
}

impl Model {
    /// The same problem with other probabilities, whose rows the caller has normalised.
    pub fn with_dynamics(&self, start: Belief, transitions: Table, observations: Table) -> Self {
        let expected_rewards = if self.rewards.depend_on_outcome() {
            self.rewards.expected(&self.spaces, &transitions, &observations).into()
        } else {
            self.expected_rewards.clone()
        };
        let (spaces, rewards, gauges) = (self.spaces.clone(), self.rewards.clone(), self.gauges.clone());
        Self { spaces, discount: self.discount, start, transitions, observations, rewards, expected_rewards, gauges }
    }

    /// The same world with other rewards.
    pub fn with_rewards(&self, rewards: Rewards) -> Self {
        let expected_rewards = rewards.expected(&self.spaces, &self.transitions, &self.observations).into();
        Self { rewards: Arc::new(rewards), expected_rewards, ..self.clone() }
    }

    pub fn with_gauges(self, gauges: Vec<Gauge>) -> Self {
        Self { gauges, ..self }
    }

    /// The same problem, seen through other observations. Rewards that depended on the old ones are averaged over them.
    pub fn with_observations(&self, observations: Space<Observation>, table: Table) -> Self {
        let averaged = |(row, &reward): (usize, &f64)| {
            let (action, state) = self.spaces.row_key(row);
            RewardRule { action: Some(action), state: Some(state), reward, ..RewardRule::default() }
        };
        let rewards = match self.rewards.depend_on_observation() {
            true => self.expected_rewards.iter().enumerate().map(averaged).collect(),
            false => Rewards::clone(&self.rewards),
        };
        self.over(Spaces { observations, ..Spaces::clone(&self.spaces) }, self.transitions.clone(), table, rewards)
    }

    /// A model over spaces that extend this one's, with its discount, start belief and gauges.
    pub(super) fn over(&self, spaces: Spaces, transitions: Table, observations: Table, rewards: Rewards) -> Self {
        Self {
            expected_rewards: rewards.expected(&spaces, &transitions, &observations).into(),
            spaces: Arc::new(spaces),
            discount: self.discount,
            start: self.start.clone(),
            transitions,
            observations,
            rewards: Arc::new(rewards),
            gauges: self.gauges.clone(),
        }
    }

    /// The sensors that give numbers. Solvers see them only in a [binned](Model::binned) model.
    #[inline]
    pub fn gauges(&self) -> &[Gauge] {
        &self.gauges
    }

    #[inline]
    pub fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    #[inline]
    pub fn discount(&self) -> f64 {
        self.discount
    }

    #[inline]
    pub fn start(&self) -> &Belief {
        &self.start
    }

    #[inline]
    pub fn transitions(&self) -> &Table {
        &self.transitions
    }

    #[inline]
    pub fn observations(&self) -> &Table {
        &self.observations
    }

    pub fn rewards(&self) -> &Rewards {
        &self.rewards
    }

    /// The expected reward of an action in each state.
    #[inline]
    pub fn expected_rewards(&self, action: Action) -> &[f64] {
        &self.expected_rewards[self.spaces.row(action, State(0))..][..self.spaces.states.count()]
    }

    /// The lowest and the highest expected reward of one step.
    pub fn reward_range(&self) -> (f64, f64) {
        super::extremes(self.expected_rewards.iter().copied())
    }

    /// The range of one step's expected rewards, and never zero. Tolerances on values are shares of it.
    pub fn reward_scale(&self) -> f64 {
        let (low, high) = self.reward_range();
        // Rounding is relative to the rewards themselves, however little they differ.
        (high - low).max(1e-3 * high.abs()).max(f64::MIN_POSITIVE.sqrt())
    }

    /// Plays one step: the next state, the observation and the reward.
    pub fn sample(&self, state: State, action: Action, rng: &mut impl rand::RngExt) -> (State, Observation, f64) {
        let (next, observation) = self.sample_outcome(state, action, rng);
        (next, observation, self.rewards.get(action, state, next, observation))
    }

    /// The next state and the observation alone, which saves looking up the reward.
    #[inline]
    pub fn sample_outcome(&self, state: State, action: Action, rng: &mut impl rand::RngExt) -> (State, Observation) {
        let next = State(self.transitions.draw(self.spaces.row(action, state), rng.random()));
        (next, Observation(self.observations.draw(self.spaces.row(action, next), rng.random())))
    }
}
