//! Reads the rows of a CSV file as people and spreadsheets save it.

use std::io::{self, Read};

use foldhash::HashMap;

use super::LONGEST_ROW;
use super::cell::{self, Slot};
use super::reader::{NextRow, too_long, unreadable};
use super::row::{COLUMNS, Row};
use crate::format::json::{each, hint};
use crate::pomdp::{Element, Fault, Faults, Space, Spaces, nearest};

/// How many lines of titles and comments may come before the header.
const MOST_TITLE_LINES: usize = 50;
const MOST_COLUMNS: usize = 1_000;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// A column with this prefix holds one key of each step's context.
const CONTEXT_PREFIX: &str = "context.";

enum Column {
    Known(usize),
    Context(String),
    /// Such as a data frame's index.
    Unnamed,
}

pub(super) struct Sheet<R> {
    cells: csv::Reader<io::Take<io::Chain<R, &'static [u8]>>>,
    record: csv::ByteRecord,
    line: usize,
    header: Vec<String>,
    columns: Vec<Column>,
    decimal_comma: bool,
    spellings: [Spellings; 3],
}

impl<R: Read> Sheet<R> {
    /// `head` is a copy of how `input` begins.
    pub fn open(input: R, head: &str, spaces: &Spaces) -> Result<Self, Faults> {
        let end = if head.contains('\n') || !head.contains('\r') { "\n" } else { "\r" };
        let (titles, separator) = find_header(head, end).ok_or_else(|| {
            Fault::on_line(
                1,
                "found no header: expected a row that names columns such as episode, step, action and observation",
            )
        })?;
        // With one last line end, the reader is past its row's line after every row.
        let mut input = input.chain(end.as_bytes()).take(titles.len() as u64);
        io::copy(&mut input, &mut io::sink()).map_err(unreadable)?;
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator);
        let cells = builder.terminator(csv::Terminator::Any(end.as_bytes()[0])).from_reader(input);
        let spellings =
            [Spellings::of(&spaces.states), Spellings::of(&spaces.actions), Spellings::of(&spaces.observations)];
        let (record, line, decimal_comma) = (csv::ByteRecord::new(), titles.matches(end).count(), separator != b',');
        let mut sheet = Self { cells, record, line, header: Vec::new(), columns: Vec::new(), decimal_comma, spellings };
        sheet.advance()?;
        sheet.header = sheet.record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        sheet.columns = columns(&sheet.header, sheet.line)?;
        Ok(sheet)
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| matches!(column, Column::Known(at) if COLUMNS[*at] == name))
    }

    pub fn next_row(&mut self, spaces: &Spaces) -> NextRow {
        while self.advance()? {
            let cells = || self.record.iter().map(<[u8]>::trim_ascii);
            // Files that were joined repeat their header.
            if !cells().all(<[u8]>::is_empty) && !cells().eq(self.header.iter().map(String::as_bytes)) {
                return Ok(Some((self.line, self.row(spaces))));
            }
        }
        Ok(None)
    }

    fn advance(&mut self) -> Result<bool, Fault> {
        let inner_lines = |record: &csv::ByteRecord| memchr::memchr_iter(b'\n', record.as_slice()).count();
        let (passed, before) = (self.line + inner_lines(&self.record), self.cells.position().line());
        self.cells.get_mut().set_limit(LONGEST_ROW);
        let found = self.cells.read_byte_record(&mut self.record).map_err(unreadable)?;
        let lines = (self.cells.position().line() - before) as usize;
        self.line = passed + lines.saturating_sub(inner_lines(&self.record)).max(1);
        if self.cells.get_ref().limit() == 0 {
            return Err(too_long(self.line));
        }
        if found && lines > 0 && lines == inner_lines(&self.record) {
            return Err(Fault::on_line(self.line, "a quote is opened and never closed"));
        }
        Ok(found)
    }

    fn row(&self, spaces: &Spaces) -> Result<Row, Faults> {
        let (mut row, mut faults, mut context) = (Row::default(), Faults::default(), Vec::new());
        let mut slots = row.cells();
        for (at, bytes) in self.record.iter().enumerate().filter(|cell| !cell.1.trim_ascii().is_empty()) {
            let bytes = if at + 1 == self.record.len() { bytes.strip_suffix(b"\r").unwrap_or(bytes) } else { bytes };
            let Some(column) = self.columns.get(at) else {
                let cause = format!("the row has more cells than the header's {}", self.columns.len());
                return Err(Fault::new(cause).into());
            };
            let text =
                str::from_utf8(bytes).map_err(|_| "the text is not UTF-8; save the file as CSV UTF-8".to_owned());
            let read = text.and_then(|text| match column {
                Column::Known(column) => slots[*column].read(text, self.decimal_comma),
                Column::Context(key) => {
                    let mut value = None::<String>;
                    value.read(text, false).map(|()| context.extend(value.map(|value| (key.clone(), value))))
                }
                Column::Unnamed => Ok(()),
            });
            faults.note(read.map_err(|cause| Fault::at(format!("/{}", self.header[at]), cause)));
        }
        if !context.is_empty() {
            row.context.get_or_insert_default().extend(context);
        }
        let [states, actions, observations] = &self.spellings;
        [&mut row.state, &mut row.next_state].into_iter().for_each(|name| states.mend(&spaces.states, name));
        [&mut row.action, &mut row.advised].into_iter().for_each(|name| actions.mend(&spaces.actions, name));
        observations.mend(&spaces.observations, &mut row.observation);
        faults.or(row)
    }
}

