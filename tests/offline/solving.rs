//! The solvers as a chain: exact against known values and brute force, the others against exact.

use std::time::Instant;

use medusa::pomdp::{Belief, Element, Filter, Model, State};
use medusa::solve::exact::{self, Algorithm};
use medusa::solve::point_based::{self, Options};
use medusa::solve::{Stopped, evaluate, graph_return, qmdp};
use medusa::study::worlds;

use crate::models::{TIGER, random, read};

const TIGER_VALUE: f64 = 19.371_368_4;
const ALGORITHMS: [Algorithm; 5] = [
    Algorithm::Incremental,
    Algorithm::Monahan,
    Algorithm::OnePass,
    Algorithm::RelaxedRegion,
    Algorithm::LinearSupport,
];

fn working(work: u64) -> Options<'static> {
    Options { work: Some(work), ..Options::default() }
}

/// The value of each first action, by expanding every observation, with `after` for what follows.
fn look_ahead(model: &Model, belief: &Belief, after: &dyn Fn(&Belief) -> f64) -> Vec<f64> {
    let mut filter = Filter::new(model.spaces().states.count());
    let value = |action| {
        let branch = |observation| {
            let mut next = belief.clone();
            let p = filter.update(model, &mut next, action, observation);
            if p > 0.0 { p * after(&next) } else { 0.0 }
        };
        belief.dot(model.expected_rewards(action))
            + model.discount() * model.spaces().observations.iter().map(branch).sum::<f64>()
    };
    model.spaces().actions.iter().map(value).collect()
}

fn by_brute_force(model: &Model, belief: &Belief, steps: u64) -> f64 {
    if steps == 0 {
        return 0.0;
    }
    look_ahead(model, belief, &|next| by_brute_force(model, next, steps - 1)).into_iter().fold(f64::MIN, f64::max)
}

#[test]
fn exact_tiger_has_the_known_vectors_and_values() {
    let tiger = read(TIGER);
    for algorithm in ALGORITHMS {
        let options = exact::Options { algorithm, ..Default::default() };
        for (horizon, vectors, value) in [(1, 3, -1.0), (2, 5, -1.95), (3, 9, 2.3098), (4, 7, 1.795_544_2)] {
            let solution = exact::solve_for(horizon, &tiger, &options).solution;
            assert_eq!((solution.policy.len(), solution.stopped), (vectors, Stopped::Horizon));
            assert!((solution.lower - value).abs() < 1e-7 && solution.upper - solution.lower < 1e-7);
        }
        let solution = exact::solve(&tiger, &options);
        assert_eq!((solution.policy.len(), solution.stopped), (9, Stopped::Converged));
        assert!((solution.lower - TIGER_VALUE).abs() < 1e-7 && solution.upper - solution.lower < 1e-4);
        assert!((graph_return(&tiger, solution.policy.graph().clone()).mean - TIGER_VALUE).abs() < 1e-7);
    }
}

#[test]
fn exact_solvers_see_a_numeric_sensor() {
    let model = read(
        r#"{"discount": 0.5, "states": ["a", "b"], "actions": ["a", "b"], "transitions": [{"outcomes": {"*": 1}}],
        "readings": [{"name": "range", "expected": {"a": 0, "b": 1}, "noise": 0.01, "outliers": 1e-9}],
        "rewards": [{"action": "a", "state": "a", "reward": 1}, {"action": "b", "state": "b", "reward": 1}]}"#,
    );
    // The first step is a guess that earns a half. Every later one is known, and earns 1.
    assert!((exact::solve_for(2, &model, &Default::default()).solution.lower - 1.0).abs() < 1e-6);
    assert!((exact::solve(&model, &Default::default()).lower - 1.5).abs() < 1e-6);
}

