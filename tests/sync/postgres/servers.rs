//! PostgreSQL with pgmemcache, `memtwin serve`, and a link between them that can be cut.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use memtwin_tests::{free_port, memtwin_command, skip};
use tempfile::TempDir;

const PROGRAMS: &str = "/usr/lib/postgresql/15/bin";
const EXTENSION: &str = "/usr/share/postgresql/15/extension/pgmemcache.control";
const NOBODY: u32 = 65534;

pub(super) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the process has already gone.
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub(super) struct Cache {
    port: u16,
    process: Option<Process>,
}

impl Cache {
    pub(super) fn new() -> Self {
        Self { port: free_port(), process: None }
    }

    pub(super) fn start(&mut self) {
        let mut serve = memtwin_command();
        serve
            .args(["serve", "-l", "127.0.0.1", "-p", &self.port.to_string()])
            .stdout(Stdio::null());
        self.process = Some(Process(serve.spawn().unwrap()));
        wait_until("memtwin serve", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub(super) fn stop(&mut self) {
        self.process = None;
    }

    /// The lines of the answer to a text command, unless the cache is stopped.
    pub(super) fn ask(&self, command: &str) -> Option<Vec<String>> {
        self.process.as_ref()?;
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.write_all(format!("{command}\r\nquit\r\n").as_bytes()).unwrap();
        Some(BufReader::new(stream).lines().map(Result::unwrap).collect())
    }
}

/// Passes bytes to a cache while it is up, and drops any connection that speaks while it is down.
pub(super) struct Link {
    port: u16,
    pub down: Arc<AtomicBool>,
}

impl Link {
    pub(super) fn to(cache: &Cache) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self { port: listener.local_addr().unwrap().port(), down: Arc::default() };
        let (target, down) = (cache.port, Arc::clone(&link.down));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, down) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&down));
                    std::thread::spawn(move || pass(from, to, &down));
                }
            }
        });
        link
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, down: &AtomicBool) {
    let mut buffer = [0; 4096];
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        if down.load(SeqCst) || to.write_all(&buffer[..len]).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Both).ok();
}

/// A cluster of its own, reached only by a socket in its folder.
pub(super) struct Postgres {
    folder: TempDir,
    as_root: bool,
}

impl Postgres {
    pub(super) fn start(link: &Link) -> Option<Self> {
        if !Path::new(EXTENSION).exists() {
            skip("PostgreSQL 15 with pgmemcache (apt-get install postgresql-15-pgmemcache)");
            return None;
        }
        // A socket's path must be short, and the server's user must be able to reach it.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let as_root = folder.path().metadata().unwrap().uid() == 0;
        if as_root {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let postgres = Self { folder, as_root };
        assert!(
            postgres.run("initdb", &["--auth=trust", "--username=test", "--locale=C", "--no-sync"])
        );
        let settings = format!(
            "-c listen_addresses= -k {} -c fsync=off -c shared_preload_libraries=pgmemcache -c pgmemcache.default_servers=127.0.0.1:{}",
            postgres.folder.path().display(),
            link.port
        );
        assert!(postgres.run("pg_ctl", &["start", "--log=log", "--options", &settings]));
        Some(postgres)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(Path::new(PROGRAMS).join(program));
        command.env_clear().current_dir(self.folder.path());
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let mut command = self.command(program);
        if self.as_root {
            // PostgreSQL refuses to run as root.
            command.uid(NOBODY).gid(NOBODY);
        }
        command
            .args(arguments)
            .arg("--pgdata=data")
            .stdout(Stdio::null())
            .status()
            .is_ok_and(|status| status.success())
    }

    pub(super) fn connect(&self) -> Connection {
        let mut psql = self.command("psql");
        psql.args([
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--set=ON_ERROR_STOP=1",
            "--host",
        ]);
        psql.arg(self.folder.path())
            .args(["postgres", "test"])
            .env("PGOPTIONS", "-c client_min_messages=error");
        let mut child = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Connection { output: BufReader::new(child.stdout.take().unwrap()), psql: Process(child) }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}

pub(super) struct Connection {
    psql: Process,
    output: BufReader<ChildStdout>,
}

impl Connection {
    /// Sends statements without waiting for them.
    pub(super) fn send(&mut self, sql: &str) {
        writeln!(self.psql.0.stdin.as_ref().unwrap(), "{sql};").unwrap();
    }

    /// What statements print, once they and all before them have run.
    pub(super) fn run(&mut self, sql: &str) -> String {
        self.send(&format!("{sql}; SELECT 'done'"));
        let mut printed = String::new();
        while !printed.ends_with("done\n") {
            assert_ne!(self.output.read_line(&mut printed).unwrap(), 0, "this failed: {sql}");
        }
        printed.trim_end_matches("done\n").trim().to_owned()
    }
}
