//! Copies each experiment to MLflow as a run, with its settings and curves.
//!
//! A background task reads the store on a timer, so no step waits for MLflow. How far a run has been copied is a tag on
//! the run itself, so the task resumes after any outage or restart, on any replica.

mod client;

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{Service, listed_settings};
use crate::domain::{Id, Micros, Record, Summary, now};
use client::{Client, Failure, Metric, Pair, Run};

const ID_TAG: &str = "medusa.experiment";
const POSITION_TAG: &str = "medusa.position";
/// Params cannot change, so this tag has the settings as they are now.
const SETTINGS_TAG: &str = "medusa.settings";
/// The shortest pause between rounds, and the longest while MLflow is away.
const PAUSES: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(60)];
/// A pause is at least this many times as long as listing the experiments took.
const PAUSE_FACTOR: u32 = 20;
/// A run is shown as finished while its experiment has been idle this long.
const IDLE: Micros = 600_000_000;
/// The points that a whole log would get. Each update gets a share in proportion to its part of the log, so a curve's
/// length grows with the logarithm of the steps.
const POINTS: u64 = 400;
const LEAST_POINTS: u64 = 2;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The last record that a run reflects, and whether MLflow shows it as running.
#[derive(Clone, Copy, PartialEq)]
struct RunStatus {
    position: u64,
    running: bool,
}

impl RunStatus {
    fn of(run: &Run) -> Self {
        let position = run.tag(POSITION_TAG).and_then(|position| position.parse().ok()).unwrap_or(0);
        Self { position, running: run.info.status == "RUNNING" }
    }
}

struct MlflowSync {
    service: Service,
    client: Client,
    /// Each run's last known status, which saves requests for runs that are up to date. It is read again after a
    /// failure.
    known: Option<HashMap<Id, RunStatus>>,
    /// The id of the MLflow experiment.
    experiment: String,
    listing_time: Duration,
}

impl Service {
    /// Starts the background task if `MLFLOW_TRACKING_URI` is set.
    pub fn sync_to_mlflow(&self) {
        match Client::from_environment() {
            Ok(Some(client)) => {
                let (service, experiment) = (self.clone(), String::new());
                self.spawn(MlflowSync { service, client, known: None, experiment, listing_time: Duration::ZERO }.run());
            }
            Ok(None) => {}
            // A lab's shell may set it for other tools, to a folder or a database.
            Err(cause) => tracing::warn!(cause, "experiments are not mirrored to MLflow"),
        }
    }
}

impl MlflowSync {
    async fn run(mut self) -> super::Result<()> {
        let [shortest, longest] = PAUSES;
        let (mut pause, mut last_failure) = (shortest, None);
        loop {
            let outcome = self.round().await;
            let failure = outcome.as_ref().err().map(ToString::to_string);
            match &failure {
                _ if failure == last_failure => {}
                None => tracing::info!("the MLflow mirror has caught up"),
                Some(error) => tracing::warn!(error, "the MLflow mirror is behind, and keeps trying"),
            }
            last_failure = failure;
            pause = if outcome.is_ok() { shortest } else { longest.min(pause * 3 / 2) };
            tokio::time::sleep(pause.max(self.listing_time * PAUSE_FACTOR)).await;
        }
    }

    async fn round(&mut self) -> Outcome {
        let (summaries, time, mut outcome) = (self.summaries().await?, now(), Ok(()));
        let wanted =
            |summary: &Summary| RunStatus { position: summary.head, running: time - summary.updated_at < IDLE };
        let mut known = self.known.take();
        let is_current =
            |known: &HashMap<_, _>| summaries.iter().all(|(id, summary)| known.get(id) == Some(&wanted(summary)));
        // Someone may have deleted the MLflow experiment since the last write to it.
        if !known.as_ref().is_some_and(is_current) {
            let found = self.client.experiment().await?;
            if found.experiment_id != self.experiment {
                tracing::info!(name = found.name, id = found.experiment_id, "mirroring to an MLflow experiment");
                (self.experiment, known) = (found.experiment_id, None);
            }
        }
        let mut known = match known {
            Some(known) => known,
            None => self.existing_runs(&summaries).await?,
        };
        for (id, summary) in &summaries {
            let wanted = wanted(summary);
            if known.get(id) == Some(&wanted) {
                continue;
            }
            match self.catch_up(summary, wanted.running).await {
                Ok(()) => drop(known.insert(*id, wanted)),
                // One run's trouble must not hold up the others.
                Err(error) if !matches!(error.downcast_ref(), Some(Failure::Away(_))) => outcome = Err(error),
                Err(error) => return Err(error),
            }
        }
        let deleted: Vec<Id> = known.extract_if(|id, _| !summaries.contains_key(id)).map(|(id, _)| id).collect();
        for id in deleted {
            if let Some(run) = self.run_of(id).await?.filter(|run| is_active(run) && RunStatus::of(run).running) {
                self.client.update_run(&run.info.run_id, None, Some(milliseconds(now()))).await?;
            }
        }
        self.known = outcome.is_ok().then_some(known);
        outcome
    }

