//! One candidate's belief in one episode.

use super::candidate::Candidate;
use super::dynamics::{Fit, blank, condition, support};
use super::layout::{Block, LANES, Layout};
use super::stretch::{Evidence, Move, Origin};
use crate::pomdp::{Action, Belief};

/// States less likely than this are left out when actions are valued. It is below one over the most states.
const NEGLIGIBLE: f32 = 1e-7;

#[derive(Clone)]
pub struct View {
    pub candidate: u64,
    /// The belief given everything: `classic` calls it the alternate belief β.
    pub informed: Vec<Block>,
    /// For `classic`, the belief that ignores answers, on which it acts.
    unaided: Option<Vec<Block>>,
    /// Of the steps and answers in the trail.
    pub ln_likelihood: f64,
}

impl View {
    /// The view before any step. With `unaided`, it also keeps a belief that ignores answers.
    pub fn new(layout: &Layout, candidate: &Candidate, origin: &Origin, unaided: bool) -> Self {
        let mut informed = blank(layout.width());
        candidate.dynamics.begin(layout, origin, &mut informed);
        Self { candidate: candidate.id, unaided: unaided.then(|| informed.clone()), informed, ln_likelihood: 0.0 }
    }

    pub fn condition(&mut self, evidence: &Evidence) -> Fit {
        let fit = condition(&mut self.informed, evidence, true);
        self.ln_likelihood += fit.likelihood().ln();
        fit
    }

    /// The belief on which the candidate acts.
    pub fn belief(&self) -> Belief {
        Belief::from_weights(support(self.acting(), NEGLIGIBLE)).expect("some state is likely")
    }

    /// What the candidate would do. `scratch` spares an allocation.
    pub fn choice(&self, candidate: &Candidate, scratch: &mut Vec<(u32, f32)>) -> Action {
        scratch.clear();
        for (first, block) in (0..).step_by(LANES).zip(self.acting()) {
            if block.iter().fold(false, |any, &p| any | (p > NEGLIGIBLE)) {
                scratch.extend((first..).zip(*block).filter(|lane| lane.1 > NEGLIGIBLE));
            }
        }
        candidate.policy.action_at(scratch)
    }

    fn acting(&self) -> &[Block] {
        self.unaided.as_ref().unwrap_or(&self.informed)
    }
}

/// Moves views through steps, in space that it reuses.
pub struct Stepper<'a> {
    layout: &'a Layout,
    ahead: Vec<Block>,
    next: Vec<Block>,
}

impl<'a> Stepper<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, ahead: blank(layout.width()), next: blank(layout.width()) }
    }

    pub fn advance(&mut self, candidate: &Candidate, step: &Move, view: &mut View) -> Fit {
        let mut advance = |belief: &mut Vec<Block>| {
            let fit = candidate.dynamics.advance(self.layout, belief, step, &mut self.ahead, &mut self.next);
            std::mem::swap(belief, &mut self.next);
            fit
        };
        view.unaided.as_mut().map(&mut advance);
        let fit = advance(&mut view.informed);
        view.ln_likelihood += fit.likelihood().ln();
        fit
    }
}
