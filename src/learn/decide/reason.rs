//! Why the oracle is asked, as a code and in words.

use std::fmt;

/// Why the oracle is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Always,
    ActionsDiffer,
    ValuesDiffer,
    BeliefsDiffer,
    Lost,
    UnnamedState,
    Hindsight,
    WorldChanged,
    Audit,
    Preference,
}

const REASONS: [(Reason, &str, &str); 10] = [
    (Reason::Always, "always", "This experiment asks at every step."),
    (Reason::ActionsDiffer, "actions_differ", "The candidate models disagree about what to do here."),
    (Reason::ValuesDiffer, "values_differ", "The candidate models disagree about how good this situation is."),
    (
        Reason::BeliefsDiffer,
        "beliefs_differ",
        "The candidate models disagree about the state; the answer tells them apart.",
    ),
    (Reason::Lost, "lost", "The state is uncertain; the answer also explains the steps around it."),
    (Reason::UnnamedState, "unnamed_state", "This may be a state that no answer or reward has named yet."),
    (Reason::Hindsight, "hindsight", "Even given what came after, the models disagree about this earlier step."),
    (Reason::WorldChanged, "world_changed", "The world seems to have changed; the answer helps to learn it again."),
    (Reason::Audit, "audit", "A spot check, in case the candidate models agree on something wrong."),
    (Reason::Preference, "preference", "What is best here depends on rewards that are in doubt: what would you do?"),
];

impl Reason {
    pub fn code(self) -> &'static str {
        REASONS[self as usize].1
    }

    pub fn from_code(code: &str) -> Option<Self> {
        REASONS.iter().find(|reason| reason.1 == code).map(|reason| reason.0)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(REASONS[*self as usize].2)
    }
}
