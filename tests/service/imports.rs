//! An import takes in all that a file says, or tells what it will not take.

use serde_json::{Value, json};

use crate::harness::{Client, Server, column, listen};

/// What an experiment holds, as far as a file can say it.
fn held(experiment: &Client) -> Value {
    let (episodes, curves) = (experiment.get("/episodes"), experiment.get("/metrics?points=1"));
    let [done, rewards] = ["done", "total_reward"].map(|field| column(&episodes, field));
    let returns = column(&curves, "episode_return");
    json!([experiment.text("/history"), done, rewards, experiment.get("")["total_reward"], returns])
}

/// Checks that uploading each file in turn comes to the same as uploading the last alone.
#[track_caller]
fn check_uploads(server: &Client, files: &[&str]) -> Value {
    let (stepwise, at_once) = (server.tiger(json!({})), server.tiger(json!({})));
    let last = files.iter().fold(Value::Null, |_, file| stepwise.post("/history", file));
    at_once.post("/history", files[files.len() - 1]);
    assert_eq!(held(&stepwise), held(&at_once), "{files:?}");
    let again = stepwise.post("/history", files[files.len() - 1]);
    assert_eq!([&again["steps"], &again["amended"]], [0, 0]);
    last
}

#[test]
fn rows_uploaded_again_with_more_columns_are_amended() {
    let server = Server::new();
    let bare = "episode,action,observation\na,listen,hear-left\na,open-right,\nb,listen,\nb,listen,\n";
    let ended = "episode,action,observation,done\na,listen,hear-left,\na,open-right,,true\nb,listen,,\nb,listen,,\n";
    let full = "episode,action,observation,reward,done,time,note,start_time\n\
        a,listen,hear-left,-1,,t1,windy,t0\na,open-right,,10,true,,,\nb,listen,,-2,,,,\nb,listen,,,,,,\n";
    assert_eq!(check_uploads(&server, &[bare, full])["amended"], 3);
    check_uploads(&server, &[bare, ended, full]);

    let experiment = server.tiger(json!({}));
    let episode = experiment.start(json!({"id": "live"}));
    episode.post("/observations", listen(0));
    experiment.post("/history", "episode,action,observation,done\nlive,listen,hear-left,true\n");
    assert!(episode.get("/action").get("action").is_none());
    episode.send("POST", "/observations", listen(1)).problem(409, "ended");
}

#[test]
fn a_row_that_contradicts_what_is_held_is_refused() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let file = |cells: &str| format!("episode,action,observation,reward,done,start\na,listen,,{cells}\n");
    experiment.post("/history", file("-1.2345,,") + "a,listen,,,,\n");
    assert_eq!(experiment.post("/history", file("-1.23,,"))["skipped"], 1, "a spreadsheet rounds");
    for (cells, words) in [
        ("3,,", "with the reward -1.2345 where this row has 3"),
        (",true,", "later steps are already held"),
        (r#",,"{""tiger-left"": 1}""#, "another start belief"),
    ] {
        experiment.send("POST", "/history", file(cells)).problem(422, words);
    }
}

#[test]
fn files_without_an_episode_column_do_not_collide() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let file = |heard: &str| {
        heard.split(' ').fold("action,observation\n".to_owned(), |file, side| format!("{file}listen,hear-{side}\n"))
    };
    let upload = |query: &str, heard: &str| {
        let summary = experiment.post(&format!("/history{query}"), file(heard));
        json!([summary["episode"], summary["steps"]])
    };
    assert_eq!(upload("", "left left"), json!(["log", 2]));
    assert_eq!(upload("", "left right left"), json!(["log-2", 3]));
    assert_eq!(upload("", "left left right"), json!(["log", 1]));
    assert_eq!(upload("", "left right left left"), json!(["log-2", 1]));
    assert_eq!(upload("?episode=pump", "left left"), json!(["pump", 2]));

    // Neither an edited log nor one with other times is taken for new without a word.
    let long = "right ".repeat(40);
    assert_eq!(upload("", &format!("{long}right")), json!(["log-3", 41]));
    experiment.send("POST", "/history", file(&format!("{long}left"))).problem(422, "?episode=ID");
    experiment.post("/history", "action,observation,time\nopen-left,,monday\n");
    experiment.send("POST", "/history", "action,observation,time\nopen-left,,tuesday\n").problem(422, "at other times");
}

#[test]
fn a_log_cut_off_anywhere_is_completed_by_the_finished_one() {
    let server = Server::new();
    for whole in [
        "episode,action,observation,reward\na,listen,hear-left,-1\na,listen,hear-right,-10.5\n",
        "time,action,observation\n1,listen,hear-left\n2,listen,hear-right\n",
    ] {
        for length in whole.trim_end().rfind('\n').unwrap() + 1..whole.len() {
            check_uploads(&server, &[&whole[..length], whole]);
        }
    }
    let summary = server.tiger(json!({})).post("/history", "action,observation,reward\nlisten,hear-left,-1\nlisten");
    assert!(summary["steps"] == 1 && summary["warnings"][0].as_str().unwrap().starts_with("line 3: it was left out"));
}

#[test]
fn imports_count_towards_the_limit_on_sources() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let file = |sources: std::ops::Range<u32>| {
        sources.fold("episode,step,state,source\n".to_owned(), |file, at| format!("{file}a,0,tiger-left,s{at}\n"))
    };
    assert_eq!(experiment.post("/history", file(0..20))["answers"], 20);
    let problem = experiment.send("POST", "/history", file(10..33)).problem(422, "at most 32 sources");
    assert_eq!(column(&problem["errors"], "line"), json!([24]));
    assert_eq!(experiment.post("/history", file(10..32))["answers"], 12);
}

