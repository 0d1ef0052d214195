//! `medusa simulate --report`

use std::process::Command;

#[test]
fn a_report_is_one_file_with_the_charts_and_probabilities() {
    let folder = tempfile::TempDir::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_medusa"));
    command.current_dir(&folder).args("simulate tiger --steps 200 --runs 10 --report run.html".split(' '));
    assert!(command.output().unwrap().status.success());
    let page = std::fs::read_to_string(folder.path().join("run.html")).unwrap();
    assert_eq!(page.matches(r#"role="img""#).count(), 5);
    assert!(page.contains("Return per episode") && page.contains("<h3>hearing</h3>"));
    for finding in ["In <b>hearing</b>", "Acting on the guess would earn about", "What is observed after listen"] {
        assert!(page.contains(finding), "{finding}");
    }
    assert_eq!([page.matches("src=").count(), page.matches(r#"src="data:image/svg+xml,"#).count()], [1, 1]);
    assert!(!page.contains("href=\"http") && !page.contains("url("));
}
