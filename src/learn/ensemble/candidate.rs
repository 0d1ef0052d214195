//! One model drawn from the posterior, and its plan.

use std::sync::Arc;

use super::plan::Plan;
use super::regret::Regret;
use crate::learn::filter::Dynamics;
use crate::learn::prior::Prior;
use crate::learn::prior::dirichlet::{ln_beta, ln_kernel};

/// One draw from the posterior.
pub struct Draw {
    /// Unique among a learner's draws. A unit's draw has that of the fleet's, around which it was made.
    pub id: u64,
    /// The place in the log, and the step, that the posterior had reached when it was drawn.
    pub seq: u64,
    pub step: u64,
    pub theta: Vec<f64>,
    /// What each of the guessed rewards is.
    pub rewards: Vec<f64>,
    pub dynamics: Dynamics,
    /// Only `classic` has it.
    pub density: Option<Density>,
}

/// A draw with a plan for one mission's rewards.
pub struct Candidate {
    pub draw: Arc<Draw>,
    /// Its own, or that of the posterior's mean, which all share.
    pub plan: Arc<Plan>,
    /// What to add to a shared plan's values in this world.
    pub offset: f64,
    /// The return to expect from the start belief.
    pub value: f64,
    /// What the policy of the posterior's mean, as it then was, loses if this is the world, if that was measured.
    pub regret: Option<Regret>,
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

impl Draw {
    /// The log of its Dirichlet density under `counts` over that when it was drawn, but for a term
    /// that all candidates share.
    pub fn ln_density_ratio(&self, counts: &[f64]) -> Option<f64> {
        self.density.as_ref().map(|density| ln_kernel(counts, &self.theta) - density.when_drawn)
    }
}
