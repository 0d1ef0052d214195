//! Checks what a controller or an oracle reports, whether by request or in a history file.

use std::collections::BTreeMap;

use super::json::{Weights, each, member};
use super::sensors::{self, ReadingSpec};
use crate::learn::{Answer, Likelihoods, Percept, Readings};
use crate::pomdp::{Belief, Element, Fault, Faults, Reading, Space, Spaces, sum_of_distribution};

/// Sources that may answer for one step.
pub const MOST_SOURCES: usize = 32;

/// A start belief. Faults point under `/start`.
pub fn belief(spaces: &Spaces, start: &Weights) -> Result<Belief, Faults> {
    let weights = by_element(&spaces.states, start, "/start")?;
    sum_of_distribution(weights.iter().map(|entry| entry.1))
        .map_err(|cause| Fault::at("/start", format!("the start belief {cause}")))?;
    Ok(Belief::from_weights(weights).expect("a distribution has a positive weight"))
}

/// What the sensors gave: an observation, a recogniser's likelihoods, or nothing.
pub fn percept(
    spaces: &Spaces,
    observation: Option<&str>,
    likelihoods: Option<&Weights>,
    other_likelihood: Option<f64>,
) -> Result<Percept, Faults> {
    let refuse = |pointer, message| Err(Fault::at(pointer, message).into());
    match (observation, likelihoods, other_likelihood) {
        (Some(_), Some(_), _) => refuse("/likelihoods", "give an observation or likelihoods, not both"),
        (_, None, Some(_)) => refuse("/other_likelihood", "other_likelihood goes only with likelihoods"),
        (None, None, None) => Ok(Percept::Missing),
        (Some(name), None, None) => {
            Ok(Percept::Seen(spaces.observations.find(name).map_err(|cause| Fault::at("/observation", cause))?))
        }
        (None, Some(likelihoods), other) => {
            let listed = by_element(&spaces.observations, likelihoods, "/likelihoods")?;
            let other = other.unwrap_or(0.0);
            if !is_weight(other) {
                return refuse("/other_likelihood", "a likelihood must be finite and not negative");
            }
            let some_unlisted = listed.len() < spaces.observations.count();
            if !(listed.iter().any(|entry| entry.1 > 0.0) || some_unlisted && other > 0.0) {
                return refuse("/likelihoods", "at least one observation needs a likelihood above 0");
            }
            Ok(Percept::Soft(Box::new(Likelihoods { listed, other })))
        }
    }
}

/// An oracle's answer: one state, or a set that holds the state.
pub fn answer(
    spaces: &Spaces,
    state: Option<&str>,
    states: Option<&[String]>,
    reliability: Option<f64>,
) -> Result<Answer, Faults> {
    let mut faults = Faults::default();
    let mut found = Vec::new();
    match (state, states) {
        (Some(name), None) => found.extend(faults.note(spaces.states.find(name).map_err(|c| Fault::at("/state", c)))),
        (None, Some(names @ [_, ..])) => found.extend(each(&mut faults, names, |at, name| {
            spaces.states.find(name).map_err(|cause| Fault::at(format!("/states/{at}"), cause))
        })),
        (None, Some([])) => faults.push(Fault::at("/states", "an answer needs at least one state")),
        (None, None) => faults.push(Fault::at("/state", "an answer needs a state, states or an action")),
        (Some(_), Some(_)) => faults.push(Fault::at("/states", "give a state or states, not both")),
    }
    check_reliability(&mut faults, reliability);
    found.sort_unstable();
    found.dedup();
    faults.or(Answer { states: found, action: None, reliability })
}

/// Adds a report's readings to its [`percept`]. Only numbers may go with an observation.
pub fn with_readings(
    spaces: &Spaces,
    percept: Percept,
    readings: Option<&BTreeMap<String, ReadingSpec>>,
) -> Result<Percept, Faults> {
    let readings = readings.map(|given| sensors::readings(spaces, given)).transpose()?;
    let Some(readings) = readings.filter(|readings| !readings.values.is_empty()) else { return Ok(percept) };
    let only_numbers = readings.values.iter().all(|own| matches!(own.1, Reading::Number(_)));
    match percept {
        Percept::Missing => Ok(Percept::Read(Box::new(readings))),
        Percept::Seen(seen) if only_numbers => {
            Ok(Percept::Read(Box::new(Readings { observation: Some(seen), ..readings })))
        }
        Percept::Seen(_) => {
            Err(Fault::at("/readings", "give an observation or its sensors' outcomes, not both").into())
        }
        Percept::Soft(_) | Percept::Read(_) => {
            Err(Fault::at("/readings", "give likelihoods or readings, not both").into())
        }
    }
}

/// An oracle's answer that gives the action it would have taken.
pub fn action_answer(spaces: &Spaces, action: &str, reliability: Option<f64>) -> Result<Answer, Faults> {
    let mut faults = Faults::default();
    let action = faults.note(spaces.actions.find(action).map_err(|cause| Fault::at("/action", cause)));
    check_reliability(&mut faults, reliability);
    faults.or(Answer { states: Vec::new(), action, reliability })
}

fn check_reliability(faults: &mut Faults, reliability: Option<f64>) {
    if reliability.is_some_and(|chance| !(chance > 0.0 && chance <= 1.0)) {
        faults.push(Fault::at("/reliability", "reliability must be above 0 and at most 1"));
    }
}

/// The inverse of looking names up.
pub fn by_name<E: Element>(space: &Space<E>, weights: impl IntoIterator<Item = (E, f64)>) -> Weights {
    Weights(weights.into_iter().map(|(element, weight)| (space.name(element).to_owned(), weight)).collect())
}

fn by_element<E: Element>(space: &Space<E>, weights: &Weights, pointer: &str) -> Result<Vec<(E, f64)>, Faults> {
    let mut faults = Faults::default();
    let mut seen = foldhash::HashSet::default();
    let found = each(&mut faults, &weights.0, |_, (name, weight)| {
        let checked = space.find(name).and_then(|element| match seen.insert(element.index()) {
            false => Err(format!("{name:?} is given twice")),
            true if !is_weight(*weight) => Err(format!("{name:?} has {weight}, but must be finite and not negative")),
            true => Ok((element, *weight)),
        });
        checked.map_err(|cause| Fault::at(member(pointer, name), cause))
    });
    faults.or(found)
}

fn is_weight(weight: f64) -> bool {
    weight >= 0.0 && weight.is_finite()
}
