//! One piece of background work: read the log, update the posterior, draw, and solve.

use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::snapshot::{Snapshot, questions};
use crate::learn::data::{Log, LogError, Mission};
use crate::learn::decide::{Acquisition, Assessment, Information, Question, extent};
use crate::learn::ensemble::{Ensemble, LARGE, Renewal, Wanted};
use crate::learn::inference::{Inference, Update};
use crate::learn::prior::Prior;
use crate::learn::random::{Purpose, Rng, stream};
use crate::learn::settings::{Method, QueryRule};

/// `smoothed` replaces one in this many candidates in each job; `classic` replaces one.
const TURNOVER: usize = 5;
/// `smoothed` also replaces any candidate that was drawn from less than this share of the steps.
const STALE: f64 = 0.6;
/// About the nanoseconds for scoring the recent steps, and for scoring all steps in hindsight.
const SCORING: (usize, usize) = (2_000_000, 10_000_000);

/// Takes in what is new in the log, and draws and solves candidates to replace the lightest.
pub struct Job {
    pub(in crate::learn) snapshot: Snapshot,
    pub(in crate::learn) replace_all: bool,
    /// Whether more knowledge would hardly change the decisions.
    pub(in crate::learn) settled: bool,
    pub(in crate::learn) missions: Vec<Wanted>,
    /// The one of those by which learning is judged, if most steps have rewards of their own.
    pub(in crate::learn) principal: Option<usize>,
}

/// What a [`Job`] gives back to its learner.
pub struct Outcome {
    prior: Arc<Prior>,
    pub(in crate::learn) inference: Arc<Inference>,
    /// The candidates that stay are in their old places. The weights are not set.
    pub(in crate::learn) ensemble: Ensemble,
    pub(in crate::learn) missions: Vec<(Mission, Ensemble)>,
    pub(in crate::learn) acquisition: Acquisition,
    /// With hindsight: what to ask next, last first.
    pub(in crate::learn) questions: Vec<Question>,
    pub(in crate::learn) assessment: Assessment,
}

impl Outcome {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::of(&self.prior, &self.inference)
    }
}

impl Job {
    /// The log must hold every entry up to this one before the job runs.
    pub fn head(&self) -> u64 {
        self.snapshot.head
    }

    pub fn run(self, log: &dyn Log) -> Result<Outcome, LogError> {
        let (snapshot, prior) = (&self.snapshot, self.snapshot.sampled_prior());
        let mut inference = snapshot.own_inference();
        let rng =
            &mut stream(snapshot.settings.seed, Purpose::Job, [snapshot.ensemble.drawn(), inference.history.cursor]);
        let update = inference.update(&snapshot.source(log), snapshot.members(), self.settled, rng)?;
        let (ensemble, missions) = self.renew(&inference, self.places(&inference, update), rng);
        let (acquisition, questions) = self.acquisition(&inference, &ensemble, rng);
        let principal = |at: usize| missions.get(at).map_or(&self.missions[at].ensemble, |renewed| &renewed.1);
        let judged = self.principal.map_or(&ensemble, principal);
        let assessment = Assessment::of(prior, &inference, judged, &acquisition);
        if assessment.is_regretted && inference.history.cursor == snapshot.head {
            inference.regretted_at = extent(&inference, &acquisition);
        }
        let (prior, inference) = (snapshot.prior.clone(), Arc::new(inference));
        Ok(Outcome { prior, inference, ensemble, missions, acquisition, questions, assessment })
    }

    /// Where new candidates go.
    fn places(&self, inference: &Inference, update: Update) -> Vec<usize> {
        let (Snapshot { settings, ensemble, head, .. }, history) = (&self.snapshot, &inference.history);
        let size = Ensemble::size(&self.snapshot.prior, settings);
        let unsuited = ensemble.members.len() != size || ensemble.method != settings.method;
        // Deep in a backlog, a whole new ensemble would be stale before it had served.
        let far_behind = head - history.cursor > (history.cursor / 2).min(history.window as u64);
        if self.replace_all || unsuited || (update.upset && !far_behind) {
            return (0..size).collect();
        }
        let (lightest, stale) = match settings.method {
            _ if !update.moved => (0, 0.0),
            Method::Smoothed if !far_behind => (size.div_ceil(TURNOVER), STALE),
            Method::Smoothed | Method::Classic => (1, 0.0),
        };
        let (mut places, is_stale) = (ensemble.by_weight(), |at: &usize| {
            (ensemble.members[*at].draw.step as f64) < stale * history.steps as f64
        });
        places.sort_by_key(|at| !is_stale(at));
        places.truncate(lightest.max(places.iter().filter(|at| is_stale(at)).count()));
        places
    }

    /// The fleet's ensemble with new draws in some places, and then those of the missions that are in use.
    fn renew(&self, inference: &Inference, places: Vec<usize>, rng: &mut Rng) -> (Ensemble, Vec<(Mission, Ensemble)>) {
        let (Snapshot { settings, ensemble: old, .. }, prior) = (&self.snapshot, self.snapshot.sampled_prior());
        if places.is_empty() {
            return (old.clone(), Vec::new());
        }
        let plain = Renewal { prior, settings, inference, mission: &Mission::PLAIN, thorough: true, assessed: true };
        let mut draws = plain.draws(places.len(), old.drawn(), rng);
        if places.len() < Ensemble::size(prior, settings) {
            let newcomers = std::mem::replace(&mut draws, old.members.iter().map(|own| own.draw.clone()).collect());
            places.into_iter().zip(newcomers).for_each(|(at, newcomer)| draws[at] = newcomer);
        }
        // Assessing a shared plan takes as long as making it. Neither the first advice nor a backlog should wait for that.
        let is_urgent = old.members.is_empty() || inference.history.cursor < self.snapshot.head;
        let has_time = prior.layout().states <= LARGE || !is_urgent;
        let plain = Renewal { thorough: has_time, assessed: has_time, ..plain };
        let fleet = plain.ensemble(&draws, old, old.generation + 1, rng);
        let of_mission = |(at, Wanted { mission, ensemble, recurs, .. }): (usize, &Wanted)| {
            let renewal =
                Renewal { mission, thorough: *recurs, assessed: has_time && Some(at) == self.principal, ..plain };
            (mission.clone(), renewal.ensemble(&draws, ensemble, fleet.generation, rng))
        };
        let missions = self.missions.iter().enumerate().map(of_mission).collect();
        (fleet, missions)
    }

    /// What the experiment's rule for asking needs, and with hindsight the questions to ask.
    fn acquisition(&self, inference: &Inference, ensemble: &Ensemble, rng: &mut Rng) -> (Acquisition, Vec<Question>) {
        /// The questions that are kept ready, in case several are asked before the next job.
        const READY: usize = 8;
        let (settings, prior) = (&self.snapshot.settings, self.snapshot.sampled_prior());
        let (mut acquisition, mut ready) = (Acquisition::new(prior, inference), Vec::new());
        if settings.query_rule == QueryRule::Auto && settings.hindsight {
            ready = questions(prior, inference, &acquisition, SCORING.1, (READY, &|_, _| true), rng);
            ready.reverse();
        } else if settings.query_rule == QueryRule::Auto {
            let draws: Vec<&[f64]> = ensemble.members.iter().map(|member| &member.draw.theta[..]).collect();
            let segments = inference.latest(Information::affordable(prior, draws.len(), SCORING.0));
            acquisition.calibrate(&Information::of(&inference.likelihood(prior), &draws, &segments));
        }
        (acquisition, ready)
    }
}
