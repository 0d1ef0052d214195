//! One piece of background work: read the log, update the posterior, draw, and solve.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::checkpoint::Checkpoint;
use super::snapshot::{Snapshot, questions};
use crate::learn::data::{Log, LogError};
use crate::learn::decide::{Acquisition, Assessment, Information};
use crate::learn::ensemble::{Candidate, Density, Ensemble, Plan, Regret};
use crate::learn::filter::Dynamics;
use crate::learn::inference::{Inference, Update};
use crate::learn::prior::Prior;
use crate::learn::random::{Purpose, Rng, stream};
use crate::learn::settings::{Method, QueryRule};

/// `smoothed` replaces one in this many candidates in each job; `classic` replaces one.
const TURNOVER: usize = 5;
/// `smoothed` also replaces any candidate that was drawn from less than this share of the steps.
const STALE: f64 = 0.6;
/// A leak that is drawn below this probability is shut, which keeps candidates as sparse as the guess.
const LEAST_LEAK: f64 = 0.002;
/// About the nanoseconds for scoring the recent steps, and for scoring all steps in hindsight.
const SCORING: (usize, usize) = (2_000_000, 10_000_000);

/// Takes in what is new in the log, and draws and solves candidates to replace the lightest.
pub struct Job {
    pub(in crate::learn) snapshot: Snapshot,
    pub(in crate::learn) replace_all: bool,
    /// Whether more knowledge would hardly change the decisions.
    pub(in crate::learn) settled: bool,
}

/// What a [`Job`] gives back to its learner.
pub struct Outcome {
    prior: Arc<Prior>,
    pub(in crate::learn) inference: Arc<Inference>,
    /// The candidates that stay are in their old places. The weights are not set.
    pub(in crate::learn) ensemble: Ensemble,
    pub(in crate::learn) acquisition: Acquisition,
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
        let ensemble = self.renew(&inference, self.places(&inference, update), rng);
        let acquisition = self.acquisition(&inference, &ensemble, rng);
        let assessment = Assessment::of(prior, &inference, &ensemble, &acquisition);
        Ok(Outcome { prior: snapshot.prior.clone(), inference: Arc::new(inference), ensemble, acquisition, assessment })
    }

    /// Where new candidates go.
    fn places(&self, inference: &Inference, update: Update) -> Vec<usize> {
        let (Snapshot { settings, ensemble, head, .. }, history) = (&self.snapshot, &inference.history);
        let unsuited = ensemble.members.len() != settings.candidates || ensemble.method != settings.method;
        // Deep in a backlog, a whole new ensemble would be stale before it had served.
        let far_behind = head - history.cursor > (history.cursor / 2).min(history.window as u64);
        if self.replace_all || unsuited || (update.upset && !far_behind) {
            return (0..settings.candidates).collect();
        }
        let (lightest, stale) = match settings.method {
            _ if !update.moved => (0, 0.0),
            Method::Smoothed if !far_behind => (settings.candidates.div_ceil(TURNOVER), STALE),
            Method::Smoothed | Method::Classic => (1, 0.0),
        };
        let (mut places, is_stale) =
            (ensemble.by_weight(), |at: &usize| (ensemble.members[*at].step as f64) < stale * history.steps as f64);
        places.sort_by_key(|at| !is_stale(at));
        places.truncate(lightest.max(places.iter().filter(|at| is_stale(at)).count()));
        places
    }

    /// Solves the posterior's mean, and then draws in parallel, each from the policy of the nearest
    /// model that is already solved.
    fn renew(&self, inference: &Inference, places: Vec<usize>, rng: &mut Rng) -> Ensemble {
        let (Snapshot { settings, ensemble: old, .. }, prior) = (&self.snapshot, self.snapshot.sampled_prior());
        if places.is_empty() {
            return old.clone();
        }
        let sparse = |mut theta: Vec<f64>| {
            prior.shut_leaks(&mut theta, LEAST_LEAK);
            theta
        };
        let earlier = old.mean.as_ref().map(|mean| &mean.policy);
        let mean = Plan::new(prior.model(&sparse(inference.mean(prior))), settings.planner, rng.random(), earlier);
        let counts = (settings.method == Method::Classic).then(|| inference.counts(prior));
        let draws: Vec<_> = inference
            .draw(prior, places.len(), rng)
            .into_iter()
            .map(|theta| (sparse(theta), Rng::from_rng(rng)))
            .collect();
        let solve = |(at, (theta, mut rng)): (usize, (Vec<f64>, Rng))| {
            let distance = |other: &Candidate| other.theta.iter().zip(&theta).map(|(a, b)| (a - b).abs()).sum::<f64>();
            let nearest = old.members.iter().map(|m| (distance(m), &m.plan.policy)).min_by(|a, b| a.0.total_cmp(&b.0));
            let plan = Plan::new(
                prior.model(&theta),
                settings.planner,
                rng.random(),
                Some(nearest.map_or(&mean.policy, |near| near.1)),
            );
            Arc::new(Candidate {
                id: old.drawn() + at as u64,
                seq: inference.history.cursor,
                step: inference.history.steps,
                dynamics: Dynamics::calibrated(prior, &theta, inference.likelihood(prior).calibration),
                regret: Regret::measure(&plan, &mean, &mut rng),
                density: counts.as_ref().map(|counts| Density::new(prior, counts, &theta)),
                plan,
                theta,
            })
        };
        let mut members: Vec<_> = draws.into_par_iter().enumerate().map(solve).collect();
        if places.len() < settings.candidates {
            let newcomers = std::mem::replace(&mut members, old.members.clone());
            places.into_iter().zip(newcomers).for_each(|(at, newcomer)| members[at] = newcomer);
        }
        Ensemble { members, ln_weights: Vec::new(), method: settings.method, mean: Some(Arc::new(mean)) }
    }

    /// What the experiment's rule for asking needs.
    fn acquisition(&self, inference: &Inference, ensemble: &Ensemble, rng: &mut Rng) -> Acquisition {
        /// The questions that are kept ready, in case several are asked before the next job.
        const READY: usize = 8;
        let (settings, prior) = (&self.snapshot.settings, self.snapshot.sampled_prior());
        let mut acquisition = Acquisition::new(prior, inference);
        if settings.query_rule == QueryRule::Auto && settings.hindsight {
            acquisition.questions = questions(prior, inference, &acquisition, SCORING.1, (READY, &|_, _| true), rng);
            acquisition.questions.reverse();
        } else if settings.query_rule == QueryRule::Auto {
            let draws: Vec<&[f64]> = ensemble.members.iter().map(|member| &member.theta[..]).collect();
            let segments = inference.latest(Information::affordable(prior, draws.len(), SCORING.0));
            acquisition.calibrate(&Information::of(&inference.likelihood(prior), &acquisition, &draws, &segments));
        }
        acquisition
    }
}
