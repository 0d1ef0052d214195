//! A client on a bad link holds up no other, and holds nothing for good.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::harness::{PATIENCE, Server};

/// A connection on which this much of a request has been sent.
fn begun(server: &Server, request: &str) -> TcpStream {
    let mut connection = TcpStream::connect(server.address()).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection.write_all(request.as_bytes()).unwrap();
    connection
}

/// The start of the next reply.
fn status(connection: &mut TcpStream) -> String {
    let mut reply = [0; 4096];
    let length = connection.read(&mut reply).unwrap();
    String::from_utf8_lossy(&reply[..length.min("HTTP/1.1 200".len())]).into()
}

#[test]
fn slow_uploads_and_stalled_exports_keep_no_other_out() {
    let server = Server::new();
    let experiment = server.tiger(json!({}));
    let path = format!("{}/history HTTP/1.1\r\nHost: localhost\r\n", experiment.path());
    let upload = format!("POST {path}Expect: 100-continue\r\nContent-Length: 200000000\r\n\r\n");
    let mut slow: Vec<_> = (0..6).map(|_| begun(&server, &upload)).collect();
    slow.iter_mut().for_each(|connection| assert_eq!(status(connection), "HTTP/1.1 100"));
    // More than the sockets' buffers take.
    let file = format!("action,observation,note\n{}", format!("listen,,{}\n", "x".repeat(4_000)).repeat(3_000));
    assert_eq!(experiment.post("/history", file)["steps"], 3_000);

    let mut stalled: Vec<_> = (0..10).map(|_| begun(&server, &format!("GET {path}\r\n"))).collect();
    stalled.iter_mut().for_each(|connection| assert_eq!(status(connection), "HTTP/1.1 200"));
    assert_eq!(experiment.text("/history").lines().count(), 3_001);
}

#[test]
fn half_sent_headers_are_given_up_on_but_an_idle_connection_is_kept() {
    let server = Server::new();
    let request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let [mut idle, mut reused] = [(); 2].map(|()| begun(&server, request));
    assert_eq!([status(&mut idle), status(&mut reused)], ["HTTP/1.1 200"; 2]);
    reused.write_all(&request.as_bytes()[..30]).unwrap();
    assert_eq!([status(&mut begun(&server, &request[..30])), status(&mut reused)], [""; 2]);
    idle.write_all(request.as_bytes()).unwrap();
    assert_eq!(status(&mut idle), "HTTP/1.1 200");
}
