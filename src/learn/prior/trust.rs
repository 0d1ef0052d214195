//! How far to trust the prior, learned from the counts.
//!
//! Each family of the [hierarchy](super::hierarchy) has a concentration κ, and a root family a
//! shape too: the power of a guess, or the size of a leak. All are drawn from the Dirichlet-multinomial likelihood. Rows pass
//! their counts to their parent as the expected number of tables in a Chinese restaurant, which is
//! an approximation: the parent is not integrated out exactly.

use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Prior;
use super::dirichlet::{draw_unstuck, ln_rising};
use super::hierarchy::{Clan, Family, Hierarchy, Kind, Node};
use crate::learn::random::{Rng, choose, slice_sample, softmax};

/// How far a Dirichlet's counts are to be believed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    /// They stand.
    #[default]
    Stated,
    /// They are a guess, and how many steps it is worth is learned.
    Learned,
    /// They come from another experiment, and stand unless this one's data contradict them.
    Carried,
}

/// The values of κ, in steps, each with its prior weight. Infinity stands for the counts as they were given.
const CONCENTRATIONS: [(f64, f64); 10] = [
    (0.25, 0.04),
    (0.6, 0.1),
    (1.5, 0.16),
    (4.0, 0.18),
    (10.0, 0.18),
    (25.0, 0.14),
    (60.0, 0.1),
    (250.0, 0.06),
    (2_000.0, 0.04),
    (f64::INFINITY, 0.0),
];
const AS_GIVEN: usize = CONCENTRATIONS.len() - 1;
/// A table's guess is raised to a power that is uniform over this range. Below 1, that undoes a designer's
/// overconfidence. It is on no grid, since the sampled states would hold a chain on one point of it for good.
const POWERS: Range<f64> = 0.1..1.1;
/// The share of a row that its leak takes. The first is for a designer who overlooked nothing.
const LEAKS: [(f64, f64); 5] = [(1e-6, 0.88), (0.01, 0.03), (0.03, 0.03), (0.1, 0.04), (0.25, 0.02)];
/// The prior odds that flat counts are meant, and that counts carried over still hold.
const FLAT_ODDS: f64 = 1_000.0;
const CARRIED_ODDS: f64 = 20.0;
/// A family takes after the others of its clan by a Pólya urn, in which the hyperprior weighs as much as this many.
const OWN_MIND: f64 = 2.0;

/// One chain's draw of the hyperparameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hyperparameters {
    /// For each family, the places of its concentration and of a leak's size on their grids.
    levels: Vec<[u8; 2]>,
    /// For each clan, the power of its guess.
    powers: Vec<f64>,
    /// The prior counts of the rows and the parents. A child's are as its parent last gave them.
    counts: Vec<f64>,
}

/// One node's counts, ready to be scored under each value of a hyperparameter.
struct Sample {
    node: usize,
    /// The components that have counts, each with its count and its expected share.
    seen: Vec<(usize, f64, f64)>,
    total: f64,
    /// What the knowledge of its parent is worth, in counts.
    backing: f64,
}

impl Hyperparameters {
    /// A draw from the hyperprior, in which flat counts have an even chance of being doubted.
    pub fn draw(prior: &Prior, rng: &mut Rng) -> Self {
        let hierarchy = prior.hierarchy();
        let mut counts = prior.counts().to_vec();
        counts.resize(hierarchy.guess.len(), 0.0);
        let power = |clan: &Clan| if clan.is_uneven { rng.random_range(POWERS) } else { 1.0 };
        let mut drawn = Self { levels: Vec::new(), powers: hierarchy.clans.iter().map(power).collect(), counts };
        let [doubted, open]: [bool; 2] = rng.random();
        for family in &hierarchy.families {
            let concentration = match as_given(family) > 0.0 && !doubted {
                true => AS_GIVEN,
                // Chains that begin at the ends of the grid stick: with no structure, or with the first that they meet.
                false => rng.random_range(2..=4),
            };
            let leak = if family.kind == Kind::Leak && open { rng.random_range(0..LEAKS.len()) } else { 0 };
            drawn.levels.push([concentration as u8, leak as u8]);
        }
        drawn.recentre(prior, &vec![0.0; prior.counts().len()]);
        drawn
    }

    /// The counts of each row's Dirichlet, given the counts of the data. With an `rng` the parents
    /// are drawn, and otherwise they are at their means.
    pub fn posterior(&self, prior: &Prior, data: &[f64], rng: Option<&mut Rng>) -> Vec<f64> {
        let mut counts = self.pooled(prior, data, rng);
        counts.truncate(data.len());
        counts.iter_mut().zip(data).for_each(|(count, data)| *count += data);
        counts
    }

    /// Whether most flat counts have been found to say too much.
    pub fn doubts_flat(&self, prior: &Prior) -> bool {
        let families = prior.hierarchy().families.iter().zip(&self.levels);
        let flat = families.filter(|(family, _)| family.kind == Kind::Flat && family.rows);
        flat.map(|(family, levels)| family.nodes.len() as i64 * if usize::from(levels[0]) == AS_GIVEN { -1 } else { 1 })
            .sum::<i64>()
            > 0
    }

