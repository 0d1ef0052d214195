//! How well a model explains a history file, with the lines that are to blame where it does not.

use foldhash::HashSet;
use serde::Serialize;

use super::Recorded;
use crate::learn::{LogError, Misfit, Posterior, Prior, Scorer, Surprise};
use crate::pomdp::{Model, Spaces};

/// The impossible rows that are named one by one.
const MOST_NAMED: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    /// What the file holds.
    pub episodes: usize,
    pub steps: u64,
    pub answers: u64,
    /// Of the observations given the actions, in nats.
    pub log_likelihood: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_likelihood_with_states: Option<f64>,
    pub observations: u64,
    /// The observations and states that the model rules out.
    pub impossible: usize,
    /// The least likely of the other observations and states, least likely first.
    pub least_likely: Vec<Unlikely>,
    pub warnings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unlikely {
    pub line: usize,
    pub detail: String,
    pub chance: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

impl Judgement {
    /// Of a model as it is given. `reliability` is for states that the file gives none for. Without it they
    /// count as sure, which shows up those that the model rules out.
    pub fn of_model(recorded: &Recorded, model: &Model, reliability: Option<f64>) -> Result<Self, LogError> {
        let scorer = scorer(recorded, model, reliability)?;
        let misfits = scorer.misfits(&Prior::new(model, Vec::new(), Vec::new()));
        Ok(Self::of(recorded, &scorer, [model, model], &misfits).0)
    }

    /// Of the mean model that was learned from this file.
    pub fn of_posterior(
        recorded: &Recorded,
        prior: &Prior,
        posterior: &Posterior,
        reliability: Option<f64>,
    ) -> Result<Self, LogError> {
        let (guess, spaces) = (prior.mean_model(), prior.mean_model().spaces());
        let scorer = scorer(recorded, guess, reliability)?;
        let (mut judgement, impossible) =
            Self::of(recorded, &scorer, [guess, &posterior.model(prior)], &posterior.misfits);
        if !posterior.overlooked.is_empty() {
            let named: HashSet<_> = impossible.iter().map(|own| own.spot).collect();
            let mut opened = scorer.score(guess).impossible;
            opened.retain(|own| !named.contains(&own.spot));
            let blamed = by_line(recorded, spaces, &opened).into_iter().next().map(|(line, what)| Finding {
                code: "overlooked_outcome",
                detail: format!(
                    "the guess rules out {what} here, and {} more rows; the learned model allows them, so mend the log if they are mistakes",
                    opened.len() - 1
                ),
                line: Some(line),
            });
            judgement.warnings.extend(blamed);
        }
        Ok(judgement)
    }

    /// Also returns what the model rules out.
    fn of(
        recorded: &Recorded,
        scorer: &Scorer,
        [guess, model]: [&Model; 2],
        misfits: &[Misfit],
    ) -> (Self, Vec<Surprise>) {
        let (score, spaces) = (scorer.score(model), model.spaces());
        let read = recorded.warnings.iter().map(|own| Finding {
            code: "times",
            detail: own.message.clone(),
            line: own.place.line,
        });
        let shifted = scorer.shifts(guess).into_iter().map(|own| Finding {
            code: "shifted_column",
            detail: own.describe(),
            line: None,
        });
        let impossible =
            by_line(recorded, spaces, &score.impossible).into_iter().enumerate().map(|(at, (line, what))| {
                let unnamed = if at + 1 == MOST_NAMED { score.impossible.len() - MOST_NAMED } else { 0 };
                let more = if unnamed > 0 { format!(", and {unnamed} more rows further on") } else { String::new() };
                let detail = format!("the model rules out {what}, given the episode up to there{more}");
                Finding { code: "impossible_row", detail, line: Some(line) }
            });
        // The score has found every impossible row, with the model as it is written.
        let poor = misfits.iter().filter(|own| !matches!(own, Misfit::Impossible { .. })).map(|own| Finding {
            code: own.code(),
            detail: own.describe(spaces),
            line: Some(recorded.line(own.spot())),
        });
        let unlikely = |own: &Surprise| Unlikely {
            line: recorded.line(own.spot),
            detail: own.describe(spaces),
            chance: own.chance,
        };
        let judgement = Self {
            episodes: recorded.episodes.len(),
            steps: recorded.steps,
            answers: recorded.answers,
            log_likelihood: score.log_likelihood,
            log_likelihood_with_states: score.with_answers,
            observations: score.observations,
            impossible: score.impossible.len(),
            least_likely: score.unlikely.iter().map(unlikely).collect(),
            warnings: read.chain(shifted).chain(impossible).chain(poor).collect(),
        };
        (judgement, score.impossible)
    }
}

fn scorer(recorded: &Recorded, model: &Model, reliability: Option<f64>) -> Result<Scorer, LogError> {
    Scorer::read(&recorded.log, recorded.log.head(), model, reliability.unwrap_or(1.0))
}

/// The first few in the file, each with its line and in words.
fn by_line(recorded: &Recorded, spaces: &Spaces, surprises: &[Surprise]) -> Vec<(usize, String)> {
    let mut lined: Vec<_> = surprises.iter().map(|own| (recorded.line(own.spot), own)).collect();
    lined.sort_by_key(|own| own.0);
    lined.into_iter().take(MOST_NAMED).map(|(line, own)| (line, own.describe(spaces))).collect()
}
