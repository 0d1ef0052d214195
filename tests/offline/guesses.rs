//! Learning from a rough model: trust, overlooked outcomes, rewards as evidence, and hindsight.

use std::sync::Arc;

use medusa::format::json::parse;
use medusa::format::prior::{Lessons, PriorSpec, carry_over};
use medusa::format::read_model;
use medusa::learn::*;
use medusa::pomdp::{Action, Model, Observation, State};
use medusa::study::{Knowledge, Robot, Trial, hide_numbers, worlds};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::rig::{Rig, wandered};

/// A machine that wears at this rate, with a gauge that is right so often. Action 1 replaces it.
pub fn machine(wear: f64, gauge: f64) -> Model {
    let (stays, wrong) = (1.0 - wear, 1.0 - gauge);
    read_model(&format!(
        "discount: 0.95\nvalues: reward\nstates: good worn\nactions: run replace\nobservations: quiet loud\nstart: 1 0\n\
         T: run\n{stays} {wear}\n0 1\nT: replace\n1 0\n1 0\nO: *\n{gauge} {wrong}\n{wrong} {gauge}\n\
         R: run : good : * : * 1\nR: run : worn : * : * -2\nR: replace : * : * : * -4\n"
    ))
    .unwrap()
}

pub fn prior(guess: &Model, spec: Value) -> Arc<Prior> {
    Arc::new(parse::<PriorSpec>(spec.to_string().as_bytes()).unwrap().resolve(guess).unwrap())
}

fn learned(prior: &Arc<Prior>, entries: &[Entry]) -> Posterior {
    let mut rig = Rig::new(prior.clone(), Settings::default());
    rig.import(entries);
    rig.posterior()
}

fn gauge(model: &Model, action: usize) -> f64 {
    model.observations().probability(2 * action, 0)
}

#[test]
fn a_guess_is_trusted_as_far_as_it_proves_right_and_a_stated_strength_stands() {
    let log = wandered(&machine(0.1, 0.7), (4, 30), 1.0, 0);
    let found = |spec| {
        let prior = prior(&machine(0.1, 0.99), spec);
        (gauge(&learned(&prior, &log).model(&prior), 0), learned(&prior, &log).dirichlets)
    };
    let ((learned, _), (stated, dirichlets)) = (found(json!({})), found(json!({"strength": 200, "unseen": 0})));
    assert!((learned - 0.7).abs() < 0.1 && stated > 0.9, "{learned} {stated}");
    for Estimate { counts, mean, .. } in dirichlets {
        assert!((mean[0] - counts[0] / (counts[0] + counts[1])).abs() < 1e-3);
    }
}

#[test]
fn a_sensor_is_learned_for_an_action_that_was_never_taken() {
    let prior = prior(&machine(0.1, 0.95), json!({}));
    let mut log = wandered(&machine(0.1, 0.7), (60, 20), 0.3, 1);
    let replaced = log.iter().filter(|entry| matches!(entry.fact, Fact::Step { action: Action(1), .. }));
    for (episode, step) in replaced.map(|entry| (entry.episode, entry.step)).collect::<Vec<_>>() {
        log.retain(|entry| entry.episode != episode || entry.step < step || matches!(entry.fact, Fact::Start { .. }));
    }
    let borrowed = gauge(&learned(&prior, &log).model(&prior), 1);
    assert!(borrowed < 0.85, "{borrowed}");
}

#[test]
fn an_overlooked_outcome_is_found_exported_and_carried_over() {
    let (guess, log) = (machine(0.0, 0.9), wandered(&machine(0.08, 0.9), (40, 50), 0.01, 2));
    let open = prior(&guess, json!({}));
    let posterior = learned(&open, &log);
    let [Overlooked { row, outcome: 1, low, high, .. }] = posterior.overlooked[..] else {
        panic!("{:?}", posterior.overlooked)
    };
    assert!(row == RowKey::Transition(Action(0), State(0)) && (low..high).contains(&0.08), "{low} {high}");
    let wear = |model: &Model| model.transitions().probability(0, 1);
    assert!((wear(&posterior.model(&open)) - 0.08).abs() < 0.025);
    let child = carry_over(&open, &Lessons::of(&open, &posterior)).unwrap();
    assert!((wear(PriorSpec::of(&child).resolve(&guess).unwrap().mean_model()) - 0.08).abs() < 0.025);

    let shut = prior(&guess, json!({"unseen": 0}));
    assert_eq!(wear(&learned(&shut, &log).model(&shut)), 0.0);
}

