//! Finds a model's blocks.
//!
//! Two states share a block if one history can lead to either. Starting from the start belief, all
//! the states that follow a block's action and observation are merged, and whatever grew is scanned
//! again, until nothing changes. This is a congruence closure, on a union-find forest.

use std::collections::VecDeque;

use super::blocks::{Blocks, Outcome};
use crate::pomdp::{Action, Element, Model, State};

/// With fewer states, whole vectors are quick enough, and each serves every belief.
const FEWEST_STATES: usize = 200;
/// Blocks are used if none has more than one in this many of the states.
const LEAST_SAVING: usize = 4;
/// The most pairs of block and action. Each has tables of its own, of a few hundred bytes at least.
const MOST_STEPS: usize = 400_000;
/// The search gives up after visiting each row this many times, on average. The blocks' tables may
/// likewise hold this many times the model's rows.
const MOST_VISITS: usize = 8;

const NONE: u32 = u32::MAX;

/// The model's blocks, or a single one if they would not pay.
pub fn blocks_of(model: &Model) -> Blocks {
    let states = model.spaces().states.count();
    let found = (states >= FEWEST_STATES).then(|| Closure::new(model).run());
    found.flatten().unwrap_or_else(|| Blocks::whole(states))
}

/// An action, an observation, and one state that they can lead to.
type Exit = (Action, u32, u32);

#[derive(Clone, Default)]
struct Class {
    members: Vec<u32>,
    /// As of the last scan.
    exits: Vec<Exit>,
    is_queued: bool,
}

struct Closure<'a> {
    model: &'a Model,
    /// Each state's class, or [`NONE`] until it is reached. Merging relabels the smaller class.
    labels: Vec<u32>,
    classes: Vec<Class>,
    queue: VecDeque<u32>,
    /// For each observation, a state that the action being scanned has reached with it.
    witnesses: Vec<u32>,
    largest: usize,
}

impl<'a> Closure<'a> {
    fn new(model: &'a Model) -> Self {
        let (labels, witnesses) = (model.spaces().states.count(), model.spaces().observations.count());
        let (labels, witnesses) = (vec![NONE; labels], vec![NONE; witnesses]);
        Self { model, labels, classes: Vec::new(), queue: VecDeque::new(), witnesses, largest: 0 }
    }

    fn run(mut self) -> Option<Blocks> {
        let mut start: Vec<u32> = self.model.start().entries().iter().map(|entry| entry.0.0).collect();
        start.sort_unstable();
        let (exits, mut visits) = (self.scan(&start)?, 0);
        while let Some(label) = self.queue.pop_front() {
            self.classes[label as usize].is_queued = false;
            let members = self.classes[label as usize].members.clone();
            // A class that is merged away during its scan leaves the merged one queued.
            self.classes[label as usize].exits = self.scan(&members)?;
            visits += members.len();
            if visits > MOST_VISITS * self.labels.len() {
                return None;
            }
        }
        self.finish(Class { members: start, exits, is_queued: false })
    }

    /// Merges what follows these states. `None` once a class is too large.
    fn scan(&mut self, members: &[u32]) -> Option<Vec<Exit>> {
        let (model, spaces, mut exits) = (self.model, self.model.spaces(), Vec::<Exit>::new());
        for action in spaces.actions.iter() {
            let (first_row, first_exit) = (spaces.row(action, State(0)), exits.len());
            for &state in members {
                for &next in &model.transitions().outcomes()[model.transitions().cells(first_row + state as usize)] {
                    for &seen in &model.observations().outcomes()[model.observations().cells(first_row + next as usize)]
                    {
                        let witness = self.witnesses[seen as usize];
                        if witness == NONE {
                            self.witnesses[seen as usize] = next;
                            exits.push((action, seen, next));
                            self.reach(next);
                        } else if self.labels[witness as usize] != self.labels[next as usize] {
                            self.merge(self.labels[witness as usize], next);
                        }
                    }
                }
                if self.largest * LEAST_SAVING > self.labels.len() {
                    return None;
                }
            }
            exits[first_exit..].iter().for_each(|exit| self.witnesses[exit.1 as usize] = NONE);
        }
        Some(exits)
    }

    fn reach(&mut self, state: u32) {
        if self.labels[state as usize] == NONE {
            self.classes.push(Class::default());
            self.merge(self.classes.len() as u32 - 1, state);
        }
    }

    /// Puts a state, with its class if it has one, together with the class `label`.
    fn merge(&mut self, mut label: u32, state: u32) {
        let size = |label: u32| self.classes[label as usize].members.len();
        let mut other = self.labels[state as usize];
        if other != NONE && size(other) > size(label) {
            std::mem::swap(&mut label, &mut other);
        }
        let moved = self.classes.get_mut(other as usize).map(|class| std::mem::take(&mut class.members));
        let class = &mut self.classes[label as usize];
        for &state in moved.as_deref().unwrap_or(&[state]) {
            self.labels[state as usize] = label;
            class.members.push(state);
        }
        self.largest = self.largest.max(class.members.len());
        if !std::mem::replace(&mut class.is_queued, true) {
            self.queue.push_back(label);
        }
    }

