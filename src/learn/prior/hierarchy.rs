//! Which Dirichlets lend each other strength, and which share hyperparameters.
//!
//! A row whose trust is learned is Dir(κ₁ φ). Its *parent* φ is shared by one state's rows that
//! have the same guess, as a sensor's usually do across actions, and is Dir(κ₀ m). A row with no
//! such siblings is Dir(κ m). The base m is the guess, reshaped. Each κ belongs to a *family*: the
//! rows, or the parents, of one action's table, or one state's moves about their parent.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::{Dirichlet, Prior, RowKey, Trust};

/// The steps that a guess, or a parent, is taken to be worth when it only has to tell one mode from another.
const NAMING_STRENGTH: f64 = 2.0;

/// What a family's Dirichlets are, which decides its hyperprior.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Guess,
    /// Equal counts of at most 1 on three or more outcomes, which are a way of saying that nothing is known.
    Flat,
    Carried,
    Leak,
}

/// A row's Dirichlet, or a parent. Parents' components are numbered on from the rows'.
#[derive(Debug)]
pub struct Node {
    pub components: Range<usize>,
    pub parent: Option<usize>,
    pub family: usize,
}

#[derive(Debug)]
pub struct Family {
    pub kind: Kind,
    pub nodes: Vec<usize>,
    /// Whether its nodes are rows, rather than parents.
    pub rows: bool,
    /// Whether its nodes are centred on the guess, rather than on a parent.
    pub root: bool,
    pub clan: usize,
}

/// Families that differ in their action alone. They tend to have the same κ, and share one power.
#[derive(Clone, Debug, Default)]
pub struct Clan {
    pub families: Vec<usize>,
    /// Whether any is centred on a guess that a power would change.
    pub is_uneven: bool,
}

#[derive(Debug, Default)]
pub struct Hierarchy {
    /// Dirichlets whose counts stand have no node.
    pub nodes: Vec<Node>,
    pub families: Vec<Family>,
    pub clans: Vec<Clan>,
    /// The guess at each component of the rows and the parents.
    pub guess: Vec<f64>,
    /// For each component of a row that has a parent, the parent's component for the same outcome.
    pub above: Vec<u32>,
    /// For each component of the rows, what a row's say in the naming of states is worth. See [`Hierarchy::preference`].
    preference: Vec<f32>,
}

/// A Dirichlet on its way to becoming a node.
struct Member {
    dirichlet: usize,
    kind: Kind,
    /// 0 for transitions, 1 for observations, 2 for anything else.
    table: u8,
    /// What sets its family apart within its table, which is mostly the action.
    scope: usize,
    state: usize,
    /// Equal for siblings.
    likeness: Option<u64>,
    /// Its components, in order of outcome. Siblings may list theirs in any order.
    ordered: Vec<usize>,
}

impl Hierarchy {
    pub fn new(prior: &Prior) -> Self {
        let members = members(prior);
        let mut siblings = HashMap::<u64, (usize, Option<usize>)>::default();
        members.iter().filter_map(|member| member.likeness).for_each(|like| siblings.entry(like).or_default().0 += 1);

        let mut hierarchy =
            Self { guess: prior.normalised(prior.counts()), above: vec![0; prior.counts().len()], ..Self::default() };
        let mut weights = prior.counts().to_vec();
        let (mut families, mut clans) = (HashMap::default(), HashMap::default());
        let mut add = |hierarchy: &mut Self, member: &Member, components, parent: Option<usize>, rows| {
            let (kind, root, next) = (member.kind, parent.is_none(), clans.len());
            let clan = *clans.entry((kind, member.table, rows, root)).or_insert(next);
            // Whether a move depends on the action is a matter of the state: a goal restarts whatever is done in it.
            let by_state = !root && member.table == 0 && kind != Kind::Leak;
            let family =
                *families.entry((clan, if by_state { member.state } else { member.scope })).or_insert_with(|| {
                    hierarchy.families.push(Family { kind, nodes: Vec::new(), rows, root, clan });
                    hierarchy.families.len() - 1
                });
            hierarchy.families[family].nodes.push(hierarchy.nodes.len());
            hierarchy.nodes.push(Node { components, parent, family });
            hierarchy.nodes.len() - 1
        };
        for member in &members {
            let group = prior.group(member.dirichlet);
            let shared = member.likeness.and_then(|like| siblings.get_mut(&like)).filter(|shared| shared.0 > 1);
            let share = shared.as_ref().map_or(1.0, |shared| 1.0 / shared.0 as f64);
            let parent = shared.map(|shared| {
                *shared.1.get_or_insert_with(|| {
                    let first = hierarchy.guess.len();
                    member.ordered.iter().for_each(|&component| hierarchy.guess.push(hierarchy.guess[component]));
                    add(&mut hierarchy, member, first..first + group.len(), None, false)
                })
            });
            add(&mut hierarchy, member, group.clone(), parent, true);
            let above = parent.map_or(0..0, |parent| hierarchy.nodes[parent].components.clone());
            member.ordered.iter().zip(above).for_each(|(&component, above)| hierarchy.above[component] = above as u32);
            group.for_each(|component| weights[component] = NAMING_STRENGTH * share * hierarchy.guess[component]);
        }
        for group in prior.groups() {
            let flat = weights[group.clone()].iter().copied().fold(1.0, f64::min);
            hierarchy.preference.extend(weights[group].iter().map(|weight| (weight - flat) as f32));
        }
        Self { clans: hierarchy.clans(clans.len()), ..hierarchy }
    }

