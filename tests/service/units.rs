//! Robots of one fleet that differ.

use medusa::format::read_model;
use serde_json::{Value, json};

use crate::harness::{Client, Server, column, listen, option};

/// Its name needs escaping in an address and in a page.
const WORN: &str = "worn/<7> & co";

/// Six robots listen 200 times at a known door. Five hear wrong once in 10, and the worn one once in 2.
fn fleet(server: &Server, method: &str) -> Client {
    let experiment = server.tiger(json!({"learner": {"method": method}, "pace": "lockstep"}));
    let row = |at: usize| {
        let (episode, step) = (at / 20, at % 20);
        let (unit, period) = if episode % 6 == 3 { (WORN.into(), 2) } else { (format!("r{}", episode % 6), 10) };
        let heard = if step % period == 1 { "right" } else { "left" };
        format!("{episode},{unit},{step},listen,hear-{heard},tiger-left\n")
    };
    experiment.post(
        "/history",
        format!("episode,unit,step,action,observation,state\n{}", String::from_iter((0..1_200).map(row))),
    );
    experiment
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 0.05, "{value} for {expected}");
}

#[test]
fn a_worn_unit_stands_out_and_has_its_own_posterior_also_after_a_restart() {
    let mut server = Server::new();
    let (experiment, worn) = (fleet(&server, "smoothed"), option("unit", WORN));
    for _ in 0..2 {
        let units = experiment.get("/units");
        assert_eq!(column(&units, "name"), json!([WORN, "r0", "r1", "r2", "r4", "r5"]));
        assert_eq!(column(&units, "stands_out"), json!([true, false, false, false, false, false]));
        let (first, difference) = (&units["items"][0], &units["items"][0]["differences"][0]);
        assert_eq!((&first["steps"], &difference["dirichlet"]), (&json!(200), &json!("hearing")));
        assert_near(&difference["mean"], 0.5);
        assert_near(&difference["fleet"], 0.9);
        for (options, hearing) in [("", 0.9), ("unit=r0", 0.9), (&worn, 0.5)] {
            assert_near(&experiment.get(&format!("/posterior?{options}"))["dirichlets"][0]["mean"][0], hearing);
            for format in ["pomdp", "json"] {
                let model = read_model(&experiment.text(&format!("/model?format={format}&{options}"))).unwrap();
                assert_near(&model.observations().probability(0, 0).into(), hearing);
            }
        }
        for (unit, hearing) in [(WORN, 0.5), ("new", 0.9)] {
            let episode = experiment.start(json!({"unit": unit, "learn": false}));
            let belief = episode.post("/observations", listen(0))["belief"]["tiger-left"].as_f64().unwrap();
            assert!((belief - hearing).abs() < 0.1, "{belief} for {unit}");
        }
        assert_eq!(column(&experiment.get("/units"), "name").as_array().unwrap().len(), 6, "evaluation adds none");
        server.restart();
    }
    assert_ne!(experiment.text(&format!("/policy?{worn}")), experiment.text("/policy"));
    assert!(experiment.page("/standouts").contains("worn/&lt;7&gt; &amp; co"));
}

#[test]
fn units_come_in_pages_and_an_unknown_one_is_not_found() {
    let server = Server::new();
    assert_eq!(server.tiger(json!({})).get("/units"), json!({"items": []}));
    let experiment = fleet(&server, "classic");
    let first = experiment.get("/units?limit=4");
    let rest = experiment.get(&format!("/units?limit=4&cursor={}", first["next"].as_str().unwrap()));
    assert_eq!([column(&first, "name"), column(&rest, "name")], [json!(["r0", "r1", "r2", "r4"]), json!(["r5", WORN])]);
    assert_eq!((rest.get("next"), experiment.get("/units?cursor=99")), (None, json!({"items": []})));
    assert_eq!(experiment.get("/posterior?unit=r0"), experiment.get("/posterior"), "classic takes all units for one");
    experiment.send("GET", "/units?limit=0", "").problem(422, "limit");
    experiment.send("GET", "/units?cursor=r4", "").problem(422, "cursor");
    for path in ["/posterior", "/model", "/policy"] {
        experiment.send("GET", &format!("{path}?unit=R0"), "").problem(404, "\"R0\"");
    }
}

#[test]
fn an_episode_s_unit_is_part_of_its_start() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let first = experiment.post("/episodes", json!({"id": "a", "unit": "007"}));
    assert_eq!(experiment.post("/episodes", json!({"id": "a", "unit": "007"})), first);
    for start in [json!({"id": "a", "unit": "7"}), json!({"id": "a"})] {
        experiment.send("POST", "/episodes", start).problem(409, "\"a\"");
    }
    experiment.start(json!({}));
    assert_eq!(column(&experiment.get("/episodes"), "unit"), json!([null, "007"]));
    assert_eq!(experiment.get("/posterior?unit=007")["dirichlets"][0]["evidence"], 0.0);
}
