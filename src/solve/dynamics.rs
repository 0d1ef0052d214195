//! A model's tables, laid out for the solvers: one [`Step`] for each block and action.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::blocks::Blocks;
use super::simd::add_product;
use super::strips::{Strip, Transitions};
use crate::pomdp::{Action, Element, Model, State, Table};

/// A strip of likelihoods bridges this many zeros: multiplying them is cheaper than starting another.
const LONGEST_GAP: u32 = 6;

/// A block that a step can lead to.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub block: usize,
    /// Its part of the states ahead.
    pub ahead: Range<usize>,
}

/// One action, from one block. The states *ahead* are the places of its targets, end to end.
pub struct Step<'a> {
    /// From places to states ahead. Steps that move alike share them.
    pub transitions: Arc<Transitions<'a>>,
    /// By place.
    pub rewards: Cow<'a, [f64]>,
    pub targets: Vec<Target>,
    /// The number of each branch's target.
    branches: Vec<u32>,
    /// O(s′, z) over the states ahead, ordered by branch.
    likelihoods: Vec<Strip>,
    numbers: Vec<f64>,
    discount: f64,
}

pub struct Dynamics<'a> {
    pub model: &'a Model,
    pub blocks: Arc<Blocks>,
    /// The most states ahead of any step.
    pub widest: usize,
    steps: Vec<Step<'a>>,
}

impl<'a> Dynamics<'a> {
    /// With the whole model as one block, places are states, and branches are observations.
    pub fn new(model: &'a Model) -> Self {
        Self::within(model, Arc::new(Blocks::whole(model.spaces().states.count())))
    }

    pub fn within(model: &'a Model, blocks: Arc<Blocks>) -> Self {
        let observations = model.spaces().observations.count();
        let (known, branch_of, columns) = (HashMap::default(), vec![None; observations], Vec::new());
        let mut builder = Builder { model, blocks: &blocks, known, branch_of, columns };
        let keys =
            (0..blocks.count()).flat_map(|block| model.spaces().actions.iter().map(move |action| (block, action)));
        let steps: Vec<Step> = keys.map(|(block, action)| builder.step(block, action)).collect();
        Self { model, widest: steps.iter().map(Step::reach).max().unwrap_or(0), blocks, steps }
    }

    #[inline(always)]
    pub fn step(&self, block: usize, action: Action) -> &Step<'a> {
        &self.steps[block * self.model.spaces().actions.count() + action.index()]
    }

    /// By block and then action.
    pub fn steps(&self) -> &[Step<'a>] {
        &self.steps
    }
}

impl Step<'_> {
    /// The number of states ahead.
    #[inline(always)]
    pub fn reach(&self) -> usize {
        self.targets[self.targets.len() - 1].ahead.end
    }

    /// Whether both send any belief to the same states.
    pub fn moves_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.transitions, &other.transitions) && self.targets == other.targets
    }

    pub fn branches(&self) -> usize {
        self.branches.len()
    }

    #[inline(always)]
    pub fn target(&self, branch: u32) -> &Target {
        &self.targets[self.branches[branch as usize] as usize]
    }

    /// A strip of likelihoods, as places in its target.
    #[inline(always)]
    pub fn places(&self, strip: &Strip) -> Range<usize> {
        let (states, first) = (strip.states(), self.target(strip.key).ahead.start);
        states.start - first..states.end - first
    }

    /// The strips of observation probabilities, with their numbers.
    #[inline(always)]
    pub fn likelihoods(&self) -> impl Iterator<Item = (&Strip, &[f64])> {
        self.likelihoods.iter().map(|strip| (strip, strip.numbers(&self.numbers)))
    }

    /// The work of one [`Step::back_up`].
    pub fn ticks(&self) -> usize {
        20 + self.rewards.len() / 2 + self.numbers.len() / 3 + 8 * self.likelihoods.len() + self.transitions.ticks()
    }

    /// α(s) = R(s) + γ Σ T(s, s′) Σ O(s′, z) α_z(s′), where `successor(z)` starts with α_z.
    #[inline(always)]
    pub fn back_up<'v>(&self, successor: impl Fn(u32) -> &'v [f64], scratch: &mut [f64], alpha: &mut [f64]) {
        let ahead = &mut scratch[..self.reach()];
        ahead.fill(0.0);
        for (strip, likelihoods) in self.likelihoods() {
            add_product(&mut ahead[strip.states()], likelihoods, &successor(strip.key)[self.places(strip)]);
        }
        self.look_ahead(ahead, alpha);
    }

    /// α(s) = R(s) + γ Σ T(s, s′) ahead(s′)
    #[inline(always)]
    pub fn look_ahead(&self, ahead: &[f64], alpha: &mut [f64]) {
        self.transitions.expect(ahead, alpha);
        for (value, reward) in alpha.iter_mut().zip(&*self.rewards) {
            *value = reward + self.discount * *value;
        }
    }
}

