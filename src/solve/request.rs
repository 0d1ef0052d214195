//! One call for every solver, with the defaults of `medusa solve`.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::exact::{self, Algorithm};
use super::{Graph, Solution, point_based, qmdp};
use crate::pomdp::{Fault, Model};

/// The time limit of the point-based method when none is given: on large models the bounds never meet.
const USUAL_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Method {
    /// Point-based policy iteration: quick, for any size of model
    PointBased,
    /// Value iteration with incremental pruning: optimal at every belief, for small models
    Exact,
    /// Exact too, by Monahan's enumeration with Eagle's shortcut: slower
    Monahan,
    /// Exact, by Sondik's walk through regions of beliefs: slowest
    OnePass,
    /// Exact, by Cheng's walk through the vertices of larger regions: for few states
    RelaxedRegion,
    /// Exact, by Cheng's refinement at the vertices of the vectors so far: for few states
    LinearSupport,
    /// Act as if the state would be seen from the next step on
    Qmdp,
}

/// How to solve a model, and when to stop.
///
/// ```
/// use medusa::solve::Request;
///
/// let tiger = medusa::study::worlds::named("tiger").unwrap().truth;
/// let solution = Request { precision: Some(0.01), ..Request::default() }.solve(&tiger)?.solution;
/// assert!(solution.lower > 19.36 && solution.upper < 19.39);
/// let (action, _value) = solution.policy.best(tiger.start());
/// assert_eq!(tiger.spaces().actions.name(action), "listen");
/// # Ok::<(), medusa::pomdp::Fault>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Point-based by default, or exact if there is a horizon.
    pub method: Option<Method>,
    /// Solves for this many steps, rather than for ever.
    pub horizon: Option<NonZeroU64>,
    /// Ten seconds by default for the point-based method, and otherwise none.
    pub time_limit: Option<Duration>,
    /// When the time began to run, if that was before the call.
    pub began: Option<Instant>,
    /// Stops once the lower bound reaches this.
    pub target: Option<f64>,
    /// Stops once the bounds are at most this far apart.
    pub precision: Option<f64>,
    /// Of the point-based method. More than one come from rayon's current pool.
    pub threads: usize,
    pub seed: u64,
}

/// What a [`Request`] found.
pub struct Solved {
    pub solution: Solution,
    /// For a finite horizon, the graph of all its steps.
    pub stages: Option<Graph>,
}

impl Request {
    pub fn method(&self) -> Method {
        self.method.unwrap_or(if self.horizon.is_some() { Method::Exact } else { Method::PointBased })
    }

    /// Refuses options that do not go together. `prefix` is put before an option's name, as `--` is for a flag.
    pub fn check(&self, prefix: &str) -> Result<(), Fault> {
        let method = self.method();
        Err(Fault::new(if self.horizon.is_some() && matches!(method, Method::PointBased | Method::Qmdp) {
            "only the exact methods solve a finite horizon".into()
        } else if self.precision.is_some() && (method == Method::Qmdp || self.horizon.is_some()) {
            format!("{prefix}precision is for an endless horizon, and a method other than qmdp")
        } else if self.precision.is_some_and(|gap| !(gap > 0.0 && gap.is_finite())) {
            format!("{prefix}precision must be finite and above 0")
        } else if self.target.is_some_and(|target| !target.is_finite()) {
            format!("{prefix}target must be finite")
        } else {
            return Ok(());
        }))
    }

    pub fn solve(&self, model: &Model) -> Result<Solved, Fault> {
        self.check("")?;
        if model.discount() == 1.0 && self.horizon.is_none() {
            return Err(Fault::new("the discount is 1, which needs a horizon: give a number of steps as the horizon"));
        }
        let (method, Self { target, precision, seed, .. }) = (self.method(), *self);
        let limit = self.time_limit.or((method == Method::PointBased).then_some(USUAL_TIME));
        let deadline = limit.and_then(|limit| self.began.unwrap_or_else(Instant::now).checked_add(limit));
        let algorithm = match method {
            Method::Monahan => Algorithm::Monahan,
            Method::OnePass => Algorithm::OnePass,
            Method::RelaxedRegion => Algorithm::RelaxedRegion,
            Method::LinearSupport => Algorithm::LinearSupport,
            _ => Algorithm::Incremental,
        };
        let exactly = exact::Options { algorithm, deadline, target, precision };
        let solution = match (method, self.horizon) {
            (_, Some(horizon)) => {
                let staged = exact::solve_for(horizon.get(), model, &exactly);
                return Ok(Solved { solution: staged.solution, stages: Some(staged.stages) });
            }
            (Method::Qmdp, None) => qmdp::solve_by(model, deadline),
            (Method::PointBased, None) => {
                let (threads, coverage) = (self.threads.max(1), 0.0);
                let options =
                    point_based::Options { deadline, target, precision, seed, threads, coverage, ..Default::default() };
                point_based::solve(model, &options)
            }
            (_, None) => exact::solve(model, &exactly),
        };
        Ok(Solved { solution, stages: None })
    }
}