    fn clans(&self, count: usize) -> Vec<Clan> {
        let mut clans = vec![Clan::default(); count];
        let is_uneven = |node: &usize| {
            let guess = &self.guess[self.nodes[*node].components.clone()];
            guess.iter().any(|p| (p - guess[0]).abs() > 1e-6)
        };
        for (at, family) in self.families.iter().enumerate() {
            let clan = &mut clans[family.clan];
            clan.families.push(at);
            clan.is_uneven |= family.root && family.kind == Kind::Guess && family.nodes.iter().any(is_uneven);
        }
        clans
    }

    /// What the prior says for θ, in nats: Σ α ln θ, without the flat part of α.
    ///
    /// Between two namings of the same states this is the log of the prior odds. The flat part
    /// would only charge for rare outcomes, and so rank a model that merges states above one that predicts better.
    pub fn preference(&self, theta: &[f64]) -> f64 {
        /// A row that has left its guess is charged for that once, not by how far it has gone.
        const LEAST: f64 = 1e-3;
        let terms = self.preference.iter().zip(theta).zip(&self.guess).filter(|term| *term.0.0 > 0.0);
        terms.map(|((&weight, p), guess)| f64::from(weight) * p.max(LEAST * guess).ln()).sum()
    }
}

fn members(prior: &Prior) -> Vec<Member> {
    // Each Dirichlet's first row, and whether it is that row's alone.
    let mut homes: Vec<Option<(RowKey, &[u32], bool)>> = vec![None; prior.dirichlets().len()];
    for row in prior.rows() {
        for &factor in &row.factors {
            let first = (row.key, &row.outcomes[..], row.factors.len() == 1);
            homes[factor] = Some(homes[factor].map_or(first, |(key, outcomes, _)| (key, outcomes, false)));
        }
    }
    prior.leaks().iter().for_each(|leak| homes[leak.dirichlet] = Some((leak.key, &leak.outcomes, true)));

    let member = |(at, dirichlet): (usize, &Dirichlet)| {
        let kind = match dirichlet.trust {
            _ if at >= prior.given() + prior.leaks().len() => return None,
            _ if at >= prior.given() => Kind::Leak,
            _ if dirichlet.counts.len() == 1 => return None,
            Trust::Learned => Kind::Guess,
            Trust::Carried => Kind::Carried,
            Trust::Stated => is_flat(&dirichlet.counts).then_some(Kind::Flat)?,
        };
        let (table, action, state) = match homes[at].map(|home| home.0) {
            Some(RowKey::Transition(action, state)) => (0, action.0, state.0),
            Some(RowKey::Observation(action, state)) => (1, action.0, state.0),
            Some(RowKey::Start) | None => (2, 0, 0),
        };
        let mut ordered: Vec<usize> = prior.group(at).collect();
        let likeness = match (kind, homes[at]) {
            (Kind::Carried, _) | (_, None | Some((_, _, false))) => None,
            (_, Some((_, outcomes, true))) => {
                let mut hasher = FixedState::default().build_hasher();
                // A leak's first component has no outcome.
                let first = prior.group(at).end - outcomes.len();
                let outcome = |component: usize| component.checked_sub(first).map(|at| outcomes[at]);
                let count = |component: usize| (prior.counts()[component] as f32).to_bits();
                ordered.sort_by_key(|&component| (std::cmp::Reverse(count(component)), outcome(component)));
                // Moves are alike by rank, as when a floor is as slippery whichever way one leaves it.
                let by_rank = table == 0 && kind == Kind::Guess && count(ordered[0]) != count(ordered[1]);
                (kind, table, state).hash(&mut hasher);
                ordered.iter().for_each(|&own| (outcome(own).filter(|_| !by_rank), count(own)).hash(&mut hasher));
                Some(hasher.finish())
            }
        };
        // What carried over gives way one Dirichlet at a time, since a new world may differ in just one.
        let scope = if kind == Kind::Carried { at } else { action as usize };
        Some(Member { dirichlet: at, kind, table, scope, state: state as usize, likeness, ordered })
    };
    prior.dirichlets().iter().enumerate().filter_map(member).collect()
}

fn is_flat(counts: &[f64]) -> bool {
    let (size, each) = (counts.len() as f64, counts[0]);
    size > 2.0 && each <= 1.0 && size * each > 1.0 && counts.iter().all(|&count| count == each)
}
