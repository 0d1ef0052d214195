//! What `medusa learn` finds of each unit that a log names.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use indicatif::ProgressBar;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::cli::state_files::Fitted;
use crate::format::prior::component_names;
use crate::learn::{Decoder, Difference, Estimate, LogError, Posterior, Snapshot, UnitSummary};
use crate::pomdp::{Model, Task};
use crate::study::Fit;

/// The most units that the table shows.
const MOST_UNITS_SHOWN: usize = 10;
/// The most differences that it shows for one unit.
const MOST_DIFFERENCES_SHOWN: usize = 3;

pub struct Fleet<'a> {
    fit: &'a Fit<'a>,
    /// A copy of the fit's, since decoding needs to own one.
    snapshot: Snapshot,
    /// Each unit's posterior. It is empty until [`Fleet::estimate_units`].
    own: BTreeMap<Arc<str>, Posterior>,
}

impl<'a> Fleet<'a> {
    pub fn new(fit: &'a Fit) -> Self {
        Self { fit, snapshot: fit.snapshot.clone(), own: BTreeMap::new() }
    }

    /// Works out each unit's posterior, which takes up to a tenth of a second.
    pub fn estimate_units(&mut self, bar: &ProgressBar) -> Result<(), LogError> {
        bar.set_message("units");
        bar.set_position(0);
        bar.set_length(self.fit.units.len() as u64);
        let estimate = |unit: &UnitSummary| {
            let own = self
                .snapshot
                .clone()
                .unit_posterior(&self.fit.recorded.log, &unit.name, &self.fit.posterior)
                .transpose()?;
            bar.inc(1);
            Some(own.map(|own| (unit.name.clone(), own)))
        };
        self.own = self.fit.units.par_iter().filter_map(estimate).collect::<Result<_, _>>()?;
        Ok(())
    }

    pub fn json(&self) -> Value {
        let (dirichlets, components) = (self.fit.prior.dirichlets(), component_names(&self.fit.prior));
        let difference = |&Difference { dirichlet, component, mean, fleet, .. }: &Difference| {
            let (dirichlet, component) = (&dirichlets[dirichlet].name, &components[dirichlet][component]);
            json!({"dirichlet": dirichlet, "component": component, "mean": mean, "fleet": fleet})
        };
        let estimate = |(at, Estimate { mean, low, high, evidence, .. }): (usize, &Estimate)| {
            let name = &dirichlets[at].name;
            json!({"name": name, "mean": mean, "low": low, "high": high, "evidence": evidence})
        };
        let unit = |UnitSummary { name, steps, differences, changes }: &UnitSummary| {
            let estimates = self.own.get(name).unwrap_or(&self.fit.posterior).dirichlets.iter().enumerate();
            json!({
                "name": name, "steps": steps, "stands_out": !differences.is_empty(),
                "differences": Vec::from_iter(differences.iter().map(difference)),
                "changes": Vec::from_iter(changes.iter().map(|change| change.step)),
                "dirichlets": Vec::from_iter(estimates.map(estimate))
            })
        };
        self.fit.units.iter().map(unit).collect()
    }

    /// The units that stand out or have changed.
    pub fn show(&self, mut out: impl Write) -> io::Result<()> {
        if self.fit.units.is_empty() {
            return Ok(());
        }
        let odd = Vec::from_iter(
            self.fit.units.iter().filter(|unit| !(unit.differences.is_empty() && unit.changes.is_empty())),
        );
        writeln!(
            out,
            "units that stand out: {} of {}; --json gives each one's estimates",
            odd.len(),
            self.fit.units.len()
        )?;
        let components = component_names(&self.fit.prior);
        for UnitSummary { name, differences, changes, .. } in odd.into_iter().take(MOST_UNITS_SHOWN) {
            let differs = differences.iter().take(MOST_DIFFERENCES_SHOWN).map(|own| {
                let (dirichlet, component) =
                    (&self.fit.prior.dirichlets()[own.dirichlet].name, &components[own.dirichlet][own.component]);
                format!("{dirichlet}: {component} is {:.3}, and the fleet's {:.3}", own.mean, own.fleet)
            });
            for line in differs.chain(changes.iter().map(|change| format!("changed near step {}", change.step))) {
                writeln!(out, "{}", format!("  {name}  {line}").replace(char::is_control, " "))?;
            }
        }
        writeln!(out)
    }
}

impl Fitted for Fleet<'_> {
    fn decoder(&mut self, unit: Option<&str>) -> Result<Decoder<'_>, LogError> {
        self.snapshot.decoder(
            &self.fit.recorded.log,
            Some(unit.and_then(|unit| self.own.get(unit)).unwrap_or(&self.fit.posterior)),
        )
    }

    fn problem(&self, unit: Option<&str>, task: Option<&Task>) -> Model {
        unit.and_then(|unit| self.own.get(unit)).unwrap_or(&self.fit.posterior).problem(&self.fit.prior, task)
    }
}
