//! The handle through which requests reach one experiment.

use std::sync::Arc;

use super::actor::{ActorState, Command, InlineActor, Mailbox, Needs};
use super::trend::Stages;
use super::writer::WriteLock;
use super::{Error, Lane, Learned, Result, Service};
use crate::domain::Id;
use crate::format::json;
use crate::format::model_json::ModelSpec;
use crate::format::prior::PriorSpec;
use crate::learn::Prior;
use crate::pomdp::{Faults, Spaces};
use crate::store::{Definition, StoreError};

/// An experiment's fixed parts, and the way to the actor that holds the rest.
pub struct Experiment {
    pub id: Id,
    pub prior: Arc<Prior>,
    pub(super) service: Service,
    pub(super) write_lock: WriteLock,
    pub(super) learned: tokio::sync::Mutex<Option<Arc<Learned>>>,
    pub(super) stages: tokio::sync::Mutex<Stages>,
    pub(super) mailbox: Mailbox,
    /// Runs the commands in place of the actor, if the database is a temporary one.
    pub(super) inline: Option<InlineActor>,
}

impl Experiment {
    pub(super) async fn load(service: Service, id: Id) -> Result<Arc<Self>> {
        let definition = service.store().definition(id).await?.ok_or_else(|| Error::no_experiment(id))?;
        let prior = service.compute(Lane::Urgent, move || read(&definition)).await?;
        let prior = Arc::new(prior.map_err(|faults| StoreError::Unreadable(faults.to_string()))?);
        Ok(Self::with_prior(service, id, prior))
    }

    pub(super) fn with_prior(service: Service, id: Id, prior: Arc<Prior>) -> Arc<Self> {
        let (write_lock, mailbox) = (WriteLock::default(), Mailbox::closed());
        let experiment = Arc::new(Self {
            id,
            prior,
            inline: service.store().is_scratch().then(InlineActor::default),
            service,
            write_lock,
            learned: None.into(),
            stages: Default::default(),
            mailbox,
        });
        // The actor keeps the model in memory for the calls that follow.
        if experiment.inline.is_none() {
            experiment.mailbox.open(&experiment);
        }
        experiment
    }

    pub fn spaces(&self) -> &Spaces {
        self.prior.mean_model().spaces()
    }

    pub(super) async fn call<C: Command>(self: &Arc<Self>, command: C) -> Result<C::Reply> {
        if let Some(inline) = &self.inline {
            return Box::pin(inline.call(self, command)).await;
        }
        let reply = self.mailbox.send(self, command)?;
        reply.await.map_err(|_| Error::Internal("the experiment's actor panicked".into()))?
    }

    /// Has the actor look at the store now, without waiting for it.
    pub(super) fn wake(self: &Arc<Self>) {
        struct Look;

        impl Command for Look {
            type Reply = ();
            const NEEDS: Needs = Needs::Nothing;

            async fn run(&self, _: &mut ActorState) -> Result<()> {
                Ok(())
            }
        }

        // If the queue is full, the actor is awake anyway.
        let _ = self.inline.is_none().then(|| self.mailbox.send(self, Look));
    }
}

fn read(definition: &Definition) -> std::result::Result<Prior, Faults> {
    let model = json::parse::<ModelSpec>(definition.model.as_bytes())?.resolve_stored()?;
    json::parse::<PriorSpec>(definition.prior.as_bytes())?.resolve(&model)
}
