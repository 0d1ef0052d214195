//! The Policy tab: the decisions that learning has changed, and the policy as a graph.

use axum::extract::State;
use maud::html;

use super::Html;
use super::posterior::{catching_up, region};
use super::tabs::{Tab, TabPage};
use crate::api::access::{Opened, Viewer};
use crate::api::{App, Reply};
use crate::learn;
use crate::service::Lane;
use crate::web::{decisions, policy_graph, text};

pub async fn page(page: TabPage) -> Html {
    Html(html! { (page.heading(Tab::Policy)) (region(page.summary.id, "decisions")) })
}

/// It takes two solves, so it is worked out again only when the reader asks.
pub async fn decisions(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let learned = experiment.learned().await?;
    let draw = move || {
        let (guess, model) = (&*experiment.prior.mean_model().binned(), learned.posterior.model(&experiment.prior));
        let model = model.binned();
        let (guessed, solution) = rayon::join(|| learn::plan(guess), || learn::plan(&model));
        html! {
            .stack data-still {
                .pager { span.muted { "As of step " (text::count(learned.steps)) } button data-page="0" { "Update" } }
                (decisions::changed((guess, &guessed), (&model, &solution)))
                (policy_graph::draw(&model, &solution))
            }
        }
    };
    Ok(Html(app.service.compute(Lane::Report, draw).await?))
}
