//! The heading and the tabs that an experiment's pages share.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use maud::{Markup, html};

use super::parts::ago;
use crate::api::access::{Caller, Opened, Viewer};
use crate::api::{App, Problem, Reply};
use crate::domain::{Role, Summary, now};
use crate::service::Experiment;
use crate::web::text;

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

/// Extracts what every tab needs: the experiment that the path names, its summary, and the caller's role.
pub struct TabPage {
    pub experiment: Arc<Experiment>,
    pub summary: Summary,
    pub role: Role,
}

impl FromRequestParts<App> for TabPage {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let role = Caller::<Viewer>::from_request_parts(parts, app).await?.role;
        let Opened::<Viewer>(experiment, _) = Opened::from_request_parts(parts, app).await?;
        Ok(Self { summary: app.service.summary(experiment.id).await?, experiment, role })
    }
}

impl TabPage {
    pub fn heading(&self, current: Tab) -> Markup {
        let (summary, role) = (&self.summary, self.role);
        let (id, size, open) = (summary.id, &summary.outline, summary.open_queries(now()).count());
        html! {
            header.title {
                div {
                    p.breadcrumbs { a href="#/experiments" { "Experiments" } }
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
}
