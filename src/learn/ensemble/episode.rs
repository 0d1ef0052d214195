//! An open episode: its last steps, and each candidate's belief in it.

use std::collections::VecDeque;

use super::beliefs::{Beliefs, Stepper};
use super::candidate::Candidate;
use super::weights::Ensemble;
use crate::learn::data::{Entry, Evidence, Fact, Origin, Trajectory, shares};
use crate::learn::filter::{Fit, support};
use crate::learn::inference::classic::Joint;
use crate::learn::prior::Prior;
use crate::learn::settings::Settings;
use crate::pomdp::Belief;

/// The steps that a new candidate replays are between this and twice this. What came before is
/// summed up in one belief.
const REPLAYED: usize = 128;

/// Something that was kept, though it does not go with the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// A candidate rules it out, and its belief is recovered. One that has opened the zero by chance is no excuse.
    ImpossibleObservation,
    ImpossibleAnswer,
    /// An answer gave an action, which teaches nothing where the rewards are certain.
    RewardsNotLearned,
}

impl Warning {
    pub fn code(self) -> &'static str {
        match self {
            Self::ImpossibleObservation => "impossible_observation",
            Self::ImpossibleAnswer => "impossible_answer",
            Self::RewardsNotLearned => "rewards_not_learned",
        }
    }

    pub fn from_code(code: &str) -> Option<Self> {
        [Self::ImpossibleObservation, Self::ImpossibleAnswer, Self::RewardsNotLearned]
            .into_iter()
            .find(|warning| warning.code() == code)
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The one that the candidates were drawn from.
    pub prior: &'a Prior,
    pub settings: &'a Settings,
    /// Whether to keep beliefs that ignore answers too.
    pub unaided: bool,
}

pub struct Episode {
    /// Only the last steps. Its origin is the belief before the first of them.
    pub trajectory: Trajectory,
    /// In the ensemble's order, after [`Episode::catch_up`].
    pub beliefs: Vec<Beliefs>,
    /// The ensemble's mean log-likelihood of each recent fact, by sequence number.
    predicted: VecDeque<(u64, f64)>,
    /// For `classic`, B of the last step, until an answer replaces its increment.
    joint: Option<Joint>,
}

impl Episode {
    pub fn new(mut trajectory: Trajectory) -> Self {
        if trajectory.taken.first().is_some_and(|first| first.step > 0) {
            trajectory.origin = Origin::Unknown;
        }
        Self { trajectory, beliefs: Vec::new(), predicted: VecDeque::new(), joint: None }
    }

    pub fn step(&self) -> u32 {
        self.trajectory.taken.last().map_or(0, |last| last.step + 1)
    }

    /// Gives each candidate that has no beliefs some. A newcomer's weight takes the likelihood of the
    /// facts since it was drawn, against the mean that the others gave them.
    pub fn catch_up(&mut self, context: Context, ensemble: &mut Ensemble) {
        if self.trajectory.taken.len() >= 2 * REPLAYED {
            self.shorten(context, ensemble);
        }
        self.beliefs.truncate(ensemble.members.len());
        for (at, candidate) in ensemble.members.iter().enumerate() {
            if self
                .beliefs
                .get(at)
                .is_some_and(|own| own.candidate == candidate.draw.id && own.unaided.is_some() == context.unaided)
            {
                continue;
            }
            let since = self.predicted.front().map_or(u64::MAX, |first| candidate.draw.seq.max(first.0 - 1));
            let (own, news) = self.replay(context, candidate, self.trajectory.taken.len(), since);
            if self.weighs_by_likelihood(ensemble) {
                let predicted = self.predicted.iter().filter(|fact| fact.0 > since);
                ensemble.ln_weights[at] += news.ln_likelihood - predicted.map(|fact| fact.1).sum::<f64>();
            }
            match self.beliefs.get_mut(at) {
                Some(old) => *old = own,
                None => self.beliefs.push(own),
            }
        }
    }

    /// Frees the beliefs, which the next [`Episode::catch_up`] works out again.
    pub fn drop_beliefs(&mut self) {
        (self.beliefs, self.predicted, self.joint) = (Vec::new(), VecDeque::new(), None);
    }

    fn weighs_by_likelihood(&self, ensemble: &Ensemble) -> bool {
        self.trajectory.learn && ensemble.members.first().is_some_and(|member| member.draw.density.is_none())
    }

    /// Sums up all but the last steps in the heaviest candidate's belief.
    fn shorten(&mut self, context: Context, ensemble: &Ensemble) {
        let Some(heaviest) = ensemble.heaviest() else { return };
        let dropped = self.trajectory.taken.len() - REPLAYED;
        let (own, _) = self.replay(context, &ensemble.members[heaviest], dropped, u64::MAX);
        self.trajectory.origin =
            Belief::from_weights(support(&own.informed, 0.0)).map_or(Origin::Unknown, Origin::Given);
        self.trajectory.taken.drain(..dropped);
        self.trajectory.taken.shrink_to(2 * REPLAYED);
        self.trajectory.answers = self.trajectory.answers.split_off(&(self.trajectory.taken[0].step + 1));
        self.predicted.clear();
        self.beliefs.clear();
    }

    fn evidence(&self, context: Context, step: u32) -> Option<(u64, Evidence)> {
        let (said, spaces) = (self.trajectory.answers.get(&step)?, context.prior.mean_model().spaces());
        Some((said.seq, said.evidence(spaces, context.settings.answer_reliability())?))
    }

