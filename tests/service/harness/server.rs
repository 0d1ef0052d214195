use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use medusa::internal::Id;

use super::{Client, Database};

/// The binary, on this database, with no setting from the environment.
pub fn medusa(database: &Database) -> Command {
    // `TESTED_MEDUSA` names another build, to see that a new test fails on an old release.
    let mut command = Command::new(std::env::var_os("TESTED_MEDUSA").unwrap_or(env!("CARGO_BIN_EXE_medusa").into()));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("MEDUSA_") || name.starts_with("MLFLOW_")) {
        command.env_remove(name);
    }
    command.env("DATABASE_URL", &database.url).env_remove("RUST_LOG");
    command
}

pub fn signal(child: u32, signal: i32) {
    // SAFETY: `kill` takes no pointer, and the id is that of a child that has not been waited for.
    unsafe { libc::kill(child as i32, signal) };
}

/// `medusa serve` on a free port. It is a [`Client`] too, and is killed when dropped.
pub struct Server {
    client: Client,
    pub database: Database,
    child: Child,
    log: PathBuf,
}

impl Server {
    pub fn new() -> Self {
        Self::on(&Database::new(), &[])
    }

    pub fn on(database: &Database, flags: &[&str]) -> Self {
        Self::run(database, medusa(database).arg("serve").args(flags))
    }

    /// Starts a `serve` command that has been set up by hand.
    pub fn run(database: &Database, command: &mut Command) -> Self {
        let log = database.file(&format!("{}.log", Id::random()));
        command.env("MEDUSA_LISTEN", "127.0.0.1:0").stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        let mut child = command.spawn().unwrap();
        let greeting = BufReader::new(child.stdout.take().unwrap()).lines().next().and_then(Result::ok);
        let url = greeting.as_deref().and_then(|line| line.strip_prefix("Medusa is at "));
        let server = Self { client: Client::new(url.unwrap_or_default()), database: database.clone(), child, log };
        assert!(url.is_some(), "the service did not start");
        server
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// As by `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn ask_to_stop(&self) {
        signal(self.process_id(), libc::SIGTERM);
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    /// Kills it if it is running, and starts it again at the same address.
    pub fn restart(&mut self) {
        self.kill();
        *self = Self::on(&self.database, &["--listen", self.address()]);
    }

    /// Makes a key with the command line, and returns its secret.
    pub fn key(&self, flags: &[&str]) -> String {
        let output = medusa(&self.database).args(["keys", "create"]).args(flags).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// The value of a metric with no labels, or 0 if it has none yet.
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.text("/metrics");
        metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap_or(0.0)
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("the log of {}:\n{}", self.url, self.log());
        }
    }
}
