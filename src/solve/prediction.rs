//! A belief moved through an action, before anything is observed.

use std::ops::Range;

use super::dynamics::Step;
use super::simd::vectorized;
use super::strips::Strip;
use crate::pomdp::State;

pub struct Prediction {
    /// All zero between calls.
    dense: Vec<f64>,
    /// The first `len` are the states reached, ascending, with their mass.
    support: Vec<(u32, f64)>,
    len: usize,
}

impl Prediction {
    pub fn new(states: usize) -> Self {
        Self { dense: vec![0.0; states], support: vec![(0, 0.0); states], len: 0 }
    }

    /// Moves `mass` on, and keeps the states that get more than `least`. Returns the work.
    pub fn set(&mut self, step: &Step, mass: impl Iterator<Item = (State, f64)>, least: f64) -> usize {
        /// Zeros skipped at once, as between a few likely states and a far absorbing one.
        const STRIDE: usize = 8;
        vectorized(
            #[inline(always)]
            || {
                let (reached, ticks) = step.transitions.predict(mass, &mut self.dense);
                let (support, mut len) = (&mut self.support[..], 0);
                for (first, chunk) in
                    (reached.start as u32..).step_by(STRIDE).zip(self.dense[reached.clone()].chunks_mut(STRIDE))
                {
                    if chunk
                        .first_chunk::<STRIDE>()
                        .is_some_and(|chunk| chunk.iter().fold(0, |bits, p| bits | p.to_bits()) == 0)
                    {
                        continue;
                    }
                    for (state, p) in (first..).zip(chunk) {
                        support[len] = (state, *p);
                        len += usize::from(std::mem::take(p) > least);
                    }
                }
                self.len = len;
                ticks + reached.len() / 4 + 2 * len
            },
        )
    }

    pub fn keep_above(&mut self, least: f64) {
        let mut kept = 0;
        for at in 0..self.len {
            self.support[kept] = self.support[at];
            kept += usize::from(self.support[at].1 > least);
        }
        self.len = kept;
    }

    pub fn support(&self) -> &[(u32, f64)] {
        &self.support[..self.len]
    }

    /// P(s′, z) over one of a step's strips of likelihoods, by place in its target.
    #[inline(always)]
    pub fn weighted(
        &self,
        step: &Step,
        strip: &Strip,
        likelihoods: &[f64],
    ) -> impl ExactSizeIterator<Item = (u32, f64)> {
        let (first, offset) = (strip.states().start, step.target(strip.key).ahead.start as u32);
        self.within(strip.states())
            .iter()
            .map(move |&(state, p)| (state - offset, p * likelihoods[state as usize - first]))
    }

    /// The part of the support that lies in a span of states.
    #[inline]
    pub fn within(&self, states: Range<usize>) -> &[(u32, f64)] {
        let support = self.support();
        let (Some(first), Some(last)) = (support.first(), support.last()) else {
            return support;
        };
        let place = |state: usize| match state {
            _ if state <= first.0 as usize => 0,
            _ if state > last.0 as usize => support.len(),
            _ => support.partition_point(|entry| (entry.0 as usize) < state),
        };
        &support[place(states.start)..place(states.end)]
    }
}
