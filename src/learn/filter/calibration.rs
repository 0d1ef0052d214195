//! What the filter knows of the sensors besides θ: how rewards are reported, and how gauges err.

use serde::{Deserialize, Serialize};

use super::reward::RewardSensor;
use crate::learn::data::Move;
use crate::pomdp::{GaugeError, Model, State};

/// The default reads no rewards, and takes the gauges to err as the model says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub rewards: RewardSensor,
    /// In the order of the model's gauges, or empty.
    pub gauges: Vec<GaugeError>,
}

impl Calibration {
    /// The same, with rewards ignored.
    pub fn unrewarded(&self) -> Self {
        Self { rewards: RewardSensor::default(), gauges: self.gauges.clone() }
    }

    pub fn error(&self, model: &Model, gauge: usize) -> GaugeError {
        self.gauges.get(gauge).copied().unwrap_or(model.gauges()[gauge].error)
    }

    /// The density of a step's numbers in the state arrived in. It is taken relative to the spans of the
    /// model's gauges, which keeps it within range whatever the units.
    #[inline]
    pub fn of_numbers(&self, model: &Model, step: &Move, state: State) -> f32 {
        let of_number = |&(sensor, number): &(usize, f64)| {
            let (at, gauge) = model.gauges().iter().enumerate().find(|own| own.1.sensor == sensor)?;
            Some(gauge.span() * gauge.densities(&self.error(model, at), state, number).iter().sum::<f64>())
        };
        step.numbers().iter().filter_map(of_number).product::<f64>().clamp(1e-12, 1e20) as f32
    }
}
