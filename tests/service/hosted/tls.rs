//! TLS to Postgres and to MLflow.

use serde_json::json;

use super::programs::{Nginx, Postgres, certificate, free_port};
use crate::harness::{Database, Server, asking, eventually, listen, medusa};

fn database(postgres: &Postgres, options: &str) -> Database {
    let options = options.replace("FOLDER/", postgres.file("").to_str().unwrap());
    Database::at(&format!("postgres://medusa@localhost:{}/postgres?hostaddr=127.0.0.1&{options}", postgres.port))
}

#[track_caller]
fn check_refused(postgres: &Postgres, options: &str, words: &str) {
    let output = medusa(&database(postgres, options)).args(["keys", "list"]).output().unwrap();
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(words),
        "{options}: {output:?}"
    );
}

fn with_tls(is_authority: bool) -> Postgres {
    let mut postgres = Postgres::new();
    postgres.require_tls(is_authority);
    postgres.start();
    postgres
}

#[test]
#[ignore = "needs Postgres's programs and openssl"]
fn tls_to_postgres_checks_the_certificate() {
    let postgres = with_tls(false);
    certificate(&postgres.file("other.crt"), &postgres.file("other.key"), false);
    for options in [
        "sslmode=verify-full&sslrootcert=FOLDER/server.crt",
        "sslmode=require&sslrootcert=FOLDER/server.crt",
        "ssl=true",
    ] {
        let server = Server::on(&database(&postgres, options), &[]);
        assert_eq!(asking(&server).start(json!({})).post("/observations", listen(0))["step"], 1);
    }
    for options in [
        "sslmode=verify-full&sslrootcert=FOLDER/other.crt",
        "sslmode=require&sslrootcert=FOLDER/other.crt",
        "sslrootcert=system",
    ] {
        check_refused(&postgres, options, "invalid peer certificate");
    }
}

#[test]
#[ignore = "needs Postgres's programs and openssl"]
fn a_certificate_that_is_marked_as_an_authority_gets_advice() {
    check_refused(&with_tls(true), "sslmode=verify-full&sslrootcert=FOLDER/server.crt", "basicConstraints=CA:FALSE");
}

#[test]
#[ignore = "needs Postgres's programs"]
fn no_request_for_tls_ends_in_plain_text() {
    let postgres = Postgres::started();
    check_refused(&postgres, "sslMode=verify-full", "did you mean sslmode?");
    check_refused(&postgres, "ssl=true", "does not support TLS");
    check_refused(&postgres, "channel_binding=require", "channel_binding");
}

#[test]
#[ignore = "needs nginx and openssl"]
fn the_mlflow_mirror_uses_its_certificates_and_logs_why_it_is_refused() {
    let (database, port) = (Database::sqlite(), free_port());
    let [file, key, both] = ["tls.crt", "tls.key", "tls.pem"].map(|name| database.file(name));
    certificate(&file, &key, false);
    std::fs::write(&both, [&file, &key].map(|part| std::fs::read(part).unwrap()).concat()).unwrap();
    let site = format!(
        "server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {0}; ssl_certificate_key {0}; ssl_client_certificate {0};
                   ssl_verify_client on; location / {{ return 403 'Permission denied'; }} }}",
        both.display()
    );
    let _mlflow = Nginx::serving(&site, &format!("127.0.0.1:{port}"));
    let (trust, identity) =
        (("SERVER_CERT_PATH", file.to_str().unwrap()), ("CLIENT_CERT_PATH", both.to_str().unwrap()));
    for (variables, words) in [
        (&[trust, identity][..], "403 Forbidden: Permission denied"),
        (&[("INSECURE_TLS", "true"), identity], "403 Forbidden: Permission denied"),
        (&[identity], "invalid peer certificate"),
    ] {
        let mut serve = medusa(&database);
        serve.arg("serve").env("MLFLOW_TRACKING_URI", format!("https://localhost:{port}")).env("no_proxy", "localhost");
        let server = Server::run(
            &database,
            serve.envs(variables.iter().map(|(name, value)| (format!("MLFLOW_TRACKING_{name}"), value))),
        );
        eventually("the mirror fails", || server.log().contains("mirror is behind"));
        assert!(server.log().contains(words));
    }
}
