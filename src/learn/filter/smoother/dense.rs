//! Filtering and sampling in small models whose transitions are mostly possible.
//!
//! In such a model a step is little arithmetic, and its time goes in waiting for the step before. So
//! the belief stays in registers, and all that the next step does not need is done beside it. Only
//! plain steps are taken here. At any other, the kernels stop and leave it to the general code.

use pulp::{Scalar256b, Simd, cast, f32x8, u32x8};
use rand::RngExt;

use crate::learn::data::{Move, Percept, Segment, Statistics};
use crate::learn::filter::dynamics::Dynamics;
use crate::learn::prior::{Block, FLOOR, LANES, Prior, RowKey};
use crate::learn::random::Rng;
use crate::pomdp::{Element, State};

/// The most blocks in a belief. More do not fit the registers.
const WIDEST: usize = 8;
/// The same for sampling, whose work here grows with the square of the states.
const WIDEST_SAMPLED: usize = 2;
/// The filter carries the belief times the likelihood, and scales it back to this total when it falls below 1.
const FULL: f32 = 1e30;
/// A table may have this many times the blocks of its sparse form.
const PADDING: usize = 3;

/// One model's tables, zeros included.
pub struct Dense {
    /// A row for each action and state. Rows of zeros make each action's an even number.
    transitions: Vec<f32x8>,
    /// For each [`line`], the likelihood in each state.
    observations: Vec<f32x8>,
    rows: usize,
    width: usize,
}

/// The number of a step's action and observation, if it tells of nothing else. No observation counts as one past the last.
#[inline(always)]
pub fn line(prior: &Prior, dynamics: &Dynamics, step: &Move) -> Option<usize> {
    // Every field is named, since a step with any further evidence must give `None`.
    let (Move { action, percept, reward, extra }, observations) =
        (step, prior.mean_model().spaces().observations.count());
    let seen = match percept {
        Percept::Seen(seen) => seen.index(),
        Percept::Missing => observations,
        _ => return None,
    };
    (extra.is_none() && (reward.get().is_none() || !dynamics.heeds_reward(prior, step)))
        .then_some(action.index() * (observations + 1) + seen)
}

/// An instruction set whose vectors are blocks. All add in the same order, so results are the same on every CPU.
trait Blockwise: Simd<f32s = f32x8, u32s = u32x8> {}
impl<S: Simd<f32s = f32x8, u32s = u32x8>> Blockwise for S {}

/// Calls a kernel with its blocks in a belief and, where that is one, its rows as constants.
macro_rules! sized {
    ($dense:ident.$kernel:ident($($argument:expr),*), $($width:literal)*) => {
        sized!(@each $dense.$kernel($($argument),*), [$(($width, _) $width 0)* (_, 2) 1 2 (_, 4) 1 4 (_, 6) 1 6 (_, _) 1 8])
    };
    (@each $dense:ident.$kernel:ident $arguments:tt, [$($size:tt $width:literal $rows:literal)*]) => {
        match ($dense.width, $dense.rows) {
            $($size => 'run: {
                #[cfg(target_arch = "x86_64")]
                if let Some(simd) = pulp::x86::V3::try_new() {
                    break 'run simd.vectorize(#[inline(always)] || Kernel::<_, $width, $rows>(simd, $dense).$kernel $arguments);
                }
                break 'run Kernel::<_, $width, $rows>(Scalar256b, $dense).$kernel $arguments;
            })*
        }
    };
}

impl Dense {
    /// `None` if the model is too large or too sparse to gain.
    pub fn of(prior: &Prior, dynamics: &Dynamics) -> Option<Self> {
        let (layout, model) = (prior.layout(), prior.mean_model());
        let (width, rows, spaces) = (layout.width(), layout.states.next_multiple_of(2), model.spaces());
        let (actions, lines) = (spaces.actions.count(), layout.observations + 1);
        let sparse = layout.transition.blocks.len() + layout.observation.blocks.len();
        if width > WIDEST || actions * (layout.states + lines) * width > PADDING * sparse {
            return None;
        }
        let mut transitions = vec![[0.0; LANES]; actions * rows * width];
        let mut observations = vec![[0.0; LANES]; actions * lines * width];
        for row in 0..spaces.rows() {
            let (action, state) = (row / layout.states, row % layout.states);
            let (block, lane) = (state / LANES, state % LANES);
            for way in layout.arrivals(row) {
                transitions[(action * rows + way.from as usize) * width + block][lane] = dynamics.transition(way.slot);
            }
            let seen = |cell| (model.observations().outcomes()[cell], layout.observation.slot_of_cell[cell]);
            let sensed =
                model.observations().cells(row).map(seen).map(|(z, slot)| (z as usize, dynamics.observation(slot)));
            for (seen, chance) in sensed.chain([(layout.observations, 1.0)]) {
                observations[(action * lines + seen) * width + block][lane] = chance;
            }
        }
        let [transitions, observations] =
            [transitions, observations].map(|table| table.into_iter().map(cast).collect());
        Some(Self { transitions, observations, rows, width })
    }

