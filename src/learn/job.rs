//! The work that is done away from the control loop: reading the log, drawing, and solving.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::act::unfamiliarity;
use super::ask::Backing;
use super::candidate::{Candidate, Ensemble, Provenance};
use super::knowledge::{Checkpoint, Knowledge};
use super::log::{Log, LogError};
use super::posterior::Posterior;
use super::prior::Prior;
use super::random::{Purpose, Rng, stream};
use super::regret::Regret;
use super::settings::{Method, Settings};
use super::source::Source;

/// `smoothed` replaces one in this many candidates in each job; `classic` replaces one.
const TURNOVER: usize = 5;
/// The newcomers on which regret is measured.
const MOST_MEASURED: usize = 4;

/// A learner's state at one moment. Work on it cannot harm the learner.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub prior: Arc<Prior>,
    pub settings: Settings,
    pub knowledge: Arc<Knowledge>,
    pub ensemble: Ensemble,
    pub head: u64,
}

impl Snapshot {
    fn source<'a>(&'a self, log: &'a dyn Log) -> Source<'a> {
        Source { log, head: self.head, prior: &self.prior, reliability: self.settings.answer_reliability() }
    }

    fn own_knowledge(&self) -> Knowledge {
        match self.knowledge.suits(&self.settings) {
            true => Knowledge::clone(&self.knowledge),
            false => Knowledge::new(&self.prior, &self.settings),
        }
    }
}

/// Takes in what is new in the log, and draws and solves candidates to replace the lightest.
pub struct Job {
    pub(super) snapshot: Snapshot,
    /// The candidates drawn so far, which numbers the next.
    pub(super) drawn: u64,
    pub(super) replace_all: bool,
    /// Whether more knowledge would hardly change the decisions.
    pub(super) settled: bool,
}

/// What a [`Job`] gives back to its learner.
pub struct Outcome {
    pub(super) knowledge: Arc<Knowledge>,
    /// Each with the place that it takes.
    pub(super) newcomers: Vec<(usize, Arc<Candidate>)>,
    /// Whether they are the whole ensemble.
    pub(super) complete: bool,
    pub(super) regrets: Vec<Regret>,
    pub(super) unfamiliarity: Vec<f32>,
    pub(super) backing: Backing,
}

impl Outcome {
    pub fn checkpoint(&self) -> Checkpoint {
        self.knowledge.checkpoint()
    }
}

impl Job {
    /// The log must hold every entry up to this one before the job runs.
    pub fn head(&self) -> u64 {
        self.snapshot.head
    }

    pub fn run(self, log: &dyn Log) -> Result<Outcome, LogError> {
        let Snapshot { prior, settings, ensemble, head, .. } = &self.snapshot;
        let mut knowledge = self.snapshot.own_knowledge();
        let mut rng = stream(settings.seed, Purpose::Job, [self.drawn, knowledge.history.cursor]);
        let update =
            knowledge.read_on(&self.snapshot.source(log), ensemble.weighted_dynamics(), self.settled, &mut rng)?;

        let far_behind = head - knowledge.history.cursor > knowledge.history.window as u64;
        let complete =
            self.replace_all || ensemble.members.len() != settings.candidates || (update.upset && !far_behind);
        let places: Vec<usize> = match settings.method {
            _ if complete => (0..settings.candidates).collect(),
            _ if !update.moved => Vec::new(),
            Method::Smoothed if !far_behind => ensemble.by_weight()[..settings.candidates.div_ceil(TURNOVER)].to_vec(),
            Method::Smoothed | Method::Classic => ensemble.by_weight()[..1].to_vec(),
        };
        let thetas = knowledge.draw(prior, places.len(), &mut rng);
        let newcomers = self.solve(&knowledge, thetas, &mut rng);
        Ok(Outcome {
            regrets: self.measure(&newcomers, &mut rng),
            newcomers: places.into_iter().zip(newcomers).collect(),
            complete,
            unfamiliarity: unfamiliarity(prior, &knowledge.counts),
            backing: knowledge.backing(prior, settings.query_rule, &mut rng),
            knowledge: Arc::new(knowledge),
        })
    }

    /// Solves draws in parallel, each from the policy of the nearest model that is already solved.
    fn solve(&self, knowledge: &Knowledge, thetas: Vec<Vec<f64>>, rng: &mut Rng) -> Vec<Arc<Candidate>> {
        let Snapshot { prior, settings, ensemble, .. } = &self.snapshot;
        let (seq, step, seed) = (knowledge.history.cursor, knowledge.history.steps, rng.random::<u64>());
        let solve = |(at, theta): (usize, Vec<f64>)| {
            let distance = |other: &Candidate| other.theta.iter().zip(&theta).map(|(a, b)| (a - b).abs()).sum::<f64>();
            let nearest = ensemble.members.iter().map(|m| (distance(m), &m.policy)).min_by(|a, b| a.0.total_cmp(&b.0));
            let from = Provenance { id: self.drawn + at as u64, seq, step, counts: &knowledge.counts };
            Arc::new(Candidate::new(prior, theta, from, settings.planner, seed ^ at as u64, nearest.map(|near| near.1)))
        };
        thetas.into_par_iter().enumerate().map(solve).collect()
    }

    /// The regret of each newcomer's neighbour in its world; with no neighbour, the heaviest candidate's.
    fn measure(&self, newcomers: &[Arc<Candidate>], rng: &mut Rng) -> Vec<Regret> {
        let ensemble = &self.snapshot.ensemble;
        let heaviest = ensemble.heaviest().map(|at| &ensemble.members[at]);
        let agents = newcomers.iter().skip(1).chain(if newcomers.len() > 1 { newcomers.first() } else { heaviest });
        let pairs: Vec<_> =
            newcomers.iter().zip(agents).take(MOST_MEASURED).map(|pair| (pair, Rng::from_rng(rng))).collect();
        pairs.into_par_iter().map(|((world, agent), mut rng)| Regret::measure(world, agent, &mut rng)).collect()
    }
}

/// Works out the posterior given every fact up to a place in the log.
pub struct Survey(pub(super) Snapshot);

impl Survey {
    /// The log must hold every entry up to this one before the survey runs.
    pub fn head(&self) -> u64 {
        self.0.head
    }

    pub fn run(self, log: &dyn Log) -> Result<Posterior, LogError> {
        self.run_with_progress(log, |_| {})
    }

    /// `progress` is told each place in the log that the survey has reached.
    pub fn run_with_progress(self, log: &dyn Log, mut progress: impl FnMut(u64)) -> Result<Posterior, LogError> {
        let Snapshot { prior, settings, ensemble, head, .. } = &self.0;
        let mut knowledge = self.0.own_knowledge();
        let mut rng = stream(settings.seed, Purpose::Survey, [0, 0]);
        // The candidates speak only for the first portion of a backlog.
        let mut members = ensemble.weighted_dynamics();
        while knowledge.history.cursor < *head {
            knowledge.read_on(&self.0.source(log), std::mem::take(&mut members), false, &mut rng)?;
            progress(knowledge.history.cursor);
        }
        Ok(knowledge.survey(prior, &mut rng))
    }
}
