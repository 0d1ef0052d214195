//! What has been learned.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{bounded, list, timestamp};
use crate::api::Reply;
use crate::api::extract::bad_option;
use crate::domain::Record;
use crate::format::evidence::by_name;
use crate::format::json::Weights;
use crate::format::prior::{PriorTable, component_names, row_name};
use crate::learn::{self, Prior};
use crate::pomdp::Spaces;
use crate::service::Learned;

/// A Dirichlet may be tied across a million rows.
const ROWS_NAMED: usize = 10;
const USUAL_POINTS: i32 = 200;

/// What is known of every probability that is being learned.
#[derive(Serialize, ToSchema)]
pub struct Posterior {
    /// The steps that it reflects.
    pub steps: i64,
    pub dirichlets: Vec<DirichletEstimate>,
    /// Outcomes that the guess ruled out and the data did not.
    pub overlooked: Vec<OverlookedOutcome>,
    /// Whether the data spoke so strongly against the prior's flat counts that `mean`, `low` and `high`
    /// no longer rest on most of them.
    pub prior_weakened: bool,
    pub changes: Vec<WorldChange>,
}

/// An outcome that the guess gave no chance. The row's Dirichlet shares out what such outcomes leave.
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

fn changes(prior: &Prior, changes: &[learn::Change]) -> Vec<WorldChange> {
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
        Self {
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

/// How far learning has come.
#[derive(Serialize, ToSchema)]
pub struct Progress {
    /// The return to expect of the exported policy, from the start belief.
    pub value: f64,
    /// About the return that knowing the model would add.
    pub regret: f64,
    /// Whether more knowledge would hardly change the decisions.
    pub enough: bool,
    /// Why it is not enough: `unread`, `untouched`, `poor_fit`, `unnamed_states` or `regret`.
    pub obstacles: Vec<Finding>,
    /// Where the model does not fit the data: `impossible_observation`, `poor_forecast` or `surprising_answers`.
    pub warnings: Vec<Finding>,
    /// How many steps the candidates have yet to learn from.
    pub lag: i64,
    pub changes: Vec<WorldChange>,
}

/// Something that the learner has to say, as a code and in words. More codes may be added.
#[derive(Serialize, ToSchema)]
pub struct Finding {
    pub code: String,
    pub detail: String,
}

impl Progress {
    pub fn of(prior: &Prior, (progress, lag): (learn::Progress, u64)) -> Self {
        let learn::Progress { value, regret, enough, .. } = progress;
        let obstacles =
            progress.obstacles.iter().map(|own| Finding { code: own.code().into(), detail: own.to_string() });
        let warning = |own: &learn::Misfit| Finding {
            code: own.code().into(),
            detail: own.describe(prior.mean_model().spaces()),
        };
        let (obstacles, warnings) = (obstacles.collect(), progress.misfits.iter().map(warning).collect());
        Self { value, regret, enough, obstacles, warnings, lag: lag as i64, changes: changes(prior, &progress.changes) }
    }
}

/// A step whose true state would teach much. Answer it as you would a query.
#[derive(Serialize, ToSchema)]
pub struct Question {
    pub episode: String,
    pub step: i32,
    /// About the nats that its answer would teach of the model.
    pub information: f64,
    /// Its likeliest states, given all that is known now.
    pub belief: Weights,
}

impl Question {
    pub fn of(
        spaces: &Spaces,
        episode: String,
        learn::Question { step, information, belief, .. }: learn::Question,
    ) -> Self {
        Self { episode, step: step as i32, information, belief: by_name(&spaces.states, belief) }
    }
}

list!(
    /// The steps most worth asking about, best first. They are chosen as a set, so that few answers repeat each other.
    QuestionList of Question
);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QuestionOptions {
    /// The most steps to list [default: 10]
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<i32>,
}

impl QuestionOptions {
    pub fn limit(&self) -> Reply<u32> {
        bounded("limit", self.limit.unwrap_or(10))
    }
}

/// A model drawn from the posterior, and solved.
#[derive(Serialize, ToSchema)]
pub struct Candidate {
    pub weight: f64,
    /// Its policy's value at its start belief.
    pub value: f64,
    /// The size of its policy.
    pub vectors: i64,
    pub drawn_at_step: i64,
}

impl From<learn::Standing> for Candidate {
    fn from(learn::Standing { weight, value, vectors, drawn_at_step }: learn::Standing) -> Self {
        Self { weight, value, vectors: vectors as i64, drawn_at_step: drawn_at_step as i64 }
    }
}

list!(
    /// The candidates that are giving advice now.
    CandidateList of Candidate
);

/// What each action is worth at an episode's present step.
#[derive(Serialize, ToSchema)]
pub struct ActionValues {
    pub step: i32,
    /// How many steps the candidates have yet to learn from.
    pub lag: i64,
    pub items: Vec<ActionValue>,
}

/// One action's value in the posterior.
#[derive(Serialize, ToSchema)]
pub struct ActionValue {
    pub action: String,
    pub value: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    pub high: f64,
    /// The chance that no action is better.
    pub chance_best: f64,
}

/// The totals at one place in an experiment's log, and the rates since the point before.
#[derive(Serialize, ToSchema)]
pub struct CurvePoint {
    /// Pass it as `after` to get only what comes later.
    pub position: i64,
    #[schema(format = DateTime)]
    pub at: String,
    pub steps: i64,
    /// Episodes that are done.
    pub episodes: i64,
    pub total_reward: f64,
    /// Queries that have been answered.
    pub queries: i64,
    pub query_cost: f64,
    /// The mean total reward of the episodes that ended since the point before, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode_return: Option<f64>,
    /// The mean reward of the steps since the point before, if there were any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_reward: Option<f64>,
}

impl CurvePoint {
    /// A point for each record but the first.
    pub fn all(records: &[Record]) -> Vec<Self> {
        let mean = |sum: f64, count: u64| (count > 0).then(|| sum / count as f64);
        let point = |[Record { totals: then, .. }, Record { seq, at, totals, .. }]: &[Record; 2]| Self {
            position: *seq as i64,
            at: timestamp(*at),
            steps: totals.steps as i64,
            episodes: totals.finished as i64,
            total_reward: totals.reward,
            queries: totals.answered as i64,
            query_cost: totals.paid,
            episode_return: mean(totals.finished_reward - then.finished_reward, totals.finished - then.finished),
            step_reward: mean(totals.reward - then.reward, totals.steps - then.steps),
        };
        records.array_windows().map(point).collect()
    }
}

/// Learning curves: evenly spaced points, oldest first.
#[derive(Serialize, ToSchema)]
pub struct Curves {
    pub items: Vec<CurvePoint>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CurveOptions {
    /// The most points to give [default: 200]
    #[param(minimum = 1, maximum = 1000)]
    pub points: Option<i32>,
    /// Only what came after the point with this `position`.
    #[param(minimum = 0)]
    pub after: Option<i64>,
}

impl CurveOptions {
    pub fn after(&self) -> Reply<u64> {
        self.after.unwrap_or(0).try_into().map_err(|_| bad_option("after must not be negative"))
    }

    pub fn points(&self) -> Reply<u32> {
        bounded("points", self.points.unwrap_or(USUAL_POINTS))
    }
}

/// A model's layout.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelFormat {
    #[default]
    Pomdp,
    Json,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ModelOptions {
    /// [default: pomdp]
    pub format: Option<ModelFormat>,
}

/// A policy's layout: pomdp-solve's `.alpha`, or APPL's `.policy`.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyFormat {
    #[default]
    Alpha,
    Appl,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PolicyOptions {
    /// [default: alpha]
    pub format: Option<PolicyFormat>,
}
