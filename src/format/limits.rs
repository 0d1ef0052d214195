//! The largest model that any reader accepts. Readers check these before they allocate, because a
//! few lines with wildcards can describe terabytes.

use super::quote;
use super::text::NOT_TEXT;
use crate::pomdp::{Draft, Element, Fault, Space, State};

pub const STATES: usize = 1_000_000;
pub const ACTIONS: usize = 10_000;
pub const OBSERVATIONS: usize = 100_000;
/// Actions × states, and also actions × observations.
pub const ROWS: usize = 8_000_000;
/// Probabilities stored in one table, at 12 bytes each.
pub const CELLS: usize = 32_000_000;
/// Combinations of action, state, next state and observation, if rewards depend on the observation.
const REWARDED_OUTCOMES: usize = 100_000_000;

/// The limits that depend on who reads a model.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Probabilities in one table.
    pub cells: usize,
    /// Characters in the name of a state, an action or an observation.
    pub name_length: usize,
}

impl Limits {
    pub const FILE: Self = Self { cells: CELLS, name_length: 1_000 };

    /// The most reward rules.
    pub fn rules(self) -> usize {
        ROWS.min(self.cells)
    }

    /// Refuses spaces that are too large, alone or together.
    pub fn check_spaces(self, states: usize, actions: usize, observations: usize) -> Result<(), Fault> {
        check("states", states, STATES)?;
        check("actions", actions, ACTIONS)?;
        check("observations", observations, OBSERVATIONS)?;
        // Each pair has a probability in both tables.
        check("pairs of action and state", actions * states, ROWS.min(self.cells / 2))?;
        check("pairs of action and observation", actions * observations, ROWS)
    }

    /// Refuses a table, named by `table`, that would hold too many probabilities.
    pub fn check_cells(self, table: &str, cells: usize) -> Result<(), Fault> {
        check(&format!("entries in its table of {table}"), cells, self.cells)
    }

    /// A space of these names, unless one is too long, is not text, or differs from another only
    /// in its Unicode normal form.
    pub fn space<E: Element>(self, names: impl IntoIterator<Item: Into<String>>) -> Result<Space<E>, String> {
        let space = Space::named(names)?;
        for (index, name) in space.names().iter().enumerate() {
            let cause = if name.len() > self.name_length && name.chars().count() > self.name_length {
                &format!("has a name of more than {} characters", self.name_length)
            } else if name.contains(char::REPLACEMENT_CHARACTER) {
                NOT_TEXT
            } else if name.contains('\0') {
                "has a NUL character in its name"
            } else if space.get_normalised(name).is_some_and(|first: E| first.index() != index) {
                "is named twice, in different Unicode normal forms"
            } else {
                continue;
            };
            return Err(format!("the {} {} {cause}", E::NOUN, quote(name)));
        }
        Ok(space)
    }
}

/// Refuses more than `limit` of `what`, a plural noun.
pub fn check(what: &str, count: usize, limit: usize) -> Result<(), Fault> {
    if count > limit {
        return Err(Fault::new(format!("the model has {count} {what}, and the limit is {limit}")));
    }
    Ok(())
}

/// Refuses a model whose expected rewards would take too long to sum.
pub fn check_rewards(draft: &Draft) -> Result<(), Fault> {
    if draft.rewards.rules().iter().all(|rule| rule.observation.is_none()) {
        return Ok(());
    }
    let outcomes_of = |row| {
        let (action, _) = draft.spaces.row_key(row);
        let seen = |(next, _)| draft.observations.cells(draft.spaces.row(action, State(next))).len();
        draft.transitions.row(row).map(seen).sum::<usize>()
    };
    let outcomes = (0..draft.spaces.rows()).map(outcomes_of).sum();
    check("possible steps with rewards that depend on the observation", outcomes, REWARDED_OUTCOMES)
}
