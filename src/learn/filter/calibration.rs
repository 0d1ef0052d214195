//! What the filter knows of the sensors besides θ: how rewards are reported, and how gauges err.

use serde::{Deserialize, Serialize};

use super::reward::RewardSensor;
use crate::learn::data::Move;
use crate::pomdp::{Element, GaugeError, Model, State};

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

    /// Multiplies each state's likelihood by the density of a step's numbers there. Densities are taken
    /// relative to the span of the model's gauge, which keeps them within range whatever the units.
    pub fn weigh_numbers(&self, model: &Model, step: &Move, likelihoods: &mut [f32]) {
        for (at, gauge) in model.gauges().iter().enumerate() {
            let Some(&(_, number)) = step.numbers().iter().find(|own| own.0 == gauge.sensor) else { continue };
            let (error, span) = (self.error(model, at), gauge.span());
            for (state, likelihood) in likelihoods.iter_mut().enumerate().filter(|own| *own.1 > 0.0) {
                let [sound, outlier] = gauge.densities(&error, State::new(state), number);
                *likelihood *= (span * (sound + outlier)).clamp(1e-9, 1e6) as f32;
            }
        }
    }
}
