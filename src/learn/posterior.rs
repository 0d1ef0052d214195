//! What has been learned, and how surely.

use super::dirichlet::interval;
use super::prior::{Dirichlet, Prior};
use super::smoothed::Change;
use crate::pomdp::Model;

/// A Dirichlet is barely touched until the data have added this many counts.
const FEW_COUNTS: f64 = 5.0;

/// What is known of one Dirichlet's probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// The prior's counts and the data's expected counts. With hidden states they overstate certainty.
    pub counts: Vec<f64>,
    pub mean: Vec<f64>,
    /// The ends of each component's 95% interval.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// The counts that the data have added.
    pub evidence: f64,
    pub barely_touched: bool,
    /// The total count of a Dirichlet with the same spread.
    pub strength: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// In the prior's order.
    pub dirichlets: Vec<Estimate>,
    /// Where the world was found to have changed, oldest first.
    pub changes: Vec<Change>,
    /// Whether the data spoke so strongly against the prior's flat counts that it was [weakened](Prior::weakened).
    pub weakened: bool,
}

impl Posterior {
    /// The model with each probability at its posterior mean.
    pub fn model(&self, prior: &Prior) -> Model {
        prior.model(&self.dirichlets.iter().flat_map(|estimate| estimate.mean.iter().copied()).collect::<Vec<_>>())
    }

    /// Dirichlets with the posterior's mean and spread, to start another experiment from.
    pub fn as_prior(&self, prior: &Prior) -> Vec<Dirichlet> {
        let matched = |(dirichlet, estimate): (&Dirichlet, &Estimate)| Dirichlet {
            counts: estimate.mean.iter().map(|mean| mean * estimate.strength).collect(),
            ..dirichlet.clone()
        };
        prior.dirichlets().iter().zip(&self.dirichlets).map(matched).collect()
    }

    /// Each component is taken for a Beta with the mixture's mean and variance.
    pub(super) fn of_mixture(prior: &Prior, moments: &Moments) -> Self {
        Self::new(prior, moments, &moments.strengths(prior))
    }

    /// For a mixture `all` in which most counts stood still, and so hid the doubt about their states.
    /// Each of its counts is worth what one was in `recent`, where every state was sampled, less a
    /// margin for old counts that trail the model. `revisits` old steps are counted again for each new one.
    pub(super) fn scaled_from(prior: &Prior, all: &Moments, recent: &Moments, revisits: f64) -> Self {
        /// Where the recent steps say little of what a count is worth, it is taken for this much.
        const USUAL_WORTH: f64 = 0.3;
        const LEAST_WORTH: f64 = 0.002;
        /// A component mixes directions that settle at different rates. The slowest is taken for this share of its own.
        const SLOWEST: f64 = 0.2;
        let (all_counts, recent_counts) = (all.counts(), recent.counts());
        let mut strengths = recent.strengths(prior);
        for group in prior.groups() {
            let total = |counts: &[f64]| counts[group.clone()].iter().sum::<f64>();
            let given = total(prior.counts());
            let (all_added, recently_added) = (total(&all_counts) - given, total(&recent_counts) - given);
            for strength in &mut strengths[group.clone()] {
                let worth = (*strength - given + USUAL_WORTH * FEW_COUNTS) / (recently_added + FEW_COUNTS);
                let worth = worth.clamp(LEAST_WORTH, 1.0);
                let growth = ((all_added + FEW_COUNTS) / (recently_added + FEW_COUNTS)).max(1.0);
                *strength = given + worth * all_added / trailing(SLOWEST * (1.0 + revisits) * worth, growth);
            }
        }
        Self::new(prior, all, &strengths)
    }

    fn new(prior: &Prior, moments: &Moments, strengths: &[f64]) -> Self {
        let (counts, mean) = (moments.counts(), moments.mean());
        let estimate = |group: std::ops::Range<usize>| {
            let (mean, strengths) = (&mean[group.clone()], &strengths[group.clone()]);
            let (low, high) = mean.iter().zip(strengths).map(|(&mean, &strength)| interval(mean, strength)).unzip();
            let total: f64 = counts[group.clone()].iter().sum();
            let evidence = (total - prior.counts()[group.clone()].iter().sum::<f64>()).max(0.0);
            // A Dirichlet of strength n has variances that sum to Σ m (1 − m) / (n + 1).
            let widest: f64 = mean.iter().map(|m| m * (1.0 - m)).sum();
            let variance: f64 = mean.iter().zip(strengths).map(|(m, n)| m * (1.0 - m) / (n + 1.0)).sum();
            let least = strengths.iter().copied().fold(total, f64::min);
            let strength = if variance > 0.0 { (widest / variance - 1.0).clamp(least, total) } else { total };
            let (counts, barely_touched) = (counts[group].to_vec(), evidence < FEW_COUNTS);
            Estimate { counts, mean: mean.to_vec(), low, high, evidence, barely_touched, strength }
        };
        Self { dirichlets: prior.groups().map(estimate).collect(), changes: Vec::new(), weakened: false }
    }

