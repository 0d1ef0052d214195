//! `medusa simulate --report`

use std::path::Path;
use std::process::Output;

fn run(folder: &Path, arguments: &str) -> Output {
    crate::command::run_in(folder, arguments.split(' '))
}

fn report(flags: &str) -> String {
    let folder = tempfile::TempDir::new().unwrap();
    let output = run(folder.path(), &format!("simulate tiger --runs 10 --report run.html {flags}"));
    assert!(output.status.success(), "{output:?}");
    std::fs::read_to_string(folder.path().join("run.html")).unwrap()
}

#[test]
fn a_report_is_one_file_with_the_charts_and_probabilities() {
    let page = report("--steps 200");
    assert_eq!(page.matches(r#"role="img""#).count(), 6);
    assert!(
        page.contains("Return per episode") && page.contains("<h3>hearing</h3>") && page.contains("2 episodes done")
    );
    for finding in [
        "In <b>hearing</b>",
        "hearing by step",
        "Smoothed: given",
        "Acting on the guess would earn about",
        "observed after listen",
    ] {
        assert!(page.contains(finding), "{finding}");
    }
    assert_eq!([page.matches("src=").count(), page.matches(r#"src="data:image/svg+xml,"#).count()], [1, 1]);
    assert!(!page.contains("href=\"http") && !page.contains("href=\"#") && !page.contains("url("));
}

#[test]
fn one_long_episode_has_a_curve() {
    let page = report("--steps 500 --episode-steps 500");
    let chart = page.split("<figure").find(|chart| chart.contains("Reward per step")).unwrap();
    let steps: std::collections::BTreeSet<_> =
        chart.split("<b>step ").filter_map(|rest| rest.split('<').next()).collect();
    assert!(steps.len() > 30 && page.contains("1 episode done"), "{steps:?}");
}

#[test]
fn a_bad_path_fails_before_the_run_and_no_file_is_touched() {
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join("old.pomdp"), "kept").unwrap();
    for command in ["simulate tiger --output old.pomdp", "simulate tiger --output new.pomdp", "compare tiger"] {
        let output = run(folder.path(), &format!("{command} --steps 100 --report nowhere/run.html"));
        assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("nowhere/run.html"));
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(std::fs::read_to_string(folder.path().join("old.pomdp")).unwrap(), "kept");
}
