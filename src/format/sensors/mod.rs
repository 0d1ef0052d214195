//! A model's named sensors as JSON.

mod readings;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::readings::{ReadingSpec, named, readings};
use super::evidence::by_name;
use super::json::{Weights, each, member};
use super::limits::{self, Limits};
use super::model_json::{ModelRows, entries, table};
use super::select::{ALL, Selection};
use crate::pomdp::{
    Action, Element, Fault, Faults, Gauge, GaugeError, Model, Observation, Sensor, Space, Spaces, Table,
};

const MOST_SENSORS: usize = 32;
/// The most sensors that give numbers. Each multiplies the observations that a planner sees.
const MOST_GAUGES: usize = 8;
/// Beyond this size, a reading's square could overflow.
const LARGEST: f64 = 1e100;
/// The default guess at a gauge's noise, as a share of the range of its expected values.
const GUESSED_NOISE: f64 = 0.1;
/// The default guess at the share of a gauge's readings that are outliers.
const GUESSED_OUTLIERS: f64 = 0.02;

/// A sensor with `outcomes` and their `rows`, or one that gives a number near an `expected` value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SensorSpec {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub outcomes: Option<Vec<String>>,
    /// The chance of each outcome after each action, by the state arrived in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub rows: Option<Vec<ModelRows>>,
    /// The number that it should give in each state. `*` stands for the states not named.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub expected: Option<Weights>,
    /// The actions after which a plan may count on its number. Left out, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub actions: Option<Vec<String>>,
    /// A guess at what it reads too much. Left out, 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub bias: Option<f64>,
    /// A guess at the standard deviation of its noise. Left out, a tenth of the range of `expected`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, exclusive_minimum = 0)]
    pub noise: Option<f64>,
    /// A guess at the share of its readings that are wild. Left out, 0.02.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, exclusive_minimum = 0, exclusive_maximum = 1)]
    pub outliers: Option<f64>,
}

/// The sensors' names and outcomes. Faults point under `/readings`.
pub(super) fn sensors(specs: &[SensorSpec], limits: Limits) -> Result<Vec<Sensor>, Faults> {
    let here = |fault: Fault| Fault::at("/readings", fault.message);
    limits::check("named sensors", specs.len(), MOST_SENSORS).map_err(here)?;
    let gauges = specs.iter().filter(|spec| spec.outcomes.is_none()).count();
    limits::check("sensors that give numbers", gauges, MOST_GAUGES).map_err(here)?;
    let mut faults = Faults::default();
    let sensors = each(&mut faults, specs, |at, spec| {
        let fault = |field: &str, cause: &str| Fault::at(format!("/readings/{at}{field}"), cause);
        if spec.name.trim().is_empty() || spec.name.chars().count() > limits.name_length {
            return Err(fault("/name", &format!("a sensor's name has 1 to {} characters", limits.name_length)));
        }
        if specs[..at].iter().any(|earlier| earlier.name.to_lowercase() == spec.name.to_lowercase()) {
            return Err(fault("/name", &format!("two sensors are named {:?}, whatever the letter case", spec.name)));
        }
        let numeric = spec.actions.is_some() || spec.bias.or(spec.noise).or(spec.outliers).is_some();
        let outcomes = match (&spec.outcomes, &spec.rows, &spec.expected) {
            (Some(names), Some(_), None) if !numeric => Some(limits.space(names).map_err(|c| fault("/outcomes", &c))?),
            (None, None, Some(_)) => None,
            _ => {
                return Err(fault(
                    "",
                    "a sensor has outcomes and rows, or else expected values with any guess at its error",
                ));
            }
        };
        Ok(Sensor { name: spec.name.clone(), outcomes })
    });
    faults.or(sensors)
}

/// The names of all combinations of the sensors' outcomes. With no such sensor, there is one observation.
pub(super) fn combinations(sensors: &[Sensor]) -> Result<Vec<String>, Fault> {
    let mut spaces = sensors.iter().filter_map(|sensor| sensor.outcomes.as_ref());
    let count = spaces.clone().map(Space::count).fold(1, usize::saturating_mul);
    limits::check("combinations of its sensors' outcomes", count, limits::OBSERVATIONS)?;
    let first = spaces.next().map_or_else(|| vec!["nothing".into()], |space| space.names().to_vec());
    Ok(spaces.fold(first, |names, space| {
        names.iter().flat_map(|name| space.names().iter().map(move |next| format!("{name},{next}"))).collect()
    }))
}

/// The table of observations of sensors that are independent given the state.
pub(super) fn joint_table(specs: &[SensorSpec], spaces: &Spaces, limits: Limits) -> Result<Table, Faults> {
    let mut faults = Faults::default();
    let tables = each(&mut faults, specs.iter().zip(&spaces.sensors), |at, (spec, sensor)| {
        let Some((outcomes, rows)) = sensor.outcomes.as_ref().zip(spec.rows.as_ref()) else { return Ok(None) };
        let own =
            table(spaces, outcomes, "rows", rows, limits).map_err(|found| found.under(&format!("/readings/{at}")));
        own.map(|own| Some((outcomes.count() as u32, own)))
    });
    let tables: Vec<_> = faults.or(tables)?.into_iter().flatten().collect();
    let cells = (0..spaces.rows()).map(|row| tables.iter().map(|own| own.1.cells(row).len()).product::<usize>());
    limits.check_cells("observations", cells.sum()).map_err(|fault| Fault::at("/readings", fault.message))?;
    Ok(Table::from_rows((0..spaces.rows()).map(|row| {
        tables.iter().fold(vec![(0, 1.0)], |joint, (count, own)| {
            joint
                .iter()
                .flat_map(|&(seen, p)| own.row(row).map(move |(next, q)| (seen * count + next, p * q)))
                .collect()
        })
    })))
}

