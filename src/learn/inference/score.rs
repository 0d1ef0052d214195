//! Judging any model on a log, with nothing learned.
//!
//! The likelihood comes from the forward algorithm in double precision. The learners' filter keeps
//! every possible state above a floor, and would flatter a model that is sure and wrong.

use std::collections::BTreeMap;

use super::fit::{Fit, Misfit};
use super::shift::Shift;
use crate::learn::data::{Evidence, Log, LogError, Move, Origin, Percept, Segment, Span, Spot, Trajectory};
use crate::learn::filter::{Likelihood, Links};
use crate::learn::prior::{FLOOR, Prior};
use crate::pomdp::{Action, Belief, Filter, Model, Observation, Spaces, State};

/// The least likely rows that a score lists.
const MOST_SURPRISES: usize = 5;

/// A log's episodes, each of them whole.
pub struct Scorer {
    episodes: Vec<Segment>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score {
    /// Of the observations given the actions, in nats. One that is ruled out counts as a chance of 10⁻¹².
    pub log_likelihood: f64,
    /// Of the observations and the answers together, if there are answers.
    pub with_answers: Option<f64>,
    /// The observations, plain or as likelihoods, and the gauges' numbers.
    pub observations: u64,
    /// All that the model rules out, in the order of the episodes.
    pub impossible: Vec<Surprise>,
    /// The least likely of the rest, least likely first.
    pub unlikely: Vec<Surprise>,
}

/// Something that a log says, with the chance that a model gave it after all before it in its episode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Surprise {
    pub spot: Spot,
    pub chance: f64,
    said: Said,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Said {
    Sensed(Action, Option<Observation>),
    State(Option<State>),
}

impl Surprise {
    /// What was said, as a noun phrase.
    pub fn describe(&self, spaces: &Spaces) -> String {
        match self.said {
            Said::Sensed(action, seen) => {
                let what =
                    seen.map_or("these likelihoods".into(), |seen| format!("{:?}", spaces.observations.name(seen)));
                match self.spot {
                    Spot::Start(_) => format!("{what} at the start"),
                    _ => format!("{what} after {:?}", spaces.actions.name(action)),
                }
            }
            Said::State(Some(state)) => format!("the state {:?}", spaces.states.name(state)),
            Said::State(None) => "these states".into(),
        }
    }
}

impl Scorer {
    /// Reads the entries up to `head`. `reliability` is for answers that state none.
    pub fn read(log: &dyn Log, head: u64, model: &Model, reliability: f64) -> Result<Self, LogError> {
        const PAGE: u64 = 4_096;
        let mut trajectories = BTreeMap::new();
        for first in (1..=head).step_by(PAGE as usize) {
            for entry in log.entries(first..=head.min(first + PAGE - 1))? {
                trajectories
                    .entry(entry.episode)
                    .or_insert_with(|| Trajectory::new(entry.episode))
                    .apply(&entry, model);
            }
        }
        Ok(Self {
            episodes: trajectories.into_values().map(|own| own.into_whole(model.spaces(), reliability)).collect(),
        })
    }

    /// The same for some episodes only. Each span begins at its episode's start.
    pub fn within(log: &dyn Log, spans: &[Span], head: u64, model: &Model) -> Result<Self, LogError> {
        let mut trajectories: BTreeMap<_, _> =
            spans.iter().map(|span| (span.episode, Trajectory::new(span.episode))).collect();
        for entry in log.spans(spans, head)? {
            trajectories.entry(entry.episode).and_modify(|own| own.apply(&entry, model));
        }
        Ok(Self { episodes: trajectories.into_values().map(|own| own.into_whole(model.spaces(), 1.0)).collect() })
    }

    pub fn score(&self, model: &Model) -> Score {
        let numbers = self.episodes.iter().flat_map(|episode| &episode.moves).map(|step| step.numbers().len() as u64);
        let (mut score, mut observations) = (Score::default(), numbers.sum::<u64>());
        let has_answers = self.episodes.iter().any(|episode| !episode.evidence.is_empty());
        let all = ln_likelihood(model, &self.episodes, true, |surprise| {
            observations += u64::from(matches!(surprise.said, Said::Sensed(..)));
            score.note(surprise);
        });
        let log_likelihood = if has_answers { ln_likelihood(model, &self.episodes, false, |_| {}) } else { all };
        Score { log_likelihood, with_answers: has_answers.then_some(all), observations, ..score }
    }

