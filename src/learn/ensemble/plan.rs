//! Solving models with bounded work.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::learn::settings::Planner;
use crate::pomdp::{Action, Belief, Element, Fault, Model};
use crate::solve::{ForwardSearch, Policy, Solution, blind_value, point_based, qmdp};

/// A candidate's solve gets this many units of work for each cell of its model, within these
/// bounds. Candidates only have to rank actions, and each starts from a neighbour's policy.
const CANDIDATE_WORK: (u64, u64, u64) = (1, 600, 20_000);
/// The same for the first policy of a mission.
const FIRST_WORK: (u64, u64, u64) = (10, 4_000, 20_000);
/// The same for the policy that users take away.
const EXPORT_WORK: (u64, u64, u64) = (100, 100_000, 2_000_000);
/// A small model can still be hard. That policy gets this much work if its last three quarters gained more than this
/// share of all that it gains over repeating one action.
const HARD: (u64, f64) = (1_000_000, 0.002);
/// A lookahead that falls short of a vector by less than this share of the reward scale does so by rounding.
const BROKEN_PROMISE: f64 = 0.004;

/// Refuses a model that cannot be learned in.
pub fn check_learnable(model: &Model) -> Result<(), Fault> {
    if model.discount() < 1.0 {
        return Ok(());
    }
    Err(Fault::new("the discount is 1, and an experiment has no horizon to keep values finite: use a discount below 1"))
}

/// Solves a model well. The work is bounded, not the time, so the policy is always the same.
pub fn plan(model: &Model) -> Solution {
    let (usual, with) = (work(model, EXPORT_WORK), |work| solve(model, work, 0, None));
    let solution = with(usual);
    let is_improving = || {
        solution.lower - with(usual / 4).lower
            > HARD.1 * (solution.lower - blind_value(model)).max(model.reward_scale())
    };
    if 2 * usual < HARD.0 && is_improving() { with(HARD.0) } else { solution }
}

/// Solves a model as a candidate is solved, from the policy of a `near` model if there is one.
pub fn plan_quickly(model: &Model, seed: u64, near: Option<&Policy>) -> Solution {
    solve(model, quick_work(model), seed, near)
}

/// Solves a small model for which no policy is at hand to start from.
pub fn plan_afresh(model: &Model, seed: u64) -> Solution {
    solve(model, work(model, FIRST_WORK), seed, None)
}

fn work(model: &Model, (per_cell, least, most): (u64, u64, u64)) -> u64 {
    let cells = (model.transitions().outcomes().len() + model.observations().outcomes().len()) as u64;
    (per_cell * cells).clamp(least, most)
}

fn solve(model: &Model, work: u64, seed: u64, warm_start: Option<&Policy>) -> Solution {
    point_based::solve(
        model,
        &point_based::Options { work: Some(work), seed, warm_start, upper_bound: false, ..Default::default() },
    )
}

/// The units of work in a candidate's solve.
pub fn quick_work(model: &Model) -> u64 {
    work(model, CANDIDATE_WORK)
}

/// A model with a way to act in it: a point-based policy, a forward search, or the better of both.
pub struct Plan {
    pub model: Model,
    policy: Option<Policy>,
    /// It grows where it is used, which is why it is locked.
    search: Option<Mutex<ForwardSearch>>,
    /// At the start belief. That of a forward search is mostly far too low.
    pub value: f64,
}

impl Plan {
    /// A plan with a policy alone.
    pub fn new(model: Model, planner: Planner, seed: u64, near: Option<&Policy>) -> Self {
        let Solution { policy, .. } = match planner {
            Planner::PointBased => plan_quickly(&model, seed, near),
            Planner::Qmdp => qmdp::solve(&model),
        };
        Self { value: policy.best(model.start()).1, model, policy: Some(policy), search: None }
    }

    /// A plan with a forward search of so many `ticks`, beside any policy.
    pub fn searched(model: Model, policy: Option<Policy>, seed: u64, ticks: u64) -> Self {
        let mut search = ForwardSearch::new(&model, seed);
        search.improve(&model, model.start(), ticks);
        let value = policy.iter().map(|own| own.best(model.start()).1).fold(search.best(model.start()).1, f64::max);
        Self { value, model, policy, search: Some(Mutex::new(search)) }
    }

