//! What the methods that search belief space share: the best vector at one belief, and where it stays best.
//!
//! A new vector is an action's reward plus one *term* for each observation. A term is a previous vector,
//! projected back through that action and observation.

use foldhash::HashSet;

use super::prune::Pruner;
use super::region::Region;
use crate::pomdp::Action;
use crate::solve::dynamics::Dynamics;
use crate::solve::graph::highest;
use crate::solve::simd::{add_product, add_scaled, dot, extent};
use crate::solve::{Graph, Stopped};

/// How far a search steps over a region's border. Thinner regions are left to linear support.
pub const OVERSTEP: f64 = 1e-7;

/// An action, and the number of the term that it takes for each observation that can follow it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    pub action: usize,
    terms: Vec<usize>,
}

/// One step's terms, of which every new vector is a sum.
pub struct Backup<'a> {
    dynamics: &'a Dynamics<'a>,
    /// By action: each possible observation, with its pruned projections.
    terms: Vec<Vec<(u32, Graph)>>,
    /// The most that pruning them can have cost at any belief.
    pub loss: f64,
}

impl<'a> Backup<'a> {
    pub fn new(dynamics: &'a Dynamics, previous: &Graph, pruner: &mut Pruner) -> Result<Self, Stopped> {
        let (mut terms, mut loss) = (Vec::new(), 0.0f64);
        for action in dynamics.model.spaces().actions.iter() {
            pruner.loss = 0.0;
            let pruned = |(observation, terms): (u32, Graph)| Ok((observation, pruner.prune(&terms)?.set));
            terms.push(projections(dynamics, previous, action).map(pruned).collect::<Result<_, _>>()?);
            loss = loss.max(pruner.loss);
        }
        Ok(Self { dynamics, terms, loss })
    }

    pub fn states(&self) -> usize {
        self.dynamics.blocks.states()
    }

    pub fn empty_set(&self) -> Graph {
        Graph::new(self.states(), self.dynamics.model.spaces().observations.count())
    }

    /// A belief that is unlikely to lie on a border, as the uniform one does in a symmetric model.
    pub fn seed(&self) -> Vec<f64> {
        let weights = Vec::from_iter((0..self.states()).map(|state| 2.0 + (state as f64 + 0.5).powi(2).sin()));
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }

    /// Each action's best plan at a belief, the best of all first.
    pub fn plans(&self, belief: &[f64]) -> Vec<Plan> {
        let best =
            |(_, terms): &(u32, Graph)| highest((0..terms.nodes()).map(|at| (at, dot(terms.vector(at), belief)))).0;
        let plan = |(action, terms): (usize, &Vec<_>)| Plan { action, terms: terms.iter().map(best).collect() };
        let mut plans = Vec::from_iter(self.terms.iter().enumerate().map(plan));
        let (first, _) = highest(plans.iter().map(|plan| (plan.action, dot(&self.vector(plan), belief))));
        plans.swap(0, first);
        plans
    }

    pub fn vector(&self, plan: &Plan) -> Vec<f64> {
        let mut vector = self.dynamics.model.expected_rewards(Action(plan.action as u32)).to_vec();
        self.choices(plan).for_each(|(_, terms, taken)| add_scaled(&mut vector, 1.0, terms.vector(taken)));
        vector
    }

    pub fn add(&self, plan: &Plan, set: &mut Graph) {
        let mut links = vec![0; set.fan_out()];
        self.choices(plan).for_each(|(observation, terms, taken)| links[observation] = terms.links(taken)[0]);
        set.push(Action(plan.action as u32), &links, &self.vector(plan));
    }

    /// The borders of where each of the first `fixed` of these plans is its action's best, and the
    /// first of them beats the others.
    pub fn borders(&self, plans: &[Plan], fixed: usize) -> Vec<Vec<f64>> {
        let (best, mut borders) = (self.vector(&plans[0]), Vec::<Vec<f64>>::new());
        let choices = plans[..fixed].iter().flat_map(|plan| self.choices(plan));
        let of_terms = choices.flat_map(|(_, terms, taken)| {
            (0..terms.nodes()).map(move |other| border(terms.vector(taken), terms.vector(other)))
        });
        for new in of_terms.chain(plans[1..].iter().map(|other| border(&best, &self.vector(other)))).flatten() {
            if !borders.iter().any(|old| old.iter().zip(&new).all(|(a, b)| (a - b).abs() < OVERSTEP / 100.0)) {
                borders.push(new);
            }
        }
        borders
    }

    /// Cuts a region down to where `vector` is best, with the vectors that beat it at the vertices. Those go
    /// to `found`. Returns the most by which it is still beaten.
    pub fn trim(
        &self,
        region: &mut Region,
        vector: &[f64],
        pruner: &Pruner,
        mut found: impl FnMut(Plan),
    ) -> Result<f64, Stopped> {
        let (mut shortfall, mut rivals) = (0.0f64, HashSet::default());
        while let Some(vertex) = region.vertices.iter_mut().find(|vertex| !vertex.is_checked) {
            pruner.check_time()?;
            vertex.is_checked = true;
            let plan = self.plans(&vertex.belief).swap_remove(0);
            let rival = self.vector(&plan);
            let lead = dot(&rival, &vertex.belief) - dot(vector, &vertex.belief);
            // Rounding can leave a vertex just beyond a rival that has already cut.
            if lead > pruner.tolerance && rivals.insert(plan.clone()) {
                border(vector, &rival).map_or(Ok(()), |border| region.cut(&border, pruner))?;
                found(plan);
            } else {
                shortfall = shortfall.max(lead);
            }
        }
        Ok(shortfall)
    }

    fn choices(&self, plan: &Plan) -> impl Iterator<Item = (usize, &Graph, usize)> {
        self.terms[plan.action].iter().zip(&plan.terms).map(|((seen, terms), &taken)| (*seen as usize, terms, taken))
    }
}

/// An h, with entries from −1 to 1, such that `vector` is at least `other` where h · b ≥ 0. `None` if
/// that is everywhere.
pub fn border(vector: &[f64], other: &[f64]) -> Option<Vec<f64>> {
    let lead = Vec::from_iter(vector.iter().zip(other).map(|(a, b)| a - b));
    let (low, high) = extent(&lead);
    (low < 0.0).then(|| lead.iter().map(|lead| lead / high.max(-low)).collect())
}

/// For each observation that can follow an action: γ Σ T(s, s′) O(s′, z) α(s′) for each previous α, whose
/// number is the one link.
pub fn projections(dynamics: &Dynamics, previous: &Graph, action: Action) -> impl Iterator<Item = (u32, Graph)> {
    let step = dynamics.step(0, action);
    let mut possible: Vec<u32> = step.likelihoods().map(|(strip, _)| strip.key).collect();
    possible.dedup();
    let (mut ahead, mut term) = (vec![0.0; previous.states()], vec![0.0; previous.states()]);
    possible.into_iter().map(move |observation| {
        let mut terms = Graph::new(previous.states(), 1);
        for node in 0..previous.nodes() {
            ahead.fill(0.0);
            for (strip, likelihoods) in step.likelihoods().filter(|(strip, _)| strip.key == observation) {
                add_product(&mut ahead[strip.states()], likelihoods, &previous.vector(node)[strip.states()]);
            }
            step.transitions.expect(&ahead, &mut term);
            term.iter_mut().for_each(|value| *value *= dynamics.model.discount());
            terms.push(action, &[node as u32], &term);
        }
        (observation, terms)
    })
}
