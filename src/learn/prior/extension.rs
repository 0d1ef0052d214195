//! What the Gibbs sampler learns besides the Dirichlets that the user gave.
//!
//! An open row has a *leak*: a Dirichlet over "one of the row's own outcomes" and each outcome that
//! the row rules out. The *fidelity* is how often reported rewards follow the model's.

use std::sync::OnceLock;

use super::{Dirichlet, Prior, RewardLevels, RowKey, numbered};
use crate::pomdp::{Element, Model, State};

/// With at most this many states or observations, a row may leak to any of them.
const NARROW: usize = 64;
/// Otherwise it may leak to at most this many, near those that it has.
const NEARBY: usize = 12;
/// A table whose leaks would have more cells than this has none, since every sweep visits them all.
const MOST_CELLS: usize = 200_000;
/// A leak's counts before its hyperparameters are drawn: shut.
const SHUT: f64 = 1e-9;
/// The fidelity's counts: reports mostly follow the model, and may not.
const FIDELITY: [f64; 2] = [1.8, 0.2];

#[derive(Debug)]
pub struct Leak {
    pub key: RowKey,
    pub dirichlet: usize,
    /// Where each component after the first leads.
    pub outcomes: Vec<u32>,
}

#[derive(Debug, Default)]
pub struct Extension {
    pub leaks: Vec<Leak>,
    pub rewards: RewardLevels,
}

impl Prior {
    /// This prior with leaks and the fidelity. They come after its own Dirichlets, which keep their numbers.
    pub(in crate::learn) fn extended(&self) -> &Self {
        self.extended.get_or_init(|| {
            let (mut dirichlets, mut leaks) = (self.dirichlets.clone(), Vec::new());
            for table in self.open.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
                for (key, outcomes) in self.overlookable(table) {
                    let counts = [1.0].into_iter().chain(outcomes.iter().map(|_| SHUT)).collect();
                    leaks.push(Leak { key, dirichlet: dirichlets.len(), outcomes });
                    dirichlets.push(Dirichlet { counts, ..Dirichlet::default() });
                }
            }
            let rewards = RewardLevels::of(&self.mean);
            dirichlets.extend(rewards.any().then(|| Dirichlet { counts: FIDELITY.into(), ..Dirichlet::default() }));
            let (extension, guessed_rewards) = (Extension { leaks, rewards }, self.guessed_rewards.clone());
            if !extension.leaks.is_empty() {
                return Box::new(Self {
                    guessed_rewards,
                    ..Self::build(&self.mean, dirichlets, self.rows.clone(), extension)
                });
            }
            // With no leaks the cells are the same, and are shared.
            let (offsets, counts, owners) = numbered(&dirichlets);
            Box::new(Self {
                dirichlets,
                rows: self.rows.clone(),
                offsets,
                counts,
                owners,
                mean: self.mean.clone(),
                start: self.start.clone(),
                terms: self.terms.clone(),
                open: Vec::new(),
                guessed_rewards,
                extension,
                layout: OnceLock::new(),
                hierarchy: OnceLock::new(),
                exchangeable: OnceLock::new(),
                extended: OnceLock::new(),
            })
        })
    }

    /// The outcomes that each open row of one table may gain.
    fn overlookable(&self, rows: &[RowKey]) -> Vec<(RowKey, Vec<u32>)> {
        let spaces = self.mean.spaces();
        let width = match rows[0] {
            RowKey::Transition(..) => spaces.states.count(),
            RowKey::Observation(..) => spaces.observations.count(),
            RowKey::Start => return Vec::new(),
        };
        let anywhere = width <= NARROW && rows.len() * width <= MOST_CELLS;
        if !anywhere && rows.len() * NEARBY > MOST_CELLS {
            return Vec::new();
        }
        let of_row = |&key: &RowKey| {
            let own: Vec<u32> = self.outcomes(key).map(|cell| cell.0).collect();
            let tried = if anywhere { (0..width as u32).collect() } else { nearby(&self.mean, key) };
            let mut outcomes = Vec::new();
            for outcome in tried.into_iter().filter(|outcome| own.binary_search(outcome).is_err()) {
                if !outcomes.contains(&outcome) && (anywhere || outcomes.len() < NEARBY) {
                    outcomes.push(outcome);
                }
            }
            (key, outcomes)
        };
        rows.iter().map(of_row).filter(|row| !row.1.is_empty()).collect()
    }

    pub(in crate::learn) fn leaks(&self) -> &[Leak] {
        &self.extension.leaks
    }

    pub(in crate::learn) fn reward_levels(&self) -> &RewardLevels {
        &self.extension.rewards
    }

    /// The fidelity's first component, for a report that follows the model. The next is for one that does not.
    #[inline]
    pub(in crate::learn) fn fidelity(&self) -> Option<usize> {
        self.extension.rewards.any().then(|| self.counts.len() - 2)
    }

    /// The number of Dirichlets that the user gave.
    pub(in crate::learn) fn given(&self) -> usize {
        self.dirichlets.len() - self.extension.leaks.len() - usize::from(self.extension.rewards.any())
    }

    /// Shuts the leaks to unlikely outcomes, which keeps the models that are solved as sparse as the guess.
    pub(in crate::learn) fn shut_leaks(&self, theta: &mut [f64]) {
        const LEAST: f64 = 0.002;
        for leak in self.leaks() {
            let group = self.group(leak.dirichlet);
            for component in group.start + 1..group.end {
                if theta[component] >= LEAST {
                    continue;
                }
                theta[group.start] += std::mem::take(&mut theta[component]);
            }
        }
    }
}

/// Outcomes that a designer may well have overlooked, likeliest first. A move may fail, go as
/// another action's does, or overshoot. A sensor may read as it does in a neighbouring state.
fn nearby(model: &Model, key: RowKey) -> Vec<u32> {
    let spaces = model.spaces();
    let next = |action, state| model.transitions().row(spaces.row(action, state)).take(NEARBY).map(|cell| cell.0);
    let around = |state| spaces.actions.iter().flat_map(move |action| next(action, state));
    match key {
        RowKey::Transition(action, state) => {
            let beyond = next(action, state).flat_map(|there| next(action, State(there)));
            [state.index() as u32].into_iter().chain(around(state)).chain(beyond).collect()
        }
        RowKey::Observation(action, state) => {
            let readings = |there| model.observations().row(spaces.row(action, State(there))).take(NEARBY);
            around(state).flat_map(readings).map(|cell| cell.0).collect()
        }
        RowKey::Start => Vec::new(),
    }
}
