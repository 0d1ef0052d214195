//! What is wrong with an input, and where.

use std::fmt;

/// Faults past this many are counted, not listed: one typo can break every row of a table.
const MOST_LISTED: usize = 100;

/// Where in an input a fault lies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The JSON pointer of the field, if the input is JSON.
    pub pointer: Option<String>,
    /// The line, from 1, if the input or that field is a file's text.
    pub line: Option<usize>,
}

/// One reason to refuse an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub message: String,
    pub place: Place,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Place::default() }
    }

    pub fn on_line(line: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Place { pointer: None, line: Some(line) } }
    }

    pub fn at(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Place { pointer: Some(pointer.into()), line: None } }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(pointer) = self.place.pointer.as_ref().filter(|p| !p.is_empty()) {
            write!(f, "{pointer}: ")?;
        }
        if let Some(line) = self.place.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// Everything found wrong with one input, so that a user can mend it in one go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    listed: Vec<Fault>,
    unlisted: usize,
}

impl Faults {
    pub fn push(&mut self, fault: Fault) {
        if self.listed.len() < MOST_LISTED {
            self.listed.push(fault);
        } else {
            self.unlisted += 1;
        }
    }

    /// The value, or `None` after taking in its faults.
    pub fn note<T>(&mut self, result: Result<T, impl Into<Faults>>) -> Option<T> {
        let other = match result {
            Ok(value) => return Some(value),
            Err(other) => other.into(),
        };
        self.unlisted += other.unlisted;
        other.listed.into_iter().for_each(|fault| self.push(fault));
        None
    }

    /// The same faults, seen from a JSON document that holds their input at `pointer`.
    pub fn under(mut self, pointer: &str) -> Self {
        for fault in &mut self.listed {
            fault.place.pointer.get_or_insert_default().insert_str(0, pointer);
        }
        self
    }

    /// `value` if nothing was found wrong.
    pub fn or<T>(self, value: T) -> Result<T, Faults> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn listed(&self) -> &[Fault] {
        &self.listed
    }

    pub fn listed_mut(&mut self) -> &mut [Fault] {
        &mut self.listed
    }

    pub fn unlisted(&self) -> usize {
        self.unlisted
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self { listed: vec![fault], unlisted: 0 }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self.listed.iter().map(Fault::to_string).collect();
        f.write_str(&lines.join("\n"))?;
        if self.unlisted > 0 {
            write!(f, "\nand {} more", self.unlisted)?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}

impl std::error::Error for Faults {}
