//! `medusa solve` and `medusa evaluate`

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::models::{DOOR, TIGER};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("tiger.pomdp", TIGER);
        folder.write("door.pomdpx", DOOR);
        folder.write("endless.pomdp", &TIGER.replace("0.95", "1"));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The JSON result, or the exit code and the message.
    fn run(&self, words: &str) -> Result<Value, (i32, String)> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_medusa"));
        let output = command.current_dir(&self.0).args(words.split(' ')).arg("--json").output().unwrap();
        match output.status.code().unwrap() {
            0 => Ok(serde_json::from_slice(&output.stdout).unwrap()),
            code => Err((code, String::from_utf8(output.stderr).unwrap())),
        }
    }
}

fn number(result: &Value, name: &str) -> f64 {
    result[name].as_f64().unwrap()
}

#[test]
fn every_policy_format_earns_the_value_that_was_solved() {
    let folder = Folder::new();
    for model in ["tiger.pomdp", "door.pomdpx"] {
        let solved = folder.run(&format!("solve {model} -o p.alpha -o p.policy -o p.pg")).unwrap();
        assert_eq!(solved["stopped"], "converged");
        for policy in ["p.alpha", "p.policy", "p.pg"] {
            let earned = folder.run(&format!("evaluate {model} {policy} --runs 300")).unwrap();
            let reach = number(&earned, "high") - number(&earned, "low");
            assert!(
                (number(&earned, "mean") - number(&solved, "lower")).abs() <= reach + 1e-6,
                "{policy}: {earned} {solved}"
            );
            assert!(reach < 2.0, "{earned}");
        }
    }
    assert!(folder.read("p.policy").contains(r#"vectorLength="2" numObsValue="2""#));
}

#[test]
fn a_target_stops_the_solve() {
    let solved = Folder::new().run("solve tiger.pomdp --target -19 --threads 1").unwrap();
    assert!(solved["stopped"] == "target" && number(&solved, "lower") >= -19.0, "{solved}");
}

#[test]
fn a_finite_horizon_writes_the_graph_of_every_step() {
    let folder = Folder::new();
    let solved = folder.run("solve endless.pomdp --horizon 2 -o p.pg -o p.dot").unwrap();
    assert_eq!((number(&solved, "lower"), &solved["stopped"]), (-2.0, &"horizon".into()));
    let graph = folder.read("p.pg");
    assert_eq!((graph.lines().count(), graph.matches(" - -").count()), (5 + 3, 3));
    assert_eq!(folder.read("p.dot").matches(": listen").count(), 2);
}

#[test]
fn a_finite_horizons_graph_earns_its_value_at_that_and_every_shorter_horizon() {
    let folder = Folder::new();
    for model in ["tiger.pomdp", "endless.pomdp", "door.pomdpx"] {
        for (horizon, flag) in [(5, ""), (2, " --horizon 2"), (1, " --horizon 1")] {
            let output = if horizon == 5 { " -o p.pg" } else { "" };
            let solved = folder.run(&format!("solve {model} --horizon {horizon}{output}")).unwrap();
            let earned = folder.run(&format!("evaluate {model} p.pg{flag}")).unwrap();
            assert!((number(&earned, "mean") - number(&solved, "lower")).abs() < 1e-9, "{model}: {earned} {solved}");
        }
        assert!(folder.run(&format!("evaluate {model} p.pg --horizon 6")).unwrap_err().1.contains("after 5 steps"));
    }
}

#[test]
fn vectors_are_written_without_exponents() {
    let folder = Folder::new();
    for power in ["e-30", "e30"] {
        let scale = |text: String, reward| text.replace(&format!(" {reward}\n"), &format!(" {reward}{power}\n"));
        folder.write("scaled.pomdp", &["10", "-1", "-100"].into_iter().fold(TIGER.into(), scale));
        let solved = folder.run("solve scaled.pomdp --method exact -o p.alpha").unwrap();
        assert!(!folder.read("p.alpha").contains(['e', 'E']));
        let earned = folder.run("evaluate scaled.pomdp p.alpha --runs 300").unwrap();
        assert!((number(&earned, "mean") / number(&solved, "lower") - 1.0).abs() < 0.1, "{earned} {solved}");
    }
}

#[test]
fn pictures_show_what_the_start_reaches_and_keep_names_as_text() {
    let folder = Folder::new();
    folder.write("odd.pomdp", &TIGER.replace("listen", r#"<b>"&\N"#));
    folder.run("solve odd.pomdp --method exact -o p.svg -o p.dot").unwrap();
    let (svg, dot) = (folder.read("p.svg"), folder.read("p.dot"));
    assert_eq!(svg.matches(r"&lt;b&gt;&quot;&amp;\N").count(), 3);
    assert_eq!((dot.matches(r#"<b>\"&amp;\\N"#).count(), dot.matches("->").count()), (3, 8));
}

#[test]
fn refusals_name_their_cause() {
    let folder = Folder::new();
    folder.write("short.alpha", "0\r\n1 2\r\n\r\n1\r\n3\r\n");
    folder.write("wild.pg", "0 0 0 7\n");
    folder.write("loop.pg", "0 0 0 0\n");
    folder.write("both.pg", "0 0 0 1\n1 0 - -\n");
    folder.write("other.policy", r#"<Policy><AlphaVector vectorLength="1" numObsValue="1"/></Policy>"#);
    for (words, code, cause) in [
        ("solve endless.pomdp", 1, "needs a horizon"),
        ("solve absent.pomdp", 1, "absent.pomdp"),
        ("solve tiger.pomdp --method qmdp --horizon 3", 1, "finite horizon"),
        ("solve tiger.pomdp --method qmdp -o p.pg", 1, "no policy graph"),
        ("solve tiger.pomdp -o no/p.pg", 1, "folder does not exist"),
        ("solve tiger.pomdp -o tiger.pomdp", 2, "must end in .alpha"),
        ("solve tiger.pomdp --time-limit nan", 2, "finite"),
        ("solve tiger.pomdp --horizon 0", 2, "--horizon"),
        ("evaluate tiger.pomdp short.alpha", 1, "short.alpha: line 5: the vector has 1 values, but the model needs 2"),
        ("evaluate tiger.pomdp wild.pg", 1, "line 1: \"7\" is not the number of a node"),
        ("evaluate endless.pomdp loop.pg", 1, "needs a discount below 1"),
        ("evaluate tiger.pomdp both.pg", 1, "both a loop and a node with no successor"),
        ("evaluate tiger.pomdp other.policy", 1, "do not span the model's 2 states"),
    ] {
        let (status, message) = folder.run(words).unwrap_err();
        assert!(status == code && message.contains(cause), "{words}: {status} {message}");
    }
}
