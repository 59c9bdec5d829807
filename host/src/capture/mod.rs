//! Recording a trace from running servers, with commands that change nothing in them.

mod connection;
mod log;
mod report;

use std::ffi::OsString;
use std::io;
use std::time::Instant;

use clap::{CommandFactory, FromArgMatches, Parser};
use connection::{Connection, Stats};
use log::Log;
use memtwin_core::operations::Outcome;
use memtwin_core::placement::{Server, ServerList};
use memtwin_core::report::plural;
use memtwin_core::units::Duration;
use memtwin_core::{Code, Error, Host, Result, request};
use report::{CaptureReport, CapturedServer};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::time::{interval, sleep};

use crate::cli::{NativeCommand, output};
use crate::native_host;

const SUMMARY: &str = "Record a trace from running servers, changing nothing in them";

pub(crate) const COMMANDS: &[NativeCommand] =
    &[NativeCommand { name: "capture", summary: SUMMARY, run }];

/// How long to wait at the end for lines that a server's logger has yet to send.
const LAST_LINES: std::time::Duration = std::time::Duration::from_millis(1200);

/// How many lines may wait between the connections and the file.
const BACKLOG: usize = 1 << 16;

#[derive(Parser)]
#[command(name = "memtwin capture", about = SUMMARY, no_binary_name = true, after_help = "\
Examples:
  memtwin capture cache-a:11211 cache-b:11211 --duration 10min --output capture.log
  memtwin capture 127.0.0.1:11211 --metadump --hash-keys --output - | zstd > capture.log.zst")]
struct Options {
    /// The servers, as host[:port]
    #[arg(required = true, value_name = "HOST:PORT")]
    servers: Vec<String>,
    /// How long to record. Ctrl-C stops sooner, and keeps what there is
    #[arg(long, short, default_value = "60s")]
    duration: Duration,
    /// The file to write, or - for standard output
    #[arg(long, short, default_value = "capture.log", value_name = "FILE")]
    output: String,
    /// At the end, also list every item held, for `memtwin inspect`
    #[arg(long)]
    metadump: bool,
    /// Replace each key with a salted hash. Placement is then lost
    #[arg(long)]
    hash_keys: bool,
}

fn run(arguments: Vec<OsString>) -> Result<u8> {
    let command = Options::command().bin_name("memtwin capture").args(output::arguments());
    let parsed = command.try_get_matches_from(arguments);
    let (options, matches) = match parsed.and_then(|it| Ok((Options::from_arg_matches(&it)?, it))) {
        Ok(parsed) => parsed,
        Err(usage) => return Ok(usage.print().map_or(2, |()| usage.exit_code() as u8)),
    };
    let host = native_host();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = runtime.block_on(capture(&options, &host))?;
    let outcome = Outcome::of(&report);
    output::show(&outcome, &matches, &host)?;
    Ok(outcome.view.failed.into())
}

fn servers(options: &Options) -> Result<Vec<Server>> {
    let list: Result<ServerList> = request::parse(options.servers.join(",").into());
    let mut servers: Vec<Server> = Vec::new();
    for server in list.map_err(|error| error.in_field("servers"))?.0 {
        if server.is_socket() {
            return Err(Error::value("a capture needs a TCP address").in_field("servers"));
        }
        if servers.iter().all(|earlier| earlier.identity() != server.identity()) {
            servers.push(server);
        }
    }
    Ok(servers)
}

/// A server's index, with a line of its log or the reason that there are no more.
type Event = (usize, io::Result<Vec<u8>>);

struct Watched {
    server: Server,
    before: Stats,
    report: CapturedServer,
}

async fn capture(options: &Options, host: &Host) -> Result<CaptureReport> {
    let servers = servers(options)?;
    let mut log =
        Log::new(host.platform().create(&options.output)?, servers.len(), options.hash_keys);
    let (sender, mut events) = channel(BACKLOG);
    let mut watched = Vec::new();
    for (index, server) in servers.into_iter().enumerate() {
        let address = server.address();
        let started = start(index, server, &mut log, sender.clone()).await;
        watched.push(started.map_err(|error| Error::new(Code::Io, format!("{address}: {error}")))?);
    }
    drop(sender);
    let mut stop = stop_requests()?;
    let count = plural(watched.len() as u64, "server");
    anstream::eprintln!("Recording {count} for {}; Ctrl-C stops sooner.", options.duration);

    let started = Instant::now();
    let length = std::time::Duration::from_micros(options.duration.0);
    let interrupted = tokio::select! {
        () = record(&mut events, &mut log, &mut watched) => false,
        () = sleep(length) => false,
        _ = stop.recv() => true,
    };
    let duration = Duration(started.elapsed().min(length).as_micros() as u64);
    log.end = log::now();

    // From here on, another Ctrl-C gives up on the servers and still keeps the file.
    let mut after: Vec<Option<Stats>> = Vec::new();
    let dumps = options.metadump && !interrupted;
    tokio::select! {
        () = conclude(events, &mut log, &mut watched, &mut after, dumps) => {}
        _ = stop.recv() => log.release_until(u64::MAX),
    }
    for (index, Watched { before, report, .. }) in watched.iter_mut().enumerate() {
        report.count(log.counts[index], before, after.get(index).and_then(Option::as_ref));
        log.remark(&format!("server={index} lost_lines={}", report.dropped_lines));
    }
    log.commit().map_err(|error| error.in_file(&options.output))?;
    let servers = watched.into_iter().map(|watched| watched.report).collect();
    Ok(CaptureReport::new(options, (duration, interrupted), servers))
}

