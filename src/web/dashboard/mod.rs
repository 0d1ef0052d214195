//! The dashboard: a shell that holds no data, and fragments of HTML that its script keeps fresh.
//!
//! The script sends the user's key with each fetch, so a fragment is guarded as an API call is.
//! Everything that changes data goes through the API itself.

mod compare;
mod create;
mod episode;
mod episode_list;
mod experiments;
mod inbox;
mod model;
mod overview;
mod parts;
mod policy;
mod posterior;
mod query;
mod settings;
mod step;
mod tabs;
mod units;

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{ICON, STYLE};
use crate::api::App;

/// No inline script runs, so a name that slipped into a page as HTML could still do nothing.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
/// Each named file of `assets`, with its media type and its text.
macro_rules! assets {
    ($media_type:ident: $($name:literal),*) => { [$(($name, $media_type, include_str!(concat!("../assets/", $name)))),*] };
}

fn assets() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let shared = [("icon.svg", "image/svg+xml", ICON), ("shared.css", CSS, STYLE)];
    let styles = assets!(CSS: "dashboard.css", "inbox.css");
    let scripts = assets!(SCRIPT: "actions.js", "answers.js", "api.js", "create.js", "dom.js", "faults.js",
        "inbox.js", "live.js", "main.js", "notices.js", "settings.js", "visit.js");
    shared.into_iter().chain(styles).chain(scripts)
}

pub fn pages() -> Router<App> {
    let assets = assets().fold(Router::new(), |router, (name, media_type, text)| {
        let headers = [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "no-cache")];
        router.route(&format!("/assets/{name}"), get(async move || (headers, text)))
    });
    assets
        .route("/", get(async || Html(shell())))
        .route("/ui/experiments", get(experiments::page))
        .route("/ui/table", get(experiments::table))
        .route("/ui/compare", get(compare::page))
        .route("/ui/new", get(create::page))
        .route("/ui/inbox", get(inbox::page))
        .route("/ui/inbox/open", get(inbox::open))
        .route("/ui/experiments/{id}", get(overview::page))
        .route("/ui/experiments/{id}/surprises", get(overview::surprises))
        .route("/ui/experiments/{id}/model", get(model::page))
        .route("/ui/experiments/{id}/estimates", get(model::estimates))
        .route("/ui/experiments/{id}/fit", get(overview::fit))
        .route("/ui/experiments/{id}/tables", get(model::tables))
        .route("/ui/experiments/{id}/probabilities", get(model::probabilities))
        .route("/ui/experiments/{id}/dirichlets/{at}", get(model::dirichlet))
        .route("/ui/experiments/{id}/dirichlets/{at}/trend", get(model::trend))
        .route("/ui/experiments/{id}/questions", get(inbox::questions))
        .route("/ui/experiments/{id}/policy", get(policy::page))
        .route("/ui/experiments/{id}/decisions", get(policy::decisions))
        .route("/ui/experiments/{id}/units", get(units::page))
        .route("/ui/experiments/{id}/fleet", get(units::list))
        .route("/ui/experiments/{id}/standouts", get(units::standouts))
        .route("/ui/experiments/{id}/unit", get(units::unit))
        .route("/ui/experiments/{id}/differences", get(units::differences))
        .route("/ui/experiments/{id}/settings", get(settings::page))
        .route("/ui/experiments/{id}/episodes", get(episode_list::page))
        .route("/ui/experiments/{id}/episodes/{episode}", get(episode::page))
        .route("/ui/experiments/{id}/episodes/{episode}/timeline", get(episode::timeline))
        .route("/ui/experiments/{id}/episodes/{episode}/queries/{step}", get(query::page))
        .route("/ui/experiments/{id}/episodes/{episode}/queries/{step}/status", get(query::status))
        .route("/ui/experiments/{id}/states", get(query::states))
}

struct Html(Markup);

impl IntoResponse for Html {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, "text/html; charset=utf-8"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (headers, self.0.into_string()).into_response()
    }
}

/// Its addresses are relative, so that a proxy may mount it under a prefix.
fn shell() -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Medusa" }
                link rel="icon" href="assets/icon.svg";
                link rel="stylesheet" href="assets/shared.css";
                link rel="stylesheet" href="assets/dashboard.css";
                link rel="stylesheet" href="assets/inbox.css";
                script type="module" src="assets/main.js" {}
            }
            body {
                header.bar {
                    a.brand href="#/experiments" aria-label="Medusa" { (PreEscaped(ICON)) span { "Medusa" } }
                    nav { a href="#/experiments" { "Experiments" } a href="#/inbox" { "Inbox" } a href="docs/" { "API" } }
                    button #sign-out.quiet hidden { "Sign out" }
                    button #theme.quiet aria-label="Switch between light and dark" title="Light or dark" {}
                }
                form #sign-in.card.stack hidden {
                    h1 { "Sign in" }
                    label.field { "Access key" input name="key" type="password" required autocomplete="current-password"; }
                    p #refused.fault hidden { "That key is unknown, or has been revoked." }
                    p.muted { "Whoever runs this service makes one with " code { "medusa keys create" } "." }
                    button.primary { "Sign in" }
                }
                main tabindex="-1" { noscript { "The dashboard needs JavaScript." } }
                #notices {
                    #toast role="status" hidden { span {} button #dismiss aria-label="Dismiss" { "×" } }
                    p #trouble role="alert" hidden {}
                }
            }
        }
    }
}
