//! The families that the defaults may be tuned on.

use rand::RngExt;

use super::{Family, Guess, Reports, Rng, World, family, moves, sensor};

pub const TUNING: [Family; 6] = [
    family("intruder", intruder, Guess::Rough, Reports::None),
    family("weather", weather, Guess::Blank, Reports::Noisy),
    family("tutor", tutor, Guess::Misled, Reports::Unrelated),
    family("queue", queue, Guess::Support, Reports::None),
    family("channels", channels, Guess::Rough, Reports::None),
    family("aisle", aisle, Guess::Misled, Reports::Unrelated),
];

/// An intruder drifts round a ring of rooms. A poor microphone hears them, and a raid on one room ends the round.
fn intruder(rng: &mut Rng) -> World {
    let rooms = rng.random_range(3..6);
    let mut world = World::new(rooms, 1 + rooms, rooms);
    for room in 0..rooms {
        let ways = [
            ((room + 1) % rooms, rng.random_range(0.05..0.3)),
            ((room + rooms - 1) % rooms, rng.random_range(0.02..0.1)),
        ];
        (world.transitions[0][room], world.rewards[0][room]) = (moves(rooms, &ways, room), -0.3);
        world.observations[0][room] = sensor(rng, room, rooms, 0.45..0.7);
        for raid in 1..=rooms {
            (world.transitions[raid][room], world.observations[raid][room][0]) = (world.start.clone(), 1.0);
            world.rewards[raid][room] = if raid == room + 1 { 10.0 } else { -15.0 };
        }
    }
    world
}

/// The weather changes by itself, each kind has one job that suits it, and the barometer is poor.
fn weather(rng: &mut Rng) -> World {
    let kinds = rng.random_range(3..5);
    let mut world = World::new(kinds, kinds + 1, kinds);
    for kind in 0..kinds {
        let (next, reading) = (sensor(rng, kind, kinds, 0.8..0.95), sensor(rng, kind, kinds, 0.5..0.75));
        for job in 0..=kinds {
            (world.transitions[job][kind], world.observations[job][kind]) = (next.clone(), reading.clone());
            world.rewards[job][kind] = if job == kinds {
                0.0
            } else if job == kind {
                2.0
            } else {
                -2.0
            };
        }
    }
    world
}

/// A pupil gains a level only from the lesson that suits them, and forgets. The exam is passed at the top.
fn tutor(rng: &mut Rng) -> World {
    let levels = rng.random_range(3..5);
    let (mut world, exam) = (World::new(levels, levels, 2), levels - 1);
    world.start = moves(levels, &[], 0);
    for level in 0..levels {
        for lesson in 0..exam {
            let gains = if lesson == level { rng.random_range(0.25..0.6) } else { 0.0 };
            let ways = [((level + 1).min(exam), gains), (level.saturating_sub(1), rng.random_range(0.02..0.1))];
            (world.transitions[lesson][level], world.rewards[lesson][level]) = (moves(levels, &ways, level), -0.5);
            world.observations[lesson][level] = sensor(rng, usize::from(level > lesson), 2, 0.65..0.9);
        }
        (world.transitions[exam][level], world.observations[exam][level][0]) = (world.start.clone(), 1.0);
        world.rewards[exam][level] = if level == exam { 15.0 } else { -20.0 };
    }
    world
}

/// A queue grows unseen, behind a poor people counter. Opening a second till costs, and so does waiting.
fn queue(rng: &mut Rng) -> World {
    let lengths = rng.random_range(4..7);
    let mut world = World::new(lengths, 2, 3);
    for length in 0..lengths {
        let (longer, shorter, counter) =
            ((length + 1).min(lengths - 1), length.saturating_sub(1), sensor(rng, 3 * length / lengths, 3, 0.5..0.75));
        world.transitions[0][length] = moves(lengths, &[(longer, rng.random_range(0.1..0.3)), (shorter, 0.08)], length);
        world.transitions[1][length] = moves(lengths, &[(shorter, rng.random_range(0.5..0.9))], length);
        for till in 0..2 {
            world.observations[till][length] = counter.clone();
            world.rewards[till][length] = -3.0 * till as f64 - 8.0 * (length as f64 / (lengths - 1) as f64).powi(2);
        }
    }
    world
}

/// Two radio channels fade in and out by themselves. Sending on one, or probing it, gives a noisy acknowledgement.
fn channels(rng: &mut Rng) -> World {
    let mut world = World::new(4, 4, 2);
    let flips = [(); 2].map(|()| [rng.random_range(0.03..0.15), rng.random_range(0.08..0.3)]);
    for state in 0..4 {
        let good = |state: usize, channel: usize| state >> channel & 1;
        let chance = |next, channel: usize| {
            let flip = flips[channel][good(state, channel)];
            if good(next, channel) == good(state, channel) { 1.0 - flip } else { flip }
        };
        for (action, channel) in [0, 1, 0, 1].into_iter().enumerate() {
            let sends = action < 2;
            world.transitions[action][state] = (0..4).map(|next| chance(next, 0) * chance(next, 1)).collect();
            world.observations[action][state] =
                sensor(rng, good(state, channel), 2, if sends { 0.55..0.7 } else { 0.7..0.9 });
            world.rewards[action][state] = if sends { [-3.0, 2.0][good(state, channel)] } else { -0.1 };
        }
    }
    world
}

/// A cart on a sloping aisle rolls back and overshoots. It must unload at one shelf, by marks that it often misreads.
fn aisle(rng: &mut Rng) -> World {
    let shelves = rng.random_range(5..9);
    let mut world = World::new(shelves, 4, 3);
    let target = rng.random_range(1..shelves - 1);
    for shelf in 0..shelves {
        let (by, mark) =
            (|steps: isize| shelf.saturating_add_signed(steps).min(shelves - 1), sensor(rng, shelf % 3, 3, 0.55..0.85));
        world.transitions[0][shelf] = moves(shelves, &[(shelf, rng.random_range(0.1..0.4)), (by(2), 0.05)], by(1));
        world.transitions[1][shelf] = moves(shelves, &[(shelf, 0.05), (by(-2), rng.random_range(0.05..0.3))], by(-1));
        world.transitions[2][shelf] = moves(shelves, &[(by(-1), rng.random_range(0.02..0.11))], shelf);
        world.transitions[3][shelf] = world.start.clone();
        for action in 0..4 {
            world.observations[action][shelf] = mark.clone();
            world.rewards[action][shelf] = if action < 3 {
                -0.2
            } else if shelf == target {
                10.0
            } else {
                -20.0
            };
        }
    }
    world
}
