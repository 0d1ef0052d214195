//! Noticing that the world has changed.
//!
//! The states are sampled as if it had not, and each Dirichlet's counts before and after a point in
//! time are compared by Bayes factor. Sampling that way pulls the two sides together, so the test
//! errs towards keeping what was learned.

use serde::{Deserialize, Serialize};

use super::chain::Target;
use crate::learn::dirichlet::ln_beta;
use crate::learn::history::History;
use crate::learn::prior::Prior;
use crate::learn::random::Rng;
use crate::learn::stretch::Stretch;
use crate::learn::tally::Tally;

/// The log Bayes factor that a change needs. Lower notices sooner, and is sooner fooled.
const THRESHOLD: f64 = 6.0;
/// A shift of less probability than this is not worth forgetting for, however sure.
const LEAST_SHIFT: f64 = 0.04;
/// Points in time are tried at gaps of this share of their age.
const SPACING: f64 = 0.15;
/// Paths averaged in each stretch, to take the sampler's own noise out of the counts.
const PATHS: usize = 3;
/// The counts that are kept of a Dirichlet's old probabilities: enough to remember which state is which.
const REMEMBERED: f64 = 4.0;

/// A point at which some Dirichlets' probabilities changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The experiment's step count at about that time.
    pub step: u64,
    /// Indices into the prior's Dirichlets.
    pub dirichlets: Vec<usize>,
    /// The key of the first stretch after it.
    key: u64,
    /// The probabilities of those Dirichlets before it.
    before: Vec<Vec<f64>>,
}

impl Change {
    /// Whether it came no later than the stretch with this key began.
    pub(crate) fn is_before(&self, key: u64) -> bool {
        self.key <= key
    }
    /// Sets the changed Dirichlets back to what they were.
    pub(super) fn undo(&self, prior: &Prior, theta: &mut [f64]) {
        for (&dirichlet, before) in self.dirichlets.iter().zip(&self.before) {
            theta[prior.group(dirichlet)].copy_from_slice(before);
        }
    }
}

/// The prior's counts, with a few for what each changed Dirichlet last was.
pub fn base_counts(prior: &Prior, changes: &[Change]) -> Vec<f64> {
    let mut remembered = vec![0.0; prior.counts().len()];
    changes.iter().for_each(|change| change.undo(prior, &mut remembered));
    prior.counts().iter().zip(remembered).map(|(count, p)| count + REMEMBERED * p).collect()
}

/// Adds a change in its place in time, and drops old ones that later ones have made irrelevant.
pub fn record(changes: &mut Vec<Change>, change: Change) {
    const MOST_REPORTED: usize = 32;
    changes.insert(changes.partition_point(|earlier| earlier.key <= change.key), change);
    let overtaken = |at: &usize| {
        let changed_later = |d: &usize| changes[at + 1..].iter().any(|later| later.dirichlets.contains(d));
        changes[*at].dirichlets.iter().all(changed_later)
    };
    if let Some(at) = (0..changes.len().saturating_sub(MOST_REPORTED)).find(overtaken) {
        changes.remove(at);
    }
}

/// The likeliest change among the recent stretches, if there is good evidence for one.
///
/// The evidence is weighed under the prior as `given`. A weakened one charges so little for new
/// probabilities that the sampler's own wandering would pass for a change.
pub fn detect(given: &Prior, target: &Target, history: &History, theta: &[f64], rng: &mut Rng) -> Option<Change> {
    let prior = target.prior;
    let (mut smoother, mut tally) = (target.smoother(theta), Tally::new(prior, None));
    let mut since_cuts = Vec::new();
    for bin in bins(&target.recent) {
        smoother.count(bin, PATHS, &mut tally, rng);
        since_cuts.push((bin[bin.len() - 1].key, tally.sparse()));
    }
    tally.add_older(&target.old);
    let all = tally.counts;
    let marginal = |counts: &[f64], dirichlet: usize| {
        ln_beta(prior.group(dirichlet).map(|component| given.counts()[component] + counts[component]))
    };
    let nothing = vec![0.0; all.len()];
    let unchanged: Vec<f64> =
        (0..prior.dirichlets().len()).map(|d| marginal(&all, d) + marginal(&nothing, d)).collect();

    let mut best: Option<(f64, Change)> = None;
    for (key, since) in since_cuts {
        let mut after = nothing.clone();
        since.0.iter().for_each(|&(component, count)| after[component as usize] = count);
        let before: Vec<f64> = all.iter().zip(&after).map(|(all, after)| (all - after).max(0.0)).collect();
        let factor = |dirichlet: usize| {
            let shift = shift(&before[prior.group(dirichlet)], &after[prior.group(dirichlet)])?;
            let factor = marginal(&before, dirichlet) + marginal(&after, dirichlet) - unchanged[dirichlet];
            Some((dirichlet, if shift < LEAST_SHIFT { factor.min(0.0) } else { factor }))
        };
        let (evidence, dirichlets) = weigh(&(0..unchanged.len()).filter_map(factor).collect::<Vec<_>>());
        if evidence > best.as_ref().map_or(THRESHOLD, |best| best.0) && !dirichlets.is_empty() {
            let counts: Vec<f64> = before.iter().zip(&target.base).map(|(count, base)| count + base).collect();
            let mean = prior.normalised(&counts);
            let before = dirichlets.iter().map(|&dirichlet| mean[prior.group(dirichlet)].to_vec()).collect();
            best = Some((evidence, Change { step: history.held[&key].began, dirichlets, key, before }));
        }
    }
    best.map(|(_, change)| change)
}

/// Groups stretches, newest first, into bins that widen with age.
fn bins<'a>(mut stretches: &'a [&'a Stretch]) -> impl Iterator<Item = &'a [&'a Stretch]> {
    const NARROWEST: usize = 48;
    let mut age = 0;
    std::iter::from_fn(move || {
        let until = age + NARROWEST.max((age as f64 * SPACING) as usize);
        let last = stretches.iter().position(|stretch| {
            age += stretch.size();
            age >= until
        })?;
        stretches.split_off(..=last)
    })
}

/// The total variation between two sets of counts, if each has at least one.
fn shift(before: &[f64], after: &[f64]) -> Option<f64> {
    let (old, new): (f64, f64) = (before.iter().sum(), after.iter().sum());
    (old >= 1.0 && new >= 1.0)
        .then(|| before.iter().zip(after).map(|(b, a)| (b / old - a / new).abs()).sum::<f64>() / 2.0)
}

/// From each Dirichlet's log Bayes factor: that of any change at all, and which ones changed.
///
/// A change may touch about one of them, as a failing sensor does, or many, as a new floor does.
fn weigh(factors: &[(usize, f64)]) -> (f64, Vec<usize>) {
    let with_share = |share: f64| {
        let log_odds = |factor: f64| factor + (share / (1.0 - share)).ln();
        let softplus = |x: f64| x.max(0.0) + (-x.abs()).exp().ln_1p();
        let evidence: f64 = factors.iter().map(|&(_, factor)| (1.0 - share).ln() + softplus(log_odds(factor))).sum();
        (evidence, factors.iter().filter(|factor| log_odds(factor.1) > 0.0).map(|factor| factor.0).collect())
    };
    let (few, many) = (with_share(1.0 / (factors.len() + 2) as f64), with_share(0.5));
    if few.0 > many.0 { few } else { many }
}
