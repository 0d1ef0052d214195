//! Named sensors, numeric readings, and recognisers.

use medusa::format::model_json::ModelSpec;
use medusa::format::{pomdp, read_model};
use medusa::learn::*;
use medusa::pomdp::{Action, Model, Observation, Reading, State};
use medusa::study::worlds;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde_json::{Value, json};

use crate::guesses::prior;

const CELLS: usize = 12;

/// A cart that drifts along a rail, and is paid for saying where it is. Its range finder should read half a metre a cell.
fn rail(sensing: Value) -> Model {
    let name = |cell: usize| format!("c{}", cell % CELLS);
    let drift = |cell| json!({"state": name(cell), "outcomes": {name(cell): 0.4, name(cell + 1): 0.35, name(cell + CELLS - 1): 0.25}});
    let prize = |cell| json!({"action": name(cell), "state": name(cell), "reward": 1});
    let all = |of: &dyn Fn(usize) -> Value| Value::from_iter((0..CELLS).map(of));
    let mut model = json!({"discount": 0.5, "states": all(&|cell| name(cell).into()), "actions": all(&|cell| name(cell).into()),
        "transitions": all(&drift), "rewards": all(&prize)});
    model.as_object_mut().unwrap().extend(sensing.as_object().unwrap().clone());
    read_model(&model.to_string()).unwrap()
}

fn range_finder() -> Model {
    let expected: serde_json::Map<_, _> =
        (0..CELLS).map(|cell| (format!("c{cell}"), json!(0.5 * cell as f64))).collect();
    rail(json!({"readings": [{"name": "range", "expected": expected}]}))
}

/// The share of the last 1,000 steps in which the cart says rightly where it is.
fn track(model: &Model, percept: impl Fn(f64) -> Percept) -> (f64, Posterior) {
    let settings = Settings { budget: Some(20), candidates: 6, planner: Planner::Qmdp, ..Settings::default() };
    let (mut experiment, mut rng) =
        (Experiment::new(prior(model, json!({"tie": "equal_rows"})), settings).unwrap(), ChaCha8Rng::seed_from_u64(0));
    let (episode, mut state, mut right) = (experiment.start_episode(), State(0), 0);
    for step in 0..2_000 {
        let Advice { action, query, .. } = experiment.advise(episode).unwrap();
        right += u32::from(step >= 1_000 && action.0 == state.0);
        if query.is_some() {
            experiment.answer(episode, step, state).unwrap();
        }
        state = State(model.transitions().draw(state.0 as usize, rng.random()));
        let sound = 0.5 * f64::from(state.0) + 0.3 + 0.15 * rng.sample::<f64, _>(StandardNormal);
        let metres = if rng.random_bool(0.05) { rng.random_range(-1.0..8.0) } else { sound };
        experiment
            .record(episode, step, Fact::Step { action, percept: percept(metres), reward: None, done: false })
            .unwrap();
    }
    (f64::from(right) / 1_000.0, experiment.posterior())
}

#[test]
fn numeric_readings_beat_five_bins_and_their_error_is_learned() {
    let read =
        |metres| Percept::Read(Box::new(Readings { values: vec![(0, Reading::Number(metres))], observation: None }));
    let (numeric, posterior) = track(&range_finder(), read);
    let bin = |metres: f64| ((metres + 0.25) / 1.2).clamp(0.0, 4.0) as u32;
    let row = |cell: usize| json!({"state": format!("c{cell}"), "outcomes": {bin(0.5 * cell as f64).to_string(): 0.8, "*": 0.2}});
    let binned =
        rail(json!({"observations": ["0", "1", "2", "3", "4"], "sensors": Value::from_iter((0..CELLS).map(row))}));
    let (by_hand, _) = track(&binned, |metres| Percept::Seen(Observation(bin(metres))));
    println!("right in {numeric} of steps with numbers, and in {by_hand} with bins");
    assert!(numeric > 0.8 && numeric > by_hand + 0.2, "{numeric} against {by_hand}");
    let error = posterior.gauges(&prior(&range_finder(), json!({})))[0].error;
    assert!(
        (error.bias - 0.3).abs() < 0.03 && (error.noise - 0.15).abs() < 0.03 && (error.outliers - 0.05).abs() < 0.025,
        "{error:?}"
    );
}

fn doors() -> Value {
    let sensor = |name: &str, right: f64| {
        let row =
            |state: &str, own: &str, other: &str| json!({"state": state, "outcomes": {own: right, other: 1.0 - right}});
        json!({"name": name, "outcomes": ["open", "shut"], "rows": [row("open", "open", "shut"), row("shut", "shut", "open")]})
    };
    json!({"discount": 0.9, "states": ["open", "shut"], "actions": ["wait"], "transitions": [{"outcomes": {"=": 1}}],
        "readings": [sensor("camera", 0.75), {"name": "gap", "expected": {"open": 1, "*": 0}, "noise": 0.5}, sensor("switch", 0.875)]})
}

