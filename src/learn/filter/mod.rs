//! One belief filter and smoother, which both learners and all candidates use.

mod calibration;
mod dynamics;
mod faint;
mod links;
mod reward;
mod smoother;
mod viterbi;

pub(super) use calibration::Calibration;
pub(super) use dynamics::{Dynamics, Fit, blank, condition, gather, support, vectorised};
pub(super) use links::{Links, Messages};
pub(super) use reward::RewardSensor;
pub(super) use smoother::{Likelihood, Smoother};

use crate::pomdp::{Element, State};

/// In nats. States too unlikely to add a thousandth are skipped, which saves most logarithms.
pub(super) fn entropy(belief: &[f32]) -> f64 {
    belief.iter().filter(|&&p| p > 1e-4).map(|&p| f64::from(-p * p.ln())).sum()
}

/// A belief's likeliest states, likeliest first. Those too unlikely to be worth showing are left out.
pub(super) fn likeliest(belief: &[f32], most: usize) -> Vec<(State, f64)> {
    const NEGLIGIBLE: f32 = 1e-6;
    let states = belief.iter().enumerate().filter(|(_, p)| **p > NEGLIGIBLE);
    let total: f64 = states.clone().map(|(_, &p)| f64::from(p)).sum();
    let mut states: Vec<_> = states.map(|(state, &p)| (State::new(state), f64::from(p) / total)).collect();
    let likelier = |a: &(State, f64), b: &(State, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if states.len() > most {
        states.select_nth_unstable_by(most, likelier);
        states.truncate(most);
    }
    states.sort_unstable_by(likelier);
    states
}
