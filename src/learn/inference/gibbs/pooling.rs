//! How far units' probabilities are from the fleet's.
//!
//! A unit's θ for one Dirichlet is Dir(κ φ), where φ is the fleet's. Each unit has its own κ, from a grid
//! whose last value makes it exactly the fleet. The share of units at each value is learned for each
//! Dirichlet, by EM. So one model serves a fleet with one worn wheel, and users who all differ.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::learn::data::Counts;
use crate::learn::prior::dirichlet::{self, ln_rising};
use crate::learn::prior::{Hyperparameters, Prior, tables};
use crate::learn::random::{Rng, choose, softmax};

/// The values of κ, in steps, each with its prior share of the units.
const CONCENTRATIONS: [(f64, f64); 6] =
    [(1.5, 0.02), (6.0, 0.04), (25.0, 0.05), (100.0, 0.05), (400.0, 0.04), (f64::INFINITY, 0.8)];
/// The units that the prior shares are worth, and that all Dirichlets' together are worth to each.
const BACKING: f64 = 2.0;
const ITERATIONS: usize = 6;

type Shares = [f64; CONCENTRATIONS.len()];
/// The counts of one unit for one Dirichlet.
type Sample = [(u32, f64)];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pooling {
    /// φ, for all components.
    pub fleet: Vec<f64>,
    /// For each of the user's Dirichlets.
    shares: Vec<Shares>,
    /// For each component, φ over what it would be if all units were alike.
    pub tilt: Vec<f64>,
    /// For each of the user's Dirichlets, how much one over the strength of φ grows because units differ.
    pub doubt: Vec<f64>,
}

/// A unit's counts for each of the user's Dirichlets that it has touched.
pub fn samples<'a>(prior: &'a Prior, counts: &'a Counts) -> impl Iterator<Item = (usize, &'a Sample)> {
    let owner = |count: &(u32, f64)| prior.owner(count.0 as usize);
    counts
        .0
        .chunk_by(move |a, b| owner(a) == owner(b))
        .map(move |same| (owner(&same[0]), same))
        .filter(|own| own.0 < prior.given())
}

impl Pooling {
    /// Before any unit is known to differ from a fleet whose mean is θ.
    pub fn new(prior: &Prior, theta: &[f64]) -> Self {
        let shares = vec![CONCENTRATIONS.map(|own| own.1); prior.given()];
        Self { fleet: theta.to_vec(), shares, tilt: vec![1.0; theta.len()], doubt: vec![0.0; prior.given()] }
    }

    /// The chance of each κ given a unit's counts.
    fn responsibilities(&self, dirichlet: usize, sample: &Sample) -> Vec<f64> {
        let total: f64 = sample.iter().map(|count| count.1).sum();
        let each = || sample.iter().map(|&(at, count)| (self.fleet[at as usize].max(1e-12), count));
        softmax(
            CONCENTRATIONS
                .iter()
                .zip(self.shares[dirichlet])
                .map(|(&(concentration, _), share)| {
                    share.ln()
                        + match concentration.is_finite() {
                            true => {
                                each().map(|(p, count)| ln_rising(concentration * p, count)).sum::<f64>()
                                    - ln_rising(concentration, total)
                            }
                            false => each().map(|(p, count)| count * p.ln()).sum(),
                        }
                })
                .collect::<Vec<_>>()
                .into_iter(),
        )
    }

