//! Reads JSON, and says by pointer everything that is wrong with it.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_path_to_error::Segment;
use utoipa::ToSchema;

use crate::pomdp::{Fault, Faults, nearest};

/// Each further fault costs another pass over the document, so the search stops after this many.
const MOST_PASSES: usize = 100;
/// The search also stops once its passes have covered this many bytes.
const MOST_BYTES_SEARCHED: usize = 64 << 20;

/// Parses a document. Unknown fields get the nearest known name.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Faults> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let first = match serde_json::from_slice(bytes) {
        Ok(parsed) => return Ok(parsed),
        Err(first) => first,
    };
    let mut document: Value = serde_json::from_slice(bytes)
        .map_err(|error| Fault::on_line(error.line(), format!("not valid JSON: {}", at_column(&error))))?;
    let mut search = Search::default();
    for _ in 0..(MOST_BYTES_SEARCHED / bytes.len()).clamp(1, MOST_PASSES) {
        let Err(error) = serde_path_to_error::deserialize::<_, T>(&document) else { break };
        if search.note_and_remove(&mut document, &error).is_none() {
            break;
        }
    }
    if search.faults.is_empty() {
        // A field that is given twice shows in the text only.
        search.faults.push(Fault::on_line(first.line(), at_column(&first)));
    }
    Err(search.faults)
}

/// The pointer to a member of the object at `parent`.
pub fn member(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// What `check` makes of each item and its position. Suggesting a name is slow, so it stops once
/// `faults` can list no more.
pub(super) fn each<I, T, F: Into<Faults>>(
    faults: &mut Faults,
    items: impl IntoIterator<Item = I>,
    mut check: impl FnMut(usize, I) -> Result<T, F>,
) -> Vec<T> {
    let checked = items.into_iter().enumerate();
    checked.map_while(|(at, item)| (faults.unlisted() == 0).then(|| faults.note(check(at, item)))).flatten().collect()
}

fn at_column(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column", error.line()), " at column")
}

/// Serde stops at its first error. Cutting the faulty part out and trying again finds the next.
#[derive(Default)]
struct Search {
    faults: Faults,
    /// How many items have been cut from the front of each list.
    cut: HashMap<String, usize>,
    /// Fields that are missing only because they were cut or misspelt.
    excused: HashSet<String>,
}

impl Search {
    /// `None` when nothing more can be cut.
    fn note_and_remove(
        &mut self,
        document: &mut Value,
        error: &serde_path_to_error::Error<serde_json::Error>,
    ) -> Option<()> {
        let path: Vec<&Segment> = error.path().iter().collect();
        let Some((last, parents)) = path.split_last() else {
            self.note("", "", &error.inner().to_string());
            return None;
        };
        let parent = parents.iter().fold(String::new(), |pointer, segment| self.descend(&pointer, segment));
        let pointer = self.descend(&parent, last);
        self.note(&parent, &pointer, &error.inner().to_string());
        let holder = parents.iter().try_fold(document, |value, segment| match segment {
            Segment::Seq { index } => value.get_mut(index),
            other => value.get_mut(other.to_string()),
        })?;
        if let Segment::Seq { index } = last {
            holder.as_array_mut()?.drain(..=index);
            *self.cut.entry(parent).or_default() += index + 1;
        } else {
            holder.as_object_mut()?.remove(&last.to_string())?;
            self.excused.insert(pointer);
        }
        Some(())
    }

    /// A child's pointer in the document as it was sent.
    fn descend(&self, pointer: &str, segment: &Segment) -> String {
        match segment {
            Segment::Seq { index } => format!("{pointer}/{}", index + self.cut.get(pointer).unwrap_or(&0)),
            other => member(pointer, &other.to_string()),
        }
    }

    fn note(&mut self, parent: &str, pointer: &str, message: &str) {
        if let Some(field) = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
            if !self.excused.contains(&member(pointer, field)) {
                self.faults.push(Fault::at(member(pointer, field), format!("the field {field:?} is missing")));
            }
        } else if let Some((name, known)) = unknown("field", message) {
            let near = nearest(name, known.iter().copied());
            self.excused.extend(near.map(|near| member(parent, near)));
            self.faults.push(Fault::at(pointer, format!("no field is named {name:?}; {}", hint(name, &known))));
        } else if let Some((name, known)) = unknown("variant", message) {
            self.faults.push(Fault::at(pointer, format!("{name:?} is not a choice here; {}", hint(name, &known))));
        } else {
            self.faults.push(Fault::at(pointer, in_json_terms(message)));
        }
    }
}

