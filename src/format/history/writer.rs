//! Writes records as a history's rows.

use std::io::{self, BufWriter, Write};

use super::cell::Slot;
use super::header::title_of;
use super::row::{COLUMNS, Id, Row};
use super::{Event, Format, Record};
use crate::format::sensors::ReadingSpec;
use crate::pomdp::{Sensor, Spaces};

/// An episode's start, an answer and a step share a row if they have the same step and come in that order.
pub struct Writer<'a, W: Write> {
    output: Output<W>,
    spaces: &'a Spaces,
    /// The row being filled, and the rank of the last event put in it.
    open: Option<(Row, u8)>,
}

enum Output<W: Write> {
    Sheet { cells: Box<csv::Writer<W>>, cell: String, headed: bool },
    Lines(BufWriter<W>),
}

impl<'a, W: Write> Writer<'a, W> {
    pub fn new(output: W, spaces: &'a Spaces, format: Format) -> Self {
        let output = match format {
            Format::Csv => {
                Output::Sheet { cells: Box::new(csv::Writer::from_writer(output)), cell: String::new(), headed: false }
            }
            Format::Jsonl => Output::Lines(BufWriter::new(output)),
        };
        Self { output, spaces, open: None }
    }

    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        let rank = match record.event {
            Event::Start(_) => 0,
            Event::Answer { .. } => 1,
            Event::Step { .. } => 2,
        };
        let fits = |row: &Row| {
            row.step == Some(record.step) && row.episode.as_ref().is_some_and(|id| *id.0 == *record.episode)
        };
        let mut row = match self.open.take() {
            Some((row, last)) if last < rank && fits(&row) => row,
            full => {
                self.output.put(full.map(|full| full.0), &self.spaces.sensors)?;
                Row { episode: Some(Id(record.episode.to_string())), step: Some(record.step), ..Row::default() }
            }
        };
        row.add(self.spaces, &record.event);
        self.open = Some((row, rank));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.output.put(self.open.map(|open| open.0), &self.spaces.sensors)?;
        match &mut self.output {
            Output::Sheet { cells, .. } => cells.flush(),
            Output::Lines(lines) => lines.flush(),
        }
    }
}

impl<W: Write> Output<W> {
    /// Writes the header if it is due, and then the row if there is one.
    fn put(&mut self, row: Option<Row>, sensors: &[Sensor]) -> io::Result<()> {
        // In a sheet, the sensors' columns take the place of the last, which holds all readings.
        let kept = COLUMNS.len() - 1;
        match (self, row) {
            (Self::Sheet { cells, cell, headed }, row) => {
                if !std::mem::replace(headed, true) {
                    COLUMNS[..kept].iter().try_for_each(|title| cells.write_field(title))?;
                    cells.write_record((0..sensors.len()).map(|sensor| title_of(sensor, sensors)))?;
                }
                let Some(mut row) = row else { return Ok(()) };
                let mut put = |slot: &dyn Slot| {
                    cell.clear();
                    slot.write(cell);
                    cells.write_field(&cell)
                };
                row.cells()[..kept].iter().try_for_each(|slot| put(*slot))?;
                for sensor in sensors {
                    match row.readings.as_mut().and_then(|readings| readings.remove(&sensor.name)) {
                        Some(ReadingSpec::Name(name)) => put(&Some(name))?,
                        Some(ReadingSpec::Number(number)) => put(&Some(number))?,
                        Some(ReadingSpec::Missing) | None => put(&None::<f64>)?,
                    }
                }
                Ok(cells.write_record(None::<&str>)?)
            }
            (Self::Lines(lines), Some(row)) => {
                serde_json::to_writer(&mut *lines, &row)?;
                lines.write_all(b"\n")
            }
            (Self::Lines(_), None) => Ok(()),
        }
    }
}
