//! Episodes and their steps, built by folding the log's records.

use std::collections::BTreeMap;

use super::{Event, LoggedAdvice, Micros, QueryStatus, Record, Report, Start, StepInfo};
use crate::learn::{Answer, EpisodeKey};

/// The source of an answer that names none.
pub const DEFAULT_SOURCE: &str = "oracle";

/// All that is known of one step's state.
#[derive(Clone, Debug, Default)]
pub struct Timestep {
    pub step: u32,
    /// When the service heard of it.
    pub at: Micros,
    /// The report of the step before, which led here. Step 0 has none.
    pub arrival: Option<Report>,
    /// How the episode began. Only step 0 has it.
    pub start: Option<Start>,
    /// At the episode's latest step, its reward so far.
    pub reward: f64,
    /// The advice in the reply to the call that led here. An imported step has none.
    pub first_advice: Option<LoggedAdvice>,
    pub revised_advice: Option<LoggedAdvice>,
    pub query: Option<QueryStatus>,
    /// When it was asked about in hindsight, with the reason and the belief as of then.
    pub hindsight: Option<(Micros, LoggedAdvice)>,
    /// The standing answer of each source.
    pub answers: BTreeMap<String, Answer>,
    /// The warnings in the first reply to a standing answer, by its source, so that a repeat gets them too.
    pub answer_warnings: BTreeMap<String, Vec<String>>,
}

impl Timestep {
    /// Takes in a record of this step.
    pub fn fold(&mut self, record: &Record) {
        let arrived = || Self { step: record.step, at: record.at, ..Self::default() };
        match &record.event {
            Event::Start { start, .. } => *self = Self { start: Some(start.clone()), ..arrived() },
            Event::Step { report, episode_reward } => {
                *self = Self { arrival: Some(report.clone()), reward: *episode_reward, ..arrived() };
            }
            Event::Amendment { amendment, episode_reward } => {
                self.arrival.iter_mut().for_each(|report| amendment.apply(report));
                self.start.iter_mut().for_each(|start| amendment.apply_info(&mut start.info));
                self.reward = *episode_reward;
            }
            Event::Answer { source, answer } => {
                self.answer_warnings.remove(source);
                match answer {
                    Some(answer) => self.answers.insert(source.clone(), answer.clone()),
                    None => self.answers.remove(source),
                };
            }
            Event::Settings(_) | Event::Learn(_) | Event::Advice | Event::Query => {}
        }
        self.annotate(record);
    }

    /// Takes in just the advice and the query's status of a record of this step.
    pub fn annotate(&mut self, record: &Record) {
        if let Some(advice) = &record.advice {
            match &record.event {
                Event::Answer { source, .. } => {
                    drop(self.answer_warnings.insert(source.clone(), advice.warnings.clone()))
                }
                Event::Query => self.hindsight = Some((record.at, advice.clone())),
                Event::Advice => self.revised_advice = Some(advice.clone()),
                _ => self.first_advice = Some(advice.clone()),
            }
        }
        self.query = record.query.as_ref().map(|change| change.0).or(self.query);
    }

    /// The steps that the records are about, by episode and step. The records are in the log's order.
    pub fn gather<'a>(records: impl IntoIterator<Item = &'a Record>) -> BTreeMap<(EpisodeKey, u32), Self> {
        let mut timesteps = BTreeMap::<_, Self>::new();
        for record in records {
            timesteps.entry((record.episode, record.step)).or_default().fold(record);
        }
        timesteps
    }

    /// The latest advice.
    pub fn advice(&self) -> Option<&LoggedAdvice> {
        self.revised_advice.as_ref().or(self.first_advice.as_ref())
    }

    /// The time and the advice with which this step's query was asked. It is meaningful only if `query` is set.
    pub fn asking(&self) -> Option<(Micros, &LoggedAdvice)> {
        let in_hindsight = self.hindsight.as_ref().map(|(at, asked)| (*at, asked));
        in_hindsight.or(self.first_advice.as_ref().map(|first| (self.at, first)))
    }

    /// The code of the reason why the advice asked the oracle.
    pub fn reason(&self) -> Option<&str> {
        self.first_advice.as_ref()?.reason.as_deref()
    }

    pub fn info(&self) -> Option<&StepInfo> {
        self.arrival.as_ref().map(|report| &report.info).or(self.start.as_ref().map(|start| &start.info))
    }

    pub fn is_done(&self) -> bool {
        self.arrival.as_ref().is_some_and(|report| report.done)
    }
}

/// An episode as it stands.
#[derive(Clone, Debug)]
pub struct Episode {
    pub key: EpisodeKey,
    pub id: String,
    pub started_at: Micros,
    pub start: Start,
    /// Whether it is in the posterior now.
    pub learn: bool,
    /// The latest step.
    pub latest: Timestep,
}

impl Episode {
    /// The episode that a record starts, if it starts one.
    pub fn begun_by(record: &Record) -> Option<Self> {
        let Event::Start { id, start, .. } = &record.event else { return None };
        let (key, id, learn) = (record.episode, id.clone(), start.learn);
        let mut episode =
            Self { key, id, started_at: record.at, start: start.clone(), learn, latest: Timestep::default() };
        episode.latest.fold(record);
        Some(episode)
    }

    /// Takes in a later record of this episode.
    pub fn fold(&mut self, record: &Record) {
        if let (Event::Amendment { amendment, .. }, 0) = (&record.event, record.step) {
            amendment.apply_info(&mut self.start.info);
        }
        match record.event {
            Event::Learn(learn) => self.learn = learn,
            _ if record.step >= self.latest.step => self.latest.fold(record),
            _ => {}
        }
    }
}
