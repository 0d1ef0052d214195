//! Forward search value iteration: a good policy for a large model within milliseconds.
//!
//! A *trial* plays from some belief, by the action that would be best if the likeliest state were known,
//! and then backs up the beliefs that it passed, last first. That carries a distant reward all the way
//! back at once. A backup weighs all actions, so the policy learns to gather information where that pays.
//!
//! Vectors are sparse, so work goes with the size of the beliefs and not of the model. Outside its
//! states a vector is taken at its *floor*, which is the value of its action followed by a blind policy. So
//! values are estimates, mostly far too low, and no proven bounds.

mod vectors;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::vectors::{Pick, Vectors};
use super::Graph;
use super::budget::Budget;
use super::dynamics::Dynamics;
use super::fixed_point::Accelerator;
use super::graph::highest;
use super::upper::Upper;
use crate::pomdp::{Action, Belief, Element, Filter, Model, State};

/// The error in the MDP's values and the floors, as a share of the reward scale.
const ROUGH: f64 = 1e-3;
/// Less likely states are left out of a belief.
const NEGLIGIBLE: f64 = 1e-4;
/// A backup must close this share of the gap between the floor and the MDP's value. Lower keeps more vectors.
const LEAST_GAIN: f64 = 1e-3;
/// A trial ends after this many horizons of 1 / (1 − γ) steps, or at the most steps.
const HORIZONS: f64 = 3.0;
const MOST_STEPS: f64 = 1_500.0;
/// It also ends once it has been in one state this often, since circling a goal would crowd a few states with vectors.
const MOST_VISITS: u32 = 6;
/// A belief with more states is too diffuse to plan from.
const MOST_STATES: usize = 2_000;
/// A plan covers a belief if its best vector has values for this much of it.
const COVERED: f64 = 0.8;
/// With this many entries, trials are made only from beliefs that are not covered. With four times as many, none are.
const FULL: usize = 400_000;

/// The values of a model whose state is always known.
pub struct Mdp(Upper);

impl Mdp {
    pub fn of(model: &Model) -> Self {
        Self(Upper::of_mdp(&Dynamics::new(model), ROUGH * model.reward_scale(), &Budget::default()))
    }

    /// The best action, and its value.
    pub fn best(&self, state: State) -> (Action, f64) {
        self.0.best(0, &Belief::certain(state))
    }

    pub fn value(&self, action: Action, state: State) -> f64 {
        self.0.of(0, action)[state.index()]
    }

    /// QMDP's value of a belief, which no policy can beat.
    pub fn ceiling(&self, belief: &Belief) -> f64 {
        self.0.best(0, belief).1
    }
}

/// A plan that grows where it is used. Its methods take its model, or one over the same spaces.
pub struct ForwardSearch {
    pub mdp: Mdp,
    /// The action of the blind policy.
    blind: Action,
    /// Values are held in this unit, so that any rewards fit an `f32`.
    pub scale: f64,
    vectors: Vectors,
    rng: ChaCha8Rng,
    /// The ticks that trials from robots' beliefs may yet take.
    credit: i64,
    filter: Filter,
    /// Scratch space: the weights of the states behind each observation, and a value for each state.
    branches: Vec<Vec<(State, f32)>>,
    ahead: Vec<f32>,
}

/// One action's value at a belief, with what is picked after each observation.
struct Lookahead {
    value: f64,
    reached: Belief,
    picks: Vec<(u32, Pick)>,
}

impl ForwardSearch {
    pub fn new(model: &Model, seed: u64) -> Self {
        let (spaces, scale) = (model.spaces(), model.reward_scale());
        let (dynamics, budget) = (Dynamics::new(model), Budget::default());
        let worst = |action| model.expected_rewards(action).iter().copied().fold(f64::MAX, f64::min);
        let blind = Action::new(highest(spaces.actions.iter().map(worst).enumerate()).0);
        let mut graph = Graph::repeating(&dynamics, [blind]);
        let mut accelerator = Accelerator::new(model.discount(), 1, &budget);
        graph.evaluate(&dynamics, &mut accelerator, |residual, _| residual.size() < ROUGH * scale);
        let floor = |action: Action, state: State| {
            let next = model.transitions().row(spaces.row(action, state));
            let future: f64 = next.map(|(next, p)| p * graph.vector(0)[next as usize]).sum();
            ((model.expected_rewards(action)[state.index()] + model.discount() * future) / scale) as f32
        };
        let floors =
            spaces.actions.iter().map(|action| spaces.states.iter().map(|state| floor(action, state)).collect());
        Self {
            mdp: Mdp(Upper::of_mdp(&dynamics, ROUGH * scale, &budget)),
            blind,
            scale,
            vectors: Vectors::new(floors.collect()),
            rng: ChaCha8Rng::seed_from_u64(seed),
            credit: 0,
            filter: Filter::new(spaces.states.count()),
            branches: vec![Vec::new(); spaces.observations.count()],
            ahead: vec![0.0; spaces.states.count()],
        }
    }

