//! Passes back through a filtered segment that draw nothing: smoothing, Viterbi's, and expected counts.

use super::Smoother;
use crate::learn::data::{Move, Percept, Segment};
use crate::learn::filter::dynamics::{blank, support};
use crate::learn::filter::viterbi::Trellis;
use crate::learn::prior::{Arrival, Block, RowKey};

impl Smoother<'_> {
    /// Walks back through the segment last filtered. `state` is shown each position's smoothed
    /// belief, and `transition` the chance of each cell of the transitions at each move.
    pub fn smooth(&self, segment: &Segment, state: impl FnMut(usize, &[Block]), transition: impl FnMut(usize, f32)) {
        self.smooth_from(segment, self.belief(self.filtered.end), state, transition);
    }

    /// The same, given the smoothed belief at the last position that was filtered. Returns that at the first.
    pub fn smooth_from(
        &self,
        segment: &Segment,
        end: &[Block],
        mut state: impl FnMut(usize, &[Block]),
        mut transition: impl FnMut(usize, f32),
    ) -> Vec<Block> {
        let (prior, dynamics) = (self.likelihood.prior, &self.eras[self.era].1);
        let (mut smoothed, mut earlier) = (end.to_vec(), blank(self.ahead.len()));
        for position in self.filtered.clone().rev() {
            state(position + 1, &smoothed);
            let (filtered, action) = (self.belief(position).as_flattened(), segment.moves[position].action);
            let (lanes, mut broken) = (earlier.as_flattened_mut(), 0.0);
            lanes.fill(0.0);
            for (after, p) in support(&smoothed, 1e-9) {
                let arrivals = prior.layout().arrivals(prior.mean_model().spaces().row(action, after));
                let weight = |way: &Arrival| filtered[way.from as usize] * dynamics.transition(way.slot);
                let total: f32 = arrivals.iter().map(weight).sum();
                if total == 0.0 {
                    broken += p as f32;
                    continue;
                }
                for way in arrivals {
                    let chance = p as f32 * (weight(way) / total);
                    transition(way.cell as usize, chance);
                    lanes[way.from as usize] += chance;
                }
            }
            if broken > 0.0 {
                lanes.iter_mut().zip(filtered).for_each(|(p, filtered)| *p += broken * filtered);
            }
            std::mem::swap(&mut smoothed, &mut earlier);
        }
        state(self.filtered.start, &smoothed);
        smoothed
    }

    /// Takes Viterbi's recursion back through the segment last filtered.
    pub fn maximise(&self, segment: &Segment, trellis: &mut Trellis) {
        let (prior, dynamics) = (self.likelihood.prior, &self.eras[self.era].1);
        for position in self.filtered.clone().rev() {
            let arrivals = |after| {
                let row = prior.mean_model().spaces().row(segment.moves[position].action, after);
                prior.layout().arrivals(row).iter().map(|way| (way.from as usize, dynamics.transition(way.slot)))
            };
            trellis.step_back(self.belief(position).as_flattened(), arrivals);
        }
    }

    /// Adds the expected number of times that each cell came about in the segment last filtered,
    /// which must be a whole episode of plain observations.
    pub fn expect(&self, segment: &Segment, cells: &mut [f64]) {
        let (prior, cells) = (self.likelihood.prior, std::cell::Cell::from_mut(cells).as_slice_of_cells());
        let add = |cell: usize, mass: f64| cells[cell].set(cells[cell].get() + mass);
        let at_state = |position: usize, belief: &[Block]| {
            for (state, p) in support(belief, 1e-9) {
                let cell = match position.checked_sub(1).map(|at| &segment.moves[at]) {
                    None => prior.cell(RowKey::Start, state.0),
                    Some(Move { action, percept: Percept::Seen(seen), .. }) => {
                        prior.cell(RowKey::Observation(*action, state), seen.0)
                    }
                    Some(_) => None,
                };
                cell.into_iter().for_each(|cell| add(cell, p));
            }
        };
        self.smooth(segment, at_state, |cell, chance| add(cell, chance.into()));
    }
}
