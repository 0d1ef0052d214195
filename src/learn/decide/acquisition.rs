//! What an answer about a step would teach.
//!
//! A step's *acquisition score* is the mutual information between its state and θ, which is Bayesian
//! active learning by disagreement (BALD). Draws can all agree on a labelling that nothing has
//! confirmed, so the score also has a share for states that no answer or reward has named, or that none
//! has confirmed after this action and observation.
//!
//! Steps are *drawn* in proportion to the square of their scores. Taking the highest would keep
//! returning to whatever the few draws happen to quarrel about.

use foldhash::HashMap;
use rand::RngExt;
use rayon::prelude::*;

use crate::learn::data::{EpisodeKey, Move, Percept, Segment};
use crate::learn::filter::{Likelihood, entropy, likeliest};
use crate::learn::inference::Inference;
use crate::learn::prior::{Block, Prior};
use crate::learn::random::{Rng, choose};
use crate::pomdp::{Action, Element, Observation, State};

/// What the first answer that names a state, or confirms it after a new sight, is taken to be worth, in nats.
const NAMING: f32 = 0.15;
/// Confirming a rewarded state is worth this many times as much, since the policy seeks out whatever passes for one.
const REWARDED: f32 = 4.0;
/// No step's chance of a query is more than this many times the pace. Most steps are spared their score by that.
pub const MOST_WEIGHT: f64 = 12.0;
/// Rewards name states once they follow the model at these odds.
const FAITHFUL: f64 = 9.0;

/// The action and the plain observation that led to a step, if there were any.
type Sight = Option<(Action, Observation)>;

fn sight(step: Option<&Move>) -> Sight {
    match *step? {
        Move { action, percept: Percept::Seen(seen), .. } => Some((action, seen)),
        _ => None,
    }
}

/// A step that is worth asking about.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub episode: EpisodeKey,
    pub step: u32,
    /// About the nats that its answer would teach of the model.
    pub information: f64,
    /// Its likeliest states given all that is known, likeliest first.
    pub belief: Vec<(State, f64)>,
}

/// What scoring a step needs besides the beliefs. It follows from the log, so a restart changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Acquisition {
    /// How often answers, and rewards that only it gives, have named each state.
    named: Vec<f32>,
    /// How often answers have named each state after each action and observation.
    confirmed: HashMap<(Sight, State), f32>,
    /// For each state, the worth of naming it again, and of confirming it after a new sight. Zero where the prior names it.
    worth: Vec<[f32; 2]>,
    /// The mean square of the recent steps' scores. Before there are any, that of naming a state.
    pub usual: f64,
    /// The share of a present step's information that later steps do not bring anyway.
    pub residual: f64,
    /// The free parameters that the data bear on.
    pub parameters: usize,
    /// Whether reported rewards have been found to follow the model's.
    pub feels_rewards: bool,
    /// Whether the prior has any probabilities to learn, and whether any reward is still in doubt.
    pub has_rows: bool,
    pub doubts_rewards: bool,
    /// The answered steps that are held, and their share of all that are.
    pub answers: u64,
    pub answered: f64,
}