    /// The first component of each leak whose family is taken to have overlooked something.
    pub fn open_leaks<'a>(&'a self, prior: &'a Prior) -> impl Iterator<Item = usize> + 'a {
        let Hierarchy { nodes, families, .. } = prior.hierarchy();
        let leaks = nodes.iter().filter(|node| families[node.family].kind == Kind::Leak && families[node.family].rows);
        let root = move |node: &'a Node| node.parent.map_or(node, |parent| &nodes[parent]);
        leaks.filter(move |node| self.levels[root(node).family][1] > 0).map(|node| node.components.start)
    }

    /// The prior counts, with each child's following its parent.
    fn pooled(&self, prior: &Prior, data: &[f64], rng: Option<&mut Rng>) -> Vec<f64> {
        let (hierarchy, mut counts) = (prior.hierarchy(), self.counts.clone());
        let rows = data.len();
        if counts.len() == rows {
            return counts;
        }
        let mut parents = self.tables(hierarchy, data);
        parents.iter_mut().zip(&counts[rows..]).for_each(|(tables, count)| *tables += count);
        let groups = hierarchy.nodes.iter().filter(|node| node.components.start >= rows);
        let groups = groups.map(|node| node.components.start - rows..node.components.end - rows);
        match rng {
            Some(rng) => parents = draw_unstuck(groups, &parents, rng),
            None => groups.for_each(|group| {
                let scale = parents[group.clone()].iter().sum::<f64>().recip();
                parents[group].iter_mut().for_each(|count| *count *= scale);
            }),
        }
        for (node, concentration) in self.children(hierarchy) {
            node.components
                .clone()
                .for_each(|at| counts[at] = concentration * parents[hierarchy.above[at] as usize - rows]);
        }
        counts
    }

    /// Each row that follows a parent, with its κ.
    fn children<'a>(&'a self, hierarchy: &'a Hierarchy) -> impl Iterator<Item = (&'a Node, f64)> {
        hierarchy.nodes.iter().filter_map(|node| {
            let concentration = CONCENTRATIONS[usize::from(self.levels[node.family][0])].0;
            (node.parent.is_some() && concentration.is_finite()).then_some((node, concentration))
        })
    }

    /// The counts that the rows pass to the parents' components.
    fn tables(&self, hierarchy: &Hierarchy, data: &[f64]) -> Vec<f64> {
        let mut passed = vec![0.0; self.counts.len() - data.len()];
        for at in self.children(hierarchy).flat_map(|(node, _)| node.components.clone()) {
            passed[hierarchy.above[at] as usize - data.len()] += tables(data[at], self.counts[at]);
        }
        passed
    }

    /// Draws every family's hyperparameters anew, given the counts of the data.
    pub fn resample(&mut self, prior: &Prior, data: &[f64], rng: &mut Rng) {
        let hierarchy = prior.hierarchy();
        let mut urns = vec![[[0.0; CONCENTRATIONS.len()]; 2]; hierarchy.clans.len()];
        for (family, levels) in hierarchy.families.iter().zip(&self.levels) {
            (0..2).for_each(|which| urns[family.clan][which][usize::from(levels[which])] += 1.0);
        }
        let passed = self.tables(hierarchy, data);
        let samples: Vec<_> =
            hierarchy.families.iter().map(|family| self.samples(hierarchy, family, data, &passed)).collect();
        for (at, (family, samples)) in hierarchy.families.iter().zip(&samples).enumerate() {
            for which in 0..if family.root && family.kind == Kind::Leak { 2 } else { 1 } {
                let urn = &mut urns[family.clan][which];
                urn[usize::from(self.levels[at][which])] -= 1.0;
                let grid = if which == 0 { &CONCENTRATIONS[..] } else { &LEAKS };
                let weight = |level: usize| match (which, level) {
                    (0, AS_GIVEN) => as_given(family),
                    _ => grid[level].1,
                };
                let total: f64 = (0..grid.len()).map(weight).sum();
                let ln_posterior = |level: usize| {
                    let weight = OWN_MIND * weight(level) / total + urn[level];
                    let mut levels = self.levels[at];
                    levels[which] = level as u8;
                    let power = self.powers[family.clan];
                    if weight > 0.0 {
                        weight.ln() + likelihood(prior, family, (levels, power), samples)
                    } else {
                        f64::MIN
                    }
                };
                let logs: Vec<f64> = (0..grid.len()).map(ln_posterior).collect();
                let level = choose(&softmax(logs.iter().copied()), rng.random()).unwrap_or(0);
                (self.levels[at][which], urn[level]) = (level as u8, urn[level] + 1.0);
            }
        }
        for (clan, power) in hierarchy.clans.iter().zip(&mut self.powers).filter(|own| own.0.is_uneven) {
            let of_family =
                |at: usize, power| likelihood(prior, &hierarchy.families[at], (self.levels[at], power), &samples[at]);
            *power =
                slice_sample(*power, POWERS, |power| clan.families.iter().map(|&at| of_family(at, power)).sum(), rng);
        }
        self.recentre(prior, data);
    }

    /// Sets the prior counts from the hyperparameters, given the counts of the data.
    fn recentre(&mut self, prior: &Prior, data: &[f64]) {
        (0..prior.hierarchy().families.len()).for_each(|family| self.centre(prior, family));
        self.counts = self.pooled(prior, data, None);
    }

    /// A child is scored against what its siblings alone say of their parent.
    fn samples(&self, hierarchy: &Hierarchy, family: &Family, data: &[f64], passed: &[f64]) -> Vec<Sample> {
        let sample = |&at: &usize| {
            let node = &hierarchy.nodes[at];
            let count = |component: usize| if family.rows { data[component] } else { passed[component - data.len()] };
            let counted = node.components.clone().filter(|&component| count(component) > 1e-6);
            let mut seen: Vec<_> = counted.map(|component| (component, count(component), 0.0)).collect();
            let mut backing = f64::INFINITY;
            if node.parent.is_some() && !seen.is_empty() {
                let follows = usize::from(self.levels[node.family][0]) != AS_GIVEN;
                let others = |component: usize| {
                    let at = hierarchy.above[component] as usize;
                    let own = if follows { tables(data[component], self.counts[component]) } else { 0.0 };
                    self.counts[at] + (passed[at - data.len()] - own).max(0.0)
                };
                backing = node.components.clone().map(others).sum();
                seen.iter_mut().for_each(|seen| seen.2 = others(seen.0) / backing);
            }
            (!seen.is_empty()).then(|| Sample { node: at, total: seen.iter().map(|seen| seen.1).sum(), seen, backing })
        };
        family.nodes.iter().filter_map(sample).collect()
    }

    /// Sets the prior counts of a family that follows no parent.
    fn centre(&mut self, prior: &Prior, at: usize) {
        let (hierarchy, levels) = (prior.hierarchy(), self.levels[at]);
        let family = &hierarchy.families[at];
        for node in family.nodes.iter().map(|&node| &hierarchy.nodes[node]) {
            if family.root || usize::from(levels[0]) == AS_GIVEN {
                let (_, count) = centred(prior, family, (levels, self.powers[family.clan]), node);
                node.components.clone().for_each(|component| self.counts[component] = count(component));
            }
        }
    }
}

