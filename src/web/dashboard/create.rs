//! The form for a new experiment. Its script sends it to the API.

use maud::{Markup, html};

use super::Html;
use crate::api::access::{Controller, Unscoped};
use crate::study::worlds::{NAMES, SUMMARIES};

pub async fn page(_: Unscoped<Controller>) -> Html {
    Html(html! {
        form #create.stack.narrow data-still autocomplete="off" {
            header.title { div { p.breadcrumbs { a href="#/experiments" { "Experiments" } } h1 { "New experiment" } } }
            section.card.stack {
                label.field { "Name" input name="name" required maxlength="200" autocomplete="off"; }
                fieldset.sources {
                    legend { "Model" }
                    label { input type="radio" name="world" value="" checked; b { "Your own" } span { "A .pomdp, POMDPX or JSON file" } }
                    @for (name, summary) in NAMES.iter().zip(SUMMARIES) {
                        label { input type="radio" name="world" value=(name); b { (name) } span { (summary) } }
                    }
                }
                fieldset.own { (file("pomdp", "Model file", "Or paste its text here")) }
            }
            fieldset.card.stack.own { (prior()) }
            section.card.stack {
                h2 { "Oracle and learner" }
                .fields {
                    label.field { "Query budget" input name="budget" type="number" min="0" step="1" placeholder="No limit"; }
                    label.field { "Cost of a query" input name="cost" type="number" min="0" step="any" placeholder="From the rewards"; }
                    label.field { "Method" select name="method" { option { "smoothed" } option { "classic" } } }
                    label.field {
                        "Steps to ask about"
                        select name="hindsight" { option value="" { "The present one" } option value="true" { "Any earlier one too" } }
                    }
                }
            }
            #outcome tabindex="-1" role="status" {}
            .pager { button #check type="button" { "Check only" } button.primary { "Create" } }
        }
    })
}

fn prior() -> Markup {
    html! {
        div { h2 { "Prior" } p.muted { "Each row of the model is taken as a guess, which the data then correct." } }
        .fields {
            label.field { "Steps that a guess is worth" input name="strength" type="number" min="0" step="any" placeholder="Learn it"; }
            label.field { "Share for outcomes given zero" input name="unseen" type="number" min="0" max="1" step="any" placeholder="As the data insist"; }
            label.field {
                "Rows with the same numbers"
                select name="tie" { option value="" { "Learn each alone" } option value="equal_rows" { "Learn as one" } }
            }
            label.field {
                "What to learn"
                select name="learn" {
                    option value="" { "Probabilities" }
                    option value="transitions observations rewards" { "Probabilities and rewards" }
                    option value="rewards" { "Rewards alone" }
                }
            }
        }
        details { summary { "Or give Dirichlets in a file" } (file("prior", "Prior file", "Or paste its JSON here")) }
    }
}

fn file(name: &str, label: &str, hint: &str) -> Markup {
    html! {
        .field {
            label.button { "Choose a file…" input.unseen type="file" data-into=(name) aria-label=(label); }
            textarea name=(name) rows="10" wrap="off" spellcheck="false" placeholder=(hint) aria-label={ (label) "’s text" } {}
        }
    }
}
