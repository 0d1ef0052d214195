//! Turns a history's rows into records.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;

use foldhash::HashMap;

use super::row::{Id, Row};
use super::sheet::Sheet;
use super::{Event, LONGEST_ROW, Record};
use crate::format::json;
use crate::pomdp::{Fault, Faults, Spaces};

/// How much of a file is looked at to find its format and header.
const HEAD: u64 = 64 << 10;
/// One wrong name can spoil a million rows, and each suggestion of a name is slow.
const MOST_FAULTS: usize = 50;
/// The id of the one episode in a file that names none.
const ONLY_EPISODE: &str = "log";
/// Steps travel as 32-bit signed numbers, and the state after the last one needs a number too.
const LAST_STEP: u32 = i32::MAX as u32 - 1;

/// A row and its line. The outer error ends the file; the inner one spoils only that row.
pub(super) type NextRow = Result<Option<(usize, Result<Row, Faults>)>, Fault>;
type Input<R> = io::Chain<Cursor<Vec<u8>>, R>;

/// Yields each record with its line. It goes on after a bad row, so that several can be listed.
///
/// Names and values are checked here. Whether the steps follow one another is left to the caller,
/// who may hold earlier ones.
pub struct Reader<'a, R> {
    /// `None` once the file has ended or broken off.
    rows: Option<Rows<R>>,
    spaces: &'a Spaces,
    episodes: HashMap<Arc<str>, Episode>,
    /// Whether the first row had an episode, and a step. All rows must do as it does.
    keyed: Option<[bool; 2]>,
    ready: VecDeque<(usize, Record)>,
    faults: usize,
}

enum Rows<R> {
    Sheet(Box<Sheet<Input<R>>>),
    Lines { input: BufReader<Input<R>>, text: Vec<u8>, line: usize },
}

struct Episode {
    id: Arc<str>,
    /// What its first row said of it, unless that was nothing.
    start: Option<Box<Event>>,
    steps: u32,
}

impl<'a, R: Read> Reader<'a, R> {
    /// Tells CSV from JSON Lines by how the input begins.
    pub fn new(mut input: R, spaces: &'a Spaces) -> Result<Self, Faults> {
        let mut head = Vec::new();
        input.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;
        if head.starts_with("\u{feff}".as_bytes()) {
            head.drain(.."\u{feff}".len());
        }
        if head.contains(&0) {
            return Err(Fault::on_line(1, "the file is not UTF-8 text; save it as CSV UTF-8").into());
        }
        // One stand-in for each byte keeps offsets true, and column names are ASCII.
        let ascii: String = head.iter().map(|&byte| if byte.is_ascii() { byte as char } else { ' ' }).collect();
        let input = Cursor::new(head).chain(input);
        let (rows, keyed) = if ascii.trim_start().starts_with('{') || ascii.trim().is_empty() {
            (Rows::Lines { input: BufReader::new(input), text: Vec::new(), line: 0 }, None)
        } else {
            let sheet = Sheet::open(input, &ascii, spaces)?;
            let keyed = ["episode", "step"].map(|column| sheet.has_column(column));
            (Rows::Sheet(Box::new(sheet)), Some(keyed))
        };
        Ok(Self { rows: Some(rows), spaces, episodes: HashMap::default(), keyed, ready: VecDeque::new(), faults: 0 })
    }

    fn take_in(&mut self, line: usize, mut row: Row) -> Result<(), Faults> {
        self.check_keys(&row)?;
        let id = row.episode.take().map_or_else(|| ONLY_EPISODE.into(), |Id(id)| id);
        let said = row.has_start();
        let start = row.take_start(self.spaces)?;
        if !self.episodes.contains_key(id.as_str()) {
            let (id, kept) = (Arc::<str>::from(id.as_str()), said.then(|| Box::new(start.clone())));
            self.ready.push_back((line, Record { episode: id.clone(), step: 0, event: start.clone() }));
            self.episodes.insert(id.clone(), Episode { id, start: kept, steps: 0 });
        }
        let episode = self.episodes.get_mut(id.as_str()).expect("it was just added");
        if said
            && start != episode.start.as_deref().cloned().map_or_else(|| Row::default().take_start(self.spaces), Ok)?
        {
            let cause = "start, learn and explore belong in an episode's first row; later rows may only repeat them";
            return Err(Fault::new(cause).into());
        }
        let step = row.step.unwrap_or(episode.steps);
        if step > LAST_STEP {
            return Err(Fault::at("/step", format!("a step may be at most {LAST_STEP}")).into());
        }
        episode.steps += u32::from(row.action.is_some());
        let records = row.into_records(self.spaces, &episode.id, step)?;
        self.ready.extend(records.into_iter().flatten().map(|record| (line, record)));
        Ok(())
    }

    fn check_keys(&mut self, row: &Row) -> Result<(), Fault> {
        let given = [row.episode.is_some(), row.step.is_some()];
        let keyed = *self.keyed.get_or_insert(given);
        match (0..2).find(|&key| given[key] != keyed[key]).map(|key| ["episode", "step"][key]) {
            Some(key) => Err(Fault::new(format!("the {key} must be given in every row, or in none"))),
            None => Ok(()),
        }
    }
}

impl<R: Read> Iterator for Reader<'_, R> {
    type Item = Result<(usize, Record), Faults>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let next = self.rows.as_mut()?.next_row(self.spaces);
            let Ok(Some((line, row))) = next else {
                self.rows = None;
                return next.err().map(|fault| Err(fault.into()));
            };
            if let Err(faults) = row.and_then(|row| self.take_in(line, row)) {
                let mut faults = on_line(line, &faults);
                self.faults += faults.listed().len();
                if self.faults >= MOST_FAULTS {
                    self.rows = None;
                    faults.push(Fault::on_line(line, "the rows after this one were not read"));
                }
                return Some(Err(faults));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl<R: Read> Rows<R> {
    fn next_row(&mut self, spaces: &Spaces) -> NextRow {
        let (input, text, line) = match self {
            Self::Sheet(sheet) => return sheet.next_row(spaces),
            Self::Lines { input, text, line } => (input, text, line),
        };
        loop {
            text.clear();
            *line += 1;
            match input.take(LONGEST_ROW).read_until(b'\n', text).map_err(unreadable)? as u64 {
                0 => return Ok(None),
                LONGEST_ROW => return Err(too_long(*line)),
                _ if text.trim_ascii().is_empty() => {}
                _ => return Ok(Some((*line, json::parse(text.trim_ascii_end())))),
            }
        }
    }
}

/// A row's faults, by line and column.
fn on_line(line: usize, faults: &Faults) -> Faults {
    let mut placed = Faults::default();
    for fault in faults.listed() {
        let column = fault.place.pointer.as_deref().and_then(|pointer| pointer.strip_prefix('/'));
        let column = column.map(|column| format!("{column}: ")).unwrap_or_default();
        placed.push(Fault::on_line(line, column + &fault.message));
    }
    placed
}

pub(super) fn unreadable(error: impl Display) -> Fault {
    Fault::new(format!("the history could not be read: {error}"))
}

pub(super) fn too_long(line: usize) -> Fault {
    Fault::on_line(line, format!("the row is longer than {} MiB; is a quote left open?", LONGEST_ROW >> 20))
}