#[test]
fn finite_horizons_agree_with_brute_force_at_any_belief() {
    for seed in 0..20 {
        let model = random(seed, [2 + seed as usize % 4, 3, 2 + seed as usize % 2], [1.0, 0.8][seed as usize % 2]);
        let states = model.spaces().states.count();
        for algorithm in ALGORITHMS {
            let policy =
                exact::solve_for(4, &model, &exact::Options { algorithm, ..Default::default() }).solution.policy;
            for belief in [model.start().clone(), Belief::uniform(states), Belief::certain(State(1))] {
                assert!(
                    (policy.graph().best(&belief).1 - by_brute_force(&model, &belief, 4)).abs() < 1e-7,
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn every_exact_method_finds_the_vectors_that_incremental_pruning_does() {
    let cheese = worlds::named("cheese").unwrap().truth;
    for (case, model) in
        (20..35).map(|seed| random(seed, [2 + seed as usize % 4, 3, 3], 0.9)).chain([cheese]).enumerate()
    {
        let solve =
            |algorithm| exact::solve_for(3, &model, &exact::Options { algorithm, ..Default::default() }).solution;
        let [wanted, others @ ..] = ALGORITHMS.map(solve);
        for found in others {
            assert!(found.policy.len() == wanted.policy.len() && found.upper - wanted.lower < 1e-7, "case {case}");
            for vector in wanted.policy.graph().vectors().chunks(model.spaces().states.count()) {
                let is_same = |other: &[f64]| other.iter().zip(vector).all(|(a, b)| (a - b).abs() < 1e-7);
                assert!(found.policy.graph().vectors().chunks(vector.len()).any(is_same), "case {case}");
            }
        }
    }
}

#[test]
fn both_bounds_hold_the_exact_value_at_any_precision_and_any_limit() {
    for seed in 100..140 {
        let model = random(seed, [2 + seed as usize % 3, 3, 2], [0.8, 0.5, 0.3][seed as usize % 3]);
        let exact = exact::solve(&model, &exact::Options { precision: Some(1e-5), ..Default::default() });
        assert!(exact.upper - exact.lower <= 1e-5 || exact.stopped == Stopped::Converged, "seed {seed}");
        for (precision, work) in [(1e-1, None), (1e-4, None), (1e-9, Some(5)), (1e-9, Some(200))] {
            let options = Options { precision: Some(precision), work, coverage: 0.0, seed, ..Options::default() };
            let found = point_based::solve(&model, &options);
            assert!(
                found.lower <= exact.upper + 1e-12 && exact.lower <= found.upper + 1e-12,
                "seed {seed}: {} to {}, not {} to {}",
                found.lower,
                found.upper,
                exact.lower,
                exact.upper
            );
            assert!(work.is_some() || found.upper - found.lower <= precision, "seed {seed}: {:?}", found.stopped);
        }
    }
}

#[test]
fn a_policy_whose_unproven_values_were_too_high_does_not_keep_the_gap_open() {
    for (seed, sizes, discount) in [(79, [4, 3, 3], 0.9), (337, [3, 3, 3], 0.6), (486, [5, 2, 2], 0.95)] {
        let options = Options { precision: Some(1e-6), coverage: 0.0, seed: seed + 9_999, ..Options::default() };
        let found = point_based::solve(&random(seed, sizes, discount), &options);
        assert!(found.upper - found.lower <= 1e-6, "seed {seed}: {} to {}", found.lower, found.upper);
    }
}

#[test]
fn converged_means_that_the_bounds_met() {
    let tiger = read(TIGER);
    let (met, unproven) = (Options::default(), Options { upper_bound: false, ..Options::default() });
    let [met, unproven] = [met, unproven].map(|options| point_based::solve(&tiger, &options));
    assert!(met.stopped == Stopped::Converged && met.upper - met.lower < 2e-5, "{} {}", met.lower, met.upper);
    assert!(unproven.stopped == Stopped::Stalled && unproven.upper > 180.0);
}

#[test]
fn a_large_policy_has_short_numbers_that_still_promise_no_more_than_they_give() {
    let hide = worlds::named("hide").unwrap().truth;
    let policy = point_based::solve(&hide, &Options { upper_bound: false, ..working(400_000) }).policy;
    let graph = policy.graph();
    assert!(graph.vectors().len() > 100_000 && graph.vectors().iter().all(|value| value.to_string().len() <= 11));
    for (node, state) in (0..graph.nodes()).flat_map(|node| hide.spaces().states.iter().map(move |state| (node, state)))
    {
        let row = |state| hide.spaces().row(graph.action(node), state);
        let on_reaching = |(next, p): (u32, f64)| {
            let after =
                |(seen, q): (u32, f64)| q * graph.vector(graph.links(node)[seen as usize] as usize)[next as usize];
            p * hide.observations().row(row(State(next))).map(after).sum::<f64>()
        };
        let later: f64 = hide.transitions().row(row(state)).map(on_reaching).sum();
        let reward = hide.expected_rewards(graph.action(node))[state.index()];
        assert!(graph.vector(node)[state.index()] <= reward + hide.discount() * later);
    }
}

#[test]
fn approximate_bounds_hold_the_exact_value_and_come_close() {
    for seed in 0..20 {
        let model = random(seed, [2 + seed as usize % 2, 3, 2], 0.75);
        let (exact, rough) = (exact::solve(&model, &Default::default()), qmdp::solve(&model));
        let found = point_based::solve(&model, &Options { coverage: 0.0, ..working(20_000) });
        assert!(exact.upper - exact.lower < 1e-5, "seed {seed}");
        assert!(found.lower <= exact.upper + 1e-9 && found.lower > exact.lower - 1e-3, "seed {seed}");
        assert!(exact.lower <= found.upper + 1e-9 && found.upper <= rough.upper + 1e-6, "seed {seed}");
        assert!(rough.lower <= exact.upper + 1e-9, "seed {seed}");
    }
}

/// V ≤ HV along the policy's own actions is what makes the greedy policy earn its bound.
#[test]
fn no_vector_promises_more_than_its_action_and_successors_give() {
    for seed in 0..12 {
        let model = random(seed, [30, 3, 4], [0.9, 0.99, 0.99999][seed as usize % 3]);
        let options = Options { threads: 1 + seed as usize % 2, upper_bound: false, ..working(300 << (seed % 4)) };
        let policy = point_based::solve(&model, &options).policy;
        for belief in model.spaces().states.iter().map(Belief::certain).chain([model.start().clone()]) {
            let (action, value) = policy.best(&belief);
            let ahead = look_ahead(&model, &belief, &|next| policy.graph().best(next).1);
            assert!(value <= ahead[action.index()] + 1e-12 * value.abs() + 1e-9, "seed {seed}");
            let quick = policy.action_values(&model, &belief);
            assert!(quick.iter().zip(&ahead).all(|(a, b)| (a - b).abs() < 1e-4), "seed {seed}");
        }
    }
}

#[test]
fn tiger_converges_by_itself_at_any_scale_of_rewards() {
    let solution = point_based::solve(&read(TIGER), &Options::default());
    assert_eq!(solution.stopped, Stopped::Converged);
    assert!((solution.lower - TIGER_VALUE).abs() < 1e-6 && solution.upper >= TIGER_VALUE - 1e-6, "{}", solution.lower);
    for power in [-60, 60] {
        let scaled = TIGER.replace(" 10\n", &format!(" 10e{power}\n")).replace(" -1\n", &format!(" -1e{power}\n"));
        let lower = point_based::solve(&read(&scaled.replace("-100", &format!("-100e{power}"))), &working(5_000)).lower;
        assert!((lower / 10f64.powi(power) - TIGER_VALUE).abs() < 1e-3, "{lower}");
    }
}

#[test]
fn extreme_discounts_give_true_bounds() {
    let with_discount = |discount| read(&TIGER.replace("0.95", discount));
    assert_eq!(point_based::solve(&with_discount("0"), &working(1_000)).lower, -1.0);
    let patient = with_discount("0.99999");
    let (found, exact) = (point_based::solve(&patient, &working(20_000)), exact::solve(&patient, &Default::default()));
    assert!(found.lower <= exact.upper && found.lower > 0.9999 * exact.lower, "{} {}", found.lower, exact.lower);
    assert!(found.upper >= exact.lower && exact.lower > 100_000.0);
}

#[test]
fn qmdp_gives_its_known_bound_on_tiger() {
    let solution = qmdp::solve(&read(TIGER));
    assert!((solution.upper - 189.0).abs() < 1e-4 && (solution.lower + 20.0).abs() < 1e-4);
}

#[test]
fn a_policy_earns_its_bound_and_a_limit_on_work_repeats_it() {
    let hallway = worlds::named("hallway").unwrap().truth;
    let options = Options { upper_bound: false, ..working(15_000) };
    let solution = point_based::solve(&hallway, &options);
    assert_eq!(solution.stopped, Stopped::WorkLimit);
    assert_eq!(solution.policy.graph(), point_based::solve(&hallway, &options).policy.graph());
    let earned = evaluate(&hallway, &hallway, &solution.policy, 100, 1);
    assert!(solution.lower > 0.8 && earned.mean + 3.0 * earned.error > solution.lower, "{earned:?} {}", solution.lower);
}

#[test]
fn two_threads_reach_what_one_does() {
    let hide = worlds::named("hide").unwrap().truth;
    let [one, two] =
        [1, 2].map(|threads| point_based::solve(&hide, &Options { threads, upper_bound: false, ..working(60_000) }));
    assert!(two.lower > 0.9 * one.lower && two.lower <= two.upper, "{} {}", one.lower, two.lower);
}

#[test]
fn a_warm_start_takes_a_neighbours_graph_but_not_its_values() {
    let (sharp, dull) = (read(TIGER), read(&TIGER.replace("0.85", "0.8").replace("0.15", "0.2")));
    let policy = point_based::solve(&sharp, &working(2_000)).policy;
    let best = exact::solve(&dull, &Default::default());
    let at_once = point_based::solve(&dull, &Options { warm_start: Some(&policy), ..working(1) });
    let cold = point_based::solve(&dull, &working(1));
    assert!(cold.lower + 10.0 < at_once.lower && at_once.lower <= best.upper, "{}", at_once.lower);
    let other = random(0, [3, 2, 2], 0.9);
    let unsuited = point_based::solve(&other, &Options { warm_start: Some(&policy), ..working(500) });
    assert_eq!(unsuited.lower, point_based::solve(&other, &working(500)).lower);
}

#[test]
fn a_deadline_that_has_passed_still_gives_true_bounds() {
    let (tiger, deadline) = (read(TIGER), Some(Instant::now()));
    let options = exact::Options { deadline, ..Default::default() };
    let endless =
        [point_based::solve(&tiger, &Options { deadline, ..Options::default() }), exact::solve(&tiger, &options)];
    for solution in endless.into_iter().chain([qmdp::solve_by(&tiger, deadline)]) {
        assert!(solution.stopped == Stopped::TimeLimit && (solution.lower..solution.upper).contains(&TIGER_VALUE));
    }
    let cut = exact::solve_for(3, &tiger, &options).solution;
    assert!(cut.stopped == Stopped::TimeLimit && (cut.lower..cut.upper).contains(&2.3098));
}