/// The expected number of tables at which `count` customers sit, where the prior count is `a`: Σ a / (a + i).
#[inline]
pub fn tables(count: f64, a: f64) -> f64 {
    if count <= 1.0 { count } else { 1.0 + a * ((a + count - 0.5) / (a + 0.5)).ln() }
}

/// The prior odds that a family's counts stand as they were given.
fn as_given(family: &Family) -> f64 {
    match family.kind {
        Kind::Flat if family.rows => FLAT_ODDS,
        Kind::Carried => CARRIED_ODDS,
        _ => 0.0,
    }
}

/// The total of a node's prior counts where it follows no parent, and each component's.
fn centred<'a>(
    prior: &'a Prior,
    family: &Family,
    (levels, power): ([u8; 2], f64),
    node: &Node,
) -> (f64, impl Fn(usize) -> f64 + 'a) {
    let (guess, components) = (&prior.hierarchy().guess, node.components.clone());
    let given = || prior.counts()[components.clone()].iter().sum::<f64>();
    let concentration = CONCENTRATIONS[usize::from(levels[0])].0;
    let (total, shape) = match family.kind {
        _ if concentration.is_infinite() => (given(), 1.0),
        Kind::Carried => (concentration.min(given()), power),
        Kind::Leak => (concentration, LEAKS[usize::from(levels[1])].0),
        Kind::Guess | Kind::Flat => (concentration, power),
    };
    let (is_leak, first, others) = (family.kind == Kind::Leak, components.start, components.len() as f64 - 1.0);
    let weight = move |component: usize| match is_leak {
        true if component == first => 1.0 - shape,
        true => shape / others,
        false if shape == 1.0 => guess[component],
        false => guess[component].powf(shape),
    };
    let scale = if is_leak || shape == 1.0 { total } else { total / components.map(weight).sum::<f64>() };
    (total, move |component| scale * weight(component))
}

/// The log of the Dirichlet-multinomial likelihood of a family's counts.
fn likelihood(prior: &Prior, family: &Family, levels: ([u8; 2], f64), samples: &[Sample]) -> f64 {
    let concentration = CONCENTRATIONS[usize::from(levels.0[0])].0;
    let of_sample = |sample: &Sample| -> f64 {
        if family.root || concentration.is_infinite() {
            let (total, count) = centred(prior, family, levels, &prior.hierarchy().nodes[sample.node]);
            let each = sample.seen.iter().map(|&(component, seen, _)| ln_rising(count(component), seen));
            return each.sum::<f64>() - ln_rising(total, sample.total);
        }
        // The Dirichlet with the variance of a row about an uncertain parent.
        let total = concentration * sample.backing / (concentration + sample.backing + 1.0);
        sample.seen.iter().map(|&(_, seen, share)| ln_rising(total * share, seen)).sum::<f64>()
            - ln_rising(total, sample.total)
    };
    samples.iter().map(of_sample).sum()
}
