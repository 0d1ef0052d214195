//! An open episode: its last steps, and each candidate's belief in it.

use std::collections::VecDeque;

use super::candidate::{Candidate, Ensemble};
use super::classic::Joint;
use super::dynamics::{Fit, support};
use super::layout::Block;
use super::log::{Entry, Fact};
use super::prior::Prior;
use super::settings::{Method, Settings};
use super::stretch::{Evidence, Move, Origin};
use super::tally::shares;
use super::trail::Trail;
use super::view::{Stepper, View};
use crate::pomdp::{Action, Belief};

/// The steps that a new candidate replays are between this and twice this. What came before is
/// summed up in one belief.
const REPLAYED: usize = 128;

/// Something that the model rules out. It is kept, and the belief is recovered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    ImpossibleObservation,
    ImpossibleAnswer,
}

impl Warning {
    pub fn code(self) -> &'static str {
        match self {
            Self::ImpossibleObservation => "impossible_observation",
            Self::ImpossibleAnswer => "impossible_answer",
        }
    }

    pub fn from_code(code: &str) -> Option<Self> {
        [Self::ImpossibleObservation, Self::ImpossibleAnswer].into_iter().find(|warning| warning.code() == code)
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub prior: &'a Prior,
    pub settings: &'a Settings,
}

pub struct Episode {
    /// Only the last steps. Its origin is the belief before the first of them.
    pub trail: Trail,
    /// In the ensemble's order, after [`Episode::catch_up`].
    pub views: Vec<View>,
    /// The ensemble's mean log-likelihood of each recent fact, by sequence number.
    predicted: VecDeque<(u64, f64)>,
    /// For `classic`, B of the last step, until an answer replaces its increment.
    joint: Option<Joint>,
    /// The action advised for this step, if it is exploratory.
    pub probe: Option<Action>,
    /// Whether the last step followed such advice.
    pub probed: bool,
    /// If this step has been answered, what the heaviest candidate would have done without that.
    pub unanswered: Option<Action>,
    /// The heaviest candidate's belief before the last step. Empty until it takes one.
    before: Vec<Block>,
}

impl Episode {
    pub fn new(mut trail: Trail) -> Self {
        if trail.taken.first().is_some_and(|first| first.step > 0) {
            trail.origin = Origin::Unknown;
        }
        Self {
            trail,
            views: Vec::new(),
            predicted: VecDeque::new(),
            joint: None,
            probe: None,
            probed: false,
            unanswered: None,
            before: Vec::new(),
        }
    }

    pub fn step(&self) -> u32 {
        self.trail.taken.last().map_or(0, |last| last.step + 1)
    }

    /// The last move, with the belief before it.
    pub fn arrival(&self) -> Option<(&[Block], &Move)> {
        self.trail.taken.last().filter(|_| !self.before.is_empty()).map(|last| (&self.before[..], &last.movement))
    }

    /// Gives each candidate that has no view one. A newcomer's weight takes the likelihood of the
    /// facts since it was drawn, against the mean that the others gave them.
    pub fn catch_up(&mut self, context: Context, ensemble: &mut Ensemble) {
        if self.trail.taken.len() >= 2 * REPLAYED {
            self.shorten(context, ensemble);
        }
        self.views.truncate(ensemble.members.len());
        for (at, candidate) in ensemble.members.iter().enumerate() {
            if self.views.get(at).is_some_and(|view| view.candidate == candidate.id) {
                continue;
            }
            let since = self.predicted.front().map_or(u64::MAX, |first| candidate.seq.max(first.0 - 1));
            let (view, news) = self.replay(context, candidate, self.trail.taken.len(), since);
            if self.weighs_by_likelihood(context) {
                let predicted = self.predicted.iter().filter(|fact| fact.0 > since);
                ensemble.ln_weights[at] += news.ln_likelihood - predicted.map(|fact| fact.1).sum::<f64>();
            }
            match self.views.get_mut(at) {
                Some(old) => *old = view,
                None => self.views.push(view),
            }
        }
    }

    fn weighs_by_likelihood(&self, context: Context) -> bool {
        self.trail.learn && context.settings.method == Method::Smoothed
    }

    /// Sums up all but the last steps in the heaviest candidate's belief.
    fn shorten(&mut self, context: Context, ensemble: &Ensemble) {
        let Some(heaviest) = ensemble.heaviest() else { return };
        let dropped = self.trail.taken.len() - REPLAYED;
        let (view, _) = self.replay(context, &ensemble.members[heaviest], dropped, u64::MAX);
        self.trail.origin = Belief::from_weights(support(&view.informed, 0.0)).map_or(Origin::Unknown, Origin::Given);
        self.trail.taken.drain(..dropped);
        self.trail.taken.shrink_to(2 * REPLAYED);
        self.trail.said = self.trail.said.split_off(&(self.trail.taken[0].step + 1));
        self.predicted.clear();
        self.views.clear();
    }

    fn evidence(&self, context: Context, step: u32) -> Option<(u64, Evidence)> {
        let (said, spaces) = (self.trail.said.get(&step)?, context.prior.mean_model().spaces());
        Some((said.seq, said.evidence(spaces, context.settings.answer_reliability())))
    }

