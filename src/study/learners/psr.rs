//! A linear predictive state representation, learned spectrally from random actions, and a planner on it.
//!
//! The state is a projection of the expected *tests*: what the next two steps will bring, rewards
//! included. With features h of the past and t of the future, the leading singular vectors U of
//! E[t hᵀ] give that projection, and regression gives an operator for each action and observation
//! (Boots, Siddiqi and Gordon). Estimated operators predict some negative probabilities, on which
//! α-vectors diverge, so the planner solves an MDP over a sample of the states instead.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::learn::random::Rng;
use crate::pomdp::{Action, Element, Model, Observation, State};
use crate::study::Trial;
use crate::study::agent::{Agent, Outcome, earned_with};
use crate::study::tabular::Tabular;

/// The commonest features that are kept on each side, and how often one must occur.
const MOST_FEATURES: usize = 150;
const LEAST_OCCURRENCES: usize = 15;
/// A singular value counts if it is this many times what noise alone would give.
const ABOVE_NOISE: f64 = 1.1;
/// The states that the planner keeps, and the least distance between two.
const MOST_PROTOTYPES: usize = 300;
const SPACING: f64 = 0.03;
/// A percept that is predicted less often than this restarts the filter, which would otherwise blow up.
const LEAST_CHANCE: f64 = 1e-3;

/// A sequence of actions and observations. An observation of `None` stands for the reward.
type Feature = Vec<(Action, Option<Observation>)>;
type Sparse = Vec<(usize, f64)>;

pub struct Psr {
    actions: usize,
    discount: f64,
    episodes: Vec<Vec<Outcome>>,
    plan: Option<Plan>,
}

/// Acts as is best at the nearest prototype.
struct Plan {
    learned: Learned,
    prototypes: Vec<DVector<f64>>,
    actions: Vec<Action>,
}

struct Learned {
    initial: DVector<f64>,
    /// Gives the probability of an unnormalised state.
    total: DVector<f64>,
    operators: BTreeMap<(Action, Observation), DMatrix<f64>>,
    rewards: Vec<DVector<f64>>,
}

fn pairs(steps: &[Outcome]) -> Feature {
    steps.iter().map(|step| (step.action, Some(step.observation))).collect()
}

fn past(steps: &[Outcome]) -> Vec<(Feature, f64)> {
    (0..=steps.len().min(2)).map(|length| (pairs(&steps[steps.len() - length..]), 1.0)).collect()
}

fn future(steps: &[Outcome]) -> Vec<(Feature, f64)> {
    let rewarded = |at: usize| ([pairs(&steps[..at]), vec![(steps[at].action, None)]].concat(), steps[at].reward);
    (0..=2).map(|length| (pairs(&steps[..length]), 1.0)).chain([rewarded(0), rewarded(1)]).collect()
}

/// Numbers the commonest features, and scales each to a mean square of 1. Also returns how many there are.
fn encode(samples: Vec<Vec<(Feature, f64)>>) -> (Vec<Sparse>, usize) {
    let mut seen: BTreeMap<&Feature, (usize, f64)> = BTreeMap::new();
    for (feature, value) in samples.iter().flatten().filter(|feature| feature.1 != 0.0) {
        let (count, squares) = seen.entry(feature).or_default();
        (*count, *squares) = (*count + 1, *squares + value * value);
    }
    let mut common: Vec<_> =
        seen.into_iter().filter(|(feature, seen)| seen.0 >= LEAST_OCCURRENCES || feature.is_empty()).collect();
    common.sort_by_key(|(_, seen)| std::cmp::Reverse(seen.0));
    let scale = |squares: f64| (samples.len() as f64 / squares).sqrt();
    let kept: BTreeMap<_, _> =
        (0..MOST_FEATURES).zip(common).map(|(at, (feature, seen))| (feature, (at, scale(seen.1)))).collect();
    let sparse = |sample: &Vec<(Feature, f64)>| {
        sample.iter().filter_map(|(feature, value)| kept.get(feature).map(|&(at, scale)| (at, scale * value))).collect()
    };
    (samples.iter().map(sparse).collect(), kept.len())
}

/// The sum of the matrix's columns by a sparse vector.
fn project(matrix: &DMatrix<f64>, vector: &Sparse) -> DVector<f64> {
    vector.iter().fold(DVector::zeros(matrix.nrows()), |sum, &(at, value)| sum + matrix.column(at) * value)
}

impl Psr {
    pub fn new(trial: &Trial) -> Self {
        Self {
            actions: trial.truth.spaces().actions.count(),
            discount: trial.truth.discount(),
            episodes: Vec::new(),
            plan: None,
        }
    }

