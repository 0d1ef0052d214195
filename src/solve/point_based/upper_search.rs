//! The search of the upper bound, as the search for a policy drives it.

use super::effort::Effort;
use super::problem::{Point, Problem};
use crate::solve::Graph;
use crate::solve::bound::{Bound, PolicyValues};
use crate::solve::budget::Budget;
use crate::solve::envelope::Envelopes;

/// A turn lasts for one part in this many of all the work so far.
const TURN_SHARE: u64 = 8;

pub struct UpperSearch<'a> {
    pub bound: Bound<'a>,
    pub effort: Effort,
    budget: &'a Budget,
    envelopes: Envelopes,
    version: u32,
    /// Whether the envelopes are those of the best graph. Whoever changes that graph clears this.
    pub is_current: bool,
}

impl<'a> UpperSearch<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let (start, budget) = ((problem.start.block, &problem.start.belief), problem.budget);
        let (bound, mut effort) = (Bound::new(&problem.dynamics, &problem.upper, start, budget), Effort::default());
        effort.note(0, -bound.value());
        Self { bound, effort, budget, envelopes: Envelopes::default(), version: 0, is_current: false }
    }

    pub fn is_exhausted(&self) -> bool {
        self.is_current && self.bound.is_exhausted(self.version)
    }

    pub fn can_work(&self) -> bool {
        !self.bound.is_full() && !self.is_exhausted()
    }

    /// Lowers the bound for a while, or until it is below `goal`.
    pub fn turn(&mut self, best: &Graph, goal: f64, may_go: impl Fn() -> bool + Copy) {
        let began = self.budget.ticks();
        if !std::mem::replace(&mut self.is_current, true) {
            self.envelopes.refill(best, |nodes| nodes[nodes.len() - 1] as usize);
            self.version += 1;
            self.budget.spend(3 * best.vectors().len());
        }
        loop {
            self.bound.round(&PolicyValues { graph: best, envelopes: &self.envelopes, version: self.version }, may_go);
            let is_over = self.budget.ticks() - began > began / TURN_SHARE;
            if is_over || self.bound.value() < goal || !self.can_work() || !may_go() {
                break;
            }
        }
        self.effort.note(self.budget.ticks() - began, -self.bound.value());
    }

    /// Points at which the best graph can gain `price`, successors first. There are none while it
    /// keeps changing, since it then needs no help.
    pub fn suggestions(&mut self, best: &Graph, price: f64) -> Vec<Point> {
        let policy_values = PolicyValues { graph: best, envelopes: &self.envelopes, version: self.version };
        let suggestions = if self.is_current { self.bound.suggestions(&policy_values, price) } else { Vec::new() };
        suggestions.into_iter().map(|(block, belief, weight)| Point { block, belief, weight }).collect()
    }
}
