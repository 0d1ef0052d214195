//! What an answer about a step would teach.
//!
//! A step's *acquisition score* is the mutual information between its state and θ, which is Bayesian
//! active learning by disagreement (BALD).
//!
//! Steps are *drawn* in proportion to a power of their scores. Taking the highest would keep
//! returning to whatever the few draws happen to quarrel about.

use rand::RngExt;
use rayon::prelude::*;

use crate::learn::data::{EpisodeKey, Segment};
use crate::learn::filter::{Likelihood, entropy, likeliest};
use crate::learn::inference::Inference;
use crate::learn::prior::{Block, Prior};
use crate::learn::random::{Rng, choose};
use crate::pomdp::{Element, State};

/// The score, in nats, that is taken for usual before any step has been scored.
const FIRST_SCORE: f64 = 0.15;
/// No step's chance of a query is more than this many times the pace. Most steps are spared their score by that.
pub const MOST_WEIGHT: f64 = 12.0;
/// Rewards name states once they follow the model at these odds.
const FAITHFUL: f64 = 9.0;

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
    /// The mean square of the recent steps' scores.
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
        let answered = answers / inference.history.recent_size().max(1) as f64;
        Self {
            named,
            usual: FIRST_SCORE.powi(2),
            residual: 1.0,
            feels_rewards,
            has_rows: prior.given() + prior.leaks().len() > 0,
            doubts_rewards: inference.rewards.is_in_doubt(prior),
            parameters: parameters + prior.guessed_rewards().len(),
            answers: answers as u64,
            answered,
        }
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
        let square = |step: &Information| step.filtered.powi(2);
        if steps.is_empty() {
            return;
        }
        // Weights are capped, so the mean is taken of squares that are capped too, until the two agree.
        self.usual = (0..4).fold(f64::MAX / 1e3, |usual, _| {
            sum(&|step| square(step).min(MOST_WEIGHT * usual)) / steps.len().max(1) as f64
        });
        self.residual =
            ((sum(&|step| step.question.information) + 1e-9) / (sum(&|step| step.filtered) + 1e-9)).min(1.0);
    }
}

/// What an answer about one past step would teach.
pub struct Information {
    pub question: Question,
    /// The mutual information as it was at that step.
    filtered: f64,
    /// The part that is about the states' names, if it has been [measured](Information::stress_names).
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
    pub fn of(likelihood: &Likelihood, draws: &[impl AsRef<[f64]> + Sync], segments: &[&Segment]) -> Vec<Self> {
        const SHOWN: usize = 3;
        const MOST_SCORED: usize = 2_000_000;
        let (states, share) = (likelihood.prior.layout().states, 1.0 / draws.len() as f64);
        let of_part = |segments: &[&Segment]| {
            let (mut smoothers, mut steps): (Vec<_>, _) =
                (draws.iter().map(|theta| likelihood.smoother(theta.as_ref())).collect(), Vec::new());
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
                    let (information, belief) = (smoothed.information(position), likeliest(belief, SHOWN));
                    let question = Question { episode: segment.episode, step, information, belief };
                    steps.push(Self { question, filtered: filtered.information(position), naming: 0.0 });
                }
            }
            steps
        };
        segments.par_chunks(segments.len().div_ceil(4).max(1)).flat_map_iter(of_part).collect()
    }

    /// Notes what each step would tell of the states' names, given the same steps under draws that differ in those alone.
    pub fn stress_names(steps: &mut [Self], under_namings: Vec<Self>) {
        steps.iter_mut().zip(under_namings).for_each(|(step, own)| step.naming = own.question.information);
    }

    /// Draws a set of questions, best first. Each one makes those less likely that its answer would
    /// partly answer too: the rest of its episode, and steps that seem to be in the same state.
    pub fn choose(steps: Vec<Self>, most: usize, rng: &mut Rng) -> Vec<Question> {
        /// What is left of a step's chance once another of its episode is chosen, and one of its likeliest state.
        const SAME_EPISODE: f64 = 0.1;
        const SAME_STATE: f64 = 0.4;
        /// Less than this is rounding.
        const NOTHING: f64 = 1e-6;
        /// Further steps will teach the probabilities anyway, but never the names, so those count this many times more.
        const NAMES: f64 = 3.0;
        // There are far more steps to choose from than when asking about the present, so the power is higher.
        let score = |step: &Self| step.question.information + NAMES * step.naming;
        let weight = |step: &Self| if score(step) > NOTHING { score(step).powi(4) } else { 0.0 };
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
