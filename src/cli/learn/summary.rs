//! What `medusa learn` prints: a table, or JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::fleet::Fleet;
use crate::cli::log_file;
use crate::format::prior::{PriorTable, component_names, row_name};
use crate::learn::{Overlooked, Question, RewardEstimate};
use crate::pomdp::{Gauge, GaugeError};
use crate::study::{Fit, Judgement};

/// The most probabilities that the table shows, so that the summary stays on screen.
const MOST_SHOWN: usize = 40;

pub struct Summary<'a> {
    pub fit: &'a Fit<'a>,
    pub fleet: Fleet<'a>,
    pub questions: Option<Vec<Question>>,
}

impl Summary<'_> {
    pub fn json(&self) -> Value {
        let Fit { prior, posterior, judgement, held_out, .. } = self.fit;
        let named = prior.dirichlets().iter().zip(component_names(prior));
        let dirichlets = named.zip(&posterior.dirichlets).map(|((dirichlet, components), learned)| {
            json!({
                "name": dirichlet.name, "components": components, "counts": learned.counts, "mean": learned.mean,
                "low": learned.low, "high": learned.high, "evidence": learned.evidence,
                "barely_touched": learned.barely_touched
            })
        });
        let overlooked = posterior.overlooked.iter().map(|own @ Overlooked { mean, low, high, count, .. }| {
            let (row, outcome) = self.names(own);
            json!({"row": row, "outcome": outcome, "mean": mean, "low": low, "high": high, "count": count})
        });
        let sensors = &prior.mean_model().spaces().sensors;
        let readings = posterior.gauges(prior).into_iter().map(|Gauge { sensor, error, .. }| {
            json!({"name": sensors[sensor].name, "bias": error.bias, "noise": error.noise, "outliers": error.outliers})
        });
        let rewards = posterior.rewards.iter().map(|RewardEstimate { guess, mean, low, high, reports, .. }| {
            json!({"guess": guess, "mean": mean, "low": low, "high": high, "reports": reports})
        });
        let mut all = json!(judgement);
        all["dirichlets"] = dirichlets.collect();
        all["prior_weakened"] = posterior.weakened.into();
        all["overlooked"] = overlooked.collect();
        all["changes"] = posterior.changes.iter().map(|change| change.step).collect();
        all["readings"] = readings.collect();
        all["rewards"] = rewards.collect();
        all["units"] = self.fleet.json();
        if let Some(held_out) = held_out {
            all["held_out_log_likelihood"] = json!(held_out);
        }
        if let Some(questions) = &self.questions {
            all["questions"] = self.fit.questions_json(questions);
        }
        all
    }

    /// The names of an overlooked outcome's row, and of the outcome.
    fn names(&self, own: &Overlooked) -> (String, &str) {
        let spaces = self.fit.prior.mean_model().spaces();
        (row_name(spaces, own.row), &PriorTable::of(own.row).0.outcomes(spaces)[own.outcome as usize])
    }

    fn print_questions(&self, questions: &[Question], mut out: impl Write) -> io::Result<()> {
        let none = if questions.is_empty() { " none would teach anything" } else { "" };
        writeln!(out, "\nthe states most worth finding out:{none}")?;
        questions.iter().try_for_each(|Question { episode, step, information, belief }| {
            let (episode, states) =
                (&self.fit.recorded.episodes[episode], &self.fit.prior.mean_model().spaces().states);
            let time = episode.time(*step).map(|time| format!(" ({time})")).unwrap_or_default();
            let belief: Vec<_> = belief.iter().map(|&(state, p)| format!("{} {p:.2}", states.name(state))).collect();
            let line = format!("{} at step {step}{time}: {information:.4} nats; {}", episode.id, belief.join(", "));
            writeln!(out, "{}", line.replace(char::is_control, " "))
        })
    }

    pub fn print(&self, mut out: impl Write) -> io::Result<()> {
        let Fit { prior, posterior, judgement, held_out, .. } = self.fit;
        let Judgement { episodes, steps, answers, .. } = judgement;
        writeln!(out, "learned from {steps} steps and {answers} answers in {episodes} episodes\n")?;
        self.print_probabilities(&mut out)?;
        for Gauge { sensor, error: GaugeError { bias, noise, outliers }, .. } in posterior.gauges(prior) {
            let name = &prior.mean_model().spaces().sensors[sensor].name;
            writeln!(
                out,
                "{name:?} has a bias of {bias:.4}, noise of {noise:.4} and {:.1}% outliers",
                100.0 * outliers
            )?;
        }
        for RewardEstimate { guess, mean, low, high, .. } in &posterior.rewards {
            writeln!(out, "the reward that was guessed at {guess} is {mean:.3}, from {low:.3} to {high:.3}")?;
        }
        self.fleet.show(&mut out)?;
        for change in &posterior.changes {
            writeln!(out, "the world changed near step {}", change.step)?;
        }
        log_file::show(judgement, *held_out, &mut out)?;
        self.questions.as_ref().map_or(Ok(()), |questions| self.print_questions(questions, out))
    }

    /// If not all probabilities fit, those that moved furthest are shown.
    fn print_probabilities(&self, mut out: impl Write) -> io::Result<()> {
        let Fit { prior, posterior, .. } = self.fit;
        let (names, given) = (component_names(prior), prior.normalised(prior.counts()));
        let learned = &posterior.dirichlets;
        let groups = prior.groups().enumerate();
        let mut rows: Vec<_> = groups.flat_map(|(d, group)| group.enumerate().map(move |(c, at)| (d, c, at))).collect();
        let moved = |&(d, c, at): &(usize, usize, usize)| (learned[d].mean[c] - given[at]).abs();
        rows.sort_by(|a, b| moved(b).total_cmp(&moved(a)));
        rows.truncate(MOST_SHOWN);
        rows.sort_unstable();
        let label = |d: usize, c: usize| {
            format!("{}: {}", prior.dirichlets()[d].name, names[d][c]).replace(char::is_control, " ")
        };
        let width = rows.iter().map(|&(d, c, _)| label(d, c).chars().count()).max().unwrap_or(0);
        writeln!(out, "{:width$}  prior  learned  95% interval", "")?;
        for &(d, c, at) in &rows {
            let [guess, mean, low, high] = [given[at], learned[d].mean[c], learned[d].low[c], learned[d].high[c]];
            writeln!(out, "{:width$}  {guess:.3}    {mean:.3}  {low:.3} to {high:.3}", label(d, c))?;
        }
        for own @ Overlooked { mean, low, high, .. } in posterior.overlooked.iter().take(MOST_SHOWN) {
            let (row, outcome) = self.names(own);
            let label = format!("{row}: {outcome}").replace(char::is_control, " ");
            writeln!(out, "{label:width$}  0        {mean:.3}  {low:.3} to {high:.3}  overlooked in the guess")?;
        }
        if given.len() > rows.len() {
            writeln!(out, "\nthese moved furthest of {} probabilities; --json gives all", given.len())?;
        }
        if posterior.weakened {
            writeln!(out, "\nthe log shows rows with few outcomes, so each flat Dirichlet counts as one step in all")?;
        }
        let untouched = learned.iter().filter(|estimate| estimate.barely_touched).count();
        if untouched > 0 {
            writeln!(out, "\nthe log barely touches {untouched} of the {} Dirichlets", learned.len())?;
        }
        writeln!(out)
    }
}
