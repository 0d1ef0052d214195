//! Rewards that are guesses, learned from reports and from the actions that an oracle gives.

use medusa::format::read_model;
use medusa::learn::*;
use medusa::pomdp::{Action, Filter, Model, Observation};
use medusa::solve::evaluate;
use medusa::study::Robot;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::guesses::prior;

/// A wheelchair asks which of four places is wanted, and may go to the wrong one at this cost.
fn dialogue(wrong_trip: f64) -> Model {
    let places = ["kitchen", "desk", "lift", "door"];
    let mut rewards = vec![json!({"reward": wrong_trip}), json!({"action": "ask", "reward": -1})];
    rewards.extend(places.map(|place| json!({"action": place, "state": place, "reward": 20})));
    let actions = [&["ask"], &places[..]].concat();
    let model = json!({"discount": 0.95, "states": places, "actions": actions, "observations": places, "rewards": rewards,
        "transitions": [{"outcomes": {"*": 1}}, {"action": "ask", "outcomes": {"=": 1}}],
        "sensors": [{"outcomes": {"*": 1}}, {"action": "ask", "outcomes": {"=": 0.8, "*": 0.2}}]});
    read_model(&model.to_string()).unwrap()
}

/// The share of the true model's return that the policy of another earns.
fn share(truth: &Model, believed: &Model) -> f64 {
    let earned = |model: &Model| evaluate(truth, model, &plan(model).policy, 400, 0).mean;
    earned(believed) / earned(truth)
}

/// What is learned of the rewards from an oracle who gives the best action, with no reward reported.
fn taught(truth: &Model, guess: &Model, seed: u64) -> (Experiment, usize) {
    let settings = Settings { budget: Some(20), seed, ..Settings::default() };
    let mut experiment = Experiment::new(prior(guess, json!({"learn": ["rewards"]})), settings).unwrap();
    let (best, mut rng, mut answers) = (plan(truth).policy, ChaCha8Rng::seed_from_u64(seed), 0);
    for _ in 0..20 {
        let (episode, mut belief, mut filter) = (experiment.start_episode(), truth.start().clone(), Filter::new(4));
        let mut state = belief.draw(rng.random());
        for step in 0..50 {
            if experiment.advise(episode).unwrap().query.is_some() {
                let answer = Some(Answer::action(best.best(&belief).0));
                experiment.record(episode, step, Fact::Answer { source: "user".into(), answer }).unwrap();
                assert_eq!(experiment.advise(episode).unwrap().action, best.best(&belief).0);
                answers += 1;
            }
            let action = experiment.advise(episode).unwrap().action;
            let (next, seen, _) = truth.sample(state, action, &mut rng);
            experiment.report(episode, action, seen, None).unwrap();
            filter.update(truth, &mut belief, action, seen);
            state = next;
        }
        experiment.close(episode);
    }
    (experiment, answers)
}

#[test]
fn twenty_actions_teach_a_cost_that_was_guessed_six_times_too_low() {
    let (truth, guess) = (dialogue(-120.0), dialogue(-20.0));
    assert!(share(&truth, &guess) < 0.7);
    for seed in 0..3 {
        let (experiment, answers) = taught(&truth, &guess, seed);
        let share = share(&truth, &experiment.model());
        println!(
            "{share} with {answers} answers, from {}: {:?}",
            self::share(&truth, &guess),
            experiment.posterior().rewards
        );
        assert!(share >= 0.95 && answers <= 20, "seed {seed}: {share} with {answers} answers");
    }
}

#[test]
fn reported_rewards_are_learned_where_the_state_is_hidden() {
    let (truth, guess) = (dialogue(-124.0), dialogue(-20.0));
    let settings = Settings { budget: Some(0), ..Settings::default() };
    let mut robot =
        Robot::new(prior(&guess, json!({"learn": ["rewards", "observations"], "tie": "equal_rows"})), settings);
    (0..10).for_each(|_| _ = robot.play(&truth, 100));
    let rewards = robot.experiment.posterior().rewards;
    assert_eq!(
        Vec::from_iter(rewards.iter().map(|own| (own.guess, own.mean))),
        [(-20.0, -124.0), (-1.0, -1.0), (20.0, 20.0)]
    );
    assert!(share(&truth, &robot.experiment.model()) > 0.95);
}

#[test]
fn reports_that_are_all_alike_teach_unless_they_are_zero() {
    let learned = [0.0, -124.0].map(|reward| {
        let mut experiment =
            Experiment::new(prior(&dialogue(-20.0), json!({"learn": ["rewards"]})), Settings::default()).unwrap();
        let episode = experiment.start_episode();
        (0..40).for_each(|_| _ = experiment.report(episode, Action(1), Observation(0), Some(reward)).unwrap());
        (experiment.posterior().rewards[0].mean, experiment.progress().obstacles.contains(&Obstacle::Untouched))
    });
    assert_eq!(learned, [(-20.0, true), (-124.0, false)]);
}

#[test]
fn an_action_that_teaches_nothing_says_so() {
    let mut experiment = Experiment::new(prior(&dialogue(-20.0), json!({})), Settings::default()).unwrap();
    let (episode, answer) = (experiment.start_episode(), Some(Answer::action(Action(2))));
    let warnings = experiment.record(episode, 0, Fact::Answer { source: String::new(), answer }).unwrap();
    assert_eq!((warnings, experiment.advise(episode).unwrap().action), (vec![Warning::RewardsNotLearned], Action(2)));
}
