//! `medusa learn`

mod fleet;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use self::fleet::Fleet;
use super::log_file::{self, LogFile};
use super::{Context, Outcome, files};
use crate::format::evidence::by_name;
use crate::format::model_json::ModelSpec;
use crate::format::prior::{Lessons, PriorSpec, PriorTable, carry_over, component_names, row_name};
use crate::format::settings::{self, LearnerSettings, OracleSettings};
use crate::format::{self, json};
use crate::learn::{Method, Overlooked, Pace, Posterior, Prior, Question, RewardEstimate, Snapshot};
use crate::pomdp::{Gauge, GaugeError};
use crate::study::{Judgement, Recorded};

/// The most probabilities that the table shows, so that the summary stays on screen.
const MOST_SHOWN: usize = 40;

/// Learns a model's probabilities from a log of steps, with few or no states filled in
#[derive(clap::Args)]
pub struct Args {
    /// The rough model
    model: PathBuf,
    #[command(flatten)]
    log: LogFile,
    /// The prior, as JSON [default: each row of the model is a guess]
    #[arg(long, value_name = "FILE")]
    prior: Option<PathBuf>,
    /// Write the learned model here, as .pomdp or .json [default: standard output, as .pomdp]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the posterior as a prior's JSON, to go on learning from
    #[arg(long, value_name = "FILE")]
    posterior: Option<PathBuf>,
    /// How the posterior is worked out [default: smoothed]
    #[arg(long)]
    method: Option<Method>,
    /// The share of its evidence that a Dirichlet keeps with each new count; 1 never forgets
    #[arg(long)]
    decay: Option<f64>,
    /// List the steps whose true state would teach most, chosen as a set of this many
    #[arg(long, value_name = "N")]
    ask: Option<usize>,
    /// Ask only about the present state of episodes that are not done
    #[arg(long, requires = "ask")]
    now: bool,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the whole posterior as JSON, in place of the table and the model
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let prior = Arc::new(read_prior(&args.model, args.prior.as_deref())?);
    let spaces = prior.mean_model().spaces();
    let learner = LearnerSettings { method: args.method, decay: args.decay, ..LearnerSettings::default() };
    let oracle = OracleSettings { reliability: args.log.reliability, ..OracleSettings::default() };
    let settings = settings::resolve(spaces, &learner, &oracle, Pace::Lockstep, args.seed)?;
    let recorded = args.log.read(prior.mean_model(), "learn from")?;
    let bar = ProgressBar::new(recorded.log.head()).with_message("fitting");
    bar.set_style(ProgressStyle::with_template("{msg:11} {wide_bar} {elapsed}").expect("the template is valid"));
    bar.enable_steady_tick(std::time::Duration::from_millis(500));
    let mut snapshot = Snapshot::of_whole_log(prior.clone(), settings, recorded.log.head());
    snapshot.catch_up(&recorded.log, |reached| bar.set_position(reached))?;
    bar.set_message("intervals");
    let posterior = snapshot.posterior(&recorded.log)?;
    let mut fleet = Fleet::new(snapshot.clone(), &recorded.log, &prior, &posterior)?;
    if args.json || args.log.wants_states() {
        fleet.estimate_units(&bar)?;
    }
    bar.set_message("judging");
    let judgement = Judgement::of_posterior(&recorded, &prior, &posterior, args.log.face_value())?;
    let held_out = snapshot.held_out(&recorded.log)?.filter(|_| judgement.observations > 0);
    let can_ask =
        |key, step| !args.now || recorded.episodes.get(&key).is_some_and(|own| !own.done && step == own.steps());
    let questions = args.ask.map(|most| snapshot.questions_among(&recorded.log, most, &can_ask)).transpose()?;
    bar.finish_and_clear();

    let model = posterior.model(&prior);
    if let Some(path) = &args.posterior {
        write_json(path, &PriorSpec::of(&carry_over(&prior, &Lessons::of(&prior, &posterior))?))?;
    }
    match &args.output {
        Some(path) if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) => {
            write_json(path, &ModelSpec::of(&model))?
        }
        Some(path) => files::write(path, |file| format::pomdp::write(&model, file))?,
        None if args.json => {}
        None => format::pomdp::write(&model, io::stdout())?,
    }
    args.log.write_states(&recorded, spaces, &mut fleet)?;
    let shown =
        Shown { recorded: &recorded, prior: &prior, posterior: &posterior, fleet, judgement, held_out, questions };
    Ok(match (args.json, &args.output) {
        (true, _) => writeln!(io::stdout(), "{}", shown.json()),
        (false, Some(_)) => shown.table(io::stdout()),
        (false, None) => shown.table(io::stderr()),
    }?)
}

