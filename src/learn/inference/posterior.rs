//! What has been learned, and how surely.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fit::Misfit;
use super::moments::{FEW_COUNTS, Moments};
use super::recogniser::Recogniser;
use super::rewards::{RewardEstimate, with_values};
use crate::learn::data::Change;
use crate::learn::filter::Calibration;
use crate::learn::prior::dirichlet::interval;
use crate::learn::prior::{Dirichlet, Leak, Prior, RowKey, Trust};
use crate::pomdp::{Action, Gauge, Model, State, Table, Task};

/// The data insist on a zero's opening when this much of the posterior has it happen, or has its table
/// overlook something. In the second case, the zeros that open are those with the probability that follows.
const INSISTENCE: (f64, f64) = (0.9, 0.003);

/// What is known of one Dirichlet's probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// The prior's counts and the data's expected counts. With hidden states they overstate certainty.
    pub counts: Vec<f64>,
    pub mean: Vec<f64>,
    /// The ends of each component's 95% interval.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// The counts that the data have added.
    pub evidence: f64,
    pub barely_touched: bool,
    /// The counts of a Dirichlet with the mean and spread of the whole posterior, all its modes together.
    pub matched: Vec<f64>,
}

/// An outcome that the guess ruled out, and the data did not. The row's other outcomes share the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Overlooked {
    pub row: RowKey,
    /// A state or an observation, as the row has it.
    pub outcome: u32,
    pub mean: f64,
    /// The ends of its 95% interval.
    pub low: f64,
    pub high: f64,
    /// How often it is expected to have happened.
    pub count: f64,
    /// The steps that its row's estimate is worth.
    pub strength: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// In the prior's order.
    pub dirichlets: Vec<Estimate>,
    /// In order of row.
    pub overlooked: Vec<Overlooked>,
    /// Where the world was found to have changed, oldest first.
    pub changes: Vec<Change>,
    /// Whether the data spoke so strongly against the prior's flat counts that they were set aside.
    pub weakened: bool,
    /// Where the mean model does not fit the recent data.
    pub misfits: Vec<Misfit>,
    /// In the order of the prior's guessed rewards.
    pub rewards: Vec<RewardEstimate>,
    /// The mean of the prior that was sampled, which may be the extended one.
    pub(in crate::learn) theta: Vec<f64>,
    pub(in crate::learn) calibration: Arc<Calibration>,
    pub(super) recogniser: Arc<Recogniser>,
}

impl Posterior {
    /// The model to solve for a task, or for the model's own rewards. Its observations are those that a
    /// planner can count on: gauges are binned, and a recogniser's outputs are sorted into classes.
    pub fn problem(&self, prior: &Prior, task: Option<&Task>) -> Model {
        as_planned(self.model(prior), task, &self.recogniser)
    }

    /// How each of the model's gauges errs.
    pub fn gauges(&self, prior: &Prior) -> Vec<Gauge> {
        calibrated(prior.mean_model(), &self.calibration)
    }

    /// The model with each probability, guessed reward and gauge's error at its posterior mean.
    pub fn model(&self, prior: &Prior) -> Model {
        let theta: Vec<f64> = self.dirichlets.iter().flat_map(|estimate| estimate.mean.iter().copied()).collect();
        let rewards: Vec<f64> = self.rewards.iter().map(|estimate| estimate.mean).collect();
        let model = completed(prior, prior.model(&theta), &rewards, &self.calibration);
        if self.overlooked.is_empty() {
            return model;
        }
        let by_row: BTreeMap<_, _> =
            self.overlooked.chunk_by(|a, b| a.row == b.row).map(|same| (same[0].row, same)).collect();
        let opened = |table: &Table, key: fn(Action, State) -> RowKey| {
            Table::from_rows((0..table.rows()).map(|row| {
                let (action, state) = model.spaces().row_key(row);
                let gained = by_row.get(&key(action, state)).copied().unwrap_or_default();
                let rest = 1.0 - gained.iter().map(|cell| cell.mean).sum::<f64>();
                table
                    .row(row)
                    .map(move |(outcome, p)| (outcome, rest * p))
                    .chain(gained.iter().map(|cell| (cell.outcome, cell.mean)))
            }))
        };
        let transitions = opened(model.transitions(), RowKey::Transition);
        model.with_dynamics(model.start().clone(), transitions, opened(model.observations(), RowKey::Observation))
    }

    /// The mean of the `sampled` prior, with the zeros that [`Posterior::model`] keeps.
    pub(in crate::learn) fn sparse_theta(&self, sampled: &Prior) -> Vec<f64> {
        let mut theta = self.theta.clone();
        for leak in sampled.leaks() {
            let first = sampled.group(leak.dirichlet).start;
            let opened = &self.overlooked[self.overlooked.partition_point(|cell| cell.row < leak.key)..];
            for (at, &outcome) in (first + 1..).zip(&leak.outcomes) {
                if !opened.iter().take_while(|cell| cell.row == leak.key).any(|cell| cell.outcome == outcome) {
                    theta[first] += std::mem::take(&mut theta[at]);
                }
            }
        }
        theta
    }

