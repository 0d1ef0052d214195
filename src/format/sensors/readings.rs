//! What named sensors gave at one step, as JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::check_number;
use crate::format::json::{each, member};
use crate::learn::Readings;
use crate::pomdp::{Fault, Faults, Observation, Reading, Sensor, Spaces, suggestion};

/// What one sensor gave: the name of an outcome, a number, or nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "the name of an outcome, a number, or null")]
pub enum ReadingSpec {
    Number(f64),
    Name(String),
    /// JSON's `null`, which is the same as leaving the sensor out.
    Missing,
}

/// Looks up readings by their sensors' names. Faults point under `/readings`.
///
/// A number may be given as text. An outcome whose name is a number may be given as that number.
pub fn readings(spaces: &Spaces, given: &BTreeMap<String, ReadingSpec>) -> Result<Readings, Faults> {
    let (mut faults, names) = (Faults::default(), || spaces.sensors.iter().map(|sensor| sensor.name.as_str()));
    let values = each(&mut faults, given, |_, (name, reading)| {
        let at = |cause| Fault::at(member("/readings", name), cause);
        let unknown = || at(format!("the model has no sensor named {name:?}{}", suggestion(name, names())));
        let sensor = names().position(|own| own == name).ok_or_else(unknown)?;
        let reading = match (&spaces.sensors[sensor].outcomes, reading) {
            (_, ReadingSpec::Missing) => return Ok(None),
            (Some(outcomes), ReadingSpec::Name(name)) => outcomes.find(name).map(|own| Reading::Outcome(own.0)),
            (Some(outcomes), ReadingSpec::Number(name)) => {
                outcomes.find(&name.to_string()).map(|own| Reading::Outcome(own.0))
            }
            (None, ReadingSpec::Number(number)) => check_number(*number).map(Reading::Number),
            (None, ReadingSpec::Name(text)) => {
                let number =
                    text.trim().parse().map_err(|_| format!("the sensor {name:?} gives a number, not {text:?}"));
                number.and_then(check_number).map(Reading::Number)
            }
        };
        reading.map(|reading| Some((sensor, reading))).map_err(at)
    });
    let mut values: Vec<_> = values.into_iter().flatten().collect();
    values.sort_by_key(|value| value.0);
    faults.or(Readings { values, observation: None })
}

/// The inverse of [`readings`].
pub fn named(spaces: &Spaces, readings: &Readings) -> BTreeMap<String, ReadingSpec> {
    let of = |&(sensor, reading): &(usize, Reading)| {
        let Sensor { name, outcomes } = &spaces.sensors[sensor];
        let reading = match reading {
            Reading::Outcome(own) => ReadingSpec::Name(outcomes.iter().map(|all| all.name(Observation(own))).collect()),
            Reading::Number(number) => ReadingSpec::Number(number),
        };
        (name.clone(), reading)
    };
    readings.values.iter().map(of).collect()
}
