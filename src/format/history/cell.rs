//! Values as the text of CSV cells, safe to open in a spreadsheet and to save from one.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::row::Id;
use crate::format::json::{self, Weights};
use crate::format::quote;
use crate::format::sensors::ReadingSpec;
use crate::format::task::EpisodeReward;

/// What tools write in place of nothing.
const BLANKS: [&str; 8] = ["na", "n/a", "#n/a", "nan", "null", "none", "-", "?"];

/// One column's place in a row.
pub(super) trait Slot {
    /// `decimal_comma` is whether a comma in a number can only be its decimal mark.
    fn read(&mut self, cell: &str, decimal_comma: bool) -> Result<(), String>;
    fn write(&self, cell: &mut String);
}

trait Cell: Sized {
    const IS_TEXT: bool = false;
    fn read(cell: &str, decimal_comma: bool) -> Result<Self, String>;
    fn write(&self, cell: &mut String);
}

impl<C: Cell> Slot for Option<C> {
    fn read(&mut self, cell: &str, decimal_comma: bool) -> Result<(), String> {
        if C::IS_TEXT {
            *self = Some(C::read(cell, decimal_comma)?);
        } else if !is_blank(cell.trim()) {
            *self = Some(C::read(cell.trim(), decimal_comma)?);
        }
        Ok(())
    }

    fn write(&self, cell: &mut String) {
        self.iter().for_each(|value| value.write(cell));
    }
}

pub(super) fn is_blank(cell: &str) -> bool {
    BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}

/// Text that a spreadsheet would run or rewrite is written after an apostrophe.
impl Cell for String {
    const IS_TEXT: bool = true;

    fn read(cell: &str, _: bool) -> Result<Self, String> {
        Ok(cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell.trim()).into())
    }

    fn write(&self, cell: &mut String) {
        if needs_guard(self) {
            cell.push('\'');
        }
        cell.push_str(self);
    }
}

pub(super) fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let Some(first) = text.chars().next() else { return true };
    let formula = "=+-@#$(＝＋－＠".contains(first) || first.is_control();
    let padded = first.is_whitespace() || text.ends_with(char::is_whitespace);
    formula || padded || ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)) || is_converted(text)
}

/// Whether a spreadsheet would take the text for a number or a date, and save it differently.
fn is_converted(text: &str) -> bool {
    // Spreadsheets show longer whole numbers with an exponent, and save what they show.
    const MOST_DIGITS: usize = 11;
    const WORDS: &str = "january february march april may june july august september october november december am pm";
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.len() > MOST_DIGITS || text.len() > 1 && text.starts_with('0');
    }
    let is_word = |part: &str| {
        let begins = |word: &str| word.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part));
        part.eq_ignore_ascii_case("e") || WORDS.split(' ').any(|word| part.len() >= word.len().min(3) && begins(word))
    };
    let mut letters =
        text.split(|c: char| c.is_ascii_digit() || ".,-+/:% ".contains(c)).filter(|part| !part.is_empty());
    text.bytes().any(|byte| byte.is_ascii_digit()) && letters.all(is_word)
}

impl Cell for Id {
    const IS_TEXT: bool = true;

    fn read(cell: &str, decimal_comma: bool) -> Result<Self, String> {
        let id = <String as Cell>::read(cell, decimal_comma)?;
        if id.is_empty() { Err("an id must not be empty".into()) } else { Ok(Self(id)) }
    }

    fn write(&self, cell: &mut String) {
        Cell::write(&self.0, cell);
    }
}

impl Cell for f64 {
    fn read(cell: &str, decimal_comma: bool) -> Result<Self, String> {
        let plain = cell
            .parse()
            .or_else(|_| cell.replace('−', "-").replace(',', if decimal_comma { "." } else { "," }).parse());
        let cause = || format!("{} is not a finite number, written like -1234.5", quote(cell));
        plain.ok().filter(|number: &f64| number.is_finite()).ok_or_else(cause)
    }

    fn write(&self, cell: &mut String) {
        let written =
            if self.fract() == 0.0 && self.abs() < 1e15 { write!(cell, "{self}") } else { write!(cell, "{self:?}") };
        written.expect("a string has room");
    }
}

macro_rules! whole_cells {
    ($($kind:ty),*) => {$(
        impl Cell for $kind {
            fn read(cell: &str, _: bool) -> Result<Self, String> {
                let cause = |_| format!("{} is not a whole number from 0 up, written like 1234", quote(cell));
                whole(cell).parse().map_err(cause)
            }

            fn write(&self, cell: &mut String) {
                write!(cell, "{self}").expect("a string has room");
            }
        }
    )*};
}

whole_cells!(u32, u64);

/// Drops the `.0` that a data frame adds to whole numbers. Three zeros could be thousands.
pub(super) fn whole(cell: &str) -> &str {
    [".0", ".00", ",0", ",00"].iter().find_map(|zeros| cell.strip_suffix(zeros)).unwrap_or(cell)
}

impl Cell for bool {
    fn read(cell: &str, _: bool) -> Result<Self, String> {
        match whole(cell).to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" => Ok(true),
            "false" | "f" | "no" | "n" | "0" => Ok(false),
            _ => Err(format!("{} is neither true nor false", quote(cell))),
        }
    }

    fn write(&self, cell: &mut String) {
        cell.push_str(if *self { "true" } else { "false" });
    }
}

macro_rules! json_cells {
    ($($kind:ty: $example:literal),*) => {$(
        impl Cell for $kind {
            fn read(cell: &str, _: bool) -> Result<Self, String> {
                json::parse(cell.as_bytes()).map_err(|_| format!("{} is not JSON like {}", quote(cell), $example))
            }

            fn write(&self, cell: &mut String) {
                cell.push_str(&serde_json::to_string(self).expect("names and numbers are JSON"));
            }
        }
    )*};
}

json_cells!(Weights: r#"{"a": 0.9, "b": 0.1}"#, Vec<String>: r#"["a", "b"]"#, BTreeMap<String, String>: r#"{"key": "text"}"#);
json_cells!(Vec<EpisodeReward>: r#"[{"state": "a", "reward": 1}]"#, BTreeMap<String, ReadingSpec>: r#"{"range": 1.5}"#);