#[test]
fn imported_steps_are_smoothed_by_what_came_later() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    // The only answer lies two segments of the learner after the first step.
    let unheard = "a,listen,,\n".repeat(600);
    experiment.post("/history", format!("episode,action,observation,state\n{unheard}a,open-left,,tiger-right\n"));
    let at =
        |step: u32| experiment.get(&format!("/episodes/a/steps?cursor={step}&limit=1"))["items"][0]["smoothed"].clone();
    for step in [0, 256, 600] {
        assert!(at(step)["tiger-right"].as_f64().unwrap() > 0.99, "{}", at(step));
    }
    assert!((at(601)["tiger-right"].as_f64().unwrap() - 0.5).abs() < 1e-4, "opening a door hides the tiger anew");
}

#[test]
fn a_dated_log_is_filled_in_and_its_start_observed() {
    let server = Server::new();
    let (experiment, copy) = (server.tiger(json!({})), server.tiger(json!({})));
    let (path, file) =
        ("/history?step_length=1d&idle_action=listen", "date,observation\n2024-03-04,NA\n2024-03-01,hear-left\n");
    assert_eq!(experiment.post(path, file)["steps"], 3);
    assert_eq!(experiment.post(path, file)["skipped"], 3);
    copy.post("/history", experiment.text("/history"));
    assert!(
        copy.text("/history") == experiment.text("/history") && copy.text("/history").contains("hear-left,listen,true")
    );
    experiment.send("POST", "/history?step_length=1d", file).problem(422, "start_sensor");
}

#[test]
fn an_export_keeps_the_order_of_time_and_gives_the_same_posterior() {
    let server = Server::new();
    let (first, second) = (server.tiger(json!({})), server.tiger(json!({})));
    // Two robots side by side, whose hearing fails halfway.
    let row = |at: u32| {
        let side = if at.is_multiple_of(if at < 3000 { 21 } else { 3 }) { "right" } else { "left" };
        format!("{},true,{at},listen,hear-{side},{}\n", at % 2, if at < 2 { "tiger-left" } else { "" })
    };
    first.post(
        "/history",
        "episode,chronological,overall_step,action,observation,state\n".to_owned()
            + &(0..6000).map(row).collect::<String>(),
    );
    let exported = first.text("/history");
    let (header, rows) = exported.split_once('\n').unwrap();
    let (one, other) = rows.split_at(rows.find("\n1,").unwrap() + 1);
    second.post("/history", format!("{header}\n{other}{one}"));
    assert_eq!(second.text("/history"), exported);
    for posterior in [first.get("/posterior"), second.get("/posterior")] {
        assert!(posterior["changes"][0]["step"].as_i64().unwrap().abs_diff(3000) < 600, "{posterior}");
        assert!((posterior["dirichlets"][0]["mean"][0].as_f64().unwrap() - 0.667).abs() < 0.03, "{posterior}");
    }
}

#[test]
fn an_older_log_that_is_loaded_later_is_not_taken_for_the_present() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    for year in [2023, 2024, 2022] {
        experiment.post("/history", format!("episode,time,action\n{year},{year}-01-01,listen\n"));
    }
    let row = |line| serde_json::from_str::<Value>(line).unwrap()["chronological"].clone();
    assert_eq!(experiment.text("/history?format=jsonl").lines().map(row).collect::<Vec<_>>(), [true, true, false]);
}

fn corridor(server: &Client) -> Client {
    let model: Value = serde_json::from_str(include_str!("../offline/samples/corridor.json")).unwrap();
    server.create(json!({"name": "corridor", "model": model, "learner": {"candidates": 2}}))
}

#[test]
fn units_rewards_readings_and_actions_survive_an_export() {
    let server = Server::new();
    let (first, goal) = (corridor(&server), json!([{"action": "wait", "state": "near", "reward": 5.0, "done": true}]));
    let episode = first.start(json!({"id": "a", "unit": "007", "rewards": goal}));
    let readings = json!({"bumper": "hit", "range": 1.23456});
    episode.post("/observations", json!({"step": 0, "action": "move", "readings": readings}));
    episode.put("/queries/1", json!({"action": "wait"}));
    for format in ["csv", "jsonl"] {
        let (file, second) = (first.text(&format!("/history?format={format}")), corridor(&server));
        second.post("/history", &file);
        let exported = second.text("/history?format=jsonl");
        let rows: Vec<Value> = exported.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let kept = json!([rows[0]["unit"], rows[0]["start_rewards"], rows[0]["readings"], rows[1]["oracle_action"]]);
        assert_eq!(kept, json!(["007", goal, readings, "wait"]));
        assert_eq!(first.post("/history", file.replace("1.23456", "1.23"))["skipped"], 2, "a spreadsheet rounds");
        first.send("POST", "/history", file.replace("1.23456", "1.3")).problem(422, "another action or observation");
        first.send("POST", "/history", file.replace("007", "008")).problem(422, "with the unit");
        first.send("POST", "/history", file.replace("near", "far")).problem(422, "with other rewards");
    }
}

#[test]
fn a_number_that_may_be_cut_off_waits_for_the_finished_log() {
    let server = Server::new();
    let (experiment, whole) = (corridor(&server), "unit,action,range\nr1,move,2.5\nr1,move,1.25\n");
    for length in whole.len() - 5..whole.len() {
        assert!(experiment.post("/history", &whole[..length])["warnings"][0].as_str().unwrap().contains("cut off"));
    }
    assert_eq!(experiment.post("/history", whole)["steps"], 1);
    assert_eq!(experiment.post("/history", whole.replace("r1", "r2"))["episode"], "log-2");
}
