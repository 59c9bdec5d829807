//! PHP source: calls on `Memcache` and `Memcached` objects, or else a framework's settings.

use super::node::{Kind, Node};
use super::pool::{Pool, computed};
use super::script::{Call, Language, Script};
use super::settings::Setting;
use super::{DEFAULT_POOL, MAX_POOLS, behaviors, nested, session, too_many_pools};
use crate::Result;

pub(super) fn read(text: &str) -> Result<Vec<Pool>> {
    let script = Script::read(text, Language::Php)?;
    let ini = ini_settings(&script);
    let mut clients: Vec<Vec<&Call>> = Vec::new();
    for call in script.calls.iter().filter(|call| is_relevant(call, &script)) {
        let same = |calls: &&mut Vec<&Call>| match call.object {
            Some(_) => calls[0].object == call.object,
            None => calls[0].object.is_none() && calls[0].receiver == call.receiver,
        };
        match clients.iter_mut().find(same) {
            Some(calls) => calls.push(call),
            None => clients.push(vec![call]),
        }
        if clients.len() > MAX_POOLS {
            return Err(too_many_pools());
        }
    }
    clients.retain(|calls| calls.iter().any(|call| !call.method.starts_with("setoption")));
    let mut pools: Vec<Pool> = clients.iter().map(|calls| pool(calls, &script, &ini)).collect();
    for index in 0..pools.len() {
        if pools.len() == 1 {
            pools[index].name = DEFAULT_POOL.into();
        } else if pools[..index].iter().any(|earlier| earlier.name == pools[index].name) {
            pools[index].name += &format!("@{}", clients[index][0].line);
        }
    }
    if ini.iter().any(|setting| {
        setting.name == "session.save_handler" && setting.value.starts_with("memcache")
    }) {
        pools.push(Pool { name: "session".into(), ..session::from_settings(&ini)? });
    }
    if pools.is_empty() {
        let roots = script.final_values();
        return Ok(nested::search(
            &roots.iter().map(|(name, node)| (*name, node)).collect::<Vec<_>>(),
        ));
    }
    Ok(pools)
}

fn class(call: &Call, script: &Script) -> Option<String> {
    call.object.map(|object| script.objects[object].class.to_lowercase())
}

fn is_relevant(call: &Call, script: &Script) -> bool {
    let class = class(call, script);
    match call.method.as_str() {
        _ if call.receiver.is_empty()
            || class.as_ref().is_some_and(|class| !class.contains("memcache")) =>
        {
            false
        }
        "connect" | "pconnect" => class.is_some(),
        method => ["addserver", "addservers", "resetserverlist", "setoption", "setoptions"]
            .contains(&method),
    }
}

/// The `ini_set` calls, as the settings that they make.
fn ini_settings(script: &Script) -> Vec<Setting<'_>> {
    let calls = script.calls.iter().filter(|call| call.method == "ini_set");
    calls
        .filter_map(|call| {
            let [name, value] = &call.arguments[..] else { return None };
            Some(Setting {
                section: "",
                name: name.value.text()?,
                value: value.value.text().unwrap_or(""),
                quote: Some('\''),
                trailing: value.value.text().is_none() || call.conditional,
                line: call.line,
            })
        })
        .collect()
}

fn pool(calls: &[&Call], script: &Script, ini: &[Setting<'_>]) -> Pool {
    let mut pool = Pool::named(calls[0].receiver.rsplit(['$', '>']).next().unwrap_or(""));
    let only_memcached = calls.iter().any(|call| call.method != "addserver");
    let is_switch = |node: &Node| matches!(node.text(), Some("true" | "false"));
    let only_memcache = calls.iter().any(|call| {
        call.arguments.len() > 3
            || call.arguments.get(2).is_some_and(|third| is_switch(&third.value))
    });
    let class = class(calls[0], script);
    match class.as_deref() {
        Some("memcache" | "memcachepool") => pool.set_client("php-memcache"),
        Some("memcached") => pool.set_client("php-memcached"),
        _ if only_memcached != only_memcache => {
            let client = if only_memcache { "php-memcache" } else { "php-memcached" };
            pool.set_client(client);
            pool.assume(format!("The client is {client}, going by the calls made on it."));
        }
        _ => {}
    }
    if pool.is_for("php-memcache") {
        session::memcache_options(&mut pool, ini);
    }
    // MemcachePool takes a UDP port before the persistence switch, and Memcached takes neither.
    let weight_position = match class.as_deref() {
        Some("memcachepool") => 4,
        _ if pool.is_for("php-memcache") => 3,
        _ => 2,
    };
    calls.iter().for_each(|call| apply(&mut pool, call, weight_position));
    if pool.is_for("php-memcached") && !pool.options.contains_key("distribution") {
        pool.assume("memcached.default_consistent_hash is off in php.ini, as it is by default.");
    }
    pool
}

fn apply(pool: &mut Pool, call: &Call, weight_position: usize) {
    let unknown = Node::new(call.line, Kind::Computed);
    let argument = |position: usize, name: &str| {
        let named = call.arguments.iter().find(|argument| argument.key.as_deref() == Some(name));
        let placed = call.arguments.get(position).filter(|argument| argument.key.is_none());
        named.or(placed).map(|argument| &argument.value)
    };
    let first = call.arguments.first().map_or(&unknown, |argument| &argument.value);
    match call.method.as_str() {
        "setoption" => match (&first.kind, argument(1, "value")) {
            (Kind::Constant(name), Some(value)) => {
                behaviors::apply_node(pool, name, if call.conditional { &unknown } else { value });
            }
            _ => pool.unsettle("distribution", computed("an option", call.line)),
        },
        "setoptions" => {
            behaviors::apply_table(pool, if call.conditional { &unknown } else { first })
        }
        _ if call.conditional => {
            pool.fail(computed("whether, or how often, this server is added", call.line))
        }
        "resetserverlist" => (pool.servers, pool.has_heavy_server) = (vec![], false),
        "addservers" => nested::add_servers(pool, first),
        method => {
            let host = argument(0, "host").unwrap_or(&unknown);
            let weight = argument(weight_position, "weight").filter(|_| method == "addserver");
            behaviors::add_server(
                pool,
                nested::from_nodes(host, argument(1, "port"), weight),
                call.line,
            );
        }
    }
}
