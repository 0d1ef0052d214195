//! The default learner on generated worlds, from what a new user would tell it, and with parts taken away.
//!
//! `cargo bench --bench worlds -- [tuning] [VARIANT...]` runs the held-out families unless told `tuning`.

mod case;
mod families;

use medusa::format::prior::PriorSpec;
use medusa::learn::{ActionRule, Method, Settings};
use rayon::prelude::*;

use self::case::{Case, summary};

const SEEDS: u64 = 8;
const EPISODES: (u32, u32) = (60, 50);

type Variant = (&'static str, fn(&mut PriorSpec, &mut Settings));

const VARIANTS: [Variant; 9] = [
    ("default", |_, _| {}),
    ("hindsight", |_, settings| (settings.hindsight, settings.budget) = (true, Some(10))),
    ("ten-live", |_, settings| settings.budget = Some(10)),
    ("no-budget", |_, settings| settings.budget = None),
    ("fixed-trust", |prior, _| prior.strength = Some(10.0)),
    ("shut-zeros", |prior, _| prior.unseen = Some(0.0)),
    ("no-rewards", |_, settings| settings.reward_evidence = false),
    ("boltzmann", |_, settings| settings.action_rule = ActionRule::Boltzmann),
    ("classic", |_, settings| settings.method = Method::Classic),
];

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let told = |word: &str| words.iter().any(|own| own == word);
    let families = if told("tuning") { &families::TUNING } else { &families::HELD_OUT };
    let draw = |family| (0..SEEDS).into_par_iter().map(|seed| Case::draw(family, seed)).collect::<Vec<_>>();
    let cases: Vec<_> = families.iter().map(draw).collect();
    let all = !VARIANTS.iter().any(|variant| told(variant.0));
    for (name, vary) in VARIANTS.into_iter().filter(|variant| all || told(variant.0)) {
        let mut outcomes = Vec::new();
        for (family, cases) in families.iter().zip(&cases) {
            let run = |(seed, case): (usize, &Case)| {
                let (mut prior, mut settings) =
                    (case.prior.clone(), Settings { budget: Some(30), seed: seed as u64, ..Settings::default() });
                vary(&mut prior, &mut settings);
                case.run(&prior, settings, EPISODES.0, EPISODES.1)
            };
            let own: Vec<_> = cases.par_iter().enumerate().map(run).collect();
            println!("{name:12} {:9} {}", family.name, summary(&own));
            outcomes.extend(own);
        }
        println!("{name:12} {:9} {}", "all", summary(&outcomes));
    }
}
