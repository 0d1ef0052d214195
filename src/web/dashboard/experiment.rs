//! One experiment's overview, and the heading that all its pages share.

use axum::extract::State;
use maud::{Markup, html};

use super::parts::{ago, curve, tally};
use super::{Html, episodes, learned};
use crate::api::access::{Caller, Opened, Viewer};
use crate::api::{App, Reply};
use crate::domain::{Role, Summary, now};
use crate::web::panels::{self, Spending};
use crate::web::{curves, estimates, text};

const LATEST_EPISODES: u32 = 5;
const DOWNLOADS: [(&str, &str); 5] = [
    ("Model (.pomdp)", "model?format=pomdp"),
    ("Model (JSON)", "model?format=json"),
    ("Policy (.alpha)", "policy?format=alpha"),
    ("History (CSV)", "history?format=csv"),
    ("History (JSON Lines)", "history?format=jsonl"),
];
const TABS: [(Tab, &str, &str); 6] = [
    (Tab::Overview, "Overview", ""),
    (Tab::Model, "Model", "/model"),
    (Tab::Policy, "Policy", "/policy"),
    (Tab::Units, "Units", "/units"),
    (Tab::Episodes, "Episodes", "/episodes"),
    (Tab::Settings, "Settings", "/settings"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Overview,
    Model,
    Policy,
    Units,
    Episodes,
    Settings,
}

pub async fn page(
    State(app): State<App>,
    caller: Caller<Viewer>,
    Opened(experiment, _): Opened<Viewer>,
) -> Reply<Html> {
    let summary = app.service.summary(experiment.id).await?;
    let ((progress, lag), candidates, episodes) =
        tokio::try_join!(experiment.progress(), experiment.candidates(), experiment.episodes(None, LATEST_EPISODES))?;
    let changes: Vec<u64> = progress.changes.iter().map(|change| change.step).collect();
    let (id, curve) = (summary.id, curve(&app, &summary).await?);
    let spending = Spending {
        price: summary.price(),
        budget: summary.setup.oracle.budget.map(|budget| budget as u64),
        open: summary.open_queries(now()).count() as u64,
    };
    Ok(Html(html! {
        (heading(&summary, caller.role, Tab::Overview))
        (panels::verdict(&progress, experiment.spaces(), summary.totals.steps, lag))
        (panels::totals(&tally(&summary.totals), curve.has_rewards(), spending))
        section.card #wrong {
            .tools {
                h2 { "Where the guess was most wrong" }
                a href={ "#/experiments/" (id) "/policy" } { "Which decisions that changes" }
            }
            (learned::region(id, "surprises"))
        }
        @if estimates::are_learned(&experiment.prior) { (learned::region(id, "estimates")) }
        @if episodes.items.iter().any(|episode| episode.start.mission.unit.is_some()) {
            section.card #odd {
                .tools { h2 { "Units that stand out" } a href={ "#/experiments/" (id) "/units" } { "All units" } }
                (learned::region(id, "standouts"))
            }
        }
        section.card #fitting { .tools { h2 { "How well the model fits" } } (learned::region(id, "fit")) }
        (curves::charts(&[curve], &changes))
        .charts { (panels::candidates(&candidates)) (panels::changes(&progress.changes, &experiment.prior)) }
        section.card.flush {
            .tools { h2 { "Latest episodes" } a href={ "#/experiments/" (id) "/episodes" } { "All " (text::count(summary.totals.episodes)) } }
            (episodes::table(id, &episodes.items))
        }
    }))
}

pub fn heading(summary: &Summary, role: Role, current: Tab) -> Markup {
    let (id, size, open) = (summary.id, &summary.outline, summary.open_queries(now()).count());
    html! {
        header.title {
            div {
                p.trail { a href="#/experiments" { "Experiments" } }
                h1 { (summary.setup.name) }
                p.muted {
                    (text::counted(size.states, "state", "states")) " · " (text::counted(size.actions, "action", "actions")) " · "
                    (text::counted(size.observations, "observation", "observations")) " · updated " (ago(summary.updated_at))
                }
            }
            a.button.primary #answer href={ "#/inbox?experiment=" (id) } hidden[open == 0] {
                @if role >= Role::Oracle { "Answer " } @else { "See " } (text::counted(open, "query", "queries"))
            }
            @if role >= Role::Controller {
                label.button { "Import history" input.unseen type="file" data-upload={ "v1/experiments/" (id) "/history" }; }
            }
            details.menu {
                summary.button { "Download" }
                .card { @for (label, path) in DOWNLOADS { a href={ "v1/experiments/" (id) "/" (path) } download { (label) } } }
            }
        }
        nav.tabs aria-label="This experiment" {
            @for (tab, label, path) in TABS {
                a href={ "#/experiments/" (id) (path) } aria-current=[(tab == current).then_some("page")] { (label) }
            }
        }
    }
}
