//! HIDE (Jaulmes, Pineau and Precup): a robot with exact motion must catch a person of unknown habits.
//!
//! It sees the person in its own or a next cell, and hears them two cells away. A catch starts a
//! new round. The sizes are the published ones; the map, senses and habits are this project's.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::World;
use super::blueprint::{Blueprint, Law};
use super::grid::{COMPASS, Grid, HEADINGS};
use crate::pomdp::{Action, RewardRule, Rewards, State};

/// The person may linger in the cells marked `o`.
const MAP: [&str; 4] = ["o.o.o.o", ".#.#.#.", "o.ooo.o", "###o###"];
const CATCH: usize = COMPASS.len();
/// Picks the person's habits.
const SEED: u64 = 1;
/// Higher makes the person more predictable, and so their habits more worth learning.
const PREDICTABILITY: i32 = 4;
/// The share of the person's moves that follow no habit.
const WHIM: f64 = 0.1;

pub(super) fn world() -> World {
    let grid = Grid::new(&MAP);
    let n = grid.cells().len();
    let caught = n * n;
    let states = (0..caught).map(|state| format!("robot{}-person{}", state / n, state % n)).chain(["caught".into()]);
    let actions = COMPASS.map(|heading| HEADINGS[heading]).into_iter().chain(["catch"]);
    let sightings = grid.cells().map(|cell| format!("see{cell}"));
    let mut blueprint =
        Blueprint::new(states, actions, sightings.chain(["hear", "nothing", "got-them"].map(Into::into)));
    let mut rng = ChaCha8Rng::seed_from_u64(SEED);
    let habits: Vec<_> = grid.cells().map(|cell| habit(&mut blueprint, &grid, cell, &mut rng)).collect();
    let first: Vec<usize> = (1..n).collect();

    let transition = |action: usize, state: usize| {
        let (robot, person) = (state / n, state % n);
        if state == caught {
            return Law::AnyOf(first.clone());
        }
        if action == CATCH && robot == person {
            return Law::surely(caught);
        }
        let robot = COMPASS.get(action).map_or(robot, |&heading| grid.moved(robot, heading));
        let (habit, ways) = &habits[person];
        Law::drawn(*habit, ways.iter().map(|person| robot * n + person))
    };
    let observation = |_, state: usize| match (state < caught).then(|| grid.distance(state / n, state % n)) {
        Some(0 | 1) => Law::surely(state % n),
        Some(2) => Law::surely(n),
        Some(_) => Law::surely(n + 1),
        None => Law::surely(n + 2),
    };
    blueprint.build(&first, transition, observation, rewards(n))
}

/// The unknown that moves the person on from a cell, and where its components lead.
fn habit(blueprint: &mut Blueprint, grid: &Grid, cell: usize, rng: &mut ChaCha8Rng) -> (usize, Vec<usize>) {
    let walks = (0..4).filter_map(|heading| Some((HEADINGS[heading], grid.next(cell, heading)?)));
    let (names, ways): (Vec<_>, Vec<_>) = walks.chain((grid.mark(cell) == 'o').then_some(("lingers", cell))).unzip();
    let likings: Vec<f64> = ways.iter().map(|_| (-rng.random::<f64>().ln()).powi(PREDICTABILITY)).collect();
    let total: f64 = likings.iter().sum();
    let chances = likings.iter().map(|liking| (1.0 - WHIM) * liking / total + WHIM / ways.len() as f64);
    (blueprint.unknown(&format!("person in cell {cell}"), names.into_iter().zip(chances)), ways)
}

fn rewards(cells: usize) -> Rewards {
    let catch = Some(Action(CATCH as u32));
    let rule = |action, state: Option<usize>, reward| RewardRule {
        action,
        state: state.map(|state| State(state as u32)),
        reward,
        ..RewardRule::default()
    };
    let catches = (0..cells).map(|cell| rule(catch, Some(cell * cells + cell), 10.0));
    let general = [rule(None, None, -1.0), rule(catch, None, -10.0), rule(None, Some(cells * cells), 0.0)];
    general.into_iter().chain(catches).collect()
}