    pub fn vectors(&self) -> usize {
        self.vectors.len()
    }

    pub fn bytes(&self) -> usize {
        24 * self.vectors.entries + 96 * self.ahead.len()
    }

    /// The value of the blind policy.
    pub fn floor(&self, belief: &Belief) -> f64 {
        let each = belief.entries().iter().map(|&(state, p)| p * f64::from(self.vectors.floor(self.blind, state)));
        self.scale * each.sum::<f64>()
    }

    /// The action of the best vector at a belief, and its value.
    pub fn best(&mut self, belief: &Belief) -> (Action, f64) {
        let (pick, value) = self.vectors.best(&weights(belief));
        (pick.action, self.scale * f64::from(value))
    }

    /// Whether the plan has more to say of a belief than the blind policy, or there is nothing more to say.
    pub fn covers(&mut self, belief: &Belief) -> bool {
        let Some(belief) = likely(belief) else { return false };
        let (pick, _) = self.vectors.best(&weights(&belief));
        belief.entries().iter().for_each(|&(state, p)| self.ahead[state.index()] = p as f32);
        let mass: f32 = self.vectors.above_floor(pick).iter().map(|entry| self.ahead[entry.0.index()]).sum();
        belief.entries().iter().for_each(|&(state, _)| self.ahead[state.index()] = 0.0);
        f64::from(mass) >= COVERED || self.mdp.ceiling(&belief) - self.floor(&belief) < 4.0 * ROUGH * self.scale
    }

    /// The best action if the likeliest state were known.
    pub fn guide(&self, belief: &Belief) -> Action {
        let (at, _) = highest(belief.entries().iter().map(|entry| entry.1).enumerate());
        self.mdp.best(belief.entries()[at].0).0
    }

    /// The value of taking each action now, and following the plan afterwards.
    pub fn action_values(&mut self, model: &Model, belief: &Belief) -> Vec<f64> {
        let pruned = likely(belief);
        model
            .spaces()
            .actions
            .iter()
            .map(|a| self.look_ahead(model, pruned.as_ref().unwrap_or(belief), a).value)
            .collect()
    }

    /// Makes trials from a belief for about so many `ticks`, of a nanosecond or two each.
    pub fn improve(&mut self, model: &Model, belief: &Belief, ticks: u64) {
        /// More trials than this from one belief add little.
        const MOST_TRIALS: usize = 400;
        let end = self.vectors.ticks + ticks;
        for _ in 0..MOST_TRIALS {
            if self.vectors.ticks >= end || self.vectors.entries > FULL || !self.trial(model, belief) {
                break;
            }
        }
    }

    /// Makes a trial from a robot's present belief, if the work done so far is within a fixed allowance for each
    /// call. If the plan does not cover the belief, the trial may borrow from the allowance of later calls.
    pub fn improve_online(&mut self, model: &Model, belief: &Belief) {
        /// The ticks that each call adds to the credit.
        const ALLOWANCE: i64 = 200_000;
        /// The ticks by which the credit may fall below zero.
        const MOST_OWED: i64 = 40_000_000;
        self.credit = (self.credit + ALLOWANCE).min(ALLOWANCE);
        let (entries, ticks) = (self.vectors.entries, self.vectors.ticks);
        let is_needed = entries < 4 * FULL && self.credit > -MOST_OWED && !self.covers(belief);
        if is_needed || (entries < FULL && self.credit > 0) {
            self.trial(model, belief);
            self.credit -= (self.vectors.ticks - ticks) as i64;
        }
    }

    /// Returns whether there was a step to take.
    fn trial(&mut self, model: &Model, belief: &Belief) -> bool {
        let (depth, mut path) = ((HORIZONS / (1.0 - model.discount())).min(MOST_STEPS), Vec::new());
        let mut visits = foldhash::HashMap::default();
        // Every other trial follows the plan itself at first, to reach the beliefs that only it comes by.
        let planned = if self.rng.random() { self.rng.random_range(0.0..depth / HORIZONS) as usize } else { 0 };
        let (mut state, mut next) = (belief.draw(self.rng.random()), likely(belief));
        while let Some(mut belief) = next.filter(|_| (path.len() as f64) < depth) {
            let gap = self.mdp.ceiling(&belief) - self.floor(&belief);
            let visits = *visits.entry(state).and_modify(|visits| *visits += 1).or_insert(1);
            if gap < ROUGH * self.scale || visits > MOST_VISITS {
                break;
            }
            let action = match path.len() < planned && self.covers(&belief) {
                true => self.greedy(model, &belief).0,
                false => self.guide(&belief),
            };
            path.push((belief.clone(), gap));
            let (there, seen, _) = model.sample(state, action, &mut self.rng);
            let is_possible = self.filter.update(model, &mut belief, action, seen) > 0.0;
            (state, next) = (there, likely(&belief).filter(|_| is_possible));
        }
        path.iter().rev().for_each(|(belief, gap)| self.back_up(model, belief, LEAST_GAIN * gap));
        self.vectors.prune();
        !path.is_empty()
    }

