//! Turns a history's rows into records.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::json_rows::JsonRows;
use super::row::{Id, Row};
use super::sheet::Sheet;
use super::{Event, LONGEST_ROW, Record};
use crate::format::evidence::MOST_SOURCES;
use crate::format::text::{self, Decoded};
use crate::pomdp::{Fault, Faults, Spaces};

/// How much of a file is looked at to find its format and header.
const HEAD: u64 = 64 << 10;
/// One wrong name can spoil a million rows, and each suggestion of a name is slow.
const MOST_FAULTS: usize = 50;
/// The id of the one episode in a file that names none.
pub const ONLY_EPISODE: &str = "log";
/// What to say of a last row that may be incomplete.
pub const CUT_OFF: &str =
    "the file looks cut off in the middle of this row; if the row is whole, add a line end after it";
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
    sources: Sources,
    allows_cut: bool,
    cut_line: Option<usize>,
}

enum Rows<R> {
    Sheet(Box<Sheet<Input<R>>>),
    Json(Box<JsonRows<Input<R>>>),
}

/// Who has answered for each step, with episodes and sources known by their numbers.
#[derive(Default)]
struct Sources {
    numbers: HashMap<String, u32>,
    answered: HashSet<[u32; 3]>,
    counts: HashMap<[u32; 2], usize>,
}

struct Episode {
    id: Arc<str>,
    number: u32,
    /// What its first row said of it, unless that was nothing.
    start: Option<Box<Event>>,
    steps: u32,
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
            episodes: HashMap::default(),
            keyed,
            ready: VecDeque::new(),
            faults: 0,
            sources: Sources::default(),
            allows_cut: false,
            cut_line: None,
        })
    }

    /// Leaves out a last row that looks cut off, as in a log that is still being written, where it
    /// would otherwise be a fault. The caller then reports [`Reader::cut_line`].
    pub fn allowing_cut(self) -> Self {
        Self { allows_cut: true, ..self }
    }

    /// The line of the row that was left out as cut off.
    pub fn cut_line(&self) -> Option<usize> {
        self.cut_line
    }

    /// Whether the rows name their episodes. If not, they all belong to [`ONLY_EPISODE`].
    pub fn names_episodes(&self) -> bool {
        self.keyed.is_some_and(|[episode, _]| episode)
    }

    fn take_in(&mut self, line: usize, mut row: Row) -> Result<(), Faults> {
        self.check_keys(&row)?;
        let id = row.episode.take().map_or_else(|| ONLY_EPISODE.into(), |Id(id)| id);
        let said = row.has_start();
        let start = row.take_start(self.spaces)?;
        if !self.episodes.contains_key(id.as_str()) {
            let (id, kept) = (Arc::<str>::from(id.as_str()), said.then(|| Box::new(start.clone())));
            self.ready.push_back((line, Record { episode: id.clone(), step: 0, event: start.clone() }));
            let number = self.episodes.len() as u32;
            self.episodes.insert(id.clone(), Episode { id, number, start: kept, steps: 0 });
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
        records.iter().flatten().try_for_each(|record| self.sources.count(episode.number, record))?;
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
            let next = match self.rows.as_mut()? {
                Rows::Sheet(sheet) => sheet.next_row(self.spaces),
                Rows::Json(rows) => rows.next_row(),
            };
            let Ok(Next::Row(line, row)) = next else {
                self.rows = None;
                return match next {
                    Ok(Next::CutOff(line)) if self.allows_cut => {
                        self.cut_line = Some(line);
                        None
                    }
                    Ok(Next::CutOff(line)) => Some(Err(Fault::on_line(line, CUT_OFF).into())),
                    other => other.err().map(|fault| Err(fault.into())),
                };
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

impl Sources {
    /// Refuses an answer from one source too many.
    fn count(&mut self, episode: u32, record: &Record) -> Result<(), Fault> {
        let Event::Answer { source, .. } = &record.event else { return Ok(()) };
        let name = source.as_deref().unwrap_or_default();
        let next = self.numbers.len() as u32;
        let number =
            self.numbers.get(name).copied().unwrap_or_else(|| *self.numbers.entry(name.into()).or_insert(next));
        let count = self.counts.entry([episode, record.step]).or_default();
        *count += usize::from(self.answered.insert([episode, record.step, number]));
        if *count > MOST_SOURCES {
            return Err(Fault::at("/source", format!("at most {MOST_SOURCES} sources may answer for one step")));
        }
        Ok(())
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