#[test]
fn zeros_that_are_right_stay_zero() {
    let prior = prior(&machine(0.2, 0.95), json!({}));
    for seed in 0..8 {
        let posterior = learned(&prior, &wandered(&machine(0.1, 0.75), (20, 50), 0.02, seed));
        assert_eq!(posterior.overlooked, [], "seed {seed}");
    }
}

/// Tied Tiger's hearing after a log with `answers`, in which each reward is passed through `report`.
fn hearing(answers: f64, seed: u64, report: impl Fn(f64, &mut ChaCha8Rng) -> f64) -> (f64, f64) {
    let (world, mut rng) = (worlds::named("tiger").unwrap(), ChaCha8Rng::seed_from_u64(seed));
    let mut log = wandered(&world.truth, (20, 60), answers, seed);
    for entry in &mut log {
        if let Fact::Step { reward: Some(reward), .. } = &mut entry.fact {
            *reward = report(*reward, &mut rng);
        }
    }
    let Estimate { low, high, .. } = &learned(&world.prior, &log).dirichlets[0];
    (low[0], high[0])
}

#[test]
fn rewards_name_the_states_though_shifted_or_noisy() {
    type Report = fn(f64, &mut ChaCha8Rng) -> f64;
    let reports: [Report; 3] =
        [|reward, _| reward, |reward, _| reward - 110.0, |reward, rng| reward + rng.random_range(-25.0..15.0)];
    for (seed, report) in (0..).zip(reports) {
        let (low, high) = hearing(0.0, seed, report);
        assert!(0.77 < low && high < 0.92, "report {seed}: {low} {high}");
    }
}

#[test]
fn rewards_that_mean_nothing_do_no_harm() {
    type Report = fn(f64, &mut ChaCha8Rng) -> f64;
    let reports: [Report; 4] = [
        |_, _| 10.0,
        |_, rng| rng.random_range(-100.0..10.0),
        |reward, rng| if reward == -1.0 { reward } else { [-100.0, 10.0][rng.random_range(0..2)] },
        |reward, _| if reward == -1.0 { reward } else { -90.0 - reward },
    ];
    for (seed, report) in (0..).zip(reports) {
        let (low, high) = hearing(0.25, seed, report);
        assert!(0.77 < low && high < 0.92, "report {seed}: {low} {high}");
    }
}

#[test]
fn hindsight_asks_about_earlier_steps_within_its_budget() {
    let world = worlds::named("tiger").unwrap();
    let settings = Settings { hindsight: true, budget: Some(8), reward_evidence: false, ..Settings::default() };
    let mut robot = Robot::new(world.prior, settings);
    (0..15).for_each(|_| _ = robot.play(&world.truth, 100));
    let (mut reached, mut earlier) = ((EpisodeKey(0), 0), 0);
    for Entry { episode, step, fact, .. } in robot.experiment.log().entries(1..=u64::MAX).unwrap() {
        match fact {
            Fact::Answer { .. } => earlier += u64::from((episode, step) < reached),
            _ => reached = (episode, step),
        }
    }
    assert!((3..=8).contains(&earlier) && robot.experiment.queries() <= 8, "{earlier}");
    assert!((robot.experiment.posterior().dirichlets[0].mean[0] - 0.85).abs() < 0.05);
}

