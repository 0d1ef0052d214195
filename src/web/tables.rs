//! The transition and sensor tables as heat maps, the guess beside the posterior mean.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::heat::{HeatMap, highest, likeliest};
use super::text;
use crate::format::prior::PriorTable;
use crate::learn::Prior;
use crate::pomdp::{Action, Model, Spaces, State, Table};

/// The most rows and columns of a heat map. With more, two maps would not fit side by side with readable names.
const MOST_ROWS: usize = 20;
const MOST_COLUMNS: usize = 24;

/// One action's part of a table.
#[derive(Clone, Copy)]
pub struct Slice {
    table: PriorTable,
    action: Action,
}

impl Slice {
    /// The slices that have a row to learn.
    pub fn all(prior: &Prior) -> Vec<Self> {
        let places =
            prior.rows().iter().map(|row| row.key).chain(prior.open_rows().iter().copied()).map(PriorTable::of);
        let distinct: BTreeSet<_> =
            places.filter_map(|(table, place)| Some((table == PriorTable::Observations, place?.0))).collect();
        let table = |senses| if senses { PriorTable::Observations } else { PriorTable::Transitions };
        distinct.into_iter().map(|(senses, action)| Self { table: table(senses), action }).collect()
    }

    pub fn title(self, spaces: &Spaces) -> String {
        let action = spaces.actions.name(self.action);
        match self.table {
            PriorTable::Observations => format!("What is observed after {action}"),
            _ => format!("Where {action} leads"),
        }
    }

    fn of(self, model: &Model) -> &Table {
        if self.table == PriorTable::Observations { model.observations() } else { model.transitions() }
    }

    /// The total variation distance between two models' rows for a state.
    fn distance(self, [a, b]: [&Model; 2], state: State) -> f64 {
        let row = a.spaces().row(self.action, state);
        self.of(a).row(row).map(|(outcome, p)| (p - self.of(b).probability(row, outcome)).max(0.0)).sum()
    }

    /// How far the row that differs most is from one model to the other.
    pub fn greatest_distance(self, models: [&Model; 2]) -> f64 {
        models[0].spaces().states.iter().map(|state| self.distance(models, state)).fold(0.0, f64::max)
    }

    /// Shows the states that have each word of `search` in their name. Of many, those whose rows moved furthest.
    pub fn draw(self, guess: &Model, learned: &Model, search: &str) -> Markup {
        let (spaces, words) = (guess.spaces(), text::words(search));
        let found: Vec<State> =
            spaces.states.iter().filter(|&s| text::holds_all(spaces.states.name(s), &words)).collect();
        let states = highest(found.iter().map(|&state| (state, self.distance([guess, learned], state))), MOST_ROWS);
        let row = |state| spaces.row(self.action, state);
        let cells_of = |model| states.iter().flat_map(move |&state| self.of(model).row(row(state)));
        let (outcomes, reached) = likeliest(cells_of(guess).chain(cells_of(learned)), MOST_COLUMNS);
        let columns: Vec<_> = outcomes.iter().map(|&at| self.table.outcomes(spaces)[at as usize].clone()).collect();
        let cell = |model, state, outcome| self.of(model).probability(row(state), outcome);
        let map = |caption, model| {
            let cells = |state| outcomes.iter().map(|&outcome| cell(model, state, outcome)).collect();
            let rows = states.iter().map(|&state| (spaces.states.name(state), cells(state))).collect();
            HeatMap { caption, relation: "→", columns: &columns, rows }
        };
        let was_overlooked = |at: usize, column: usize| {
            cell(guess, states[at], outcomes[column]) == 0.0 && cell(learned, states[at], outcomes[column]) > 0.0
        };
        html! {
            @if states.is_empty() {
                p.blank { "No state has that in its name." }
            } @else {
                .heats { (map("Guess", guess).draw(|_, _| false)) (map("Learned", learned).draw(was_overlooked)) }
                p.muted.small {
                    @if self.table == PriorTable::Observations {
                        "A row is the state arrived in, and a column an observation."
                    } @else {
                        "A row is the state left, and a column the state arrived in."
                    }
                    @if (0..states.len()).any(|at| (0..outcomes.len()).any(|column| was_overlooked(at, column))) {
                        " A ring marks an outcome that the guess ruled out."
                    }
                    @if found.len() > states.len() { " These rows moved furthest of " (text::count(found.len())) "." }
                    @if reached > outcomes.len() { " These columns are the likeliest of " (text::count(reached)) "." }
                }
            }
        }
    }
}