    /// Filters on from the first of `beliefs` into those after it. Returns how many of the moves it took, and
    /// their log-likelihood. It stops short of an impossible percept, and of leaving a possible state less than `least`.
    pub fn filter(
        &self,
        model: (&Prior, &Dynamics),
        moves: &[Move],
        beliefs: &mut [Block],
        least: f32,
    ) -> (usize, f64) {
        let dense = self;
        sized!(dense.filter(model, moves, beliefs, least), 2 3 4 5 6 7 8)
    }

    pub fn can_sample(&self) -> bool {
        self.width <= WIDEST_SAMPLED
    }

    /// Draws a path back from its last state, toward the segment's first counted step. Returns the position that it reached.
    pub fn sample(
        &self,
        model: (&Prior, &Dynamics),
        segment: &Segment,
        beliefs: &[Block],
        path: &mut [State],
        counter: Option<Counter>,
        rng: &mut Rng,
    ) -> usize {
        let dense = self;
        sized!(dense.sample(model, segment, beliefs, path, counter, rng), 2)
    }
}

/// `ROWS` is 0 where they are not known at compile time.
struct Kernel<'a, S, const WIDTH: usize, const ROWS: usize>(S, &'a Dense);

impl<S: Blockwise, const WIDTH: usize, const ROWS: usize> Kernel<'_, S, WIDTH, ROWS> {
    #[inline(always)]
    fn filter(
        &self,
        (prior, dynamics): (&Prior, &Dynamics),
        moves: &[Move],
        beliefs: &mut [Block],
        least: f32,
    ) -> (usize, f64) {
        let (simd, dense, beliefs) = (self.0, self.1, beliefs.as_chunks_mut::<WIDTH>().0);
        let (zero, observations) = (simd.splat_f32s(0.0), dense.observations.as_chunks::<WIDTH>().0);
        let mut carried = self.scaled(beliefs[0].map(cast), FULL);
        let (mut taken, mut total, mut ln_likelihood) = (0, FULL, 0.0);
        for (step, belief) in moves.iter().zip(&mut beliefs[1..]) {
            let Some(line) = line(prior, dynamics, step) else { break };
            let (rows, weights) = (self.rows(step), carried.map(cast::<_, Block>));
            let weight = |state: usize| weights.as_flattened()[state];
            let (mut next, mut odd) = (self.scaled(rows[0], weight(0)), self.scaled(rows[1], weight(1)));
            for pair in 1..rows.len() / 2 {
                self.add_scaled(&mut next, &rows[2 * pair], weight(2 * pair));
                self.add_scaled(&mut odd, &rows[2 * pair + 1], weight(2 * pair + 1));
            }
            let mut sums = zero;
            for block in 0..WIDTH {
                next[block] = simd.mul_f32s(simd.add_f32s(next[block], odd[block]), observations[line][block]);
                sums = if block == 0 { next[0] } else { simd.add_f32s(sums, next[block]) };
            }
            let sum = simd.reduce_sum_f32s(sums);
            if sum == 0.0 || least > 0.0 && self.smallest(next) < least * sum {
                break;
            }
            let filtered = self.floored(self.scaled(next, sum.recip()));
            (*belief, taken, total) = (filtered.map(cast), taken + 1, sum);
            // While the total is at least 1, the floor prevents underflow without waiting for that total.
            carried = self.floored(next);
            if total < 1.0 {
                ln_likelihood += (f64::from(total) / f64::from(FULL)).ln();
                (carried, total) = (self.scaled(filtered, FULL), FULL);
            }
        }
        (taken, ln_likelihood + (f64::from(total) / f64::from(FULL)).ln())
    }

    /// The state before a move is drawn for every state after it at once, so that no draw waits for another.
    #[inline(always)]
    fn sample(
        &self,
        (prior, dynamics): (&Prior, &Dynamics),
        segment: &Segment,
        beliefs: &[Block],
        path: &mut [State],
        mut counter: Option<Counter>,
        rng: &mut Rng,
    ) -> usize {
        let (simd, states, beliefs) = (self.0, prior.layout().states, beliefs.as_chunks::<WIDTH>().0);
        let (mut running, mut after) =
            ([[simd.splat_f32s(0.0); WIDTH]; WIDEST_SAMPLED * LANES], path[path.len() - 1].index());
        for position in (segment.counted.start..path.len() - 1).rev() {
            let step = &segment.moves[position];
            let Some(line) = line(prior, dynamics, step) else { return position + 1 };
            let (rows, mut totals) = (self.rows(step), [simd.splat_f32s(0.0); WIDTH]);
            for ((row, &weight), sums) in rows.iter().zip(beliefs[position].as_flattened()).zip(&mut running) {
                self.add_scaled(&mut totals, row, weight);
                *sums = totals;
            }
            // The quantile is below 1, so only a total of 0 does not pass its level.
            let (levels, mut passed) = (self.scaled(totals, rng.random()), [simd.splat_u32s(0); WIDTH]);
            for sums in &running[..rows.len()] {
                for block in 0..WIDTH {
                    let all_ones = simd.transmute_u32s_m32s(simd.less_than_or_equal_f32s(sums[block], levels[block]));
                    passed[block] = simd.sub_u32s(passed[block], all_ones);
                }
            }
            let before = passed.map(cast::<_, [u32; LANES]>).as_flattened()[after] as usize;
            if before >= states {
                return position + 1;
            }
            if let Some(counter) = counter.as_mut().filter(|_| position < segment.counted.end) {
                counter.count(counter.tallies.observations[line * states + after], rng);
                counter
                    .count(counter.tallies.transitions[(step.action.index() * states + after) * states + before], rng);
            }
            (after, path[position]) = (before, State::new(before));
        }
        segment.counted.start
    }

    /// Those of a move's action.
    #[inline(always)]
    fn rows(&self, step: &Move) -> &[[f32x8; WIDTH]] {
        let rows = if ROWS > 0 { ROWS } else { self.1.rows };
        &self.1.transitions.as_chunks().0[step.action.index() * rows..][..rows]
    }

    #[inline(always)]
    fn scaled(&self, mut blocks: [f32x8; WIDTH], factor: f32) -> [f32x8; WIDTH] {
        for block in &mut blocks {
            *block = self.0.mul_f32s(*block, self.0.splat_f32s(factor));
        }
        blocks
    }

    #[inline(always)]
    fn add_scaled(&self, sums: &mut [f32x8; WIDTH], row: &[f32x8; WIDTH], weight: f32) {
        for (sum, added) in sums.iter_mut().zip(self.scaled(*row, weight)) {
            *sum = self.0.add_f32s(*sum, added);
        }
    }

    /// With what is possible at or above the floor.
    #[inline(always)]
    fn floored(&self, mut blocks: [f32x8; WIDTH]) -> [f32x8; WIDTH] {
        let (simd, zero) = (self.0, self.0.splat_f32s(0.0));
        for block in &mut blocks {
            // Numbers that are not negative compare as their bits do, and that is quicker.
            let raised = simd.max_u32s(cast(*block), simd.splat_u32s(FLOOR.to_bits()));
            *block = cast(simd.and_u32s(raised, simd.transmute_u32s_m32s(simd.greater_than_f32s(*block, zero))));
        }
        blocks
    }

    /// The least that is not 0.
    #[inline(always)]
    fn smallest(&self, blocks: [f32x8; WIDTH]) -> f32 {
        let (simd, most) = (self.0, self.0.splat_f32s(f32::MAX));
        let mut least = most;
        for block in blocks {
            least = simd
                .min_f32s(least, simd.select_f32s(simd.greater_than_f32s(block, simd.splat_f32s(0.0)), block, most));
        }
        simd.reduce_min_f32s(least)
    }
}

