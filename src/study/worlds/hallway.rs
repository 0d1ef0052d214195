//! Hallway (Littman, Cassandra and Kaelbling): a robot with poor wheels and four poor wall
//! detectors must reach the last of four rooms.

use super::World;
use super::blueprint::{Blueprint, Law};
use super::grid::{Detectors, Grid, HEADINGS, SOUTH};
use crate::pomdp::{RewardRule, State};

const MAP: [&str; 2] = ["...........", "##1#2#3#4##"];
const GOAL: char = '4';
const ACTIONS: [&str; 5] = ["stay", "forward", "turn-right", "turn-around", "turn-left"];
const SIDES: [&str; 4] = ["front", "right", "back", "left"];
/// The observations start with one for each set of detectors that can fire. The front one is the highest bit.
const READINGS: usize = 1 << SIDES.len();

const FORWARD: [(&str, f64); 6] = [
    ("ahead", 0.8),
    ("stays", 0.05),
    ("veers right", 0.05),
    ("veers left", 0.05),
    ("rolls back", 0.025),
    ("turns back", 0.025),
];
const QUARTER_TURN: [(&str, f64); 4] = [("stays", 0.1), ("as meant", 0.7), ("too far", 0.1), ("wrong way", 0.1)];
const HALF_TURN: [(&str, f64); 4] = [("stays", 0.1), ("ends right", 0.15), ("as meant", 0.6), ("ends left", 0.15)];
const MISS: f64 = 0.1;
const FALSE_ALARM: f64 = 0.05;

pub(super) fn world() -> World {
    let grid = Grid::new(&MAP);
    let states = grid.cells().flat_map(|cell| HEADINGS.map(|heading| format!("{}-{heading}", place(&grid, cell))));
    let mut blueprint = Blueprint::new(states, ACTIONS, observations());
    let forward = blueprint.unknown("forward", FORWARD);
    let quarter_turn = blueprint.unknown("quarter turn", QUARTER_TURN);
    let half_turn = blueprint.unknown("half turn", HALF_TURN);
    let detectors = Detectors::new(&mut blueprint, MISS, FALSE_ALARM);
    let (goals, others): (Vec<usize>, Vec<usize>) = (0..4 * grid.cells().len()).partition(|s| grid.mark(s / 4) == GOAL);

    let transition = |action: usize, state: usize| {
        let (cell, heading) = (state / 4, state % 4);
        let turned = |by: usize| 4 * cell + (heading + by) % 4;
        let moved = |way, turn| grid.next(cell, heading + way).map_or(state, |next| 4 * next + (heading + turn) % 4);
        match ACTIONS[action] {
            _ if grid.mark(cell) == GOAL => Law::AnyOf(others.clone()),
            "forward" => Law::drawn(forward, [moved(0, 0), state, moved(1, 1), moved(3, 3), moved(2, 0), moved(2, 2)]),
            "turn-right" => Law::drawn(quarter_turn, [0, 1, 2, 3].map(turned)),
            "turn-around" => Law::drawn(half_turn, [0, 1, 2, 3].map(turned)),
            "turn-left" => Law::drawn(quarter_turn, [0, 3, 2, 1].map(turned)),
            _ => Law::surely(state),
        }
    };
    let observation = |_, state: usize| {
        let (cell, heading) = (state / 4, state % 4);
        let door = grid.next(cell, SOUTH).filter(|_| heading == SOUTH).and_then(|room| grid.mark(room).to_digit(10));
        match door {
            _ if grid.mark(cell) == GOAL => Law::surely(READINGS + 4),
            Some(number) => Law::surely(READINGS + number as usize - 1),
            None => detectors.law(&grid, cell, &[3, 2, 1, 0].map(|side| heading + side), |fired| fired),
        }
    };
    let arrival = |&goal: &usize| RewardRule { next: Some(State(goal as u32)), reward: 1.0, ..RewardRule::default() };
    blueprint.build(&others, transition, observation, goals.iter().map(arrival).collect())
}

fn place(grid: &Grid, cell: usize) -> String {
    match grid.mark(cell) {
        '.' => format!("hall{cell}"),
        GOAL => "goal".into(),
        number => format!("room{number}"),
    }
}

fn observations() -> impl Iterator<Item = String> {
    let reading = |fired: usize| {
        let sides: Vec<&str> = (0..4).filter(|side| fired >> (3 - side) & 1 == 1).map(|side| SIDES[side]).collect();
        if sides.is_empty() { "no-walls".into() } else { format!("walls-{}", sides.join("-")) }
    };
    (0..READINGS).map(reading).chain((1..=4).map(|number| format!("door{number}"))).chain(["goal".into()])
}