    /// Where a prior's mean does not fit.
    pub fn misfits(&self, prior: &Prior) -> Vec<Misfit> {
        let (theta, data) = (prior.normalised(prior.counts()), Links::new(self.episodes.iter().rev().collect()));
        Fit::of(&Likelihood::plain(prior), &theta, &data).misfits
    }

    /// The columns that seem to be a step out of line. The model should not have been fitted to this log.
    pub fn shifts(&self, model: &Model) -> Vec<Shift> {
        Shift::find(model, &self.episodes)
    }
}

impl Score {
    fn note(&mut self, surprise: Surprise) {
        if surprise.chance == 0.0 {
            self.impossible.push(surprise);
        } else if self.unlikely.get(MOST_SURPRISES - 1).is_none_or(|last| surprise.chance < last.chance) {
            self.unlikely.insert(self.unlikely.partition_point(|own| own.chance <= surprise.chance), surprise);
            self.unlikely.truncate(MOST_SURPRISES);
        }
    }
}

/// The log-likelihood of whole episodes' percepts, and perhaps their `answers`. `visit` is shown each.
pub(super) fn ln_likelihood(
    model: &Model,
    episodes: &[Segment],
    answers: bool,
    mut visit: impl FnMut(Surprise),
) -> f64 {
    let (states, mut sum) = (model.spaces().states.count(), 0.0);
    let (mut filter, mut ln_densities) = (Filter::new(states), 0.0);
    let mut note = |found: Option<(f64, Said)>, spot| {
        if let Some((chance, said)) = found {
            sum += if chance > 0.0 { chance } else { FLOOR.into() }.ln();
            visit(Surprise { spot, chance, said });
        }
    };
    for segment in episodes {
        let (episode, (origin, seen)) = (segment.episode, segment.origin.split());
        let mut belief = if let Origin::Given(given) = origin { given } else { model.start() }.clone();
        note(seen.and_then(|seen| sense(model, &mut belief, seen)), Spot::Start(episode));
        let mut evidence = segment.evidence.iter().filter(|_| answers).peekable();
        for position in 0..=segment.moves.len() {
            let said = evidence.next_if(|known| known.0 == position);
            note(said.map(|said| hear(&mut belief, states, &said.1)), Spot::Answer(episode, position as u32));
            if let Some(step) = segment.moves.get(position) {
                filter.predict(model, &mut belief, step.action);
                note(sense(model, &mut belief, step), Spot::Step(episode, position as u32));
                ln_densities += read_gauges(model, &mut belief, step);
            }
        }
    }
    sum + ln_densities
}

/// Bayes' rule for a step's numbers, whose log density it returns.
fn read_gauges(model: &Model, belief: &mut Belief, step: &Move) -> f64 {
    let read = |&(sensor, number): &(usize, f64)| {
        let gauge = model.gauges().iter().find(|gauge| gauge.sensor == sensor)?;
        Some(belief.condition(|state| gauge.densities(&gauge.error, state, number).iter().sum()).ln())
    };
    step.numbers().iter().filter_map(read).sum()
}

fn sense(model: &Model, belief: &mut Belief, step: &Move) -> Option<(f64, Said)> {
    let (table, spaces) = (model.observations(), model.spaces());
    let (row, states) = (|state| spaces.row(step.action, state), spaces.states.count());
    let (chance, seen) = match &step.percept {
        Percept::Missing | Percept::Read(_) => return None,
        Percept::Seen(seen) => (condition(belief, states, |state| table.probability(row(state), seen.0)), Some(*seen)),
        Percept::Soft(soft) => {
            let likelihood = |state| table.row(row(state)).map(|(z, p)| p * f64::from(soft.of(Observation(z)))).sum();
            (condition(belief, states, likelihood), None)
        }
    };
    Some((chance, Said::Sensed(step.action, seen)))
}

fn hear(belief: &mut Belief, states: usize, evidence: &Evidence) -> (f64, Said) {
    let only = if let [(state, _)] = evidence.named[..] { Some(state) } else { None };
    (condition(belief, states, |state| evidence.likelihood(state).into()), Said::State(only))
}

/// Bayes' rule. After something impossible the belief starts afresh from the states that allow it,
/// so that one bad row is not blamed on all that follow.
fn condition(belief: &mut Belief, states: usize, likelihood: impl Fn(State) -> f64) -> f64 {
    let chance = belief.condition(&likelihood);
    if chance == 0.0
        && let Some(afresh) =
            Belief::from_weights((0..states as u32).map(|state| (State(state), likelihood(State(state)))))
    {
        *belief = afresh;
    }
    chance
}
