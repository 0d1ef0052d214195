//! `medusa learn`

use std::fmt::Write;
use std::fs;

use medusa::format::{pomdp, read_model};
use medusa::pomdp::Action;
use medusa::study::worlds::named;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use tempfile::TempDir;

/// A folder with a Tiger that is guessed to hear 70% right, and a log.
fn folder(log: &str) -> TempDir {
    let (folder, prior) = (TempDir::new().unwrap(), named("tiger").unwrap().prior);
    pomdp::write(&prior.model(&[0.7, 0.3]), fs::File::create(folder.path().join("rough.pomdp")).unwrap()).unwrap();
    fs::write(folder.path().join("prior.json"), r#"{"strength": 4, "learn": ["observations"], "tie": "equal_rows"}"#)
        .unwrap();
    fs::write(folder.path().join("log.csv"), log).unwrap();
    folder
}

fn learn(folder: &TempDir, flags: &str) -> Result<String, String> {
    let output = crate::command::run_in(folder, "learn rough.pomdp log.csv".split(' ').chain(flags.split_whitespace()));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// Episodes of ten listens in the true world, with no state filled in.
fn listening() -> String {
    let (truth, mut rng) = (named("tiger").unwrap().truth, ChaCha8Rng::seed_from_u64(1));
    let mut log = String::from("episode,step,action,observation\n");
    for episode in 0..200 {
        let state = truth.start().draw(rng.random());
        for step in 0..10 {
            let heard = truth.spaces().observations.name(truth.sample(state, Action(0), &mut rng).1);
            writeln!(log, "{episode},{step},listen,{heard}").unwrap();
        }
    }
    log
}

#[test]
fn a_log_with_no_states_teaches_the_hearing() {
    let folder = folder(&listening());
    let model = read_model(&learn(&folder, "--prior prior.json --posterior learned.json").unwrap()).unwrap();
    assert!((model.observations().probability(0, 0) - 0.85).abs() < 0.025);
    let table = learn(&folder, "--prior learned.json --output model.json").unwrap();
    assert!(
        table.contains("2000 steps and 0 answers in 200 episodes")
            && table.contains("observations like 0.7 0.3: hear-left"),
        "{table}"
    );
    assert!(fs::read_to_string(folder.path().join("model.json")).unwrap().contains("\"sensors\""));
}

#[test]
fn rows_may_be_shuffled_or_repeated() {
    let header = "episode,step,action,observation,state\n";
    let rows = ["a,0,listen,hear-left,tiger-left\n", "a,1,listen,hear-right,\n", "a,2,,,tiger-left\n"];
    let learned = |order: &[usize]| {
        let log = order.iter().fold(header.to_owned(), |log, &at| log + rows[at]);
        let mut said: Value = serde_json::from_str(&learn(&folder(&log), "--json").unwrap()).unwrap();
        // A line's number moves with its row, so the rows themselves are compared.
        for own in said["least_likely"].as_array_mut().unwrap() {
            own["line"] = log.lines().nth(own["line"].as_u64().unwrap() as usize - 1).into();
        }
        said
    };
    let plain = learned(&[0, 1, 2]);
    assert_eq!(learned(&[2, 1, 0, 1, 0]), plain);
    assert_eq!([&plain["steps"], &plain["answers"]], [2, 2]);
}

#[test]
fn a_bad_path_fails_before_any_file_is_written() {
    let folder = folder("action,observation\nlisten,hear-left\n");
    for flag in ["--output", "--states", "--present"] {
        let refusal = learn(&folder, &format!("--posterior learned.json {flag} nowhere/file")).unwrap_err();
        assert!(refusal.contains("nowhere/file") && !folder.path().join("learned.json").exists(), "{refusal}");
    }
}

#[test]
fn steps_that_do_not_follow_are_refused_by_line() {
    let cases = [
        ("a,1,listen,\n", r#"log.csv: line 2: episode "a" has step 1 but no action at step 0"#),
        ("a,0,listen,\na,0,open-left,\n", r#"line 3: episode "a" has step 0 twice"#),
        ("a,0,listen,yes\na,1,listen,\n", r#"line 3: episode "a" has step 1 after it was done"#),
        ("", "no steps to learn from"),
    ];
    for (rows, cause) in cases {
        let refusal = learn(&folder(&format!("episode,step,action,done\n{rows}")), "").unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
