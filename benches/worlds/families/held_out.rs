//! The families that the defaults must not be tuned on. One that is studied to improve the learner moves to `tuning`.

use rand::RngExt;

use super::{Family, Guess, Reports, Rng, World, family, moves, sensor};

pub const HELD_OUT: [Family; 6] = [
    family("clinic", clinic, Guess::Support, Reports::Noisy),
    family("carousel", carousel, Guess::Blank, Reports::Exact),
    family("greenhouse", greenhouse, Guess::Rough, Reports::Unrelated),
    family("crossing", crossing, Guess::Rough, Reports::None),
    family("shop", shop, Guess::Misled, Reports::Exact),
    family("grasp", grasp, Guess::Blank, Reports::None),
];

/// A patient falls ill with one of several diseases. Each has its cure, which harms the others, and the test is poor.
fn clinic(rng: &mut Rng) -> World {
    let states = rng.random_range(3..6);
    let mut world = World::new(states, states + 1, states);
    let onsets: Vec<_> = (1..states).map(|disease| (disease, rng.random_range(0.02..0.07))).collect();
    for state in 0..states {
        let symptom = sensor(rng, state.min(1), states, 0.5..0.7);
        // Action 0 waits, the last tests, and the others treat their namesakes.
        for action in 0..=states {
            let (treats, cures) = ((1..states).contains(&action), action == state);
            world.transitions[action][state] = match state {
                0 => moves(states, &onsets, 0),
                _ => moves(states, &[(0, if cures { rng.random_range(0.6..0.9) } else { 0.03 })], state),
            };
            world.observations[action][state] =
                if action == states { sensor(rng, state, states, 0.55..0.8) } else { symptom.clone() };
            let cost = if treats && !cures { 8.0 } else { 0.7 * f64::from(action > 0) };
            world.rewards[action][state] = -3.0 * f64::from(state > 0) - cost;
        }
    }
    world
}

/// A carousel turns by itself, with stops. A part is to be grabbed in one position, and a light gate sees little.
fn carousel(rng: &mut Rng) -> World {
    let positions = rng.random_range(4..7);
    let mut world = World::new(positions, 2, 3);
    let target = rng.random_range(0..positions);
    for position in 0..positions {
        let next = moves(positions, &[((position + 1) % positions, rng.random_range(0.7..0.95))], position);
        let gate = sensor(rng, 3 * position / positions, 3, 0.55..0.8);
        for action in 0..2 {
            (world.transitions[action][position], world.observations[action][position]) = (next.clone(), gate.clone());
        }
        world.rewards[1][position] = if position == target { 5.0 } else { -3.0 };
    }
    world
}

/// Soil dries by itself, and now and then it rains. The probe is poor, and plants suffer at both ends.
fn greenhouse(rng: &mut Rng) -> World {
    let levels = rng.random_range(4..7);
    let (mut world, wettest) = (World::new(levels, 2, 3), levels - 1);
    for level in 0..levels {
        let (drier, wetter) = (level.saturating_sub(1), (level + 1).min(wettest));
        let weather = [(drier, rng.random_range(0.1..0.35)), (wettest, rng.random_range(0.01..0.05))];
        let watering = [(level, rng.random_range(0.05..0.3)), ((level + 2).min(wettest), rng.random_range(0.05..0.25))];
        world.transitions[0][level] = moves(levels, &weather, level);
        world.transitions[1][level] = moves(levels, &watering, wetter);
        let probe = sensor(rng, 3 * level / levels, 3, 0.55..0.8);
        let harm = 6.0 * f64::from(level == 0) + 4.0 * f64::from(level == wettest);
        for action in 0..2 {
            world.observations[action][level] = probe.clone();
            world.rewards[action][level] = -harm - 0.5 * action as f64;
        }
    }
    world
}

/// Traffic passes through phases of which one is a gap. A glance is free and poor, a long look costs, and crossing ends the round.
fn crossing(rng: &mut Rng) -> World {
    let phases = rng.random_range(3..6);
    let mut world = World::new(phases, 3, 3);
    for phase in 0..phases {
        let next = moves(phases, &[((phase + 1) % phases, rng.random_range(0.1..0.4))], phase);
        let traffic = (3 * phase).div_ceil(phases).min(2);
        for (action, (right, cost)) in [(0.45..0.65, 0.1), (0.7..0.92, 0.6)].into_iter().enumerate() {
            world.transitions[action][phase] = next.clone();
            world.observations[action][phase] = sensor(rng, traffic, 3, right);
            world.rewards[action][phase] = -cost;
        }
        (world.transitions[2][phase], world.observations[2][phase][0]) = (world.start.clone(), 1.0);
        world.rewards[2][phase] = if phase == 0 { 10.0 } else { -25.0 };
    }
    world
}

/// A customer's taste drifts, and tires of what is offered. They look at the goods that they like more often than at others.
fn shop(rng: &mut Rng) -> World {
    let tastes = rng.random_range(3..6);
    let mut world = World::new(tastes, tastes, 2);
    for taste in 0..tastes {
        let (next, drift) = ((taste + rng.random_range(1..tastes)) % tastes, rng.random_range(0.02..0.1));
        for offer in 0..tastes {
            let (is_liked, tiring) = (offer == taste, rng.random_range(0.1..0.25));
            world.transitions[offer][taste] = moves(tastes, &[(next, drift + tiring * f64::from(is_liked))], taste);
            world.observations[offer][taste] = sensor(rng, usize::from(is_liked), 2, 0.6..0.95);
            world.rewards[offer][taste] = if is_liked { 3.0 } else { -1.0 };
        }
    }
    world
}

/// A part lies in one of several poses, and can be grasped in one. Two kinds of nudge turn it, and the camera confuses poses.
fn grasp(rng: &mut Rng) -> World {
    let poses = rng.random_range(3..6);
    let mut world = World::new(poses, 3, poses);
    for pose in 0..poses {
        let camera = sensor(rng, pose, poses, 0.55..0.85);
        for (nudge, next) in [(pose + 1) % poses, rng.random_range(0..poses)].into_iter().enumerate() {
            world.transitions[nudge][pose] = moves(poses, &[(next, rng.random_range(0.55..0.9))], pose);
            world.rewards[nudge][pose] = -0.3;
        }
        (world.transitions[2][pose], world.rewards[2][pose]) =
            (world.start.clone(), if pose == 0 { 5.0 } else { -6.0 });
        (0..3).for_each(|action| world.observations[action][pose] = camera.clone());
    }
    world
}