    /// Dirichlets with the posterior's mean and spread, to start another experiment from.
    pub fn as_prior(&self, prior: &Prior) -> Vec<Dirichlet> {
        let matched = |(dirichlet, estimate): (&Dirichlet, &Estimate)| match estimate.evidence > 0.0 {
            true => Dirichlet { counts: estimate.matched.clone(), trust: Trust::Carried, ..dirichlet.clone() },
            false => dirichlet.clone(),
        };
        prior.dirichlets().iter().zip(&self.dirichlets).map(matched).collect()
    }

    /// Each component is taken for a Beta with the mixture's mean, and its strength.
    pub(super) fn new(prior: &Prior, moments: &Moments, strengths: &[f64]) -> Self {
        let (data, theta) = (moments.data(), moments.mean());
        let estimate = |group: std::ops::Range<usize>| {
            let (mean, strengths) = (&theta[group.clone()], &strengths[group.clone()]);
            let (low, high) = mean.iter().zip(strengths).map(|(&mean, &strength)| interval(mean, strength)).unzip();
            let evidence: f64 = data[group.clone()].iter().sum();
            let counts = group.map(|component| prior.counts()[component] + data[component]).collect();
            let variance = mean.iter().zip(strengths).map(|(m, n)| m * (1.0 - m) / (n + 1.0)).sum();
            let (matched, barely_touched) = (matching(mean, variance, strengths[0]), evidence < FEW_COUNTS);
            Estimate { counts, mean: mean.to_vec(), low, high, evidence, barely_touched, matched }
        };
        let opened = |leak: &Leak| {
            let first = prior.group(leak.dirichlet).start;
            let cell = |(at, &outcome): (usize, &u32)| {
                let (own, strength) = (moments.components[at], strengths[at]);
                let likely = moments.components[first].open >= INSISTENCE.0 && own.mean >= INSISTENCE.1;
                (likely || own.used >= INSISTENCE.0).then(|| {
                    let (low, high) = interval(own.mean, strength);
                    Overlooked {
                        row: leak.key,
                        outcome,
                        mean: own.mean,
                        low,
                        high,
                        count: own.data,
                        strength: strengths[first],
                    }
                })
            };
            (first + 1..).zip(&leak.outcomes).filter_map(cell).collect::<Vec<_>>()
        };
        Self {
            dirichlets: prior.groups().take(prior.given()).map(estimate).collect(),
            overlooked: prior.leaks().iter().flat_map(opened).collect(),
            changes: Vec::new(),
            weakened: moments.doubted > 0.5,
            misfits: Vec::new(),
            theta,
            rewards: Vec::new(),
            calibration: Arc::default(),
            recogniser: Arc::default(),
        }
    }

    /// Takes in another mode, which has this `share` of the mass so far. The means stay.
    pub(super) fn widen(&mut self, other: &Self, share: f64) {
        for (own, other) in self.dirichlets.iter_mut().zip(&other.dirichlets) {
            own.low.iter_mut().zip(&other.low).for_each(|(own, other)| *own = own.min(*other));
            own.high.iter_mut().zip(&other.high).for_each(|(own, other)| *own = own.max(*other));
            let [(one, first), (two, second)] = [&own.matched, &other.matched].map(|counts| {
                let total: f64 = counts.iter().sum();
                let mean: Vec<f64> = counts.iter().map(|count| count / total).collect();
                let variance = mean.iter().map(|m| m * (1.0 - m)).sum::<f64>() / (total + 1.0);
                (mean, variance)
            });
            let mean: Vec<f64> = one.iter().zip(&two).map(|(a, b)| a + share * (b - a)).collect();
            let apart: f64 = one.iter().zip(&two).map(|(a, b)| (a - b).powi(2)).sum();
            let variance = first + share * (second - first) + share * (1.0 - share) * apart;
            own.matched = matching(&mean, variance, own.matched.iter().sum());
        }
    }
}

fn calibrated(model: &Model, calibration: &Calibration) -> Vec<Gauge> {
    model
        .gauges()
        .iter()
        .enumerate()
        .map(|(at, gauge)| Gauge { error: calibration.error(model, at), ..gauge.clone() })
        .collect()
}

/// A model of the prior's, with values for its guessed rewards and with its gauges as calibrated.
pub(super) fn completed(prior: &Prior, model: Model, rewards: &[f64], calibration: &Calibration) -> Model {
    with_values(prior, model, rewards).with_gauges(calibrated(prior.mean_model(), calibration))
}

pub(super) fn as_planned(model: Model, task: Option<&Task>, recogniser: &Recogniser) -> Model {
    let model = recogniser.apply(task.map(|task| task.model(&model)).unwrap_or(model));
    if model.gauges().is_empty() { model } else { model.binned().into_owned() }
}

/// The counts of the Dirichlet with this mean and this sum of variances, which is Σ m (1 − m) / (n + 1)
/// at a strength of n. With no variance, the strength is as given.
fn matching(mean: &[f64], variance: f64, certain: f64) -> Vec<f64> {
    const WEAKEST: f64 = 0.1;
    let widest: f64 = mean.iter().map(|m| m * (1.0 - m)).sum();
    let strength = if variance > 0.0 { (widest / variance - 1.0).max(certain.min(WEAKEST)) } else { certain };
    mean.iter().map(|m| m * strength).collect()
}
