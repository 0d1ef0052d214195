//! A robot takes parcels from the docks to a bay, between shelves, on a floor that is wet in the middle.
//!
//! It sees the free cells ahead up to four, give or take one, and now and then a marker on the floor.
//! An episode's own rewards can send it elsewhere.

use super::World;
use super::blueprint::{Blueprint, Law};
use crate::pomdp::{Action, Element, RewardRule, State};

/// `#` is a shelf, `~` wet floor, a digit a marker, `D` a dock and `B` the bay.
const MAP: [&str; 15] = [
    "....................",
    "...1..........2.....",
    "....................",
    "..#####...########..",
    "..........B.......3.",
    ".4....~~~~~~~~~.....",
    "......~~~~~~~~~.....",
    "..#########~~~####..",
    "......~~~~~~~~~..5..",
    "...6..~~~~~~~~~.....",
    "....................",
    "..###...##########..",
    "...........7........",
    "....................",
    "..D....D....D....D..",
];
const HEADINGS: [(&str, isize, isize); 4] = [("north", -1, 0), ("east", 0, 1), ("south", 1, 0), ("west", 0, -1)];
const DROP: usize = 3;
/// The readings of the range finder, and of the marker reader with its "none".
const RANGES: usize = 5;
const MARKERS: usize = 8;

pub(super) fn world() -> World {
    let squares = MAP
        .iter()
        .zip(0..)
        .flat_map(|(line, row)| line.bytes().zip(0..).map(move |(kind, column)| (row, column, kind)));
    let cells: Vec<(isize, isize, u8)> = squares.filter(|square| square.2 != b'#').collect();
    let ahead = |state: usize, by: isize| {
        let ((row, column, _), (_, down, right)) = (cells[state / 4], HEADINGS[state % 4]);
        let there = cells.binary_search_by_key(&(row + by * down, column + by * right), |cell| (cell.0, cell.1));
        there.ok().map(|cell| 4 * cell + state % 4)
    };
    let turned = |state: usize, quarters: usize| state - state % 4 + (state + quarters) % 4;
    let of_kind = |kind: u8| Vec::from_iter((0..4 * cells.len()).filter(|state| cells[state / 4].2 == kind));
    let (docks, bay) = (Vec::from_iter(of_kind(b'D').into_iter().step_by(4)), of_kind(b'B'));

    let states =
        cells.iter().flat_map(|&(row, column, _)| HEADINGS.map(|heading| format!("r{row}c{column}-{}", heading.0)));
    let readings = (0..MARKERS * RANGES).map(|seen| format!("marker{}-range{}", seen / RANGES, seen % RANGES));
    let mut blueprint = Blueprint::new(
        states,
        ["forward", "left", "right", "drop"],
        readings.chain(["nothing".into(), "at-dock".into()]),
    );
    let ways = |chances: [f64; 4]| ["ahead", "stay", "veer left", "veer right"].into_iter().zip(chances);
    let (dry, wet) = (
        blueprint.unknown("dry floor", ways([0.9, 0.06, 0.02, 0.02])),
        blueprint.unknown("wet floor", ways([0.65, 0.21, 0.07, 0.07])),
    );
    let turn = blueprint.unknown("turn", [("a quarter", 0.92), ("none", 0.06), ("a half", 0.02)]);
    let marker = blueprint.unknown("marker", [("read", 0.75), ("missed", 0.25)]);
    let range = blueprint.unknown("range", [("short", 0.12), ("right", 0.76), ("long", 0.12)]);

    let transition = |action, state: usize| match action {
        0 => {
            let floor = if cells[state / 4].2 == b'~' { wet } else { dry };
            Law::drawn(floor, [ahead(state, 1).unwrap_or(state), state, turned(state, 3), turned(state, 1)])
        }
        DROP if bay.contains(&state) => Law::AnyOf(docks.clone()),
        DROP => Law::surely(state),
        _ => Law::drawn(turn, [turned(state, if action == 1 { 3 } else { 1 }), state, turned(state, 2)]),
    };
    let observation = |action, state: usize| {
        if action == DROP {
            return Law::surely(MARKERS * RANGES + usize::from(docks.contains(&state)));
        }
        let free = (1..RANGES).take_while(|&by| ahead(state, by as isize).is_some()).count();
        let own = char::from(cells[state / 4].2).to_digit(10).unwrap_or(0) as usize;
        let readings =
            |marker| [free.saturating_sub(1), free, (free + 1).min(RANGES - 1)].map(|range| RANGES * marker + range);
        Law::Drawn { unknowns: vec![marker, range], outcomes: [own, 0].into_iter().flat_map(readings).collect() }
    };
    let dropping =
        |state, reward| RewardRule { action: Some(Action::new(DROP)), state, reward, ..RewardRule::default() };
    let rewards = [RewardRule { reward: -1.0, ..RewardRule::default() }, dropping(None, -20.0)];
    let prizes = bay.iter().map(|&state| dropping(Some(State::new(state)), 100.0));
    blueprint.with_discount(0.98).build(&docks, transition, observation, rewards.into_iter().chain(prizes).collect())
}