    /// The same plan with a forward search too, if a short one shows its policy to be far from solved.
    pub fn searched_if_wanting(self, seed: u64, ticks: u64) -> Self {
        /// The share of all that there is to gain by which the search must be ahead.
        const AHEAD: f64 = 0.05;
        let (own, searched) = (self.value, Self::searched(self.model, self.policy, seed, ticks));
        let start = searched.model.start();
        let stakes = searched.search().map_or(0.0, |search| search.mdp.ceiling(start) - search.floor(start));
        if searched.value - own > AHEAD * stakes { searched } else { Self { search: None, value: own, ..searched } }
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref()
    }

    pub fn search(&self) -> Option<MutexGuard<'_, ForwardSearch>> {
        self.search.as_ref().map(|search| search.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether it is dear enough for all candidates to share it.
    pub fn is_shared(&self) -> bool {
        self.search.is_some()
    }

    /// The action at a belief that a robot now holds. A forward search takes the chance to grow there.
    pub fn advise(&self, belief: &Belief) -> Action {
        self.search().into_iter().for_each(|mut search| search.improve_online(&self.model, belief));
        self.action(&self.model, belief)
    }

    /// The action at a belief, by one step of lookahead in `model` if there is a forward search.
    pub fn action(&self, model: &Model, belief: &Belief) -> Action {
        let Some(mut search) = self.search() else { return self.policy.as_ref().expect(ONE).best(belief).0 };
        let is_solved =
            |policy: &Policy| policy.best(belief).1 > (search.floor(belief) + search.mdp.ceiling(belief)) / 2.0;
        if !(self.policy.as_ref().is_some_and(is_solved) || search.covers(belief)) {
            return search.guide(belief);
        }
        let ((planned, promised), scale) = (search.best(belief), search.scale);
        drop(search);
        let values = self.action_values(model, belief);
        let best = highest(&Vec::from_iter(model.spaces().actions.iter()), &values);
        // A vector promises more than the lookahead once those that followed it have been weeded. The
        // lookahead would then choose whatever leaves the belief as it is, so the vector's own action is taken.
        if promised > values[best.index()] + BROKEN_PROMISE * scale { planned } else { best }
    }

    pub fn value_at(&self, belief: &Belief) -> f64 {
        let searched = self.search().map(|mut search| search.best(belief).1);
        self.policy.iter().map(|policy| policy.best(belief).1).chain(searched).reduce(f64::max).expect(ONE)
    }

    /// The value of taking each action now in `model`, and following the plan afterwards.
    pub fn action_values(&self, model: &Model, belief: &Belief) -> Vec<f64> {
        let searched = self.search().map(|mut search| search.action_values(model, belief));
        let better = |one: Vec<f64>, other: Vec<f64>| one.into_iter().zip(other).map(|(a, b)| a.max(b)).collect();
        self.policy.iter().map(|policy| policy.action_values(model, belief)).chain(searched).reduce(better).expect(ONE)
    }

    /// How much higher the first action's value is than the second's.
    pub fn advantage(&self, model: &Model, belief: &Belief, first: Action, second: Action) -> f64 {
        if let (Some(policy), None) = (&self.policy, &self.search) {
            return policy.advantage(model, belief, first, second);
        }
        let values = self.action_values(model, belief);
        values[first.index()] - values[second.index()]
    }

    pub fn vectors(&self) -> usize {
        self.policy.as_ref().map_or(0, Policy::len) + self.search().map_or(0, |search| search.vectors())
    }

    pub fn bytes(&self) -> usize {
        let cells = self.model.transitions().outcomes().len() + self.model.observations().outcomes().len();
        let policy = self.policy.as_ref().map_or(0, |policy| 12 * self.model.spaces().states.count() * policy.len());
        8 * cells + policy + self.search().map_or(0, |search| search.bytes())
    }
}

const ONE: &str = "a plan has a policy or a search";

/// Of equals, the first.
pub fn highest(actions: &[Action], values: &[f64]) -> Action {
    *actions.iter().min_by(|a, b| values[b.index()].total_cmp(&values[a.index()])).expect("some action is allowed")
}