    /// A candidate's view after the first `steps` of the trail, and how it took the facts after `since`.
    fn replay(&self, context: Context, candidate: &Candidate, steps: usize, since: u64) -> (View, Reception) {
        let layout = context.prior.layout();
        let mut view = View::new(layout, candidate, &self.trail.origin, context.settings.method == Method::Classic);
        let (mut news, mut stepper) = (Reception::default(), Stepper::new(layout));
        let first = self.trail.taken.first().map_or(0, |first| first.step);
        for position in 0..=steps {
            if let Some(taken) = position.checked_sub(1).map(|at| &self.trail.taken[at]) {
                let fit = stepper.advance(candidate, &taken.movement, &mut view);
                news.add(fit, taken.seq > since);
            }
            if let Some((seq, evidence)) = self.evidence(context, first + position as u32) {
                news.add(view.condition(&evidence), seq > since);
            }
        }
        (view, news)
    }

    /// Takes in a fact about this episode, moving the beliefs and the candidates' weights.
    pub fn observe(&mut self, context: Context, ensemble: &mut Ensemble, entry: &Entry) -> Option<Warning> {
        self.catch_up(context, ensemble);
        let first_word_on_now = entry.step == self.step() && !self.trail.said.contains_key(&entry.step);
        self.trail.apply(entry, context.prior.mean_model().spaces());
        if self.views.is_empty() {
            return None;
        }
        let before: Vec<f64> = self.views.iter().map(|view| view.ln_likelihood).collect();
        let warning = match entry.fact {
            Fact::Step { .. } => self.take_step(context, ensemble).then_some(Warning::ImpossibleObservation),
            Fact::Answer { .. } if first_word_on_now => {
                self.take_answer(context, ensemble).then_some(Warning::ImpossibleAnswer)
            }
            Fact::Answer { .. } => self.revise(context, ensemble, entry.seq).then_some(Warning::ImpossibleAnswer),
            Fact::Start { .. } | Fact::Learn(_) => return None,
        };
        if self.weighs_by_likelihood(context) {
            let gains: Vec<f64> =
                self.views.iter().zip(before).map(|(view, before)| view.ln_likelihood - before).collect();
            if self.predicted.len() == 4 * REPLAYED {
                self.predicted.pop_front();
            }
            self.predicted.push_back((entry.seq, ensemble.reweigh(&gains)));
        }
        warning
    }

    /// Returns whether the percept was impossible.
    fn take_step(&mut self, context: Context, ensemble: &mut Ensemble) -> bool {
        let step = &self.trail.taken[self.trail.taken.len() - 1].movement;
        (self.probed, self.unanswered) = (self.probe.take() == Some(step.action), None);
        self.before.clone_from(&self.views[ensemble.heaviest().unwrap_or(0)].informed);
        if self.trail.learn && context.settings.method == Method::Classic {
            let members = ensemble.weighted_dynamics().into_iter().zip(&self.views);
            let joint =
                Joint::new(context.prior, step, members.map(|((w, dynamics), view)| (w, dynamics, &view.informed[..])));
            add_counts(
                context,
                ensemble,
                &joint.increment(context.prior, step, None, context.settings.unanswered_rate),
                1.0,
            );
            self.joint = Some(joint);
        }
        let mut stepper = Stepper::new(context.prior.layout());
        let fits =
            self.views.iter_mut().zip(&ensemble.members).map(|(view, member)| stepper.advance(member, step, view));
        fits.filter(|&fit| fit != Fit::Impossible).count() == 0
    }

    /// Takes in the first answer about the present step, and returns whether it was impossible.
    fn take_answer(&mut self, context: Context, ensemble: &mut Ensemble) -> bool {
        let Some((_, evidence)) = self.evidence(context, self.step()) else { return false };
        self.unanswered = ensemble.heaviest().map(|at| self.views[at].choice(&ensemble.members[at], &mut Vec::new()));
        if let (Some(joint), Some(last)) = (self.joint.take(), self.trail.taken.last()) {
            for (answer, sign) in [(None, -1.0), (Some(&evidence), 1.0)] {
                let increment =
                    joint.increment(context.prior, &last.movement, answer, context.settings.unanswered_rate);
                add_counts(context, ensemble, &increment, sign);
            }
        }
        self.views.iter_mut().map(|view| view.condition(&evidence)).filter(|&fit| fit != Fit::Impossible).count() == 0
    }

    /// Replays the trail after an answer at `seq` changed its past, and returns whether that answer was impossible.
    fn revise(&mut self, context: Context, ensemble: &Ensemble, seq: u64) -> bool {
        let replays =
            ensemble.members.iter().map(|member| self.replay(context, member, self.trail.taken.len(), seq - 1));
        let (views, receptions): (Vec<_>, Vec<_>) = replays.unzip();
        self.views = views;
        receptions.iter().all(|reception| reception.impossible)
    }
}

/// `classic`'s weights after counts are added: each density ratio grows by θ to the power of the counts.
fn add_counts(context: Context, ensemble: &mut Ensemble, cells: &[(usize, f64)], sign: f64) {
    let Some(heaviest) = ensemble.heaviest() else { return };
    let mut gains = vec![0.0; ensemble.members.len()];
    for &(cell, mass) in cells {
        for (component, share) in shares(context.prior, cell, &ensemble.members[heaviest].theta) {
            for (gain, member) in gains.iter_mut().zip(&ensemble.members) {
                *gain += sign * mass * share * f64::from(member.ln_theta[component as usize]);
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
