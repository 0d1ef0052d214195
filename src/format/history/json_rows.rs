//! Reads the rows of a history in JSON: one on each line, or all in one array.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::LONGEST_ROW;
use super::reader::{Next, too_long, unreadable};
use super::row::Row;
use crate::format::json;
use crate::format::text::NOT_TEXT;
use crate::pomdp::{Fault, Faults};

pub(super) enum JsonRows<R> {
    Lines {
        input: BufReader<R>,
        text: Vec<u8>,
        line: usize,
    },
    /// Each item's line and place. Unlike lines, an array is held in memory whole.
    Array {
        text: Vec<u8>,
        items: std::vec::IntoIter<(usize, Range<usize>)>,
    },
}

impl<R: Read> JsonRows<R> {
    pub fn lines(input: R) -> Self {
        Self::Lines { input: BufReader::new(input), text: Vec::new(), line: 0 }
    }

    pub fn array(mut input: R) -> Result<Self, Faults> {
        let mut text = Vec::new();
        input.read_to_end(&mut text).map_err(unreadable)?;
        let line_ends = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count();
        let whole = str::from_utf8(&text).map_err(|error| {
            Fault::on_line(1 + line_ends(&text[..error.valid_up_to()]), format!("the row {NOT_TEXT}"))
        })?;
        let items: Vec<&RawValue> = serde_json::from_str(whole).map_err(|error| json::not_json(&error))?;
        let (mut line, mut counted) = (1, 0);
        let place = |item: &RawValue| {
            let start = item.get().as_ptr().addr() - text.as_ptr().addr();
            line += line_ends(&text[std::mem::replace(&mut counted, start)..start]);
            (line, start..start + item.get().len())
        };
        let items: Vec<_> = items.into_iter().map(place).collect();
        Ok(Self::Array { text, items: items.into_iter() })
    }

    pub fn next_row(&mut self) -> Result<Next, Fault> {
        let (input, text, line) = match self {
            Self::Lines { input, text, line } => (input, text, line),
            Self::Array { text, items } => {
                return Ok(items.next().map_or(Next::End, |(line, place)| Next::Row(line, parse(&text[place]))));
            }
        };
        let is_unfinished = |text: &[u8]| serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof());
        loop {
            text.clear();
            *line += 1;
            match input.take(LONGEST_ROW).read_until(b'\n', text).map_err(unreadable)? as u64 {
                0 => return Ok(Next::End),
                LONGEST_ROW => return Err(too_long(*line)),
                _ if text.trim_ascii().is_empty() => {}
                _ if !text.ends_with(b"\n") && is_unfinished(text) => return Ok(Next::CutOff(*line)),
                _ => return Ok(Next::Row(*line, parse(text.trim_ascii_end()))),
            }
        }
    }
}

fn parse(text: &[u8]) -> Result<Row, Faults> {
    json::parse(text).map_err(|faults| match str::from_utf8(text) {
        Ok(_) => faults,
        Err(_) => Fault::new(format!("the row {NOT_TEXT}")).into(),
    })
}
