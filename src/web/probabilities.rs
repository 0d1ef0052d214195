//! Each learned probability, with its prior and its interval.

use maud::{Markup, html};
use serde::Deserialize;

use super::text;
use crate::format::prior::{component_names, row_name};
use crate::learn::{Estimate, Posterior, Prior, RowKey};

/// How many components of a Dirichlet show at first, and how many more after unfolding it.
const UNFOLDED: usize = 6;
const MOST_COMPONENTS: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// As in the prior.
    #[default]
    Given,
    /// Furthest from the prior first.
    Moved,
    /// Widest interval first.
    Doubt,
    /// Least evidence first.
    Untouched,
}

pub struct Probabilities<'a> {
    pub(super) prior: &'a Prior,
    pub(super) posterior: &'a Posterior,
    pub(super) components: Vec<Vec<String>>,
    /// The rows that draw from each Dirichlet.
    pub(super) rows: Vec<Vec<RowKey>>,
    /// The experiment's address in the dashboard. A report has none, and no service to search for it, so it embeds the
    /// [`Self::names`] for its script.
    address: Option<String>,
    /// For a unit's posterior, the fleet's, which then takes the prior's place.
    fleet: Option<&'a Posterior>,
}

impl<'a> Probabilities<'a> {
    pub fn new(prior: &'a Prior, posterior: &'a Posterior, address: Option<String>) -> Self {
        let mut rows = vec![Vec::new(); prior.dirichlets().len()];
        for row in prior.rows() {
            row.factors.iter().for_each(|&factor| rows[factor].push(row.key));
        }
        rows.iter_mut().for_each(Vec::dedup);
        Self { prior, posterior, components: component_names(prior), rows, address, fleet: None }
    }

    /// Shows a unit's posterior beside the fleet's.
    pub fn beside(self, fleet: &'a Posterior) -> Self {
        Self { fleet: Some(fleet), ..self }
    }

    /// The Dirichlets that have each word of `search` in their name, a component or a row.
    pub fn find(&self, search: &str, order: Order) -> Vec<usize> {
        let words = text::words(search);
        let found = (0..self.rows.len()).filter(|&at| words.is_empty() || text::holds_all(&self.names(at), &words));
        let mut ranked: Vec<(f64, usize)> = found.map(|at| (self.rank(at, order), at)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, at)| at).collect()
    }

    /// All that a search looks in, a name to a line.
    fn names(&self, at: usize) -> String {
        let own = std::iter::once(&self.prior.dirichlets()[at].name).chain(&self.components[at]).cloned();
        own.chain(self.rows[at].iter().map(|&key| self.row_name(key))).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn trend_link(&self, at: usize) -> Markup {
        html! { @if let (Some(address), None) = (&self.address, self.fleet) { a href={ (address) "/dirichlets/" (at) } { "Over time" } } }
    }

    fn rank(&self, at: usize, order: Order) -> f64 {
        let Estimate { mean, low, high, evidence, .. } = &self.posterior.dirichlets[at];
        let widest = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        match order {
            Order::Given => 0.0,
            Order::Moved => widest(mean, &self.given(at)),
            Order::Doubt => widest(low, high),
            Order::Untouched => -evidence,
        }
    }

    pub(super) fn given(&self, at: usize) -> Vec<f64> {
        let counts = self.fleet.map_or(&self.prior.dirichlets()[at].counts, |fleet| &fleet.dirichlets[at].mean);
        let total: f64 = counts.iter().sum();
        counts.iter().map(|count| count / total).collect()
    }

    pub(super) fn row_name(&self, key: RowKey) -> String {
        row_name(self.prior.mean_model().spaces(), key)
    }

    /// In a wide Dirichlet, the components that `search` names come first, and then the likeliest.
    pub fn table(&self, dirichlets: &[usize], search: &str) -> Markup {
        let words = text::words(search);
        html! {
            @if self.posterior.weakened {
                p.muted { "The data show rows with few outcomes, so each flat Dirichlet counts as one step in all." }
            }
            .probabilities {
                .component.heading aria-hidden="true" {
                    span { "Outcome" } span { @if self.fleet.is_some() { "Fleet" } @else { "Prior" } } span { "Learned" } span { "95% interval" }
                    span.scale { span { "0" } span { "0.5" } span { "1" } }
                }
                @for &at in dirichlets { (self.dirichlet(at, &words)) }
            }
        }
    }

    fn dirichlet(&self, at: usize, words: &[String]) -> Markup {
        let (name, estimate) = (&self.prior.dirichlets()[at].name, &self.posterior.dirichlets[at]);
        let (names, given, rows) = (&self.components[at], self.given(at), &self.rows[at]);
        let mut order: Vec<usize> = (0..names.len()).collect();
        if order.len() > UNFOLDED {
            order.sort_by(|&a, &b| estimate.mean[b].total_cmp(&estimate.mean[a]));
            order.sort_by_cached_key(|&c| !words.iter().any(|word| names[c].to_lowercase().contains(word)));
        }
        let (first, rest) = order.split_at(order.len().min(UNFOLDED));
        let evidence = (estimate.evidence * 10.0).round() / 10.0;
        let first_row = rows.first().map(|&key| self.row_name(key)).filter(|row| row != name || rows.len() > 1);
        html! {
            section.dirichlet id={ "dirichlet-" (at) } data-names=[self.address.is_none().then(|| self.names(at).to_lowercase())] {
                header {
                    h3 { (name) }
                    @if estimate.barely_touched { span.tag.warning { "barely touched" } }
                    span.muted {
                        (text::number(evidence)) @if evidence == 1.0 { " count" } @else { " counts" } " from data"
                        @if let Some(row) = first_row { " · " (row) }
                        @if rows.len() > 1 { " and " (text::counted(rows.len() - 1, "more row", "more rows")) }
                    }
                    (self.trend_link(at))
                }
                @for &c in first { (component(&names[c], given[c], estimate, c)) }
                @if !rest.is_empty() {
                    details {
                        summary { (text::counted(rest.len(), "more outcome", "more outcomes")) }
                        @for &c in rest.iter().take(MOST_COMPONENTS) { (component(&names[c], given[c], estimate, c)) }
                        @if rest.len() > MOST_COMPONENTS { p.muted { "Search for an outcome to see one of the others." } }
                    }
                }
            }
        }
    }
}

fn component(name: &str, prior: f64, estimate: &Estimate, at: usize) -> Markup {
    let (mean, low, high) = (estimate.mean[at], estimate.low[at], estimate.high[at]);
    let along = |p: f64| format!("{:.1}%", 100.0 * p);
    html! {
        .component {
            span { (name) }
            span.muted { (text::probability(prior)) }
            b { (text::probability(mean)) }
            span.muted { (text::probability(low)) " – " (text::probability(high)) }
            svg.interval aria-hidden="true" {
                rect.range x=(along(low)) width=(along(high - low)) y="4" height="8" rx="4" {}
                line x1=(along(prior)) x2=(along(prior)) y1="1" y2="15" {}
                circle cx=(along(mean)) cy="8" r="4" {}
            }
        }
    }
}

/// What the marks on each interval mean. `baseline` is what the learned probabilities are shown beside.
pub fn key(baseline: &str) -> Markup {
    html! {
        ul.legend {
            li { i.swatch.prior {} (baseline) } li { i.swatch.series-0 {} "learned" } li { i.swatch.range {} "95% interval" }
        }
    }
}
