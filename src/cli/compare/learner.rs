//! One `--learner` of `medusa compare`: its name, and the flags that it carries.

use clap::{Parser, ValueEnum, value_parser};

use crate::cli::Outcome;
use crate::format::settings::{self, LearnerSettings, OracleSettings};
use crate::learn::{Method, Pace, QueryRule};
use crate::study::learners::DecisionTheoretic;
use crate::study::{Contender, Knowledge, Trial};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Smoothed,
    Classic,
    DecisionTheoretic,
    Em,
    Window,
    UTree,
    Psr,
    Recurrent,
}

/// One learner of a comparison
#[derive(Parser)]
#[command(name = "--learner", no_binary_name = true)]
pub struct Spec {
    #[arg(value_name = "NAME")]
    kind: Kind,
    /// What this learner is told of the model
    #[arg(long)]
    pub knowledge: Option<Knowledge>,
    /// For decision-theoretic: the levels of each parameter [default: 10]
    #[arg(long, value_parser = value_parser!(u16).range(2..))]
    levels: Option<u16>,
    /// For decision-theoretic: what the planner takes a query to cost [default: 15% of the rewards' range]
    #[arg(long)]
    penalty: Option<f64>,
    /// For window: the steps remembered [default: the best of 1, 2 and 3]
    #[arg(long, value_parser = value_parser!(u8).range(1..))]
    window: Option<u8>,
    #[command(flatten, next_help_heading = "For smoothed and classic")]
    learner: LearnerSettings,
    #[command(flatten)]
    oracle: OracleSettings,
}

impl Spec {
    /// The forms of the learner to try.
    ///
    /// The outer error is a fault in the flags, and the inner one a problem too large for the learner.
    pub fn contender(self, trial: &Trial, shared: &OracleSettings) -> Outcome<Result<Vec<Contender>, String>> {
        let Self { kind, levels, penalty, window, mut learner, oracle, .. } = self;
        let medusa = matches!(kind, Kind::Smoothed | Kind::Classic);
        let misplaced = (!medusa && (learner != LearnerSettings::default() || oracle != OracleSettings::default()))
            || (kind != Kind::DecisionTheoretic && (levels.is_some() || penalty.is_some()))
            || (kind != Kind::Window && window.is_some())
            || learner.method.is_some();
        if misplaced {
            return Err("a flag is meant for another learner".into());
        }
        if penalty.is_some_and(|penalty| !(penalty >= 0.0 && penalty.is_finite())) {
            return Err("the penalty must be finite and not negative".into());
        }
        if kind == Kind::Classic {
            // It learns almost only from answers, and `auto` would ask for too few.
            (learner.method, learner.query_rule) =
                (Some(Method::Classic), learner.query_rule.or(Some(QueryRule::Lost)));
        }
        let oracle = OracleSettings {
            hindsight: oracle.hindsight.or(shared.hindsight),
            budget: oracle.budget.or(shared.budget),
            cost: oracle.cost.or(shared.cost),
            reliability: oracle.reliability.or(shared.reliability),
        };
        let settings = settings::resolve(trial.truth.spaces(), &learner, &oracle, Pace::Lockstep, 0)?;
        Ok(match kind {
            Kind::Smoothed | Kind::Classic => Ok(vec![Contender::Medusa(settings)]),
            Kind::DecisionTheoretic => DecisionTheoretic::new(trial, levels.map(usize::from), penalty)
                .map(|planner| vec![Contender::DecisionTheoretic(planner)]),
            Kind::Em => Ok(vec![Contender::Em]),
            Kind::Window => Ok(window
                .map_or(1..=3, |length| length..=length)
                .map(|length| Contender::Window(length.into()))
                .collect()),
            Kind::UTree => Ok(vec![Contender::UTree]),
            Kind::Psr => Ok(vec![Contender::Psr]),
            Kind::Recurrent => Ok(vec![Contender::Recurrent]),
        })
    }
}
