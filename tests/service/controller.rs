//! The library's controller, against a service that goes away.

use std::time::Duration;

use medusa::client::{Answer, Controller, Error, Options, Report, Start};
use serde_json::json;

use crate::harness::{PATIENCE, Server, column};

#[test]
fn a_mission_outlasts_the_service_and_a_restart_of_its_controller() {
    let mut server = Server::new();
    let rows = [("tiger-left", ["hear-left", "hear-right"]), ("tiger-right", ["hear-right", "hear-left"])];
    let rows = rows
        .map(|(state, heard)| json!({"table": "observations", "action": "listen", "state": state, "outcomes": heard}));
    let experiment =
        server.tiger(json!({"prior": {"dirichlets": [{"name": "ear", "counts": [85, 15], "rows": rows}]}}));
    let (folder, options) = (server.database.file("outbox"), Options { deadline: PATIENCE, ..Options::default() });
    let open = || Controller::open(&experiment.url, &folder, &options).unwrap();
    let heard = |side: &str| Report { observation: Some(format!("hear-{side}")), ..Report::default() };

    let mut controller = open();
    controller.start_episode(Start { id: Some("mission".into()), ..Start::default() }).unwrap();
    assert!(!controller.report(heard("left")).unwrap().offline);
    server.kill();
    let advice = controller.report(heard("right")).unwrap();
    assert!(advice.offline && controller.trouble().is_some() && !controller.flush(Duration::ZERO));
    // The service would refuse these, so the controller must, while its caller can still correct them.
    let left = || Answer { state: Some("tiger-left".into()), ..Answer::default() };
    for faulty in [Answer { action: Some("listen".into()), ..left() }, Answer { declined: Some(true), ..left() }] {
        assert!(matches!(controller.answer(None, faulty), Err(Error::Invalid(_))));
    }
    controller.report(heard("right")).unwrap();
    drop(controller);

    let mut controller = open();
    assert_eq!(controller.advice().map(|advice| advice.step), Some(3));
    assert_eq!(controller.report(heard("right")).unwrap().action.as_deref(), Some("open-left"));
    assert_eq!(controller.report(Report { done: Some(true), ..Report::default() }).unwrap().action, None);
    server.restart();
    assert!(controller.flush(PATIENCE) && controller.trouble().is_none());
    let steps = experiment.get("/episodes/mission/steps");
    assert_eq!(column(&steps, "action"), json!(["listen", "listen", "listen", "listen", "open-left", null]));
    assert_eq!(
        column(&steps, "observation"),
        json!(["hear-left", "hear-right", "hear-right", "hear-right", null, null])
    );
}