#[test]
fn questions_are_about_steps_that_would_teach() {
    let mut experiment = Experiment::new(worlds::named("tiger").unwrap().prior, Settings::default()).unwrap();
    let episodes = [0, 1, 0, 1, 0, 0].map(|action| {
        let episode = experiment.start_episode();
        (0..12).for_each(|step| {
            _ = experiment.report(episode, Action(action), Observation(u32::from(step == 5)), None).unwrap()
        });
        episode
    });
    // Opening a door shows nothing of the hearing, and each run of listening is one fact.
    let mut asked: Vec<_> = experiment.questions(3).into_iter().map(|question| question.episode).collect();
    asked.sort();
    assert!(asked.len() == 3 && !asked.contains(&episodes[1]) && !asked.contains(&episodes[3]), "{asked:?}");
    assert!(asked[0] != asked[2] && experiment.queries() == 0, "{asked:?}");
}

#[test]
fn it_does_not_pay_for_answers_that_arriving_gives_anyway() {
    let dialogue = |right: f64| {
        let wrong = 1.0 - right;
        read_model(&format!(
            "discount: 0.95\nvalues: reward\nstates: kitchen desk\nactions: ask kitchen desk\nobservations: kitchen desk none\n\
             T: * uniform\nT: ask identity\nO: * : * : none 1\nO: ask\n{right} {wrong} 0\n{wrong} {right} 0\n\
             R: * : * : * : * -40\nR: ask : * : * : * -1\nR: kitchen : kitchen : * : * 20\nR: desk : desk : * : * 20\n"
        ))
        .unwrap()
    };
    let trial = Trial::new(dialogue(0.75), prior(&dialogue(0.95), json!({})), 3_000);
    let (mut paid, mut earned) = (0.0, 0.0);
    for seed in 0..3 {
        let run = trial.run(&Settings { seed, ..Settings::default() }, |_, _| {});
        paid += run.queries() as f64 * run.query_cost;
        earned += run.episodes.iter().map(|episode| episode.reward).sum::<f64>();
    }
    assert!(paid < 0.02 * earned, "{paid} of {earned}");
}

#[test]
fn scaling_the_rewards_changes_no_action_or_query() {
    let runs = [1.0, 1_024.0].map(|prize| {
        let truth = read_model(&format!(
            "discount: 0.9\nvalues: reward\nstates: 3\nactions: 2\nobservations: 2\nT: 0\n0 1 0\n0 0 1\n1 0 0\nT: 1 identity\n\
             O: *\n0.8 0.2\n0.8 0.2\n0.2 0.8\nR: * : * : 2 : * {prize}\n"
        ))
        .unwrap();
        let settings = Settings { action_rule: ActionRule::Boltzmann, planner: Planner::Qmdp, ..Settings::default() };
        let trial = Trial::new(truth.clone(), Arc::new(hide_numbers(&truth, Knowledge::Blank)), 300);
        let run = trial.run(&settings, |_, _| {});
        (run.query_cost / prize, run.episodes.iter().map(|own| (own.reward / prize, own.queries)).collect::<Vec<_>>())
    });
    assert_eq!(runs[0], runs[1]);
}

#[test]
fn an_experiment_refuses_what_makes_no_sense() {
    let prior = worlds::named("tiger").unwrap().prior;
    assert!(Experiment::new(prior.clone(), Settings { candidates: 0, ..Settings::default() }).is_err());
    let mut experiment = Experiment::new(prior, Settings::default()).unwrap();
    let episode = experiment.start_episode();
    let refusals = [
        experiment.report(episode, Action(3), Observation(0), None),
        experiment.report(episode, Action(0), Observation(2), None),
        experiment.report(episode, Action(0), Observation(0), Some(f64::NAN)),
        experiment.report(EpisodeKey(9), Action(0), Observation(0), None),
        experiment.answer(episode, 1, State(0)),
        experiment.answer(episode, 0, State(2)),
    ];
    assert!(refusals.iter().all(Result::is_err) && experiment.advise_among(episode, Some(&[])).is_err());
    experiment.close(episode);
    assert!(experiment.advise(episode).is_ok() && experiment.log().head() == 1);
}
