//! Maps of square cells, and wall detectors on them.

use super::blueprint::{Blueprint, Law};

/// Clockwise, so that adding 1 turns right.
pub(super) const HEADINGS: [&str; 4] = ["north", "east", "south", "west"];
pub(super) const SOUTH: usize = 2;
/// The headings of the actions "north", "south", "east" and "west", in that order.
pub(super) const COMPASS: [usize; 4] = [0, 2, 1, 3];

/// The open cells of a map in which `#` is a wall, in reading order.
pub(super) struct Grid {
    cells: Vec<(usize, usize, char)>,
}

impl Grid {
    pub fn new(map: &[&str]) -> Self {
        let marks = map.iter().enumerate().flat_map(|(r, row)| row.chars().enumerate().map(move |(c, m)| (r, c, m)));
        Self { cells: marks.filter(|cell| cell.2 != '#').collect() }
    }

    pub fn cells(&self) -> std::ops::Range<usize> {
        0..self.cells.len()
    }

    pub fn mark(&self, cell: usize) -> char {
        self.cells[cell].2
    }

    pub fn name(&self, cell: usize) -> String {
        format!("row{}-col{}", self.cells[cell].0, self.cells[cell].1)
    }

    /// The next cell toward a heading (modulo 4), unless a wall is there.
    pub fn next(&self, cell: usize, heading: usize) -> Option<usize> {
        let (row, column, _) = self.cells[cell];
        let (down, right) = [(-1, 0), (0, 1), (1, 0), (0, -1)][heading % 4];
        let there = (row.checked_add_signed(down)?, column.checked_add_signed(right)?);
        self.cells.iter().position(|other| (other.0, other.1) == there)
    }

    /// Where a move ends: a wall leaves the mover where it was.
    pub fn moved(&self, cell: usize, heading: usize) -> usize {
        self.next(cell, heading).unwrap_or(cell)
    }

    /// Rows and columns apart, whatever lies between.
    pub fn distance(&self, a: usize, b: usize) -> usize {
        self.cells[a].0.abs_diff(self.cells[b].0) + self.cells[a].1.abs_diff(self.cells[b].1)
    }
}

/// Independent detectors of one make: all share a miss rate and a false-alarm rate.
pub(super) struct Detectors {
    at_wall: usize,
    at_opening: usize,
}

impl Detectors {
    pub fn new(blueprint: &mut Blueprint, miss: f64, false_alarm: f64) -> Self {
        Self {
            at_wall: blueprint.unknown("sensor at a wall", [("misses it", miss), ("detects it", 1.0 - miss)]),
            at_opening: blueprint
                .unknown("sensor at an opening", [("stays quiet", 1.0 - false_alarm), ("false alarm", false_alarm)]),
        }
    }

    /// `observation` is given a bit for each detector that fires, the lowest for the first of `headings`.
    pub fn law(&self, grid: &Grid, cell: usize, headings: &[usize], observation: impl Fn(usize) -> usize) -> Law {
        let facing = |&heading| if grid.next(cell, heading).is_none() { self.at_wall } else { self.at_opening };
        let outcomes = (0..1 << headings.len()).map(observation).collect();
        Law::Drawn { unknowns: headings.iter().rev().map(facing).collect(), outcomes }
    }
}
