//! The handle through which requests reach one experiment.

use std::pin::Pin;
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use super::run::Run;
use super::{Error, Lane, Learned, Result, Service, limits, task};
use crate::format::json;
use crate::format::model_json::ModelSpec;
use crate::format::prior::PriorSpec;
use crate::learn::Prior;
use crate::pomdp::{Faults, Spaces};
use crate::store::{Definition, Id, StoreError};

/// Something to do with an experiment's state. It is run again if another replica wrote first.
///
/// A command that refuses must do so before it records anything of its own.
pub(super) trait Command: Send + Sync + 'static {
    type Reply: Send + 'static;

    fn run(&self, run: &mut Run) -> impl Future<Output = Result<Self::Reply>> + Send;
}

/// A command of any type, with its caller.
pub(super) trait Call: Send {
    /// Runs the command, and holds its result back.
    fn attempt<'a>(&'a mut self, run: &'a mut Run) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

    /// Sends the last attempt's result, or the reason why it does not stand.
    fn reply(self: Box<Self>, committed: Result<()>);
}

struct Waiting<C: Command> {
    command: C,
    result: Option<Result<C::Reply>>,
    caller: oneshot::Sender<Result<C::Reply>>,
}

impl<C: Command> Call for Waiting<C> {
    fn attempt<'a>(&'a mut self, run: &'a mut Run) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        Box::pin(async { self.result = Some(self.command.run(run).await) })
    }

    fn reply(self: Box<Self>, committed: Result<()>) {
        let Self { result, caller, .. } = *self;
        let result = committed.and_then(|()| result.expect("a call is attempted before its commit"));
        // A caller that has hung up gets the same reply by repeating its call.
        let _ = caller.send(result);
    }
}

/// An experiment's fixed parts, and the way to the task that holds the rest.
pub struct Experiment {
    pub id: Id,
    pub prior: Arc<Prior>,
    pub(super) service: Service,
    /// Held by whoever in this process is writing to the log, so that they never collide. It says
    /// whether someone other than the task has written since the task last looked.
    pub(super) pen: tokio::sync::Mutex<bool>,
    pub(super) learned: tokio::sync::Mutex<Option<Arc<Learned>>>,
    /// Closed once the task has ended. The next call then starts another.
    calls: Mutex<mpsc::Sender<Box<dyn Call>>>,
}

impl Experiment {
    pub(super) async fn load(service: Service, id: Id) -> Result<Arc<Self>> {
        let definition = service.store().definition(id).await?.ok_or_else(|| Error::no_experiment(id))?;
        let prior = service.compute(Lane::Urgent, move || read(&definition)).await?;
        let prior = Arc::new(prior.map_err(|faults| StoreError::Unreadable(faults.to_string()))?);
        let (calls, queue) = mpsc::channel(limits::QUEUED_CALLS);
        let experiment =
            Arc::new(Self { id, prior, service, pen: false.into(), learned: None.into(), calls: calls.into() });
        task::start(experiment.clone(), queue);
        Ok(experiment)
    }

    pub fn spaces(&self) -> &Spaces {
        self.prior.mean_model().spaces()
    }

    pub(super) async fn call<C: Command>(self: &Arc<Self>, command: C) -> Result<C::Reply> {
        let reply = self.send(command)?;
        reply.await.map_err(|_| Error::Internal("the experiment's task panicked".into()))?
    }

    fn send<C: Command>(self: &Arc<Self>, command: C) -> Result<oneshot::Receiver<Result<C::Reply>>> {
        let (caller, reply) = oneshot::channel();
        let mut call: Box<dyn Call> = Box::new(Waiting { command, result: None, caller });
        let mut calls = self.calls.lock().expect("nothing panics under this lock");
        loop {
            match calls.try_send(call) {
                Ok(()) => return Ok(reply),
                Err(TrySendError::Full(_)) => {
                    return Err(Error::Busy(format!(
                        "{} calls are already waiting for this experiment",
                        calls.max_capacity()
                    )));
                }
                Err(TrySendError::Closed(returned)) => {
                    let (sender, queue) = mpsc::channel(limits::QUEUED_CALLS);
                    (call, *calls) = (returned, sender);
                    task::start(self.clone(), queue);
                }
            }
        }
    }

    /// Has the task look at the store now, without waiting for it.
    pub(super) fn wake(self: &Arc<Self>) {
        struct Look;

        impl Command for Look {
            type Reply = ();

            async fn run(&self, _: &mut Run) -> Result<()> {
                Ok(())
            }
        }

        // If the queue is full, the task is awake anyway.
        let _ = self.send(Look);
    }
}

fn read(definition: &Definition) -> std::result::Result<Prior, Faults> {
    let model = json::parse::<ModelSpec>(definition.model.as_bytes())?.resolve()?;
    json::parse::<PriorSpec>(definition.prior.as_bytes())?.resolve(&model)
}
