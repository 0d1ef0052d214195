//! The largest model that any reader accepts. Readers check these before they allocate, because a
//! few lines with wildcards can describe terabytes.

use crate::pomdp::{Draft, Fault, State};

pub const STATES: usize = 1_000_000;
pub const ACTIONS: usize = 10_000;
pub const OBSERVATIONS: usize = 100_000;
/// Actions × states, and also actions × observations.
pub const ROWS: usize = 8_000_000;
/// Probabilities stored in one table, at 12 bytes each.
pub const CELLS: usize = 32_000_000;
/// Combinations of action, state, next state and observation, if rewards depend on the observation.
pub const REWARDED_OUTCOMES: usize = 100_000_000;

/// Refuses more than `limit` of `what`, a plural noun.
pub fn check(what: &str, count: usize, limit: usize) -> Result<(), Fault> {
    if count > limit {
        return Err(Fault::new(format!("the model has {count} {what}, and the limit is {limit}")));
    }
    Ok(())
}

/// Refuses spaces that are too large, alone or together.
pub fn check_spaces(states: usize, actions: usize, observations: usize) -> Result<(), Fault> {
    check("states", states, STATES)?;
    check("actions", actions, ACTIONS)?;
    check("observations", observations, OBSERVATIONS)?;
    check("pairs of action and state", actions * states, ROWS)?;
    check("pairs of action and observation", actions * observations, ROWS)
}

/// Refuses a table, named by `table`, that would hold too many probabilities.
pub fn check_cells(table: &str, cells: usize) -> Result<(), Fault> {
    check(&format!("entries in its table of {table}"), cells, CELLS)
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
