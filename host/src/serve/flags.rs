//! memcached's own command line.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, Parser};
use memtwin_core::store::{PAGE_SIZE, ServerVersion, StoreSettings};
use memtwin_core::units::Size;
use memtwin_core::{Error, Result};

use super::{Clock, SUMMARY, ServeOptions};

const EXAMPLES: &str = "\
Examples:
  memtwin serve -p 11211 -m 256
  memtwin serve -p 0 -m 64 -I 2m -o slab_automove=0,track_sizes
  memtwin serve -s /tmp/memtwin.sock --clock frozen --debugtime";

/// memcached's other flags, and what they are for.
const NOT_MODELLED: [(&str, &str, &str); 19] = [
    ("-A", "--enable-shutdown", "the shutdown command"),
    ("-a", "--unix-mask", "a socket's permissions"),
    ("-B", "--protocol", "a fixed protocol"),
    ("-b", "--listen-backlog", "the listen backlog"),
    ("-D", "-D", "the prefix delimiter"),
    ("-d", "--daemon", "running as a daemon"),
    ("-e", "--memory-file", "a restartable cache"),
    ("-F", "--disable-flush-all", "disabling flush_all"),
    ("-k", "--lock-memory", "locking memory"),
    ("-L", "--enable-largepages", "large pages"),
    ("-N", "--napi_ids", "NAPI ids"),
    ("-P", "--pidfile", "a pid file"),
    ("-R", "--max-reqs-per-event", "requests per event"),
    ("-r", "--enable-coredumps", "core dumps"),
    ("-S", "--enable-sasl", "SASL"),
    ("-W", "--disable-watch", "disabling watch"),
    ("-X", "--disable-dumping", "disabling dumps"),
    ("-Y", "--auth-file", "authentication"),
    ("-Z", "--enable-ssl", "TLS"),
];

const EXTENDED: &str = "slab_automove, slab_automove_ratio, slab_automove_window, slab_chunk_max, \
    slab_reassign, hot_lru_pct, warm_lru_pct, hot_max_factor, warm_max_factor, lru_crawler, \
    lru_maintainer, no_slab_automove, no_lru_crawler, no_lru_maintainer, track_sizes, modern, \
    no_modern";

#[derive(Debug, Parser)]
#[command(name = "memtwin serve", about = SUMMARY, after_help = EXAMPLES)]
#[command(no_binary_name = true, args_override_self = true)]
pub(super) struct Flags {
    /// The TCP port; 0 picks a free one and prints it
    #[arg(short, long, default_value_t = 11211)]
    port: u16,
    /// The addresses to listen on, each perhaps with its own port
    #[arg(short, long, value_name = "HOST[:PORT],...", default_value = "127.0.0.1")]
    listen: Vec<String>,
    /// Listen on this Unix socket instead of TCP
    #[arg(short = 's', long, value_name = "FILE")]
    unix_socket: Option<String>,
    /// Memory for items, in MiB unless it has a unit
    #[arg(short, long, value_name = "MIB", default_value = "64")]
    memory_limit: String,
    /// The ratio between the chunk sizes of neighbouring slab classes
    #[arg(short = 'f', long, value_name = "FACTOR", default_value_t = 1.25)]
    slab_growth_factor: f64,
    /// Bytes for key, value and flags in the smallest chunk
    #[arg(short = 'n', long, value_name = "BYTES", default_value_t = 48)]
    slab_min_size: u32,
    /// The largest item
    #[arg(short = 'I', long, value_name = "SIZE", default_value = "1m")]
    max_item_size: Size,
    /// Keep no CAS tokens
    #[arg(short = 'C', long)]
    disable_cas: bool,
    /// Refuse writes to a full class instead of evicting
    #[arg(short = 'M', long)]
    disable_evictions: bool,
    /// The most connections at once
    #[arg(short, long, value_name = "COUNT", default_value_t = 1024)]
    conn_limit: u32,
    #[arg(short = 'o', long, value_name = "NAME[=VALUE],...", value_delimiter = ',')]
    #[arg(help = format!("Settings among: {EXTENDED}"))]
    extended: Vec<String>,
    /// Ignored
    #[arg(short, long)]
    user: Option<String>,
    /// Ignored; one thread serves every client
    #[arg(short, long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    threads: Option<u32>,
    /// Only 0, for no UDP
    #[arg(short = 'U', long, value_name = "0", default_value_t = 0, hide_default_value = true)]
    udp_port: u16,
    /// Twice prints the slab classes
    #[arg(short, long, action = ArgAction::Count)]
    pub(super) verbose: u8,
    /// Whether time passes by itself
    #[arg(long, value_enum, default_value_t, help_heading = "Beyond memcached")]
    pub(super) clock: Clock,
    /// Let clients move the clock with `debugtime SECONDS`
    #[arg(long, help_heading = "Beyond memcached")]
    debugtime: bool,
    /// The release to report, and whose page mover to model
    #[arg(long, value_name = "VERSION", default_value_t, help_heading = "Beyond memcached")]
    server_version: ServerVersion,
}

