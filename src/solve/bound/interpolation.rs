//! Interpolation: the best mix of known beliefs that fits inside another.
//!
//! Q(·, a) is convex. So if b = Σ λᵢ bᵢ + r with λ, r ≥ 0, then Q(b) ≤ b · C − Σ λᵢ gᵢ, where C bounds Q
//! in each known state and gᵢ is how far the bound at bᵢ lies below bᵢ · C. The sawtooth rule uses one
//! bᵢ. This solves the linear program over all of them, roughly, by generating columns.

use crate::pomdp::{Belief, Element};
use crate::solve::simd::vectorized;
use crate::solve::simplex::Simplex;

/// Points looked at together. The best in each lane becomes a column, which takes no sorting.
const LANES: usize = 32;
/// Times that columns are added. More find better mixes, and take longer.
const GENERATIONS: usize = 2;
/// Keeps products of probabilities and their reciprocals within `f32`.
const TINY: f64 = 1e-18;

type Row = [f32; LANES];

/// The points of one block and action, in `f32`, for choosing among them and never for valuing them.
#[derive(Default)]
pub struct PointSet {
    /// The caller's number for each point.
    points: Vec<u32>,
    /// For each [`LANES`] points, a row of probabilities for each place.
    rows: Vec<Row>,
    /// Each point's number of possible states, and its g.
    supports: Vec<Row>,
    gains: Vec<Row>,
}

impl PointSet {
    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// Adds a point over this many places, and returns its lane.
    pub fn push(&mut self, point: u32, belief: &Belief, places: usize) -> usize {
        let (group, lane) = (self.len() / LANES, self.len() % LANES);
        self.rows.resize((group + 1) * places, [0.0; LANES]);
        self.supports.resize(group + 1, [0.0; LANES]);
        self.gains.resize(group + 1, [0.0; LANES]);
        for &(place, p) in belief.entries() {
            self.rows[group * places + place.index()][lane] = p.max(TINY) as f32;
        }
        self.supports[group][lane] = belief.entries().len() as f32;
        self.points.push(point);
        self.len() - 1
    }

    /// The gain is in units of about the largest that matters.
    pub fn set_gain(&mut self, lane: usize, gain: f64) {
        self.gains[lane / LANES][lane % LANES] = gain as f32;
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.rows[..])
    }

    #[inline(always)]
    fn groups(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunks_exact(self.rows.len() / self.gains.len())
    }

    /// The most of each point that fits inside a belief.
    #[inline(always)]
    fn fit(&self, reciprocals: &[(usize, f32)], fits: &mut Vec<Row>) {
        fits.clear();
        for (rows, supports) in self.groups().zip(&self.supports) {
            let (mut ratios, mut covered) = ([0.0f32; LANES], [0.0f32; LANES]);
            for &(place, reciprocal) in reciprocals {
                let row = &rows[place];
                for lane in 0..LANES {
                    let ratio = row[lane] * reciprocal;
                    ratios[lane] = if ratio > ratios[lane] { ratio } else { ratios[lane] };
                    covered[lane] += if row[lane] > 0.0 { 1.0 } else { 0.0 };
                }
            }
            let mut fit = [0.0; LANES];
            for lane in 0..LANES {
                fit[lane] = if covered[lane] == supports[lane] { ratios[lane].max(1.0).recip() } else { 0.0 };
            }
            fits.push(fit);
        }
    }

    /// The point in each lane that would gain most at these prices of the places, if over `least`.
    #[inline(always)]
    fn price(&self, prices: &[(usize, f32)], fits: &[Row], least: f32, chosen: &mut Vec<u32>) {
        let (mut best, mut groups) = ([least; LANES], [u32::MAX; LANES]);
        for (group, ((rows, gains), fits)) in (0..).zip(self.groups().zip(&self.gains).zip(fits)) {
            let mut scores = *gains;
            for &(place, price) in prices {
                let row = &rows[place];
                for lane in 0..LANES {
                    scores[lane] -= price * row[lane];
                }
            }
            for lane in 0..LANES {
                let score = scores[lane] * fits[lane];
                groups[lane] = if score > best[lane] { group } else { groups[lane] };
                best[lane] = if score > best[lane] { score } else { best[lane] };
            }
        }
        let found = groups.into_iter().enumerate().filter(|&(_, group)| group != u32::MAX);
        chosen.extend(found.map(|(lane, group)| self.points[group as usize * LANES + lane]));
    }
}

/// A belief as a mix of points, and what is left over.
#[derive(Default)]
pub struct Mix {
    pub parts: Box<[(u32, f64)]>,
    /// The share of each of the belief's entries that is left. Empty if there are no parts.
    rest: Box<[f32]>,
}

impl Mix {
    #[inline]
    pub fn share_left(&self, entry: usize) -> f32 {
        self.rest.get(entry).copied().unwrap_or(1.0)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.parts) + size_of_val(&*self.rest)
    }
}

