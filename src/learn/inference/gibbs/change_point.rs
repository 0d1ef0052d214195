//! Noticing that the world has changed, and noticing that it had not after all.
//!
//! The states are sampled as if it had not, and each Dirichlet's counts before and after a point in
//! time are compared by Bayes factor. Sampling that way pulls the two sides together, so the test
//! errs towards keeping what was learned.
//!
//! Unequal robots, or a model that cannot fit, also make counts differ from one time to another.
//! So the factor is divided by the overdispersion between segments on the same side, as in
//! quasi-likelihood, and forgetting must have paid: the earlier half of what came after must predict
//! the later half better alone than with the older data.

use super::chain::Target;
use crate::learn::data::{Change, Counts, History, Segment, Statistics};
use crate::learn::filter::Links;
use crate::learn::prior::Prior;
use crate::learn::prior::dirichlet::ln_rising;
use crate::learn::random::Rng;

/// The log Bayes factor that a change needs. Lower notices sooner, and is sooner fooled.
const THRESHOLD: f64 = 6.0;
/// A shift of less probability than this is not worth forgetting for, however sure.
const LEAST_SHIFT: f64 = 0.04;
/// Points in time are tried at gaps of this share of their age, and at least so many steps.
const SPACING: (f64, usize) = (0.15, 48);
/// Each side of a change needs this many segments, or nothing shows how they vary by themselves.
const FEWEST_SEGMENTS: usize = 3;
/// Paths averaged in each segment, to take the sampler's own noise out of the counts.
const PATHS: usize = 2;
/// The counts that are kept of a Dirichlet's old probabilities: enough to remember which state is which.
const REMEMBERED: f64 = 4.0;

/// A few counts for what each changed Dirichlet last was.
pub fn remembered(prior: &Prior, changes: &[Change]) -> Vec<f64> {
    let mut counts = vec![0.0; prior.counts().len()];
    changes.iter().for_each(|change| change.undo(prior, &mut counts));
    counts.iter_mut().for_each(|count| *count *= REMEMBERED);
    counts
}

/// Whether the order of the segments is their order in time. One episode's always is.
pub fn is_ordered(segments: &[&Segment]) -> bool {
    let mut undated = segments.iter().filter(|segment| !segment.dated).map(|segment| segment.episode);
    undated.next().is_none_or(|first| undated.all(|episode| episode == first))
}

/// The changes among the target's segments, oldest first, by binary segmentation towards the present.
/// θ should be the mean of a chain that knows of none of them.
pub fn detect(target: &Target, history: &History, theta: &[f64], rng: &mut Rng) -> Vec<Change> {
    let (prior, segments) = (target.prior(), &target.data.segments);
    // Undated episodes tell what the world was like before any change, but cannot date one.
    let dated = if is_ordered(segments) { segments.len() } else { segments.iter().take_while(|s| s.dated).count() };
    if dated < FEWEST_SEGMENTS {
        return Vec::new();
    }
    let mut smoother = target.likelihood.smoother(theta);
    let (mut messages, mut statistics) = (target.data.messages(&mut smoother), Statistics::new(prior, None));
    let (mut bins, mut age, mut until, mut members) = (Vec::<Bin>::new(), 0, 0, 0);
    let mut bin = Bin::new(prior);
    for (at, segment) in segments.iter().enumerate() {
        target.data.sample(at, &mut smoother, &mut messages, (&mut statistics, PATHS), rng);
        (age, members) = (age + segment.size(), members + segment.size());
        // Short episodes are judged several at a time, which bounds the work for each step.
        if members >= SPACING.1 || at + 1 == segments.len() || at + 1 == dated {
            bin.add(prior, &statistics.take());
            members = 0;
            if age >= until || at + 1 == segments.len() || at + 1 == dated {
                bin.key = (at < dated).then_some(segment.key);
                bins.push(std::mem::replace(&mut bin, Bin::new(prior)));
                until = age + (age as f64 * SPACING.0) as usize;
            }
        }
    }
    bins.extend(Bin::of_old(prior, &target.old));

    let (mut changes, mut bins, mut since) = (Vec::new(), &bins[..], &segments[..]);
    while let Some((cut, dirichlets, before)) = likeliest(prior, bins, theta) {
        let key = bins[cut - 1].key.expect("a cut is at a dated bin");
        let mut change = Change { step: 0, dirichlets, key, before };
        date(target, (since, dated), theta, &mut change, rng);
        change.step = history.held.get(&change.key).map_or(0, |held| held.began);
        since = &since[..since.partition_point(|segment| segment.key >= change.key)];
        bins = &bins[..bins[..cut].partition_point(|bin| bin.key >= Some(change.key))];
        changes.push(change);
    }
    changes
}

