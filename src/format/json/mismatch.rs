//! Why a JSON value does not fit a type, as data and in JSON's own terms.
//!
//! Serde tells an error type what went wrong through its constructors. `serde_json`'s error keeps
//! only a sentence about Rust's types, so a faulty document is read again through [`Tree`].

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_json::Value;

use super::hint;

/// Messages quote at most this many bytes of a value.
const LONGEST_QUOTE: usize = 80;

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("the field {0:?} is missing")]
    MissingField(&'static str),
    #[error("no field is named {0:?}; {hint}", hint = hint(.0, .1))]
    UnknownField(String, &'static [&'static str]),
    #[error("{0:?} is not a choice here; {hint}", hint = hint(.0, .1))]
    UnknownVariant(String, &'static [&'static str]),
    #[error("expected {expected}, but found {found}")]
    Kind { expected: String, found: String },
    #[error("{0}")]
    Other(String),
}

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::kind(expected, found)
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::kind(expected, found)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownVariant(name.into(), known)
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownField(name.into(), known)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::MissingField(name)
    }
}

impl Mismatch {
    fn kind(expected: impl Display, found: Unexpected) -> Self {
        let mut found = match found {
            Unexpected::Seq => "a list".into(),
            Unexpected::Map => "an object".into(),
            Unexpected::Unit => "null".into(),
            other => other.to_string(),
        };
        found.truncate(found.floor_char_boundary(LONGEST_QUOTE));
        Self::Kind { expected: expected.to_string(), found }
    }
}

/// A value that deserialises with [`Mismatch`] for its error.
#[derive(Clone, Copy)]
pub struct Tree<'a>(pub &'a Value);

impl Tree<'_> {
    fn unless(self, fits: bool, expected: &str) -> Result<Self, Mismatch> {
        let found = match self.0 {
            _ if fits => return Ok(self),
            Value::Null => Unexpected::Unit,
            Value::Bool(flag) => Unexpected::Bool(*flag),
            Value::Number(number) => {
                number.as_i64().map_or(Unexpected::Float(number.as_f64().unwrap_or(f64::NAN)), Unexpected::Signed)
            }
            Value::String(text) => Unexpected::Str(text),
            Value::Array(_) => Unexpected::Seq,
            Value::Object(_) => Unexpected::Map,
        };
        Err(Mismatch::kind(expected, found))
    }
}

/// Methods that first check the value themselves, since serde would name the Rust type.
macro_rules! checked {
    ($($method:ident: $fits:expr, $expected:literal;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            self.unless($fits(self.0), $expected)?.deserialize_any(visitor)
        }
    )*};
}

fn is_a<T: de::DeserializeOwned>(value: &Value) -> bool {
    T::deserialize(value).is_ok()
}

impl<'de> Deserializer<'de> for Tree<'de> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(whole)) => visitor.visit_i64(whole),
                _ => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => SeqDeserializer::new(items.iter().map(Tree)).deserialize_any(visitor),
            Value::Object(fields) => {
                MapDeserializer::new(fields.iter().map(|(key, value)| (key.as_str(), Tree(value))))
                    .deserialize_any(visitor)
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_map(visitor)
    }

    /// Every enum that is read from JSON is a choice among names.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        let name = self.unless(self.0.is_string(), &format!("one of {}", names.join(", ")))?.0.as_str();
        visitor.visit_enum(name.unwrap_or_default().into_deserializer())
    }

    checked! {
        deserialize_f64: Value::is_number, "a number";
        deserialize_i32: is_a::<i32>, "a whole number within range";
        deserialize_i64: is_a::<i64>, "a whole number within range";
        deserialize_u32: is_a::<u32>, "a whole number from 0 up, within range";
        deserialize_u64: is_a::<u64>, "a whole number from 0 up, within range";
        deserialize_seq: Value::is_array, "a list";
        deserialize_map: Value::is_object, "an object";
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 u8 u16 f32 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Mismatch> for Tree<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