/// Buffers for one interpolation after another.
#[derive(Default)]
pub struct Interpolator {
    simplex: Simplex,
    /// By place: its row among the belief's entries, and the reciprocal of its probability.
    rows: Vec<Option<(u32, f64)>>,
    fits: Vec<Row>,
    factors: Vec<(usize, f32)>,
    /// The program's columns, with their numbers end to end.
    columns: Vec<Column>,
    numbers: Vec<f64>,
    /// Work that is not yet charged to a budget.
    pub ticks: usize,
}

/// A point, scaled so that it just fits.
#[derive(Clone, Copy)]
struct Column {
    point: u32,
    scale: f64,
    gain: f64,
    first: usize,
}

impl Interpolator {
    /// Mixes a set's points, starting from those of an `earlier` mix, until no other would gain `least`.
    /// `point` gives each one's belief and gain, in the set's units.
    pub fn mix<'b>(
        &mut self,
        belief: &Belief,
        point_set: &PointSet,
        earlier: &Mix,
        least: f64,
        point: impl Fn(u32) -> (&'b Belief, f64),
    ) -> Mix {
        let (entries, groups) = (belief.entries(), point_set.gains.len());
        self.rows.resize(self.rows.len().max(point_set.rows.len() / groups), None);
        (0..).zip(entries).for_each(|(row, &(place, p))| self.rows[place.index()] = Some((row, p.recip())));
        self.factors.clear();
        self.factors.extend(entries.iter().map(|&(place, p)| (place.index(), p.max(TINY).recip() as f32)));
        vectorized(
            #[inline(always)]
            || point_set.fit(&self.factors, &mut self.fits),
        );
        self.ticks += 200 + entries.len() * (10 + 3 * groups);
        self.factors.clear();
        self.columns.clear();
        self.numbers.clear();
        let (mut chosen, mut shares) = (Vec::from_iter(earlier.parts.iter().map(|part| part.0)), Vec::new());
        for _ in 0..GENERATIONS + usize::from(!chosen.is_empty()) {
            // An earlier mix is solved again first, since its prices tell what it lacks.
            if chosen.is_empty() {
                vectorized(
                    #[inline(always)]
                    || point_set.price(&self.factors, &self.fits, least as f32, &mut chosen),
                );
                self.ticks += 50 + groups * (8 + 2 * self.factors.len());
            }
            let held = self.columns.len();
            chosen.drain(..).for_each(|number| self.add_column(number, point(number), entries.len()));
            if self.columns.len() == held {
                break;
            }
            shares = self.solve(belief);
        }
        entries.iter().for_each(|entry| self.rows[entry.0.index()] = None);
        self.checked(&shares, entries.len())
    }

    fn add_column(&mut self, point: u32, (belief, gain): (&Belief, f64), rows: usize) {
        let first = self.numbers.len();
        if gain <= 0.0 || self.columns.iter().any(|column| column.point == point) {
            return;
        }
        self.numbers.resize(first + rows, 0.0);
        let (numbers, mut highest) = (&mut self.numbers[first..], 0.0);
        for &(place, p) in belief.entries() {
            let (row, reciprocal) = self.rows[place.index()].unwrap_or((0, f64::INFINITY));
            numbers[row as usize] = p * reciprocal;
            highest = if p * reciprocal > highest { p * reciprocal } else { highest };
        }
        let scale = highest.recip();
        if scale > TINY {
            numbers.iter_mut().for_each(|number| *number *= scale);
            self.columns.push(Column { point, scale, gain: gain * scale, first });
        }
        self.ticks += 30 + 3 * rows;
    }

    /// Keeps the columns that the best mix uses, and returns their shares. Leaves its prices in `factors`.
    fn solve(&mut self, belief: &Belief) -> Vec<f64> {
        let (entries, rows) = (belief.entries(), belief.entries().len());
        self.simplex.reset(rows);
        for column in &self.columns {
            self.simplex.push(self.numbers[column.first..][..rows].iter().copied(), column.gain);
        }
        let pivots = self.simplex.solve(2 * self.columns.len());
        self.ticks += (1 + pivots) * (2 * rows + self.columns.len() * (6 + rows / 6));
        let priced = |(row, price): (usize, f64)| (entries[row].0.index(), (price / entries[row].1.max(TINY)) as f32);
        self.factors.clear();
        self.factors.extend(self.simplex.dual().map(priced));
        let (columns, shares) = self.simplex.primal().map(|(column, share)| (self.columns[column], share)).unzip();
        self.columns = columns;
        shares
    }

    /// Scales the mix so that it truly fits, whatever the tableau's rounding did.
    fn checked(&self, shares: &[f64], rows: usize) -> Mix {
        let mut used = vec![0.0; rows];
        for (column, share) in self.columns.iter().zip(shares) {
            used.iter_mut().zip(&self.numbers[column.first..]).for_each(|(used, number)| *used += share * number);
        }
        let scale = used.iter().copied().fold(0.0, f64::max).recip();
        if !(scale.is_normal() && used.iter().all(|used| used.is_finite())) {
            return Mix::default();
        }
        Mix {
            parts: self
                .columns
                .iter()
                .zip(shares)
                .map(|(column, x)| (column.point, x * scale * column.scale))
                .collect(),
            rest: used.into_iter().map(|used| (1.0 - used * scale) as f32).collect(),
        }
    }
}
