//! Following an episode with the local copy, so that there is advice whatever the service does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::copy::LocalCopy;
use super::journal::Line;
use super::messages::{Advice, Answer, Report, Start};
use super::task_plan::TaskPlan;
use crate::format::answer::AnswerFields;
use crate::format::evidence::{self, by_name};
use crate::format::json::Weights;
use crate::format::{request, task};
use crate::pomdp::{Action, Belief, Fault, Faults, Model, Spaces, Task, check_reward};
use crate::study::Executor;

const LIKELIEST_SHOWN: usize = 10;

/// Where a controller stands in an episode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position {
    pub episode: String,
    pub step: u32,
    done: bool,
    allowed: Option<Vec<Action>>,
    belief: Belief,
    task: Option<Task>,
}

pub struct Tracker {
    model: Arc<Model>,
    executor: Executor,
    task_plan: Option<TaskPlan>,
    pub position: Option<Position>,
}

/// The position after a line of the journal, and a warning's code if the model gave the line no chance.
pub type Move = (Option<Position>, Option<&'static str>);

impl Tracker {
    pub fn new(copy: &LocalCopy) -> Self {
        let executor = Executor::new(copy.model.clone(), copy.policy.clone());
        Self { model: copy.model.clone(), executor, task_plan: None, position: None }
    }

    /// Goes on from the same position with a newer copy.
    pub fn renew(&mut self, copy: &LocalCopy) {
        let again = |plan: TaskPlan| TaskPlan::begin(copy.model.clone(), plan.task.clone(), Some(plan));
        *self = Self { position: self.position.take(), task_plan: self.task_plan.take().map(again), ..Self::new(copy) };
    }

    /// Sets the position, starts planning if its rewards are new, and returns the previous position.
    pub fn move_to(&mut self, position: Option<Position>) -> Option<Position> {
        let task = position.as_ref().and_then(|position| position.task.as_ref());
        if task != self.task_plan.as_ref().map(|plan| &plan.task) {
            self.task_plan = task.map(|task| TaskPlan::begin(self.model.clone(), task.clone(), None));
        }
        std::mem::replace(&mut self.position, position)
    }

    pub fn spaces(&self) -> &Spaces {
        self.model.spaces()
    }

    pub fn present(&self) -> Result<&Position, Fault> {
        self.position.as_ref().ok_or_else(|| Fault::new("no episode has been started"))
    }

    /// Checks a line as the service will, and works out where it leads. The position stays as it is.
    pub fn follow(&mut self, line: &Line) -> Result<Move, Faults> {
        match line {
            Line::At(position) => Ok((position.clone(), None)),
            Line::Start(start) => self.start(start),
            Line::Report { report, .. } => self.report(report),
            Line::Answer { step, answer, .. } => self.answer(*step, answer),
        }
    }

    fn start(&self, start: &Start) -> Result<Move, Faults> {
        let (model, mut faults) = (&self.model, Faults::default());
        let episode = start.id.clone().unwrap_or_default();
        request::check(&mut faults, "/id", Some(request::check_episode_id(&episode)));
        let belief = start.start.as_ref().and_then(|start| faults.note(evidence::belief(model.spaces(), start)));
        request::check_note(&mut faults, start.time.as_deref(), start.context.as_ref());
        let allowed = request::allowed_actions(&mut faults, model.spaces(), start.allowed_actions.as_deref());
        let belief = belief.unwrap_or_else(|| model.start().clone());
        request::check(&mut faults, "/unit", start.unit.as_deref().map(|unit| request::check_name("the unit", unit)));
        let task =
            start.rewards.as_ref().and_then(|entries| faults.note(task::task(model.spaces(), entries))).flatten();
        faults.or((Some(Position { episode, step: 0, done: false, allowed, belief, task }), None))
    }

    fn report(&mut self, report: &Report) -> Result<Move, Faults> {
        let (from, spaces, mut faults) = (self.present()?.clone(), self.model.spaces(), Faults::default());
        if from.done {
            return Err(Fault::new(format!("the episode {:?} is done; start another", from.episode)).into());
        }
        let action = request::find(&mut faults, "/action", &spaces.actions, report.action.as_deref().unwrap_or(""));
        let (observation, likelihoods) = (report.observation.as_deref(), report.likelihoods.as_ref());
        let seen = evidence::percept(spaces, observation, likelihoods, report.other_likelihood);
        let percept =
            faults.note(seen.and_then(|seen| evidence::with_readings(spaces, seen, report.readings.as_ref())));
        let next_state = report.next_state.as_deref();
        let known = next_state.and_then(|name| request::find(&mut faults, "/next_state", &spaces.states, name));
        request::check(&mut faults, "/reward", report.reward.map(check_reward));
        request::check_note(&mut faults, report.time.as_deref(), report.context.as_ref());
        let allowed = request::allowed_actions(&mut faults, spaces, report.allowed_actions.as_deref());
        let (action, percept) = faults.or(action.zip(percept))?.expect("there is no fault");

        self.executor.belief = from.belief;
        let warning = (!self.executor.step(action, &percept)).then_some("impossible_observation");
        let belief = known.map_or_else(|| self.executor.belief.clone(), Belief::certain);
        let done = report.done == Some(true);
        Ok((Some(Position { step: from.step + 1, done, allowed, belief, ..from }), warning))
    }

    /// Only an answer about the present step moves the belief. The service makes use of all.
    fn answer(&mut self, step: u32, answer: &Answer) -> Result<Move, Faults> {
        let (mut position, mut warning) = (self.present()?.clone(), None);
        if step > position.step {
            return Err(Fault::new(format!("the episode has not reached step {step}")).into());
        }
        let fields = AnswerFields {
            state: answer.state.as_deref(),
            states: answer.states.as_deref(),
            action: answer.action.as_deref(),
            declined: answer.declined == Some(true),
            source: answer.source.as_deref(),
            reliability: answer.reliability,
        };
        if let Some(said) = fields.resolve(self.spaces())?.filter(|said| step == position.step && said.action.is_none())
        {
            self.executor.belief = position.belief;
            warning = (!self.executor.hear(&said)).then_some("impossible_answer");
            position.belief = self.executor.belief.clone();
        }
        Ok((Some(position), warning))
    }

    /// Takes over the service's belief, which reflects the answers of all oracles. The service lists only the likeliest
    /// states, so the rest of the probability is spread over the others in their earlier proportions.
    pub fn adopt(&mut self, likeliest: &Weights) {
        let (Some(position), states) = (&mut self.position, &self.model.spaces().states) else { return };
        let listed: Vec<_> = likeliest.0.iter().filter_map(|(name, p)| Some((states.get(name)?, *p))).collect();
        let mut others = position.belief.entries().to_vec();
        others.retain(|other| listed.iter().all(|own| own.0 != other.0));
        let mass = |entries: &[(_, f64)]| entries.iter().map(|entry| entry.1).sum::<f64>();
        let scale = (1.0 - mass(&listed)) / mass(&others).max(f64::EPSILON);
        let merged = listed.into_iter().chain(others.into_iter().map(|(state, p)| (state, p * scale)));
        if let Some(belief) = Belief::from_weights(merged) {
            position.belief = belief;
        }
    }

    /// The copy's advice for the present step, if there is one.
    pub fn advise(&mut self, warning: Option<&str>) -> Option<Advice> {
        let Position { episode, step, done, allowed, belief, .. } = self.position.clone()?;
        let mut likeliest = belief.entries().to_vec();
        likeliest.sort_by(|a, b| b.1.total_cmp(&a.1));
        likeliest.truncate(LIKELIEST_SHOWN);
        // A task's model may have one more state, which is last, so the belief suits it as it is.
        let executor = self.task_plan.as_mut().map_or(&mut self.executor, TaskPlan::executor);
        executor.belief = belief;
        let spaces = self.model.spaces();
        Some(Advice {
            episode,
            step,
            action: (!done).then(|| spaces.actions.name(executor.action(allowed.as_deref())).into()),
            probability: (!done).then_some(1.0),
            exploratory: false,
            belief: by_name(&spaces.states, likeliest),
            lag: 0,
            query: None,
            warnings: warning.map(String::from).into_iter().collect(),
            offline: true,
        })
    }
}
