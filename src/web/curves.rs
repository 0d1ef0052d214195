//! The learning curves of one run, or of several together.

use maud::{Markup, html};

use super::chart::{Chart, Series, Shape};
use super::text;

/// More points than this would not show on a chart.
pub const MOST_POINTS: usize = 256;
/// A smoothed point averages this share of the curve. More hides noise, and also sudden changes.
const SMOOTHING: f64 = 0.1;

/// A run's running totals at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunningTotals {
    pub steps: f64,
    pub reward: f64,
    /// The episodes that are done, and their reward.
    pub finished: f64,
    pub finished_reward: f64,
    /// The queries that were answered, and their price.
    pub queries: f64,
    pub paid: f64,
}

/// A named run, with its running totals at evenly spaced points from its start on.
pub struct Curve {
    pub name: String,
    pub points: Vec<RunningTotals>,
}

impl Curve {
    /// The totals cannot tell a reward of 0 from none, and either leaves nothing to draw.
    pub fn has_rewards(&self) -> bool {
        self.points.iter().any(|point| point.reward != 0.0)
    }
}

/// Return, reward, queries and their cost, by step. `changes` are steps at which the world changed.
pub fn charts(curves: &[Curve], changes: &[u64]) -> Markup {
    let chart = |title: &str, empty: &str, series: Vec<Series>| {
        let latest = series.last().and_then(|series| series.points.last()).filter(|_| curves.len() == 1);
        let note = latest.map(|point| format!("now {}", text::number(point.1))).unwrap_or_default();
        let marks = changes.iter().map(|&step| step as f64).collect();
        Chart { title: title.into(), note, unit: "step".into(), series, marks, empty: empty.into() }.draw()
    };
    let returns = rates(curves, |point| (point.finished_reward, point.finished));
    html! {
        .charts {
            @if curves.iter().any(Curve::has_rewards) {
                (chart("Return per episode", "No episode has ended yet.", returns))
                (chart("Reward per step", "No steps yet.", rates(curves, |point| (point.reward, point.steps))))
            }
            (chart("Queries answered", "No steps yet.", totals(curves, 1, |point| point.queries)))
            (chart("Cost of queries", "No steps yet.", totals(curves, 2, |point| point.paid)))
        }
    }
}

/// One series for each curve. A single curve is drawn in `colour`; several keep their own colours in every chart.
fn totals(curves: &[Curve], colour: usize, total: fn(&RunningTotals) -> f64) -> Vec<Series> {
    let series = curves.iter().enumerate().map(|(at, curve)| {
        let begun = curve.points.last().is_some_and(|last| last.steps > 0.0);
        let points = curve.points.iter().filter(|_| begun).map(|point| (point.steps, total(point))).collect();
        match curves.len() {
            1 => Series { name: "so far".into(), colour, shape: Shape::Area, points },
            _ => Series { name: curve.name.clone(), colour: at, shape: Shape::Line, points },
        }
    });
    series.collect()
}

/// One smoothed series for each curve. `parts` gives the running numerator and denominator of the rate.
fn rates(curves: &[Curve], parts: fn(&RunningTotals) -> (f64, f64)) -> Vec<Series> {
    let mut series = Vec::new();
    for (colour, curve) in curves.iter().enumerate() {
        let mut sums: Vec<_> = curve.points.iter().map(|point| (point.steps, parts(point))).collect();
        sums.dedup_by_key(|(_, (_, divisor))| *divisor);
        let smoothed = windowed(&sums, (sums.len() as f64 * SMOOTHING / 2.0).round() as usize);
        let name = if curves.len() == 1 { "smoothed" } else { &curve.name };
        if curves.len() == 1 {
            series.push(Series { name: "measured".into(), colour, shape: Shape::Faint, points: windowed(&sums, 0) });
        }
        series.push(Series { name: name.into(), colour, shape: Shape::Line, points: smoothed });
    }
    series
}

/// The rate over each interval and the `reach` intervals on both sides of it.
fn windowed(sums: &[(f64, (f64, f64))], reach: usize) -> Vec<(f64, f64)> {
    let rate = |at: usize| {
        let ((_, from), (_, to)) = (sums[(at - 1).saturating_sub(reach)], sums[(at + reach).min(sums.len() - 1)]);
        (sums[at].0, (to.0 - from.0) / (to.1 - from.1))
    };
    (1..sums.len()).map(rate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_is_the_mean_of_the_episodes_that_ended_since_the_last_point() {
        let point = |(steps, finished, finished_reward)| RunningTotals {
            steps,
            finished,
            finished_reward,
            ..RunningTotals::default()
        };
        let points =
            [(0.0, 0.0, 0.0), (5.0, 0.0, 0.0), (10.0, 1.0, 7.0), (15.0, 1.0, 7.0), (20.0, 3.0, 1.0)].map(point);
        let series = rates(&[Curve { name: "run".into(), points: points.into() }], |t| (t.finished_reward, t.finished));
        assert_eq!(series[0].points, [(10.0, 7.0), (20.0, -3.0)]);
    }
}
