//! A learner's state at one moment, and what can be read off it.

use std::sync::Arc;

use rand::seq::SliceRandom;

use crate::learn::data::{EpisodeKey, History, Log, LogError, Segment, Source};
use crate::learn::decide::{Acquisition, Information, Question};
use crate::learn::ensemble::Ensemble;
use crate::learn::filter::Dynamics;
use crate::learn::inference::{Decoder, Inference, Posterior, UnitSummary};
use crate::learn::prior::Prior;
use crate::learn::random::{Purpose, Rng, stream};
use crate::learn::settings::Settings;

/// Work on a snapshot cannot harm the learner that it came from.
#[derive(Clone)]
pub struct Snapshot {
    pub(in crate::learn) prior: Arc<Prior>,
    pub(in crate::learn) settings: Settings,
    pub(in crate::learn) inference: Arc<Inference>,
    pub(in crate::learn) ensemble: Ensemble,
    pub(in crate::learn) head: u64,
}

impl Snapshot {
    /// For a log of `head` entries that is all in memory anyway, so that every step is sampled however many there are.
    pub fn of_whole_log(prior: Arc<Prior>, settings: Settings, head: u64) -> Self {
        let inference = Arc::new(Inference::new(&prior, &settings, 4 * head as usize + History::window_for(&prior)));
        Self { prior, settings, inference, ensemble: Ensemble::default(), head }
    }

    /// The log must hold every entry up to this one before anything is read off.
    pub fn head(&self) -> u64 {
        self.head
    }

    /// The prior whose θ the present method draws.
    pub(super) fn sampled_prior(&self) -> &Prior {
        self.settings.method.prior(&self.prior)
    }

    pub(super) fn source<'a>(&'a self, log: &'a dyn Log) -> Source<'a> {
        Source { log, head: self.head, prior: self.sampled_prior(), reliability: self.settings.answer_reliability() }
    }

    /// A copy of the inference, or a blank one if the settings have changed under it.
    pub(super) fn own_inference(&self) -> Inference {
        match self.inference.suits(&self.settings) {
            true => Inference::clone(&self.inference),
            false => Inference::new(&self.prior, &self.settings, self.inference.history.window),
        }
    }

    /// The weighted candidates, unless another method drew them.
    pub(super) fn members(&self) -> Vec<(f64, &Dynamics)> {
        if self.ensemble.method == self.settings.method { self.ensemble.weighted_dynamics() } else { Vec::new() }
    }

    /// Reads the rest of the log. `progress` is told each place in it that has been reached.
    pub fn catch_up(&mut self, log: &dyn Log, mut progress: impl FnMut(u64)) -> Result<(), LogError> {
        if self.inference.history.cursor >= self.head
            && !self.inference.is_blank()
            && self.inference.suits(&self.settings)
        {
            return Ok(());
        }
        let (mut inference, rng) = (self.own_inference(), &mut stream(self.settings.seed, Purpose::Summary, [0, 0]));
        // The candidates speak only for the first portion of a backlog.
        let mut members = self.members();
        while inference.history.cursor < self.head || inference.is_blank() {
            let settled = !inference.is_blank() && inference.foresees(&self.source(log))?;
            inference.update(&self.source(log), std::mem::take(&mut members), settled, rng)?;
            progress(inference.history.cursor);
        }
        self.inference = Arc::new(inference);
        Ok(())
    }

    /// The posterior given every fact up to the head.
    pub fn posterior(&mut self, log: &dyn Log) -> Result<Posterior, LogError> {
        self.catch_up(log, |_| {})?;
        Ok(self.inference.summarise(self.sampled_prior(), &mut stream(self.settings.seed, Purpose::Summary, [1, 0])))
    }

    /// One unit's posterior, given the `fleet`'s from [`Snapshot::posterior`]. `None` if no episode has named it.
    pub fn unit_posterior(
        &mut self,
        log: &dyn Log,
        unit: &str,
        fleet: &Posterior,
    ) -> Result<Option<Posterior>, LogError> {
        self.catch_up(log, |_| {})?;
        self.inference.summarise_unit(
            &self.source(log),
            unit,
            fleet,
            &mut stream(self.settings.seed, Purpose::Summary, [4, 0]),
        )
    }

