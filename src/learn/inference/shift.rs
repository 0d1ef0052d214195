//! Noticing a column that is a step out of line with the others.
//!
//! The column is moved a row up and a row down, and the three readings are scored on the same
//! cells. A model that is wrong about a sensor gains from either move, so a reading must beat both
//! others. A fitted model cannot judge: it learns that a controller's actions foretell the
//! observations that they were in fact chosen from.

use super::score::ln_likelihood;
use crate::learn::data::{Percept, Segment};
use crate::pomdp::Model;

/// The steps that are looked at.
const MOST_STEPS: usize = 10_000;
/// A reading must lead by this many nats, and so many times the root of the number of cells, as chance gives.
const MARGIN: (f64, f64) = (8.0, 1.5);

/// A column whose cells fit far better in another row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    /// Whether it holds the states, rather than the observations.
    pub states: bool,
    /// Whether each cell belongs a step later, rather than earlier.
    pub later: bool,
    /// The nats that moving them gains.
    pub gain: f64,
}

impl Shift {
    pub(super) fn find(model: &Model, episodes: &[Segment]) -> Vec<Self> {
        let episodes = Segment::first_of(episodes.iter().collect(), MOST_STEPS);
        let mut actions = episodes.iter().flat_map(|episode| &episode.moves).map(|step| step.action);
        // With one action, no observation can be beside the wrong one.
        let varied = actions.next().is_some_and(|first| actions.any(|action| action != first));
        let test = |states: bool| {
            let mut cells = 0;
            let [earlier, given, later] = [-1, 0, 1].map(|by| {
                let moved: Vec<_> = episodes.iter().map(|episode| moved(episode, states, by)).collect();
                let seen =
                    |episode: &Segment| episode.moves.iter().filter(|own| own.percept != Percept::Missing).count();
                cells = moved.iter().map(|own| if states { own.evidence.len() } else { seen(own) }).sum();
                ln_likelihood(model, &moved, states, |_| {})
            });
            let lead = earlier.max(later) - given.max(earlier.min(later));
            let shift = Self { states, later: later > earlier, gain: earlier.max(later) - given };
            (lead > MARGIN.0 + MARGIN.1 * (cells as f64).sqrt()).then_some(shift)
        };
        let answered = episodes.iter().any(|episode| !episode.evidence.is_empty());
        [varied.then(|| test(false)), answered.then(|| test(true))].into_iter().flatten().flatten().collect()
    }

    /// In plain words.
    pub fn describe(&self) -> String {
        let (column, advice) = match (self.states, self.later) {
            (true, true) => ("states", "if a row has the state after its action, name the column next_state"),
            (true, false) => ("states", "a row's state is the one just before its action"),
            (false, _) => ("observations", "a row's observation is the one that came after its action"),
        };
        let (way, gain) = (if self.later { "later" } else { "earlier" }, self.gain);
        format!("the {column} seem shifted: they fit better by {gain:.0} nats if each is taken a step {way}; {advice}")
    }
}

/// An episode with one column moved. Cells at its ends, which cannot move both ways, are left out.
fn moved(episode: &Segment, states: bool, by: isize) -> Segment {
    let steps = episode.moves.len().min(MOST_STEPS);
    let inner = episode.evidence.iter().filter(|known| states && (1..steps).contains(&known.0));
    let evidence = inner.map(|(position, said)| (position.wrapping_add_signed(by), said.clone())).collect();
    let mut moves = episode.moves[..steps].to_vec();
    for (at, step) in moves.iter_mut().enumerate().filter(|_| !states) {
        let from = at.wrapping_add_signed(-by);
        let is_inner = (1..steps.saturating_sub(1)).contains(&from);
        step.percept = if is_inner { episode.moves[from].percept.clone() } else { Percept::Missing };
    }
    Segment {
        origin: episode.origin.clone(),
        moves,
        counted: 0..steps,
        evidence,
        demonstrations: Vec::new(),
        unit: None,
        ..*episode
    }
}
