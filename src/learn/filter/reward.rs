//! Reported rewards as one more sensor.
//!
//! With a chance π, the *fidelity*, a report is the model's reward plus a shift and Gaussian
//! noise. Otherwise it is drawn from the background g, the density of all that action's reports.
//! Relative to g, which is the same in all states, its likelihood is π N(r) / g(r) + 1 − π.
//!
//! The shift, the noise and g are fitted here, to the reports alone. The fidelity is sampled with
//! the rest of θ, so reports that have nothing to do with the state end up ignored. One serves all rewards:
//! with its own, a prize that has never been reported would excuse its absence for free.

use serde::{Deserialize, Serialize};

use crate::learn::data::{Move, Segment};
use crate::learn::prior::{Levels, Prior};
use crate::pomdp::{Element, extremes};

/// The least noise, as a share of an action's range of rewards. It sets the size of the tables.
const LEAST_NOISE: f64 = 0.002;
/// What a shift costs, in nats: none where other actions have one, and one of an action's own.
const UNSHIFTED: f64 = 3.0;
const OWN_SHIFT: f64 = 6.0;
/// If another shift fits within this many nats, nobody can tell which report is which level.
const AMBIGUOUS: f64 = 2.0;

/// For each action, if its reports can be read. The default reads none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RewardSensor(Vec<Option<Ratios>>);

/// N(r) / g(r) for each level, in bins of r. The first and the last bin are all zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Ratios {
    low: f32,
    per_bin: f32,
    last_bin: usize,
    ratios: Vec<f32>,
}

impl RewardSensor {
    /// `value_of` says what each of the model's rewards is now taken to be.
    pub fn fit(prior: &Prior, segments: &[&Segment], value_of: &dyn Fn(f64) -> f64) -> Self {
        let model = prior.mean_model();
        let mut reports = vec![Vec::new(); model.spaces().actions.count()];
        for step in segments.iter().flat_map(|segment| &segment.moves[segment.counted.clone()]) {
            reports[step.action.index()].extend(step.reward.get());
        }
        // A reward that is always the same is a placeholder, whatever level it may equal.
        let mut all = reports.iter().flatten();
        if all.next().is_none_or(|first| all.all(|report| report == first)) {
            return Self::default();
        }
        let reports: Vec<_> = reports.into_iter().map(histogram).collect();
        let mut shifts: Vec<(f64, f64)> = Vec::new();
        for (action, reports) in model.spaces().actions.iter().zip(&reports) {
            let (first, rest) = model.expected_rewards(action).split_first().expect("there is a state");
            if prior.reward_levels().get(action).is_none() && rest.iter().all(|reward| reward == first) {
                shifts.extend(reports.iter().map(|&(report, times)| (report - value_of(*first), times)));
            }
        }
        let common = median(shifts).unwrap_or(0.0);
        let calibrate = |(action, reports): (_, &Vec<_>)| {
            let values: Vec<f64> = prior.reward_levels().get(action)?.values.iter().copied().map(value_of).collect();
            calibrate(&values, reports, common)
        };
        Self(model.spaces().actions.iter().zip(&reports).map(calibrate).collect())
    }

    /// Adds up, for each state, the reports that only it could have given.
    pub fn count_named(&self, prior: &Prior, segments: &[&Segment], named: &mut [f32]) {
        /// The odds against all other levels at which a report names its own.
        const CLEAR: f32 = 20.0;
        let mut reports = foldhash::HashMap::<_, f32>::default();
        for step in segments.iter().flat_map(|segment| &segment.moves[segment.counted.clone()]) {
            let Some((_, ratios)) = self.read(prior, step) else { continue };
            let total: f32 = ratios.iter().sum();
            if let Some(level) = ratios.iter().position(|&ratio| ratio > CLEAR * (total - ratio)) {
                *reports.entry((step.action, level)).or_default() += 1.0;
            }
        }
        for ((action, level), times) in reports {
            let mut states = prior.reward_levels().get(action).into_iter().flat_map(|levels| levels.states(level));
            if let (Some(only), None) = (states.next(), states.next()) {
                named[only.index()] += times;
            }
        }
    }

    /// The levels of a step's action, and N(r) / g(r) in each, if its reward is evidence.
    #[inline(always)]
    pub fn read<'a>(&'a self, prior: &'a Prior, step: &Move) -> Option<(&'a Levels, &'a [f32])> {
        let table = self.0.get(step.action.index())?.as_ref()?;
        let (reward, levels) = (step.reward.get()?, prior.reward_levels().get(step.action)?);
        let bin = (((reward - table.low) * table.per_bin) as usize).min(table.last_bin);
        Some((levels, &table.ratios[bin * levels.values.len()..][..levels.values.len()]))
    }
}

/// Each distinct report with its number. Many distinct ones are stood in for by evenly spaced quantiles.
fn histogram(mut reports: Vec<f32>) -> Vec<(f64, f64)> {
    const MOST_DISTINCT: usize = 256;
    reports.sort_unstable_by(f32::total_cmp);
    let many = reports.chunk_by(|a, b| a == b).count() > MOST_DISTINCT;
    let runs: Vec<&[f32]> = match many {
        true => reports.chunks(reports.len().div_ceil(MOST_DISTINCT)).collect(),
        false => reports.chunk_by(|a, b| a == b).collect(),
    };
    runs.into_iter().map(|run| (run[run.len() / 2].into(), run.len() as f64)).collect()
}

