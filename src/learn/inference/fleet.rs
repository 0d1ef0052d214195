//! The posterior by unit. `classic` takes all units for one.

use super::{Engine, Inference, Posterior, UnitSummary, gibbs};
use crate::learn::data::{LogError, Source};
use crate::learn::prior::Prior;
use crate::learn::random::Rng;

impl Inference {
    /// The mean θ of the fleet, or of one unit.
    pub fn centre(&self, prior: &Prior, unit: Option<&str>) -> Vec<f64> {
        let Engine::Gibbs(gibbs) = &self.engine else { return self.mean(prior) };
        let mut theta = gibbs.units.tilted(prior, self.mean(prior));
        unit.into_iter().for_each(|unit| gibbs.units.centre(prior, unit, &mut theta));
        theta
    }

    /// Whether a unit is far enough from the fleet to be advised on its own.
    pub fn differs(&self, unit: &str) -> bool {
        matches!(&self.engine, Engine::Gibbs(gibbs) if gibbs.units.differing.contains(unit))
    }

    /// Draws a unit's θ around a draw of the fleet's.
    pub fn draw_for(&self, prior: &Prior, unit: &str, fleet: &[f64], rng: &mut Rng) -> Vec<f64> {
        match &self.engine {
            Engine::Gibbs(gibbs) => gibbs.units.draw(prior, unit, fleet, rng),
            Engine::Classic(_) => fleet.to_vec(),
        }
    }

    pub fn units(&self, prior: &Prior) -> Vec<UnitSummary> {
        match &self.engine {
            Engine::Gibbs(gibbs) => gibbs.units.summaries(prior, &self.history),
            Engine::Classic(_) => gibbs::Units::default().summaries(prior, &self.history),
        }
    }

    /// One unit's posterior, given the `fleet`'s. `None` if no episode has named it.
    pub fn summarise_unit(
        &self,
        source: &Source,
        unit: &str,
        fleet: &Posterior,
        rng: &mut Rng,
    ) -> Result<Option<Posterior>, LogError> {
        match &self.engine {
            Engine::Gibbs(gibbs) => gibbs.summarise_unit(&self.history, source, unit, fleet, rng),
            Engine::Classic(_) => Ok(self.history.roster.0.contains_key(unit).then(|| fleet.clone())),
        }
    }
}
