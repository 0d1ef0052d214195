//! Resolves a prior's `dirichlets` and `products`.

use foldhash::{HashMap, HashSet};

use super::{
    DirichletSpec, GREATEST_COUNT, LEAST_COUNT, Parts, PriorRows, PriorSpec, PriorTable, ProductRows, row_name,
};
use crate::format::json::each;
use crate::format::select::{ALL, Names, Outcome, Selection};
use crate::learn::{Dirichlet, Row, RowKey};
use crate::pomdp::{Action, Element, Fault, Faults, Space, Spaces, State, suggestion};

pub(super) fn add(parts: &mut Parts, spec: &PriorSpec, spaces: &Spaces) -> Result<(), Faults> {
    let given = spec.dirichlets.as_deref().unwrap_or_default();
    let products = spec.products.as_deref().unwrap_or_default();
    parts.reserve(given.iter().map(|dirichlet| dirichlet.counts.len()).sum(), 0)?;
    let mut faults = Faults::default();
    let in_products: HashSet<&String> = products.iter().flat_map(|product| &product.factors).collect();
    let mut by_name = HashMap::default();
    for (at, dirichlet) in given.iter().enumerate() {
        let repeated = by_name.insert(dirichlet.name.as_str(), at).is_some();
        let checked = dirichlet.check(repeated, in_products.contains(&dirichlet.name));
        faults.note(checked.map_err(|found| found.under(&format!("/dirichlets/{at}"))));
        let components = dirichlet.components.clone().unwrap_or_default();
        let (name, counts, trust) =
            (dirichlet.name.clone(), dirichlet.counts.clone(), dirichlet.trust.unwrap_or_default());
        parts.dirichlets.push(Dirichlet { name, counts, components, trust });
    }
    let mut claims = Claims { parts, spaces, owners: HashMap::default(), pointers: Vec::new() };
    for (at, dirichlet) in given.iter().enumerate() {
        each(&mut faults, dirichlet.rows.iter().flatten(), |entry, rows| {
            claims.add(format!("/dirichlets/{at}/rows/{entry}"), rows, &[at])
        });
    }
    each(&mut faults, products, |at, product| {
        let pointer = format!("/products/{at}");
        let ProductRows { table, action, actions, state, states, factors, outcomes } = product.clone();
        let factors = find_factors(&factors, &by_name).map_err(|found| found.under(&pointer))?;
        claims.add(pointer, &PriorRows { table, action, actions, state, states, outcomes }, &factors)
    });
    faults.or(())
}

impl DirichletSpec {
    fn check(&self, repeated: bool, in_product: bool) -> Result<(), Faults> {
        let mut faults = Faults::default();
        if self.name.is_empty() {
            faults.push(Fault::at("/name", "a Dirichlet needs a name"));
        } else if repeated {
            faults.push(Fault::at("/name", format!("two Dirichlets are named {:?}", self.name)));
        }
        if self.counts.is_empty() {
            faults.push(Fault::at("/counts", "a Dirichlet needs a count for each component"));
        }
        for (at, count) in self.counts.iter().enumerate().filter(|c| !(LEAST_COUNT..=GREATEST_COUNT).contains(c.1)) {
            let cause = format!("the count is {count}, but must be from {LEAST_COUNT:e} to {GREATEST_COUNT:e}");
            faults.push(Fault::at(format!("/counts/{at}"), cause));
        }
        if let Some(names) = &self.components
            && (names.len() != self.counts.len() || names.iter().collect::<HashSet<_>>().len() != names.len())
        {
            let cause = format!("the {} counts need as many names, all different", self.counts.len());
            faults.push(Fault::at("/components", cause));
        }
        if !in_product && self.rows.as_ref().is_none_or(Vec::is_empty) {
            faults.push(Fault::at("/rows", format!("no row draws from the Dirichlet {:?}", self.name)));
        }
        faults.or(())
    }
}

fn find_factors(names: &[String], by_name: &HashMap<&str, usize>) -> Result<Vec<usize>, Faults> {
    let mut faults = Faults::default();
    if names.is_empty() {
        faults.push(Fault::at("/factors", "a product needs at least one Dirichlet"));
    }
    let factors = each(&mut faults, names, |at, name| {
        by_name.get(name.as_str()).copied().ok_or_else(|| {
            let hint = suggestion(name, by_name.keys().copied());
            Fault::at(format!("/factors/{at}"), format!("no Dirichlet is named {name:?}{hint}"))
        })
    });
    faults.or(factors)
}