    /// Fits φ and the shares to the units' counts, and to the `common` ones of episodes that name no unit.
    pub fn fit(&mut self, prior: &Prior, trust: &Hyperparameters, units: &[&Counts], common: &Counts) {
        let mut all = vec![0.0; self.fleet.len()];
        units.iter().chain([&common]).flat_map(|counts| &counts.0).for_each(|&(at, count)| all[at as usize] += count);
        let (pooled, mut passed) = (trust.posterior(prior, &all, None), Vec::new());
        for _ in 0..ITERATIONS {
            let (mut seated, mut sums) = (all.clone(), vec![Shares::default(); self.shares.len()]);
            for (dirichlet, sample) in units.iter().flat_map(|counts| samples(prior, counts)) {
                let chances = self.responsibilities(dirichlet, sample);
                sums[dirichlet].iter_mut().zip(&chances).for_each(|(sum, chance)| *sum += chance);
                // A unit that goes its own way tells the fleet only of its tables in a Chinese restaurant.
                for (&(concentration, _), chance) in
                    CONCENTRATIONS.iter().zip(chances).filter(|own| own.0.0.is_finite())
                {
                    for &(at, count) in sample {
                        seated[at as usize] -=
                            chance * (count - tables(count, concentration * self.fleet[at as usize]));
                    }
                }
            }
            let backed = |sums: Shares, by: Shares| -> Shares {
                let total = sums.iter().sum::<f64>() + BACKING;
                std::array::from_fn(|at| (sums[at] + BACKING * by[at]) / total)
            };
            let overall: Shares =
                std::array::from_fn(|at| sums.iter().map(|own| own[at]).sum::<f64>() / sums.len() as f64);
            let overall = backed(overall, CONCENTRATIONS.map(|own| own.1));
            self.shares = sums.into_iter().map(|own| backed(own, overall)).collect();
            seated.iter_mut().for_each(|count| *count = count.max(0.0));
            passed = trust.posterior(prior, &seated, None);
            self.fleet = prior.normalised(&passed);
        }
        self.tilt = self
            .fleet
            .iter()
            .zip(prior.normalised(&pooled))
            .map(|(fleet, pooled)| fleet / pooled.max(1e-300))
            .collect();
        let weakness =
            |counts: &[f64], group: std::ops::Range<usize>| (counts[group].iter().sum::<f64>() + 1.0).recip();
        let doubt =
            |group: std::ops::Range<usize>| (weakness(&passed, group.clone()) - weakness(&pooled, group)).max(0.0);
        self.doubt = prior.groups().take(prior.given()).map(doubt).collect();
    }

    /// For each of a Dirichlet's components in a unit: its mean and its variance.
    pub fn moments(&self, prior: &Prior, dirichlet: usize, sample: &Sample) -> Vec<(f64, f64)> {
        let (chances, total) =
            (self.responsibilities(dirichlet, sample), sample.iter().map(|count| count.1).sum::<f64>());
        let of_component = |at: usize| {
            let (count, fleet) =
                (sample.iter().find(|own| own.0 as usize == at).map_or(0.0, |own| own.1), self.fleet[at]);
            let (mut mean, mut square) = (0.0, 0.0);
            for (&(concentration, _), chance) in CONCENTRATIONS.iter().zip(&chances) {
                let own = fleet + (count - total * fleet) / (concentration + total);
                (mean, square) =
                    (mean + chance * own, square + chance * own * (own + (1.0 - own) / (concentration + total + 1.0)));
            }
            (mean, (square - mean * mean).max(0.0))
        };
        prior.group(dirichlet).map(of_component).collect()
    }

    /// Draws a unit's κ for each of the user's Dirichlets.
    pub fn concentrations(&self, prior: &Prior, counts: &Counts, rng: &mut Rng) -> Vec<f64> {
        let mut touched = samples(prior, counts).peekable();
        let of_dirichlet = |(dirichlet, shares): (usize, &Shares)| {
            let chances = touched.next_if(|own| own.0 == dirichlet).map(|own| self.responsibilities(dirichlet, own.1));
            CONCENTRATIONS[choose(chances.as_deref().unwrap_or(shares), rng.random()).unwrap_or(0)].0
        };
        self.shares.iter().enumerate().map(of_dirichlet).collect()
    }

    /// Draws a unit's θ around a draw of the `fleet`'s.
    pub fn draw(&self, prior: &Prior, fleet: &[f64], counts: &Counts, rng: &mut Rng) -> Vec<f64> {
        let (mut theta, mut data) = (fleet.to_vec(), vec![0.0; fleet.len()]);
        counts.0.iter().for_each(|&(at, count)| data[at as usize] = count);
        let own = prior.groups().zip(self.concentrations(prior, counts, rng)).filter(|own| own.1.is_finite());
        for (group, concentration) in own {
            let counts: Vec<f64> = group.clone().map(|at| (concentration * fleet[at]).max(1e-9) + data[at]).collect();
            theta[group].copy_from_slice(&dirichlet::draw_unstuck(std::iter::once(0..counts.len()), &counts, rng));
        }
        theta
    }
}
