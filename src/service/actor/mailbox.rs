//! How commands reach an actor, and their replies come back.

use std::pin::Pin;
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use super::{Actor, ActorState};
use crate::service::{Error, Experiment, Result, limits};

/// What a command needs of the learner. A command that could remove the cause of a failing job, such as a retraction,
/// must be able to run without candidates.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    /// It waits for the first candidates, but runs even if no job can make any.
    CandidatesIfAny,
    /// It waits for them, and is refused while there are none.
    Candidates,
}

/// Something to do with an experiment's state. It is run again if another replica wrote first.
///
/// A command that refuses must do so before it records anything of its own.
pub trait Command: Send + Sync + 'static {
    type Reply: Send + 'static;

    const NEEDS: Needs = Needs::Candidates;

    fn run(&self, state: &mut ActorState) -> impl Future<Output = Result<Self::Reply>> + Send;
}

/// A command of any type, with its caller.
pub trait Call: Send {
    fn needs(&self) -> Needs;

    /// Runs the command, and holds its result back.
    fn attempt<'a>(&'a mut self, state: &'a mut ActorState) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

    /// Sends the last attempt's result, or the commit's error if that failed.
    fn reply(self: Box<Self>, committed: Result<()>);
}

struct Waiting<C: Command> {
    command: C,
    result: Option<Result<C::Reply>>,
    caller: oneshot::Sender<Result<C::Reply>>,
}

impl<C: Command> Call for Waiting<C> {
    fn needs(&self) -> Needs {
        C::NEEDS
    }

    fn attempt<'a>(&'a mut self, state: &'a mut ActorState) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        Box::pin(async {
            let ready = if C::NEEDS == Needs::Candidates { state.check_ready() } else { Ok(()) };
            self.result = Some(
                async {
                    ready?;
                    self.command.run(state).await
                }
                .await,
            );
        })
    }

    fn reply(self: Box<Self>, committed: Result<()>) {
        let Self { result, caller, .. } = *self;
        let result = committed.and_then(|()| result.expect("a call is attempted before its commit"));
        // A caller that has hung up gets the same reply by repeating its call.
        let _ = caller.send(result);
    }
}

pub type Queue = mpsc::Receiver<Box<dyn Call>>;
type Sender = mpsc::Sender<Box<dyn Call>>;

/// The sending end of an actor's queue. It is closed while there is no actor, and the next command starts one.
pub struct Mailbox(Mutex<Sender>);

impl Mailbox {
    pub fn closed() -> Self {
        Self(Mutex::new(mpsc::channel(1).0))
    }

    /// Starts the first actor.
    pub fn open(&self, experiment: &Arc<Experiment>) {
        *self.sender() = start_actor(experiment);
    }

    pub fn send<C: Command>(
        &self,
        experiment: &Arc<Experiment>,
        command: C,
    ) -> Result<oneshot::Receiver<Result<C::Reply>>> {
        let (caller, reply) = oneshot::channel();
        let mut call: Box<dyn Call> = Box::new(Waiting { command, result: None, caller });
        let mut sender = self.sender();
        loop {
            match sender.try_send(call) {
                Ok(()) => return Ok(reply),
                Err(TrySendError::Full(_)) => {
                    let waiting = limits::QUEUED_CALLS;
                    return Err(Error::Busy(format!("{waiting} calls are already waiting for this experiment")));
                }
                Err(TrySendError::Closed(returned)) => (call, *sender) = (returned, start_actor(experiment)),
            }
        }
    }

    fn sender(&self) -> std::sync::MutexGuard<'_, Sender> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

fn start_actor(experiment: &Arc<Experiment>) -> Sender {
    let (sender, queue) = mpsc::channel(limits::QUEUED_CALLS);
    Actor::spawn(experiment.clone(), queue);
    sender
}
