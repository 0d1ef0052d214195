//! From the log to the posterior. This is the one boundary between the two learners: above it,
//! either can be updated, drawn from and summarised.

pub(super) mod classic;
mod decoder;
mod fit;
mod fleet;
mod gibbs;
mod moments;
mod outlook;
mod posterior;
mod recogniser;
mod recording;
mod rewards;
mod score;
mod shift;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::classic::Panel;
pub use self::decoder::Decoder;
pub(super) use self::fit::Fit;
pub use self::fit::Misfit;
use self::gibbs::Gibbs;
pub use self::gibbs::{Difference, UnitSummary};
use self::moments::Moments;
pub use self::posterior::{Estimate, Overlooked, Posterior};
use self::recogniser::Recogniser;
pub use self::recording::Recording;
pub use self::rewards::RewardEstimate;
use self::rewards::RewardPosterior;
pub use self::score::{Score, Scorer, Surprise};
pub use self::shift::Shift;
use super::data::{Change, History, LogError, Segment, Source};
use super::filter::{Dynamics, Likelihood, Links};
use super::prior::{Prior, dirichlet};
use super::random::Rng;
use super::settings::{Method, Settings};

/// The steps on which the fit is tested after each update, and in a summary.
const FIT_STEPS: (usize, usize) = (4_096, 100_000);

impl Method {
    /// The prior whose θ this method draws.
    pub(super) fn prior(self, given: &Prior) -> &Prior {
        match self {
            Self::Smoothed => given.extended(),
            Self::Classic => given,
        }
    }
}

/// The settings that counts depend on. When one changes, the log is read again from its start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Basis {
    method: Method,
    options: gibbs::Options,
    reliability: f64,
    unanswered_rate: f64,
}

impl Basis {
    fn of(settings: &Settings) -> Self {
        let Settings { method, decay, unanswered_rate, reward_evidence, .. } = *settings;
        let options = gibbs::Options { decay, reward_evidence };
        Self { method, options, reliability: settings.answer_reliability(), unanswered_rate }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Engine {
    /// The Dirichlet counts.
    Classic(Vec<f64>),
    Gibbs(Box<Gibbs>),
}

/// All that a learner has worked out from its log. Its methods take the [prior of its method](Method::prior).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inference {
    basis: Basis,
    pub history: History,
    engine: Engine,
    /// How well the mean model explains the latest steps.
    pub fit: Fit,
    pub rewards: RewardPosterior,
    recogniser: Arc<Recogniser>,
    /// The steps and the answers when a policy for this posterior was last found to lose more than a little.
    pub regretted_at: [u64; 2],
    /// The head of the log when it was last read again from its start.
    reread_at: u64,
}

/// What reading on in the log did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Update {
    /// Whether the posterior moved.
    pub moved: bool,
    /// Whether it moved so far that all candidates should be drawn again.
    pub upset: bool,
}

impl Inference {
    /// `window` is the most steps to hold in full.
    pub fn new(given: &Prior, settings: &Settings, window: usize) -> Self {
        Self::blank(given, Basis::of(settings), window, 0)
    }

    fn blank(prior: &Prior, basis: Basis, window: usize, reread_at: u64) -> Self {
        let engine = match basis.method {
            Method::Classic => Engine::Classic(prior.counts().to_vec()),
            Method::Smoothed => Engine::Gibbs(Box::new(Gibbs::new(basis.options))),
        };
        Self {
            basis,
            history: History::new(window),
            engine,
            fit: Fit::default(),
            rewards: RewardPosterior::default(),
            recogniser: Arc::default(),
            regretted_at: [0; 2],
            reread_at,
        }
    }

    pub fn method(&self) -> Method {
        self.basis.method
    }

    pub fn suits(&self, settings: &Settings) -> bool {
        self.basis == Basis::of(settings)
    }

    pub fn changes(&self) -> &[Change] {
        match &self.engine {
            Engine::Classic(_) => &[],
            Engine::Gibbs(gibbs) => &gibbs.changes,
        }
    }

    /// The steps since the world last changed.
    pub fn age(&self) -> u64 {
        self.history.steps.saturating_sub(self.changes().last().map_or(0, |change| change.step))
    }

