//! `medusa solve` and `medusa evaluate`

use std::fs;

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
        let output = crate::command::run_in(&self.0, words.split(' ').chain(["--json"]));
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
fn a_precision_stops_the_solve() {
    let folder = Folder::new();
    let solved = folder.run("solve tiger.pomdp --precision 0.001 --threads 1").unwrap();
    let (lower, upper) = (number(&solved, "lower"), number(&solved, "upper"));
    assert!(upper - lower <= 0.001 && lower < 19.371_368_38 && upper > 19.371_368_37, "{solved}");
    for method in ["point-based", "exact", "linear-support"] {
        let rough = folder.run(&format!("solve tiger.pomdp --precision 100 --method {method}")).unwrap();
        assert!(
            rough["stopped"] == "precision" && number(&rough, "upper") - number(&rough, "lower") <= 100.0,
            "{rough}"
        );
    }
}

/// A ring of 100 rooms, of which the robot knows its own. A tiger is behind one of two doors throughout.
fn tiger_rooms(start: &str) -> String {
    let table = |tag: &str, name: &str, parents: &str, entries: &[(&str, &str)]| {
        let numbers = if tag == "Func" { "ValueTable" } else { "ProbTable" };
        let entry =
            |(at, row): &(&str, &str)| format!("<Entry><Instance>{at}</Instance><{numbers}>{row}</{numbers}></Entry>");
        let entries: String = entries.iter().map(entry).collect();
        format!("<{tag}><Var>{name}</Var><Parent>{parents}</Parent><Parameter>{entries}</Parameter></{tag}>")
    };
    let steps = Vec::from_iter((0..100).map(|room| format!("* s{room} s{}", (room + 1) % 100)));
    format!(
        r#"<pomdpx><Discount>0.95</Discount><Variable>
        <StateVar vnamePrev="room" vnameCurr="room1" fullyObs="true"><NumValues>100</NumValues></StateVar>
        <StateVar vnamePrev="tiger" vnameCurr="tiger1"><NumValues>2</NumValues></StateVar>
        <ObsVar vname="heard"><NumValues>2</NumValues></ObsVar><RewardVar vname="reward"/>
        <ActionVar vname="do"><ValueEnum>listen left right</ValueEnum></ActionVar></Variable>
        <InitialStateBelief>{}{}</InitialStateBelief><StateTransitionFunction>{}{}</StateTransitionFunction>
        <ObsFunction>{}</ObsFunction><RewardFunction>{}</RewardFunction></pomdpx>"#,
        table("CondProb", "room", "null", &[if start == "-" { ("-", "uniform") } else { (start, "1") }]),
        table("CondProb", "tiger", "null", &[("-", "uniform")]),
        table("CondProb", "room1", "do room", &Vec::from_iter(steps.iter().map(|step| (step.as_str(), "1")))),
        table("CondProb", "tiger1", "do tiger", &[("* * *", "0.5"), ("listen - -", "identity")]),
        table("CondProb", "heard", "do tiger1", &[("* * *", "0.5"), ("listen - -", "0.85 0.15 0.15 0.85")]),
        table("Func", "reward", "do tiger", &[("- -", "-1 -1 -100 10 10 -100")]),
    )
}

#[test]
fn a_policy_on_blocks_earns_its_value_in_every_format() {
    let folder = Folder::new();
    for start in ["s7", "-"] {
        folder.write("rooms.pomdpx", &tiger_rooms(start));
        let solved = folder
            .run("solve rooms.pomdpx --precision 0.01 --threads 1 -o p.alpha -o p.policy -o p.pg -o p.dot")
            .unwrap();
        assert!((19.361..19.372).contains(&number(&solved, "lower")), "{solved}");
        assert!(folder.read("p.policy").matches("<Vector ").count() < 3 * number(&solved, "vectors") as usize);
        for policy in ["p.alpha", "p.policy", "p.pg"] {
            let earned = folder.run(&format!("evaluate rooms.pomdpx {policy} --runs 300")).unwrap();
            let reach = number(&earned, "high") - number(&earned, "low");
            assert!(
                (number(&earned, "mean") - 19.37).abs() <= reach + 0.01 && reach < 2.0,
                "{start} {policy}: {earned}"
            );
        }
    }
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
        ("solve tiger.pomdp --precision 0", 2, "above 0"),
        ("solve tiger.pomdp --precision 1 --method qmdp", 1, "--precision is for"),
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