struct Builder<'a, 'b> {
    model: &'a Model,
    blocks: &'b Blocks,
    /// The transitions built so far, by a hash of their numbers.
    known: HashMap<u64, Arc<Transitions<'a>>>,
    /// Scratch space: each observation's branch into one target, and each branch's likelihoods.
    branch_of: Vec<Option<u32>>,
    columns: Vec<Vec<(u32, f64)>>,
}

impl<'a> Builder<'a, '_> {
    fn step(&mut self, block: usize, action: Action) -> Step<'a> {
        let (model, blocks) = (self.model, self.blocks);
        let outcomes: Vec<(usize, u32)> = match blocks.is_whole() {
            true => model.spaces().observations.iter().map(|observation| (0, observation.0)).collect(),
            false => {
                blocks.outcomes(block, action).iter().map(|next| (next.block as usize, next.observation)).collect()
            }
        };
        let (mut targets, mut branches) = (Vec::<Target>::new(), Vec::new());
        let (mut likelihoods, mut numbers) = (Vec::new(), Vec::new());
        for same in outcomes.chunk_by(|a, b| a.0 == b.0) {
            let first = targets.last().map_or(0, |target| target.ahead.end);
            let target = Target { block: same[0].0, ahead: first..first + blocks.size(same[0].0) };
            for column in self.columns(action, &target, same) {
                for cells in column.chunk_by(|a, b| b.0 - a.0 <= LONGEST_GAP + 1) {
                    likelihoods.push(Strip::new(branches.len() as u32, cells.iter().copied(), &mut numbers));
                }
                branches.push(targets.len() as u32);
            }
            targets.push(target);
        }
        let (all, mut members) = (model.expected_rewards(action), blocks.members(block).map(State::index));
        let (first, last) = (members.clone().next().unwrap_or(0), members.clone().last().unwrap_or(0));
        let rewards = match last + 1 - first == members.len() {
            true => Cow::Borrowed(&all[first..=last]),
            false => members.by_ref().map(|state| all[state]).collect(),
        };
        let transitions = self.transitions(block, action, &targets);
        Step { transitions, rewards, targets, branches, likelihoods, numbers, discount: model.discount() }
    }

    /// The likelihoods over a target's states of each of the outcomes that lead to it.
    fn columns(&mut self, action: Action, target: &Target, outcomes: &[(usize, u32)]) -> &[Vec<(u32, f64)>] {
        self.columns.resize(self.columns.len().max(outcomes.len()), Vec::new());
        self.columns[..outcomes.len()].iter_mut().for_each(Vec::clear);
        (0..).zip(outcomes).for_each(|(at, outcome)| self.branch_of[outcome.1 as usize] = Some(at));
        let first_row = self.model.spaces().row(action, State(0));
        for (ahead, state) in (target.ahead.start as u32..).zip(self.blocks.members(target.block)) {
            for (observation, p) in self.model.observations().row(first_row + state.index()) {
                if let Some(at) = self.branch_of[observation as usize] {
                    self.columns[at as usize].push((ahead, p));
                }
            }
        }
        outcomes.iter().for_each(|outcome| self.branch_of[outcome.1 as usize] = None);
        &self.columns[..outcomes.len()]
    }

    fn transitions(&mut self, block: usize, action: Action, targets: &[Target]) -> Arc<Transitions<'a>> {
        let (all, blocks, size) = (self.model.transitions(), self.blocks, self.blocks.size(block));
        let first_row = self.model.spaces().row(action, State(0));
        if blocks.is_whole() {
            return Arc::new(Transitions::new(Cow::Borrowed(all), first_row..first_row + size));
        }
        let ahead = |(next, p): (u32, f64)| {
            let (block, place) = blocks.home(State(next)).expect("blocks hold all that follows them");
            ((targets[targets.partition_point(|target| target.block < block)].ahead.start + place) as u32, p)
        };
        let (mut table, mut row, mut hasher) =
            (Table::builder(size, size), Vec::new(), FixedState::default().build_hasher());
        for state in blocks.members(block) {
            row.extend(all.row(first_row + state.index()).map(ahead));
            if targets.len() > 1 {
                row.sort_unstable_by_key(|cell| cell.0);
            }
            row.iter().for_each(|cell| hasher.write_u64(cell.1.to_bits() ^ u64::from(cell.0)));
            table.push_ascending(row.drain(..));
        }
        let (table, hash) = (table.finish(), hasher.finish());
        if let Some(same) = self.known.get(&hash).filter(|known| *known.table == table) {
            return same.clone();
        }
        let transitions = Arc::new(Transitions::new(Cow::Owned(table), 0..size));
        self.known.insert(hash, transitions.clone());
        transitions
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::pomdp::{Belief, Draft, Filter, Rewards, Space, Spaces};

    /// Rows that are dense, banded, scattered or a mix of these.
    fn table(rng: &mut impl RngExt, rows: u32, outcomes: u32) -> Table {
        let (style, shift) = (rng.random_range(0..4), rng.random_range(0..outcomes));
        Table::from_rows((0..rows).map(|row| {
            let cells: Vec<u32> = match if style == 3 { rng.random_range(0..3) } else { style } {
                0 => (0..outcomes).map(|_| rng.random_range(0..outcomes)).collect(),
                1 => vec![(row + shift) % outcomes, row % outcomes, row % outcomes],
                _ => (0..3).map(|_| rng.random_range(0..outcomes)).collect(),
            };
            let p = 1.0 / cells.len() as f64;
            cells.into_iter().map(move |outcome| (outcome, p))
        }))
    }

    #[test]
    fn strips_multiply_as_the_tables_do() {
        let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(4);
        for _ in 0..100 {
            let (states, seen) = (rng.random_range(1..60u32), rng.random_range(1..20u32));
            let count = states as usize;
            let spaces = Spaces::new(
                Space::counted(count).unwrap(),
                Space::counted(1).unwrap(),
                Space::counted(seen as usize).unwrap(),
            );
            let (transitions, observations) = (table(rng, states, states), table(rng, states, seen));
            let start = vec![1.0 / count as f64; count];
            let model = Draft { spaces, discount: 0.5, start, transitions, observations, rewards: Rewards::default() }
                .check()
                .unwrap();
            let (dynamics, mut ahead, mut alpha) = (Dynamics::new(&model), vec![0.0; count], vec![0.0; count]);

            let mut belief = Belief::uniform(count);
            let (reached, _) =
                dynamics.step(0, Action(0)).transitions.predict(belief.entries().iter().copied(), &mut ahead);
            Filter::new(count).predict(&model, &mut belief, Action(0));
            assert!(
                belief
                    .entries()
                    .iter()
                    .all(|&(s, p)| reached.contains(&s.index()) && (ahead[s.index()] - p).abs() < 1e-12)
            );

            let successors: Vec<Vec<f64>> = (0..seen).map(|_| (0..count).map(|_| rng.random()).collect()).collect();
            dynamics.step(0, Action(0)).back_up(|z| &successors[z as usize], &mut ahead, &mut alpha);
            let on_reaching = |next: usize| {
                model.observations().row(next).map(|(z, p)| p * successors[z as usize][next]).sum::<f64>()
            };
            for (state, value) in alpha.into_iter().enumerate() {
                let plain: f64 = model.transitions().row(state).map(|(next, p)| p * on_reaching(next as usize)).sum();
                assert!((value - 0.5 * plain).abs() < 1e-12);
            }
        }
    }
}
