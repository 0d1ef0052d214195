//! Making, checking and revoking access keys.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::{Error, Result, limits};
use crate::domain::{AccessKey, Id, Role, now};
use crate::pomdp::Fault;
use crate::store::Store;

/// A replica caches a valid key for this long, and revoking waits as long. So a step needs no second round trip to the
/// database, and yet no replica accepts a key once its revocation has returned.
const LEASE: Duration = Duration::from_secs(1);
/// Lets secret scanners and people tell what a key is.
const PREFIX: &str = "medusa_";

pub struct Keys {
    store: Store,
    /// By hash, with the time at which the store was asked.
    leased: Mutex<HashMap<String, (AccessKey, Instant)>>,
}

impl Keys {
    pub fn new(store: Store) -> Self {
        Self { store, leased: Mutex::default() }
    }

    /// SHA-256. A secret has 256 random bits and cannot be guessed from its hash, so a slow hash would add nothing.
    pub fn hash(bytes: impl AsRef<[u8]>) -> String {
        hex::encode(Sha256::digest(bytes))
    }

    /// Returns the key and its secret. A repeat of `request_key` gives the same key a new secret,
    /// since the first is stored nowhere.
    pub async fn create(
        &self,
        name: String,
        role: Role,
        experiment: Option<&str>,
        request_key: Option<&str>,
    ) -> Result<(AccessKey, String)> {
        limits::check_name("the name", &name).map_err(|cause| Fault::at("/name", cause))?;
        let experiment = match experiment {
            Some(id) => Some(self.existing(id).await?),
            None => None,
        };
        let mut bits = [0; 32];
        getrandom::fill(&mut bits).map_err(|error| Error::Internal(error.to_string()))?;
        let secret = format!("{PREFIX}{}", hex::encode(bits));
        let new = AccessKey { id: Id::random(), name, role, experiment, created_at: now(), revoked_at: None };
        let key = self.store.add_key(&new, &Self::hash(&secret), request_key).await?.ok_or_else(Error::key_reused)?;
        Ok((key, secret))
    }

    async fn existing(&self, experiment: &str) -> Result<Id> {
        match experiment.parse() {
            Ok(id) if self.store.head(id).await?.is_some() => Ok(id),
            _ => Err(Fault::at("/experiment", Error::no_experiment(experiment).to_string()).into()),
        }
    }

    /// The live key with this secret.
    pub async fn check(&self, secret: &str) -> Result<Option<AccessKey>> {
        let (hash, asked_at) = (Self::hash(secret), Instant::now());
        let is_current = |since: &Instant| since.elapsed() < LEASE;
        let leased = || self.leased.lock().expect("nothing panics under this lock");
        if let Some((key, _)) = leased().get(&hash).filter(|(_, since)| is_current(since)) {
            return Ok(Some(key.clone()));
        }
        // Boxed, or every request would carry room for it.
        let key = Box::pin(self.store.live_key(&hash)).await?;
        if let Some(key) = &key {
            let mut leased = leased();
            leased.retain(|_, (_, since)| is_current(since));
            leased.insert(hash, (key.clone(), asked_at));
        }
        Ok(key)
    }

    pub async fn list(&self) -> Result<Vec<AccessKey>> {
        Ok(self.store.keys().await?)
    }

    /// Returns once no replica takes the key any more.
    pub async fn revoke(&self, id: &str) -> Result<()> {
        let unknown = || Error::NotFound("there is no key with that id".into());
        if !self.store.revoke_key(id.parse().map_err(|_| unknown())?).await? {
            return Err(unknown());
        }
        tokio::time::sleep(LEASE).await;
        Ok(())
    }
}
