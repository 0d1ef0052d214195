//! Several experiments side by side: their curves, their totals, and the settings in which they differ.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use maud::html;
use serde::Deserialize;

use super::experiments::mean_return;
use super::parts::curve;
use super::{Html, settings};
use crate::api::access::{Caller, Viewer};
use crate::api::extract::{Options, bad_option};
use crate::api::{App, Reply};
use crate::domain::{Summary, now};
use crate::pomdp::Model;
use crate::web::chart::{COLOURS, swatch};
use crate::web::{curves, text};

#[derive(Deserialize)]
pub struct Chosen {
    /// Separated by commas.
    ids: String,
}

/// Whether two models have the same probabilities, but for rounding.
fn is_same_guess(a: &Model, b: &Model) -> bool {
    [(a.transitions(), b.transitions()), (a.observations(), b.observations())].into_iter().all(|(a, b)| {
        a.outcomes() == b.outcomes()
            && a.probabilities().iter().zip(b.probabilities()).all(|(a, b)| (a - b).abs() < 1e-9)
    })
}

/// The total reward less the cost of queries, or a dash if no reward other than 0 was reported.
fn net_reward(summary: &Summary) -> String {
    let reward = summary.totals.reward;
    if reward == 0.0 { "–".into() } else { text::number(reward - summary.query_cost(now())) }
}

pub async fn page(State(app): State<App>, caller: Caller<Viewer>, Options(chosen): Options<Chosen>) -> Reply<Html> {
    let (mut summaries, mut all, mut priors, mut gone) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for id in chosen.ids.split(',').take(COLOURS) {
        let id = id.parse().map_err(bad_option)?;
        caller.check(Some(id))?;
        let Some(summary) = app.service.find(id).await? else {
            gone += 1;
            continue;
        };
        priors.push(app.service.experiment(id).await?.prior.clone());
        all.push(curve(&app, &summary).await?);
        summaries.push(summary);
    }
    let mut settings: Vec<_> = summaries.iter().zip(&priors).map(|(one, prior)| settings::listed(one, prior)).collect();
    for (own, prior) in settings.iter_mut().zip(&priors) {
        let first_alike = priors.iter().position(|other| is_same_guess(other.mean_model(), prior.mean_model()));
        own.insert("prior.guess".into(), format!("guess {}", first_alike.unwrap_or_default() + 1));
    }
    let differs = |name: &&String| settings.iter().any(|own| own.get(*name) != settings[0].get(*name));
    let differing: BTreeSet<_> = settings.iter().flat_map(BTreeMap::keys).filter(differs).collect();
    let figure = |label: &str, of: fn(&Summary) -> String| html! { tr { th scope="row" { (label) } @for one in &summaries { td { (of(one)) } } } };
    Ok(Html(html! {
        header.title { div { p.breadcrumbs { a href="#/experiments" { "Experiments" } } h1 { "Comparison" } } }
        @if gone > 0 { p.verdict { (text::counted(gone, "of these experiments has", "of these experiments have")) " been deleted." } }
        (curves::charts(&all, &[]))
        .card.flush.scroll {
            table.compared {
                thead { tr {
                    td {}
                    @for (at, one) in summaries.iter().enumerate() { th { (swatch(at)) " " a href={ "#/experiments/" (one.id) } { (one.setup.name) } } }
                } }
                tbody {
                    (figure("Steps", |one| text::count(one.totals.steps)))
                    (figure("Mean return", mean_return))
                    (figure("Queries", |one| text::count(one.queries(now()))))
                    (figure("Net reward", net_reward))
                    @for name in differing {
                        tr { th scope="row" { (name) } @for own in &settings { td { (own.get(name).map_or("default", String::as_str)) } } }
                    }
                }
            }
        }
    }))
}
