//! Python's plain values to JSON and back, and arrays to bytes and back.

use std::fmt;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::{self, Serialize, SerializeMap, Serializer};

use crate::errors::invalid;

/// No body of the API nests nearly this deep, so a value that does probably contains itself.
const DEEPEST: u8 = 32;

/// An entry of a dict whose value is `None` is left out, unless `nulls` are wanted.
pub fn to_json(value: &Bound<PyAny>, nulls: bool) -> PyResult<Vec<u8>> {
    serde_json::to_vec(&Plain { value, nulls, depth: 0 }).map_err(invalid)
}

/// Reads a value as the API would read its JSON, with the same errors.
pub fn parse<T: DeserializeOwned>(value: &Bound<PyAny>) -> PyResult<T> {
    medusa::format::json::parse(&to_json(value, false)?).map_err(invalid)
}

pub fn from_json<'py>(py: Python<'py>, json: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    Builder(py).deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(invalid)
}

pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    from_json(py, &serde_json::to_vec(value).map_err(invalid)?)
}

pub fn seconds(name: &str, seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|_| invalid(format!("{name} must be finite, and not negative")))
}

pub fn floats(bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes)
}

pub fn indices(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().copied().map(i64::from_ne_bytes)
}

/// An array of zeros, with the entries that `fill` sets by their place.
pub fn float_array<'py>(
    py: Python<'py>,
    length: usize,
    fill: impl FnOnce(&mut dyn FnMut(usize, f64)),
) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, 8 * length, |bytes| {
        let cells = bytes.as_chunks_mut().0;
        fill(&mut |at, value| cells[at] = value.to_ne_bytes());
        Ok(())
    })
}

struct Plain<'a, 'py> {
    value: &'a Bound<'py, PyAny>,
    nulls: bool,
    depth: u8,
}

impl Serialize for Plain<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let &Self { value, nulls, depth } = self;
        let failed = <S::Error as ser::Error>::custom::<PyErr>;
        if depth > DEEPEST {
            return Err(ser::Error::custom("a value is nested too deeply"));
        }
        let depth = depth + 1;
        if let Ok(text) = value.cast::<PyString>() {
            out.serialize_str(text.to_str().map_err(failed)?)
        } else if let Ok(truth) = value.cast::<PyBool>() {
            out.serialize_bool(truth.is_true())
        } else if value.is_instance_of::<PyInt>() {
            out.serialize_i64(value.extract().map_err(failed)?)
        } else if let Ok(number) = value.cast::<PyFloat>() {
            match number.value() {
                number if number.is_finite() => out.serialize_f64(number),
                number => Err(ser::Error::custom(format!("a number must be finite, and one is {number}"))),
            }
        } else if let Ok(dict) = value.cast::<PyDict>() {
            let mut map = out.serialize_map(None)?;
            for (key, value) in dict.iter().filter(|entry| nulls || !entry.1.is_none()) {
                map.serialize_entry(&Plain { value: &key, nulls, depth }, &Plain { value: &value, nulls, depth })?;
            }
            map.end()
        } else if value.is_none() {
            out.serialize_none()
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            let items: Vec<Bound<PyAny>> = value.extract().map_err(failed)?;
            out.collect_seq(items.iter().map(|value| Plain { value, nulls, depth }))
        } else if let Ok(value) = &value.call_method0("tolist") {
            // NumPy's arrays and scalars.
            Plain { value, nulls, depth }.serialize(out)
        } else {
            Err(ser::Error::custom(format!("{value:?} is no string, number, list or dict")))
        }
    }
}

#[derive(Clone, Copy)]
struct Builder<'py>(Python<'py>);

impl<'de, 'py> DeserializeSeed<'de> for Builder<'py> {
    type Value = Bound<'py, PyAny>;

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de, 'py> Visitor<'de> for Builder<'py> {
    type Value = Bound<'py, PyAny>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(self.0.None().into_bound(self.0))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Self::Value, E> {
        Ok(PyBool::new(self.0, truth).to_owned().into_any())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(PyInt::new(self.0, number).into_any())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(PyInt::new(self.0, number).into_any())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(PyFloat::new(self.0, number).into_any())
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(PyString::new(self.0, text).into_any())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let list = PyList::empty(self.0);
        while let Some(item) = items.next_element_seed(self)? {
            list.append(item).map_err(de::Error::custom)?;
        }
        Ok(list.into_any())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let dict = PyDict::new(self.0);
        while let Some((key, value)) = entries.next_entry_seed(self, self)? {
            dict.set_item(key, value).map_err(de::Error::custom)?;
        }
        Ok(dict.into_any())
    }
}