impl Flags {
    /// The flags, or else the help or usage to print.
    pub(super) fn read(arguments: Vec<OsString>) -> Result<Result<Self, clap::Error>> {
        let parsed = Self::try_parse_from(arguments);
        if let Err(usage) = &parsed
            && usage.kind() == ErrorKind::UnknownArgument
            && let Some(flag) = usage.get(ContextKind::InvalidArg).map(ToString::to_string)
            && let Some((.., purpose)) = NOT_MODELLED.iter().find(|it| flag == it.0 || flag == it.1)
        {
            return Err(Error::request(format!("memcached's {flag} ({purpose}) is not supported")));
        }
        Ok(parsed)
    }

    pub(super) fn settings(&self) -> Result<StoreSettings> {
        if self.udp_port != 0 {
            return Err(Error::value("UDP is not supported; only -U 0 is accepted").in_field("-U"));
        }
        let is_bare = self.memory_limit.ends_with(|last: char| last.is_ascii_digit());
        let memory = format!("{}{}", self.memory_limit, if is_bare { "m" } else { "" });
        let mut settings = StoreSettings {
            memory: memory.parse().map_err(|error: Error| error.in_field("-m"))?,
            growth_factor: self.slab_growth_factor,
            min_space: self.slab_min_size,
            max_item_size: self.max_item_size,
            cas: !self.disable_cas,
            evictions: !self.disable_evictions,
            version: self.server_version,
            ..StoreSettings::default()
        };
        for option in &self.extended {
            apply(option, &mut settings).map_err(|error| error.in_field("-o"))?;
        }
        Ok(settings)
    }

    pub(super) fn options(&self) -> ServeOptions {
        ServeOptions {
            host: self.listen.join(","),
            port: self.port,
            socket: self.unix_socket.clone(),
            max_connections: self.conn_limit,
            debugtime: self.debugtime,
        }
    }
}

/// Applies one setting of `-o`.
fn apply(option: &str, settings: &mut StoreSettings) -> Result<()> {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    fn read<T: std::str::FromStr>(name: &str, value: &str) -> Result<T> {
        value.parse().map_err(|_| Error::value(format!("{name} needs a number, not {value:?}")))
    }
    match (name, value) {
        ("slab_automove", "" | "1") => settings.slab_automove = true,
        ("slab_automove", "0") | ("no_slab_automove", "") => settings.slab_automove = false,
        ("slab_automove_ratio", _) => settings.slab_automove_ratio = read(name, value)?,
        ("slab_automove_window", _) => settings.slab_automove_window = Some(read(name, value)?),
        ("slab_chunk_max", _) => settings.slab_chunk_max = read(name, value)?,
        ("hot_lru_pct", _) => settings.hot_lru_pct = read(name, value)?,
        ("warm_lru_pct", _) => settings.warm_lru_pct = read(name, value)?,
        ("hot_max_factor", _) => settings.hot_max_factor = read(name, value)?,
        ("warm_max_factor", _) => settings.warm_max_factor = read(name, value)?,
        ("lru_crawler" | "no_lru_crawler", "") => settings.lru_crawler = name == "lru_crawler",
        ("lru_maintainer" | "no_lru_maintainer", "") => {
            settings.lru_maintainer = name == "lru_maintainer";
        }
        ("track_sizes", "") => settings.track_sizes = true,
        ("modern" | "slab_reassign", "") => {}
        ("no_modern", "") => {
            (settings.slab_automove, settings.lru_crawler, settings.lru_maintainer) =
                (false, false, false);
            if settings.slab_chunk_max == StoreSettings::default().slab_chunk_max {
                settings.slab_chunk_max = Size(PAGE_SIZE);
            }
        }
        _ if EXTENDED.split(", ").any(|known| known == name) => {
            return Err(Error::value(format!("{option} is not supported")));
        }
        _ => return Err(Error::unknown("setting", name, EXTENDED.split(", "))),
    }
    Ok(())
}

/// Has an error about a setting name the flag that sets it.
pub(super) fn name_the_flag(error: Error) -> Error {
    let flag = match error.field() {
        None => return error,
        Some("host") => "-l".into(),
        Some("memory") => "-m".into(),
        Some("growth_factor") => "-f".into(),
        Some("min_space") => "-n".into(),
        Some("max_item_size") => "-I".into(),
        Some("max_connections") => "-c".into(),
        Some(setting) => format!("-o {setting}"),
    };
    Error::new(error.code(), error.reason()).in_field(flag)
}
