//! Sufficient statistics: the count of each component, added up newest first so that older ones can fade.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::learn::prior::{Prior, product};
use crate::learn::random::{Chooser, Rng};

/// The counts of some steps, for the components that they touched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts(pub Vec<(u32, f64)>);

/// Counts in the making. Each new count shrinks the *older* counts of its own Dirichlet by the
/// decay, which is why they are added from the newest to the oldest.
#[derive(Clone)]
pub struct Statistics<'a> {
    prior: &'a Prior,
    /// 1 − decay.
    fade: f64,
    /// What the next, older count of each Dirichlet is worth.
    worth: Vec<f64>,
    /// Whether every count is still worth 1, and always will be unless some are forgotten.
    plain: bool,
    pub counts: Vec<f64>,
    chooser: Chooser,
}

impl<'a> Statistics<'a> {
    pub fn new(prior: &'a Prior, decay: Option<f64>) -> Self {
        let (worth, counts) = (vec![1.0; prior.dirichlets().len()], vec![0.0; prior.counts().len()]);
        Self {
            prior,
            fade: 1.0 - decay.unwrap_or(1.0),
            worth,
            plain: decay.is_none_or(|decay| decay == 1.0),
            counts,
            chooser: Chooser::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, component: u32, mass: f64) {
        if self.plain {
            self.counts[component as usize] += mass;
            return;
        }
        let worth = &mut self.worth[self.prior.owner(component as usize)];
        self.counts[component as usize] += mass * *worth;
        if self.fade > 0.0 {
            // Subnormal numbers are slow, and worth nothing.
            *worth = if *worth > 1e-30 { *worth * (1.0 - self.fade * mass) } else { 0.0 };
        }
    }

    /// Counts a cell for one combination of components that leads to it, drawn by θ.
    #[inline(always)]
    pub fn draw(&mut self, cell: usize, mass: f64, theta: &[f64], rng: &mut Rng) {
        let mut terms = self.prior.terms(cell);
        let chosen = match terms.len() {
            0 => return,
            1 => 0,
            _ => self.chooser.choose(terms.clone().map(|term| product(term, theta) as f32), rng.random()).unwrap_or(0),
        };
        for &component in terms.nth(chosen).unwrap_or_default() {
            self.add(component, mass);
        }
    }

    /// Shares a cell's count among the combinations of components that lead to it, by θ.
    pub fn share(&mut self, cell: usize, mass: f64, theta: &[f64]) {
        shares(self.prior, cell, theta).for_each(|(component, share)| self.add(component, mass * share));
    }

    /// Adds counts that were tallied by themselves, and are older than all so far.
    pub fn add_older(&mut self, older: &Counts) {
        let owner = |count: &(u32, f64)| self.prior.owner(count.0 as usize);
        for same in older.0.chunk_by(|a, b| owner(a) == owner(b)) {
            let worth = &mut self.worth[owner(&same[0])];
            same.iter().for_each(|&(component, count)| self.counts[component as usize] += count * *worth);
            // Faded counts sum to (1 − w) / fade, where w is the worth that they leave.
            *worth *= (1.0 - self.fade * same.iter().map(|count| count.1).sum::<f64>()).max(0.0);
        }
    }

    /// From here back, a Dirichlet's counts no longer hold.
    pub fn forget(&mut self, dirichlet: usize) {
        (self.worth[dirichlet], self.plain) = (0.0, false);
    }

    /// Undoes [`Statistics::forget`], for counts that begin again from the newest. Fading ones never do.
    pub fn recall(&mut self) {
        if self.fade == 0.0 && !std::mem::replace(&mut self.plain, true) {
            self.worth.fill(1.0);
        }
    }

    /// Hands the counts so far over. Those to come are older still, and go on fading.
    pub fn take(&mut self) -> Vec<f64> {
        std::mem::replace(&mut self.counts, vec![0.0; self.prior.counts().len()])
    }

    pub fn sparse(&self) -> Counts {
        let touched = self.counts.iter().enumerate().filter(|(_, count)| **count > 0.0);
        Counts(touched.map(|(component, &count)| (component as u32, count)).collect())
    }

    /// The counts with the prior's added.
    pub fn posterior(mut self) -> Vec<f64> {
        self.counts.iter_mut().zip(self.prior.counts()).for_each(|(count, prior)| *count += prior);
        self.counts
    }
}

/// The expected count of each component, given that a cell came about.
pub fn shares<'a>(prior: &'a Prior, cell: usize, theta: &'a [f64]) -> impl Iterator<Item = (u32, f64)> + 'a {
    let chance = prior.chance(cell, theta).unwrap_or(1.0).max(f64::MIN_POSITIVE);
    prior.terms(cell).flat_map(move |term| {
        let share = product(term, theta) / chance;
        term.iter().map(move |&component| (component, share))
    })
}