    fn greedy(&mut self, model: &Model, belief: &Belief) -> (Action, Lookahead) {
        let each = model.spaces().actions.iter().map(|action| (action, self.look_ahead(model, belief, action)));
        each.min_by(|a, b| b.1.value.total_cmp(&a.1.value)).expect("there is an action")
    }

    fn look_ahead(&mut self, model: &Model, belief: &Belief, action: Action) -> Lookahead {
        let (mut reached, mut seen) = (belief.clone(), Vec::new());
        self.filter.predict(model, &mut reached, action);
        for &(next, p) in reached.entries() {
            for (observation, q) in model.observations().row(model.spaces().row(action, next)) {
                let branch = &mut self.branches[observation as usize];
                seen.extend(branch.is_empty().then_some(observation));
                branch.push((next, (p * q) as f32));
            }
        }
        let (mut future, mut picks) = (0.0, Vec::with_capacity(seen.len()));
        for observation in seen {
            let branch = &mut self.branches[observation as usize];
            let all: f32 = branch.iter().map(|weight| weight.1).sum();
            self.vectors.ticks += 8 * branch.len() as u64;
            // Unlikely states cost as much to look up as likely ones, so the rest stand in for them.
            branch.retain(|weight| weight.1 >= (10.0 * NEGLIGIBLE) as f32 * all);
            let kept: f32 = branch.iter().map(|weight| weight.1).sum();
            if kept > 0.0 {
                let (pick, value) = self.vectors.best(branch);
                future += f64::from(value * (all / kept));
                picks.push((observation, pick));
            } else {
                future += f64::from(all) * self.floor(&reached) / self.scale;
            }
            self.branches[observation as usize].clear();
        }
        let value = belief.dot(model.expected_rewards(action)) + model.discount() * self.scale * future;
        Lookahead { value, reached, picks }
    }

    /// Adds the best vector at a belief, if that raises its value by `least`.
    fn back_up(&mut self, model: &Model, belief: &Belief, least: f64) {
        let (action, Lookahead { value, reached, picks }) = self.greedy(model, belief);
        let (beaten, before) = self.vectors.best(&weights(belief));
        if value <= self.scale * f64::from(before) + least {
            return;
        }
        // What the picks are worth above the blind policy, in each state arrived in.
        let (spaces, vectors, mut written) = (model.spaces(), &self.vectors, Vec::new());
        for &(observation, pick) in &picks {
            let floors = reached.entries().iter().filter(|_| pick.action != self.blind);
            let floors =
                floors.map(|&(next, _)| (next, vectors.floor(pick.action, next) - vectors.floor(self.blind, next)));
            for (next, gain) in floors.chain(vectors.above_floor(pick).iter().copied()) {
                let chance = model.observations().probability(spaces.row(action, next), observation);
                self.ahead[next.index()] += chance as f32 * gain;
                written.push(next);
            }
        }
        let entry = |&(state, _): &(State, f64)| {
            let next = model.transitions().row(spaces.row(action, state));
            (state, model.discount() as f32 * next.map(|(next, p)| p as f32 * self.ahead[next as usize]).sum::<f32>())
        };
        let entries = belief.entries().iter().map(entry).filter(|entry| entry.1 != 0.0).collect();
        self.vectors.ticks += 4 * written.len() as u64;
        written.into_iter().for_each(|next| self.ahead[next.index()] = 0.0);
        self.vectors.push(action, entries, beaten);
    }
}

/// A belief without its unlikely states, unless it is too diffuse to plan from.
fn likely(belief: &Belief) -> Option<Belief> {
    let kept = belief.entries().iter().copied().filter(|entry| entry.1 > NEGLIGIBLE);
    let is_sharp = kept.clone().map(|entry| entry.1).sum::<f64>() > 0.5 && kept.clone().count() <= MOST_STATES;
    Belief::from_weights(kept).filter(|_| is_sharp)
}

fn weights(belief: &Belief) -> Vec<(State, f32)> {
    belief.entries().iter().map(|&(state, p)| (state, p as f32)).collect()
}
