//! Judging a model on a log, and what it makes of the states.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use medusa::format::read_model;
use medusa::pomdp::{Action, Element, Model, State};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use tempfile::TempDir;

const PUMP: &str = include_str!("../../examples/worlds/pump.pomdp");
const STICKY: &str = "discount: 0.9\nvalues: reward\nstates: a b\nactions: go\nobservations: x y\nstart: 0.6 0.4\n\
    T: go\n0.9 0.1\n0.3 0.7\nO: go\n0.8 0.2\n0.25 0.75\n";

/// Runs a command on a model and a log. Returns its JSON, and the folder that it ran in.
fn medusa(command: &str, model: &str, log: &str) -> (Value, TempDir) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("model"), model).unwrap();
    fs::write(folder.path().join("log"), log).unwrap();
    let output = crate::command::run_in(&folder, command.split(' ').chain(["model", "log", "--json"]));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (serde_json::from_slice(&output.stdout).unwrap(), folder)
}

fn table(folder: &TempDir, name: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_path(folder.path().join(name)).unwrap().records().map(Result::unwrap).collect()
}

fn warnings(said: &Value) -> Vec<(&str, Option<u64>)> {
    said["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| (own["code"].as_str().unwrap(), own["line"].as_u64()))
        .collect()
}

/// Episodes of random actions. Each row has the observation and the state after its action, or else those before.
fn simulated(model: &Model, (episodes, steps): (usize, usize), columns: &str, before: bool) -> String {
    let (spaces, mut rng) = (model.spaces(), ChaCha8Rng::seed_from_u64(0));
    let mut log = format!("episode,action,{columns}\n");
    for episode in 0..episodes {
        let (mut state, mut last) = (model.start().draw(rng.random()), ["", ""]);
        for _ in 0..steps {
            let action = Action::new(rng.random_range(0..spaces.actions.count()));
            let (next, seen, _) = model.sample(state, action, &mut rng);
            let now = [spaces.observations.name(seen), spaces.states.name(next)];
            let cells = if before { last } else { now }[..columns.split(',').count()].join(",");
            writeln!(log, "{episode},{},{cells}", spaces.actions.name(action)).unwrap();
            (state, last) = (next, now);
        }
    }
    log
}

#[test]
fn the_score_and_the_states_are_those_of_all_paths() {
    let (model, seen) = (read_model(STICKY).unwrap(), [1, 0, 1, 1, 0, 0, 1, 0, 1, 1]);
    let state = |path: usize, step: usize| path >> step & 1;
    let chance = |path: usize| {
        let arrival = |step: usize| match step {
            0 => model.start().probability(State::new(state(path, 0))),
            _ => model.transitions().probability(state(path, step - 1), state(path, step) as u32),
        };
        (0..seen.len())
            .map(|step| arrival(step) * model.observations().probability(state(path, step), seen[step]))
            .product()
    };
    let chances: Vec<f64> = (0..1 << seen.len()).map(chance).collect();
    let (total, best) =
        (chances.iter().sum::<f64>(), (0..chances.len()).max_by(|&a, &b| chances[a].total_cmp(&chances[b])));

    let row = |(step, &z): (usize, &u32)| format!("{},{}\n", if step > 0 { "go" } else { "" }, ["x", "y"][z as usize]);
    let log = "action,observation\n".to_owned() + &seen.iter().enumerate().map(row).collect::<String>();
    let (said, folder) = medusa("score --states states --present present", STICKY, &log);
    assert!((said["log_likelihood"].as_f64().unwrap() - total.ln()).abs() < 1e-9, "{said}");
    let rows = table(&folder, "states");
    assert_eq!(rows.len(), seen.len());
    for (step, row) in rows.iter().enumerate() {
        let in_b: f64 =
            (0..chances.len()).filter(|&path| state(path, step) == 1).map(|path| chances[path] / total).sum();
        assert!((row[5].parse::<f64>().unwrap() - in_b).abs() < 1e-5, "{row:?}");
        assert_eq!(&row[3], ["a", "b"][state(best.unwrap(), step)]);
    }
    let present = &table(&folder, "present")[0];
    assert_eq!([&present[4], &present[6]], ["", &rows[9][5]], "with no rewards, no action is best");
}

#[test]
fn a_long_episode_is_decoded_as_a_whole() {
    let fixed = STICKY.replace("0.9 0.1\n0.3 0.7", "identity");
    let (_, folder) = medusa("score --states states", &fixed, &format!("observation\n{}y\n", "NA\n".repeat(767)));
    let rows = table(&folder, "states");
    assert_eq!(rows.len(), 769);
    // 0.4 × 0.75 against 0.6 × 0.2.
    assert!(rows.iter().all(|row| &row[3] == "b" && (row[5].parse::<f64>().unwrap() - 5.0 / 7.0).abs() < 1e-3));
}

#[test]
fn impossible_rows_are_named() {
    let log = "episode,action,observation,state\na,repair,quiet,\na,repair,rattle,\nb,listen,quiet,broken\n";
    assert_eq!(warnings(&medusa("score", PUMP, log).0), [("impossible_row", Some(3)), ("impossible_row", Some(4))]);
    let often = format!("episode,action,observation\n{}", "a,repair,quiet\na,repair,hum\n".repeat(30));
    let (said, _) = medusa("learn", PUMP, &often);
    assert!(warnings(&said).contains(&("overlooked_outcome", Some(3))), "{said}");
    assert_eq!(said["overlooked"][0]["outcome"], "hum");
}

#[test]
fn shifted_columns_are_noticed() {
    let model = read_model(PUMP).unwrap();
    let advice = |columns, before| {
        let (said, _) = medusa("score", PUMP, &simulated(&model, (60, 40), columns, before));
        let shifts = said["warnings"].as_array().unwrap().iter().filter(|own| own["code"] == "shifted_column");
        shifts.map(|own| own["detail"].as_str().unwrap()).collect::<String>()
    };
    assert_eq!(advice("observation,next_state", false), "");
    assert!(advice("observation", true).contains("a step earlier; a row's observation"));
    assert!(advice("observation,state", false).contains("name the column next_state"));
}

#[test]
fn a_model_that_cannot_fit_says_where() {
    let own = simulated(&read_model(STICKY).unwrap(), (30, 60), "observation", false);
    let (said, _) = medusa("learn", STICKY, &own);
    let [fitted, held_out] = ["log_likelihood", "held_out_log_likelihood"].map(|field| said[field].as_f64().unwrap());
    assert!(warnings(&said).is_empty() && (fitted - 20.0..fitted).contains(&held_out), "{said}");
    let (said, _) = medusa("learn", STICKY, &format!("observation\n{}", "x\nx\ny\ny\n".repeat(300)));
    assert!(matches!(warnings(&said)[0], ("poor_forecast", Some(_))), "{said}");
}

#[test]
fn the_guide_goes_from_inspections_to_a_policy() {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), TempDir::new().unwrap());
    for name in ["pump.json", "prior.json", "log.csv"] {
        fs::copy(root.join("examples/inspections").join(name), folder.path().join(name)).unwrap();
    }
    let guide = fs::read_to_string(root.join("docs/inspections.md")).unwrap();
    let script: String = guide.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
    let mut shell = Command::new("sh");
    shell.current_dir(&folder).env("MEDUSA", env!("CARGO_BIN_EXE_medusa"));
    let output = shell.args(["-ec", &format!("medusa() {{ \"$MEDUSA\" \"$@\"; }}\n{script}")]).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success() && !printed.contains("warning"),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );

    // The rates that the log was simulated with.
    for (label, truth) in [("from sound: worn", 0.02), ("from worn: failing", 0.06)] {
        let words: Vec<&str> =
            printed.lines().find_map(|line| line.strip_prefix(label)).unwrap().split_whitespace().collect();
        assert!((words[2].parse().unwrap()..=words[4].parse().unwrap()).contains(&truth), "{printed}");
    }
    assert_eq!(printed.lines().filter(|line| line.starts_with('P') && line.contains(" nats; ")).count(), 10);
    let present = table(&folder, "present.csv");
    let advised = |row: &&csv::StringRecord| &row[4] == "replace";
    assert!(present.len() == 120 && present.iter().filter(advised).count() > 0);
    assert!(present.iter().filter(advised).all(|row| &row[3] != "sound"));
    assert!(folder.path().join("pump.alpha").exists());
}

