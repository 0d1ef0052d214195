//! Reads the rows of a CSV file as people and spreadsheets save it.

use std::io::{self, Read};

use super::LONGEST_ROW;
use super::cell::Slot;
use super::header::{self, Column};
use super::reader::{Next, too_long, unreadable};
use super::row::{COLUMNS, Row};
use super::spellings::Spellings;
use crate::format::quote;
use crate::format::sensors::ReadingSpec;
use crate::format::text::NOT_TEXT;
use crate::pomdp::{Fault, Faults, Spaces};

pub(super) struct Sheet<R> {
    cells: csv::Reader<io::Take<Terminated<R>>>,
    record: csv::ByteRecord,
    line: usize,
    header: Vec<String>,
    columns: Vec<Column>,
    /// The fewest cells in any row so far.
    narrowest: usize,
    decimal_comma: bool,
    /// Whether a Markdown code fence comes before the header. Later ones are then skipped too.
    is_fenced: bool,
    /// The first cell of the last row.
    last_first_cell: Vec<u8>,
    spellings: [Spellings; 3],
    /// Those of each sensor's outcomes, if it has any.
    outcomes: Vec<Option<Spellings>>,
}

impl<R: Read> Sheet<R> {
    /// `head` is a copy of how `input` begins.
    pub fn open(input: R, head: &[u8], spaces: &Spaces) -> Result<Self, Faults> {
        let end = if head.contains(&b'\n') || !head.contains(&b'\r') { b'\n' } else { b'\r' };
        let (titles, separator) = header::find(head, end, &spaces.sensors)?;
        let mut input = Terminated { input, end, last: end, added: false }.take(titles.len() as u64);
        io::copy(&mut input, &mut io::sink()).map_err(unreadable)?;
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator);
        let cells = builder.terminator(csv::Terminator::Any(end)).from_reader(input);
        let spellings =
            [Spellings::of(&spaces.states), Spellings::of(&spaces.actions), Spellings::of(&spaces.observations)];
        let (record, line, decimal_comma) =
            (csv::ByteRecord::new(), memchr::memchr_iter(end, titles).count(), separator != b',');
        let mut sheet = Self {
            cells,
            record,
            line,
            header: Vec::new(),
            columns: Vec::new(),
            narrowest: 0,
            decimal_comma,
            is_fenced: titles.split(|&byte| byte == end).any(header::is_code_fence),
            last_first_cell: Vec::new(),
            spellings,
            outcomes: spaces.sensors.iter().map(|sensor| sensor.outcomes.as_ref().map(Spellings::of)).collect(),
        };
        sheet.advance()?;
        let titles: Result<_, _> =
            sheet.record.iter().map(|cell| str::from_utf8(cell).map(|title| title.trim().into())).collect();
        sheet.header = titles.map_err(|_| Fault::on_line(sheet.line, format!("the header {NOT_TEXT}")))?;
        sheet.columns = header::columns(&sheet.header, sheet.line, &spaces.sensors)?;
        sheet.narrowest = sheet.header.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1);
        Ok(sheet)
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.is(name))
    }

    /// `may_grow` is whether the file may be one that is still being written.
    pub fn next_row(&mut self, spaces: &Spaces, may_grow: bool) -> Result<Next, Fault> {
        while self.advance()? {
            if self.is_skipped() {
                continue;
            } else if self.is_cut_off(spaces, may_grow) {
                return Ok(Next::CutOff(self.line));
            } else if self.is_stray_text() {
                let text = quote(String::from_utf8_lossy(&self.record[0]).trim());
                let cause = format!("{text} is not a row, since it has no separator; delete the line, or complete it");
                return Ok(Next::Row(self.line, Err(Fault::new(cause).into())));
            }
            self.narrowest = self.narrowest.min(self.record.len());
            self.record[0].trim_ascii().clone_into(&mut self.last_first_cell);
            return Ok(Next::Row(self.line, self.row(spaces)));
        }
        Ok(Next::End)
    }

    /// Whether the row is blank, closes a code fence, or repeats the header as files that were joined do.
    fn is_skipped(&self) -> bool {
        let cells = || self.record.iter().map(<[u8]>::trim_ascii);
        let is_fence = || header::is_code_fence(&self.record[0]) && cells().skip(1).all(<[u8]>::is_empty);
        cells().all(<[u8]>::is_empty)
            || cells().eq(self.header.iter().map(String::as_bytes))
            || self.is_fenced && is_fence()
    }

    /// Whether the line is one cell that would begin an episode with nothing in it, as a footer's text would.
    fn is_stray_text(&self) -> bool {
        let is_lone_id = self.record.len() == 1 && self.columns.len() > 1 && self.columns[0].is("episode");
        is_lone_id && self.record[0].trim_ascii() != self.last_first_cell
    }

    /// Whether the row lacks its line end, and also either lacks cells that all others have or
    /// ends in the first part of a name. Many whole files lack the last line end alone.
    ///
    /// In a file that may grow, a last cell that is a sensor's number counts as cut off too. It could be the first
    /// part of a longer number, and a stored reading cannot be amended later.
    fn is_cut_off(&self, spaces: &Spaces, may_grow: bool) -> bool {
        if !self.cells.get_ref().get_ref().lacked_line_end() {
            return false;
        }
        let at = self.record.len() - 1;
        let last = self.record[at].trim_ascii();
        let begins_one_of = |names: &[String]| {
            let begins =
                |name: &String| name.as_bytes().get(..last.len()).is_some_and(|a| a.eq_ignore_ascii_case(last));
            names.iter().any(|name| name.len() > last.len() && begins(name))
        };
        let (column, sensor) = match self.columns.get(at) {
            Some(&Column::Known(column)) => (COLUMNS[column], None),
            Some(&Column::Sensor(sensor)) => ("", Some(&spaces.sensors[sensor])),
            _ => ("", None),
        };
        // An empty action or state says nothing. An empty observation says that the sensors gave nothing.
        let ends_early = match column {
            "observation" => begins_one_of(spaces.observations.names()) && self.has_action(),
            "action" | "advised" | "oracle_action" => !last.is_empty() && begins_one_of(spaces.actions.names()),
            "state" | "next_state" => !last.is_empty() && begins_one_of(spaces.states.names()),
            _ => sensor.is_some_and(|sensor| match &sensor.outcomes {
                Some(outcomes) if !last.is_empty() => begins_one_of(outcomes.names()),
                _ => may_grow && self.has_action(),
            }),
        };
        ends_early || self.record.len() < self.narrowest
    }

    /// Whether the row names an action, or need not.
    fn has_action(&self) -> bool {
        !self.has_column("action")
            || self
                .columns
                .iter()
                .zip(&self.record)
                .any(|(column, cell)| column.is("action") && !cell.trim_ascii().is_empty())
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
        let (mut slots, mut readings) = (row.cells(), Vec::new());
        for (at, bytes) in self.record.iter().enumerate().filter(|cell| !cell.1.trim_ascii().is_empty()) {
            let bytes = if at + 1 == self.record.len() { bytes.strip_suffix(b"\r").unwrap_or(bytes) } else { bytes };
            let Some(column) = self.columns.get(at) else {
                let cause = format!("the row has more cells than the header's {}", self.columns.len());
                return Err(Fault::new(cause).into());
            };
            let text = str::from_utf8(bytes).map_err(|_| format!("the cell {NOT_TEXT}"));
            let read = text.and_then(|text| match column {
                Column::Known(column) => slots[*column].read(text, self.decimal_comma),
                Column::Context(key) => {
                    let mut value = None::<String>;
                    value.read(text, false).map(|()| context.extend(value.map(|value| (key.clone(), value))))
                }
                Column::Sensor(sensor) => self
                    .reading(spaces, *sensor, text)
                    .map(|reading| readings.extend(reading.map(|own| (spaces.sensors[*sensor].name.clone(), own)))),
                Column::Unnamed => Ok(()),
            });
            faults.note(read.map_err(|cause| Fault::at(format!("/{}", self.header[at]), cause)));
        }
        if !context.is_empty() {
            row.context.get_or_insert_default().extend(context);
        }
        for (sensor, reading) in readings {
            if row.readings.get_or_insert_default().insert(sensor, reading).is_some() {
                faults.push(Fault::at("/readings", "it names a sensor whose own column is filled in too"));
            }
        }
        let [states, actions, observations] = &self.spellings;
        [&mut row.state, &mut row.next_state].into_iter().for_each(|name| states.mend(&spaces.states, name));
        [&mut row.action, &mut row.advised, &mut row.start_sensor, &mut row.oracle_action]
            .into_iter()
            .for_each(|name| actions.mend(&spaces.actions, name));
        let seen = [&mut row.observation, &mut row.start_observation];
        seen.into_iter().for_each(|name| observations.mend(&spaces.observations, name));
        faults.or(row)
    }

    /// What a cell in a sensor's column says, if anything.
    fn reading(&self, spaces: &Spaces, sensor: usize, text: &str) -> Result<Option<ReadingSpec>, String> {
        let (mut name, mut number) = (None, None);
        match spaces.sensors[sensor].outcomes.as_ref().zip(self.outcomes[sensor].as_ref()) {
            Some((outcomes, spellings)) => name.read(text, false).map(|()| spellings.mend(outcomes, &mut name))?,
            None => number.read(text, self.decimal_comma)?,
        }
        Ok(name.map(ReadingSpec::Name).or(number.map(ReadingSpec::Number)))
    }
}

/// Adds a line end to its input, so that the CSV reader is past a row's line after every row.
struct Terminated<R> {
    input: R,
    end: u8,
    /// The input's last byte so far.
    last: u8,
    added: bool,
}

impl<R> Terminated<R> {
    /// Whether the input has ended, and not with a line end of its own.
    fn lacked_line_end(&self) -> bool {
        self.added && !matches!(self.last, b'\n' | b'\r')
    }
}

impl<R: Read> Read for Terminated<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        if length > 0 {
            self.last = buffer[length - 1];
        } else if !buffer.is_empty() && !std::mem::replace(&mut self.added, true) {
            buffer[0] = self.end;
            return Ok(1);
        }
        Ok(length)
    }
}
