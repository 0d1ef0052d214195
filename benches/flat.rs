//! The time of a step and the memory held, at 100,000 and at 1,000,000 steps of Hallway.
//!
//! The log stands for the database, so it is kept outside the measured heap: six bytes a step, in a
//! buffer that is allocated beforehand.

use std::ops::RangeInclusive;
use std::time::Instant;

use medusa::learn::*;
use medusa::pomdp::{Action, Observation, State};
use medusa::study::worlds;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

const MARKS: [u64; 2] = [100_000, 1_000_000];
/// Each figure covers this many steps before its mark.
const MEASURED: u64 = 50_000;
const EPISODE: u32 = 100;
/// Each episode takes a start, and then two sequence numbers a state: for an answer, and for a step.
const SEQS: u64 = 1 + 2 * EPISODE as u64;

/// By sequence number, from 1.
struct PackedLog(Vec<Option<[u8; 2]>>);

impl PackedLog {
    fn entry(&self, seq: u64) -> Option<Entry> {
        let [first, second] = (*self.0.get(seq as usize - 1)?)?;
        let place = (seq - 1) % SEQS;
        let fact = match place {
            0 => Fact::START,
            _ if place % 2 == 1 => {
                let answer = Answer { states: vec![State(first.into())], action: None, reliability: None };
                Fact::Answer { source: String::new(), answer: Some(answer) }
            }
            _ => Fact::seen(Action(first.into()), Observation(second.into())),
        };
        Some(Entry { seq, episode: EpisodeKey(seq - place), step: (place.saturating_sub(1) / 2) as u32, fact })
    }

    fn append(&mut self, learner: &mut Learner, packed: Option<[u8; 2]>) {
        self.0.push(packed);
        if let Some(entry) = self.entry(self.0.len() as u64) {
            learner.observe(&entry);
        }
    }
}

impl Log for PackedLog {
    fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>, LogError> {
        Ok(seqs.filter_map(|seq| self.entry(seq)).collect())
    }

    /// An episode is shorter than a stretch, so each span is a whole episode.
    fn spans(&self, spans: &[Span], head: u64) -> Result<Vec<Entry>, LogError> {
        let seqs = spans.iter().flat_map(|span| span.episode.0..=head.min(span.episode.0 + SEQS - 1));
        Ok(seqs.filter_map(|seq| self.entry(seq)).collect())
    }
}

fn main() {
    let world = worlds::named("hallway").expect("a built-in world");
    let mut log = PackedLog(Vec::with_capacity((MARKS[1] / u64::from(EPISODE) * SEQS) as usize));
    let outside = HEAP.current_usage();
    let mut learner = Learner::new(world.prior, Settings::default(), 0, None);
    let (mut rng, mut steps, mut spent) = (ChaCha8Rng::seed_from_u64(0), 0, 0);
    let (mut replies, mut background) = (0.0, 0.0);
    println!(
        "{:>9} {:>12} {:>16} {:>9} {:>9} {:>8}",
        "steps", "reply (µs)", "background (µs)", "held (MB)", "peak (MB)", "queries"
    );
    while steps < MARKS[1] {
        let began = Instant::now();
        while let Some(job) = learner.job() {
            learner.finish(job.run(&log).expect("the log is in memory"));
        }
        background += began.elapsed().as_secs_f64();

        let (began, episode) = (Instant::now(), EpisodeKey(log.0.len() as u64 + 1));
        log.append(&mut learner, Some([0, 0]));
        let mut state = world.truth.start().draw(rng.random());
        for _ in 0..EPISODE {
            let advice = learner.advise(episode, &Ask { allowed: None, may_query: true, spent });
            log.append(&mut learner, advice.query.map(|_| [state.0 as u8, 0]));
            let (next, seen, _) = world.truth.sample(state, advice.action, &mut rng);
            log.append(&mut learner, Some([advice.action.0 as u8, seen.0 as u8]));
            (state, steps, spent) = (next, steps + 1, spent + u64::from(advice.query.is_some()));
        }
        learner.close(episode);
        replies += began.elapsed().as_secs_f64();

        if MARKS.contains(&(steps + MEASURED)) {
            (replies, background) = (0.0, 0.0);
            HEAP.reset_peak_usage();
        }
        if MARKS.contains(&steps) {
            let [reply, background] = [replies, background].map(|seconds| seconds * 1e6 / MEASURED as f64);
            let [held, peak] = [HEAP.current_usage(), HEAP.peak_usage()].map(|bytes| (bytes - outside) as f64 / 1e6);
            println!("{steps:>9} {reply:>12.1} {background:>16.1} {held:>9.2} {peak:>9.2} {spent:>8}");
        }
    }
}
