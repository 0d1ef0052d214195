//! A Postgres, an nginx and a faulty network, each private to one test and on loopback.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use crate::harness::{Client, Database, Server, eventually, signal};

/// Runs a command to its end, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Postgres {
    folder: TempDir,
    pub port: u16,
    /// Postgres refuses to run as root, so root hands it to this user.
    user: Option<u32>,
    child: Option<Child>,
}

impl Postgres {
    /// A cluster that has not been started.
    pub fn new() -> Self {
        let id = |user: &[&str]| run(Command::new("id").arg("-u").args(user)).parse::<u32>().unwrap();
        let user = (id(&[]) == 0).then(|| id(&["postgres"]));
        let cluster = Self { folder: TempDir::new().unwrap(), port: free_port(), user, child: None };
        chown(cluster.folder.path(), user, None).unwrap();
        run(cluster.program("initdb").args([
            "--no-sync",
            "--auth=trust",
            "--username=medusa",
            "--encoding=UTF8",
            "data",
        ]));
        cluster
    }

    pub fn started() -> Self {
        let mut cluster = Self::new();
        cluster.start();
        cluster
    }

    /// One of Postgres's programs, run in the cluster's folder.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(Path::new(&run(Command::new("pg_config").arg("--bindir"))).join(name));
        command.current_dir(self.folder.path());
        self.user.into_iter().fold(&mut command, Command::uid);
        command
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join("data").join(name)
    }

    /// A running standby of this cluster.
    pub fn standby(&self) -> Self {
        let mut standby = Self { folder: TempDir::new().unwrap(), port: free_port(), user: self.user, child: None };
        chown(standby.folder.path(), self.user, None).unwrap();
        let copy = ["--no-sync", "--checkpoint=fast", "--write-recovery-conf", "-D", "data", "-d"];
        run(standby.program("pg_basebackup").args(copy).arg(&self.database("postgres").url));
        standby.start();
        standby
    }

    /// Makes it take only TLS, with a new certificate for `localhost`.
    pub fn require_tls(&self, is_authority: bool) {
        certificate(&self.file("server.crt"), &self.file("server.key"), is_authority);
        fs::set_permissions(self.file("server.key"), fs::Permissions::from_mode(0o600)).unwrap();
        chown(self.file("server.key"), self.user, None).unwrap();
        fs::write(self.file("pg_hba.conf"), "hostssl all all 127.0.0.1/32 trust").unwrap();
        fs::write(self.file("postgresql.auto.conf"), "ssl = on").unwrap();
    }

    pub fn start(&mut self) {
        let port = self.port.to_string();
        let mut server = self.program("postgres");
        server.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", ""]).stderr(Stdio::null());
        self.child = Some(server.spawn().unwrap());
        let mut probe = self.program("pg_isready");
        probe.args(["-q", "-h", "127.0.0.1", "-p", &port, "-U", "medusa"]);
        eventually("Postgres starts", || probe.status().unwrap().success());
    }

    /// Stops it with no checkpoint, so that its next start is a recovery from a crash.
    pub fn crash(&mut self) {
        if let Some(mut child) = self.child.take() {
            signal(child.id(), libc::SIGQUIT);
            child.wait().unwrap();
        }
    }

    pub fn database(&self, name: &str) -> Database {
        Database::at(&format!("postgres://medusa@127.0.0.1:{}/{name}", self.port))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Makes a certificate for `localhost` that signs itself.
pub fn certificate(file: &Path, key: &Path, is_authority: bool) {
    let request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost \
                   -addext subjectAltName=DNS:localhost -addext";
    let constraint = format!("basicConstraints=CA:{}", if is_authority { "TRUE" } else { "FALSE" });
    run(Command::new("openssl")
        .args(request.split_whitespace())
        .arg(constraint)
        .arg("-out")
        .arg(file)
        .arg("-keyout")
        .arg(key));
}

/// nginx with the configuration that the project ships, in front of these servers.
pub struct Nginx {
    pub client: Client,
    child: Child,
    _folder: TempDir,
}

impl Nginx {
    pub fn before(servers: [&Server; 2]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let site = include_str!("../../../deploy/nginx.conf")
            .replace("replica-1:8080", servers[0].address())
            .replace("replica-2:8080", servers[1].address())
            .replace("listen 8080", &format!("listen {address}"));
        Self::serving(&site, &address)
    }

    /// With another configuration, which listens on `address`.
    pub fn serving(site: &str, address: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let scratch =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|use_| format!("{use_}_temp_path .;")).concat();
        let whole =
            format!("daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {scratch} {site} }}");
        fs::write(folder.path().join("nginx.conf"), whole).unwrap();
        let mut nginx = Command::new("nginx");
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
        let child = nginx.stderr(File::create(folder.path().join("log")).unwrap()).spawn().unwrap();
        let nginx = Self { client: Client::new(&format!("http://{address}")), child, _folder: folder };
        eventually("nginx starts", || TcpStream::connect(address).is_ok());
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// Passes connections on to a port, and cuts one when told to.
pub struct Relay {
    port: u16,
    cut: Arc<AtomicI32>,
    /// The port for new connections.
    target: Arc<AtomicI32>,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

/// Where a cut falls.
#[derive(Clone, Copy)]
pub enum Cut {
    /// The statement never arrives.
    BeforeCommit = 1,
    /// It is committed, and the word of that never arrives.
    AfterCommit = 2,
    /// The word of the commit arrives, and then the connection stays open and passes nothing more.
    Silence = 3,
}

impl Relay {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (target, connections) = (Arc::new(AtomicI32::new(port.into())), Arc::default());
        let relay = Self { port: listener.local_addr().unwrap().port(), cut: Arc::default(), target, connections };
        let (cut, target, connections) = (relay.cut.clone(), relay.target.clone(), relay.connections.clone());
        std::thread::spawn(move || {
            for near in listener.incoming().map_while(Result::ok) {
                let Ok(far) = TcpStream::connect(("127.0.0.1", target.load(SeqCst) as u16)) else { continue };
                connections.lock().unwrap().push(near.try_clone().unwrap());
                // A step's row holds its advice, and Postgres tags a finished insert.
                for (from, to, mark, side) in
                    [(&near, &far, "exploratory", Cut::BeforeCommit), (&far, &near, "INSERT 0", Cut::AfterCommit)]
                {
                    let (from, to, cut) = (from.try_clone().unwrap(), to.try_clone().unwrap(), cut.clone());
                    std::thread::spawn(move || {
                        let is_due = |place: Cut| cut.compare_exchange(place as i32, 0, SeqCst, SeqCst).is_ok();
                        pass(
                            from,
                            to,
                            mark,
                            || is_due(side),
                            || matches!(side, Cut::AfterCommit) && is_due(Cut::Silence),
                        )
                    });
                }
            }
        });
        relay
    }

    /// The database behind the relay. TLS is off, since the relay reads the statements.
    pub fn database(&self) -> Database {
        Database::at(&format!("postgres://medusa@127.0.0.1:{}/postgres?sslmode=disable", self.port))
    }

    /// Sends new connections to another port. With `drop_old`, it closes those that it has.
    pub fn switch(&self, port: u16, drop_old: bool) {
        self.target.store(port.into(), SeqCst);
        if drop_old {
            self.connections.lock().unwrap().drain(..).for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
        }
    }

    /// Has the connection of the next commit cut.
    pub fn prepare(&self, place: Cut) {
        self.cut.store(place as i32, SeqCst);
    }

    /// Cuts the connection of the next commit, and returns once it has.
    pub fn cut(&self, place: Cut) {
        self.prepare(place);
        eventually("a commit comes by", || self.cut.load(SeqCst) == 0);
    }
}

fn pass(
    mut from: TcpStream,
    mut to: TcpStream,
    mark: &str,
    should_cut: impl Fn() -> bool,
    should_hang: impl Fn() -> bool,
) {
    let mut buffer = vec![0; 1 << 16];
    to.set_nodelay(true).unwrap();
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let marked = memchr::memmem::find(&buffer[..length], mark.as_bytes()).is_some();
        let hangs = marked && should_hang();
        if (marked && should_cut()) || to.write_all(&buffer[..length]).is_err() {
            break;
        }
        if hangs {
            return;
        }
    }
    // Either may be shut already.
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
