//! Forward filtering and backward sampling of hidden states.

use rand::RngExt;

use super::drift::Change;
use crate::learn::dynamics::{Dynamics, blank, condition, support};
use crate::learn::layout::{Arrival, Block};
use crate::learn::log::Percept;
use crate::learn::prior::{Prior, RowKey};
use crate::learn::random::{Chooser, Rng};
use crate::learn::stretch::{Move, Stretch};
use crate::learn::tally::Tally;
use crate::pomdp::{Element, Observation, State};

/// Walks stretches from the newest to the oldest under one θ. On passing a detected change it
/// takes up the probabilities that held before it.
pub struct Smoother<'a> {
    prior: &'a Prior,
    theta: Vec<f64>,
    dynamics: Dynamics,
    changes: &'a [Change],
    /// How many changes, from the oldest, are still ahead of the walk.
    unpassed: usize,
    /// The filtered belief at each position of the last stretch.
    beliefs: Vec<Block>,
    ahead: Vec<Block>,
    /// The states last sampled, by position.
    pub path: Vec<State>,
    chooser: Chooser,
}

impl<'a> Smoother<'a> {
    pub fn new(prior: &'a Prior, theta: &[f64], changes: &'a [Change]) -> Self {
        let (dynamics, ahead) = (Dynamics::new(prior, theta), blank(prior.layout().width()));
        let (beliefs, path, chooser) = (Vec::new(), Vec::new(), Chooser::default());
        Self { prior, theta: theta.to_vec(), dynamics, changes, unpassed: changes.len(), beliefs, ahead, path, chooser }
    }

    /// The log-likelihood of the stretches' percepts and answers.
    pub fn likelihood(mut self, stretches: &[&Stretch]) -> f64 {
        stretches.iter().map(|stretch| self.filter(stretch, true)).sum()
    }

    /// Adds the mean counts of `draws` sampled paths through each stretch.
    pub fn count(&mut self, stretches: &[&Stretch], draws: usize, tally: &mut Tally, rng: &mut Rng) {
        for stretch in stretches {
            self.filter_into(stretch, tally);
            for _ in 0..draws {
                self.sample(stretch, Some((tally, 1.0 / draws as f64)), rng);
            }
        }
    }

    /// Filters a stretch, and closes the tally to the Dirichlets that have changed since.
    fn filter_into(&mut self, stretch: &Stretch, tally: &mut Tally) {
        self.filter(stretch, true);
        self.changes[self.unpassed..].iter().flat_map(|change| &change.dirichlets).for_each(|&d| tally.forget(d));
    }

    /// Filters a stretch, with or without its answers, and returns its log-likelihood.
    pub fn filter(&mut self, stretch: &Stretch, with_answers: bool) -> f64 {
        self.pass_changes(stretch.key);
        let layout = self.prior.layout();
        let width = layout.width();
        let needed = (stretch.moves.len() + 1) * width;
        if self.beliefs.len() < needed {
            self.beliefs = blank(needed);
        }
        let mut evidence = stretch.evidence.iter().filter(|_| with_answers).peekable();
        // A logarithm for each step would take a fifth of the time, so likelihoods are multiplied while they fit.
        let (mut log_likelihood, mut likelihood) = (0.0, 1.0f64);
        for position in 0..=stretch.moves.len() {
            let (before, rest) = self.beliefs.split_at_mut(position * width);
            let belief = &mut rest[..width];
            let mut fit = 1.0;
            if position == 0 {
                self.dynamics.begin(layout, &stretch.origin, belief);
            } else {
                let (before, step) = (&before[before.len() - width..], &stretch.moves[position - 1]);
                fit = self.dynamics.advance(layout, before, step, &mut self.ahead, belief).likelihood();
            }
            if let Some((_, evidence)) = evidence.next_if(|known| known.0 == position) {
                fit *= condition(belief, evidence, false).likelihood();
            }
            if stretch.owns(position) {
                likelihood *= fit;
            }
            if likelihood < 1e-200 {
                log_likelihood += std::mem::replace(&mut likelihood, 1.0).ln();
            }
        }
        log_likelihood + likelihood.ln()
    }

    fn pass_changes(&mut self, key: u64) {
        let unpassed = self.changes[..self.unpassed].partition_point(|change| change.is_before(key));
        if unpassed < self.unpassed {
            self.changes[unpassed..self.unpassed]
                .iter()
                .rev()
                .for_each(|change| change.undo(self.prior, &mut self.theta));
            (self.unpassed, self.dynamics) = (unpassed, Dynamics::new(self.prior, &self.theta));
        }
    }