    /// A candidate's beliefs after the first `steps` of the trajectory, and how it took the facts after `since`.
    fn replay(&self, context: Context, candidate: &Candidate, steps: usize, since: u64) -> (Beliefs, Reception) {
        let layout = context.prior.layout();
        let mut own = Beliefs::new(layout, candidate, &self.trajectory.origin, context.unaided);
        let (mut news, mut stepper) = (Reception::default(), Stepper::new(context.prior));
        let first = self.trajectory.taken.first().map_or(0, |first| first.step);
        for position in 0..=steps {
            if let Some(taken) = position.checked_sub(1).map(|at| &self.trajectory.taken[at]) {
                let fit = stepper.advance(candidate, &taken.movement, &mut own);
                news.add(fit, taken.seq > since);
            }
            if let Some((seq, evidence)) = self.evidence(context, first + position as u32) {
                news.add(own.condition(&evidence), seq > since);
            }
        }
        (own, news)
    }

    /// Takes in a fact about this episode, moving the beliefs and the candidates' weights.
    pub fn observe(&mut self, context: Context, ensemble: &mut Ensemble, entry: &Entry) -> Option<Warning> {
        self.catch_up(context, ensemble);
        let first_word_on_now = entry.step == self.step() && self.evidence(context, entry.step).is_none();
        self.trajectory.apply(entry, context.prior.mean_model());
        if self.beliefs.is_empty() {
            return None;
        }
        let before: Vec<f64> = self.beliefs.iter().map(|own| own.ln_likelihood).collect();
        let warning = match entry.fact {
            Fact::Step { .. } => self.take_step(context, ensemble).then_some(Warning::ImpossibleObservation),
            Fact::Answer { .. } if first_word_on_now => {
                self.take_answer(context, ensemble).then_some(Warning::ImpossibleAnswer)
            }
            Fact::Answer { .. } | Fact::Amend { .. } => {
                self.revise(context, ensemble, entry.seq).then_some(Warning::ImpossibleAnswer)
            }
            Fact::Start { .. } | Fact::Learn(_) => return None,
        };
        if self.weighs_by_likelihood(ensemble) {
            let gains: Vec<f64> =
                self.beliefs.iter().zip(before).map(|(own, before)| own.ln_likelihood - before).collect();
            if self.predicted.len() == 4 * REPLAYED {
                self.predicted.pop_front();
            }
            self.predicted.push_back((entry.seq, ensemble.reweigh(&gains)));
        }
        warning
    }

    /// Returns whether the percept was impossible.
    fn take_step(&mut self, context: Context, ensemble: &mut Ensemble) -> bool {
        let step = &self.trajectory.taken[self.trajectory.taken.len() - 1].movement;
        if self.trajectory.learn && !self.weighs_by_likelihood(ensemble) {
            let members = ensemble.weighted_dynamics().into_iter().zip(&self.beliefs);
            let joint =
                Joint::new(context.prior, step, members.map(|((w, dynamics), own)| (w, dynamics, &own.informed[..])));
            add_counts(
                context,
                ensemble,
                &joint.increment(context.prior, step, None, context.settings.unanswered_rate),
                1.0,
            );
            self.joint = Some(joint);
        }
        let mut stepper = Stepper::new(context.prior);
        let fits =
            self.beliefs.iter_mut().zip(&ensemble.members).map(|(own, member)| stepper.advance(member, step, own));
        fits.filter(|&fit| fit == Fit::Impossible).count() > 0
    }

    /// Takes in the first answer about the present step, and returns whether it was impossible.
    fn take_answer(&mut self, context: Context, ensemble: &mut Ensemble) -> bool {
        let Some((_, evidence)) = self.evidence(context, self.step()) else { return false };
        let joint = self.joint.take().filter(|_| !self.weighs_by_likelihood(ensemble));
        if let (Some(joint), Some(last)) = (joint, self.trajectory.taken.last()) {
            for (answer, sign) in [(None, -1.0), (Some(&evidence), 1.0)] {
                let increment =
                    joint.increment(context.prior, &last.movement, answer, context.settings.unanswered_rate);
                add_counts(context, ensemble, &increment, sign);
            }
        }
        self.beliefs.iter_mut().map(|own| own.condition(&evidence)).filter(|&fit| fit == Fit::Impossible).count() > 0
    }

    /// Replays the trajectory after an answer at `seq` changed its past, and returns whether that answer was impossible.
    fn revise(&mut self, context: Context, ensemble: &Ensemble, seq: u64) -> bool {
        let replays =
            ensemble.members.iter().map(|member| self.replay(context, member, self.trajectory.taken.len(), seq - 1));
        let (beliefs, receptions): (Vec<_>, Vec<_>) = replays.unzip();
        self.beliefs = beliefs;
        receptions.iter().any(|reception| reception.impossible)
    }
}

/// `classic`'s weights after counts are added: each density ratio grows by θ to the power of the counts.
fn add_counts(context: Context, ensemble: &mut Ensemble, cells: &[(usize, f64)], sign: f64) {
    let Some(heaviest) = ensemble.heaviest() else { return };
    let mut gains = vec![0.0; ensemble.members.len()];
    for &(cell, mass) in cells {
        for (component, share) in shares(context.prior, cell, &ensemble.members[heaviest].draw.theta) {
            for (gain, density) in gains.iter_mut().zip(ensemble.members.iter().flat_map(|member| &member.draw.density))
            {
                *gain += sign * mass * share * f64::from(density.ln_theta[component as usize]);
            }
        }
    }
    ensemble.reweigh(&gains);
}

/// How a candidate took some facts.
#[derive(Default)]
struct Reception {
    ln_likelihood: f64,
    impossible: bool,
}

impl Reception {
    fn add(&mut self, fit: Fit, counts: bool) {
        if counts {
            self.ln_likelihood += fit.likelihood().ln();
            self.impossible |= fit == Fit::Impossible;
        }
    }
}
