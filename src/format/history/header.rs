//! Finds a CSV file's header, and works out what each column holds.

use super::cell::needs_guard;
use super::row::COLUMNS;
use super::spellings::folded;
use crate::format::json::{each, hint};
use crate::format::{quote, text};
use crate::pomdp::{Fault, Faults, Sensor};

/// How many lines of titles and comments may come before the header.
const MOST_TITLE_LINES: usize = 50;
/// Longer titles are not checked for misspellings: none is close to a column's name, and comparing is quadratic.
const LONGEST_MISSPELLING: usize = 32;
const MOST_COLUMNS: usize = 1_000;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// A column with this prefix holds one key of each step's context.
const CONTEXT_PREFIX: &str = "context.";
/// A sensor's column may have this prefix, and needs it if the sensor has another column's name.
const SENSOR_PREFIX: &str = "readings.";
/// Titles that are notes whatever the file lacks.
const NOTES: [&str; 8] = ["note", "notes", "comment", "comments", "remark", "remarks", "description", super::DATE];

#[derive(Clone, PartialEq)]
pub enum Column {
    Known(usize),
    /// By its place in the model.
    Sensor(usize),
    Context(String),
    /// Such as a data frame's index.
    Unnamed,
}

impl Column {
    /// One of the format's own, or a sensor's.
    fn titled(title: &str, sensors: &[Sensor]) -> Option<Self> {
        let bare = title.trim().trim_matches('"').trim();
        let name = bare.to_lowercase().replace([' ', '-'], "_");
        let sensor = |title: &str| {
            let (exact, loose) = (sensors.iter().position(|own| own.name == title), |name: &str| folded(name.trim()));
            exact.or_else(|| sensors.iter().position(|own| loose(&own.name) == loose(title))).map(Self::Sensor)
        };
        let known = COLUMNS.iter().position(|column| *column == name).map(Self::Known);
        let prefixed = |title| after(SENSOR_PREFIX, title).and_then(sensor);
        known.or_else(|| prefixed(title)).or_else(|| prefixed(bare)).or_else(|| sensor(bare))
    }

    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Known(at) if COLUMNS[*at] == name)
    }
}

/// The title of a sensor's column.
pub fn title_of(sensor: usize, sensors: &[Sensor]) -> String {
    let name = &sensors[sensor].name;
    let is_plain = Column::titled(name, sensors) == Some(Column::Sensor(sensor)) && !needs_guard(name);
    if is_plain { name.clone() } else { format!("{SENSOR_PREFIX}{name}") }
}

/// What follows a prefix, which may be in any letter case.
fn after<'a>(prefix: &str, title: &'a str) -> Option<&'a str> {
    title.split_at_checked(prefix.len()).filter(|parts| parts.0.eq_ignore_ascii_case(prefix)).map(|parts| parts.1)
}

/// The bytes before the header, and the separator. `head` is how the file begins, and `end` ends its lines.
pub fn find<'a>(head: &'a [u8], end: u8, sensors: &[Sensor]) -> Result<(&'a [u8], u8), Fault> {
    let lines = || head.split_inclusive(|&byte| byte == end);
    let header = |is_enough: fn(&[Column]) -> bool| {
        let mut start = 0;
        for line in lines().take(MOST_TITLE_LINES) {
            let known = |separator: u8| -> Vec<Column> {
                line.split(|&byte| byte == separator)
                    .filter_map(|cell| Column::titled(str::from_utf8(cell).ok()?, sensors))
                    .collect()
            };
            let best = SEPARATORS.into_iter().rev().max_by_key(|&separator| known(separator).len());
            if let Some(separator) = best.filter(|&separator| is_enough(&known(separator))) {
                return Some((&head[..start], separator));
            }
            start += line.len();
        }
        None
    };
    // A title may be one column's name by chance, so a header with only one is the last resort.
    let lone = || {
        header(|known| {
            known.iter().any(|own| own.is("observation") || own.is("state") || matches!(own, Column::Sensor(_)))
        })
    };
    if let Some(found) = header(|known| known.len() >= 2).or_else(lone) {
        return Ok(found);
    }
    let first = lines().next().unwrap_or_default();
    let advice = if is_code_fence(first) { ", which is a Markdown code fence; delete those lines" } else { "" };
    let first = quote(text::decode(first).0.trim());
    let expected = "CSV text in UTF-8, with a row that names columns such as episode, step, action and observation";
    Err(Fault::on_line(1, format!("found no header: expected {expected}, but the file begins {first}{advice}")))
}

