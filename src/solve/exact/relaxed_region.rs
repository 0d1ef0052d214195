//! Cheng's relaxed region algorithm.
//!
//! It drops Sondik's borders for the plans of actions that do not win. That leaves one region for each
//! vector, which holds all beliefs where that vector is best, and perhaps more. If so, a better vector shows
//! at some vertex, and cuts the region down. The search goes on from beyond the faces of what is left.

use foldhash::HashSet;

use super::backup::{Backup, OVERSTEP, Plan};
use super::prune::Pruner;
use super::region::{Region, Vertex, between};
use crate::solve::simd::add_scaled;
use crate::solve::{Graph, Stopped};

pub fn vectors(backup: &Backup, pruner: &Pruner) -> Result<Graph, Stopped> {
    let (states, mut set) = (backup.states(), backup.empty_set());
    let (mut waiting, mut found) = (Vec::new(), HashSet::default());
    let mut note =
        |plans: Vec<Plan>, waiting: &mut Vec<_>| waiting.extend(found.insert(plans[0].clone()).then_some(plans));
    note(backup.plans(&backup.seed()), &mut waiting);
    while let Some(plans) = waiting.pop() {
        if set.room() == 0 {
            return Err(Stopped::MemoryLimit);
        }
        backup.add(&plans[0], &mut set);
        let mut region = Region::new(states, backup.borders(&plans, 1), pruner)?;
        backup.trim(&mut region, &backup.vector(&plans[0]), pruner, |_| {})?;
        let Some(middle) = centre(region.vertices.iter()) else { continue };
        for border in states..region.borders {
            let face = centre(region.vertices.iter().filter(|vertex| vertex.borders.contains(&border)));
            let beyond = face.map(|face| between(&face, &middle, -OVERSTEP));
            if let Some(belief) = beyond.filter(|belief| belief.iter().all(|&p| p > 0.0)) {
                note(backup.plans(&belief), &mut waiting);
            }
        }
    }
    Ok(set)
}

fn centre<'v>(vertices: impl Iterator<Item = &'v Vertex> + Clone) -> Option<Vec<f64>> {
    let (mut sum, count) = (vec![0.0; vertices.clone().next()?.belief.len()], vertices.clone().count());
    vertices.for_each(|vertex| add_scaled(&mut sum, (count as f64).recip(), &vertex.belief));
    Some(sum)
}
