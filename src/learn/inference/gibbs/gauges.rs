//! Learning how each gauge errs, by stochastic EM: draw the states, and fit the residuals.
//!
//! Three numbers serve all states, so they are soon known well. They are point estimates, and all chains share them.

use std::sync::Arc;

use crate::learn::data::Statistics;
use crate::learn::filter::{Calibration, Likelihood, Links};
use crate::learn::random::Rng;
use crate::pomdp::{Gauge, GaugeError, State};

/// The draws of the states from each start.
const ROUNDS: usize = 6;
/// The readings that the guess is worth: for the bias and the noise, and for the outliers.
const GUESS: (f64, f64) = (0.5, 10.0);
/// The noise is at least this share of the span, so that a perfect sensor rules no state out by rounding.
const LEAST_NOISE: f64 = 1e-4;

/// Better errors than the likelihood now has. With `afresh`, a start with far more noise is tried too,
/// which finds a bias that is large enough to pass for another state.
pub fn refit(likelihood: &Likelihood, data: &Links, theta: &[f64], afresh: bool, rng: &mut Rng) -> Vec<GaugeError> {
    let model = likelihood.prior.mean_model();
    let with = |gauges: Vec<GaugeError>| Likelihood {
        calibration: Arc::new(Calibration { gauges, rewards: likelihood.calibration.rewards.clone() }),
        ..likelihood.clone()
    };
    let present: Vec<_> = (0..model.gauges().len()).map(|at| likelihood.calibration.error(model, at)).collect();
    let vague = |gauge: &Gauge| GaugeError { noise: gauge.span() / 3.0, ..gauge.error };
    let starts = [Some(present), afresh.then(|| model.gauges().iter().map(vague).collect())];
    let mut climb = |mut errors: Vec<GaugeError>, rounds: usize| {
        for _ in 0..rounds {
            let readings = readings(&with(errors.clone()), data, theta, rng);
            for (gauge, error) in model.gauges().iter().zip(&mut errors) {
                let own: Vec<_> =
                    readings.iter().filter(|own| own.0 == gauge.sensor).map(|own| (own.1, own.2)).collect();
                (0..4).for_each(|_| *error = step(gauge, error, &own));
            }
        }
        errors
    };
    let found: Vec<_> =
        starts.into_iter().flatten().zip([ROUNDS, 3 * ROUNDS]).map(|(start, rounds)| climb(start, rounds)).collect();
    let score = |errors: &Vec<GaugeError>| data.ln_likelihood(&mut with(errors.clone()).smoother(theta));
    let scored = found.iter().map(|errors| (if afresh { score(errors) } else { 0.0 }, errors));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a start").1.clone()
}

/// Each number with its sensor, and a state that is drawn for it.
fn readings(likelihood: &Likelihood, data: &Links, theta: &[f64], rng: &mut Rng) -> Vec<(usize, State, f64)> {
    let (mut smoother, mut unused) = (likelihood.smoother(theta), Statistics::new(likelihood.prior, None));
    let (mut messages, mut readings) = (data.messages(&mut smoother), Vec::new());
    for (at, segment) in data.segments.iter().enumerate() {
        data.sample(at, &mut smoother, &mut messages, (&mut unused, 1), rng);
        for position in segment.counted.clone() {
            let numbers = segment.moves[position].numbers().iter();
            readings.extend(numbers.map(|&(sensor, number)| (sensor, smoother.path[position + 1], number)));
        }
    }
    readings
}

/// One step of EM for the mixture of sound readings and outliers.
fn step(gauge: &Gauge, error: &GaugeError, readings: &[(State, f64)]) -> GaugeError {
    let (guess, off) = (gauge.error, gauge.error.bias - error.bias);
    let (mut sound, mut sum, mut squares) = (GUESS.0, GUESS.0 * off, GUESS.0 * guess.noise.powi(2));
    for &(state, number) in readings {
        let [own, outlier] = gauge.densities(error, state, number);
        let (weight, residual) = (own / (own + outlier), number - gauge.expected[state.0 as usize] - error.bias);
        if weight > 0.0 {
            (sound, sum, squares) = (sound + weight, sum + weight * residual, squares + weight * residual * residual);
        }
    }
    let (moved, count) = (sum / sound, readings.len() as f64);
    GaugeError {
        bias: error.bias + moved,
        noise: ((squares + GUESS.0 * off * off) / sound - moved * moved)
            .max(0.0)
            .sqrt()
            .max(LEAST_NOISE * gauge.span()),
        outliers: (count - (sound - GUESS.0) + GUESS.1 * guess.outliers) / (count + GUESS.1),
    }
}
