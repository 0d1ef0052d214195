//! Keeps enough time before a deadline to finish a round and prove its graph.

use std::time::{Duration, Instant};

/// One part in this many of the time is kept spare, since the last proof may take longer than any before.
const SPARE_SHARE: u32 = 100;

pub struct Clock {
    deadline: Option<Instant>,
    began: Instant,
    /// How long the last round took, and how long it took to prove a graph.
    pub round: Duration,
    pub proof: Duration,
}

impl Clock {
    pub fn new(deadline: Option<Instant>) -> Self {
        Self { deadline, began: Instant::now(), round: Duration::ZERO, proof: Duration::ZERO }
    }

    pub fn has_time(&self) -> bool {
        let spare = |deadline: Instant| deadline.saturating_duration_since(self.began) / SPARE_SHARE;
        self.deadline.is_none_or(|end| Instant::now() + self.round / 2 + self.proof * 3 / 2 + spare(end) < end)
    }

    /// Whether half the time is gone, or will be during the next round.
    pub fn is_half_gone(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() + self.began.elapsed() + 2 * self.round >= deadline)
    }
}