/// The name and the known names in serde's message about an unknown field or variant.
fn unknown<'a>(kind: &str, message: &'a str) -> Option<(&'a str, Vec<&'a str>)> {
    let (name, known) = message.strip_prefix(&format!("unknown {kind} `"))?.rsplit_once("`, expected ")?;
    Some((name, known.split('`').skip(1).step_by(2).collect()))
}

/// The known name that was probably meant, or else all of them.
pub(super) fn hint(name: &str, known: &[&str]) -> String {
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean {near:?}?"),
        None => format!("expected one of {}", known.join(", ")),
    }
}

/// Serde names Rust's types, which mean nothing to whoever wrote the JSON.
fn in_json_terms(message: &str) -> String {
    const LONGEST_QUOTE: usize = 80;
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    let expected = match expected {
        "f64" => "a number",
        "i32" | "i64" => "a whole number within range",
        "u32" | "u64" | "usize" => "a whole number from 0 up, within range",
        "a sequence" => "a list",
        other if other == "a map" || other.starts_with("struct ") => "an object",
        other => other,
    };
    let found = match found.split_once(": ").map_or(found, |(_, found)| found) {
        "sequence" => "a list",
        "map" => "an object",
        other => other,
    };
    format!("expected {expected}, but found {}", &found[..found.floor_char_boundary(LONGEST_QUOTE)])
}

/// A number for each of some names.
#[derive(Clone, Debug, Default, PartialEq, ToSchema)]
#[schema(value_type = HashMap<String, f64>)]
pub struct Weights(pub Vec<(String, f64)>);

impl Serialize for Weights {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, weight)| (name, weight)))
    }
}

// A map would lose the order of the names, and hide one that is given twice.
impl<'de> Deserialize<'de> for Weights {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Weights::default())
    }
}

impl<'de> Visitor<'de> for Weights {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of names and numbers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::Pace;

    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Robot {
        name: String,
        pace: Option<Pace>,
        #[serde(default)]
        wheels: Vec<Wheel>,
    }

    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Wheel {
        radius: f64,
    }

    fn faults(text: &str) -> String {
        parse::<Robot>(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn all_faults_are_listed_at_their_first_positions() {
        let wheels = r#"[{"radius": "big"}, {"radius": 1}, {}, 7, {"radius": 1, "a/b": 0}]"#;
        let expected = [
            r#"/nme: no field is named "nme"; did you mean "name"?"#,
            r#"/pace: "lockstop" is not a choice here; did you mean "lockstep"?"#,
            r#"/wheels/0/radius: expected a number, but found string "big""#,
            r#"/wheels/2/radius: the field "radius" is missing"#,
            "/wheels/3: expected an object, but found integer `7`",
            r#"/wheels/4/a~1b: no field is named "a/b"; expected one of radius"#,
        ];
        assert_eq!(faults(&format!(r#"{{"nme": "r", "pace": "lockstop", "wheels": {wheels}}}"#)), expected.join("\n"));
    }

    #[test]
    fn faults_of_the_text_name_their_line() {
        assert_eq!(faults("{\n\"name\": \"r\",\n}"), "line 3: not valid JSON: trailing comma at column 1");
        assert!(faults("{\"name\": \"a\",\n\"name\": \"b\"}").starts_with("line 2: duplicate field `name`"));
        assert!(faults("").contains("not valid JSON"));
    }

    #[test]
    fn a_byte_order_mark_is_skipped() {
        assert_eq!(parse::<Robot>("\u{feff}{\"name\": \"r\"}".as_bytes()).unwrap().name, "r");
    }
}