fn read_prior(model: &Path, prior: Option<&Path>) -> Outcome<Prior> {
    let rough = files::read_model(model)?;
    let Some(path) = prior else { return PriorSpec::default().resolve(&rough).about(model.display()) };
    json::read_file(&files::read_text(path)?, |spec: PriorSpec| spec.resolve(&rough)).about(path.display())
}

fn write_json(path: &Path, value: &impl Serialize) -> Outcome {
    files::write(path, |file| {
        let mut file = BufWriter::new(file);
        serde_json::to_writer_pretty(&mut file, value)?;
        writeln!(file).and_then(|()| file.flush())
    })
}

struct Shown<'a> {
    recorded: &'a Recorded,
    prior: &'a Prior,
    posterior: &'a Posterior,
    fleet: Fleet<'a>,
    judgement: Judgement,
    held_out: Option<f64>,
    questions: Option<Vec<Question>>,
}

impl Shown<'_> {
    fn json(&self) -> serde_json::Value {
        let named = self.prior.dirichlets().iter().zip(component_names(self.prior));
        let dirichlets = named.zip(&self.posterior.dirichlets).map(|((dirichlet, components), learned)| {
            json!({
                "name": dirichlet.name, "components": components, "counts": learned.counts, "mean": learned.mean,
                "low": learned.low, "high": learned.high, "evidence": learned.evidence, "barely_touched": learned.barely_touched
            })
        });
        let Recorded { episodes, steps, answers, .. } = self.recorded;
        let changes: Vec<u64> = self.posterior.changes.iter().map(|change| change.step).collect();
        let overlooked = self.posterior.overlooked.iter().map(|own| {
            let (row, outcome) = self.names(own);
            json!({"row": row, "outcome": outcome, "mean": own.mean, "low": own.low, "high": own.high, "count": own.count})
        });
        let sensors = &self.prior.mean_model().spaces().sensors;
        let readings = self.posterior.gauges(self.prior).into_iter().map(|Gauge { sensor, error, .. }| {
            json!({"name": sensors[sensor].name, "bias": error.bias, "noise": error.noise, "outliers": error.outliers})
        });
        let rewards = self.posterior.rewards.iter().map(|own| json!({"guess": own.guess, "mean": own.mean, "low": own.low, "high": own.high, "reports": own.reports}));
        let mut all = json!({
            "units": self.fleet.json(), "readings": readings.collect::<Vec<_>>(), "rewards": rewards.collect::<Vec<_>>(),
            "overlooked": overlooked.collect::<Vec<_>>(),
            "episodes": episodes.len(), "steps": steps, "answers": answers, "changes": changes,
            "prior_weakened": self.posterior.weakened,
            "dirichlets": dirichlets.collect::<Vec<_>>()
        });
        if let (Some(all), serde_json::Value::Object(judged)) = (all.as_object_mut(), json!(self.judgement)) {
            all.extend(judged);
            all.extend(self.held_out.map(|sum| ("held_out_log_likelihood".into(), json!(sum))));
            let question = |Question { episode, step, information, belief }: &Question| {
                let (episode, belief) =
                    (&episodes[episode], by_name(&self.prior.mean_model().spaces().states, belief.clone()));
                json!({"episode": episode.id, "step": step, "time": episode.time(*step), "information": information, "belief": belief})
            };
            all.extend(self.questions.as_ref().map(|asked| ("questions".into(), asked.iter().map(question).collect())));
        }
        all
    }

    /// Those of an overlooked outcome's row, and of the outcome.
    fn names(&self, own: &Overlooked) -> (String, &str) {
        let spaces = self.prior.mean_model().spaces();
        (row_name(spaces, own.row), &PriorTable::of(own.row).0.outcomes(spaces)[own.outcome as usize])
    }

    fn questions(&self, questions: &[Question], mut out: impl Write) -> io::Result<()> {
        let none = if questions.is_empty() { " none would teach anything" } else { "" };
        writeln!(out, "\nthe states most worth finding out:{none}")?;
        questions.iter().try_for_each(|Question { episode, step, information, belief }| {
            let (episode, states) = (&self.recorded.episodes[episode], &self.prior.mean_model().spaces().states);
            let time = episode.time(*step).map(|time| format!(" ({time})")).unwrap_or_default();
            let belief: Vec<_> = belief.iter().map(|&(state, p)| format!("{} {p:.2}", states.name(state))).collect();
            let line = format!("{} at step {step}{time}: {information:.4} nats; {}", episode.id, belief.join(", "));
            writeln!(out, "{}", line.replace(char::is_control, " "))
        })
    }

    /// If not all probabilities fit, those that moved furthest are shown.
    fn table(&self, mut out: impl Write) -> io::Result<()> {
        let Recorded { episodes, steps, answers, .. } = self.recorded;
        writeln!(out, "learned from {steps} steps and {answers} answers in {} episodes\n", episodes.len())?;
        let (names, given) = (component_names(self.prior), self.prior.normalised(self.prior.counts()));
        let learned = &self.posterior.dirichlets;
        let groups = self.prior.groups().enumerate();
        let mut rows: Vec<_> = groups.flat_map(|(d, group)| group.enumerate().map(move |(c, at)| (d, c, at))).collect();
        let moved = |&(d, c, at): &(usize, usize, usize)| (learned[d].mean[c] - given[at]).abs();
        rows.sort_by(|a, b| moved(b).total_cmp(&moved(a)));
        rows.truncate(MOST_SHOWN);
        rows.sort_unstable();
        let label = |d: usize, c: usize| {
            format!("{}: {}", self.prior.dirichlets()[d].name, names[d][c]).replace(char::is_control, " ")
        };
        let width = rows.iter().map(|&(d, c, _)| label(d, c).chars().count()).max().unwrap_or(0);
        writeln!(out, "{:width$}  prior  learned  95% interval", "")?;
        for &(d, c, at) in &rows {
            let [prior, mean, low, high] = [given[at], learned[d].mean[c], learned[d].low[c], learned[d].high[c]];
            writeln!(out, "{:width$}  {prior:.3}    {mean:.3}  {low:.3} to {high:.3}", label(d, c))?;
        }
        for own @ Overlooked { mean, low, high, .. } in self.posterior.overlooked.iter().take(MOST_SHOWN) {
            let (row, outcome) = self.names(own);
            let label = format!("{row}: {outcome}").replace(char::is_control, " ");
            writeln!(out, "{label:width$}  0        {mean:.3}  {low:.3} to {high:.3}  overlooked in the guess")?;
        }
        if given.len() > rows.len() {
            writeln!(out, "\nthese moved furthest of {} probabilities; --json gives all", given.len())?;
        }
        if self.posterior.weakened {
            writeln!(out, "\nthe log shows rows with few outcomes, so each flat Dirichlet counts as one step in all")?;
        }
        let untouched = learned.iter().filter(|estimate| estimate.barely_touched).count();
        if untouched > 0 {
            writeln!(out, "\nthe log barely touches {untouched} of the {} Dirichlets", learned.len())?;
        }
        writeln!(out)?;
        for Gauge { sensor, error: GaugeError { bias, noise, outliers }, .. } in self.posterior.gauges(self.prior) {
            let name = &self.prior.mean_model().spaces().sensors[sensor].name;
            writeln!(
                out,
                "{name:?} has a bias of {bias:.4}, noise of {noise:.4} and {:.1}% outliers",
                100.0 * outliers
            )?;
        }
        for RewardEstimate { guess, mean, low, high, .. } in &self.posterior.rewards {
            writeln!(out, "the reward that was guessed at {guess} is {mean:.3}, from {low:.3} to {high:.3}")?;
        }
        self.fleet.show(&mut out)?;
        for change in &self.posterior.changes {
            writeln!(out, "the world changed near step {}", change.step)?;
        }
        log_file::show(&self.judgement, self.held_out, &mut out)?;
        self.questions.as_ref().map_or(Ok(()), |questions| self.questions(questions, out))
    }
}
