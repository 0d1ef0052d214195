//! What a newcomer meets: the README, the demo, the spec and its viewer.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Database, Server, column, eventually};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_readme_s_walk_through_runs() {
    let readme = std::fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let section = readme.split_once("## Drive it with curl").unwrap().1;
    let script = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let server = Server::new();
    let script = script.replace("127.0.0.1:8080", server.address());
    let output = Command::new("sh").args(["-ec", &script]).env("no_proxy", "*").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !printed.contains("about:blank"), "{output:?}");
    assert!(printed.contains(r#""dirichlets""#) && printed.contains("discount:"), "{printed}");
    let experiment = &server.get("/v1/experiments")["items"][0];
    assert_eq!([&experiment["steps"], &experiment["open_queries"]], [1, 0]);
}

#[test]
fn the_demo_s_robots_use_the_api() {
    let server = Server::on(&Database::new(), &["--demo"]);
    eventually("both robots take steps", || {
        let steps = column(&server.get("/v1/experiments"), "steps");
        steps.as_array().unwrap().iter().filter(|steps| steps.as_i64() >= Some(10)).count() == 2
    });
    assert!(!server.log().contains("WARN"));
}

#[test]
fn the_committed_spec_is_the_one_served() {
    let (server, file) = (Server::new(), Path::new(ROOT).join("openapi/medusa.json"));
    let served = server.get("/openapi.json");
    if std::env::var_os("UPDATE_SPEC").is_some() {
        std::fs::write(&file, format!("{served:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    assert!(served == committed, "the spec has changed; run this test with UPDATE_SPEC=1 to commit it");

    let text = served.to_string();
    for reference in text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(served.pointer(reference).is_some(), "{reference} leads nowhere");
    }
    for breaks_generators in [r#""oneOf""#, r#""anyOf""#, r#""prefixItems""#, r#""null""#, r#""format":"uint"#] {
        assert!(!text.contains(breaks_generators), "the spec has {breaks_generators}");
    }
    for (name, schema) in served["components"]["schemas"].as_object().unwrap() {
        for (field, own) in schema["properties"].as_object().into_iter().flatten() {
            let is_described = own.get("properties").or(own.get("additionalProperties")).is_some();
            assert!(own["type"] != "object" || is_described, "in TypeScript, {name}.{field} could hold nothing");
        }
    }
    assert!(server.text("/docs/").contains("swagger-ui-bundle.js"));
    assert!(server.text("/docs/swagger-initializer.js").contains("/openapi.json"));
}
