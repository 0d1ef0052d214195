//! Where a prior's cells lie in the blocks that the learners' filter multiplies.
//!
//! Beliefs and rows are cut into blocks of eight states, and a row keeps only the blocks that it
//! touches. That is nearly dense arithmetic on small models, and sparse on large ones.

use std::ops::Range;

use crate::pomdp::{Element, Model, Table};

pub const LANES: usize = 8;
pub type Block = [f32; LANES];

/// Sparse lines of blocks. A *slot* is a lane in the concatenation of all lines' blocks.
#[derive(Debug)]
pub struct Lines {
    offsets: Vec<u32>,
    /// For each kept block, which block of states it is.
    pub positions: Vec<u32>,
    pub slot_of_cell: Vec<u32>,
}

impl Lines {
    /// `cells` gives each cell's line, and its state within the line.
    fn new(lines: usize, cells: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut cells: Vec<_> = cells.enumerate().map(|(cell, (line, state))| (line, state, cell)).collect();
        cells.sort_unstable();
        let (mut offsets, mut positions, mut slot_of_cell) = (vec![0; lines + 1], Vec::new(), vec![0; cells.len()]);
        for block in cells.chunk_by(|a, b| (a.0, a.1 / LANES) == (b.0, b.1 / LANES)) {
            for &(_, state, cell) in block {
                slot_of_cell[cell] = (positions.len() * LANES + state % LANES) as u32;
            }
            positions.push((block[0].1 / LANES) as u32);
            offsets[block[0].0 + 1] += 1;
        }
        accumulate(&mut offsets);
        Self { offsets, positions, slot_of_cell }
    }

    #[inline]
    pub fn blocks(&self, line: usize) -> Range<usize> {
        self.offsets[line] as usize..self.offsets[line + 1] as usize
    }
}

/// One way into a state.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub from: u32,
    pub cell: u32,
    pub slot: u32,
}

/// The arrangement that all models drawn from one prior share.
#[derive(Debug)]
pub struct Layout {
    pub states: usize,
    pub observations: usize,
    /// A line for each action and state, over next states.
    pub moving: Lines,
    /// A line for each action and observation, over states arrived in.
    pub sensing: Lines,
    arrival_offsets: Vec<u32>,
    arrivals: Vec<Arrival>,
}

impl Layout {
    pub fn new(model: &Model) -> Self {
        let spaces = model.spaces();
        let (states, observations) = (spaces.states.count(), spaces.observations.count());
        let moving = Lines::new(spaces.rows(), cells(model.transitions()));
        let by_observation = cells(model.observations()).map(|(row, observation)| {
            let (action, state) = spaces.row_key(row);
            (action.index() * observations + observation, state.index())
        });
        let sensing = Lines::new(spaces.actions.count() * observations, by_observation);

        let mut arrival_offsets = vec![0; spaces.rows() + 1];
        let mut arrivals = Vec::new();
        for (cell, (row, next)) in cells(model.transitions()).enumerate() {
            let (from, into) = (row % states, row - row % states + next);
            arrivals.push((into, Arrival { from: from as u32, cell: cell as u32, slot: moving.slot_of_cell[cell] }));
            arrival_offsets[into + 1] += 1;
        }
        accumulate(&mut arrival_offsets);
        arrivals.sort_by_key(|arrival| arrival.0);
        let arrivals = arrivals.into_iter().map(|arrival| arrival.1).collect();
        Self { states, observations, moving, sensing, arrival_offsets, arrivals }
    }

    /// The blocks in one belief.
    #[inline]
    pub fn width(&self) -> usize {
        self.states.div_ceil(LANES)
    }

    /// The ways into the state of a row, by the row's action.
    #[inline]
    pub fn arrivals(&self, row: usize) -> &[Arrival] {
        &self.arrivals[self.arrival_offsets[row] as usize..self.arrival_offsets[row + 1] as usize]
    }

    /// Roughly the nanoseconds that smoothing one step takes. It sizes work without a clock.
    pub fn step_cost(&self) -> usize {
        let actions = (self.arrival_offsets.len() - 1) / self.states;
        50 + 8 * self.width() + 2 * self.moving.positions.len() / actions
    }
}

/// The row and outcome of each cell.
fn cells(table: &Table) -> impl Iterator<Item = (usize, usize)> {
    (0..table.rows()).flat_map(move |row| table.row(row).map(move |(outcome, _)| (row, outcome as usize)))
}

fn accumulate(counts: &mut [u32]) {
    for at in 1..counts.len() {
        counts[at] += counts[at - 1];
    }
}
