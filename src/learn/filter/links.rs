//! Carrying an episode's belief from one of its segments to the next.
//!
//! A margin of a few steps cannot remember a state that is never left. So where neighbours are both
//! at hand, a segment begins from its predecessor's forward message, and is sampled back from the
//! state that its successor drew.

use foldhash::HashMap;

use super::smoother::Smoother;
use super::viterbi::Trellis;
use crate::learn::data::{Segment, Statistics};
use crate::learn::prior::Block;
use crate::learn::random::Rng;
use crate::pomdp::State;

/// Segments, newest first, each with its successor if that is among them.
#[derive(Clone, Default)]
pub struct Links<'a> {
    pub segments: Vec<&'a Segment>,
    next: Vec<Option<usize>>,
}

/// What one chain knows at the first counted step of each segment.
pub struct Messages {
    /// The belief there, given all before. Empty where there is no predecessor.
    forward: Vec<Vec<Block>>,
    /// The state last drawn there.
    drawn: Vec<Option<State>>,
}

impl<'a> Links<'a> {
    pub fn new(segments: Vec<&'a Segment>) -> Self {
        let later = segments.iter().enumerate().filter(|(_, segment)| segment.counted.start > 0);
        let by_start: HashMap<_, usize> =
            later.map(|(at, segment)| ((segment.episode, segment.steps().1.start), at)).collect();
        let next = segments.iter().map(|segment| by_start.get(&(segment.episode, segment.steps().1.end)).copied());
        Self { next: next.collect(), segments }
    }

    pub fn size(&self) -> usize {
        self.segments.iter().map(|segment| segment.size()).sum()
    }

    /// The messages under one θ, before any state is drawn.
    pub fn messages(&self, smoother: &mut Smoother) -> Messages {
        self.forward(smoother, false, true, |_, _, _| {})
    }

    /// The log-likelihood of all percepts, answers and rewards.
    pub fn ln_likelihood(&self, smoother: &mut Smoother) -> f64 {
        let mut sum = 0.0;
        self.filter(smoother, true, |_, _, ln_likelihood| sum += ln_likelihood);
        sum
    }

    /// Filters each segment, oldest first, and shows it to `visit` with its log-likelihood.
    pub fn filter(&self, smoother: &mut Smoother, answers: bool, visit: impl FnMut(&mut Smoother, &'a Segment, f64)) {
        self.forward(smoother, true, answers, visit);
    }

    fn forward(
        &self,
        smoother: &mut Smoother,
        all: bool,
        answers: bool,
        mut visit: impl FnMut(&mut Smoother, &'a Segment, f64),
    ) -> Messages {
        let count = self.segments.len();
        let mut messages = Messages { forward: vec![Vec::new(); count], drawn: vec![None; count] };
        for at in (0..count).rev().filter(|&at| all || self.next[at].is_some()) {
            let ln_likelihood = self.pass(at, smoother, &mut messages, answers, false);
            visit(smoother, self.segments[at], ln_likelihood);
        }
        messages
    }

    /// Filters one segment from its message, and passes the message on.
    fn pass(&self, at: usize, smoother: &mut Smoother, messages: &mut Messages, answers: bool, margin: bool) -> f64 {
        let from = Some(&messages.forward[at][..]).filter(|message| !message.is_empty());
        let ln_likelihood = smoother.filter_from(self.segments[at], from, answers, margin);
        if let Some(next) = self.next[at] {
            smoother.message().clone_into(&mut messages.forward[next]);
        }
        ln_likelihood
    }

    /// Shows `visit` each step's smoothed belief, from the last back. The segments must be consecutive in one episode.
    pub fn smooth(&self, smoother: &mut Smoother, mut visit: impl FnMut(u32, &[Block])) {
        let (mut messages, mut end) = (self.messages(smoother), None);
        for (at, segment) in self.segments.iter().enumerate() {
            self.pass(at, smoother, &mut messages, true, false);
            let own = |position: usize, belief: &[Block]| {
                if segment.owns(position) {
                    visit(segment.first_step + position as u32, belief);
                }
            };
            let last: Vec<Block> = end.unwrap_or_else(|| smoother.exit().to_vec());
            end = Some(smoother.smooth_from(segment, &last, own, |_, _| {}));
        }
    }

    /// The likeliest sequence of states. The segments must be all of one episode's.
    pub fn likeliest_path(&self, smoother: &mut Smoother) -> Vec<State> {
        let (mut messages, mut trellis) = (self.messages(smoother), None);
        for (at, segment) in self.segments.iter().enumerate() {
            self.pass(at, smoother, &mut messages, true, false);
            smoother
                .maximise(segment, trellis.get_or_insert_with(|| Trellis::ending_in(smoother.exit().as_flattened())));
        }
        trellis.map(|trellis| trellis.path()).unwrap_or_default()
    }

    /// Adds the mean counts of some paths through every segment.
    pub fn count(&self, smoother: &mut Smoother, (statistics, paths): (&mut Statistics, usize), rng: &mut Rng) {
        let mut messages = self.messages(smoother);
        (0..self.segments.len()).for_each(|at| _ = self.sample(at, smoother, &mut messages, (statistics, paths), rng));
    }

    /// Adds the mean counts of some paths through one segment, and returns its log-likelihood.
    pub fn sample(
        &self,
        at: usize,
        smoother: &mut Smoother,
        messages: &mut Messages,
        (statistics, paths): (&mut Statistics, usize),
        rng: &mut Rng,
    ) -> f64 {
        let (segment, end) = (self.segments[at], self.next[at].and_then(|next| messages.drawn[next]));
        let ln_likelihood = self.pass(at, smoother, messages, true, end.is_none());
        smoother.forget_changed(statistics);
        for _ in 0..paths {
            smoother.sample(segment, end, Some((statistics, 1.0 / paths as f64)), rng);
        }
        messages.drawn[at] = Some(smoother.path[segment.counted.start]);
        ln_likelihood
    }
}
