//! The Episodes tab, whose table the overview also shows.

use maud::{Markup, html};
use serde::Deserialize;

use super::Html;
use super::parts::{ago, episode_path, unit_link};
use super::tabs::{Tab, TabPage};
use crate::api::Reply;
use crate::api::extract::Options;
use crate::domain::{Episode, Id};
use crate::web::text;

const PAGE: u32 = 50;

#[derive(Deserialize)]
pub struct Before {
    before: Option<u64>,
}

pub async fn page(tab: TabPage, Options(Before { before }): Options<Before>) -> Reply<Html> {
    let (id, page) = (tab.summary.id, tab.experiment.episodes(before, PAGE).await?);
    Ok(Html(html! {
        (tab.heading(Tab::Episodes))
        .card.flush { (table(id, &page.items)) }
        .pager {
            @if before.is_some() { a.button href={ "#/experiments/" (id) "/episodes" } { "Newest" } }
            @if let Some(next) = page.next { a.button href={ "#/experiments/" (id) "/episodes?before=" (next) } { "Older" } }
        }
    }))
}

pub fn table(id: Id, episodes: &[Episode]) -> Markup {
    html! {
        @if episodes.is_empty() {
            p.blank { "None yet. A controller starts one with" code { "POST /v1/experiments/" (id) "/episodes" } }
        } @else {
            table {
                thead { tr { th { "Episode" } th.number { "Steps" } th.number { "Return" } th.number { "Started" } } }
                tbody {
                    @for episode in episodes {
                        tr id={ "episode-" (episode.key.0) } {
                            th scope="row" { a href={ "#" (episode_path(id, &episode.id)) } { (episode.id) } " " (tags(id, episode)) }
                            td.number { (text::count(episode.latest.step)) }
                            td.number { (earned(episode).unwrap_or("–".into())) }
                            td.number.muted { (ago(episode.started_at)) }
                        }
                    }
                }
            }
        }
    }
}

/// An episode's return, or `None` if it seems to report no rewards.
pub fn earned(Episode { latest, .. }: &Episode) -> Option<String> {
    let is_reported = latest.reward != 0.0 || latest.arrival.as_ref().is_some_and(|last| last.reward.is_some());
    is_reported.then(|| text::number(latest.reward))
}

pub fn tags(id: Id, episode: &Episode) -> Markup {
    html! {
        @if let Some(unit) = &episode.start.mission.unit { span.tag.owner title="Its unit" { (unit_link(id, unit)) } " " }
        @if episode.start.mission.task.is_some() { span.tag { "own rewards" } " " }
        @if !episode.latest.is_done() { span.tag.good { "open" } " " }
        @if !episode.learn { span.tag { "not learned from" } }
    }
}
