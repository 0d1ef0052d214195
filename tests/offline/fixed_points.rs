//! Every use of the accelerated fixed point, against plain iteration, on models built to stall it.

use medusa::pomdp::{Action, Draft, Element, Model, RewardRule, Space, Spaces, State, Table};
use medusa::solve::point_based::{self, Options};
use medusa::solve::{Graph, Stopped, blind_value, graph_return, qmdp};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A job of some `bolts`, in any order. Each try costs, and may fail. Waiting costs little, and for
/// ever. Shipping ends the job, with a prize only if every bolt is tight.
fn assembly(bolts: u32, success: f64, [try_cost, wait_cost]: [f64; 2], discount: f64) -> Model {
    let (shipped, wait) = (1 << bolts, bolts);
    let row = |action: u32, state: u32| match action {
        _ if state == shipped => (vec![(state, 1.0)], 0.0),
        _ if action < wait => (vec![(state | 1 << action, success), (state, 1.0 - success)], -try_cost),
        _ if action == wait => (vec![(state, 1.0)], -wait_cost),
        _ => (vec![(shipped, 1.0)], if state == shipped - 1 { 100.0 } else { -100.0 }),
    };
    model([shipped + 1, bolts + 2], discount, row, |_| vec![(0, 1.0)])
}

/// Rows that stay put, nearly stay put, or move on, with a noisy sensor.
fn sticky(rng: &mut ChaCha8Rng, discount: f64) -> Model {
    let (states, sharpness) = (rng.random_range(2..10), rng.random_range(0.5..1.0));
    let row = |_, state| {
        let leave = [0.0, 0.01, 0.5, 1.0][rng.random_range(0..4)];
        (vec![(state, 1.0 - leave), (rng.random_range(0..states), leave)], rng.random_range(-10.0..3.0))
    };
    model([states, 3], discount, row, |state| vec![(state % 2, sharpness), (1 - state % 2, 1.0 - sharpness)])
}

fn model(
    [states, actions]: [u32; 2],
    discount: f64,
    mut row: impl FnMut(u32, u32) -> (Vec<(u32, f64)>, f64),
    sensor: impl Fn(u32) -> Vec<(u32, f64)>,
) -> Model {
    let keys = || (0..actions).flat_map(|action| (0..states).map(move |state| (action, state)));
    let (moves, rewards): (Vec<_>, Vec<_>) = keys().map(|(action, state)| row(action, state)).unzip();
    let rule =
        |((a, s), reward)| RewardRule { action: Some(Action(a)), state: Some(State(s)), reward, ..Default::default() };
    let spaces = Spaces::new(
        Space::counted(states as usize).unwrap(),
        Space::counted(actions as usize).unwrap(),
        Space::counted(2).unwrap(),
    );
    let start = (0..states).map(|state| f64::from(state == 0)).collect();
    let (transitions, observations) = (Table::from_rows(moves), Table::from_rows(keys().map(|key| sensor(key.1))));
    let rewards = keys().zip(rewards).map(rule).collect();
    Draft { spaces, discount, start, transitions, observations, rewards }.check().unwrap()
}

/// The best value at the start of Q(n, s) = R(aₙ, s) + γ later(n, outcomes), by plain iteration.
/// `later` gets a function that weighs a node's values by the chance of each next state and one observation.
fn iterate(model: &Model, actions: &[Action], later: impl Fn(usize, &Weigh) -> f64, by_state: bool) -> f64 {
    let spaces = model.spaces();
    let mut values = vec![vec![0.0; spaces.states.count()]; actions.len()];
    for _ in 0..(20.0 / (1.0 - model.discount())) as usize {
        for (node, &action) in actions.iter().enumerate() {
            for state in spaces.states.iter() {
                let moves = model.transitions().row(spaces.row(action, state));
                let chance = |next, z| model.observations().probability(spaces.row(action, State(next)), z);
                let value = |other: usize, next: u32| match by_state {
                    true => values.iter().map(|q| q[next as usize]).fold(f64::MIN, f64::max),
                    false => values[other][next as usize],
                };
                let weigh = |other, z| moves.clone().map(|(next, p)| p * chance(next, z) * value(other, next)).sum();
                let future = later(node, &weigh);
                values[node][state.index()] = model.expected_rewards(action)[state.index()] + model.discount() * future;
            }
        }
    }
    values.iter().map(|values| model.start().dot(values)).fold(f64::MIN, f64::max)
}

type Weigh<'a> = dyn Fn(usize, u32) -> f64 + 'a;

fn value_of(model: &Model, graph: &Graph) -> f64 {
    let actions: Vec<Action> = (0..graph.nodes()).map(|node| graph.action(node)).collect();
    iterate(
        model,
        &actions,
        |node, weigh| (0..).zip(graph.links(node)).map(|(z, &n)| weigh(n as usize, z)).sum(),
        false,
    )
}

fn check(model: &Model, case: &str) {
    let actions: Vec<Action> = model.spaces().actions.iter().collect();
    let scale = model.reward_scale() / (1.0 - model.discount());
    let near = |found: f64, plain: f64, what: &str| {
        assert!((found - plain).abs() < 1e-6 * scale, "{case}: {what} is {found}, not {plain}")
    };

    let (rough, mdp) = (qmdp::solve(model), iterate(model, &actions, |_, weigh| weigh(0, 0) + weigh(0, 1), true));
    near(rough.upper, mdp, "QMDP's bound");
    assert_eq!(rough.stopped, Stopped::Converged, "{case}");
    let blind = iterate(model, &actions, |node, weigh| weigh(node, 0) + weigh(node, 1), false);
    near(rough.lower, blind, "QMDP's lower bound");
    assert!((blind_value(model) - blind).abs() < 2e-3 * model.reward_scale(), "{case}");

    let best = |weigh: &Weigh, z| (0..actions.len()).map(|next| weigh(next, z)).fold(f64::MIN, f64::max);
    let informed = iterate(model, &actions, |_, weigh| best(weigh, 0) + best(weigh, 1), false);
    let found = point_based::solve(model, &Options { work: Some(300), ..Options::default() });
    assert!(found.upper < informed + 1e-6 * scale, "{case}: {} is above {informed}", found.upper);
    let earned = value_of(model, found.policy.graph());
    assert!(found.lower < earned + 1e-6 * scale && earned < found.upper + 1e-6 * scale, "{case}");
    near(graph_return(model, found.policy.graph().clone()).mean, earned, "the graph's return");
}

#[test]
fn three_bolts_are_tightened_rather_than_waited_on() {
    let model = assembly(3, 0.8, [10.0, 2.0], 0.99);
    let solution = qmdp::solve(&model);
    assert!((solution.upper - 59.3638).abs() < 1e-4, "{}", solution.upper);
    assert!(solution.policy.best(model.start()).0.index() < 3);
}

#[test]
fn accelerated_values_agree_with_plain_iteration() {
    let rng = &mut ChaCha8Rng::seed_from_u64(7);
    for case in 0..30 {
        let discount = [0.95, 0.99, 0.998][case % 3];
        let costs = [rng.random_range(1.0..20.0), rng.random_range(0.1..3.0)];
        check(&assembly(rng.random_range(1..4), rng.random_range(0.3..1.0), costs, discount), &format!("job {case}"));
        check(&sticky(rng, discount), &format!("sticky {case}"));
    }
}
