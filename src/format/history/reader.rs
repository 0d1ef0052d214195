//! Turns a history's rows into records.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use foldhash::HashMap;

use super::conventions::Conventions;
use super::json_rows::JsonRows;
use super::order::{Stated, arrange};
use super::row::{Id, Row};
use super::sheet::Sheet;
use super::steps::{Episode, Steps};
use super::{LONGEST_ROW, Record};
use crate::format::text::{self, Decoded};
use crate::pomdp::{Fault, Faults, Spaces};

/// How much of a file is looked at to find its format and header.
const HEAD: u64 = 64 << 10;
/// One wrong name can spoil a million rows, and each suggestion of a name is slow.
const MOST_FAULTS: usize = 50;
/// The id of the one episode in a file that names none.
pub const ONLY_EPISODE: &str = "log";
/// What to say of a last row that may be incomplete.
const CUT_OFF: &str = "the file looks cut off in the middle of this row; if the row is whole, add a line end after it";
/// Steps travel as 32-bit signed numbers, and the state after the last one needs a number too.
const LAST_STEP: u32 = i32::MAX as u32 - 1;

/// What comes next in a file.
#[expect(clippy::large_enum_variant, reason = "nearly all are rows")]
pub(super) enum Next {
    /// A row and its line. Its faults spoil only that row.
    Row(usize, Result<Row, Faults>),
    /// The file ends on this line, in what looks like the middle of a row.
    CutOff(usize),
    End,
}

type Input<R> = io::Chain<Cursor<Vec<u8>>, Decoded<R>>;

/// Yields each record with its line, an episode at a time. It goes on after a bad row, so that several can be listed.
///
/// Names and values are checked here, and times put rows and episodes in order. Whether numbered
/// steps follow one another is left to the caller, who may hold earlier ones.
pub struct Reader<'a, R> {
    /// `None` once the file has ended or broken off.
    rows: Option<Rows<R>>,
    spaces: &'a Spaces,
    conventions: Conventions,
    /// Those that are yet to be yielded. Any row may be the earliest, so all are read first.
    episodes: VecDeque<Episode>,
    places: HashMap<Arc<str>, usize>,
    /// Whether the first row had an episode, and a step. All rows must do as it does.
    keyed: Option<[bool; 2]>,
    /// Whether any episode says if it is chronological.
    is_order_stated: bool,
    /// `None` until all rows are read.
    steps: Option<Steps>,
    rows_left: usize,
    faults: usize,
    allows_cut: bool,
    warnings: Vec<Fault>,
}

enum Rows<R> {
    Sheet(Box<Sheet<Input<R>>>),
    Json(Box<JsonRows<Input<R>>>),
}

impl<'a, R: Read> Reader<'a, R> {
    /// Tells CSV from JSON by how the input begins.
    pub fn new(input: R, spaces: &'a Spaces) -> Result<Self, Faults> {
        let (mut input, mut head) = (text::decode_stream(input), Vec::new());
        input.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;
        let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
        let input = Cursor::new(head.clone()).chain(input);
        let (rows, keyed) = match (marks.next(), marks.next()) {
            (None | Some(b'{'), _) => (Rows::Json(JsonRows::lines(input).into()), None),
            (Some(b'['), Some(b'{' | b']')) => (Rows::Json(JsonRows::array(input)?.into()), None),
            _ => {
                let sheet = Sheet::open(input, &head, spaces)?;
                let keyed = ["episode", "step"].map(|column| sheet.has_column(column));
                (Rows::Sheet(Box::new(sheet)), Some(keyed))
            }
        };
        Ok(Self {
            rows: Some(rows),
            spaces,
            conventions: Conventions::plain(spaces),
            episodes: VecDeque::new(),
            places: HashMap::default(),
            keyed,
            is_order_stated: false,
            steps: None,
            rows_left: usize::MAX,
            faults: 0,
            allows_cut: false,
            warnings: Vec::new(),
        })
    }

    pub fn with(self, conventions: Conventions) -> Self {
        Self { conventions, ..self }
    }

    /// Leaves out a last row that looks cut off, as in a log that is still being written, with a
    /// warning in place of a fault.
    pub fn allowing_cut(self) -> Self {
        Self { allows_cut: true, ..self }
    }

    /// Refuses a file with more rows than this, without reading the rest.
    pub fn at_most(self, rows: usize) -> Self {
        Self { rows_left: rows, ..self }
    }

