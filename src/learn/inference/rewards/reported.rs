//! Guessed rewards from the rewards that were reported.
//!
//! The state is hidden, so each report is a mixture over the rewards that its step may have had. The
//! values are found by coordinate ascent over the reports themselves, under a Cauchy kernel whose tails
//! reach a value that is far from its guess. Each report then goes to its likeliest reward.

use super::{DOUBT, Pinned};
use crate::learn::data::{History, Percept, Segment};
use crate::learn::filter::Likelihood;
use crate::learn::random::Rng;
use crate::pomdp::{Observation, extremes};

/// The latest steps that are read, the paths that are drawn through them, and the values that are tried for each reward.
const STEPS: usize = 4_096;
const PATHS: usize = 12;
const TRIED: usize = 48;
/// The kernel's width, as a share of the range or the size of the reports.
const WIDTH: f64 = 0.02;
/// The weight of a reward that its action can give, though no path had it.
const UNSEEN: f64 = 1e-3;
/// The nats that a value of the other sign than its guess costs.
const OTHER_SIGN: f64 = 6.0;
/// A single report is taken to be off by this share of its size.
const FIRST_ERROR: f64 = 0.1;

/// A reported reward, with the chance of each guessed reward having been behind it. The last is for a reward of zero.
struct Report(f64, Vec<f64>);

/// For each guess, what its reports say, if it had any. The search begins at `start`.
pub(super) fn pin(
    likelihood: &Likelihood,
    history: &History,
    theta: &[f64],
    start: &[f64],
    rng: &mut Rng,
) -> Vec<Option<Pinned>> {
    let (guesses, reports) = (likelihood.prior.guessed_rewards(), reports(likelihood, history, theta, rng));
    let (low, high) = extremes(reports.iter().map(|own| own.0));
    // A reward that is always zero is a placeholder.
    if reports.iter().all(|own| own.0 == 0.0) {
        return vec![None; guesses.len()];
    }
    let kernel =
        |report: f64, value: f64| (1.0 + ((report - value) / (WIDTH * (high - low).max(high.abs()))).powi(2)).recip();
    let mut values: Vec<f64> = start.iter().copied().chain([0.0]).collect();
    for at in (0..guesses.len()).chain(0..guesses.len()) {
        let rest =
            |own: &Report| (0..values.len()).filter(|&j| j != at).map(|j| own.1[j] * kernel(own.0, values[j])).sum();
        let own: Vec<(f64, f64, f64)> =
            reports.iter().filter(|own| own.1[at] > 0.0).map(|own| (own.0, own.1[at], rest(own))).collect();
        let mut tried: Vec<f64> = own.iter().map(|own| own.0).collect();
        tried.sort_by(f64::total_cmp);
        tried.dedup();
        let score = |value: f64| {
            let ratio = value / guesses[at];
            let cost = if ratio > 0.0 { (0.5 * (ratio.ln() / DOUBT).powi(2)).min(OTHER_SIGN) } else { OTHER_SIGN };
            own.iter().map(|&(report, weight, rest)| (rest + weight * kernel(report, value)).ln()).sum::<f64>() - cost
        };
        let tried = tried.iter().step_by(tried.len().div_ceil(TRIED).max(1)).chain(tried.last()).chain([&guesses[at]]);
        values[at] =
            tried.map(|&value| (score(value), value)).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |best| best.1);
    }
    let mut assigned = vec![Vec::new(); values.len()];
    for Report(report, weights) in &reports {
        let fit = |&at: &usize| weights[at] * kernel(*report, values[at]);
        assigned[(0..values.len()).max_by(|a, b| fit(a).total_cmp(&fit(b))).unwrap_or(0)].push(*report);
    }
    let pinned = |own: &Vec<f64>| {
        let (count, mean) = (own.len() as f64, own.iter().sum::<f64>() / own.len() as f64);
        let squares = own.iter().map(|report| (report - mean).powi(2)).sum::<f64>() + (FIRST_ERROR * mean).powi(2);
        (!own.is_empty()).then(|| Pinned(mean, squares.sqrt() / count, own.len() as u64))
    };
    assigned[..guesses.len()].iter().map(pinned).collect()
}

fn reports(likelihood: &Likelihood, history: &History, theta: &[f64], rng: &mut Rng) -> Vec<Report> {
    let (model, guesses) = (likelihood.prior.mean_model(), likelihood.prior.guessed_rewards());
    let place = |reward: f64| guesses.iter().position(|&guess| guess == reward).unwrap_or(guesses.len());
    let mut possible = vec![vec![0.0; guesses.len() + 1]; model.spaces().actions.count()];
    for rule in model.rewards().rules() {
        let own = (0..).zip(&mut possible).filter(|own| rule.action.is_none_or(|action| action.0 == own.0));
        own.for_each(|(_, weights)| weights[place(rule.reward)] = UNSEEN);
    }
    let (mut smoother, mut reports) = (likelihood.unrewarded().smoother(theta), Vec::new());
    for segment in Segment::first_of(history.recent(), STEPS) {
        let reported = segment.counted.clone().filter_map(|at| Some((at, segment.moves[at].reward.get()?)));
        let blank = |(at, reward): (usize, f32)| {
            (at, Report(reward.into(), possible[segment.moves[at].action.0 as usize].clone()))
        };
        let mut own: Vec<_> = reported.map(blank).collect();
        if own.is_empty() {
            continue;
        }
        smoother.filter(segment);
        for _ in 0..PATHS {
            smoother.sample(segment, None, None, rng);
            for (at, Report(_, weights)) in &mut own {
                let (step, path) = (&segment.moves[*at], &smoother.path);
                let seen = if let Percept::Seen(seen) = step.percept { seen } else { Observation(0) };
                weights[place(model.rewards().get(step.action, path[*at], path[*at + 1], seen))] += 1.0 / PATHS as f64;
            }
        }
        reports.extend(own.into_iter().map(|own| own.1));
    }
    reports
}