#[test]
fn a_state_that_was_left_long_ago_does_not_come_back() {
    // 300 steps speak for having passed on to b, and the next 100 are not enough to undo that.
    let once = STICKY.replace("0.9 0.1\n0.3 0.7", "0.99 0.01\n0 1");
    let (_, folder) =
        medusa("score --states states", &once, &format!("observation\n{}{}", "y\n".repeat(300), "x\n".repeat(100)));
    assert!(table(&folder, "states")[20..].iter().all(|row| &row[3] == "b" && &row[5] == "1"));
}

#[test]
fn a_unit_that_differs_has_its_own_estimates_and_states() {
    let own = |stays: &str, units: &[&str]| {
        let log = simulated(
            &read_model(&STICKY.replace("0.9 0.1", stays)).unwrap(),
            (units.len(), 1_500),
            "observation,next_state",
            false,
        );
        let named = |row: &str| {
            row.split_once(',').map(|(at, rest)| (units[at.parse::<usize>().unwrap()], rest.to_owned())).unwrap()
        };
        let rows = log.lines().skip(1).map(named).map(|(unit, rest)| format!("{unit},{unit},{rest}\n"));
        // Each ends in a, and then takes one step unseen.
        rows.chain(units.iter().map(|unit| format!("{unit},,go,,a\n{unit},,go,,\n"))).collect::<String>()
    };
    let log = format!(
        "episode,unit,action,observation,next_state\n{}{}",
        own("0.9 0.1", &["p", "q", "r", "s", "t"]),
        own("0.4 0.6", &["worn"])
    );
    let (said, folder) = medusa("learn --present present", STICKY, &log);
    let units = said["units"].as_array().unwrap();
    assert!(units.len() == 6 && units[0]["name"] == "worn", "{said}");
    for (unit, row) in units
        .iter()
        .map(|unit| (unit, table(&folder, "present").into_iter().find(|row| unit["name"] == row[0]).unwrap()))
    {
        let (is_worn, stays) = (unit["name"] == "worn", unit["dirichlets"][0]["mean"][0].as_f64().unwrap());
        assert!((stays - if is_worn { 0.4 } else { 0.9 }).abs() < 0.06 && unit["stands_out"] == is_worn, "{unit}");
        assert!((row[5].parse::<f64>().unwrap() - stays).abs() < 0.01, "{row:?}");
    }
}