    /// Whether it needs an update before it can be drawn from.
    pub fn is_blank(&self) -> bool {
        matches!(&self.engine, Engine::Gibbs(gibbs) if gibbs.is_blank())
    }

    pub fn likelihood<'a>(&'a self, prior: &'a Prior) -> Likelihood<'a> {
        match &self.engine {
            Engine::Classic(_) => Likelihood::plain(prior),
            Engine::Gibbs(gibbs) => {
                Likelihood { prior, changes: &gibbs.changes, calibration: Arc::clone(&gibbs.calibration) }
            }
        }
    }

    /// The prior's counts and the data's, for each component.
    pub fn counts(&self, prior: &Prior) -> Vec<f64> {
        match &self.engine {
            Engine::Classic(counts) => counts.clone(),
            Engine::Gibbs(gibbs) => {
                let mut counts = prior.counts().to_vec();
                counts.iter_mut().zip(gibbs.counts()).for_each(|(count, data)| *count += data);
                counts
            }
        }
    }

    /// The mean θ. [`Inference::update`] must have run at least once, as for [`Inference::draw`].
    pub fn mean(&self, prior: &Prior) -> Vec<f64> {
        match &self.engine {
            Engine::Classic(counts) => prior.normalised(counts),
            Engine::Gibbs(gibbs) => gibbs.mean().to_vec(),
        }
    }

    /// Takes in the next portion of the log. `classic` counts through `members`, the weighted
    /// candidates, or through fresh draws if there are none. `smoothed` works less once it has `settled`.
    pub fn update(
        &mut self,
        source: &Source,
        members: Vec<(f64, &Dynamics)>,
        settled: bool,
        rng: &mut Rng,
    ) -> Result<Update, LogError> {
        /// A portion that adds this share of all data leaves earlier draws far behind.
        const LEAP: f64 = 0.3;
        const STAND_INS: usize = 8;
        let (prior, known) = (source.prior, self.history.recent_size() + self.history.old_size());
        let news = self.history.read_on(source)?;
        // Old counts can be mended in place only if what is taken out or put back moves the model little.
        let old_change = self.changes().first().is_some_and(|change| change.is_before(self.history.frontier()));
        let weighty = old_change || news.reconsidered_size > self.history.window / 4;
        if weighty && news.reconsidered_old > Some(self.reread_at) {
            *self = Self::blank(prior, self.basis, self.history.window, source.head);
            return self.update(source, members, false, rng).map(|_| Update { moved: true, upset: true });
        }
        if news.reconsidered {
            self.regretted_at = [0; 2];
        }
        let mut upset = news.reconsidered || news.size as f64 > LEAP * known.max(500) as f64;
        match &mut self.engine {
            Engine::Gibbs(gibbs) => {
                let values = self.rewards.mean(prior);
                let value_of = |reward| rewards::value_of(prior, &values, reward);
                upset |= gibbs.update(&mut self.history, news, (settled, &value_of), source, rng)?
            }
            Engine::Classic(counts) if news.any => {
                let drawn = (0..if members.is_empty() { STAND_INS } else { 0 })
                    .map(|_| dirichlet::draw(prior.groups(), counts, rng));
                let stand_ins: Vec<_> = drawn.map(|theta| Dynamics::new(prior, &theta)).collect();
                let members = members.into_iter().chain(stand_ins.iter().map(|dynamics| (1.0, dynamics))).collect();
                let (decay, unanswered_rate) = (self.basis.options.decay, self.basis.unanswered_rate);
                let panel = Panel { prior, members, mean: prior.normalised(counts), decay, unanswered_rate };
                *counts = panel.update(&mut self.history, source)?;
            }
            Engine::Classic(_) => {}
        }
        if news.any && self.history.cursor == source.head {
            self.fit = self.fit_of(prior, &self.mean(prior), FIT_STEPS.0);
            upset |= self.update_outlook(prior, rng);
        }
        Ok(Update { moved: news.any, upset })
    }

