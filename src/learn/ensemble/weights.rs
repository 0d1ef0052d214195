//! The candidates, and their importance weights.

use std::sync::{Arc, OnceLock};

use super::candidate::Candidate;
use super::plan::Plan;
use crate::learn::filter::Dynamics;
use crate::learn::prior::Prior;
use crate::learn::random::softmax;
use crate::learn::settings::{Method, Settings};

/// The candidates with their weights.
#[derive(Clone, Default)]
pub struct Ensemble {
    pub members: Vec<Arc<Candidate>>,
    pub ln_weights: Vec<f64>,
    /// How they were drawn, which also decides how they are weighed.
    pub method: Method,
    pub mean: Option<Arc<Mean>>,
    /// Counts the jobs that have renewed the fleet's draws.
    pub generation: u64,
}

/// The plan for the posterior's mean: about what a user would take away now.
pub struct Mean {
    pub plan: Arc<Plan>,
    /// The θ that it was made for, and the experiment's steps then.
    pub theta: Vec<f64>,
    pub step: u64,
    /// Whether it was made in the background, with time to spare.
    pub thorough: bool,
    /// The plan's simulated return, once that is wanted.
    pub earned: OnceLock<f64>,
}

impl Ensemble {
    /// The number of candidates. `smoothed` keeps fewer of a huge model, since a step's time goes with both.
    pub fn size(prior: &Prior, settings: &Settings) -> usize {
        const MOST_STATES: usize = 400_000;
        let affordable = (MOST_STATES / prior.mean_model().spaces().states.count()).max(2);
        if settings.method == Method::Classic { settings.candidates } else { settings.candidates.min(affordable) }
    }

    /// Roughly the heap that its plans hold, and its draws if they are its own.
    pub fn bytes(&self, own_draws: bool) -> usize {
        let own = |member: &Arc<Candidate>| {
            let plan = if member.plan.is_shared() { 0 } else { member.plan.bytes() };
            plan + usize::from(own_draws) * (member.draw.dynamics.bytes() + 8 * member.draw.theta.len())
        };
        self.members.iter().map(own).chain(self.mean.as_ref().map(|mean| mean.plan.bytes())).sum()
    }

    /// How many candidates have been drawn so far, which numbers the next.
    pub fn drawn(&self) -> u64 {
        self.members.iter().map(|member| member.draw.id + 1).max().unwrap_or(0)
    }

    /// Takes up a job's ensemble. Members that stay keep their weights, and newcomers enter with the
    /// mean weight. With `classic`'s `counts`, each weight is its density ratio instead.
    pub fn give_way_to(&mut self, mut next: Self, counts: Option<&[f64]>) {
        self.normalise();
        let weight = |(at, member): (usize, &Arc<Candidate>)| {
            let kept =
                self.members.get(at).filter(|old| old.draw.id == member.draw.id).map_or(0.0, |_| self.ln_weights[at]);
            counts.and_then(|counts| member.draw.ln_density_ratio(counts)).unwrap_or(kept)
        };
        next.ln_weights = next.members.iter().enumerate().map(weight).collect();
        next.normalise();
        *self = next;
    }

    pub fn weights(&self) -> Vec<f64> {
        softmax(self.ln_weights.iter().copied())
    }

    /// The members' places, lightest first. Of equals, the older comes first.
    pub fn by_weight(&self) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.members.len()).collect();
        let age = |at: usize| self.members[at].draw.id;
        places.sort_by(|&a, &b| self.ln_weights[a].total_cmp(&self.ln_weights[b]).then(age(a).cmp(&age(b))));
        places
    }

    pub fn heaviest(&self) -> Option<usize> {
        (0..self.members.len()).max_by(|&a, &b| self.ln_weights[a].total_cmp(&self.ln_weights[b]))
    }

    pub fn weighted_dynamics(&self) -> Vec<(f64, &Dynamics)> {
        self.weights().into_iter().zip(self.members.iter().map(|member| &member.draw.dynamics)).collect()
    }

    /// Multiplies the weights by likelihoods, and returns the log of their weighted mean. The
    /// weights' own mean stays 1, which is where newcomers enter.
    pub fn reweigh(&mut self, ln_likelihoods: &[f64]) -> f64 {
        self.ln_weights.iter_mut().zip(ln_likelihoods).for_each(|(weight, likelihood)| *weight += likelihood);
        self.normalise()
    }

    pub fn normalise(&mut self) -> f64 {
        let largest = self.ln_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = self.ln_weights.iter().map(|weight| (weight - largest).exp()).sum();
        let ln_mean = largest + (total / self.members.len() as f64).ln();
        self.ln_weights.iter_mut().for_each(|weight| *weight -= ln_mean);
        ln_mean
    }
}
