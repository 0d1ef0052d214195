//! What the parts of pages that show the posterior share. It can be slow to work out, so they load after their page.

use std::sync::Arc;

use maud::{Markup, html};

use super::Html;
use crate::api::{App, Reply};
use crate::domain::Id;
use crate::learn::Prior;
use crate::service::{Experiment, Lane, Learned};
use crate::web::text;

/// With more unread steps than this, a notice shows in place of the posterior. Working it out would repeat what the
/// background jobs are doing.
const GREATEST_LAG: u64 = 20_000;

/// An element that `live.js` fills from `path`, which is under the experiment's address. Its id is the path without the
/// query string.
pub fn region(id: Id, path: &str) -> Markup {
    html! { div id=[path.split('?').next()] data-slow data-live={ "ui/experiments/" (id) "/" (path) } { p.blank { "Working out the posterior…" } } }
}

/// Renders HTML from the posterior, off the request threads.
pub async fn drawn(
    app: &App,
    experiment: Arc<Experiment>,
    draw: impl FnOnce(&Prior, &Learned) -> Markup + Send + 'static,
) -> Reply<Html> {
    if let Some(notice) = catching_up(&experiment).await? {
        return Ok(notice);
    }
    let learned = experiment.learned().await?;
    Ok(Html(app.service.compute(Lane::Report, move || draw(&experiment.prior, &learned)).await?))
}

/// A notice to show in place of what needs the posterior, while learning is far behind.
pub async fn catching_up(experiment: &Arc<Experiment>) -> Reply<Option<Html>> {
    let (_, lag) = experiment.progress().await?;
    let notice =
        || Html(html! { p.blank { "This shows once it has caught up. " (text::count(lag)) " steps are left." } });
    Ok((lag > GREATEST_LAG).then(notice))
}

/// The experiment's address in the dashboard, for links to the pages of its Dirichlets.
pub fn address(id: Id) -> Option<String> {
    Some(format!("#/experiments/{id}"))
}