#[test]
fn any_of_the_sensors_may_be_read() {
    let model = read_model(&doors().to_string()).unwrap();
    assert_eq!(model.spaces().observations.names(), ["open,open", "open,shut", "shut,open", "shut,shut"]);
    let open_after = |values: &[(usize, Reading)]| {
        let mut experiment = Experiment::new(prior(&model, json!({"dirichlets": []})), Settings::default()).unwrap();
        let (episode, percept) = (
            experiment.start_episode(),
            Percept::Read(Box::new(Readings { values: values.into(), observation: None })),
        );
        experiment.record(episode, 0, Fact::Step { action: Action(0), percept, reward: None, done: false }).unwrap();
        let belief = experiment.advise(episode).unwrap().belief;
        (1e3 * belief.iter().find(|own| own.0 == State(0)).unwrap().1).round()
    };
    let (camera, switch) = ((0, Reading::Outcome(0)), (2, Reading::Outcome(1)));
    assert_eq!([open_after(&[camera]), open_after(&[switch]), open_after(&[camera, switch])], [750.0, 125.0, 300.0]);
    assert_eq!(open_after(&[(1, Reading::Number(0.5))]), 500.0);
    assert!((860.0..881.0).contains(&open_after(&[(1, Reading::Number(1.0))])));
    // Each sensor has Dirichlets of its own.
    let names = Vec::from_iter(prior(&model, json!({})).dirichlets().iter().map(|own| own.name.clone()));
    assert_eq!(names, ["camera/open", "switch/open", "camera/shut", "switch/shut"]);
}

#[test]
fn sensors_survive_json_and_are_binned_in_a_pomdp_file() {
    let model = read_model(&doors().to_string()).unwrap();
    assert_eq!(ModelSpec::of(&model).resolve().unwrap(), model);
    let mut file = Vec::new();
    pomdp::write(&model, &mut file).unwrap();
    let binned = read_model(std::str::from_utf8(&file).unwrap()).unwrap();
    assert_eq!((binned.spaces().observations.count(), binned.gauges().len()), (4 * 16, 0));
    assert!(binned.spaces().observations.name(Observation(0)).starts_with("open,open,gap<-0.8"));
}

#[test]
fn a_faulty_sensor_is_refused_at_its_place() {
    let cases = [
        ("/readings/1/expected", json!({"open": 1}), "the state \"shut\" has no expected value"),
        ("/readings/1/noise", json!(0), "the noise must be above 0"),
        ("/readings/2/name", json!("Camera"), "two sensors are named"),
        ("/readings/0/rows/0/outcomes", json!({"open": 0.5}), "sums to 0.5"),
    ];
    for (pointer, value, cause) in cases {
        let mut model = doors();
        *model.pointer_mut(pointer).unwrap() = value;
        let faults = read_model(&model.to_string()).unwrap_err().to_string();
        assert!(faults.contains(cause) && faults.contains(pointer), "{faults}");
    }
}

#[test]
fn a_plan_counts_on_a_recogniser_only_for_what_it_tells() {
    let truth = worlds::named("tiger").unwrap().truth;
    let mut experiment = Experiment::new(prior(&truth, json!({"dirichlets": []})), Settings::default()).unwrap();
    let (mut rng, mut returns) = (ChaCha8Rng::seed_from_u64(0), Vec::new());
    for _ in 0..600 {
        let (episode, mut state, mut earned) = (experiment.start_episode(), truth.start().draw(rng.random()), 0.0);
        for step in 0..100 {
            let Advice { action, belief, .. } = experiment.advise(episode).unwrap();
            // The reward is averaged over the belief, which is right, for less noise.
            let reward: f64 =
                belief.iter().map(|&(state, p)| p * truth.expected_rewards(action)[state.0 as usize]).sum();
            earned += 0.95f64.powi(step as i32) * reward;
            let (next, heard, _) = truth.sample(state, action, &mut rng);
            // The recogniser hears ±1 in noise, and gives the true likelihoods.
            let signal = 1.0 - 2.0 * f64::from(heard.0) + 0.7 * rng.sample::<f64, _>(StandardNormal);
            let listed = vec![(Observation(0), (2.0 * signal / 0.49).exp()), (Observation(1), 1.0)];
            let percept = Percept::Soft(Box::new(Likelihoods { listed, other: 0.0 }));
            experiment.record(episode, step, Fact::Step { action, percept, reward: None, done: false }).unwrap();
            state = next;
        }
        experiment.close(episode);
        returns.push(earned);
    }
    let (earned, value) = (returns[100..].iter().sum::<f64>() / 500.0, experiment.progress().value);
    println!("value {value}, earned {earned}");
    // With exact hearing the value is 19.4.
    assert!(earned < 12.0 && (value - earned).abs() < 2.0, "{value} against {earned}");
}
