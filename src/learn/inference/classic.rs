//! The `classic` learner's counts: MEDUSA's update, forward in time through the alternate belief.
//!
//! After action a and percept z, B(s, s′) ∝ Σᵢ wᵢ βᵢ(s) Tᵢ(s, a, s′) Oᵢ(a, s′, z). An answer keeps
//! only its s′. λB is added to the transition counts, and its marginal to the observation counts.

use std::sync::Arc;

use crate::learn::data::{Counts, Evidence, History, LogError, Move, Percept, Segment, Source, Statistics};
use crate::learn::filter::{Dynamics, blank, condition, support, vectorised};
use crate::learn::prior::{Block, Prior, RowKey};
use crate::pomdp::{Element, Observation, State};

/// A step counts in full without an answer when one transition has this much of B.
const NO_DOUBT: f64 = 0.99;
/// Probabilities below this are left out of β and B, which keeps both sparse.
const NEGLIGIBLE: f64 = 1e-6;

/// B for one step, unnormalised, by cell of the transitions.
#[derive(Clone, Debug, Default)]
pub struct Joint(Vec<(usize, f64)>);

impl Joint {
    /// `members` gives each model's weight and its alternate belief before the step.
    pub fn new<'a>(
        prior: &Prior,
        step: &Move,
        members: impl Iterator<Item = (f64, &'a Dynamics, &'a [Block])>,
    ) -> Self {
        let (layout, model) = (prior.layout(), prior.mean_model());
        let cells_of = |state| model.transitions().cells(model.spaces().row(step.action, state));
        let first = cells_of(State(0)).start;
        let mut masses = vec![0.0; cells_of(State::new(layout.states - 1)).end - first];
        let mut sensed = blank(layout.width());
        for (weight, dynamics, alternate) in members.filter(|member| member.0 > NEGLIGIBLE) {
            dynamics.sense(layout, step, &mut sensed);
            for (state, p) in support(alternate, NEGLIGIBLE as f32) {
                for cell in cells_of(state) {
                    let sensed = sensed.as_flattened()[model.transitions().outcomes()[cell] as usize];
                    masses[cell - first] +=
                        weight * p * f64::from(dynamics.transition(layout.transition.slot_of_cell[cell]) * sensed);
                }
            }
        }
        Self((first..).zip(masses).filter(|cell| cell.1 > 0.0).collect())
    }

    /// What the step adds to each cell, given any answer about the state that it led to.
    pub fn increment(
        &self,
        prior: &Prior,
        step: &Move,
        answer: Option<&Evidence>,
        unanswered_rate: f64,
    ) -> Vec<(usize, f64)> {
        let next = |cell: usize| State(prior.mean_model().transitions().outcomes()[cell]);
        let fit = |cell| answer.map_or(1.0, |evidence| evidence.likelihood(next(cell)).into());
        let mut moves: Vec<_> = self.0.iter().map(|&(cell, mass)| (cell, mass * fit(cell))).collect();
        let total: f64 = moves.iter().map(|cell| cell.1).sum();
        let sure = answer.is_some() || moves.iter().any(|cell| cell.1 >= NO_DOUBT * total);
        let rate = if sure { 1.0 } else { unanswered_rate };
        moves.retain(|cell| rate * cell.1 > NEGLIGIBLE * total);
        moves.iter_mut().for_each(|cell| cell.1 *= rate / total);

        // A transition that the model rules out is not counted, but what was seen where it ended still is.
        let mut arrivals: Vec<_> = match answer {
            Some(evidence) if moves.is_empty() => evidence.shares().collect(),
            _ => moves.iter().map(|&(cell, mass)| (next(cell), mass)).collect(),
        };
        arrivals.sort_by_key(|arrival| arrival.0);
        for same in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let mass: f64 = same.iter().map(|arrival| arrival.1).sum();
            let cell = |seen| prior.cell(RowKey::Observation(step.action, same[0].0), seen);
            moves
                .extend(observed(prior, step, same[0].0).filter_map(|(seen, share)| Some((cell(seen)?, mass * share))));
        }
        moves
    }
}

