//! The shapes of a prior's JSON, and the way back to them from a prior.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::format::select::{Names, selecting};
use crate::learn::{Prior, Row, Trust};
use crate::pomdp::{Action, Spaces};

/// What is known of a model's probabilities before learning. With no `dirichlets`, every row of the model is a guess.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PriorSpec {
    /// Rows that none of these names are certain, unless `strength` or `learn` is given too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub dirichlets: Option<Vec<DirichletSpec>>,
    /// Rows that draw from several of the `dirichlets` independently.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub products: Option<Vec<ProductRows>>,
    /// Each other row of the model is a guess worth this many steps. Left out, how far to trust the guess is learned.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, exclusive_minimum = 0)]
    pub strength: Option<f64>,
    /// What is a guess. Left out, transitions and observations.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub learn: Option<Vec<Guessed>>,
    /// Which of the guessed rows are learned as one. Left out, none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub tie: Option<Tie>,
    /// Named groups of states. With them, equal rows are tied only within a group.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub groups: Option<BTreeMap<String, Vec<String>>>,
    /// The share of a guessed row that is left for the outcomes it gives zero. Left out, a zero stays zero until
    /// the data insist; 0 keeps it for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, minimum = 0, exclusive_maximum = 1)]
    pub unseen: Option<f64>,
    /// Tables in which a certain row with one outcome may gain others, if the data insist.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub open: Option<Vec<PriorTable>>,
}

/// Probabilities that are learned together, and the rows that share them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DirichletSpec {
    pub name: String,
    /// How often each component counts as having been seen.
    pub counts: Vec<f64>,
    /// A name for each component.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub components: Option<Vec<String>>,
    /// May be left out if a product draws from this Dirichlet.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub rows: Option<Vec<PriorRows>>,
    /// How far the counts are to be believed. Left out, they stand.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub trust: Option<Trust>,
    /// Whether its rows may gain other outcomes, if the data insist. Left out, they may not.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub open: Option<bool>,
}

selecting! {
    /// Rows that draw from one Dirichlet.
    PriorRows {
        pub table: PriorTable,
        /// Where each component leads. One may repeat, and `=` is the outcome named like the row's state.
        pub outcomes: Vec<String>,
    }
}

selecting! {
    /// Rows that draw one component from each of several Dirichlets.
    ProductRows {
        pub table: PriorTable,
        /// The Dirichlets' names. One may repeat, for sensors of the same make.
        pub factors: Vec<String>,
        /// Where each combination of components leads, with the last factor's varying fastest.
        pub outcomes: Vec<String>,
    }
}

/// One of a model's tables of probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PriorTable {
    Transitions,
    Observations,
    Start,
}

/// A part of a model that can be a guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Guessed {
    Transitions,
    Observations,
    Start,
    Rewards,
}

/// Which guessed rows share a Dirichlet: none, or those with the same numbers in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tie {
    None,
    EqualRows,
}

impl PriorSpec {
    /// The explicit form, which resolves to the same prior again.
    pub fn of(prior: &Prior) -> Self {
        let spaces = prior.mean_model().spaces();
        let mut dirichlets: Vec<_> = (prior.dirichlets().iter())
            .map(|dirichlet| DirichletSpec {
                name: dirichlet.name.clone(),
                counts: dirichlet.counts.clone(),
                components: Some(dirichlet.components.clone()).filter(|names| !names.is_empty()),
                rows: None,
                trust: Some(dirichlet.trust).filter(|&trust| trust != Trust::Stated),
                open: None,
            })
            .collect();
        let mut open: HashSet<_> = prior.open_rows().iter().collect();
        for row in prior.rows().iter().filter(|row| open.remove(&row.key)) {
            row.factors.iter().for_each(|&factor| dirichlets[factor].open = Some(true));
        }
        let has_open = |table: &PriorTable| open.iter().any(|&&key| PriorTable::of(key).0 == *table);
        let open: Vec<_> = [PriorTable::Transitions, PriorTable::Observations].into_iter().filter(has_open).collect();
        let mut products = Vec::new();
        for (row, actions) in across_actions(prior.rows()) {
            let rows = PriorRows::of(spaces, row, &actions);
            if let [factor] = row.factors[..] {
                dirichlets[factor].rows.get_or_insert_default().push(rows);
            } else {
                let PriorRows { table, action, actions, state, states, outcomes } = rows;
                let factors = row.factors.iter().map(|&factor| dirichlets[factor].name.clone()).collect();
                products.push(ProductRows { table, action, actions, state, states, factors, outcomes });
            }
        }
        let (products, open) = (Some(products).filter(|all| !all.is_empty()), Some(open).filter(|all| !all.is_empty()));
        let learn = (!prior.guessed_rewards().is_empty()).then(|| vec![Guessed::Rewards]);
        Self { dirichlets: Some(dirichlets), products, open, learn, ..Self::default() }
    }
}

/// Gathers the rows that differ in their action alone.
fn across_actions(rows: &[Row]) -> Vec<(&Row, Vec<Action>)> {
    let (mut gathered, mut places) = (Vec::new(), HashMap::default());
    for row in rows {
        let (table, place) = PriorTable::of(row.key);
        let signature = (table, place.map(|place| place.1), &row.factors, &row.outcomes);
        let at = *places.entry(signature).or_insert_with(|| {
            gathered.push((row, Vec::new()));
            gathered.len() - 1
        });
        gathered[at].1.extend(place.map(|place| place.0));
    }
    gathered
}

impl PriorRows {
    fn of(spaces: &Spaces, row: &Row, actions: &[Action]) -> Self {
        let (table, place) = PriorTable::of(row.key);
        let names = || actions.iter().map(|&action| spaces.actions.name(action).to_owned());
        let (action, actions) = match actions.len() {
            0 | 1 => (names().next().map(Names::One), None),
            count if count == spaces.actions.count() => (None, None),
            _ => (None, Some(names().collect())),
        };
        let state = place.map(|(_, state)| Names::One(spaces.states.name(state).into()));
        let outcomes = row.outcomes.iter().map(|&outcome| table.outcomes(spaces)[outcome as usize].clone()).collect();
        Self { table, action, actions, state, states: None, outcomes }
    }
}
