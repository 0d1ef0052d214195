//! How informative a recogniser is, so that plans do not count on seeing the observation itself.
//!
//! Its outputs are sorted into classes: by the observation that they favour, and by how strongly. The
//! chance of each class given the true observation follows from the reported likelihoods alone. A plan
//! sees the class. That is a little less than the filter sees, so values err on the low side.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::learn::data::{Move, Percept, Segment};
use crate::pomdp::{Element, Model, Space, Table};

/// The levels of confidence.
const LEVELS: u32 = 4;
/// The latest steps of each action that are read.
const MOST_STEPS: usize = 1_500;
/// An observation's row has this many counts more, spread as those of all observations are.
const POOLED: f64 = 4.0;
/// Rarer classes are left out of a row, which keeps plans sparse.
const LEAST_CHANCE: f64 = 0.002;

/// For each true observation that has been in question, the chance of each class.
type Channel = BTreeMap<u32, Vec<(u32, f64)>>;

/// By action. Empty if no step has had likelihoods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recogniser(Vec<Channel>);

impl Recogniser {
    pub fn fit(model: &Model, segments: &[&Segment]) -> Self {
        let steps = || segments.iter().flat_map(|segment| &segment.moves[segment.counted.clone()]);
        let is_soft = |step: &Move| {
            matches!(step.percept, Percept::Soft(_)) && !step.extra.as_ref().is_some_and(|own| own.is_partial)
        };
        if !steps().any(is_soft) {
            return Self::default();
        }
        let observations = model.spaces().observations.count();
        let output = |step: &Move| match &step.percept {
            Percept::Soft(soft) if is_soft(step) => {
                Some(soft.weights(observations).map(|(z, l)| (z.0, l.into())).collect())
            }
            Percept::Seen(seen) => Some(vec![(seen.0, 1.0)]),
            _ => None,
        };
        let of_action = |action| {
            let outputs = steps().filter(|step| step.action == action).filter_map(output);
            channel(&outputs.take(MOST_STEPS.min(1 + 2_000_000 / observations)).collect::<Vec<_>>(), observations)
        };
        Self(model.spaces().actions.iter().map(of_action).collect())
    }

    /// The model in which classes are observed.
    pub fn apply(&self, model: Model) -> Model {
        if self.0.is_empty() {
            return model;
        }
        let spaces = model.spaces();
        let table = Table::from_rows((0..spaces.rows()).map(|row| {
            let channel = &self.0[spaces.row_key(row).0.index()];
            let classes = move |(seen, p): (u32, f64)| match channel.get(&seen) {
                Some(classes) => classes.iter().map(|&(class, q)| (class, p * q)).collect(),
                None => vec![(seen * LEVELS + LEVELS - 1, p)],
            };
            model.observations().row(row).flat_map(classes)
        }));
        let named = |name| (1..=LEVELS).map(move |level| format!("{name}~{level}"));
        let classes = Space::named(spaces.observations.names().iter().flat_map(named)).expect("the names differ");
        model.with_observations(classes, table)
    }
}

/// From the likelihoods that each step had.
fn channel(outputs: &[Vec<(u32, f64)>], observations: usize) -> Channel {
    if outputs.iter().all(|output| output.len() == 1) {
        return Channel::new();
    }
    let favourite = |output: &Vec<(u32, f64)>| {
        let &(seen, likelihood) = output.iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("one is positive");
        (seen, likelihood / output.iter().map(|own| own.1).sum::<f64>())
    };
    let mut confidences: Vec<f64> = outputs.iter().map(|output| favourite(output).1).collect();
    confidences.sort_by(f64::total_cmp);
    let edge = |level: u32| confidences[level as usize * outputs.len() / LEVELS as usize];
    let class = |(seen, confidence): (u32, f64)| {
        seen * LEVELS + (1..LEVELS).filter(|&level| confidence >= edge(level)).count() as u32
    };

    // EM for how often each observation is the true one, which makes likelihoods into chances.
    let (mut frequencies, mut counts) = (vec![1.0; observations], BTreeMap::new());
    for _ in 0..8 {
        counts.clear();
        let mut next = vec![0.1; observations];
        for output in outputs {
            let total: f64 = output.iter().map(|&(seen, likelihood)| frequencies[seen as usize] * likelihood).sum();
            let class = class(favourite(output));
            for &(seen, likelihood) in output {
                let chance = frequencies[seen as usize] * likelihood / total;
                next[seen as usize] += chance;
                if chance > 0.1 * LEAST_CHANCE {
                    *counts.entry((seen, class)).or_insert(0.0) += chance;
                }
            }
        }
        frequencies = next;
    }
    // Over all observations: how often the favourite is right at each level, and how often each class is wrong.
    let (mut right, mut wrong) = ([0.0; LEVELS as usize], BTreeMap::<u32, f64>::new());
    for (&(seen, class), &count) in &counts {
        let share = count / outputs.len() as f64;
        *if class / LEVELS == seen {
            &mut right[(class % LEVELS) as usize]
        } else {
            wrong.entry(class).or_default()
        } += share;
    }
    let row = |seen: u32| {
        let mistaken = wrong.iter().filter(|own| own.0 / LEVELS != seen).map(|(&class, &share)| (class, share));
        let scale = wrong.values().sum::<f64>() / mistaken.clone().map(|own| own.1).sum::<f64>().max(1e-12);
        let pooled = (seen * LEVELS..).zip(right).chain(mistaken.map(|(class, share)| (class, scale * share)));
        let own = counts.range((seen, 0)..=(seen, u32::MAX)).map(|(&(_, class), &count)| (class, count));
        let mut row: Vec<_> =
            Table::from_rows([own.chain(pooled.map(|(class, share)| (class, POOLED * share)))]).row(0).collect();
        let least = LEAST_CHANCE.min((row.len() as f64).recip()) * row.iter().map(|cell| cell.1).sum::<f64>();
        row.retain(|cell| cell.1 >= least);
        let total: f64 = row.iter().map(|cell| cell.1).sum();
        (seen, row.into_iter().map(|(class, count)| (class, count / total)).collect())
    };
    let seen: std::collections::BTreeSet<u32> = counts.keys().map(|key| key.0).collect();
    seen.into_iter().map(row).collect()
}
