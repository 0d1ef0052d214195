//! What the hidden states were, given all that came before and after them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::learn::data::{EpisodeKey, Log, LogError, Source};
use crate::learn::filter::{Likelihood, Links, Smoother, likeliest};
use crate::learn::prior::Prior;
use crate::pomdp::State;

/// The steps on each side of those asked for that are taken into account, which bounds the work for a page of them.
const CONTEXT: u32 = 4_096;

/// Decodes a log's episodes under one model.
pub struct Decoder<'a> {
    pub(in crate::learn) source: Source<'a>,
    pub(in crate::learn) smoother: Smoother<'a>,
}

impl<'a> Decoder<'a> {
    /// Under a prior's mean. `reliability` is for answers that state none.
    pub fn new(prior: &'a Prior, log: &'a dyn Log, head: u64, reliability: f64) -> Self {
        let smoother = Likelihood::plain(prior).smoother(&prior.normalised(prior.counts()));
        Self { source: Source { log, head, prior, reliability }, smoother }
    }

    /// The `most` likeliest states at each of these steps that the episode has reached, likeliest first.
    pub fn smoothed(
        &mut self,
        episode: EpisodeKey,
        steps: RangeInclusive<u32>,
        most: usize,
    ) -> Result<Vec<Vec<(State, f64)>>, LogError> {
        let read = steps.start().saturating_sub(CONTEXT)..=steps.end().saturating_add(CONTEXT);
        let (segments, mut beliefs) = (self.source.segments_of(episode, read)?, Vec::new());
        Links::new(segments.iter().collect()).smooth(&mut self.smoother, |step, belief| {
            beliefs.extend(steps.contains(&step).then(|| likeliest(belief.as_flattened(), most)));
        });
        beliefs.reverse();
        Ok(beliefs)
    }

    /// The same, given only the steps up to each, and the reward of its own.
    pub fn filtered(
        &mut self,
        episode: EpisodeKey,
        steps: RangeInclusive<u32>,
        most: usize,
    ) -> Result<Vec<Vec<(State, f64)>>, LogError> {
        let read = steps.start().saturating_sub(CONTEXT)..=*steps.end();
        let (segments, mut beliefs) = (self.source.segments_of(episode, read)?, BTreeMap::new());
        Links::new(segments.iter().collect()).filter(&mut self.smoother, true, |smoother, segment, _| {
            for position in segment.counted.start..=segment.counted.end {
                let step = segment.first_step + position as u32;
                beliefs.extend(
                    steps.contains(&step).then(|| (step, likeliest(smoother.belief(position).as_flattened(), most))),
                );
            }
        });
        Ok(beliefs.into_values().collect())
    }

    /// The likeliest sequence of states in an episode of so many steps. It has one more, for the state after the last.
    pub fn likeliest_path(&mut self, episode: EpisodeKey, steps: u32) -> Result<Vec<State>, LogError> {
        let segments = self.source.segments_of(episode, 0..=steps)?;
        Ok(Links::new(segments.iter().collect()).likeliest_path(&mut self.smoother))
    }
}
