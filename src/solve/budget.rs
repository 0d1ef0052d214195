//! Limits on a solve, in time and in counted work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::Stopped;

/// Ticks in one unit of work. A tick is about one SIMD or scalar multiply-add with its loads.
const TICKS_PER_UNIT: u64 = 1_500;

#[derive(Debug, Default)]
pub struct Budget {
    ticks: AtomicU64,
    work: Option<u64>,
    deadline: Option<Instant>,
}

impl Budget {
    pub fn new(work: Option<u64>, deadline: Option<Instant>) -> Self {
        Self { ticks: AtomicU64::new(0), work, deadline }
    }

    pub fn spend(&self, ticks: usize) {
        self.ticks.fetch_add(ticks as u64, Relaxed);
    }

    /// Units of work so far. The count depends on the calls made, never on the clock.
    pub fn spent(&self) -> u64 {
        Self::units(self.ticks())
    }

    pub fn units(ticks: u64) -> u64 {
        ticks / TICKS_PER_UNIT
    }

    pub fn ticks(&self) -> u64 {
        self.ticks.load(Relaxed)
    }

    pub fn is_late(&self) -> bool {
        super::checkpoint();
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The limit that has been reached, if any.
    pub fn reached(&self) -> Option<Stopped> {
        if self.work.is_some_and(|work| self.spent() >= work) {
            return Some(Stopped::WorkLimit);
        }
        self.is_late().then_some(Stopped::TimeLimit)
    }
}