pub(super) fn gauges(specs: &[SensorSpec], spaces: &Spaces) -> Result<Vec<Gauge>, Faults> {
    let mut faults = Faults::default();
    let gauges = each(&mut faults, specs, |at, spec| {
        let gauge = spec.expected.as_ref().map(|expected| spec.gauge(at, expected, spaces));
        gauge.transpose().map_err(|found| found.under(&format!("/readings/{at}")))
    });
    faults.or(gauges.into_iter().flatten().collect())
}

impl SensorSpec {
    fn gauge(&self, sensor: usize, expected: &Weights, spaces: &Spaces) -> Result<Gauge, Faults> {
        let is_rest = |name: &str| name == ALL && spaces.states.get(ALL).is_none();
        let rest = expected.0.iter().find(|own| is_rest(&own.0)).map(|own| own.1);
        let (mut values, mut faults) = (vec![rest; spaces.states.count()], Faults::default());
        each(&mut faults, &expected.0, |_, (name, value)| {
            let at = |cause| Fault::at(member("/expected", name), cause);
            check_number(*value).map_err(at)?;
            if !is_rest(name) {
                values[spaces.states.find(name).map_err(at)?.index()] = Some(*value);
            }
            Ok::<_, Fault>(())
        });
        if let Some(state) = values.iter().position(Option::is_none).filter(|_| faults.is_empty()) {
            let name = &spaces.states.names()[state];
            faults.push(Fault::at(
                "/expected",
                format!("the state {name:?} has no expected value; {ALL:?} gives one to all the rest"),
            ));
        }
        let tests = [
            (self.bias.is_none_or(|bias| bias.abs() <= LARGEST), "/bias", "the bias must be finite"),
            (
                self.noise.is_none_or(|noise| (LARGEST.recip()..=LARGEST).contains(&noise)),
                "/noise",
                "the noise must be above 0 and finite",
            ),
            (
                self.outliers.is_none_or(|share| share > 0.0 && share < 1.0),
                "/outliers",
                "outliers must be above 0 and below 1",
            ),
        ];
        tests.iter().filter(|test| !test.0).for_each(|test| faults.push(Fault::at(test.1, test.2)));
        let mut follows = vec![self.actions.is_none(); spaces.actions.count()];
        let listed = self.actions.iter().map(|names| Selection::<Action>::listed(&spaces.actions, names));
        for actions in listed.filter_map(|actions| faults.note(actions.map_err(|found| found.under("/actions")))) {
            actions.iter().for_each(|action| follows[action.index()] = true);
        }
        let error = GaugeError {
            bias: self.bias.unwrap_or(0.0),
            noise: 1.0,
            outliers: self.outliers.unwrap_or(GUESSED_OUTLIERS),
        };
        let mut gauge = Gauge::new(sensor, faults.or(values)?.into_iter().flatten().collect(), follows.into(), error);
        let guessed = Some(GUESSED_NOISE * (gauge.range.1 - gauge.range.0)).filter(|&noise| noise > 0.0);
        gauge.error.noise = self.noise.or(guessed).unwrap_or(1.0);
        Ok(gauge)
    }

    /// A model's gauges, and if its observation `combines` the other sensors, those with their marginals.
    pub(super) fn all(model: &Model, combines: bool) -> Vec<Self> {
        let spaces = model.spaces();
        let of_sensor = |(at, Sensor { name, outcomes }): (usize, &Sensor)| {
            let mut spec = Self { name: name.clone(), ..Self::default() };
            if let Some(outcomes) = outcomes.as_ref().filter(|_| combines) {
                let rows = Table::from_rows((0..spaces.rows()).map(|row| marginal(model, row, at)));
                (spec.outcomes, spec.rows) = (Some(outcomes.names().to_vec()), Some(entries(spaces, outcomes, &rows)));
            }
            if let Some(Gauge { expected, follows, error, .. }) = model.gauges().iter().find(|gauge| gauge.sensor == at)
            {
                let rest = (expected.len() < spaces.states.count()).then(|| (ALL.into(), expected[0]));
                let mut expected = by_name(&spaces.states, spaces.states.iter().zip(expected.iter().copied()));
                expected.0.extend(rest);
                let actions =
                    spaces.actions.names().iter().zip(follows.iter()).filter(|own| *own.1).map(|own| own.0.clone());
                (spec.expected, spec.actions) = (Some(expected), follows.contains(&false).then(|| actions.collect()));
                (spec.bias, spec.noise, spec.outliers) = (Some(error.bias), Some(error.noise), Some(error.outliers));
            }
            spec
        };
        spaces
            .sensors
            .iter()
            .enumerate()
            .map(of_sensor)
            .filter(|spec| spec.rows.is_some() || spec.expected.is_some())
            .collect()
    }
}

/// The chance of each of one sensor's outcomes in a row of observations, in order of outcome.
pub(super) fn marginal(model: &Model, row: usize, sensor: usize) -> Vec<(u32, f64)> {
    let mut chances = BTreeMap::new();
    for (seen, p) in model.observations().row(row) {
        *chances.entry(model.spaces().outcome_in(Observation(seen), sensor)).or_default() += p;
    }
    chances.into_iter().collect()
}

fn check_number(number: f64) -> Result<f64, String> {
    if number.abs() <= LARGEST {
        Ok(number)
    } else {
        Err(format!("a number must be finite, and at most {LARGEST:e} in size"))
    }
}