/// The text before the header, and the separator.
fn find_header<'a>(head: &'a str, end: &str) -> Option<(&'a str, u8)> {
    let mut start = 0;
    for line in head.split_inclusive(end).take(MOST_TITLE_LINES) {
        let known = |separator: u8| line.split(separator as char).filter(|cell| column_index(cell).is_some()).count();
        let separator = SEPARATORS.into_iter().rev().max_by_key(|&separator| known(separator))?;
        if known(separator) >= 2 {
            return Some((&head[..start], separator));
        }
        start += line.len();
    }
    None
}

fn column_index(title: &str) -> Option<usize> {
    let name = title.trim().trim_matches('"').trim().to_lowercase().replace([' ', '-'], "_");
    COLUMNS.iter().position(|column| *column == name)
}

fn columns(header: &[String], line: usize) -> Result<Vec<Column>, Faults> {
    if header.len() > MOST_COLUMNS {
        return Err(Fault::on_line(line, format!("a file may have at most {MOST_COLUMNS} columns")).into());
    }
    let given: Vec<&str> = header.iter().filter_map(|title| Some(COLUMNS[column_index(title)?])).collect();
    let absent: Vec<&str> = COLUMNS.iter().copied().filter(|column| !given.contains(column)).collect();
    let (mut faults, mut taken) = (Faults::default(), [false; COLUMNS.len()]);
    let columns = each(&mut faults, header, |_, title| {
        let key =
            title.split_at_checked(CONTEXT_PREFIX.len()).filter(|parts| parts.0.eq_ignore_ascii_case(CONTEXT_PREFIX));
        match (column_index(title), key) {
            (Some(at), _) if std::mem::replace(&mut taken[at], true) => {
                Err(Fault::on_line(line, format!("the column {title:?} comes twice")))
            }
            (Some(at), _) => Ok(Column::Known(at)),
            (None, Some((_, key))) => Ok(Column::Context(key.into())),
            _ if title.is_empty() || title.starts_with("Unnamed: ") => Ok(Column::Unnamed),
            _ if is_plainly_a_note(title, &absent) => Ok(Column::Context(title.clone())),
            _ => {
                let (hint, keep) = (hint(title, &absent), format!("{CONTEXT_PREFIX}{title}"));
                Err(Fault::on_line(
                    line,
                    format!("no column is named {title:?} (to keep it as a note, name it {keep:?}); {hint}"),
                ))
            }
        }
    });
    faults.or(columns)
}

/// Whether an unknown title can hardly be meant for one of the columns that the file lacks.
fn is_plainly_a_note(title: &str, absent: &[&str]) -> bool {
    let title = title.to_lowercase();
    let lacks = |column| absent.contains(&column);
    let is_complete = !(lacks("episode") || lacks("action") || lacks("observation") && lacks("likelihoods"));
    let overlaps = |column: &&str| title.contains(column) || column.starts_with(&title);
    is_complete && !absent.iter().any(overlaps) && nearest(&title, absent.iter().copied()).is_none()
}

/// The member that each lower-case name stands for, where only one does.
struct Spellings(HashMap<String, Option<usize>>);

impl Spellings {
    fn of<E: Element>(space: &Space<E>) -> Self {
        let mut members = HashMap::default();
        for (at, name) in space.names().iter().enumerate() {
            members.entry(name.to_lowercase()).and_modify(|member| *member = None).or_insert(Some(at));
        }
        Self(members)
    }

    /// Undoes what spreadsheets and data frames do to names. A name that the model has always stands.
    fn mend<E: Element>(&self, space: &Space<E>, cell: &mut Option<String>) {
        let Some(name) = cell.as_deref().filter(|name| space.get(name).is_none()) else { return };
        match self.0.get(&cell::whole(name).to_lowercase()) {
            Some(&Some(at)) => *cell = Some(space.names()[at].clone()),
            None if cell::is_blank(name) => *cell = None,
            _ => {}
        }
    }
}
