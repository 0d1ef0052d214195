//! Starts a prior from what another experiment learned.

use foldhash::HashMap;

use super::{GREATEST_COUNT, LEAST_COUNT, PriorTable, cells, row_name};
use crate::learn::{Dirichlet, Posterior, Prior, Row, Trust};
use crate::pomdp::{Fault, Faults};

/// What an experiment learned, all by name, so that it can be applied to another model.
#[derive(Clone, Debug, Default)]
pub struct Lessons {
    pub dirichlets: Vec<Dirichlet>,
    /// For each row that gained outcomes: the steps that it is worth, and their probabilities.
    pub overlooked: HashMap<String, (f64, Vec<(String, f64)>)>,
}

impl Lessons {
    pub fn of(prior: &Prior, posterior: &Posterior) -> Self {
        let (spaces, mut overlooked) = (prior.mean_model().spaces(), HashMap::<_, (f64, Vec<_>)>::default());
        for cell in &posterior.overlooked {
            let outcome = PriorTable::of(cell.row).0.outcomes(spaces)[cell.outcome as usize].clone();
            overlooked
                .entry(row_name(spaces, cell.row))
                .or_insert((cell.strength, Vec::new()))
                .1
                .push((outcome, cell.mean));
        }
        Self { dirichlets: posterior.as_prior(prior), overlooked }
    }
}

/// Gives each Dirichlet the counts of the one with the same name in the lessons. The others keep their own.
///
/// Where both name their components, those are matched by name too, so a row may gain, lose or
/// reorder outcomes. Faults point at `/from`.
pub fn carry_over(prior: &Prior, lessons: &Lessons) -> Result<Prior, Faults> {
    let by_name: HashMap<&str, &Dirichlet> =
        lessons.dirichlets.iter().map(|earlier| (earlier.name.as_str(), earlier)).collect();
    let mut dirichlets = prior.dirichlets().to_vec();
    let (mut faults, mut carried) = (Faults::default(), 0);
    for dirichlet in &mut dirichlets {
        if let Some(earlier) = by_name.get(dirichlet.name.as_str()) {
            faults.note(take_counts(dirichlet, earlier).map_err(|cause| Fault::at("/from", cause)));
            carried += 1;
        }
    }
    if let (0, Some(earlier)) = (carried, lessons.dirichlets.first()) {
        let cause = "nothing would carry over, since no Dirichlet has the name of an earlier one";
        faults.push(Fault::at("/from", format!("{cause}, such as {:?}", earlier.name)));
    }
    Ok(add_overlooked(prior.with_dirichlets(faults.or(dirichlets)?, prior.rows().to_vec()), lessons))
}

fn take_counts(dirichlet: &mut Dirichlet, earlier: &Dirichlet) -> Result<(), String> {
    let (size, earlier_size) = (dirichlet.counts.len(), earlier.counts.len());
    if !dirichlet.components.is_empty() && !earlier.components.is_empty() {
        let counts: HashMap<&String, f64> = earlier.components.iter().zip(earlier.counts.iter().copied()).collect();
        for (component, count) in dirichlet.components.iter().zip(&mut dirichlet.counts) {
            *count = counts.get(component).copied().unwrap_or(*count);
        }
    } else if size == earlier_size {
        dirichlet.counts.clone_from(&earlier.counts);
    } else {
        let name = &dirichlet.name;
        return Err(format!("the Dirichlet {name:?} has {size} counts here, but had {earlier_size} before"));
    }
    dirichlet.counts.iter_mut().for_each(|count| *count = count.clamp(LEAST_COUNT, GREATEST_COUNT));
    dirichlet.trust = earlier.trust;
    Ok(())
}

/// Gives each open row that had gained outcomes a Dirichlet of its own, which has them too.
fn add_overlooked(prior: Prior, lessons: &Lessons) -> Prior {
    if lessons.overlooked.is_empty() {
        return prior;
    }
    let (model, mut dirichlets) = (prior.mean_model(), prior.dirichlets().to_vec());
    let mut rows: std::collections::BTreeMap<_, _> = prior.rows().iter().map(|row| (row.key, row.clone())).collect();
    for &key in prior.open_rows() {
        let (name, names) = (row_name(model.spaces(), key), PriorTable::of(key).0.outcomes(model.spaces()));
        let Some((strength, gained)) = lessons.overlooked.get(&name) else { continue };
        let mut own = cells(model, key);
        let gained =
            gained.iter().filter_map(|(outcome, p)| Some((names.iter().position(|name| name == outcome)? as u32, *p)));
        let gained: Vec<_> = gained.filter(|cell| own.iter().all(|known| known.0 != cell.0)).collect();
        let rest = 1.0 - gained.iter().map(|cell| cell.1).sum::<f64>();
        own.iter_mut().for_each(|cell| cell.1 *= rest);
        own.extend(gained);
        let known = rows.get(&key).map_or(f64::MAX, |row| dirichlets[row.factors[0]].counts.iter().sum());
        let counts = own.iter().map(|cell| (cell.1 * strength.min(known)).clamp(LEAST_COUNT, GREATEST_COUNT)).collect();
        let components = own.iter().map(|cell| names[cell.0 as usize].clone()).collect();
        rows.insert(
            key,
            Row { key, factors: vec![dirichlets.len()], outcomes: own.iter().map(|cell| cell.0).collect() },
        );
        dirichlets.push(Dirichlet { name, counts, components, trust: Trust::Carried });
    }
    // Drops the Dirichlets that those rows drew from, unless others still do.
    let (mut places, mut kept) = (vec![None; dirichlets.len()], Vec::new());
    for factor in rows.values_mut().flat_map(|row| &mut row.factors) {
        *factor = *places[*factor].get_or_insert_with(|| {
            kept.push(std::mem::take(&mut dirichlets[*factor]));
            kept.len() - 1
        });
    }
    prior.with_dirichlets(kept, rows.into_values().collect())
}
