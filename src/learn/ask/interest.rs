//! How much an answer at the present step has to offer.

use super::Reason;
use crate::learn::candidate::Candidate;
use crate::learn::layout::Block;
use crate::learn::log::{Answer, Percept};
use crate::learn::opinion::{Opinions, entropy};
use crate::learn::prior::{Prior, RowKey};
use crate::learn::stretch::Move;
use crate::learn::tally::shares;
use crate::pomdp::{Action, Element, State};

/// What these weigh against a nat of disagreement, which alone is blind to all that the candidates
/// have wrong together: a nat of doubt about the state,
const DOUBT: f64 = 0.1;
/// a state that no answer has named,
const NOVELTY: f64 = 0.5;
/// one that answers have shown the model to mistake,
const SUSPICION: f64 = 1.0;
/// and a step that the model [relies on](Backing::reliance).
const RELIANCE: f64 = 0.3;
/// Interest grows by this many times where the whole range of rewards hangs on the state. Percepts
/// can show how states behave, but only answers tell which of them are the rewarded ones.
const STAKES: f64 = 6.0;
/// Less likely states and ways into them are skipped.
const UNLIKELY: f32 = 0.02;

/// What the answers so far have said of the model.
#[derive(Default)]
pub struct Backing {
    /// How often they have named each state.
    pub named: Vec<f32>,
    /// For each state, how much they suggest that it stands in for another. May be empty.
    pub suspicion: Vec<f32>,
    /// For each component, how much the model uses it without answers to confirm it. May be empty.
    pub reliance: Vec<f32>,
}

impl Backing {
    pub fn note(&mut self, answer: &Answer) {
        for state in &answer.states {
            if let Some(named) = self.named.get_mut(state.index()) {
                *named += 1.0 / answer.states.len() as f32;
            }
        }
    }
}

/// One step of an episode, as the candidates see it.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub prior: &'a Prior,
    pub opinions: &'a Opinions<'a>,
    /// The belief before the move that led here, and that move.
    pub arrival: Option<(&'a [Block], &'a Move)>,
    /// What is advised next.
    pub action: Action,
    pub reward_range: f64,
}

pub struct Interest {
    pub total: f64,
    /// The part that comes from the candidates' disagreement.
    pub urgency: f64,
    /// The largest part of the total.
    pub reason: Reason,
}

impl Step<'_> {
    pub fn interest(&self, backing: &Backing) -> Interest {
        let belief = &self.opinions.belief;
        let novelty: f32 = belief.iter().zip(&backing.named).map(|(p, named)| p / (1.0 + named)).sum();
        let suspicion: f32 = belief.iter().zip(&backing.suspicion).map(|(p, suspicion)| p * suspicion).sum();
        let (disagreement, heaviest) = (self.opinions.disagreement(), self.opinions.heaviest().candidate);
        let parts = [
            (disagreement, Reason::BeliefsDiffer),
            (DOUBT * entropy(belief), Reason::Lost),
            (NOVELTY * f64::from(novelty), Reason::UnnamedState),
            (SUSPICION * f64::from(suspicion), Reason::MistakenState),
            (RELIANCE * f64::from(self.reliance(heaviest, &backing.reliance)), Reason::UncheckedStep),
        ];
        let stakes = 1.0 + STAKES * self.reward_spread(heaviest) / self.reward_range;
        let (_, reason) = parts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are parts");
        Interest {
            total: stakes * parts.iter().map(|part| part.0).sum::<f64>(),
            urgency: stakes * disagreement,
            reason,
        }
    }

    /// How far the next action's reward in the likely states is from its mean over all states.
    fn reward_spread(&self, candidate: &Candidate) -> f64 {
        let rewards = candidate.model.expected_rewards(self.action);
        let mean = rewards.iter().sum::<f64>() / rewards.len() as f64;
        self.opinions.belief.iter().zip(rewards).map(|(&p, reward)| f64::from(p) * (reward - mean).abs()).sum()
    }

    /// The expected reliance on the components that brought the last transition and observation about.
    fn reliance(&self, candidate: &Candidate, of_component: &[f32]) -> f32 {
        let Some((before, last)) = self.arrival.filter(|_| !of_component.is_empty()) else { return 0.0 };
        let (prior, before) = (self.prior, before.as_flattened());
        let of_cell = |cell: usize| -> f32 {
            shares(prior, cell, &candidate.theta).map(|(at, share)| share as f32 * of_component[at as usize]).sum()
        };
        let of_state = |state: State| {
            let ways = prior.layout().arrivals(prior.mean_model().spaces().row(last.action, state)).iter();
            let ways =
                ways.map(|way| (way.cell as usize, before[way.from as usize] * candidate.dynamics.moving(way.slot)));
            let total: f32 = ways.clone().map(|way| way.1).sum();
            let moved = ways.filter(|way| way.1 > UNLIKELY * total).map(|(cell, p)| p / total * of_cell(cell));
            let sensed = match last.percept {
                Percept::Seen(seen) => prior.cell(RowKey::Observation(last.action, state), seen.0),
                Percept::Soft(_) | Percept::Missing => None,
            };
            moved.chain(sensed.map(of_cell)).sum::<f32>()
        };
        let likely = self.opinions.belief.iter().enumerate().filter(|(_, p)| **p > UNLIKELY);
        likely.map(|(state, p)| p * of_state(State::new(state))).sum()
    }
}
