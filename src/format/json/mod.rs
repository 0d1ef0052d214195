//! Reads JSON, and says by pointer everything that is wrong with it.

mod lines;
mod mismatch;

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_path_to_error::Segment;
use utoipa::ToSchema;

use self::mismatch::{Mismatch, Tree};
use crate::pomdp::{Fault, Faults, nearest};

/// Each further fault costs another pass over the document, so the search stops after this many.
const MOST_PASSES: usize = 100;
/// The search also stops once its passes have covered this many bytes.
const MOST_BYTES_SEARCHED: usize = 64 << 20;

/// Parses a document in UTF-8. Unknown fields get the nearest known name.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Faults> {
    let first = match serde_json::from_slice(bytes) {
        Ok(parsed) => return Ok(parsed),
        Err(first) => first,
    };
    let mut document: Value = serde_json::from_slice(bytes).map_err(|error| not_json(&error))?;
    let mut search = Search::default();
    for _ in 0..(MOST_BYTES_SEARCHED / bytes.len()).clamp(1, MOST_PASSES) {
        let Err(error) = serde_path_to_error::deserialize::<_, T>(Tree(&document)) else { break };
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

/// Parses a file's text, and passes it through `resolve`. The faults of both get their lines.
pub fn read_file<T: DeserializeOwned, U>(
    text: &str,
    resolve: impl FnOnce(T) -> Result<U, Faults>,
) -> Result<U, Faults> {
    parse(text.as_bytes()).and_then(resolve).map_err(|faults| lines::add(text, faults))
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

pub(super) fn not_json(error: &serde_json::Error) -> Fault {
    Fault::on_line(error.line(), format!("not valid JSON: {}", at_column(error)))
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
    fn note_and_remove(&mut self, document: &mut Value, error: &serde_path_to_error::Error<Mismatch>) -> Option<()> {
        let path: Vec<&Segment> = error.path().iter().collect();
        let Some((last, parents)) = path.split_last() else {
            self.note("", "", error.inner());
            return None;
        };
        let parent = parents.iter().fold(String::new(), |pointer, segment| self.descend(&pointer, segment));
        let pointer = self.descend(&parent, last);
        self.note(&parent, &pointer, error.inner());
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

    fn note(&mut self, parent: &str, pointer: &str, mismatch: &Mismatch) {
        let pointer = match mismatch {
            Mismatch::MissingField(field) if self.excused.contains(&member(pointer, field)) => return,
            Mismatch::MissingField(field) => member(pointer, field),
            Mismatch::UnknownField(name, known) => {
                self.excused.extend(nearest(name, known.iter().copied()).map(|near| member(parent, near)));
                pointer.into()
            }
            _ => pointer.into(),
        };
        self.faults.push(Fault::at(pointer, mismatch.to_string()));
    }
}

/// The known name that was probably meant, or else all of them.
pub(super) fn hint(name: &str, known: &[&str]) -> String {
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean {near:?}?"),
        None => format!("expected one of {}", known.join(", ")),
    }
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
    fn a_file_s_faults_have_their_lines() {
        let text = "{\n\"name\": \"r\",\n\"wheels\": [\n{\"radius\": 1},\n{},\n{\"radius\": 1,\n\"a/b\": 0}]}";
        let faults = read_file(text, Ok::<Robot, _>).unwrap_err();
        assert_eq!(faults.listed().iter().map(|fault| fault.place.line).collect::<Vec<_>>(), [Some(5), Some(7)]);
    }
}
