use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use super::PATIENCE;

/// Calls paths under one URL.
#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    pub url: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Client {
    pub fn new(url: &str) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { agent: config.timeout_global(Some(PATIENCE)).build().into(), url: url.into(), headers: Vec::new() }
    }

    /// A client for the paths under `path`.
    pub fn at(&self, path: &str) -> Self {
        Self { url: format!("{}{path}", self.url), ..self.clone() }
    }

    /// The same paths on another server.
    pub fn via(&self, other: &Client) -> Self {
        Self { url: format!("{}{}", other.url, self.path()), ..self.clone() }
    }

    pub fn path(&self) -> &str {
        self.url.find("/v1").map_or("", |at| &self.url[at..])
    }

    /// The last part of the URL.
    pub fn id(&self) -> &str {
        self.url.rsplit('/').next().unwrap()
    }

    pub fn with(&self, header: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((header.into(), value.into()));
        client
    }

    pub fn with_key(&self, secret: &str) -> Self {
        self.with("Authorization", &format!("Bearer {secret}"))
    }

    pub fn try_send(&self, method: &str, path: &str, body: &str) -> Result<Reply, ureq::Error> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = match method {
            "GET" | "DELETE" => self.agent.run(request.body(())?),
            _ => self.agent.run(request.body(body)?),
        };
        let (parts, mut body) = response?.into_parts();
        let text = body.with_config().limit(u64::MAX).read_to_string()?;
        Ok(Reply { status: parts.status.as_u16(), headers: parts.headers, text })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl ToString) -> Reply {
        self.try_send(method, path, &body.to_string()).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").json()
    }

    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        self.send("GET", path, "").ok()
    }

    /// The dashboard's part for a path.
    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        Self { url: self.url.replacen("/v1", "/ui", 1), ..self.clone() }.text(path)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Value {
        self.send("POST", path, body).json()
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Value {
        self.send("PUT", path, body).json()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: Value) -> Value {
        self.send("PATCH", path, body).json()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> String {
        self.send("DELETE", path, "").ok()
    }

    /// Creates an experiment, and returns a client for the paths under it.
    #[track_caller]
    pub fn create(&self, body: Value) -> Self {
        self.at(&format!("/v1/experiments/{}", self.post("/v1/experiments", body)["id"].as_str().unwrap()))
    }

    /// A Tiger experiment with few candidates, and with these fields.
    #[track_caller]
    pub fn tiger(&self, fields: Value) -> Self {
        let mut body = json!({"name": "tiger", "world": "tiger", "seed": 1, "learner": {}});
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        body["learner"].as_object_mut().unwrap().entry("candidates").or_insert(4.into());
        self.create(body)
    }

    /// The counts that the data have added to this experiment's first Dirichlet.
    #[track_caller]
    pub fn evidence(&self) -> usize {
        self.get("/posterior")["dirichlets"][0]["evidence"].as_f64().unwrap().round() as usize
    }

    /// Starts an episode of this experiment, and returns a client for the paths under it.
    #[track_caller]
    pub fn start(&self, body: Value) -> Self {
        self.at(&format!("/episodes/{}", self.post("/episodes", body)["episode"].as_str().unwrap()))
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status < 300, "{}: {}", self.status, self.text);
        self.text
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Checks that it is a problem with this status, whose detail has these words.
    #[track_caller]
    pub fn problem(self, status: u16, words: &str) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let problem: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!(problem["status"], status);
        assert!(problem["detail"].as_str().unwrap().contains(words), "{words:?} is not in {problem}");
        problem
    }
}
