//! Shares the work between the two bounds, by how quickly each has been moving.

/// A bound's rate of progress is measured over this last share of its own work.
const WINDOW: f64 = 0.5;

/// One bound's work so far, in ticks, and its value after each turn. Higher values are better.
#[derive(Default)]
pub struct Effort(Vec<(u64, f64)>);

impl Effort {
    pub fn ticks(&self) -> u64 {
        self.0.last().map_or(0, |last| last.0)
    }

    pub fn note(&mut self, ticks: u64, value: f64) {
        self.0.push((self.ticks() + ticks, value));
    }

    /// The recent gain for each tick.
    fn rate(&self) -> f64 {
        let Some(&(ticks, value)) = self.0.last() else { return 0.0 };
        let since = self.0.partition_point(|turn| turn.0 as f64 <= (1.0 - WINDOW) * ticks as f64);
        let (then, before) = self.0[since.saturating_sub(1)];
        (value - before) / (ticks - then).max(1) as f64
    }
}

/// How the upper bound ranks against the policy.
#[derive(Clone, Copy)]
pub struct Split {
    /// What lowering it is worth, relative to raising the lower bound as much.
    worth: f64,
    /// The least shares of the work that the lower and the upper bound get.
    least: [f64; 2],
}

impl Split {
    /// Only the gap counts.
    pub const EVEN: Self = Self { worth: 1.0, least: [0.12, 0.12] };
    /// The policy comes first. Its gains can be far apart, so it keeps a good share between them.
    pub const POLICY_FIRST: Self = Self { worth: 0.01, least: [0.5, 0.06] };

    pub fn favours_upper(self, lower: &Effort, upper: &Effort) -> bool {
        let total = (lower.ticks() + upper.ticks()) as f64;
        match [lower, upper].map(|side| side.ticks() as f64 / total) {
            [share, _] if share < self.least[0] => false,
            [_, share] => share < self.least[1] || self.worth * upper.rate() > lower.rate(),
        }
    }
}
