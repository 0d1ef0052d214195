//! Built-in worlds: a true model, and a prior that knows its structure but none of its numbers.

mod blueprint;
mod grid;
mod hallway;
mod hide;
mod mazes;
mod tiger;
mod warehouse;

use std::sync::Arc;

use crate::learn::Prior;
use crate::pomdp::Model;

pub const NAMES: [&str; 6] = ["tiger", "hallway", "hide", "cheese", "4x3", "warehouse"];
/// One for each of [`NAMES`].
pub const SUMMARIES: [&str; 6] = [
    "Listen, then open a door\n2 states",
    "Reach a room with poor wheels\n60 states",
    "Catch a person of habit\n362 states",
    "Find the cheese in a maze\n11 states",
    "Cross a slippery grid\n11 states",
    "Deliver between shelves\n1,044 states",
];

#[derive(Clone, Debug)]
pub struct World {
    pub truth: Model,
    pub prior: Arc<Prior>,
}

pub fn named(name: &str) -> Option<World> {
    match name {
        "tiger" => Some(tiger::world()),
        "hallway" => Some(hallway::world()),
        "hide" => Some(hide::world()),
        "cheese" => Some(mazes::cheese()),
        "4x3" => Some(mazes::four_by_three()),
        "warehouse" => Some(warehouse::world()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chances(world: &str, action: &str, state: &str) -> [Vec<(String, f32)>; 2] {
        let truth = named(world).unwrap().truth;
        let spaces = truth.spaces();
        let row = spaces.row(spaces.actions.find(action).unwrap(), spaces.states.find(state).unwrap());
        [(truth.transitions(), spaces.states.names()), (truth.observations(), spaces.observations.names())]
            .map(|(table, names)| table.row(row).map(|(at, p)| (names[at as usize].clone(), p as f32)).collect())
    }

    #[test]
    fn worlds_have_their_published_sizes() {
        let sizes = NAMES.map(|name| {
            let World { truth, prior } = named(name).unwrap();
            let spaces = truth.spaces();
            [spaces.states.count(), spaces.actions.count(), spaces.observations.count(), prior.counts().len()]
        });
        assert_eq!(
            sizes,
            [[2, 3, 2, 2], [60, 5, 21, 18], [362, 5, 22, 52], [11, 4, 7, 52], [11, 4, 6, 8], [1_044, 4, 42, 16]]
        );
    }

    #[test]
    fn priors_are_flat_and_allow_the_truth() {
        for World { truth, prior } in NAMES.map(|name| named(name).unwrap()) {
            assert!(prior.counts().iter().all(|&count| count == 1.0));
            let mean = prior.mean_model();
            assert_ne!(*mean, truth);
            for (real, guess) in
                [(truth.transitions(), mean.transitions()), (truth.observations(), mean.observations())]
            {
                assert!((0..real.rows()).all(|row| real.row(row).all(|cell| guess.probability(row, cell.0) > 0.0)));
            }
        }
    }

    #[test]
    fn a_blocked_slip_in_the_hallway_stays_put() {
        let [transitions, observations] = chances("hallway", "forward", "hall1-east");
        let expected = [("hall0-east", 0.025), ("hall0-west", 0.025), ("hall1-east", 0.15), ("hall2-east", 0.8)];
        assert_eq!(transitions, expected.map(|(state, p)| (state.to_owned(), p)));
        assert!(observations.contains(&("walls-right-left".into(), (0.9 * 0.9 * 0.95 * 0.95f64) as f32)));
    }

    #[test]
    fn the_seeker_hears_the_person_two_cells_away() {
        let heard = |state| chances("hide", "north", state)[1][0].0.clone();
        assert_eq!(["robot0-person1", "robot0-person2", "robot0-person3"].map(heard), ["see1", "hear", "nothing"]);
        assert_eq!(chances("hide", "catch", "robot4-person4")[0], [("caught".to_owned(), 1.0)]);
    }
}
