//! An episode's beliefs over its steps.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::heat::{HeatMap, highest};
use super::text;
use crate::pomdp::{Spaces, State};

const MOST_STATES: usize = 24;

/// What is believed of one step's state.
pub struct Instant {
    pub step: u32,
    /// Given the steps up to it, and given all of them.
    pub filtered: Vec<(State, f64)>,
    pub smoothed: Vec<(State, f64)>,
    /// The states that answers name.
    pub named: Vec<State>,
}

/// Shows the states that were ever likeliest.
pub fn draw(spaces: &Spaces, instants: &[Instant]) -> Markup {
    let mut peaks = BTreeMap::<State, f64>::new();
    for instant in instants {
        let named = instant.named.iter().map(|&state| (state, 1.0 / instant.named.len() as f64));
        for (state, p) in instant.filtered.iter().chain(&instant.smoothed).copied().chain(named) {
            peaks.entry(state).and_modify(|peak| *peak = peak.max(p)).or_insert(p);
        }
    }
    let (possible, states) = (peaks.len(), highest(peaks, MOST_STATES));
    let columns: Vec<String> = instants.iter().map(|instant| instant.step.to_string()).collect();
    let map = |caption, belief: fn(&Instant) -> &[(State, f64)]| {
        let chance =
            |instant, state| belief(instant).iter().find(|entry| entry.0 == state).map_or(0.0, |entry| entry.1);
        let row = |&state| (spaces.states.name(state), instants.iter().map(|instant| chance(instant, state)).collect());
        let map = HeatMap { caption, relation: "at step", columns: &columns, rows: states.iter().map(row).collect() };
        let is_known = instants.iter().any(|instant| !belief(instant).is_empty());
        html! { @if is_known { (map.draw(|row, column| instants[column].named.contains(&states[row]))) } }
    };
    html! {
        @if !states.is_empty() {
            section.card.timeline {
                h2 { "Beliefs over time" }
                (map("Filtered: given the steps up to each", |instant| &instant.filtered))
                (map("Smoothed: given all that is known now", |instant| &instant.smoothed))
                p.muted.small {
                    "A column is a step, and darker is likelier. A ring marks an answer."
                    @if possible > states.len() { " These states were the likeliest of " (text::count(possible)) "." }
                }
            }
        }
    }
}