/// Whether a line opens or closes a Markdown code block, as in a table that was copied from a chat or a wiki.
pub fn is_code_fence(line: &[u8]) -> bool {
    [b"```", b"~~~"].iter().any(|fence| line.trim_ascii().starts_with(*fence))
}

pub fn columns(header: &[String], line: usize, sensors: &[Sensor]) -> Result<Vec<Column>, Faults> {
    if header.len() > MOST_COLUMNS {
        return Err(Fault::on_line(line, format!("a file may have at most {MOST_COLUMNS} columns")).into());
    }
    let titled: Vec<_> = header.iter().map(|title| Column::titled(title, sensors)).collect();
    let given: Vec<&Column> = titled.iter().flatten().collect();
    let own = (0..).map(Column::Known).zip(COLUMNS.iter().copied());
    let all = own.chain((0..).map(Column::Sensor).zip(sensors.iter().map(|sensor| sensor.name.as_str())));
    let absent: Vec<&str> = all.filter(|column| !given.contains(&&column.0)).map(|column| column.1).collect();
    let has = |name| given.iter().any(|column| column.is(name));
    let has_percepts = ["observation", "likelihoods", "readings"].into_iter().any(has)
        || given.iter().any(|column| matches!(column, Column::Sensor(_)));
    let (is_complete, mut faults) = (has("episode") && has("action") && has_percepts, Faults::default());
    let columns = each(&mut faults, header, |at, title| match (&titled[at], after(CONTEXT_PREFIX, title)) {
        (Some(_), _) if titled[..at].contains(&titled[at]) => {
            Err(Fault::on_line(line, format!("the column {title:?} comes twice")))
        }
        (Some(column), _) => Ok(column.clone()),
        (None, Some(key)) => Ok(Column::Context(key.into())),
        _ if title.is_empty() || title.starts_with("Unnamed: ") => Ok(Column::Unnamed),
        _ if is_plainly_a_note(title, &absent, is_complete) => Ok(Column::Context(title.clone())),
        _ => {
            let (hint, keep) = (hint(title, &absent), format!("{CONTEXT_PREFIX}{title}"));
            Err(Fault::on_line(
                line,
                format!("no column is named {title:?} (to keep it as a note, name it {keep:?}); {hint}"),
            ))
        }
    });
    faults.or(columns)
}

/// Whether an unknown title can hardly be meant for one of the columns that the file lacks.
/// `is_complete` is whether it has episodes, actions and percepts.
fn is_plainly_a_note(title: &str, absent: &[&str], is_complete: bool) -> bool {
    let title = title.to_lowercase();
    let absent: Vec<String> = absent.iter().map(|column| column.to_lowercase()).collect();
    let overlaps = |column: &String| title.contains(column) || column.starts_with(&title);
    // One slip in a short word, or two in a long one.
    let misspells =
        |column: &String| strsim::damerau_levenshtein(&title, column) <= if column.len() > 5 { 2 } else { 1 };
    let is_like_one = || title.len() <= LONGEST_MISSPELLING && absent.iter().any(misspells);
    NOTES.contains(&title.as_str())
        || is_complete && after(SENSOR_PREFIX, &title).is_none() && !absent.iter().any(overlaps) && !is_like_one()
}
