//! Named sensors, which are read one by one.
//!
//! The sensors with outcomes make up the model's observation: it is their combination, with the last
//! one's outcome varying fastest. A sensor that gives a number is a [`Gauge`], and stays outside the
//! table of observations until the model is [binned](Model::binned) for a solver or a file.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use statrs::function::erf::erfc;

use super::{Action, Element, Model, Observation, Space, Spaces, State, Table};

/// The most bins of one gauge.
const MOST_BINS: usize = 16;
/// About how many combinations the bins of all gauges have together.
const BIN_COMBINATIONS: f64 = 64.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Sensor {
    pub name: String,
    /// `None` for a sensor that gives a number.
    pub outcomes: Option<Space<Observation>>,
}

/// What one sensor gave.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Outcome(u32),
    Number(f64),
}

impl Spaces {
    /// The outcome that one of the sensors has in an observation.
    pub fn outcome_in(&self, observation: Observation, sensor: usize) -> u32 {
        let count = |sensor: &Sensor| sensor.outcomes.as_ref().map_or(1, Space::count);
        let faster: usize = self.sensors[sensor + 1..].iter().map(count).product();
        (observation.index() / faster % count(&self.sensors[sensor])) as u32
    }
}

/// How a gauge's readings differ from what is expected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GaugeError {
    /// The mean amount by which a reading exceeds the expected value.
    pub bias: f64,
    /// The standard deviation of its Gaussian noise, above zero.
    pub noise: f64,
    /// The share of its readings that say nothing of the state.
    pub outliers: f64,
}

/// A sensor that gives a number: the expected value of the state arrived in, plus an error that is alike in all states.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauge {
    /// Its place among the sensors.
    pub sensor: usize,
    /// By state.
    pub expected: Arc<[f64]>,
    /// By action, whether a planner may count on a reading after it.
    pub follows: Arc<[bool]>,
    pub error: GaugeError,
    /// The lowest and the highest expected value.
    pub range: (f64, f64),
}

impl Gauge {
    pub fn new(sensor: usize, expected: Arc<[f64]>, follows: Arc<[bool]>, error: GaugeError) -> Self {
        let range = super::extremes(expected.iter().copied());
        Self { sensor, expected, follows, error, range }
    }

    /// The width over which outliers are taken to be spread.
    pub fn span(&self) -> f64 {
        self.range.1 - self.range.0 + 6.0 * self.error.noise
    }

    /// A reading's density as a true reading and as an outlier, under an error that may not be the gauge's own.
    #[inline]
    pub fn densities(&self, error: &GaugeError, state: State, reading: f64) -> [f64; 2] {
        let square = ((reading - self.expected[state.index()] - error.bias) / error.noise).powi(2);
        let gaussian = if square < 60.0 { (-0.5 * square).exp() } else { 0.0 };
        [(1.0 - error.outliers) * gaussian / (error.noise * std::f64::consts::TAU.sqrt()), error.outliers / self.span()]
    }

    /// The edges between bins of equal width.
    fn edges(&self, bins: usize) -> Vec<f64> {
        let GaugeError { bias, noise, .. } = self.error;
        let (low, width) = (self.range.0 + bias - 2.0 * noise, self.range.1 - self.range.0 + 4.0 * noise);
        (1..bins).map(|edge| low + width * edge as f64 / bins as f64).collect()
    }

    /// The chance of each bin. After an action that brings no reading, the first bin is certain.
    fn chances(&self, edges: &[f64], action: Action, state: State) -> Vec<f64> {
        let GaugeError { bias, noise, outliers } = self.error;
        let Some(expected) = self.expected.get(state.index()).filter(|_| self.follows[action.index()]) else {
            return (0..=edges.len()).map(|bin| f64::from(bin == 0)).collect();
        };
        let below = |edge: &f64| 0.5 * erfc((expected + bias - edge) / (noise * std::f64::consts::SQRT_2));
        let sums: Vec<f64> = [0.0].into_iter().chain(edges.iter().map(below)).chain([1.0]).collect();
        sums.windows(2).map(|sum| (1.0 - outliers) * (sum[1] - sum[0]) + outliers / (edges.len() + 1) as f64).collect()
    }
}

impl Model {
    /// The model in which each gauge's reading is cut into bins, and is part of the observation.
    pub fn binned(&self) -> Cow<'_, Self> {
        let bins = (BIN_COMBINATIONS.powf((self.gauges().len() as f64).recip()).round() as usize).clamp(2, MOST_BINS);
        self.gauges().iter().fold(Cow::Borrowed(self), |model, gauge| {
            let (spaces, edges) = (model.spaces(), gauge.edges(bins));
            let digits = (2.0 - (gauge.span() / bins as f64).log10()).max(0.0) as usize;
            let label = |bin: usize| match (&self.spaces().sensors[gauge.sensor].name, edges.get(bin)) {
                (name, Some(edge)) => format!("{name}<{edge:.digits$}"),
                (name, None) => format!("{name}>={:.digits$}", edges[bin - 1]),
            };
            let names = spaces.observations.names().iter().flat_map(|seen| {
                let only = spaces.observations.count() == 1;
                (0..bins).map(move |bin| if only { label(bin) } else { format!("{seen},{}", label(bin)) })
            });
            let count = spaces.observations.count() * bins;
            let observations = Space::named(names).or_else(|_| Space::counted(count)).expect("there are bins");
            let table = Table::from_rows((0..spaces.rows()).map(|row| {
                let (action, state) = spaces.row_key(row);
                let chances = gauge.chances(&edges, action, state);
                let split = |(seen, p): (u32, f64)| (seen * bins as u32..).zip(&chances).map(move |(z, q)| (z, p * q));
                model.observations().row(row).flat_map(split).collect::<Vec<_>>()
            }));
            Cow::Owned(model.with_observations(observations, table).with_gauges(Vec::new()))
        })
    }
}
