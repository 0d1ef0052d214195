//! Sondik's one-pass algorithm.
//!
//! Around a belief lies a region in which every action keeps its best plan, and the same action wins.
//! Linear programs find that region's borders, and a step over each leads to the next region. The regions
//! are far smaller than those of the vectors, so there are very many.

use foldhash::HashSet;

use super::backup::{Backup, OVERSTEP};
use super::game::Game;
use super::prune::Pruner;
use super::region::between;
use crate::solve::simd::dot;
use crate::solve::{Graph, Stopped};

/// The most regions that are remembered.
const MOST_REGIONS: usize = 2_000_000;

pub fn vectors(backup: &Backup, pruner: &Pruner) -> Result<Graph, Stopped> {
    let (states, mut game, mut set) = (backup.states(), Game::default(), backup.empty_set());
    let (mut seeds, mut regions, mut found) = (vec![backup.seed()], HashSet::default(), HashSet::default());
    while let Some(seed) = seeds.pop() {
        let plans = backup.plans(&seed);
        if !regions.insert(plans.clone()) {
            continue;
        } else if regions.len() > MOST_REGIONS {
            return Err(Stopped::MemoryLimit);
        } else if found.insert(plans[0].clone()) {
            backup.add(&plans[0], &mut set);
        }
        // The belief deepest inside some borders is where the zero vector most beats their negatives.
        // The simplex's own are among them, to keep clear of the ties on its faces.
        let borders = backup.borders(&plans, plans.len());
        let faces = (0..states * states).map(|at| f64::from(at % states == at / states));
        let mut rivals = Vec::from_iter(borders.iter().flatten().copied().chain(faces).map(|entry| -entry));
        let zero = vec![0.0; states];
        let inside = game.margin(&zero, &rivals).witness;
        for (number, border) in borders.iter().enumerate() {
            pruner.check_time()?;
            let flip = |rivals: &mut [f64]| rivals[number * states..][..states].iter_mut().for_each(|h| *h = -*h);
            flip(&mut rivals);
            let beyond = game.margin(&zero, &rivals);
            flip(&mut rivals);
            // If some belief breaks this border alone, the way to it leaves the region through this one.
            if beyond.at_least > 0.0 {
                let (here, there) = (dot(border, &inside), dot(border, &beyond.witness));
                seeds.push(between(&inside, &beyond.witness, ((here + OVERSTEP) / (here - there)).clamp(0.0, 1.0)));
            }
        }
    }
    Ok(set)
}
