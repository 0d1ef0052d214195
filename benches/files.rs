//! Times the history files and the JSON forms: `cargo bench --bench files`.

use std::time::Instant;

use medusa::format::history::{Event, Format, Note, Reader, Record, Writer};
use medusa::format::json;
use medusa::format::model_json::ModelSpec;
use medusa::format::prior::PriorSpec;
use medusa::learn::Percept;
use medusa::pomdp::{Action, Model};
use medusa::study::worlds::named;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const STEPS: u32 = 1_000_000;
const EPISODE_STEPS: u32 = 100;

fn timed<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    println!("{what:44} {:9.2} ms", began.elapsed().as_secs_f64() * 1e3);
    result
}

fn random_walk(world: &Model) -> Vec<Record> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut state = world.start().draw(rng.random());
    let step = |at: u32| {
        let action = Action(rng.random_range(0..world.spaces().actions.count() as u32));
        let (next, seen, reward) = world.sample(state, action, &mut rng);
        state = next;
        let (percept, reward, note) = (Percept::Seen(seen), Some(reward), Note::default());
        let event =
            Event::Step { action, percept, reward, done: false, advised: None, probability: None, overall: None, note };
        Record { episode: (at / EPISODE_STEPS).to_string().into(), step: at % EPISODE_STEPS, event }
    };
    (0..STEPS).map(step).collect()
}

fn main() {
    let hallway = named("hallway").unwrap().truth;
    let records = random_walk(&hallway);
    for format in [Format::Csv, Format::Jsonl] {
        let mut file = Vec::new();
        timed(&format!("write {STEPS} Hallway steps as {format:?}"), || {
            let mut writer = Writer::new(&mut file, hallway.spaces(), format);
            records.iter().try_for_each(|record| writer.write(record)).and_then(|()| writer.finish()).unwrap();
        });
        let read = timed("read them", || Reader::new(&file[..], hallway.spaces()).unwrap().flatten().count());
        assert_eq!(read as u32, STEPS + STEPS / EPISODE_STEPS);
    }
    let hide = timed("build HIDE", || named("hide").unwrap());
    let model = serde_json::to_vec(&ModelSpec::of(&hide.truth)).unwrap();
    let prior = serde_json::to_vec(&PriorSpec::of(&hide.prior)).unwrap();
    timed("read its model from JSON", || json::parse::<ModelSpec>(&model).unwrap().resolve().unwrap());
    timed("read its prior from JSON", || json::parse::<PriorSpec>(&prior).unwrap().resolve(&hide.truth).unwrap());
}
