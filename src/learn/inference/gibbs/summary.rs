//! Reading the posterior off the chains.

use rand::SeedableRng;
use rayon::prelude::*;

use super::{Effort, Gibbs, REVISITS, sweeps};
use crate::learn::data::History;
use crate::learn::filter::Links;
use crate::learn::inference::posterior::Posterior;
use crate::learn::prior::Prior;
use crate::learn::random::Rng;

/// For all chains together.
const SUMMARY: Effort = (130_000_000, 80, 2_000);
/// A run that yields fewer independent draws than this is made again, at up to so many times the length.
const INDEPENDENT_DRAWS: (f64, f64) = (20.0, 4.0);
/// A rival mode with this much of the leading one's mass widens the intervals.
const NOTABLE_MODE: f64 = 0.05;

/// The parts into which a history is dealt for cross-validation, and the effort of fitting without each.
const FOLDS: usize = 5;
const REFIT: Effort = (20_000_000, 3, 60);

impl Gibbs {
    /// The log-likelihood of each fold's observations under the mean that is fitted to the other folds, summed.
    ///
    /// Each fit begins in the leading mode, so the choice of mode is not cross-validated.
    pub fn held_out(&self, prior: &Prior, history: &History, rng: &mut Rng) -> Option<f64> {
        let all = Links::new(history.recent());
        let of_fold = |(fold, mut rng): (usize, Rng)| {
            let rest = all.segments.iter().enumerate().filter(|(at, _)| at % FOLDS != fold);
            let target = self.target(prior, &self.changes, rest.map(|(_, segment)| *segment).collect());
            let mut chain = self.population.leader().clone();
            chain.search(&target, sweeps(&target, REFIT), &mut rng);
            let unrewarded = target.likelihood.unrewarded();
            let (mut at, mut sum) = (all.segments.len(), 0.0);
            all.filter(&mut unrewarded.smoother(&chain.mean), false, |_, _, ln_likelihood| {
                at -= 1;
                sum += if at % FOLDS == fold { ln_likelihood } else { 0.0 };
            });
            sum
        };
        let folds: Vec<_> = (0..FOLDS.min(all.segments.len())).map(|fold| (fold, Rng::from_rng(rng))).collect();
        (folds.len() > 1).then(|| folds.into_par_iter().map(of_fold).collect::<Vec<_>>().iter().sum())
    }

    /// The posterior's mean in its leading mode, with intervals that take in any notable rival.
    pub fn summarise(&self, prior: &Prior, history: &History, rng: &mut Rng) -> Posterior {
        let (recent, mut population) =
            (self.target(prior, &self.changes, history.recent_and_anchors()), self.population.clone());
        let sweeps = sweeps(&recent, SUMMARY);
        let mut modes = population.modes(&recent, sweeps, rng);
        let shortfall = INDEPENDENT_DRAWS.0 / modes[0].moments.least_independent(prior);
        if shortfall > 1.5 && !prior.layout().has_beam() {
            modes = population.modes(&recent, (sweeps as f64 * shortfall.min(INDEPENDENT_DRAWS.1)) as usize, rng);
        }
        let leading = &modes[0].moments;
        let (mut moments, mut strengths) = match self.whole.clone() {
            None => (leading.clone(), leading.strengths(prior)),
            Some((mut whole, _)) => {
                let all = whole.moments(&self.whole_target(prior, &self.changes, history), sweeps / 4, rng);
                let strengths = leading.strengths_with(prior, &all.data(), REVISITS as f64);
                (all, strengths)
            }
        };
        if let Some(pooling) = &self.units.pooling {
            let means = self.units.tilted(prior, moments.mean());
            moments.components.iter_mut().zip(means).for_each(|(component, mean)| component.mean = mean);
            for (group, doubt) in prior.groups().zip(&pooling.doubt) {
                strengths[group].iter_mut().for_each(|strength| *strength = (strength.recip() + doubt).recip());
            }
        }
        let mut posterior = Posterior::new(prior, &moments, &strengths);
        let mut mass = 1.0;
        for rival in modes[1..].iter().filter(|mode| mode.weight > NOTABLE_MODE) {
            mass += rival.weight;
            posterior
                .widen(&Posterior::new(prior, &rival.moments, &rival.moments.strengths(prior)), rival.weight / mass);
        }
        Posterior { changes: self.changes.clone(), calibration: self.calibration.clone(), ..posterior }
    }
}