    /// What was left out or moved, once all records have been yielded.
    pub fn warnings(&self) -> Vec<Fault> {
        let crowded = self.steps.as_ref().map_or(&[][..], |steps| &steps.crowded);
        let moved = crowded.iter().min().map(|&line| {
            let cause =
                "fell in a step that an earlier row had taken, and became the next; a shorter step length avoids that";
            Fault::on_line(line, format!("this row and {} more {cause}", crowded.len() - 1))
        });
        self.warnings.iter().cloned().chain(moved).collect()
    }

    /// Whether the rows name their episodes. If not, they all belong to [`ONLY_EPISODE`].
    pub fn names_episodes(&self) -> bool {
        self.keyed.is_some_and(|[episode, _]| episode)
    }

    /// Reads on to the file's end, or to its next fault.
    fn read_rows(&mut self) -> Result<(), Faults> {
        while let Some(mut rows) = self.rows.take() {
            let next = match &mut rows {
                Rows::Sheet(sheet) => sheet.next_row(self.spaces, self.allows_cut),
                Rows::Json(rows) => rows.next_row(),
            };
            match next? {
                Next::End => {}
                Next::CutOff(line) if self.allows_cut => {
                    self.warnings.push(Fault::on_line(line, format!("it was left out: {CUT_OFF}")))
                }
                Next::CutOff(line) => return Err(Fault::on_line(line, CUT_OFF).into()),
                Next::Row(line, _) if self.rows_left == 0 => {
                    self.episodes.clear();
                    return Err(Fault::on_line(line, "the file has too many rows; split it before this one").into());
                }
                Next::Row(line, row) => {
                    (self.rows, self.rows_left) = (Some(rows), self.rows_left - 1);
                    row.and_then(|row| self.take_in(line, row)).map_err(|faults| self.blame(line, &faults))?;
                }
            }
        }
        Ok(())
    }

    /// Puts faults on their line, and gives up after too many.
    fn blame(&mut self, line: usize, faults: &Faults) -> Faults {
        let mut faults = on_line(line, faults);
        self.faults += faults.listed().len();
        if self.faults >= MOST_FAULTS {
            (self.rows, self.episodes) = (None, VecDeque::new());
            faults.push(Fault::on_line(line, "the rows after this one were not read"));
        }
        faults
    }

    fn take_in(&mut self, line: usize, mut row: Row) -> Result<(), Faults> {
        self.check_keys(&row)?;
        if row.step.is_some_and(|step| step > LAST_STEP) {
            return Err(Fault::at("/step", format!("a step may be at most {LAST_STEP}")).into());
        }
        let id = row.episode.take();
        let (id, sensor) = (id.as_ref().map_or(ONLY_EPISODE, |Id(id)| id), self.conventions.start_sensor);
        self.is_order_stated |= row.chronological.is_some();
        let place = match self.places.get(id) {
            Some(&place) if row.has_start() && row.take_start(self.spaces, sensor)? != self.episodes[place].start => {
                let cause = "start, learn and explore belong in an episode's first row, as all else about its start does; later rows may only repeat them";
                return Err(Fault::new(cause).into());
            }
            Some(&place) => place,
            None => {
                let (id, start) = (Arc::<str>::from(id), row.take_start(self.spaces, sensor)?);
                self.places.insert(id.clone(), self.episodes.len());
                self.episodes.push_back(Episode { id, line, start, unit: None, time: None, rows: Vec::new() });
                self.episodes.len() - 1
            }
        };
        if let Some(Id(unit)) = row.unit.take() {
            let named = self.episodes[place].unit.get_or_insert_with(|| unit.as_str().into());
            if **named != unit {
                let cause = format!("episode {id:?} belongs to {named:?}; give each unit's rows episodes of their own");
                return Err(Fault::at("/unit", cause).into());
            }
        }
        self.episodes[place].rows.push(row.resolve(self.spaces, line)?);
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

    fn next_record(&mut self) -> Result<Option<(usize, Record)>, Faults> {
        loop {
            let Some(steps) = &mut self.steps else {
                self.read_rows()?;
                let stated = Stated { steps: self.keyed.is_some_and(|[_, step]| step), episodes: self.is_order_stated };
                let episodes = self.episodes.make_contiguous();
                self.steps = Some(Steps::new(self.conventions, episodes));
                let warning = arrange(episodes, stated, &self.conventions).inspect_err(|_| self.episodes.clear())?;
                self.warnings.extend(warning);
                continue;
            };
            if let Some(record) = steps.ready.pop_front() {
                return Ok(Some(record));
            }
            let Some(episode) = self.episodes.pop_front() else { return Ok(None) };
            steps.add(episode).map_err(|(line, fault)| self.blame(line, &fault.into()))?;
        }
    }
}

impl<R: Read> Iterator for Reader<'_, R> {
    type Item = Result<(usize, Record), Faults>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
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