    /// Stretches each interval to hold the other's too.
    pub(super) fn widen(&mut self, other: &Self) {
        for (own, other) in self.dirichlets.iter_mut().zip(&other.dirichlets) {
            own.low.iter_mut().zip(&other.low).for_each(|(own, other)| *own = own.min(*other));
            own.high.iter_mut().zip(&other.high).for_each(|(own, other)| *own = own.max(*other));
        }
    }
}

/// The factor by which an estimate's variance grows because it trails its target.
///
/// Counting old steps again is EM, and each pass closes a share of the gap equal to a count's worth.
/// So the gap shrinks at some `rate` in τ = ln n, while new data move the target with variance e^(−τ).
/// Integrating over a `growth` of n, from a first gap of one posterior draw, gives this.
fn trailing(rate: f64, growth: f64) -> f64 {
    let excess = 2.0 * rate - 1.0;
    let first_gap = growth.powf(-excess);
    1.0 + first_gap + if excess.abs() < 1e-6 { growth.ln() } else { (1.0 - first_gap) / excess }
}

/// Running means over a mixture of Dirichlets, for each component.
#[derive(Clone, Debug)]
pub(super) struct Moments {
    members: f64,
    /// The count, the mean, the variance within a member, and the variance of the members' means.
    means: Vec<[f64; 4]>,
}

impl Moments {
    pub fn new(prior: &Prior) -> Self {
        Self { members: 0.0, means: vec![[0.0; 4]; prior.counts().len()] }
    }

    pub fn add(&mut self, prior: &Prior, counts: &[f64]) {
        self.members += 1.0;
        let share = self.members.recip();
        for group in prior.groups() {
            let total: f64 = counts[group.clone()].iter().sum();
            let (per_count, narrowing) = (total.recip(), (total + 1.0).recip());
            for (own, &count) in self.means[group.clone()].iter_mut().zip(&counts[group]) {
                let mean = count * per_count;
                blend(own, [count, mean, mean * (1.0 - mean) * narrowing, 0.0], share);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.members += other.members;
        self.means
            .iter_mut()
            .zip(&other.means)
            .for_each(|(own, &theirs)| blend(own, theirs, other.members / self.members));
    }

    pub fn counts(&self) -> Vec<f64> {
        self.means.iter().map(|means| means[0]).collect()
    }

    pub fn mean(&self) -> Vec<f64> {
        self.means.iter().map(|means| means[1].min(1.0)).collect()
    }

    /// For each component, the total count of the Beta that has its mean and variance.
    fn strengths(&self, prior: &Prior) -> Vec<f64> {
        let of_group = |group: std::ops::Range<usize>| {
            let total: f64 = self.means[group.clone()].iter().map(|means| means[0]).sum();
            self.means[group].iter().map(move |&[_, mean, within, between]| {
                // Few independent members understate their own spread, and misplace their mean.
                let independent = self.independent(within, between).max(2.0);
                let variance = within + between * (independent + 1.0) / (independent - 1.0);
                let strength = mean * (1.0 - mean) / variance - 1.0;
                if between > 0.0 && strength > 0.0 { strength.min(total) } else { total }
            })
        };
        prior.groups().flat_map(of_group).collect()
    }

    /// How many independent draws the members are worth for one component. In a Gibbs chain, their
    /// autocorrelation is the share of the variance that lies between them.
    fn independent(&self, within: f64, between: f64) -> f64 {
        self.members * within / (within + 2.0 * between).max(f64::MIN_POSITIVE)
    }

    /// The fewest independent draws that the members are worth for any component.
    pub fn least_independent(&self) -> f64 {
        let moving = self.means.iter().filter(|means| means[3] > 0.0);
        moving.map(|means| self.independent(means[2], means[3])).fold(self.members, f64::min)
    }

    /// About how many free parameters the data, rather than the prior, decide.
    pub fn informed_parameters(&self, prior: &Prior) -> f64 {
        self.means.iter().zip(prior.counts()).map(|(means, given)| (1.0 - given / means[0]).max(0.0)).sum()
    }
}

/// Mixes in a `share` of another mixture, by the law of total variance.
#[inline]
fn blend(own: &mut [f64; 4], other: [f64; 4], share: f64) {
    let gap = other[1] - own[1];
    *own = std::array::from_fn(|at| own[at] + share * (other[at] - own[at]));
    own[3] += share * (1.0 - share) * gap * gap;
}
