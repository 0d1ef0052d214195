//! Ways to solve a model: point-based, exact and QMDP, with bounds and policy graphs.

pub mod exact;
pub mod point_based;
pub mod qmdp;

mod blind;
mod blocks;
mod bound;
mod budget;
mod dynamics;
mod envelope;
mod fixed_point;
mod forward;
mod graph;
mod graph_return;
mod parallel;
mod partition;
mod policy;
mod prediction;
mod request;
mod routes;
#[cfg(test)]
mod samples;
mod simd;
mod simplex;
mod simulate;
mod strips;
mod upper;
mod watch;

use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use blind::blind_value;
#[doc(hidden)]
pub use blocks::Blocks;
pub(crate) use forward::{ForwardSearch, Mdp};
pub use graph::Graph;
#[doc(hidden)]
pub use graph_return::{graph_return, graph_start, staged_return, steps_left};
pub use policy::Policy;
pub use request::{Method, Request, Solved};
#[doc(hidden)]
pub use routes::{Route, routes};
pub use simulate::{Return, Rollouts, evaluate, evaluate_for, steps_that_matter};
pub(crate) use watch::checkpoint;
pub use watch::{report_status, watched};

/// A policy, with proven bounds on the optimal value at the start belief.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Solution {
    pub policy: Policy,
    pub lower: f64,
    pub upper: f64,
    pub stopped: Stopped,
}

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    /// The bounds met. For QMDP, its own values settled.
    Converged,
    /// The lower bound reached the target.
    Target,
    TimeLimit,
    WorkLimit,
    /// More vectors would not fit in the memory that a solve may take.
    MemoryLimit,
    /// Every step of a finite horizon is solved.
    Horizon,
    /// The bounds are apart, but more work stopped changing them.
    Stalled,
    /// The bounds came as close as was asked for.
    Precision,
}
