//! Where the guess was most wrong, in plain words.

use maud::{Markup, html};

use super::probabilities::Probabilities;
use super::{estimates, text};
use crate::learn::{Overlooked, RowKey};

const MOST_SHOWN: usize = 6;
/// The least change in a probability's square root that is shown. The root lets a rare outcome's tripling
/// count as much as a common one's move by some points.
const LEAST_MOVE: f64 = 0.02;

/// A component whose guess lies outside its 95% interval.
#[derive(Clone, Copy)]
pub struct Surprise {
    pub dirichlet: usize,
    component: usize,
    guess: f64,
    size: f64,
}

impl Probabilities<'_> {
    /// The greatest surprise of each Dirichlet that has one, greatest first.
    pub fn surprises(&self) -> Vec<Surprise> {
        let greatest = |dirichlet: usize| {
            let estimate = &self.posterior.dirichlets[dirichlet];
            let guesses = self.given(dirichlet).into_iter().enumerate();
            let refuted = guesses.filter(|&(at, guess)| !(estimate.low[at]..=estimate.high[at]).contains(&guess));
            let sized = refuted.map(|(component, guess)| Surprise {
                dirichlet,
                component,
                guess,
                size: (estimate.mean[component].sqrt() - guess.sqrt()).abs(),
            });
            sized.filter(|one| one.size >= LEAST_MOVE).max_by(|a, b| a.size.total_cmp(&b.size))
        };
        let mut all: Vec<_> = (0..self.rows.len()).filter_map(greatest).collect();
        all.sort_by(|a, b| b.size.total_cmp(&a.size));
        all
    }

    pub fn describe_surprises(&self) -> Markup {
        let all = self.surprises();
        let untouched = self.posterior.dirichlets.iter().filter(|estimate| estimate.barely_touched).count();
        let mut overlooked: Vec<&Overlooked> = self.posterior.overlooked.iter().collect();
        overlooked.sort_by(|a, b| b.count.total_cmp(&a.count));
        html! {
            @if all.is_empty() && overlooked.is_empty() {
                p.muted {
                    "So far, the data contradict "
                    @if estimates::are_learned(self.prior) { "no guessed probability." } @else { "no part of the guess." }
                }
            }
            ul.findings {
                @for one in overlooked.iter().take(MOST_SHOWN) {
                    li {
                        span.tag.warning { "overlooked" } " " (self.event(one.row, one.outcome))
                        (how_often([one.mean, one.low, one.high])) " The guess ruled that out."
                    }
                }
                @for &surprise in all.iter().take(MOST_SHOWN) { li { (self.describe(surprise)) } }
            }
            @if overlooked.len() > MOST_SHOWN {
                p.muted.small { "The guess overlooked " (text::counted(overlooked.len() - MOST_SHOWN, "more outcome", "more outcomes")) ". The tables ring them." }
            }
            @if all.len() > MOST_SHOWN || untouched > 0 {
                p.muted.small {
                    @if all.len() > MOST_SHOWN {
                        "The data contradict the guess in " (text::counted(all.len() - MOST_SHOWN, "more Dirichlet", "more Dirichlets")) ". "
                    }
                    @if untouched > 0 {
                        "They have barely touched " (text::count(untouched)) " of " (text::counted(self.rows.len(), "Dirichlet", "Dirichlets")) "."
                    }
                }
            }
        }
    }

    fn describe(&self, Surprise { dirichlet, component, guess, .. }: Surprise) -> Markup {
        let (estimate, rows) = (&self.posterior.dirichlets[dirichlet], &self.rows[dirichlet]);
        let outcome = self.only_outcome(dirichlet, component);
        // A row's overlooked outcomes take their share first, and its Dirichlet divides the rest.
        let overlooked = self.posterior.overlooked.iter().filter(|one| outcome.is_some_and(|(row, _)| row == one.row));
        let rest = 1.0 - overlooked.map(|one| one.mean).sum::<f64>();
        html! {
            @match outcome {
                Some((key, outcome)) => (self.event(key, outcome)),
                None => {
                    "In " b { (self.prior.dirichlets()[dirichlet].name) } ", "
                    b { (self.components[dirichlet][component]) } " comes up"
                }
            }
            (how_often([&estimate.mean, &estimate.low, &estimate.high].map(|all| rest * all[component]))) " The guess was " (text::chance(guess)) "."
            @if let (None, Some(&first)) = (outcome, rows.first()) {
                " " span.muted {
                    "That holds for " (self.row_name(first))
                    @if rows.len() > 1 { " and " (text::counted(rows.len() - 1, "more row", "more rows")) } "."
                }
            }
            " " (self.trend_link(dirichlet))
        }
    }

    /// The row and outcome whose probability is just this component's, if no other row shares the Dirichlet.
    fn only_outcome(&self, dirichlet: usize, component: usize) -> Option<(RowKey, u32)> {
        let [key] = self.rows[dirichlet][..] else { return None };
        let row = self.prior.rows().iter().find(|row| row.key == key).filter(|row| row.factors.len() == 1)?;
        let outcome = row.outcomes[component];
        (row.outcomes.iter().filter(|&&other| other == outcome).count() == 1).then_some((key, outcome))
    }

    /// The start of a sentence about how often something happens.
    fn event(&self, key: RowKey, outcome: u32) -> Markup {
        let spaces = self.prior.mean_model().spaces();
        let (states, actions) = (&spaces.states, &spaces.actions);
        html! {
            @match key {
                RowKey::Start => { "An episode starts in " b { (states.names()[outcome as usize]) } }
                RowKey::Transition(action, state) => {
                    "In " b { (states.name(state)) } ", " b { (actions.name(action)) }
                    @if state.0 == outcome { " changes nothing" } @else { " leads to " b { (states.names()[outcome as usize]) } }
                }
                RowKey::Observation(action, state) => {
                    "When " b { (actions.name(action)) } " ends in " b { (states.name(state)) } ", the sensors give "
                    b { (spaces.observations.names()[outcome as usize]) }
                }
            }
        }
    }
}

/// The end of that sentence, from a mean and the ends of its interval.
fn how_often(estimate: [f64; 3]) -> Markup {
    let [mean, low, high] = estimate.map(text::chance);
    html! { " " strong { (mean) } " of the time " span.muted { "(" (low) " to " (high) ")" } "." }
}