fn median(mut weighted: Vec<(f64, f64)>) -> Option<f64> {
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rest = weighted.iter().map(|value| value.1).sum::<f64>() / 2.0;
    let reaches_half = |value: &(f64, f64)| {
        rest -= value.1;
        rest <= 0.0
    };
    weighted.into_iter().find(reaches_half).map(|value| value.0)
}

fn calibrate(values: &[f64], reports: &[(f64, f64)], common: f64) -> Option<Ratios> {
    let (lowest, highest) = extremes(values.iter().copied());
    let middle = median(reports.to_vec()).filter(|_| lowest < highest)?;
    let own = values.iter().step_by(values.len().div_ceil(8)).map(|value| (middle - value, OWN_SHIFT));
    let starts = [(common, 0.0), (0.0, UNSHIFTED)].into_iter().chain(own);
    let fit = |(shift, cost): (f64, f64)| {
        let (mixture, ln_likelihood) = Mixture::fit(values, reports, shift, cost == OWN_SHIFT);
        (mixture, ln_likelihood - cost)
    };
    let fits: Vec<_> = starts.map(fit).collect();
    let (best, score) = fits.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let gap = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(f64::MAX, f64::min);
    let rivals =
        |(other, own): &(Mixture, f64)| (other.shift - best.shift).abs() > gap / 2.0 && *own > score - AMBIGUOUS;
    (!fits.iter().any(rivals)).then(|| best.tabulate())
}

/// A Gaussian about each shifted level, and a flat density for outliers.
struct Mixture<'a> {
    values: &'a [f64],
    shift: f64,
    noise: f64,
    /// The outliers' share comes last.
    shares: Vec<f64>,
    /// The density of an outlier.
    flat: f64,
}

impl<'a> Mixture<'a> {
    /// EM from a given shift, which may be `free` to move. Also returns the log-likelihood.
    fn fit(values: &'a [f64], reports: &[(f64, f64)], shift: f64, free: bool) -> (Self, f64) {
        const ITERATIONS: usize = 8;
        let (lowest, highest) = extremes(values.iter().copied());
        let range = highest - lowest;
        let miss = |report: f64| values.iter().map(|value| (report - value - shift).abs()).fold(f64::MAX, f64::min);
        let spread =
            1.5 * median(reports.iter().map(|&(report, times)| (miss(report), times)).collect()).unwrap_or(0.0);
        let flat = (range + reports[reports.len() - 1].0 - reports[0].0).recip();
        let shares = vec![1.0 / (values.len() + 1) as f64; values.len() + 1];
        let mut mixture = Self { values, shift, noise: spread.max(LEAST_NOISE * range), shares, flat };
        let (mut ln_likelihood, mut densities) = (0.0, Vec::new());
        for _ in 0..ITERATIONS {
            let (mut counts, mut sums) = (vec![0.5; values.len() + 1], [1e-9, 0.0, 0.0]);
            ln_likelihood = 0.0;
            for &(report, times) in reports {
                let background = mixture.densities(report, &mut densities);
                ln_likelihood += times * background.ln();
                for (at, density) in densities.iter().enumerate() {
                    let weight = times * mixture.shares[at] * density / background;
                    counts[at] += weight;
                    if let Some(residual) = values.get(at).map(|value| report - value - mixture.shift) {
                        sums = [sums[0] + weight, sums[1] + weight * residual, sums[2] + weight * residual * residual];
                    }
                }
            }
            let (total, moved) = (counts.iter().sum::<f64>(), if free { sums[1] / sums[0] } else { 0.0 });
            mixture.shares = counts.into_iter().map(|count| count / total).collect();
            mixture.shift += moved;
            mixture.noise = (sums[2] / sums[0] - moved * moved).max(0.0).sqrt().max(LEAST_NOISE * range);
        }
        (mixture, ln_likelihood)
    }

    /// Sets each part's density at a report, and returns the whole mixture's.
    fn densities(&self, report: f64, densities: &mut Vec<f64>) -> f64 {
        let peak = (self.noise * std::f64::consts::TAU.sqrt()).recip();
        let gaussian =
            |value: &f64| peak * (-0.5 * ((report - value - self.shift) / self.noise).powi(2).min(200.0)).exp();
        densities.clear();
        densities.extend(self.values.iter().map(gaussian).chain([self.flat]));
        densities.iter().zip(&self.shares).map(|(density, share)| density * share).sum()
    }

    fn tabulate(&self) -> Ratios {
        let (width, reach) = (self.noise / 2.0, 6.0 * self.noise);
        let (lowest, highest) = extremes(self.values.iter().copied());
        let (low, high) = (lowest + self.shift - reach, highest + self.shift + reach);
        let (last_bin, mut densities) = (((high - low) / width) as usize, Vec::new());
        let mut ratios = vec![0.0; (last_bin + 1) * self.values.len()];
        for (bin, ratios) in ratios.chunks_mut(self.values.len()).enumerate().take(last_bin).skip(1) {
            let background = self.densities(low + (bin as f64 + 0.5) * width, &mut densities);
            let ratio = |density: f64| if density > 1e-9 * background { (density / background) as f32 } else { 0.0 };
            ratios.iter_mut().zip(&densities).for_each(|(own, &density)| *own = ratio(density));
        }
        Ratios { low: low as f32, per_bin: width.recip() as f32, last_bin, ratios }
    }
}
