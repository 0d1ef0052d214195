//! When background work is due.

use super::log::Fact;
use super::settings::Method;

/// `smoothed` works after the steps have grown by this share, within these bounds. The posterior
/// moves with the logarithm of the data; the upper bound keeps a change from going unnoticed.
const GROWTH: (u64, u64, u64) = (12, 10, 2_048);
/// It also works after the answers have grown by one in this many.
const ANSWER_GROWTH: u64 = 6;
/// `classic` works at a fixed interval: as many steps as there are states, within these bounds.
const CLASSIC_INTERVAL: (u64, u64) = (10, 50);

/// What has happened since the last job began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    steps: u64,
    answers: u64,
    /// Set when the next job should not wait for more.
    pub urgent: bool,
}

impl Schedule {
    pub fn note(&mut self, fact: &Fact) {
        match fact {
            Fact::Start { .. } => {}
            Fact::Step { .. } => self.steps += 1,
            Fact::Answer { answer: Some(_), .. } => self.answers += 1,
            Fact::Answer { answer: None, .. } | Fact::Learn(_) => self.urgent = true,
        }
    }

    /// `steps` and `answers` are those that the posterior already rests on.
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
}
