//! What is learned besides probabilities: rewards that were guesses, and the errors of sensors that give numbers.

use maud::{Markup, html};

use super::text;
use crate::learn::{Posterior, Prior, RewardEstimate};
use crate::pomdp::{GaugeError, RewardRule, Spaces};

/// The most rules that are named for one reward.
const MOST_NAMED: usize = 3;

/// Whether the prior has anything for [`cards`] to show.
pub fn are_learned(prior: &Prior) -> bool {
    !prior.guessed_rewards().is_empty() || !prior.mean_model().gauges().is_empty()
}

pub fn cards(prior: &Prior, posterior: &Posterior) -> Markup {
    html! {
        .stack {
            @if !posterior.rewards.is_empty() { (rewards(prior, &posterior.rewards)) }
            @if !prior.mean_model().gauges().is_empty() { (gauges(prior, posterior)) }
        }
    }
}

fn rewards(prior: &Prior, estimates: &[RewardEstimate]) -> Markup {
    let model = prior.mean_model();
    let row = |&RewardEstimate { guess, mean, low, high, reports }: &_| {
        let rules: Vec<_> = model.rewards().rules().iter().filter(|rule| rule.reward == guess).collect();
        html! {
            tr {
                th scope="row" { (kinds_of_step(model.spaces(), &rules)) }
                td.number { (beside_guess(text::number(mean), text::number(guess))) }
                td.number.muted {
                    p { (text::number(low)) " to " (text::number(high)) }
                    p.small { @if reports == 0 { "from no report" } @else { (text::counted(reports, "report", "reports")) } }
                }
            }
        }
    };
    html! {
        section.card.estimates #rewards {
            h2 { "Learned rewards" }
            table {
                thead { tr { th { "Earned by" } th.number { "Learned" } th.number { "95% interval" } } }
                tbody { @for estimate in estimates { (row(estimate)) } }
            }
            @if estimates.iter().any(|estimate| estimate.reports == 0) {
                p.muted.small { "Without reports, a reward is learned from answers that give an action, which tell only how the rewards compare. Reports that are all the same are taken for a placeholder." }
            }
        }
    }
}

fn gauges(prior: &Prior, posterior: &Posterior) -> Markup {
    let model = prior.mean_model();
    let shown = |error: GaugeError| [text::number(error.bias), text::number(error.noise), text::chance(error.outliers)];
    html! {
        section.card.estimates #gauges {
            h2 { "Sensors that give numbers" }
            table {
                thead { tr { th { "Sensor" } th.number { "Bias" } th.number { "Noise" } th.number { "Outliers" } } }
                tbody {
                    @for (guessed, learned) in model.gauges().iter().zip(posterior.gauges(prior)) {
                        tr {
                            th scope="row" { (model.spaces().sensors[guessed.sensor].name) }
                            @for (learned, guess) in shown(learned.error).into_iter().zip(shown(guessed.error)) {
                                td.number { (beside_guess(learned, guess)) }
                            }
                        }
                    }
                }
            }
            p.muted.small { "Bias is the mean amount by which a sensor reads too high, and noise is its standard deviation. Outliers are the share of its readings that say nothing of the state." }
        }
    }
}

fn beside_guess(learned: String, guess: String) -> Markup {
    html! { p { b { (learned) } } p.muted.small { "guess " (guess) } }
}

/// The steps that some rules match, as in "drop in bay; drop in dock".
pub fn kinds_of_step(spaces: &Spaces, rules: &[&RewardRule]) -> Markup {
    html! {
        @for (at, rule) in rules.iter().take(MOST_NAMED).enumerate() {
            @if at > 0 { "; " }
            (rule.action.map_or("any action", |action| spaces.actions.name(action)))
            @if let Some(state) = rule.state { " in " (spaces.states.name(state)) }
            @if let Some(next) = rule.next { " that leads to " (spaces.states.name(next)) }
            @if let Some(seen) = rule.observation { " with " (spaces.observations.name(seen)) " observed" }
        }
        @if rules.len() > MOST_NAMED { " " span.muted { "and " (text::count(rules.len() - MOST_NAMED)) " more" } }
    }
}