/// Notes a server's counters, and starts passing its log to `events`.
async fn start(
    index: usize,
    server: Server,
    log: &mut Log,
    events: Sender<Event>,
) -> io::Result<Watched> {
    let mut connection = Connection::open(&server).await?;
    let before = connection.stats("stats").await?;
    let logs_deletes = connection.watch().await?;
    let report = CapturedServer::new(server.address(), &before, logs_deletes);
    log.remark(&format!("server={index} address={} section=before", report.server));
    log.write(before.text.as_bytes());
    tokio::spawn(async move {
        loop {
            let line = connection.line().await;
            let ended = line.is_err();
            if events.send((index, line)).await.is_err() || ended {
                return;
            }
        }
    });
    Ok(Watched { server, before, report })
}

/// Moves lines to the file until every connection is lost or the file cannot be written.
async fn record(events: &mut Receiver<Event>, log: &mut Log, watched: &mut [Watched]) {
    let mut ticks = interval(std::time::Duration::from_millis(20));
    while !log.has_failed() {
        tokio::select! {
            event = events.recv() => match event {
                Some((index, Ok(line))) => log.add(index, line),
                Some((index, Err(error))) => watched[index].report.failure = Some(error.to_string()),
                None => return,
            },
            _ = ticks.tick() => log.release(),
        }
    }
}

/// Takes the closing counters, the last lines, and then each server's description of itself.
async fn conclude(
    mut events: Receiver<Event>,
    log: &mut Log,
    watched: &mut [Watched],
    after: &mut Vec<Option<Stats>>,
    dumps: bool,
) {
    let counters = |it: &Watched| {
        let server = it.server.clone();
        tokio::spawn(async move { Connection::open(&server).await?.stats("stats").await })
    };
    let asked: Vec<_> = watched.iter().map(counters).collect();
    tokio::time::timeout(LAST_LINES, record(&mut events, log, watched)).await.ok();
    drop(events);
    log.release_until(u64::MAX);
    for (index, (watched, asked)) in watched.iter_mut().zip(asked).enumerate() {
        let described = match asked.await.map_err(io::Error::other).flatten() {
            Ok(stats) => {
                log.remark(&format!(
                    "server={index} address={} section=after",
                    watched.report.server
                ));
                log.write(stats.text.as_bytes());
                // After a lost connection the counters cover more than the log does.
                after.push(watched.report.failure.is_none().then_some(stats));
                describe(watched, log, dumps).await
            }
            Err(error) => {
                after.push(None);
                Err(error)
            }
        };
        if let Err(error) = described {
            watched.report.failure.get_or_insert(error.to_string());
        }
    }
}

async fn describe(watched: &mut Watched, log: &mut Log, dumps: bool) -> io::Result<()> {
    let mut connection = Connection::open(&watched.server).await?;
    let settings = connection.stats("stats settings").await?;
    log.write(settings.text.as_bytes());
    // Unless sizes are tracked, old servers walk the whole cache under a lock to list them.
    let sizes = (settings.get("track_sizes") == Some("yes")).then_some("stats sizes");
    for command in ["stats slabs", "stats items"].into_iter().chain(sizes) {
        log.write(connection.stats(command).await?.text.as_bytes());
    }
    if dumps {
        let items = watched.report.dumped_items.insert(0);
        let write = |line: &[u8]| {
            *items += 1;
            log.item(line);
        };
        connection.metadump(write).await?;
    }
    Ok(())
}

/// A message for each Ctrl-C and, on Unix, each request to terminate or lost terminal.
fn stop_requests() -> io::Result<Receiver<()>> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal)
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];
    let (sender, requests) = channel(1);
    for signal in signals {
        let (mut signal, sender) = (signal?, sender.clone());
        tokio::spawn(async move {
            while signal.recv().await.is_some() && sender.send(()).await.is_ok() {}
        });
    }
    Ok(requests)
}
