//! How well the guess and the learned model forecast what was observed.

use maud::{Markup, html};

use super::text;
use crate::learn::Scorer;
use crate::pomdp::Model;

/// Compares the two models' log-likelihoods on the scorer's data, which has `steps` steps from `episodes` episodes.
pub fn describe(scorer: &Scorer, (steps, episodes): (u64, u64), guess: &Model, learned: &Model) -> Markup {
    let (guessed, score) = rayon::join(|| scorer.score(guess), || scorer.score(learned));
    if score.observations == 0 {
        return html! { p.muted { "Nothing has been observed in the latest episodes." } };
    }
    let [before, now] = [&guessed, &score].map(|score| text::number(score.log_likelihood / steps as f64));
    html! {
        p {
            "The observations have a log-likelihood of " strong { (now) } " nats per step under the learned model, and "
            b { (before) } " under the guess. Higher is better."
        }
        p.muted.small {
            "That is over " (text::counted(steps, "step", "steps")) " of " (text::counted(episodes, "episode", "episodes"))
            ". Steps that were learned from flatter the learned model."
            @if !(guessed.impossible.is_empty() && score.impossible.is_empty()) { " What a model rules out counts as a chance of 10⁻¹²." }
        }
    }
}
