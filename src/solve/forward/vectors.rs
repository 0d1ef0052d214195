//! Alpha vectors that hold values only on the states of the belief that they were made for.

use crate::pomdp::{Action, Element, State};

/// The vectors are pruned when their entries have grown by half, and not below this many.
const FEWEST_PRUNED: usize = 40_000;

struct Vector {
    action: Action,
    /// How far it is above its action's floor. In all other states it is at the floor.
    entries: Vec<(State, f32)>,
    /// Whether it has been the best at any belief since the last pruning.
    used: bool,
}

/// A first action, and the vector that says what follows. With none, the blind policy does.
#[derive(Clone, Copy)]
pub struct Pick {
    pub action: Action,
    vector: Option<u32>,
}

pub struct Vectors {
    /// By action and state: the value of taking that action, and then following the blind policy.
    floors: Vec<Vec<f32>>,
    all: Vec<Vector>,
    /// An inverted index: the vectors that have an entry for each state.
    by_state: Vec<Vec<(u32, f32)>>,
    /// Scratch space, with the scores all zero between calls.
    scores: Vec<f32>,
    touched: Vec<u32>,
    bases: Vec<f32>,
    pub entries: usize,
    pruned_at: usize,
    /// The entries read so far, which measures work without a clock.
    pub ticks: u64,
}

impl Vectors {
    pub fn new(floors: Vec<Vec<f32>>) -> Self {
        let (by_state, bases) = (vec![Vec::new(); floors[0].len()], vec![0.0; floors.len()]);
        let (all, scores, touched) = (Vec::new(), Vec::new(), Vec::new());
        Self { floors, all, by_state, scores, touched, bases, entries: 0, pruned_at: 0, ticks: 0 }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn floor(&self, action: Action, state: State) -> f32 {
        self.floors[action.index()][state.index()]
    }

    /// What a pick is worth above its action's floor, in the states where that is anything.
    pub fn above_floor(&self, pick: Pick) -> &[(State, f32)] {
        pick.vector.map_or(&[], |vector| &self.all[vector as usize].entries)
    }

    /// The best pick for states with weights on any scale, and its weighted value.
    pub fn best(&mut self, weights: &[(State, f32)]) -> (Pick, f32) {
        let mut best = (Pick { action: Action(0), vector: None }, f32::MIN);
        for (action, (base, floors)) in self.bases.iter_mut().zip(&self.floors).enumerate() {
            *base = weights.iter().map(|&(state, p)| p * floors[state.index()]).sum();
            if *base > best.1 {
                best = (Pick { action: Action::new(action), vector: None }, *base);
            }
        }
        for &(state, p) in weights {
            let entries = &self.by_state[state.index()];
            self.ticks += (entries.len() + 2 * self.bases.len()) as u64;
            for &(vector, value) in entries {
                let score = &mut self.scores[vector as usize];
                if *score == 0.0 {
                    self.touched.push(vector);
                }
                *score += p * value;
            }
        }
        for vector in self.touched.drain(..) {
            let action = self.all[vector as usize].action;
            let value = self.bases[action.index()] + std::mem::take(&mut self.scores[vector as usize]);
            if value > best.1 {
                best = (Pick { action, vector: Some(vector) }, value);
            }
        }
        best.0.vector.into_iter().for_each(|vector| self.all[vector as usize].used = true);
        best
    }

    /// Adds a vector. The one that it has `beaten` counts as unused until it is the best somewhere again.
    pub fn push(&mut self, action: Action, entries: Vec<(State, f32)>, beaten: Pick) {
        beaten.vector.into_iter().for_each(|vector| self.all[vector as usize].used = false);
        self.insert(Vector { action, entries, used: true });
    }

    fn insert(&mut self, vector: Vector) {
        let number = self.all.len() as u32;
        vector.entries.iter().for_each(|&(state, value)| self.by_state[state.index()].push((number, value)));
        self.entries += vector.entries.len();
        self.all.push(vector);
        self.scores.push(0.0);
    }

    /// Drops the vectors that have gone unused, once there are many. All picks are void afterwards.
    pub fn prune(&mut self) {
        if self.entries < (self.pruned_at * 3 / 2).max(FEWEST_PRUNED) {
            return;
        }
        self.by_state.iter_mut().for_each(Vec::clear);
        self.scores.clear();
        self.entries = 0;
        for vector in std::mem::take(&mut self.all).into_iter().filter(|vector| vector.used) {
            self.insert(Vector { used: false, ..vector });
        }
        self.pruned_at = self.entries;
    }
}
