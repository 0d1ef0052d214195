//! The posterior, of the fleet and of its units.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::list;
use crate::format::prior::{PriorTable, component_names, row_name};
use crate::learn::{self, Prior};
use crate::pomdp::{Gauge, GaugeError, Spaces};
use crate::service::Learned;

/// The most rows listed for a Dirichlet, which may be tied across a million.
const ROWS_NAMED: usize = 10;
const DIFFERENCES_NAMED: usize = 10;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PosteriorOptions {
    /// Whose probabilities [default: the fleet's]
    pub unit: Option<String>,
}

/// What is known of every probability that is being learned.
#[derive(Serialize, ToSchema)]
pub struct Posterior {
    /// The steps that it reflects.
    pub steps: i64,
    pub dirichlets: Vec<DirichletEstimate>,
    /// Outcomes that the guess ruled out and the data did not.
    pub overlooked: Vec<OverlookedOutcome>,
    /// Whether the data contradicted the prior's flat counts so strongly that `mean`, `low` and `high` are worked out
    /// with much smaller counts.
    pub prior_weakened: bool,
    pub changes: Vec<WorldChange>,
    /// The named sensors that give numbers.
    pub readings: Vec<SensorEstimate>,
    pub rewards: Vec<RewardEstimate>,
}

/// An outcome that the guess gave no chance. The row's Dirichlet divides the probability that such outcomes leave.
#[derive(Serialize, ToSchema)]
pub struct OverlookedOutcome {
    /// As `table/action/state`.
    pub row: String,
    pub outcome: String,
    pub mean: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    pub high: f64,
    /// How often it is expected to have happened.
    pub count: f64,
}

impl OverlookedOutcome {
    fn of(
        spaces: &Spaces,
        &learn::Overlooked { row, outcome, mean, low, high, count, .. }: &learn::Overlooked,
    ) -> Self {
        let outcome = PriorTable::of(row).0.outcomes(spaces)[outcome as usize].clone();
        Self { row: row_name(spaces, row), outcome, mean, low, high, count }
    }
}

/// One Dirichlet. Its lists have one entry for each component.
#[derive(Serialize, ToSchema)]
pub struct DirichletEstimate {
    pub name: String,
    pub components: Vec<String>,
    /// The prior's counts.
    pub prior: Vec<f64>,
    /// The prior's counts plus those expected from the data. With hidden states they overstate certainty.
    pub counts: Vec<f64>,
    pub mean: Vec<f64>,
    /// The lower ends of the 95% intervals.
    pub low: Vec<f64>,
    /// Their upper ends.
    pub high: Vec<f64>,
    /// The counts that the data have added, in all.
    pub evidence: f64,
    /// Whether the data have told next to nothing of it.
    pub barely_touched: bool,
    /// The first ten rows that draw on it, as `table/action/state`.
    pub rows: Vec<String>,
    pub row_count: i64,
}

/// A point at which the world was found to have changed.
#[derive(Serialize, ToSchema)]
pub struct WorldChange {
    /// Counted over all of the experiment's steps.
    pub step: i64,
    /// The Dirichlets whose earlier evidence was set aside.
    pub dirichlets: Vec<String>,
}

pub(super) fn changes(prior: &Prior, changes: &[learn::Change]) -> Vec<WorldChange> {
    let named = |change: &learn::Change| WorldChange {
        step: change.step as i64,
        dirichlets: change.dirichlets.iter().map(|&at| prior.dirichlets()[at].name.clone()).collect(),
    };
    changes.iter().map(named).collect()
}