    /// The runs of experiments that exist. Others may belong to another Medusa.
    async fn existing_runs(&self, summaries: &HashMap<Id, Summary>) -> Outcome<HashMap<Id, RunStatus>> {
        let runs = self.client.runs(&self.experiment, &format!("tags.`{ID_TAG}` LIKE '%'")).await?;
        let keyed = runs
            .iter()
            .filter(|run| is_active(run))
            .filter_map(|run| Some((run.tag(ID_TAG)?.parse().ok()?, RunStatus::of(run))));
        Ok(keyed.filter(|(id, _)| summaries.contains_key(id)).collect())
    }

    async fn summaries(&mut self) -> super::Result<HashMap<Id, Summary>> {
        let began = Instant::now();
        let all = self.service.summaries_where(usize::MAX, |_| true).await?;
        self.listing_time = began.elapsed();
        Ok(all.into_iter().map(|summary| (summary.id, summary)).collect())
    }

    /// The experiment's run. Several replicas may have created one at once; each keeps the lowest id, and deletes the
    /// rest.
    async fn run_of(&self, id: Id) -> Result<Option<Run>, Failure> {
        let mut runs = self.client.runs(&self.experiment, &format!("tags.`{ID_TAG}` = '{id}'")).await?;
        runs.sort_by_key(|run| (!is_active(run), run.info.run_id.clone()));
        for duplicate in runs.iter().skip(1).filter(|run| is_active(run)) {
            self.client.delete_run(&duplicate.info.run_id).await?;
        }
        Ok(runs.into_iter().next())
    }

    async fn catch_up(&self, summary: &Summary, running: bool) -> Outcome {
        let (id, name) = (summary.id, summary.setup.name.as_str());
        let mut found = self.run_of(id).await?;
        if found.is_none() {
            let tags = [Pair::new(ID_TAG, id), Pair::new("mlflow.source.name", "medusa")];
            self.client.create_run(&self.experiment, name, milliseconds(summary.created_at), &tags).await?;
            found = self.run_of(id).await?;
        }
        // A run that someone has deleted in MLflow stays deleted.
        let Some(run) = found.filter(is_active) else { return Ok(()) };
        let (run_id, before) = (&run.info.run_id, RunStatus::of(&run));
        if before.position < summary.head {
            let points = (POINTS * (summary.head - before.position) / summary.head).max(LEAST_POINTS);
            let records = self.service.curve(id, before.position, points as u32).await?;
            let settings = listed_settings(summary);
            let is_new = |key: &str| run.data.params.iter().all(|param| param.key != key);
            let params: Vec<Pair> =
                settings.iter().filter(|pair| is_new(pair.0)).map(|(key, value)| Pair::new(key, value)).collect();
            let reached = records.last().map_or(before.position, |last| last.seq);
            let tags = [Pair::new(SETTINGS_TAG, serde_json::json!(settings)), Pair::new(POSITION_TAG, reached)];
            self.client.log(run_id, &params, &metrics(&records), &tags).await?;
        }
        if before.running != running || run.tag("mlflow.runName") != Some(name) {
            self.client.update_run(run_id, Some(name), (!running).then(|| milliseconds(summary.updated_at))).await?;
        }
        Ok(())
    }
}

fn is_active(run: &Run) -> bool {
    run.info.lifecycle_stage == "active"
}

fn milliseconds(time: Micros) -> i64 {
    time / 1_000
}

/// The curves' points at each record but the first.
fn metrics(records: &[Record]) -> Vec<Metric> {
    let mut metrics = Vec::new();
    for [before, Record { at, totals, .. }] in records.array_windows() {
        let values = [
            ("episode_return", totals.episode_return_since(&before.totals)),
            ("step_reward", totals.step_reward_since(&before.totals)),
            ("total_reward", Some(totals.reward)),
            ("queries", Some(totals.answered as f64)),
            ("query_cost", Some(totals.paid)),
        ];
        let (timestamp, step) = (milliseconds(*at), totals.steps);
        metrics
            .extend(values.into_iter().filter_map(|(key, value)| Some(Metric { key, value: value?, timestamp, step })));
    }
    metrics
}
