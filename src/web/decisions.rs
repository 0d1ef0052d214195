//! Where the learned policy differs from the policy of the guessed model.
//!
//! The guess's policy is played in the learned model. Wherever the learned policy would act otherwise, the
//! difference in action values is noted. By the performance difference lemma, the discounted sum of those is
//! the difference between the two policies' returns, so each kind of decision gets its share of it.

use std::collections::BTreeMap;

use maud::{Markup, html};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::text;
use crate::pomdp::{Action, Filter, Model, Observation, Spaces, State};
use crate::solve::{Policy, Solution, steps_that_matter};

/// A budget of runs times states times steps, and then the fewest and the most runs.
const WORK: (usize, usize, usize) = (2_000_000, 20, 400);
const MOST_STEPS: usize = 500;
const MOST_SHOWN: usize = 6;
/// A loss below this share of one step's range of rewards may be only the solver's error.
const LEAST_LOSS: f64 = 2e-3;
/// A longer history is no help as an example.
const LONGEST_EXAMPLE: usize = 4;

/// A kind of situation in which the policies differ: its likeliest state, and the action that each chooses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Disagreement {
    likeliest: State,
    guessed: Action,
    learned: Action,
}

#[derive(Default)]
struct Loss {
    value: f64,
    /// The shortest history that led to such a moment, and the likeliest state's probability there.
    example: Option<(Vec<(Action, Observation)>, f64)>,
}

fn disagreements(guess: (&Model, &Policy), (model, policy): (&Model, &Policy)) -> BTreeMap<Disagreement, Loss> {
    let (states, steps) = (model.spaces().states.count(), steps_that_matter(model.discount()).min(MOST_STEPS));
    let runs = (WORK.0 / (states * steps)).clamp(WORK.1, WORK.2);
    let (mut rng, mut filter) = (ChaCha8Rng::seed_from_u64(0), Filter::new(states));
    let mut found = BTreeMap::<_, Loss>::new();
    for _ in 0..runs {
        let (mut guessed_belief, mut belief) = (guess.0.start().clone(), model.start().clone());
        let (mut state, mut history, mut weight) = (belief.draw(rng.random()), Vec::new(), 1.0 / runs as f64);
        for _ in 0..steps {
            let (guessed, learned) = (guess.1.best(&guessed_belief).0, policy.best(&belief).0);
            if guessed != learned {
                let &(likeliest, p) = belief.entries().iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("not empty");
                let lost = found.entry(Disagreement { likeliest, guessed, learned }).or_default();
                lost.value += weight * policy.advantage(model, &belief, learned, guessed);
                if lost.example.as_ref().is_none_or(|(shortest, _)| history.len() < shortest.len()) {
                    lost.example = Some((history.clone(), p));
                }
            }
            let (next, observation, _) = model.sample(state, guessed, &mut rng);
            filter.update(guess.0, &mut guessed_belief, guessed, observation);
            filter.update(model, &mut belief, guessed, observation);
            history.push((guessed, observation));
            (state, weight) = (next, weight * model.discount());
        }
    }
    found
}

/// Which decisions learning has changed, and what that is worth.
pub fn changed(guess: (&Model, &Solution), (model, solution): (&Model, &Solution)) -> Markup {
    let mut found: Vec<_> = disagreements((guess.0, &guess.1.policy), (model, &solution.policy)).into_iter().collect();
    let (loss, least) = (found.iter().map(|(_, lost)| lost.value).sum::<f64>(), LEAST_LOSS * model.reward_scale());
    found.retain(|(_, lost)| lost.value > least / MOST_SHOWN as f64);
    found.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
    html! {
        section.card #changed {
            h2 { "Decisions that learning has changed" }
            p {
                "In the learned model, the learned policy has a return of " strong { (text::number(solution.lower)) } ". "
                @if loss > least {
                    "Acting on the guess would earn about " strong { (text::number(loss)) } " less, mostly for these reasons:"
                } @else {
                    "Acting on the guess would do about as well."
                }
            }
            @if loss > least {
                ul.findings { @for (disagreement, lost) in found.iter().take(MOST_SHOWN) { li { (describe(model.spaces(), *disagreement, lost)) } } }
            }
        }
    }
}

fn describe(spaces: &Spaces, Disagreement { likeliest, guessed, learned }: Disagreement, lost: &Loss) -> Markup {
    html! {
        "Where " b { (spaces.states.name(likeliest)) } " is the likeliest state, it now chooses " strong { (spaces.actions.name(learned)) }
        " at times when the guess chose " b { (spaces.actions.name(guessed)) } ". That is worth " (text::number(lost.value)) ". "
        @if let Some((history, p)) = lost.example.as_ref().filter(|example| example.0.len() <= LONGEST_EXAMPLE) {
            span.muted {
                @if history.is_empty() { "One such time is the start" } @else { "One such time is after " }
                @for (at, &(action, observation)) in history.iter().enumerate() {
                    @if at > 0 { ", " } (spaces.actions.name(action)) " → " (spaces.observations.name(observation))
                }
                ", when that state has " (text::percent(*p)) "."
            }
        }
    }
}
