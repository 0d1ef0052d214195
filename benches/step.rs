//! The time of a step in a Rust `Experiment`, for `benches/python.py` to be compared with.
//!
//! Nothing is learned, so that no solving is timed.

use std::time::Instant;

use medusa::learn::{Experiment, Fact, Settings};
use medusa::pomdp::{Action, Element};
use rand::{RngExt, SeedableRng};

const EPISODES: u32 = 200;
const STEPS: u32 = 100;

fn main() {
    for name in ["tiger", "hallway"] {
        let world = medusa::study::worlds::named(name).unwrap();
        let mut experiment = Experiment::new(world.prior, Settings::default()).unwrap();
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut round = || {
            let began = Instant::now();
            for _ in 0..EPISODES {
                let mut start = Fact::START;
                if let Fact::Start { learn, .. } = &mut start {
                    *learn = false;
                }
                let (episode, mut state) =
                    (experiment.start_with(start).unwrap(), world.truth.start().draw(rng.random()));
                for _ in 0..STEPS {
                    std::hint::black_box(experiment.advise(episode).unwrap());
                    let action = Action::new(rng.random_range(0..world.truth.spaces().actions.count()));
                    let (next, observation, _) = world.truth.sample(state, action, &mut rng);
                    experiment.report(episode, action, observation, Some(0.0)).unwrap();
                    state = next;
                }
                experiment.close(episode);
            }
            began.elapsed() / (EPISODES * STEPS)
        };
        let mut times = [(); 5].map(|()| round());
        times.sort();
        println!("{name}: {:.1?} a step, as the median of five rounds", times[2]);
    }
}
