//! mcrouter's JSON.

use super::MAX_POOLS;
use super::node::Node;
use super::pool::{ListedServer, Pool, computed};
use crate::{Error, Result};

pub(super) fn read(root: &Node) -> Vec<Pool> {
    let declared = root.get("pools").into_iter().flat_map(Node::fields).take(MAX_POOLS + 1);
    let mut pools: Vec<Pool> = declared.map(|(name, node)| pool(name, node)).collect();
    refuse_other_hashes(root, &mut pools);
    pools
}

fn pool(name: &str, node: &Node) -> Pool {
    let mut pool = Pool::named(name);
    pool.set_client("mcrouter-ch3");
    let servers = node.get("servers").map_or(&[][..], Node::items);
    if servers.is_empty() || servers.iter().any(|item| item.key.is_some()) {
        pool.fail(computed("the server list", node.get("servers").unwrap_or(node).line));
    }
    for item in servers {
        pool.add(server(&item.value), item.value.line);
    }
    pool.assume("Keys reach this pool through a PoolRoute with the default Ch3 hash; which keys the routes send here is not modelled.");
    pool
}

/// Reads `host:port`, after which come a protocol and other words, never a weight.
fn server(node: &Node) -> Result<ListedServer> {
    let entry = node.literal("a server")?;
    if entry.starts_with('@') || entry.matches('%').count() > 1 {
        return Err(computed("a server", node.line));
    }
    if entry.starts_with("unix:") {
        return ListedServer::from_entry(&entry.split(':').take(2).collect::<Vec<_>>().join(":"));
    }
    let (host, rest) = entry
        .split_at(entry.rfind(']').map(|end| end + 1).or(entry.find(':')).unwrap_or(entry.len()));
    ListedServer::from_parts(host, rest.split(':').nth(1), None)
}

/// A route may hash its pool in another way, which the Ch3 profile would get wrong.
fn refuse_other_hashes(route: &Node, pools: &mut [Pool]) {
    if let (Some(name), Some(hash)) = (route.get("pool").and_then(Node::text), route.get("hash")) {
        let function = hash.get("hash_func").unwrap_or(hash).text().unwrap_or("Ch3");
        let other = if hash.get("salt").is_some() { "a salted hash" } else { function };
        if !other.eq_ignore_ascii_case("ch3")
            && let Some(pool) = pools.iter_mut().find(|pool| pool.name == name)
        {
            let reason = format!(
                "this pool's route uses {other:.80}, and only mcrouter's plain Ch3 is modelled"
            );
            pool.fail(Error::value(reason).at_line(hash.line));
        }
    }
    route.items().iter().for_each(|item| refuse_other_hashes(&item.value, pools));
}