/// How a use of each entry of the tables is counted, by the state arrived in.
pub struct Tallies {
    transitions: Vec<Tally>,
    observations: Vec<Tally>,
}

#[derive(Clone, Copy)]
enum Tally {
    Nothing,
    /// The cell is this one component.
    Component(u32),
    Cell(u32),
}

impl Tallies {
    pub fn of(prior: &Prior) -> Self {
        let (spaces, mut transitions, mut observations) = (prior.mean_model().spaces(), Vec::new(), Vec::new());
        let tally = |key, outcome: usize| {
            let Some(cell) = prior.cell(key, outcome as u32) else { return Tally::Nothing };
            match (prior.terms(cell).len(), prior.terms(cell).next()) {
                (0, _) => Tally::Nothing,
                (1, Some(&[only])) => Tally::Component(only),
                _ => Tally::Cell(cell as u32),
            }
        };
        for action in spaces.actions.iter() {
            for next in 0..spaces.states.count() {
                transitions.extend(spaces.states.iter().map(|state| tally(RowKey::Transition(action, state), next)));
            }
            for seen in 0..=spaces.observations.count() {
                observations.extend(spaces.states.iter().map(|state| tally(RowKey::Observation(action, state), seen)));
            }
        }
        Self { transitions, observations }
    }
}

