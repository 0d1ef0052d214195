//! Making an ensemble: drawing models, and planning one mission in them.
//!
//! In a small model each draw gets a plan of its own, which is what posterior sampling explores by. In
//! a large one, twenty shallow plans are worse than one good one, so all share that of the posterior's mean.

use std::sync::{Arc, OnceLock};

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::candidate::{Candidate, Density, Draw};
use super::plan::{Plan, plan_afresh, plan_quickly, quick_work};
use super::regret::{Regret, simulated_return};
use super::weights::{Ensemble, Mean};
use crate::learn::data::Mission;
use crate::learn::filter::Dynamics;
use crate::learn::inference::Inference;
use crate::learn::prior::Prior;
use crate::learn::random::Rng;
use crate::learn::settings::{Method, Planner, Settings};
use crate::pomdp::Model;

/// Up to this many states, candidates always have plans of their own.
const SMALL: usize = 64;
/// Past this many they never have, and a job that someone waits for only makes a quick plan.
pub const LARGE: usize = 512;
/// Past this many, a point-based policy's dense vectors cost more than they bring.
const HUGE: usize = 20_000;
/// The work that the plans of a mission's candidates may take together, since a robot waits for them.
const MISSION_WORK: u64 = 60_000;
/// The ticks of a forward search while a robot waits, and in the background.
const TICKS: (u64, u64) = (8_000_000, 60_000_000);
/// A shared plan is made anew, and a unit's draws are, once a probability has moved this far.
const MOVED: f64 = 0.03;
/// A unit has this many candidates, since there may be thousands of units.
const UNIT_CANDIDATES: usize = 6;
/// A shared plan is assessed in this many of the draws.
const ASSESSED: usize = 6;

#[derive(Clone, Copy)]
pub struct Renewal<'a> {
    /// The one that the method draws from.
    pub prior: &'a Prior,
    pub settings: &'a Settings,
    pub inference: &'a Inference,
    pub mission: &'a Mission,
    /// Whether there is time to plan well.
    pub thorough: bool,
    /// Whether to measure the regret of new candidates.
    pub assessed: bool,
}

