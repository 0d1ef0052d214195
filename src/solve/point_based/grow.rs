//! Where to try new nodes: on the graph's busy links, and along trajectories that leave it.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::knob;
use super::occupancy::Point;
use super::round::Round;
use crate::pomdp::{Action, Belief, Element, State};

/// Who chooses the actions of a trajectory.
#[derive(Clone, Copy)]
pub enum Leader {
    /// The best action if the true state were known, which finds far rewards.
    Mdp,
    Qmdp,
    Policy,
}

impl Round<'_> {
    /// Tries a node of its own for links drawn by their flow. A node's mean belief blurs the links
    /// into it, and this finds those that deserve better. Returns the number of nodes added.
    pub fn split_links(&mut self, flows: &[f64], tries: usize, most: usize, rng: &mut ChaCha8Rng) -> usize {
        let least = self.price / self.problem.gap;
        let busy = flows.iter().enumerate().filter(|link| *link.1 > least);
        let mut links: Vec<(f64, usize)> = busy.map(|(link, flow)| (rng.random::<f64>() / flow, link)).collect();
        self.problem.budget.spend(flows.len() + 20 * links.len());
        if links.len() > tries {
            links.select_nth_unstable_by(tries, |a, b| a.0.total_cmp(&b.0));
            links.truncate(tries);
        }
        if knob!("ORDER", 0.0) > 0.0 {
            links.sort_by_key(|link| link.1);
        } else {
            links.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let mut added = 0;
        for (_, link) in links {
            if added >= most || self.problem.budget.reached().is_some() {
                break;
            }
            let (node, observation, weight) = (link / self.graph.fan_out(), link % self.graph.fan_out(), flows[link]);
            let cutoff = self.problem.cutoff(self.price, weight);
            let Some(from) = &self.points[node] else { continue };
            if let Some(belief) =
                self.planner.successor(&from.belief, self.graph.action(node), observation as u32, cutoff)
            {
                added += usize::from(self.offer(Point { belief, weight }));
            }
        }
        added
    }

    /// Follows a leader from a belief, and backs up along the way in reverse. Returns the number of
    /// nodes added.
    pub fn explore(&mut self, from: Belief, leader: Leader, rng: &mut ChaCha8Rng) -> usize {
        let model = self.problem.model;
        let depth = (knob!("DEPTH", 2.0) / (1.0 - model.discount())).clamp(4.0, knob!("MAXDEPTH", 100.0)) as usize;
        let mut state = from.draw(rng.random());
        let mut path = vec![Point { belief: from, weight: knob!("WEIGHT", 0.1) }];
        while path.len() < depth {
            let Point { belief, weight } = &path[path.len() - 1];
            let (hopeful, upper) = self.problem.upper.best(belief);
            let node = self.envelope.best(belief).unwrap_or(0);
            let entries = belief.entries().len();
            self.problem.budget.spend(200 + self.envelope.ticks(1, entries) + entries * model.spaces().actions.count());
            if weight * (upper - belief.dot(self.graph.vector(node))) < self.price {
                break;
            }
            let action = match leader {
                _ if rng.random_bool(knob!("NOISE", 0.1)) => {
                    Action::new(rng.random_range(0..model.spaces().actions.count()))
                }
                Leader::Mdp => self.problem.upper.best(&Belief::certain(state)).0,
                Leader::Qmdp => hopeful,
                Leader::Policy => self.graph.action(node),
            };
            state = State(model.transitions().draw(model.spaces().row(action, state), rng.random()));
            let observation = model.observations().draw(model.spaces().row(action, state), rng.random());
            let cutoff = self.problem.cutoff(self.price, *weight);
            let Some(belief) = self.planner.successor(belief, action, observation, cutoff) else { break };
            path.push(Point { belief, weight: weight * model.discount() });
        }
        let budget = &self.problem.budget;
        path.into_iter().rev().take_while(|_| !budget.is_late()).map(|point| usize::from(self.offer(point))).sum()
    }
}
