//! The Overview tab: how an experiment's learning stands.

use axum::extract::State;
use maud::html;

use super::parts::{curve, running_totals};
use super::posterior::{address, catching_up, drawn, region};
use super::tabs::{Tab, TabPage};
use super::{Html, episode_list};
use crate::api::access::{Opened, Viewer};
use crate::api::{App, Reply};
use crate::domain::now;
use crate::learn::{Scorer, Span};
use crate::service::{Error, Lane};
use crate::web::panels::{self, Spending};
use crate::web::probabilities::Probabilities;
use crate::web::{curves, estimates, fit, text};

const LATEST_EPISODES: u32 = 5;
/// A budget of states times steps for scoring the fit, and then the fewest and the most steps.
const SCORED_STEPS: (usize, usize, usize) = (4_000_000, 100, 10_000);
const SCORED_EPISODES: u32 = 100;

pub async fn page(State(app): State<App>, page: TabPage) -> Reply<Html> {
    let TabPage { experiment, summary, .. } = &page;
    let ((progress, lag), candidates, episodes) =
        tokio::try_join!(experiment.progress(), experiment.candidates(), experiment.episodes(None, LATEST_EPISODES))?;
    let changes: Vec<u64> = progress.changes.iter().map(|change| change.step).collect();
    let (id, curve) = (summary.id, curve(&app, summary).await?);
    let spending = Spending {
        price: summary.price(),
        budget: summary.setup.oracle.budget.map(|budget| budget as u64),
        open: summary.open_queries(now()).count() as u64,
    };
    Ok(Html(html! {
        (page.heading(Tab::Overview))
        (panels::verdict(&progress, experiment.spaces(), summary.totals.steps, lag))
        (panels::totals(&running_totals(&summary.totals), curve.has_rewards(), spending))
        section.card {
            .tools {
                h2 { "Where the guess was most wrong" }
                a href={ "#/experiments/" (id) "/policy" } { "Which decisions that changes" }
            }
            (region(id, "surprises"))
        }
        @if estimates::are_learned(&experiment.prior) { (region(id, "estimates")) }
        @if episodes.items.iter().any(|episode| episode.start.mission.unit.is_some()) {
            section.card {
                .tools { h2 { "Units that stand out" } a href={ "#/experiments/" (id) "/units" } { "All units" } }
                (region(id, "standouts"))
            }
        }
        section.card { .tools { h2 { "How well the model fits" } } (region(id, "fit")) }
        (curves::charts(&[curve], &changes))
        .charts { (panels::candidates(&candidates)) (panels::changes(&progress.changes, &experiment.prior)) }
        section.card.flush {
            .tools { h2 { "Latest episodes" } a href={ "#/experiments/" (id) "/episodes" } { "All " (text::count(summary.totals.episodes)) } }
            (episode_list::table(id, &episodes.items))
        }
    }))
}

/// Scores the latest episodes, each from its start, as far as the work allows.
pub async fn fit(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    let (work, fewest, most) = SCORED_STEPS;
    let allowed = (work / experiment.spaces().states.count()).clamp(fewest, most) as u32;
    let (mut steps, mut spans) = (0, Vec::new());
    for episode in experiment.episodes(None, SCORED_EPISODES).await?.items {
        let taken = episode.latest.step.min(allowed - steps);
        spans.extend(taken.checked_sub(1).map(|last| Span { episode: episode.key, steps: 0..=last }));
        steps += taken;
    }
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let (learned, head) = (experiment.learned().await?, app.service.summary(experiment.id).await?.head);
    let facts = app.service.store().facts(experiment.id);
    let draw = move || {
        let (guess, size) = (experiment.prior.mean_model(), (steps.into(), spans.len() as u64));
        let scorer = Scorer::within(&facts, &spans, head, guess);
        scorer.map(|scorer| fit::describe(&scorer, size, guess, &learned.posterior.model(&experiment.prior)))
    };
    Ok(Html(app.service.compute(Lane::Report, draw).await?.map_err(Error::from)?))
}

pub async fn surprises(State(app): State<App>, Opened(experiment, _): Opened<Viewer>) -> Reply<Html> {
    let address = address(experiment.id);
    drawn(&app, experiment, |prior, learned| {
        Probabilities::new(prior, &learned.posterior, address).describe_surprises()
    })
    .await
}