impl Renewal<'_> {
    /// New draws of the fleet's model, numbered from `first`.
    pub fn draws(&self, count: usize, first: u64, rng: &mut Rng) -> Vec<Arc<Draw>> {
        let (prior, inference) = (self.prior, self.inference);
        let counts = (self.settings.method == Method::Classic).then(|| inference.counts(prior));
        let rewards = inference.rewards.draw(prior, count, rng);
        let drawn: Vec<_> = inference.draw(prior, count, rng).into_iter().zip(rewards).zip(first..).collect();
        drawn.into_par_iter().map(|((theta, rewards), id)| self.draw(id, theta, rewards, counts.as_deref())).collect()
    }

    fn draw(&self, id: u64, mut theta: Vec<f64>, rewards: Vec<f64>, counts: Option<&[f64]>) -> Arc<Draw> {
        let (prior, history) = (self.prior, &self.inference.history);
        prior.shut_leaks(&mut theta);
        let dynamics = Dynamics::calibrated(prior, &theta, self.inference.likelihood(prior).calibration);
        let density = counts.map(|counts| Density::new(prior, counts, &theta));
        Arc::new(Draw { id, seq: history.cursor, step: history.steps, theta, rewards, dynamics, density })
    }

    /// The mission's candidates for the fleet's draws. Those of the `old` ensemble whose draws remain stay.
    /// The weights are not set.
    pub fn ensemble(&self, fleet: &[Arc<Draw>], old: &Ensemble, generation: u64, rng: &mut Rng) -> Ensemble {
        let unit = self.mission.unit.as_deref();
        let mut theta = self.inference.centre(self.prior, unit);
        self.prior.shut_leaks(&mut theta);
        let earlier = old.mean.as_ref().filter(|_| old.method == self.settings.method);
        let has_moved = earlier.is_none_or(|mean| mean.theta.iter().zip(&theta).any(|(a, b)| (a - b).abs() > MOVED));
        let fleet = &fleet[..if unit.is_some() { fleet.len().min(UNIT_CANDIDATES) } else { fleet.len() }];
        let stays = |(at, draw): (usize, &Arc<Draw>)| {
            old.members.get(at).filter(|member| member.draw.id == draw.id && !(unit.is_some() && has_moved))
        };
        let staying: Vec<_> = fleet.iter().enumerate().map(stays).collect();
        let mean = match earlier {
            Some(mean) if !has_moved && self.still_serves(mean) => mean.clone(),
            _ => {
                let is_upset = staying.iter().all(Option::is_none);
                Arc::new(self.mean(theta, earlier.map(|mean| &*mean.plan), is_upset, rng))
            }
        };
        let members = self.members(fleet, &staying, &mean, old, rng);
        Ensemble { members, ln_weights: Vec::new(), method: self.settings.method, mean: Some(mean), generation }
    }

    /// Whether a shared plan can be kept, given that θ has hardly moved. Rewards and recognisers are
    /// learned too and settle as the steps grow, so it is also made anew once they have doubled.
    fn still_serves(&self, mean: &Mean) -> bool {
        mean.plan.is_shared() && mean.thorough >= self.thorough && self.inference.history.steps <= 2 * mean.step + 100
    }

    /// A candidate for each of the fleet's draws: the one that is `staying` in its place, or a new one.
    fn members(
        &self,
        fleet: &[Arc<Draw>],
        staying: &[Option<&Arc<Candidate>>],
        mean: &Mean,
        old: &Ensemble,
        rng: &mut Rng,
    ) -> Vec<Arc<Candidate>> {
        let earned = (self.assessed && mean.plan.is_shared())
            .then(|| *mean.earned.get_or_init(|| simulated_return(&mean.plan, rng)));
        // In a huge model an assessment takes about a second, so one is made at a time.
        let most = if self.prior.layout().has_beam() { 1 } else { ASSESSED };
        let is_unassessed = |at: &usize| staying[*at].is_none_or(|member| member.regret.is_none());
        let assessed: Vec<usize> = (0..fleet.len().min(ASSESSED)).filter(is_unassessed).take(most).collect();
        let candidate = |(at, mut rng): (usize, Rng)| match staying[at] {
            Some(member) if !member.plan.is_shared() && !mean.plan.is_shared() => member.clone(),
            Some(member) if mean.plan.is_shared() && !(self.assessed && assessed.contains(&at)) => {
                let value = mean.earned.get().unwrap_or(&mean.plan.value) + member.offset;
                Arc::new(Candidate { draw: member.draw.clone(), plan: mean.plan.clone(), value, ..**member })
            }
            kept => {
                let draw = kept.map_or_else(|| self.draw_for_unit(&fleet[at], &mut rng), |member| member.draw.clone());
                let earned = earned.filter(|_| assessed.contains(&at));
                Arc::new(self.candidate(draw, mean, earned, old, &mut rng))
            }
        };
        let streams: Vec<_> = (0..fleet.len()).map(|at| (at, Rng::from_rng(rng))).collect();
        // A robot that waits must not queue behind the background's work in the thread pool.
        match self.thorough {
            true => streams.into_par_iter().map(candidate).collect(),
            false => streams.into_iter().map(candidate).collect(),
        }
    }

    /// The mission's unit's draw around one of the fleet's. With no unit, that is the fleet's own.
    fn draw_for_unit(&self, fleet: &Arc<Draw>, rng: &mut Rng) -> Arc<Draw> {
        let Some(unit) = self.mission.unit.as_deref() else { return fleet.clone() };
        let theta = self.inference.draw_for(self.prior, unit, &fleet.theta, rng);
        self.draw(fleet.id, theta, fleet.rewards.clone(), None)
    }

    fn problem(&self, theta: &[f64], rewards: &[f64]) -> Model {
        self.inference.problem(self.prior, theta, rewards, self.mission.task.as_deref())
    }

    /// The plan for the posterior's mean, which also settles whether candidates share it.
    fn mean(&self, theta: Vec<f64>, earlier: Option<&Plan>, is_upset: bool, rng: &mut Rng) -> Mean {
        let Self { settings, thorough, .. } = *self;
        let (model, seed) = (self.problem(&theta, &self.inference.rewards.mean(self.prior)), rng.random());
        let (states, near) = (self.prior.mean_model().spaces().states.count(), earlier.and_then(Plan::policy));
        let may_share =
            settings.method == Method::Smoothed && settings.planner == Planner::PointBased && states > SMALL;
        let is_mission = *self.mission != Mission::PLAIN;
        let is_dear = states > LARGE || is_mission && quick_work(&model) * settings.candidates as u64 > MISSION_WORK;
        let plan = if may_share && (is_dear || earlier.is_some_and(Plan::is_shared)) {
            let policy = (thorough && states <= HUGE).then(|| plan_quickly(&model, seed, near).policy);
            Plan::searched(model, policy, seed, if thorough { TICKS.1 } else { TICKS.0 })
        } else {
            let first = (is_mission && near.is_none() && settings.planner == Planner::PointBased)
                .then(|| plan_afresh(&model, seed).policy);
            let plan = Plan::new(model, settings.planner, seed, near.or(first.as_ref()));
            if may_share && is_upset { plan.searched_if_wanting(seed, TICKS.0) } else { plan }
        };
        Mean { plan: Arc::new(plan), theta, step: self.inference.history.steps, thorough, earned: OnceLock::new() }
    }

    /// A plan of its own starts from the policy of the nearest model that is already solved. A shared
    /// one is assessed if it is given what it has `earned`.
    fn candidate(&self, draw: Arc<Draw>, mean: &Mean, earned: Option<f64>, old: &Ensemble, rng: &mut Rng) -> Candidate {
        let model = || self.problem(&draw.theta, &draw.rewards);
        if mean.plan.is_shared() {
            let (regret, offset) = earned.map(|value| Regret::of_shared(&model(), &mean.plan, value, rng)).unzip();
            let (offset, value) = (offset.unwrap_or(0.0), *mean.earned.get().unwrap_or(&mean.plan.value));
            return Candidate { draw, plan: mean.plan.clone(), offset, value: value + offset, regret };
        }
        let distance = |other: &Draw| {
            let rewards =
                other.rewards.iter().zip(&draw.rewards).map(|(a, b)| (a - b).abs() / (a.abs() + b.abs() + 1e-300));
            other.theta.iter().zip(&draw.theta).map(|(a, b)| (a - b).abs()).chain(rewards).sum::<f64>()
        };
        let nearest =
            old.members.iter().map(|member| (distance(&member.draw), member)).min_by(|a, b| a.0.total_cmp(&b.0));
        let near = nearest.map_or(&mean.plan, |near| &near.1.plan).policy();
        let plan = Plan::new(model(), self.settings.planner, rng.random(), near);
        let regret = self.assessed.then(|| Regret::measure(&plan, &mean.plan, rng));
        Candidate { draw, offset: 0.0, value: plan.value, plan: Arc::new(plan), regret }
    }
}
