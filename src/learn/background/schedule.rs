//! When background work is due.

use crate::learn::data::{Entry, Fact};
use crate::learn::settings::Method;

/// `smoothed` works after the steps have grown by this share, within these bounds. The posterior
/// moves with the logarithm of the data; the upper bound keeps a change from going unnoticed.
const GROWTH: (u64, u64, u64) = (12, 10, 2_048);
/// It also works after the answers have grown by one in this many.
const ANSWER_GROWTH: u64 = 6;
/// `classic` works at a fixed interval: as many steps as there are states, within these bounds.
const CLASSIC_INTERVAL: (u64, u64) = (10, 50);

/// What the candidates have yet to reflect, and the job that is out.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The steps and answers since the last job began.
    steps: u64,
    answers: u64,
    /// Set when the next job should not wait for more.
    urgent: bool,
    /// The head of the job that is out.
    working: Option<u64>,
    /// The last fact that bears on the posterior, and the last that took an episode out or put it back.
    pub last_lesson: u64,
    pub last_exclusion: u64,
    /// Every candidate must reflect the log up to here.
    pub wanted: u64,
    /// Set when the candidates do not suit the settings, or there are none.
    pub outdated: bool,
}

impl Schedule {
    pub fn new(head: u64) -> Self {
        Self {
            steps: 0,
            answers: 0,
            urgent: false,
            working: None,
            last_lesson: head,
            last_exclusion: 0,
            wanted: 0,
            outdated: true,
        }
    }

    /// Notes a fact that bears on the posterior.
    pub fn note(&mut self, entry: &Entry) {
        self.last_lesson = entry.seq;
        match entry.fact {
            Fact::Start { .. } => {}
            Fact::Step { .. } => self.steps += 1,
            Fact::Answer { answer: Some(_), .. } => self.answers += 1,
            Fact::Answer { answer: None, .. } | Fact::Amend { .. } => self.urgent = true,
            Fact::Learn(_) => (self.urgent, self.last_exclusion) = (true, entry.seq),
        }
    }

    /// Notes that the log has grown by facts unseen.
    pub fn skip_to(&mut self, head: u64) {
        (self.last_lesson, self.urgent) = (head, true);
    }

    /// Whether a job is due by the facts that have come. The posterior already rests on `steps` and `answers`.
    pub fn is_due(&self, method: Method, states: usize, steps: u64, answers: u64) -> bool {
        self.urgent
            || match method {
                Method::Classic => {
                    self.steps.max(self.answers) >= (states as u64).clamp(CLASSIC_INTERVAL.0, CLASSIC_INTERVAL.1)
                }
                Method::Smoothed => {
                    self.steps >= (steps / GROWTH.0).clamp(GROWTH.1, GROWTH.2) || self.answers > answers / ANSWER_GROWTH
                }
            }
    }

    /// Whether a posterior that has read up to `cursor` has missed more than the usual gap between jobs.
    pub fn is_behind(&self, cursor: u64) -> bool {
        self.last_exclusion > cursor || self.last_lesson.saturating_sub(cursor) > 4 * (cursor / GROWTH.0).max(GROWTH.1)
    }

    pub fn is_working(&self) -> bool {
        self.working.is_some()
    }

    pub fn begin(&mut self, head: u64) {
        (self.steps, self.answers, self.urgent, self.outdated, self.working) = (0, 0, false, false, Some(head));
    }

    /// Ends the job that is out, which read up to `cursor` unless it failed.
    pub fn end(&mut self, cursor: Option<u64>) {
        self.urgent |= self.working.take() > cursor;
    }
}
