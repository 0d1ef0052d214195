//! Each unit's own probabilities, around the fleet's.
//!
//! The chains take all units for one, and settle which state is which. Within their leading mode, each
//! unit then has a Gibbs chain of its own over its latest steps, which moves when it has new ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use rand::SeedableRng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::chain::Target;
use super::pooling::{Pooling, samples};
use super::{Effort, Gibbs, change_point};
use crate::learn::data::{Change, Counts, History, LogError, Member, Segment, Source, Statistics};
use crate::learn::inference::moments::Moments;
use crate::learn::inference::posterior::Posterior;
use crate::learn::prior::Prior;
use crate::learn::random::Rng;

/// For all units that have news together.
const SWEEPS: Effort = (60_000_000, 3, 12);
/// For one unit's posterior.
const SUMMARY: Effort = (100_000_000, 24, 240);
/// With fewer steps, a unit is not searched for a change.
const FEWEST_STEPS: usize = 300;
/// A unit is advised on its own once a probability is this far from the fleet's.
const DIFFERS: f64 = 0.03;
/// It stands out at this distance, if that is also so many standard deviations.
const STANDS_OUT: (f64, f64) = (0.05, 3.0);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Unit {
    /// That of its entry in the roster when it was last sampled.
    version: u64,
    /// Its counts in its last sweep, and their mean over its last few.
    last: Counts,
    expected: Counts,
    /// Those that it alone has had, and its counts as if it had had none.
    changes: Vec<Change>,
    unaware: Option<Counts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Units {
    all: BTreeMap<Arc<str>, Arc<Unit>>,
    pub pooling: Option<Pooling>,
    /// Those that are advised on their own, and those that stand out or have changed.
    pub differing: BTreeSet<Arc<str>>,
    pub odd: BTreeSet<Arc<str>>,
    /// The last unit that was sampled again in its turn.
    turn: Option<Arc<str>>,
}

/// How one unit differs from the fleet.
#[derive(Clone, Debug, PartialEq)]
pub struct UnitSummary {
    pub name: Arc<str>,
    /// Its latest steps, on which its own probabilities rest.
    pub steps: u64,
    /// The probability that differs most in each Dirichlet in which it stands out, largest difference first.
    pub differences: Vec<Difference>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    pub dirichlet: usize,
    pub component: usize,
    /// The unit's probability, and the fleet's.
    pub mean: f64,
    pub fleet: f64,
    /// Whether the difference is large and beyond doubt.
    stands_out: bool,
}

impl Difference {
    pub fn size(&self) -> f64 {
        (self.mean - self.fleet).abs()
    }
}

impl Units {
    fn counts(&self, unit: &str) -> Option<(&Pooling, &Counts)> {
        Some((self.pooling.as_ref()?, &self.all.get(unit)?.expected))
    }

    /// A θ that took all units for one, moved to the fleet's.
    pub fn tilted(&self, prior: &Prior, mut theta: Vec<f64>) -> Vec<f64> {
        let Some(pooling) = &self.pooling else { return theta };
        theta.iter_mut().zip(&pooling.tilt).for_each(|(p, tilt)| *p *= tilt);
        prior.normalised(&theta)
    }

    /// Sets the Dirichlets that a unit has touched to its own means.
    pub fn centre(&self, prior: &Prior, unit: &str, theta: &mut [f64]) {
        let Some((pooling, counts)) = self.counts(unit) else { return };
        for (dirichlet, sample) in samples(prior, counts) {
            prior
                .group(dirichlet)
                .zip(pooling.moments(prior, dirichlet, sample))
                .for_each(|(at, own)| theta[at] = own.0);
        }
    }

    /// Draws a unit's θ around a draw of the fleet's.
    pub fn draw(&self, prior: &Prior, unit: &str, fleet: &[f64], rng: &mut Rng) -> Vec<f64> {
        self.counts(unit).map_or_else(|| fleet.to_vec(), |(pooling, counts)| pooling.draw(prior, fleet, counts, rng))
    }

    fn differences(&self, prior: &Prior, unit: &str) -> Vec<Difference> {
        let Some((pooling, counts)) = self.counts(unit) else { return Vec::new() };
        let largest = |(dirichlet, sample)| {
            let each =
                pooling.moments(prior, dirichlet, sample).into_iter().zip(&pooling.fleet[prior.group(dirichlet)]);
            let each = each.enumerate().map(|(component, ((mean, variance), &fleet))| {
                let spread = (variance + fleet * (1.0 - fleet) * pooling.doubt[dirichlet]).sqrt();
                let stands_out = (mean - fleet).abs() > STANDS_OUT.0.max(STANDS_OUT.1 * spread);
                Difference { dirichlet, component, mean, fleet, stands_out }
            });
            // Of two components that mirror each other, the first.
            each.reduce(|first, next| if next.size() > first.size() + 1e-9 { next } else { first })
        };
        samples(prior, counts).filter_map(largest).collect()
    }

    /// Those that stand out most come first.
    pub fn summaries(&self, prior: &Prior, history: &History) -> Vec<UnitSummary> {
        let summary = |(name, member): (&Arc<str>, &Arc<Member>)| {
            let mut differences = self.differences(prior, name);
            differences.retain(|difference| difference.stands_out);
            differences.sort_by(|a, b| b.size().total_cmp(&a.size()));
            let changes = self.all.get(name).map(|unit| unit.changes.clone()).unwrap_or_default();
            UnitSummary { name: name.clone(), steps: member.steps as u64, differences, changes }
        };
        let mut summaries: Vec<_> = history.roster.0.iter().map(summary).collect();
        let largest = |own: &UnitSummary| own.differences.first().map_or(0.0, Difference::size);
        summaries.sort_by(|a, b| largest(b).total_cmp(&largest(a)));
        summaries
    }

    /// The units with news, and then others in turn, for twice as many steps. Their counts were drawn
    /// under an older fleet, and the pooling is learned only as they are drawn again.
    fn due(&mut self, history: &History, everyone: bool) -> Vec<Arc<str>> {
        let roster = &history.roster.0;
        let has_news =
            |name: &Arc<str>| everyone || self.all.get(name).is_none_or(|own| own.version != roster[name].version);
        let mut due: Vec<_> = roster.keys().filter(|name| has_news(name)).cloned().collect();
        let mut allowance = 2 * due.iter().map(|name| roster[name].steps).sum::<usize>();
        let after = self.turn.clone().map_or(Bound::Unbounded, Bound::Excluded);
        let in_turn =
            roster.range((after, Bound::Unbounded)).chain(roster).take(roster.len()).filter(|own| !has_news(own.0));
        let affordable = |own: &(&Arc<str>, &Arc<Member>)| {
            allowance.checked_sub(own.1.steps + 1).map(|rest| allowance = rest).is_some()
        };
        let others: Vec<_> = in_turn.take_while(affordable).map(|own| own.0.clone()).collect();
        self.turn = others.last().cloned().or(self.turn.take());
        due.extend(others);
        due
    }
}

/// One sweep under θ.
fn sweep(target: &Target, theta: &[f64], rng: &mut Rng) -> Counts {
    let mut statistics = Statistics::new(target.prior(), target.decay);
    target.data.count(&mut target.likelihood.smoother(theta), (&mut statistics, 1), rng);
    statistics.sparse()
}

/// Sweeps on from some counts. Returns the last, and the mean without the first sweep's.
fn chain(target: &Target, pooling: &Pooling, mut last: Counts, sweeps: usize, rng: &mut Rng) -> (Counts, Counts) {
    let (prior, mut mean) = (target.prior(), Statistics::new(target.prior(), None));
    for at in 0..sweeps {
        // With no counts, a draw may be far from the fleet by chance alone.
        let theta =
            if last.0.is_empty() { pooling.fleet.clone() } else { pooling.draw(prior, &pooling.fleet, &last, rng) };
        last = sweep(target, &theta, rng);
        last.0
            .iter()
            .filter(|_| at > 0)
            .for_each(|&(component, count)| mean.add(component, count / (sweeps - 1) as f64));
    }
    (last, mean.sparse())
}

fn merged(fleet: &[Change], own: &[Change]) -> Vec<Change> {
    let mut changes = [fleet, own].concat();
    changes.sort_by_key(|change| change.key);
    changes
}

impl Gibbs {
    /// Samples the units that are due, or `everyone`, and fits the pooling again.
    pub(super) fn update_units(
        &mut self,
        history: &History,
        source: &Source,
        everyone: bool,
        rng: &mut Rng,
    ) -> Result<(), LogError> {
        if history.roster.0.is_empty() {
            return Ok(());
        }
        let (prior, due) = (source.prior, self.units.due(history, everyone));
        let mut pooling = self.units.pooling.take().unwrap_or_else(|| Pooling::new(prior, self.mean()));
        // The chains may have moved on, within their mode or to another.
        pooling.fleet =
            prior.normalised(&self.mean().iter().zip(&pooling.tilt).map(|(p, tilt)| p * tilt).collect::<Vec<_>>());
        let segments = history.segments_of(source, &due)?;
        let size: usize = segments.iter().flatten().map(|segment| segment.size()).sum();
        let sweeps = (SWEEPS.0 / (size * prior.layout().step_cost() + 1)).clamp(SWEEPS.1, SWEEPS.2);
        let work: Vec<_> =
            due.into_iter().zip(segments).map(|(name, segments)| (name, segments, Rng::from_rng(rng))).collect();
        let sample = |(name, segments, mut rng): (Arc<str>, Vec<Arc<Segment>>, Rng)| {
            let earlier = self.units.all.get(&name).map(|unit| Unit::clone(unit)).unwrap_or_default();
            let unit = self.sample_unit((prior, history, &pooling), earlier, &segments, sweeps, &mut rng);
            let version = history.roster.0[&name].version;
            (name, Arc::new(Unit { version, ..unit }))
        };
        let sampled: Vec<_> = work.into_par_iter().map(sample).collect();
        self.units.all.extend(sampled);

        let unnamed = history.recent().into_iter().filter(|segment| segment.unit.is_none()).collect();
        let common = sweep(&self.target(prior, &self.changes, unnamed), &pooling.fleet, rng);
        let counts: Vec<_> = self.units.all.values().map(|unit| &unit.last).collect();
        pooling.fit(prior, &self.best().trust, &counts, &common);
        let units = &mut self.units;
        (units.pooling, units.differing, units.odd) = (Some(pooling), BTreeSet::new(), BTreeSet::new());
        for (name, unit) in &units.all {
            let differences = units.differences(prior, name);
            units.differing.extend(differences.iter().any(|own| own.size() > DIFFERS).then(|| name.clone()));
            units.odd.extend(
                (!unit.changes.is_empty() || differences.iter().any(|own| own.stands_out)).then(|| name.clone()),
            );
        }
        Ok(())
    }

    fn sample_unit(
        &self,
        (prior, history, pooling): (&Prior, &History, &Pooling),
        earlier: Unit,
        segments: &[Arc<Segment>],
        sweeps: usize,
        rng: &mut Rng,
    ) -> Unit {
        let segments = || segments.iter().map(|segment| &**segment).collect();
        let target = self.target(prior, &self.changes, segments());
        let (last, expected) =
            chain(&target, pooling, earlier.unaware.unwrap_or_else(|| earlier.last.clone()), sweeps, rng);
        let may_change = self.options.decay.is_none() && target.data.size() >= FEWEST_STEPS;
        let theta = may_change.then(|| pooling.draw(prior, &pooling.fleet, &expected, rng));
        let changes = theta.map(|theta| change_point::detect(&target, history, &theta, rng)).unwrap_or_default();
        if changes.is_empty() {
            return Unit { last, expected, ..Unit::default() };
        }
        let all = merged(&self.changes, &changes);
        let aware = chain(&self.target(prior, &all, segments()), pooling, earlier.last, sweeps, rng);
        Unit { version: 0, last: aware.0, expected: aware.1, changes, unaware: Some(last) }
    }

    /// One unit's posterior, given the `fleet`'s. `None` if no episode has named it.
    pub fn summarise_unit(
        &self,
        history: &History,
        source: &Source,
        name: &str,
        fleet: &Posterior,
        rng: &mut Rng,
    ) -> Result<Option<Posterior>, LogError> {
        let (prior, Some((name, _))) = (source.prior, history.roster.0.get_key_value(name)) else { return Ok(None) };
        let unit = self.units.all.get(name).map(|unit| Unit::clone(unit)).unwrap_or_default();
        let mut pooling = self.units.pooling.clone().unwrap_or_else(|| Pooling::new(prior, &fleet.theta));
        pooling.fleet.clone_from(&fleet.theta);
        let (segments, changes) =
            (history.segments_of(source, std::slice::from_ref(name))?, merged(&self.changes, &unit.changes));
        let target = self.target(prior, &changes, segments.iter().flatten().map(|segment| &**segment).collect());
        let (mut moments, mut last, sweeps) = (Moments::new(prior), unit.last, super::sweeps(&target, SUMMARY));
        for at in 0..sweeps {
            last = sweep(&target, &pooling.draw(prior, &fleet.theta, &last, rng), rng);
            let (mut data, mut counts) = (vec![0.0; fleet.theta.len()], fleet.theta.clone());
            last.0.iter().for_each(|&(component, count)| data[component as usize] = count);
            for ((group, concentration), estimate) in
                prior.groups().zip(pooling.concentrations(prior, &last, rng)).zip(&fleet.dirichlets)
            {
                // The fleet's own doubt adds to a unit's. Where the unit is the fleet, its counts are in there already.
                let strength = (estimate.matched.iter().sum::<f64>().recip() + concentration.recip()).recip();
                group.for_each(|at| {
                    counts[at] = strength * fleet.theta[at] + f64::from(concentration.is_finite()) * data[at]
                });
            }
            if at >= sweeps / 6 {
                moments.add(prior, &counts, &data);
            }
        }
        let Posterior { dirichlets, theta, .. } = Posterior::new(prior, &moments, &moments.strengths(prior));
        Ok(Some(Posterior { dirichlets, theta, changes, ..fleet.clone() }))
    }
}
