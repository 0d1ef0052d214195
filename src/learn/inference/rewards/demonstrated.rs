//! The likelihood of rewards given the actions that an oracle would have taken, as in Doshi, Pineau and Roy (2008).
//!
//! The oracle is taken to know the rewards and what the robot knew, and to choose by the Boltzmann
//! distribution over the actions' values, with a slip now and then. So each set of rewards takes a solve.

use rayon::prelude::*;

use crate::learn::data::Segment;
use crate::learn::filter::{Likelihood, support};
use crate::learn::random::softmax;
use crate::pomdp::{Action, Belief, Element, Model, Task};
use crate::solve::{Policy, point_based};

/// The oracle's temperature, as a share of the range of rewards. Lower learns more from a close call, and forgives less.
const TEMPERATURE: f64 = 0.002;
/// The least chance of a slip, whatever the answer's reliability.
const LEAST_SLIP: f64 = 0.03;
/// The units of work for the mean's policy, and for each other that starts from it.
const WORK: (u64, u64) = (20_000, 1_500);
/// Only the answers of this many tasks are read, latest first.
const MOST_TASKS: usize = 4;

type Problem<'a> = &'a (dyn Fn(&[f64], Option<&Task>) -> Model + Sync);

/// The answers in episodes with the same task.
struct Group<'a> {
    task: Option<&'a Task>,
    /// The belief at each, the action, and the chance of a slip.
    shown: Vec<(Belief, Action, f64)>,
    near: Policy,
}

pub struct Demonstrations<'a> {
    problem: Problem<'a>,
    groups: Vec<Group<'a>>,
}

impl<'a> Demonstrations<'a> {
    /// Beliefs are filtered under θ. Solves start from the policy for the `mean` rewards.
    pub fn new(
        likelihood: &Likelihood,
        segments: &[&'a Segment],
        theta: &[f64],
        problem: Problem<'a>,
        mean: &[f64],
    ) -> Self {
        // With rewards as evidence, a belief would know what the step from there earned.
        let (mut smoother, mut groups) = (likelihood.unrewarded().smoother(theta), Vec::<Group>::new());
        for segment in segments.iter().filter(|segment| !segment.demonstrations.is_empty()) {
            for own in &segment.demonstrations {
                let task = own.task.as_deref();
                if groups.len() < MOST_TASKS && groups.iter().all(|group| group.task != task) {
                    groups.push(Group { task, shown: Vec::new(), near: solve(&problem(mean, task), WORK.0, None) });
                }
                smoother.filter(&segment.up_to(own.position));
                let belief =
                    Belief::from_weights(support(smoother.belief(own.position), 1e-7)).expect("some state is likely");
                let shown = (belief, own.action, (1.0 - own.reliability).max(LEAST_SLIP));
                groups
                    .iter_mut()
                    .find(|group| group.task == task)
                    .into_iter()
                    .for_each(|group| group.shown.push(shown.clone()));
            }
        }
        Self { problem, groups }
    }

    pub fn ln_likelihoods(&self, values: Vec<Vec<f64>>) -> Vec<f64> {
        let of_group = |group: &Group, values: &[f64]| {
            let model = (self.problem)(values, group.task);
            let (policy, temperature) = (solve(&model, WORK.1, Some(&group.near)), TEMPERATURE * model.reward_scale());
            let of_answer = |(belief, action, slip): &(Belief, Action, f64)| {
                let chances = softmax(policy.action_values(&model, belief).iter().map(|value| value / temperature));
                ((1.0 - slip) * chances[action.index()] + slip / chances.len() as f64).ln()
            };
            group.shown.iter().map(of_answer).sum::<f64>()
        };
        values.into_par_iter().map(|values| self.groups.iter().map(|group| of_group(group, &values)).sum()).collect()
    }
}

fn solve(model: &Model, work: u64, warm_start: Option<&Policy>) -> Policy {
    point_based::solve(
        model,
        &point_based::Options { work: Some(work), warm_start, upper_bound: false, ..Default::default() },
    )
    .policy
}