/// Where a path's counts go.
pub struct Counter<'a, 'p> {
    pub statistics: &'a mut Statistics<'p>,
    pub mass: f64,
    pub theta: &'a [f64],
    pub tallies: &'a Tallies,
}

impl Counter<'_, '_> {
    #[inline(always)]
    fn count(&mut self, tally: Tally, rng: &mut Rng) {
        match tally {
            Tally::Nothing => {}
            Tally::Component(component) => self.statistics.add(component, self.mass),
            Tally::Cell(cell) => self.statistics.draw(cell as usize, self.mass, self.theta, rng),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::learn::data::{Entry, EpisodeKey, Fact, Percept, Segment, Trajectory};
    use crate::learn::filter::Likelihood;
    use crate::pomdp::{Action, Draft, Model, Observation, Rewards, Space, Spaces, State, Table};

    /// A model with some zeros, and an episode of noise, with gaps, answers and percepts that it rules out.
    /// With `wears`, no state leads back to an earlier one.
    fn case(states: usize, wears: bool, rng: &mut Rng) -> (Model, Segment) {
        let spaces =
            Spaces::new(Space::counted(states).unwrap(), Space::counted(2).unwrap(), Space::counted(4).unwrap());
        let mut row = |own: usize, outcomes: std::ops::Range<usize>| {
            let weight = |at| (at as u32, rng.random_range(-0.3..1.0f64).max(0.0) + f64::from(at == own));
            let weights: Vec<_> = outcomes.map(weight).collect();
            let total: f64 = weights.iter().map(|cell| cell.1).sum();
            weights.into_iter().map(move |(at, weight)| (at, weight / total))
        };
        let rows = || (0..2).flat_map(|_| 0..states);
        let transitions = Table::from_rows(rows().map(|own| row(own, if wears { own } else { 0 }..states)));
        let observations = Table::from_rows(rows().map(|own| row(own % 3, 0..3)));
        let (start, rewards) = (vec![1.0 / states as f64; states], Rewards::default());
        let model = Draft { spaces, discount: 0.9, start, transitions, observations, rewards }.check().unwrap();
        let mut trajectory = Trajectory::new(EpisodeKey(1));
        for step in 0..300 {
            let percept = match rng.random_range(0..200) {
                0 => Percept::Seen(Observation(3)),
                1..30 => Percept::Missing,
                other => Percept::Seen(Observation(other % 3)),
            };
            let answer = rng.random_bool(0.02).then(|| Fact::state(State::new(rng.random_range(0..states))));
            let taken = Fact::Step { action: Action(rng.random_range(0..2)), percept, reward: None, done: false };
            for fact in answer.into_iter().chain([taken]) {
                trajectory.apply(&Entry { seq: 1, episode: EpisodeKey(1), step, fact }, &model);
            }
        }
        let whole = trajectory.into_whole(model.spaces(), 0.9);
        (model, Segment { counted: 20..280, ..whole })
    }

    #[test]
    fn it_filters_and_samples_as_the_plain_code_does() {
        for (states, wears) in (2..=18).chain([31, 40, 50, 64]).flat_map(|states| [(states, false), (states, true)]) {
            let rng = &mut Rng::seed_from_u64(states as u64);
            let (model, segment) = case(states, wears, rng);
            let prior = Prior::new(&model, Vec::new(), Vec::new());
            let [mut dense, mut plain] = [(); 2].map(|()| Likelihood::plain(&prior).smoother(&[]));
            assert!(plain.eras[0].2.take().is_some() || wears);
            let (own, expected) = (dense.filter(&segment), plain.filter(&segment));
            assert!((own - expected).abs() < 2e-3, "{states} states: {own} for {expected}");
            assert_eq!(dense.impossible, plain.impossible);
            let mut pairs = dense.beliefs.as_flattened().iter().zip(plain.beliefs.as_flattened());
            assert!(pairs.all(|(p, q)| (p - q).abs() < 1e-4 && (*p == 0.0) == (*q == 0.0)), "{states} states");

            let mut errors = vec![0.0; 301 * states];
            for _ in 0..200 {
                dense.sample(&segment, None, None, rng);
                (0..).zip(&dense.path).for_each(|(position, state)| errors[position * states + state.index()] += 0.005);
            }
            let subtract = |position: usize, belief: &[Block]| {
                errors[position * states..][..states].iter_mut().zip(belief.as_flattened()).for_each(|(e, p)| *e -= p);
            };
            plain.smooth(&segment, subtract, |_, _| {});
            // Five standard errors of a share of 200 draws, at the most.
            assert!(errors[20 * states..].iter().all(|error| error.abs() < 0.18), "{states} states");
        }
    }
}
