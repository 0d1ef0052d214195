//! The calls of MLflow's REST API that Medusa makes.

use std::time::Duration;

use reqwest::{Certificate, ClientBuilder, Identity, RequestBuilder, StatusCode, Url};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// MLflow's limits on one batch. Params and tags together stay within the second.
const METRICS_IN_BATCH: usize = 1_000;
const PARAMS_IN_BATCH: usize = 100;
/// MLflow's limit on a param's value, in characters. That on a tag's is higher.
const LONGEST_VALUE: usize = 6_000;
const RUNS_IN_PAGE: usize = 1_000;
/// Characters that are kept of the reason for a refusal, which a proxy may give as a whole page.
const LONGEST_REASON: usize = 300;
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// MLflow cannot be used at all, so the round ends.
    #[error("MLflow is away: {0}")]
    Away(String),
    #[error("MLflow refused with {0}: {1}")]
    Refused(StatusCode, String),
    #[error("{0}")]
    Misconfigured(String),
}

type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, Deserialize, Serialize)]
pub struct Pair {
    pub key: String,
    #[serde(default)]
    pub value: String,
}

impl Pair {
    pub fn new(key: &str, value: impl ToString) -> Self {
        Self { key: key.into(), value: value.to_string().chars().take(LONGEST_VALUE).collect() }
    }
}

#[derive(Serialize)]
pub struct Metric {
    pub key: &'static str,
    pub value: f64,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    pub step: u64,
}

#[derive(Deserialize)]
pub struct Run {
    pub info: RunInfo,
    #[serde(default)]
    pub data: RunData,
}

#[derive(Deserialize)]
pub struct RunInfo {
    pub run_id: String,
    pub status: String,
    pub lifecycle_stage: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RunData {
    pub params: Vec<Pair>,
    tags: Vec<Pair>,
}

impl Run {
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.data.tags.iter().find(|tag| tag.key == key).map(|tag| tag.value.as_str())
    }
}

pub struct Client {
    http: reqwest::Client,
    root: String,
    token: Option<String>,
    login: Option<(String, String)>,
    /// The MLflow experiment that holds the runs may be given by name, by id, or by both.
    experiment_name: Option<String>,
    experiment_id: Option<String>,
}

/// An experiment in MLflow's sense: a folder of runs.
#[derive(Deserialize)]
pub struct Experiment {
    pub experiment_id: String,
    pub name: String,
    lifecycle_stage: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("MLFLOW_{name}")).ok().filter(|value| !value.is_empty())
}

/// Applies MLflow's variables for certificates.
fn with_tls(mut http: ClientBuilder) -> std::result::Result<ClientBuilder, String> {
    fn pem<T>(name: &str, parse: fn(&[u8]) -> Option<T>) -> std::result::Result<Option<T>, String> {
        let read = |path| {
            let bytes = std::fs::read(path).map_err(|error| format!("MLFLOW_{name} cannot be read: {error}"))?;
            parse(&bytes).ok_or_else(|| format!("MLFLOW_{name} does not hold what it should, in PEM"))
        };
        variable(name).map(read).transpose()
    }
    let authorities =
        pem("TRACKING_SERVER_CERT_PATH", |pem| Certificate::from_pem_bundle(pem).ok().filter(|all| !all.is_empty()))?;
    let insecure =
        variable("TRACKING_INSECURE_TLS").is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true"));
    http = match (authorities, insecure) {
        (Some(_), true) => {
            return Err("set MLFLOW_TRACKING_SERVER_CERT_PATH or MLFLOW_TRACKING_INSECURE_TLS, not both".into());
        }
        (Some(authorities), false) => http.tls_certs_only(authorities),
        (None, insecure) => http.tls_danger_accept_invalid_certs(insecure),
    };
    Ok(pem("TRACKING_CLIENT_CERT_PATH", |pem| Identity::from_pem(pem).ok())?
        .into_iter()
        .fold(http, ClientBuilder::identity))
}

impl Client {
    /// Reads the variables that MLflow's own clients read. `None` if there is no tracking URI.
    pub fn from_environment() -> std::result::Result<Option<Self>, String> {
        let Some(uri) = variable("TRACKING_URI") else { return Ok(None) };
        // The URI is never quoted, since it may hold a password.
        let root = Url::parse(&uri).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let root = root.ok_or("MLFLOW_TRACKING_URI is not the http or https address of a tracking server")?;
        Ok(Some(Self {
            http: with_tls(reqwest::Client::builder().timeout(TIMEOUT))?.build().map_err(|error| error.to_string())?,
            root: format!("{}/api/2.0/mlflow", root.as_str().trim_end_matches('/')),
            token: variable("TRACKING_TOKEN"),
            login: variable("TRACKING_USERNAME").zip(variable("TRACKING_PASSWORD")),
            experiment_name: variable("EXPERIMENT_NAME"),
            experiment_id: variable("EXPERIMENT_ID"),
        }))
    }

