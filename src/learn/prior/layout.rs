//! Where a prior's cells lie in the blocks that the learners' filter multiplies.
//!
//! Beliefs and rows are cut into blocks of eight states, and a row keeps only the blocks that it
//! touches. That is nearly dense arithmetic on small models, and sparse on large ones. Blocks that are
//! equal under every θ, as tied rows make them, are stored once.

use std::ops::Range;

use foldhash::HashMap;

use crate::pomdp::{Element, Model, Table};

/// The least probability of anything possible. Three such factors are still a normal `f32`, so the
/// filter never slows down on subnormals, and never rules a state out by underflow.
pub const FLOOR: f32 = 1e-12;

pub const NO_CELL: u32 = u32::MAX;
/// With more states, filters follow only the likely ones, state by state.
const BEAM_STATES: usize = 4_096;

pub const LANES: usize = 8;
pub type Block = [f32; LANES];

/// The blocks of one line that add to the same block of states.
#[derive(Clone, Debug)]
pub struct Run {
    /// Which block of states.
    pub position: u32,
    pub blocks: Range<u32>,
}

/// Sparse lines, each a weighted sum of up to eight rows. A *slot* is a lane in the concatenation
/// of the distinct blocks.
#[derive(Debug)]
pub struct Lines {
    offsets: Vec<u32>,
    runs: Vec<Run>,
    /// For each block: the first slot of the distinct block that it is, plus which of its line's rows it belongs to.
    pub blocks: Vec<u32>,
    /// For each lane of each distinct block, a cell that has its probability, or [`NO_CELL`].
    pub cell_of_slot: Vec<[u32; LANES]>,
    pub slot_of_cell: Vec<u32>,
}

impl Lines {
    /// `cells` gives each cell's line, its row within the line, and its state. `twins` gives
    /// each the first cell that has the same probability under every θ.
    fn new(lines: usize, cells: impl Iterator<Item = (usize, usize, usize)>, twins: &[u32]) -> Self {
        let place = |(cell, (line, row, state))| {
            ([line, state / LANES, row].map(|at| at as u32), (state % LANES) as u8, cell as u32)
        };
        let mut cells: Vec<([u32; 3], u8, u32)> = cells.enumerate().map(place).collect();
        cells.sort_unstable();
        let (mut offsets, mut slot_of_cell) = (vec![0; lines + 1], vec![0; cells.len()]);
        let (mut runs, mut blocks, mut cell_of_slot) = (Vec::new(), Vec::new(), Vec::new());
        let mut distinct = HashMap::default();
        for run in cells.chunk_by(|a, b| a.0[..2] == b.0[..2]) {
            let ([line, position, _], first) = (run[0].0, blocks.len() as u32);
            for block in run.chunk_by(|a, b| a.0 == b.0) {
                let mut lanes = [NO_CELL; LANES];
                block.iter().for_each(|&(_, lane, cell)| lanes[usize::from(lane)] = twins[cell as usize]);
                let slot = *distinct.entry(lanes).or_insert_with(|| {
                    cell_of_slot.push(lanes);
                    ((cell_of_slot.len() - 1) * LANES) as u32
                });
                block.iter().for_each(|&(_, lane, cell)| slot_of_cell[cell as usize] = slot + u32::from(lane));
                blocks.push(slot + block[0].0[2]);
            }
            runs.push(Run { position, blocks: first..blocks.len() as u32 });
            offsets[line as usize + 1] += 1;
        }
        accumulate(&mut offsets);
        Self { offsets, runs, blocks, cell_of_slot, slot_of_cell }
    }

    #[inline(always)]
    pub fn runs(&self, line: usize) -> &[Run] {
        &self.runs[self.offsets[line] as usize..self.offsets[line + 1] as usize]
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
    /// A line for each action and block of states, over next states.
    pub transition: Lines,
    /// A line of one row for each action and observation, over states arrived in.
    pub observation: Lines,
    arrival_offsets: Vec<u32>,
    arrivals: Vec<Arrival>,
}

impl Layout {
    /// `twins` are as in [`Lines`], for the transitions and for the observations.
    pub fn new(model: &Model, twins: [&[u32]; 2]) -> Self {
        let spaces = model.spaces();
        let (states, observations) = (spaces.states.count(), spaces.observations.count());
        let width = states.div_ceil(LANES);
        let by_block = cells(model.transitions()).map(|(row, next)| {
            let (action, state) = spaces.row_key(row);
            (action.index() * width + state.index() / LANES, state.index() % LANES, next)
        });
        let transition = Lines::new(spaces.actions.count() * width, by_block, twins[0]);
        let by_observation = cells(model.observations()).map(|(row, observation)| {
            let (action, state) = spaces.row_key(row);
            (action.index() * observations + observation, 0, state.index())
        });
        let observation = Lines::new(spaces.actions.count() * observations, by_observation, twins[1]);

        let mut arrival_offsets = vec![0; spaces.rows() + 1];
        let into = |row: usize, next: usize| row - row % states + next;
        cells(model.transitions()).for_each(|(row, next)| arrival_offsets[into(row, next) + 1] += 1);
        accumulate(&mut arrival_offsets);
        let mut arrivals = vec![Arrival { from: 0, cell: 0, slot: 0 }; transition.slot_of_cell.len()];
        let mut ends = arrival_offsets.clone();
        for (cell, (row, next)) in cells(model.transitions()).enumerate() {
            let (from, end) = ((row % states) as u32, &mut ends[into(row, next)]);
            arrivals[*end as usize] = Arrival { from, cell: cell as u32, slot: transition.slot_of_cell[cell] };
            *end += 1;
        }
        Self { states, observations, transition, observation, arrival_offsets, arrivals }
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

    /// Whether filters follow only the likely states.
    #[inline]
    pub fn has_beam(&self) -> bool {
        self.states > BEAM_STATES
    }

    /// Roughly the nanoseconds that filtering and sampling one step take. It sizes work without a clock.
    pub fn step_cost(&self) -> usize {
        if self.has_beam() { 5_000 } else { self.full_step_cost() }
    }

    /// The same for work that visits every state.
    pub fn full_step_cost(&self) -> usize {
        let actions = (self.arrival_offsets.len() - 1) / self.states;
        50 + 4 * self.width() + (self.transition.blocks.len() + self.arrivals.len() * 4 / self.states) / actions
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
