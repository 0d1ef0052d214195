//! Forward filtering, and backward sampling or smoothing, of the hidden states in one segment.

mod backward;
mod dense;

use std::sync::Arc;

use rand::RngExt;

use self::dense::{Dense, Tallies};
use super::calibration::Calibration;
use super::dynamics::{Dynamics, Fit, blank, condition, gather, support, vectorised};
use super::faint::{self, Faint};
use crate::learn::data::{Change, Move, Percept, Segment, Statistics};
use crate::learn::prior::{Block, Prior, RowKey};
use crate::learn::random::{Chooser, Rng};
use crate::pomdp::{Action, Element, Observation, State};

/// In so few steps, a state hardly falls below the floor and comes back.
const SHORT: usize = 32;

/// All that the likelihood of the data depends on, besides θ.
#[derive(Clone)]
pub struct Likelihood<'a> {
    pub prior: &'a Prior,
    pub changes: &'a [Change],
    pub calibration: Arc<Calibration>,
}

impl<'a> Likelihood<'a> {
    /// In a world that never changed, and with rewards ignored.
    pub fn plain(prior: &'a Prior) -> Self {
        Self { prior, changes: &[], calibration: Arc::default() }
    }

    /// The same, with rewards ignored.
    pub fn unrewarded(&self) -> Self {
        Self { calibration: Arc::new(self.calibration.unrewarded()), ..*self }
    }

    pub fn smoother(&self, theta: &[f64]) -> Smoother<'a> {
        let mut smoother = Smoother {
            likelihood: self.clone(),
            eras: Vec::new(),
            era: 0,
            beliefs: Vec::new(),
            beams: Vec::new(),
            ahead: blank(self.prior.layout().width()),
            filtered: 0..0,
            exit: Vec::new(),
            faint: Faint::default(),
            needs_faint: None,
            impossible: Vec::new(),
            answer_fits: Vec::new(),
            path: Vec::new(),
            tallies: None,
            chooser: Chooser::default(),
        };
        smoother.set(theta.to_vec());
        smoother
    }
}

/// Works on segments under one θ. Those from before a change get the probabilities that held then.
pub struct Smoother<'a> {
    likelihood: Likelihood<'a>,
    /// θ with no change undone, with the last one undone, and so on, as far as has been needed.
    eras: Vec<(Vec<f64>, Dynamics, Option<Dense>)>,
    /// That of the segment last filtered, as are the fields below.
    era: usize,
    /// The filtered belief at each position, given the reward of the step from there too.
    beliefs: Vec<Block>,
    /// In a huge model, the states that each of those allows.
    beams: Vec<Vec<u32>>,
    ahead: Vec<Block>,
    /// The moves that were filtered.
    filtered: std::ops::Range<usize>,
    /// The belief after the last counted step, and then any shares of faint states.
    exit: Vec<Block>,
    faint: Faint,
    /// Worked out when first wanted. Which transitions are possible does not depend on θ.
    needs_faint: Option<bool>,
    /// The counted moves whose percepts the model rules out.
    pub impossible: Vec<usize>,
    /// The likelihood of the answers at each position that the segment owns.
    pub answer_fits: Vec<(usize, f64)>,
    /// The states last sampled, by position.
    pub path: Vec<State>,
    /// Made when first wanted.
    tallies: Option<Tallies>,
    chooser: Chooser,
}

