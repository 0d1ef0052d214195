//! Running learners side by side over several seeds.

use std::ops::Range;

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::agent::{Performance, perform};
use super::learners::{DecisionTheoretic, Em, Psr, Recurrent, UTree, Window};
use super::{EpisodeResult, Trial, earned};
use crate::learn::Settings;

/// A learner, ready to run.
pub enum Contender {
    Medusa(Settings),
    DecisionTheoretic(DecisionTheoretic),
    Em,
    /// With the window's length.
    Window(usize),
    UTree,
    Psr,
    Recurrent,
}

impl Contender {
    /// Learns with one seed, and scores the result on `runs` simulated runs.
    fn perform(&self, trial: &Trial, seed: u64, runs: usize) -> Performance {
        match self {
            Self::Medusa(settings) => {
                let run = trial.run(&Settings { seed, ..settings.clone() }, |_, _| {});
                let earned = earned(&trial.truth, &run.posterior.model(&trial.prior), runs);
                Performance { episodes: run.episodes, earned, seconds: run.seconds }
            }
            Self::DecisionTheoretic(planner) => perform(trial, planner.clone(), seed, runs),
            Self::Em => perform(trial, Em::new(trial), seed, runs),
            Self::Window(length) => perform(trial, Window::new(trial, *length), seed, runs),
            Self::UTree => perform(trial, UTree::new(trial), seed, runs),
            Self::Psr => perform(trial, Psr::new(trial), seed, runs),
            Self::Recurrent => perform(trial, Recurrent::new(trial), seed, runs),
        }
    }

    /// Runs the seeds in parallel. `done` is called after each.
    pub fn record(&self, trial: &Trial, seeds: Range<u64>, runs: usize, done: impl Fn() + Sync) -> Record {
        Record(seeds.into_par_iter().map(|seed| self.perform(trial, seed, runs)).inspect(|_| done()).collect())
    }
}

/// Runs each form of a learner, and keeps the one with the best final return.
pub fn best_record(
    forms: &[Contender],
    trial: &Trial,
    seeds: Range<u64>,
    runs: usize,
    done: impl Fn() + Sync,
) -> Record {
    let records = forms.iter().map(|form| form.record(trial, seeds.clone(), runs, &done));
    let earned = |record: &Record| record.mean(|run| run.earned).mean;
    records.max_by(|a, b| earned(a).total_cmp(&earned(b))).expect("a learner has a form")
}

/// A mean over seeds, with its 95% interval by Student's t. With one seed the interval is the value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

/// How one learner did with each seed.
pub struct Record(pub Vec<Performance>);

impl Record {
    pub fn mean(&self, of: impl Fn(&Performance) -> f64) -> Mean {
        let (values, count) = (self.0.iter().map(of).collect::<Vec<_>>(), self.0.len() as f64);
        let mean = values.iter().sum::<f64>() / count;
        let error = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt();
        let reach = StudentsT::new(0.0, 1.0, count - 1.0).map_or(0.0, |t| t.inverse_cdf(0.975) * error);
        Mean { mean, low: mean - reach, high: mean + reach }
    }

    pub fn queries(&self) -> Mean {
        self.mean(|run| EpisodeResult::total(&run.episodes).queries as f64)
    }

    pub fn learning_return(&self, trial: &Trial, query_cost: f64) -> Mean {
        self.mean(|run| trial.learning_return(&run.episodes, query_cost))
    }
}