/// The chance of each observation having been behind a percept in a state.
fn observed(prior: &Prior, step: &Move, state: State) -> impl Iterator<Item = (u32, f64)> {
    let model = prior.mean_model();
    let weights: Vec<(u32, f64)> = match &step.percept {
        Percept::Missing | Percept::Read(_) => Vec::new(),
        Percept::Seen(seen) => vec![(seen.0, 1.0)],
        Percept::Soft(soft) => {
            let row = model.observations().row(model.spaces().row(step.action, state));
            row.map(|(seen, p)| (seen, p * f64::from(soft.of(Observation(seen))))).filter(|seen| seen.1 > 0.0).collect()
        }
    };
    let total: f64 = weights.iter().map(|seen| seen.1).sum();
    weights.into_iter().map(move |(seen, weight)| (seen, weight / total))
}

/// The weighted models through which steps are counted.
pub struct Panel<'a> {
    pub prior: &'a Prior,
    pub members: Vec<(f64, &'a Dynamics)>,
    /// The mean θ, which shares a cell's count among the components that lead to it.
    pub mean: Vec<f64>,
    pub decay: Option<f64>,
    pub unanswered_rate: f64,
}

impl Panel<'_> {
    /// Counts the segments whose facts have changed, and returns the counts of the whole history.
    ///
    /// Counting a segment anew is how an answer, however late, replaces its step's increment.
    pub fn update(&self, history: &mut History, source: &Source) -> Result<Vec<f64>, LogError> {
        history.recount(source, self.decay, &mut |segments| self.count(segments))?;
        history.retire(self.prior, self.decay, &mut |segments| self.count(segments));
        let mut statistics = Statistics::new(self.prior, self.decay);
        for held in history.held.values_mut().rev() {
            statistics.add_older(held.counts.get_or_insert_with(|| Arc::new(self.count(&[&held.segment]))));
        }
        statistics.add_older(&history.old_counts(self.prior, self.decay));
        Ok(statistics.posterior())
    }

    fn count(&self, segments: &[&Segment]) -> Counts {
        let mut statistics = Statistics::new(self.prior, self.decay);
        for segment in segments {
            self.increments(segment)
                .into_iter()
                .rev()
                .for_each(|(cell, mass)| statistics.share(cell, mass, &self.mean));
        }
        statistics.sparse()
    }

    /// What a segment adds to each cell, in order of time.
    fn increments(&self, segment: &Segment) -> Vec<(usize, f64)> {
        let layout = self.prior.layout();
        let members: Vec<_> = self.members.iter().filter(|member| member.0 > NEGLIGIBLE).collect();
        let mut alternates = vec![blank(layout.width()); members.len()];
        let (mut ahead, mut next) = (blank(layout.width()), blank(layout.width()));
        members
            .iter()
            .zip(&mut alternates)
            .for_each(|(member, belief)| _ = member.1.begin(layout, &segment.origin, belief));
        let mut increments = Vec::new();
        if let Some(evidence) = segment.evidence_at(0).filter(|_| segment.counts_start()) {
            let cell = |state: State| self.prior.cell(RowKey::Start, state.0);
            increments.extend(evidence.shares().filter_map(|(state, share)| Some((cell(state)?, share))));
        }
        for (position, step) in segment.moves[..segment.counted.end].iter().enumerate() {
            if let Some(evidence) = segment.evidence_at(position) {
                alternates.iter_mut().for_each(|belief| _ = condition(belief, evidence, true));
            }
            if position >= segment.counted.start {
                let before = members.iter().zip(&alternates).map(|(member, belief)| (member.0, member.1, &belief[..]));
                let (joint, answer) = (Joint::new(self.prior, step, before), segment.evidence_at(position + 1));
                increments.extend(joint.increment(self.prior, step, answer, self.unanswered_rate));
            }
            for (member, belief) in members.iter().zip(&mut alternates) {
                vectorised(
                    #[inline(always)]
                    || member.1.advance(self.prior, belief, step, &mut ahead, &mut next),
                );
                std::mem::swap(belief, &mut next);
            }
        }
        increments
    }
}
