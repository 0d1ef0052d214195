//! An episode's beliefs over its steps, under the model as it is learned now.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use maud::{Markup, html};

use super::heat::{HeatMap, likeliest};
use super::text;
use crate::learn::{Decoder, EpisodeKey, LogError};
use crate::pomdp::{Spaces, State};

/// The steps that fit across a page.
pub const STEPS: u32 = 50;
const MOST_STATES: usize = 24;

/// The likeliest states at each step.
type Beliefs = Vec<Vec<(State, f64)>>;

pub struct Timeline {
    first: u32,
    filtered: Beliefs,
    smoothed: Beliefs,
}

impl Timeline {
    /// The steps of a timeline that begins at `first`.
    pub fn steps(first: u32) -> RangeInclusive<u32> {
        first..=first.saturating_add(STEPS - 1)
    }

    pub fn of(decoder: &mut Decoder, episode: EpisodeKey, first: u32) -> Result<Self, LogError> {
        let filtered = decoder.filtered(episode, Self::steps(first), MOST_STATES)?;
        Ok(Self { first, filtered, smoothed: decoder.smoothed(episode, Self::steps(first), MOST_STATES)? })
    }

    /// Shows the states that were ever likeliest. `named` has each step and state that an answer names.
    pub fn draw(&self, spaces: &Spaces, named: &BTreeSet<(u32, State)>) -> Markup {
        let (states, possible) = likeliest(self.filtered.iter().chain(&self.smoothed).flatten().copied(), MOST_STATES);
        let map = |caption, beliefs: &Beliefs| {
            let columns: Vec<String> = (self.first..).take(beliefs.len()).map(|step| step.to_string()).collect();
            let row = |&state| {
                let chance =
                    |belief: &Vec<(State, f64)>| belief.iter().find(|one| one.0 == state).map_or(0.0, |one| one.1);
                (spaces.states.name(state), beliefs.iter().map(chance).collect())
            };
            let map =
                HeatMap { caption, relation: "at step", columns: &columns, rows: states.iter().map(row).collect() };
            map.draw(|row, column| named.contains(&(self.first + column as u32, states[row])))
        };
        html! {
            (map("Filtered: given the steps up to each", &self.filtered))
            (map("Smoothed: given the later steps too", &self.smoothed))
            p.muted.small {
                "A column is a step, and a stronger colour is likelier. Both use the model as it is learned now. A ring marks an answer."
                @if possible > states.len() { " These states were the likeliest of " (text::count(possible)) "." }
            }
        }
    }
}