impl Acquisition {
    /// It is yet to be [calibrated](Acquisition::calibrate).
    pub fn new(prior: &Prior, inference: &Inference) -> Self {
        let (mut named, mut answers) = (vec![0.0; prior.layout().states], 0.0);
        for (_, evidence) in inference.history.recent_and_anchors().into_iter().flat_map(Segment::own_evidence) {
            evidence.shares().for_each(|(state, share)| named[state.index()] += share as f32);
            answers += 1.0;
        }
        let (counts, calibration) = (inference.counts(prior), inference.likelihood(prior).calibration);
        let feels_rewards = prior.fidelity().is_some_and(|at| counts[at] > FAITHFUL * counts[at + 1] + 1.0);
        if feels_rewards {
            calibration.rewards.count_named(prior, &inference.history.recent(), &mut named);
        }
        let used = |group: std::ops::Range<usize>| group.filter(|&at| counts[at] >= prior.counts()[at] + 1.0).count();
        let parameters: usize = prior.groups().take(prior.given()).map(|group| used(group).saturating_sub(1)).sum();
        let mut confirmed = HashMap::<_, f32>::default();
        for segment in inference.history.recent_and_anchors() {
            for (position, evidence) in segment.own_evidence() {
                let sight = sight(segment.arrived_by(*position));
                evidence
                    .shares()
                    .for_each(|(state, share)| *confirmed.entry((sight, state)).or_default() += share as f32);
            }
        }
        let mut worth = vec![[0.0; 2]; named.len()];
        for &state in prior.exchangeable().iter().flatten() {
            let stakes = if prior.is_rewarded(state) { REWARDED } else { 1.0 };
            worth[state.index()] = [NAMING / (1.0 + named[state.index()]), stakes * NAMING];
        }
        let answered = answers / inference.history.recent_size().max(1) as f64;
        Self {
            named,
            confirmed,
            worth,
            usual: f64::from(NAMING).powi(2),
            residual: 1.0,
            feels_rewards,
            has_rows: prior.given() + prior.leaks().len() > 0,
            doubts_rewards: inference.rewards.is_in_doubt(prior),
            parameters: parameters + prior.guessed_rewards().len(),
            answers: answers as u64,
            answered,
        }
    }

    /// The part of a step's score that is for naming its state.
    /// An answer names a state only as surely as the step is taken to be in it, hence the square.
    pub fn naming(&self, arrived_by: Option<&Move>, belief: &[f32]) -> f64 {
        let of_state = |(state, (&p, &[of_state, of_sight])): (usize, (&f32, &[f32; 2]))| {
            let confirmed = self.confirmed.get(&(sight(arrived_by), State::new(state))).unwrap_or(&0.0);
            // An episode's first step has no sight to confirm.
            f64::from(p * p * (of_state + arrived_by.map_or(0.0, |_| of_sight / (1.0 + confirmed).powi(2))))
        };
        belief
            .iter()
            .zip(&self.worth)
            .enumerate()
            .filter(|(_, (p, worth))| **p > 0.05 && worth[0] > 0.0)
            .map(of_state)
            .sum()
    }

    /// Of the states that only an answer or a reward could name, those that have yet to be.
    pub fn unnamed<'a>(&'a self, prior: &'a Prior) -> impl Iterator<Item = State> + 'a {
        let unnamed = |state: &State| self.named.get(state.index()).is_none_or(|&named| named < 0.5);
        // The last state of a class is named by elimination.
        let classes = prior.exchangeable().iter().map(move |class| class.iter().copied().filter(unnamed));
        classes.filter(|unnamed| unnamed.clone().count() > 1).flatten()
    }

    /// Sets what is usual from some recent steps.
    pub fn calibrate(&mut self, steps: &[Information]) {
        let sum = |of: &dyn Fn(&Information) -> f64| steps.iter().map(of).sum::<f64>();
        let square = |step: &Information| (step.filtered + step.naming).powi(2);
        if steps.is_empty() {
            return;
        }
        // Weights are capped, so the mean is taken of squares that are capped too, until the two agree.
        self.usual = (0..4).fold(f64::MAX / 1e3, |usual, _| {
            sum(&|step| square(step).min(MOST_WEIGHT * usual)) / steps.len().max(1) as f64
        });
        self.residual = ((sum(&|step| step.question.information - step.naming) + 1e-9)
            / (sum(&|step| step.filtered) + 1e-9))
            .min(1.0);
    }
}

/// What an answer about one past step would teach.
pub struct Information {
    pub question: Question,
    /// The mutual information as it was at that step, and the score's part for naming.
    filtered: f64,
    naming: f64,
}

/// Sums over the draws, for each position of a segment.
struct Mixture {
    states: usize,
    beliefs: Vec<f32>,
    entropies: Vec<f64>,
}

impl Mixture {
    fn new(states: usize, positions: usize) -> Self {
        Self { states, beliefs: vec![0.0; states * positions], entropies: vec![0.0; positions] }
    }

    fn add(&mut self, position: usize, belief: &[Block], share: f64) {
        let (belief, sums) = (belief.as_flattened(), &mut self.beliefs[position * self.states..][..self.states]);
        sums.iter_mut().zip(belief).for_each(|(sum, p)| *sum += share as f32 * p);
        self.entropies[position] += share * entropy(belief);
    }