/// Moves a change to the segment at which the data are likeliest, and fits what came before it anew, in turn.
/// Counts that were sampled under one θ date it late, since the old world's resemble the new one's.
/// Only so many of the segments are `dated`.
fn date(target: &Target, (segments, dated): (&[&Segment], usize), theta: &[f64], change: &mut Change, rng: &mut Rng) {
    const ROUNDS: usize = 4;
    let (prior, all) = (target.prior(), Links::new(segments.to_vec()));
    let mut sides = [theta.to_vec(), theta.to_vec()];
    for _ in 0..ROUNDS {
        let (after, before) = segments.split_at(segments.partition_point(|segment| segment.key >= change.key));
        if before.len() < FEWEST_SEGMENTS {
            return;
        }
        let fits = [(0, after), (1, before)].map(|(side, own)| {
            let (data, mut statistics) = (Links::new(own.to_vec()), Statistics::new(prior, None));
            data.count(&mut target.likelihood.smoother(&sides[side]), (&mut statistics, PATHS), rng);
            for group in change.dirichlets.iter().map(|&dirichlet| prior.group(dirichlet)) {
                sides[side][group.clone()].copy_from_slice(&mean(group, theta, |at| statistics.counts[at]));
            }
            let mut fits = Vec::new();
            all.filter(&mut target.likelihood.smoother(&sides[side]), true, |_, _, fit| fits.push(fit));
            fits
        });
        // For each cut, newest first: how much likelier the segments after it are under the new θ.
        let gains = fits[0].iter().zip(&fits[1]).rev().scan(0.0, |gain, (new, old)| {
            *gain += new - old;
            Some(*gain)
        });
        let cuts = gains.zip(segments).take(dated.min(segments.len() - FEWEST_SEGMENTS)).skip(FEWEST_SEGMENTS - 1);
        change.key = cuts.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(change.key, |best| best.1.key);
        change.before = change.dirichlets.iter().map(|&dirichlet| sides[1][prior.group(dirichlet)].to_vec()).collect();
    }
}

/// Sums over consecutive segments, for the Dirichlets that the user gave.
#[derive(Clone)]
struct Bin {
    /// That of its oldest segment, if a change may be dated there.
    key: Option<u64>,
    segments: usize,
    counts: Vec<f64>,
    /// For Pearson's χ² between segments: each component's Σ count² / total,
    squares: Vec<f64>,
    /// and the segments that touch each Dirichlet.
    touching: Vec<f64>,
}

impl Bin {
    fn new(prior: &Prior) -> Self {
        let components = prior.groups().take(prior.given()).last().map_or(0, |group| group.end);
        let counts = vec![0.0; components];
        Self { key: None, segments: 0, squares: counts.clone(), counts, touching: vec![0.0; prior.given()] }
    }

    fn of_old(prior: &Prior, old: &Counts) -> Option<Self> {
        let (mut statistics, mut bin) = (Statistics::new(prior, None), Self::new(prior));
        statistics.add_older(old);
        bin.add(prior, &statistics.counts);
        (!old.0.is_empty()).then_some(Self { segments: FEWEST_SEGMENTS, ..bin })
    }

    fn add(&mut self, prior: &Prior, counts: &[f64]) {
        self.segments += 1;
        for (group, touching) in prior.groups().zip(&mut self.touching) {
            let total: f64 = counts[group.clone()].iter().sum();
            if total >= 1.0 {
                *touching += 1.0;
                for component in group {
                    self.counts[component] += counts[component];
                    self.squares[component] += counts[component].powi(2) / total;
                }
            }
        }
    }

    fn sum(prior: &Prior, bins: &[Self]) -> Self {
        let mut sum = Self::new(prior);
        bins.iter().for_each(|bin| sum.merge(bin, 1.0));
        sum
    }

    fn merge(&mut self, other: &Self, sign: f64) {
        let own = [&mut self.counts, &mut self.squares, &mut self.touching];
        for (own, other) in own.into_iter().zip([&other.counts, &other.squares, &other.touching]) {
            own.iter_mut().zip(other).for_each(|(own, other)| *own = (*own + sign * other).max(0.0));
        }
        self.segments = self.segments.wrapping_add_signed(sign as isize * other.segments as isize);
    }