    /// Samples a path through the stretch last filtered, and counts its cells with the given mass.
    ///
    /// Where the filter had to recover from something impossible, the path breaks, and that
    /// transition is not counted.
    pub fn sample(&mut self, stretch: &Stretch, mut counting: Option<(&mut Tally, f64)>, rng: &mut Rng) {
        let (layout, spaces) = (self.prior.layout(), self.prior.mean_model().spaces());
        let width = layout.width();
        let belief_at = |position: usize| self.beliefs[position * width..][..width].as_flattened();
        let draw = |chooser: &mut Chooser, belief: &[f32], quantile| {
            State::new(chooser.choose(belief.iter().copied(), quantile).unwrap_or(0))
        };
        let mut count = |cell: Option<usize>, rng: &mut Rng| {
            if let (Some(cell), Some((tally, mass))) = (cell, &mut counting) {
                tally.draw(cell, *mass, &self.theta, rng);
            }
        };
        let (mut path, mut chooser) = (std::mem::take(&mut self.path), std::mem::take(&mut self.chooser));
        let mut state = draw(&mut chooser, belief_at(stretch.moves.len()), rng.random());
        path.clear();
        path.resize(stretch.moves.len() + 1, state);
        for (position, step) in stretch.moves.iter().enumerate().skip(stretch.counted.start).rev() {
            let (belief, arrivals) = (belief_at(position), layout.arrivals(spaces.row(step.action, state)));
            let weights = arrivals.iter().map(|way| belief[way.from as usize] * self.dynamics.moving(way.slot));
            let way = chooser.choose(weights, rng.random()).map(|at| arrivals[at]);
            if position < stretch.counted.end {
                count(self.observation_cell(step, state, &mut chooser, rng), rng);
                count(way.map(|way| way.cell as usize), rng);
            }
            state = way.map_or_else(|| draw(&mut chooser, belief, rng.random()), |way| State(way.from));
            path[position] = state;
        }
        if stretch.counts_start() {
            count(self.prior.cell(RowKey::Start, state.0), rng);
        }
        (self.path, self.chooser) = (path, chooser);
    }

    /// Adds the mean counts of only those steps that arrive in an answered state.
    pub fn count_answered(&mut self, stretch: &Stretch, draws: usize, tally: &mut Tally, rng: &mut Rng) {
        self.filter_into(stretch, tally);
        let mut chooser = Chooser::default();
        for _ in 0..draws {
            self.sample(stretch, None, rng);
            for &(position, _) in stretch.own_evidence().filter(|known| known.0 > 0) {
                let (step, from, into) = (&stretch.moves[position - 1], self.path[position - 1], self.path[position]);
                let moved = self.prior.cell(RowKey::Transition(step.action, from), into.0);
                for cell in moved.into_iter().chain(self.observation_cell(step, into, &mut chooser, rng)) {
                    tally.share(cell, 1.0 / draws as f64, &self.theta);
                }
            }
        }
    }

    /// Adds the expected number of times that each cell came about in the stretch last filtered,
    /// which must be a whole episode of plain observations.
    pub fn expect(&self, stretch: &Stretch, cells: &mut [f64]) {
        let (layout, spaces) = (self.prior.layout(), self.prior.mean_model().spaces());
        let belief_at = |position: usize| &self.beliefs[position * layout.width()..][..layout.width()];
        let mut smoothed = belief_at(stretch.moves.len()).to_vec();
        for (position, step) in stretch.moves.iter().enumerate().rev() {
            let (filtered, mut earlier) = (belief_at(position).as_flattened(), blank(layout.width()));
            for (state, p) in support(&smoothed, 1e-9) {
                let arrivals = layout.arrivals(spaces.row(step.action, state));
                let weight = |way: &Arrival| f64::from(filtered[way.from as usize] * self.dynamics.moving(way.slot));
                let scale = p / arrivals.iter().map(weight).sum::<f64>().max(f64::MIN_POSITIVE);
                for way in arrivals {
                    cells[way.cell as usize] += scale * weight(way);
                    earlier.as_flattened_mut()[way.from as usize] += (scale * weight(way)) as f32;
                }
                if let Percept::Seen(seen) = step.percept
                    && let Some(cell) = self.prior.cell(RowKey::Observation(step.action, state), seen.0)
                {
                    cells[cell] += p;
                }
            }
            smoothed = earlier;
        }
        let starts =
            support(&smoothed, 0.0).filter_map(|(state, p)| Some((self.prior.cell(RowKey::Start, state.0)?, p)));
        starts.for_each(|(cell, p)| cells[cell] += p);
    }

    /// The cell of what was observed on arriving in a state. Behind likelihoods, that is drawn too.
    #[inline]
    fn observation_cell(&self, step: &Move, state: State, chooser: &mut Chooser, rng: &mut Rng) -> Option<usize> {
        let observation = match &step.percept {
            Percept::Missing => return None,
            Percept::Seen(observation) => observation.0,
            Percept::Soft(soft) => {
                let model = self.prior.mean_model();
                let (outcomes, slots) = (model.observations().outcomes(), &self.prior.layout().sensing.slot_of_cell);
                let cells = model.observations().cells(model.spaces().row(step.action, state));
                let weights =
                    cells.clone().map(|c| self.dynamics.sensing(slots[c]) * soft.of(Observation(outcomes[c])));
                outcomes[cells.start + chooser.choose(weights, rng.random())?]
            }
        };
        self.prior.cell(RowKey::Observation(step.action, state), observation)
    }
}