impl Smoother<'_> {
    /// Takes up another θ.
    pub fn set(&mut self, theta: Vec<f64>) {
        self.eras.clear();
        self.push_era(theta);
    }

    fn push_era(&mut self, theta: Vec<f64>) {
        let dynamics = Dynamics::calibrated(self.likelihood.prior, &theta, self.likelihood.calibration.clone());
        let dense = Dense::of(self.likelihood.prior, &dynamics);
        self.eras.push((theta, dynamics, dense));
    }

    fn enter_era(&mut self, key: u64) {
        let Likelihood { prior, changes, .. } = self.likelihood;
        self.era = changes.len() - changes.partition_point(|change| change.is_before(key));
        while self.eras.len() <= self.era {
            let mut theta = self.eras[self.eras.len() - 1].0.clone();
            changes[changes.len() - self.eras.len()].undo(prior, &mut theta);
            self.push_era(theta);
        }
    }

    /// Closes the statistics to the Dirichlets that have changed since the segment last filtered.
    pub fn forget_changed(&self, statistics: &mut Statistics) {
        let later = self.likelihood.changes.iter().rev().take(self.era);
        later.flat_map(|change| &change.dirichlets).for_each(|&dirichlet| statistics.forget(dirichlet));
    }

    /// Filters a whole segment, and returns the log-likelihood of the steps that it counts.
    pub fn filter(&mut self, segment: &Segment) -> f64 {
        self.filter_from(segment, None, true, true)
    }

    /// The same, perhaps from a `message` in place of the first margin, and without the `answers` or the last `margin`.
    pub fn filter_from(&mut self, segment: &Segment, message: Option<&[Block]>, answers: bool, margin: bool) -> f64 {
        self.enter_era(segment.key);
        let (prior, counted) = (self.likelihood.prior, &segment.counted);
        let (width, (_, dynamics, dense)) = (prior.layout().width(), &self.eras[self.era]);
        let first = if message.is_some() { counted.start } else { 0 };
        self.filtered = first..if margin { segment.moves.len() } else { counted.end };
        if self.beliefs.len() < (segment.moves.len() + 1) * width {
            self.beliefs = blank((segment.moves.len() + 1) * width);
            self.beams = vec![Vec::new(); if prior.layout().has_beam() { segment.moves.len() + 1 } else { 0 }];
        }
        self.impossible.clear();
        self.answer_fits.clear();
        let unheard = |known: &&(usize, _)| answers && (message.is_none() || known.0 > first);
        let mut evidence = segment.evidence.iter().filter(unheard).peekable();
        let follows_faint = (message.is_some() || segment.moves.len() > SHORT)
            && *self.needs_faint.get_or_insert_with(|| Faint::is_needed(prior, dynamics));
        self.faint.read(message.map_or(&[], |message| &message[width..]));
        let mut likelihood = 1.0;
        match message {
            Some(message) => self.beliefs[first * width..][..width].copy_from_slice(&message[..width]),
            None => likelihood = dynamics.begin(prior.layout(), &segment.origin, &mut self.beliefs[..width]),
        }
        vectorised(
            #[inline(always)]
            || {
                // A logarithm for each step would take a fifth of the time, so likelihoods are multiplied while they fit.
                let (mut ln_likelihood, mut likelihood, mut position) = (0.0, likelihood, first);
                while position <= self.filtered.end {
                    let belief = &mut self.beliefs[position * width..][..width];
                    let is_afresh = position == first || evidence.peek().is_some_and(|known| known.0 == position);
                    if let Some((_, evidence)) = evidence.next_if(|known| known.0 == position) {
                        let fit = condition(belief, evidence, false).likelihood();
                        if segment.owns(position) {
                            likelihood *= fit;
                            self.answer_fits.push((position, fit));
                        }
                    }
                    if let Some(beam) = self.beams.get_mut(position).filter(|_| is_afresh) {
                        gather(belief, beam);
                    }
                    if position == counted.end {
                        belief.clone_into(&mut self.exit);
                        self.faint.write(&mut self.exit);
                    }
                    let step = segment.moves[..self.filtered.end].get(position);
                    let is_plain = step.is_some_and(|step| dense::line(prior, dynamics, step).is_some());
                    if let Some(dense) = dense.as_ref().filter(|_| is_plain && !self.faint.is_holding()) {
                        let stops = [counted.start, counted.end, evidence.peek().map_or(0, |known| known.0)];
                        let end = stops.into_iter().filter(|&stop| stop > position).fold(self.filtered.end, usize::min);
                        let (moves, beliefs) = (&segment.moves[position..end], &mut self.beliefs[position * width..]);
                        let least = if follows_faint { faint::LEVEL } else { 0.0 };
                        let (taken, ln_run) = dense.filter((prior, dynamics), moves, beliefs, least);
                        if taken > 0 {
                            ln_likelihood += if counted.contains(&position) { ln_run } else { 0.0 };
                            position += taken;
                            continue;
                        }
                    }
                    if let Some(step) = step {
                        let (belief, rest) = self.beliefs[position * width..].split_at_mut(width);
                        let fit = match self.beams.get_mut(position..=position + 1) {
                            Some([beam, reached]) => {
                                dynamics.advance_beam(prior, (belief, beam), step, (&mut rest[..width], reached))
                            }
                            _ => dynamics.advance(prior, belief, step, &mut self.ahead, &mut rest[..width]),
                        };
                        let lacking = follows_faint.then(|| {
                            self.faint.follow(
                                prior,
                                dynamics,
                                step.action,
                                belief.as_flattened(),
                                rest[..width].as_flattened_mut(),
                            )
                        });
                        if counted.contains(&position) {
                            ln_likelihood += lacking.unwrap_or(0.0) - ln_spans(prior, step);
                            likelihood *= fit.likelihood();
                            self.impossible.extend((fit == Fit::Impossible).then_some(position));
                        }
                    }
                    if !(1e-200..1e200).contains(&likelihood) {
                        ln_likelihood += std::mem::replace(&mut likelihood, 1.0).ln();
                    }
                    position += 1;
                }
                ln_likelihood + likelihood.ln()
            },
        )
    }

    /// The belief after the last step that the segment counts.
    pub fn exit(&self) -> &[Block] {
        &self.exit[..self.ahead.len()]
    }

    /// What the segment after it begins from.
    pub fn message(&self) -> &[Block] {
        &self.exit
    }

    /// The filtered belief at a position of the segment last filtered.
    #[inline(always)]
    pub fn belief(&self, position: usize) -> &[Block] {
        &self.beliefs[position * self.ahead.len()..][..self.ahead.len()]
    }

    /// Adds the chance that each observation had at a move of the segment last filtered.
    pub fn forecast(&mut self, position: usize, action: Action, chances: &mut [f32]) {
        let (prior, dynamics, width) = (self.likelihood.prior, &self.eras[self.era].1, self.ahead.len());
        let (model, slots) = (prior.mean_model(), &prior.layout().observation.slot_of_cell);
        dynamics.predict(prior.layout(), &self.beliefs[position * width..][..width], action, &mut self.ahead);
        for (state, p) in support(&self.ahead, 1e-5) {
            for cell in model.observations().cells(model.spaces().row(action, state)) {
                chances[model.observations().outcomes()[cell] as usize] += p as f32 * dynamics.observation(slots[cell]);
            }
        }
    }

    /// Samples a path through the segment last filtered, back from `end` if that is given and
    /// possible, and counts what it uses with the given mass.
    ///
    /// Where the filter had to recover from something impossible, the path breaks, and that
    /// transition is not counted.
    pub fn sample(
        &mut self,
        segment: &Segment,
        end: Option<State>,
        mut counting: Option<(&mut Statistics, f64)>,
        rng: &mut Rng,
    ) {
        let (mut path, mut chooser) = (std::mem::take(&mut self.path), std::mem::take(&mut self.chooser));
        let (prior, (theta, dynamics, dense)) = (self.likelihood.prior, &self.eras[self.era]);
        let (layout, spaces, fidelity) = (prior.layout(), prior.mean_model().spaces(), prior.fidelity());
        let draw = |chooser: &mut Chooser, position: usize, quantile| {
            let belief = self.beliefs[position * layout.width()..][..layout.width()].as_flattened();
            match self.beams.get(position) {
                Some(beam) => {
                    State(beam[chooser.choose(beam.iter().map(|&at| belief[at as usize]), quantile).unwrap_or(0)])
                }
                None => State::new(chooser.choose(belief.iter().copied(), quantile).unwrap_or(0)),
            }
        };
        let last = self.belief(self.filtered.end).as_flattened();
        let end = end.filter(|end| last[end.index()] > 0.0);
        let mut state = end.unwrap_or_else(|| draw(&mut chooser, self.filtered.end, rng.random()));
        path.clear();
        path.resize(self.filtered.end + 1, state);
        let mut undrawn = segment.counted.start..self.filtered.end;
        if let Some(dense) = dense.as_ref().filter(|dense| dense.can_sample()) {
            let tallies = &*self.tallies.get_or_insert_with(|| Tallies::of(prior));
            let counter =
                counting.as_mut().map(|(statistics, mass)| dense::Counter { statistics, mass: *mass, theta, tallies });
            undrawn.end = dense.sample((prior, dynamics), segment, &self.beliefs, &mut path, counter, rng);
            state = path[undrawn.end];
        }
        for position in undrawn.rev() {
            let (step, belief) = (&segment.moves[position], self.belief(position).as_flattened());
            let arrivals = layout.arrivals(spaces.row(step.action, state));
            let weights = arrivals.iter().map(|way| belief[way.from as usize] * dynamics.transition(way.slot));
            let way = chooser.choose(weights, rng.random()).map(|at| arrivals[at]);
            let before = way.map_or_else(|| draw(&mut chooser, position, rng.random()), |way| State(way.from));
            if let Some((statistics, mass)) = counting.as_mut().filter(|_| position < segment.counted.end) {
                if let Some(cell) = self.observation_cell(step, state, &mut chooser, rng) {
                    statistics.draw(cell, *mass, theta, rng);
                }
                if let Some(way) = way {
                    statistics.draw(way.cell as usize, *mass, theta, rng);
                }
                if let Some((followed, fidelity)) = dynamics.followed(prior, step, before, state).zip(fidelity) {
                    let strayed = usize::from(rng.random::<f32>() >= followed);
                    statistics.add((fidelity + strayed) as u32, *mass);
                }
            }
            (state, path[position]) = (before, before);
        }
        let start = prior.cell(RowKey::Start, state.0).filter(|_| segment.counts_start());
        if let Some((statistics, mass)) = counting {
            let seen = segment.origin.split().1.and_then(|seen| self.observation_cell(seen, state, &mut chooser, rng));
            seen.into_iter().chain(start).for_each(|cell| statistics.draw(cell, mass, theta, rng));
        }
        (self.path, self.chooser) = (path, chooser);
    }

    /// The cell of what was observed on arriving in a state. Behind likelihoods, that is drawn too.
    #[inline(always)]
    fn observation_cell(&self, step: &Move, state: State, chooser: &mut Chooser, rng: &mut Rng) -> Option<usize> {
        let prior = self.likelihood.prior;
        let observation = match &step.percept {
            Percept::Missing | Percept::Read(_) => return None,
            Percept::Seen(observation) => observation.0,
            Percept::Soft(soft) => {
                let (model, dynamics) = (prior.mean_model(), &self.eras[self.era].1);
                let (outcomes, slots) = (model.observations().outcomes(), &prior.layout().observation.slot_of_cell);
                let cells = model.observations().cells(model.spaces().row(step.action, state));
                let weights = cells.clone().map(|c| dynamics.observation(slots[c]) * soft.of(Observation(outcomes[c])));
                outcomes[cells.start + chooser.choose(weights, rng.random())?]
            }
        };
        prior.cell(RowKey::Observation(step.action, state), observation)
    }
}

/// What a step's log-likelihood has too much, since the filter takes each number's density relative to its gauge's span.
#[inline(always)]
fn ln_spans(prior: &Prior, step: &Move) -> f64 {
    let gauge = |number: &(usize, f64)| prior.mean_model().gauges().iter().find(|gauge| gauge.sensor == number.0);
    step.numbers().iter().filter_map(gauge).map(|gauge| gauge.span().ln()).sum()
}
