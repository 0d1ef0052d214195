//! Two small mazes in which the robot must find an exit, and then starts again anywhere.

use super::World;
use super::blueprint::{Blueprint, Law};
use super::grid::{COMPASS, Detectors, Grid, HEADINGS};
use crate::pomdp::{RewardRule, State};

/// Each digit is what the walls of that cell look like.
const CHEESE_MAP: [&str; 3] = ["01213", "4#4#4", "5#6#5"];
const LOOKS: [&str; 7] = ["left-corner", "corridor", "junction", "right-corner", "shaft", "dead-end", "cheese"];
const CHEESE: usize = 6;

const FOUR_BY_THREE_MAP: [&str; 3] = ["...+", ".#.-", "...."];
const SLIPS: [(&str, f64); 4] = [("ahead", 0.8), ("slips right", 0.1), ("slips back", 0.0), ("slips left", 0.1)];

/// McCallum's cheese maze. Nothing in it is random, but the robot knows only the map: neither
/// which way each action leads, nor what its sensor reads in each kind of cell.
pub(super) fn cheese() -> World {
    let grid = Grid::new(&CHEESE_MAP);
    let look = |cell| grid.mark(cell).to_digit(10).expect("cells are digits") as usize;
    let mut blueprint = maze(&grid, &LOOKS);
    let only = |names: &[&'static str], sure| {
        names.iter().enumerate().map(|(at, &name)| (name, f64::from(at == sure))).collect::<Vec<_>>()
    };
    let motions = COMPASS.map(|way| blueprint.unknown(&format!("go {}", HEADINGS[way]), only(&HEADINGS, way)));
    let sensors: Vec<usize> = (0..CHEESE)
        .map(|at| blueprint.unknown(&format!("sensor in {}", LOOKS[at]), only(&LOOKS[..CHEESE], at)))
        .collect();
    let (cheese, others): (Vec<usize>, Vec<usize>) = grid.cells().partition(|&cell| look(cell) == CHEESE);

    let transition = |action: usize, cell| match look(cell) {
        CHEESE => Law::AnyOf(others.clone()),
        _ => Law::drawn(motions[action], (0..4).map(|heading| grid.moved(cell, heading))),
    };
    let observation =
        |_, cell| sensors.get(look(cell)).map_or(Law::surely(CHEESE), |&sensor| Law::drawn(sensor, 0..CHEESE));
    let found = RewardRule { next: Some(State(cheese[0] as u32)), reward: 1.0, ..RewardRule::default() };
    blueprint.build(&others, transition, observation, [found].into_iter().collect())
}

/// Russell and Norvig's 4 by 3 grid, with a wall detector to the left and one to the right.
pub(super) fn four_by_three() -> World {
    const WEST_AND_EAST: [usize; 2] = [3, 1];
    let grid = Grid::new(&FOUR_BY_THREE_MAP);
    let mut blueprint = maze(&grid, &["left", "right", "neither", "both", "good", "bad"]);
    let motion = blueprint.unknown("motion", SLIPS);
    let detectors = Detectors::new(&mut blueprint, 0.0, 0.0);
    let plain: Vec<usize> = grid.cells().filter(|&cell| grid.mark(cell) == '.').collect();

    let transition = |action: usize, cell| match grid.mark(cell) {
        '.' => Law::drawn(motion, (0..4).map(|slip| grid.moved(cell, COMPASS[action] + slip))),
        _ => Law::AnyOf(plain.clone()),
    };
    let observation = |_, cell| match grid.mark(cell) {
        '+' => Law::surely(4),
        '-' => Law::surely(5),
        _ => detectors.law(&grid, cell, &WEST_AND_EAST, |fired| [2, 0, 1, 3][fired]),
    };
    let rewards = grid.cells().map(|cell| {
        let reward = match grid.mark(cell) {
            '+' => 1.0,
            '-' => -1.0,
            _ => -0.04,
        };
        RewardRule { state: Some(State(cell as u32)), reward, ..RewardRule::default() }
    });
    blueprint.build(&plain, transition, observation, rewards.collect())
}

fn maze(grid: &Grid, observations: &[&str]) -> Blueprint {
    let states = grid.cells().map(|cell| grid.name(cell));
    Blueprint::new(states, COMPASS.map(|heading| HEADINGS[heading]), observations.iter().copied())
}