    /// `None` if no episode is long enough to have a past and a future.
    fn fit(&self) -> Option<Learned> {
        let moments: Vec<(&[Outcome], &[Outcome])> = self
            .episodes
            .iter()
            .flat_map(|steps| (0..steps.len().saturating_sub(2)).map(|at| steps.split_at(at)))
            .collect();
        let count = (!moments.is_empty()).then_some(moments.len() as f64)?;
        let (pasts, past_features) = encode(moments.iter().map(|moment| past(moment.0)).collect());
        let (futures, tests) =
            encode(moments.iter().flat_map(|moment| [future(moment.1), future(&moment.1[1..])]).collect());
        let mut covariance = DMatrix::zeros(tests, past_features);
        for (past, future) in pasts.iter().zip(futures.iter().step_by(2)) {
            future.iter().for_each(|&(t, x)| past.iter().for_each(|&(h, y)| covariance[(t, h)] += x * y / count));
        }
        let svd = covariance.svd(true, true);
        let noise = ((tests as f64).sqrt() + (past_features as f64).sqrt()) / count.sqrt();
        let rank = svd.rank(ABOVE_NOISE * noise).max(1);
        // (Uᵀ E[t hᵀ])⁺ = V Σ⁻¹, so each regression is a mean of products with Σ⁻¹ Vᵀ h.
        let to_state = svd.u?.columns(0, rank).transpose();
        let to_weight =
            DMatrix::from_diagonal(&svd.singular_values.rows(0, rank).map(f64::recip)) * svd.v_t?.rows(0, rank);

        let zero = DVector::zeros(rank);
        let (rewards, operators) = (vec![zero.clone(); self.actions], BTreeMap::new());
        let mut learned = Learned { initial: zero.clone(), total: zero, operators, rewards };
        for ((moment, past), futures) in moments.iter().zip(&pasts).zip(futures.chunks(2)) {
            let (Outcome { action, observation, reward }, weight) = (moment.1[0], project(&to_weight, past) / count);
            learned.initial += project(&to_state, &futures[0]) / count;
            learned.total += &weight;
            // Each action was taken with the same chance, which this undoes.
            let weight = weight * self.actions as f64;
            learned.rewards[action.index()] += &weight * reward;
            *learned.operators.entry((action, observation)).or_insert_with(|| DMatrix::zeros(rank, rank)) +=
                project(&to_state, &futures[1]) * weight.transpose();
        }
        Some(learned)
    }

    fn plan(&self, learned: Learned, rng: &mut Rng) -> Plan {
        let mut visited = Vec::new();
        for steps in &self.episodes {
            let mut state = learned.initial.clone();
            for step in steps {
                let next = learned.advance(&state, step.action, step.observation).0;
                visited.push((std::mem::replace(&mut state, next), *step));
            }
        }
        visited.shuffle(rng);
        let mut prototypes = vec![learned.initial.clone()];
        for (state, _) in &visited {
            if prototypes.len() < MOST_PROTOTYPES && nearest(&prototypes, state).1 > SPACING {
                prototypes.push(state.clone());
            }
        }
        // No prediction may promise more, or threaten less, than its action has ever brought.
        let mut seen = vec![(f64::INFINITY, f64::NEG_INFINITY); self.actions];
        for (_, step) in &visited {
            let (lowest, highest) = &mut seen[step.action.index()];
            (*lowest, *highest) = (lowest.min(step.reward), highest.max(step.reward));
        }
        let mut mdp = Tabular::new(prototypes.len(), self.actions);
        for (at, state) in prototypes.iter().enumerate() {
            for &(action, observation) in learned.operators.keys() {
                let ((next, chance), (lowest, highest)) =
                    (learned.advance(state, action, observation), seen[action.index()]);
                let reward = learned.rewards[action.index()].dot(state).clamp(lowest, highest);
                mdp.add(at, action, nearest(&prototypes, &next).0, reward, chance);
            }
        }
        let actions = mdp.solve(self.discount).into_iter().map(|best| best.0).collect();
        Plan { learned, prototypes, actions }
    }
}

impl Learned {
    /// The next state, and the predicted chance of the observation.
    fn advance(&self, state: &DVector<f64>, action: Action, observation: Observation) -> (DVector<f64>, f64) {
        let next = self.operators.get(&(action, observation)).map(|operator| operator * state);
        match next.map(|next| (self.total.dot(&next), next)) {
            Some((chance, next)) if chance > LEAST_CHANCE => (next / chance, chance),
            _ => (self.initial.clone(), 0.0),
        }
    }
}

fn nearest(prototypes: &[DVector<f64>], state: &DVector<f64>) -> (usize, f64) {
    let distances = prototypes.iter().map(|prototype| prototype.metric_distance(state)).enumerate();
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).expect("the initial state is a prototype")
}

impl Agent for Psr {
    fn begin(&mut self, _: f64, _: &mut Rng) {
        self.episodes.push(Vec::new());
    }

    fn act(&mut self, _: &mut dyn FnMut() -> State, rng: &mut Rng) -> Action {
        Action::new(rng.random_range(0..self.actions))
    }

    fn learn(&mut self, outcome: Outcome, _: &mut Rng) {
        self.episodes.last_mut().expect("an episode has begun").push(outcome);
    }

    fn conclude(&mut self, rng: &mut Rng) {
        self.plan = self.fit().map(|learned| self.plan(learned, rng));
    }

    fn earned(&self, truth: &Model, runs: usize) -> f64 {
        let Some(Plan { learned, prototypes, actions }) = &self.plan else {
            return earned_with(truth, runs, &(), |()| Action(0), |(), _, _| {});
        };
        let act = |state: &DVector<f64>| actions[nearest(prototypes, state).0];
        earned_with(truth, runs, &learned.initial, act, |state, action, seen| {
            *state = learned.advance(state, action, seen).0
        })
    }
}
