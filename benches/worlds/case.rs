//! One world with a user's knowledge of it, and a learner's run in it.

use std::sync::Arc;

use medusa::format::prior::PriorSpec;
use medusa::learn::{Experiment, Settings};
use medusa::pomdp::{Model, State};
use medusa::solve::point_based::{Options, solve};
use medusa::solve::{blind_value, evaluate};
use medusa::study::earned;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Rng;

use super::families::{Family, Guess, Reports, World};

/// Simulated episodes behind each return.
const RUNS: usize = 1_500;

pub struct Case {
    pub world: Model,
    pub guess: Model,
    pub prior: PriorSpec,
    pub reports: Reports,
    /// The returns of repeating one action, of the better of that and the guess's policy, and of the true model's.
    pub blind: f64,
    pub floor: f64,
    pub best: f64,
}

/// How one run went.
pub struct Outcome {
    /// The final policy's return, from 0 at the floor to 1 for knowing the model.
    pub score: f64,
    pub queries: u64,
    /// The same when `enough` was first said, but from 0 for repeating one action.
    pub stop: Option<f64>,
    /// The final `value` and `regret` less the true ones, as shares of what the true model gains over repeating one action.
    pub errors: [f64; 2],
    /// Whether it ended with a warning, and with a change.
    pub alarms: [bool; 2],
}

impl Case {
    pub fn new(world: Model, guess: Model, prior: PriorSpec, reports: Reports) -> Self {
        let (blind, best) = (blind_value(&world), earned(&world, &world, RUNS));
        Self { floor: blind.max(earned(&world, &guess, RUNS)), world, guess, prior, reports, blind, best }
    }

    /// The first world from this seed in which watching matters, and the guess is not good enough already. If there
    /// is none among the first few, it is the one that comes nearest. Rough solves are enough to tell.
    pub fn draw(family: &Family, seed: u64) -> Self {
        const TRIES: usize = 30;
        let (mut rng, mut nearest) = (Rng::seed_from_u64(seed), None::<(f64, Model, Model)>);
        for _ in 0..TRIES {
            let drawn = (family.draw)(&mut rng);
            let (world, guess) = (drawn.model(), guess(drawn, family.guess).model());
            let options = Options { work: Some(10_000), upper_bound: false, ..Options::default() };
            let earns = |believed| evaluate(&world, believed, &solve(believed, &options).policy, RUNS / 5, 0).mean;
            let (blind, best) = (blind_value(&world), earns(&world));
            let room = (best - blind.max(earns(&guess))) / (0.15 * (best - blind)).max(0.03 * world.reward_scale());
            if nearest.as_ref().is_none_or(|nearest| room > nearest.0) {
                nearest = Some((room, world, guess));
            }
            if room > 1.0 {
                break;
            }
        }
        let (_, world, guess) = nearest.expect("a world was drawn");
        let prior = PriorSpec { unseen: (family.guess == Guess::Support).then_some(0.0), ..PriorSpec::default() };
        Self::new(world, guess, prior, family.reports)
    }

    /// Every query is answered at once.
    pub fn run(&self, prior: &PriorSpec, settings: Settings, episodes: u32, steps: u32) -> Outcome {
        let (mut rng, prior) =
            (Rng::seed_from_u64(settings.seed), prior.resolve(&self.guess).expect("the prior suits the guess"));
        let mut experiment = Experiment::new(Arc::new(prior), settings).expect("the settings are sound");
        let (mut truths, mut stop) = (std::collections::BTreeMap::<_, Vec<State>>::new(), None);
        let earns = |experiment: &Experiment| earned(&self.world, &experiment.model(), RUNS);
        for _ in 0..episodes {
            let (episode, mut state) = (experiment.start_episode(), self.world.start().draw(rng.random()));
            for step in 0..=steps {
                truths.entry(episode).or_default().push(state);
                let mut action = experiment.advise(episode).expect("it has begun").action;
                if let Some(&(asked, step)) = experiment.open_queries().first() {
                    experiment.answer(asked, step, truths[&asked][step as usize]).expect("it was asked");
                    action = experiment.advise(episode).expect("it has begun").action;
                }
                if step < steps {
                    let (next, seen, reward) = self.world.sample(state, action, &mut rng);
                    let reward = self.report(reward, self.world.expected_rewards(action), &mut rng);
                    experiment.report(episode, action, seen, reward).expect("it is the world's");
                    state = next;
                }
            }
            experiment.close(episode);
            if stop.is_none() && experiment.progress().enough {
                stop = Some((earns(&experiment) - self.blind) / (self.best - self.blind));
            }
        }
        let (progress, value) = (experiment.progress(), earns(&experiment));
        Outcome {
            score: (value - self.floor) / (self.best - self.floor),
            queries: experiment.queries(),
            stop,
            errors: [progress.value - value, progress.regret - (self.best - value)]
                .map(|error| error / (self.best - self.blind)),
            alarms: [!progress.misfits.is_empty(), !progress.changes.is_empty()],
        }
    }

    fn report(&self, reward: f64, by_state: &[f64], rng: &mut Rng) -> Option<f64> {
        match self.reports {
            Reports::None => None,
            Reports::Exact => Some(reward),
            Reports::Noisy => Some(reward + self.world.reward_scale() * (rng.random_range(-0.1..0.1) - 0.2)),
            Reports::Unrelated => Some(by_state[rng.random_range(0..by_state.len())]),
        }
    }
}

fn guess(mut world: World, rule: Guess) -> World {
    for row in world.transitions.iter_mut().chain(&mut world.observations).flatten() {
        let least = match rule {
            Guess::Blank => -1.0,
            Guess::Support | Guess::Rough => 0.0,
            Guess::Misled => 0.12,
        };
        let (highest, known) =
            (row.iter().copied().fold(0.0, f64::max), row.iter().filter(|&&p| p > least).count() as f64);
        if row.iter().all(|&p| p == highest) {
            continue;
        }
        let flat = matches!(rule, Guess::Blank | Guess::Support) || known == 1.0;
        let share = |p: f64| {
            if flat {
                1.0 / known
            } else if p == highest {
                0.9
            } else {
                0.1 / (known - 1.0)
            }
        };
        row.iter_mut().for_each(|p| *p = if *p > least { share(*p) } else { 0.0 });
    }
    world
}

/// One line of figures over some runs.
pub fn summary(outcomes: &[Outcome]) -> String {
    let count = |holds: &dyn Fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| holds(outcome)).count();
    let mean = |of: &dyn Fn(&Outcome) -> f64| outcomes.iter().map(of).sum::<f64>() / outcomes.len() as f64;
    format!(
        "score {:.3}, {} of {} under 0.5, {:.0} queries, enough false in {} of {}, value {:+.2} ± {:.2}, regret {:+.2} ± {:.2}, {} warned, {} changed",
        mean(&|run| run.score.clamp(0.0, 1.0)),
        count(&|run| run.score < 0.5),
        outcomes.len(),
        mean(&|run| run.queries as f64),
        count(&|run| run.stop.is_some_and(|stop| stop < 0.9)),
        count(&|run| run.stop.is_some()),
        mean(&|run| run.errors[0]),
        mean(&|run| run.errors[0].abs()),
        mean(&|run| run.errors[1]),
        mean(&|run| run.errors[1].abs()),
        count(&|run| run.alarms[0]),
        count(&|run| run.alarms[1]),
    )
}