    /// Pearson's χ² between its segments for one Dirichlet, and the degrees of freedom.
    fn pearson(&self, prior: &Prior, dirichlet: usize) -> (f64, f64) {
        let total: f64 = self.counts[prior.group(dirichlet)].iter().sum();
        let seen = prior.group(dirichlet).filter(|&component| self.counts[component] > 1e-6);
        let ratio: f64 = seen.clone().map(|component| self.squares[component] / self.counts[component]).sum();
        let freedom = (self.touching[dirichlet] - 1.0).max(0.0) * (seen.count() as f64 - 1.0).max(0.0);
        (total * (ratio - 1.0).max(0.0), freedom)
    }
}

/// The likeliest change, if there is good evidence for one: the number of bins after it, the
/// Dirichlets, and what they were before.
fn likeliest(prior: &Prior, bins: &[Bin], theta: &[f64]) -> Option<(usize, Vec<usize>, Vec<Vec<f64>>)> {
    let (mut before, mut after) = (Bin::sum(prior, bins), Bin::new(prior));
    let (mut best, mut most) = (None, THRESHOLD);
    for (cut, bin) in (1..).zip(bins).take_while(|(_, bin)| bin.key.is_some()) {
        after.merge(bin, 1.0);
        before.merge(bin, -1.0);
        if before.segments.min(after.segments) < FEWEST_SEGMENTS {
            continue;
        }
        let factors: Vec<_> =
            (0..prior.given()).filter_map(|d| Some((d, ln_factor(prior, d, &before, &after, theta)?))).collect();
        let (evidence, mut dirichlets) = weigh(&factors);
        if evidence <= most {
            continue;
        }
        let latest = Bin::sum(prior, &bins[..cut / 2]);
        dirichlets.retain(|&dirichlet| forgetting_paid(prior.group(dirichlet), &before, &after, &latest, theta));
        if !dirichlets.is_empty() {
            let was = |&dirichlet: &usize| mean(prior.group(dirichlet), theta, |at| before.counts[at]);
            (best, most) = (Some((cut, dirichlets.iter().map(was).collect(), dirichlets)), evidence);
        }
    }
    best.map(|(cut, before, dirichlets)| (cut, dirichlets, before))
}

/// The mean of a Dirichlet with some counts, and one more that is spread as θ.
fn mean(group: std::ops::Range<usize>, theta: &[f64], count: impl Fn(usize) -> f64) -> Vec<f64> {
    let total: f64 = group.clone().map(&count).sum();
    group.map(|at| (count(at) + theta[at]) / (total + 1.0)).collect()
}

fn forgetting_paid(group: std::ops::Range<usize>, before: &Bin, after: &Bin, latest: &Bin, theta: &[f64]) -> bool {
    let since = |at: usize| (after.counts[at] - latest.counts[at]).max(0.0);
    let (alone, pooled) =
        (mean(group.clone(), theta, since), mean(group.clone(), theta, |at| since(at) + before.counts[at]));
    group
        .zip(alone.iter().zip(pooled))
        .map(|(at, (alone, pooled))| latest.counts[at] * (alone / pooled).ln())
        .sum::<f64>()
        > 0.0
}

/// The log Bayes factor for one Dirichlet's having changed, if it has counts on both sides. Each
/// side's prior is centred on the pooled θ, and weak, so that the prior as given has no say.
fn ln_factor(prior: &Prior, dirichlet: usize, before: &Bin, after: &Bin, theta: &[f64]) -> Option<f64> {
    let group = prior.group(dirichlet);
    let [old, new] = [before, after].map(|side| side.counts[group.clone()].iter().sum::<f64>());
    if old < 1.0 || new < 1.0 {
        return None;
    }
    let ((first, first_freedom), (second, second_freedom)) =
        (before.pearson(prior, dirichlet), after.pearson(prior, dirichlet));
    let worth = ((first_freedom + second_freedom + 1.0) / (first + second + 1.0)).min(1.0);
    let strength = group.len() as f64;
    let marginal = |count: &dyn Fn(usize) -> f64, total: f64| {
        let each = group.clone().filter(|&at| count(at) > 0.0);
        each.map(|at| ln_rising(0.5 + strength / 2.0 * theta[at], worth * count(at))).sum::<f64>()
            - ln_rising(strength, worth * total)
    };
    let (was, is) = (|at: usize| before.counts[at], |at: usize| after.counts[at]);
    let factor = marginal(&was, old) + marginal(&is, new) - marginal(&|at| was(at) + is(at), old + new);
    let shift = group.clone().map(|at| (was(at) / old - is(at) / new).abs()).sum::<f64>() / 2.0;
    Some(if shift < LEAST_SHIFT { factor.min(0.0) } else { factor })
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
