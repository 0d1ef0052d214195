//! The copy of an experiment's model and policy that a controller keeps.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Call, Client, Error};
use crate::format::model_json::ModelSpec;
use crate::format::{alpha, json};
use crate::pomdp::{Fault, Faults, Model};
use crate::solve::Policy;

const FILE: &str = "copy.json";

#[derive(Clone)]
pub struct LocalCopy {
    pub summary: Summary,
    pub model: Arc<Model>,
    pub policy: Arc<Policy>,
}

/// The experiment that a copy was made from, and the time of its last record then.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    updated_at: String,
}

/// One file holds it all, so that a crash cannot pair one model with another's policy.
#[derive(Serialize, Deserialize)]
struct Saved {
    summary: Summary,
    model: ModelSpec,
    alpha: String,
}

impl Saved {
    fn resolve(&self) -> Result<LocalCopy, Faults> {
        let model = self.model.resolve_stored()?;
        let policy = alpha::read(&self.alpha, model.spaces())?.into();
        Ok(LocalCopy { summary: self.summary.clone(), model: model.into(), policy })
    }
}

impl LocalCopy {
    /// `None` if the folder has none that can be read.
    pub fn load(folder: &Path) -> Option<Self> {
        json::parse::<Saved>(&std::fs::read(folder.join(FILE)).ok()?).ok()?.resolve().ok()
    }

    /// Fetches a copy and saves it, unless `held` is up to date. `patience` and `go_on` are as in [`Client::call`].
    pub fn fetch(
        client: &Client,
        folder: &Path,
        held: Option<Self>,
        patience: Duration,
        mut go_on: impl FnMut() -> bool,
    ) -> Result<Self, Error> {
        let mut get = |path| client.call(&Call::get(path), patience, &mut go_on);
        let no_experiment = |_| Fault::new("the URL is no experiment's; it must end in /v1/experiments/ID");
        let summary: Summary = serde_json::from_slice(&get("")?).map_err(no_experiment)?;
        if let Some(held) = held.filter(|held| held.summary == summary) {
            return Ok(held);
        }
        let model = json::parse(&get("/model?format=json")?)?;
        let saved = Saved { summary, model, alpha: String::from_utf8_lossy(&get("/policy?format=alpha")?).into() };
        let copy = saved.resolve()?;
        save(folder, &saved)?;
        Ok(copy)
    }
}

fn save(folder: &Path, saved: &Saved) -> io::Result<()> {
    let draft = folder.join("copy.new");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec(saved)?)?;
    file.sync_data()?;
    std::fs::rename(draft, folder.join(FILE))
}
