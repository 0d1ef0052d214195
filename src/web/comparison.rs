//! The report of `medusa compare`.

use maud::{Markup, html};

use super::chart::{Chart, Series, Shape, swatch};
use super::{panels, text};
use crate::study::{EpisodeResult, Mean, Record, Trial, Yardstick};

/// Episodes are pooled into this many points, so that each has enough steps to be read.
const POINTS: usize = 20;

/// A learner's name, with its record or the reason why it could not run.
pub type Entrant = (String, Result<Record, String>);

pub const HEADINGS: [&str; 6] = ["Learner", "Final return", "While learning", "Queries", "Steps", "Seconds"];

/// A learner's figures under [`HEADINGS`], after its name.
pub fn figures(record: &Record, trial: &Trial, query_cost: f64) -> [String; 5] {
    let with_interval = |mean: Mean| match mean.high - mean.mean {
        reach if reach > 1e-6 * mean.mean.abs() => format!("{} ± {}", text::number(mean.mean), text::number(reach)),
        _ => text::number(mean.mean),
    };
    [
        with_interval(record.mean(|run| run.earned)),
        with_interval(record.learning_return(trial, query_cost)),
        with_interval(record.queries()),
        trial.steps.to_string(),
        format!("{:.2}", record.mean(|run| run.seconds).mean),
    ]
}

pub fn report(entrants: &[Entrant], trial: &Trial, yardstick: Yardstick, query_cost: f64) -> Markup {
    let figure = |label, value, remark: &str| (label, text::number(value), remark.to_owned());
    let learning = |episodes: &[EpisodeResult], from: usize| trial.learning_return(&episodes[from..], query_cost);
    let queries = |episodes: &[EpisodeResult], _| EpisodeResult::total(episodes).queries as f64;
    html! {
        (panels::figures(&[
            figure("True model", yardstick.best, "the return to aim for"),
            figure("Untaught", yardstick.untaught, "the return without learning"),
            figure("Price of a query", query_cost, "taken off the return while learning"),
        ]))
        section.card {
            h2 { "Results" }
            .scroll { table {
                thead { tr { @for (at, heading) in HEADINGS.iter().enumerate() { th.number[at > 0] { (heading) } } } }
                tbody { @for (colour, (name, record)) in entrants.iter().enumerate() { tr {
                    td { (swatch(colour)) " " (name) }
                    @match record {
                        Ok(record) => { @for figure in figures(record, trial, query_cost) { td.number { (figure) } } }
                        Err(cause) => { td.muted colspan="5" { "Not run: " (cause) } }
                    }
                } } }
            } }
            p.muted { "Means over the seeds, with 95% intervals. The final return is the learned policy’s, with no oracle." }
        }
        .charts { (chart("Return while learning", entrants, learning)) (chart("Queries", entrants, queries)) }
    }
}

/// Charts one figure for each learner. `of` gets all episodes up to a point, and the index of the first that is pooled
/// into that point.
fn chart(title: &str, entrants: &[Entrant], of: impl Fn(&[EpisodeResult], usize) -> f64) -> Markup {
    let series = |(colour, (name, record)): (usize, &Entrant)| {
        let record = record.as_ref().ok()?;
        let episodes = &record.0[0].episodes;
        let pooled = episodes.len().div_ceil(POINTS);
        let point = |from: usize| {
            let to = episodes.len().min(from + pooled);
            let Mean { mean, low, high } = record.mean(|run| of(&run.episodes[..to], from));
            ((EpisodeResult::total(&episodes[..to]).steps as f64, mean), (low, high))
        };
        let (points, band) = (0..episodes.len()).step_by(pooled).map(point).unzip();
        Some(Series { name: name.clone(), colour, shape: Shape::Band(band), points })
    };
    let series = entrants.iter().enumerate().filter_map(series).collect();
    Chart { title: title.into(), unit: "step".into(), series, ..Chart::default() }.draw()
}
