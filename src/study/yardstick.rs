//! Scoring a learned model by what its policy earns in the true world.

use super::Trial;
use crate::learn::plan;
use crate::pomdp::Model;
use crate::solve::evaluate;

/// The returns between which learning moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Yardstick {
    /// Without learning: the return of the prior's mean model, or of the world as it was before a change.
    pub untaught: f64,
    /// The return of the true model.
    pub best: f64,
}

impl Yardstick {
    pub fn new(trial: &Trial, runs: usize) -> Self {
        let of = |believed| earned(&trial.truth, believed, runs);
        let (untaught, best) =
            rayon::join(|| of(trial.before.as_ref().unwrap_or(trial.prior.mean_model())), || of(&trial.truth));
        Self { untaught, best }
    }

    /// 0 is not learning, and 1 is knowing the model. `None` if knowing it brings nothing.
    pub fn score(&self, earned: f64) -> Option<f64> {
        let gap = self.best - self.untaught;
        (gap > 1e-3 * self.best.abs().max(self.untaught.abs())).then(|| (earned - self.untaught) / gap)
    }
}

/// The mean discounted return in `truth`, with no oracle, of planning and filtering with `believed`.
/// All calls share their random numbers, which makes differences less noisy.
pub fn earned(truth: &Model, believed: &Model, runs: usize) -> f64 {
    evaluate(truth, believed, &plan(believed).policy, runs, 0).mean
}
