//! A prior as JSON: explicit Dirichlets, the short `strength` form, or both.

mod carry;
mod explicit;
mod report;
mod sensors;
mod spec;
mod strength;

pub use carry::{Lessons, carry_over};
pub use report::{PriorReport, TableReport, TiedReport};
pub use spec::{DirichletSpec, Guessed, PriorRows, PriorSpec, PriorTable, ProductRows, Tie};
pub(crate) use strength::signature;

use foldhash::HashSet;

use crate::learn::{Dirichlet, Prior, Row, RowKey};
use crate::pomdp::{Action, Element, Fault, Faults, Model, Observation, Spaces, State};

/// Every candidate holds a probability for each count.
pub const MOST_COUNTS: usize = 2_000_000;
/// The most outcomes of all uncertain rows together. A product's outcomes count once for each factor.
const MOST_OUTCOMES: usize = 10_000_000;
/// The most different rewards that can be learned. Each adds a dimension to a search that solves the model at
/// every point.
const MOST_REWARDS: usize = 32;
/// Below this, the logarithm of a draw from a Dirichlet leaves the range that sums keep exact.
pub const LEAST_COUNT: f64 = 1e-9;
/// Above this, adding a fraction of a step to a count is lost to rounding.
pub const GREATEST_COUNT: f64 = 1e12;

impl PriorSpec {
    /// Faults point within the prior's own JSON.
    pub fn resolve(&self, model: &Model) -> Result<Prior, Faults> {
        let (mut parts, mut faults) = (Parts::default(), Faults::default());
        faults.note(explicit::add(&mut parts, self, model.spaces()));
        let guess = faults.note(strength::Guess::of(self, model.spaces())).flatten();
        if let Some(guess) = faults.or(guess)? {
            guess.add(&mut parts, model)?;
        }
        parts.open_by(self, model);
        let prior = Prior::new(model, parts.dirichlets, parts.rows).with_open_rows(parts.open);
        if !self.learn.iter().flatten().any(|&part| part == Guessed::Rewards) {
            return Ok(prior);
        }
        let prior = prior.with_guessed_rewards();
        match prior.guessed_rewards().len() {
            1..=MOST_REWARDS => Ok(prior),
            count => {
                let cause = format!(
                    "from 1 to {MOST_REWARDS} different rewards can be learned, and the model has {count} besides 0"
                );
                Err(Fault::at("/learn", cause).into())
            }
        }
    }
}

/// A prior under construction.
#[derive(Default)]
struct Parts {
    dirichlets: Vec<Dirichlet>,
    rows: Vec<Row>,
    open: Vec<RowKey>,
    counts: usize,
    outcomes: usize,
}

impl Parts {
    /// Opens the rows that the explicit form asks to have open.
    fn open_by(&mut self, spec: &PriorSpec, model: &Model) {
        let given = spec.dirichlets.as_deref().unwrap_or_default();
        let is_open = |factor: &usize| given.get(*factor).is_some_and(|dirichlet| dirichlet.open == Some(true));
        self.open.extend(self.rows.iter().filter(|row| row.factors.iter().all(is_open)).map(|row| row.key));
        let uncertain: HashSet<RowKey> = self.rows.iter().map(|row| row.key).collect();
        let keys = spec.open.iter().flatten().flat_map(|table| table.keys(model.spaces()));
        self.open.extend(keys.filter(|key| !uncertain.contains(key) && cells(model, *key).len() == 1));
    }

    /// To be called before the counts and outcomes are allocated.
    fn reserve(&mut self, counts: usize, outcomes: usize) -> Result<(), Fault> {
        self.counts = self.counts.saturating_add(counts);
        self.outcomes = self.outcomes.saturating_add(outcomes);
        let too_many = |limit, what| {
            let advice = "tie rows, leave out `unseen`, or name only the rows to learn";
            Err(Fault::at("", format!("a prior may have at most {limit} {what}; {advice}")))
        };
        if self.counts > MOST_COUNTS {
            too_many(MOST_COUNTS, "counts")
        } else if self.outcomes > MOST_OUTCOMES {
            too_many(MOST_OUTCOMES, "outcomes in its uncertain rows")
        } else {
            Ok(())
        }
    }
}

impl PriorTable {
    pub fn name(self) -> &'static str {
        match self {
            Self::Transitions => "transitions",
            Self::Observations => "observations",
            Self::Start => "start",
        }
    }

    fn key(self, action: Action, state: State) -> RowKey {
        match self {
            Self::Transitions => RowKey::Transition(action, state),
            Self::Observations => RowKey::Observation(action, state),
            Self::Start => RowKey::Start,
        }
    }

    /// A row's table, and its action and state unless it is the start belief.
    pub fn of(key: RowKey) -> (Self, Option<(Action, State)>) {
        match key {
            RowKey::Transition(action, state) => (Self::Transitions, Some((action, state))),
            RowKey::Observation(action, state) => (Self::Observations, Some((action, state))),
            RowKey::Start => (Self::Start, None),
        }
    }

    /// The keys of all rows.
    pub fn keys(self, spaces: &Spaces) -> impl Iterator<Item = RowKey> + '_ {
        let rows = if self == Self::Start { 1 } else { spaces.rows() };
        (0..rows).map(|row| spaces.row_key(row)).map(move |(action, state)| self.key(action, state))
    }

    /// The names of all that a row could lead to.
    pub fn outcomes(self, spaces: &Spaces) -> &[String] {
        if self == Self::Observations { spaces.observations.names() } else { spaces.states.names() }
    }

    fn noun(self) -> &'static str {
        if self == Self::Observations { Observation::NOUN } else { State::NOUN }
    }
}

/// A row's name, such as `observations/listen/tiger-left`.
pub fn row_name(spaces: &Spaces, key: RowKey) -> String {
    match PriorTable::of(key) {
        (table, None) => table.name().into(),
        (table, Some((a, s))) => format!("{}/{}/{}", table.name(), spaces.actions.name(a), spaces.states.name(s)),
    }
}

/// A row's possible outcomes, with their probabilities.
pub fn cells(model: &Model, key: RowKey) -> Vec<(u32, f64)> {
    match key {
        RowKey::Start => model.start().entries().iter().map(|&(state, p)| (state.0, p)).collect(),
        RowKey::Transition(a, s) => model.transitions().row(model.spaces().row(a, s)).collect(),
        RowKey::Observation(a, s) => model.observations().row(model.spaces().row(a, s)).collect(),
    }
}

/// What to call each component of each Dirichlet: its given name, or else where it leads in the
/// first row that draws on it alone, or else its number.
pub fn component_names(prior: &Prior) -> Vec<Vec<String>> {
    let mut names: Vec<_> = prior.dirichlets().iter().map(|dirichlet| dirichlet.components.clone()).collect();
    for row in prior.rows() {
        if let [factor] = row.factors[..]
            && names[factor].is_empty()
        {
            let outcomes = PriorTable::of(row.key).0.outcomes(prior.mean_model().spaces());
            names[factor] = row.outcomes.iter().map(|&outcome| outcomes[outcome as usize].clone()).collect();
        }
    }
    for (names, dirichlet) in names.iter_mut().zip(prior.dirichlets()).filter(|pair| pair.0.is_empty()) {
        *names = (1..=dirichlet.counts.len()).map(|number| format!("component {number}")).collect();
    }
    names
}