impl Posterior {
    pub fn of(prior: &Prior, learned: &Learned) -> Self {
        let both = prior.dirichlets().iter().zip(&learned.posterior.dirichlets).zip(component_names(prior));
        let estimates = both.map(|((dirichlet, estimate), components)| DirichletEstimate {
            name: dirichlet.name.clone(),
            components,
            prior: dirichlet.counts.clone(),
            counts: estimate.counts.clone(),
            mean: estimate.mean.clone(),
            low: estimate.low.clone(),
            high: estimate.high.clone(),
            evidence: estimate.evidence,
            barely_touched: estimate.barely_touched,
            rows: Vec::new(),
            row_count: 0,
        });
        let mut dirichlets: Vec<_> = estimates.collect();
        for row in prior.rows() {
            for &factor in row.factors.iter().collect::<std::collections::BTreeSet<_>>() {
                let dirichlet = &mut dirichlets[factor];
                dirichlet.row_count += 1;
                if dirichlet.rows.len() < ROWS_NAMED {
                    dirichlet.rows.push(row_name(prior.mean_model().spaces(), row.key));
                }
            }
        }
        let sensor = |Gauge { sensor, error: GaugeError { bias, noise, outliers }, .. }| SensorEstimate {
            name: prior.mean_model().spaces().sensors[sensor].name.clone(),
            bias,
            noise,
            outliers,
        };
        let reward = |&learn::RewardEstimate { guess, mean, low, high, reports }: &_| RewardEstimate {
            guess,
            mean,
            low,
            high,
            reports: reports as i64,
        };
        Self {
            readings: learned.posterior.gauges(prior).into_iter().map(sensor).collect(),
            rewards: learned.posterior.rewards.iter().map(reward).collect(),
            steps: learned.steps as i64,
            dirichlets,
            overlooked: learned
                .posterior
                .overlooked
                .iter()
                .map(|own| OverlookedOutcome::of(prior.mean_model().spaces(), own))
                .collect(),
            prior_weakened: learned.posterior.weakened,
            changes: changes(prior, &learned.posterior.changes),
        }
    }
}

/// How a sensor that gives numbers errs.
#[derive(Serialize, ToSchema)]
pub struct SensorEstimate {
    pub name: String,
    /// The mean amount by which its readings are too high.
    pub bias: f64,
    /// The standard deviation of its noise.
    pub noise: f64,
    /// The share of its readings that are outliers, and say nothing of the state.
    pub outliers: f64,
}

/// One of the model's rewards that is being learned, wherever the model has it.
#[derive(Serialize, ToSchema)]
pub struct RewardEstimate {
    pub guess: f64,
    pub mean: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    pub high: f64,
    /// The reported rewards that were taken to be this one.
    pub reports: i64,
}

/// A robot, user or asset that episodes have named.
#[derive(Serialize, ToSchema)]
pub struct FleetUnit {
    pub name: String,
    /// Its latest steps, on which its own probabilities rest.
    pub steps: i64,
    /// Whether it has any `differences`.
    pub stands_out: bool,
    /// Up to ten Dirichlets in which it is beyond doubt more than 0.05 from the fleet, furthest first.
    pub differences: Vec<UnitDifference>,
    /// Changes that it alone has had.
    pub changes: Vec<WorldChange>,
}

/// The probability of one Dirichlet in which a unit is furthest from the fleet.
#[derive(Serialize, ToSchema)]
pub struct UnitDifference {
    pub dirichlet: String,
    pub component: String,
    /// The unit's probability.
    pub mean: f64,
    pub fleet: f64,
}

list!(
    /// Units, with those that stand out most first, and the rest by name.
    UnitList of FleetUnit
);

impl FleetUnit {
    pub fn all(prior: &Prior, units: &[learn::UnitSummary]) -> Vec<Self> {
        let names = component_names(prior);
        let named = |own: &learn::Difference| UnitDifference {
            dirichlet: prior.dirichlets()[own.dirichlet].name.clone(),
            component: names[own.dirichlet][own.component].clone(),
            mean: own.mean,
            fleet: own.fleet,
        };
        let unit = |own: &learn::UnitSummary| Self {
            name: own.name.to_string(),
            steps: own.steps as i64,
            stands_out: !own.differences.is_empty(),
            differences: own.differences.iter().take(DIFFERENCES_NAMED).map(named).collect(),
            changes: changes(prior, &own.changes),
        };
        units.iter().map(unit).collect()
    }
}