    fn belief(&self, position: usize) -> &[f32] {
        &self.beliefs[position * self.states..][..self.states]
    }

    /// The Jensen-Shannon divergence of the draws' beliefs.
    fn information(&self, position: usize) -> f64 {
        (entropy(self.belief(position)) - self.entropies[position]).max(0.0)
    }
}

impl Information {
    /// The steps that can be scored under so many draws in about `effort` nanoseconds.
    pub fn affordable(prior: &Prior, draws: usize, effort: usize) -> usize {
        (effort / (3 * draws * prior.layout().full_step_cost())).max(1)
    }

    /// For each step of some segments that has no answer, under some draws of θ.
    pub fn of(
        likelihood: &Likelihood,
        acquisition: &Acquisition,
        draws: &[&[f64]],
        segments: &[&Segment],
    ) -> Vec<Self> {
        const SHOWN: usize = 3;
        const MOST_SCORED: usize = 2_000_000;
        let (states, share) = (likelihood.prior.layout().states, 1.0 / draws.len() as f64);
        let of_part = |segments: &[&Segment]| {
            let (mut smoothers, mut steps): (Vec<_>, _) =
                (draws.iter().map(|theta| likelihood.smoother(theta)).collect(), Vec::new());
            for &segment in segments {
                // Each step takes two whole beliefs, so in a huge model only a segment's first steps are scored.
                let head = likelihood
                    .prior
                    .layout()
                    .has_beam()
                    .then(|| segment.up_to(segment.counted.start + MOST_SCORED / states));
                let segment = head.as_ref().unwrap_or(segment);
                let [mut filtered, mut smoothed] = [(); 2].map(|()| Mixture::new(states, segment.moves.len() + 1));
                for smoother in &mut smoothers {
                    smoother.filter(segment);
                    (0..=segment.moves.len())
                        .for_each(|position| filtered.add(position, smoother.belief(position), share));
                    smoother.smooth(segment, |position, belief| smoothed.add(position, belief, share), |_, _| {});
                }
                for position in
                    (0..=segment.moves.len()).filter(|&at| segment.owns(at) && segment.evidence_at(at).is_none())
                {
                    let (belief, step) = (smoothed.belief(position), segment.first_step + position as u32);
                    let naming = acquisition.naming(segment.arrived_by(position), belief);
                    let (information, belief) = (smoothed.information(position) + naming, likeliest(belief, SHOWN));
                    let question = Question { episode: segment.episode, step, information, belief };
                    steps.push(Self { question, filtered: filtered.information(position), naming });
                }
            }
            steps
        };
        segments.par_chunks(segments.len().div_ceil(4).max(1)).flat_map_iter(of_part).collect()
    }

    /// Draws a set of questions, best first. Each one makes those less likely that its answer would
    /// partly answer too: the rest of its episode, and steps that seem to be in the same state.
    pub fn choose(steps: Vec<Self>, most: usize, rng: &mut Rng) -> Vec<Question> {
        /// What is left of a step's chance once another of its episode is chosen, and one of its likeliest state.
        const SAME_EPISODE: f64 = 0.1;
        const SAME_STATE: f64 = 0.4;
        /// Less than this is rounding.
        const NOTHING: f64 = 1e-6;
        let weight =
            |step: &Self| if step.question.information > NOTHING { step.question.information.powi(2) } else { 0.0 };
        let (mut weights, mut chosen): (Vec<f64>, _) = (steps.iter().map(weight).collect(), Vec::new());
        let state = |question: &Question| question.belief.first().map(|state| state.0);
        while chosen.len() < most
            && let Some(at) = choose(&weights, rng.random())
        {
            let question = steps[at].question.clone();
            weights[at] = 0.0;
            for (weight, Self { question: other, .. }) in weights.iter_mut().zip(&steps) {
                *weight *= if other.episode == question.episode { SAME_EPISODE } else { 1.0 };
                *weight *= if state(other) == state(&question) { SAME_STATE } else { 1.0 };
            }
            let largest = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            weights.iter_mut().for_each(|weight| *weight /= largest);
            chosen.push(question);
        }
        chosen
    }
}
