//! A policy for an episode's own rewards, which the experiment's policy knows nothing of.

use std::sync::{Arc, mpsc};

use crate::learn;
use crate::pomdp::{Model, Task};
use crate::solve::watched;
use crate::study::Executor;

/// A policy that another thread is solving, first roughly and then well. Dropping it stops the solver.
pub struct TaskPlan {
    pub task: Task,
    plans: mpsc::Receiver<Executor>,
    latest: Option<Executor>,
    _wanted: Arc<()>,
}

impl TaskPlan {
    /// An `earlier` plan for the same task serves until there is a new one.
    pub fn begin(model: Arc<Model>, task: Task, earlier: Option<Self>) -> Self {
        let ((sender, plans), wanted, own) = (mpsc::channel(), Arc::new(()), task.clone());
        let solve = move || {
            let model = Arc::new(own.model(&model.binned()));
            let publish = |policy| drop(sender.send(Executor::new(model.clone(), Arc::new(policy))));
            publish(learn::plan_quickly(&model, 0, None).policy);
            publish(learn::plan(&model).policy);
        };
        let is_wanted = Arc::downgrade(&wanted);
        std::thread::spawn(move || watched(1, solve, |_| is_wanted.upgrade().map(drop).ok_or(())));
        let latest = earlier.filter(|earlier| earlier.task == task).and_then(|earlier| earlier.latest);
        Self { task, plans, latest, _wanted: wanted }
    }

    /// The best policy so far. It blocks only until there is a first one.
    pub fn executor(&mut self) -> &mut Executor {
        self.latest = self.plans.try_iter().last().or(self.latest.take());
        self.latest.get_or_insert_with(|| self.plans.recv().expect("the solver gives a policy"))
    }
}
