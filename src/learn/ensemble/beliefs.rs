//! One candidate's belief in one episode.

use super::candidate::Candidate;
use crate::learn::data::{Evidence, Move, Origin};
use crate::learn::filter::{Fit, blank, condition, gather, support, vectorised};
use crate::learn::prior::{Block, LANES, Layout, Prior};
use crate::pomdp::{Action, Belief};

/// States less likely than this are left out when actions are valued. It is below one over the most states.
const NEGLIGIBLE: f32 = 1e-7;

#[derive(Clone)]
pub struct Beliefs {
    pub candidate: u64,
    /// The belief given everything: `classic` calls it the alternate belief β.
    pub informed: Vec<Block>,
    /// The belief that ignores answers, if the candidate may have to act on that.
    pub unaided: Option<Vec<Block>>,
    /// Of the steps and answers in the trajectory.
    pub ln_likelihood: f64,
}

impl Beliefs {
    /// The beliefs before any step. With `unaided`, they include one that ignores answers.
    pub fn new(layout: &Layout, candidate: &Candidate, origin: &Origin, unaided: bool) -> Self {
        let mut informed = blank(layout.width());
        candidate.draw.dynamics.begin(layout, origin, &mut informed);
        Self { candidate: candidate.draw.id, unaided: unaided.then(|| informed.clone()), informed, ln_likelihood: 0.0 }
    }

    pub fn condition(&mut self, evidence: &Evidence) -> Fit {
        let fit = condition(&mut self.informed, evidence, true);
        self.ln_likelihood += fit.likelihood().ln();
        fit
    }

    /// The belief on which the candidate acts.
    pub fn belief(&self, unaided: bool) -> Belief {
        Belief::from_weights(support(self.acting(unaided), NEGLIGIBLE)).expect("some state is likely")
    }

    /// What a candidate with a plan of its own would do. `scratch` spares an allocation.
    pub fn choice(&self, candidate: &Candidate, unaided: bool, scratch: &mut Vec<(u32, f32)>) -> Action {
        scratch.clear();
        for (first, block) in (0..).step_by(LANES).zip(self.acting(unaided)) {
            if block.iter().fold(false, |any, &p| any | (p > NEGLIGIBLE)) {
                scratch.extend((first..).zip(*block).filter(|lane| lane.1 > NEGLIGIBLE));
            }
        }
        candidate.plan.policy().expect("a plan that is not shared has a policy").action_at(scratch)
    }

    fn acting(&self, unaided: bool) -> &[Block] {
        self.unaided.as_ref().filter(|_| unaided).unwrap_or(&self.informed)
    }
}

/// Moves beliefs through steps, in space that it reuses.
pub struct Stepper<'a> {
    prior: &'a Prior,
    ahead: Vec<Block>,
    next: Vec<Block>,
    beams: [Vec<u32>; 2],
}

impl<'a> Stepper<'a> {
    pub fn new(prior: &'a Prior) -> Self {
        Self {
            prior,
            ahead: blank(prior.layout().width()),
            next: blank(prior.layout().width()),
            beams: Default::default(),
        }
    }

    pub fn advance(&mut self, candidate: &Candidate, step: &Move, beliefs: &mut Beliefs) -> Fit {
        let mut advance = |belief: &mut Vec<Block>| {
            let fit = if self.prior.layout().has_beam() {
                let [beam, stale] = &mut self.beams;
                gather(belief, beam);
                gather(&self.next, stale);
                candidate.draw.dynamics.advance_beam(self.prior, (belief, beam), step, (&mut self.next, stale))
            } else {
                vectorised(
                    #[inline(always)]
                    || candidate.draw.dynamics.advance(self.prior, belief, step, &mut self.ahead, &mut self.next),
                )
            };
            std::mem::swap(belief, &mut self.next);
            fit
        };
        beliefs.unaided.as_mut().map(&mut advance);
        let fit = advance(&mut beliefs.informed);
        beliefs.ln_likelihood += fit.likelihood().ln();
        fit
    }
}
