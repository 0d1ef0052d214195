//! Starts a prior from what another experiment learned.

use foldhash::HashMap;

use super::{GREATEST_COUNT, LEAST_COUNT};
use crate::learn::{Dirichlet, Prior};
use crate::pomdp::{Fault, Faults};

/// Gives each Dirichlet the counts of its namesake in `learned`. The others keep their own.
///
/// Where both name their components, those are matched by name too, so a row may gain, lose or
/// reorder outcomes. Faults point at `/from`.
pub fn carry_over(prior: Prior, learned: &[Dirichlet]) -> Result<Prior, Faults> {
    let by_name: HashMap<&str, &Dirichlet> = learned.iter().map(|earlier| (earlier.name.as_str(), earlier)).collect();
    let mut dirichlets = prior.dirichlets().to_vec();
    let (mut faults, mut carried) = (Faults::default(), 0);
    for dirichlet in &mut dirichlets {
        if let Some(earlier) = by_name.get(dirichlet.name.as_str()) {
            faults.note(take_counts(dirichlet, earlier).map_err(|cause| Fault::at("/from", cause)));
            carried += 1;
        }
    }
    if let (0, Some(earlier)) = (carried, learned.first()) {
        let cause = "nothing would carry over, since no Dirichlet has the name of an earlier one";
        faults.push(Fault::at("/from", format!("{cause}, such as {:?}", earlier.name)));
    }
    faults.or(()).map(|()| Prior::new(prior.mean_model(), dirichlets, prior.rows().to_vec()))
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
    Ok(())
}
