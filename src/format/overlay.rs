//! A table as a file gives it: entries with wildcards, of which the later overrides the earlier.
//!
//! Wildcards are not expanded until the table's size is known to be within the limit.

use std::cell::LazyCell;

use crate::format::limits::Limits;
use crate::pomdp::{Action, Element, Fault, State, Table};

/// What one entry writes into each row that it matches.
#[derive(Clone, Copy)]
pub enum Write {
    Cell(u32, f64),
    /// This and the others replace the whole row.
    Constant(f64),
    Identity,
    /// This outcome for certain.
    Only(u32),
    Start,
    /// A range of [`Overlay::listed`].
    Listed(u32, u32),
}

pub struct Overlay {
    actions: usize,
    states: usize,
    outcomes: usize,
    /// In the file's order, each with the [`Overlay::bucket`] of the rows that it matches, and its line.
    entries: Vec<(u32, Write, u32)>,
    /// The nonzero cells of rows that the file spells out.
    listed: Vec<(u32, f64)>,
}

/// The numbers of the entries in each bucket, ascending, from its last whole row on.
struct Buckets {
    offsets: Vec<u32>,
    entries: Vec<u32>,
}

impl Overlay {
    pub fn new(actions: usize, states: usize, outcomes: usize) -> Self {
        Self { actions, states, outcomes, entries: Vec::new(), listed: Vec::new() }
    }

    /// A wildcard is one past the last index.
    fn bucket(&self, action: usize, state: usize) -> usize {
        action * (self.states + 1) + state
    }

    #[inline]
    pub fn push(&mut self, action: Option<Action>, state: Option<State>, write: Write, line: usize) {
        let bucket = self.bucket(action.map_or(self.actions, Action::index), state.map_or(self.states, State::index));
        self.entries.push((bucket as u32, write, line as u32));
    }

    /// Keeps a row of probabilities, and gives the write that sets it.
    pub fn list(&mut self, row: &[f64]) -> Write {
        let first = self.listed.len() as u32;
        self.listed.extend((0..).zip(row.iter().copied()).filter(|cell| cell.1 != 0.0));
        Write::Listed(first, self.listed.len() as u32)
    }

    /// The finished table, whose name is for messages.
    pub fn resolve(&self, name: &str, start: &[f64], limits: Limits) -> Result<Table, Fault> {
        let buckets = self.sort();
        let start: Vec<_> = (0..).zip(start.iter().copied()).filter(|cell| cell.1 != 0.0).collect();
        let rows = || (0..self.actions).flat_map(|action| (0..self.states).map(move |state| (action, state)));
        let size_of = |(action, state)| {
            let (whole, cells) = self.matching(&buckets, action, state);
            let base = match whole {
                Write::Cell(..) | Write::Constant(0.0) => 0,
                Write::Constant(_) => self.outcomes,
                Write::Identity | Write::Only(_) => 1,
                Write::Start => start.len(),
                Write::Listed(first, end) => (end - first) as usize,
            };
            base + cells.iter().map(|list| list.len()).sum::<usize>()
        };
        let size = rows().map(size_of).sum();
        limits.check_cells(name, size)?;

        let mut table = Table::builder(self.actions * self.states, size);
        let (mut row, mut merged) = (Vec::new(), Vec::new());
        for (action, state) in rows() {
            let (whole, lists) = self.matching(&buckets, action, state);
            match whole {
                Write::Cell(..) | Write::Constant(0.0) => {}
                Write::Constant(p) => row.extend((0..self.outcomes as u32).map(|outcome| (outcome, p))),
                Write::Identity => row.push((state as u32, 1.0)),
                Write::Only(outcome) => row.push((outcome, 1.0)),
                Write::Start => row.extend(&start),
                Write::Listed(first, end) => row.extend(&self.listed[first as usize..end as usize]),
            }
            self.write_cells(lists, &mut merged, &mut row);
            table.push_ascending(row.drain(..));
        }
        Ok(table.finish())
    }

    /// Gives the line of the last entry that writes into a row, if any does.
    pub fn lines(&self) -> impl Fn(usize) -> Option<usize> {
        let buckets = LazyCell::new(|| self.sort());
        move |row| {
            let lists = self.lists(&buckets, row / self.states, row % self.states);
            Some(self.entries[*lists.iter().filter_map(|list| list.last()).max()? as usize].2 as usize)
        }
    }

    /// Applies single cells to a row, and leaves it ascending with no outcome twice.
    #[inline]
    fn write_cells(&self, lists: [&[u32]; 4], merged: &mut Vec<u32>, row: &mut Vec<(u32, f64)>) {
        let in_order = if lists[1..].iter().all(|list| list.is_empty()) {
            lists[0]
        } else {
            merged.clear();
            lists.iter().for_each(|list| merged.extend(*list));
            merged.sort_unstable();
            merged
        };
        for &entry in in_order {
            if let Write::Cell(outcome, p) = self.entries[entry as usize].1 {
                row.push((outcome, p));
            }
        }
        if !row.is_sorted_by(|a, b| a.0 < b.0) {
            row.reverse();
            row.sort_by_key(|cell| cell.0);
            row.dedup_by_key(|cell| cell.0);
        }
    }

    fn is_whole(&self, entry: u32) -> bool {
        !matches!(self.entries[entry as usize].1, Write::Cell(..))
    }

    /// A counting sort, from the last entry back, which leaves out entries that a whole row hides.
    fn sort(&self) -> Buckets {
        let count = self.bucket(self.actions, self.states) + 1;
        let (mut offsets, mut closed) = (vec![0; count + 1], vec![false; count]);
        let mut visible = Vec::with_capacity(self.entries.len());
        for entry in (0..self.entries.len() as u32).rev() {
            let bucket = self.entries[entry as usize].0 as usize;
            if !closed[bucket] {
                closed[bucket] = self.is_whole(entry);
                offsets[bucket] += 1;
                visible.push(entry);
            }
        }
        (1..=count).for_each(|bucket| offsets[bucket] += offsets[bucket - 1]);
        let mut entries = vec![0; visible.len()];
        for entry in visible {
            let end = &mut offsets[self.entries[entry as usize].0 as usize];
            *end -= 1;
            entries[*end as usize] = entry;
        }
        Buckets { offsets, entries }
    }

    /// The entries of the four buckets that match a row.
    #[inline(always)]
    fn lists<'b>(&self, buckets: &'b Buckets, action: usize, state: usize) -> [&'b [u32]; 4] {
        // Spelt out, since mapping over an array does not inline, and this runs twice for every row.
        let list = |action, state| {
            let bucket = self.bucket(action, state);
            &buckets.entries[buckets.offsets[bucket] as usize..buckets.offsets[bucket + 1] as usize]
        };
        let (any_action, any_state) = (self.actions, self.states);
        [list(action, state), list(action, any_state), list(any_action, state), list(any_action, any_state)]
    }

    /// The last write of a whole row that matches this one, and the single cells that follow it.
    #[inline]
    fn matching<'b>(&self, buckets: &'b Buckets, action: usize, state: usize) -> (Write, [&'b [u32]; 4]) {
        let mut lists = self.lists(buckets, action, state);
        let mut last_whole = None;
        for list in lists {
            last_whole = last_whole.max(list.first().copied().filter(|&entry| self.is_whole(entry)));
        }
        let Some(whole) = last_whole else { return (Write::Constant(0.0), lists) };
        for list in &mut lists {
            *list = &list[list.partition_point(|&entry| entry <= whole)..];
        }
        (self.entries[whole as usize].1, lists)
    }
}