/// Hands out rows to entries, each row once.
struct Claims<'a> {
    parts: &'a mut Parts,
    spaces: &'a Spaces,
    /// Each row's entry, as an index into `pointers`.
    owners: HashMap<RowKey, usize>,
    pointers: Vec<String>,
}

impl Claims<'_> {
    fn add(&mut self, pointer: String, rows: &PriorRows, factors: &[usize]) -> Result<(), Faults> {
        self.pointers.push(pointer.clone());
        let added = match rows.table {
            PriorTable::Observations => self.add_over(&self.spaces.observations, rows, factors),
            PriorTable::Transitions | PriorTable::Start => self.add_over(&self.spaces.states, rows, factors),
        };
        added.map_err(|faults| faults.under(&pointer))
    }

    fn add_over<E: Element>(&mut self, space: &Space<E>, rows: &PriorRows, factors: &[usize]) -> Result<(), Faults> {
        let mut faults = Faults::default();
        let covered = faults.note(self.covered(rows));
        let outcomes = faults.note(self.outcomes(space, rows, factors));
        let (Some((actions, states)), Some(outcomes)) = (covered, outcomes) else { return Err(faults) };
        let size = [actions.count(), states.count(), outcomes.len(), factors.len()];
        self.parts.reserve(0, size.into_iter().fold(1, usize::saturating_mul))?;
        for (action, state) in actions.iter().flat_map(|action| states.iter().map(move |state| (action, state))) {
            let key = rows.table.key(action, state);
            if let Some(owner) = self.owners.insert(key, self.pointers.len() - 1) {
                let (row, owner) = (row_name(self.spaces, key), &self.pointers[owner]);
                return Err(Fault::at("", format!("the row {row} is already given by {owner}")).into());
            }
            let outcomes = outcomes.iter().map(|outcome| outcome.in_row(space, self.spaces.states.name(state)));
            let outcomes = outcomes.collect::<Result<_, _>>().map_err(|cause| Fault::at("/outcomes", cause))?;
            self.parts.rows.push(Row { key, factors: factors.to_vec(), outcomes });
        }
        Ok(())
    }

    fn covered(&self, rows: &PriorRows) -> Result<(Selection<Action>, Selection<State>), Faults> {
        if rows.table == PriorTable::Start {
            let open = |names: &Option<Names>| names.as_ref().is_none_or(|names| *names == Names::One(ALL.into()));
            if !(open(&rows.action) && open(&rows.state) && rows.actions.is_none() && rows.states.is_none()) {
                return Err(Fault::at("", "the start belief is one row, with no action or state").into());
            }
            return Ok((Selection::All(1), Selection::All(1)));
        }
        let mut faults = Faults::default();
        let actions = faults.note(Selection::of(&self.spaces.actions, "action", &rows.action, &rows.actions));
        let states = faults.note(Selection::of(&self.spaces.states, "state", &rows.state, &rows.states));
        actions.zip(states).ok_or(faults)
    }

    fn outcomes<E: Element>(
        &self,
        space: &Space<E>,
        rows: &PriorRows,
        factors: &[usize],
    ) -> Result<Vec<Outcome>, Faults> {
        let mut faults = Faults::default();
        let sizes = factors.iter().map(|&factor| self.parts.dirichlets[factor].counts.len());
        let (needed, given, noun) = (sizes.fold(1, usize::saturating_mul), rows.outcomes.len(), rows.table.noun());
        if needed != given {
            let each = if factors.len() == 1 { "count" } else { "combination of components" };
            faults.push(Fault::at(
                "/outcomes",
                format!("expected {needed} outcomes, one {noun} for each {each}, but found {given}"),
            ));
        }
        let look_up = |name: &str| match Outcome::named(space, name)? {
            Outcome::Same if rows.table == PriorTable::Start => Err("the start belief has no state to stay in".into()),
            outcome => Ok(outcome),
        };
        let outcomes = each(&mut faults, &rows.outcomes, |at, name| {
            look_up(name).map_err(|cause: String| Fault::at(format!("/outcomes/{at}"), cause))
        });
        faults.or(outcomes)
    }
}
