//! The dashboard: a shell that holds no data, and fragments of HTML that its script keeps fresh.
//!
//! The script sends the user's key with each fetch, so a fragment is guarded as an API call is.
//! Everything that changes data goes through the API itself.

mod create;
mod episodes;
mod experiment;
mod experiments;
mod inbox;
mod parts;

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{ICON, STYLE};
use crate::api::App;

/// No inline script runs, so a name that slipped into a page as HTML could still do nothing.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const ASSETS: [(&str, &str, &str); 8] = [
    ("icon.svg", "image/svg+xml", ICON),
    ("shared.css", CSS, STYLE),
    ("dashboard.css", CSS, include_str!("../assets/dashboard.css")),
    ("main.js", SCRIPT, include_str!("../assets/main.js")),
    ("api.js", SCRIPT, include_str!("../assets/api.js")),
    ("live.js", SCRIPT, include_str!("../assets/live.js")),
    ("actions.js", SCRIPT, include_str!("../assets/actions.js")),
    ("create.js", SCRIPT, include_str!("../assets/create.js")),
];

pub fn pages() -> Router<App> {
    let assets = ASSETS.into_iter().fold(Router::new(), |router, (name, media_type, text)| {
        let headers = [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "no-cache")];
        router.route(&format!("/assets/{name}"), get(async move || (headers, text)))
    });
    assets
        .route("/", get(async || Html(shell())))
        .route("/ui/experiments", get(experiments::page))
        .route("/ui/table", get(experiments::table))
        .route("/ui/compare", get(experiments::compare))
        .route("/ui/new", get(create::page))
        .route("/ui/inbox", get(inbox::page))
        .route("/ui/experiments/{id}", get(experiment::page))
        .route("/ui/experiments/{id}/probabilities", get(experiment::probabilities))
        .route("/ui/experiments/{id}/episodes", get(episodes::list))
        .route("/ui/experiments/{id}/episodes/{episode}", get(episodes::page))
        .route("/ui/experiments/{id}/states", get(inbox::states))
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
                script type="module" src="assets/main.js" {}
            }
            body {
                header.bar {
                    a.brand href="#/experiments" aria-label="Medusa" { (PreEscaped(ICON)) span { "Medusa" } }
                    nav { a href="#/experiments" { "Experiments" } a href="#/inbox" { "Inbox" } a href="docs/" { "API" } }
                    button #sign-out.quiet hidden { "Sign out" }
                    button #theme.quiet aria-label="Switch between light and dark" title="Light or dark" {}
                }
                p #trouble role="alert" hidden {}
                main tabindex="-1" { noscript { "The dashboard needs JavaScript." } }
                #toast role="status" hidden { span {} button #undo { "Undo" } button #dismiss aria-label="Dismiss" { "×" } }
                dialog #sign-in.card {
                    form.stack method="dialog" {
                        h2 { "Sign in" }
                        label.field { "Access key" input name="key" type="password" required autocomplete="current-password"; }
                        p #refused.fault hidden { "That key is unknown, or has been revoked." }
                        p.muted { "Whoever runs this service makes one with " code { "medusa keys create" } "." }
                        button.primary { "Sign in" }
                    }
                }
            }
        }
    }
}
