//! Options and server lists as each client's own configuration writes them.

use crate::analysis::placement::{OptionChanges, changed};
use crate::placement::{Fleet, Server};
use crate::request::bare_text;

/// A fix lists no more servers than this.
const MOST_LISTED: usize = 12;

pub(super) fn is_libmemcached(fleet: &Fleet) -> bool {
    ["libmemcached", "php-memcached", "pylibmc", "pgmemcache"].contains(&fleet.client().name)
}

/// The value of an option, set or not, as text.
pub(super) fn option(fleet: &Fleet, name: &str) -> String {
    fleet.effective_options().get(name).map(bare_text).unwrap_or_default()
}

pub(super) fn changes(pairs: &[(&str, &str)]) -> OptionChanges {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

/// The lines that make `changes` to `fleet`.
pub(super) fn settings(fleet: &Fleet, changes: &OptionChanges) -> String {
    let after = changed(fleet, changes).unwrap_or_else(|| fleet.clone());
    let get = |name: &str| option(&after, name);
    let client = fleet.client().name;
    if is_libmemcached(fleet) {
        return behaviors(&after);
    }
    if client == "spymemcached" {
        return spymemcached(&after);
    }
    let line = |name: &String| match (client, name.as_str(), get(name)) {
        ("php-memcache", "strategy", value) => format!("memcache.hash_strategy = {value}"),
        ("php-memcache", "hash", value) => format!("memcache.hash_function = {value}"),
        ("php-memcache", "failover", value) => format!("memcache.allow_failover = {value}"),
        ("twemproxy", "auto_eject", value) => format!("auto_eject_hosts: {value}"),
        ("twemproxy", _, value) => format!("{name}: {}", value.replace('-', "_")),
        ("nginx", _, value) => {
            format!("hash $memcached_key{};", if value == "true" { " consistent" } else { "" })
        }
        ("perl-cache-memcached", "failover", value) => {
            format!("no_rehash => {},", u8::from(value == "false"))
        }
        ("perl-cache-memcached-fast", "hash_with_prefix", value) => {
            format!("hash_namespace => {},", u8::from(value == "true"))
        }
        ("perl-cache-memcached-fast", _, value) => format!("{name} => {value},"),
        ("node-memcached", _, value) => {
            format!("new Memcached(servers, {{ {name}: '{}' }})", value.replace('-', "_"))
        }
        ("pymemcache", "key_type", value) => format!(
            "client.get({})",
            if value == "bytes" { "key.encode()" } else { "key.decode()" }
        ),
        ("uhashring", _, value) => {
            format!("HashRing(nodes{})", if value == "ketama" { ", hash_fn='ketama'" } else { "" })
        }
        (_, _, value) => format!("{name}: {value}"),
    };
    changes.keys().map(line).collect::<Vec<_>>().join("\n")
}

/// Every behaviour that `fleet` needs, in the order that gives it: one may reset another.
fn behaviors(fleet: &Fleet) -> String {
    let (distribution, hash) = (option(fleet, "distribution"), option(fleet, "hash"));
    let mut steps = match distribution.as_str() {
        "ketama-weighted" => vec![("KETAMA_WEIGHTED", "1".to_owned())],
        "ketama-spy" => {
            vec![("KETAMA_WEIGHTED", "1".into()), ("DISTRIBUTION", "CONSISTENT_KETAMA_SPY".into())]
        }
        other => vec![("DISTRIBUTION", other.to_uppercase())],
    };
    if hash != "md5" || !distribution.starts_with("ketama-") {
        steps.push((
            "HASH",
            hash.replace("one-at-a-time", "default").replace('-', "_").to_uppercase(),
        ));
    }
    for (name, behavior) in
        [("hash_with_prefix", "HASH_WITH_PREFIX_KEY"), ("auto_eject", "REMOVE_FAILED_SERVERS")]
    {
        if option(fleet, name) == "true" {
            steps.push((behavior, "1".into()));
        }
    }
    let spell = |spell: &dyn Fn(&str, &str) -> String, separator: &str| {
        steps.iter().map(|(name, value)| spell(name, value)).collect::<Vec<_>>().join(separator)
    };
    match fleet.client().name {
        "pgmemcache" => format!("pgmemcache.default_behavior = '{}'", spell(&|name, value| format!("{name}:{value}"), ",")),
        "pylibmc" => {
            let pair = |name: &str, value: &str| match (name.to_lowercase(), value) {
                (name, "1") => format!("\"{}\": True", name.replace("_servers", "")),
                (name, value) => format!("\"{name}\": \"{}\"", value.to_lowercase()),
            };
            format!("behaviors={{{}}}", spell(&pair, ", "))
        }
        "php-memcached" if is_session_handler(fleet) && distribution == "ketama-weighted" => {
            "memcached.sess_consistent_hash = On\nmemcached.sess_consistent_hash_type = ketama_weighted".into()
        }
        "php-memcached" => {
            let call = |name: &str, value: &str| match (name, value) {
                ("KETAMA_WEIGHTED", _) => "$m->setOption(Memcached::OPT_LIBKETAMA_COMPATIBLE, true);".into(),
                (_, "1") => format!("$m->setOption(Memcached::OPT_{name}, true);"),
                _ => format!("$m->setOption(Memcached::OPT_{name}, Memcached::{name}_{value});"),
            };
            spell(&call, "\n")
        }
        _ => {
            let value = |name: &str, value: &str| if value == "1" { "1".into() } else { format!("MEMCACHED_{name}_{value}") };
            spell(&|name, set| format!("memcached_behavior_set(memc, MEMCACHED_BEHAVIOR_{name}, {});", value(name, set)), "\n")
        }
    }
}

fn is_session_handler(fleet: &Fleet) -> bool {
    option(fleet, "prefix") == "memc.sess.key."
}

fn spymemcached(fleet: &Fleet) -> String {
    let hash = match option(fleet, "hash").as_str() {
        "md5" => "DefaultHashAlgorithm.KETAMA_HASH".into(),
        other => format!("DefaultHashAlgorithm.{}_HASH", other.replace('-', "_").to_uppercase()),
    };
    if option(fleet, "locator") == "array-mod" {
        return format!("builder.setLocatorType(Locator.ARRAY_MOD).setHashAlg({hash});");
    }
    let format = option(fleet, "node_key_format").to_uppercase();
    let weights = if option(fleet, "weighted") == "true" { "weights" } else { "new HashMap<>()" };
    format!(
        "new KetamaConnectionFactory(queueLength, bufferSize, maxBlockTime,\n    {hash}, KetamaNodeKeyFormatter.Format.{format}, {weights})"
    )
}

/// `text` as one word of nginx's, libmemcached's or YAML's syntax: in quotes unless it is plain.
fn word(text: String) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "./:_-".contains(c);
    if text.split(' ').all(|part| part.chars().all(is_plain) && !part.ends_with(':')) {
        return text;
    }
    serde_json::Value::from(text).to_string()
}

