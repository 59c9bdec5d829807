//! Server lists inside a framework's settings, be they PHP arrays, JSON or YAML.

use super::environment::{add_value, is_url, names_servers};
use super::node::{Kind, Node};
use super::pool::{ListedServer, Pool, at_least_one, computed};
use super::{DEFAULT_POOL, MAX_POOLS, behaviors};
use crate::Result;

const HOST_KEYS: [&str; 3] = ["host", "hostname", "server"];

/// The pools of a JSON or YAML document, which may be nothing but a list.
pub(super) fn document(root: &Node) -> Vec<Pool> {
    let is_weight = |node: &Node| node.text().is_some_and(|text| text.parse::<f64>().is_ok());
    let weights = root.fields().all(|(key, value)| key.contains([':', '.']) && is_weight(value));
    if weights && !root.items().is_empty() {
        let mut pool = Pool::named(DEFAULT_POOL);
        add_servers(&mut pool, root);
        return vec![pool];
    }
    search(&[("", root)])
}

/// The pools under some named values. Those that mention memcached hide any other `servers`.
pub(super) fn search(roots: &[(&str, &Node)]) -> Vec<Pool> {
    let find = |trusting: bool| {
        let mut search = Search { pools: vec![], path: vec![], trusting };
        roots.iter().for_each(|(name, node)| search.visit(name, node, false, None));
        search.pools
    };
    let mut pools =
        Some(find(false)).filter(|pools| !pools.is_empty()).unwrap_or_else(|| find(true));
    if let [only] = &mut pools[..] {
        only.name = DEFAULT_POOL.into();
    }
    pools
}

struct Search<'a> {
    pools: Vec<Pool>,
    path: Vec<&'a str>,
    /// Whether to take any list called `servers` for memcached's.
    trusting: bool,
}

impl<'a> Search<'a> {
    fn visit(&mut self, key: &'a str, node: &'a Node, within: bool, parent: Option<&Node>) {
        let mentions = |text: &str| text.to_lowercase().contains("memcach");
        let driver =
            ["driver", "class", "adapter", "backend", "type", "engine"].iter().find_map(|key| {
                match &node.get(key)?.kind {
                    Kind::Text(name) | Kind::Constant(name) => Some(mentions(name)),
                    _ => None,
                }
            });
        let inside = driver.unwrap_or(within || mentions(key));
        let plain_key = ["servers", "hosts", "nodes"].contains(&key.to_lowercase().as_str());
        let is_table = node.fields().next().is_some();
        let is_list = !is_table && !node.items().is_empty();
        let lists = (plain_key && (within || self.trusting))
            || names_servers(key)
            || node.text().is_some_and(is_url)
            || (is_list && key.to_lowercase().trim_end_matches('d').ends_with("memcache"))
            || (inside && is_server(node) && node.get("servers").is_none());
        let groups =
            is_table && !is_server(node) && node.fields().all(|(_, group)| is_group(group));
        self.path.push(key.trim_start_matches('$'));
        if lists && groups {
            // WordPress keeps a list for each group of keys.
            node.fields().for_each(|(name, group)| self.found(Some(name), group, None));
        } else if lists && !matches!(node.kind, Kind::Null) {
            self.found(None, node, parent.filter(|_| plain_key));
        } else {
            for item in node.items() {
                self.visit(item.key.as_deref().unwrap_or(""), &item.value, inside, Some(node));
            }
        }
        self.path.pop();
    }

    fn found(&mut self, name: Option<&str>, servers: &Node, settings: Option<&Node>) {
        if self.pools.len() > MAX_POOLS {
            return;
        }
        let path = self.path.iter().copied().filter(|key| !["", "servers"].contains(key));
        let mut pool =
            Pool::named(name.map_or_else(|| path.collect::<Vec<_>>().join("."), Into::into));
        let options = settings.and_then(|settings| settings.get("options"));
        let is_constant = |(name, _): (&str, _)| name.to_lowercase().starts_with("memcached::");
        if let Some(options) = options.filter(|options| options.fields().any(is_constant)) {
            pool.set_client("php-memcached");
            behaviors::apply_table(&mut pool, options);
        }
        add_servers(&mut pool, servers);
        pool.assume(
            "The framework puts nothing before its keys; if it does, give that as key_prefix.",
        );
        self.pools.push(pool);
    }
}

fn is_server(node: &Node) -> bool {
    HOST_KEYS.iter().any(|key| node.get(key).is_some_and(|host| host.items().is_empty()))
}

/// Whether this is a list of servers, and not one server as `[host, port]` or a table.
fn is_group(node: &Node) -> bool {
    let port = node.items().get(1).and_then(|item| item.value.text());
    !node.items().is_empty()
        && !is_server(node)
        && port.is_none_or(|port| port.parse::<u32>().is_err())
}

/// Adds the servers of a string, a list, a table from address to weight, or one server's table.
pub(super) fn add_servers(pool: &mut Pool, node: &Node) {
    match &node.kind {
        Kind::Text(text) => add_value(pool, text, node.line),
        Kind::Items(_) if is_server(node) => behaviors::add_server(pool, server(node), node.line),
        Kind::Items(items) => {
            for item in items {
                let line = item.value.line;
                match (item.key.as_deref(), item.value.text()) {
                    (Some(address), Some(weight)) if weight.parse::<f64>().is_ok() => {
                        pool.add(ListedServer::from_parts(address, None, Some(weight)), line);
                    }
                    (_, Some(entry)) => add_value(pool, entry, line),
                    _ => behaviors::add_server(pool, server(&item.value), line),
                }
            }
        }
        _ => pool.fail(computed("the server list", node.line)),
    }
}

/// Reads `[host, port, weight]`, `["host:port", weight]` or a table with those names.
fn server(node: &Node) -> Result<ListedServer> {
    if let Some(unknown) = node.unknown_part() {
        return Err(computed("a server", unknown.line));
    }
    let at = |index: usize| node.items().get(index).map(|item| &item.value);
    match HOST_KEYS.iter().find_map(|key| node.get(key)) {
        Some(host) => from_nodes(host, node.get("port"), node.get("weight")),
        None if at(2).is_none()
            && at(0).and_then(Node::text).is_some_and(|host| host.matches(':').count() == 1) =>
        {
            from_nodes(at(0).unwrap_or(node), None, at(1))
        }
        None => from_nodes(at(0).unwrap_or(node), at(1), at(2)),
    }
}

pub(super) fn from_nodes(
    host: &Node,
    port: Option<&Node>,
    weight: Option<&Node>,
) -> Result<ListedServer> {
    let [port, weight] =
        [(port, "a server's port"), (weight, "a server's weight")].map(|(node, what)| {
            node.filter(|node| !matches!(node.kind, Kind::Null))
                .map(|node| node.literal(what))
                .transpose()
        });
    ListedServer::from_parts(
        host.literal("a server's host")?.trim_start_matches("tcp://"),
        port?,
        weight?.map(at_least_one),
    )
}