    /// Numbers the classes in the order in which they were reached.
    fn finish(self, start: Class) -> Option<Blocks> {
        let (spaces, label) = (self.model.spaces(), |state: u32| self.labels[state as usize]);
        let (mut numbers, mut classes) = (Vec::new(), Vec::new());
        for class in self.classes {
            numbers.push(classes.len() as u32);
            classes.extend(Some(class).filter(|class| !class.members.is_empty()));
        }
        let first = label(start.members[0]);
        let has_start_block = first == NONE || start.members.iter().any(|&state| label(state) != first);
        classes.extend(has_start_block.then_some(start));
        if classes.len() * spaces.actions.count() > MOST_STEPS {
            return None;
        }
        let mut outcomes = vec![Vec::new(); classes.len() * spaces.actions.count()];
        for (class, outcomes) in classes.iter_mut().zip(outcomes.chunks_mut(spaces.actions.count())) {
            class.members.sort_unstable();
            for &(action, observation, next) in &class.exits {
                outcomes[action.index()].push(Outcome { block: numbers[label(next) as usize], observation });
            }
        }
        outcomes.iter_mut().for_each(|outcomes| outcomes.sort_unstable());
        let targets = outcomes.iter().flat_map(|outcomes| outcomes.chunk_by(|a, b| a.block == b.block));
        let reach: usize = targets.map(|same| classes[same[0].block as usize].members.len()).sum();
        let sets = classes.into_iter().map(|class| class.members).collect();
        (reach <= MOST_VISITS * spaces.rows())
            .then(|| Blocks::new(spaces.states.count(), sets, has_start_block, outcomes))
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::pomdp::{Belief, Filter};
    use crate::solve::point_based::{Options, solve};
    use crate::solve::samples::random;
    use crate::solve::{evaluate, graph_return};

    #[test]
    fn blocks_are_found_in_any_order_of_states_and_hold_every_belief() {
        for seed in 0..8 {
            let (model, rng) = (random(seed, [5, 3, 2], 40, 0.9), &mut rand_chacha::ChaCha8Rng::seed_from_u64(seed));
            let (blocks, mut filter) = (blocks_of(&model), Filter::new(200));
            assert!(blocks.count() >= 40, "seed {seed}");
            let (mut block, mut belief) = (blocks.localise(model.start()).0, model.start().clone());
            let mut state = belief.draw(rng.random());
            for _ in 0..200 {
                assert!(belief.entries().iter().all(|entry| blocks.place(block, entry.0).is_some()), "seed {seed}");
                let action = Action(rng.random_range(0..3));
                let (next, seen, _) = model.sample(state, action, rng);
                filter.update(&model, &mut belief, action, seen);
                state = next;
                block = blocks.outcomes(block, action)[blocks.branch(block, action, seen.0).unwrap()].block as usize;
            }
        }
        assert!(blocks_of(&random(0, [200, 2, 2], 1, 0.9)).is_whole());
    }

    #[test]
    fn a_policy_on_blocks_is_as_good_as_a_whole_one_and_sound_at_any_belief() {
        for seed in 0..4 {
            let model = random(seed, [5, 3, 2], 40, 0.8);
            let options = Options { work: Some(30_000), threads: 1 + seed as usize / 2, ..Options::default() };
            let (split, whole) = (solve(&model, &Options { coverage: 0.0, ..options }), solve(&model, &options));
            assert!(!split.policy.graph().blocks().is_whole() && whole.policy.graph().blocks().is_whole());
            assert!(whole.lower - 0.02 < split.lower && split.lower < whole.upper, "seed {seed}");
            assert!(whole.lower < split.upper && split.upper < whole.upper + 0.05, "seed {seed}");
            assert!(graph_return(&model, split.policy.graph().clone()).mean >= split.lower);
            let earned = evaluate(&model, &model, &split.policy, 200, seed);
            assert!(earned.mean + 4.0 * earned.error > split.lower, "{earned:?} {}", split.lower);
            let pair = |at: u32| Belief::from_weights([(State(at), 0.9), (State(199 - at), 0.1)]).unwrap();
            for belief in (0..50).map(pair).chain([model.start().clone(), Belief::uniform(200)]) {
                let (action, value) = split.policy.best(&belief);
                assert!((value - split.policy.graph().best(&belief).1).abs() < 1e-4, "seed {seed}");
                assert!(value <= split.policy.action_values(&model, &belief)[action.index()] + 1e-4, "seed {seed}");
            }
        }
    }
}