/// `servers` as the client of `fleet` lists them.
pub(super) fn server_list(fleet: &Fleet, servers: &[Server]) -> String {
    let each = |spell: &dyn Fn(&Server) -> String, separator: &str| {
        let more = (servers.len() > MOST_LISTED).then(|| "…".to_owned());
        servers.iter().take(MOST_LISTED).map(spell).chain(more).collect::<Vec<_>>().join(separator)
    };
    let quote = |text: &str| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
    match fleet.client().name {
        "php-memcache" => each(
            &|server| {
                format!(
                    "$m->addServer({}, {}, true, {});",
                    quote(&server.host),
                    server.port,
                    server.weight
                )
            },
            "\n",
        ),
        "php-memcached" => each(
            &|server| {
                format!(
                    "$m->addServer({}, {}, {});",
                    quote(&server.host),
                    server.port,
                    server.weight
                )
            },
            "\n",
        ),
        "pgmemcache" => {
            format!("pgmemcache.default_servers = {}", quote(&each(&Server::entry, ",")))
        }
        "libmemcached" => {
            let entry = |server: &Server| {
                let option = if server.is_socket() { "SOCKET" } else { "SERVER" };
                format!("--{option}={}/?{}", word(server.address()), server.weight)
            };
            each(&entry, " ")
        }
        "nginx" => {
            let entry = |server: &Server| {
                let scheme = if server.is_socket() { "unix:" } else { "" };
                let address = word(format!("{scheme}{}", server.address()));
                format!("server {address} weight={};", server.weight)
            };
            each(&entry, "\n")
        }
        "twemproxy" => {
            let entry = |server: &Server| {
                let name = server.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
                // It takes an IPv6 address without brackets.
                let address = server.address().replace(['[', ']'], "");
                format!("  - {}", word(format!("{address}:{}{name}", server.weight)))
            };
            format!("servers:\n{}", each(&entry, "\n"))
        }
        "spymemcached" => format!("AddrUtil.getAddresses({:?})", each(&Server::address, " ")),
        "dalli" | "pylibmc" => format!("[{}]", each(&|server| quote(&server.entry()), ", ")),
        client
            if !fleet.uses_weights()
                || servers.iter().all(|server| server.weight == 1)
                || client == "custom" =>
        {
            // Perl would fill in a `$` or `@` between double quotes.
            let text = |server: &Server| match client.starts_with("perl") {
                true => quote(&server.address()),
                false => format!("{:?}", server.address()),
            };
            format!("[{}]", each(&text, ", "))
        }
        "node-memcached" | "uhashring" => format!(
            "{{{}}}",
            each(&|server| format!("{}: {}", quote(&server.address()), server.weight), ", ")
        ),
        _ => format!(
            "[{}]",
            each(&|server| format!("[{}, {}]", quote(&server.address()), server.weight), ", ")
        ),
    }
}
