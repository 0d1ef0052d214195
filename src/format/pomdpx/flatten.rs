//! Multiplies factors out into flat tables.

use super::factor::Factor;
use super::variables::{Role, Variables};
use crate::format::limits;
use crate::pomdp::{Action, Element, Fault, Observation, RewardRule, Rewards, State, Table};

type RowTaker<'a> = dyn FnMut(&[(u32, f64)]) -> Result<(), Fault> + 'a;

/// Visits each joint outcome of the variables from `slot` on, ascending, with its probability.
fn outcomes(
    variables: &Variables,
    factors: &[Factor],
    values: &mut [usize],
    mut slot: usize,
    (mut index, mut probability): (usize, f64),
    visit: &mut impl FnMut(usize, f64),
) {
    for (at, factor) in factors.iter().enumerate() {
        let row = factor.table.row(factor.row(values));
        let (size, is_certain) = (variables.size(slot), row.len() == 1);
        for (value, p) in row {
            values[slot] = value as usize;
            let so_far = (index * size + value as usize, probability * p);
            if is_certain {
                (index, probability) = so_far;
            } else {
                outcomes(variables, &factors[at + 1..], values, slot + 1, so_far, visit);
            }
        }
        if !is_certain {
            return;
        }
        slot += 1;
    }
    visit(index, probability);
}

/// Without factors, the start belief is uniform.
pub fn start(variables: &Variables, factors: Option<&[Factor]>) -> Vec<f64> {
    let states = variables.count(Role::Before);
    let Some(factors) = factors else { return vec![1.0 / states as f64; states] };
    let (mut start, mut values) = (vec![0.0; states], vec![0; variables.all.len()]);
    outcomes(variables, factors, &mut values, variables.slots(Role::Before).start, (0, 1.0), &mut |state, p| {
        start[state] = p
    });
    start
}

pub fn transitions(variables: &Variables, factors: &[Factor]) -> Result<Table, Fault> {
    table(variables, factors, "transitions", (Role::Before, Role::After), |_| 0)
}

pub fn observations(variables: &Variables, factors: &[Factor]) -> Result<Table, Fault> {
    let hidden_values = variables.count(Role::After) / variables.observed_values;
    table(variables, factors, "observations", (Role::After, Role::Observation), |state| state / hidden_values)
}

/// A row for each action and state in the `given` role. `leading` gives an outcome's leading digits.
fn table(
    variables: &Variables,
    factors: &[Factor],
    name: &str,
    (given, drawn): (Role, Role),
    leading: impl Fn(usize) -> usize,
) -> Result<Table, Fault> {
    let (actions, states) = (variables.count(Role::Action), variables.count(given));
    let (action_slots, state_slots, first) =
        (variables.slots(Role::Action), variables.slots(given), variables.slots(drawn).start);
    let each_row = |take: &mut RowTaker| {
        let (mut values, mut row) = (vec![0; variables.all.len()], Vec::new());
        for _ in 0..actions {
            for state in 0..states {
                row.clear();
                outcomes(variables, factors, &mut values, first, (leading(state), 1.0), &mut |at, p| {
                    row.push((at as u32, p))
                });
                take(&row)?;
                variables.advance(&mut values, state_slots.clone());
            }
            variables.advance(&mut values, action_slots.clone());
        }
        Ok::<_, Fault>(())
    };
    let widest = |factor: &Factor| (0..factor.table.rows()).map(|row| factor.table.cells(row).len()).max().unwrap_or(0);
    if factors.iter().map(widest).fold(actions * states, usize::saturating_mul) > variables.limits.cells {
        let mut cells = 0;
        each_row(&mut |row| {
            cells += row.len();
            variables.limits.check_cells(name, cells).map_err(|_| {
                Fault::new(format!("the table of {name} passes the limit of {} entries", variables.limits.cells))
            })
        })?;
    }
    let mut table = Table::builder(actions * states, actions * states);
    each_row(&mut |row| {
        table.push_ascending(row.iter().copied());
        Ok(())
    })?;
    Ok(table.finish())
}

/// A rule for each nonzero sum, with a wildcard for each role that no term depends on.
pub fn rewards(variables: &Variables, terms: &[Factor]) -> Result<Rewards, Fault> {
    /// Terms are summed for every combination, so their product is what takes time.
    const MOST_SUMMANDS: usize = 200_000_000;
    let roles = [Role::Action, Role::Before, Role::After, Role::Observation];
    let is_parent =
        |role| terms.iter().flat_map(|term| &term.parents).any(|parent| variables.all[parent.0].role == role);
    let used = roles.map(|role| is_parent(role).then(|| (variables.count(role), variables.slots(role))));
    let mut steps = used.iter().flatten().fold(1, |steps: usize, role| steps.saturating_mul(role.0));
    let (sensed, observed) =
        (variables.count(Role::Observation), if used[3].is_some() { variables.observed_values } else { 1 });
    limits::check("combinations that its rewards depend on", steps.saturating_mul(observed), variables.limits.rules())?;
    limits::check("terms to add up for its rewards", steps * terms.len(), MOST_SUMMANDS)?;

    let (mut rewards, mut values, mut digits) = (Rewards::default(), vec![0; variables.all.len()], [0; 4]);
    while steps > 0 {
        let reward: f64 = terms.iter().map(|term| term.table.probability(term.row(&values), 0)).sum();
        let digit = |role: usize| used[role].as_ref().map(|_| digits[role]);
        for leading in (0..observed).filter(|_| reward != 0.0) {
            let (action, state, next) = (digit(0).map(Action::new), digit(1).map(State::new), digit(2).map(State::new));
            let observation = digit(3).map(|sensed_value| Observation::new(leading * sensed + sensed_value));
            rewards.push(RewardRule { action, state, next, observation, reward });
        }
        for (digit, role) in digits.iter_mut().zip(&used).rev() {
            let Some((count, slots)) = role else { continue };
            variables.advance(&mut values, slots.clone());
            *digit = (*digit + 1) % count;
            if *digit > 0 {
                break;
            }
        }
        steps -= 1;
    }
    Ok(rewards)
}
