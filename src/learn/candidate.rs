//! Models drawn from the posterior, each with its policy.

use std::sync::Arc;

use super::dirichlet::{ln_beta, ln_kernel};
use super::dynamics::Dynamics;
use super::prior::Prior;
use super::random::softmax;
use super::settings::Planner;
use crate::pomdp::{Fault, Model};
use crate::solve::{Policy, Solution, point_based, qmdp};

/// A candidate's solve gets this many units of work for each cell of its model, within these
/// bounds. Candidates only have to rank actions, and each starts from a neighbour's policy.
const CANDIDATE_WORK: (u64, u64, u64) = (1, 600, 20_000);
/// The same for the policy that users take away.
const EXPORT_WORK: (u64, u64, u64) = (100, 100_000, 2_000_000);

/// Refuses a model that cannot be learned in.
pub fn check_learnable(model: &Model) -> Result<(), Fault> {
    if model.discount() < 1.0 {
        return Ok(());
    }
    Err(Fault::new("the discount is 1, and an experiment has no horizon to keep values finite: use a discount below 1"))
}

/// Solves a model well. The work is bounded, not the time, so the policy is always the same.
pub fn plan(model: &Model) -> Solution {
    solve(model, EXPORT_WORK, 0, None)
}

/// Solves a model as a candidate is solved, from the policy of a `near` model if there is one.
pub fn plan_quickly(model: &Model, seed: u64, near: Option<&Policy>) -> Solution {
    solve(model, CANDIDATE_WORK, seed, near)
}

fn solve(model: &Model, (per_cell, least, most): (u64, u64, u64), seed: u64, warm_start: Option<&Policy>) -> Solution {
    let cells = (model.transitions().outcomes().len() + model.observations().outcomes().len()) as u64;
    let work = Some((per_cell * cells).clamp(least, most));
    point_based::solve(
        model,
        &point_based::Options { work, seed, warm_start, upper_bound: false, ..Default::default() },
    )
}

/// When and from what a candidate was drawn.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    /// Unique among a learner's candidates.
    pub id: u64,
    /// The place in the log that the posterior had reached.
    pub seq: u64,
    pub step: u64,
    pub counts: &'a [f64],
}

pub struct Candidate {
    pub id: u64,
    pub seq: u64,
    pub step: u64,
    pub theta: Vec<f64>,
    pub ln_theta: Vec<f32>,
    pub model: Model,
    pub dynamics: Dynamics,
    pub policy: Policy,
    /// At the start belief.
    pub value: f64,
    /// Its log density when it was drawn, less the terms that depend on θ alone.
    ln_density: f64,
}

impl Candidate {
    pub fn new(
        prior: &Prior,
        theta: Vec<f64>,
        from: Provenance,
        planner: Planner,
        seed: u64,
        near: Option<&Policy>,
    ) -> Self {
        let model = prior.model(&theta);
        let Solution { policy, .. } = match planner {
            Planner::PointBased => plan_quickly(&model, seed, near),
            Planner::Qmdp => qmdp::solve(&model),
        };
        let normaliser: f64 = prior.groups().map(|group| ln_beta(from.counts[group].iter().copied())).sum();
        Self {
            id: from.id,
            seq: from.seq,
            step: from.step,
            ln_density: ln_kernel(from.counts, &theta) - normaliser,
            dynamics: Dynamics::new(prior, &theta),
            value: policy.best(model.start()).1,
            ln_theta: theta.iter().map(|p| p.ln() as f32).collect(),
            theta,
            model,
            policy,
        }
    }

    /// The log of its Dirichlet density under `counts` over that when it was drawn, but for a term
    /// that all candidates share.
    pub fn ln_density_ratio(&self, counts: &[f64]) -> f64 {
        ln_kernel(counts, &self.theta) - self.ln_density
    }
}

/// The candidates with their weights.
#[derive(Clone, Default)]
pub struct Ensemble {
    pub members: Vec<Arc<Candidate>>,
    pub ln_weights: Vec<f64>,
}

impl Ensemble {
    pub fn weights(&self) -> Vec<f64> {
        softmax(self.ln_weights.iter().copied())
    }

    /// The members' places, lightest first. Of equals, the older comes first.
    pub fn by_weight(&self) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.members.len()).collect();
        let age = |at: usize| self.members[at].id;
        places.sort_by(|&a, &b| self.ln_weights[a].total_cmp(&self.ln_weights[b]).then(age(a).cmp(&age(b))));
        places
    }

    pub fn heaviest(&self) -> Option<usize> {
        (0..self.members.len()).max_by(|&a, &b| self.ln_weights[a].total_cmp(&self.ln_weights[b]))
    }

    pub fn weighted_dynamics(&self) -> Vec<(f64, &Dynamics)> {
        self.weights().into_iter().zip(self.members.iter().map(|member| &member.dynamics)).collect()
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
