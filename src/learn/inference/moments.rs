//! The mean and spread of a mixture of Dirichlets, such as a Gibbs chain's conditionals.

use serde::{Deserialize, Serialize};

use crate::learn::prior::{Hyperparameters, Prior};

/// A Dirichlet is barely touched until the data have added this many counts.
pub const FEW_COUNTS: f64 = 5.0;

/// Means over the mixture's members, for one component.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Component {
    /// Its count, and the data's part of that.
    count: f64,
    pub data: f64,
    pub mean: f64,
    /// The variance within a member, and that of the members' means.
    within: f64,
    between: f64,
    /// The share of members in which the data gave it a count.
    pub used: f64,
    /// For a leak's first component, the share in which its family has overlooked something.
    pub open: f64,
}

impl Component {
    /// Mixes in a `share` of another mixture, by the law of total variance.
    #[inline]
    fn blend(&mut self, other: &Self, share: f64) {
        let (gap, mix) = (other.mean - self.mean, |own: f64, other: f64| own + share * (other - own));
        *self = Self {
            count: mix(self.count, other.count),
            data: mix(self.data, other.data),
            mean: mix(self.mean, other.mean).min(1.0),
            within: mix(self.within, other.within),
            between: mix(self.between, other.between) + share * (1.0 - share) * gap * gap,
            used: mix(self.used, other.used),
            open: mix(self.open, other.open),
        };
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moments {
    members: f64,
    pub components: Vec<Component>,
    /// The share of members in which flat counts were found to say too much.
    pub doubted: f64,
}

impl Moments {
    pub fn new(prior: &Prior) -> Self {
        Self { members: 0.0, components: vec![Component::default(); prior.counts().len()], doubted: 0.0 }
    }

    /// Adds a member with these counts, of which `data` came from the data.
    pub fn add(&mut self, prior: &Prior, counts: &[f64], data: &[f64]) {
        self.members += 1.0;
        for group in prior.groups() {
            let total: f64 = counts[group.clone()].iter().sum();
            let (per_count, narrowing) = (total.recip(), (total + 1.0).recip());
            for at in group {
                let (count, data, mean) = (counts[at], data[at].max(0.0), counts[at] * per_count);
                let (within, used) = (mean * (1.0 - mean) * narrowing, f64::from(data > 1e-6));
                let member = Component { count, data, mean, within, used, ..Component::default() };
                self.components[at].blend(&member, self.members.recip());
            }
        }
    }

    /// Notes the hyperparameters of the member last added.
    pub fn note(&mut self, prior: &Prior, trust: &Hyperparameters) {
        self.doubted += (f64::from(trust.doubts_flat(prior)) - self.doubted) / self.members;
        trust.open_leaks(prior).for_each(|first| self.components[first].open += self.members.recip());
    }

    pub fn merge(&mut self, other: &Self) {
        self.members += other.members;
        let share = other.members / self.members;
        self.components.iter_mut().zip(&other.components).for_each(|(own, theirs)| own.blend(theirs, share));
        self.doubted += share * (other.doubted - self.doubted);
    }

    /// Makes what it holds weigh no more than so many members.
    pub fn fade_to(&mut self, members: f64) {
        self.members = self.members.min(members);
    }

    pub fn data(&self) -> Vec<f64> {
        self.components.iter().map(|component| component.data).collect()
    }

    pub fn mean(&self) -> Vec<f64> {
        self.components.iter().map(|component| component.mean).collect()
    }

    /// For each component, the total count of the Beta that has its mean and variance.
    ///
    /// A rare outcome's variance comes from a few long excursions of the chain, and so is poorly measured.
    /// As far as it has less than one count, it takes the strength of its whole Dirichlet.
    pub fn strengths(&self, prior: &Prior) -> Vec<f64> {
        let variance = |component: &Component| {
            // Few independent members understate their own spread, and misplace their mean.
            let independent = self.independent(component).max(2.0);
            component.within + component.between * (independent + 1.0) / (independent - 1.0)
        };
        let of_group = |group: std::ops::Range<usize>| {
            let components = &self.components[group];
            let total: f64 = components.iter().map(|component| component.count).sum();
            let strength = move |some: &[Component]| {
                let widest: f64 = some.iter().map(|own| own.mean * (1.0 - own.mean)).sum();
                let strength = widest / some.iter().map(variance).sum::<f64>() - 1.0;
                let is_mixed = some.iter().any(|own| own.between > 0.0) && strength.is_finite();
                if is_mixed { strength.clamp(total.min(0.1), total) } else { total }
            };
            let pooled = strength(components);
            components.iter().map(move |component| {
                let own = strength(std::slice::from_ref(component));
                own * (pooled / own).powf((1.0 - component.mean * own).max(0.0))
            })
        };
        prior.groups().flat_map(of_group).collect()
    }

    /// The strengths for a longer history with the counts `all`, most of which stood still and so hid the
    /// doubt about their states. Each is worth what one is in this mixture, where every state was sampled,
    /// less a margin for trailing the model. `revisits` old steps are counted again for each new one.
    pub fn strengths_with(&self, prior: &Prior, all: &[f64], revisits: f64) -> Vec<f64> {
        /// Where the recent steps say little of what a count is worth, it is taken for this much.
        const USUAL_WORTH: f64 = 0.3;
        const LEAST_WORTH: f64 = 0.002;
        /// A component mixes directions that settle at different rates. The slowest is taken for this share of its own.
        const SLOWEST: f64 = 0.2;
        let mut strengths = self.strengths(prior);
        for group in prior.groups() {
            let total = |of: fn(&Component) -> f64| self.components[group.clone()].iter().map(of).sum::<f64>();
            let (recent, all) = (total(|own| own.data), all[group.clone()].iter().sum::<f64>());
            let (given, growth) =
                (total(|own| own.count) - recent, ((all + FEW_COUNTS) / (recent + FEW_COUNTS)).max(1.0));
            for strength in &mut strengths[group.clone()] {
                let worth =
                    ((*strength - given + USUAL_WORTH * FEW_COUNTS) / (recent + FEW_COUNTS)).clamp(LEAST_WORTH, 1.0);
                *strength = given.min(*strength) + worth * all / trailing(SLOWEST * (1.0 + revisits) * worth, growth);
            }
        }
        strengths
    }

    /// How many independent draws the members are worth for one component. In a Gibbs chain, their
    /// autocorrelation is the share of the variance that lies between them.
    fn independent(&self, &Component { within, between, .. }: &Component) -> f64 {
        self.members * within / (within + 2.0 * between).max(f64::MIN_POSITIVE)
    }

    /// The fewest independent draws that the members are worth for any of the user's components that the data use.
    pub fn least_independent(&self, prior: &Prior) -> f64 {
        let given = prior.groups().take(prior.given()).flat_map(|group| &self.components[group]);
        given
            .filter(|own| own.between > 0.0 && own.data > 1.0)
            .map(|own| self.independent(own))
            .fold(self.members, f64::min)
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
