//! States that the prior treats alike get their names from few answers.

use std::sync::Arc;

use medusa::format::read_model;
use medusa::learn::*;
use medusa::pomdp::{Model, State};
use medusa::study::{Knowledge, hide_numbers};

use crate::rig::{Rig, wandered};

const STATES: usize = 6;

/// A ring of states that each have a look of their own. The second action pays in each by its number.
fn ring() -> Model {
    let rows = |shift: usize, chance: f64| -> String {
        let cell = |at, own| if at == (own + shift) % STATES { chance } else { (1.0 - chance) / (STATES - 1) as f64 };
        (0..STATES).map(|own| (0..STATES).map(|at| format!("{} ", cell(at, own))).collect::<String>() + "\n").collect()
    };
    let rewards: String = (0..STATES).map(|own| format!("R: 1 : {own} : * : * {}\n", own as f64 - 3.0)).collect();
    let sizes = format!("states: {STATES}\nactions: 2\nobservations: {STATES}");
    read_model(&format!(
        "discount: 0.9\nvalues: reward\n{sizes}\nT: *\n{}O: *\n{}{rewards}",
        rows(1, 0.9),
        rows(0, 0.95)
    ))
    .unwrap()
}

/// A learner that has seen a long log of the ring with no answers, and each step's true state.
fn unanswered(seed: u64) -> (Rig, Arc<Prior>, Vec<(EpisodeKey, u32, Fact)>) {
    let prior = Arc::new(hide_numbers(&ring(), Knowledge::Blank));
    let mut rig = Rig::new(prior.clone(), Settings { seed, reward_evidence: false, ..Settings::default() });
    let (mut log, mut truths, mut key) = (Vec::new(), Vec::new(), EpisodeKey(0));
    for Entry { step, fact, .. } in wandered(&ring(), (40, 50), 1.0, seed) {
        let seq = log.len() as u64 + 1;
        key = if fact == Fact::START { EpisodeKey(seq) } else { key };
        match fact {
            Fact::Answer { .. } => truths.push((key, step, fact)),
            _ => log.push(Entry { seq, episode: key, step, fact }),
        }
    }
    rig.import(&log);
    rig.work();
    (rig, prior, truths)
}

#[test]
fn about_one_question_for_each_state_names_them_all() {
    for seed in 0..4 {
        let (mut rig, prior, truths) = unanswered(seed);
        for _ in 0..STATES + 1 {
            let asked = rig.learner.snapshot().questions_among(&rig.log, 1, &|_, step| step < 50).unwrap().remove(0);
            let (episode, step, truth) =
                truths.iter().find(|own| (own.0, own.1) == (asked.episode, asked.step)).unwrap();
            rig.record(*episode, *step, truth.clone());
            rig.work();
        }
        let model = rig.posterior().model(&prior);
        for state in 0..STATES {
            let own_look = model.observations().probability(state, state as u32);
            assert!(own_look > 0.8, "seed {seed}, state {state}: {own_look}");
        }
    }
}

#[test]
fn regret_owns_up_to_names_that_no_answer_has_given() {
    for seed in 0..4 {
        let (mut rig, _, truths) = unanswered(seed);
        let mut regret_once_named = |states: &[u32]| {
            let of = |&state: &u32| truths.iter().filter(move |own| own.2 == Fact::state(State(state))).take(3);
            states.iter().flat_map(of).for_each(|(episode, step, truth)| rig.append(*episode, *step, truth.clone()));
            rig.learner.refresh();
            rig.progress().regret
        };
        // The worst state and the best are the two that are left.
        let (partly, wholly) = (regret_once_named(&[1, 2, 3, 4]), regret_once_named(&[0, 5]));
        assert!(partly > 0.5 && wholly < 0.2 * partly, "seed {seed}: {partly}, then {wholly}");
    }
}