    /// The MLflow experiment that holds the runs. One that is wanted by name is created if need be.
    pub async fn experiment(&self) -> Result<Experiment> {
        if let Some(id) = &self.experiment_id {
            let found = self.get_experiment("get", "experiment_id", id).await?;
            let cause = match &self.experiment_name {
                Some(name) if *name != found.name => {
                    format!("is named {:?}, but MLFLOW_EXPERIMENT_NAME is {name:?}", found.name)
                }
                _ if found.lifecycle_stage != "active" => "has been deleted; restore it, or name another".into(),
                _ => return Ok(found),
            };
            return Err(Failure::Misconfigured(format!("the experiment that MLFLOW_EXPERIMENT_ID names {cause}")));
        }
        // MLflow keeps a deleted experiment's name taken, so the runs go on under the next one.
        let first = self.experiment_name.as_deref().unwrap_or("medusa");
        let (mut name, mut number) = (first.to_owned(), 1);
        loop {
            let found = match self.get_experiment("get-by-name", "experiment_name", &name).await {
                Err(Failure::Refused(StatusCode::NOT_FOUND, _)) => {
                    self.post_only("experiments/create", json!({"name": name})).await?;
                    self.get_experiment("get-by-name", "experiment_name", &name).await?
                }
                found => found?,
            };
            if found.lifecycle_stage == "active" {
                return Ok(found);
            }
            number += 1;
            name = format!("{first}-{number}");
        }
    }

    async fn get_experiment(&self, path: &str, key: &str, value: &str) -> Result<Experiment> {
        #[derive(Deserialize)]
        struct Found {
            experiment: Experiment,
        }
        let mut url = Url::parse(&format!("{}/experiments/{path}", self.root)).expect("the root is a URL");
        url.query_pairs_mut().append_pair(key, value);
        self.send::<Found>(self.http.get(url)).await.map(|found| found.experiment)
    }

    /// The runs that match a filter, the deleted ones too.
    pub async fn runs(&self, experiment: &str, filter: &str) -> Result<Vec<Run>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Page {
            runs: Vec<Run>,
            next_page_token: String,
        }
        let mut search = json!({"experiment_ids": [experiment], "filter": filter, "run_view_type": "ALL", "max_results": RUNS_IN_PAGE});
        let mut runs = Vec::new();
        loop {
            let page: Page = self.post("runs/search", search.clone()).await?;
            runs.extend(page.runs);
            if page.next_page_token.is_empty() {
                return Ok(runs);
            }
            search["page_token"] = page.next_page_token.into();
        }
    }

    pub async fn create_run(&self, experiment: &str, name: &str, start_time: i64, tags: &[Pair]) -> Result<()> {
        let body = json!({"experiment_id": experiment, "run_name": name, "start_time": start_time, "tags": tags});
        self.post_only("runs/create", body).await
    }

    pub async fn delete_run(&self, run: &str) -> Result<()> {
        self.post_only("runs/delete", json!({"run_id": run})).await
    }

    /// A run with an end time is finished, and one with none is running.
    pub async fn update_run(&self, run: &str, name: Option<&str>, end_time: Option<i64>) -> Result<()> {
        let status = if end_time.is_some() { "FINISHED" } else { "RUNNING" };
        self.post_only("runs/update", json!({"run_id": run, "run_name": name, "status": status, "end_time": end_time}))
            .await
    }

    /// Logs in batches. The tags go last, so that the position tag is set only once the rest is stored.
    pub async fn log(&self, run: &str, params: &[Pair], metrics: &[Metric], tags: &[Pair]) -> Result<()> {
        let params = params.chunks(PARAMS_IN_BATCH).map(|batch| json!({"run_id": run, "params": batch}));
        let metrics = metrics.chunks(METRICS_IN_BATCH).map(|batch| json!({"run_id": run, "metrics": batch}));
        let batches: Vec<Value> = params.chain(metrics).chain([json!({"run_id": run, "tags": tags})]).collect();
        for batch in batches {
            self.post_only("runs/log-batch", batch).await?;
        }
        Ok(())
    }

    async fn post_only(&self, path: &str, body: Value) -> Result<()> {
        self.post::<IgnoredAny>(path, body).await.map(drop)
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        self.send(self.http.post(format!("{}/{path}", self.root)).json(&body)).await
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let request = match (&self.login, &self.token) {
            (Some((user, password)), _) => request.basic_auth(user, Some(password)),
            (None, Some(token)) => request.bearer_auth(token),
            (None, None) => request,
        };
        let reply = request.send().await.map_err(away)?;
        let status = reply.status();
        if status.is_success() {
            return reply.json().await.map_err(away);
        }
        // MLflow gives its reason in JSON, and its authentication and any proxy give theirs as text.
        let body = reply.text().await.unwrap_or_default();
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let words = json["message"].as_str().unwrap_or(&body).split_whitespace();
        let reason: String =
            words.flat_map(|word| " ".chars().chain(word.chars())).skip(1).take(LONGEST_REASON).collect();
        Err(match status {
            StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Failure::Refused(status, reason),
            _ => Failure::Away(format!("it answered {status}: {reason}")),
        })
    }
}

/// The innermost cause says the most, and unlike the outermost holds no URL.
fn away(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Failure::Away(causes.last().map(ToString::to_string).unwrap_or_default())
}