    fn fit_of(&self, prior: &Prior, theta: &[f64], steps: usize) -> Fit {
        // Under decay, the model only claims to fit the steps that it remembers.
        let remembered = self.basis.options.decay.map_or(steps, |decay| steps.min((1.0 - decay).recip() as usize));
        // A forecast visits every state.
        let affordable = steps.min(FIT_STEPS.0) * 20_000 / prior.layout().full_step_cost();
        let steps = if prior.layout().has_beam() { remembered.min(affordable) } else { remembered };
        Fit::of(&self.likelihood(prior), theta, &Links::new(self.latest(steps)))
    }

    /// Whether the next portion of a backlog needs no search for other modes: there is ample data for
    /// each probability, and the mean model explains steps from that portion before it has seen them.
    pub fn foresees(&self, source: &Source) -> Result<bool, LogError> {
        /// The steps for each component, and in all, below which a better mode may yet be hidden by noise.
        const AMPLE: (usize, usize) = (100, 3_000);
        let (prior, history) = (source.prior, &self.history);
        let components: usize = prior.groups().take(prior.given()).map(|group| group.len()).sum();
        if history.recent_size() < (AMPLE.0 * components).max(AMPLE.1) || prior.layout().has_beam() {
            return Ok(false);
        }
        let end = source.head.min(history.portion_end());
        let unseen = source.segments_begun(history.cursor.max(end.saturating_sub(FIT_STEPS.0 as u64)) + 1..=end)?;
        let fit = Fit::of(&self.likelihood(prior), &self.mean(prior), &Links::new(unseen.iter().rev().collect()));
        Ok(!unseen.is_empty() && fit.misfits.is_empty())
    }

    /// The newest segments, as far as so many steps go.
    pub fn latest(&self, steps: usize) -> Vec<&Segment> {
        Segment::first_of(self.history.recent(), steps)
    }

    /// Draws θ from the posterior.
    pub fn draw(&self, prior: &Prior, draws: usize, rng: &mut Rng) -> Vec<Vec<f64>> {
        match &self.engine {
            Engine::Gibbs(gibbs) => gibbs
                .draw(prior, &self.history, draws, rng)
                .into_iter()
                .map(|theta| gibbs.units.tilted(prior, theta))
                .collect(),
            Engine::Classic(counts) => (0..draws).map(|_| dirichlet::draw(prior.groups(), counts, rng)).collect(),
        }
    }

    /// Draws that differ only in which state bears which name. Empty if no name is in doubt.
    pub fn draw_namings(&self, prior: &Prior, draws: usize, rng: &mut Rng) -> Vec<Vec<f64>> {
        match &self.engine {
            Engine::Gibbs(gibbs) => gibbs.draw_namings(prior, &self.history, draws, rng),
            Engine::Classic(_) => Vec::new(),
        }
    }

    /// The cross-validated log-likelihood of the observations that are held, if they can be split.
    pub fn held_out(&self, prior: &Prior, rng: &mut Rng) -> Option<f64> {
        match &self.engine {
            Engine::Gibbs(gibbs) => gibbs.held_out(prior, &self.history, rng),
            Engine::Classic(_) => None,
        }
    }

    pub fn summarise(&self, prior: &Prior, rng: &mut Rng) -> Posterior {
        let taught = !self.history.held.is_empty() || self.history.frontier() > 0;
        let posterior = match &self.engine {
            Engine::Gibbs(gibbs) if taught => gibbs.summarise(prior, &self.history, rng),
            engine => {
                let counts = if let Engine::Classic(counts) = engine { counts } else { prior.counts() };
                let (mut moments, data) =
                    (Moments::new(prior), counts.iter().zip(prior.counts()).map(|(all, given)| all - given));
                moments.add(prior, counts, &data.collect::<Vec<_>>());
                Posterior::new(prior, &moments, &moments.strengths(prior))
            }
        };
        // Where units differ, the fleet's mean need not fit their steps taken together.
        let has_units = !self.history.roster.0.is_empty() && taught;
        let misfits = self
            .fit_of(prior, &if has_units { self.mean(prior) } else { posterior.theta.clone() }, FIT_STEPS.1)
            .misfits;
        Posterior { misfits, rewards: self.rewards.estimates(prior), recogniser: self.recogniser.clone(), ..posterior }
    }
}
