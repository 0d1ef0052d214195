//! One model drawn from the posterior, with its policy.

use super::plan::Plan;
use super::regret::Regret;
use crate::learn::filter::Dynamics;
use crate::learn::prior::Prior;
use crate::learn::prior::dirichlet::{ln_beta, ln_kernel};

pub struct Candidate {
    /// Unique among a learner's candidates.
    pub id: u64,
    /// The place in the log, and the step, that the posterior had reached when it was drawn.
    pub seq: u64,
    pub step: u64,
    pub theta: Vec<f64>,
    pub dynamics: Dynamics,
    pub plan: Plan,
    /// What the policy of the posterior's mean, as it then was, loses if this is the world.
    pub regret: Regret,
    /// Only `classic` has it.
    pub density: Option<Density>,
}

/// What MEDUSA's weights need of a draw.
pub struct Density {
    pub ln_theta: Vec<f32>,
    /// Its log density when it was drawn, less the terms that depend on θ alone.
    when_drawn: f64,
}

impl Density {
    pub fn new(prior: &Prior, counts: &[f64], theta: &[f64]) -> Self {
        let normaliser: f64 = prior.groups().map(|group| ln_beta(counts[group].iter().copied())).sum();
        Self {
            ln_theta: theta.iter().map(|p| p.ln() as f32).collect(),
            when_drawn: ln_kernel(counts, theta) - normaliser,
        }
    }
}

impl Candidate {
    /// The log of its Dirichlet density under `counts` over that when it was drawn, but for a term
    /// that all candidates share.
    pub fn ln_density_ratio(&self, counts: &[f64]) -> Option<f64> {
        self.density.as_ref().map(|density| ln_kernel(counts, &self.theta) - density.when_drawn)
    }
}
