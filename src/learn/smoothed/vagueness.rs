//! Finding out whether a prior that says "nothing is known" says too much.
//!
//! A count of 1 for each of many outcomes claims that all of them happen now and then. Real rows
//! have few outcomes, and under such a prior a model that merges states is likelier than the true
//! one. So the prior as given and its [weakened](Prior::weakened) form each forecast the data that
//! they have not seen yet, and the weakened one takes over once it has done decisively better.

use serde::{Deserialize, Serialize};

use super::chain::{Chain, Target};
use crate::learn::prior::Prior;
use crate::learn::random::Rng;

/// The log odds at which the weakened prior takes over. It gives way again at even odds.
const DECISIVE: f64 = 8.0;
/// Bounds on the log odds, so that no early verdict is for ever.
const ODDS: (f64, f64) = (-4.0, 60.0);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vagueness {
    /// Whether the weakened prior is in force.
    pub weakened: bool,
    /// For the weakened prior against the given one.
    ln_odds: f64,
    /// A chain under the prior that is not in force.
    challenger: Option<Chain>,
    /// How much likelier the data that both chains had seen were under the challenger than under the leader, in nats.
    known_lead: f64,
}

impl Vagueness {
    pub fn in_force<'a>(&self, given: &'a Prior) -> &'a Prior {
        given.weakened().filter(|_| self.weakened).unwrap_or(given)
    }

    /// The prior that is not in force, if there are two.
    pub fn alternative<'a>(&self, given: &'a Prior) -> Option<&'a Prior> {
        given.weakened().map(|weakened| if self.weakened { given } else { weakened })
    }

    /// Scores both forecasts of the new data. If the other prior takes over, returns its chain.
    pub fn judge(&mut self, target: &Target, leader: &Chain) -> Option<Chain> {
        let gain = fit(target, self.challenger.as_ref()?) - fit(target, leader) - self.known_lead;
        self.ln_odds = (self.ln_odds + if self.weakened { -gain } else { gain }).clamp(ODDS.0, ODDS.1);
        let weakened = self.ln_odds > if self.weakened { 0.0 } else { DECISIVE };
        (std::mem::replace(&mut self.weakened, weakened) != weakened).then(|| self.challenger.take())?
    }

    /// Brings the challenger up to date, under the alternative prior's `target`. Where the leader
    /// fits better it starts from there, so that the priors are compared, not the modes found.
    pub fn prepare(&mut self, target: &Target, leader: &Chain, sweeps: usize, rng: &mut Rng) {
        let leader_fit = fit(target, leader);
        self.challenger.take_if(|challenger| fit(target, challenger) < leader_fit);
        let challenger = self.challenger.get_or_insert_with(|| leader.clone());
        challenger.run(target, sweeps, rng);
        self.known_lead = fit(target, challenger) - leader_fit;
    }

    /// Makes no forecast of the next data.
    pub fn suspend(&mut self) {
        self.challenger = None;
    }
}

/// The log-likelihood of a chain's mean.
fn fit(target: &Target, chain: &Chain) -> f64 {
    target.smoother(&chain.mean).likelihood(&target.judged)
}