    /// All units, with how each differs from the fleet. Those that stand out most come first.
    pub fn units(&mut self, log: &dyn Log) -> Result<Vec<UnitSummary>, LogError> {
        self.catch_up(log, |_| {})?;
        Ok(self.inference.units(self.sampled_prior()))
    }

    /// The log-likelihood of the observations, each under a model that was fitted without it. `None`
    /// for `classic`, and for one short episode.
    pub fn held_out(&mut self, log: &dyn Log) -> Result<Option<f64>, LogError> {
        self.catch_up(log, |_| {})?;
        Ok(self.inference.held_out(self.sampled_prior(), &mut stream(self.settings.seed, Purpose::Summary, [3, 0])))
    }

    /// Decodes episodes under a posterior's mean, or else under the mean as it was last sampled.
    pub fn decoder<'a>(&'a mut self, log: &'a dyn Log, posterior: Option<&Posterior>) -> Result<Decoder<'a>, LogError> {
        /// The mean hardly moves with less than one part in this many of the log, so that is not waited for.
        const LAG: u64 = 10;
        let is_behind = self.head.saturating_sub(self.inference.history.cursor) > self.head / LAG;
        if is_behind || self.inference.is_blank() || !self.inference.suits(&self.settings) {
            self.catch_up(log, |_| {})?;
        }
        let prior = self.sampled_prior();
        let theta = posterior.map_or_else(|| self.inference.mean(prior), |posterior| posterior.sparse_theta(prior));
        Ok(Decoder { source: self.source(log), smoother: self.inference.likelihood(prior).smoother(&theta) })
    }

    /// The steps most worth asking about, chosen as a set, best first.
    pub fn questions(&mut self, log: &dyn Log, most: usize) -> Result<Vec<Question>, LogError> {
        self.questions_among(log, most, &|_, _| true)
    }

    /// The same, of those steps only that `can_ask` allows.
    pub fn questions_among(
        &mut self,
        log: &dyn Log,
        most: usize,
        can_ask: &dyn Fn(EpisodeKey, u32) -> bool,
    ) -> Result<Vec<Question>, LogError> {
        /// About the nanoseconds to spend.
        const EFFORT: usize = 300_000_000;
        self.catch_up(log, |_| {})?;
        let (prior, rng) = (self.sampled_prior(), &mut stream(self.settings.seed, Purpose::Summary, [2, 0]));
        let acquisition = Acquisition::new(prior, &self.inference);
        let mut questions = questions(prior, &self.inference, &acquisition, EFFORT, (most, can_ask), rng);
        questions.sort_by(|a, b| b.information.total_cmp(&a.information));
        Ok(questions)
    }
}

/// Draws questions from as many of the held steps as about `effort` nanoseconds allow.
pub(super) fn questions(
    prior: &Prior,
    inference: &Inference,
    acquisition: &Acquisition,
    effort: usize,
    (most, can_ask): (usize, &dyn Fn(EpisodeKey, u32) -> bool),
    rng: &mut Rng,
) -> Vec<Question> {
    /// The draws of θ whose disagreement is measured.
    const DRAWS: usize = 8;
    let (mut segments, draws) = (inference.history.recent(), inference.draw(prior, DRAWS, rng));
    segments.retain(|own| (own.steps().1.start..=own.steps().1.end).any(|step| can_ask(own.episode, step)));
    segments.shuffle(rng);
    let segments = Segment::first_of(segments, Information::affordable(prior, DRAWS, effort));
    let information = |draws: &[Vec<f64>]| Information::of(&inference.likelihood(prior), draws, &segments);
    let mut steps = information(&draws);
    // Where rewards are felt, they name all the states whose names bear on a decision.
    let namings = inference.draw_namings(prior, if acquisition.feels_rewards { 0 } else { DRAWS }, rng);
    if !namings.is_empty() {
        Information::stress_names(&mut steps, information(&namings));
    }
    steps.retain(|step| can_ask(step.question.episode, step.question.step));
    Information::choose(steps, most, rng)
}