#[test]
fn numbers_are_learned_from_and_scored_by_their_density() {
    let (mut rng, mut log) = (ChaCha8Rng::seed_from_u64(0), String::from("episode,action,range\n"));
    for row in 0..600 {
        writeln!(log, "{},wait,{}", row / 10, [3.3, 1.3][row / 10 % 2] + rng.random_range(-0.3..0.3)).unwrap();
    }
    let (said, _) = medusa("learn", include_str!("samples/corridor.json"), &log);
    let [fitted, held_out] = ["log_likelihood", "held_out_log_likelihood"].map(|field| said[field].as_f64().unwrap());
    assert!(said["observations"] == 600 && (fitted - held_out).abs() < 10.0, "{said}");
    assert!((said["readings"][0]["bias"].as_f64().unwrap() - 0.3).abs() < 0.05, "{said}");
}

#[test]
fn the_best_action_serves_the_episode_s_own_rewards() {
    let start = |id, action| {
        format!(r#"{{"episode": "{id}", "start_rewards": [{{"action": "{action}", "reward": 5}}], "state": "far"}}"#)
    };
    let log = [start("a", "move"), start("b", "wait")].join("\n");
    let (_, folder) = medusa("score --present present", include_str!("samples/corridor.json"), &log);
    assert_eq!(Vec::from_iter(table(&folder, "present").iter().map(|row| &row[4])), ["move", "wait"]);
}
