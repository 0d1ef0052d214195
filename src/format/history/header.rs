//! Finds a CSV file's header, and works out what each column holds.

use super::row::COLUMNS;
use crate::format::json::{each, hint};
use crate::format::{quote, text};
use crate::pomdp::{Fault, Faults};

/// How many lines of titles and comments may come before the header.
const MOST_TITLE_LINES: usize = 50;
/// Comparing is quadratic, and no longer title is close to a column's name.
const LONGEST_MISSPELLING: usize = 32;
const MOST_COLUMNS: usize = 1_000;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// A column with this prefix holds one key of each step's context.
const CONTEXT_PREFIX: &str = "context.";
/// Titles that are notes whatever the file lacks.
const NOTES: [&str; 8] = ["note", "notes", "comment", "comments", "remark", "remarks", "description", super::DATE];

pub enum Column {
    Known(usize),
    Context(String),
    /// Such as a data frame's index.
    Unnamed,
}

impl Column {
    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Known(at) if COLUMNS[*at] == name)
    }
}

/// The bytes before the header, and the separator. `head` is how the file begins, and `end` ends its lines.
pub fn find(head: &[u8], end: u8) -> Result<(&[u8], u8), Fault> {
    let lines = || head.split_inclusive(|&byte| byte == end);
    let header = |is_enough: fn(&[usize]) -> bool| {
        let mut start = 0;
        for line in lines().take(MOST_TITLE_LINES) {
            let known = |separator: u8| -> Vec<usize> {
                line.split(|&byte| byte == separator)
                    .filter_map(|cell| column_index(str::from_utf8(cell).ok()?))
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
    let lone = || header(|known| known.iter().any(|&at| ["observation", "state"].contains(&COLUMNS[at])));
    if let Some(found) = header(|known| known.len() >= 2).or_else(lone) {
        return Ok(found);
    }
    let first = quote(text::decode(lines().next().unwrap_or_default()).0.trim());
    let expected = "CSV text in UTF-8, with a row that names columns such as episode, step, action and observation";
    Err(Fault::on_line(1, format!("found no header: expected {expected}, but the file begins {first}")))
}

fn column_index(title: &str) -> Option<usize> {
    let name = title.trim().trim_matches('"').trim().to_lowercase().replace([' ', '-'], "_");
    COLUMNS.iter().position(|column| *column == name)
}

pub fn columns(header: &[String], line: usize) -> Result<Vec<Column>, Faults> {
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
    // One slip in a short word, or two in a long one.
    let misspells = |column: &&str| strsim::damerau_levenshtein(&title, column) <= if column.len() > 5 { 2 } else { 1 };
    let is_like_one = || title.len() <= LONGEST_MISSPELLING && absent.iter().any(misspells);
    NOTES.contains(&title.as_str()) || is_complete && !absent.iter().any(overlaps) && !is_like_one()
}
