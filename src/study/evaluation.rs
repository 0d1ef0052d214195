//! What a given policy earns, with an interval.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::pomdp::{Fault, Model};
use crate::solve::{self, Graph, Policy, Return};

/// A policy's discounted return. The interval is a 95% confidence interval if it was simulated, and a
/// proven one if it was computed.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Evaluation {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// The simulated runs, and the steps in each.
    pub runs: Option<u32>,
    pub steps: Option<usize>,
}

impl Evaluation {
    /// Simulates a policy in `world`, while it keeps its belief with `believed`. With no horizon,
    /// a run goes on until the discount has shrunk rewards to 0.01%.
    pub fn of_vectors(
        [world, believed]: [&Model; 2],
        policy: &Policy,
        horizon: Option<u32>,
        runs: u32,
        seed: u64,
    ) -> Result<Self, Fault> {
        if world.discount() == 1.0 && horizon.is_none() {
            return Err(Fault::new("the model's discount is 1, which needs a horizon: give a number of steps"));
        }
        let students = StudentsT::new(0.0, 1.0, (f64::from(runs) - 1.0).min(1e4));
        let quantile = students.map_err(|_| Fault::new("an interval needs at least 2 runs"))?.inverse_cdf(0.975);
        let steps = horizon.map_or_else(|| solve::steps_that_matter(world.discount()), |steps| steps as usize);
        let Return { mean, error } = solve::evaluate_for(steps, world, believed, policy, runs as usize, seed);
        // What the steps after the last could add widens the interval, unless the horizon ends there.
        let (worst, best) = world.reward_range();
        let rest = world.discount().powf(steps as f64) * worst.abs().max(best.abs()) / (1.0 - world.discount());
        let rest = if horizon.is_some() { 0.0 } else { rest };
        Ok(Self { runs: Some(runs), steps: Some(steps), ..Self::around(mean, quantile * error + rest) })
    }

    /// A graph's return, from its equations. A finite horizon's graph also holds the policies of shorter ones.
    pub fn of_graph(model: &Model, graph: Graph, horizon: Option<u32>) -> Result<Self, Fault> {
        let Some(steps_left) = solve::steps_left(&graph) else {
            if (0..graph.nodes()).any(|node| graph.links(node).contains(&Graph::END)) {
                return Err(Fault::new("the graph has both a loop and a node with no successor"));
            } else if horizon.is_some() || model.discount() == 1.0 {
                return Err(Fault::new("the graph has a loop, so its horizon is endless and needs a discount below 1"));
            }
            let Return { mean, error } = solve::graph_return(model, graph);
            return Ok(Self::around(mean, error));
        };
        let longest = steps_left.iter().copied().max().unwrap_or(0);
        let horizon = horizon.map_or(longest, |steps| steps as usize);
        if horizon > longest {
            return Err(Fault::new(format!("the graph ends after {longest} steps, before the horizon of {horizon}")));
        }
        Ok(Self::around(solve::staged_return(model, &graph, &steps_left, horizon), 0.0))
    }

    fn around(mean: f64, reach: f64) -> Self {
        Self { mean, low: mean - reach, high: mean + reach, runs: None, steps: None }
    }
}
